/* What a matcher holds. */
#ifndef TKS_MATCH_MATCHER_STATE_H
#define TKS_MATCH_MATCHER_STATE_H

#include "match/reader.h"

struct tks_matcher {
    tks_reader reader;
    tks_grammar *grammar;
    tks_matcher_options options; /* its stop_ids are in `stops`, sorted */
    uint32_t *stops;
    uint32_t stop_capacity;
    uint32_t min_tokens;           /* with a token budget, the least that the grammar takes */
    const struct tks_costs *costs; /* NULL without a token budget, and while a mask needs none */
    uint32_t *scratch;             /* the budget's masks, made when first needed */
    uint32_t longest_prefix;       /* of the cursors so far, which bounds a token's cost */
    bool over_budget;              /* set whenever the budget may have refused something */

    /* The start, for resets, then the recent positions with the current one last. */
    tks_position *positions;
    tks_cursor *cursors;
    uint32_t position_count, position_capacity, cursor_capacity;
    uint32_t undoable;
};

static inline tks_position tks_matcher_now(const tks_matcher *matcher) {
    return matcher->positions[matcher->position_count - 1];
}

#endif
