#include "vocab/files/token_encoding.h"

#include "base/text.h"
#include "base/utf8.h"

/* In GPT-2's alphabet a visible Latin-1 character stands for itself, and the other 68 bytes take
 * the code points from U+0100 on, in order. Returns -1 outside the alphabet. */
static int alphabet_byte(uint32_t code_point) {
    if (code_point < 0x100) {
        bool visible =
            (code_point > ' ' && code_point < 0x7F) || (code_point > 0xA0 && code_point != 0xAD);
        return visible ? (int)code_point : -1;
    }
    int rank = (int)code_point - 0x100;
    if (rank <= ' ')
        return rank;
    int byte = 0x7F + rank - (' ' + 1);
    if (byte <= 0xA0)
        return byte;
    return byte == 0xA1 ? 0xAD : -1;
}

static tks_bytes decode_byte_level(tks_scope *scope, tks_bytes text) {
    char *bytes = tks_reserve(scope, text.length, 1);
    size_t length = 0;
    for (size_t at = 0, step; at < text.length; at += step) {
        uint32_t code_point = (uint8_t)text.data[at];
        step = code_point < 0x80 ? 1 : tks_utf8_decode(text, at, &code_point);
        if (!step || alphabet_byte(code_point) < 0)
            return text;
        bytes[length++] = (char)alphabet_byte(code_point);
    }
    return (tks_bytes){bytes, length};
}

/* The byte of a token such as <0x0A>, or -1. */
static int fallback_byte(tks_bytes text) {
    uint64_t byte;
    bool framed = text.length == 6 && memcmp(text.data, "<0x", 3) == 0 && text.data[5] == '>';
    return framed && tks_read_digits(text, 3, 16, 2, &byte) == 2 ? (int)byte : -1;
}

static tks_bytes restore_spaces(tks_scope *scope, tks_bytes text, tks_bytes mark) {
    if (!mark.length || text.length < mark.length || !memchr(text.data, *mark.data, text.length))
        return text;
    char *bytes = tks_reserve(scope, text.length, 1);
    size_t length = 0;
    for (size_t at = 0; at < text.length;) {
        bool is_mark =
            text.data[at] == *mark.data && tks_bytes_start_with(tks_bytes_from(text, at), mark);
        bytes[length++] = (char)(is_mark ? ' ' : text.data[at]);
        at += is_mark ? mark.length : 1;
    }
    return (tks_bytes){bytes, length};
}

tks_bytes tks_decode_token(tks_scope *scope, const tks_token_encoding *encoding, tks_bytes text) {
    int byte = encoding->byte_fallback ? fallback_byte(text) : -1;
    if (byte >= 0)
        return (tks_bytes){tks_clone(scope, &(char){(char)byte}, 1, 1), 1};
    if (encoding->byte_level)
        return decode_byte_level(scope, text);
    return restore_spaces(scope, text, encoding->space_mark);
}

static int digit_value(char digit) {
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (tks_is_digit(digit))
        return digit - '0' + 52;
    if (digit == '+')
        return 62;
    return digit == '/' ? 63 : -1;
}

tks_bytes tks_base64_decode(tks_scope *scope, tks_bytes text) {
    size_t count = text.length;
    while (count && text.data[count - 1] == '=')
        count--;
    if (count % 4 == 1 || text.length < (count + 3) / 4 * 4)
        return (tks_bytes){0};
    char *bytes = tks_reserve(scope, count, 1);
    size_t length = 0;
    uint32_t bits = 0;
    for (size_t at = 0; at < count; at++) {
        int digit = digit_value(text.data[at]);
        if (digit < 0)
            return (tks_bytes){0};
        bits = bits << 6 | (uint32_t)digit;
        if (at % 4)
            bytes[length++] = (char)(bits >> (6 - at % 4 * 2));
    }
    return (tks_bytes){bytes, length};
}
