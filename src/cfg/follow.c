/* Working out the bytes that can follow each terminal, and adding the terminals to the program. */
#include "cfg/network.h"

#include "base/bits.h"
#include "base/utf8.h"

/* Whether `into` grew. */
static bool merge(tks_byte_set *into, const tks_byte_set *from) {
    uint64_t news = 0;
    for (int i = 0; i < 4; i++) {
        news |= from->bits[i] & ~into->bits[i];
        into->bits[i] |= from->bits[i];
    }
    return news != 0;
}

static void add_byte(tks_byte_set *set, uint32_t byte) {
    set->bits[byte >> 6] |= (uint64_t)1 << (byte & 63);
}

static uint32_t lead_byte(uint32_t code_point) {
    char bytes[4];
    tks_utf8_encode(code_point, bytes);
    return (uint8_t)bytes[0];
}

static tks_byte_set first_bytes(const uint32_t *program, const tks_terminal *terminal) {
    tks_byte_set set = {0};
    const tks_dfa *dfa = terminal->language.dfa;
    if (terminal->node->kind == TKS_NODE_RECORD) {
        const tks_value_record *value =
            TKS_RECORD(tks_value_record, program, terminal->node->record);
        for (uint32_t byte = 0; byte < 256; byte++)
            if (value->kind != TKS_RECORD_VALUE ||
                (byte < 0x80 && tks_bit_test(value->first_bytes, byte)))
                add_byte(&set, byte);
    }
    if (!dfa)
        return set; /* a token terminal never starts inside a token */
    const uint32_t *row = tks_dfa_row(dfa, dfa->start);
    const uint32_t *firsts = tks_dfa_range_firsts(dfa);
    for (uint32_t byte = 0; byte < 0x80; byte++)
        if (row[dfa->ascii_class[byte]])
            add_byte(&set, byte);
    for (uint32_t i = 0; i < dfa->range_count; i++) {
        uint32_t last = i + 1 < dfa->range_count ? firsts[i + 1] - 1 : TKS_LAST_CODE_POINT;
        if (row[tks_dfa_range_class(dfa, i)])
            for (uint32_t byte = lead_byte(firsts[i]), end = lead_byte(last); byte <= end; byte++)
                add_byte(&set, byte);
    }
    return set;
}

/* For each state, a list of the states whose lookahead includes its own. Links count from 1. */
typedef struct flow {
    uint32_t *heads, *next, *heirs;
    uint32_t count;
} flow;

/* Before `past_ends`, a lookahead stops at its rule's end. With it, it goes on in the callers. */
static flow flow_of(const tks_network *network, bool past_ends) {
    flow graph = {.heads = TKS_NEW(network->scope, uint32_t, network->state_count),
                  .next = TKS_NEW(network->scope, uint32_t, network->edges.count + 1),
                  .heirs = TKS_NEW(network->scope, uint32_t, network->edges.count + 1)};
    for (uint32_t i = 0; i < network->edges.count; i++) {
        const tks_edge *edge = &network->edges.items[i];
        uint32_t source = edge->to;
        uint32_t heir = edge->from;
        if (edge->kind == TKS_EDGE_SCAN)
            continue;
        if (edge->kind == TKS_EDGE_CALL && past_ends)
            heir = network->rules.items[edge->symbol].end;
        else if (edge->kind == TKS_EDGE_CALL)
            source = network->rules.items[edge->symbol].start;
        graph.heirs[++graph.count] = heir;
        graph.next[graph.count] = graph.heads[source];
        graph.heads[source] = graph.count;
    }
    return graph;
}

static void spread(const tks_network *network, flow graph, tks_byte_set *by_state) {
    tks_scope *scope = network->scope;
    uint32_t count = network->state_count;
    uint32_t *waiting = TKS_NEW(scope, uint32_t, count);
    bool *rests = TKS_NEW(scope, bool, count);
    for (uint32_t state = 0; state < count; state++)
        waiting[state] = state;
    while (count) {
        uint32_t state = waiting[--count];
        rests[state] = true;
        for (uint32_t link = graph.heads[state]; link; link = graph.next[link]) {
            uint32_t heir = graph.heirs[link];
            tks_spend(scope, 2);
            if (merge(&by_state[heir], &by_state[state]) && rests[heir]) {
                rests[heir] = false;
                waiting[count++] = heir;
            }
        }
    }
}

/* By terminal. */
static tks_byte_set *find_follows(const tks_network *network) {
    tks_scope *scope = network->scope;
    tks_byte_set *firsts = TKS_NEW(scope, tks_byte_set, network->terminals.count);
    tks_byte_set *follows = TKS_NEW(scope, tks_byte_set, network->terminals.count);
    tks_byte_set *by_state = TKS_NEW(scope, tks_byte_set, network->state_count);
    const tks_edge *edges = network->edges.items;
    for (uint32_t i = 0; i < network->terminals.count; i++)
        firsts[i] = first_bytes(network->tree->builder->words.items, &network->terminals.items[i]);
    for (uint32_t i = 0; i < network->edges.count; i++)
        if (edges[i].kind == TKS_EDGE_SCAN)
            merge(&by_state[edges[i].from], &firsts[edges[i].symbol]);
    spread(network, flow_of(network, false), by_state);
    spread(network, flow_of(network, true), by_state);
    for (uint32_t i = 0; i < network->edges.count; i++)
        if (edges[i].kind == TKS_EDGE_SCAN)
            merge(&follows[edges[i].symbol], &by_state[edges[i].to]);
    return follows;
}

/* Sorting the tokens that run from a gap into a word takes milliseconds. With every visible byte in
 * its follow set, grammars with the same gap share that work. */
static void widen_if_before_words(tks_byte_set *follow) {
    const uint64_t letters = (((uint64_t)1 << 26) - 1) << ('a' - 64);
    if ((follow->bits[1] & letters) == letters)
        merge(follow, &(tks_byte_set){{UINT64_MAX << '!', UINT64_MAX, UINT64_MAX, UINT64_MAX}});
}

void tks_network_add_terminals(tks_network *network) {
    tks_byte_set *follows = find_follows(network);
    for (uint32_t i = 0; i < network->terminals.count; i++) {
        tks_terminal *terminal = &network->terminals.items[i];
        if (terminal->node->shape.blank)
            widen_if_before_words(&follows[i]);
        if (!terminal->record)
            terminal->record =
                tks_builder_add_text(network->tree->builder, terminal->language, &follows[i]);
        if (!terminal->record)
            tks_fail(network->scope, TKS_ERROR_UNSATISFIABLE,
                     "no text fits both the pattern and the length of one of the terminals");
    }
}
