/* UTF-8, strictly: no overlong form, no surrogate, nothing past U+10FFFF. */
#ifndef TKS_BASE_UTF8_H
#define TKS_BASE_UTF8_H

#include "base/spelling.h"
#include <toksieve/toksieve.h>

#define TKS_LAST_CODE_POINT 0x10FFFFU

static inline bool tks_utf8_continues(uint8_t byte) {
    return (byte & 0xC0) == 0x80;
}

/* Reads the code point at `at`. Returns its length, or 0 if it is malformed or cut short. */
size_t tks_utf8_decode(tks_bytes text, size_t at, uint32_t *code_point);

/* Steps over the code point at `*at`, in a text that is known to be valid. */
static inline uint32_t tks_utf8_next(tks_bytes text, size_t *at) {
    uint32_t code_point = (uint8_t)text.data[*at];
    *at += code_point < 0x80 ? 1 : tks_utf8_decode(text, *at, &code_point);
    return code_point;
}

/* The offset of the first malformed byte, or the length if there is none. */
size_t tks_utf8_valid_length(tks_bytes text);

/* The code points that start in `text`. */
size_t tks_utf8_count(tks_bytes text);

/* 3 if the text starts with a byte-order mark, else 0. */
size_t tks_utf8_bom_length(tks_bytes text);

/* Whether the text starts with a byte-order mark of UTF-16, or of little-endian UTF-32. */
bool tks_has_utf16_mark(tks_bytes text);

/* The same, or it starts as ASCII does in UTF-16: for texts that cannot have a NUL there. */
bool tks_looks_like_utf16(tks_bytes text);

#define TKS_SAVE_AS_UTF8 "is UTF-16; save it as UTF-8"

/* Replaces each malformed byte with '?', as after cutting a message short. */
void tks_utf8_scrub(char *text);

#endif
