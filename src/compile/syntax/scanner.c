/* The small parts of a grammar's source: spaces, numbers, literals, repeats and tokens. */
#include "compile/syntax/scanner.h"

#include "base/utf8.h"
#include "compile/tree/tokens.h"

tks_scanner tks_scanner_of(tks_tree *tree, tks_bytes source, bool lark) {
    tks_scanner scanner = {.tree = tree,
                           .scope = tree->scope,
                           .source = source,
                           .at = tks_utf8_bom_length(source),
                           .lark = lark};
    tks_spend(tree->scope, source.length);
    size_t valid = tks_utf8_valid_length(source);
    if (tks_looks_like_utf16(source))
        TKS_SYNTAX(&scanner, 0, "the grammar " TKS_SAVE_AS_UTF8);
    if (valid < source.length)
        TKS_SYNTAX(&scanner, valid, "the grammar is not valid UTF-8");
    return scanner;
}

bool tks_eat(tks_scanner *scanner, const char *text) {
    size_t length = 0;
    for (; text[length]; length++)
        if (tks_peek(scanner, length) != text[length])
            return false;
    scanner->at += length;
    return true;
}

void tks_fail_expected(tks_scanner *scanner, const char *what) {
    uint32_t found;
    if (tks_at_line_end(scanner))
        TKS_SYNTAX(scanner, scanner->at, "expected %s, but the %s ends", what,
                   tks_at_end(scanner) ? "grammar" : "line");
    size_t length = tks_utf8_decode(scanner->source, scanner->at, &found);
    if (found < ' ' || found == 0x7F)
        TKS_SYNTAX(scanner, scanner->at, "expected %s, but found U+%04X", what, found);
    TKS_SYNTAX(scanner, scanner->at, "expected %s, but found '%.*s'", what, (int)length,
               scanner->source.data + scanner->at);
}

void tks_expect(tks_scanner *scanner, const char *text) {
    if (!tks_eat(scanner, text))
        tks_fail_expected(scanner, tks_format(scanner->scope, "'%s'", text).data);
}

void tks_skip_space(tks_scanner *scanner, bool lines) {
    while (!tks_at_end(scanner)) {
        char byte = tks_peek(scanner, 0);
        if (byte == ' ' || byte == '\t' || (lines && tks_at_line_end(scanner)))
            scanner->at++;
        else if (byte == '#' || (scanner->lark && tks_eat(scanner, "//")))
            while (!tks_at_line_end(scanner))
                scanner->at++;
        else if (!scanner->lark || !(tks_eat(scanner, "\\\n") || tks_eat(scanner, "\\\r\n")))
            return;
    }
}

bool tks_eat_spaced(tks_scanner *scanner, const char *text) {
    tks_skip(scanner);
    bool found = tks_eat(scanner, text);
    tks_skip(scanner);
    return found;
}

void tks_expect_spaced(tks_scanner *scanner, const char *text) {
    if (!tks_eat_spaced(scanner, text))
        tks_expect(scanner, text);
}

uint32_t tks_read_number(tks_scanner *scanner) {
    uint64_t number;
    size_t digits = tks_read_digits(scanner->source, scanner->at, 10, SIZE_MAX, &number);
    if (!digits)
        tks_fail_expected(scanner, "a number");
    if (number > INT32_MAX)
        tks_fail_at(scanner->scope, TKS_ERROR_LIMIT, scanner->source, scanner->at,
                    "a number is past the limit on counts (%d)", INT32_MAX);
    scanner->at += digits;
    return (uint32_t)number;
}

/* ---- Literals ---- */

static uint32_t read_hex(tks_scanner *scanner, size_t digits) {
    size_t start = scanner->at;
    uint64_t value;
    scanner->at += tks_read_digits(scanner->source, start, 16, digits, &value);
    if (scanner->at - start < digits)
        tks_fail_expected(scanner, "a hexadecimal digit");
    if (value > TKS_LAST_CODE_POINT)
        TKS_SYNTAX(scanner, start - 2, "the escape is past U+10FFFF");
    return (uint32_t)value;
}

static uint32_t read_utf16(tks_scanner *scanner) {
    uint32_t high = read_hex(scanner, 4);
    size_t after = scanner->at;
    if (high >> 10 == 0xD800 >> 10 && tks_eat(scanner, "\\u")) {
        uint32_t low = read_hex(scanner, 4);
        if (low >> 10 == 0xDC00 >> 10)
            return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
    }
    scanner->at = after;
    return high;
}

static uint32_t read_escape(tks_scanner *scanner) {
    if (tks_eat(scanner, "x"))
        return read_hex(scanner, 2);
    if (tks_eat(scanner, "u"))
        return read_utf16(scanner);
    if (tks_eat(scanner, "U"))
        return read_hex(scanner, 8);
    const char *letters = scanner->lark ? "nrtfb" : "nrtfbave0";
    char byte = tks_peek(scanner, 0);
    const char *control = byte ? strchr(letters, byte) : NULL;
    const char *marks = scanner->lark ? "\"\\/" : "\"\\/'?^$.*+()[]{}|-";
    if (control || (byte && strchr(marks, byte))) {
        scanner->at++;
        return (uint8_t)(control ? "\n\r\t\f\b\a\v\x1B"[control - letters] : byte);
    }
    if (!scanner->lark) /* Lark keeps the backslash */
        tks_fail_expected(scanner, "a known escape after the backslash");
    return '\\';
}

uint32_t tks_read_char(tks_scanner *scanner) {
    uint32_t code_point = tks_utf8_next(scanner->source, &scanner->at);
    return code_point == '\\' ? read_escape(scanner) : code_point;
}

tks_bytes tks_read_string(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_text text = {0};
    tks_expect(scanner, "\"");
    while (!tks_eat(scanner, "\"")) {
        size_t place = scanner->at;
        if (scanner->lark ? tks_at_line_end(scanner) : tks_at_end(scanner))
            TKS_SYNTAX(scanner, start, "the string is never closed");
        if (tks_peek(scanner, 0) == '\r' && tks_peek(scanner, 1) == '\n')
            scanner->at++;
        uint32_t code_point = tks_read_char(scanner);
        if (code_point >= 0xD800 && code_point <= 0xDFFF)
            TKS_SYNTAX(scanner, place, "the escape is half of a surrogate pair");
        tks_text_add_char(scanner->scope, &text, code_point);
    }
    return tks_text_bytes(text);
}

/* ---- Repeats, sequences and choices ---- */

static void read_counts_in_braces(tks_scanner *scanner, uint32_t *min, uint32_t *max) {
    tks_skip_space(scanner, true);
    *min = *max = tks_peek(scanner, 0) == ',' ? 0 : tks_read_number(scanner);
    tks_skip_space(scanner, true);
    if (tks_eat(scanner, ",")) {
        tks_skip_space(scanner, true);
        *max = tks_peek(scanner, 0) == '}' ? TKS_UNBOUNDED : tks_read_number(scanner);
        tks_skip_space(scanner, true);
    }
    tks_expect(scanner, "}");
}

static bool eat_tilde_before_count(tks_scanner *scanner) {
    size_t start = scanner->at;
    if (scanner->lark && tks_eat_spaced(scanner, "~") && tks_is_digit(tks_peek(scanner, 0)))
        return true;
    scanner->at = start;
    return false;
}

/* The node with each `?`, `*`, `+`, `{n,m}` or in Lark `~n..m` that comes next. */
static tks_node *with_repeats(tks_scanner *scanner, tks_node *node) {
    for (;;) {
        tks_skip(scanner);
        size_t start = scanner->at;
        uint32_t min = 0;
        uint32_t max = TKS_UNBOUNDED;
        if (tks_eat(scanner, "?")) {
            max = 1;
        } else if (tks_eat(scanner, "+")) {
            min = 1;
        } else if (tks_eat(scanner, "{")) {
            read_counts_in_braces(scanner, &min, &max);
        } else if (eat_tilde_before_count(scanner)) {
            min = tks_read_number(scanner);
            max = tks_eat_spaced(scanner, "..") ? tks_read_number(scanner) : min;
        } else if (!tks_eat(scanner, "*")) {
            return node;
        }
        if (min > max)
            TKS_SYNTAX(scanner, start, "the repeat's minimum %u is above its maximum %u", min, max);
        node = tks_node_repeat(scanner->tree, node, min, max);
    }
}

tks_node *tks_read_sequence(tks_scanner *scanner, tks_node_reader *read_item) {
    tks_nodes parts = {0};
    tks_skip(scanner);
    for (tks_node *node; (node = read_item(scanner));)
        TKS_PUSH(scanner->scope, parts, with_repeats(scanner, node));
    return tks_node_sequence(scanner->tree, parts);
}

/* In Lark, a line that starts with a bar goes on with the rule before it. */
tks_node *tks_read_choice(tks_scanner *scanner) {
    tks_nodes alternatives = {0};
    size_t end;
    do {
        TKS_PUSH(scanner->scope, alternatives, scanner->read_alternative(scanner));
        tks_skip(scanner);
        end = scanner->at;
        tks_skip_space(scanner, true);
    } while (tks_eat(scanner, "|"));
    scanner->at = end;
    return tks_node_choice(scanner->tree, alternatives);
}

tks_node *tks_read_group(tks_scanner *scanner, const char *closing) {
    tks_nest(scanner);
    tks_node *node = tks_read_choice(scanner);
    tks_expect(scanner, closing);
    scanner->depth--;
    return node;
}

/* ---- Tokens ---- */

uint32_t tks_read_token_id(tks_scanner *scanner) {
    size_t start = scanner->at;
    uint32_t token = tks_read_number(scanner);
    uint32_t usable = scanner->tree->builder->vocab->usable;
    if (token >= usable)
        TKS_SYNTAX(scanner, start, "token %u is outside the vocabulary of %u tokens", token,
                   usable);
    return token;
}

static void read_token_range(tks_scanner *scanner, tks_words *tokens) {
    tks_skip_space(scanner, false);
    size_t start = scanner->at;
    uint32_t first = tks_read_token_id(scanner);
    uint32_t last = tks_eat(scanner, "-") ? tks_read_token_id(scanner) : first;
    if (first > last)
        TKS_SYNTAX(scanner, start, "the token range runs backwards");
    for (uint32_t token = first; token <= last; token++)
        TKS_PUSH(scanner->scope, *tokens, token);
}

tks_node *tks_read_tokens(tks_scanner *scanner, bool outside) {
    size_t start = scanner->at;
    tks_words tokens = {0};
    if (tks_eat(scanner, "<[*]>"))
        return tks_node_tokens(scanner->tree, &tokens, !outside);
    if (tks_eat(scanner, "<[")) {
        outside ^= tks_eat(scanner, "^");
        do
            read_token_range(scanner, &tokens);
        while (tks_eat(scanner, ","));
        tks_expect(scanner, "]>");
        return tks_node_tokens(scanner->tree, &tokens, outside);
    }
    tks_expect(scanner, "<");
    for (; !tks_eat(scanner, ">"); scanner->at++)
        if (tks_at_line_end(scanner))
            TKS_SYNTAX(scanner, start, "the token's name is never closed with '>'");
    tks_bytes name = tks_read_since(scanner, start);
    TKS_PUSH(scanner->scope, tokens, tks_token_named(scanner->tree, name));
    if (tokens.items[0] == TKS_NO_TOKEN)
        TKS_SYNTAX(scanner, start, "the vocabulary has no token %.*s", TKS_SHOW(name));
    return tks_node_tokens(scanner->tree, &tokens, outside);
}

/* ---- Sources inside the source ---- */

tks_bytes tks_read_json_object(tks_scanner *scanner) {
    tks_skip_space(scanner, true);
    size_t start = scanner->at;
    tks_expect(scanner, "{");
    bool in_string = false;
    for (size_t depth = 1; depth; scanner->at++) {
        if (in_string && tks_peek(scanner, 0) == '\\')
            scanner->at++;
        else if (tks_peek(scanner, 0) == '"')
            in_string = !in_string;
        else if (!in_string)
            depth = depth + (tks_peek(scanner, 0) == '{') - (tks_peek(scanner, 0) == '}');
        if (tks_at_end(scanner))
            TKS_SYNTAX(scanner, start, "the JSON object is never closed");
    }
    return tks_read_since(scanner, start);
}

static void place_in_part(tks_scope *scope, const tks_fault_context *context) {
    tks_error inner = *scope->error;
    tks_error_wrap(scope->error, "%s", (const char *)context->argument);
    memcpy(scope->error->pointer, inner.pointer, sizeof inner.pointer);
    tks_error_locate(scope->error, context->source.text, context->offset);
}

void tks_begin_part(tks_scanner *scanner, size_t offset, const char *part) {
    tks_fault_context context = {place_in_part, part, {.text = scanner->source}, offset};
    TKS_PUSH(scanner->scope, scanner->tree->fault_contexts, context);
}

tks_node *tks_regex_node(tks_scanner *scanner, size_t offset, tks_bytes pattern, unsigned flags) {
    tks_tree *tree = scanner->tree;
    tks_begin_part(scanner, offset, "in a regex");
    tks_expr expr = tks_expr_parse(tree->exprs, pattern, flags);
    tks_node *node = (flags & TKS_REGEX_LARK ? tks_node_regex : tks_node_spelled_regex)(tree, expr);
    tks_end_part(tree);
    return node;
}

tks_node *tks_substrings_node(tks_scanner *scanner, size_t offset, tks_bytes_vec chunks) {
    tks_tree *tree = scanner->tree;
    tks_begin_part(scanner, offset, "in the substrings of a text");
    tks_node *node =
        tks_node_pattern(tree, tks_expr_substrings(tree->exprs, chunks.items, chunks.count));
    tks_end_part(tree);
    return node;
}
