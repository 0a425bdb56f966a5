/* The algebra of sets, type by type. */
#include "compile/schema/sets/model.h"

void tks_fail_too_many_shapes(tks_schema_ctx *c) {
    c->has_too_many = true;
    tks_fail(c->scope, TKS_ERROR_LIMIT,
             "it splits into more alternatives than the limit max_alternatives (%u)",
             c->options->max_alternatives);
}

void tks_shapes_add(tks_schema_ctx *c, tks_shapes *shapes, const tks_any_shape *shape) {
    if (shapes->count >= c->options->max_alternatives)
        tks_fail_too_many_shapes(c);
    TKS_PUSH(c->scope, *shapes, shape);
}

void tks_shapes_add_new(tks_schema_ctx *c, tks_shapes *shapes, const tks_any_shape *model) {
    tks_shapes_add(c, shapes, tks_clone(c->scope, model, 1, sizeof *model));
}

tks_set *tks_set_plain(tks_schema_ctx *c, unsigned types) {
    if (!c->plain[types]) {
        tks_set *set = c->plain[types] = TKS_NEW(c->scope, tks_set, 1);
        for (unsigned type = 0; type < TKS_TYPE_COUNT; type++)
            if (types >> type & 1)
                set->of[type] = (tks_shapes){&c->full[type], 1, 1};
    }
    return c->plain[types];
}

bool tks_shape_known_empty(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *shape) {
    return (type == TKS_JSON_ARRAY && tks_array_known_empty(c, &shape->array)) ||
           (type == TKS_JSON_OBJECT && tks_object_known_empty(c, &shape->object));
}

static bool is_full(tks_shapes shapes) {
    return shapes.count == 1 && shapes.items[0]->full;
}

void tks_shapes_intersect_pair(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *a,
                               const tks_any_shape *b, tks_shapes *out) {
    tks_spend(c->scope, 8);
    if (a->full || b->full || a == b)
        tks_shapes_add(c, out, a->full ? b : a);
    else if (a->literals.count && (!b->literals.count || a->literals.count <= b->literals.count))
        tks_lists_filter(c, type, a, b, true, out);
    else if (b->literals.count)
        tks_lists_filter(c, type, b, a, true, out);
    else if (type == TKS_JSON_NUMBER)
        tks_numbers_add(c, out, tks_number_intersection(c, a->number, b->number));
    else if (type == TKS_JSON_STRING)
        tks_strings_add(c, out, tks_string_intersection(c, a->string, b->string));
    else if (type == TKS_JSON_ARRAY)
        tks_arrays_add(c, out, tks_array_intersection(c, a->array, b->array));
    else
        tks_objects_add(c, out, tks_object_intersection(c, &a->object, &b->object));
}

/* Whether to keep a condition, now that two unions of objects have given this many shapes. */
static bool has_multiplied(tks_schema_ctx *c, tks_json_kind type, uint32_t count, uint32_t sum) {
    bool multiplied = type == TKS_JSON_OBJECT && count > sum;
    c->has_products |= multiplied;
    return multiplied && c->untested_keys;
}

static tks_shapes intersect_lists(tks_schema_ctx *c, tks_json_kind type, tks_shapes a,
                                  tks_shapes b) {
    if (!a.count || is_full(b))
        return a;
    if (!b.count || is_full(a))
        return b;
    tks_shapes out = {0};
    for (uint32_t i = 0; i < a.count; i++) {
        for (uint32_t j = 0; j < b.count; j++) {
            uint32_t before = out.count;
            tks_shapes_intersect_pair(c, type, a.items[i], b.items[j], &out);
            /* Products multiply, so their empty shapes are worth looking for at once. */
            if (out.count > before && a.count + b.count > 2 &&
                tks_shape_known_empty(c, type, out.items[before]))
                out.count = before;
        }
        if (!has_multiplied(c, type, out.count, a.count + b.count))
            continue;
        bool a_can = tks_can_be_condition(c, a);
        if (tks_can_be_condition(c, b) && (b.count <= a.count || !a_can))
            return tks_objects_with_condition(c, a, b, false);
        if (a_can)
            return tks_objects_with_condition(c, b, a, true);
    }
    return out;
}

tks_set *tks_set_intersect(tks_schema_ctx *c, tks_set *a, tks_set *b) {
    if (a == c->any->set || b == c->any->set || a == b)
        return a == c->any->set ? b : a;
    tks_set *set = TKS_NEW(c->scope, tks_set, 1);
    for (unsigned type = 0; type < TKS_TYPE_COUNT; type++)
        set->of[type] = intersect_lists(c, type, a->of[type], b->of[type]);
    set->loose = a->loose || b->loose;
    return set;
}

static tks_shapes subtract_shape(tks_schema_ctx *c, tks_json_kind type, tks_shapes a,
                                 const tks_any_shape *b) {
    tks_shapes rest = {0};
    tks_shapes complement = {0};
    for (uint32_t i = 0; i < a.count && !b->full; i++) {
        tks_spend(c->scope, 8);
        if (a.items[i]->literals.count)
            tks_lists_filter(c, type, a.items[i], b, false, &rest);
        else if (a.items[i] != b)
            (type == TKS_JSON_NUMBER   ? tks_numbers_subtract
             : type == TKS_JSON_STRING ? tks_strings_subtract
             : type == TKS_JSON_ARRAY  ? tks_arrays_subtract
                                       : tks_objects_subtract)(c, a.items[i], b, &rest);
        if (!i || !has_multiplied(c, type, rest.count, a.count + 1))
            continue;
        if (!complement.count)
            tks_objects_subtract(c, c->full[type], b, &complement);
        if (rest.count > a.count + complement.count && tks_can_be_condition(c, complement))
            return tks_objects_with_condition(c, a, complement, false);
    }
    return rest;
}

tks_shapes tks_shapes_subtract(tks_schema_ctx *c, tks_json_kind type, tks_shapes a, tks_shapes b) {
    for (uint32_t j = 0; j < b.count && a.count; j++)
        a = subtract_shape(c, type, a, b.items[j]);
    return a;
}

tks_shapes *tks_set_clear(tks_schema_ctx *c, tks_set **set, tks_json_kind type) {
    tks_set *copy = *set = tks_clone(c->scope, *set, 1, sizeof **set);
    copy->plan = NULL;
    copy->of[type] = (tks_shapes){0};
    return &copy->of[type];
}

tks_set *tks_set_loosen(tks_schema_ctx *c, const tks_set *set) {
    tks_set *copy = tks_clone(c->scope, set, 1, sizeof *set);
    copy->plan = NULL;
    copy->loose = true;
    return copy;
}

/* Taking away a set that holds too much would block valid values, so then nothing is taken. */
tks_set *tks_set_subtract(tks_schema_ctx *c, tks_set *a, const tks_set *b) {
    if (b->loose)
        return tks_set_loosen(c, a);
    tks_set rest = {.loose = a->loose};
    bool changed = false;
    for (unsigned type = 0; type < TKS_TYPE_COUNT; type++) {
        tks_shapes before = a->of[type];
        tks_shapes after = rest.of[type] = tks_shapes_subtract(c, type, before, b->of[type]);
        changed |=
            after.count != before.count ||
            (after.count && memcmp(after.items, before.items, after.count * sizeof(void *)) != 0);
    }
    return changed ? tks_clone(c->scope, &rest, 1, sizeof rest) : a;
}

/* Lists become one, or two for numbers: those that must be spelled as integers, and the rest. */
static tks_shapes unite(tks_schema_ctx *c, tks_json_kind type, tks_set *const *sets, size_t count,
                        bool annotated) {
    /* Every value fits a full shape, but another shape may evaluate more of it. */
    bool full_wins = !annotated || type < TKS_JSON_ARRAY;
    tks_shapes out = {0};
    tks_bytes_vec literals[2] = {0};
    for (size_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < sets[i]->of[type].count; j++) {
            const tks_any_shape *shape = sets[i]->of[type].items[j];
            if (shape->full && full_wins)
                return c->any->set->of[type];
            uint32_t twin = 0;
            while (twin < out.count && out.items[twin] != shape)
                twin++;
            tks_spend(c->scope, twin / 8);
            uint32_t gathered = shape->uncertain ? 0 : shape->literals.count;
            for (uint32_t at = 0; at < gathered; at++)
                TKS_PUSH(c->scope, literals[shape->number.integer], shape->literals.items[at]);
            if (twin == out.count && !gathered)
                tks_shapes_add(c, &out, shape);
        }
    }
    for (int integer = 0; integer < 2; integer++)
        tks_lists_add(c, &out, literals[integer], integer);
    return out;
}

tks_set *tks_set_union(tks_schema_ctx *c, tks_set *const *sets, size_t count, bool annotated) {
    if (count == 1)
        return sets[0];
    tks_set *set = TKS_NEW(c->scope, tks_set, 1);
    for (unsigned type = 0; type < TKS_TYPE_COUNT; type++)
        set->of[type] = unite(c, type, sets, count, annotated);
    for (size_t i = 0; i < count; i++)
        set->loose |= sets[i]->loose;
    return set;
}
