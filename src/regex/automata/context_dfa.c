#include "regex/automata/context_dfa.h"

#include "regex/automata/derive.h"

/* The states of a larger automaton are left as they are, as comparing them takes their square. */
enum { SMALL_AUTOMATON = 64 };

tks_expr tks_expr_canonical(tks_exprs *exprs, tks_expr expr, tks_expr history) {
    const tks_expr_node *node = tks_expr_at(exprs, expr);
    if (expr <= TKS_EMPTY_TEXT || expr == TKS_ANY_TEXT ||
        (node->kind == TKS_EXPR_STATE && node->state_count > SMALL_AUTOMATON))
        return expr;
    if (node->flags & TKS_EXPR_LOOKS)
        expr = tks_expr_make(exprs, TKS_EXPR_ISOLATED, expr,
                             node->flags & TKS_EXPR_LOOKS_BEHIND ? history : TKS_NOTHING, 0);
    const tks_map_entry *known = tks_map_find(&exprs->canonical, &expr, sizeof expr);
    if (known)
        return (tks_expr)known->number;
    tks_expr made = tks_expr_of_dfa(exprs, tks_expr_dfa(exprs, expr, TKS_ANY_STATES));
    tks_map_add(exprs->scope, &exprs->canonical, &expr, sizeof expr)->number = made;
    return made;
}

typedef struct position {
    tks_expr rest; /* of the expression */
    tks_regex_context context;
    uint32_t is_start; /* so that no text returns to the start */
} position;

typedef struct walker {
    tks_exprs *exprs;
    tks_deriver *deriver;
    tks_context_dfa made;
    tks_map guards; /* by their derivatives */
    tks_expr *row;
} walker;

/* Fills the state's row, and returns what the expression asks of the text after it there. */
static tks_expr explore(walker *self, uint32_t state) {
    position at = *(const position *)tks_table_key(&self->made.table, state);
    tks_expr history = at.context.behind;
    tks_expr ending = tks_derive_open(self->deriver, at.rest, history, self->row);
    const tks_expr *ahead = tks_derive(self->deriver, at.context.ahead, history);
    const tks_expr *allowed = tks_derive(self->deriver, at.context.allowed, history);
    const tks_expr *watched = tks_derive(self->deriver, at.context.watched, history);
    for (uint32_t i = 0; i < self->made.table.alphabet.class_count; i++) {
        if (self->row[i] == TKS_NOTHING)
            continue;
        if (ahead[i] == TKS_NOTHING || allowed[i] == TKS_NOTHING) {
            self->made.narrows = true;
            continue;
        }
        position next = {
            self->row[i],
            {ahead[i], allowed[i], tks_derive_history(self->deriver, history, i), watched[i]},
            false};
        tks_table_link(&self->made.table, state, i, &next, sizeof next);
    }
    return ending;
}

/* Two guards are equal if the next code point decides both, and alike, which saves an automaton for
 * each. */
static tks_expr first_equal(walker *self, tks_expr guard, tks_expr history) {
    if (!(tks_expr_at(self->exprs, guard)->flags & TKS_EXPR_LOOKS))
        return guard;
    tks_exprs *exprs = self->exprs;
    uint32_t width = self->made.table.alphabet.class_count;
    const tks_expr *row = tks_derive(self->deriver, guard, history);
    for (uint32_t i = 0; i < width; i++)
        if (row[i] != TKS_NOTHING && row[i] != TKS_ANY_TEXT)
            return guard;
    tks_map_entry *known = tks_map_add(exprs->scope, &self->guards, row, (width + 1) * sizeof *row);
    if (!known->number)
        known->number = tks_expr_make(exprs, TKS_EXPR_ISOLATED, guard, history, 0);
    return (tks_expr)known->number;
}

static tks_expr pair(tks_exprs *exprs, tks_expr a, tks_expr b) {
    return tks_expr_make(exprs, TKS_EXPR_PAIR, a, b, 0);
}

tks_context_dfa tks_context_dfa_of(tks_exprs *exprs, tks_expr expr, tks_regex_context from) {
    tks_scope *scope = exprs->scope;
    tks_dfa_alphabet alphabet;
    tks_expr all =
        pair(exprs, pair(exprs, from.ahead, from.allowed), pair(exprs, from.behind, from.watched));
    walker self = {.exprs = exprs,
                   .deriver = tks_deriver_new(exprs, pair(exprs, expr, all), &alphabet)};
    self.made.table = tks_table_new(scope, alphabet, TKS_ANY_STATES,
                                    "a terminal in its context" TKS_TOO_MANY_STATES);
    self.row = tks_reserve(scope, alphabet.class_count + 1, sizeof *self.row);
    tks_table_state_for(&self.made.table, &(position){expr, from, true}, sizeof(position));
    TKS_VEC(tks_regex_context) endings = {0};
    TKS_PUSH(scope, endings, (tks_regex_context){0});
    for (uint32_t state = 1; state < tks_table_state_count(&self.made.table); state++) {
        tks_expr ending = explore(&self, state);
        tks_regex_context at = ((const position *)tks_table_key(&self.made.table, state))->context;
        at.ahead = first_equal(&self, tks_expr_and(exprs, at.ahead, ending), at.behind);
        TKS_PUSH(scope, endings, at.ahead == TKS_NOTHING ? (tks_regex_context){0} : at);
    }
    /* This builds other automata, so it waits until the deriver is done. */
    for (tks_regex_context *at = endings.items; at < endings.items + endings.count; at++) {
        at->ahead = tks_expr_canonical(exprs, at->ahead, at->behind);
        at->allowed = tks_expr_canonical(exprs, at->allowed, at->behind);
        at->watched = tks_expr_canonical(exprs, at->watched, at->behind);
    }
    self.made.endings = endings.items;
    return self.made;
}

tks_expr tks_context_dfa_texts(tks_exprs *exprs, const tks_context_dfa *automaton, bool *chosen) {
    tks_table table = automaton->table;
    table.accepts.items = chosen;
    tks_spend(exprs->scope, table.next.count);
    return tks_expr_of_dfa(exprs, tks_table_finish(&table));
}
