/* Named rules: their attributes, their definitions, and the check that each can finish. */
#include "base/graph.h"
#include "compile/context/context.h"
#include "compile/syntax/scanner.h"
#include "compile/tree/rewrites.h"

/* ---- Attributes ---- */

static void expect_value(tks_scanner *scanner) {
    tks_expect(scanner, "=");
    tks_skip_space(scanner, false);
}

static void read_attribute(tks_scanner *scanner, tks_attributes *attributes,
                           tks_node_reader *read_suffix) {
    size_t start = scanner->at;
    while (tks_is_name_byte(tks_peek(scanner, 0)))
        scanner->at++;
    tks_bytes name = tks_read_since(scanner, start);
    if (!name.length)
        tks_fail_expected(scanner, "an attribute");
    tks_skip_space(scanner, false);
    /* Captures name parts of the text, and leave the language alone. */
    if (tks_bytes_is(name, "stop_capture") || tks_bytes_start_with(name, TKS_LITERAL("capture"))) {
        if (tks_peek(scanner, 0) != '=')
            return;
        expect_value(scanner);
        if (tks_is_digit(tks_peek(scanner, 0)))
            tks_read_number(scanner);
        else
            tks_read_string(scanner);
        return;
    }
    attributes->name = name;
    if (tks_bytes_is(name, "lazy")) {
        attributes->lazy = true;
    } else if (tks_bytes_is(name, "max_chars")) {
        expect_value(scanner);
        attributes->max_chars = tks_read_number(scanner);
    } else if (tks_bytes_is(name, "max_tokens")) {
        expect_value(scanner);
        attributes->max_tokens = tks_read_number(scanner);
    } else if (read_suffix && (tks_bytes_is(name, "suffix") || tks_bytes_is(name, "stop"))) {
        if (attributes->suffix)
            TKS_SYNTAX(scanner, start, "a rule can have only one 'suffix' or 'stop'");
        expect_value(scanner);
        /* An empty stop text stands for EOS, which may end any text that is complete. */
        attributes->suffix = tks_eat(scanner, "\"\"") ? NULL : read_suffix(scanner);
        attributes->stop = tks_bytes_is(name, "stop") ? attributes->suffix : NULL;
        attributes->lazy |= attributes->suffix != NULL;
    } else {
        TKS_REFUSE(scanner, start, "the rule attribute '%.*s' is not supported", TKS_SHOW(name));
    }
}

tks_attributes tks_read_attributes(tks_scanner *scanner, tks_node_reader *read_suffix) {
    tks_attributes attributes = {.max_chars = TKS_UNBOUNDED, .max_tokens = TKS_UNBOUNDED};
    if (!tks_eat(scanner, "["))
        return attributes;
    do {
        tks_skip_space(scanner, false);
        read_attribute(scanner, &attributes, read_suffix);
        tks_skip_space(scanner, false);
    } while (tks_eat(scanner, ","));
    tks_expect(scanner, "]");
    return attributes;
}

tks_node *tks_apply_attributes(tks_tree *tree, const tks_attributes *attributes, tks_node *body) {
    if (attributes->max_chars != TKS_UNBOUNDED)
        body = tks_node_of_length(tree, body, 0, attributes->max_chars);
    if (attributes->suffix)
        body = tks_node_then(tree, body, attributes->suffix);
    return attributes->lazy ? tks_node_of(tree, TKS_NODE_SHORTEST, &body, 1) : body;
}

/* ---- Definitions ---- */

tks_definition *tks_definition_of(tks_scanner *scanner, tks_bytes name, size_t offset) {
    tks_map_entry *entry = tks_map_add(scanner->scope, &scanner->names, name.data, name.length);
    if (!entry->pointer) {
        tks_definition added = {name, tks_node_rule(scanner->tree), .offset = offset,
                                .index = scanner->definitions.count};
        added.rule->name = name;
        entry->pointer = tks_clone(scanner->scope, &added, 1, sizeof added);
        TKS_PUSH(scanner->scope, scanner->definitions, entry->pointer);
    }
    return entry->pointer;
}

tks_definition *tks_reference_to(tks_scanner *scanner, tks_bytes name, size_t offset) {
    tks_definition *definition = tks_definition_of(scanner, name, offset);
    if (scanner->current)
        TKS_PUSH(scanner->scope, scanner->current->references, definition->index);
    else
        definition->is_used = true;
    return definition;
}

/* A lazy rule's texts. An expression cannot hold the tokens that may stand for their spellings, so
 * a body with those is filtered by context.h. Where that would be large or recursive, the tokens
 * are left out. */
static tks_node *shortest_of(tks_tree *tree, tks_node *body) {
    enum { MAX_STATES = 256 };
    tks_node *shortest = tks_node_of(tree, TKS_NODE_SHORTEST, &body, 1);
    if (!body->is[TKS_REGULAR] || !body->traits.has_tokens || shortest->traits.size > MAX_STATES)
        return shortest;
    tks_text_filter filter = TKS_NO_FILTER;
    filter.whole = shortest->expr;
    tks_node *with_tokens = tks_apply_context(tree, body, &filter);
    return with_tokens->is[TKS_REGULAR] ? with_tokens : shortest;
}

void tks_definition_attach(tks_scanner *scanner, tks_definition *definition) {
    if (!definition->body)
        TKS_SYNTAX(scanner, definition->offset, "'%.*s' is not defined",
                   TKS_SHOW(definition->name));
    tks_tree *tree = scanner->tree;
    tks_begin_part(scanner, definition->offset, "in a rule");
    /* Only the instances of a parametric rule have its texts. */
    tks_node *body = definition->has_parameter
                         ? tree->empty
                         : tks_without_end_recursion(tree, definition->rule, definition->body);
    tks_rule_attach(tree, definition->rule, definition->is_lazy ? shortest_of(tree, body) : body);
    tks_end_part(tree);
}

/* Follows what cannot finish down from a rule, to the last named rule that is itself at fault. */
static const tks_definition *rule_at_fault(tks_scanner *scanner, const tks_definition *innermost) {
    uint32_t count = scanner->tree->nodes.count;
    const tks_definition **named = tks_alloc(scanner->scope, count, sizeof(tks_definition *));
    bool *seen = TKS_NEW(scanner->scope, bool, count);
    for (uint32_t i = 0; i < scanner->definitions.count; i++)
        named[scanner->definitions.items[i]->rule->number] = scanner->definitions.items[i];
    for (const tks_node *node = innermost->rule; !seen[node->number];) {
        seen[node->number] = true;
        if (named[node->number])
            innermost = named[node->number];
        uint32_t at = 0;
        while (at < node->count && node->children[at]->is[TKS_FINISHES])
            at++;
        if (at < node->count)
            node = node->children[at];
    }
    return innermost;
}

/* By node, whether a terminal with no text, or a parameter, keeps it from finishing. That may be
 * meant, as in a generated grammar, and only draws a warning. Endless recursion never is. */
static const uint32_t *find_excused(tks_tree *tree) {
    tks_graph upward = tks_graph_new(tree->scope, tree->nodes.count);
    uint32_t *excused = TKS_NEW(tree->scope, uint32_t, tree->nodes.count);
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const tks_node *node = tree->nodes.items[i];
        if (node->is[TKS_FINISHES])
            continue;
        excused[i] = node->kind == TKS_NODE_PATTERN || node->is_opaque;
        for (uint32_t at = 0; at < node->count; at++)
            tks_graph_link(&upward, node->children[at]->number, i);
    }
    tks_graph_spread(&upward, excused, 1);
    return excused;
}

void tks_fail_no_text(tks_scanner *scanner, const tks_definition *definition) {
    tks_fail_at(scanner->scope, TKS_ERROR_UNSATISFIABLE, scanner->source, definition->offset,
                "'%.*s' can never finish: no text fits it", TKS_SHOW(definition->name));
}

tks_definition *tks_check_definitions(tks_scanner *scanner, const char *root) {
    const tks_map_entry *entry = tks_map_find(&scanner->names, root, strlen(root));
    if (!entry)
        TKS_SYNTAX(scanner, 0, "the grammar has no rule named '%s'", root);
    tks_definition *start = entry->pointer;
    for (uint32_t i = 0; i < scanner->definitions.count; i++) {
        const tks_definition *definition = scanner->definitions.items[i];
        if (definition->needs_regular.length && !definition->limited->is[TKS_REGULAR])
            TKS_REFUSE(
                scanner, definition->offset,
                "'%.*s' has '%.*s', which is not supported with recursion, tokens or schemas",
                TKS_SHOW(definition->name), TKS_SHOW(definition->needs_regular));
    }
    const uint32_t *excused = NULL;
    for (uint32_t i = 0; i < scanner->definitions.count; i++) {
        const tks_definition *definition = scanner->definitions.items[i];
        const tks_node *rule = definition->rule;
        /* A Lark terminal with lookarounds is judged where it is used, with its parts joined. */
        if (rule->is[TKS_FINISHES] || (rule->is[TKS_REGULAR] && rule->traits.needs_context))
            continue;
        excused = excused ? excused : find_excused(scanner->tree);
        if (definition == start || !excused[rule->number])
            tks_fail_no_text(scanner, rule_at_fault(scanner, definition));
        tks_warn(scanner, definition->offset, "no text fits '%.*s'", TKS_SHOW(definition->name));
    }
    tks_warn_of_unused(scanner, start);
    return start;
}
