/* Texts in a scope's arena, lists of them, and classes of ASCII bytes. */
#ifndef TKS_BASE_TEXT_H
#define TKS_BASE_TEXT_H

#include "base/bits.h"
#include "base/bytes.h"
#include "base/scope.h"
#include "base/spelling.h"

typedef TKS_VEC(tks_bytes) tks_bytes_vec;

static inline bool tks_is_digit(int byte) {
    return byte >= '0' && byte <= '9';
}

static inline bool tks_is_letter(int byte) {
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool tks_is_alphanumeric(int byte) {
    return tks_is_digit(byte) || tks_is_letter(byte);
}

static inline bool tks_bytes_contain(tks_bytes text, tks_bytes part) {
    for (size_t at = 0; at + part.length <= text.length; at++)
        if (!part.length ||
            (text.data[at] == *part.data && !memcmp(text.data + at, part.data, part.length)))
            return true;
    return false;
}

static inline tks_bytes tks_bytes_from(tks_bytes text, size_t start) {
    return (tks_bytes){text.data + start, text.length - start};
}

/* Without JSON's whitespace at its end. */
static inline tks_bytes tks_trim_end(tks_bytes text) {
    while (text.length && tks_is_json_space((uint8_t)text.data[text.length - 1]))
        text.length--;
    return text;
}

static inline tks_bytes tks_text_bytes(tks_text text) {
    return (tks_bytes){text.count ? text.items : "", text.count};
}

static inline void tks_text_add(tks_scope *scope, tks_text *text, const char *string) {
    tks_text_append(scope, text, string, strlen(string));
}

static inline void tks_text_add_char(tks_scope *scope, tks_text *text, uint32_t code_point) {
    uint8_t bytes[4];
    tks_text_append(scope, text, bytes, tks_spell_utf8(code_point, bytes));
}

/* The results of these two end in NUL. */
static inline tks_bytes tks_join_texts(tks_scope *scope, tks_bytes first, tks_bytes second) {
    char *text = TKS_NEW(scope, char, first.length + second.length + 1);
    if (first.length)
        memcpy(text, first.data, first.length);
    if (second.length)
        memcpy(text + first.length, second.data, second.length);
    return (tks_bytes){text, first.length + second.length};
}

static inline tks_bytes tks_copy_text(tks_scope *scope, tks_bytes text) {
    return tks_join_texts(scope, text, (tks_bytes){0});
}

/* Adds a copy, unless the list has an equal text. */
static inline void tks_add_distinct(tks_scope *scope, tks_bytes_vec *list, tks_bytes text) {
    tks_spend(scope, list->count);
    for (uint32_t i = 0; i < list->count; i++)
        if (tks_bytes_equal(list->items[i], text))
            return;
    TKS_PUSH(scope, *list, tks_copy_text(scope, text));
}

#endif
