/* Reading statements and expressions. A definition ends with its line, unless a bracket is open or
 * the next line starts with a bar. What is TKS_NOINLINE stays out of the frames that each level of
 * nesting takes, so that the default max_nesting fits the stack. */
#include "compile/lark/lark.h"

#include "base/utf8.h"
#include "compile/context/context.h"
#include "compile/tree/tokens.h"

static tks_node *read_atom(tks_lark *lark);
static tks_node *read_grammar(tks_lark *lark);

static bool at_name(const tks_scanner *scanner) {
    char byte = tks_peek(scanner, 0);
    return tks_is_name_byte(byte) && !tks_is_digit(byte) && byte != '-';
}

static tks_bytes read_name(tks_scanner *scanner) {
    size_t start = scanner->at;
    if (!at_name(scanner))
        tks_fail_expected(scanner, "a name");
    while (tks_is_name_byte(tks_peek(scanner, 0)) &&
           !(tks_peek(scanner, 0) == '-' && tks_peek(scanner, 1) == '>'))
        scanner->at++;
    return tks_read_since(scanner, start);
}

static bool names_terminal(tks_bytes name) {
    size_t at = 0;
    while (at + 1 < name.length && name.data[at] == '_')
        at++;
    return name.data[at] >= 'A' && name.data[at] <= 'Z';
}

/* ---- Atoms ---- */

static tks_node *expect_atom(tks_lark *lark, const char *what) {
    tks_node *node = read_atom(lark);
    if (!node)
        tks_fail_expected(&lark->scanner, what);
    return node;
}

static tks_node *use_terminal(tks_lark *lark, size_t offset, tks_node *terminal) {
    if (lark->in_terminal)
        return terminal;
    tks_lark_use use = {
        tks_node_rule(lark->scanner.tree), terminal, offset, {.max_tokens = TKS_UNBOUNDED}};
    TKS_PUSH(lark->scanner.scope, lark->uses, use);
    return use.rule;
}

static void need_rule(tks_lark *lark, size_t offset, const char *what) {
    if (lark->in_terminal)
        TKS_SYNTAX(&lark->scanner, offset,
                   "%s cannot be part of a terminal, or of a rule that is lazy or limited", what);
}

static uint32_t range_end(tks_scanner *scanner, tks_bytes text, size_t offset) {
    uint32_t code_point = 0;
    if (!text.length || tks_utf8_decode(text, 0, &code_point) != text.length)
        TKS_SYNTAX(scanner, offset, "each end of a range must be one character");
    return code_point;
}

static tks_node *read_string_or_range(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_bytes text = tks_read_string(scanner);
    if (tks_eat(scanner, "i"))
        return tks_node_caseless(scanner->tree, text);
    if (!tks_eat_spaced(scanner, ".."))
        return tks_node_source_literal(scanner->tree, text, false);
    tks_span range = {.first = range_end(scanner, text, start)};
    range.last = range_end(scanner, tks_read_string(scanner), start);
    if (range.first > range.last)
        TKS_SYNTAX(scanner, start, "the character range runs backwards");
    return tks_node_chars(scanner->tree, &range, 1, false);
}

/* After a name: whether a brace opens a template's list, and not a count. */
static bool at_template_list(const tks_scanner *scanner) {
    size_t ahead = 1;
    while (tks_peek(scanner, ahead) == ' ')
        ahead++;
    return tks_peek(scanner, 0) == '{' && !strchr("0123456789,", tks_peek(scanner, ahead));
}

/* Calls with the same arguments share an instance, so a template may call itself. */
static tks_node *read_call(tks_lark *lark, tks_bytes name, size_t start) {
    tks_scanner *scanner = &lark->scanner;
    tks_lark_call call = {.name = name, .depth = lark->current.depth + 1};
    need_rule(lark, start, "a template");
    if (call.depth > scanner->tree->options->max_ref_depth)
        tks_fail_at(scanner->scope, TKS_ERROR_LIMIT, scanner->source, start,
                    "templates call one another deeper than the limit max_ref_depth (%u)",
                    scanner->tree->options->max_ref_depth);
    tks_text key = {0};
    tks_text_append(scanner->scope, &key, name.data, name.length);
    tks_nest(scanner);
    tks_expect(scanner, "{");
    do {
        tks_skip(scanner);
        tks_node *argument = expect_atom(lark, "an argument");
        TKS_PUSH(scanner->scope, call.arguments, argument);
        tks_bytes number = tks_format(scanner->scope, "#%u", argument->number);
        tks_text_append(scanner->scope, &key, number.data, number.length);
    } while (tks_eat_spaced(scanner, ","));
    tks_expect(scanner, "}");
    scanner->depth--;
    uint32_t known = scanner->definitions.count;
    call.instance = tks_reference_to(scanner, tks_text_bytes(key), start);
    call.instance->name = call.instance->rule->name = name;
    call.instance->is_implied = true;
    if (scanner->definitions.count > known)
        TKS_PUSH(scanner->scope, lark->calls, call);
    return call.instance->rule;
}

TKS_NOINLINE static tks_node *read_reference(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    size_t start = scanner->at;
    tks_bytes name = read_name(scanner);
    if (at_template_list(scanner))
        return read_call(lark, name, start);
    tks_spend(scanner->scope, lark->current.arguments.count);
    for (uint32_t i = 0; i < lark->current.arguments.count; i++)
        if (tks_bytes_equal(name, lark->current.callee->parameters.items[i]))
            return lark->current.arguments.items[i];
    tks_definition *definition = tks_reference_to(scanner, name, start);
    if (names_terminal(name))
        return use_terminal(lark, start, definition->rule);
    if (lark->in_terminal)
        need_rule(lark, start, tks_format(scanner->scope, "the rule '%.*s'", TKS_SHOW(name)).data);
    if (tks_eat(scanner, "::"))
        return tks_lark_read_argument(lark, definition, start);
    definition->plain_use = definition->plain_use ? definition->plain_use : start;
    return definition->rule;
}

_Noreturn static void refuse_directive(tks_scanner *scanner) {
    size_t start = scanner->at++;
    tks_bytes name = read_name(scanner);
    TKS_REFUSE(scanner, start, "%%%.*s is not supported", TKS_SHOW(name));
}

/* After `%lark`: a grammar with names and ignored text of its own. */
static tks_node *read_nested(tks_lark *outer) {
    tks_scanner *scanner = &outer->scanner;
    tks_skip_space(scanner, true);
    tks_expect(scanner, "{");
    tks_nest(scanner);
    tks_lark *inner = TKS_NEW(scanner->scope, tks_lark, 1);
    inner->scanner = (tks_scanner){scanner->tree,
                                   scanner->scope,
                                   scanner->source,
                                   scanner->at,
                                   .outer_depth = scanner->outer_depth + scanner->depth,
                                   .lark = true};
    inner->regex_flags = outer->regex_flags;
    inner->is_nested = true;
    tks_node *body = read_grammar(inner);
    tks_node *rule = tks_node_rule(scanner->tree);
    tks_rule_attach_opaque(scanner->tree, rule, body);
    scanner->at = inner->scanner.at;
    scanner->depth--;
    tks_expect(scanner, "}");
    return rule;
}

static bool at_condition(const tks_scanner *scanner) {
    return tks_peek(scanner, 0) == '%' && tks_peek(scanner, 1) == 'i' &&
           tks_peek(scanner, 2) == 'f' && !tks_is_name_byte(tks_peek(scanner, 3));
}

/* NULL where the sequence ends. */
static tks_node *read_atom(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    size_t start = scanner->at;
    char byte = tks_peek(scanner, 0);
    if (tks_eat(scanner, "("))
        return tks_read_group(scanner, ")");
    if (tks_eat(scanner, "["))
        return tks_node_repeat(scanner->tree, tks_read_group(scanner, "]"), 0, 1);
    if (byte == '"')
        return use_terminal(lark, start, read_string_or_range(scanner));
    if (byte == '/')
        return use_terminal(lark, start, tks_lark_read_regex(lark));
    if (byte == '<') {
        need_rule(lark, start, "a token");
        return use_terminal(lark, start, tks_read_tokens(scanner, false));
    }
    if (tks_eat(scanner, "%json")) {
        need_rule(lark, start, "%json");
        return use_terminal(lark, start, tks_lark_read_schema(scanner, start));
    }
    if (tks_eat(scanner, "%regex"))
        return use_terminal(lark, start, tks_lark_read_substrings(scanner, start));
    if (tks_eat(scanner, "%lark")) {
        need_rule(lark, start, "%lark");
        return use_terminal(lark, start, read_nested(lark));
    }
    if (byte == '%' && !at_condition(scanner))
        refuse_directive(scanner);
    if (byte == '@')
        TKS_REFUSE(scanner, start, "references to other grammars (@name) are not supported");
    return at_name(scanner) ? read_reference(lark) : NULL;
}

/* ---- Expressions ---- */

static bool eat_operator(tks_lark *lark, const char *mark) {
    tks_scanner *scanner = &lark->scanner;
    size_t start = scanner->at;
    if (!tks_eat(scanner, mark))
        return false;
    if (!lark->in_terminal)
        TKS_SYNTAX(scanner, start, "the operator '%s' works only in terminals", mark);
    lark->set_operator = tks_read_since(scanner, start);
    tks_skip(scanner);
    return true;
}

static tks_node *read_item(tks_scanner *scanner) {
    tks_lark *lark = (tks_lark *)scanner;
    if (!eat_operator(lark, "~"))
        return read_atom(lark);
    tks_node *node = expect_atom(lark, "a terminal after '~'");
    return tks_node_of(scanner->tree, TKS_NODE_COMPLEMENT, &node, 1);
}

static tks_node *read_alternative(tks_scanner *scanner) {
    tks_lark *lark = (tks_lark *)scanner;
    tks_nodes operands = {0};
    do
        TKS_PUSH(scanner->scope, operands, tks_read_sequence(scanner, read_item));
    while (eat_operator(lark, "&"));
    if (tks_eat_spaced(scanner, "->"))
        read_name(scanner);
    tks_skip(scanner);
    tks_node *node = operands.count == 1 ? operands.items[0]
                                         : tks_node_of(scanner->tree, TKS_NODE_INTERSECTION,
                                                       operands.items, operands.count);
    size_t start = scanner->at;
    if (!at_condition(scanner))
        return node;
    need_rule(lark, start, "%if");
    tks_expect(scanner, "%if");
    return tks_lark_read_if(lark, node, start);
}

/* ---- Definitions and directives ---- */

typedef enum defining { ANEW, OVERRIDE, EXTEND } defining;

static tks_definition *define(tks_scanner *scanner, tks_bytes name, size_t offset, defining how) {
    tks_definition *definition = tks_definition_of(scanner, name, offset);
    if (definition->body && how == ANEW)
        TKS_SYNTAX(scanner, offset, "'%.*s' is defined twice", TKS_SHOW(name));
    if (!definition->body && how != ANEW)
        TKS_SYNTAX(scanner, offset, "'%.*s' is not defined yet", TKS_SHOW(name));
    definition->offset = offset;
    return definition;
}

static tks_node *read_suffix(tks_scanner *scanner) {
    tks_lark *lark = (tks_lark *)scanner;
    lark->in_terminal = true;
    return expect_atom(lark, "a terminal");
}

static void skip_priority(tks_scanner *scanner) {
    if (!tks_eat_spaced(scanner, "."))
        return;
    if (!tks_eat(scanner, "-"))
        tks_eat(scanner, "+");
    tks_read_number(scanner);
    tks_skip(scanner);
}

static tks_node *read_template_body(tks_lark *lark, tks_lark_call call) {
    lark->current = call;
    lark->in_terminal = false;
    lark->scanner.at = call.callee->body;
    tks_node *body = tks_read_choice(&lark->scanner);
    tks_spend(lark->scanner.scope, 64 * (1 + lark->scanner.at - call.callee->body));
    lark->current = (tks_lark_call){0};
    return body;
}

/* The body is read once with empty arguments, which finds its faults and its end. */
TKS_NOINLINE static void read_template(tks_lark *lark, tks_bytes name, size_t start) {
    tks_scanner *scanner = &lark->scanner;
    tks_map_entry *entry = tks_map_add(scanner->scope, &lark->templates, name.data, name.length);
    if (entry->pointer)
        TKS_SYNTAX(scanner, start, "'%.*s' is defined twice", TKS_SHOW(name));
    if (names_terminal(name))
        TKS_SYNTAX(scanner, start, "the terminal '%.*s' cannot be a template", TKS_SHOW(name));
    tks_lark_template *callee = entry->pointer = TKS_NEW(scanner->scope, tks_lark_template, 1);
    tks_lark_call trial = {.callee = callee};
    tks_expect(scanner, "{");
    do {
        tks_skip(scanner);
        TKS_PUSH(scanner->scope, callee->parameters, read_name(scanner));
        TKS_PUSH(scanner->scope, trial.arguments, scanner->tree->empty);
    } while (tks_eat_spaced(scanner, ","));
    tks_expect(scanner, "}");
    skip_priority(scanner);
    tks_expect(scanner, ":");
    callee->body = scanner->at;
    read_template_body(lark, trial);
}

TKS_NOINLINE static void read_instances(tks_lark *lark) {
    for (uint32_t i = 0; i < lark->calls.count; i++) {
        tks_lark_call call = lark->calls.items[i];
        const tks_map_entry *entry =
            tks_map_find(&lark->templates, call.name.data, call.name.length);
        call.callee = entry ? entry->pointer : NULL;
        if (!call.callee || call.callee->parameters.count != call.arguments.count)
            TKS_SYNTAX(&lark->scanner, call.instance->offset,
                       "no template '%.*s' takes this many arguments", TKS_SHOW(call.name));
        lark->scanner.current = call.instance;
        call.instance->body = read_template_body(lark, call);
    }
}

static void read_definition(tks_lark *lark, defining how) {
    tks_scanner *scanner = &lark->scanner;
    tks_skip(scanner);
    tks_eat(scanner, "!");
    tks_eat(scanner, "?");
    size_t start = scanner->at;
    tks_bytes name = read_name(scanner);
    if (how == ANEW && at_template_list(scanner)) {
        read_template(lark, name, start);
        return;
    }
    tks_definition *definition = scanner->current = define(scanner, name, start, how);
    definition->references.count = how == OVERRIDE ? 0 : definition->references.count;
    bool terminal = names_terminal(name);
    lark->in_parametric_rule = !terminal && tks_eat(scanner, "::");
    if (lark->in_parametric_rule)
        tks_expect(scanner, "_");
    definition->has_parameter |= lark->in_parametric_rule;
    skip_priority(scanner);
    tks_attributes attributes = tks_read_attributes(scanner, read_suffix);
    skip_priority(scanner);
    tks_expect(scanner, ":");
    lark->in_terminal = terminal || attributes.name.length;
    lark->set_operator = attributes.name;
    tks_node *body = tks_apply_attributes(scanner->tree, &attributes, tks_read_choice(scanner));
    if (how != EXTEND || lark->set_operator.length) {
        definition->needs_regular = lark->set_operator;
        definition->limited = terminal ? definition->rule : body;
    }
    lark->in_terminal = terminal;
    if (terminal && attributes.max_tokens != TKS_UNBOUNDED)
        TKS_SYNTAX(scanner, start, "'max_tokens' works only on rules, not on terminals");
    if (!terminal && attributes.name.length) {
        body = use_terminal(lark, start, body);
        lark->uses.items[lark->uses.count - 1].attributes = attributes;
    }
    lark->in_parametric_rule = false;
    scanner->current = NULL;
    definition->body = how == EXTEND ? tks_node_or(scanner->tree, definition->body, body) : body;
}

static void import_one(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_bytes name = read_name(scanner);
    tks_node *terminal = tks_lark_common(scanner, name, start);
    if (tks_eat_spaced(scanner, "->"))
        name = read_name(scanner);
    tks_definition *definition = tks_definition_of(scanner, name, start);
    bool again =
        definition->body && definition->body->has_expr && definition->body->expr == terminal->expr;
    define(scanner, name, start, again ? OVERRIDE : ANEW)->body = terminal;
    definition->is_implied = true;
}

TKS_NOINLINE static void read_import(tks_scanner *scanner) {
    tks_skip(scanner);
    size_t start = scanner->at;
    if (!at_name(scanner) || !tks_bytes_is(read_name(scanner), "common"))
        TKS_REFUSE(scanner, start, "%%import is supported only from common");
    if (tks_eat(scanner, ".")) {
        import_one(scanner);
        return;
    }
    tks_expect_spaced(scanner, "(");
    do {
        tks_skip_space(scanner, true);
        import_one(scanner);
        tks_skip_space(scanner, true);
    } while (tks_eat(scanner, ","));
    tks_expect(scanner, ")");
}

static void read_statement(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    size_t start = scanner->at;
    if (tks_eat(scanner, "%ignore")) {
        lark->in_terminal = true;
        TKS_PUSH(scanner->scope, lark->ignored,
                 (tks_definition){.body = tks_read_choice(scanner), .offset = start});
    } else if (tks_eat(scanner, "%import")) {
        read_import(scanner);
    } else if (tks_eat(scanner, "%llguidance")) {
        tks_lark_read_options(lark, start);
    } else if (tks_eat(scanner, "%override")) {
        read_definition(lark, OVERRIDE);
    } else if (tks_eat(scanner, "%extend")) {
        read_definition(lark, EXTEND);
    } else if (tks_peek(scanner, 0) == '%') {
        refuse_directive(scanner);
    } else {
        read_definition(lark, ANEW);
    }
    tks_skip(scanner);
    if (!tks_at_line_end(scanner) && !(lark->is_nested && tks_peek(scanner, 0) == '}'))
        tks_fail_expected(scanner, "the end of the line");
}

static void attach_definitions(tks_scanner *scanner, bool terminals) {
    for (uint32_t i = 0; i < scanner->definitions.count; i++)
        if (names_terminal(scanner->definitions.items[i]->name) == terminals)
            tks_definition_attach(scanner, scanner->definitions.items[i]);
}

TKS_NOINLINE static tks_node *whole_grammar(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    tks_tree *tree = scanner->tree;
    attach_definitions(scanner, true);
    tks_lark_attach_uses(lark);
    tks_lark_check_arguments(lark);
    attach_definitions(scanner, false);
    tks_lark_attach_calls(lark);
    const tks_definition *start = tks_check_definitions(scanner, "start");
    tks_node *parts[] = {lark->before, start->rule, lark->after};
    tks_node *root = tks_node_of(tree, TKS_NODE_SEQUENCE, parts, 3);
    tks_warn_of_touching(scanner, root);
    tree->as_written = root;
    if (!lark->needs_context)
        return root;
    tks_text_filter filter = TKS_NO_FILTER;
    filter.source = scanner->source;
    root = tks_apply_context(tree, root, &filter);
    if (!root->is[TKS_FINISHES])
        tks_fail_no_text(scanner, start);
    return root;
}

static tks_node *read_grammar(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    scanner->read_alternative = read_alternative;
    tks_skip_space(scanner, true);
    while (!tks_at_end(scanner) && !(lark->is_nested && tks_peek(scanner, 0) == '}')) {
        read_statement(lark);
        tks_skip_space(scanner, true);
    }
    size_t end = scanner->at;
    read_instances(lark);
    scanner->at = end;
    return whole_grammar(lark);
}

/* Whether a line starts with the directive by which a grammar says that it is for llguidance. */
static bool is_for_llguidance(tks_scanner ahead) {
    for (tks_skip_space(&ahead, true); !tks_at_end(&ahead); tks_skip_space(&ahead, true)) {
        if (tks_eat(&ahead, "%llguidance"))
            return true;
        const char *end =
            memchr(ahead.source.data + ahead.at, '\n', ahead.source.length - ahead.at);
        ahead.at = end ? (size_t)(end - ahead.source.data) : ahead.source.length;
    }
    return false;
}

tks_node *tks_lark_read(tks_tree *tree, tks_bytes source) {
    tks_lark lark = {.scanner = tks_scanner_of(tree, source, true)};
    lark.regex_flags = is_for_llguidance(lark.scanner) ? TKS_REGEX_RUST : 0;
    lark.ignores_first = !lark.regex_flags;
    return read_grammar(&lark);
}
