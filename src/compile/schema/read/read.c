/* Reading a schema into a set: its assertions, then the keywords that apply other schemas. */
#include "compile/schema/read/keywords.h"
#include <stdlib.h>

/* The properties of a keyword that stands before `properties` go before those so far. */
static tks_set *merged(const tks_keywords *k, tks_set *base, tks_set *added) {
    return k->before ? tks_set_intersect(k->ctx, added, base)
                     : tks_set_intersect(k->ctx, base, added);
}

static tks_set *in_place(const tks_keywords *k, const tks_json *schema) {
    return schema ? tks_expand(k->ctx, tks_subschema(k, schema, true)) : k->ctx->any->set;
}

/* For a schema that applies only on some condition, so that no key of it is always required. */
static tks_set *on_condition(const tks_keywords *k, const tks_json *schema) {
    tks_schema_ctx *c = k->ctx;
    tks_set *set = in_place(k, schema);
    tks_shapes objects = set->of[TKS_JSON_OBJECT];
    if (c->options->key_order != TKS_KEY_ORDER_REQUIRED || set == c->any->set)
        return set;
    tks_shapes *out = tks_set_clear(c, &set, TKS_JSON_OBJECT);
    for (uint32_t i = 0; i < objects.count; i++) {
        tks_any_shape shape = *objects.items[i];
        TKS_UNSHARE(c, shape.object.properties, 0);
        for (uint32_t j = 0; j < shape.object.properties.count; j++)
            shape.object.properties.items[j].always_required = false;
        tks_shapes_add_new(c, out, &shape);
    }
    return set;
}

static tks_set **read_branches(const tks_keywords *k, const tks_json *list) {
    tks_expect_kind(k, list, TKS_JSON_ARRAY);
    tks_set **branches = tks_reserve(k->ctx->scope, list->count, sizeof(tks_set *));
    for (uint32_t i = 0; i < list->count; i++)
        branches[i] = in_place(k, &list->items[i]);
    return branches;
}

static tks_set *apply_all_of(const tks_keywords *k, tks_set *set, const tks_json *list) {
    tks_set **branches = read_branches(k, list);
    for (uint32_t i = 0; i < list->count; i++)
        set = merged(k, set, branches[k->before ? list->count - 1 - i : i]);
    return set;
}

static tks_set *apply_any_of(const tks_keywords *k, tks_set *set, const tks_json *list) {
    tks_schema_ctx *c = k->ctx;
    tks_set **branches = read_branches(k, list);
    if (!k->annotated)
        return merged(k, set, tks_set_union(c, branches, list->count, false));
    /* A value that fits several branches is evaluated by all of them. */
    tks_set *some = c->none->set;
    for (uint32_t i = 0; i < list->count; i++) {
        tks_set *ways[] = {some, branches[i], tks_set_intersect(c, some, branches[i])};
        some = tks_set_union(c, ways, 3, true);
    }
    return merged(k, set, some);
}

/* Subtracts all of `branches` from each of `sets`. If some are loose, the others are still
 * subtracted. */
static void subtract_from_each(tks_schema_ctx *c, tks_set **sets, uint32_t count,
                               tks_set *const *branches, uint32_t branch_count) {
    const tks_set *taken = tks_set_union(c, branches, branch_count, false);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < (taken->loose ? branch_count : 1); j++)
            sets[i] = tks_set_subtract(c, sets[i], taken->loose ? branches[j] : taken);
}

/* Each branch loses the values of all the others. As in a merge sort, neighbouring blocks of
 * doubling size are subtracted from each other. A block's constants unite into one shape, so a long
 * list of them takes far fewer steps than it has pairs. */
static tks_set *apply_one_of(const tks_keywords *k, tks_set *set, const tks_json *list) {
    tks_schema_ctx *c = k->ctx;
    tks_set **branches = read_branches(k, list);
    tks_set **alone = tks_reserve(c->scope, list->count, sizeof(tks_set *));
    for (uint32_t i = 0; i < list->count; i++)
        alone[i] = merged(k, set, branches[i]);
    for (uint32_t size = 1; size < list->count; size *= 2) {
        for (uint32_t right = size; right < list->count; right += 2 * size) {
            uint32_t right_size = tks_min(size, list->count - right);
            subtract_from_each(c, alone + right - size, size, branches + right, right_size);
            subtract_from_each(c, alone + right, right_size, branches + right - size, size);
        }
    }
    return tks_set_union(c, alone, list->count, k->annotated);
}

static tks_set *apply_if(const tks_keywords *k, tks_set *set, const tks_json *condition) {
    tks_schema_ctx *c = k->ctx;
    if (!tks_has_any(k, TKS_KW_THEN, TKS_KW_ELSE) && !k->annotated)
        return set;
    tks_set *test = on_condition(k, condition);
    tks_set *then = on_condition(k, tks_take(k, TKS_KW_THEN));
    tks_set *otherwise = on_condition(k, tks_take(k, TKS_KW_ELSE));
    tks_take(k, TKS_KW_IF);
    tks_set *ways[] = {merged(k, set, tks_set_intersect(c, test, then)),
                       merged(k, tks_set_subtract(c, set, test), otherwise)};
    return tks_set_union(c, ways, 2, k->annotated);
}

static bool requires_all(tks_schema_ctx *c, const tks_object_shape *object, const tks_json *names) {
    for (uint32_t i = 0; i < names->count; i++) {
        if (names->items[i].kind != TKS_JSON_STRING)
            return false;
        tks_property named = tks_property_named(c, tks_json_text(&names->items[i]));
        const tks_property *own = tks_object_find(c, object, &named);
        if (!own || !own->required)
            return false;
    }
    return true;
}

/* Splits each object into one without the key, and one with it and all that it brings. */
static tks_set *apply_dependency(const tks_keywords *k, tks_set *set, const tks_json *dependency) {
    tks_schema_ctx *c = k->ctx;
    bool names_only = dependency->kind == TKS_JSON_ARRAY;
    tks_property key = tks_property_named(c, tks_json_key(dependency));
    tks_shapes objects = set->of[TKS_JSON_OBJECT];
    tks_set *ways[] = {set, c->none->set};
    tks_shapes *without = tks_set_clear(c, &ways[0], TKS_JSON_OBJECT);
    tks_shapes *with = tks_set_clear(c, &ways[1], TKS_JSON_OBJECT);
    for (uint32_t i = 0; i < objects.count; i++) {
        const tks_object_shape *object = &objects.items[i]->object;
        if (names_only && requires_all(c, object, dependency)) {
            tks_shapes_add(c, without, objects.items[i]);
            continue;
        }
        tks_property present = tks_object_lookup(c, object, &key);
        tks_property absent = present;
        present.required = true;
        absent.info.value = c->none;
        tks_objects_add(c, without, tks_object_with(c, *object, absent));
        tks_object_shape piece = tks_object_with(c, *object, present);
        if (names_only)
            tks_require(k, &piece, dependency, false);
        tks_objects_add(c, with, piece);
    }
    if (!names_only)
        ways[1] = merged(k, ways[1], on_condition(k, dependency));
    return tks_set_union(c, ways, 2, k->annotated);
}

/* For a keyword that splits each shape in two. Applied to the set, it makes the fewest shapes. Read
 * by itself, it can be kept as a condition. */
static tks_set *apply_split(const tks_keywords *k, tks_set *set, const tks_json *value,
                            tks_set *(*split)(const tks_keywords *, tks_set *, const tks_json *)) {
    tks_schema_ctx *c = k->ctx;
    bool multiplies = set->of[TKS_JSON_OBJECT].count > 1;
    c->has_products |= multiplies;
    return multiplies && c->untested_keys ? merged(k, set, split(k, c->any->set, value))
                                          : split(k, set, value);
}

static tks_set *apply(const tks_keywords *k, tks_set *set, tks_keyword keyword) {
    tks_schema_ctx *c = k->ctx;
    const tks_json *value = tks_take(k, keyword);
    switch (keyword) {
    case TKS_KW_ALL_OF:
        return apply_all_of(k, set, value);
    case TKS_KW_ANY_OF:
        return apply_any_of(k, set, value);
    case TKS_KW_ONE_OF:
        return apply_one_of(k, set, value);
    case TKS_KW_IF:
        return apply_split(k, set, value, apply_if);
    case TKS_KW_NOT:
        return tks_set_subtract(c, set, tks_expand(c, tks_subschema(k, value, false)));
    case TKS_KW_DEPENDENCIES:
    case TKS_KW_DEPENDENT_REQUIRED:
    case TKS_KW_DEPENDENT_SCHEMAS:
        tks_expect_kind(k, value, TKS_JSON_OBJECT);
        for (uint32_t i = 0; i < value->count; i++)
            set = apply_split(k, set, &value->items[i], apply_dependency);
        return set;
    default:
        tks_expect_kind(k, value, TKS_JSON_STRING);
        tks_schema_place target = tks_registry_resolve(&c->registry, k->place.resource,
                                                       tks_json_text(value), keyword != TKS_KW_REF);
        return merged(k, set, tks_expand(c, tks_formula_at(c, target, k->annotated)));
    }
}

/* Applies the keywords outward from `properties`, so that keys end up in order of appearance. The
 * schema's own assertions are in the set from the start, and prune what the others add. */
static tks_set *apply_in_order(tks_keywords *k, tks_set *set) {
    int64_t centre = tks_has(k, TKS_KW_PROPERTIES) ? (int64_t)k->member[TKS_KW_PROPERTIES] : -1;
    for (uint64_t left = k->present;;) {
        tks_keyword nearest = TKS_KW_COUNT;
        for (tks_keyword keyword = TKS_KW_REF; keyword < TKS_KW_NOT; keyword++)
            if (left >> keyword & 1 &&
                (nearest == TKS_KW_COUNT ||
                 llabs(k->member[keyword] - centre) < llabs(k->member[nearest] - centre)))
                nearest = keyword;
        if (nearest == TKS_KW_COUNT)
            return tks_has(k, TKS_KW_NOT) ? apply(k, set, TKS_KW_NOT) : set;
        left &= ~((uint64_t)1 << nearest);
        k->before = k->member[nearest] < centre;
        set = apply(k, set, nearest);
    }
}

/* A shape carries what its keywords have evaluated, so unevaluated* just apply to the rest. */
static void finish_array(tks_schema_ctx *c, tks_shapes *out, tks_array_shape array,
                         tks_formula *value) {
    for (uint32_t i = 0; i < array.contains.count; i++) {
        const tks_contains *contains = &array.contains.items[i];
        if (contains->evaluates) /* an item may fit either */
            value = tks_formula_not(
                c, tks_formula_without(c, tks_formula_not(c, value), contains->value));
    }
    tks_array_unshare(c, &array, 0);
    for (uint32_t i = array.evaluated; i <= array.prefix_count; i++)
        array.items[i] = tks_formula_and(c, array.items[i], value);
    array.evaluated = TKS_UNBOUNDED;
    tks_arrays_add(c, out, array);
}

static void evaluate(tks_schema_ctx *c, tks_key_info *info, tks_formula *value) {
    if (!info->evaluated)
        *info = (tks_key_info){tks_formula_and(c, info->value, value), true, true};
}

static void finish_object(tks_schema_ctx *c, tks_shapes *out, tks_object_shape object,
                          tks_formula *value) {
    object = tks_object_limit_uncovered(c, object, true, value);
    TKS_UNSHARE(c, object.properties, 0);
    TKS_UNSHARE(c, object.rules, 0);
    for (uint32_t i = 0; i < object.properties.count; i++)
        evaluate(c, &object.properties.items[i].info, value);
    for (uint32_t i = 0; i < object.rules.count; i++)
        evaluate(c, &object.rules.items[i].info, value);
    tks_objects_add(c, out, object);
}

static tks_set *apply_unevaluated(const tks_keywords *k, tks_set *set) {
    for (tks_json_kind type = TKS_JSON_ARRAY; type <= TKS_JSON_OBJECT; type++) {
        const tks_json *schema = tks_take(
            k, type == TKS_JSON_ARRAY ? TKS_KW_UNEVALUATED_ITEMS : TKS_KW_UNEVALUATED_PROPERTIES);
        if (!schema)
            continue;
        if (set->loose)
            tks_fail_after_drop(k);
        tks_formula *value = tks_subschema(k, schema, false);
        tks_shapes given = set->of[type];
        tks_shapes *out = tks_set_clear(k->ctx, &set, type);
        for (uint32_t i = 0; i < given.count; i++) {
            if (type == TKS_JSON_ARRAY)
                finish_array(k->ctx, out, given.items[i]->array, value);
            else
                finish_object(k->ctx, out, given.items[i]->object, value);
        }
    }
    return set;
}

tks_set *tks_read_schema(tks_schema_ctx *c, tks_schema_place place, bool annotated) {
    if (place.json->kind != TKS_JSON_OBJECT) {
        c->site = (tks_error_site){place.json, place.resource->source};
        tks_fail(c->scope, TKS_ERROR_SYNTAX, "expected a schema, but found %s",
                 tks_json_kind_name(place.json->kind));
    }
    tks_keywords k = tks_keywords_scan(c, place);
    bool reads_annotations =
        tks_has_any(&k, TKS_KW_UNEVALUATED_ITEMS, TKS_KW_UNEVALUATED_PROPERTIES);
    k.annotated = annotated || reads_annotations;
    tks_set *set = tks_read_assertions(&k);
    if (k.dropped)
        set = tks_set_loosen(c, set);
    const tks_json *value = tks_take_kind(&k, TKS_KW_ENUM, TKS_JSON_ARRAY);
    if (value)
        set = tks_set_intersect(c, set, tks_set_of_constants(c, value->items, value->count));
    value = tks_take(&k, TKS_KW_CONST);
    if (value)
        set = tks_set_intersect(c, set, tks_set_of_constants(c, value, 1));
    if (tks_has_any(&k, TKS_KW_REF, TKS_KW_NOT))
        set = apply_in_order(&k, set);
    return reads_annotations ? apply_unevaluated(&k, set) : set;
}
