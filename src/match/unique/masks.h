/* Masks in a lexeme that must differ from earlier texts. A slice knows nothing of those, so it
 * allows too much. Few tokens follow such a text, so the wrong ones are taken back. */
#ifndef TKS_MATCH_UNIQUE_MASKS_H
#define TKS_MATCH_UNIQUE_MASKS_H

#include "match/walk.h"

/* Adds the bytes with which the text of a cursor between code points may go on as a known one. */
typedef void tks_text_hint(const tks_machine *m, const tks_cursor *c, uint32_t *set);

tks_text_hint tks_hint_earlier; /* as what an earlier compared item has in this place */

/* Gets the cursor at a node, or NULL if its byte was refused, and says whether to go below. */
typedef bool tks_text_visit(tks_mask_walk *walk, const tks_trie *trie, uint32_t node,
                            const tks_cursor *c);

/* Visits the nodes below `start` whose bytes are hinted at and stay inside the cursor's lexeme. */
void tks_follow_texts(tks_mask_walk *walk, const tks_trie *trie, uint32_t start,
                      const tks_cursor *cursor, tks_text_hint *hint, tks_text_visit *visit);

/* Takes back the tokens below `start` that stay in the cursor's lexeme, but can finish only as a
 * seen text, or after which a compared item can only repeat, or differ only past the budget. */
void tks_refuse_repeats(tks_mask_walk *walk, const tks_trie *trie, uint32_t start,
                        const tks_cursor *cursor);

/* False if no token among a slice's tails is long enough to end the cursor's text as an earlier
 * one. */
bool tks_may_end_as_earlier(const tks_machine *m, const tks_cursor *c, const tks_trie *tails);

#endif
