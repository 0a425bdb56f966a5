/* A lazy repeat carries a mark: a lookahead that always holds. Once all that follows it is known,
 * the mark becomes the claim that this rest does not match yet. */
#include "regex/part.h"

#include "regex/assertion.h"

static tks_expr lazy_mark(tks_exprs *exprs) {
    return tks_expr_make(exprs, TKS_EXPR_AHEAD, TKS_ANY_TEXT, 1, 0);
}

tks_expr tks_part_lazy(tks_exprs *exprs, tks_expr body, uint32_t min, uint32_t max) {
    tks_expr turn = tks_expr_concat(exprs, lazy_mark(exprs), body);
    tks_expr more = tks_expr_repeat(exprs, turn, 0, max == TKS_UNBOUNDED ? max : max - min);
    return tks_expr_concat(exprs, tks_expr_repeat(exprs, body, min, min), more);
}

bool tks_part_needs_context(const tks_exprs *exprs, tks_expr part) {
    return tks_node(exprs, part)->flags & TKS_EXPR_LOOKS;
}

void tks_check_terminal_depth(tks_scope *scope, uint32_t depth) {
    /* Lowering makes terminals of this depth out of grammars that are flat. */
    enum { OWN_LEVELS = 64 };
    if (!tks_may_nest(scope, depth) && depth > OWN_LEVELS)
        tks_fail(scope, TKS_ERROR_LIMIT, "a terminal nests" TKS_TOO_DEEP(scope));
}

static void check_depth(tks_exprs *exprs, unsigned depth) {
    tks_spend(exprs->scope, 4);
    tks_check_terminal_depth(exprs->scope, depth);
}

/* Whether a lookahead can come last, or a lookbehind first. Anchors and marks do not count. */
static bool at_edge(tks_exprs *exprs, tks_expr expr, tks_expr_kind side, unsigned depth) {
    tks_expr_node node = *tks_node(exprs, expr);
    bool found = false;
    if (!(node.flags & TKS_EXPR_LOOKS))
        return false;
    check_depth(exprs, depth);
    if (node.kind == TKS_EXPR_REPEAT)
        return at_edge(exprs, node.a, side, depth + 1);
    for (uint32_t i = 0; node.kind == TKS_EXPR_OR && i < node.b; i++)
        found |= at_edge(exprs, tks_list_item(exprs, expr, i), side, depth + 1);
    if (node.kind != TKS_EXPR_CONCAT)
        return found || (node.kind == side && node.a != TKS_EMPTY_TEXT && node.a != TKS_ANY_TEXT);
    uint32_t base = exprs->stack.count;
    tks_expr_push_factors(exprs, expr);
    for (uint32_t i = 0, count = exprs->stack.count - base; i < count; i++) {
        tks_expr factor = exprs->stack.items[base + (side == TKS_EXPR_AHEAD ? count - 1 - i : i)];
        found |= at_edge(exprs, factor, side, depth + 1);
        if (tks_node(exprs, factor)->shortest)
            break;
    }
    exprs->stack.count = base;
    return found;
}

bool tks_parts_look_outside(tks_exprs *exprs, tks_expr joined) {
    return at_edge(exprs, joined, TKS_EXPR_AHEAD, 0) || at_edge(exprs, joined, TKS_EXPR_BEHIND, 0);
}

static tks_expr resolve(tks_exprs *exprs, tks_expr expr, tks_expr rest, unsigned depth);

static tks_expr resolve_repeat(tks_exprs *exprs, tks_expr_node repeat, tks_expr rest,
                               unsigned depth) {
    tks_expr turn = repeat.a;
    tks_expr guard = TKS_EMPTY_TEXT;
    tks_expr mark = lazy_mark(exprs);
    tks_expr_node first = *tks_node(exprs, turn);
    if (first.kind == TKS_EXPR_CONCAT && first.a == mark) {
        turn = first.b;
        if (!tks_expr_matches_empty(exprs, rest))
            guard = tks_assert_ahead(exprs, rest, true);
    }
    if (repeat.c > 1)
        rest = tks_expr_concat(exprs, tks_expr_repeat(exprs, turn, 0, TKS_UNBOUNDED), rest);
    turn = tks_expr_concat(exprs, guard, resolve(exprs, turn, rest, depth + 1));
    return tks_expr_repeat(exprs, turn, repeat.b, repeat.c);
}

/* The expression without marks, where `rest` follows it to the end of the terminal. */
static tks_expr resolve(tks_exprs *exprs, tks_expr expr, tks_expr rest, unsigned depth) {
    tks_expr_node node = *tks_node(exprs, expr);
    uint32_t base = exprs->stack.count;
    if (!(node.flags & TKS_EXPR_LOOKS_AHEAD))
        return expr;
    check_depth(exprs, depth);
    if (node.kind == TKS_EXPR_REPEAT)
        return resolve_repeat(exprs, node, rest, depth);
    if (node.kind == TKS_EXPR_OR) {
        for (uint32_t i = 0; i < node.b; i++)
            tks_exprs_push(exprs, resolve(exprs, tks_list_item(exprs, expr, i), rest, depth + 1));
        return tks_expr_pop_choices(exprs, base);
    }
    if (node.kind != TKS_EXPR_CONCAT)
        return expr;
    tks_expr resolved = TKS_EMPTY_TEXT;
    for (tks_expr_push_factors(exprs, expr); exprs->stack.count > base;) {
        tks_expr factor = tks_exprs_pop(exprs);
        resolved = tks_expr_concat(exprs, resolve(exprs, factor, rest, depth + 1), resolved);
        rest = tks_expr_concat(exprs, factor, rest);
    }
    return resolved;
}

tks_expr tks_parts_seal(tks_exprs *exprs, tks_expr joined) {
    return tks_expr_seal(exprs, resolve(exprs, joined, TKS_EMPTY_TEXT, 0), false);
}
