/* Allowing a slice's inside tokens, as far as the lexeme's length bounds let them through. */
#ifndef TKS_MATCH_SLICE_INSIDE_H
#define TKS_MATCH_SLICE_INSIDE_H

#include "grammar/automaton.h"
#include "machine/mask_rules.h"
#include "match/mask_builder.h"

/* Returns false, perhaps having allowed some, if it takes a slice for the cursor's window. */
bool tks_allow_inside(tks_mask_builder *builder, const tks_vocab *vocab, tks_machine *m,
                      const tks_cursor *cursor, const tks_slice *slice);

#endif
