/* The byte step, tks_step, and how a terminal begins and ends. */
#ifndef TKS_MACHINE_STEP_H
#define TKS_MACHINE_STEP_H

#include "machine/marks.h"

/* Emits the cursor that starts a terminal, under a root frame that holds `continuation`. */
TKS_GPU_OUT_OF_LINE void tks_begin_terminal(THREAD tks_machine *m, uint32_t record,
                                            uint32_t continuation) {
    uint32_t cell = tks_frame_new(m, TKS_BARE_FRAME_WORDS, continuation, TKS_FRAME_ROOT);
    if (!cell)
        return;
    tks_cursor cursor = tks_cursor_at(TKS_MODE_TOKENS, 0, cell, record);
    if (m->program[record] == TKS_RECORD_LEXEME) {
        tks_lexeme_begin(m, 0, cell, record, &cursor);
    } else if (m->program[record] == TKS_RECORD_STACK_MACHINE) {
        cursor.mode = TKS_MODE_STACK;
    } else if (m->program[record] == TKS_RECORD_VALUE) {
        cursor = tks_unspaced_value(m, cell, record);
        /* Whitespace comes before the root only in a style that has no brackets. */
        if (tks_bit_test(tks_value_at(m, record)->first_bytes, ' '))
            cursor.spaces = 0;
    }
    tks_emit(m, &cursor);
}

/* Whether the cursor's whole terminal may end here. */
TKS_PORTABLE bool tks_ends_terminal(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    if (cursor->mode == TKS_MODE_STACK) {
        uint32_t final_depth =
            TKS_RECORD(tks_stack_record, m->program, cursor->record)->final_depth;
        return final_depth == TKS_UNBOUNDED || cursor->stack_depth == final_depth;
    }
    return cursor->mode == TKS_MODE_END ||
           (tks_frame_is_root(m, cursor->frame) && tks_may_stop(m, cursor));
}

/* Emits what the cursor becomes after `byte`. It must lie outside the free part of m->cursors. */
TKS_PORTABLE void tks_step(THREAD tks_machine *m, const THREAD tks_cursor *cursor, uint8_t byte) {
#ifndef TKS_NO_HOST_FEATURES
    uint32_t first = m->count;
#endif
    if (TKS_UNLIKELY(m->styled))
        tks_step_marks(m, *cursor, byte, false);
    else
        tks_step_json(m, cursor, byte);
#ifndef TKS_NO_HOST_FEATURES
    if (TKS_UNLIKELY(m->compares) && m->count > first)
        m->drop_repeats(m, cursor, first);
#endif
}

/* ---- The step in place ----
 *
 * Most bytes are refused, or only move a cursor along the text that it is in. Those cases need no
 * memory and few tests, which matters most on a device, where one thread is slow. */

enum { TKS_BYTE_REFUSED, TKS_BYTE_TAKEN, TKS_BYTE_NEEDS_STEP };

TKS_PORTABLE uint32_t tks_step_lexeme_in_place(THREAD tks_machine *m, THREAD tks_cursor *cursor,
                                               uint8_t byte) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    if ((cursor->pending | cursor->prefix | (lexeme->flags & TKS_LEXEME_PART) | (byte & 0x80U)) ||
        (lexeme->flags & TKS_LEXEME_QUOTED
             ? tks_needs_escape(byte)
             : tks_bit_test(lexeme->follow, byte) && !tks_frame_is_root(m, cursor->frame)))
        return TKS_BYTE_NEEDS_STEP;
    return tks_lexeme_take(m, cursor, byte);
}

TKS_PORTABLE uint32_t tks_step_table_in_place(const THREAD tks_machine *m,
                                              THREAD tks_cursor *cursor, uint8_t byte) {
    const DEVICE tks_literal *literals = tks_table_literals(m->program, cursor->record);
    uint8_t first = tks_program_text(m->program, literals[cursor->low].text)[cursor->matched];
    uint8_t last = tks_program_text(m->program, literals[cursor->high - 1].text)[cursor->matched];
    if (first && (byte < first || byte > last))
        return TKS_BYTE_REFUSED;
    /* In a style, a key ends a byte before its literal does, and may not be the first. */
    if (first == last && cursor->matched + 1 + m->styled < literals[cursor->low].length &&
        (!m->styled || cursor->high - cursor->low == 1)) {
        cursor->matched++;
        return TKS_BYTE_TAKEN;
    }
    if (cursor->mode != TKS_MODE_NAME || byte == '"' || m->styled || m->compares)
        return TKS_BYTE_NEEDS_STEP;
    return tks_table_narrow(m->program, cursor->record, cursor, byte) &&
           (cursor->low = tks_first_open_name(m, cursor, cursor->low)) < cursor->high;
}

TKS_PORTABLE uint32_t tks_step_mark_in_place(const THREAD tks_machine *m, THREAD tks_cursor *cursor,
                                             uint8_t byte) {
    const DEVICE tks_mark_record *mark = tks_mark_at(m, cursor->record);
    if (!mark->length || (mark->flags & TKS_MARK_REPEATS_KEY) || (byte == '\n' && !cursor->matched))
        return TKS_BYTE_NEEDS_STEP;
    if (byte != tks_mark_byte(m, cursor->record, cursor->matched))
        return TKS_BYTE_REFUSED;
    if (!cursor->matched || cursor->matched + 1 == mark->length)
        return TKS_BYTE_NEEDS_STEP;
    cursor->matched++;
    return TKS_BYTE_TAKEN;
}

/* Gives what tks_step would, or else leaves the cursor as it was and says that it needs that. */
TKS_PORTABLE uint32_t tks_step_in_place(THREAD tks_machine *m, THREAD tks_cursor *cursor,
                                        uint8_t byte) {
    uint32_t mode = cursor->mode;
    if (mode == TKS_MODE_LEXEME)
        return tks_step_lexeme_in_place(m, cursor, byte);
    if (mode == TKS_MODE_NAME || mode == TKS_MODE_LITERAL)
        return tks_step_table_in_place(m, cursor, byte);
    if (tks_takes_whitespace(cursor) && tks_is_json_space(byte))
        return cursor->spaces++ < cursor->spacing;
    if (mode == TKS_MODE_MARK || mode == TKS_MODE_BEFORE_MARK)
        return tks_step_mark_in_place(m, cursor, byte);
    const DEVICE tks_value_record *value = tks_value_at(m, cursor->record);
    bool may_take = mode == TKS_MODE_VALUE   ? byte < 0x80 && tks_bit_test(value->first_bytes, byte)
                    : mode == TKS_MODE_KEY   ? byte == '"'
                    : mode == TKS_MODE_COLON ? byte == ':'
                                             : m->styled || tks_may_follow_value(byte);
    return may_take ? TKS_BYTE_NEEDS_STEP : TKS_BYTE_REFUSED;
}

/* The one byte that a literal, a declared key or a mark can go on with, or 0. */
TKS_PORTABLE uint8_t tks_only_byte(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    if (cursor->mode == TKS_MODE_MARK && cursor->matched && tks_mark_at(m, cursor->record)->length)
        return tks_mark_byte(m, cursor->record, cursor->matched);
    if (cursor->mode != TKS_MODE_NAME && cursor->mode != TKS_MODE_LITERAL)
        return 0;
    uint8_t first = tks_literal_byte(m->program, cursor->record, cursor->low, cursor->matched);
    return first == tks_literal_byte(m->program, cursor->record, cursor->high - 1, cursor->matched)
               ? first
               : 0;
}

/* ---- Tokens ---- */

TKS_PORTABLE uint32_t tks_depth_after(const DEVICE tks_stack_record *table, uint32_t before,
                                      uint32_t token) {
    int64_t depth = (int64_t)before + TKS_AFTER(int32_t, table)[table->count + token];
    return (uint32_t)(depth < 0 ? 0 : depth > INT32_MAX ? INT32_MAX : depth);
}

/* Emits what the cursor becomes after a token that is read by its id. */
TKS_PORTABLE void tks_step_token(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                 uint32_t token, bool is_text) {
    if (cursor->mode == TKS_MODE_STACK) {
        const DEVICE tks_stack_record *table =
            TKS_RECORD(tks_stack_record, m->program, cursor->record);
        if (token >= table->count || cursor->stack_depth < TKS_AFTER(uint32_t, table)[token])
            return;
        tks_cursor next = *cursor;
        next.stack_depth = tks_depth_after(table, cursor->stack_depth, token);
        tks_emit(m, &next);
    } else if (cursor->mode == TKS_MODE_TOKENS) {
        const DEVICE tks_tokens_record *set =
            TKS_RECORD(tks_tokens_record, m->program, cursor->record);
        const DEVICE uint32_t *ids = TKS_AFTER(uint32_t, set);
        bool listed = set->count && ids[tks_last_at_most(ids, set->count, token)] == token;
        if (set->outside ? is_text && !listed : listed)
            tks_emit_at(m, TKS_MODE_END, 0, cursor->frame, 0);
    }
}

#endif
