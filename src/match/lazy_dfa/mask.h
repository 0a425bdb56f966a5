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

static inline const tks_range *tks_undecided_of(const tks_lazy_mask *mask) {
    return (const tks_range *)(TKS_AFTER(uint32_t, mask) + mask->allowed_words);
}

/* The offset of the mask's record. */
uint32_t tks_lazy_mask_for(tks_lazy *lazy, const tks_mask_key *key);

/* ---- word_groups.c ---- */

/* A word is *allowed* if it leads to a live state that costs at most `limit`. */

#define TKS_ALL_LENGTHS UINT32_MAX

/* Words of a length that is in neither `all` nor `none` must be walked. */
typedef struct tks_word_summary {
    tks_word_lengths all, none; /* where every word is allowed, and where no word is */
    tks_word_lengths unknown;   /* where some may lead to an unknown state */
    uint32_t most_cost;         /* a bound for the words in `all` */
} tks_word_summary;

/* A `thorough` summary may make states to decide more, which pays only for many words. */
tks_word_summary tks_summarize_words(tks_lazy *lazy, tks_lazy_state state,
                                     tks_word_alphabet alphabet, uint32_t limit, bool thorough);

/* Whether a live state is allowed, and so is each word from it in the classes of the list `rest`,
 * as far as is quick to tell. If so, raises `most_cost` to a bound for them. */
bool tks_allows_all_endings(tks_lazy *lazy, tks_lazy_state state, uint32_t rest, uint32_t limit,
                            uint32_t *most_cost);

#endif
