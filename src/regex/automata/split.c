/* Splitting an expression that is too large for one automaton.
 *
 * An automaton for `.{0,500}ferry.{0,500}` must know both counts at once, so its states are their
 * product. Cut after "ferry", each part has a few states, and its count is kept beside them. */
#include "regex/expr/store.h"

enum {
    QUICK_STATES = 4096, /* are built in about a millisecond */
    LONGEST_SEPARATOR = 16,
    JUDGED_ITERATIONS = 3
};

/* The most that the counts of one repeat in the expression may differ, if they are bounded. */
static uint32_t widest_range(tks_exprs *exprs, tks_expr expr) {
    tks_words repeats = {0};
    uint32_t widest = 0;
    if (tks_expr_at(exprs, expr)->flags & TKS_EXPR_HAS_COUNT)
        tks_expr_collect(exprs, expr, TKS_EXPR_REPEAT, false, &repeats);
    for (uint32_t i = 0; i < repeats.count; i++) {
        const tks_expr_node *repeat = tks_expr_at(exprs, repeats.items[i]);
        if (repeat->max != TKS_UNBOUNDED && repeat->max - repeat->min > widest)
            widest = repeat->max - repeat->min;
    }
    return widest;
}

static bool has_long_range(tks_exprs *exprs, tks_expr expr) {
    return widest_range(exprs, expr) >= TKS_LONG_COUNT;
}

/* A count stays outside its automaton only if it alone decides the length. So a factor with a long
 * range shares its part with factors of fixed length, and no others. */
static tks_words cut_sequence(tks_exprs *exprs, tks_expr expr) {
    uint32_t base = exprs->stack.count;
    tks_words factors = tks_expr_parts(exprs, expr);
    tks_words parts = {0};
    bool part_varies = false;
    bool part_is_long = false;
    for (uint32_t i = 0; i < factors.count; i++) {
        bool varies = tks_expr_at(exprs, factors.items[i])->shortest !=
                      tks_expr_at(exprs, factors.items[i])->longest;
        bool is_long = has_long_range(exprs, factors.items[i]);
        if ((is_long && part_varies) || (varies && part_is_long)) {
            TKS_PUSH(exprs->scope, parts, tks_expr_pop_sequence(exprs, base, TKS_EMPTY_TEXT));
            part_varies = part_is_long = false;
        }
        part_varies |= varies;
        part_is_long |= is_long;
        tks_exprs_push(exprs, factors.items[i]);
    }
    tks_expr last = tks_expr_pop_sequence(exprs, base, TKS_EMPTY_TEXT);
    if (parts.count) {
        TKS_PUSH(exprs->scope, parts, last);
        return parts;
    }
    /* The one factor that varies may have parts of its own. */
    for (uint32_t i = 0; i < factors.count; i++) {
        const tks_expr_node *node = tks_expr_at(exprs, factors.items[i]);
        if (has_long_range(exprs, node->kind == TKS_EXPR_REPEAT ? node->body : factors.items[i]))
            return factors;
    }
    return parts;
}

tks_words tks_expr_split(tks_exprs *exprs, tks_expr expr) {
    tks_expr_node node = *tks_expr_at(exprs, expr);
    if (!has_long_range(exprs, node.kind == TKS_EXPR_REPEAT ? node.body : expr))
        return (tks_words){0};
    if (node.kind == TKS_EXPR_OR || node.kind == TKS_EXPR_REPEAT)
        return tks_expr_parts(exprs, expr);
    return node.kind == TKS_EXPR_CONCAT ? cut_sequence(exprs, expr) : (tks_words){0};
}

/* Whether a text of the first automaton may go on with a character that begins the second. */
static bool may_overlap(tks_scope *scope, const tks_dfa *first, const tks_dfa *second) {
    for (uint32_t state = 1; state < first->state_count; state++) {
        if (!tks_dfa_accepts(first, state) || !tks_dfa_longest(first, state))
            continue;
        tks_spend(scope, 0x80);
        for (uint32_t code_point = 0; code_point < 0x80; code_point++)
            if (tks_dfa_next(first, state, code_point) &&
                tks_dfa_next(second, second->start, code_point))
                return true;
    }
    return false;
}

/* A guess, which changes no language: whether a sequence's automaton would multiply its counts well
 * past max_states. One that may fit is tried whole, since a GPU runs only that. A count stays open
 * while later parts are read if its own part may go on where the next begins. There are then about
 * half as many states as pairs of counts, for each character of the fixed text between them. */
static bool multiplies_counts(tks_exprs *exprs, const tks_words *parts) {
    uint64_t large = (uint64_t)3 * exprs->scope->limits.states;
    uint64_t product = LONGEST_SEPARATOR;
    for (uint32_t i = 0; i < parts->count && product <= large; i++)
        product = (product < UINT32_MAX ? product : UINT32_MAX) *
                  ((uint64_t)widest_range(exprs, parts->items[i]) + 1);
    if (product <= large)
        return false;
    double open = 1;
    tks_language before = {0};
    for (uint32_t i = 0, range_before = 0; i < parts->count; i++) {
        tks_language part;
        if (!tks_expr_try_language(exprs, parts->items[i], QUICK_STATES, &part))
            return false;
        if (range_before && may_overlap(exprs->scope, before.dfa, part.dfa)) {
            uint64_t separator = (uint64_t)tks_expr_at(exprs, parts->items[i - 1])->shortest +
                                 tks_expr_at(exprs, parts->items[i])->shortest;
            separator = separator < LONGEST_SEPARATOR ? separator : LONGEST_SEPARATOR;
            open *= (double)(range_before * (separator ? separator : 1));
        }
        range_before = widest_range(exprs, parts->items[i]);
        if (open > 1 && open * (range_before ? range_before : 1) > (double)large)
            return true;
        before = part;
    }
    return false;
}

/* The same guess at any depth. A repeat is judged by its first few iterations. */
static bool is_likely_large(tks_exprs *exprs, tks_expr expr, tks_words parts) {
    tks_expr_node node = *tks_expr_at(exprs, expr);
    tks_check_stack(exprs->scope);
    if (node.kind == TKS_EXPR_CONCAT && multiplies_counts(exprs, &parts))
        return true;
    if (node.kind == TKS_EXPR_REPEAT && parts.count && node.max != TKS_UNBOUNDED) {
        tks_words iterations = {0};
        while (iterations.count < node.max && iterations.count < JUDGED_ITERATIONS)
            TKS_PUSH(exprs->scope, iterations, node.body);
        if (multiplies_counts(exprs, &iterations))
            return true;
    }
    for (uint32_t i = 0; i < parts.count; i++)
        if (is_likely_large(exprs, parts.items[i], tks_expr_split(exprs, parts.items[i])))
            return true;
    return false;
}

bool tks_expr_whole_language(tks_exprs *exprs, tks_expr expr, tks_language *language) {
    tks_words parts = tks_expr_split(exprs, expr);
    if (!parts.count) {
        *language = tks_expr_language(exprs, expr, TKS_ANY_STATES);
        return true;
    }
    uint32_t max_states = is_likely_large(exprs, expr, parts) ? QUICK_STATES : TKS_ANY_STATES;
    return tks_expr_try_language(exprs, expr, max_states, language);
}
