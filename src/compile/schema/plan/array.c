/* Planning an array: one slot for each prefix item, and what `contains` and `uniqueItems` need. */
#include "compile/schema/plan/plan.h"

/* Scalars of one kind differ by their texts alone, which devices can check too. If the array's
 * items are such, and can be counted, this limits it to as many. */
static bool limit_to_distinct_scalars(tks_schema_ctx *c, tks_array_shape *shape) {
    if (c->compares || shape->prefix_count || shape->contains.count)
        return false;
    const tks_set *items = tks_writable_values(c, tks_expand(c, shape->items[0]), c->level);
    if (items->of[TKS_JSON_ARRAY].count || items->of[TKS_JSON_OBJECT].count)
        return false;
    c->site = shape->unique;
    tks_count values = tks_count_scalars(c, items);
    if (values.inexact && values.count != TKS_UNBOUNDED)
        return false;
    shape->max = tks_min(shape->max, values.count);
    return true;
}

/* Turns each `contains` that needs no counter into constraints on the items. */
static void simplify_contains(tks_schema_ctx *c, tks_array_shape *shape) {
    const tks_array_shape given = *shape;
    uint32_t prefix_count = 0;
    for (uint32_t i = 0; i < given.contains.count; i++)
        prefix_count = tks_max(prefix_count, given.contains.items[i].from);
    tks_array_unshare(c, shape, prefix_count);
    shape->contains.count = shape->contains.capacity = 0;
    for (uint32_t at = 0; at < given.contains.count; at++) {
        const tks_contains *next = &given.contains.items[at];
        c->site = next->site;
        for (uint32_t i = next->from; !next->max && i <= shape->prefix_count; i++)
            shape->items[i] = tks_formula_without(c, shape->items[i], next->value);
        if (next->max && (next->min || next->max != TKS_UNBOUNDED))
            TKS_PUSH(c->scope, shape->contains, *next);
    }
}

/* The most items of one class that an array of distinct items can need, or 0 if it needs no item
 * but the first. An item is needed only for a minimum that the earlier ones of its class have not
 * met, so a class with this many values never runs out too soon. */
static uint32_t most_needed(const tks_array_shape *shape) {
    uint64_t most = shape->min > 1 ? shape->min : 0;
    for (uint32_t i = 0; i < shape->contains.count; i++) {
        uint64_t hits = shape->contains.items[i].min;
        if (hits && shape->prefix_count + hits > most)
            most = shape->prefix_count + hits;
    }
    return tks_saturate(most);
}

/* For an array with at most one `contains`. */
static void plan_slots(tks_schema_ctx *c, tks_array_plan *array, const tks_array_shape *shape) {
    const tks_contains *counted = shape->contains.count ? shape->contains.items : NULL;
    array->record.min_hits = counted ? counted->min : 0;
    array->record.max_hits = counted ? counted->max : TKS_UNBOUNDED;
    array->slots = TKS_NEW(c->scope, tks_planned_slot, shape->prefix_count + (size_t)1);
    for (uint32_t i = 0; i <= shape->prefix_count && i < shape->max; i++) {
        tks_formula *miss = tks_array_item(shape, i);
        if (counted && i >= counted->from) {
            c->site = counted->site;
            array->slots[i].hit = tks_plan_for(c, tks_formula_and(c, miss, counted->value));
            if (counted->max != TKS_UNBOUNDED)
                miss = tks_formula_without(c, miss, counted->value);
        }
        array->slots[i].miss = tks_plan_for(c, miss);
    }
}

void tks_plan_array(tks_schema_ctx *c, tks_plan *plan, const tks_any_shape *given) {
    tks_array_shape shape = given->array;
    tks_array_plan array = {.shape = given};
    if (shape.repeats.keyword)
        TKS_FAIL_AT_KEYWORD(c, shape.repeats, TKS_ERROR_UNSUPPORTED, "it cannot be negated");
    if (shape.contains.count)
        simplify_contains(c, &shape);
    if (shape.items[shape.prefix_count] == c->none)
        shape.max = tks_min(shape.max, shape.prefix_count);
    bool unique = shape.unique.keyword && shape.max > 1;
    array.distinct = unique && limit_to_distinct_scalars(c, &shape);
    bool compares = unique && !array.distinct;
    array.needed = compares ? most_needed(&shape) : 0;
    array.site = array.needed || !shape.contains.count
                     ? shape.unique
                     : shape.contains.items[shape.contains.count - 1].site;
    array.record = (tks_array_record){.kind = TKS_RECORD_ARRAY,
                                      .flags = (plan->compared ? TKS_CONTAINER_COMPARED : 0U) |
                                               (compares ? TKS_ARRAY_COMPARES : 0U),
                                      .prefix_count = shape.prefix_count,
                                      .min_count = shape.min,
                                      .max_count = shape.max};
    c->most_needed = tks_max(c->most_needed, array.needed);
    c->compares |= compares;
    if (shape.contains.count > 1 || (array.needed && (shape.prefix_count || shape.contains.count)))
        tks_plan_array_states(c, &array, shape);
    else
        plan_slots(c, &array, &shape);
    if (!array.slots && !shape.min) {
        shape.contains.count = array.record.max_count = shape.max = 0;
        plan_slots(c, &array, &shape);
    }
    c->compares = plan->compared;
    if (array.slots)
        TKS_PUSH(c->scope, plan->arrays, array);
}

bool tks_array_has_value(tks_schema_ctx *c, tks_array_plan *array) {
    if (array->counted)
        return tks_build_array_states(c, array);
    if (!array->record.min_count && !array->record.min_hits)
        return true;
    if (tks_count_of(array->slots[0].miss).count < array->needed)
        return false;
    size_t slot_count = array->record.prefix_count + (size_t)1;
    tks_array_record *record =
        tks_reserve(c->scope, 1, sizeof *record + slot_count * sizeof(tks_slot));
    *record = array->record;
    for (size_t i = 0; i < slot_count; i++)
        ((tks_slot *)(record + 1))[i] =
            (tks_slot){tks_has_value(array->slots[i].miss), tks_has_value(array->slots[i].hit)};
    return tks_array_can_finish(record, 0, 0);
}

void tks_drop_impossible_arrays(tks_schema_ctx *c, tks_plan *plan) {
    uint32_t kept = 0;
    for (uint32_t at = 0; at < plan->arrays.count; at++) {
        tks_array_plan *array = &plan->arrays.items[at];
        for (uint32_t i = 0; array->needed && i <= array->record.prefix_count; i++) {
            tks_count values = tks_count_of(array->slots[i].miss);
            if (values.inexact && values.count < array->needed)
                TKS_FAIL_AT_KEYWORD(
                    c, array->site, TKS_ERROR_UNSUPPORTED,
                    "the array needs several items, whose few possible values cannot be counted");
        }
        if (tks_array_has_value(c, array))
            plan->arrays.items[kept++] = *array;
    }
    plan->arrays.count = kept;
}
