/* What masks are made from: tries and bitsets over a vocabulary's text tokens, built once.
 *
 * Trying each token in turn would be too slow, so there is an index for each way to make a mask:
 *
 *   trie.h         where few bytes can come, as in a key: walk only the tokens that start with them
 *   slice_index.h  inside a string or a pattern: decide most tokens with operations on bitsets
 *   word_index.h   in a grammar with rules: decide thousands of similar tokens at once */
#ifndef TKS_VOCAB_INDEX_INDEX_H
#define TKS_VOCAB_INDEX_INDEX_H

#include "base/bits.h"
#include "vocab/index/slice_index.h"
#include "vocab/index/trie.h"
#include "vocab/index/word_index.h"
#include <stdatomic.h>
#include <toksieve/toksieve.h>

/* Lengths up to this have a bitset of their own. */
#define TKS_INDEX_LENGTHS 256U

typedef struct tks_index {
    tks_trie *whole;    /* keyed by the token's bytes */
    tks_trie *stripped; /* keyed by what follows the token's leading JSON whitespace */
    /* By node of `whole`, the tks_rough_bit of each byte below it. A backslash counts as all, since
     * it may begin an escape. */
    uint32_t *bytes_below;
    tks_word_index *words;
    tks_slice_index *slice_index;

    /* Masks. A token is well formed if it can start a UTF-8 text. */
    uint32_t *text, *well_formed;
    uint32_t *cut_short; /* well formed, but ending in mid-character */
    uint32_t *space_first, *with_backslash;
    uint32_t *within[TKS_INDEX_LENGTHS]; /* the well-formed tokens of at most n code points */

    /* The most in any one token, which bounds what one can add to the cost of closing. */
    uint32_t longest_piece, most_brackets; /* bytes, and `{` or `[` */

    atomic_uint_least64_t last_serial;
} tks_index;

/* Reads the vocabulary's pieces, roles and sizes. */
tks_index *tks_index_new(struct tks_vocab_builder *builder);

/* A number that nothing else made for this vocabulary has. */
static inline uint64_t tks_index_serial(tks_index *index) {
    return atomic_fetch_add(&index->last_serial, 1) + 1;
}

#endif
