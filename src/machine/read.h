/* Reading a token: what a set of cursors becomes after it. The set is always the top of the
 * machine's array, from `first` up.
 *
 * A position keeps only the cursors that have read its last byte. In a grammar with rules, what
 * follows those that end their terminal is *predicted* once the next byte is known, so only the
 * terminals that take it are begun. The CPU asks its parser, and a device looks in a table. */
#ifndef TKS_MACHINE_READ_H
#define TKS_MACHINE_READ_H

#include "machine/collect.h"
#include "machine/merge.h"
#include "machine/step.h"

/* For a prediction that is not for one byte. */
enum { TKS_NO_BYTE = 256 };

/* Whether the cursor's terminal may end here, with `byte` after it. */
TKS_PORTABLE bool tks_ends_before(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                  uint32_t byte) {
    return (cursor->mode != TKS_MODE_LEXEME || byte == TKS_NO_BYTE ||
            tks_bit_test(tks_lexeme_of(m, cursor)->follow, byte)) &&
           tks_ends_terminal(m, cursor);
}

#ifdef TKS_NO_HOST_FEATURES
/* On a device, a continuation is a cell that names a tks_continuation_record. */
TKS_PORTABLE uint32_t tks_continuation_cell(THREAD tks_machine *m, uint32_t record) {
    uint32_t cell = tks_heap_cell(&m->heap, 2, 0);
    if (cell)
        m->heap.words[cell + 1] = record;
    return cell;
}

TKS_PORTABLE void tks_begin_expected(THREAD tks_machine *m, tks_expected_record expected) {
    tks_begin_terminal(m, expected.terminal, tks_continuation_cell(m, expected.continuation));
}

TKS_PORTABLE const DEVICE tks_continuation_record *
tks_continuation_of(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    return TKS_RECORD(tks_continuation_record, m->program,
                      m->heap.words[tks_frame_at(m, cursor->frame)->continuation + 1]);
}
#endif

/* Emits the terminals that can follow the set and have `start` among their tks_starts. Returns
 * whether the text may end instead. */
TKS_PORTABLE bool tks_predict(THREAD tks_machine *m, uint32_t first, uint32_t start,
                              uint32_t byte) {
#ifndef TKS_NO_HOST_FEATURES
    return m->predict(m, first, start, byte);
#else
    bool complete = false;
    for (uint32_t end = m->count; first < end; first++) {
        tks_cursor cursor = m->cursors[first];
        if (!tks_ends_before(m, &cursor, byte))
            continue;
        const DEVICE tks_continuation_record *next = tks_continuation_of(m, &cursor);
        const DEVICE tks_expected_record *expected = TKS_AFTER(tks_expected_record, next);
        complete |= next->complete != 0;
        for (uint32_t i = 0; start != TKS_START_NONE && i < next->count; i++)
            if (tks_bit_test(m->program + expected[i].starts, start))
                tks_begin_expected(m, expected[i]);
    }
    return complete;
#endif
}

/* Whether the text may end after the set. */
TKS_PORTABLE bool tks_is_complete(THREAD tks_machine *m, uint32_t first) {
    if (m->has_rules)
        return tks_predict(m, first, TKS_START_NONE, TKS_NO_BYTE);
    bool complete = false;
    for (; first < m->count; first++) {
        tks_cursor cursor = m->cursors[first];
        complete |= tks_ends_terminal(m, &cursor);
    }
    return complete;
}

TKS_PORTABLE void tks_merge_set(THREAD tks_machine *m, uint32_t first) {
#ifndef TKS_NO_HOST_FEATURES
    if (m->count - first > 1)
        m->merge(m, first);
#else
    enum { MANY_CURSORS = 8 };
    if (m->count - first >= MANY_CURSORS)
        tks_merge_by_hash(m, first, m->scratch);
    else if (m->count - first > 1)
        tks_merge_cursors(m, first);
#endif
}

/* Replaces the set with what it becomes after `byte`. Returns whether any cursor is new. */
TKS_PORTABLE bool tks_step_set(THREAD tks_machine *m, uint32_t first, uint8_t byte) {
    uint32_t kept = first;
    uint32_t end = m->count;
    for (uint32_t i = first; i < end && (i == first || tks_spend_step(m)); i++) {
        tks_cursor cursor = m->cursors[i];
        uint32_t outcome = tks_step_in_place(m, &cursor, byte);
        if (outcome == TKS_BYTE_TAKEN)
            m->cursors[kept++] = cursor;
        else if (outcome == TKS_BYTE_NEEDS_STEP)
            tks_step(m, &cursor, byte);
    }
    bool any_new = m->count > end;
    tks_remove_cursors(m, kept, end);
    return any_new;
}

/* A device's heap cannot grow. So once a text has made many cells after `kept`, it drops those from
 * `first` up that are no longer reached. Returns the next `kept`. */
TKS_PORTABLE uint32_t tks_drop_garbage(THREAD tks_machine *m, uint32_t first, uint32_t kept) {
#ifdef TKS_NO_HOST_FEATURES
    enum { MANY_WORDS = 256 };
    if (m->heap.used - kept > MANY_WORDS) {
        for (uint32_t cell = first; cell < m->heap.used; cell++)
            m->scratch[cell] = 0;
        tks_collect(&m->heap, first, m->cursors, m->count, m->scratch);
        return m->heap.used;
    }
#endif
    (void)m, (void)first;
    return kept;
}

/* Moves the set over a text, and returns how many of its bytes fit. A text that `is_token` counts
 * toward the `max_tokens` of the lexemes that it starts in. */
TKS_PORTABLE size_t tks_read_bytes(THREAD tks_machine *m, uint32_t first,
                                   const DEVICE uint8_t *bytes, size_t length, bool is_token) {
    uint32_t first_cell = m->heap.used;
    uint32_t kept = first_cell;
    for (size_t at = 0; at < length; at++) {
        uint8_t byte = bytes[at];
        kept = tks_drop_garbage(m, first_cell, kept);
        uint32_t end = m->count;
        if (m->has_rules) {
            tks_predict(m, first, byte < 0x80 ? byte : (uint32_t)TKS_START_WIDE, byte);
            for (uint32_t i = first; is_token && !at && i < m->count; i++) {
                tks_cursor cursor = m->cursors[i];
                m->cursors[i].tokens += tks_token_limit(m, &cursor) != 0;
            }
        }
        bool predicted = m->count > end;
        if (tks_step_set(m, first, byte) || predicted)
            tks_merge_set(m, first);
        if (!tks_spend_step(m) || m->count == first)
            return at;
    }
    return length;
}

typedef struct tks_token {
    const DEVICE uint8_t *bytes;
    uint32_t length, id;
    bool is_text;     /* else only a grammar that names it takes it */
    bool drops_space; /* it comes first, where the tokenizer drops a leading space */
} tks_token;

/* A *marker* is a control token that marks alone may spell. */
TKS_PORTABLE bool tks_is_marker(const THREAD tks_machine *m, uint32_t token) {
    const DEVICE int32_t *markers = TKS_RECORD(int32_t, m->program, m->markers);
    return tks_is_listed(markers, m->marker_count, (int32_t)token);
}

/* Emits what the cursor becomes after one. */
TKS_GPU_OUT_OF_LINE void tks_step_marker(THREAD tks_machine *m, tks_cursor cursor,
                                         tks_token token) {
    uint32_t first = m->count;
    tks_emit(m, &cursor);
    TKS_GPU_NO_UNROLL
    for (uint32_t at = 0; at < token.length && m->count > first; at++) {
        uint32_t end = m->count;
        TKS_GPU_NO_UNROLL
        for (uint32_t i = first; i < end; i++)
            tks_step_marks(m, m->cursors[i], token.bytes[at], true);
        tks_remove_cursors(m, first, end);
    }
#ifndef TKS_NO_HOST_FEATURES
    if (m->compares)
        m->drop_repeats(m, NULL, first);
#endif
}

/* A token is read by its bytes, by its id, or both. These two emit what the cursors `before` become
 * in each way, and the second merges that with the set so far. If it is then empty, the token is
 * refused. EOS is the caller's to handle. */
TKS_PORTABLE void tks_read_by_bytes(THREAD tks_machine *m, const DEVICE tks_cursor *before,
                                    uint32_t count, tks_token token) {
    uint32_t first = m->count;
    if (!token.is_text || before->mode == TKS_MODE_STACK)
        return;
    uint32_t dropped = token.drops_space && token.bytes[0] == ' ';
    tks_emit_all(m, before, count);
    tks_read_bytes(m, first, token.bytes + dropped, token.length - dropped, true);
}

TKS_PORTABLE void tks_read_by_id(THREAD tks_machine *m, uint32_t first,
                                 const DEVICE tks_cursor *before, uint32_t count, tks_token token) {
    bool is_marker = tks_is_marker(m, token.id);
    if (!m->names_tokens && !is_marker)
        return;
    uint32_t by_id = m->count;
    tks_emit_all(m, before, count);
    if (m->has_rules)
        tks_predict(m, by_id, TKS_START_NOT_PLAIN, TKS_NO_BYTE);
    uint32_t end = m->count;
    for (uint32_t i = by_id; i < end; i++) {
        tks_cursor cursor = m->cursors[i];
        tks_step_token(m, &cursor, token.id, token.is_text);
        if (is_marker && tks_spend_step(m))
            tks_step_marker(m, cursor, token);
    }
    tks_remove_cursors(m, by_id, end);
    if (m->count > by_id)
        tks_merge_set(m, first);
}

/* After a token: ends the set's texts that have had their `max_tokens`. Returns whether one was not
 * whole, in which case tks_is_complete may have changed. */
TKS_PORTABLE bool tks_end_spent_texts(THREAD tks_machine *m, uint32_t first) {
    bool cut_short = false;
    for (uint32_t i = first; i < m->count; i++) {
        tks_cursor cursor = m->cursors[i];
        uint32_t limit = tks_token_limit(m, &cursor);
        if (!limit || cursor.tokens < (limit & ~TKS_TOKENS_WAIT) || cursor.pending ||
            ((limit & TKS_TOKENS_WAIT) && !tks_lexeme_may_end(m, &cursor)))
            continue;
        cut_short |= !tks_lexeme_may_end(m, &cursor);
        m->cursors[i] = tks_cursor_at(TKS_MODE_END, 0, cursor.frame, 0);
    }
    return cut_short;
}

#endif
