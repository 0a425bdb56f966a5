/* Turning recursion at a rule's start or end into repeats. */
#include "compile/tree/rewrites.h"

enum { MAX_SPLIT_DEPTH = 100 };

/* A node as `plain | rule beside`, or `at_end` as `plain | beside rule`. */
typedef struct split {
    tks_node *plain, *beside;
} split;

/* Whatever is left in `plain` stays recursive, which is still right. */
static split split_node(tks_tree *tree, const tks_node *rule, bool at_end, tks_node *node,
                        unsigned depth) {
    split whole = {node, tree->nothing};
    bool is_sequence = node->kind == TKS_NODE_SEQUENCE;
    bool is_optional = node->kind == TKS_NODE_REPEAT && node->max == 1;
    if (node == rule)
        return (split){tree->nothing, tree->empty};
    if (node->is[TKS_REGULAR] || depth == MAX_SPLIT_DEPTH ||
        !(is_optional || is_sequence || node->kind == TKS_NODE_CHOICE))
        return whole;
    tks_node **parts = NULL; /* a copy of the children, once one of them recurses */
    tks_nodes besides = {0};
    for (uint32_t i = 0; i < node->count; i++) {
        if (is_sequence && i != (at_end ? node->count - 1 : 0))
            continue;
        split part = split_node(tree, rule, at_end, node->children[i], depth + 1);
        if (part.beside == tree->nothing)
            continue;
        if (!parts)
            parts = tks_clone(tree->scope, node->children, node->count, sizeof(tks_node *));
        parts[i] = part.beside;
        TKS_PUSH(tree->scope, besides,
                 is_sequence ? tks_node_like(tree, node, parts) : part.beside);
        parts[i] = part.plain;
    }
    return parts ? (split){tks_node_like(tree, node, parts), tks_node_choice(tree, besides)}
                 : whole;
}

/* A = base | prefix A | A suffix | A infix A  has the texts of  U (infix U)*,
 * where U = prefix* base suffix*. */
tks_node *tks_without_end_recursion(tks_tree *tree, tks_node *rule, tks_node *body) {
    split left = split_node(tree, rule, false, body, 0);
    split first = split_node(tree, rule, true, left.plain, 0);
    split later = split_node(tree, rule, true, left.beside, 0);
    tks_node *parts[] = {tks_node_star(tree, first.beside), first.plain,
                         tks_node_star(tree, later.plain)};
    tks_node *operand = tks_node_of(tree, TKS_NODE_SEQUENCE, parts, 3);
    if (later.beside == tree->nothing)
        return operand;
    tks_node *shared = tks_node_shared(tree, operand);
    tks_node *step = tks_node_then(tree, later.beside, shared);
    return tks_node_then(tree, shared, tks_node_star(tree, step));
}
