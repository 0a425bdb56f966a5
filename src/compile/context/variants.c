/* The rewrite for context.h: making the *variant* of a node for a visit and some of its exits.
 * Equal variants are one node, and the exits of a part stay together where the same variant follows
 * them. So the grammar splits only where a context makes a difference. */
#include "base/bits.h"
#include "compile/context/visits.h"
#include "compile/tree/rewrites.h"

typedef struct variant {
    tks_visit *visit;
    tks_words exits;
    tks_node *node; /* while it is being made, NULL or a rule that is to have it as its body */
} variant;

typedef struct rewriter {
    tks_visitor visitor;
    tks_tree *tree;
    tks_scope *scope;
    tks_map variants, nodes;
    tks_words key;
    TKS_VEC(variant *) postponed; /* too deep to make at once */
    unsigned depth;
} rewriter;

static tks_node *variant_of(rewriter *self, tks_visit *visit, const tks_words *wanted);

static uint32_t index_in(const tks_words *sorted, uint32_t value) {
    return tks_last_at_most(sorted->items, sorted->count, value);
}

static bool has(const tks_words *sorted, uint32_t value) {
    return sorted->count && sorted->items[index_in(sorted, value)] == value;
}

static bool has_all(const tks_words *sorted, const tks_words *values) {
    uint32_t count = 0;
    while (count < values->count && has(sorted, values->items[count]))
        count++;
    return count == values->count;
}

/* ---- Nodes that are made once ---- */

static tks_map_entry *entry_for(rewriter *self, tks_node_kind kind, uint32_t a, uint32_t b,
                                tks_node *const *parts, uint32_t count) {
    self->key.count = 0;
    TKS_PUSH(self->scope, self->key, kind);
    TKS_PUSH(self->scope, self->key, a);
    TKS_PUSH(self->scope, self->key, b);
    for (uint32_t i = 0; i < count; i++)
        TKS_PUSH(self->scope, self->key, parts[i]->number);
    return tks_map_add(self->scope, &self->nodes, self->key.items,
                       self->key.count * sizeof(uint32_t));
}

static tks_node *parent_of(rewriter *self, tks_node_kind kind, tks_node *const *parts,
                           uint32_t count) {
    tks_map_entry *known = entry_for(self, kind, 0, 0, parts, count);
    if (!known->pointer)
        known->pointer = tks_node_of(self->tree, kind, parts, count);
    return known->pointer;
}

/* A node that can be used in several places without being lowered in each. */
static tks_node *shared(rewriter *self, tks_node *body, tks_bytes name) {
    if (!body->count || (body->kind == TKS_NODE_RULE && !name.length))
        return body;
    tks_map_entry *known = entry_for(self, TKS_NODE_RULE, 0, 0, &body, 1);
    tks_node *rule = known->pointer ? known->pointer : tks_node_shared(self->tree, body);
    rule->name = rule->name.length ? rule->name : name;
    return known->pointer = rule;
}

/* ---- Variants ---- */

static tks_node *pattern_variant(rewriter *self, const variant *wanted) {
    const tks_visit *visit = wanted->visit;
    tks_exprs *exprs = self->tree->exprs;
    tks_node *original = visit->body;
    uint32_t count = tks_table_state_count(&visit->dfa.table);
    bool *chosen = tks_reserve(self->scope, count, sizeof *chosen);
    for (uint32_t state = 0; state < count; state++)
        chosen[state] = has(&wanted->exits, visit->exit_of_state[state]);
    tks_expr texts = tks_context_dfa_texts(exprs, &visit->dfa, chosen);
    if (texts == visit->texts && visit->node->kind != TKS_NODE_LAZY &&
        visit->node->kind != TKS_NODE_LOOKAROUND)
        return original;
    if (texts <= TKS_EMPTY_TEXT)
        return texts == TKS_NOTHING ? self->tree->nothing : self->tree->empty;
    tks_map_entry *known = entry_for(self, TKS_NODE_PATTERN, texts, visit->lengths, &original, 1);
    if (known->pointer)
        return known->pointer;
    tks_node *node = tks_node_pattern(self->tree, tks_expr_and(exprs, texts, visit->lengths));
    if (original->traits.blank)
        node->traits = tks_traits_of_ignored(node->traits);
    node->traits.alone |= original->traits.alone;
    return known->pointer = node;
}

static tks_node *choice_variant(rewriter *self, const variant *wanted) {
    tks_visit *visit = wanted->visit;
    uint32_t count = visit->node->count;
    tks_node **parts = tks_reserve(self->scope, count, sizeof(tks_node *));
    for (uint32_t i = 0; i < count; i++)
        parts[i] = variant_of(self, tks_visit_part(&self->visitor, visit, i, visit->entry),
                              &wanted->exits);
    return parent_of(self, TKS_NODE_CHOICE, parts, count);
}

/* The part, and after each of its exits what is left from there. `rests` has that for each of the
 * `places` at which the next part can begin. */
static tks_node *with_rest(rewriter *self, tks_visit *part, const tks_words *places,
                           tks_node *const *rests, bool has_siblings) {
    const tks_words *exits = &part->exits;
    bool *is_done = TKS_NEW(self->scope, bool, exits->count);
    tks_nodes ways = {0};
    for (uint32_t first = 0; first < exits->count; first++) {
        tks_node *pair[] = {NULL, rests[index_in(places, exits->items[first])]};
        tks_words alike = {0};
        if (is_done[first] || pair[1] == self->tree->nothing)
            continue;
        tks_spend(self->scope, exits->count - first);
        for (uint32_t i = first; i < exits->count; i++) {
            if (rests[index_in(places, exits->items[i])] != pair[1])
                continue;
            TKS_PUSH(self->scope, alike, exits->items[i]);
            is_done[i] = true;
        }
        pair[0] = variant_of(self, part, &alike);
        for (int i = 0; i < 2 && has_siblings; i++)
            pair[i] = shared(self, pair[i], (tks_bytes){0});
        TKS_PUSH(self->scope, ways, parent_of(self, TKS_NODE_SEQUENCE, pair, 2));
    }
    return parent_of(self, TKS_NODE_CHOICE, ways.items, ways.count);
}

static tks_node *sequence_variant(rewriter *self, const variant *wanted) {
    tks_visit *visit = wanted->visit;
    const tks_words *entries = &visit->entries[visit->node->count];
    tks_node **rests = tks_reserve(self->scope, entries->count, sizeof(tks_node *));
    for (uint32_t at = 0; at < entries->count; at++)
        rests[at] =
            has(&wanted->exits, entries->items[at]) ? self->tree->empty : self->tree->nothing;
    for (uint32_t i = visit->node->count; i-- > 0;) {
        tks_node *const *later = rests;
        entries = &visit->entries[i];
        rests = tks_reserve(self->scope, entries->count, sizeof(tks_node *));
        for (uint32_t at = 0; at < entries->count; at++)
            rests[at] =
                with_rest(self, tks_visit_part(&self->visitor, visit, i, entries->items[at]),
                          entries + 1, later, entries->count > 1);
    }
    return rests[0];
}

/* The repeat of one variant, if that serves for every copy. Else NULL. */
static tks_node *uniform_repeat(rewriter *self, const variant *wanted) {
    tks_visit *visit = wanted->visit;
    const tks_node *repeat = visit->node;
    tks_visit *first = tks_visit_copy(&self->visitor, visit, visit->entry);
    if (!first || !has_all(&wanted->exits, &first->exits) ||
        (!repeat->min && !has(&wanted->exits, visit->entry)))
        return NULL;
    tks_node *copy = variant_of(self, first, &first->exits);
    for (uint32_t i = 0; i < first->exits.count && repeat->max > 1; i++) {
        tks_visit *later = tks_visit_copy(&self->visitor, visit, first->exits.items[i]);
        if (!has_all(&first->exits, &later->exits) ||
            variant_of(self, later, &later->exits) != copy)
            return NULL;
    }
    tks_map_entry *known = entry_for(self, TKS_NODE_REPEAT, repeat->min, repeat->max, &copy, 1);
    if (!known->pointer)
        known->pointer = tks_node_repeat(self->tree, copy, repeat->min, repeat->max);
    return known->pointer;
}

static tks_node *body_variant(rewriter *self, const variant *wanted) {
    tks_visit *visit = wanted->visit;
    bool is_repeat = visit->node->kind == TKS_NODE_REPEAT;
    tks_node *node = is_repeat ? uniform_repeat(self, wanted) : NULL;
    if (node)
        return node;
    node = variant_of(self, tks_visit_part(&self->visitor, visit, 0, visit->entry), &wanted->exits);
    if (!is_repeat || visit->node->max == 1 || visit->node->max == TKS_UNBOUNDED || !node->count)
        return node;
    /* The halves of a count share their parts, which one automaton would have to spell out. */
    tks_map_entry *known = entry_for(self, TKS_NODE_RULE, true, 0, &node, 1);
    if (!known->pointer)
        tks_rule_attach_opaque(self->tree, known->pointer = tks_node_rule(self->tree), node);
    return known->pointer;
}

static void make(rewriter *self, variant *wanted) {
    const tks_node *original = wanted->visit->node;
    tks_check_stack(self->scope);
    self->depth++;
    tks_node *node = wanted->visit->kind == TKS_VISIT_PATTERN ? pattern_variant(self, wanted)
                     : original->kind == TKS_NODE_SEQUENCE    ? sequence_variant(self, wanted)
                     : original->kind == TKS_NODE_CHOICE      ? choice_variant(self, wanted)
                                                              : body_variant(self, wanted);
    self->depth--;
    if (!wanted->node) {
        wanted->node = original->kind == TKS_NODE_RULE ? shared(self, node, original->name) : node;
        return;
    }
    wanted->node->name = original->name;
    tks_rule_attach(self->tree, wanted->node,
                    tks_without_end_recursion(self->tree, wanted->node, node));
}

static tks_node *variant_of(rewriter *self, tks_visit *visit, const tks_words *wanted) {
    tks_words *key = &self->key;
    key->count = 0;
    tks_spend(self->scope, 8 + visit->exits.count);
    for (uint32_t i = 0; i < visit->exits.count; i++)
        if (has(wanted, visit->exits.items[i]))
            TKS_PUSH(self->scope, *key, visit->exits.items[i]);
    if (!key->count || visit->kind == TKS_VISIT_WHOLE)
        return key->count ? visit->body : self->tree->nothing;
    if (key->count == visit->exits.count && !visit->narrows)
        return visit->node;
    TKS_PUSH(self->scope, *key, visit->number);
    tks_map_entry *known =
        tks_map_add(self->scope, &self->variants, key->items, key->count * sizeof(uint32_t));
    variant *made = known->pointer;
    if (!made) {
        made = known->pointer = TKS_NEW(self->scope, variant, 1);
        *made = (variant){.visit = visit, .exits = {(uint32_t *)known->key, key->count - 1, 0}};
        if (self->depth < TKS_MAX_NODE_DEPTH || visit->kind == TKS_VISIT_PATTERN)
            make(self, made);
        else
            TKS_PUSH(self->scope, self->postponed, made);
    }
    if (!made->node)
        made->node = tks_node_rule(self->tree);
    return made->node;
}

tks_node *tks_apply_context(tks_tree *tree, tks_node *root, tks_text_filter *filter) {
    filter->whole = tks_expr_canonical(tree->exprs, filter->whole, TKS_NOTHING);
    tks_visitor fresh = {.tree = tree, .scope = tree->scope, .filter = filter};
    rewriter self = {.visitor = fresh, .tree = tree, .scope = tree->scope};
    tks_visit *top = tks_visit_all(&self.visitor, root);
    if (filter->unenforced)
        return root;
    if (self.visitor.splits_closer) { /* each rule would get a variant for each two places in it */
        self.visitor = fresh;
        self.visitor.merges_tails = true;
        top = tks_visit_all(&self.visitor, root);
    }
    tks_words ends = {0};
    for (uint32_t i = 0; i < top->exits.count; i++) {
        const tks_boundary *exit = &self.visitor.boundaries.items[top->exits.items[i]];
        if (tks_expr_matches_empty(tree->exprs, exit->context.ahead) && !tks_owes_stop(tree, *exit))
            TKS_PUSH(self.scope, ends, top->exits.items[i]);
    }
    root = variant_of(&self, top, &ends);
    while (self.postponed.count)
        make(&self, self.postponed.items[--self.postponed.count]);
    return root;
}
