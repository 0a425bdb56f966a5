/* The sets for `const` and `enum`. Strings and numbers become lists. Arrays and objects become
 * shapes like any other, so they are compared by value and may be spaced freely. */
#include "base/order.h"
#include "compile/schema/sets/model.h"

int tks_compare_texts(const void *a, const void *b) {
    return tks_bytes_compare(*(const tks_bytes *)a, *(const tks_bytes *)b);
}

void tks_lists_add(tks_schema_ctx *c, tks_shapes *out, tks_bytes_vec literals, bool integer) {
    for (uint32_t i = 0; i < literals.count; i++)
        tks_spend(c->scope, 16 + literals.items[i].length / 8);
    literals.count =
        tks_sort_distinct(literals.items, literals.count, sizeof(tks_bytes), tks_compare_texts);
    if (literals.count)
        tks_shapes_add_new(c, out,
                           &(tks_any_shape){.literals = literals, .number.integer = integer});
}

bool tks_shape_contains(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *shape,
                        tks_bytes literal) {
    if (!shape->literals.count)
        return type == TKS_JSON_NUMBER ? tks_numbers_contain(c, &shape->number, literal)
                                       : tks_texts_contain(c, shape->string.subset, literal);
    tks_spend(c->scope, 4 + literal.length / 8);
    return bsearch(&literal, shape->literals.items, shape->literals.count, sizeof literal,
                   tks_compare_texts);
}

void tks_lists_filter(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *list,
                      const tks_any_shape *other, bool inside, tks_shapes *out) {
    bool integer =
        list->number.integer || (inside && type == TKS_JSON_NUMBER && other->number.integer);
    tks_bytes_vec kept[2] = {0}; /* those that surely are, and those that may be */
    for (uint32_t i = 0; i < list->literals.count; i++) {
        tks_bytes literal = list->literals.items[i];
        bool contained = tks_shape_contains(c, type, other, literal);
        bool perhaps = contained ? other->uncertain
                                 : type == TKS_JSON_STRING && !other->literals.count &&
                                       tks_texts_contain(c, other->string.superset, literal);
        if (perhaps || contained == inside)
            TKS_PUSH(c->scope, kept[perhaps], literal);
    }
    if (kept[0].count == list->literals.count && integer == list->number.integer) {
        tks_shapes_add(c, out, list);
        return;
    }
    for (int perhaps = 0; perhaps < 2; perhaps++) {
        tks_any_shape shape = {.literals = kept[perhaps], .number.integer = integer};
        shape.uncertain = perhaps || list->uncertain;
        if (shape.literals.count)
            tks_shapes_add_new(c, out, &shape);
    }
}

static void add_array(tks_schema_ctx *c, tks_shapes *out, const tks_json *value) {
    tks_array_shape array = {.items = &c->none, .min = value->count, .max = value->count};
    tks_array_unshare(c, &array, value->count);
    for (uint32_t i = 0; i < value->count; i++)
        array.items[i] = tks_formula_constant(c, &value->items[i]);
    tks_arrays_add(c, out, array);
}

static void add_object(tks_schema_ctx *c, tks_shapes *out, const tks_json *value) {
    tks_object_shape object = {.max = TKS_UNBOUNDED};
    tks_object_set_rule(c, &object, TKS_ALL_TEXTS, (tks_key_info){.value = c->none});
    for (uint32_t i = value->count; i--;) {
        const tks_json *member = &value->items[i];
        tks_property *own = tks_object_declare(c, &object, tks_json_key(member));
        if (!own->required) /* of a repeated key, the last value counts */
            own->info = (tks_key_info){.value = tks_formula_constant(c, member), .mentioned = true};
        own->required = true;
    }
    tks_objects_add(c, out, object);
}

tks_set *tks_set_of_constants(tks_schema_ctx *c, const tks_json *values, uint32_t count) {
    tks_set *set = TKS_NEW(c->scope, tks_set, 1);
    tks_bytes_vec strings = {0};
    tks_bytes_vec numbers = {0};
    for (const tks_json *value = values; value < values + count; value++) {
        switch (value->kind) {
        case TKS_JSON_STRING:
            TKS_ROOM(c->scope, strings, strings.count ? 1 : count);
            strings.items[strings.count++] = tks_json_text(value);
            break;
        case TKS_JSON_NUMBER:
            TKS_PUSH(
                c->scope, numbers,
                tks_literal_of_number(c->scope, tks_decimal_parse(c->scope, tks_json_text(value))));
            break;
        case TKS_JSON_ARRAY:
            add_array(c, &set->of[TKS_JSON_ARRAY], value);
            break;
        case TKS_JSON_OBJECT:
            add_object(c, &set->of[TKS_JSON_OBJECT], value);
            break;
        default:
            set->of[value->kind] = c->any->set->of[value->kind];
        }
    }
    tks_lists_add(c, &set->of[TKS_JSON_STRING], strings, false);
    tks_lists_add(c, &set->of[TKS_JSON_NUMBER], numbers, false);
    return set;
}
