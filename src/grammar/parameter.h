/* The parameter of a parametric rule: its conditions and updates, and the tables of a *loop*.
 *
 * A loop is a set of rules that call one another only at their ends, and whose parameter only grows
 * or only shrinks. A permutation of n items has 2^n values, too many for a rule each, so there the
 * parser keeps the value. A *place* is where one of the rules begins, and a *step* is one of its
 * alternatives: a condition, an item of text, and the next place with an update of the value. */
#ifndef TKS_GRAMMAR_PARAMETER_H
#define TKS_GRAMMAR_PARAMETER_H

#include "base/portable.h"

/* It may lie among the words of a program. */
typedef uint64_t TKS_ALIGNED(4) tks_parameter;

typedef enum tks_test_kind {
    TKS_TEST_VALUE,     /* the bits of `mask`, shifted down, are from `low` to `high` */
    TKS_TEST_BIT_COUNT, /* the number of them that are set is */
    TKS_TEST_BOTH,      /* the tests `low` and `high` hold */
    TKS_TEST_EITHER
} tks_test_kind;

typedef struct tks_test {
    uint32_t kind;
    uint32_t negated;
    tks_parameter mask, low, high;
} tks_test;

#define TKS_NO_TEST TKS_UNBOUNDED

bool tks_test_holds(const tks_test *tests, uint32_t index, uint64_t value);

/* Clears bits and sets bits, or counts up or down in a field, as far as it goes. */
typedef struct tks_update {
    tks_parameter cleared, set, rising, falling;
} tks_update;

uint64_t tks_updated(const tks_update *update, uint64_t value);

enum {
    TKS_MOST_PLACES = 64,
    TKS_MOST_UPDATES = 160, /* that change the value, one after another */
    TKS_LOOP_EXIT = TKS_MOST_PLACES
};

/* The parser goes from a state to the next over a terminal, over a rule, or over no text. */
typedef enum tks_edge_kind { TKS_EDGE_SCAN, TKS_EDGE_CALL, TKS_EDGE_JUMP } tks_edge_kind;

typedef struct tks_loop_step {
    uint32_t test;
    tks_update update;
    uint32_t next; /* a place, or TKS_LOOP_EXIT */
    /* For the parser: */
    uint32_t kind, symbol; /* of the edge for the item's texts but the empty one */
    uint32_t start;        /* the first state of the rule that it calls */
    uint32_t nullable;
    uint32_t target; /* the state of `next` */
} tks_loop_step;

typedef struct tks_loop {
    const tks_test *tests;
    const tks_loop_step *steps;
    const uint32_t *first_steps; /* by place, and one more */
} tks_loop;

/* A state of the parser inside a loop. Offsets are in the program. */
typedef struct tks_loop_state {
    uint32_t tests, steps, first_steps;
    uint32_t place;
    uint32_t exit;       /* the state after the loop */
    uint32_t is_entry;   /* it is reached from outside the loop, */
    tks_parameter value; /* with this */
} tks_loop_state;

#define TKS_NO_WAY_OUT UINT64_MAX

typedef struct tks_known_way {
    const uint32_t *place;
    uint64_t value, cost;
} tks_known_way;

enum { TKS_KNOWN_WAYS = 4096, TKS_MOST_LOOP_WORK = 1 << 23 };

/* A search for ways out of loops. */
typedef struct tks_way_finder {
    tks_known_way *known;                         /* TKS_KNOWN_WAYS of them, which start as zeros */
    const uint32_t *terminal_costs, *state_costs; /* NULL if items cost nothing */
    uint32_t work; /* past TKS_MOST_LOOP_WORK, the results mean nothing */
} tks_way_finder;

/* The cost of one way from a place out of its loop, or TKS_NO_WAY_OUT. That way need not be the
 * cheapest, but from any place on it the rest of it is found, so a token budget can rely on it. */
uint64_t tks_way_out(tks_way_finder *finder, const tks_loop *loop, uint32_t place, uint64_t value);

#define TKS_LOOP_TOO_HARD                                                                          \
    "telling whether a parametric rule can finish passes the limit of %d steps"

#endif
