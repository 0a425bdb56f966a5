/* Trades counted repeats for length bounds. A repeat can lose its maximum when one more turn would
 * make any text longer than the whole expression's longest, and likewise its minimum. */
#include "regex/automata/derive.h"

/* Deeper repeats keep their counts. */
enum { MAX_FOLD_DEPTH = 32 };

/* Once a repeat has no count, an automaton may have to track each place where what follows could
 * have begun. That is harmless for a tail this short. */
enum { SHORT_TAIL = 4 };

typedef struct count_folder {
    tks_exprs *exprs;
    uint32_t shortest, longest; /* of the whole expression */
    tks_language *language;     /* gets the bounds */
} count_folder;

/* The lengths of the text around a part: all of it, and the most that follows. */
typedef struct margin {
    uint64_t least, most, after;
} margin;

static tks_expr fold(count_folder *self, tks_expr expr, margin around, unsigned depth);

static bool is_worth_folding(const tks_expr_node *node, uint64_t after) {
    return node->flags & TKS_EXPR_HAS_COUNT &&
           (after <= SHORT_TAIL || after <= node->longest - node->shortest);
}

static tks_expr fold_repeat(count_folder *self, tks_expr expr, margin around) {
    tks_expr_node node = *tks_expr_at(self->exprs, expr);
    const tks_expr_node *body = tks_expr_at(self->exprs, node.body);
    uint32_t min = node.min;
    uint32_t max = node.max;
    bool bounded = max != TKS_UNBOUNDED;
    if (bounded && (self->longest == TKS_UNBOUNDED ||
                    around.least + ((uint64_t)max + 1) * body->shortest <= self->longest))
        return expr;
    /* A wider body would skip lengths, and a minimum over those is not exact. */
    bool drops_min = min && body->longest == 1 && around.most + min <= self->shortest;
    if ((bounded ? max : min) - (drops_min ? 0 : min) < TKS_LONG_COUNT)
        return expr;
    if (drops_min && self->shortest > self->language->min_length)
        self->language->min_length = self->shortest;
    if (bounded && self->longest < self->language->max_length)
        self->language->max_length = self->longest;
    return tks_expr_repeat(self->exprs, node.body, drops_min ? 0 : min, TKS_UNBOUNDED);
}

/* Only one factor may change, since the bounds rely on the others' lengths: the one whose length
 * varies most, or else the longest. */
static tks_expr fold_factors(count_folder *self, tks_expr expr, margin around, unsigned depth) {
    tks_exprs *exprs = self->exprs;
    uint32_t base = exprs->stack.count;
    tks_expr_push_factors(exprs, expr);
    uint32_t best = 0;
    uint64_t best_score = 0;
    uint64_t after = around.after;
    for (uint32_t at = exprs->stack.count; at-- > base;) {
        const tks_expr_node *node = tks_expr_at(exprs, exprs->stack.items[at]);
        uint64_t score = (uint64_t)(node->longest - node->shortest) << 32 | node->longest;
        if (is_worth_folding(node, after) && score > best_score) {
            best = at;
            best_score = score;
            around.after = after;
        }
        after += node->longest;
        around.least += node->shortest;
        around.most += node->longest;
    }
    if (best_score) {
        tks_expr chosen = exprs->stack.items[best];
        around.least -= tks_expr_at(exprs, chosen)->shortest;
        around.most -= tks_expr_at(exprs, chosen)->longest;
        chosen = fold(self, chosen, around, depth + 1);
        exprs->stack.items[best] = chosen;
    }
    return tks_expr_pop_sequence(exprs, base, TKS_EMPTY_TEXT);
}

static tks_expr fold(count_folder *self, tks_expr expr, margin around, unsigned depth) {
    tks_exprs *exprs = self->exprs;
    tks_expr_node node = *tks_expr_at(exprs, expr);
    uint32_t base = exprs->stack.count;
    tks_spend(exprs->scope, 1);
    if (!is_worth_folding(&node, around.after) || depth > MAX_FOLD_DEPTH)
        return expr;
    switch (node.kind) {
    case TKS_EXPR_CONCAT:
        return fold_factors(self, expr, around, depth);
    case TKS_EXPR_REPEAT:
        if (node.max > 1)
            return fold_repeat(self, expr, around);
        return tks_expr_repeat(exprs, fold(self, node.body, around, depth + 1), node.min, node.max);
    case TKS_EXPR_OR:
        for (uint32_t i = 0; i < node.item_count; i++)
            tks_exprs_push(exprs, fold(self, tks_list_item(exprs, expr, i), around, depth + 1));
        return tks_expr_pop_list(exprs, TKS_EXPR_OR, base);
    case TKS_EXPR_ISOLATED:
        return tks_expr_make(exprs, TKS_EXPR_ISOLATED, fold(self, node.body, around, depth + 1),
                             node.history, 0);
    default:
        return expr;
    }
}

/* Folds an expression that matches the whole text, and narrows the language's bounds to match. */
static tks_expr fold_whole(tks_exprs *exprs, tks_expr expr, tks_language *language) {
    const tks_expr_node *node = tks_expr_at(exprs, expr);
    count_folder self = {exprs, node->shortest, node->longest, language};
    return fold(&self, expr, (margin){0}, 0);
}

tks_language tks_expr_language(tks_exprs *exprs, tks_expr expr, uint32_t max_states) {
    tks_language language = {.max_length = TKS_UNBOUNDED};
    uint32_t base = exprs->stack.count;
    bool several = tks_expr_at(exprs, expr)->kind == TKS_EXPR_AND;
    for (uint32_t i = 0; i < (several ? tks_expr_at(exprs, expr)->item_count : 1); i++)
        tks_exprs_push(
            exprs, fold_whole(exprs, several ? tks_list_item(exprs, expr, i) : expr, &language));
    language.dfa = tks_expr_dfa(exprs, tks_expr_pop_list(exprs, TKS_EXPR_AND, base), max_states);
    if (!tks_language_is_empty(language) && !tks_language_is_exact(language)) {
        language.dfa =
            tks_dfa_at_least(exprs->scope, language.dfa, language.min_length, max_states);
        language.min_length = 0;
    }
    if (tks_language_is_empty(language))
        return (tks_language){tks_expr_dfa(exprs, TKS_NOTHING, max_states), 0, TKS_UNBOUNDED};
    return language;
}

typedef struct attempt {
    tks_exprs *exprs;
    tks_expr expr;
    uint32_t max_states;
    tks_language *language;
} attempt;

static void build_language(tks_scope *scope, void *argument) {
    (void)scope;
    const attempt *job = argument;
    *job->language = tks_expr_language(job->exprs, job->expr, job->max_states);
}

bool tks_expr_try_language(tks_exprs *exprs, tks_expr expr, uint32_t max_states,
                           tks_language *language) {
    tks_scope *scope = exprs->scope;
    uint32_t base = exprs->stack.count;
    tks_status status =
        tks_try(scope, build_language, &(attempt){exprs, expr, max_states, language});
    if (status && (status != TKS_ERROR_LIMIT || !scope->work_left))
        tks_throw(scope);
    exprs->stack.count = base;
    return !status;
}
