#include "vocab/index.h"

#include "base/utf8.h"
#include "vocab/vocab.h"
#include <stdlib.h>
#include <string.h>

/* All zeros for a token that is not well formed. */
typedef struct profile {
    tks_symbols symbols; /* after the first */
    uint16_t length;
    uint8_t first;
    bool cut_short;
} profile;

uint32_t tks_symbol_of(uint32_t c) {
    if (c < 0x80)
        return c <= TKS_SYMBOL_WIDE_SPACE ? TKS_SYMBOL_LENDERS : c;
    bool space = c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) ||
                 c == 0x2028 || c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000 ||
                 c == 0xFEFF;
    return space ? TKS_SYMBOL_WIDE_SPACE : TKS_SYMBOL_WIDE;
}

/* Whether more bytes can make one whole code point of these. */
static bool is_cut_short(const char *bytes, size_t length) {
    static const char fillers[] = {(char)0x80, (char)0xBF};
    for (size_t i = 0; i < sizeof fillers && length < 4; i++) {
        char filled[4];
        uint32_t code_point;
        memcpy(memset(filled, fillers[i], sizeof filled), bytes, length);
        if (tks_utf8_decode((tks_bytes){filled, sizeof filled}, 0, &code_point) > length)
            return true;
    }
    return false;
}

static profile profile_of(tks_bytes piece) {
    profile found = {0};
    for (size_t at = 0; at < piece.length; found.length++) {
        uint32_t code_point = (uint8_t)piece.data[at];
        size_t step = code_point < 0x80 ? 1 : tks_utf8_decode(piece, at, &code_point);
        if (!step && !is_cut_short(piece.data + at, piece.length - at))
            return (profile){0};
        uint32_t symbol = step ? tks_symbol_of(code_point) : TKS_SYMBOL_WIDE;
        if (at)
            tks_symbols_add(&found.symbols, symbol);
        else
            found.first = (uint8_t)symbol;
        found.cut_short = !step;
        at = step ? at + step : piece.length;
    }
    return found;
}

static tks_trie *make_trie(tks_index *index, const tks_vocab *vocab, bool stripped) {
    tks_trie_key *keys = malloc(((size_t)vocab->count + 1) * sizeof *keys);
    if (!keys)
        return NULL;
    uint32_t count = 0;
    for (uint32_t token = 0; token < vocab->count; token++) {
        if (!(vocab->roles[token] & TKS_TOKEN_TEXT))
            continue;
        tks_bytes piece = tks_piece(vocab, token);
        const uint8_t *bytes = (const uint8_t *)piece.data;
        uint16_t skipped = 0;
        while (stripped && skipped < piece.length && tks_is_json_space(bytes[skipped]))
            skipped++;
        keys[count++] = (tks_trie_key){
            bytes + skipped, (uint32_t)piece.length - skipped, {token, skipped, bytes[0]}};
    }
    tks_trie *trie = tks_trie_new(keys, count, tks_index_serial(index));
    free(keys);
    return trie;
}

/* A length that no token has shares the mask of the length below. */
static bool place_masks(tks_index *index, const tks_vocab *vocab, const profile *profiles) {
    bool used[TKS_INDEX_LENGTHS] = {true};
    size_t count = 3 + 2 * TKS_SYMBOL_COUNT;
    for (uint32_t token = 0; token < vocab->count; token++)
        if (profiles[token].length < TKS_INDEX_LENGTHS)
            used[profiles[token].length] = true;
    for (uint32_t length = 0; length < TKS_INDEX_LENGTHS; length++)
        count += used[length];
    uint32_t *mask = index->mask_block = calloc(count * vocab->words, sizeof *mask);
    if (!mask)
        return false;
    index->text = mask;
    index->well_formed = mask += vocab->words;
    index->cut_short = mask += vocab->words;
    for (uint32_t symbol = 0; symbol < TKS_SYMBOL_COUNT; symbol++) {
        index->starts_with[symbol] = mask += vocab->words;
        index->goes_on_with[symbol] = mask += vocab->words;
    }
    for (uint32_t length = 0; length < TKS_INDEX_LENGTHS; length++)
        index->within[length] = mask += used[length] ? vocab->words : 0;
    return true;
}

static void fill_masks(tks_index *index, const tks_vocab *vocab, const profile *profiles) {
    for (uint32_t token = 0; token < vocab->count; token++) {
        const profile *own = &profiles[token];
        if (vocab->roles[token] & TKS_TOKEN_TEXT)
            tks_bit_set(index->text, token);
        if (!own->length)
            continue;
        tks_bit_set(index->well_formed, token);
        tks_bit_set(index->starts_with[own->first], token);
        if (own->cut_short)
            tks_bit_set(index->cut_short, token);
        if (own->length < TKS_INDEX_LENGTHS)
            tks_bit_set(index->within[own->length], token);
        for (uint32_t half = 0; half < 2; half++)
            for (uint64_t bits = own->symbols.bits[half]; bits; bits &= bits - 1)
                tks_bit_set(index->goes_on_with[half * 64 + (uint32_t)__builtin_ctzll(bits)],
                            token);
    }
    for (uint32_t length = 1; length < TKS_INDEX_LENGTHS; length++)
        if (index->within[length] != index->within[length - 1])
            for (uint32_t word = 0; word < vocab->words; word++)
                index->within[length][word] |= index->within[length - 1][word];
}

static void absorb(profile *sum, tks_symbols symbols, uint16_t length) {
    sum->symbols.bits[0] |= symbols.bits[0];
    sum->symbols.bits[1] |= symbols.bits[1];
    sum->length = length > sum->length ? length : sum->length;
}

static bool summarize_subtrees(tks_index *index, const profile *profiles) {
    const tks_trie *trie = index->whole;
    index->symbols_below = malloc(trie->node_count * sizeof *index->symbols_below);
    index->longest_below = malloc(trie->node_count * sizeof *index->longest_below);
    if (!index->symbols_below || !index->longest_below)
        return false;
    for (uint32_t node = trie->node_count; node--;) {
        const tks_trie_node *at = &trie->nodes[node];
        profile sum = {0};
        for (uint32_t item = at[0].first_item; item < at[1].first_item; item++) {
            const profile *own = &profiles[trie->items[item].token];
            absorb(&sum, own->symbols, own->length);
        }
        for (uint32_t child = at[0].first_child; child < at[1].first_child; child++)
            absorb(&sum, index->symbols_below[child], index->longest_below[child]);
        index->symbols_below[node] = sum.symbols;
        index->longest_below[node] = sum.length;
    }
    return true;
}

tks_index *tks_index_new(const tks_vocab *vocab) {
    tks_index *index = calloc(1, sizeof *index);
    profile *profiles = calloc((size_t)vocab->count + 1, sizeof *profiles);
    bool built = index && profiles;
    for (uint32_t token = 0; built && token < vocab->count; token++)
        if (vocab->roles[token] & TKS_TOKEN_TEXT)
            profiles[token] = profile_of(tks_piece(vocab, token));
    if (built) {
        index->whole = make_trie(index, vocab, false);
        index->stripped = make_trie(index, vocab, true);
        built = index->whole && index->stripped && summarize_subtrees(index, profiles) &&
                place_masks(index, vocab, profiles);
    }
    if (built)
        fill_masks(index, vocab, profiles);
    else
        tks_index_free(index);
    free(profiles);
    return built ? index : NULL;
}

void tks_index_free(tks_index *index) {
    if (!index)
        return;
    free(index->whole);
    free(index->stripped);
    free(index->symbols_below);
    free(index->longest_below);
    free(index->mask_block);
    free(index);
}
