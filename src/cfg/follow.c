/* Working out what can follow each terminal, and adding the terminals to the program.
 *
 * A third of a vocabulary is a space and then a word. So where a *word* terminal, which starts with
 * almost any letter, can follow a *gap* of blanks, a third terminal scans both. The parser expects
 * it beside the gap, and the gap itself then leads on only to the other terminals. */
#include "cfg/network.h"

#include "base/utf8.h"

enum { MAX_WORDS = 64, MAX_JOINED_STATES = 1024, MAX_JOINS = 256 };

typedef struct lookahead {
    tks_byte_set bytes; /* the first bytes of terminals that are not words */
    uint64_t words;
} lookahead;

typedef struct analysis {
    tks_network *network;
    lookahead *firsts, *follows; /* by terminal */
    uint32_t word_terminals[MAX_WORDS];
    tks_byte_set word_bytes[MAX_WORDS];
    uint32_t join_count;
} analysis;

/* Whether `into` grew. */
static bool merge(lookahead *into, const lookahead *from) {
    uint64_t news = from->words & ~into->words;
    into->words |= from->words;
    for (int i = 0; i < 4; i++) {
        news |= from->bytes.bits[i] & ~into->bytes.bits[i];
        into->bytes.bits[i] |= from->bytes.bits[i];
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

static tks_byte_set first_bytes(const tks_terminal *terminal) {
    tks_byte_set set = {0};
    const tks_dfa *dfa = terminal->language.dfa;
    if (terminal->node->kind == TKS_NODE_SCHEMA)
        for (const char *byte = "{[\"-0123456789tfn"; *byte; byte++)
            add_byte(&set, (uint32_t)*byte);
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

static void find_firsts(analysis *job) {
    tks_network *network = job->network;
    for (uint32_t i = 0; i < network->terminals.count; i++) {
        tks_terminal *terminal = &network->terminals.items[i];
        if (!terminal->node->shape.starts_word || network->word_count == MAX_WORDS) {
            job->firsts[i].bytes = first_bytes(terminal);
            continue;
        }
        job->word_terminals[network->word_count] = i;
        job->word_bytes[network->word_count] = first_bytes(terminal);
        job->firsts[i].words = (uint64_t)1 << network->word_count;
        terminal->word = ++network->word_count;
    }
}

/* ---- Lookaheads of states ---- */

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

static void spread(const tks_network *network, flow graph, lookahead *by_state) {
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

static void find_follows(analysis *job) {
    tks_network *network = job->network;
    lookahead *by_state = TKS_NEW(network->scope, lookahead, network->state_count);
    const tks_edge *edges = network->edges.items;
    for (uint32_t i = 0; i < network->edges.count; i++)
        if (edges[i].kind == TKS_EDGE_SCAN)
            merge(&by_state[edges[i].from], &job->firsts[edges[i].symbol]);
    spread(network, flow_of(network, false), by_state);
    spread(network, flow_of(network, true), by_state);
    for (uint32_t i = 0; i < network->edges.count; i++)
        if (edges[i].kind == TKS_EDGE_SCAN)
            merge(&job->follows[edges[i].symbol], &by_state[edges[i].to]);
    network->leads_to_word = TKS_NEW(network->scope, bool, network->state_count);
    for (uint32_t state = 0; state < network->state_count; state++)
        network->leads_to_word[state] = by_state[state].words != 0;
}

/* ---- Records ---- */

static uint32_t add_text(const analysis *job, tks_language language, lookahead follow) {
    tks_network *network = job->network;
    for (uint32_t word = 0; word < network->word_count; word++)
        if (follow.words >> word & 1)
            merge(&follow, &(lookahead){.bytes = job->word_bytes[word]});
    uint32_t record = tks_builder_add_text(network->tree->builder, language, &follow.bytes);
    if (!record)
        tks_fail(network->scope, TKS_ERROR_UNSATISFIABLE,
                 "no text fits both the pattern and the length of one of the terminals");
    return record;
}

static tks_expr nonempty_expr(tks_tree *tree, const tks_terminal *terminal) {
    const tks_node *node = terminal->node;
    if (!node->is[TKS_NULLABLE])
        return node->expr;
    return tks_expr_and(tree->exprs, node->expr, tks_expr_not(tree->exprs, tree->empty->expr));
}

/* The gap's joins with every word that can follow it, or NULL if one of them is too large. */
static uint32_t *join_words(analysis *job, const tks_terminal *gap, uint64_t words) {
    tks_network *network = job->network;
    tks_tree *tree = network->tree;
    const tks_language *languages[MAX_WORDS] = {0};
    for (uint32_t word = 0; word < network->word_count; word++) {
        if (!(words >> word & 1))
            continue;
        const tks_terminal *next = &network->terminals.items[job->word_terminals[word]];
        tks_expr both =
            tks_expr_concat(tree->exprs, nonempty_expr(tree, gap), nonempty_expr(tree, next));
        if (++job->join_count <= MAX_JOINS)
            languages[word] = tks_tree_language(tree, both, MAX_JOINED_STATES);
        if (!languages[word])
            return NULL;
    }
    uint32_t *joins = TKS_NEW(network->scope, uint32_t, network->word_count);
    for (uint32_t word = 0; word < network->word_count; word++)
        if (languages[word])
            joins[word] = add_text(job, *languages[word], job->follows[job->word_terminals[word]]);
    return joins;
}

void tks_network_add_terminals(tks_network *network) {
    analysis job = {.network = network,
                    .firsts = TKS_NEW(network->scope, lookahead, network->terminals.count),
                    .follows = TKS_NEW(network->scope, lookahead, network->terminals.count)};
    find_firsts(&job);
    find_follows(&job);
    for (uint32_t i = 0; i < network->terminals.count; i++) {
        tks_terminal *terminal = &network->terminals.items[i];
        lookahead follow = job.follows[i];
        if (terminal->record)
            continue;
        if (terminal->node->shape.blank && !terminal->word && follow.words)
            terminal->joins = join_words(&job, terminal, follow.words);
        if (terminal->joins)
            follow.words = 0;
        terminal->record = add_text(&job, terminal->language, follow);
    }
}
