/* A grammar between its tree and its tables: each rule is a small automaton whose edges scan a
 * terminal, call a rule, or jump. Scans and calls always take some text; where their symbol is
 * nullable, a jump lies beside them. */
#ifndef TKS_COMPILE_LOWER_NETWORK_H
#define TKS_COMPILE_LOWER_NETWORK_H

#include "compile/tree/tree.h"
#include "grammar/rule_tables.h"

typedef struct tks_edge {
    tks_edge_kind kind;
    uint32_t from, to;
    uint32_t symbol; /* a terminal or a rule, by index */
} tks_edge;

/* A counted state, or one in a loop of parametric rules, has edges for all that it might do. */
typedef struct tks_network {
    tks_builder *builder;
    tks_scope *scope;
    TKS_VEC(tks_edge) edges;
    tks_words terminals;           /* their records; a text's is at first without its follow set */
    TKS_VEC(tks_cfg_state) states; /* at first without their moves */
    TKS_VEC(tks_cfg_goal) rules;   /* rule 0 is the whole text, and is never called */
    TKS_VEC(tks_cfg_move) moves;
} tks_network;

/* No edge enters a rule's start or leaves its end. */
static inline uint32_t tks_rule_end(const tks_cfg_goal *rule) {
    return rule->start + 1;
}

/* Adds the terminals and rule tables of a tree to its program, and returns the tables' offset. No
 * terminal matches the empty text, and every rule that is left can finish. */
uint32_t tks_lower_tree(tks_tree *tree);

/* Its first stage. */
tks_network tks_network_of(tks_tree *tree);

#endif
