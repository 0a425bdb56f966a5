/* Reading a pattern's characters, escapes and classes. */
#ifndef TKS_REGEX_PARSE_SCAN_H
#define TKS_REGEX_PARSE_SCAN_H

#include "base/text.h"
#include "regex/expr/store.h"

typedef struct tks_pattern_scan {
    tks_exprs *exprs;
    tks_bytes text; /* valid UTF-8 */
    size_t at;
    unsigned flags;
    tks_charset members, caseless; /* of the class being read; case does not apply to the second */
} tks_pattern_scan;

#define TKS_SCAN_FAIL(scan, status, offset, ...)                                                   \
    tks_fail_at((scan)->exprs->scope, status, (scan)->text, offset, __VA_ARGS__)

/* The byte this far ahead, or -1 past the end. */
static inline int tks_scan_peek(const tks_pattern_scan *scan, size_t ahead) {
    return scan->at + ahead < scan->text.length ? (uint8_t)scan->text.data[scan->at + ahead] : -1;
}

static inline bool tks_scan_take(tks_pattern_scan *scan, char byte) {
    bool found = tks_scan_peek(scan, 0) == byte;
    scan->at += found;
    return found;
}

/* Takes up to `most` digits, and returns their count. The value stops growing past every limit. */
static inline size_t tks_scan_digits(tks_pattern_scan *scan, int base, size_t most,
                                     uint64_t *value) {
    size_t count = tks_read_digits(scan->text, scan->at, base, most, value);
    scan->at += count;
    return count;
}

/* Whether the byte this far ahead is one of `bytes`. */
bool tks_scan_sees(const tks_pattern_scan *scan, size_t ahead, const char *bytes);

/* A character, or an escape that stands for one or for a set of them. */
tks_expr tks_scan_chars(tks_pattern_scan *scan);

/* From the opening bracket to the closing one. */
tks_expr tks_scan_class(tks_pattern_scan *scan);

/* `\d`, `\s`, `\w` or a capital of those, in the dialect that the flags name. */
tks_expr tks_expr_shorthand(tks_exprs *exprs, uint32_t letter, unsigned flags);

#endif
