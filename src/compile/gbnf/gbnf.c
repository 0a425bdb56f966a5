/* A rule runs up to the next `name ::=`. */
#include "compile/gbnf/gbnf.h"

#include "compile/syntax/scanner.h"
#include "compile/tree/dispatch.h"
#include "compile/tree/tokens.h"

/* XGrammar's names may hold dots, and llama.cpp's dot is any character. */
static tks_bytes read_name(tks_scanner *scanner) {
    size_t start = scanner->at;
    while (tks_is_name_byte(tks_peek(scanner, 0)) ||
           (scanner->at > start && tks_peek(scanner, 0) == '.' &&
            tks_is_name_byte(tks_peek(scanner, 1))))
        scanner->at++;
    if (scanner->at == start)
        tks_fail_expected(scanner, "a rule's name");
    return tks_read_since(scanner, start);
}

static tks_node *read_reference(tks_scanner *scanner) {
    size_t start = scanner->at;
    return tks_reference_to(scanner, read_name(scanner), start)->rule;
}

static bool at_definition(const tks_scanner *scanner) {
    tks_scanner ahead = *scanner;
    if (!tks_is_name_byte(tks_peek(&ahead, 0)))
        return false;
    read_name(&ahead);
    if (tks_eat(&ahead, "["))
        while (!tks_at_line_end(&ahead) && !tks_eat(&ahead, "]"))
            ahead.at++;
    tks_skip(&ahead);
    tks_spend(scanner->scope, ahead.at - scanner->at);
    return tks_eat(&ahead, "::=");
}

static tks_node *read_class(tks_scanner *scanner) {
    size_t start = scanner->at++;
    bool outside = tks_eat(scanner, "^");
    TKS_VEC(tks_span) ranges = {0};
    while (!tks_eat(scanner, "]")) {
        size_t place = scanner->at;
        if (tks_at_end(scanner))
            TKS_SYNTAX(scanner, start, "the character class is never closed");
        tks_span range = {.first = tks_read_char(scanner)};
        bool spans = tks_peek(scanner, 1) && tks_peek(scanner, 1) != ']' && tks_eat(scanner, "-");
        range.last = spans ? tks_read_char(scanner) : range.first;
        if (range.first > range.last)
            TKS_SYNTAX(scanner, place, "the character range runs backwards");
        TKS_PUSH(scanner->scope, ranges, range);
    }
    return tks_node_chars(scanner->tree, ranges.items, ranges.count, outside);
}

/* ---- XGrammar's macros ---- */

/* Steps to the next item of a list in parentheses, or past its end. */
static bool next_item(tks_scanner *scanner, bool first) {
    tks_skip(scanner);
    if (!first && tks_peek(scanner, 0) != ')')
        tks_expect_spaced(scanner, ",");
    return !tks_eat(scanner, ")");
}

static bool eat_argument(tks_scanner *scanner, const char *name) {
    if (!tks_eat(scanner, name))
        return false;
    tks_expect_spaced(scanner, "=");
    return true;
}

static bool read_boolean(tks_scanner *scanner) {
    bool value = tks_eat(scanner, "true");
    if (!value && !tks_eat(scanner, "false"))
        tks_fail_expected(scanner, "true or false");
    return value;
}

static unsigned read_regex_flags(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_bytes letters = tks_read_string(scanner);
    unsigned flags = 0;
    for (size_t i = 0; i < letters.length; i++)
        if (letters.data[i] == 'i' || letters.data[i] == 's')
            flags |= letters.data[i] == 'i' ? TKS_REGEX_IGNORE_CASE : TKS_REGEX_DOT_ALL;
        else if (letters.data[i] != 'u')
            TKS_REFUSE(scanner, start, "Regex takes only the flags i, s and u");
    return flags;
}

static tks_node *read_regex_macro(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_bytes pattern = tks_read_string(scanner);
    unsigned flags = TKS_REGEX_DOT_ALL;
    while (next_item(scanner, false)) {
        size_t place = scanner->at;
        if (eat_argument(scanner, "flags"))
            flags = read_regex_flags(scanner);
        else if (!eat_argument(scanner, "json_string"))
            tks_fail_expected(scanner, "flags or json_string");
        else if (read_boolean(scanner))
            TKS_REFUSE(scanner, place, "json_string=true is not supported");
    }
    return tks_regex_node(scanner, start, pattern, flags);
}

static tks_node *read_token_macro(tks_scanner *scanner, bool outside) {
    tks_words tokens = {0};
    do
        TKS_PUSH(scanner->scope, tokens, tks_read_token_id(scanner));
    while (next_item(scanner, false));
    return tks_node_tokens(scanner->tree, &tokens, outside);
}

static tks_node *read_substring_macro(tks_scanner *scanner, size_t start) {
    tks_bytes_vec chunks = {0};
    for (bool first = true; next_item(scanner, first); first = false)
        TKS_PUSH(scanner->scope, chunks, tks_read_string(scanner));
    return tks_substrings_node(scanner, start, chunks);
}

/* Reads a trigger or an exclusion into its list, and returns the node that matches it. */
static tks_node *read_stop(tks_scanner *scanner, tks_trigger_set *parts, tks_bytes_vec *texts) {
    size_t start = scanner->at;
    if (parts->by_token) {
        uint32_t token = tks_read_token_id(scanner);
        TKS_PUSH(scanner->scope, parts->stop_tokens, token);
        return tks_node_token(scanner->tree, token);
    }
    tks_bytes text = tks_read_string(scanner);
    if (!text.length)
        TKS_SYNTAX(scanner, start, "a trigger or an excluded string cannot be empty");
    TKS_PUSH(scanner->scope, *texts, text);
    return tks_node_spelled(scanner->tree, text);
}

static tks_node *read_dispatch_macro(tks_scanner *scanner, bool by_token) {
    tks_trigger_set parts = {.by_token = by_token, .loops = true};
    tks_bytes_vec excludes = {0};
    for (bool first = true; next_item(scanner, first); first = false) {
        if (eat_argument(scanner, "loop_after_dispatch")) {
            parts.loops = read_boolean(scanner);
        } else if (eat_argument(scanner, "excludes")) {
            tks_expect(scanner, "(");
            for (bool opening = true; next_item(scanner, opening); opening = false)
                read_stop(scanner, &parts, &excludes);
        } else {
            tks_expect_spaced(scanner, "(");
            tks_node *trigger = read_stop(scanner, &parts, &parts.stops);
            tks_expect_spaced(scanner, ",");
            TKS_PUSH(scanner->scope, parts.branches,
                     tks_node_then(scanner->tree, trigger, read_reference(scanner)));
            tks_expect_spaced(scanner, ")");
        }
    }
    TKS_PUSH_ALL(scanner->scope, parts.stops, excludes);
    return tks_node_dispatch(scanner->tree, &parts);
}

/* This macro is our own. It holds a format of a structural tag. */
static tks_node *read_format_macro(tks_scanner *scanner, size_t start) {
    tks_bytes text = tks_read_json_object(scanner);
    tks_begin_part(scanner, start, "in Format");
    tks_node *node = scanner->tree->read_format(scanner->tree, text);
    tks_end_part(scanner->tree);
    tks_expect_spaced(scanner, ")");
    return node;
}

static tks_node *read_macro_or_reference(tks_scanner *scanner) {
    size_t start = scanner->at;
    if (tks_eat_spaced(scanner, "Regex("))
        return read_regex_macro(scanner);
    if (tks_eat_spaced(scanner, "Token("))
        return read_token_macro(scanner, false);
    if (tks_eat_spaced(scanner, "ExcludeToken("))
        return read_token_macro(scanner, true);
    if (tks_eat_spaced(scanner, "TagDispatch("))
        return read_dispatch_macro(scanner, false);
    if (tks_eat_spaced(scanner, "TokenTagDispatch("))
        return read_dispatch_macro(scanner, true);
    if (tks_peek(scanner, strlen("Format(")) == '{' && tks_eat_spaced(scanner, "Format("))
        return read_format_macro(scanner, start);
    if (tks_eat_spaced(scanner, "Substring("))
        return read_substring_macro(scanner, start);
    return read_reference(scanner);
}

/* ---- Rules ---- */

static tks_node *read_literal(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_node *node = tks_node_source_literal(scanner->tree, tks_read_string(scanner), true);
    if (node->traits.size > 1)
        TKS_PUSH(scanner->scope, scanner->mentions, (tks_mention){node, node, start});
    return node;
}

/* NULL where the sequence ends. */
static tks_node *read_element(tks_scanner *scanner) {
    char byte = tks_peek(scanner, 0);
    if (byte == '"')
        return read_literal(scanner);
    if (byte == '[')
        return read_class(scanner);
    if (byte == '<' || byte == '!')
        return tks_read_tokens(scanner, tks_eat(scanner, "!"));
    if (tks_eat(scanner, "."))
        return tks_node_chars(scanner->tree, NULL, 0, true);
    if (tks_peek(scanner, 1) != '=' && tks_eat(scanner, "("))
        return tks_read_group(scanner, ")");
    if (tks_is_name_byte(byte) && !at_definition(scanner))
        return read_macro_or_reference(scanner);
    return NULL;
}

static tks_node *read_alternative(tks_scanner *scanner) {
    return tks_read_sequence(scanner, read_element);
}

/* A later definition replaces an earlier one, as in llama.cpp. */
static void read_rule(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_definition *definition = tks_definition_of(scanner, read_name(scanner), start);
    tks_attributes attributes = tks_read_attributes(scanner, NULL);
    tks_expect_spaced(scanner, "::=");
    if (definition->body)
        tks_warn(scanner, start,
                 "'%.*s' is defined again, so its earlier definition does not count",
                 TKS_SHOW(definition->name));
    scanner->current = definition;
    definition->references.count = 0;
    definition->offset = start;
    definition->needs_regular = attributes.name;
    bool counts_tokens = attributes.max_tokens != TKS_UNBOUNDED;
    definition->is_lazy = attributes.lazy && !counts_tokens;
    attributes.lazy &= counts_tokens;
    definition->limited = tks_read_choice(scanner);
    definition->body = tks_apply_attributes(scanner->tree, &attributes, definition->limited);
    if (counts_tokens)
        definition->body = tks_node_within_tokens(scanner->tree, definition->body,
                                                  attributes.max_tokens, !attributes.lazy);
    else
        definition->limited = definition->rule;
    /* XGrammar's lookahead only restates what follows the rule, as a hint for its cache. */
    if (tks_eat(scanner, "(="))
        tks_read_group(scanner, ")");
    tks_skip(scanner);
    if (!tks_at_end(scanner) && !tks_is_name_byte(tks_peek(scanner, 0)))
        tks_fail_expected(scanner, "a string, a class, a name, a group or the next rule");
}

tks_node *tks_gbnf_read(tks_tree *tree, tks_bytes source) {
    tks_scanner scanner = tks_scanner_of(tree, source, false);
    scanner.read_alternative = read_alternative;
    tks_skip(&scanner);
    while (!tks_at_end(&scanner))
        read_rule(&scanner);
    for (int lazy = 0; lazy < 2; lazy++)
        for (uint32_t i = 0; i < scanner.definitions.count; i++)
            if (scanner.definitions.items[i]->is_lazy == lazy)
                tks_definition_attach(&scanner, scanner.definitions.items[i]);
    tks_node *root = tks_check_definitions(&scanner, "root")->rule;
    tks_warn_of_touching(&scanner, root);
    return root;
}
