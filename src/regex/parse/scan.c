/* Characters, escapes and classes, as ECMA-262 reads them with the u flag, and with the leniency
 * of its Annex B. What other dialects would read differently is refused, not guessed at. */
#include "regex/parse/scan.h"

#include "base/utf8.h"

/* In place of a code point: the escape stood for a set, and has added it to the class. */
#define A_SET TKS_UNBOUNDED

static const char shorthand_letters[] = "dswDSW";

/* \d, \s and \w in ECMA-262, Python and Rust. Python's `re` goes by str.isdecimal, isspace and
 * isalnum, and Rust's regex by UTS #18. */
static const char *const shorthands[3][3] = {
    {"[0-9]", "[\t-\r \u00A0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF]",
     "[0-9A-Z_a-z]"},
    {"[\\p{Nd}]", "[\\p{Space}\x1C-\x1F]", "[\\p{L}\\p{N}_]"},
    {"[\\p{Nd}]", "[\\p{Space}]", "[\\p{Alpha}\\p{M}\\p{Nd}\\p{Pc}\\p{JoinC}]"}};

tks_expr tks_expr_shorthand(tks_exprs *exprs, uint32_t letter, unsigned flags) {
    size_t dialect = !(flags & TKS_REGEX_LARK) ? 0 : flags & TKS_REGEX_RUST ? 2 : 1;
    size_t which = (size_t)(strchr(shorthand_letters, (int)letter) - shorthand_letters);
    tks_expr *known = &exprs->shorthands[dialect][which];
    if (!*known && letter < 'a') { /* a capital stands for all other characters */
        tks_charset others =
            tks_expr_ranges(exprs, tks_expr_shorthand(exprs, letter | 0x20, flags));
        *known = tks_expr_chars(exprs, others.items, others.count, true);
    } else if (!*known) {
        *known = tks_scan_class(
            &(tks_pattern_scan){.exprs = exprs, .text = tks_bytes_of(shorthands[dialect][which])});
    }
    return *known;
}

bool tks_scan_sees(const tks_pattern_scan *scan, size_t ahead, const char *bytes) {
    int byte = tks_scan_peek(scan, ahead);
    return byte > 0 && strchr(bytes, byte);
}

static uint32_t take_code_point(tks_pattern_scan *scan) {
    return tks_utf8_next(scan->text, &scan->at);
}

/* After \x, \u or \U. Without its digits, the letter stands for itself. */
static uint32_t take_numbered(tks_pattern_scan *scan, uint32_t letter, size_t start) {
    uint64_t value;
    if (letter != 'U' && tks_scan_take(scan, '{')) {
        if (!tks_scan_digits(scan, 16, SIZE_MAX, &value) || value > TKS_LAST_CODE_POINT ||
            !tks_scan_take(scan, '}'))
            TKS_SCAN_FAIL(
                scan, TKS_ERROR_SYNTAX, start,
                "the braces of this escape must hold a hexadecimal code point up to 10FFFF");
        return (uint32_t)value;
    }
    size_t count = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    if (tks_read_digits(scan->text, scan->at, 16, count, &value) < count)
        return letter;
    if (value > TKS_LAST_CODE_POINT)
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this escape is past U+10FFFF");
    size_t end = scan->at += count;
    uint64_t low;
    if (value >> 10 == 0xD800 >> 10 && tks_scan_take(scan, '\\') && tks_scan_take(scan, 'u') &&
        tks_scan_digits(scan, 16, 4, &low) && low >> 10 == 0xDC00 >> 10)
        return 0x10000 + (uint32_t)((value & 0x3FF) << 10 | (low & 0x3FF));
    scan->at = end;
    return (uint32_t)value;
}

/* After \c. Without a letter, the backslash stands for itself. */
static uint32_t take_control(tks_pattern_scan *scan, bool in_class) {
    if (tks_is_letter(tks_scan_peek(scan, 0)) ||
        (in_class && tks_scan_sees(scan, 0, "0123456789_")))
        return take_code_point(scan) % 32;
    scan->at--;
    return '\\';
}

static uint32_t take_property(tks_pattern_scan *scan, bool outside, size_t start) {
    bool braced = tks_scan_take(scan, '{');
    tks_bytes name = {scan->text.data + scan->at, 0};
    while (tks_scan_peek(scan, 0) >= 0 && (braced ? tks_scan_peek(scan, 0) != '}' : !name.length)) {
        take_code_point(scan);
        name.length = (size_t)(scan->text.data + scan->at - name.data);
    }
    if (braced && !tks_scan_take(scan, '}'))
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this property has no closing '}'");
    if (!tks_unicode_add_property(scan->exprs->scope, &scan->members, name, outside))
        TKS_SCAN_FAIL(scan, TKS_ERROR_UNSUPPORTED, start, "unknown Unicode property '%.*s'",
                      TKS_SHOW(name));
    return A_SET;
}

/* After the backslash at `start`. */
static uint32_t take_escape(tks_pattern_scan *scan, size_t start, bool in_class) {
    if (tks_scan_peek(scan, 0) < 0)
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "the pattern ends in a backslash");
    if (tks_scan_sees(scan, 0, shorthand_letters)) {
        tks_expr set = tks_expr_shorthand(scan->exprs, take_code_point(scan), scan->flags);
        TKS_PUSH_ALL(scan->exprs->scope, scan->caseless, tks_expr_ranges(scan->exprs, set));
        return A_SET;
    }
    if (!in_class && (tks_scan_sees(scan, 0, "123456789") ||
                      (tks_scan_sees(scan, 0, "kg") && tks_scan_sees(scan, 1, "<{'"))))
        TKS_SCAN_FAIL(scan, TKS_ERROR_UNSUPPORTED, start, "a back-reference is not supported");
    if (scan->flags & TKS_REGEX_LARK && tks_scan_take(scan, 'a'))
        return '\a';
    if (tks_scan_sees(scan, 0, "aehEGHKNQRX"))
        TKS_SCAN_FAIL(scan, TKS_ERROR_UNSUPPORTED, start,
                      "the escape \\%c is not supported: its meaning differs between dialects",
                      tks_scan_peek(scan, 0));
    uint64_t octal; /* which goes up to \377 */
    if (tks_scan_digits(scan, 8, tks_scan_peek(scan, 0) < '4' ? 3 : 2, &octal))
        return (uint32_t)octal;
    static const char controls[] = "btnvfr"; /* in the order of their codes */
    if (tks_scan_sees(scan, 0, controls))
        return '\b' + (uint32_t)(strchr(controls, (int)take_code_point(scan)) - controls);
    uint32_t letter = take_code_point(scan);
    if (letter == 'x' || letter == 'u' || letter == 'U')
        return take_numbered(scan, letter, start);
    if (letter == 'p' || letter == 'P')
        return take_property(scan, letter == 'P', start);
    return letter == 'c' ? take_control(scan, in_class) : letter;
}

static uint32_t take_member(tks_pattern_scan *scan, bool in_class) {
    size_t start = scan->at;
    return tks_scan_take(scan, '\\') ? take_escape(scan, start, in_class) : take_code_point(scan);
}

static tks_expr finish_set(tks_pattern_scan *scan, bool outside) {
    tks_scope *scope = scan->exprs->scope;
    if (scan->flags & TKS_REGEX_IGNORE_CASE)
        tks_unicode_add_cases(scope, &scan->members);
    TKS_PUSH_ALL(scope, scan->members, scan->caseless);
    tks_expr set = tks_expr_chars(scan->exprs, scan->members.items, scan->members.count, outside);
    scan->members.count = scan->caseless.count = 0;
    return set;
}

tks_expr tks_scan_chars(tks_pattern_scan *scan) {
    if (tks_scan_peek(scan, 0) == '\\' && tks_scan_sees(scan, 1, shorthand_letters)) {
        scan->at++;
        return tks_expr_shorthand(scan->exprs, take_code_point(scan), scan->flags);
    }
    uint32_t code_point = take_member(scan, false);
    return code_point == A_SET ? finish_set(scan, false)
                               : tks_expr_char(scan->exprs, code_point, scan->flags);
}

/* Takes a class such as [:alpha:] if one comes next. Only Rust's dialect has them. */
static bool take_posix_class(tks_pattern_scan *scan) {
    static const struct {
        char name[7], ends[9]; /* of each range */
    } classes[] = {{"alnum", "09AZaz"}, {"alpha", "AZaz"},     {"blank", "\t\t  "},
                   {"digit", "09"},     {"graph", "!~"},       {"lower", "az"},
                   {"print", " ~"},     {"punct", "!/:@[`{~"}, {"space", "\t\r  "},
                   {"upper", "AZ"},     {"word", "09AZ__az"},  {"xdigit", "09AFaf"}};
    if (tks_scan_peek(scan, 0) != '[' || tks_scan_peek(scan, 1) != ':')
        return false;
    size_t end = tks_scan_peek(scan, 2) == '^' ? 3 : 2;
    while (tks_scan_peek(scan, end) >= 'a' && tks_scan_peek(scan, end) <= 'z')
        end++;
    if (end < 4 || tks_scan_peek(scan, end) != ':' || tks_scan_peek(scan, end + 1) != ']')
        return false;
    for (size_t i = 0; scan->flags & TKS_REGEX_LARK && i < TKS_COUNT_OF(classes); i++) {
        if (!tks_bytes_is((tks_bytes){scan->text.data + scan->at + 2, end - 2}, classes[i].name))
            continue;
        for (const char *ends = classes[i].ends; *ends; ends += 2)
            tks_charset_add(scan->exprs->scope, &scan->members, (uint8_t)ends[0], (uint8_t)ends[1]);
        scan->at += end + 2;
        return true;
    }
    TKS_SCAN_FAIL(scan, TKS_ERROR_UNSUPPORTED, scan->at,
                  "a POSIX class is not supported: write a range or \\p{...}");
}

/* How far ahead the next ']' is, or 0 if the text ends or another class opens first. */
static size_t stray_bracket(const tks_pattern_scan *scan) {
    size_t ahead = 1;
    while (tks_scan_peek(scan, ahead) >= 0 && !tks_scan_sees(scan, ahead, "[]"))
        ahead += tks_scan_peek(scan, ahead) == '\\' ? 2 : 1;
    return tks_scan_peek(scan, ahead) == ']' ? ahead : 0;
}

/* Rust and Java combine classes where ECMA-262 and Python see plain members. A schema's pattern has
 * a stated dialect; elsewhere either reading could let in what the author meant to keep out. */
static void refuse_set_operation(const tks_pattern_scan *scan) {
    if (scan->flags & TKS_REGEX_SEARCH)
        return;
    bool combines = tks_scan_sees(scan, 0, "&-~") &&
                    tks_scan_peek(scan, 1) == tks_scan_peek(scan, 0) &&
                    (tks_scan_peek(scan, 2) == '[' ||
                     (tks_scan_peek(scan, 2) == '\\' && tks_scan_sees(scan, 3, "pPdDsSwW")));
    size_t end = tks_scan_peek(scan, 0) == '[' ? stray_bracket(scan) : 0;
    if (end)
        combines = tks_scan_peek(scan, end + 1) == ']' ||
                   (tks_scan_peek(scan, end + 1) == '[' && scan->text.data[scan->at - 1] == '[' &&
                    end > 1 && tks_scan_peek(scan, 1) != '\\');
    if (combines)
        TKS_SCAN_FAIL(scan, TKS_ERROR_UNSUPPORTED, scan->at,
                      "a nested class or set operation is not supported; for the character itself, "
                      "escape it");
}

static void add_member(tks_pattern_scan *scan, uint32_t code_point) {
    if (code_point != A_SET)
        tks_charset_add(scan->exprs->scope, &scan->members, code_point, code_point);
}

static void take_range(tks_pattern_scan *scan) {
    size_t start = scan->at;
    if (take_posix_class(scan))
        return;
    refuse_set_operation(scan);
    uint32_t first = take_member(scan, true);
    if (tks_scan_peek(scan, 0) == '-')
        refuse_set_operation(scan);
    if (tks_scan_peek(scan, 0) != '-' || tks_scan_peek(scan, 1) == ']' ||
        tks_scan_peek(scan, 1) < 0) {
        add_member(scan, first);
        return;
    }
    scan->at++;
    uint32_t last = take_member(scan, true);
    if (first == A_SET || last == A_SET) {
        add_member(scan, first);
        add_member(scan, '-');
        add_member(scan, last);
    } else if (first <= last) {
        tks_charset_add(scan->exprs->scope, &scan->members, first, last);
    } else {
        TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this range of characters runs backwards");
    }
}

tks_expr tks_scan_class(tks_pattern_scan *scan) {
    size_t start = scan->at++;
    bool outside = tks_scan_take(scan, '^');
    /* A first ']' is a member, as in Python's [^]]. ECMA-262 would end the class there, and with
     * the u flag would then refuse the next ']', so no valid pattern changes meaning. */
    if (tks_scan_peek(scan, 0) == ']' && (scan->flags & TKS_REGEX_LARK || stray_bracket(scan)))
        take_range(scan);
    while (!tks_scan_take(scan, ']')) {
        if (tks_scan_peek(scan, 0) < 0)
            TKS_SCAN_FAIL(scan, TKS_ERROR_SYNTAX, start, "this '[' has no closing ']'");
        take_range(scan);
    }
    return finish_set(scan, outside);
}
