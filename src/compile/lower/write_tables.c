/* Writing a network as the parser's tables (grammar/rule_tables.h). */
#include "compile/lower/network.h"

#include "base/graph.h"
#include "base/order.h"

/* Edges skip the states that only jump on. A call in last place then leads straight to its rule's
 * end, which is how the parser knows a tail call. Such states form no cycle, as each can finish. */
static void skip_lone_jumps(tks_network *network) {
    uint32_t *exits = TKS_NEW(network->scope, uint32_t, network->states.count);
    uint32_t *onward = TKS_NEW(network->scope, uint32_t, network->states.count);
    tks_edge *edges = network->edges.items;
    for (uint32_t i = 0; i < network->edges.count; i++) {
        uint32_t from = edges[i].from;
        exits[from] += edges[i].kind == TKS_EDGE_JUMP && !network->states.items[from].loop ? 1 : 2;
        onward[from] = edges[i].to;
    }
    for (uint32_t i = 0; i < network->edges.count; i++) {
        uint32_t last = edges[i].to;
        while (exits[last] == 1)
            last = onward[last];
        for (uint32_t state = edges[i].to, next; state != last; state = next) {
            next = onward[state];
            onward[state] = last;
        }
        edges[i].to = last;
    }
}

/* The edges become the states' moves, by a counting sort on their state and kind. */
static void add_moves(tks_network *network) {
    const tks_edge *edges = network->edges.items;
    size_t slots = (size_t)3 * network->states.count;
    uint32_t *starts = TKS_NEW(network->scope, uint32_t, slots + 1);
    TKS_ROOM(network->scope, network->moves, network->edges.count);
    network->moves.count = network->edges.count;
    for (uint32_t i = 0; i < network->edges.count; i++)
        starts[(size_t)3 * edges[i].from + edges[i].kind]++;
    for (size_t slot = 1; slot <= slots; slot++)
        starts[slot] += starts[slot - 1];
    for (uint32_t i = network->edges.count; i-- > 0;)
        network->moves.items[--starts[(size_t)3 * edges[i].from + edges[i].kind]] =
            (tks_cfg_move){edges[i].symbol, edges[i].to};
    for (uint32_t i = 0; i < network->states.count; i++, starts += 3) {
        tks_cfg_state *state = &network->states.items[i];
        state->scans = starts[TKS_EDGE_SCAN];
        state->calls = starts[TKS_EDGE_CALL];
        state->jumps = starts[TKS_EDGE_JUMP];
        state->end = starts[TKS_EDGE_JUMP + 1];
    }
}

/* By state, whether the parser can stand in it. */
static const uint32_t *find_reached(const tks_network *network) {
    const tks_edge *edges = network->edges.items;
    tks_graph jumps = tks_graph_new(network->scope, network->states.count);
    uint32_t *reached = TKS_NEW(network->scope, uint32_t, network->states.count);
    reached[network->rules.items[0].start] = true;
    for (uint32_t i = 0; i < network->edges.count; i++)
        if (edges[i].kind == TKS_EDGE_JUMP)
            tks_graph_link(&jumps, edges[i].from, edges[i].to);
        else
            reached[edges[i].to] = true;
    tks_graph_spread(&jumps, reached, 1);
    return reached;
}

static int compare_moves(const void *left, const void *right) {
    const tks_cfg_move *a = left;
    const tks_cfg_move *b = right;
    return a->symbol != b->symbol ? tks_order(a->symbol, b->symbol)
                                  : tks_order(a->target, b->target);
}

/* Gives a rule the scans and calls that can come first in it. `seen_by` has for each state the
 * latest rule that got there. */
static void add_goal(tks_network *network, uint32_t rule, uint32_t *seen_by) {
    tks_scope *scope = network->scope;
    tks_cfg_goal *goal = &network->rules.items[rule];
    TKS_VEC(tks_cfg_move) corners = {0};
    tks_words waiting = {0};
    goal->scans = network->moves.count;
    seen_by[goal->start] = rule;
    TKS_PUSH(scope, waiting, goal->start);
    while (waiting.count) {
        tks_cfg_state state = network->states.items[waiting.items[--waiting.count]];
        tks_spend(scope, 1 + state.end - state.scans);
        for (uint32_t i = state.scans; i < state.calls; i++)
            TKS_PUSH(scope, network->moves, network->moves.items[i]);
        for (uint32_t i = state.calls; i < state.end; i++) {
            tks_cfg_move move = network->moves.items[i];
            uint32_t next = i < state.jumps ? network->rules.items[move.symbol].start : move.target;
            if (i < state.jumps)
                TKS_PUSH(scope, corners, move);
            if (seen_by[next] != rule)
                TKS_PUSH(scope, waiting, next);
            seen_by[next] = rule;
        }
    }
    goal->corners = network->moves.count;
    for (uint32_t i = 0; i < corners.count; i++)
        TKS_PUSH(scope, network->moves, corners.items[i]);
    goal->end = network->moves.count;
    tks_spend(scope, (uint64_t)8 * corners.count);
    qsort(network->moves.items + goal->corners, corners.count, sizeof *corners.items,
          compare_moves);
}

/* A rule is a goal if a state that the parser can stand in calls it. */
static void add_goals(tks_network *network) {
    const uint32_t *reached = find_reached(network);
    uint32_t *seen_by = TKS_NEW(network->scope, uint32_t, network->states.count);
    for (uint32_t i = 0; i < network->edges.count; i++) {
        tks_edge edge = network->edges.items[i];
        if (edge.kind == TKS_EDGE_CALL && reached[edge.from] &&
            !network->rules.items[edge.symbol].end)
            add_goal(network, edge.symbol, seen_by);
    }
}

uint32_t tks_lower_tree(tks_tree *tree) {
    tks_builder *builder = tree->builder;
    tks_network network = tks_network_of(tree);
    if (network.rules.count > TKS_MAX_RULES)
        tks_fail(tree->scope, TKS_ERROR_LIMIT, "the grammar passes the limit of %d rules",
                 TKS_MAX_RULES);
    skip_lone_jumps(&network);
    add_moves(&network);
    add_goals(&network);
    tks_cfg_tables tables = {.start = network.rules.items[0].start,
                             .state_count = network.states.count,
                             .rule_count = network.rules.count,
                             .move_count = network.moves.count};
    tks_write_terminals(&network, &tables);
    tables.states = tks_builder_append(builder, network.states.items,
                                       tables.state_count * sizeof(tks_cfg_state));
    tables.goals =
        tks_builder_append(builder, network.rules.items, tables.rule_count * sizeof(tks_cfg_goal));
    tables.moves =
        tks_builder_append(builder, network.moves.items, tables.move_count * sizeof(tks_cfg_move));
    return tks_builder_append(builder, &tables, sizeof tables);
}
