/* Finishing within a token budget.
 *
 * A position's cost is a number of one-byte tokens that surely finishes its text, and some next
 * byte always lowers it. A token is allowed if the cost after it, and EOS, fit in what is left. */
#ifndef TKS_MATCH_BUDGET_H
#define TKS_MATCH_BUDGET_H

#include "match/matcher.h"

/* Gives a new matcher its costs, and checks that its max_tokens is enough. */
tks_status tks_budget_start(tks_matcher *matcher, tks_error *error);

/* For a position on the reader's stack. */
bool tks_budget_allows(tks_matcher *matcher, tks_position position);

/* For a cursor that the next token leads to. */
bool tks_budget_allows_cursor(tks_matcher *matcher, const tks_cursor *cursor);

typedef enum tks_inside_verdict {
    TKS_INSIDE_ALL,
    TKS_INSIDE_WHOLE, /* all that do not stop in mid-character; the others must be tried */
    TKS_INSIDE_NONE,
    TKS_INSIDE_UNKNOWN
} tks_inside_verdict;

/* Which of a slice's inside tokens fit as the next token, leaving aside those that end obstructed.
 */
tks_inside_verdict tks_budget_for_inside(tks_matcher *matcher, const tks_cursor *cursor,
                                         const tks_slice *slice);

#endif
