/* Which keys may come next in an object, and the frames that record them.
 *
 * An object whose keys depend on one another has a decision diagram (program.h). After its other
 * bits, its frame has a word for each level: the class of its key's value, or 0 until the key
 * comes. Then it has a bit for each *move*, set if a path through the diagram agrees with the frame
 * and with that move. Only the host follows diagrams, in conditions.c. */
#ifndef TKS_MACHINE_KEYS_H
#define TKS_MACHINE_KEYS_H

#include "machine/machine.h"

/* The moves. Those of the declared keys follow, the ordered ones first. */
enum {
    TKS_MOVE_CLOSE,
    TKS_MOVE_ANY_KEY,
    TKS_MOVE_UNDECLARED,
    TKS_MOVE_EXTRA_KEY,
    TKS_MOVE_DECLARED
};

TKS_PORTABLE uint32_t tks_move_of(const DEVICE tks_object_record *object, uint32_t flags,
                                  uint32_t rank) {
    return TKS_MOVE_DECLARED + rank + (flags & TKS_KEY_FLOATING ? object->ordered_count : 0);
}

/* The words for the floating keys and the extra keys. */
TKS_PORTABLE uint32_t tks_key_words(const DEVICE tks_object_record *object) {
    return (object->floating_count + object->extra_key_count) / 32 + 1;
}

TKS_PORTABLE const DEVICE tks_diagram_record *
tks_diagram_of(const DEVICE uint32_t *program, const DEVICE tks_object_record *object) {
    return TKS_RECORD(tks_diagram_record, program, object->diagram);
}

TKS_PORTABLE uint32_t tks_move_words(const DEVICE tks_object_record *object) {
    return (TKS_MOVE_DECLARED + object->ordered_count + object->floating_count + 31) / 32;
}

#ifndef TKS_NO_HOST_FEATURES
static inline uint32_t *tks_classes_of(const tks_object_record *object, const tks_frame *frame) {
    return (uint32_t *)(frame + 1) + tks_key_words(object);
}

/* Sets the moves of a frame that no cursor has yet, and says whether it has any. */
bool tks_find_moves(tks_machine *m, uint32_t cell);

/* Emits a cursor at the colon for each class of the declared key's value. `with_moves` sets their
 * moves, and leaves out those that have none. */
void tks_emit_classes(tks_machine *m, uint32_t spacing, uint32_t before, const tks_literal *key,
                      bool with_moves);

/* The cheapest members that lead on through the frame's diagram. */
uint64_t tks_diagram_cost(tks_machine *m, const tks_frame *frame);
#endif

TKS_PORTABLE uint32_t tks_object_frame_words(const DEVICE uint32_t *program,
                                             const DEVICE tks_object_record *object) {
    uint32_t words = (uint32_t)sizeof(tks_frame) / 4 + tks_key_words(object);
    if (object->diagram)
        words += tks_diagram_of(program, object)->level_count + tks_move_words(object);
    return words;
}

TKS_PORTABLE bool tks_allows_move(const THREAD tks_machine *m, const DEVICE tks_frame *frame,
                                  uint32_t move) {
#ifndef TKS_NO_HOST_FEATURES
    const tks_object_record *object = tks_object_of(m, frame);
    if (TKS_UNLIKELY(object->diagram))
        return tks_bit_test(
            tks_classes_of(object, frame) + tks_diagram_of(m->program, object)->level_count, move);
#endif
    (void)m, (void)frame, (void)move;
    return true;
}

TKS_PORTABLE bool tks_has_spare_room(const DEVICE tks_object_record *object,
                                     const DEVICE tks_frame *frame) {
    return frame->count + frame->missing < object->max_count;
}

TKS_PORTABLE bool tks_key_may_come(const THREAD tks_machine *m, const DEVICE tks_frame *frame,
                                   const DEVICE tks_literal *key) {
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    if (!key->value || !((key->flags & TKS_KEY_REQUIRED) || tks_has_spare_room(object, frame)) ||
        !tks_allows_move(m, frame, tks_move_of(object, key->flags, key->rank)))
        return false;
    if (key->flags & TKS_KEY_FLOATING)
        return !tks_key_has_come(frame, key->rank);
    if (key->rank < frame->next_rank ||
        key->rank > m->program[object->next_required + frame->next_rank])
        return false;
    /* The ordered keys that it skips can no longer come, and min_count must stay in reach. */
    return object->lexeme_count ||
           frame->count + frame->unused + object->ordered_count - key->rank >= object->min_count;
}

/* For a key of the object's `index`th lexeme. */
TKS_PORTABLE bool tks_undeclared_may_come(const THREAD tks_machine *m,
                                          const DEVICE tks_frame *frame, uint32_t index) {
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    const DEVICE tks_lexeme_record *key = tks_lexeme_at(m, TKS_AFTER(uint32_t, object)[index]);
    if (m->program[object->next_required + frame->next_rank] != object->ordered_count &&
        !(object->flags & TKS_OBJECT_UNDECLARED_FLOAT))
        return false;
    if (key->flags & TKS_LEXEME_EXTRA_KEY)
        return !tks_key_has_come(frame, tks_extra_key_bit(object, key)) &&
               tks_allows_move(m, frame, TKS_MOVE_EXTRA_KEY);
    return tks_has_spare_room(object, frame) && tks_allows_move(m, frame, TKS_MOVE_UNDECLARED);
}

TKS_PORTABLE bool tks_object_can_grow(const THREAD tks_machine *m, const DEVICE tks_frame *frame) {
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    return frame->missing ||
           (frame->count < object->max_count &&
            (object->lexeme_count || frame->unused || frame->next_rank < object->ordered_count) &&
            tks_allows_move(m, frame, TKS_MOVE_ANY_KEY));
}

/* The frame with one more key, or 0. `flags` and `rank` are as in a tks_literal. */
TKS_GPU_OUT_OF_LINE uint32_t tks_frame_with_key(THREAD tks_machine *m, uint32_t before,
                                                uint32_t flags, uint32_t rank) {
    uint32_t cell = tks_frame_copy(m, before);
    if (!cell)
        return 0;
    DEVICE tks_frame *frame = tks_frame_at(m, cell);
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    /* The cost of an extra key depends on the number of keys that it must differ from. */
    frame->count += object->max_count != TKS_UNBOUNDED || frame->count < object->min_count ||
                    (object->flags & TKS_OBJECT_DISTINCT);
    frame->missing -= flags & TKS_KEY_REQUIRED;
    if (flags & TKS_KEY_FLOATING) {
        tks_bit_set((DEVICE uint32_t *)(frame + 1), rank);
        frame->unused -= rank < object->floating_count;
    } else {
        frame->next_rank = rank + 1;
    }
    return cell;
}

/* The same for a declared key. */
TKS_PORTABLE uint32_t tks_frame_with_name(THREAD tks_machine *m, uint32_t before,
                                          const DEVICE tks_literal *key) {
    uint32_t cell = tks_frame_with_key(m, before, key->flags, key->rank);
    if (m->costs && cell && tks_is_fixed_member(key) &&
        tks_frame_at(m, cell)->fixed_cost != TKS_INFINITE_COST)
        tks_frame_at(m, cell)->fixed_cost -= tks_member_cost(m->costs, key);
    return cell;
}

#endif
