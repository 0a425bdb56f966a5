#include "match/lazy_dfa/rank_sets.h"

#include "base/memory.h"
#include <string.h>

tks_rank_sets tks_rank_sets_new(tks_scope *scope, const tks_word_index *index) {
    uint32_t words = index->block_count * TKS_RANK_BLOCK_WORDS;
    uint64_t *block = tks_or_fail(scope, tks_calloc(2 * words + words / 64 + 1, sizeof *block));
    return (tks_rank_sets){{block, block + words}, block + (size_t)2 * words, words};
}

/* The first written word from `word` on, or else sets->words. */
static inline uint32_t next_written(const tks_rank_sets *sets, uint32_t word) {
    for (; word < sets->words; word = word / 64 * 64 + 64) {
        uint64_t bits = sets->written[word / 64] >> word % 64;
        if (bits)
            return bits & 1 ? word : word + tks_ctz64(bits);
    }
    return sets->words;
}

#define FOR_EACH_WRITTEN(word, sets)                                                               \
    for (uint32_t word = next_written(sets, 0); (word) < (sets)->words;                            \
         (word) = next_written(sets, (word) + 1))

void tks_rank_sets_clear(tks_rank_sets *sets) {
    FOR_EACH_WRITTEN(word, sets) {
        sets->of[TKS_ALLOWED][word] = sets->of[TKS_UNDECIDED][word] = 0;
    }
    memset(sets->written, 0, (sets->words / 64 + 1) * sizeof *sets->written);
}

/* The part of the range that lies in a word which it touches. */
static uint64_t bits_in(tks_range range, uint32_t word) {
    return (word == range.first / 64 ? UINT64_MAX << range.first % 64 : UINT64_MAX) &
           (word == range.end / 64 ? ((uint64_t)1 << range.end % 64) - 1 : UINT64_MAX);
}

void tks_add_ranks(tks_rank_sets *sets, tks_rank_set set, tks_range range) {
    uint32_t first = range.first / 64;
    uint32_t last = range.end / 64;
    tks_add_rank_bits(sets, set, first, bits_in(range, first));
    if (first == last)
        return;
    tks_add_rank_bits(sets, set, last, bits_in(range, last));
    memset(sets->of[set] + first + 1, 0xFF, (last - first - 1) * sizeof(uint64_t));
    for (uint32_t i = first / 64; i <= last / 64; i++)
        sets->written[i] |= bits_in((tks_range){first, last}, i);
}

void tks_copy_ranks(tks_rank_sets *sets, const tks_rank_sets *model, tks_range range) {
    for (uint32_t word = range.first / 64; word <= range.end / 64; word++)
        for (tks_rank_set set = TKS_ALLOWED; set <= TKS_UNDECIDED; set++)
            tks_add_rank_bits(sets, set, word, model->of[set][word] & bits_in(range, word));
}

static void append_ranges(tks_scope *scope, tks_rank_ranges *ranges, uint32_t word, uint64_t bits) {
    while (bits) {
        uint64_t after = bits + (bits & -bits); /* the lowest run carries into one bit */
        uint32_t first = word * 64 + tks_ctz64(bits);
        if (!ranges->count || ranges->items[ranges->count - 1].end != first)
            TKS_PUSH(scope, *ranges, (tks_range){first, 0});
        ranges->items[ranges->count - 1].end = word * 64 + (after ? tks_ctz64(after) : 64);
        bits &= after;
    }
}

uint32_t tks_restrict_ranks(tks_scope *scope, tks_rank_sets *sets, const tks_range *wanted,
                            tks_rank_ranges *undecided) {
    uint32_t count = 0;
    FOR_EACH_WRITTEN(word, sets) {
        uint64_t kept = 0;
        while (wanted->end / 64 < word)
            wanted++;
        for (const tks_range *range = wanted; range->first / 64 <= word; range++)
            kept |= bits_in(*range, word);
        uint64_t allowed = sets->of[TKS_ALLOWED][word] &= kept;
        count += allowed == UINT64_MAX ? 64 : allowed ? tks_popcount64(allowed) : 0;
        append_ranges(scope, undecided, word, sets->of[TKS_UNDECIDED][word] & kept & ~allowed);
    }
    return count;
}

void tks_list_allowed(const tks_rank_sets *sets, const uint32_t *tokens, uint32_t *list) {
    FOR_EACH_WRITTEN(word, sets) {
        for (uint64_t bits = sets->of[TKS_ALLOWED][word]; bits; bits &= bits - 1)
            *list++ = tokens[word * 64 + tks_ctz64(bits)];
    }
}
