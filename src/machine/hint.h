/* A *hint* is a quick superset of the bytes that a cursor takes, so that a walk need not step it
 * over most of a node's children. Each function adds to `set`. */
#ifndef TKS_MACHINE_HINT_H
#define TKS_MACHINE_HINT_H

#include "machine/step.h"

TKS_PORTABLE void tks_hint_any(DEVICE uint32_t *set) {
    for (uint32_t i = 0; i < TKS_BYTE_SET_WORDS; i++)
        set[i] = ~0U;
}

TKS_PORTABLE void tks_hint_spaces(DEVICE uint32_t *set) {
    set[0] |= 1U << '\t' | 1U << '\n' | 1U << '\r';
    tks_bit_set(set, ' ');
}

TKS_PORTABLE void tks_hint_closers(DEVICE uint32_t *set) {
    tks_bit_set(set, ',');
    tks_bit_set(set, '}');
    tks_bit_set(set, ']');
}

/* The next bytes of the cursor's literals in `table`. */
TKS_PORTABLE void tks_hint_table(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                 uint32_t table, DEVICE uint32_t *set) {
    for (uint32_t index = cursor->low; index < cursor->high;) {
        uint8_t byte = tks_literal_byte(m->program, table, index, cursor->matched);
        tks_bit_set(set, byte);
        index =
            tks_table_seek(m->program, table, index + 1, cursor->high, cursor->matched, byte + 1U);
        if (cursor->mode == TKS_MODE_NAME)
            index = tks_first_open_name(m, cursor, index);
    }
}

/* The bytes with which a subtree of seen texts goes on, after the `length` code points that they
 * share. Any of them may be escaped. */
TKS_PORTABLE void tks_hint_seen(const THREAD tks_machine *m, uint32_t texts, uint32_t length,
                                DEVICE uint32_t *set) {
    uint32_t waiting[24]; /* no more than a code point has bits */
    waiting[0] = texts;
    for (uint32_t count = 1; count;) {
        uint32_t node = waiting[--count];
        for (; tks_is_branch(m, node) && tks_branch_at(m, node)->position / 32 == length + 1;
             node = tks_branch_at(m, node)->children[0])
            waiting[count++] = tks_branch_at(m, node)->children[1];
        uint32_t symbol = tks_key_symbol(m, tks_sample_of(m, node), length + 1);
        uint8_t spelling[6];
        tks_charge(m, 2);
        if (symbol == TKS_NO_CODE_POINT)
            continue;
        tks_spell(symbol, spelling);
        tks_bit_set(set, symbol < 0x80 ? symbol : spelling[0]);
    }
    tks_bit_set(set, '\\');
}

/* The same for the distinct keys or scalars that the cursor's frame has had. */
TKS_PORTABLE void tks_hint_seen_texts(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                      DEVICE uint32_t *set) {
    const DEVICE tks_text_prefix *prefix = tks_prefix_at(m, cursor->prefix);
    if (cursor->prefix && prefix->matches)
        tks_hint_seen(m, prefix->matches, prefix->length, set);
}

/* Exact only for the plain text of regexes and choices, where forced bytes are commonest. */
TKS_PORTABLE void tks_hint_lexeme(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                  DEVICE uint32_t *set) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    const DEVICE tks_dfa *dfa = m->dfas[lexeme->automaton];
    bool open = cursor->pending || (lexeme->flags & TKS_LEXEME_QUOTED);
    for (uint32_t byte = 0; !open && byte < 0x80; byte++)
        set[byte >> 5] |= (uint32_t)(tks_dfa_next(dfa, cursor->state, byte) != 0) << (byte & 31);
    if (open || tks_first_live(lexeme, dfa, cursor->state, cursor->length, 0x80,
                               TKS_NO_CODE_POINT - 1) != TKS_NO_CODE_POINT)
        for (uint32_t i = open ? 0 : TKS_BYTE_SET_WORDS / 2; i < TKS_BYTE_SET_WORDS; i++)
            set[i] = ~0U;
}

#ifndef TKS_NO_HOST_FEATURES
static inline void tks_hint_styled(const tks_machine *m, const tks_cursor *cursor, uint32_t *set) {
    if (tks_is_before_bare_key(m, cursor)) {
        tks_cursor names = tks_before_names(m, cursor->spacing, cursor->frame);
        names.matched = 1; /* past the quote, which a style does not write */
        tks_hint_table(m, &names, names.record, set);
        if (tks_object_of(m, tks_frame_at(m, cursor->frame))->lexeme_count)
            tks_hint_any(set);
    } else if (cursor->mode == TKS_MODE_MARK &&
               (tks_mark_at(m, cursor->record)->flags & TKS_MARK_REPEATS_KEY)) {
        uint8_t next;
        if (tks_repeated_key(m, cursor, &next))
            tks_bit_set(set, next);
        else
            tks_hint_any(set);
    } else if (cursor->mode == TKS_MODE_BEFORE_MARK || cursor->mode == TKS_MODE_MARK) {
        tks_bit_set(set, tks_mark_byte(m, cursor->record, cursor->matched));
        if (tks_takes_newline(m, cursor))
            tks_bit_set(set, '\n');
    } else if (cursor->mode == TKS_MODE_LEXEME) {
        for (uint32_t i = 0; tks_may_stop(m, cursor) && i < TKS_BYTE_SET_WORDS; i++)
            set[i] |= tks_frame_is_root(m, cursor->frame) ? 0 : tks_lexeme_of(m, cursor)->follow[i];
    } else if (cursor->mode == TKS_MODE_AFTER || cursor->mode == TKS_MODE_CLOSE ||
               tks_may_stop(m, cursor)) {
        for (uint32_t rest = tks_frame_is_root(m, cursor->frame) ? 0 : cursor->frame; rest;) {
            tks_container_marks marks =
                tks_container_of(m, tks_frame_at(m, tks_next_frame(m, &rest)))->marks;
            if (marks.first)
                tks_bit_set(set, tks_mark_byte(m, marks.more, 0));
            if (marks.first && marks.close)
                tks_bit_set(set, tks_mark_byte(m, marks.close, 0));
        }
    }
}
#endif

TKS_PORTABLE void tks_hint(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                           DEVICE uint32_t *set) {
#ifndef TKS_NO_HOST_FEATURES
    if (m->styled)
        tks_hint_styled(m, cursor, set);
#endif
    if (tks_takes_whitespace(cursor) && cursor->spaces < cursor->spacing)
        tks_hint_spaces(set);
    if (cursor->mode == TKS_MODE_VALUE) {
        for (uint32_t i = 0; i < TKS_BYTE_SET_WORDS / 2; i++)
            set[i] |= tks_value_at(m, cursor->record)->first_bytes[i];
    } else if (cursor->mode == TKS_MODE_KEY || cursor->mode == TKS_MODE_COLON) {
        tks_bit_set(set, cursor->mode == TKS_MODE_KEY ? '"' : ':');
    } else if (cursor->mode == TKS_MODE_AFTER || cursor->mode == TKS_MODE_CLOSE) {
        tks_hint_closers(set);
    } else if (cursor->mode == TKS_MODE_LEXEME) {
        tks_hint_lexeme(m, cursor, set);
    } else if (cursor->mode == TKS_MODE_PAD) {
        tks_bit_set(set, *tks_program_text(m->program, cursor->pad_at));
    } else if (cursor->mode == TKS_MODE_LITERAL || cursor->mode == TKS_MODE_NAME) {
        tks_hint_table(m, cursor, cursor->record, set);
    }
    if (tks_may_stop(m, cursor)) {
        tks_hint_spaces(set);
        tks_hint_closers(set);
    }
}

#endif
