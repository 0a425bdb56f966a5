/* Rewrites that keep the texts of a node, and make it cheaper to parse. */
#ifndef TKS_COMPILE_TREE_REWRITES_H
#define TKS_COMPILE_TREE_REWRITES_H

#include "compile/tree/tree.h"

/* Turns a rule's direct recursion into repeats, so that more rules are regular and fewer are
 * ambiguous. In the result, `rule` is not a plain first or last part. */
tks_node *tks_without_end_recursion(tks_tree *tree, tks_node *rule, tks_node *body);

/* Merges levels of operator precedence, each of which would cost a terminal and a completion after
 * every operand. For `y (a y)*`, where the rule y is `z (b z)*`, it gives `z ((a | b) z)*`, and so
 * on down. Any other body comes back as it is. */
tks_node *tks_without_precedence(tks_tree *tree, tks_node *body);

/* Fewer alternatives than this are cheaper side by side than behind one more terminal. */
#define TKS_FACTOR_MIN 4

/* Merges alternatives that start alike up to where they differ, so that 500 tools are not 500
 * terminals side by side. Each alternative is a list of at least one part. */
tks_nodes tks_factor_prefixes(tks_tree *tree, tks_nodes *alternatives, uint32_t count);

#endif
