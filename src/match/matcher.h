/* A matcher: a reader, and a history of positions. To learn how a mask is made, read fill.c, walk.c
 * and use_slice.c, in that order.
 *
 * The functions here are what other files need of it beyond the public calls. */
#ifndef TKS_MATCH_MATCHER_H
#define TKS_MATCH_MATCHER_H

#include "match/matcher_state.h"

/* Pushes the position after `token` on the reader's stack. It is not live if that is refused. */
tks_position tks_matcher_read_token(tks_matcher *matcher, uint32_t token);

/* Looks ahead: like tks_matcher_accept, but with no limit on depth and no loss of history. Each
 * probe that succeeds, after EOS too, must be undone before the next accept, rollback or reset. */
tks_status tks_matcher_probe(tks_matcher *matcher, int32_t token, tks_error *error);
void tks_matcher_unprobe(tks_matcher *matcher, size_t count);

/* Gives `matcher` the position, options and history of `model`, which has the same grammar. It
 * allocates only to grow. */
tks_status tks_matcher_assign(tks_matcher *matcher, const tks_matcher *model, tks_error *error);

/* The bytes that describe the current position. With max_rollback 0, that is without history. */
size_t tks_matcher_state_bytes(const tks_matcher *matcher);

/* ---- stop_ids.c ---- */

/* Checks the ids in the matcher's options, and replaces them with a sorted copy of its own. */
tks_status tks_stop_ids_adopt(tks_matcher *matcher, tks_error *error);

/* Refuses stop ids that a token budget may have counted on to go on with the text. */
tks_status tks_stop_ids_check_budget(const tks_matcher *matcher, tks_error *error);

bool tks_is_stop_id(const tks_matcher *matcher, uint32_t token);

#endif
