/* A matcher's stop_ids: tokens at which its engine stops, whatever the grammar says. */
#include "base/memory.h"
#include "base/order.h"
#include "match/cost_tables/cost_tables.h"
#include "match/matcher.h"

tks_status tks_stop_ids_adopt(tks_matcher *m, tks_error *error) {
    const int32_t *given = m->options.stop_ids;
    size_t count = m->options.stop_count;
    uint32_t width = m->grammar->vocab->width;
    m->options.stop_ids = NULL;
    if (count && !given)
        return tks_report(error, TKS_ERROR_ARGUMENT, "stop_ids is NULL");
    for (size_t i = 0; i < count; i++)
        if (given[i] < 0 || (uint32_t)given[i] >= width)
            return tks_report(error, TKS_ERROR_ARGUMENT,
                              "stop_ids[%zu]: token id %d is outside the vocabulary of %u", i,
                              given[i], width);
    if (!count)
        return TKS_OK;
    if (!tks_grow_array(&m->stops, &m->stop_capacity, count, sizeof *m->stops))
        return tks_report_no_memory(error);
    memcpy(m->stops, given, count * sizeof *given);
    m->options.stop_count =
        tks_sort_distinct(m->stops, (uint32_t)count, sizeof *m->stops, tks_compare_u32);
    return TKS_OK;
}

bool tks_is_stop_id(const tks_matcher *m, uint32_t token) {
    return bsearch(&token, m->stops, m->options.stop_count, sizeof token, tks_compare_u32) != NULL;
}

static _Noreturn void refuse(tks_scope *scope, uint32_t token, const char *reason) {
    tks_fail(scope, TKS_ERROR_UNSUPPORTED, "stop_ids: max_tokens cannot be kept with token %u, %s",
             token, reason);
}

/* For a terminal after which more must follow: fails if each token that it could take is a stop. */
static void refuse_needed_stop(tks_scope *scope, const tks_matcher *m, uint32_t record) {
    const tks_tokens_record *set = TKS_RECORD(tks_tokens_record, m->grammar->program, record);
    bool all_stop = set->kind == TKS_RECORD_TOKENS && !set->outside;
    for (uint32_t i = 0; all_stop && i < set->count; i++)
        all_stop = tks_is_stop_id(m, TKS_AFTER(uint32_t, set)[i]);
    if (all_stop)
        refuse(scope, *TKS_AFTER(uint32_t, set), "which the grammar names where more must follow");
}

/* Visits each state twice at most: where the text may end with the state's rule, and where not. */
static void check_rules(tks_scope *scope, void *argument) {
    const tks_matcher *m = argument;
    const tks_cfg *cfg = &m->reader.cells->cfg;
    bool *seen = TKS_NEW(scope, bool, 2 * (size_t)cfg->tables->state_count);
    tks_words waiting = {0};
    TKS_PUSH(scope, waiting, 2 * cfg->tables->start);
    while (waiting.count) {
        uint32_t place = waiting.items[--waiting.count];
        const tks_cfg_state *state = &cfg->states[place / 2];
        for (uint32_t i = state->scans; !seen[place] && i < state->end; i++) {
            tks_cfg_move move = cfg->moves[i];
            bool goes_on = place % 2 || tks_rule_costs_of(m->costs)->to_end[move.target] ||
                           cfg->states[move.target].need;
            if (i < state->calls && goes_on)
                refuse_needed_stop(scope, m, cfg->terminals[move.symbol]);
            if (i >= state->calls && i < state->jumps)
                TKS_PUSH(scope, waiting, 2 * cfg->goals[move.symbol].start + goes_on);
            TKS_PUSH(scope, waiting, 2 * move.target + place % 2);
        }
        seen[place] = true;
    }
}

static void check_budget(tks_scope *scope, void *argument) {
    const tks_matcher *m = argument;
    const tks_grammar *grammar = m->grammar;
    const tks_stack_record *stack = TKS_RECORD(tks_stack_record, grammar->program, grammar->root);
    bool is_stack = grammar->root && stack->kind == TKS_RECORD_STACK_MACHINE;
    for (const uint32_t *stop = m->stops; stop < m->stops + m->options.stop_count; stop++) {
        if (is_stack && stack->final_depth != TKS_UNBOUNDED && *stop < stack->count &&
            TKS_AFTER(uint32_t, stack)[*stop] != TKS_UNBOUNDED)
            refuse(scope, *stop, "which the stack machine uses");
        if (!is_stack && *stop < grammar->vocab->count &&
            (grammar->vocab->roles[*stop] & TKS_TOKEN_TEXT))
            refuse(scope, *stop, "which is text: make it one of the vocabulary's control_ids");
    }
    if (grammar->rules)
        check_rules(scope, argument);
}

tks_status tks_stop_ids_check_budget(const tks_matcher *m, tks_error *error) {
    return m->options.stop_count ? tks_scope_run(UINT64_MAX, check_budget, (void *)m, error)
                                 : TKS_OK;
}
