/* The mask of a state of a lazy DFA: one walk of the word index, which is then kept. */
#ifndef TKS_MATCH_LAZY_DFA_MASK_H
#define TKS_MATCH_LAZY_DFA_MASK_H

#include "match/lazy_dfa/states.h"

/* All that a mask depends on. It has no padding. */
typedef struct tks_mask_key {
    uint32_t tag; /* TKS_LAZY_MASK */
    tks_lazy_state state;
    uint32_t pending;     /* the character that the text has begun */
    uint32_t limit;       /* on the cost after a token */
    uint32_t drops_space; /* a token's leading space is not text */
    uint32_t earlier;     /* if not 0, a mask; only the tokens that it left undecided count */
    uint32_t last;        /* no later mask can decide more */
} tks_mask_key;

/* The allowed tokens follow, as a mask if `dense` and else as a list, and then the list of
 * ranges of undecided ranks, if there are any. */
typedef struct tks_lazy_mask {
    uint32_t dense, allowed_words, range_count;
    uint32_t most_cost; /* after an allowed token */
    uint32_t trie;      /* for a last mask, its undecided tokens, from 1 in the DFA's `tries` */
} tks_lazy_mask;

static inline const tks_rank_range *tks_undecided_of(const tks_lazy_mask *mask) {
    return (const tks_rank_range *)(TKS_AFTER(uint32_t, mask) + mask->allowed_words);
}

/* The offset of the mask's record. */
uint32_t tks_lazy_mask_for(tks_lazy *lazy, const tks_mask_key *key);

#endif
