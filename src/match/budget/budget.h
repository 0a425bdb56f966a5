/* Token budgets: with max_tokens, a matcher allows only tokens after which the text can still be
 * finished in time. This folder runs for each token.
 *
 * A cursor's *cost* is a number of tokens that surely finishes its text (grammar/costs.h). A token
 * is allowed if some cursor after it has a cost that fits, with EOS, in what is left. That takes
 * three kinds of test, from the cheapest up:
 *
 *   machine/cost/bound.h  While the budget is *ample*, no token can be refused and none is tested.
 *   slice_filter.c        The tokens that stay inside a lexeme are tested by the thousand.
 *   machine/cost/fits.h   Any other token's cursors are tested one by one. */
#ifndef TKS_MATCH_BUDGET_BUDGET_H
#define TKS_MATCH_BUDGET_BUDGET_H

#include "match/cost_tables/cost_tables.h"
#include "match/matcher_state.h"

/* Sets a new matcher's min_tokens, and checks that its max_tokens is enough. */
tks_status tks_budget_start(tks_matcher *matcher, tks_error *error);

/* The cost that the next token may leave. Negative if only EOS fits. */
static inline int64_t tks_budget_allowance(const tks_matcher *matcher) {
    return (int64_t)matcher->options.max_tokens - tks_matcher_now(matcher).tokens - 2;
}

/* Whether the budget surely forbids no next token. It may be false where it forbids none. */
bool tks_budget_is_ample(tks_matcher *matcher);

/* The same for the tokens that stay inside these cursors' terminals. It leaves out plain cursors,
 * whose tokens the lazy DFA tests. */
bool tks_budget_covers_terminals(tks_matcher *matcher, const tks_cursor *cursors, uint32_t count);

/* For a text that is about to be accepted, which may be longer than any token. */
void tks_budget_note_text(tks_matcher *matcher, size_t length);

/* Whether the budget forbids some next token. Unless a fill has found that out, this fills masks of
 * its own, and then begins the reader's call anew. */
bool tks_mask_is_narrowed(tks_matcher *matcher);

/* For a position on the reader's stack. */
bool tks_budget_allows(tks_matcher *matcher, tks_position position);

/* For a cursor that the next token leads to. */
bool tks_budget_allows_cursor(tks_matcher *matcher, const tks_cursor *cursor);

/* What the next token may leave of the text of the cursor's lexeme, if it stays inside. */
int64_t tks_budget_for_lexeme(tks_matcher *matcher, const tks_cursor *cursor);

/* Masks that a matcher under a budget works in. */
typedef enum tks_scratch_mask {
    TKS_SCRATCH_INSIDE,
    TKS_SCRATCH_LEFT_OUT,
    TKS_SCRATCH_PLAIN,
    TKS_SCRATCH_NARROWED,
    TKS_SCRATCH_COUNT
} tks_scratch_mask;

/* NULL, with the reader failed, when memory runs out. */
uint32_t *tks_budget_scratch(tks_matcher *matcher, tks_scratch_mask which);

#endif
