/* Builds an automaton whose states are expressions: what is left to match after the text so far.
 *
 * A state is a choice of branches (branch.h). Their heads are unfolded until they are sets of
 * characters, and the tails that a class of characters reaches make the next state. An unfinished
 * lookahead is kept as its branch's guard. Each lookbehind is advanced along with the pattern, and
 * kept in the history of the ISOLATED node around it.
 *
 * A *row* holds an expression's derivative by each class, and then whether it may end here. */
#include "regex/automata/derive.h"

#include "regex/automata/branch.h"

typedef struct edge {
    const uint32_t *classes;
    uint32_t count;
    tks_expr target;
} edge;

/* The classes that have taken the same edges so far: those of `parent`, and one to `target`. */
typedef struct class_group {
    uint32_t parent;
    uint32_t child; /* where the newest edge has moved some of its classes */
    tks_expr target, joined;
} class_group;

typedef struct memo {
    tks_expr key;
    const tks_expr *row;
} memo;

typedef struct tks_deriver {
    tks_exprs *exprs;
    tks_scope *scope;
    tks_expr_classes classes;
    uint32_t width;
    uint32_t *each_class; /* 0, 1, 2 and so on, for edges of one class */
    TKS_VEC(edge) edges;
    TKS_VEC(class_group) groups;
    TKS_VEC(memo) memos;
    unsigned depth;
    tks_expr ending; /* the choice of the guards of the branches that end, at depth 0 */
} deriver;

static void push_branch(tks_exprs *exprs, tks_expr guard, tks_expr term) {
    tks_exprs_push(exprs, tks_branch_make(exprs, guard, term));
}

static void add_class_edge(deriver *self, uint32_t class_id, tks_expr target) {
    if (target != TKS_NOTHING)
        TKS_PUSH(self->scope, self->edges, (edge){&self->each_class[class_id], 1, target});
}

static void follow_chars(deriver *self, tks_expr set, tks_expr guard, tks_expr target,
                         tks_expr history) {
    const uint32_t *list = self->classes.lists + tks_expr_at(self->exprs, set)->class_list;
    if (guard == TKS_ANY_TEXT) {
        TKS_PUSH(self->scope, self->edges, (edge){list + 1, list[0], target});
        return;
    }
    const tks_expr *guards = tks_derive(self, guard, history);
    for (uint32_t i = 1; i <= list[0]; i++)
        add_class_edge(self, list[i], tks_branch_make(self->exprs, guards[list[i]], target));
}

/* For a head that can only be derived as a whole. */
static void follow_opaque(deriver *self, tks_branch at, tks_expr history) {
    tks_exprs *exprs = self->exprs;
    const tks_expr *heads = tks_derive(self, at.head, history);
    const tks_expr *guards = tks_derive(self, at.guard, history);
    tks_spend(self->scope, self->width);
    for (uint32_t i = 0; i < self->width; i++)
        add_class_edge(self, i,
                       tks_branch_make(exprs, guards[i], tks_expr_chain(exprs, heads[i], at.tail)));
    if (heads[self->width])
        push_branch(exprs, at.guard, at.tail);
}

/* What follows one iteration of a repeat. */
static tks_expr after_iteration(tks_exprs *exprs, const tks_expr_node *repeat, tks_expr tail) {
    if (repeat->max == 1)
        return tail;
    uint32_t min = repeat->min - (repeat->min > 0);
    uint32_t max = repeat->max - (repeat->max != TKS_UNBOUNDED);
    return tks_expr_concat(exprs, tks_expr_make(exprs, TKS_EXPR_REPEAT, repeat->body, min, max),
                           tail);
}

/* A repeat of characters unfolds to what follows one of them, and any other to its body first. */
static void follow_repeat(deriver *self, tks_branch at, tks_expr history) {
    tks_exprs *exprs = self->exprs;
    tks_expr body = tks_expr_at(exprs, at.head)->body;
    bool of_chars = tks_expr_at(exprs, body)->kind == TKS_EXPR_CHARS;
    if (!tks_expr_at(exprs, at.head)->min)
        push_branch(exprs, at.guard, at.tail);
    tks_expr unfolded = tks_expr_at(exprs, at.term)->unfolded;
    if (!unfolded) {
        unfolded = after_iteration(exprs, tks_expr_at(exprs, at.head), at.tail);
        if (!of_chars)
            unfolded = tks_expr_chain(exprs, body, unfolded);
        tks_expr_at(exprs, at.term)->unfolded = unfolded;
    }
    if (of_chars)
        follow_chars(self, body, at.guard, unfolded, history);
    else
        push_branch(exprs, at.guard, unfolded);
}

static void push_choices(tks_exprs *exprs, tks_expr guard, tks_expr expr) {
    if (tks_expr_at(exprs, expr)->kind != TKS_EXPR_OR) {
        push_branch(exprs, guard, expr);
        return;
    }
    for (uint32_t i = 0; i < tks_expr_at(exprs, expr)->item_count; i++)
        push_branch(exprs, guard, tks_list_item(exprs, expr, i));
}

static void follow_choices(tks_exprs *exprs, tks_branch at) {
    if (!tks_expr_at(exprs, at.term)->unfolded) {
        tks_expr unfolded = tks_branches_distribute(exprs, at.head, at.tail);
        tks_expr_at(exprs, at.term)->unfolded = unfolded;
    }
    push_choices(exprs, at.guard, tks_expr_at(exprs, at.term)->unfolded);
}

static bool holds_behind(deriver *self, tks_expr lookbehind, tks_expr history) {
    const tks_expr_node *cell = tks_expr_at(self->exprs, history);
    while (cell->lookbehind != lookbehind)
        cell = tks_expr_at(self->exprs, cell->next_cell);
    return tks_derive(self, cell->derived, history)[self->width];
}

/* Adds the branch's edges, and pushes the branches that it becomes without reading. Returns whether
 * it may end here. */
static bool follow(deriver *self, tks_branch at, tks_expr history) {
    tks_exprs *exprs = self->exprs;
    switch (tks_expr_at(exprs, at.head)->kind) {
    case TKS_EXPR_LEAF:
        if (!self->depth && at.head == TKS_EMPTY_TEXT)
            self->ending = tks_expr_either(exprs, self->ending, at.guard);
        return at.head == TKS_EMPTY_TEXT &&
               (at.guard == TKS_ANY_TEXT || tks_derive(self, at.guard, history)[self->width]);
    case TKS_EXPR_CHARS:
        follow_chars(self, at.head, at.guard, at.tail, history);
        break;
    case TKS_EXPR_REPEAT:
        follow_repeat(self, at, history);
        break;
    case TKS_EXPR_OR:
        follow_choices(exprs, at);
        break;
    case TKS_EXPR_CONCAT:
        push_branch(exprs, at.guard, tks_expr_chain(exprs, at.head, at.tail));
        break;
    case TKS_EXPR_STATE:
        push_branch(exprs, at.guard,
                    tks_expr_chain(exprs, tks_expr_at(exprs, at.head)->body, at.tail));
        break;
    case TKS_EXPR_AHEAD:
        push_branch(exprs, tks_expr_and(exprs, at.guard, tks_expr_at(exprs, at.head)->body),
                    at.tail);
        break;
    case TKS_EXPR_BEHIND:
        if (holds_behind(self, at.head, history))
            push_branch(exprs, at.guard, at.tail);
        break;
    default:
        follow_opaque(self, at, history);
    }
    return false;
}

/* The choice of the targets of all a group's edges. */
static tks_expr join(deriver *self, uint32_t number) {
    tks_exprs *exprs = self->exprs;
    const class_group *groups = self->groups.items;
    if (!groups[number].parent)
        return groups[number].target;
    uint32_t base = exprs->stack.count;
    for (; number; number = groups[number].parent)
        tks_exprs_push(exprs, groups[number].target);
    return tks_branches_join(exprs, base);
}

/* Turns the edges from `first` on into a row, joining targets once for all classes that agree. */
static void edges_to_row(deriver *self, uint32_t first, tks_expr *row) {
    memset(row, 0, self->width * sizeof *row);
    if (self->edges.count == first + 1) {
        edge only = self->edges.items[first];
        for (uint32_t i = 0; i < only.count; i++)
            row[only.classes[i]] = only.target;
        return;
    }
    self->groups.count = 0;
    TKS_PUSH(self->scope, self->groups, (class_group){0});
    for (uint32_t at = first; at < self->edges.count; at++) {
        edge next = self->edges.items[at];
        tks_spend(self->scope, next.count);
        TKS_ROOM(self->scope, self->groups, next.count);
        class_group *groups = self->groups.items;
        uint32_t first_new = self->groups.count;
        for (uint32_t i = 0; i < next.count; i++) {
            uint32_t old = row[next.classes[i]];
            if (groups[old].child < first_new) {
                groups[old].child = self->groups.count;
                groups[self->groups.count++] = (class_group){.parent = old, .target = next.target};
            }
            row[next.classes[i]] = groups[old].child;
        }
    }
    for (uint32_t i = 0; i < self->width; i++) {
        class_group *taken = &self->groups.items[row[i]];
        if (row[i] && !taken->joined)
            taken->joined = join(self, row[i]);
        row[i] = taken->joined;
    }
}

static void derive_branches(deriver *self, tks_expr expr, tks_expr history, tks_expr *row) {
    tks_exprs *exprs = self->exprs;
    uint32_t base = exprs->stack.count;
    uint32_t first_edge = self->edges.count;
    uint32_t visit = ++exprs->visit;
    bool accepts = false;
    for (push_choices(exprs, TKS_ANY_TEXT, expr); exprs->stack.count > base;) {
        tks_expr next = tks_exprs_pop(exprs);
        tks_spend(self->scope, 3);
        if (tks_expr_at(exprs, next)->visit == visit)
            continue;
        tks_expr_at(exprs, next)->visit = visit;
        accepts |= follow(self, tks_branch_of(exprs, next), history);
    }
    edges_to_row(self, first_edge, row);
    self->edges.count = first_edge;
    row[self->width] = accepts;
}

static void derive_and(deriver *self, tks_expr list, tks_expr history, tks_expr *row) {
    tks_exprs *exprs = self->exprs;
    const tks_expr *first = tks_derive(self, tks_list_item(exprs, list, 0), history);
    memcpy(row, first, (self->width + 1) * sizeof *row);
    for (uint32_t item = 1; item < tks_expr_at(exprs, list)->item_count; item++) {
        const tks_expr *other = tks_derive(self, tks_list_item(exprs, list, item), history);
        tks_expr last[3] = {TKS_NOTHING, TKS_NOTHING, TKS_NOTHING};
        tks_spend(self->scope, self->width);
        for (uint32_t i = 0; i < self->width; i++) {
            if (row[i] != last[0] || other[i] != last[1]) {
                last[0] = row[i];
                last[1] = other[i];
                last[2] = tks_expr_and(exprs, row[i], other[i]);
            }
            row[i] = last[2];
        }
        row[self->width] &= other[self->width];
    }
}

static void derive_not(deriver *self, tks_expr inner, tks_expr history, tks_expr *row) {
    const tks_expr *opposite = tks_derive(self, inner, history);
    for (uint32_t i = 0; i < self->width; i++)
        row[i] = tks_expr_not(self->exprs, opposite[i]);
    row[self->classes.surrogates] = TKS_NOTHING; /* no other kind of node could take them */
    row[self->width] = !opposite[self->width];
}

/* The cells of `history` from `cell` on, after one more character. */
static tks_expr advance_history(deriver *self, tks_expr cell, tks_expr history, uint32_t class_id) {
    if (cell == TKS_NOTHING)
        return cell;
    tks_expr_node node = *tks_expr_at(self->exprs, cell);
    tks_expr rest = advance_history(self, node.next_cell, history, class_id);
    return tks_expr_make(self->exprs, TKS_EXPR_HISTORY, node.lookbehind,
                         tks_derive(self, node.derived, history)[class_id], rest);
}

/* The history, and then the ISOLATED node, are dropped as soon as nothing needs them. */
static void derive_isolated(deriver *self, tks_expr inner, tks_expr history, tks_expr *row) {
    memcpy(row, tks_derive(self, inner, history), (self->width + 1) * sizeof *row);
    for (uint32_t i = 0; i < self->width; i++) {
        unsigned looks = tks_expr_at(self->exprs, row[i])->flags & TKS_EXPR_LOOKS;
        if (!looks)
            continue;
        tks_expr cells = looks & TKS_EXPR_LOOKS_BEHIND ? history : TKS_NOTHING;
        row[i] = tks_expr_make(self->exprs, TKS_EXPR_ISOLATED, row[i],
                               advance_history(self, cells, history, i), 0);
    }
}

static void derive(deriver *self, tks_expr expr, tks_expr history, tks_expr *row) {
    const tks_expr_node *node = tks_expr_at(self->exprs, expr);
    if (node->kind == TKS_EXPR_AND)
        derive_and(self, expr, history, row);
    else if (node->kind == TKS_EXPR_NOT)
        derive_not(self, node->body, history, row);
    else if (node->kind == TKS_EXPR_ISOLATED)
        derive_isolated(self, node->body, node->history, row);
    else
        derive_branches(self, expr, history, row);
}

/* The row of an expression inside a state, which other states are likely to share. */
const tks_expr *tks_derive(deriver *self, tks_expr expr, tks_expr history) {
    tks_expr key = expr;
    if (tks_expr_at(self->exprs, expr)->flags & TKS_EXPR_LOOKS_BEHIND)
        key = tks_expr_make(self->exprs, TKS_EXPR_PAIR, expr, history, 0);
    uint32_t known = tks_expr_at(self->exprs, key)->memo;
    if (known < self->memos.count && self->memos.items[known].key == key)
        return self->memos.items[known].row;
    tks_check_stack(self->scope);
    if (++self->depth > TKS_REGEX_MAX_LOGIC_DEPTH)
        tks_fail(self->scope, TKS_ERROR_LIMIT,
                 "lookarounds, intersections and complements nest deeper than the limit "
                 "TKS_REGEX_MAX_LOGIC_DEPTH (%d)",
                 TKS_REGEX_MAX_LOGIC_DEPTH);
    tks_expr *row = tks_reserve(self->scope, self->width + 1, sizeof *row);
    derive(self, expr, history, row);
    self->depth--;
    tks_expr_at(self->exprs, key)->memo = self->memos.count;
    TKS_PUSH(self->scope, self->memos, (memo){key, row});
    return row;
}

tks_deriver *tks_deriver_new(tks_exprs *exprs, tks_expr root, tks_dfa_alphabet *alphabet) {
    deriver *self = tks_reserve(exprs->scope, 1, sizeof *self);
    *self =
        (deriver){.exprs = exprs, .scope = exprs->scope, .classes = tks_expr_classify(exprs, root)};
    *alphabet = self->classes.alphabet;
    self->width = alphabet->class_count;
    self->each_class = tks_reserve(self->scope, self->width, sizeof(uint32_t));
    for (uint32_t i = 0; i < self->width; i++)
        self->each_class[i] = i;
    return self;
}

tks_expr tks_derive_open(tks_deriver *self, tks_expr expr, tks_expr history, tks_expr *row) {
    self->ending = TKS_NOTHING;
    derive_branches(self, expr, history, row);
    return self->ending;
}

tks_expr tks_derive_history(tks_deriver *self, tks_expr history, uint32_t class_id) {
    return advance_history(self, history, history, class_id);
}

static const tks_dfa *build_dfa(deriver *self, tks_expr expr, uint32_t max_states) {
    tks_expr *row = tks_reserve(self->scope, self->width + 1, sizeof *row);
    tks_table table = tks_table_new(self->scope, self->classes.alphabet, max_states,
                                    "the pattern" TKS_TOO_MANY_STATES);
    tks_words states = {0};
    TKS_PUSH(self->scope, states, TKS_NOTHING);
    TKS_PUSH(self->scope, states, expr);
    tks_expr_at(self->exprs, expr)->state = tks_table_add_state(&table);
    for (uint32_t state = 1; state < states.count; state++) {
        derive(self, states.items[state], TKS_NOTHING, row);
        table.accepts.items[state] = row[self->width];
        for (uint32_t i = 0; i < self->width; i++) {
            if (row[i] == TKS_NOTHING)
                continue;
            /* A node's number may be left from another automaton, so it is checked. */
            tks_expr_node *target = tks_expr_at(self->exprs, row[i]);
            if (target->state >= states.count || states.items[target->state] != row[i]) {
                target->state = tks_table_add_state(&table);
                TKS_PUSH(self->scope, states, row[i]);
            }
            tks_table_row(&table, state)[i] = target->state;
        }
    }
    return tks_table_finish(&table);
}

/* It rises whenever the store takes more of the arena. */
static uint64_t capacity_of(const tks_exprs *exprs) {
    return (uint64_t)exprs->nodes.capacity + exprs->pool.capacity + exprs->stack.capacity +
           exprs->ranges.capacity + exprs->slot_mask + exprs->wide_parts.count +
           exprs->wide_parts.capacity + exprs->wide_classes.count + exprs->wide_classes.capacity;
}

const tks_dfa *tks_expr_dfa(tks_exprs *exprs, tks_expr expr, uint32_t max_states) {
    tks_arena_mark mark = tks_mark_arena(exprs->scope);
    uint64_t capacity = capacity_of(exprs);
    tks_dfa_alphabet alphabet;
    deriver *self = tks_deriver_new(exprs, expr, &alphabet);
    if (capacity != capacity_of(exprs)) {
        mark = tks_mark_arena(exprs->scope);
        capacity = capacity_of(exprs);
    }
    const tks_dfa *dfa = build_dfa(self, expr, max_states);
    /* All else that building allocates is scratch, several times the automaton's size. */
    return capacity == capacity_of(exprs) ? tks_rewind(exprs->scope, mark, dfa, dfa->size) : dfa;
}

const tks_dfa *tks_dfa_of_texts(tks_scope *scope, const tks_bytes *texts, size_t count) {
    tks_exprs *exprs = tks_exprs_new(scope);
    for (size_t i = 0; i < count; i++)
        tks_exprs_push(exprs, tks_expr_text(exprs, texts[i], 0));
    return tks_expr_dfa(exprs, tks_expr_pop_list(exprs, TKS_EXPR_OR, 0), TKS_ANY_STATES);
}
