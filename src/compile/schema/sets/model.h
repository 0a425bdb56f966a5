/* What a schema means: a set of JSON values.
 *
 * A *set* has some shapes for each JSON type, and is their union. A *shape* is a conjunction
 * of simple constraints, such as "strings of 1 to 8 letters" or "objects with the key x". It names
 * its members and items by *formulas*: subschemas joined by AND and NOT. A formula is *expanded*
 * into a set only when asked for, and one level deep, so recursive schemas stay finite.
 *
 * This header serves all of sets/, with a section for each file. They call one another, as values
 * nest: set.c works type by type, and the files for arrays and objects combine formulas. */
#ifndef TKS_COMPILE_SCHEMA_SETS_MODEL_H
#define TKS_COMPILE_SCHEMA_SETS_MODEL_H

#include "base/text.h"
#include "compile/schema/document.h"
#include "compile/schema/style.h"
#include "grammar/language_cache.h"

typedef struct tks_formula tks_formula;
typedef TKS_VEC(tks_formula *) tks_formulas;
typedef struct tks_any_shape tks_any_shape;
typedef TKS_VEC(const tks_any_shape *) tks_shapes;

/* A value's *type* is its tks_json_kind, so false and true are two. */
#define TKS_TYPE_COUNT (TKS_JSON_OBJECT + 1)
#define TKS_ALL_TYPES ((1U << TKS_TYPE_COUNT) - 1)

/* The keyword that an error names, and that `lenient` would drop. */
typedef struct tks_error_site {
    const tks_json *keyword;
    const tks_json_source *source;
} tks_error_site;

/* A set of strings: those that an automaton accepts, and whose length is within bounds. */
typedef struct tks_text_set {
    const tks_cached_language *cached; /* NULL for any; its own length bounds do not count */
    uint32_t min, max;
} tks_text_set;

#define TKS_ALL_TEXTS ((tks_text_set){NULL, 0, TKS_UNBOUNDED})
#define TKS_NO_TEXTS ((tks_text_set){NULL, 1, 0})

/* Some formats are approximated, so a string shape has two languages: a subset of its strings,
 * which is generated, and a superset, which a `not` excludes. Mostly they are equal. */
typedef struct tks_string_shape {
    tks_text_set subset, superset;
    tks_error_site min_site; /* the keyword that gave subset.min, if that is known */
} tks_string_shape;

/* Between `min` and `max` of the items from index `from` on fit `value`. */
typedef struct tks_contains {
    tks_formula *value;
    uint32_t from, min, max;
    bool evaluates; /* as unevaluatedItems sees it */
    tks_error_site site;
} tks_contains;

typedef struct tks_array_shape {
    tks_formula **items; /* for each place in the prefix, and then for the rest */
    TKS_VEC(tks_contains) contains;
    uint32_t prefix_count, min, max;
    uint32_t evaluated;             /* how many leading items, as unevaluatedItems sees it */
    tks_error_site unique, repeats; /* where set: no two items are equal; some two are */
} tks_array_shape;

/* What holds for a key's value. */
typedef struct tks_key_info {
    tks_formula *value;
    bool mentioned; /* a keyword names or matches the key, so the option `closed` allows it */
    bool evaluated; /* as unevaluatedProperties sees it */
} tks_key_info;

typedef struct tks_property {
    tks_bytes name;
    uint32_t hash;
    bool required;
    bool always_required; /* by `required`, and not through a condition or a negation */
    bool ordered;         /* it comes from `properties`, in the order of its object's list */
    tks_key_info info;
} tks_property;

/* What holds for the undeclared keys among `keys`. */
typedef struct tks_key_rule {
    tks_text_set keys;
    tks_key_info info;
} tks_key_rule;
typedef TKS_VEC(tks_key_rule) tks_key_rules;

/* The object has some key among `keys`, other than those of `excluded`, whose value fits `value`.
 * This is the negation of a rule, as in {"not": {"additionalProperties": false}}. */
typedef struct tks_key_requirement {
    tks_text_set keys;
    const struct tks_object_shape *excluded;
    tks_formula *value;
    tks_error_site site;
} tks_key_requirement;

/* The object also fits one of these shapes, which have only properties: see conditions.c. */
typedef struct tks_condition {
    tks_shapes alternatives;
    tks_error_site site;
} tks_condition;

/* The rules cover all keys that are not properties, and rules that overlap have equal constraints.
 * Every key that a requirement excludes, or that a condition names, is a property. */
typedef struct tks_object_shape {
    TKS_VEC(tks_property) properties;
    tks_key_rules rules;
    TKS_VEC(tks_key_requirement) requirements;
    TKS_VEC(tks_condition) conditions;
    uint32_t min, max;
    tks_error_site min_site;
    tks_error_site partial; /* where set, the rules leave out some valid keys */
} tks_object_shape;

struct tks_any_shape {
    bool full;      /* every value of its type, with nothing evaluated */
    bool uncertain; /* its literals lie between a subset and its superset, so are not generated */
    /* A *list* of strings or numbers, sorted as bytes. Beside it, only number.integer counts. */
    tks_bytes_vec literals;
    union {
        tks_string_shape string;
        tks_number_set number;
        tks_array_shape array;
        tks_object_shape object;
    };
};

typedef struct tks_set {
    tks_shapes of[TKS_TYPE_COUNT];
    struct tks_plan *plan; /* see plan.h */
    bool loose;            /* `lenient` dropped a keyword of it, so it may hold too much */
} tks_set;

typedef enum tks_formula_kind {
    TKS_FORMULA_SCHEMA,
    TKS_FORMULA_CONSTANT,
    TKS_FORMULA_AND,
    TKS_FORMULA_NOT
} tks_formula_kind;

struct tks_formula {
    tks_formula_kind kind;
    bool annotated; /* the set must say what is evaluated, for an unevaluated* keyword */
    bool expanding;
    bool probed, known_empty; /* see tks_known_empty */
    tks_formulas operands;    /* of an AND */
    tks_formula *negation;
    tks_schema_place place;
    tks_error_site site; /* the keyword that made it */
    tks_set *set;        /* once it is expanded */
};

/* The state of one attempt to compile a schema, which every stage takes as `c`. */
typedef struct tks_schema_ctx tks_schema_ctx;
struct tks_schema_ctx {
    tks_scope *scope;
    tks_builder *builder;
    const tks_grammar_options *options;
    tks_registry registry;
    tks_set *(*read_schema)(tks_schema_ctx *c, tks_schema_place place, bool annotated);
    const tks_map *dropped; /* the keywords that `lenient` has dropped, by address */
    tks_error_site site;    /* where an error would be reported now */
    tks_map formulas;       /* each only once */
    tks_formula *any, *none;
    const tks_any_shape *full[TKS_TYPE_COUNT];
    tks_set *plain[TKS_ALL_TYPES + 1]; /* for each choice of types, their full shapes */
    tks_set *integers;
    const tks_cached_language *any_text;
    tks_map pattern_sites;  /* by serial, for patterns that have no automaton */
    tks_formulas expanding; /* outermost first */
    uint32_t probe_depth;
    tks_spelling spelling;
    bool has_products; /* shapes were multiplied that could be kept as conditions */
    bool has_too_many; /* some value has passed max_alternatives, if only in a probe */
    /* If conditions are kept (see conditions.c): the names whose values none may test. */
    const tks_map *untested_keys;
    TKS_VEC(struct tks_plan *) plans;
    uint32_t most_needed; /* by any array: see tks_array_plan */
    /* For the plans that are asked for next. */
    tks_syntax_level level;
    bool compares;
    tks_bytes tested_key; /* whose classes of values they are, or are inside */
    /* Made by writable.c when first needed. */
    const struct tks_ban *bans[2];          /* on any string, and on a raw one */
    const tks_cached_language *any_raw_key; /* unless the style has a key_pattern */
};

/* Fails at a keyword other than the current one. */
#define TKS_FAIL_AT_KEYWORD(c, keyword, ...)                                                       \
    ((c)->site = (keyword), tks_fail((c)->scope, __VA_ARGS__))

static inline void *tks_copy_with_room(tks_scope *scope, const void *items, size_t count,
                                       size_t capacity, size_t size) {
    void *copy = tks_reserve(scope, capacity, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

/* Shapes share their vectors, so one is copied before it changes, with room for `extra` items. */
#define TKS_UNSHARE(c, vec, extra)                                                                 \
    ((vec).capacity = (vec).count + (extra),                                                       \
     (vec).items = tks_copy_with_room((c)->scope, (vec).items, (vec).count, (vec).capacity,        \
                                      sizeof *(vec).items))

/* ---- formula.c ---- */

void tks_formulas_init(tks_schema_ctx *c);
tks_formula *tks_formula_at(tks_schema_ctx *c, tks_schema_place place, bool annotated);
tks_formula *tks_formula_constant(tks_schema_ctx *c, const tks_json *value);
tks_formula *tks_formula_and(tks_schema_ctx *c, tks_formula *a, tks_formula *b);
tks_formula *tks_formula_not(tks_schema_ctx *c, tks_formula *formula);
tks_set *tks_expand(tks_schema_ctx *c, tks_formula *formula);

/* Whether a *probe*, which looks only a few levels deep, shows that no value fits. It may miss an
 * empty set; planning does not. */
bool tks_known_empty(tks_schema_ctx *c, tks_formula *formula);

/* `a` AND NOT `b`. */
static inline tks_formula *tks_formula_without(tks_schema_ctx *c, tks_formula *a, tks_formula *b) {
    return tks_formula_and(c, a, tks_formula_not(c, b));
}

static inline bool tks_may_overlap(tks_schema_ctx *c, tks_formula *a, tks_formula *b) {
    return !tks_known_empty(c, tks_formula_and(c, a, b));
}

/* ---- set.c. Sets and shapes do not change once returned. In an intersection, the properties of
 * `a` come first. ---- */

/* All values of the types in the mask. */
tks_set *tks_set_plain(tks_schema_ctx *c, unsigned types);

/* Replaces `*set` with a copy that has no shapes of that type, and returns where to add some. */
tks_shapes *tks_set_clear(tks_schema_ctx *c, tks_set **set, tks_json_kind type);

tks_set *tks_set_loosen(tks_schema_ctx *c, const tks_set *set);
tks_set *tks_set_intersect(tks_schema_ctx *c, tks_set *a, tks_set *b);
tks_set *tks_set_subtract(tks_schema_ctx *c, tks_set *a, const tks_set *b);
tks_set *tks_set_union(tks_schema_ctx *c, tks_set *const *sets, size_t count, bool annotated);
tks_shapes tks_shapes_subtract(tks_schema_ctx *c, tks_json_kind type, tks_shapes a, tks_shapes b);
void tks_shapes_intersect_pair(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *a,
                               const tks_any_shape *b, tks_shapes *out);
void tks_shapes_add(tks_schema_ctx *c, tks_shapes *shapes, const tks_any_shape *shape);
void tks_shapes_add_new(tks_schema_ctx *c, tks_shapes *shapes, const tks_any_shape *model);
_Noreturn void tks_fail_too_many_shapes(tks_schema_ctx *c);
bool tks_shape_known_empty(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *shape);

/* Each type's file has one of these, which appends the shapes of `a` less `b` to `out`. Only `b`
 * may be a list. The file's `add` appends one shape, unless that is plainly empty. */
typedef void tks_subtraction(tks_schema_ctx *c, const tks_any_shape *a, const tks_any_shape *b,
                             tks_shapes *out);

/* ---- strings.c ---- */

tks_subtraction tks_strings_subtract;
tks_string_shape tks_string_intersection(tks_schema_ctx *c, tks_string_shape a, tks_string_shape b);
void tks_strings_add(tks_schema_ctx *c, tks_shapes *out, tks_string_shape shape);

/* The strings that match the current keyword's pattern. If it is too large for one automaton, it
 * gets none for now, as it may be split (plan/string.c). */
tks_text_set tks_texts_matching(tks_schema_ctx *c, tks_bytes pattern);

/* For such a pattern, the keyword that has it. */
tks_error_site tks_pattern_site(const tks_schema_ctx *c, const tks_cached_language *cached);

/* These make its automaton after all, or fail at that keyword. A matcher is exact on the second's
 * language. */
tks_language tks_texts_language(tks_schema_ctx *c, tks_text_set texts);
tks_language tks_exact_language(tks_schema_ctx *c, tks_text_set texts);

tks_text_set tks_texts_of(const tks_cached_language *cached);
tks_text_set tks_texts_except(tks_schema_ctx *c, const tks_bytes *literals, size_t count);
tks_text_set tks_texts_intersect(tks_schema_ctx *c, tks_text_set a, tks_text_set b);
/* The complement is the union of these three, which are disjoint and may be empty. */
void tks_texts_complement(tks_schema_ctx *c, tks_text_set texts, tks_text_set parts[3]);
bool tks_texts_are_empty(tks_schema_ctx *c, tks_text_set texts);
bool tks_texts_contain(tks_schema_ctx *c, tks_text_set texts, tks_bytes text);

static inline bool tks_texts_equal(tks_text_set a, tks_text_set b) {
    return a.cached == b.cached && a.min == b.min && a.max == b.max;
}

/* ---- numbers.c ---- */

tks_subtraction tks_numbers_subtract;
tks_number_set tks_number_intersection(tks_schema_ctx *c, tks_number_set a, tks_number_set b);
void tks_numbers_add(tks_schema_ctx *c, tks_shapes *out, tks_number_set set);
bool tks_numbers_contain(tks_schema_ctx *c, const tks_number_set *set, tks_bytes literal);

/* In a list, a number is its digits, exponent and sign, so that each range need not parse it. */
tks_bytes tks_literal_of_number(tks_scope *scope, tks_decimal number);
tks_decimal tks_number_of_literal(tks_bytes literal);

/* ---- arrays.c ---- */

tks_subtraction tks_arrays_subtract;
tks_array_shape tks_array_intersection(tks_schema_ctx *c, tks_array_shape a, tks_array_shape b);
void tks_arrays_add(tks_schema_ctx *c, tks_shapes *out, tks_array_shape shape);
bool tks_array_known_empty(tks_schema_ctx *c, const tks_array_shape *array);

/* Gives the array `items` of its own, with a prefix of at least that many places. */
void tks_array_unshare(tks_schema_ctx *c, tks_array_shape *array, uint32_t prefix_count);

static inline tks_formula *tks_array_item(const tks_array_shape *array, uint32_t index) {
    return array->items[tks_min(index, array->prefix_count)];
}

/* ---- objects.c ---- */

tks_subtraction tks_objects_subtract;
tks_object_shape tks_object_intersection(tks_schema_ctx *c, const tks_object_shape *a,
                                         const tks_object_shape *b);
void tks_objects_add(tks_schema_ctx *c, tks_shapes *out, tks_object_shape shape);
bool tks_object_known_empty(tks_schema_ctx *c, const tks_object_shape *object);

/* The name with its hash, to look a property up by. */
tks_property tks_property_named(tks_schema_ctx *c, tks_bytes name);

/* NULL if the object does not declare a key of that property's name. */
tks_property *tks_object_find(tks_schema_ctx *c, const tks_object_shape *object,
                              const tks_property *like);

/* The object's own property of that name, or else one made from its rules. */
tks_property tks_object_lookup(tks_schema_ctx *c, const tks_object_shape *object,
                               const tks_property *like);

/* The same, added if it is new to the object, whose properties are not shared. */
tks_property *tks_object_declare(tks_schema_ctx *c, tks_object_shape *object, tks_bytes name);

/* The object with that property in place of its own of that name. */
tks_object_shape tks_object_with(tks_schema_ctx *c, tks_object_shape object, tks_property property);

/* Replaces the rules with some that constrain the keys in `keys`, and no others. */
void tks_object_set_rule(tks_schema_ctx *c, tks_object_shape *object, tks_text_set keys,
                         tks_key_info info);

/* Whether the property's name is among those that could meet the requirement. */
bool tks_name_can_meet(tks_schema_ctx *c, const tks_key_requirement *requirement,
                       const tks_property *property);

/* ---- conditions.c ---- */

bool tks_can_be_condition(const tks_schema_ctx *c, tks_shapes objects);

/* The intersection of the two unions, with as many shapes as `objects` at most. */
tks_shapes tks_objects_with_condition(tks_schema_ctx *c, tks_shapes objects,
                                      tks_shapes alternatives, bool keys_first);

/* Applies unevaluatedProperties (with `evaluated`) or the option `closed` to the keys that only
 * some alternatives of a condition evaluate or mention. Such a key must fit `value`, unless one of
 * those alternatives holds. */
tks_object_shape tks_object_limit_uncovered(tks_schema_ctx *c, tks_object_shape object,
                                            bool evaluated, tks_formula *value);

/* ---- constant.c ---- */

tks_set *tks_set_of_constants(tks_schema_ctx *c, const tks_json *values, uint32_t count);
int tks_compare_texts(const void *a, const void *b); /* of two tks_bytes, for sorting */

/* Sorts the literals in place, and adds them as a list if there are any. */
void tks_lists_add(tks_schema_ctx *c, tks_shapes *out, tks_bytes_vec literals, bool integer);

/* Adds those of the list's literals that are inside `other`, or else those outside it. */
void tks_lists_filter(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *list,
                      const tks_any_shape *other, bool inside, tks_shapes *out);

/* For a shape of strings or numbers. It looks at a subset, and not at its superset. */
bool tks_shape_contains(tks_schema_ctx *c, tks_json_kind type, const tks_any_shape *shape,
                        tks_bytes literal);

#endif
