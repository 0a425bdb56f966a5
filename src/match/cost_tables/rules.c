/* The costs of finishing a grammar's rules, as a fixed point over those of its terminals. */
#include "match/cost_tables/builder.h"

size_t tks_rule_cost_words(const tks_cfg *cfg) {
    return (size_t)3 * cfg->tables->state_count + cfg->tables->terminal_count +
           cfg->tables->move_count;
}

/* Inside a loop, only the states that it is entered by have costs of their own. */
static bool lower_loop_entries(tks_scope *scope, const tks_cfg *cfg, tks_rule_costs *costs,
                               tks_way_finder *finder) {
    bool changed = false;
    if (finder->known)
        memset(finder->known, 0, TKS_KNOWN_WAYS * sizeof *finder->known);
    for (uint32_t state = 0; state < cfg->tables->state_count; state++) {
        const tks_loop_state *at = tks_cfg_loop_state(cfg, state);
        if (!cfg->states[state].loop || !at->is_entry)
            continue;
        if (!finder->known)
            finder->known = TKS_NEW(scope, tks_known_way, TKS_KNOWN_WAYS);
        finder->work = 0;
        uint64_t cost = tks_saturate(tks_cost_out_of_loop(cfg, costs, finder, state, at->value));
        tks_spend(scope, finder->work > TKS_MOST_LOOP_WORK ? UINT64_MAX : finder->work + 64);
        changed |= tks_lower_cost(&costs->to_end[state], cost + costs->to_end[at->exit]);
        costs->rule[state] = costs->rule[at->exit];
    }
    return changed;
}

static bool lower_state(const tks_cfg *cfg, tks_rule_costs *costs, uint32_t index) {
    const tks_cfg_state *state = &cfg->states[index];
    bool changed = false;
    for (uint32_t i = state->scans; i < state->end && !state->loop; i++) {
        tks_cfg_move move = cfg->moves[i];
        uint64_t own = i < state->calls   ? costs->terminal[move.symbol]
                       : i < state->jumps ? costs->to_end[cfg->goals[move.symbol].start]
                                          : 0;
        if (state->room && i < state->jumps) {
            changed |= tks_lower_cost(&costs->copy[index], own);
        } else if (tks_lower_cost(
                       &costs->to_end[index],
                       own + tks_cost_to_end(costs, move.target, cfg->states[move.target].need))) {
            costs->rule[index] = costs->rule[move.target];
            changed = true;
        }
    }
    return changed;
}

/* Sweeps go each way in turn, so that a long chain of rules in either order settles at once. */
static void lower_states(tks_scope *scope, const tks_cfg *cfg, tks_rule_costs *costs) {
    tks_way_finder finder = {0};
    uint32_t count = cfg->tables->state_count;
    for (uint32_t state = 0; state < count; state++) {
        costs->rule[state] = cfg->states[state].ends - 1;
        if (cfg->states[state].ends)
            costs->to_end[state] = 0;
    }
    for (bool changed = true, rising = false; changed; rising = !rising) {
        changed = false;
        tks_spend(scope, count + (uint64_t)cfg->states[count - 1].end);
        for (uint32_t i = 0; i < count; i++)
            changed |= lower_state(cfg, costs, rising ? i : count - 1 - i);
        changed |= lower_loop_entries(scope, cfg, costs, &finder);
    }
}

static void lower_corners(tks_scope *scope, const tks_cfg *cfg, tks_rule_costs *costs,
                          uint32_t goal) {
    uint32_t first = cfg->goals[goal].corners;
    uint32_t count = cfg->goals[goal].end - first;
    for (bool changed = true, rising = true; changed; rising = !rising) {
        changed = false;
        tks_spend(scope, (uint64_t)8 * count);
        for (uint32_t i = 0; i < count; i++) {
            tks_cfg_move move = cfg->moves[first + (rising ? i : count - 1 - i)];
            changed |= tks_lower_cost(
                &costs->to_goal[tks_cfg_corner(cfg, goal, move.symbol)],
                tks_cost_to_goal(cfg, costs, move.target, cfg->states[move.target].need, goal));
        }
    }
}

tks_rule_costs tks_make_rule_costs(const tks_cost_builder *b, const tks_cfg *cfg, uint32_t *words) {
    size_t states = cfg->tables->state_count;
    size_t terminals = cfg->tables->terminal_count;
    tks_rule_costs costs = {.to_end = words,
                            .rule = words + states,
                            .copy = words + 2 * states,
                            .terminal = words + 3 * states,
                            .to_goal = words + 3 * states + terminals};
    memset(words, 0xFF, tks_rule_cost_words(cfg) * sizeof *words);
    for (uint32_t i = 0; i < terminals; i++)
        costs.terminal[i] = (uint32_t)tks_terminal_cost(b->costs, cfg->terminals[i]);
    lower_states(b->scope, cfg, &costs);
    for (uint32_t goal = 0; goal < cfg->tables->rule_count; goal++)
        lower_corners(b->scope, cfg, &costs, goal);
    return costs;
}
