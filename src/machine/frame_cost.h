/* What it costs to finish the text from between two members or items.
 *
 * Under a token budget, a frame is made with its `fixed_cost`: that of its required members, its
 * closing bracket and all that follows it. So no cost needs a look at more than the innermost
 * frame. What depends on the keys or items so far is added here. */
#ifndef TKS_MACHINE_FRAME_COST_H
#define TKS_MACHINE_FRAME_COST_H

#include "machine/keys.h"

TKS_PORTABLE const DEVICE tks_container_costs *
tks_container_costs_of(const THREAD tks_machine *m, const DEVICE tks_frame *frame) {
    return TKS_COSTS(tks_container_costs, m->costs, frame->record);
}

/* An extra key must differ from the keys before it. No declared key raises this bound on those. */
TKS_PORTABLE uint64_t tks_extra_key_cost(const THREAD tks_machine *m, const DEVICE tks_frame *frame,
                                         uint32_t key) {
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    const DEVICE tks_lexeme_costs *own = TKS_COSTS(tks_lexeme_costs, m->costs, key);
    uint64_t cost = tks_undeclared_cost(m->costs, frame->record, key);
    if (!(object->flags & TKS_OBJECT_DISTINCT) || cost == TKS_INFINITE_COST)
        return cost;
    uint64_t keys = (uint64_t)frame->count + frame->missing + frame->unused +
                    object->ordered_count - frame->next_rank;
    uint32_t step = 0;
    while (step + 1 < TKS_KEY_COUNT_STEPS && keys > (uint64_t)16 << 4 * step)
        step++;
    return cost - own->new_text + m->costs->lists[own->among_keys + step];
}

/* The cheapest `count` optional members, for minProperties. They are found one distinct cost at a
 * time. `undeclared` is the cost of a member that can always come. */
TKS_PORTABLE uint64_t tks_optional_cost(const THREAD tks_machine *m, const DEVICE tks_frame *frame,
                                        uint64_t count, uint64_t undeclared) {
    uint32_t table = tks_object_of(m, frame)->keys;
    const DEVICE tks_literal *keys = tks_table_literals(m->program, table);
    tks_charge(m, m->program[table]);
    uint64_t total = 0;
    for (uint64_t taken_up_to = 0; count;) {
        uint64_t least = undeclared;
        uint64_t alike = count;
        for (const DEVICE tks_literal *key = keys; key < keys + m->program[table]; key++) {
            bool gone = key->flags & TKS_KEY_FLOATING ? tks_key_has_come(frame, key->rank)
                                                      : key->rank < frame->next_rank;
            uint64_t cost = !key->value || gone || (key->flags & TKS_KEY_REQUIRED)
                                ? TKS_INFINITE_COST
                                : tks_member_cost(m->costs, key);
            if (cost > taken_up_to && cost <= least) {
                alike = cost < least ? 1 : alike + 1;
                least = cost;
            }
        }
        alike = tks_min64(alike, count);
        total += alike * least;
        count -= alike;
        taken_up_to = least;
    }
    return tks_saturate(total);
}

/* The keys that an object's minimum still asks for, beyond the required ones. */
TKS_PORTABLE uint32_t tks_optional_keys_needed(const DEVICE tks_object_record *object,
                                               const DEVICE tks_frame *frame) {
    uint32_t sure = frame->count + frame->missing;
    return sure < object->min_count ? object->min_count - sure : 0;
}

/* The members that an object still needs, each with a comma, but for those in its `fixed_cost`. */
TKS_PORTABLE uint64_t tks_missing_members_cost(THREAD tks_machine *m,
                                               const DEVICE tks_frame *frame) {
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    uint32_t optional = tks_optional_keys_needed(object, frame);
    uint64_t undeclared = TKS_INFINITE_COST;
    uint64_t total = 0;
    for (uint32_t i = 0; i < object->lexeme_count; i++) {
        uint32_t key = TKS_AFTER(uint32_t, object)[i];
        const DEVICE tks_lexeme_record *lexeme = tks_lexeme_at(m, key);
        if (lexeme->flags & TKS_LEXEME_EXTRA_KEY) {
            if (!tks_key_has_come(frame, tks_extra_key_bit(object, lexeme)))
                total += tks_extra_key_cost(m, frame, key);
        } else if (optional) {
            undeclared = tks_min64(undeclared, tks_undeclared_cost(m->costs, frame->record, key));
        }
    }
    /* A diagram counts the keys itself, unless undeclared ones can make up the number. */
    if (optional && !object->diagram)
        total += tks_optional_cost(m, frame, optional, undeclared);
    else if (optional && object->lexeme_count)
        total += tks_saturate(optional * undeclared);
#ifndef TKS_NO_HOST_FEATURES
    total += object->diagram ? tks_diagram_cost(m, frame) : 0;
#endif
    return tks_saturate(total);
}

/* The same for items. It takes hits as early as they are needed and allowed, and misses where those
 * leave a way to finish. Each item's choice depends only on the counts, so it is the same when
 * asked again later. */
TKS_PORTABLE uint64_t tks_missing_items_cost(const THREAD tks_machine *m,
                                             const DEVICE tks_frame *frame) {
    const DEVICE tks_array_record *array = tks_array_of(m, frame);
    const DEVICE tks_container_costs *own = tks_container_costs_of(m, frame);
    uint64_t comma = m->costs->lists[own->comma];
    uint64_t total = 0;
    if (array->states)
        return m->costs->lists[own->states + frame->array_state];
    tks_charge(m, array->prefix_count);
    for (uint32_t count = frame->count, hits = frame->hits;
         count < array->min_count || hits < array->min_hits;) {
        tks_slot slot = tks_slot_of(array, count);
        bool may_hit = slot.hit && tks_array_can_finish(array, count + 1, hits + 1);
        bool hit = may_hit && (hits < array->min_hits || !slot.miss ||
                               !tks_array_can_finish(array, count + 1, hits));
        uint64_t cost =
            own->item ? own->item : tks_terminal_cost(m->costs, hit ? slot.hit : slot.miss);
        uint32_t alike = count < array->prefix_count     ? 1
                         : hit && hits < array->min_hits ? array->min_hits - hits
                                                         : array->min_count - count;
        total = tks_saturate(total + alike * (uint64_t)tks_saturate(comma + cost));
        count += alike;
        hits += hit ? alike : 0;
    }
    return total;
}

/* For a frame that is no fork and no root. */
TKS_OUT_OF_LINE uint64_t tks_frame_cost(THREAD tks_machine *m, const DEVICE tks_frame *frame) {
    return frame->fixed_cost + (tks_frame_is_object(m, frame) ? tks_missing_members_cost(m, frame)
                                                              : tks_missing_items_cost(m, frame));
}

/* What follows the terminal of a root frame. It is the last word of the parser's continuation, or
 * on a device, in the record that the continuation names. */
TKS_PORTABLE uint32_t tks_continuation_cost(const THREAD tks_machine *m, uint32_t root) {
    uint32_t cell = tks_frame_at(m, root)->continuation;
    uint32_t last = cell ? m->heap.words[cell + tks_cell_size(m->heap.words[cell]) - 1] : 0;
#ifdef TKS_NO_HOST_FEATURES
    return cell ? TKS_RECORD(tks_continuation_record, m->program, last)->cost : 0;
#else
    return last;
#endif
}

/* The cost once a value of the frames that `cell` stands for is over. */
TKS_GPU_OUT_OF_LINE uint64_t tks_cost_after_value(THREAD tks_machine *m, uint32_t cell) {
    if (tks_frame_is_root(m, cell))
        return tks_continuation_cost(m, cell);
    uint64_t least = TKS_INFINITE_COST;
    for (uint32_t rest = cell; rest;)
        least = tks_min64(least, tks_frame_cost(m, tks_frame_at(m, tks_next_frame(m, &rest))));
    return least;
}

#endif
