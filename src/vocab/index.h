/* What masks are made from: tries and bitsets over a vocabulary's text tokens, built once. */
#ifndef TKS_VOCAB_INDEX_H
#define TKS_VOCAB_INDEX_H

#include "base/bits.h"
#include "vocab/trie.h"
#include <stdatomic.h>
#include <toksieve/toksieve.h>

/* Symbols sort code points into 128 kinds. Most ASCII stands for itself, and three control codes
 * lend their numbers. */
enum {
    TKS_SYMBOL_LENDERS = 0,    /* U+0000 to U+0002 */
    TKS_SYMBOL_WIDE = 1,       /* any other code point past ASCII, or one that is cut short */
    TKS_SYMBOL_WIDE_SPACE = 2, /* spaces past ASCII, which `.` and `\S` leave out */
    TKS_SYMBOL_COUNT = 128
};

typedef struct tks_symbols {
    uint64_t bits[2];
} tks_symbols;

/* Lengths up to this have a bitset of their own. */
#define TKS_INDEX_LENGTHS 256U

typedef struct tks_index {
    tks_trie *whole;    /* keyed by the token's bytes */
    tks_trie *stripped; /* keyed by what follows the token's leading JSON whitespace */

    /* For each node of `whole`, over the well-formed tokens at or below it. */
    tks_symbols *symbols_below; /* after each token's first code point */
    uint16_t *longest_below;    /* in code points */

    /* Masks. A token is well formed if it can start a UTF-8 text. */
    uint32_t *text, *well_formed;
    uint32_t *cut_short; /* well formed, but ending in mid-character */
    uint32_t *starts_with[TKS_SYMBOL_COUNT], *goes_on_with[TKS_SYMBOL_COUNT];
    uint32_t *within[TKS_INDEX_LENGTHS]; /* the well-formed tokens of at most n code points */
    uint32_t *mask_block;

    atomic_uint_least64_t last_serial;
} tks_index;

/* Reads the vocabulary's pieces, roles and sizes. NULL when memory runs out. */
tks_index *tks_index_new(const tks_vocab *vocab);
void tks_index_free(tks_index *index);

/* A number that nothing else made for this vocabulary has. */
static inline uint64_t tks_index_serial(tks_index *index) {
    return atomic_fetch_add(&index->last_serial, 1) + 1;
}

uint32_t tks_symbol_of(uint32_t code_point);

static inline bool tks_symbols_has(tks_symbols set, uint32_t symbol) {
    return set.bits[symbol >> 6] >> (symbol & 63) & 1;
}

static inline void tks_symbols_add(tks_symbols *set, uint32_t symbol) {
    set->bits[symbol >> 6] |= (uint64_t)1 << (symbol & 63);
}

#endif
