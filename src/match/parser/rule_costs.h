/* What it costs to finish a grammar's rules, in tokens. cost_tables/rules.c makes these. */
#ifndef TKS_MATCH_PARSER_RULE_COSTS_H
#define TKS_MATCH_PARSER_RULE_COSTS_H

#include "grammar/costs.h"
#include "grammar/rule_tables.h"
#include <stddef.h>

typedef struct tks_rule_costs {
    uint32_t *to_end;   /* by state: to its rule's end, if a repeat there needs no more copies */
    uint32_t *rule;     /* by state */
    uint32_t *terminal; /* by index */
    uint32_t *copy;     /* by counted state: of one more copy */
    uint32_t *to_goal;  /* by a goal's first corner over a rule: from its end to the goal's */
} tks_rule_costs;

/* From a state, where a repeat needs `need` more copies, to the end of its rule. */
static inline uint64_t tks_cost_to_end(const tks_rule_costs *costs, uint32_t state, uint32_t need) {
    return tks_saturate(costs->to_end[state] + (uint64_t)need * costs->copy[state]);
}

/* The same to the end of `goal`. */
static inline uint64_t tks_cost_to_goal(const tks_cfg *cfg, const tks_rule_costs *costs,
                                        uint32_t state, uint32_t need, uint32_t goal) {
    uint32_t rule = costs->rule[state];
    uint64_t cost = tks_cost_to_end(costs, state, need);
    if (rule == goal || cost == TKS_INFINITE_COST)
        return cost;
    return cost + costs->to_goal[tks_cfg_corner(cfg, goal, rule)];
}

/* From a state in a loop of parametric rules to the loop's end, or TKS_NO_WAY_OUT. `costs` may be
 * NULL, and must be the same for all that the finder knows. */
static inline uint64_t tks_cost_out_of_loop(const tks_cfg *cfg, const tks_rule_costs *costs,
                                            tks_way_finder *finder, uint32_t state,
                                            uint64_t value) {
    const tks_loop_state *at = tks_cfg_loop_state(cfg, state);
    tks_loop loop = tks_cfg_loop(cfg, at);
    finder->terminal_costs = costs ? costs->terminal : NULL;
    finder->state_costs = costs ? costs->to_end : NULL;
    return tks_way_out(finder, &loop, at->place, value);
}

#endif
