/* Which of a slice's inside tokens leave a cost that fits a token budget. */
#ifndef TKS_MATCH_BUDGET_SLICE_FILTER_H
#define TKS_MATCH_BUDGET_SLICE_FILTER_H

#include "match/walk.h"

/* Allows those that fit of the tokens `inside` (TKS_SCRATCH_INSIDE), which stay in the cursor's
 * lexeme below `node`. Unless all of them fit, the trie is that of whole tokens. Overwrites
 * `inside`. */
void tks_allow_inside_that_fit(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                               const tks_cursor *cursor, int64_t budget, uint32_t *inside);

#endif
