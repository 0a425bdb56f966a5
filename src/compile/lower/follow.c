/* Working out how terminals and rules start, and what can follow them. */
#include "compile/lower/network.h"

#include "base/bits.h"
#include "base/graph.h"
#include "grammar/automaton.h"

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

void tks_write_terminals(tks_network *network, tks_cfg_tables *tables) {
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
