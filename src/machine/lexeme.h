/* Lexemes: strings, numbers, undeclared keys, and the regular terminals of other grammars. */
#ifndef TKS_MACHINE_LEXEME_H
#define TKS_MACHINE_LEXEME_H

#include "base/spelling.h"
#include "machine/container.h"
#include "machine/distinct.h"
#include "machine/table.h"

/* The table of declared keys, which an undeclared key must differ from. */
TKS_PORTABLE uint32_t tks_declared_keys(const THREAD tks_machine *m,
                                        const THREAD tks_cursor *cursor) {
    return tks_object_of(m, tks_frame_at(m, cursor->frame))->keys;
}

/* Whether the text so far begins a declared key or a seen text, which it must not end as. */
TKS_PORTABLE bool tks_is_prefix_of_forbidden(const THREAD tks_machine *m,
                                             const THREAD tks_cursor *cursor) {
    return cursor->low < cursor->high ||
           (cursor->prefix && tks_prefix_at(m, cursor->prefix)->matches);
}

/* Whether the lexeme's text must differ from those that the frame has seen. */
TKS_PORTABLE bool tks_must_differ(const THREAD tks_machine *m,
                                  const DEVICE tks_lexeme_record *lexeme,
                                  const DEVICE tks_frame *frame) {
    if (!(lexeme->flags & TKS_LEXEME_KEY))
        return (lexeme->flags & TKS_LEXEME_DISTINCT) != 0;
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    return (object->flags & TKS_OBJECT_DISTINCT) ||
           ((object->flags & TKS_OBJECT_DISTINCT_TO_MIN) && frame->count < object->min_count);
}

/* Makes the cursor before a lexeme's first code point. False if it is dead, or lacked a text. */
TKS_GPU_OUT_OF_LINE bool tks_lexeme_begin(THREAD tks_machine *m, uint32_t spacing, uint32_t cell,
                                          uint32_t record, THREAD tks_cursor *cursor) {
    *cursor = tks_cursor_at(TKS_MODE_LEXEME, spacing, cell, record);
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    const DEVICE tks_frame *frame = tks_frame_at(m, cell);
    bool differs = tks_must_differ(m, lexeme, frame);
    bool keeps_text = differs || (lexeme->flags & (TKS_LEXEME_REPEATED | TKS_LEXEME_COMPARED));
    cursor->state = m->dfas[lexeme->automaton]->start;
    if (lexeme->flags & TKS_LEXEME_KEY) {
        cursor->high = m->program[tks_object_of(m, frame)->keys];
        cursor->matched = cursor->high != 0;
    }
    uint32_t seen = differs ? tks_own_set(m, frame) : 0;
    if (tks_set_is_unknown(m, seen)) {
        m->lacked_text = true;
        return false;
    }
    cursor->prefix =
        keeps_text ? tks_prefix_new(m, 0, tks_seen_narrow(m, seen, 0, record), 0, 0) : 0;
#ifndef TKS_NO_HOST_FEATURES
    if ((lexeme->flags & TKS_LEXEME_COMPARED) && cursor->prefix)
        ((tks_text_prefix *)(m->heap.words + cursor->prefix))->earlier =
            tks_earlier_texts(m, cell, record);
#endif
    return !keeps_text || cursor->prefix;
}

/* The frame with one more undeclared key, or 0. */
TKS_PORTABLE uint32_t tks_frame_with_undeclared(THREAD tks_machine *m, uint32_t before,
                                                const DEVICE tks_lexeme_record *key) {
    const DEVICE tks_object_record *object = tks_object_of(m, tks_frame_at(m, before));
    uint32_t flags = key->flags & TKS_LEXEME_EXTRA_KEY ? TKS_KEY_REQUIRED | TKS_KEY_FLOATING : 0;
    uint32_t cell = tks_frame_with_key(m, before, flags, tks_extra_key_bit(object, key));
    if (!cell)
        return 0;
    tks_frame_at(m, cell)->next_rank = object->flags & TKS_OBJECT_UNDECLARED_FLOAT
                                           ? tks_frame_at(m, before)->next_rank
                                           : object->ordered_count;
#ifndef TKS_NO_HOST_FEATURES
    if (object->diagram && !tks_find_moves(m, cell))
        return 0;
#endif
    return cell;
}

/* Whether an undeclared key's text so far spells a declared one. */
TKS_PORTABLE bool tks_is_declared_key(const THREAD tks_machine *m,
                                      const THREAD tks_cursor *cursor) {
    tks_cursor closed = *cursor;
    return cursor->low < cursor->high &&
           tks_table_narrow(m->program, tks_declared_keys(m, cursor), &closed, '"') &&
           tks_table_is_whole(m->program, tks_declared_keys(m, cursor), &closed);
}

/* Makes the cursor after a lexeme that ends here. False if its text is declared or seen. */
TKS_GPU_OUT_OF_LINE bool tks_lexeme_end(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                        THREAD tks_cursor *after) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    const DEVICE tks_frame *frame = tks_frame_at(m, cursor->frame);
    bool is_key = lexeme->flags & TKS_LEXEME_KEY;
    bool compared = lexeme->flags & TKS_LEXEME_COMPARED;
    if (tks_is_declared_key(m, cursor))
        return false;
    /* The frame's next set. A key that need not differ is kept alone, for a closer to repeat. */
    uint32_t seen = is_key && !(lexeme->flags & TKS_LEXEME_REPEATED) ? tks_own_set(m, frame) : 0;
    bool differs = tks_must_differ(m, lexeme, frame);
    if ((cursor->prefix || differs) && (is_key || !compared)) {
        if (!cursor->prefix)
            seen = tks_leaf_new(m, 0, 0); /* the walk has left the text out: tks_set_is_unknown */
        else if (differs)
            seen = tks_remember(m, cursor->prefix, tks_is_string(lexeme), frame,
                                tks_own_set(m, frame));
        else
            seen = tks_text_new(m, cursor->prefix, tks_prefix_at(m, cursor->prefix)->length,
                                cursor->record);
        if (!seen)
            return false;
    }
    uint32_t cell = cursor->frame;
#ifndef TKS_NO_HOST_FEATURES
    if (compared && !(cell = tks_identity_add_lexeme(m, cursor, seen)))
        return false;
#endif
    if (is_key || seen) {
        cell = is_key ? tks_frame_with_undeclared(m, cell, lexeme) : tks_frame_copy(m, cell);
        if (!cell)
            return false;
        if (!compared) /* else its identity has the set */
            tks_frame_at(m, cell)->seen = seen;
    }
    if (lexeme->flags & (TKS_LEXEME_RAW | TKS_LEXEME_MARKED))
        *after = is_key ? tks_unspaced_value(m, cell, lexeme->value)
                        : tks_mark_cursor(m, cell, lexeme->value);
    else
        *after = is_key ? tks_cursor_at(TKS_MODE_COLON, cursor->spacing, cell, lexeme->value)
                        : tks_after_value(m, cursor->spacing, cell);
    return true;
}

TKS_PORTABLE bool tks_lexeme_may_end(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    return !cursor->pending &&
           tks_lexeme_accepts(lexeme, m->dfas[lexeme->automaton], cursor->state, cursor->length);
}

/* Moves a cursor to the start of its string's next part, whether or not its own may end. */
TKS_PORTABLE void tks_begin_next_part(THREAD tks_machine *m, THREAD tks_cursor *cursor) {
    tks_lexeme_begin(m, cursor->spacing, cursor->frame, tks_lexeme_of(m, cursor)->value, cursor);
}

TKS_PORTABLE bool tks_part_may_end(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    return (tks_lexeme_of(m, cursor)->flags & TKS_LEXEME_PART) && tks_lexeme_may_end(m, cursor);
}

/* Emits a lexeme's cursor, and one for each later part of its string that may begin here. */
TKS_PORTABLE void tks_emit_lexeme(THREAD tks_machine *m, THREAD tks_cursor *cursor) {
    for (tks_emit(m, cursor); tks_part_may_end(m, cursor); tks_emit(m, cursor))
        tks_begin_next_part(m, cursor);
}

TKS_GPU_OUT_OF_LINE bool tks_pending_is_live(const THREAD tks_machine *m,
                                             const THREAD tks_cursor *cursor) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    const DEVICE tks_dfa *dfa = m->dfas[lexeme->automaton];
    const DEVICE tks_text_prefix *prefix = tks_prefix_at(m, cursor->prefix);
    tks_span spans[2];
    tks_pending_spans(cursor->pending, spans);
    TKS_GPU_NO_UNROLL
    for (uint32_t i = 0; i < 2; i++) {
        TKS_GPU_NO_UNROLL
        for (uint32_t at = spans[i].first;; at++) {
            at = tks_first_live(lexeme, dfa, cursor->state, cursor->length, at, spans[i].last);
            if (at == TKS_NO_CODE_POINT)
                break;
            if (!cursor->prefix ||
                tks_can_differ(m, tks_matches_with(m, prefix->matches, prefix->length, at),
                               prefix->length + 1))
                return true;
        }
    }
    return false;
}

TKS_PORTABLE bool tks_lexeme_take(THREAD tks_machine *m, THREAD tks_cursor *cursor,
                                  uint32_t code_point) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    const DEVICE tks_dfa *dfa = m->dfas[lexeme->automaton];
    cursor->pending = 0;
    cursor->state = tks_dfa_next(dfa, cursor->state, code_point);
    cursor->length += lexeme->max_length != TKS_UNBOUNDED || cursor->length < lexeme->min_length;
    if (!tks_lexeme_is_live(lexeme, dfa, cursor->state, cursor->length))
        return false;
    if (cursor->low < cursor->high) {
        uint8_t spelling[6];
        uint32_t length = tks_spell(code_point, spelling);
        TKS_GPU_NO_UNROLL
        for (uint32_t i = 0; i < length; i++)
            tks_table_narrow(m->program, tks_declared_keys(m, cursor), cursor, spelling[i]);
    }
    if (!cursor->prefix)
        return true;
    /* 1.5 and 1.50 are equal items, so a number's zeros are filed as padding: see identity.c. */
    bool pads =
        code_point == '0' && (lexeme->flags & TKS_LEXEME_COMPARED) && !tks_is_string(lexeme);
    cursor->prefix = tks_prefix_extend(m, cursor->prefix, pads ? TKS_NO_CODE_POINT : code_point);
    return cursor->prefix != 0;
}

TKS_PORTABLE uint32_t tks_token_limit(const THREAD tks_machine *m,
                                      const THREAD tks_cursor *cursor) {
    return cursor->mode == TKS_MODE_LEXEME ? tks_lexeme_of(m, cursor)->max_tokens : 0;
}

/* Reads a byte of the lexeme itself, its closing quote included. */
TKS_GPU_OUT_OF_LINE void tks_step_lexeme(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                         uint8_t byte) {
    uint32_t read =
        tks_read(cursor->pending, byte, tks_lexeme_of(m, cursor)->flags & TKS_LEXEME_QUOTED);
    tks_cursor next = *cursor;
    bool live = false;
    if (tks_is_code_point(read)) {
        if (tks_lexeme_take(m, &next, read))
            tks_emit_lexeme(m, &next);
    } else if (tks_is_pending(read)) {
        next.pending = read;
        live = tks_pending_is_live(m, &next);
    } else if (read == TKS_READ_QUOTE && !(tks_lexeme_of(m, cursor)->flags & TKS_LEXEME_PART)) {
        live = tks_lexeme_may_end(m, cursor) && tks_lexeme_end(m, cursor, &next);
    }
    if (live)
        tks_emit(m, &next);
}

#endif
