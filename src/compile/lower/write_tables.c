/* Writing a network as the parser's tables (grammar/rule_tables.h). */
#include "compile/lower/network.h"

#include "base/graph.h"
#include "base/order.h"
#include "grammar/automaton.h"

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
    TKS_PUSH_ALL(scope, network->moves, corners);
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

/* ---- How terminals and rules start, and what can follow them ---- */

static tks_starts starts_of(const tks_builder *builder, uint32_t record) {
    const uint32_t *program = builder->words.items;
    tks_starts set = {0};
    tks_bit_set(set.bits, TKS_START_ANY);
    if (!tks_is_plain_lexeme(program, record)) {
        tks_bit_set(set.bits, TKS_START_NOT_PLAIN);
        /* A token terminal never starts inside a token, so it has no bytes. */
        if (program[record] == TKS_RECORD_VALUE)
            memcpy(set.bits, TKS_RECORD(tks_value_record, program, record)->first_bytes,
                   TKS_START_WIDE / 8);
        return set;
    }
    const tks_dfa *dfa =
        builder->automata.items[TKS_RECORD(tks_lexeme_record, program, record)->automaton]->dfa;
    const uint32_t *row = tks_dfa_row(dfa, dfa->start);
    for (uint32_t byte = 0; byte < 0x80; byte++)
        if (row[dfa->ascii_class[byte]])
            tks_bit_set(set.bits, byte);
    for (uint32_t i = 0; i < dfa->range_count; i++)
        if (row[tks_dfa_range_class(dfa, i)])
            tks_bit_set(set.bits, TKS_START_WIDE);
    return set;
}

/* By state, how the text after it may start. Also notes that for the rules' starts and ends. */
static const tks_starts *find_lookaheads(tks_network *network, const tks_starts *by_terminal) {
    tks_starts *by_state = TKS_NEW(network->scope, tks_starts, network->states.count);
    tks_cfg_goal *rules = network->rules.items;
    /* Lookaheads stop at their rule's end at first, and then go on in its callers. */
    tks_graph in_rules = tks_graph_new(network->scope, network->states.count);
    tks_graph past_ends = tks_graph_new(network->scope, network->states.count);
    for (uint32_t i = 0; i < network->edges.count; i++) {
        tks_edge edge = network->edges.items[i];
        if (edge.kind == TKS_EDGE_SCAN) {
            tks_starts_add(&by_state[edge.from], &by_terminal[edge.symbol]);
            continue;
        }
        bool calls = edge.kind == TKS_EDGE_CALL;
        tks_graph_link(&in_rules, calls ? rules[edge.symbol].start : edge.to, edge.from);
        tks_graph_link(&past_ends, edge.to, calls ? tks_rule_end(&rules[edge.symbol]) : edge.from);
    }
    tks_graph_spread(&in_rules, (uint32_t *)by_state, TKS_COUNT_OF(by_state->bits));
    for (uint32_t i = 0; i < network->rules.count; i++)
        rules[i].starts = by_state[rules[i].start];
    tks_graph_spread(&past_ends, (uint32_t *)by_state, TKS_COUNT_OF(by_state->bits));
    for (uint32_t i = 0; i < network->rules.count; i++)
        rules[i].follow = by_state[tks_rule_end(&rules[i])];
    return by_state;
}

static void add_follow(tks_lexeme_record *text, const tks_starts *follow) {
    for (uint32_t i = 0; i < TKS_START_WIDE / 32; i++)
        text->follow[i] |= follow->bits[i];
    /* The bytes from 0xC0 on start a wide character. */
    if (tks_bit_test(follow->bits, TKS_START_WIDE))
        text->follow[0xC0 / 32] = text->follow[0xE0 / 32] = UINT32_MAX;
}

static void write_terminals(tks_network *network, tks_cfg_tables *tables) {
    tks_builder *builder = network->builder;
    uint32_t *program = builder->words.items;
    const uint32_t *records = network->terminals.items;
    uint32_t count = tables->terminal_count = network->terminals.count;
    tks_starts *starts = TKS_NEW(network->scope, tks_starts, count);
    tables->all_plain = true;
    for (uint32_t i = 0; i < count; i++) {
        starts[i] = starts_of(builder, records[i]);
        tables->all_plain &= tks_is_plain_lexeme(program, records[i]);
    }
    const tks_starts *lookaheads = find_lookaheads(network, starts);
    for (uint32_t i = 0; i < network->edges.count; i++) {
        tks_edge edge = network->edges.items[i];
        if (edge.kind == TKS_EDGE_SCAN && tks_is_plain_lexeme(program, records[edge.symbol]))
            add_follow((tks_lexeme_record *)(program + records[edge.symbol]), &lookaheads[edge.to]);
    }
    tables->terminals = tks_builder_append(builder, records, count * sizeof *records);
    tables->terminal_starts = tks_builder_append(builder, starts, count * sizeof *starts);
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
    write_terminals(&network, &tables);
    tables.states = tks_builder_append(builder, network.states.items,
                                       tables.state_count * sizeof(tks_cfg_state));
    tables.goals =
        tks_builder_append(builder, network.rules.items, tables.rule_count * sizeof(tks_cfg_goal));
    tables.moves =
        tks_builder_append(builder, network.moves.items, tables.move_count * sizeof(tks_cfg_move));
    return tks_builder_append(builder, &tables, sizeof tables);
}
