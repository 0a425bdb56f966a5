/* Making a grammar's cost tables (grammar/costs.h). This folder runs once for a grammar, when a
 * token budget first needs it. The tables are filled from the smallest parts up:
 *
 *   texts.c         fixed texts, and each state of an automaton
 *   lexemes.c       whole lexemes, also where they must differ from other texts
 *   values.c        JSON values, to a fixed point, as they may contain themselves
 *   unique_items.c  objects and arrays that must come, and must differ from earlier items
 *   bounds.c        the most that one token can leave to pay
 *   rules.c         the parser's states */
#ifndef TKS_MATCH_COST_TABLES_COST_TABLES_H
#define TKS_MATCH_COST_TABLES_COST_TABLES_H

#include "grammar/grammar.h"
#include "match/parser/rule_costs.h"

/* The grammar keeps them. Refuses a grammar whose costs have no bound. */
tks_status tks_costs_of(const tks_grammar *grammar, const tks_costs **costs, tks_error *error);

/* The parser's part, which follows in the same block. NULL for NULL. */
static inline const tks_rule_costs *tks_rule_costs_of(const tks_costs *costs) {
    return costs ? (const tks_rule_costs *)(costs + 1) : NULL;
}

/* The least budget that is `enough`, found by doubling and then halving. Infinite if `most`, which
 * is 1 less than a power of two, is not. */
static inline uint64_t tks_least_budget(bool (*enough)(void *context, uint64_t budget),
                                        void *context, uint64_t most) {
    uint64_t low = 0;
    uint64_t high = 0;
    for (; !enough(context, high); high = 2 * high + 1) {
        if (high >= most)
            return TKS_INFINITE_COST;
        low = high + 1;
    }
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (enough(context, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return high;
}

#endif
