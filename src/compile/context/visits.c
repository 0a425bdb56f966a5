/* The exits of rules, sequences, choices and repeats, as a least fixed point. */
#include "compile/context/visits.h"

#include "compile/tree/rewrites.h"
#include "regex/expr/assertion.h"
#include "regex/parse/fragment.h"

enum { STEPS_PER_VISIT = 16 };

/* ---- What each node has below it ---- */

/* Works a parent's info out from its children's, and says whether it changed. */
static bool update_info(tks_visitor *visitor, const tks_node *node) {
    tks_node_info *own = &visitor->infos.items[node->number];
    tks_node_info before = *own;
    bool at_start = true;
    tks_spend(visitor->scope, 1 + node->count);
    for (uint32_t i = 0; i < node->count; i++) {
        const tks_node_info *part = &visitor->infos.items[node->children[i]->number];
        own->has_constraint |= part->has_constraint;
        own->looks_behind |= at_start && part->looks_behind;
        if (at_start && node->children[i]->is[TKS_FINISHES])
            own->lazy = tks_expr_either(visitor->tree->exprs, own->lazy, part->lazy);
        at_start &= node->kind != TKS_NODE_SEQUENCE || node->children[i]->is[TKS_NULLABLE];
    }
    return own->has_constraint != before.has_constraint ||
           own->looks_behind != before.looks_behind || own->lazy != before.lazy;
}

/* The nodes that are made here come after their children. */
static tks_node_info *info_of(tks_visitor *visitor, const tks_node *node) {
    while (visitor->infos.count <= node->number) {
        TKS_PUSH(visitor->scope, visitor->infos, (tks_node_info){0});
        update_info(visitor, visitor->tree->nodes.items[visitor->infos.count - 1]);
    }
    return &visitor->infos.items[node->number];
}

static bool is_regular(const tks_node *node) {
    return node->is[TKS_REGULAR];
}

static void find_infos(tks_visitor *visitor, tks_node *root) {
    tks_exprs *exprs = visitor->tree->exprs;
    uint32_t count = visitor->tree->nodes.count;
    visitor->infos.items = TKS_NEW(visitor->scope, tks_node_info, count);
    visitor->infos.count = visitor->infos.capacity = count;
    tks_node_set nodes = tks_nodes_below(visitor->tree, root, is_regular);
    tks_nodes changed = {0};
    tks_expr lookarounds = TKS_NOTHING;
    for (uint32_t i = 0; i < nodes.count; i++) {
        tks_node *leaf = nodes.items[i];
        bool lazy = leaf->kind == TKS_NODE_LAZY;
        if (!lazy && leaf->kind != TKS_NODE_LOOKAROUND)
            continue;
        TKS_PUSH(visitor->scope, changed, leaf);
        uint32_t reach = lazy ? 0 : tks_expr_lookbehind_length(exprs, leaf->expr);
        visitor->infos.items[leaf->number] =
            (tks_node_info){.has_constraint = true,
                            .looks_behind = reach > 0,
                            .lazy = lazy ? leaf->expr : TKS_NOTHING};
        visitor->lookbehind_reach = tks_max(visitor->lookbehind_reach, reach);
        if (!lazy)
            lookarounds = tks_expr_make(exprs, TKS_EXPR_PAIR, leaf->expr, lookarounds, 0);
    }
    visitor->lookbehinds = tks_expr_history(exprs, lookarounds);
    bool *is_listed = TKS_NEW(visitor->scope, bool, count);
    for (uint32_t at = 0; at < changed.count; at++) {
        tks_node *node = changed.items[at];
        is_listed[node->number] = false;
        if (!tks_node_is_leaf(node) && !update_info(visitor, node))
            continue;
        for (const struct tks_parent *parent = node->parents; parent; parent = parent->next) {
            if (!is_listed[parent->node->number])
                TKS_PUSH(visitor->scope, changed, parent->node);
            is_listed[parent->node->number] = true;
        }
    }
}

/* ---- Repeats, in terms of simpler ones ---- */

/* `(text | other)*` as `text* (other text*)*`, so that a run of text is one terminal, and no
 * context has to pass from one piece of it to the next. NULL for a repeat of another kind. */
static tks_node *as_runs(tks_tree *tree, const tks_node *repeat) {
    const tks_node *copy = repeat->children[0];
    tks_nodes sorts[2] = {0};
    if (copy->kind == TKS_NODE_RULE)
        copy = copy->children[0];
    if (repeat->min > 1 || repeat->max != TKS_UNBOUNDED || copy->kind != TKS_NODE_CHOICE)
        return NULL;
    for (uint32_t i = 0; i < copy->count; i++)
        TKS_PUSH(tree->scope, sorts[tks_node_is_plain(copy->children[i])], copy->children[i]);
    tks_node *text = tks_node_choice(tree, sorts[true]);
    if (!sorts[false].count || !(text->traits.loops || text->traits.starts_word))
        return NULL;
    tks_node *other = tks_node_choice(tree, sorts[false]);
    tks_node *round = tks_node_shared(tree, tks_node_then(tree, other, tks_node_star(tree, text)));
    tks_node *first = tks_node_repeat(tree, text, repeat->min, TKS_UNBOUNDED);
    return tks_node_then(tree, repeat->min ? tks_node_or(tree, first, round) : first,
                         tks_node_star(tree, round));
}

/* A count is halved at each level, and each number of copies keeps one parse. */
static tks_node *body_of_repeat(tks_tree *tree, tks_node *repeat) {
    tks_node *copy = repeat->children[0];
    uint32_t min = repeat->min;
    uint32_t max = repeat->max;
    tks_node *runs = as_runs(tree, repeat);
    if (runs)
        return runs;
    if (!min && max == TKS_UNBOUNDED)
        return tks_node_or(tree, tree->empty, tks_node_then(tree, copy, repeat));
    if (min && min < max)
        return tks_node_then(
            tree, tks_node_repeat(tree, copy, min, min),
            tks_node_repeat(tree, copy, 0, max - (max == TKS_UNBOUNDED ? 0 : min)));
    if (min % 2)
        return tks_node_then(tree, copy, tks_node_repeat(tree, copy, min - 1, min - 1));
    if (!min && (max == 1 || max % 2 == 0))
        return tks_node_or(tree, tree->empty,
                           tks_node_then(tree, copy, tks_node_repeat(tree, copy, 0, max - 1)));
    tks_node *two = tks_node_shared(tree, tks_node_then(tree, copy, copy));
    return tks_node_then(tree, tks_node_repeat(tree, two, min / 2, max / 2),
                         tks_node_repeat(tree, copy, 0, max % 2));
}

static tks_node *body_of(tks_visitor *visitor, tks_node *node) {
    tks_node_info *info = info_of(visitor, node);
    if (!info->body)
        info->body = node->kind == TKS_NODE_RULE
                         ? tks_without_precedence(visitor->tree, node->children[0])
                         : body_of_repeat(visitor->tree, node);
    return info->body;
}

/* ---- Visits ---- */

static void update_visit(tks_visitor *visitor, tks_visit *visit);

static void postpone(tks_visitor *visitor, tks_visit *visit) {
    if (!visit->is_waiting)
        TKS_PUSH(visitor->scope, visitor->waiting, visit);
    visit->is_waiting = true;
}

/* Whether no context constrains the node, and it constrains no other. */
static bool is_free(tks_visitor *visitor, const tks_visit *visit) {
    const tks_boundary plain = {.context = TKS_FREE_CONTEXT};
    return !info_of(visitor, visit->node)->has_constraint && !visitor->lookbehind_reach &&
           visit->follow == TKS_NOTHING &&
           memcmp(&visitor->boundaries.items[visit->entry], &plain, sizeof plain) == 0;
}

static void begin_sequence(tks_visitor *visitor, tks_visit *visit) {
    uint32_t count = visit->node->count;
    tks_expr follow = visit->follow;
    visit->entries = TKS_NEW(visitor->scope, tks_words, count + 1);
    visit->entries[0] = (tks_words){&visit->entry, 1, 1};
    visit->follows = tks_reserve(visitor->scope, count, sizeof follow);
    for (uint32_t i = count; i-- > 0;) {
        const tks_node *part = visit->node->children[i];
        visit->follows[i] = follow;
        follow = tks_expr_either(visitor->tree->exprs, info_of(visitor, part)->lazy,
                                 part->is[TKS_NULLABLE] ? follow : TKS_NOTHING);
    }
}

static void begin(tks_visitor *visitor, tks_visit *visit) {
    tks_node *node = visit->body = visit->node;
    if (!node->is[TKS_FINISHES])
        return;
    if (node == visitor->tree->empty || is_free(visitor, visit)) {
        TKS_PUSH(visitor->scope, visit->exits, visit->entry);
        return;
    }
    if (tks_visit_terminal(visitor, visit))
        return;
    visit->kind = TKS_VISIT_PARENT;
    if (node->kind == TKS_NODE_SEQUENCE)
        begin_sequence(visitor, visit);
    else if (node->kind != TKS_NODE_CHOICE)
        visit->body = body_of(visitor, node);
    if (visitor->depth < TKS_MAX_NODE_DEPTH)
        update_visit(visitor, visit);
    else
        postpone(visitor, visit);
}

static tks_visit *visit_of(tks_visitor *visitor, tks_node *node, uint32_t entry, tks_expr follow) {
    /* A node that takes a code point before it looks back is the same after any text. */
    if (visitor->lookbehind_reach == 1 && !node->is[TKS_NULLABLE] &&
        !info_of(visitor, node)->looks_behind) {
        tks_boundary boundary = visitor->boundaries.items[entry];
        boundary.context.behind = visitor->lookbehinds;
        entry = tks_boundary_number(visitor, boundary);
    }
    if (!node->is[TKS_REGULAR])
        entry = tks_equal_entry(visitor, node, entry);
    uint32_t key[] = {node->number, entry, follow};
    tks_spend(visitor->scope, STEPS_PER_VISIT);
    tks_map_entry *known = tks_map_add(visitor->scope, &visitor->visits, key, sizeof key);
    if (known->pointer)
        return known->pointer;
    tks_visit *visit = known->pointer = TKS_NEW(visitor->scope, tks_visit, 1);
    *visit = (tks_visit){
        .node = node, .number = visitor->visits.count, .entry = entry, .follow = follow};
    begin(visitor, visit);
    return visit;
}

tks_visit *tks_visit_part(tks_visitor *visitor, tks_visit *visit, uint32_t index, uint32_t entry) {
    tks_node *part =
        visit->node->kind >= TKS_NODE_REPEAT ? visit->body : visit->node->children[index];
    return visit_of(visitor, part, entry, visit->follows ? visit->follows[index] : visit->follow);
}

tks_visit *tks_visit_copy(tks_visitor *visitor, tks_visit *repeat, uint32_t entry) {
    const tks_node *node = repeat->node;
    tks_expr follow =
        tks_expr_either(visitor->tree->exprs, repeat->follow, info_of(visitor, node)->lazy);
    if (follow != TKS_NOTHING && (node->min || node->max != TKS_UNBOUNDED))
        return NULL;
    return visit_of(visitor, node->children[0], entry, follow);
}

/* Adds a part's exits to a list, for the visit that it is part of. */
static void read_part(tks_visitor *visitor, tks_visit *reader, tks_visit *part, tks_words *exits) {
    bool is_last_reader =
        part->readers.count && part->readers.items[part->readers.count - 1] == reader;
    if (part->kind == TKS_VISIT_PARENT && !is_last_reader)
        TKS_PUSH(visitor->scope, part->readers, reader);
    reader->narrows |= part->narrows;
    tks_add_exits(visitor->scope, exits, &part->exits);
}

static void follow_sequence(tks_visitor *visitor, tks_visit *visit) {
    tks_words *entries = visit->entries;
    for (uint32_t i = 0; i < visit->node->count; i++, entries++)
        for (uint32_t at = 0; at < entries->count; at++)
            read_part(visitor, visit, tks_visit_part(visitor, visit, i, entries->items[at]),
                      entries + 1);
    tks_add_exits(visitor->scope, &visit->exits, entries);
}

/* variants.c tries to keep a repeat whole, for which it needs these visits. */
static void visit_copies(tks_visitor *visitor, tks_visit *repeat) {
    tks_words exits = {0};
    tks_visit *first = tks_visit_copy(visitor, repeat, repeat->entry);
    if (first)
        read_part(visitor, repeat, first, &exits);
    for (uint32_t i = 0; i < exits.count; i++)
        tks_visit_copy(visitor, repeat, exits.items[i]);
}

static void update_visit(tks_visitor *visitor, tks_visit *visit) {
    uint32_t exits = visit->exits.count;
    bool narrowed = visit->narrows;
    tks_check_stack(visitor->scope);
    visitor->depth++;
    if (visit->entries)
        follow_sequence(visitor, visit);
    for (uint32_t i = 0; !visit->entries && i < visit->node->count; i++)
        read_part(visitor, visit, tks_visit_part(visitor, visit, i, visit->entry), &visit->exits);
    if (visit->node->kind == TKS_NODE_REPEAT)
        visit_copies(visitor, visit);
    visitor->depth--;
    if (visit->exits.count == exits && visit->narrows == narrowed)
        return;
    while (visit->readers.count)
        postpone(visitor, visit->readers.items[--visit->readers.count]);
}

tks_visit *tks_visit_all(tks_visitor *visitor, tks_node *root) {
    find_infos(visitor, root);
    tks_boundary start = {
        .context = {.ahead = visitor->filter->whole,
                    .allowed = visitor->filter->allowed,
                    .behind = visitor->lookbehind_reach ? visitor->lookbehinds : TKS_NOTHING},
        .expected = info_of(visitor, root)->lazy};
    tks_visit *top = visit_of(visitor, root, tks_boundary_number(visitor, start), TKS_NOTHING);
    for (uint32_t i = 0; i < visitor->waiting.count && !visitor->filter->unenforced; i++) {
        visitor->waiting.items[i]->is_waiting = false;
        update_visit(visitor, visitor->waiting.items[i]);
    }
    return top;
}
