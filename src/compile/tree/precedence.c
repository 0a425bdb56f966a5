/* Merging the levels of operator precedence. */
#include "compile/tree/rewrites.h"

/* More than any language has, and few enough that a cycle of levels is soon left. */
enum { MAX_LEVELS = 32 };

/* For `y (a y)*` or `(y a)* y`, adds a to `operators` and returns the rule y. Otherwise NULL. */
static tks_node *read_level(tks_tree *tree, const tks_node *body, tks_nodes *operators) {
    if (body->kind != TKS_NODE_SEQUENCE || body->count != 2)
        return NULL;
    bool loop_last = body->children[0]->kind == TKS_NODE_RULE;
    tks_node *operand = body->children[!loop_last];
    const tks_node *loop = body->children[loop_last];
    if (operand->kind != TKS_NODE_RULE || tks_node_is_plain(operand) ||
        loop->kind != TKS_NODE_REPEAT || loop->min || loop->max != TKS_UNBOUNDED)
        return NULL;
    const tks_node *steps = loop->children[0]->kind == TKS_NODE_CHOICE ? loop->children[0] : loop;
    uint32_t before = operators->count;
    for (uint32_t i = 0; i < steps->count; i++) {
        const tks_node *step = steps->children[i];
        if (step->kind != TKS_NODE_SEQUENCE || !step->count ||
            step->children[loop_last ? step->count - 1 : 0] != operand) {
            operators->count = before;
            return NULL;
        }
        TKS_PUSH(
            tree->scope, *operators,
            tks_node_of(tree, TKS_NODE_SEQUENCE, step->children + !loop_last, step->count - 1));
    }
    return operand;
}

tks_node *tks_without_precedence(tks_tree *tree, tks_node *body) {
    tks_nodes operators = {0};
    tks_node *operand = NULL;
    for (uint32_t levels = 0; levels < MAX_LEVELS; levels++) {
        tks_node *inner = read_level(tree, operand ? operand->children[0] : body, &operators);
        if (!inner)
            break;
        operand = inner;
    }
    if (!operand)
        return body;
    tks_node *step = tks_node_then(tree, tks_node_choice(tree, operators), operand);
    return tks_node_then(tree, operand, tks_node_star(tree, step));
}
