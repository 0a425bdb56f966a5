/* The decision diagram of an object's conditions (see tks_diagram_record), while it is a plan.
 *
 * It has a *level* for each key that a condition tests. A node there has one edge for "the key is
 * absent", and one for each class of the key's values. An object fits if its path reaches the end.
 */
#ifndef TKS_COMPILE_SCHEMA_PLAN_DIAGRAM_H
#define TKS_COMPILE_SCHEMA_PLAN_DIAGRAM_H

#include "compile/schema/plan/plan.h"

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

#endif
