/* Deciding all the words of a kind (vocab/index/word_index.h) at once, from a state of a lazy DFA.
 *
 * A word is *allowed* if it leads to a live state that costs at most `limit`. */
#ifndef TKS_MATCH_LAZY_DFA_WORD_GROUPS_H
#define TKS_MATCH_LAZY_DFA_WORD_GROUPS_H

#include "match/lazy_dfa/states.h"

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
