/* The parser as machine/read.h uses it, to pass from one terminal to the next. */
#ifndef TKS_MATCH_PARSER_PARSING_H
#define TKS_MATCH_PARSER_PARSING_H

#include "match/reader_memory.h"

/* Pushes the cursor that stands before any text. */
void tks_parsing_start(tks_reader *reader);

/* The machine's `predict`. */
bool tks_parsing_predict(tks_machine *m, uint32_t first, uint32_t start, uint32_t byte);

/* Merges the configs among the cursors from `first` up, and puts them first. Returns where the
 * other cursors begin. */
uint32_t tks_parsing_merge(tks_reader *reader, uint32_t first);

/* Whether the cursor is in a plain lexeme or past a terminal, in a grammar with rules. */
static inline bool tks_is_plain_cursor(const tks_machine *m, const tks_cursor *cursor) {
    return cursor->mode == TKS_MODE_END ||
           (cursor->mode == TKS_MODE_LEXEME && !tks_lexeme_of(m, cursor)->flags &&
            tks_frame_is_root(m, cursor->frame));
}

/* Its tag is the cursor's `pending`. */
static inline tks_config tks_config_of(const tks_machine *m, const tks_cursor *cursor) {
    return (tks_config){cursor->record,  cursor->state,
                        cursor->pending, cursor->length,
                        cursor->tokens,  tks_frame_at(m, cursor->frame)->continuation};
}

#endif
