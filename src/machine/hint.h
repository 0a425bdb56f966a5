/* A quick superset of the bytes that a cursor takes, so that a walk skips most children unstepped.
 */
#ifndef TKS_MACHINE_HINT_H
#define TKS_MACHINE_HINT_H

#include "machine/step.h"

TKS_PORTABLE void tks_hint_spaces(uint32_t *set) {
    set[0] |= 1U << '\t' | 1U << '\n' | 1U << '\r';
    tks_bit_set(set, ' ');
}

TKS_PORTABLE void tks_hint_closers(uint32_t *set) {
    tks_bit_set(set, ',');
    tks_bit_set(set, '}');
    tks_bit_set(set, ']');
}

/* The next bytes of the cursor's literals in `table`. */
TKS_PORTABLE void tks_hint_table(const tks_machine *m, const tks_cursor *c, uint32_t table,
                                 uint32_t *set) {
    for (uint32_t index = c->low; index < c->high;) {
        uint8_t byte = tks_literal_byte(m->program, table, index, c->depth);
        tks_bit_set(set, byte);
        index = tks_table_seek(m->program, table, index + 1, c->high, c->depth, byte + 1U);
        if (c->mode == TKS_MODE_NAME)
            index = tks_first_open_name(m, c, index);
    }
}

/* Adds to `set` all but the whitespace of a cursor that takes whitespace. */
TKS_PORTABLE void tks_hint_marks(const tks_machine *m, const tks_cursor *c, uint32_t *set) {
    if (c->mode == TKS_MODE_VALUE) {
        for (uint32_t i = 0; i < TKS_BYTE_SET_WORDS / 2; i++)
            set[i] |= TKS_RECORD(tks_value_record, m->program, c->record)->first_bytes[i];
    } else if (c->mode == TKS_MODE_KEY || c->mode == TKS_MODE_COLON) {
        tks_bit_set(set, c->mode == TKS_MODE_KEY ? '"' : ':');
    } else {
        tks_hint_closers(set);
    }
}

/* Adds to `set`. */
TKS_PORTABLE void tks_hint(const tks_machine *m, const tks_cursor *c, uint32_t *set) {
    if (tks_takes_whitespace(c)) {
        tks_hint_marks(m, c, set);
        if (c->length < c->spacing)
            tks_hint_spaces(set);
    } else if (c->mode == TKS_MODE_LEXEME) {
        for (uint32_t i = 0; i < TKS_BYTE_SET_WORDS; i++)
            set[i] = ~0U;
    } else if (c->mode == TKS_MODE_PAD) {
        tks_bit_set(set, *tks_program_text(m->program, c->state));
    } else if (c->mode == TKS_MODE_LITERAL || c->mode == TKS_MODE_NAME) {
        tks_hint_table(m, c, c->record, set);
        if (tks_may_stop(m, c)) {
            tks_hint_spaces(set);
            tks_hint_closers(set);
        }
    }
}

#endif
