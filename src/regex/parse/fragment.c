/* A lazy repeat carries a mark: a lookahead that always holds. Once all that follows it is known,
 * the mark becomes a negative lookahead for that rest. */
#include "regex/parse/fragment.h"

#include "regex/automata/context_dfa.h"
#include "regex/expr/assertion.h"
#include "regex/parse/scan.h"

static tks_expr lazy_mark(tks_exprs *exprs) {
    return tks_expr_make(exprs, TKS_EXPR_AHEAD, TKS_ANY_TEXT, 1, 0);
}

tks_expr tks_fragment_lazy_repeat(tks_exprs *exprs, tks_expr body, uint32_t min, uint32_t max) {
    tks_expr iteration = tks_expr_concat(exprs, lazy_mark(exprs), body);
    tks_expr more = tks_expr_repeat(exprs, iteration, 0, max == TKS_UNBOUNDED ? max : max - min);
    return tks_expr_concat(exprs, tks_expr_repeat(exprs, body, min, min), more);
}

bool tks_fragment_needs_context(const tks_exprs *exprs, tks_expr fragment) {
    return tks_expr_at(exprs, fragment)->flags & TKS_EXPR_LOOKS;
}

static inline TKS_ALWAYS_INLINE void check_depth(tks_exprs *exprs, unsigned depth) {
    tks_spend(exprs->scope, 4);
    tks_check_terminal_depth(exprs->scope, depth);
}

/* ---- Lazy repeats ---- */

static tks_expr resolve(tks_exprs *exprs, tks_expr expr, tks_expr rest, unsigned depth);

static tks_expr resolve_repeat(tks_exprs *exprs, tks_expr_node repeat, tks_expr rest,
                               unsigned depth) {
    tks_expr iteration = repeat.body;
    tks_expr guard = TKS_EMPTY_TEXT;
    tks_expr mark = lazy_mark(exprs);
    tks_expr_node first = *tks_expr_at(exprs, iteration);
    if (first.kind == TKS_EXPR_CONCAT && first.left == mark) {
        iteration = first.right;
        if (!tks_expr_matches_empty(exprs, rest))
            guard = tks_assert_lookaround(exprs, TKS_EXPR_AHEAD, rest, true);
    }
    if (repeat.max > 1)
        rest = tks_expr_concat(exprs, tks_expr_repeat(exprs, iteration, 0, TKS_UNBOUNDED), rest);
    iteration = tks_expr_concat(exprs, guard, resolve(exprs, iteration, rest, depth + 1));
    return tks_expr_repeat(exprs, iteration, repeat.min, repeat.max);
}

/* The expression without marks, where `rest` follows it to the end of the terminal. */
static tks_expr resolve(tks_exprs *exprs, tks_expr expr, tks_expr rest, unsigned depth) {
    tks_expr_node node = *tks_expr_at(exprs, expr);
    uint32_t base = exprs->stack.count;
    if (!(node.flags & TKS_EXPR_LOOKS_AHEAD))
        return expr;
    check_depth(exprs, depth);
    if (node.kind == TKS_EXPR_REPEAT)
        return resolve_repeat(exprs, node, rest, depth);
    if (node.kind == TKS_EXPR_OR) {
        for (uint32_t i = 0; i < node.item_count; i++)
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

tks_expr tks_fragments_finish(tks_exprs *exprs, tks_expr joined) {
    return resolve(exprs, joined, TKS_EMPTY_TEXT, 0);
}

/* ---- Lookarounds that see past a terminal ---- */

/* How many code points a lookbehind's body tests. A `^` tests none. */
static uint32_t width_of(const tks_exprs *exprs, tks_expr tested) {
    const tks_expr_node *node = tks_expr_at(exprs, tested);
    while (node->kind == TKS_EXPR_NOT || (node->kind == TKS_EXPR_REPEAT && node->max == 1))
        node = tks_expr_at(exprs, node->body);
    if (node->kind == TKS_EXPR_LEAF || tested == TKS_ANY_TEXT)
        return 0;
    bool plain = node->kind == TKS_EXPR_CONCAT && node->left == TKS_ANY_TEXT &&
                 !(node->flags & TKS_EXPR_LOOKS);
    return plain ? tks_expr_at(exprs, node->right)->longest : TKS_UNBOUNDED;
}

static uint32_t lookbehind_length(tks_exprs *exprs, tks_expr expr, unsigned depth) {
    tks_expr_node node = *tks_expr_at(exprs, expr);
    if (!(node.flags & TKS_EXPR_LOOKS_BEHIND))
        return 0;
    check_depth(exprs, depth);
    if (node.kind == TKS_EXPR_BEHIND)
        return width_of(exprs, node.body);
    tks_words parts = tks_expr_parts(exprs, expr);
    uint64_t most = 0;
    uint64_t before = 0;
    for (uint32_t i = 0; i < parts.count; i++) {
        uint32_t own = lookbehind_length(exprs, parts.items[i], depth + 1);
        if (own == TKS_UNBOUNDED || own > most + before)
            most = own == TKS_UNBOUNDED ? own : own - before;
        if (node.kind == TKS_EXPR_CONCAT)
            before += tks_expr_at(exprs, parts.items[i])->shortest;
    }
    return (uint32_t)most;
}

uint32_t tks_expr_lookbehind_length(tks_exprs *exprs, tks_expr expr) {
    return lookbehind_length(exprs, expr, 0);
}

/* Anchors and the marks of lazy repeats are no real lookaheads. */
static bool is_lookahead(const tks_expr_node *node) {
    return node->kind == TKS_EXPR_AHEAD && node->body != TKS_EMPTY_TEXT &&
           node->body != TKS_ANY_TEXT;
}

/* What the text must match, or for a negative lookahead must not. */
static const tks_expr_node *tested_by(const tks_exprs *exprs, tks_expr lookahead) {
    const tks_expr_node *body = tks_expr_at(exprs, tks_expr_at(exprs, lookahead)->body);
    return body->kind == TKS_EXPR_NOT ? tks_expr_at(exprs, body->body) : body;
}

/* One that ends in `$`, as in `(?!if$)\w+`, is about the terminal's own end. */
static bool has_open_lookahead(tks_exprs *exprs, tks_expr expr) {
    tks_words lookaheads = {0};
    tks_expr_collect(exprs, expr, TKS_EXPR_AHEAD, false, &lookaheads);
    for (uint32_t i = 0; i < lookaheads.count; i++)
        if (is_lookahead(tks_expr_at(exprs, lookaheads.items[i])) &&
            tested_by(exprs, lookaheads.items[i])->longest == TKS_UNBOUNDED)
            return true;
    return false;
}

static bool may_end_in_lookahead(tks_exprs *exprs, tks_expr expr, unsigned depth) {
    tks_expr_node node = *tks_expr_at(exprs, expr);
    if (!(node.flags & TKS_EXPR_LOOKS_AHEAD))
        return false;
    check_depth(exprs, depth);
    if (node.kind != TKS_EXPR_REPEAT && node.kind != TKS_EXPR_OR && node.kind != TKS_EXPR_CONCAT)
        return is_lookahead(&node);
    for (tks_words parts = tks_expr_parts(exprs, expr); parts.count--;) {
        if (may_end_in_lookahead(exprs, parts.items[parts.count], depth + 1))
            return true;
        if (node.kind == TKS_EXPR_CONCAT && tks_expr_at(exprs, parts.items[parts.count])->shortest)
            break;
    }
    return false;
}

/* The characters of words, and of the expression's last run. */
static tks_expr word_chars(tks_exprs *exprs, tks_expr expr) {
    while (tks_expr_at(exprs, expr)->kind == TKS_EXPR_CONCAT)
        expr = tks_expr_at(exprs, expr)->right;
    tks_expr_node last = *tks_expr_at(exprs, expr);
    bool is_run =
        last.kind == TKS_EXPR_REPEAT && tks_expr_at(exprs, last.body)->kind == TKS_EXPR_CHARS;
    tks_expr sets[] = {is_run ? last.body : TKS_NOTHING,
                       tks_expr_shorthand(exprs, 'w', TKS_REGEX_LARK),
                       tks_expr_shorthand(exprs, 'w', TKS_REGEX_LARK | TKS_REGEX_RUST)};
    return tks_expr_or(exprs, sets, TKS_COUNT_OF(sets));
}

/* Whether the expression's form shows that its lookaheads read only characters among `chars`. */
static bool looks_only_at(tks_exprs *exprs, tks_expr expr, tks_expr chars) {
    tks_words lookaheads = {0};
    tks_words sets = {0};
    tks_words complements = {0}; /* which read characters outside their sets */
    tks_expr_collect(exprs, expr, TKS_EXPR_AHEAD, false, &lookaheads);
    for (uint32_t i = 0; i < lookaheads.count; i++) {
        const tks_expr_node *tested = tested_by(exprs, lookaheads.items[i]);
        if (tested->kind != TKS_EXPR_CONCAT || tested->right != TKS_ANY_TEXT)
            return false;
        tks_expr_collect(exprs, tested->left, TKS_EXPR_CHARS, true, &sets);
        tks_expr_collect(exprs, tested->left, TKS_EXPR_NOT, true, &complements);
    }
    TKS_PUSH(exprs->scope, sets, chars);
    sets.count = tks_sort_unique(exprs->scope, sets.items, sets.count);
    return !complements.count && tks_expr_or(exprs, sets.items, sets.count) == chars;
}

/* Whether the expression can end with an unfinished lookahead other than `expected`. */
static bool has_open_end(tks_exprs *exprs, tks_expr expr, tks_expr expected) {
    tks_regex_context start = TKS_FREE_CONTEXT;
    start.behind = tks_expr_history(exprs, expr);
    tks_context_dfa automaton = tks_context_dfa_of(exprs, expr, start);
    for (uint32_t state = 1; state < tks_table_state_count(&automaton.table); state++)
        if (automaton.endings[state].ahead != TKS_NOTHING &&
            automaton.endings[state].ahead != expected)
            return true;
    return false;
}

/* A name that rules out many words, as in `(?!(if|else|...)\b)\w+`, would pass on a context for
 * each start of each. They matter only where it ends in the middle of a word, and there lark too
 * shows the lookahead the terminal alone. */
static bool may_leave_lookahead_open(tks_exprs *exprs, tks_expr expr) {
    enum { FEW_STATES = 12 };
    tks_language small;
    if (tks_expr_try_language(exprs, tks_expr_isolate(exprs, expr, false), FEW_STATES, &small))
        return has_open_end(exprs, expr, TKS_ANY_TEXT);
    tks_expr chars = word_chars(exprs, expr);
    if (looks_only_at(exprs, expr, chars))
        return false;
    tks_expr end = tks_assert_lookaround(exprs, TKS_EXPR_AHEAD, chars, true);
    tks_expr expected = tks_expr_canonical(exprs, tks_expr_at(exprs, end)->body, TKS_NOTHING);
    return has_open_end(exprs, tks_expr_concat(exprs, expr, end), expected);
}

bool tks_fragments_look_outside(tks_exprs *exprs, tks_expr joined) {
    return tks_expr_lookbehind_length(exprs, joined) || may_end_in_lookahead(exprs, joined, 0) ||
           (has_open_lookahead(exprs, joined) &&
            may_leave_lookahead_open(exprs, tks_fragments_finish(exprs, joined)));
}
