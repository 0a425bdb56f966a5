/* Working out how terminals and rules start and what can follow them, and adding the terminals to
 * the program. */
#include "compile/lower/network.h"

#include "base/bits.h"
#include "base/graph.h"
#include "grammar/automaton.h"

static tks_starts starts_of(const tks_builder *builder, const tks_terminal *terminal) {
    const uint32_t *program = builder->words.items;
    const tks_dfa *dfa = terminal->language.dfa;
    uint32_t record = terminal->record;
    tks_starts set = {0};
    tks_bit_set(set.bits, TKS_START_ANY);
    if (record && !tks_is_plain_lexeme(program, record)) {
        tks_bit_set(set.bits, TKS_START_NOT_PLAIN);
        /* A token terminal never starts inside a token, so it has no bytes. */
        if (program[record] == TKS_RECORD_VALUE)
            memcpy(set.bits, TKS_RECORD(tks_value_record, program, record)->first_bytes,
                   TKS_START_WIDE / 8);
        return set;
    }
    if (record)
        dfa =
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

static uint32_t add_text(tks_builder *builder, tks_language language, const tks_starts *follow) {
    uint32_t bytes[TKS_BYTE_SET_WORDS] = {0};
    memcpy(bytes, follow->bits, TKS_START_WIDE / 8);
    /* The bytes from 0xC0 on start a wide character. */
    if (tks_bit_test(follow->bits, TKS_START_WIDE))
        bytes[0xC0 / 32] = bytes[0xE0 / 32] = UINT32_MAX;
    uint32_t record = tks_builder_add_text(builder, language, bytes);
    if (!record)
        tks_fail(builder->scope, TKS_ERROR_UNSATISFIABLE,
                 "no text fits both the pattern and the length of one of the terminals");
    return record;
}

void tks_write_terminals(tks_network *network, tks_cfg_tables *tables) {
    tks_builder *builder = network->builder;
    const tks_terminal *terminals = network->terminals.items;
    uint32_t count = tables->terminal_count = network->terminals.count;
    uint32_t *records = TKS_NEW(network->scope, uint32_t, count);
    tks_starts *starts = TKS_NEW(network->scope, tks_starts, count);
    tks_starts *follows = TKS_NEW(network->scope, tks_starts, count);
    tables->all_plain = true;
    for (uint32_t i = 0; i < count; i++) {
        starts[i] = starts_of(builder, &terminals[i]);
        tables->all_plain &= !tks_bit_test(starts[i].bits, TKS_START_NOT_PLAIN);
    }
    const tks_starts *lookaheads = find_lookaheads(network, starts);
    const tks_edge *edges = network->edges.items;
    for (uint32_t i = 0; i < network->edges.count; i++)
        if (edges[i].kind == TKS_EDGE_SCAN)
            tks_starts_add(&follows[edges[i].symbol], &lookaheads[edges[i].to]);
    for (uint32_t i = 0; i < count; i++)
        records[i] = terminals[i].record ? terminals[i].record
                                         : add_text(builder, terminals[i].language, &follows[i]);
    tables->terminals = tks_builder_append(builder, records, count * sizeof *records);
    tables->terminal_starts = tks_builder_append(builder, starts, count * sizeof *starts);
}
