/* Allowing a slice's inside tokens, as far as the lexeme's length bounds let them through. */
#ifndef TKS_MATCH_INSIDE_H
#define TKS_MATCH_INSIDE_H

#include "grammar/automaton.h"
#include "machine/lexeme.h"
#include "match/canvas.h"

/* Code points that a lexeme must still have, and may still have. */
typedef struct tks_window {
    uint32_t least, most;
} tks_window;

static inline tks_window tks_window_of(const tks_lexeme_record *lexeme, uint32_t length) {
    return (tks_window){lexeme->min_length > length ? lexeme->min_length - length : 0,
                        lexeme->max_length == TKS_UNBOUNDED ? TKS_UNBOUNDED
                                                            : lexeme->max_length - length};
}

/* Returns false, having done nothing, if the bounds are such that only a walk can tell. */
bool tks_allow_inside(tks_canvas *canvas, const tks_vocab *vocab, tks_machine *m,
                      const tks_cursor *cursor, const tks_slice *slice);

#endif
