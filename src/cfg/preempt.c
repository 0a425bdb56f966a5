/* Lazy terminals as llguidance means them. In `(call)* TEXT`, where a call opens with the lazy
 * terminal `TEXT "<function"`, the last TEXT must not run on past "<function". So a terminal that
 * takes free text loses what starts with a match of any lazy terminal expected beside it. */
#include "cfg/network.h"

static const tks_node *scanned_node(const tks_network *network, uint32_t index) {
    const tks_edge *edge = &network->edges.items[index];
    return edge->kind == TKS_EDGE_SCAN ? network->terminals.items[edge->symbol].node : NULL;
}

static void note_rivals(tks_network *network, const tks_words *edges, tks_words *rivals) {
    for (uint32_t i = 0; i < edges->count; i++) {
        const tks_node *lazy = scanned_node(network, edges->items[i]);
        if (!lazy || !lazy->preempts)
            continue;
        tks_spend(network->scope, edges->count);
        for (uint32_t j = 0; j < edges->count; j++) {
            const tks_node *node = scanned_node(network, edges->items[j]);
            if (node && node->shape.loops && !node->shape.blank && !node->preempts)
                TKS_PUSH(network->scope, rivals[edges->items[j]], lazy->expr);
        }
    }
}

static void restrict_edge(tks_network *network, uint32_t index, const tks_words *rivals) {
    tks_tree *tree = network->tree;
    tks_exprs *exprs = tree->exprs;
    tks_expr lazy = tks_expr_or(exprs, rivals->items, rivals->count);
    tks_expr taken = tks_expr_concat(exprs, lazy, tks_tree_any_text(tree));
    tks_expr own = scanned_node(network, index)->expr;
    tks_node *rest = tks_node_pattern(tree, tks_expr_and(exprs, own, tks_expr_not(exprs, taken)));
    uint32_t terminal;
    tks_network_terminal(network, rest, TKS_ANY_STATES, &terminal);
    if (terminal != TKS_NO_TERMINAL) /* losing the edge could leave a dead end */
        network->edges.items[index].symbol = terminal;
}

void tks_network_preempt(tks_network *network) {
    bool any = false;
    for (uint32_t i = 0; i < network->terminals.count; i++)
        any |= network->terminals.items[i].node->preempts;
    if (!any)
        return;
    tks_words *rivals = TKS_NEW(network->scope, tks_words, network->edges.count);
    tks_reach reach = {0};
    for (uint32_t state = 0; state < network->state_count; state++) {
        tks_network_reach(network, state, &reach);
        note_rivals(network, &reach.edges, rivals);
    }
    for (uint32_t i = 0; i < network->edges.count; i++)
        if (rivals[i].count)
            restrict_edge(network, i, &rivals[i]);
}
