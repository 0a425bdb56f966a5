/* Plans: sets in the terms that the machine runs, with exact knowledge of which have a value.
 *
 * Planning expands every formula that the root can reach, so that anything unsupported is refused
 * before the first token. Start at tks_plan_all, in plan.c. This header has a section for each
 * file. */
#ifndef TKS_COMPILE_SCHEMA_PLAN_PLAN_H
#define TKS_COMPILE_SCHEMA_PLAN_PLAN_H

#include "compile/schema/sets/model.h"

typedef struct tks_plan tks_plan;
typedef struct tks_diagram tks_diagram;

/* A number of values, with TKS_UNBOUNDED for more than any text could hold. */
typedef struct tks_count {
    uint32_t count;
    bool inexact; /* there may be more */
} tks_count;

typedef struct tks_planned_key {
    tks_bytes name;
    tks_formula *formula; /* of its value */
    tks_plan *value;
    uint32_t level; /* 1 more than its index in the diagram, or 0 */
    bool required;
    bool floating; /* it may come in any order */
} tks_planned_key;

/* Undeclared keys, of an exact language that is not empty. */
typedef struct tks_planned_rule {
    tks_language keys;
    tks_plan *value;
    uint32_t available; /* their number, or TKS_UNBOUNDED if they need not be distinct */
} tks_planned_rule;

typedef struct tks_object_plan {
    const tks_any_shape *shape;
    tks_planned_key *keys;
    TKS_VEC(tks_planned_rule) rules, extras; /* each of the latter needs a key of its own */
    tks_diagram *diagram;
    uint32_t key_count, required_count; /* of `keys` */
    uint32_t min, max, flags;
} tks_object_plan;

/* The items at one index: those that count towards `contains` (`hit`), and the others. NULL where
 * there are none. */
typedef struct tks_planned_slot {
    tks_plan *miss, *hit;
    /* In an array with states, the slot is a class of items. */
    const bool *fits;   /* each prefix item, and the rest */
    const bool *hits;   /* each `contains` */
    uint32_t available; /* its values when the states were made, or TKS_UNBOUNDED for enough */
} tks_planned_slot;

typedef struct tks_array_plan {
    const tks_any_shape *shape;
    tks_planned_slot *slots;        /* one more than the record's prefix_count */
    const tks_array_shape *counted; /* NULL unless it has states: what they count */
    tks_words states;               /* as in the program */
    tks_array_record record;
    tks_error_site site;
    uint32_t needed; /* see tks_array_record: the most for any slot */
    bool distinct;   /* its items are scalars that differ, and not compared values */
} tks_array_plan;

/* A string has one part, unless its pattern is too large for one automaton. */
typedef struct tks_string_plan {
    tks_text_set texts;
    TKS_VEC(tks_language) parts; /* in order; exact, and not empty */
} tks_string_plan;

/* The roles that a value can have in a text. A plan gets a record for each that it has. */
typedef enum tks_value_role {
    TKS_ROLE_NESTED,
    TKS_ROLE_ROOT,
    TKS_ROLE_DISTINCT, /* a scalar that must differ from the array's other items, by its text */
    TKS_ROLE_COMPARED, /* within an item that must differ from the others: see machine/identity.h */
    TKS_ROLE_COUNT
} tks_value_role;

struct tks_plan {
    tks_set *set; /* once it is filled in, only what can be written at the level */
    tks_syntax_level level;
    bool compared;     /* see machine/identity.h */
    tks_plan *sibling; /* for the same values, at another level or compared otherwise */
    tks_error_site site;
    tks_bytes tested_key; /* the context's, when the plan was asked for */
    TKS_VEC(tks_string_plan) strings;
    TKS_VEC(tks_object_plan) objects;
    TKS_VEC(tks_array_plan) arrays;
    bool has_value, has_split_string;
    /* For a compared plan: its values, as far as any array needs to know, and its scalars. */
    tks_count values, scalars;
    uint32_t records[TKS_ROLE_COUNT];
};

typedef struct tks_value_class {
    tks_formula *values;
    bool *passes; /* for each test, whether all of them do or none */
} tks_value_class;

typedef TKS_VEC(tks_value_class) tks_value_classes;

static inline bool tks_has_value(const tks_plan *plan) {
    return plan && plan->has_value;
}

/* The most undeclared keys that one rule allows, or 0 if the object takes none. */
static inline uint32_t tks_available_keys(const tks_object_plan *object) {
    uint32_t most = 0;
    for (uint32_t i = 0; i < object->rules.count; i++)
        if (object->rules.items[i].value->has_value)
            most = tks_max(most, object->rules.items[i].available);
    return most;
}

/* ---- plan.c ---- */

/* Plans all that `root` reaches. Only objects and arrays that have a value are left in plans. */
tks_plan *tks_plan_all(tks_schema_ctx *c, tks_formula *root);

/* For a planned formula that no value fits: the innermost schema in it that is the cause. */
tks_schema_place tks_find_empty_part(tks_formula *formula);

/* Takes the object with no members out of a plan of objects, and says whether it had that. */
bool tks_drop_empty_object(tks_schema_ctx *c, tks_plan *plan);

/* The formula's plan, which is filled in later if it is new. */
tks_plan *tks_plan_for(tks_schema_ctx *c, tks_formula *formula);

/* ---- writable.c ---- */

/* The set without its uncertain lists, and the values that cannot be written at that level. */
tks_set *tks_writable_values(tks_schema_ctx *c, tks_set *set, tks_syntax_level level);

/* Those of the strings that can be written raw. They have an automaton. */
tks_text_set tks_raw_texts(tks_schema_ctx *c, tks_text_set texts);

/* The same for the keys of an object at that level: undeclared ones, and a declared one. */
tks_text_set tks_writable_keys(tks_schema_ctx *c, tks_text_set keys, tks_syntax_level level);
bool tks_can_write_key(tks_schema_ctx *c, tks_bytes key, tks_syntax_level level);

/* Whether any of the strings may hold the code point. */
bool tks_texts_may_hold(tks_schema_ctx *c, tks_text_set texts, uint32_t code_point);

/* ---- string.c, object.c and array.c ---- */

void tks_plan_string(tks_schema_ctx *c, tks_plan *plan, const tks_string_shape *shape);
void tks_plan_object(tks_schema_ctx *c, tks_plan *plan, const tks_any_shape *shape);
void tks_plan_array(tks_schema_ctx *c, tks_plan *plan, const tks_any_shape *given);

/* These go by what is known so far of the plans of the members and items. */
bool tks_object_has_value(tks_schema_ctx *c, tks_object_plan *object);
bool tks_array_has_value(tks_schema_ctx *c, tks_array_plan *array);

/* For when those plans are final. */
void tks_drop_impossible_objects(tks_schema_ctx *c, tks_plan *plan);
void tks_drop_impossible_arrays(tks_schema_ctx *c, tks_plan *plan);

/* ---- diagram.c ---- */

/* What one alternative of a condition asks of one key. */
typedef struct tks_key_test {
    uint32_t condition, alternative; /* the latter counts through all the conditions */
    const tks_property *property;
    uint32_t formula; /* the index of its value's, among the `passes` of a class */
    bool is_last;     /* of the alternative's tests, by level */
} tks_key_test;

typedef struct tks_planned_level {
    uint32_t key;                /* its index among the object's */
    TKS_VEC(tks_key_test) tests; /* in order of alternative */
    TKS_VEC(tks_plan *) classes;
    const tks_value_class *results; /* of the tests, for each class */
    uint32_t first_node, node_count;
    tks_words edges;
} tks_planned_level;

/* How many keys of the diagram there may be. */
typedef struct tks_key_counts {
    uint32_t least, most;
    bool has_others; /* undeclared keys can take up some of `most` */
} tks_key_counts;

/* The decision diagram of an object's conditions (see tks_diagram_record). It has a *level* for
 * each key that a condition tests. A node there has one edge for "the key is absent", and one for
 * each class of the key's values. An object fits if its path reaches the end. */
struct tks_diagram {
    TKS_VEC(tks_planned_level) levels;
    uint32_t tested_count;        /* the later levels are there only to be counted */
    tks_words first_alternatives; /* of each condition, and then their number */
    tks_error_site site;
    /* The nodes are made once it is known whether the object takes undeclared keys. */
    tks_key_counts counts;
    tks_words roots;
    uint32_t node_count, edge_count;
};

/* `keys` are the shape's properties. NULL if every condition always holds. */
tks_diagram *tks_plan_diagram(tks_schema_ctx *c, const tks_object_shape *shape,
                              const tks_planned_key *keys);

/* The ways to choose the diagram's keys and their values. It first makes the nodes for the object
 * as it now stands, unless they are made already. */
tks_count tks_count_paths(tks_schema_ctx *c, tks_object_plan *object);

/* ---- array_states.c ---- */

/* Gives the plan a slot for each class of the shape's items, if there is any. */
void tks_plan_array_states(tks_schema_ctx *c, tks_array_plan *array, tks_array_shape shape);

/* Makes the states for the classes as they now stand, and says whether the array has a value. */
bool tks_build_array_states(tks_schema_ctx *c, tks_array_plan *array);

/* value_classes.c: divides the values by which tests they pass. A class may turn out empty. */
tks_value_classes tks_classify_values(tks_schema_ctx *c, tks_formula *values,
                                      tks_formula *const *tests, uint32_t test_count);

/* ---- count_texts.c ---- */

/* How many texts a language has, or TKS_UNBOUNDED if more than any text could hold. */
uint32_t tks_count_texts(tks_scope *scope, tks_language language);

/* The texts of an exact language that has `count` of them. */
tks_bytes *tks_list_texts(tks_scope *scope, tks_language language, uint32_t count);

/* ---- count_values.c ---- */

tks_count tks_count_scalars(tks_schema_ctx *c, const tks_set *set);

/* Counts the values of a plan that has some, and says whether its count has changed. */
bool tks_count_values(tks_schema_ctx *c, tks_plan *plan);

static inline tks_count tks_count_of(const tks_plan *plan) {
    return tks_has_value(plan) ? (tks_count){tks_max(plan->values.count, 1), plan->values.inexact}
                               : (tks_count){0, false};
}

static inline tks_count tks_count_capped(uint64_t count, bool inexact) {
    return (tks_count){tks_saturate(count), count && inexact};
}

static inline tks_count tks_count_add(tks_count a, tks_count b) {
    return tks_count_capped((uint64_t)a.count + b.count, a.inexact || b.inexact);
}

static inline tks_count tks_count_multiply(tks_count a, tks_count b) {
    return tks_count_capped((uint64_t)a.count * b.count, a.inexact || b.inexact);
}

#endif
