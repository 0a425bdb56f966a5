/* Keeping a grammar's text from going on past its closing marker, or *closer*. Whether a recursive
 * grammar is complete is no regular question, so it is asked of a regular superset: the grammar
 * with its rules free to return to any of their callers. That still tells the inside of a string
 * from the outside. */
#include "compile/context/context.h"

#include "base/utf8.h"

enum {
    MAX_SIZE = 1024,
    MAX_NODES = 4096,
    MAX_STATES = 4096, /* of a regular grammar */
    MAX_SUPERSET_STATES = 256,
    MAX_LARGE_SUPERSET_STATES = 1024, /* before a grammar is refused */
    MAX_FOLLOWED_STATES = 1024
};

/* A node, as two states of an automaton. */
typedef struct ends {
    tks_expr start, end;
    tks_words next; /* the states that its end leads to */
} ends;

typedef struct superset_builder {
    tks_tree *tree;
    tks_node_set nodes;
    TKS_VEC(ends) ends; /* of each */
} superset_builder;

/* A terminal's texts, or for one such as a keyword any word, which saves most of the states. */
static tks_expr widened(tks_tree *tree, tks_node *node) {
    static const tks_span word[] = {
        {'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}, {0x80, 0x10FFFF}};
    tks_exprs *exprs = tree->exprs;
    tks_expr texts = tks_node_expr(tree, node);
    tks_expr letter = tks_expr_chars(exprs, word, TKS_COUNT_OF(word), false);
    tks_words sets = {0};
    tks_expr_collect(exprs, texts, TKS_EXPR_NOT, true, &sets);
    if (sets.count)
        return texts;
    tks_expr_collect(exprs, texts, TKS_EXPR_CHARS, true, &sets);
    TKS_PUSH(tree->scope, sets, letter);
    return tks_expr_or(exprs, sets.items, sets.count) == letter
               ? tks_expr_repeat(exprs, letter, !node->is[TKS_NULLABLE], TKS_UNBOUNDED)
               : texts;
}

/* The node's texts and then `next`. Small parts, such as ignored text, are kept apart by place. */
static tks_expr leading_to(superset_builder *self, tks_node *node, tks_expr next) {
    tks_tree *tree = self->tree;
    if (tks_node_fits(node, MAX_SIZE) || tks_node_is_leaf(node))
        return tks_expr_concat(tree->exprs,
                               node->is[TKS_REGULAR] ? tks_node_expr(tree, node)
                                                     : tks_leaf_superset(tree, node),
                               next);
    if (tks_node_set_add(tree->scope, &self->nodes, node) == self->ends.count)
        TKS_PUSH(
            tree->scope, self->ends,
            (ends){.start = tks_expr_forward(tree->exprs), .end = tks_expr_forward(tree->exprs)});
    TKS_PUSH(tree->scope, self->ends.items[node->index].next, next);
    return self->ends.items[node->index].start;
}

static tks_expr start_of(superset_builder *self, const tks_node *node, tks_expr end) {
    tks_exprs *exprs = self->tree->exprs;
    if (node->kind == TKS_NODE_SEQUENCE) {
        for (uint32_t i = node->count; i-- > 0;)
            end = leading_to(self, node->children[i], end);
        return end;
    }
    if (node->kind == TKS_NODE_REPEAT) {
        tks_expr after = tks_expr_forward(exprs);
        tks_expr copy = leading_to(self, node->children[0], after);
        tks_expr either = tks_expr_or(exprs, (tks_expr[]){copy, end}, 2);
        tks_expr_define(exprs, after, node->max > 1 ? either : end);
        return node->min ? copy : either;
    }
    tks_expr *choices = tks_reserve(self->tree->scope, node->count, sizeof *choices);
    for (uint32_t i = 0; i < node->count; i++)
        choices[i] = leading_to(self, node->children[i], end);
    return tks_expr_or(exprs, choices, node->count);
}

static tks_expr without_stack(tks_tree *tree, tks_node *root) {
    superset_builder self = {.tree = tree};
    tks_expr superset = leading_to(&self, root, TKS_EMPTY_TEXT);
    for (uint32_t i = 0; i < self.nodes.count; i++) {
        ends own = self.ends.items[i];
        if (i == MAX_NODES)
            return TKS_ANY_TEXT;
        tks_expr_define(tree->exprs, own.start, start_of(&self, self.nodes.items[i], own.end));
    }
    for (uint32_t i = 0; i < self.nodes.count; i++) {
        ends own = self.ends.items[i];
        tks_expr_define(tree->exprs, own.end,
                        tks_expr_or(tree->exprs, own.next.items, own.next.count));
    }
    return superset;
}

static bool is_terminal(const tks_node *node) {
    return tks_node_is_leaf(node) || (node->is_terminal && tks_node_fits(node, MAX_SIZE));
}

/* A wider superset: the grammar's terminals in any order. */
static tks_expr any_terminals(tks_tree *tree, tks_node *root) {
    tks_node_set nodes = tks_nodes_below(tree, root, is_terminal);
    tks_words terminals = {0};
    for (uint32_t i = 0; i < nodes.count; i++)
        if (is_terminal(nodes.items[i]))
            TKS_PUSH(tree->scope, terminals,
                     nodes.items[i]->is[TKS_REGULAR] ? widened(tree, nodes.items[i])
                                                     : tks_leaf_superset(tree, nodes.items[i]));
    tks_expr any = tks_expr_or(tree->exprs, terminals.items, terminals.count);
    return tks_expr_repeat(tree->exprs, any, 0, TKS_UNBOUNDED);
}

/* The texts in which the closer follows no text of `start`. */
static tks_expr never_closing(tks_tree *tree, tks_expr start, tks_bytes closer) {
    tks_expr rest = tks_starting_with(tree, tks_expr_text(tree->exprs, closer, 0), 0);
    return tks_expr_not(tree->exprs, tks_expr_concat(tree->exprs, start, rest));
}

/* What can be left of the closer after two or more of its characters. */
static tks_expr tails_of(tks_tree *tree, tks_bytes closer) {
    tks_words tails = {0};
    for (size_t at = 0, count = 0; at < closer.length; count++) {
        if (count >= 2)
            TKS_PUSH(tree->scope, tails, tks_expr_text(tree->exprs, tks_bytes_from(closer, at), 0));
        tks_utf8_next(closer, &at);
    }
    return tks_expr_or(tree->exprs, tails.items, tails.count);
}

/* Whether it is sure that no text of the superset has the closer after another of them. */
static bool never_overruns(tks_tree *tree, tks_expr superset, tks_bytes closer) {
    return tks_has_no_text(tree, tks_except(tree, superset, never_closing(tree, superset, closer)),
                           MAX_STATES);
}

/* NULL if supersets of this size cannot rule out an overrun inside a leaf that is not regular. */
static tks_node *narrowed_by_supersets(tks_tree *tree, tks_node *node, tks_bytes closer,
                                       uint32_t max_states) {
    static tks_expr (*const supersets[])(tks_tree *, tks_node *) = {any_terminals, without_stack};
    tks_text_filter filter = TKS_NO_FILTER;
    filter.allowed = filter.stricter = never_closing(tree, TKS_ANY_TEXT, closer);
    filter.tails = tails_of(tree, closer);
    for (size_t i = 0; i < TKS_COUNT_OF(supersets); i++) {
        tks_expr superset = supersets[i](tree, node);
        if (!tks_simplify(tree, &superset, max_states))
            continue;
        if (never_overruns(tree, superset, closer))
            return node;
        tks_expr allowed = never_closing(tree, superset, closer);
        if (tks_simplify(tree, &allowed, MAX_FOLLOWED_STATES))
            filter.allowed = allowed;
    }
    node = tks_apply_context(tree, node, &filter);
    return filter.unenforced ? NULL : node;
}

tks_node *tks_up_to_closer(tks_tree *tree, tks_node *node, tks_bytes closer) {
    if (tks_node_fits(node, MAX_SIZE) && tks_node_is_plain(node)) {
        tks_expr all = tks_node_expr(tree, node);
        tks_expr kept = tks_expr_and(tree->exprs, all, never_closing(tree, all, closer));
        if (never_overruns(tree, all, closer))
            return node;
        if (tks_tree_language(tree, kept, MAX_STATES))
            return tks_node_pattern(tree, kept);
    }
    tks_node *narrowed = narrowed_by_supersets(tree, node, closer, MAX_SUPERSET_STATES);
    return narrowed ? narrowed
                    : narrowed_by_supersets(tree, node, closer, MAX_LARGE_SUPERSET_STATES);
}
