/* The structure of a pattern: choices, sequences, repeats, groups and inline flags. Captures and
 * laziness do not change which texts match, so they are read and dropped, except for the lazy
 * repeats of a fragment (fragment.h). */
#include "base/utf8.h"
#include "regex/expr/assertion.h"
#include "regex/parse/fragment.h"
#include "regex/parse/scan.h"

static tks_expr parse_choices(tks_pattern_scan *scan, unsigned depth);

static _Noreturn void refuse(const tks_pattern_scan *scan, size_t start, const char *construct) {
    TKS_SCAN_FAIL(scan, TKS_ERROR_UNSUPPORTED, start, "%s is not supported", construct);
}

/* Moves past the next `byte`, or to the end. Returns whether there was one. */
static bool skip_past(tks_pattern_scan *scan, char byte) {
    for (; scan->at < scan->text.length; scan->at++)
        if (tks_scan_take(scan, byte))
            return true;
    return false;
}

static void skip_comments(tks_pattern_scan *scan) {
    for (bool verbose = scan->flags & TKS_REGEX_VERBOSE;;) {
        size_t start = scan->at;
        if (tks_scan_peek(scan, 0) == '(' && tks_scan_peek(scan, 1) == '?' &&
            tks_scan_peek(scan, 2) == '#') {
            if (!skip_past(scan, ')'))
                TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this comment has no closing ')'");
        } else if (verbose && tks_scan_take(scan, '#')) {
            skip_past(scan, '\n');
        } else if (verbose && tks_scan_sees(scan, 0, " \t\n\v\f\r")) {
            scan->at++;
        } else {
            return;
        }
    }
}

/* Reads {n}, {n,}, {n,m} or Python's {,m}. Any other brace is an ordinary character. */
static bool take_counts(tks_pattern_scan *scan, uint32_t *min, uint32_t *max) {
    size_t start = scan->at;
    if (!tks_is_digit(tks_scan_peek(scan, tks_scan_peek(scan, 1) == ',' ? 2 : 1)))
        return false;
    scan->at++;
    uint64_t least;
    tks_scan_digits(scan, 10, SIZE_MAX, &least);
    uint64_t most = least;
    bool endless = tks_scan_take(scan, ',') && !tks_scan_digits(scan, 10, SIZE_MAX, &most);
    if (!tks_scan_take(scan, '}')) {
        scan->at = start;
        return false;
    }
    if (least > TKS_REGEX_MAX_COUNT || most > TKS_REGEX_MAX_COUNT)
        TKS_SCAN_FAIL(scan, TKS_ERROR_LIMIT, start,
                      "this count is past the limit TKS_REGEX_MAX_COUNT (%d)", TKS_REGEX_MAX_COUNT);
    if (least > most && !endless)
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this repeat's minimum is above its maximum");
    *min = (uint32_t)least;
    *max = endless ? TKS_UNBOUNDED : (uint32_t)most;
    return true;
}

static bool take_quantifier(tks_pattern_scan *scan, uint32_t *min, uint32_t *max) {
    int mark = tks_scan_peek(scan, 0);
    if (mark != '*' && mark != '+' && mark != '?')
        return mark == '{' && take_counts(scan, min, max);
    scan->at++;
    *min = mark == '+';
    *max = mark == '?' ? 1 : TKS_UNBOUNDED;
    return true;
}

static void take_flags(tks_pattern_scan *scan) {
    bool on = true;
    for (; !tks_scan_sees(scan, 0, ":)") && tks_scan_peek(scan, 0) >= 0; scan->at++) {
        int letter = tks_scan_peek(scan, 0);
        unsigned flag = letter == 'i'   ? TKS_REGEX_IGNORE_CASE
                        : letter == 's' ? TKS_REGEX_DOT_ALL
                        : letter == 'm' ? TKS_REGEX_MULTILINE
                        : letter == 'x' ? TKS_REGEX_VERBOSE
                                        : 0;
        if (letter == '-' && on)
            on = false;
        else if (flag)
            scan->flags = on ? scan->flags | flag : scan->flags & ~flag;
        else if (tks_scan_sees(scan, 0, "aJLnU") || (letter == 'u' && !on))
            TKS_SCAN_FAIL(scan, TKS_ERROR_UNSUPPORTED, scan->at,
                          "the inline flag '%c' is not supported", letter);
        else if (letter != 'u')
            TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, scan->at, "unknown kind of group or inline flag");
    }
}

static void take_group_name(tks_pattern_scan *scan) {
    size_t start = scan->at;
    bool starts_with_digit = tks_is_digit(tks_scan_peek(scan, 0));
    while (tks_scan_peek(scan, 0) >= 0x80 || tks_is_alphanumeric(tks_scan_peek(scan, 0)) ||
           tks_scan_sees(scan, 0, "_$"))
        scan->at++;
    if (scan->at == start || starts_with_digit || !tks_scan_take(scan, '>'))
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start,
                      "a group's name must be an identifier followed by '>'");
}

typedef enum group_kind { PLAIN_GROUP, FLAGS_ONLY, LOOKAHEAD, LOOKBEHIND } group_kind;

/* Reads what follows "(?", but for a lookaround's '=' or '!'. */
static group_kind take_group_kind(tks_pattern_scan *scan, size_t start) {
    bool python = tks_scan_peek(scan, 0) == 'P';
    if (tks_scan_sees(scan, 0, "=!"))
        return LOOKAHEAD;
    if (tks_scan_peek(scan, python) == '<') {
        scan->at += 1U + python;
        if (!python && tks_scan_sees(scan, 0, "=!"))
            return LOOKBEHIND;
        take_group_name(scan);
        return PLAIN_GROUP;
    }
    if (python && tks_scan_peek(scan, 1) == '=')
        refuse(scan, start, "a back-reference");
    if (tks_scan_sees(scan, 0, "R&0123456789") || (python && tks_scan_peek(scan, 1) == '>'))
        refuse(scan, start, "recursion");
    if (tks_scan_take(scan, '>'))
        refuse(scan, start, "an atomic group");
    if (tks_scan_take(scan, '('))
        refuse(scan, start, "a conditional group");
    if (tks_scan_take(scan, '|'))
        refuse(scan, start, "a branch reset group");
    size_t first_flag = scan->at;
    take_flags(scan);
    if (scan->at == first_flag && tks_scan_peek(scan, 0) == ')')
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this group has neither a kind nor flags");
    return !tks_scan_take(scan, ':') && tks_scan_take(scan, ')') ? FLAGS_ONLY : PLAIN_GROUP;
}

/* Flags on their own last to the end of the group around them. */
static tks_expr parse_group(tks_pattern_scan *scan, unsigned depth) {
    size_t start = scan->at++;
    unsigned outer_flags = scan->flags;
    tks_scope *scope = scan->exprs->scope;
    if (!tks_may_nest(scope, depth + 1) && !(scan->flags & TKS_REGEX_BUILT_IN))
        TKS_SCAN_FAIL(scan, TKS_ERROR_LIMIT, start, "groups nest" TKS_TOO_DEEP(scope));
    group_kind kind = tks_scan_take(scan, '?') ? take_group_kind(scan, start) : PLAIN_GROUP;
    if (kind == FLAGS_ONLY)
        return TKS_EMPTY_TEXT;
    bool negative = kind != PLAIN_GROUP && scan->text.data[scan->at++] == '!';
    tks_expr body = parse_choices(scan, depth + 1);
    if (!tks_scan_take(scan, ')'))
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this '(' has no closing ')'");
    scan->flags = outer_flags;
    if (kind == PLAIN_GROUP)
        return body;
    if (kind == LOOKBEHIND && tks_expr_at(scan->exprs, body)->flags & TKS_EXPR_LOOKS_AHEAD)
        refuse(scan, start, "a lookbehind that holds a lookahead, '$' or a word boundary");
    return tks_assert_lookaround(scan->exprs, kind == LOOKAHEAD ? TKS_EXPR_AHEAD : TKS_EXPR_BEHIND,
                                 body, negative);
}

static tks_expr parse_escape(tks_pattern_scan *scan) {
    if (!tks_scan_sees(scan, 1, "bBAZz"))
        return tks_scan_chars(scan);
    int letter = tks_scan_peek(scan, 1);
    scan->at += 2;
    if (letter == 'b' || letter == 'B')
        return tks_assert_boundary(scan->exprs, tks_expr_shorthand(scan->exprs, 'w', scan->flags),
                                   letter == 'B');
    return tks_assert_edge(scan->exprs, letter == 'A' ? TKS_EXPR_BEHIND : TKS_EXPR_AHEAD,
                           TKS_NOTHING);
}

static tks_expr line_break(tks_exprs *exprs, bool outside) {
    static const tks_span breaks[] = {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}};
    return tks_expr_chars(exprs, breaks, TKS_COUNT_OF(breaks), outside);
}

static tks_expr parse_atom(tks_pattern_scan *scan, unsigned depth) {
    tks_exprs *exprs = scan->exprs;
    int mark = tks_scan_peek(scan, 0);
    switch (mark) {
    case '(':
        return parse_group(scan, depth);
    case '[':
        return tks_scan_class(scan);
    case '\\':
        return parse_escape(scan);
    case '.':
        scan->at++;
        if (scan->flags & TKS_REGEX_DOT_ALL)
            return TKS_ANY_CHAR;
        return scan->flags & TKS_REGEX_LARK
                   ? tks_expr_chars(exprs, &(tks_span){'\n', '\n'}, 1, true)
                   : line_break(exprs, true);
    case '^':
    case '$':
        scan->at++;
        return tks_assert_edge(exprs, mark == '^' ? TKS_EXPR_BEHIND : TKS_EXPR_AHEAD,
                               scan->flags & TKS_REGEX_MULTILINE ? line_break(exprs, false)
                                                                 : TKS_NOTHING);
    default:
        return tks_scan_chars(scan);
    }
}

static tks_expr parse_sequence(tks_pattern_scan *scan, unsigned depth) {
    tks_exprs *exprs = scan->exprs;
    uint32_t base = exprs->stack.count;
    for (bool may_repeat = false;;) {
        skip_comments(scan);
        size_t start = scan->at;
        int next = tks_scan_peek(scan, 0);
        uint32_t min;
        uint32_t max;
        tks_spend(exprs->scope, 4);
        if (next < 0 || next == '|' || next == ')')
            return tks_expr_pop_sequence(exprs, base, TKS_EMPTY_TEXT);
        if (!take_quantifier(scan, &min, &max)) {
            tks_exprs_push(exprs, parse_atom(scan, depth));
            may_repeat = true;
            continue;
        }
        if (!may_repeat)
            TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this '%c' has nothing to repeat", next);
        bool lazy = tks_scan_take(scan, '?');
        if (!lazy && tks_scan_take(scan, '+'))
            refuse(scan, start, "a possessive quantifier");
        tks_expr body = tks_exprs_pop(exprs);
        tks_exprs_push(exprs,
                       lazy && scan->flags & TKS_REGEX_FRAGMENT && !(scan->flags & TKS_REGEX_RUST)
                           ? tks_fragment_lazy_repeat(exprs, body, min, max)
                           : tks_expr_repeat(exprs, body, min, max));
        may_repeat = false;
    }
}

static tks_expr parse_choices(tks_pattern_scan *scan, unsigned depth) {
    uint32_t base = scan->exprs->stack.count;
    do
        tks_exprs_push(scan->exprs, parse_sequence(scan, depth));
    while (tks_scan_take(scan, '|'));
    return tks_expr_pop_choices(scan->exprs, base);
}

tks_expr tks_expr_parse(tks_exprs *exprs, tks_bytes pattern, unsigned flags) {
    tks_pattern_scan scan = {.exprs = exprs, .text = pattern, .flags = flags};
    size_t valid = tks_utf8_valid_length(pattern);
    if (flags & TKS_REGEX_SOURCE)
        scan.at = tks_utf8_bom_length(pattern);
    if (tks_has_utf16_mark(pattern))
        TKS_SCAN_FAIL(&scan, TKS_ERROR_SYNTAX, 0, "the pattern " TKS_SAVE_AS_UTF8);
    if (valid < pattern.length)
        TKS_SCAN_FAIL(&scan, TKS_ERROR_SYNTAX, valid, "the pattern is not valid UTF-8");
    tks_expr expr = parse_choices(&scan, 0);
    if (scan.at < pattern.length)
        TKS_SCAN_FAIL(&scan, TKS_ERROR_SYNTAX, scan.at, "this ')' has no opening '('");
    return flags & TKS_REGEX_FRAGMENT ? tks_expr_unanchored(exprs, expr, false)
                                      : tks_expr_isolate(exprs, expr, flags & TKS_REGEX_SEARCH);
}

tks_language tks_regex_compile(tks_scope *scope, tks_bytes pattern, unsigned flags) {
    tks_exprs *exprs = tks_exprs_new(scope);
    return tks_expr_language(exprs, tks_expr_parse(exprs, pattern, flags), TKS_ANY_STATES);
}

const char *tks_regex_quote(tks_scope *scope, tks_bytes text) {
    static const char digits[] = "0123456789abcdef";
    char *pattern = TKS_NEW(scope, char, 4 * text.length + 1);
    for (size_t at = 0, length = 0; at < text.length; at++) {
        uint8_t byte = (uint8_t)text.data[at];
        bool plain = byte >= 0x80 || tks_is_alphanumeric(byte);
        char escape[] = {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
        memcpy(pattern + length, plain ? text.data + at : escape, plain ? 1 : 4);
        length += plain ? 1 : 4;
    }
    return pattern;
}
