/* Warnings of what a grammar allows, but its author hardly meant. */
#include "base/graph.h"
#include "compile/syntax/scanner.h"

enum { MOST_WARNINGS = 100 };

void tks_warn(tks_scanner *scanner, size_t offset, const char *format, ...) {
    tks_builder *builder = scanner->tree->builder;
    if (builder->warnings.count == MOST_WARNINGS)
        return;
    tks_error note = {0};
    va_list list;
    va_start(list, format);
    tks_report_list(&note, TKS_ERROR_SYNTAX, format, list);
    va_end(list);
    tks_spend(scanner->scope, offset / 64);
    tks_error_locate(&note, scanner->source, offset);
    TKS_PUSH(scanner->scope, builder->warnings, tks_format(scanner->scope, "%s", note.message));
}

void tks_warn_of_unused(tks_scanner *scanner, tks_definition *root) {
    tks_definition *const *all = scanner->definitions.items;
    uint32_t count = scanner->definitions.count;
    tks_graph references = tks_graph_new(scanner->scope, count);
    uint32_t *is_used = TKS_NEW(scanner->scope, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        is_used[i] = all[i] == root || all[i]->is_used;
        for (uint32_t at = 0; at < all[i]->references.count; at++)
            tks_graph_link(&references, i, all[i]->references.items[at]);
    }
    tks_graph_spread(&references, is_used, 1);
    for (uint32_t i = 0; i < count; i++)
        if (!is_used[i] && !all[i]->is_implied)
            tks_warn(scanner, all[i]->offset, "'%.*s' is never used", TKS_SHOW(all[i]->name));
}

/* ---- Keywords that can touch a name. Read `backward`, the start of a text is its end. ---- */

static bool has_no_text(const tks_node *node) {
    return !node->is[TKS_FINISHES];
}

static const tks_node *child_of(const tks_node *node, uint32_t at, bool backward) {
    return node->children[backward ? node->count - 1 - at : at];
}

/* By node, whether its text may start with a name. */
static const uint32_t *find_first_names(tks_graph *graph, tks_node_set nodes, bool backward) {
    uint32_t *starts_name = TKS_NEW(graph->scope, uint32_t, nodes.count);
    for (uint32_t i = 0; i < nodes.count; i++) {
        const tks_node *node = nodes.items[i];
        if (node->kind == TKS_NODE_PATTERN)
            starts_name[i] = backward ? node->traits.ends_name : node->traits.starts_name;
        for (uint32_t at = 0; at < node->count && !has_no_text(node); at++) {
            const tks_node *child = child_of(node, at, backward);
            tks_graph_link(graph, child->index, i);
            if (node->kind == TKS_NODE_SEQUENCE && !child->is[TKS_NULLABLE])
                break;
        }
    }
    tks_graph_spread(graph, starts_name, 1);
    return starts_name;
}

/* By node, whether a name may come just after it. */
static const uint32_t *find_next_names(tks_graph *graph, tks_node_set nodes, bool backward) {
    const uint32_t *starts_name = find_first_names(graph, nodes, backward);
    uint32_t *before_name = TKS_NEW(graph->scope, uint32_t, nodes.count);
    for (uint32_t i = 0; i < nodes.count; i++) {
        const tks_node *node = nodes.items[i];
        bool touches = node->kind == TKS_NODE_REPEAT && node->max > 1 && starts_name[i];
        bool at_end = true;
        for (uint32_t at = node->count; at-- > 0 && !has_no_text(node);) {
            const tks_node *child = child_of(node, at, backward);
            before_name[child->index] |= touches;
            if (at_end)
                tks_graph_link(graph, i, child->index);
            if (node->kind == TKS_NODE_SEQUENCE) {
                touches = starts_name[child->index] || (touches && child->is[TKS_NULLABLE]);
                at_end &= child->is[TKS_NULLABLE];
            }
        }
    }
    tks_graph_spread(graph, before_name, 1);
    return before_name;
}

/* The text of a literal in any case, if it is made of letters and spaces. Else it is empty. */
static tks_bytes keyword_of(tks_tree *tree, const tks_node *terminal) {
    enum { LONGEST = 40 };
    while (terminal->kind == TKS_NODE_RULE && terminal->is[TKS_REGULAR])
        terminal = terminal->children[0];
    tks_text own = {0};
    tks_bytes text = terminal->text;
    if (terminal->kind == TKS_NODE_SEQUENCE && terminal->traits.size <= LONGEST &&
        tks_node_literal(tree, terminal, &own))
        text = tks_text_bytes(own);
    size_t length = 0;
    while (length < text.length && (tks_is_letter(text.data[length]) || text.data[length] == ' '))
        length++;
    return length == text.length && length >= 2 && length <= LONGEST ? text : (tks_bytes){0};
}

void tks_warn_of_touching(tks_scanner *scanner, tks_node *root) {
    tks_node_set nodes = {0};
    const uint32_t *before_name = NULL;
    const uint32_t *after_name = NULL;
    tks_map reported = {0};
    for (uint32_t i = 0; i < scanner->mentions.count; i++) {
        const tks_mention *mention = &scanner->mentions.items[i];
        tks_bytes word = keyword_of(scanner->tree, mention->terminal);
        if (word.length && !nodes.count) {
            nodes = tks_nodes_below(scanner->tree, root, has_no_text);
            tks_graph graph = tks_graph_new(scanner->scope, nodes.count);
            before_name = find_next_names(&graph, nodes, false);
            after_name = find_next_names(&graph, nodes, true);
        }
        if (!word.length || !tks_node_set_has(&nodes, mention->node))
            continue;
        const char *end = word.data + word.length;
        bool before = before_name[mention->node->index] && end[-1] != ' ' && end[-2] != ' ';
        bool after = after_name[mention->node->index] && word.data[0] != ' ' && word.data[1] != ' ';
        if ((before || after) &&
            !tks_map_add(scanner->scope, &reported, word.data, word.length)->number++)
            tks_warn(scanner, mention->offset,
                     "\"%.*s\" can run together with a name, as in \"%s%.*s%s\"", TKS_SHOW(word),
                     before ? "" : "a", TKS_SHOW(word), before ? "a" : "");
    }
}
