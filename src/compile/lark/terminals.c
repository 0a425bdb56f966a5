/* Lark's terminals: regexes in its dialect, the `common` library, and directives that hold JSON. */
#include "base/json_reader.h"
#include "base/utf8.h"
#include "compile/lark/lark.h"
#include "compile/schema/schema.h"
#include "regex/expr/assertion.h"
#include "regex/expr/charset.h"
#include "regex/parse/fragment.h"

/* ---- Regexes ---- */

static unsigned read_flags(tks_scanner *scanner) {
    static const char letters[] = "ismxu";
    static const unsigned meanings[] = {TKS_REGEX_IGNORE_CASE, TKS_REGEX_DOT_ALL,
                                        TKS_REGEX_MULTILINE, TKS_REGEX_VERBOSE, 0};
    unsigned flags = 0;
    for (const char *at; (at = memchr(letters, tks_peek(scanner, 0), strlen(letters)));
         scanner->at++)
        flags |= meanings[at - letters];
    if (tks_peek(scanner, 0) == 'l')
        TKS_REFUSE(scanner, scanner->at, "the regex flag 'l' is not supported");
    return flags;
}

static tks_node *regex_part(tks_scanner *scanner, size_t offset, tks_bytes source, unsigned flags) {
    tks_exprs *exprs = scanner->tree->exprs;
    tks_node *node = tks_regex_node(scanner, offset, source, flags | TKS_REGEX_LARK);
    node->part = tks_expr_parse(exprs, source, flags | TKS_REGEX_LARK | TKS_REGEX_FRAGMENT);
    node->traits.needs_context = tks_fragment_needs_context(exprs, node->part);
    return node;
}

tks_node *tks_lark_read_regex(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    size_t start = scanner->at++;
    while (tks_peek(scanner, 0) != '/') {
        tks_eat(scanner, "\\");
        if (tks_at_end(scanner))
            TKS_SYNTAX(scanner, start, "the regex is never closed");
        scanner->at++;
    }
    tks_bytes source = tks_read_since(scanner, start + 1);
    scanner->at++;
    unsigned flags = read_flags(scanner) | lark->regex_flags;
    if (!(flags & TKS_REGEX_VERBOSE) && memchr(source.data, '\n', source.length))
        TKS_SYNTAX(scanner, start, "the regex is not closed on its line, and has no flag x");
    return regex_part(scanner, start, source, flags);
}

#define DECIMAL "([0-9]+\\.[0-9]*|\\.[0-9]+)"
#define EXPONENT "([eE][+-]?[0-9]+)"
#define FLOAT "([0-9]+" EXPONENT "|" DECIMAL EXPONENT "?)"
#define NUMBER "(([0-9]+|" DECIMAL ")" EXPONENT "?)"

tks_node *tks_lark_common(tks_scanner *scanner, tks_bytes name, size_t offset) {
    static const struct {
        char name[18], pattern[104];
    } terminals[] = {
        {"DIGIT", "[0-9]"},
        {"HEXDIGIT", "[0-9A-Fa-f]"},
        {"INT", "[0-9]+"},
        {"SIGNED_INT", "[+-]?[0-9]+"},
        {"DECIMAL", DECIMAL},
        {"_EXP", EXPONENT},
        {"FLOAT", FLOAT},
        {"SIGNED_FLOAT", "[+-]?" FLOAT},
        {"NUMBER", NUMBER},
        {"SIGNED_NUMBER", "[+-]?" NUMBER},
        {"_STRING_INNER", ".*?"},
        {"_STRING_ESC_INNER", ".*?(?<!\\\\)(\\\\\\\\)*?"},
        {"ESCAPED_STRING", "\"([^\"\\\\\\n]|\\\\[^\\n])*\""},
        {"LCASE_LETTER", "[a-z]"},
        {"UCASE_LETTER", "[A-Z]"},
        {"LETTER", "[A-Za-z]"},
        {"WORD", "[A-Za-z]+"},
        {"CNAME", "[A-Za-z_][0-9A-Za-z_]*"},
        {"WS_INLINE", "[\\t ]+"},
        {"WS", "[\\t\\n\\f\\r ]+"},
        {"CR", "\\r"},
        {"LF", "\\n"},
        {"NEWLINE", "(\\r?\\n)+"},
        {"SH_COMMENT", "#[^\\n]*"},
        {"CPP_COMMENT", "//[^\\n]*"},
        {"SQL_COMMENT", "--[^\\n]*"},
        {"C_COMMENT", "/\\*([^*]|\\*+[^*/])*\\*+/"},
    };
    for (size_t i = 0; i < TKS_COUNT_OF(terminals); i++)
        if (tks_bytes_is(name, terminals[i].name))
            return regex_part(scanner, offset, tks_bytes_of(terminals[i].pattern),
                              TKS_REGEX_BUILT_IN);
    TKS_SYNTAX(scanner, offset, "common has no terminal '%.*s'", TKS_SHOW(name));
}

/* ---- JSON after a directive ---- */

static tks_json_source read_json(tks_scanner *scanner, size_t start, const char *part) {
    tks_bytes text = tks_read_json_object(scanner);
    tks_begin_part(scanner, start, part);
    tks_json_source source = tks_json_source_of(scanner->scope, text);
    tks_end_part(scanner->tree);
    return source;
}

tks_node *tks_lark_read_schema(tks_scanner *scanner, size_t start) {
    tks_tree *tree = scanner->tree;
    tks_json_source source = read_json(scanner, start, "in %json");
    tks_begin_part(scanner, start, "in %json");
    uint32_t record = tks_schema_add(tree->builder, &source, source.root, tree->options);
    tks_end_part(tree);
    tks_node *node = tks_node_record(tree, TKS_NODE_RECORD, record);
    node->is_json = record != 0;
    return node;
}

/* Cuts a text into its characters, or else into runs of whitespace, of word characters and of
 * others. */
static tks_bytes_vec chunks_of(tks_scope *scope, tks_bytes text, bool words) {
    tks_charset spaces = {0};
    tks_charset letters = {0};
    tks_unicode_add_property(scope, &spaces, TKS_LITERAL("White_Space"), false);
    tks_unicode_add_property(scope, &letters, TKS_LITERAL("Alphabetic"), false);
    tks_unicode_add_property(scope, &letters, TKS_LITERAL("Number"), false);
    tks_charset_add(scope, &letters, '_', '_');
    tks_charset_tidy(scope, &letters);
    tks_bytes_vec chunks = {0};
    int last_kind = -1;
    for (size_t at = 0, length; at < text.length; at += length) {
        uint32_t code_point;
        length = tks_utf8_decode(text, at, &code_point);
        int kind = tks_charset_has(&spaces, code_point) ? 2 : tks_charset_has(&letters, code_point);
        if (!words || kind != last_kind)
            TKS_PUSH(scope, chunks, (tks_bytes){text.data + at, 0});
        chunks.items[chunks.count - 1].length += length;
        last_kind = kind;
    }
    return chunks;
}

tks_node *tks_lark_read_substrings(tks_scanner *scanner, size_t start) {
    const tks_json *root = read_json(scanner, start, "in %regex").root;
    const tks_json *words = tks_json_get(root, "substring_words");
    const tks_json *text = words ? words : tks_json_get(root, "substring_chars");
    const tks_json *list = tks_json_get(root, "substring_chunks");
    if (root->count != 1 || (!text && !list))
        TKS_SYNTAX(scanner, start,
                   "%%regex takes one of \"substring_chunks\", \"substring_words\" and "
                   "\"substring_chars\"");
    bool well_typed = text ? text->kind == TKS_JSON_STRING : list->kind == TKS_JSON_ARRAY;
    tks_bytes_vec chunks = {0};
    for (uint32_t i = 0; well_typed && !text && i < list->count; i++) {
        well_typed = list->items[i].kind == TKS_JSON_STRING;
        TKS_PUSH(scanner->scope, chunks, tks_json_text(&list->items[i]));
    }
    if (!well_typed)
        TKS_SYNTAX(scanner, start, "in %%regex, \"%.*s\" must be %s",
                   TKS_SHOW(tks_json_key(root->items)), text ? "a string" : "an array of strings");
    if (text)
        chunks = chunks_of(scanner->scope, tks_json_text(text), words != NULL);
    return tks_substrings_node(scanner, start, chunks);
}

void tks_lark_read_options(tks_lark *lark, size_t start) {
    tks_scanner *scanner = &lark->scanner;
    const tks_json *root = read_json(scanner, start, "in %llguidance").root;
    for (uint32_t i = 0; i < root->count; i++) {
        const tks_json *option = &root->items[i];
        tks_bytes name = tks_json_key(option);
        bool boolean = option->kind == TKS_JSON_TRUE || option->kind == TKS_JSON_FALSE;
        if (boolean && tks_bytes_is(name, "ignore_once"))
            lark->ignore_once = option->kind == TKS_JSON_TRUE;
        else if (boolean && tks_bytes_is(name, "allow_initial_skip"))
            lark->ignores_first = option->kind == TKS_JSON_TRUE;
        else if (option->kind != TKS_JSON_FALSE && !tks_bytes_is(name, "no_forcing"))
            TKS_REFUSE(scanner, start, "the %%llguidance option '%.*s' is not supported",
                       TKS_SHOW(name));
    }
}

/* ---- Whole terminals ---- */

static tks_expr join_parts(tks_tree *tree, tks_node *node) {
    tks_spend(tree->scope, 4);
    tks_check_stack(tree->scope);
    if (!node->traits.needs_context)
        return tks_node_expr(tree, node);
    if (node->part || node->kind == TKS_NODE_PATTERN)
        return node->part;
    tks_expr *parts = tks_reserve(tree->scope, node->count, sizeof *parts);
    for (uint32_t i = 0; i < node->count; i++)
        parts[i] = join_parts(tree, node->children[i]);
    return tks_expr_of_parts(tree, node, parts);
}

tks_node *tks_lark_as_matched(tks_lark *lark, tks_node *terminal, size_t offset) {
    enum { LARGE_NAME = 64 };
    tks_tree *tree = lark->scanner.tree;
    if (!terminal->traits.needs_context || !terminal->is[TKS_REGULAR])
        return terminal;
    tks_node_expr(tree, terminal);
    tks_expr joined = join_parts(tree, terminal);
    tks_map_entry *known = tks_map_add(tree->scope, &lark->matched, &joined, sizeof joined);
    if (known->pointer)
        return known->pointer;
    tks_begin_part(&lark->scanner, offset, "in a terminal");
    tks_expr open = tks_fragments_finish(tree->exprs, joined);
    tks_node *node = tks_fragments_look_outside(tree->exprs, joined)
                         ? tks_node_special(tree, TKS_NODE_LOOKAROUND, open)
                         : tks_node_regex(tree, tks_expr_isolate(tree->exprs, open, false));
    tks_end_part(tree);
    node->offset = (uint32_t)offset;
    /* A name that rules out many words is costly to build again beside each neighbour. */
    node->traits.alone |= node->traits.loops && node->traits.size > LARGE_NAME;
    lark->needs_context |= node->kind == TKS_NODE_LOOKAROUND;
    return known->pointer = node;
}
