/* Reading values in a style other than JSON, where *marks*, fixed texts such as `</parameter>`,
 * stand in place of its punctuation.
 *
 * One byte can take a cursor through several records. Devices have no recursion, so a cursor that
 * has yet to read the byte is emitted as *unread*, and tks_step_marks comes back to it. */
#ifndef TKS_MACHINE_MARKS_H
#define TKS_MACHINE_MARKS_H

#include "machine/json.h"

enum { TKS_UNREAD = 0x100 }; /* added to a mode */

TKS_PORTABLE void tks_emit_unread(THREAD tks_machine *m, tks_cursor cursor) {
    cursor.mode |= TKS_UNREAD;
    tks_emit(m, &cursor);
}

TKS_PORTABLE uint8_t tks_mark_byte(const THREAD tks_machine *m, uint32_t record, uint32_t at) {
    return tks_program_text(m->program, tks_mark_at(m, record)->text)[at];
}

/* Whether the cursor takes whitespace, and then a key with no mark before it. */
TKS_PORTABLE bool tks_is_before_bare_key(const THREAD tks_machine *m,
                                         const THREAD tks_cursor *cursor) {
    return cursor->mode == TKS_MODE_BEFORE_MARK && !tks_mark_at(m, cursor->record)->length;
}

TKS_PORTABLE bool tks_takes_newline(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    return (tks_mark_at(m, cursor->record)->flags & TKS_MARK_AFTER_NEWLINE) && !cursor->matched &&
           !cursor->spaces;
}

/* ---- What follows a mark ---- */

/* Whether an item that must differ from the earlier ones can still come after the mark. The records
 * that are still to be tried wait among the cursors. */
TKS_PORTABLE bool tks_leads_to_new_item(THREAD tks_machine *m, uint32_t frame, uint32_t mark) {
    uint32_t base = m->count;
    bool found = false;
    TKS_GPU_NO_UNROLL
    for (tks_emit_at(m, 0, 0, 0, mark); m->count > base && !found;) {
        uint32_t record = m->cursors[--m->count].record;
        tks_cursor unused;
        if (m->program[record] == TKS_RECORD_LEXEME) {
            found = tks_lexeme_begin(m, 0, frame, record, &unused);
            continue;
        }
        /* Both other kinds of record end in a list. */
        const DEVICE uint32_t *list = m->program[record] == TKS_RECORD_MARK
                                          ? &tks_mark_at(m, record)->next_count
                                          : &tks_value_at(m, record)->choice_count;
        TKS_GPU_NO_UNROLL
        for (uint32_t i = list[0]; i > 0; i--)
            tks_emit_at(m, 0, 0, 0, list[i]);
    }
    m->count = base;
    return found;
}

TKS_GPU_OUT_OF_LINE void tks_begin_mark(THREAD tks_machine *m, uint32_t frame, uint32_t record) {
    tks_cursor cursor = tks_mark_cursor(m, frame, record);
    if (!(tks_mark_at(m, record)->flags & TKS_MARK_DISTINCT) ||
        tks_leads_to_new_item(m, frame, record))
        tks_emit(m, &cursor);
}

/* Emits the cursors at the start of a mark, a value, a lexeme or a container. */
TKS_PORTABLE void tks_begin_record(THREAD tks_machine *m, uint32_t spacing, uint32_t frame,
                                   uint32_t record) {
    tks_cursor cursor;
    if (m->program[record] == TKS_RECORD_MARK) {
        tks_begin_mark(m, frame, record);
    } else if (m->program[record] == TKS_RECORD_VALUE) {
        tks_emit_at(m, TKS_MODE_VALUE, tks_value_at(m, record)->spacing, frame, record);
    } else if (m->program[record] == TKS_RECORD_LEXEME) {
        if (tks_lexeme_begin(m, spacing, frame, record, &cursor))
            tks_emit(m, &cursor);
    } else if ((frame = tks_container_frame(m, frame, record))) {
        if (tks_can_grow(m, tks_frame_at(m, frame)))
            tks_begin_mark(m, frame, tks_container_of(m, tks_frame_at(m, frame))->marks.first);
        if (tks_can_close(m, tks_frame_at(m, frame)))
            tks_emit_at(m, TKS_MODE_CLOSE, spacing, frame, 0);
    }
}

/* Lets the values at which the cursors from `first` up stand begin at once, with no punctuation. */
TKS_PORTABLE void tks_begin_values(THREAD tks_machine *m, uint32_t first) {
    for (; first < m->count; first++)
        m->cursors[first] =
            tks_unspaced_value(m, m->cursors[first].frame, m->cursors[first].record);
}

TKS_PORTABLE void tks_begin_member(THREAD tks_machine *m, uint32_t spacing, uint32_t cell) {
    uint32_t first = m->count;
    if (!tks_frame_is_object(m, tks_frame_at(m, cell))) {
        tks_begin_next(m, spacing, cell, false);
        tks_begin_values(m, first);
        return;
    }
    tks_begin_undeclared_keys(m, spacing, cell);
    tks_cursor names = tks_before_names(m, spacing, cell);
    names.matched = 1; /* past the quote, which a style does not write */
    names.low = tks_first_open_name(m, &names, 0);
    if (names.low < names.high)
        tks_emit(m, &names);
}

/* Arguments that have no closing mark end, with no byte read, wherever they may. */
TKS_PORTABLE void tks_end_marked_value(THREAD tks_machine *m, uint32_t spacing, uint32_t frames) {
    if (tks_frame_is_root(m, frames)) {
        tks_emit_at(m, TKS_MODE_END, 0, frames, 0);
        return;
    }
    bool goes_on = false;
    for (uint32_t rest = frames; rest;) {
        const DEVICE tks_frame *frame = tks_frame_at(m, tks_next_frame(m, &rest));
        tks_container_marks marks = tks_container_of(m, frame)->marks;
        bool unclosed = marks.first && !marks.close;
        goes_on |= !unclosed || tks_can_grow(m, frame);
        if (unclosed && tks_can_close(m, frame))
            tks_emit_at(m, TKS_MODE_END, 0, frame->parent, 0);
    }
    if (goes_on)
        tks_emit_at(m, TKS_MODE_AFTER, spacing, frames, 0);
}

/* Emits the cursors for what follows the mark, once its text is read. */
TKS_OUT_OF_LINE void tks_finish_mark(THREAD tks_machine *m, uint32_t frame, uint32_t record) {
    const DEVICE tks_mark_record *mark = tks_mark_at(m, record);
    if (mark->flags & TKS_MARK_ENDS_VALUE)
        tks_end_marked_value(m, mark->spacing, frame);
    if (mark->flags & TKS_MARK_BEGINS_MEMBER)
        tks_begin_member(m, mark->spacing, frame);
    for (uint32_t i = 0; i < mark->next_count; i++)
        tks_begin_record(m, mark->spacing, frame, TKS_AFTER(uint32_t, mark)[i]);
    if (mark->literals) {
        tks_cursor cursor = tks_before_literals(m, mark->spacing, frame, mark->literals);
        tks_emit(m, &cursor);
    }
}

/* ---- Steps ---- */

/* For a cursor in a mark that repeats a key: returns that key's length in bytes, and sets *next to
 * the one that comes now. 0 if the key is not known. */
TKS_PORTABLE uint32_t tks_repeated_key(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                       THREAD uint8_t *next) {
    uint32_t frames = cursor->frame; /* those of a fork have all just read that key */
    uint32_t seen = tks_own_set(m, tks_frame_at(m, tks_next_frame(m, &frames)));
    const DEVICE tks_seen_text *key = tks_text_at(m, seen ? tks_sample_of(m, seen) : 0);
    uint32_t length = 0;
    *next = 0;
    for (uint32_t i = 0; seen && i < key->length; i++) {
        uint8_t spelling[6];
        uint32_t count = tks_spell(TKS_AFTER(uint32_t, key)[i], spelling);
        if (cursor->matched >= length && cursor->matched < length + count)
            *next = spelling[cursor->matched - length];
        length += count;
    }
    return length;
}

TKS_PORTABLE void tks_step_mark(THREAD tks_machine *m, tks_cursor cursor, uint8_t byte) {
    const DEVICE tks_mark_record *mark = tks_mark_at(m, cursor.record);
    uint32_t length = mark->length;
    uint8_t next;
    if (mark->flags & TKS_MARK_REPEATS_KEY) {
        length = tks_repeated_key(m, &cursor, &next);
        m->lacked_text |= !length;
        if (!length)
            return;
    } else if (length && byte == '\n' && tks_takes_newline(m, &cursor)) {
        cursor.spaces = 1;
        tks_emit(m, &cursor);
        return;
    } else {
        next = tks_mark_byte(m, cursor.record, cursor.matched);
    }
    if (length && byte != next)
        return;
    cursor.mode = TKS_MODE_MARK;
    cursor.spaces = 0;
    if (++cursor.matched < length) {
        tks_emit(m, &cursor);
        return;
    }
    uint32_t first = m->count;
    tks_finish_mark(m, cursor.frame, cursor.record);
    /* After a mark with no text, the byte is for what follows. */
    for (; !length && first < m->count; first++)
        m->cursors[first].mode |= TKS_UNREAD;
}

/* A key ends, with no byte read, as soon as only its closing quote is left. */
TKS_PORTABLE void tks_step_bare_name(THREAD tks_machine *m, tks_cursor cursor, uint8_t byte) {
    if (!tks_table_narrow(m->program, cursor.record, &cursor, byte))
        return;
    /* If a key is whole, the byte was a quote in a longer one. */
    cursor.low += tks_table_is_whole(m->program, cursor.record, &cursor);
    tks_cursor closed = cursor;
    bool ends = tks_table_narrow(m->program, cursor.record, &closed, '"') &&
                tks_table_is_whole(m->program, cursor.record, &closed);
    const DEVICE tks_literal *key = tks_table_literals(m->program, cursor.record) + closed.low;
    uint32_t first = m->count;
    if (ends && tks_key_may_come(m, tks_frame_at(m, cursor.frame), key))
        tks_emit_member(m, cursor.spacing, cursor.frame, key);
    tks_begin_values(m, first);
    cursor.low = tks_first_open_name(m, &cursor, cursor.low);
    if ((ends && cursor.low == closed.low ? tks_first_open_name(m, &cursor, cursor.low + 1)
                                          : cursor.low) < cursor.high)
        tks_emit(m, &cursor);
}

TKS_PORTABLE void tks_step_marked_container(THREAD tks_machine *m, tks_cursor cursor, uint8_t byte,
                                            bool in_mark) {
    for (uint32_t rest = cursor.frame; rest;) {
        cursor.frame = tks_next_frame(m, &rest);
        const DEVICE tks_frame *frame = tks_frame_at(m, cursor.frame);
        tks_container_marks marks = tks_container_of(m, frame)->marks;
        tks_cursor after;
        if (!marks.first) {
            if (!in_mark)
                tks_step_container(m, &cursor, byte);
            continue;
        }
        if (cursor.mode == TKS_MODE_AFTER && tks_mark_byte(m, marks.more, 0) == byte &&
            tks_can_grow(m, frame))
            tks_emit_unread(m, tks_mark_cursor(m, cursor.frame, marks.more));
        if (marks.close && tks_mark_byte(m, marks.close, 0) == byte && tks_can_close(m, frame) &&
            tks_close_container(m, cursor.spacing, cursor.frame, &after))
            tks_emit_unread(m, after);
    }
}

TKS_PORTABLE void tks_step_marked_text(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                       uint8_t byte, bool in_mark) {
    bool is_lexeme = cursor->mode == TKS_MODE_LEXEME;
    if (!in_mark && is_lexeme)
        tks_step_lexeme(m, cursor, byte);
    else if (!in_mark)
        tks_step_literal(m, *cursor, byte);
    tks_cursor after;
    if ((!is_lexeme || tks_bit_test(tks_lexeme_of(m, cursor)->follow, byte)) &&
        tks_stop_inside(m, cursor, &after))
        tks_emit_unread(m, after);
}

TKS_PORTABLE void tks_step_marked_value(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                        uint8_t byte, bool in_mark) {
    const DEVICE tks_value_record *value = tks_value_at(m, cursor->record);
    if (!in_mark)
        tks_step_value(m, cursor, byte);
    if (value->marks && byte < 0x80 && tks_bit_test(value->first_bytes, byte))
        tks_emit_unread(m, tks_cursor_at(TKS_MODE_MARK, 0, cursor->frame, value->marks));
}

/* tks_step for a program that has marks. With `in_mark`, only a mark may take the byte. */
TKS_OUT_OF_LINE void tks_step_marks(THREAD tks_machine *m, tks_cursor cursor, uint8_t byte,
                                    bool in_mark) {
    for (uint32_t unread = m->count;;) {
        if (tks_takes_whitespace(&cursor) && tks_is_json_space(byte))
            tks_step_space(m, cursor);
        else if (cursor.mode == TKS_MODE_MARK || cursor.mode == TKS_MODE_BEFORE_MARK)
            tks_step_mark(m, cursor, byte);
        else if (cursor.mode == TKS_MODE_LEXEME || cursor.mode == TKS_MODE_LITERAL)
            tks_step_marked_text(m, &cursor, byte, in_mark);
        else if (cursor.mode == TKS_MODE_VALUE)
            tks_step_marked_value(m, &cursor, byte, in_mark);
        else if (cursor.mode == TKS_MODE_AFTER || cursor.mode == TKS_MODE_CLOSE)
            tks_step_marked_container(m, cursor, byte, in_mark);
        else if (!in_mark && cursor.mode == TKS_MODE_NAME &&
                 tks_container_of(m, tks_frame_at(m, cursor.frame))->marks.first)
            tks_step_bare_name(m, cursor, byte);
        else if (!in_mark)
            tks_step_json(m, &cursor, byte);
        while (unread < m->count && !(m->cursors[unread].mode & TKS_UNREAD))
            unread++;
        if (unread == m->count)
            return;
        cursor = m->cursors[unread];
        cursor.mode ^= TKS_UNREAD;
        m->cursors[unread] = m->cursors[--m->count];
    }
}

#endif
