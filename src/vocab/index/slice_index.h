/* The index for making slices: the tokens that one state of a string's automaton allows.
 *
 * It divides the vocabulary in two. Most tokens are *words*: any first code point, and then only
 * letters, where all that is not ASCII counts as a letter. An automaton seldom tells letters apart,
 * so words are decided in bulk, through an index by letter. The other tokens are few, and are
 * walked in a trie. */
#ifndef TKS_VOCAB_INDEX_SLICE_INDEX_H
#define TKS_VOCAB_INDEX_SLICE_INDEX_H

#include "regex/dfa.h"
#include "vocab/index/char_trie.h"

/* In code points. A longer token is not a word. */
#define TKS_LONGEST_WORD 32U

/* An inverted index: words listed by a letter that they have. The entries are *postings*, and those
 * of a range of code points are one stretch of the list. Long stretches are also kept as *blocks*,
 * with a mask that is quicker to add. */
typedef struct tks_postings {
    uint32_t *tokens;
    uint32_t *starts;                 /* by letter, and one more */
    struct tks_posting_block *blocks; /* by where they start, and a group before its parts */
    uint32_t block_count;
} tks_postings;

typedef struct tks_slice_index {
    /* The code points of words are numbered in rising order. ASCII keeps its own numbers. */
    uint16_t *letters_below; /* by code point, up to `limit`, which is above all of them */
    uint32_t limit, letter_count;
    uint16_t *letters; /* each word, in those numbers */
    uint32_t *starts;  /* in `letters`, for each token and one more; other tokens have none */
    uint32_t longer_than[TKS_LONGEST_WORD + 1]; /* how many words are */
    tks_postings by_first, by_later; /* the words by their first code point, and by the rest */
    uint32_t mask_words;
    /* The other tokens, as UTF-8 and in a JSON string. There, a word may not begin with a quote, a
     * backslash or a control character either. */
    uint32_t *not_words[2]; /* masks */
    tks_char_trie others[2];
} tks_slice_index;

tks_slice_index *tks_slice_index_new(struct tks_vocab_builder *builder);

/* Letters that an automaton has in one class. The first 128 *segments* are the ASCII code points,
 * and the automaton's ranges follow. */
typedef struct tks_segment {
    uint32_t first, end, class_id;
} tks_segment;

static inline tks_segment tks_segment_of(const tks_slice_index *index, const tks_dfa *dfa,
                                         uint32_t number) {
    if (number < 0x80)
        return (tks_segment){number, number + 1, dfa->ascii_class[number]};
    uint32_t range = number - 0x80;
    uint32_t first = tks_dfa_range_firsts(dfa)[range];
    uint32_t end = range + 1 < dfa->range_count ? tks_dfa_range_firsts(dfa)[range + 1] : UINT32_MAX;
    return (tks_segment){index->letters_below[first < index->limit ? first : index->limit],
                         index->letters_below[end < index->limit ? end : index->limit],
                         tks_dfa_range_class(dfa, range)};
}

typedef bool tks_class_test(const void *context, uint32_t class_id);

/* Adds to a mask the postings of the automaton's classes that pass the test. Returns about how many
 * nanoseconds that took. */
uint32_t tks_add_postings(const tks_slice_index *index, const tks_postings *postings,
                          const tks_dfa *dfa, tks_class_test *test, const void *context,
                          uint32_t *mask);

#endif
