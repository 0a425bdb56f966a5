/* Named rules: their attributes, their definitions, and the check that each can finish. */
#include "cfg/reader.h"
#include "cfg/recursion.h"

/* ---- Attributes ---- */

static void expect_value(tks_reader *reader) {
    tks_expect(reader, "=");
    tks_skip_space(reader, false);
}

/* Captures name parts of the text, and leave the language alone. */
static bool is_capture(tks_bytes name) {
    return tks_bytes_is(name, "stop_capture") ||
           (name.length >= 7 && !memcmp(name.data, "capture", 7));
}

static void read_attribute(tks_reader *reader, tks_attributes *attributes,
                           tks_node *(*read_suffix)(tks_reader *)) {
    size_t start = reader->at;
    while (tks_is_name_byte(tks_peek(reader, 0)))
        reader->at++;
    tks_bytes name = tks_read_since(reader, start);
    if (!name.length)
        tks_fail_expected(reader, "an attribute");
    tks_skip_space(reader, false);
    if (is_capture(name)) {
        if (tks_peek(reader, 0) != '=')
            return;
        expect_value(reader);
        if (tks_is_digit(tks_peek(reader, 0)))
            tks_read_number(reader);
        else
            tks_read_string(reader);
        return;
    }
    attributes->name = name;
    if (tks_bytes_is(name, "lazy")) {
        attributes->lazy = true;
    } else if (tks_bytes_is(name, "max_chars")) {
        expect_value(reader);
        attributes->max_chars = tks_read_number(reader);
    } else if (read_suffix && tks_bytes_is(name, "suffix")) {
        expect_value(reader);
        attributes->suffix = read_suffix(reader);
    } else {
        TKS_REFUSE(reader, start, "the rule attribute '%.*s' is not supported%s", TKS_SHOW(name),
                   tks_bytes_is(name, "stop") ? "; 'suffix' keeps the text that ends a rule" : "");
    }
}

tks_attributes tks_read_attributes(tks_reader *reader, tks_node *(*read_suffix)(tks_reader *)) {
    tks_attributes attributes = {.max_chars = TKS_UNBOUNDED};
    if (!tks_eat(reader, "["))
        return attributes;
    do {
        tks_skip_space(reader, false);
        read_attribute(reader, &attributes, read_suffix);
        tks_skip_space(reader, false);
    } while (tks_eat(reader, ","));
    tks_expect(reader, "]");
    return attributes;
}

tks_node *tks_apply_attributes(tks_tree *tree, const tks_attributes *attributes, tks_node *body) {
    if (attributes->max_chars != TKS_UNBOUNDED)
        body = tks_node_at_most(tree, body, attributes->max_chars);
    if (attributes->suffix)
        body = tks_node_then(tree, body, attributes->suffix);
    if (attributes->suffix || attributes->lazy)
        body = tks_node_of(tree, TKS_NODE_SHORTEST, &body, 1);
    return body;
}

/* ---- Definitions ---- */

tks_definition *tks_definition_of(tks_reader *reader, tks_bytes name, size_t offset) {
    tks_map_entry *entry = tks_map_add(reader->scope, &reader->names, name.data, name.length);
    if (!entry->pointer) {
        tks_definition added = {
            .name = name, .rule = tks_node_rule(reader->tree), .offset = offset};
        entry->pointer = tks_clone(reader->scope, &added, 1, sizeof added);
        TKS_PUSH(reader->scope, reader->definitions, entry->pointer);
    }
    return entry->pointer;
}

typedef struct attachment {
    tks_tree *tree;
    tks_definition *definition;
} attachment;

static void attach(tks_scope *scope, void *argument) {
    (void)scope;
    const attachment *job = argument;
    tks_node *rule = job->definition->rule;
    tks_rule_attach(job->tree, rule,
                    tks_without_end_recursion(job->tree, rule, job->definition->body));
}

void tks_definition_attach(tks_reader *reader, tks_definition *definition) {
    if (!definition->body)
        TKS_SYNTAX(reader, definition->offset, "'%.*s' is not defined", TKS_SHOW(definition->name));
    tks_reader_try(reader, definition->offset, "in a rule", attach,
                   &(attachment){reader->tree, definition});
}

/* A Lark terminal with lookarounds is judged where it is used, with its parts joined. */
static bool may_finish(const tks_definition *definition) {
    const tks_node *rule = definition->rule;
    return rule->is[TKS_FINISHES] || (rule->is[TKS_REGULAR] && rule->shape.needs_context);
}

/* Follows what cannot finish down from a rule, to the last named rule that is itself at fault. */
static const tks_definition *culprit(tks_reader *reader, const tks_definition *suspect) {
    uint32_t count = reader->tree->nodes.count;
    const tks_definition **named = tks_alloc(reader->scope, count, sizeof(tks_definition *));
    bool *seen = TKS_NEW(reader->scope, bool, count);
    for (uint32_t i = 0; i < reader->definitions.count; i++)
        named[reader->definitions.items[i]->rule->number] = reader->definitions.items[i];
    for (const tks_node *node = suspect->rule; !seen[node->number];) {
        seen[node->number] = true;
        if (named[node->number])
            suspect = named[node->number];
        uint32_t at = 0;
        while (at < node->count && node->children[at]->is[TKS_FINISHES])
            at++;
        if (at < node->count)
            node = node->children[at];
    }
    return suspect;
}

tks_node *tks_reader_finish(tks_reader *reader, const char *root) {
    const tks_map_entry *entry = tks_map_find(&reader->names, root, strlen(root));
    if (!entry)
        TKS_SYNTAX(reader, 0, "the grammar has no rule named '%s'", root);
    for (uint32_t i = 0; i < reader->definitions.count; i++) {
        const tks_definition *definition = reader->definitions.items[i];
        if (definition->needs_regular.length && !definition->rule->is[TKS_REGULAR])
            TKS_REFUSE(
                reader, definition->offset,
                "'%.*s' has '%.*s', which is not supported with recursion, tokens or schemas",
                TKS_SHOW(definition->name), TKS_SHOW(definition->needs_regular));
    }
    for (uint32_t i = 0; i < reader->definitions.count; i++) {
        const tks_definition *definition = reader->definitions.items[i];
        if (may_finish(definition))
            continue;
        definition = culprit(reader, definition);
        tks_fail_at(reader->scope, TKS_ERROR_UNSATISFIABLE, reader->source, definition->offset,
                    "'%.*s' can never finish: no text fits it", TKS_SHOW(definition->name));
    }
    return ((tks_definition *)entry->pointer)->rule;
}
