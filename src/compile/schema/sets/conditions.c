/* Conditions: unions of object shapes that are kept beside a shape, and not multiplied into it.
 *
 * Each independent `if` or dependency doubles an object's shapes. Where that goes too far, the
 * schema is read again to keep conditions, and plan/diagram.c later puts a shape's conditions
 * together. */
#include "compile/schema/sets/model.h"

/* Whether the shape only says which of its properties come, and with what values. */
static bool has_only_properties(const tks_schema_ctx *c, const tks_object_shape *object) {
    const tks_key_info *others = &object->rules.items[0].info;
    return object->rules.count == 1 && others->value == c->any && !others->mentioned &&
           !others->evaluated && !object->requirements.count && !object->conditions.count &&
           !object->min && object->max == TKS_UNBOUNDED && !object->partial.keyword;
}

static bool tests_untested_key(const tks_schema_ctx *c, const tks_object_shape *object) {
    for (uint32_t i = 0; c->untested_keys->count && i < object->properties.count; i++) {
        const tks_property *key = &object->properties.items[i];
        tks_spend(c->scope, 1);
        if (key->info.value != c->any && key->info.value != c->none &&
            tks_map_find(c->untested_keys, key->name.data, key->name.length))
            return true;
    }
    return false;
}

bool tks_can_be_condition(const tks_schema_ctx *c, tks_shapes objects) {
    for (uint32_t i = 0; i < objects.count; i++)
        if (!has_only_properties(c, &objects.items[i]->object) ||
            tests_untested_key(c, &objects.items[i]->object))
            return false;
    return objects.count > 1;
}

/* Declares the keys of all the alternatives, with what every one of them says of each. */
static tks_object_shape common_part(tks_schema_ctx *c, tks_shapes alternatives) {
    tks_object_shape common = c->full[TKS_JSON_OBJECT]->object;
    for (uint32_t i = 0; i < alternatives.count; i++) {
        const tks_object_shape *object = &alternatives.items[i]->object;
        for (uint32_t j = 0; j < object->properties.count; j++) {
            tks_property shared = object->properties.items[j];
            if (tks_object_find(c, &common, &shared))
                continue;
            for (uint32_t other = 0; other < alternatives.count; other++) {
                tks_property own =
                    tks_object_lookup(c, &alternatives.items[other]->object, &shared);
                shared.required &= own.required;
                shared.always_required &= own.always_required;
                shared.ordered &= own.ordered;
                shared.info.mentioned &= own.info.mentioned;
                shared.info.evaluated &= own.info.evaluated;
                shared.info.value = own.info.value == shared.info.value ? own.info.value : c->any;
            }
            TKS_PUSH(c->scope, common.properties, shared);
        }
    }
    return common;
}

tks_shapes tks_objects_with_condition(tks_schema_ctx *c, tks_shapes objects,
                                      tks_shapes alternatives, bool keys_first) {
    tks_object_shape common = common_part(c, alternatives);
    tks_shapes out = {0};
    TKS_PUSH(c->scope, common.conditions, (tks_condition){alternatives, c->site});
    for (uint32_t i = 0; i < objects.count; i++) {
        const tks_object_shape *object = &objects.items[i]->object;
        tks_objects_add(c, &out,
                        keys_first ? tks_object_intersection(c, &common, object)
                                   : tks_object_intersection(c, object, &common));
    }
    return out;
}

static bool *flag_of(tks_key_info *info, bool evaluated) {
    return evaluated ? &info->evaluated : &info->mentioned;
}

/* Adds those of the object's alternatives that evaluate or mention the key. */
static void add_covering(tks_schema_ctx *c, const tks_object_shape *object, const tks_property *key,
                         bool evaluated, tks_shapes *out) {
    for (uint32_t i = 0; i < object->conditions.count; i++) {
        tks_shapes alternatives = object->conditions.items[i].alternatives;
        for (uint32_t j = 0; j < alternatives.count; j++) {
            tks_property own = tks_object_lookup(c, &alternatives.items[j]->object, key);
            if (*flag_of(&own.info, evaluated))
                tks_shapes_add(c, out, alternatives.items[j]);
        }
    }
}

tks_object_shape tks_object_limit_uncovered(tks_schema_ctx *c, tks_object_shape object,
                                            bool evaluated, tks_formula *value) {
    if (!object.conditions.count)
        return object;
    const tks_object_shape given = object;
    TKS_UNSHARE(c, object.properties, 0);
    TKS_UNSHARE(c, object.conditions, 0);
    for (uint32_t i = 0; i < object.properties.count; i++) {
        tks_property *key = &object.properties.items[i];
        tks_shapes ways = {0};
        if (!*flag_of(&key->info, evaluated))
            add_covering(c, &given, key, evaluated, &ways);
        if (!ways.count)
            continue;
        key->info.mentioned = *flag_of(&key->info, evaluated) = true;
        tks_property otherwise = {.name = key->name, .hash = key->hash, .info.value = value};
        tks_objects_add(c, &ways, tks_object_with(c, c->full[TKS_JSON_OBJECT]->object, otherwise));
        TKS_PUSH(c->scope, object.conditions,
                 (tks_condition){ways, given.conditions.items[0].site});
    }
    return object;
}
