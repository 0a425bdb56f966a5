/* Counting a plan's values, to know whether an array can have enough items that all differ. */
#include "compile/schema/plan/plan.h"

static const tks_count one = {1, false};

static bool are_disjoint(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *a,
                         const tks_any_shape *b) {
    tks_shapes both = {0};
    if (a == b)
        return false;
    tks_shapes_intersect_pair(c, type, a, b, &both);
    for (uint32_t i = 0; i < both.count; i++)
        if (!tks_shape_known_empty(c, type, both.items[i]))
            return false;
    return true;
}

/* The values of some shapes of one type. */
typedef struct union_count {
    tks_json_kind type;
    tks_count total;
    tks_shapes shapes;
} union_count;

static void add_shape(tks_schema_ctx *c, union_count *u, const tks_any_shape *shape,
                      tks_count own) {
    if (!own.count || u->total.count == TKS_UNBOUNDED)
        return;
    uint32_t i = 0;
    while (own.count != TKS_UNBOUNDED && i < u->shapes.count &&
           are_disjoint(c, u->type, u->shapes.items[i], shape))
        i++;
    tks_count if_overlapping = {tks_max(u->total.count, own.count), true};
    u->total = i == u->shapes.count ? tks_count_add(u->total, own) : if_overlapping;
    TKS_PUSH(c->scope, u->shapes, shape);
}

/* ---- Scalars ---- */

static uint32_t count_range(tks_schema_ctx *c, tks_number_set set) {
    uint32_t texts =
        tks_count_texts(c->scope, tks_cached_numbers(c->builder, &set, true)->language);
    if (set.integer || texts == TKS_UNBOUNDED)
        return texts;
    set.integer = true; /* a whole number has two spellings */
    return texts - count_range(c, set);
}

/* For strings or numbers. */
static tks_count count_scalars(tks_schema_ctx *c, const tks_set *set, tks_json_kind type) {
    tks_shapes shapes = set->of[type];
    union_count ranges = {.type = type};
    tks_map literals = {0}; /* in no range */
    for (uint32_t i = 0; i < shapes.count; i++) {
        const tks_any_shape *shape = shapes.items[i];
        if (shape->literals.count)
            continue;
        uint32_t count =
            type == TKS_JSON_NUMBER
                ? count_range(c, shape->number)
                : tks_count_texts(c->scope, tks_texts_language(c, shape->string.subset));
        add_shape(c, &ranges, shape, (tks_count){count, false});
    }
    for (uint32_t i = 0; i < shapes.count && ranges.total.count != TKS_UNBOUNDED; i++) {
        for (uint32_t j = 0; j < shapes.items[i]->literals.count; j++) {
            tks_bytes literal = shapes.items[i]->literals.items[j];
            bool elsewhere = false;
            for (uint32_t other = 0; other < ranges.shapes.count; other++)
                elsewhere |= tks_shape_contains(c, type, ranges.shapes.items[other], literal);
            if (!elsewhere)
                tks_map_add(c->scope, &literals, literal.data, literal.length);
        }
    }
    return tks_count_add(ranges.total, (tks_count){literals.count, false});
}

tks_count tks_count_scalars(tks_schema_ctx *c, const tks_set *set) {
    tks_count total = tks_count_add(count_scalars(c, set, TKS_JSON_STRING),
                                    count_scalars(c, set, TKS_JSON_NUMBER));
    for (unsigned type = 0; type < TKS_JSON_NUMBER; type++)
        total = tks_count_add(total, (tks_count){set->of[type].count > 0, false});
    return total;
}

/* ---- Objects ---- */

/* The choices of the declared keys that have no level in a diagram, and of their values. */
static tks_count count_declared(tks_scope *scope, const tks_object_plan *object) {
    /* By their number, up to one that stands for all the larger ones. */
    uint32_t last = object->max < object->key_count ? object->max + 1 : object->min;
    last = object->diagram ? 0 : tks_min(last, object->key_count);
    tks_count *ways = TKS_NEW(scope, tks_count, last + (size_t)1);
    tks_count total = {0};
    ways[0] = one;
    tks_spend(scope, (uint64_t)object->key_count * (last + 1));
    for (uint32_t at = 0; at < object->key_count; at++) {
        const tks_planned_key *key = &object->keys[at];
        for (uint32_t keys = key->level ? 0 : last + 1; keys--;) {
            tks_count with = tks_count_multiply(ways[keys], tks_count_of(key->value));
            tks_count *more = &ways[tks_min(keys + 1, last)];
            if (key->required)
                ways[keys] = (tks_count){0};
            *more = tks_count_add(*more, with);
        }
    }
    for (uint32_t keys = object->diagram ? 0 : object->min; keys <= last && keys <= object->max;
         keys++)
        total = tks_count_add(total, ways[keys]);
    return total;
}

/* An object that has room for an undeclared key has a value for each name that is left for it. */
static tks_count count_objects(tks_schema_ctx *c, tks_object_plan *object) {
    uint32_t required = object->extras.count + object->required_count;
    uint32_t available = object->extras.count ? object->extras.items[0].available : 0;
    bool has_room = object->diagram ? object->max > object->key_count : object->max > required;
    available = tks_max(available, has_room ? tks_available_keys(object) : 0);
    if (available)
        return (tks_count){
            available == TKS_UNBOUNDED ? available : available - object->min - object->extras.count,
            true};
    tks_count total = count_declared(c->scope, object);
    if (object->diagram) {
        total = tks_count_multiply(total, tks_count_paths(c, object));
        total.inexact |= tks_available_keys(object) > 0;
    }
    return total;
}

/* ---- Arrays ---- */

/* For an array whose items depend on one another: each first item begins some other array. */
static tks_count count_by_first_item(const tks_array_plan *array) {
    const tks_array_record *record = &array->record;
    const tks_planned_slot *rest = &array->slots[record->prefix_count];
    bool is_endless = record->max_count == TKS_UNBOUNDED && !(record->flags & TKS_ARRAY_COMPARES);
    uint32_t most = 1;
    if (!array->counted) {
        bool grows = tks_has_value(rest->miss) ||
                     (tks_has_value(rest->hit) && record->max_hits == TKS_UNBOUNDED);
        bool is_free =
            !record->prefix_count || (!record->min_hits && record->max_hits == TKS_UNBOUNDED);
        const tks_plan *first = record->min_hits ? array->slots[0].hit : array->slots[0].miss;
        if (is_endless && grows && !record->prefix_count)
            return (tks_count){TKS_UNBOUNDED, false};
        if (record->max_count && is_free)
            most = tks_max(most, tks_count_of(first).count);
        return (tks_count){most, true};
    }
    const uint32_t *rows = array->states.items;
    uint32_t width = record->prefix_count + 2;
    for (uint32_t i = 0; i < rows[0] * width; i++) {
        uint32_t target = rows[1 + i];
        if (i % width == 0 || target == TKS_UNBOUNDED)
            continue;
        if (is_endless && target == i / width)
            return (tks_count){TKS_UNBOUNDED, false};
        if (i < width && rows[1 + target * width] < record->max_count)
            most = tks_max(most, tks_count_of(array->slots[i - 1].miss).count);
    }
    return (tks_count){most, true};
}

static tks_count count_arrays(tks_scope *scope, const tks_array_plan *array, uint32_t enough) {
    const tks_array_record *record = &array->record;
    bool differs = record->flags & TKS_ARRAY_COMPARES;
    if (array->counted || record->min_hits || record->max_hits != TKS_UNBOUNDED ||
        (differs && record->prefix_count))
        return count_by_first_item(array);
    tks_count total = {0};
    tks_count ways = one; /* of the current length */
    for (uint32_t length = 0; ways.count && total.count < enough; length++) {
        tks_spend(scope, 1);
        if (length >= record->min_count)
            total = tks_count_add(total, ways);
        if (length == record->max_count)
            break;
        tks_count items = tks_count_of(array->slots[tks_min(length, record->prefix_count)].miss);
        items.count -= differs ? tks_min(length, items.count) : 0;
        total.inexact |= items.inexact;
        ways = tks_count_multiply(ways, items);
    }
    return total;
}

bool tks_count_values(tks_schema_ctx *c, tks_plan *plan) {
    union_count objects = {.type = TKS_JSON_OBJECT};
    union_count arrays = {.type = TKS_JSON_ARRAY};
    uint32_t enough = c->most_needed;
    c->site = plan->site;
    if (!plan->values.count)
        plan->scalars = plan->has_split_string ? (tks_count){TKS_UNBOUNDED, false}
                                               : tks_count_scalars(c, plan->set);
    for (uint32_t i = 0; i < plan->objects.count && objects.total.count < enough; i++) {
        tks_object_plan *object = &plan->objects.items[i];
        if (tks_object_has_value(c, object))
            add_shape(c, &objects, object->shape, count_objects(c, object));
    }
    for (uint32_t i = 0; i < plan->arrays.count && arrays.total.count < enough; i++) {
        tks_array_plan *array = &plan->arrays.items[i];
        if (tks_array_has_value(c, array))
            add_shape(c, &arrays, array->shape, count_arrays(c->scope, array, enough));
    }
    tks_count total = tks_count_add(plan->scalars, tks_count_add(objects.total, arrays.total));
    tks_count before = plan->values;
    plan->values = (tks_count){tks_max(before.count, tks_min(total.count, enough)),
                               total.inexact || before.inexact};
    return plan->values.count != before.count || plan->values.inexact != before.inexact;
}
