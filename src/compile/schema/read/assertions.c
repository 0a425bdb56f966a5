/* The keywords that constrain the values of one type, and `type` itself. */
#include "compile/schema/read/keywords.h"
#include "regex/regex.h"

static bool take_flag(const tks_keywords *k, tks_keyword keyword) {
    const tks_json *value = tks_take_kind(k, keyword, TKS_JSON_TRUE);
    return value && value->kind == TKS_JSON_TRUE;
}

/* A count too large for a word is TKS_UNBOUNDED if `absent` is, and else refused. */
static uint32_t take_count(const tks_keywords *k, tks_keyword keyword, uint32_t absent) {
    const tks_json *value = tks_take(k, keyword);
    if (!value)
        return absent;
    uint32_t count = tks_json_count(TKS_AT_KEYWORD(k->ctx), value);
    if (count > INT32_MAX && absent != TKS_UNBOUNDED)
        tks_fail(k->ctx->scope, TKS_ERROR_LIMIT, "it is past the limit of %d", INT32_MAX);
    return count;
}

/* `side` is 1 for the low bound, else -1. A boolean `exclusive` is draft 4's way. */
static tks_bound read_bound(const tks_keywords *k, tks_keyword inclusive, tks_keyword exclusive,
                            int side) {
    tks_scope *scope = k->ctx->scope;
    tks_bound bound = {0};
    const tks_json *value = tks_take_kind(k, inclusive, TKS_JSON_NUMBER);
    if (value)
        bound = (tks_bound){TKS_BOUND_CLOSED, tks_decimal_parse(scope, tks_json_text(value))};
    const tks_json *strict = tks_take(k, exclusive);
    if (strict && strict->kind == TKS_JSON_NUMBER) {
        tks_decimal limit = tks_decimal_parse(scope, tks_json_text(strict));
        if (!value || side * tks_decimal_compare(limit, bound.value) >= 0)
            bound = (tks_bound){TKS_BOUND_OPEN, limit};
    } else if (take_flag(k, exclusive) && value) {
        bound.kind = TKS_BOUND_OPEN;
    }
    return bound;
}

static void read_numbers(const tks_keywords *k, tks_shapes *out, bool integer) {
    tks_schema_ctx *c = k->ctx;
    tks_number_set set = {.integer = integer};
    set.low = read_bound(k, TKS_KW_MINIMUM, TKS_KW_EXCLUSIVE_MINIMUM, 1);
    set.high = read_bound(k, TKS_KW_MAXIMUM, TKS_KW_EXCLUSIVE_MAXIMUM, -1);
    const tks_json *step = tks_take_kind(k, TKS_KW_MULTIPLE_OF, TKS_JSON_NUMBER);
    if (step) {
        tks_divisor divisor = {tks_decimal_parse(c->scope, tks_json_text(step)), true};
        if (divisor.step.negative || !divisor.step.count)
            tks_fail(c->scope, TKS_ERROR_SYNTAX, "expected a number above 0");
        set.divisors = tks_clone(c->scope, &divisor, 1, sizeof divisor);
        set.divisor_count = 1;
    }
    tks_numbers_add(c, out, set);
}

static void read_strings(const tks_keywords *k, tks_shapes *out) {
    tks_schema_ctx *c = k->ctx;
    uint32_t min = take_count(k, TKS_KW_MIN_LENGTH, 0);
    tks_error_site min_site = min ? c->site : (tks_error_site){0};
    tks_text_set texts = {NULL, min, take_count(k, TKS_KW_MAX_LENGTH, TKS_UNBOUNDED)};
    const tks_json *pattern = tks_take_kind(k, TKS_KW_PATTERN, TKS_JSON_STRING);
    if (pattern)
        texts = tks_texts_intersect(c, texts, tks_texts_matching(c, tks_json_text(pattern)));
    tks_string_shape shape = {texts, texts, texts.min > min ? c->site : min_site};
    const tks_json *format = tks_take_kind(k, TKS_KW_FORMAT, TKS_JSON_STRING);
    tks_format_support support =
        format ? tks_format_support_of(tks_json_text(format)) : TKS_FORMAT_UNKNOWN;
    if (support != TKS_FORMAT_UNKNOWN)
        shape.subset = shape.superset = tks_texts_intersect(
            c, texts, tks_texts_of(tks_cached_format(c->builder, tks_json_text(format), false)));
    if (support == TKS_FORMAT_SUBSET)
        shape.superset = tks_texts_intersect(
            c, texts, tks_texts_of(tks_cached_format(c->builder, tks_json_text(format), true)));
    tks_strings_add(c, out, shape);
}

static void read_items(const tks_keywords *k, tks_array_shape *array) {
    const tks_json *items = tks_take(k, TKS_KW_ITEMS);
    bool older_tuple = items && items->kind == TKS_JSON_ARRAY;
    if (older_tuple && tks_has(k, TKS_KW_PREFIX_ITEMS))
        tks_fail(k->ctx->scope, TKS_ERROR_SYNTAX,
                 "expected a schema beside prefixItems, but found an array");
    const tks_json *tuple =
        older_tuple ? items : tks_take_kind(k, TKS_KW_PREFIX_ITEMS, TKS_JSON_ARRAY);
    array->evaluated = tuple ? tuple->count : 0;
    tks_array_unshare(k->ctx, array, array->evaluated);
    for (uint32_t i = 0; i < array->prefix_count; i++)
        array->items[i] = tks_subschema(k, &tuple->items[i], false);
    const tks_json *rest = tks_take(k, older_tuple ? TKS_KW_ADDITIONAL_ITEMS : TKS_KW_ITEMS);
    if (rest) {
        array->items[array->prefix_count] = tks_subschema(k, rest, false);
        array->evaluated = TKS_UNBOUNDED;
    }
}

static void read_arrays(const tks_keywords *k, tks_shapes *out) {
    tks_schema_ctx *c = k->ctx;
    tks_array_shape array = {.items = &c->any, .min = take_count(k, TKS_KW_MIN_ITEMS, 0)};
    array.max = take_count(k, TKS_KW_MAX_ITEMS, TKS_UNBOUNDED);
    read_items(k, &array);
    if (take_flag(k, TKS_KW_UNIQUE_ITEMS))
        array.unique = c->site;
    if (tks_has(k, TKS_KW_CONTAINS)) {
        tks_contains contains = {.evaluates = k->place.resource->draft != TKS_DRAFT_2019};
        contains.min = take_count(k, TKS_KW_MIN_CONTAINS, 1);
        contains.max = take_count(k, TKS_KW_MAX_CONTAINS, TKS_UNBOUNDED);
        contains.value = tks_subschema(k, tks_take(k, TKS_KW_CONTAINS), false);
        contains.site = c->site;
        TKS_PUSH(c->scope, array.contains, contains);
    }
    tks_arrays_add(c, out, array);
}

static tks_key_info evaluated_by(const tks_keywords *k, const tks_json *schema) {
    return (tks_key_info){tks_subschema(k, schema, false), true, true};
}

static void read_properties(const tks_keywords *k, tks_object_shape *object) {
    const tks_json *declared = tks_take_kind(k, TKS_KW_PROPERTIES, TKS_JSON_OBJECT);
    if (!declared)
        return;
    TKS_UNSHARE(k->ctx, object->properties, declared->count);
    for (uint32_t i = 0; i < declared->count; i++) {
        const tks_json *member = &declared->items[i];
        tks_property *own = tks_object_declare(k->ctx, object, tks_json_key(member));
        own->info = evaluated_by(k, member);
        own->required = tks_json_get_if(member, "required", TKS_JSON_TRUE); /* as in draft 3 */
        own->always_required = own->required;
        own->ordered = true;
    }
}

static tks_object_shape read_patterns(const tks_keywords *k, tks_object_shape object) {
    tks_schema_ctx *c = k->ctx;
    const tks_json *patterns = tks_take_kind(k, TKS_KW_PATTERN_PROPERTIES, TKS_JSON_OBJECT);
    for (uint32_t i = 0; patterns && i < patterns->count; i++) {
        const tks_json *member = &patterns->items[i];
        tks_object_shape matched = c->full[TKS_JSON_OBJECT]->object;
        tks_text_set keys = tks_texts_matching(c, tks_json_key(member));
        tks_object_set_rule(c, &matched, keys, evaluated_by(k, member));
        object = tks_object_intersection(c, &object, &matched);
    }
    return object;
}

static void read_additional(const tks_keywords *k, tks_object_shape *object) {
    const tks_json *schema = tks_take(k, TKS_KW_ADDITIONAL_PROPERTIES);
    if (!schema)
        return;
    if (k->dropped >> TKS_KW_PATTERN_PROPERTIES & 1 || k->dropped >> TKS_KW_PROPERTIES & 1)
        tks_fail_after_drop(k);
    TKS_UNSHARE(k->ctx, object->rules, 0);
    for (uint32_t i = 0; i < object->rules.count; i++)
        if (!object->rules.items[i].info.evaluated)
            object->rules.items[i].info = evaluated_by(k, schema);
}

/* The objects whose keys are all among these strings. */
static tks_object_shape objects_keyed_by(tks_schema_ctx *c, tks_shapes names) {
    tks_object_shape object = {.max = TKS_UNBOUNDED};
    tks_key_info allowed = {.value = c->any, .mentioned = true};
    tks_shapes others = c->any->set->of[TKS_JSON_STRING];
    for (uint32_t i = 0; i < names.count; i++) {
        const tks_any_shape *shape = names.items[i];
        for (uint32_t j = 0; j < shape->literals.count && !shape->uncertain; j++) {
            tks_property property = tks_property_named(c, shape->literals.items[j]);
            property.info = allowed;
            if (i == 0 || !tks_object_find(c, &object, &property))
                TKS_PUSH(c->scope, object.properties, property);
        }
        tks_text_set keys = shape->string.subset;
        if (shape->literals.count ? shape->uncertain
                                  : !tks_texts_equal(keys, shape->string.superset))
            object.partial = c->site;
        if (shape->literals.count)
            continue;
        TKS_PUSH(c->scope, object.rules, (tks_key_rule){keys, allowed});
        tks_shapes generated = {0};
        tks_strings_add(c, &generated, (tks_string_shape){.subset = keys, .superset = keys});
        others = tks_shapes_subtract(c, TKS_JSON_STRING, others, generated);
    }
    for (uint32_t i = 0; i < others.count; i++)
        TKS_PUSH(c->scope, object.rules,
                 (tks_key_rule){others.items[i]->string.subset, {.value = c->none}});
    return object;
}

void tks_require(const tks_keywords *k, tks_object_shape *object, const tks_json *names,
                 bool always) {
    tks_expect_kind(k, names, TKS_JSON_ARRAY);
    for (uint32_t i = 0; i < names->count; i++) {
        tks_expect_kind(k, &names->items[i], TKS_JSON_STRING);
        tks_property *own = tks_object_declare(k->ctx, object, tks_json_text(&names->items[i]));
        own->required = own->info.mentioned = true;
        own->always_required |= always;
    }
}

static void read_objects(const tks_keywords *k, tks_set **set) {
    tks_schema_ctx *c = k->ctx;
    tks_shapes *out = tks_set_clear(c, set, TKS_JSON_OBJECT);
    tks_object_shape object = c->full[TKS_JSON_OBJECT]->object;
    read_properties(k, &object);
    object = read_patterns(k, object);
    read_additional(k, &object);
    const tks_json *value = tks_take(k, TKS_KW_PROPERTY_NAMES);
    if (value) {
        const tks_set *names = tks_expand(c, tks_subschema(k, value, false));
        tks_object_shape named = objects_keyed_by(c, names->of[TKS_JSON_STRING]);
        (*set)->loose = names->loose; /* unlike other subschemas, it is merged in at once */
        object = tks_object_intersection(c, &object, &named);
    }
    value = tks_take(k, TKS_KW_REQUIRED);
    if (value)
        tks_require(k, &object, value, true);
    object.min = take_count(k, TKS_KW_MIN_PROPERTIES, 0);
    object.min_site = c->site;
    object.max = take_count(k, TKS_KW_MAX_PROPERTIES, TKS_UNBOUNDED);
    tks_objects_add(c, out, object);
}

#define INTEGERS (1U << TKS_TYPE_COUNT)

static unsigned type_named(const tks_keywords *k, const tks_json *name) {
    static const struct {
        char name[8];
        unsigned types;
    } table[] = {{"string", 1U << TKS_JSON_STRING},
                 {"object", 1U << TKS_JSON_OBJECT},
                 {"integer", INTEGERS},
                 {"array", 1U << TKS_JSON_ARRAY},
                 {"number", 1U << TKS_JSON_NUMBER},
                 {"boolean", 1U << TKS_JSON_FALSE | 1U << TKS_JSON_TRUE},
                 {"null", 1U << TKS_JSON_NULL}};
    tks_bytes text = tks_json_string(TKS_AT_KEYWORD(k->ctx), name);
    for (size_t i = 0; i < TKS_COUNT_OF(table); i++)
        if (text.length && text.data[0] == table[i].name[0] && tks_bytes_is(text, table[i].name))
            return table[i].types;
    tks_fail(k->ctx->scope, TKS_ERROR_SYNTAX, "\"%.*s\" is not a type", TKS_SHOW(text));
}

static unsigned read_types(const tks_keywords *k) {
    const tks_json *type = tks_take(k, TKS_KW_TYPE);
    if (!type)
        return TKS_ALL_TYPES;
    unsigned types = 0;
    tks_json names = tks_json_as_list(type);
    for (uint32_t i = 0; i < names.count; i++)
        types |= type_named(k, &names.items[i]);
    const tks_json *nullable = tks_take(k, TKS_KW_NULLABLE);
    return nullable && nullable->kind == TKS_JSON_TRUE ? types | 1U << TKS_JSON_NULL : types;
}

/* Most schemas are a bare type, and those share their sets. */
tks_set *tks_read_assertions(const tks_keywords *k) {
    tks_schema_ctx *c = k->ctx;
    unsigned types = read_types(k);
    bool limits_numbers = tks_has_any(k, TKS_KW_MINIMUM, TKS_KW_MULTIPLE_OF);
    bool bare_integer = types == INTEGERS && !limits_numbers;
    if (bare_integer && c->integers)
        return c->integers;
    bool closes = c->options->closed && tks_has(k, TKS_KW_TYPE);
    tks_set *set = tks_set_plain(c, types & TKS_ALL_TYPES);
    bool has_numbers = set->of[TKS_JSON_NUMBER].count;
    if (has_numbers ? limits_numbers : types & INTEGERS)
        read_numbers(k, tks_set_clear(c, &set, TKS_JSON_NUMBER), !has_numbers);
    if (set->of[TKS_JSON_STRING].count && tks_has_any(k, TKS_KW_MIN_LENGTH, TKS_KW_FORMAT))
        read_strings(k, tks_set_clear(c, &set, TKS_JSON_STRING));
    if (set->of[TKS_JSON_ARRAY].count && tks_has_any(k, TKS_KW_ITEMS, TKS_KW_MAX_CONTAINS))
        read_arrays(k, tks_set_clear(c, &set, TKS_JSON_ARRAY));
    if (set->of[TKS_JSON_OBJECT].count &&
        (closes || tks_has_any(k, TKS_KW_PROPERTIES, TKS_KW_MAX_PROPERTIES)))
        read_objects(k, &set);
    if (bare_integer)
        c->integers = set;
    return set;
}
