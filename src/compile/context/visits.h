/* The analysis for context.h. A *visit* is a node together with the boundary at which it begins,
 * and its *exits* are the boundaries at which it can end. */
#ifndef TKS_COMPILE_CONTEXT_VISITS_H
#define TKS_COMPILE_CONTEXT_VISITS_H

#include "compile/context/context.h"
#include "regex/automata/context_dfa.h"

/* A place between two terminals. Its context's `allowed` excludes what a lazy rule that was not
 * taken would have matched. Its `watched` is the state of a lazy rule that is taken to have begun
 * in the free text before. */
typedef struct tks_boundary {
    tks_regex_context context;
    tks_expr expected; /* the lazy rules that can begin here */
    uint32_t stopped;  /* the number of a lazy rule with a stop text that has just ended, or 0 */
} tks_boundary;

static inline bool tks_owes_stop(const tks_tree *tree, tks_boundary boundary) {
    return boundary.stopped && tree->nodes.items[boundary.stopped]->stop_state == TKS_STOP_OWED;
}

typedef enum tks_visit_kind {
    TKS_VISIT_WHOLE,   /* `body` has all of its texts, and one exit at most */
    TKS_VISIT_PATTERN, /* its automaton sorts its texts by exit */
    TKS_VISIT_PARENT   /* of its children; a rule or a repeat has `body` in their place */
} tks_visit_kind;

#define TKS_NO_EXIT TKS_UNBOUNDED

/* A node, begun at a boundary. Boundaries go by their numbers. */
typedef struct tks_visit {
    tks_node *node, *body;
    uint32_t number, entry;
    tks_expr follow; /* the lazy rules that can begin after it */
    tks_visit_kind kind;
    tks_words exits; /* sorted */
    bool narrows;    /* it may lose texts, or has a node that must be replaced */
    bool is_waiting;
    TKS_VEC(struct tks_visit *) readers; /* visits to update if this one changes */

    /* Of a sequence, for each part: */
    tks_expr *follows;
    tks_words *entries; /* sorted; one more list is for the sequence's end */

    /* Of a pattern: */
    tks_context_dfa dfa;
    uint32_t *exit_of_state;
    tks_expr texts, lengths; /* without the context: those of its automaton, and of its bounds */
} tks_visit;

typedef struct tks_node_info {
    bool has_constraint; /* it has a lookaround or a lazy rule */
    bool looks_behind;   /* a lookbehind may come first */
    tks_expr lazy;       /* the lazy rules that may come first */
    tks_node *body;      /* of a rule or a repeat, once needed */
} tks_node_info;

typedef struct tks_visitor {
    tks_tree *tree;
    tks_scope *scope;
    tks_text_filter *filter;
    tks_expr lookbehinds;         /* the state of all lookbehinds before any text */
    uint32_t lookbehind_reach;    /* the most code points that any of them sees */
    TKS_VEC(tks_node_info) infos; /* by node */
    TKS_VEC(tks_boundary) boundaries;
    tks_map boundary_numbers, equal_entries, visits, dfas;
    TKS_VEC(tks_visit *) waiting;
    unsigned depth;
    bool splits_closer; /* free text can begin two or more characters into a closing marker */
    bool merges_tails;  /* a second pass gives all such places one context */
} tks_visitor;

/* Visits all that the root reaches. */
tks_visit *tks_visit_all(tks_visitor *visitor, tks_node *root);

/* The visit of a part of `visit`. */
tks_visit *tks_visit_part(tks_visitor *visitor, tks_visit *visit, uint32_t index, uint32_t entry);

/* The visit of any copy in a repeat, or NULL if its copies differ in what can follow them. */
tks_visit *tks_visit_copy(tks_visitor *visitor, tks_visit *repeat, uint32_t entry);

/* ---- visit_terminal.c ---- */

uint32_t tks_boundary_number(tks_visitor *visitor, tks_boundary boundary);

/* If the visit's node can be followed as one terminal, finds its exits and returns true. */
bool tks_visit_terminal(tks_visitor *visitor, tks_visit *visit);

/* The first boundary that was the same as `entry` to a node that starts with a literal, such as a
 * bracket. A recursive rule then has one variant for all of them. */
uint32_t tks_equal_entry(tks_visitor *visitor, const tks_node *node, uint32_t entry);

/* Adds the numbers to a sorted list. */
void tks_add_exits(tks_scope *scope, tks_words *into, const tks_words *more);

#endif
