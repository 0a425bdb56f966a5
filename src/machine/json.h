/* The byte step for JSON, and for a lone lexeme. */
#ifndef TKS_MACHINE_JSON_H
#define TKS_MACHINE_JSON_H

#include "machine/lexeme.h"

/* Whether the cursor is in a number or other unquoted text that may stop here. */
TKS_PORTABLE bool tks_may_stop(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    if (cursor->mode == TKS_MODE_LITERAL)
        return tks_table_is_whole(m->program, cursor->record, cursor);
    return cursor->mode == TKS_MODE_LEXEME &&
           !(tks_lexeme_of(m, cursor)->flags & TKS_LEXEME_QUOTED) && tks_lexeme_may_end(m, cursor);
}

/* Makes the cursor after an unquoted value that stops here inside a container, if it may. */
TKS_PORTABLE bool tks_stop_inside(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                  THREAD tks_cursor *after) {
    if (tks_frame_is_root(m, cursor->frame) || !tks_may_stop(m, cursor))
        return false;
    *after = tks_after_value(m, cursor->spacing, cursor->frame);
    return cursor->mode == TKS_MODE_LITERAL || tks_lexeme_end(m, cursor, after);
}

TKS_GPU_OUT_OF_LINE void tks_step_literal(THREAD tks_machine *m, tks_cursor cursor, uint8_t byte) {
    if (!tks_table_narrow(m->program, cursor.record, &cursor, byte))
        return;
    if (tks_table_is_whole(m->program, cursor.record, &cursor)) {
        uint32_t mark = tks_table_literals(m->program, cursor.record)[cursor.low].value;
        /* With no mark after it, a literal that begins another ends at a later byte. */
        if (mark || cursor.high - cursor.low == 1) {
            tks_cursor after = mark ? tks_mark_cursor(m, cursor.frame, mark)
                                    : tks_after_value(m, cursor.spacing, cursor.frame);
            tks_emit(m, &after);
            cursor.low++;
        }
    }
    if (cursor.low < cursor.high)
        tks_emit(m, &cursor);
}

/* The first declared key from `index` on, among the cursor's, that may come. Else `high`. */
TKS_PORTABLE uint32_t tks_first_open_name(const THREAD tks_machine *m,
                                          const THREAD tks_cursor *cursor, uint32_t index) {
    const DEVICE tks_literal *keys = tks_table_literals(m->program, cursor->record);
    while (index < cursor->high &&
           !tks_key_may_come(m, tks_frame_at(m, cursor->frame), &keys[index]))
        index++;
    return index;
}

TKS_GPU_OUT_OF_LINE void tks_step_name(THREAD tks_machine *m, tks_cursor cursor, uint8_t byte) {
    if (!tks_table_narrow(m->program, cursor.record, &cursor, byte))
        return;
    cursor.low = tks_first_open_name(m, &cursor, cursor.low);
    if (cursor.low == cursor.high)
        return;
    const DEVICE tks_literal *key = &tks_table_literals(m->program, cursor.record)[cursor.low];
    if (key->length == cursor.matched)
        tks_emit_member(m, cursor.spacing, cursor.frame, key);
    else
        tks_emit(m, &cursor);
}

/* The cursor before any of a table's literals. */
TKS_PORTABLE tks_cursor tks_before_literals(const THREAD tks_machine *m, uint32_t spacing,
                                            uint32_t cell, uint32_t table) {
    tks_cursor cursor = tks_cursor_at(TKS_MODE_LITERAL, spacing, cell, table);
    cursor.high = m->program[table];
    return cursor;
}

/* The same for the frame's declared keys, before their quote. */
TKS_PORTABLE tks_cursor tks_before_names(const THREAD tks_machine *m, uint32_t spacing,
                                         uint32_t cell) {
    tks_cursor cursor =
        tks_before_literals(m, spacing, cell, tks_object_of(m, tks_frame_at(m, cell))->keys);
    cursor.mode = TKS_MODE_NAME;
    return cursor;
}

TKS_PORTABLE void tks_begin_undeclared_keys(THREAD tks_machine *m, uint32_t spacing,
                                            uint32_t cell) {
    const DEVICE tks_frame *frame = tks_frame_at(m, cell);
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    for (uint32_t i = 0; i < object->lexeme_count; i++) {
        tks_cursor key;
        if (tks_undeclared_may_come(m, frame, i) &&
            tks_lexeme_begin(m, spacing, cell, TKS_AFTER(uint32_t, object)[i], &key))
            tks_emit(m, &key);
    }
}

TKS_GPU_OUT_OF_LINE void tks_step_value(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                        uint8_t byte) {
    const DEVICE tks_value_record *value = tks_value_at(m, cursor->record);
    if (byte >= 0x80 || !tks_bit_test(value->first_bytes, byte))
        return;
    for (uint32_t i = 0; i < value->choice_count; i++) {
        uint32_t record = TKS_AFTER(uint32_t, value)[i];
        uint32_t kind = m->program[record];
        if (kind != TKS_RECORD_LEXEME) {
            if (byte == (kind == TKS_RECORD_OBJECT ? '{' : '['))
                tks_open_container(m, cursor, record);
            continue;
        }
        bool quoted = tks_lexeme_at(m, record)->flags & TKS_LEXEME_QUOTED;
        tks_cursor begun;
        if (quoted != (byte == '"') ||
            !tks_lexeme_begin(m, cursor->spacing, cursor->frame, record, &begun))
            continue;
        if (quoted || tks_lexeme_take(m, &begun, byte))
            tks_emit_lexeme(m, &begun);
    }
    if (value->literals)
        tks_step_literal(m, tks_before_literals(m, cursor->spacing, cursor->frame, value->literals),
                         byte);
}

TKS_PORTABLE void tks_step_pad(THREAD tks_machine *m, tks_cursor cursor, uint8_t byte) {
    const DEVICE uint8_t *pad = tks_program_text(m->program, cursor.pad_at++);
    if (byte != pad[0])
        return;
    if (!pad[1])
        cursor = tks_cursor_at(cursor.mode_after_pad, cursor.spacing, cursor.frame, cursor.record);
    tks_emit(m, &cursor);
}

TKS_PORTABLE void tks_step_space(THREAD tks_machine *m, tks_cursor cursor) {
    if (cursor.spaces++ < cursor.spacing)
        tks_emit(m, &cursor);
}

TKS_PORTABLE bool tks_may_follow_value(uint8_t byte) {
    return tks_is_json_space(byte) || byte == ',' || byte == '}' || byte == ']';
}

TKS_GPU_OUT_OF_LINE void tks_step_json(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                       uint8_t byte) {
    tks_cursor after;
    if (cursor->mode == TKS_MODE_LEXEME || cursor->mode == TKS_MODE_LITERAL) {
        if (cursor->mode == TKS_MODE_LEXEME)
            tks_step_lexeme(m, cursor, byte);
        else
            tks_step_literal(m, *cursor, byte);
        if (!tks_may_follow_value(byte) || !tks_stop_inside(m, cursor, &after))
            return;
        cursor = &after;
    }
    uint32_t mode = cursor->mode;
    if (tks_is_json_space(byte) && tks_takes_whitespace(cursor)) {
        tks_step_space(m, *cursor);
    } else if (mode == TKS_MODE_VALUE) {
        tks_step_value(m, cursor, byte);
    } else if (mode == TKS_MODE_AFTER || mode == TKS_MODE_CLOSE) {
        tks_step_container(m, cursor, byte);
    } else if (mode == TKS_MODE_NAME) {
        tks_step_name(m, *cursor, byte);
    } else if (mode == TKS_MODE_KEY && byte == '"') {
        tks_begin_undeclared_keys(m, cursor->spacing, cursor->frame);
        tks_step_name(m, tks_before_names(m, cursor->spacing, cursor->frame), byte);
    } else if (mode == TKS_MODE_COLON && byte == ':') {
        tks_emit_padded(
            m, tks_object_of(m, tks_frame_at(m, cursor->frame))->colon_pad,
            tks_cursor_at(TKS_MODE_VALUE, cursor->spacing, cursor->frame, cursor->record));
    } else if (mode == TKS_MODE_PAD) {
        tks_step_pad(m, *cursor, byte);
    }
}

#endif
