#include "match/cost_tables/cost_tables.h"

#include "base/memory.h"
#include "match/cost_tables/builder.h"

enum { MAX_COST_WORK = 200000000 };

/* Past every threshold, a stack can always be lowered at full speed. Below, the table is exact for
 * the ways that stay inside it. */
static void set_depth_costs(tks_cost_builder *b, const tks_stack_record *table) {
    const uint32_t *min_depths = TKS_AFTER(uint32_t, table);
    const int32_t *changes = TKS_AFTER(int32_t, table) + table->count;
    int64_t threshold = table->final_depth;
    int64_t drop = 0;
    int64_t rise = 0;
    for (uint32_t token = 0; token < table->count; token++) {
        if (min_depths[token] == TKS_UNBOUNDED)
            continue;
        threshold = min_depths[token] > threshold ? min_depths[token] : threshold;
        drop = -changes[token] > drop ? -changes[token] : drop;
        rise = changes[token] > rise ? changes[token] : rise;
    }
    int64_t depths = threshold + drop + rise + 1;
    tks_spend(b->scope, (uint64_t)depths);
    tks_new_cost_list(b, (size_t)depths);
    b->costs->rise = (uint32_t)rise;
    uint32_t *by_depth = memset(b->lists.items, 0xFF, (size_t)depths * sizeof *by_depth);
    b->costs->depths = (uint32_t)depths;
    b->costs->drop = (uint32_t)drop;
    by_depth[table->final_depth] = 0;
    for (bool changed = true; changed;) {
        changed = false;
        tks_spend(b->scope, (uint64_t)depths * table->count);
        for (uint32_t depth = 0; depth < depths; depth++) {
            for (uint32_t token = 0; token < table->count; token++) {
                uint32_t next = tks_depth_after(table, depth, token);
                if (depth >= min_depths[token] && next < depths)
                    changed |= tks_lower_cost(&by_depth[depth], by_depth[next] + (uint64_t)1);
            }
        }
    }
    for (int64_t depth = 0; depth < depths; depth++)
        b->costs->max_at_depth = tks_max(b->costs->max_at_depth, by_depth[depth]);
}

static void find_byte_tokens(const tks_cost_builder *b) {
    const tks_trie_node *nodes = b->trie->nodes;
    for (uint32_t node = nodes[0].first_child; node < nodes[1].first_child; node++)
        if (nodes[node].first_item < nodes[node + 1].first_item)
            tks_bit_set(b->costs->byte_tokens, b->trie->labels[node]);
    for (uint8_t byte = ' '; byte <= '~'; byte++)
        if (!tks_bit_test(b->costs->byte_tokens, byte))
            tks_fail(b->scope, TKS_ERROR_UNSUPPORTED,
                     "max_tokens needs a token for each printable ASCII character, but there is "
                     "none for '%c'",
                     byte);
}

/* Copies the tables out of the arena into one block, and fills in the parser's there. */
static void pack(tks_cost_builder *b, size_t entries) {
    tks_cfg cfg = b->grammar->rules ? tks_cfg_at(b->program, b->grammar->rules) : (tks_cfg){0};
    size_t words = entries + b->lists.count;
    size_t all_words = words + (cfg.tables ? tks_rule_cost_words(&cfg) : 0);
    tks_costs *costs = b->packed =
        tks_or_fail(b->scope, tks_malloc(sizeof *costs + sizeof(tks_rule_costs) +
                                         all_words * sizeof(uint32_t)));
    tks_rule_costs *rules = (tks_rule_costs *)(costs + 1);
    *costs = *b->costs;
    costs->words = (uint32_t)words;
    costs->of = memcpy(rules + 1, b->costs->of, entries * sizeof(uint32_t));
    costs->lists = memcpy(costs->of + entries, b->lists.items, b->lists.count * sizeof(uint32_t));
    if (cfg.tables)
        *rules = tks_make_rule_costs(b, &cfg, costs->of + words);
}

static void make_costs(tks_scope *scope, void *argument) {
    tks_cost_builder *b = argument;
    const tks_grammar *grammar = b->grammar;
    const tks_stack_record *stack = TKS_RECORD(tks_stack_record, grammar->program, grammar->root);
    uint32_t entries = stack->kind == TKS_RECORD_STACK_MACHINE ? 0 : grammar->program_words;
    b->scope = scope;
    b->costs->of = TKS_NEW(scope, uint32_t, entries + 1);
    b->state_lists = TKS_NEW(scope, uint32_t, 2 * (size_t)grammar->automaton_count);
    /* An object's frame and a word for each node of its diagram are smaller than its records. */
    b->m->heap = (tks_heap){.words = tks_reserve(scope, entries + 1, sizeof(uint32_t)),
                            .capacity = entries + 1};
    tks_new_cost_list(b, 0);
    if (entries) {
        b->trie = grammar->vocab->index->whole;
        b->costs->longest_token = grammar->vocab->index->longest_piece;
        find_byte_tokens(b);
        tks_set_value_costs(b);
        tks_set_cost_bounds(b);
    } else if (stack->final_depth != TKS_UNBOUNDED) {
        set_depth_costs(b, stack);
    }
    pack(b, entries);
}

tks_status tks_costs_of(const tks_grammar *grammar, const tks_costs **costs, tks_error *error) {
    _Atomic(tks_costs *) *place = &((tks_grammar *)grammar)->costs;
    tks_costs *known = atomic_load(place);
    tks_status status = TKS_OK;
    if (!known) {
        int64_t work_left = 0;
        tks_costs made = {.program = grammar->program, .dfas = grammar->dfas};
        tks_machine m = {
            .program = made.program, .dfas = made.dfas, .costs = &made, .work_left = &work_left};
        tks_cost_builder b = {.grammar = grammar, .program = made.program, .costs = &made, .m = &m};
        status = tks_scope_run(MAX_COST_WORK, make_costs, &b, error);
        if (status == TKS_ERROR_LIMIT)
            tks_report(error, status,
                       "pricing the grammar for max_tokens passes the limit of %d steps",
                       MAX_COST_WORK);
        if (status || !atomic_compare_exchange_strong(place, &known, b.packed))
            tks_free(b.packed);
    }
    *costs = status ? NULL : atomic_load(place);
    return status;
}
