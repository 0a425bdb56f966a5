#include "compile/tree/tree.h"

#include "regex/parse/fragment.h"

/* ---- Expressions and their languages ---- */

/* What is known of an expression. */
typedef struct language_entry {
    uint32_t max_states;    /* the most that were tried */
    tks_language language;  /* with no automaton if it took too many states */
    tks_node_traits traits; /* of size 0 until a pattern needs it */
} language_entry;

static language_entry *language_entry_of(tks_tree *tree, tks_expr expr) {
    tks_map_entry *entry = tks_map_add(tree->scope, &tree->languages, &expr, sizeof expr);
    if (!entry->pointer)
        entry->pointer = TKS_NEW(tree->scope, language_entry, 1);
    return entry->pointer;
}

const tks_language *tks_tree_language(tks_tree *tree, tks_expr expr, uint32_t max_states) {
    language_entry *known = language_entry_of(tree, expr);
    if (!known->language.dfa && max_states == TKS_ANY_STATES) {
        known->language = tks_expr_language(tree->exprs, expr, max_states);
    } else if (!known->language.dfa && known->max_states < max_states) {
        known->max_states = max_states;
        tks_expr_try_language(tree->exprs, expr, max_states, &known->language);
    }
    return known->language.dfa ? &known->language : NULL;
}

bool tks_simplify(tks_tree *tree, tks_expr *expr, uint32_t max_states) {
    const tks_language *language = tks_tree_language(tree, *expr, max_states);
    if (language && !language->min_length && language->max_length == TKS_UNBOUNDED)
        *expr = tks_expr_of_dfa(tree->exprs, language->dfa);
    return language != NULL;
}

bool tks_has_no_text(tks_tree *tree, tks_expr expr, uint32_t max_states) {
    const tks_language *language = tks_tree_language(tree, expr, max_states);
    return language && tks_language_is_empty(*language);
}

tks_expr tks_expr_of_parts(tks_tree *tree, const tks_node *node, const tks_expr *parts) {
    tks_exprs *exprs = tree->exprs;
    if (node->kind == TKS_NODE_CHOICE)
        return tks_expr_or(exprs, parts, node->count);
    if (node->kind == TKS_NODE_REPEAT)
        return tks_expr_repeat(exprs, parts[0], node->min, node->max);
    if (node->kind == TKS_NODE_COMPLEMENT)
        return tks_expr_not(exprs, parts[0]);
    if (node->kind == TKS_NODE_SHORTEST)
        return tks_except(tree, parts[0], tks_starting_with(tree, parts[0], 1));
    tks_expr expr = parts[node->count - 1];
    for (uint32_t i = node->count - 1; i-- > 0;)
        expr = node->kind == TKS_NODE_INTERSECTION ? tks_expr_and(exprs, parts[i], expr)
                                                   : tks_expr_concat(exprs, parts[i], expr);
    return expr;
}

tks_expr tks_node_expr(tks_tree *tree, tks_node *node) {
    if (node->has_expr)
        return node->expr;
    tks_check_terminal_depth(tree->scope, node->traits.depth);
    tks_expr *parts = tks_reserve(tree->scope, node->count, sizeof *parts);
    for (uint32_t i = 0; i < node->count; i++)
        parts[i] = tks_node_expr(tree, node->children[i]);
    node->expr = node->kind == TKS_NODE_TEXT ? tks_expr_text(tree->exprs, node->text, 0)
                                             : tks_expr_of_parts(tree, node, parts);
    node->has_expr = true;
    return node->expr;
}

/* ---- Facts ---- */

static void become_pattern(tks_tree *tree, tks_node *node, tks_expr expr) {
    const tks_language *language = tks_tree_language(tree, expr, TKS_ANY_STATES);
    node->kind = TKS_NODE_PATTERN;
    node->count = 0;
    node->expr = expr;
    node->has_expr = true;
    language_entry *known = language_entry_of(tree, expr);
    if (!known->traits.size)
        known->traits = tks_traits_of_language(language);
    node->traits = known->traits;
    node->awaited[TKS_FINISHES] = tks_language_is_empty(*language);
    node->awaited[TKS_NULLABLE] = !tks_expr_matches_empty(tree->exprs, expr);
}

static void become_counted_text(tks_tree *tree, tks_node *node) {
    tks_node *text = node->children[0];
    tks_language language = *tks_tree_language(tree, tks_node_expr(tree, text), TKS_ANY_STATES);
    language.min_length += !language.min_length;
    uint32_t record = tks_builder_add_counted_text(tree->builder, language, node->max, node->waits);
    tks_node *choices[] = {tks_node_record(tree, TKS_NODE_RECORD, record), tree->empty};
    if (record)
        choices[0]->terminal = text;
    node->kind = TKS_NODE_CHOICE;
    node->children = tks_clone(tree->scope, choices, 2, sizeof(tks_node *));
    node->count = 1U + text->is[TKS_NULLABLE];
    node->awaited[TKS_FINISHES] = !text->is[TKS_FINISHES];
    node->awaited[TKS_NULLABLE] = !text->is[TKS_NULLABLE];
    node->awaited[TKS_REGULAR] = 1;
}

/* Sets each fact for which the node awaits no more children, and counts it down in its parents,
 * which join `changed`. A node turns regular last, so its other facts are final by then. */
static void propagate_facts(tks_tree *tree, tks_node *node, tks_nodes *changed) {
    if (!node->is[TKS_REGULAR] && !node->awaited[TKS_REGULAR] && !tks_node_is_leaf(node)) {
        if (node->kind == TKS_NODE_TOKEN_LIMIT)
            become_counted_text(tree, node);
        else if (node->kind >= TKS_NODE_INTERSECTION)
            become_pattern(tree, node, tks_node_expr(tree, node));
        else
            node->traits = tks_traits_of_parent(node);
    }
    for (int fact = 0; fact < TKS_FACT_COUNT; fact++) {
        if (node->is[fact] || node->awaited[fact])
            continue;
        node->is[fact] = true;
        for (struct tks_parent *parent = node->parents; parent; parent = parent->next) {
            uint32_t *awaited = &parent->node->awaited[fact];
            if (*awaited && !--*awaited)
                TKS_PUSH(tree->scope, *changed, parent->node);
        }
    }
}

/* ---- Nodes ---- */

/* `needed` children must finish, or be nullable, for the node to. */
static tks_node *new_node(tks_tree *tree, tks_node_kind kind, uint32_t needed) {
    tks_node *node = TKS_NEW(tree->scope, tks_node, 1);
    node->kind = kind;
    node->number = tree->nodes.count;
    node->awaited[TKS_FINISHES] = node->awaited[TKS_NULLABLE] = needed;
    TKS_PUSH(tree->scope, tree->nodes, node);
    return node;
}

static tks_node *with_children(tks_tree *tree, tks_node *node, tks_node *const *children,
                               size_t count) {
    tks_nodes changed = {0};
    node->children = tks_clone(tree->scope, children, count, sizeof(tks_node *));
    node->count = (uint32_t)count;
    node->awaited[TKS_REGULAR] += node->count;
    for (size_t i = 0; i < count; i++) {
        for (int fact = 0; fact < TKS_FACT_COUNT; fact++)
            node->awaited[fact] -= children[i]->is[fact] && node->awaited[fact];
        if (!children[i]->is[TKS_REGULAR]) {
            struct tks_parent link = {children[i]->parents, node};
            children[i]->parents = tks_clone(tree->scope, &link, 1, sizeof link);
        }
    }
    propagate_facts(tree, node, &changed);
    while (changed.count)
        propagate_facts(tree, changed.items[--changed.count], &changed);
    return node;
}

static tks_node *new_leaf(tks_tree *tree, tks_node_kind kind, tks_node_traits traits) {
    tks_node *node = new_node(tree, kind, 1);
    node->is[TKS_FINISHES] = true;
    node->is[TKS_REGULAR] = kind <= TKS_NODE_PATTERN;
    node->traits = traits;
    return node;
}

static tks_node *with_expr(tks_node *node, tks_expr expr) {
    node->expr = expr;
    node->has_expr = true;
    return node;
}

tks_tree *tks_tree_new(tks_builder *builder, const tks_grammar_options *options) {
    tks_tree *tree = TKS_NEW(builder->scope, tks_tree, 1);
    *tree = (tks_tree){builder->scope, builder, options, .exprs = tks_exprs_new(builder->scope)};
    tree->empty = with_children(tree, new_node(tree, TKS_NODE_SEQUENCE, 0), NULL, 0);
    tree->nothing = with_children(tree, new_node(tree, TKS_NODE_CHOICE, 1), NULL, 0);
    with_expr(tree->empty, TKS_EMPTY_TEXT);
    with_expr(tree->nothing, TKS_NOTHING);
    return tree;
}

void tks_tree_drop(tks_tree *tree) {
    const tks_error *fault = tree->scope->error;
    if (!tree->options->lenient)
        tks_throw(tree->scope);
    tks_spend(tree->scope, fault->offset / 4); /* for finding its line */
    tks_add_distinct(tree->scope, &tree->builder->drops, tks_bytes_of(fault->message));
}

tks_node *tks_node_text(tks_tree *tree, tks_bytes text) {
    if (!text.length)
        return tree->empty;
    tks_spend(tree->scope, text.length);
    tks_node *node = new_leaf(tree, TKS_NODE_TEXT, tks_traits_of_text(text));
    node->text = text;
    return node;
}

tks_node *tks_node_caseless(tks_tree *tree, tks_bytes text) {
    if (!text.length)
        return tree->empty;
    tks_node *node = new_leaf(tree, TKS_NODE_PATTERN, tks_traits_of_text(text));
    node->text = text;
    return with_expr(node, tks_expr_text(tree->exprs, text, TKS_REGEX_IGNORE_CASE));
}

tks_node *tks_node_chars(tks_tree *tree, const tks_span *ranges, size_t count, bool outside) {
    tks_expr expr = tks_expr_chars(tree->exprs, ranges, count, outside);
    tks_node_traits traits = tks_traits_of_chars(ranges, count, outside);
    bool surely_has_text = traits.starts_word || (!outside && count && ranges[0].first < 0xD800);
    if (!surely_has_text)
        return tks_node_pattern(tree, expr);
    return with_expr(new_leaf(tree, TKS_NODE_PATTERN, traits), expr);
}

tks_node *tks_node_pattern(tks_tree *tree, tks_expr expr) {
    tks_node *node = new_node(tree, TKS_NODE_PATTERN, 1);
    become_pattern(tree, node, expr);
    return with_children(tree, node, NULL, 0);
}

tks_node *tks_node_regex(tks_tree *tree, tks_expr expr) {
    language_entry *known = language_entry_of(tree, expr);
    if (known->language.dfa || tks_expr_whole_language(tree->exprs, expr, &known->language))
        return tks_node_pattern(tree, expr);
    return tks_node_split(tree, expr);
}

tks_node *tks_node_split(tks_tree *tree, tks_expr expr) {
    tks_expr_node whole = *tks_expr_at(tree->exprs, expr);
    tks_words parts = tks_expr_split(tree->exprs, expr);
    tks_nodes nodes = {0};
    tks_check_stack(tree->scope);
    for (uint32_t i = 0; i < parts.count; i++)
        TKS_PUSH(tree->scope, nodes, tks_node_regex(tree, parts.items[i]));
    if (whole.kind == TKS_EXPR_REPEAT)
        return tks_node_repeat(tree, nodes.items[0], whole.min, whole.max);
    return whole.kind == TKS_EXPR_OR ? tks_node_choice(tree, nodes)
                                     : tks_node_sequence(tree, nodes);
}

tks_node *tks_node_record(tks_tree *tree, tks_node_kind kind, uint32_t record) {
    if (!record)
        return tree->nothing;
    tks_node *node = new_leaf(tree, kind, (tks_node_traits){0});
    node->record = record;
    return node;
}

tks_node *tks_node_special(tks_tree *tree, tks_node_kind kind, tks_expr expr) {
    tks_node *node = with_expr(new_leaf(tree, kind, (tks_node_traits){0}), expr);
    node->is[TKS_NULLABLE] =
        kind == TKS_NODE_LOOKAROUND && !tks_expr_at(tree->exprs, expr)->shortest;
    return node;
}

tks_node *tks_node_of(tks_tree *tree, tks_node_kind kind, tks_node *const *children, size_t count) {
    if (kind >= TKS_NODE_INTERSECTION)
        return with_children(tree, new_node(tree, kind, TKS_UNBOUNDED), children, count);
    bool choice = kind == TKS_NODE_CHOICE;
    tks_node *neutral = choice ? tree->nothing : tree->empty;
    tks_node **kept = tks_reserve(tree->scope, count, sizeof(tks_node *));
    uint32_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!choice && children[i] == tree->nothing)
            return tree->nothing;
        if (children[i] != neutral)
            kept[kept_count++] = children[i];
    }
    if (kept_count < 2)
        return kept_count ? kept[0] : neutral;
    return with_children(tree, new_node(tree, kind, choice ? 1 : kept_count), kept, kept_count);
}

tks_node *tks_node_then(tks_tree *tree, tks_node *first, tks_node *second) {
    return tks_node_of(tree, TKS_NODE_SEQUENCE, (tks_node *[]){first, second}, 2);
}

tks_node *tks_node_or(tks_tree *tree, tks_node *first, tks_node *second) {
    return tks_node_of(tree, TKS_NODE_CHOICE, (tks_node *[]){first, second}, 2);
}

tks_node *tks_node_repeat(tks_tree *tree, tks_node *child, uint32_t min, uint32_t max) {
    if (!max || child == tree->empty || (child == tree->nothing && !min))
        return tree->empty;
    if ((min == 1 && max == 1) || child == tree->nothing)
        return child;
    tks_node *node = new_node(tree, TKS_NODE_REPEAT, min > 0);
    node->min = min;
    node->max = max;
    return with_children(tree, node, &child, 1);
}

tks_node *tks_node_of_length(tks_tree *tree, tks_node *node, uint32_t min, uint32_t max) {
    tks_node *lengths = tks_node_repeat(tree, tks_node_chars(tree, NULL, 0, true), min, max);
    return tks_node_of(tree, TKS_NODE_INTERSECTION, (tks_node *[]){node, lengths}, 2);
}

tks_node *tks_node_within_tokens(tks_tree *tree, tks_node *node, uint32_t max, bool waits) {
    if (!max || node == tree->empty)
        return tree->empty;
    tks_node *limit = new_node(tree, TKS_NODE_TOKEN_LIMIT, TKS_UNBOUNDED);
    limit->waits = waits;
    limit->max = max;
    return with_children(tree, limit, &node, 1);
}

tks_node *tks_node_rule(tks_tree *tree) {
    return new_node(tree, TKS_NODE_RULE, 1);
}

void tks_rule_attach(tks_tree *tree, tks_node *rule, tks_node *body) {
    with_children(tree, rule, &body, 1);
}

tks_node *tks_node_shared(tks_tree *tree, tks_node *body) {
    return with_children(tree, tks_node_rule(tree), &body, 1);
}

void tks_rule_attach_opaque(tks_tree *tree, tks_node *rule, tks_node *body) {
    rule->is_opaque = true;
    rule->awaited[TKS_REGULAR]++;
    tks_rule_attach(tree, rule, body);
}

bool tks_node_literal(tks_tree *tree, const tks_node *node, tks_text *text) {
    enum { MOST_DEPTH = 16, MOST_SIZE = 4096 };
    if (node->kind == TKS_NODE_TEXT)
        tks_text_append(tree->scope, text, node->text.data, node->text.length);
    if (node->kind != TKS_NODE_SEQUENCE && node->kind != TKS_NODE_RULE)
        return node->kind == TKS_NODE_TEXT;
    bool literal = tks_node_is_plain(node) && node->traits.depth <= MOST_DEPTH &&
                   node->traits.size <= MOST_SIZE;
    tks_spend(tree->scope, node->count);
    for (uint32_t i = 0; literal && i < node->count; i++)
        literal = tks_node_literal(tree, node->children[i], text);
    return literal;
}

tks_node_set tks_nodes_below(tks_tree *tree, tks_node *root, bool (*stops)(const tks_node *)) {
    tks_node_set found = {0};
    tks_node_set_add(tree->scope, &found, root);
    for (uint32_t at = 0; at < found.count; at++) {
        const tks_node *node = found.items[at];
        for (uint32_t i = 0, count = stops(node) ? 0 : node->count; i < count; i++)
            tks_node_set_add(tree->scope, &found, node->children[i]);
    }
    return found;
}
