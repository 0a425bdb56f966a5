/* Making assertions, and taking out those that always hold where they stand: the usual
 * ^...$ leaves none behind, and lookaheads at the start become an intersection. */
#include "regex/expr/assertion.h"

/* Deeper assertions just stay in the expression. */
enum { MAX_REWRITE_DEPTH = 32 };

/* After any text, a repeat need only be seen its least number of times. */
static tks_expr trim_leading_repeats(tks_exprs *exprs, tks_expr expr) {
    uint32_t base = exprs->stack.count;
    tks_expr_push_factors(exprs, expr);
    for (uint32_t at = base; at < exprs->stack.count; at++) {
        tks_expr_node node = *tks_expr_at(exprs, exprs->stack.items[at]);
        if (node.kind != TKS_EXPR_REPEAT)
            break;
        exprs->stack.items[at] = tks_expr_repeat(exprs, node.body, node.min, node.min);
        if (node.min)
            break;
    }
    return tks_expr_pop_sequence(exprs, base, TKS_EMPTY_TEXT);
}

/* The expression as it reads where it reaches the text's edge on one side: at once, or if `open`
 * across any text. */
static tks_expr to_edge(tks_exprs *exprs, tks_expr expr, tks_expr_kind side, bool open,
                        unsigned depth) {
    tks_expr_node node = *tks_expr_at(exprs, expr);
    uint32_t base = exprs->stack.count;
    bool at_start = side == TKS_EXPR_BEHIND;
    if (node.kind == side && node.body == TKS_EMPTY_TEXT)
        return TKS_EMPTY_TEXT;
    bool may_hold_anchor = node.flags & (at_start ? TKS_EXPR_LOOKS_BEHIND : TKS_EXPR_LOOKS_AHEAD) &&
                           depth < MAX_REWRITE_DEPTH;
    if (may_hold_anchor && node.kind == TKS_EXPR_OR) {
        for (uint32_t i = 0; i < node.item_count; i++)
            tks_exprs_push(exprs,
                           to_edge(exprs, tks_list_item(exprs, expr, i), side, open, depth + 1));
        return tks_expr_pop_choices(exprs, base);
    }
    if (may_hold_anchor && node.kind == TKS_EXPR_CONCAT) {
        if (at_start)
            return tks_expr_concat(exprs, to_edge(exprs, node.left, side, open, depth + 1),
                                   node.right);
        tks_expr_push_factors(exprs, expr);
        tks_expr last = to_edge(exprs, tks_exprs_pop(exprs), side, open, depth + 1);
        return tks_expr_pop_sequence(exprs, base, last);
    }
    if (!open)
        return expr;
    return at_start ? tks_expr_concat(exprs, TKS_ANY_TEXT, trim_leading_repeats(exprs, expr))
                    : tks_expr_concat(exprs, expr, TKS_ANY_TEXT);
}

tks_expr tks_assert_edge(tks_exprs *exprs, tks_expr_kind side, tks_expr line_break) {
    tks_expr lines = to_edge(exprs, line_break, side, true, 0);
    return tks_expr_make(exprs, side, tks_expr_repeat(exprs, lines, 0, 1), 0, 0);
}

tks_expr tks_assert_lookaround(tks_exprs *exprs, tks_expr_kind side, tks_expr body, bool negative) {
    tks_expr texts = to_edge(exprs, body, side, true, 0);
    return tks_expr_make(exprs, side, negative ? tks_expr_not(exprs, texts) : texts, 0, 0);
}

tks_expr tks_assert_boundary(tks_exprs *exprs, tks_expr word_char, bool negative) {
    tks_expr sides[2];
    for (int in_word = 0; in_word < 2; in_word++) {
        tks_expr before = tks_assert_lookaround(exprs, TKS_EXPR_BEHIND, word_char, !in_word);
        tks_expr after =
            tks_assert_lookaround(exprs, TKS_EXPR_AHEAD, word_char, in_word != negative);
        sides[in_word] = tks_expr_concat(exprs, before, after);
    }
    return tks_expr_or(exprs, sides, 2);
}

tks_expr tks_expr_history(tks_exprs *exprs, tks_expr expr) {
    tks_words lookbehinds = {0};
    tks_expr_collect(exprs, expr, TKS_EXPR_BEHIND, false, &lookbehinds);
    if (lookbehinds.count > TKS_REGEX_MAX_LOOKBEHINDS)
        tks_fail(exprs->scope, TKS_ERROR_LIMIT,
                 "the pattern has more lookbehinds than the limit TKS_REGEX_MAX_LOOKBEHINDS (%d)",
                 TKS_REGEX_MAX_LOOKBEHINDS);
    tks_expr history = TKS_NOTHING;
    for (uint32_t i = 0; i < lookbehinds.count; i++) {
        tks_expr lookbehind = lookbehinds.items[i];
        history = tks_expr_make(exprs, TKS_EXPR_HISTORY, lookbehind,
                                tks_expr_at(exprs, lookbehind)->body, history);
    }
    return history;
}

/* Wraps an expression that still has assertions, with each lookbehind at its own start. */
static tks_expr enclose(tks_exprs *exprs, tks_expr expr) {
    if (!(tks_expr_at(exprs, expr)->flags & TKS_EXPR_LOOKS))
        return expr;
    return tks_expr_make(exprs, TKS_EXPR_ISOLATED, expr, tks_expr_history(exprs, expr), 0);
}

tks_expr tks_expr_unanchored(tks_exprs *exprs, tks_expr pattern, bool search) {
    pattern = to_edge(exprs, pattern, TKS_EXPR_AHEAD, search, 0);
    return to_edge(exprs, pattern, TKS_EXPR_BEHIND, search, 0);
}

tks_expr tks_expr_isolate(tks_exprs *exprs, tks_expr pattern, bool search) {
    tks_expr rest = tks_expr_unanchored(exprs, pattern, search);
    if (!(tks_expr_at(exprs, rest)->flags & TKS_EXPR_LOOKS))
        return rest;
    uint32_t base = exprs->stack.count;
    rest = tks_expr_chain(exprs, rest, TKS_EMPTY_TEXT);
    while (tks_expr_at(exprs, rest)->kind == TKS_EXPR_CONCAT) {
        tks_expr_node first = *tks_expr_at(exprs, tks_expr_at(exprs, rest)->left);
        if (first.kind != TKS_EXPR_AHEAD)
            break;
        tks_exprs_push(exprs, enclose(exprs, first.body));
        rest = tks_expr_at(exprs, rest)->right;
    }
    tks_exprs_push(exprs, enclose(exprs, rest));
    return tks_expr_pop_list(exprs, TKS_EXPR_AND, base);
}
