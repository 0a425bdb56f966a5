/* Object shapes. Subtracting one gives a shape for each way to violate it. */
#include "compile/schema/sets/model.h"

tks_property tks_property_named(tks_schema_ctx *c, tks_bytes name) {
    tks_spend(c->scope, name.length / 16);
    return (tks_property){.name = name, .hash = (uint32_t)tks_hash(name)};
}

/* Not inlined, which keeps the search for a hash tight. */
TKS_NOINLINE static bool has_name(tks_schema_ctx *c, const tks_property *property, tks_bytes name) {
    tks_spend(c->scope, 1 + name.length / 64);
    return tks_bytes_equal(property->name, name);
}

tks_property *tks_object_find(tks_schema_ctx *c, const tks_object_shape *object,
                              const tks_property *like) {
    tks_property *properties = object->properties.items;
    uint32_t count = object->properties.count;
    uint32_t hash = like->hash;
    tks_spend(c->scope, count / 8);
    for (uint32_t i = 0; i < count; i++)
        if (properties[i].hash == hash && has_name(c, &properties[i], like->name))
            return &properties[i];
    return NULL;
}

static tks_property undeclared(tks_schema_ctx *c, const tks_object_shape *object,
                               const tks_property *like) {
    const tks_key_rule *rule = object->rules.items;
    for (uint32_t left = object->rules.count; left > 1; left--, rule++)
        if (tks_texts_contain(c, rule->keys, like->name))
            break;
    return (tks_property){.name = like->name, .hash = like->hash, .info = rule->info};
}

tks_property tks_object_lookup(tks_schema_ctx *c, const tks_object_shape *object,
                               const tks_property *like) {
    tks_spend(c->scope, 1 + object->rules.count / 8);
    const tks_property *own = tks_object_find(c, object, like);
    return own ? *own : undeclared(c, object, like);
}

tks_property *tks_object_declare(tks_schema_ctx *c, tks_object_shape *object, tks_bytes name) {
    tks_property like = tks_property_named(c, name);
    tks_property *own = tks_object_find(c, object, &like);
    if (own)
        return own;
    tks_spend(c->scope, object->rules.count / 8);
    TKS_PUSH(c->scope, object->properties, undeclared(c, object, &like));
    return &object->properties.items[object->properties.count - 1];
}

tks_object_shape tks_object_with(tks_schema_ctx *c, tks_object_shape object,
                                 tks_property property) {
    TKS_UNSHARE(c, object.properties, 1);
    *tks_object_declare(c, &object, property.name) = property;
    return object;
}

void tks_object_set_rule(tks_schema_ctx *c, tks_object_shape *object, tks_text_set keys,
                         tks_key_info info) {
    tks_text_set others[3];
    tks_texts_complement(c, keys, others);
    object->rules = (tks_key_rules){0};
    TKS_PUSH(c->scope, object->rules, (tks_key_rule){keys, info});
    for (int part = 0; part < 3; part++)
        if (!tks_texts_are_empty(c, others[part]))
            TKS_PUSH(c->scope, object->rules, (tks_key_rule){others[part], {.value = c->any}});
}

void tks_objects_add(tks_schema_ctx *c, tks_shapes *out, tks_object_shape shape) {
    uint32_t required = 0;
    for (uint32_t i = 0; i < shape.properties.count; i++) {
        const tks_property *property = &shape.properties.items[i];
        if (property->required && property->info.value == c->none)
            return;
        required += property->required;
    }
    if (tks_max(shape.min, required) <= shape.max)
        tks_shapes_add_new(c, out, &(tks_any_shape){.object = shape});
}

bool tks_name_can_meet(tks_schema_ctx *c, const tks_key_requirement *requirement,
                       const tks_property *property) {
    return !tks_object_find(c, requirement->excluded, property) &&
           tks_texts_contain(c, requirement->keys, property->name);
}

static bool can_meet(tks_schema_ctx *c, const tks_object_shape *object,
                     const tks_key_requirement *requirement) {
    for (uint32_t i = 0; i < object->rules.count; i++) {
        const tks_key_rule *rule = &object->rules.items[i];
        if (tks_may_overlap(c, rule->info.value, requirement->value) &&
            !tks_texts_are_empty(c, tks_texts_intersect(c, rule->keys, requirement->keys)))
            return true;
    }
    for (uint32_t i = 0; i < object->properties.count; i++)
        if (tks_name_can_meet(c, requirement, &object->properties.items[i]) &&
            tks_may_overlap(c, object->properties.items[i].info.value, requirement->value))
            return true;
    return false;
}

bool tks_object_known_empty(tks_schema_ctx *c, const tks_object_shape *object) {
    tks_spend(c->scope, object->properties.count / 8);
    for (uint32_t i = 0; i < object->properties.count; i++)
        if (object->properties.items[i].required &&
            tks_known_empty(c, object->properties.items[i].info.value))
            return true;
    for (uint32_t i = 0; i < object->requirements.count; i++)
        if (!can_meet(c, object, &object->requirements.items[i]))
            return true;
    return false;
}

static tks_key_info join_info(tks_schema_ctx *c, tks_key_info a, tks_key_info b) {
    return (tks_key_info){tks_formula_and(c, a.value, b.value), a.mentioned || b.mentioned,
                          a.evaluated || b.evaluated};
}

static tks_property join_properties(tks_schema_ctx *c, tks_property a, tks_property b) {
    a.required |= b.required;
    a.always_required |= b.always_required;
    a.ordered |= b.ordered;
    a.info = join_info(c, a.info, b.info);
    return a;
}

/* A property takes its place from the first of the two that orders it. */
static void join_all_properties(tks_schema_ctx *c, const tks_object_shape *a,
                                const tks_object_shape *b, tks_object_shape *both) {
    both->properties.count = 0;
    TKS_UNSHARE(c, both->properties, a->properties.count + b->properties.count);
    for (uint32_t i = 0; i < a->properties.count; i++) {
        tks_property other = tks_object_lookup(c, b, &a->properties.items[i]);
        if (a->properties.items[i].ordered || !other.ordered)
            TKS_PUSH(c->scope, both->properties, join_properties(c, a->properties.items[i], other));
    }
    for (uint32_t i = 0; i < b->properties.count; i++) {
        const tks_property *own = &b->properties.items[i];
        const tks_property *other = tks_object_find(c, a, own);
        if (!other || (own->ordered && !other->ordered))
            TKS_PUSH(c->scope, both->properties,
                     join_properties(c, tks_object_lookup(c, a, own), *own));
    }
}

static tks_key_rules join_rules(tks_schema_ctx *c, tks_key_rules a, tks_key_rules b) {
    tks_key_rules rules = {0};
    for (uint32_t i = 0; i < a.count; i++) {
        for (uint32_t j = 0; j < b.count; j++) {
            tks_text_set keys = tks_texts_intersect(c, a.items[i].keys, b.items[j].keys);
            if (!tks_texts_are_empty(c, keys))
                TKS_PUSH(c->scope, rules,
                         (tks_key_rule){keys, join_info(c, a.items[i].info, b.items[j].info)});
        }
    }
    if (rules.count > c->options->max_alternatives)
        tks_fail(c->scope, TKS_ERROR_LIMIT,
                 "it sorts keys into more kinds than the limit max_alternatives (%u)",
                 c->options->max_alternatives);
    return rules;
}

tks_object_shape tks_object_intersection(tks_schema_ctx *c, const tks_object_shape *a,
                                         const tks_object_shape *b) {
    tks_object_shape both = *a;
    join_all_properties(c, a, b, &both);
    both.rules = join_rules(c, a->rules, b->rules);
    TKS_UNSHARE(c, both.requirements, b->requirements.count);
    TKS_PUSH_ALL(c->scope, both.requirements, b->requirements);
    TKS_UNSHARE(c, both.conditions, b->conditions.count);
    TKS_PUSH_ALL(c->scope, both.conditions, b->conditions);
    both.min = tks_max(a->min, b->min);
    both.max = tks_min(a->max, b->max);
    both.min_site = a->min >= b->min ? a->min_site : b->min_site;
    both.partial = a->partial.keyword ? a->partial : b->partial;
    return both;
}

/* Whether some key that one of them requires has no value that fits both. */
static bool are_known_disjoint(tks_schema_ctx *c, const tks_object_shape *a,
                               const tks_object_shape *b) {
    for (int turn = 0; turn < 2; turn++) {
        const tks_object_shape *requiring = turn ? b : a;
        for (uint32_t i = 0; i < requiring->properties.count; i++) {
            const tks_property *own = &requiring->properties.items[i];
            if (!own->required)
                continue;
            tks_property other = tks_object_lookup(c, turn ? a : b, own);
            if (other.info.value != c->any && !(turn && other.required) &&
                !tks_may_overlap(c, own->info.value, other.info.value))
                return true;
        }
        for (uint32_t i = 0; i < requiring->requirements.count; i++)
            if (!can_meet(c, turn ? a : b, &requiring->requirements.items[i]))
                return true;
    }
    return a->min > b->max || b->min > a->max;
}

/* The same objects, with the other's properties declared, but no more constrained. */
static tks_object_shape with_names(tks_schema_ctx *c, tks_object_shape object,
                                   const tks_object_shape *other) {
    TKS_UNSHARE(c, object.properties, other->properties.count);
    for (uint32_t i = 0; i < other->properties.count; i++)
        tks_object_declare(c, &object, other->properties.items[i].name);
    return object;
}

/* The property, with only those values that `other` does not take. */
static tks_property violating(tks_schema_ctx *c, tks_property own, const tks_property *other) {
    tks_formula *value = tks_formula_without(c, own.info.value, other->info.value);
    own.info.value = tks_known_empty(c, value) ? c->none : value;
    return own;
}

/* Adds the objects of `a` that violate one of b's properties, and narrows `a` to the rest where
 * that is free. Disjoint pieces give later subtractions more to tell them apart by. */
static void add_wrong_properties(tks_schema_ctx *c, tks_object_shape *a, const tks_object_shape *b,
                                 tks_shapes *out) {
    const tks_object_shape given = *a;
    const tks_property *asked = b->properties.items;
    for (uint32_t i = 0; i < b->properties.count; i++) {
        tks_property own = tks_object_lookup(c, a, &asked[i]);
        if (!asked[i].required || own.required)
            continue;
        /* The key stays optional, so one piece has it missing or wrong. */
        tks_objects_add(c, out, tks_object_with(c, *a, violating(c, own, &asked[i])));
        own.required = true;
        *a = tks_object_with(c, *a, own);
    }
    for (uint32_t i = 0; i < b->properties.count; i++) {
        if (asked[i].required && !tks_object_lookup(c, &given, &asked[i]).required)
            continue;
        tks_property own = tks_object_lookup(c, a, &asked[i]);
        tks_property wrong = violating(c, own, &asked[i]);
        wrong.required = true;
        if (wrong.info.value == c->none)
            continue;
        tks_objects_add(c, out, tks_object_with(c, *a, wrong));
        if (own.info.value != c->any && !tks_may_overlap(c, own.info.value, asked[i].info.value)) {
            own.info.value = c->none; /* that piece has all the objects with this key */
            *a = tks_object_with(c, *a, own);
        }
    }
}

/* Adds the objects of `a` that violate one of b's rules or requirements. */
static void add_wrong_keys(tks_schema_ctx *c, const tks_object_shape *a, const tks_object_shape *b,
                           tks_shapes *out) {
    for (uint32_t i = 0; i < b->rules.count; i++) {
        tks_key_requirement requirement = {
            b->rules.items[i].keys, b, tks_formula_not(c, b->rules.items[i].info.value), c->site};
        if (requirement.value == c->none || !can_meet(c, a, &requirement))
            continue;
        tks_object_shape piece = with_names(c, *a, b);
        TKS_UNSHARE(c, piece.requirements, 1);
        TKS_PUSH(c->scope, piece.requirements, requirement);
        tks_objects_add(c, out, piece);
    }
    for (uint32_t i = 0; i < b->requirements.count; i++) {
        const tks_key_requirement *requirement = &b->requirements.items[i];
        tks_object_shape lacking =
            with_names(c, c->full[TKS_JSON_OBJECT]->object, requirement->excluded);
        tks_object_set_rule(c, &lacking, requirement->keys,
                            (tks_key_info){.value = tks_formula_not(c, requirement->value)});
        tks_objects_add(c, out, tks_object_intersection(c, a, &lacking));
    }
}

void tks_objects_subtract(tks_schema_ctx *c, const tks_any_shape *a, const tks_any_shape *b,
                          tks_shapes *out) {
    if (b->object.partial.keyword)
        TKS_FAIL_AT_KEYWORD(c, b->object.partial, TKS_ERROR_UNSUPPORTED,
                            "a format of keys cannot be negated");
    if (are_known_disjoint(c, &a->object, &b->object)) {
        tks_shapes_add(c, out, a);
        return;
    }
    tks_object_shape rest = a->object;
    if (b->object.min > rest.min) {
        tks_object_shape piece = rest;
        piece.max = b->object.min - 1;
        tks_objects_add(c, out, piece);
    }
    if (b->object.max < rest.max) {
        tks_object_shape piece = rest;
        piece.min = b->object.max + 1;
        piece.min_site = c->site;
        tks_objects_add(c, out, piece);
    }
    add_wrong_properties(c, &rest, &b->object, out);
    add_wrong_keys(c, &rest, &b->object, out);
    for (uint32_t i = 0; i < b->object.conditions.count; i++) {
        tks_shapes pieces = tks_shapes_subtract(c, TKS_JSON_OBJECT, (tks_shapes){&a, 1, 1},
                                                b->object.conditions.items[i].alternatives);
        for (uint32_t j = 0; j < pieces.count; j++)
            tks_shapes_add(c, out, pieces.items[j]);
    }
}
