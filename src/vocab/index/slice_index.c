#include "vocab/index/slice_index.h"

#include "base/bits.h"
#include "base/text.h"
#include "base/utf8.h"
#include "vocab/builder.h"

enum {
    /* `letters_below` would be 8 times longer with the rare higher planes. */
    WORD_CODE_POINTS = 0x20000,
    /* Blocks are ASCII one by one, the rest in parts, and the groups A-Z, a-z and all the rest. */
    WIDE_BLOCKS = 16,
    MOST_BLOCKS = 128 + WIDE_BLOCKS + 3
};

typedef struct tks_posting_block {
    uint32_t first, end;
    const uint32_t *mask;
} block;

/* Adding a mask takes about as long as adding this many tokens. */
static uint32_t mask_price(const tks_slice_index *index) {
    return index->mask_words / 6 + 2;
}

/* ---- Words ---- */

/* Returns the number of a word's code points, or 0 for any other token. */
static uint32_t decode_word(const tks_vocab *vocab, uint32_t token, uint32_t limit,
                            uint32_t code_points[TKS_LONGEST_WORD]) {
    tks_bytes piece = tks_piece(vocab, token);
    uint32_t length = 0;
    for (size_t at = 0, step; at < piece.length; at += step) {
        uint32_t c = (uint8_t)piece.data[at];
        step = c < 0x80 ? 1 : tks_utf8_decode(piece, at, &c);
        if (!step || c >= limit || length == TKS_LONGEST_WORD ||
            (at && c < 0x80 && !tks_is_letter((int)c)))
            return 0;
        code_points[length++] = c;
    }
    return tks_token_is_text(vocab, token) ? length : 0;
}

/* If there are more letters than 16 bits can number, `limit` leaves out the highest. */
static void number_letters(tks_slice_index *index, tks_vocab_builder *builder) {
    bool *used = memset(TKS_NEW(builder->scope, bool, WORD_CODE_POINTS), true, 0x80);
    uint32_t code_points[TKS_LONGEST_WORD];
    for (uint32_t token = 0; token < builder->vocab->count; token++)
        for (uint32_t i = decode_word(builder->vocab, token, WORD_CODE_POINTS, code_points); i--;)
            used[code_points[i]] = true;
    for (uint32_t c = 0; c < WORD_CODE_POINTS && index->letter_count < UINT16_MAX; c++) {
        index->letter_count += used[c];
        index->limit = used[c] ? c + 1 : index->limit;
    }
    index->letters_below = tks_vocab_alloc(builder, index->limit + 1, sizeof(uint16_t));
    for (uint32_t c = 0; c < index->limit; c++)
        index->letters_below[c + 1] = (uint16_t)(index->letters_below[c] + used[c]);
}

static void spell_words(tks_slice_index *index, tks_vocab_builder *builder) {
    const tks_vocab *vocab = builder->vocab;
    index->starts = tks_vocab_alloc(builder, vocab->count + (size_t)1, sizeof *index->starts);
    index->letters = tks_vocab_alloc(builder, vocab->starts[vocab->count], sizeof *index->letters);
    for (uint32_t token = 0, count = 0; token < vocab->count; token++) {
        uint32_t code_points[TKS_LONGEST_WORD];
        uint32_t length = decode_word(vocab, token, index->limit, code_points);
        for (uint32_t i = 0; i < length; i++) {
            index->letters[count++] = index->letters_below[code_points[i]];
            index->longer_than[i]++;
        }
        index->starts[token + 1] = count;
    }
}

/* ---- Postings ---- */

static void add_listed(const tks_postings *postings, uint32_t first, uint32_t end, uint32_t *mask) {
    for (; first < end; first++)
        tks_bit_set(mask, postings->tokens[first]);
}

/* Makes a block for these letters, if they have enough postings. */
static void add_block(const tks_slice_index *index, tks_vocab_builder *builder,
                      tks_postings *postings, uint32_t first_letter, uint32_t end_letter) {
    uint32_t first = postings->starts[first_letter];
    uint32_t end = postings->starts[end_letter];
    if (end - first < mask_price(index))
        return;
    uint32_t *mask = tks_vocab_alloc(builder, index->mask_words, sizeof *mask);
    add_listed(postings, first, end, mask);
    postings->blocks[postings->block_count++] = (block){first, end, mask};
}

static void add_blocks(const tks_slice_index *index, tks_vocab_builder *builder,
                       tks_postings *postings) {
    const uint32_t *starts = postings->starts;
    postings->blocks = tks_vocab_alloc(builder, MOST_BLOCKS, sizeof(block));
    for (uint32_t c = 0; c < 0x80; c++) {
        if (c == 'A' || c == 'a')
            add_block(index, builder, postings, c, c + 26);
        add_block(index, builder, postings, c, c + 1);
    }
    add_block(index, builder, postings, 0x80, index->letter_count);
    uint32_t part = (starts[index->letter_count] - starts[0x80]) / WIDE_BLOCKS + 1;
    part = tks_max(part, mask_price(index));
    for (uint32_t first = 0x80, end = first + 1; end <= index->letter_count; end++) {
        if (starts[end] - starts[first] >= part) {
            add_block(index, builder, postings, first, end);
            first = end;
        }
    }
}

/* Advances ends[letter] for each word's first letter, or for each later one. Unless `list` is NULL,
 * the word goes there. */
static void list_words(const tks_slice_index *index, const tks_vocab *vocab, bool later,
                       uint32_t *ends, uint32_t *list) {
    for (uint32_t token = 0; token < vocab->count; token++) {
        uint32_t at = index->starts[token];
        uint32_t end = index->starts[token + 1];
        end = later || at == end ? end : at + 1;
        for (at += later; at < end; at++) {
            uint32_t place = ends[index->letters[at]]++;
            if (list)
                list[place] = token;
        }
    }
}

/* A counting sort. Filling the list moves each start down by one place, to where it belongs. */
static tks_postings sort_by_letter(const tks_slice_index *index, tks_vocab_builder *builder,
                                   bool later) {
    uint32_t count = index->letter_count;
    tks_postings sorted = {.starts = tks_vocab_alloc(builder, count + 2, sizeof *sorted.starts)};
    list_words(index, builder->vocab, later, sorted.starts + 2, NULL);
    for (uint32_t i = 2; i < count + 2; i++)
        sorted.starts[i] += sorted.starts[i - 1];
    sorted.tokens = tks_vocab_alloc(builder, sorted.starts[count + 1], sizeof *sorted.tokens);
    list_words(index, builder->vocab, later, sorted.starts + 1, sorted.tokens);
    add_blocks(index, builder, &sorted);
    return sorted;
}

static uint32_t add_stretch(const tks_slice_index *index, const tks_postings *postings,
                            uint32_t first, uint32_t end, uint32_t *restrict mask) {
    uint32_t price = mask_price(index);
    uint32_t work = 0;
    for (const block *b = postings->blocks;
         b < postings->blocks + postings->block_count && end - first >= price; b++) {
        if (b->first < first || b->end > end)
            continue;
        add_listed(postings, first, b->first, mask);
        for (size_t word = 0, words = index->mask_words; word < words; word++)
            mask[word] |= b->mask[word];
        work += b->first - first + price;
        first = b->end;
    }
    add_listed(postings, first, end, mask);
    return work + end - first;
}

uint32_t tks_add_postings(const tks_slice_index *index, const tks_postings *postings,
                          const tks_dfa *dfa, tks_class_test *test, const void *context,
                          uint32_t *mask) {
    uint32_t segments = 0x80 + dfa->range_count;
    uint32_t work = 3 * segments;
    uint32_t stretch = 0; /* where the postings that are still to be added begin */
    for (uint32_t i = 0; i < segments; i++) {
        tks_segment segment = tks_segment_of(index, dfa, i);
        uint32_t first = postings->starts[segment.first];
        uint32_t end = postings->starts[segment.end];
        if (first == end || test(context, segment.class_id))
            continue;
        if (stretch < first)
            work += add_stretch(index, postings, stretch, first, mask);
        stretch = end;
    }
    return work +
           add_stretch(index, postings, stretch, postings->starts[index->letter_count], mask);
}

/* ---- The whole ---- */

static void add_others(tks_slice_index *index, tks_vocab_builder *builder, bool quoted) {
    const tks_vocab *vocab = builder->vocab;
    uint32_t *mask = tks_vocab_alloc(builder, vocab->words, sizeof *mask);
    index->not_words[quoted] = memset(mask, 0xFF, vocab->words * sizeof *mask);
    for (uint32_t token = 0; token < vocab->count; token++) {
        if (index->starts[token] == index->starts[token + 1])
            continue;
        uint16_t first = index->letters[index->starts[token]];
        if (first >= 0x80 || tks_read_first((uint8_t)first, quoted) == first)
            tks_bit_clear(mask, token);
    }
    index->others[quoted] = tks_char_trie_new(builder, mask, quoted);
}

tks_slice_index *tks_slice_index_new(tks_vocab_builder *builder) {
    tks_slice_index *index = tks_vocab_alloc(builder, 1, sizeof *index);
    index->mask_words = builder->vocab->words;
    number_letters(index, builder);
    spell_words(index, builder);
    index->by_first = sort_by_letter(index, builder, false);
    index->by_later = sort_by_letter(index, builder, true);
    add_others(index, builder, false);
    add_others(index, builder, true);
    return index;
}
