/* Objects and arrays: how they open, go on to a member or item, and close. */
#ifndef TKS_MACHINE_CONTAINER_H
#define TKS_MACHINE_CONTAINER_H

#include "machine/frame_cost.h"
#include "machine/identity.h"

TKS_PORTABLE tks_cursor tks_mark_cursor(const THREAD tks_machine *m, uint32_t frame,
                                        uint32_t record) {
    const DEVICE tks_mark_record *mark = tks_mark_at(m, record);
    return tks_cursor_at(mark->flags & TKS_MARK_AFTER_SPACE ? TKS_MODE_BEFORE_MARK : TKS_MODE_MARK,
                         mark->spacing, frame, record);
}

/* The cursor before a value that no whitespace may precede. */
TKS_PORTABLE tks_cursor tks_unspaced_value(const THREAD tks_machine *m, uint32_t frame,
                                           uint32_t record) {
    uint32_t spacing = tks_value_at(m, record)->spacing;
    tks_cursor cursor = tks_cursor_at(TKS_MODE_VALUE, spacing, frame, record);
    cursor.spaces = spacing; /* the run counts as used up */
    return cursor;
}

/* Emits a cursor that first reads the fixed whitespace `pad`, if there is any. */
TKS_PORTABLE void tks_emit_padded(THREAD tks_machine *m, uint32_t pad, tks_cursor cursor) {
    if (pad) {
        cursor.mode_after_pad = cursor.mode;
        cursor.mode = TKS_MODE_PAD;
        cursor.pad_at = pad;
    }
    tks_emit(m, &cursor);
}

TKS_PORTABLE bool tks_can_close(const THREAD tks_machine *m, const DEVICE tks_frame *frame) {
    if (tks_frame_is_object(m, frame))
        return !frame->missing && frame->count >= tks_object_of(m, frame)->min_count &&
               tks_allows_move(m, frame, TKS_MOVE_CLOSE);
    const DEVICE tks_array_record *array = tks_array_of(m, frame);
    if (array->states)
        return !*tks_array_state(m->program, array, frame->array_state);
    return frame->count >= array->min_count && frame->hits >= array->min_hits;
}

/* What may come next in an object, as three flags, of which the lowest is for its end. */
TKS_PORTABLE uint32_t tks_object_outlook(const THREAD tks_machine *m,
                                         const DEVICE tks_frame *frame) {
    bool undeclared = tks_object_of(m, frame)->lexeme_count && tks_undeclared_may_come(m, frame, 0);
    return (uint32_t)tks_can_close(m, frame) | (uint32_t)tks_object_can_grow(m, frame) << 1 |
           (uint32_t)undeclared << 2;
}

/* Emits the cursors at the colon after a declared key that may come. */
TKS_PORTABLE void tks_emit_member(THREAD tks_machine *m, uint32_t spacing, uint32_t cell,
                                  const DEVICE tks_literal *key) {
#ifndef TKS_NO_HOST_FEATURES
    const tks_object_record *object = tks_object_of(m, tks_frame_at(m, cell));
    if ((object->flags & TKS_CONTAINER_COMPARED) && !(cell = tks_identity_add_name(m, cell, key)))
        return;
    if (object->diagram) {
        tks_emit_classes(m, spacing, cell, key, true);
        return;
    }
#endif
    cell = tks_frame_with_name(m, cell, key);
    if (cell)
        tks_emit_at(m, TKS_MODE_COLON, spacing, cell, key->value);
}

/* The next item of an array is of one *kind*: a miss or a hit, or with states, one of the slots. */
TKS_PORTABLE uint32_t tks_item_kinds(const DEVICE tks_array_record *array) {
    return array->states ? array->prefix_count + 1 : 2;
}

/* The value of such an item, or 0 if none may come. Sets *tally to the `hits` or the `array_state`
 * of the frame with it. */
TKS_PORTABLE uint32_t tks_next_item(const THREAD tks_machine *m, const DEVICE tks_frame *frame,
                                    uint32_t kind, THREAD uint32_t *tally) {
    const DEVICE tks_array_record *array = tks_array_of(m, frame);
    if (array->states) {
        *tally = tks_array_state(m->program, array, frame->array_state)[1 + kind];
        bool fits = *tally != TKS_UNBOUNDED &&
                    *tks_array_state(m->program, array, *tally) < array->max_count - frame->count;
        return fits ? TKS_AFTER(tks_slot, array)[kind].miss : 0;
    }
    tks_slot slot = tks_slot_of(array, frame->count);
    /* With no limit on hits, any item may pass as a miss, and further hits change nothing. */
    bool hit_matters = array->max_hits != TKS_UNBOUNDED || frame->hits < array->min_hits;
    uint32_t value = !kind ? slot.miss : hit_matters || !slot.miss ? slot.hit : 0;
    *tally = frame->hits + (kind && hit_matters);
    return value && tks_array_can_finish(array, frame->count + 1, frame->hits + kind) ? value : 0;
}

/* Whether the frame's container can take another member or item. */
TKS_GPU_OUT_OF_LINE bool tks_can_grow(const THREAD tks_machine *m, const DEVICE tks_frame *frame) {
    if (tks_frame_is_object(m, frame))
        return tks_object_can_grow(m, frame);
    for (uint32_t kind = 0, tally; kind < tks_item_kinds(tks_array_of(m, frame)); kind++)
        if (tks_next_item(m, frame, kind, &tally))
            return true;
    return false;
}

/* Emits the ways to begin the next member or item of the frame `before`. */
TKS_GPU_OUT_OF_LINE void tks_begin_next(THREAD tks_machine *m, uint32_t spacing, uint32_t before,
                                        bool after_comma) {
    const DEVICE tks_frame *frame = tks_frame_at(m, before);
    uint32_t pad = after_comma ? tks_container_of(m, frame)->comma_pad : 0;
    if (tks_frame_is_object(m, frame)) {
        if (tks_object_can_grow(m, frame))
            tks_emit_padded(m, pad, tks_cursor_at(TKS_MODE_KEY, spacing, before, 0));
        return;
    }
    const DEVICE tks_array_record *array = tks_array_of(m, frame);
    bool counts =
        array->max_count != TKS_UNBOUNDED ||
        (!array->states && (frame->count < array->min_count || frame->count < array->prefix_count));
    TKS_GPU_NO_UNROLL
    for (uint32_t kind = 0, tally; kind < tks_item_kinds(array); kind++) {
        uint32_t value = tks_next_item(m, frame, kind, &tally);
        bool changes = counts || tally != frame->hits;
        uint32_t cell = !value ? 0 : changes ? tks_frame_copy(m, before) : before;
        if (!cell)
            continue;
        if (changes) {
            tks_frame_at(m, cell)->count += counts;
            tks_frame_at(m, cell)->hits = tally;
        }
        tks_emit_padded(m, pad, tks_cursor_at(TKS_MODE_VALUE, spacing, cell, value));
    }
}

/* The frame of an object or array that is still empty, with no `seen`, cost or moves yet. Or 0. */
TKS_PORTABLE uint32_t tks_empty_frame(THREAD tks_machine *m, uint32_t parent, uint32_t record) {
    const DEVICE tks_object_record *object = TKS_RECORD(tks_object_record, m->program, record);
    if (object->kind == TKS_RECORD_ARRAY)
        return tks_frame_new(m, TKS_ARRAY_FRAME_WORDS, parent, record);
    uint32_t cell = tks_frame_new(m, tks_object_frame_words(m->program, object), parent, record);
    if (cell) {
        tks_frame_at(m, cell)->missing = object->required_count;
        tks_frame_at(m, cell)->unused = object->floating_count;
    }
    return cell;
}

/* The same with all of those. */
TKS_PORTABLE uint32_t tks_container_frame(THREAD tks_machine *m, uint32_t parent, uint32_t record) {
    uint32_t seen = 0;
#ifndef TKS_NO_HOST_FEATURES
    const tks_object_record *object = TKS_RECORD(tks_object_record, m->program, record);
    if ((object->flags & (TKS_CONTAINER_COMPARED | TKS_ARRAY_COMPARES)) &&
        !(seen = tks_identity_open(m, parent, record)))
        return 0;
#endif
    uint32_t cell = tks_empty_frame(m, parent, record);
    if (!cell)
        return 0;
    DEVICE tks_frame *frame = tks_frame_at(m, cell);
    frame->seen = seen;
    if (m->costs) {
        const DEVICE tks_container_costs *own = tks_container_costs_of(m, frame);
        frame->fixed_cost =
            tks_saturate(tks_cost_after_value(m, parent) + own->required + own->close);
    }
#ifndef TKS_NO_HOST_FEATURES
    if (object->kind == TKS_RECORD_OBJECT && object->diagram && !tks_find_moves(m, cell))
        return 0;
#endif
    return cell;
}

TKS_PORTABLE void tks_open_container(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                     uint32_t record) {
    uint32_t cell = tks_container_frame(m, cursor->frame, record);
    if (!cell)
        return;
    tks_begin_next(m, cursor->spacing, cell, false);
    if (tks_can_close(m, tks_frame_at(m, cell)))
        tks_emit_at(m, TKS_MODE_CLOSE, cursor->spacing, cell, 0);
}

/* Makes the cursor after a container, or before its closing mark if it has one. False if the
 * container repeats an earlier item. */
TKS_PORTABLE bool tks_close_container(THREAD tks_machine *m, uint32_t spacing, uint32_t cell,
                                      THREAD tks_cursor *after) {
    const DEVICE tks_frame *frame = tks_frame_at(m, cell);
    uint32_t mark = tks_container_of(m, frame)->marks.close;
    uint32_t parent = frame->parent;
#ifndef TKS_NO_HOST_FEATURES
    if ((tks_container_of(m, frame)->flags & TKS_CONTAINER_COMPARED) &&
        !(parent = tks_identity_close(m, cell)))
        return false;
#endif
    *after = mark ? tks_mark_cursor(m, parent, mark) : tks_after_value(m, spacing, parent);
    return true;
}

/* Reads a comma or a closing bracket, in the modes AFTER and CLOSE. */
TKS_GPU_OUT_OF_LINE void tks_step_container(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                            uint8_t byte) {
    if (byte != ',' && byte != '}' && byte != ']')
        return;
    for (uint32_t rest = cursor->frame; rest;) {
        uint32_t cell = tks_next_frame(m, &rest);
        const DEVICE tks_frame *frame = tks_frame_at(m, cell);
        tks_cursor after;
        if (byte == ',') {
            if (cursor->mode == TKS_MODE_AFTER)
                tks_begin_next(m, cursor->spacing, cell, true);
        } else if ((byte == '}') == tks_frame_is_object(m, frame) && tks_can_close(m, frame) &&
                   tks_close_container(m, cursor->spacing, cell, &after)) {
            tks_emit(m, &after);
        }
    }
}

#endif
