/* Reading code points from UTF-8 and from JSON's escapes, a byte at a time.
 *
 * The decoder's state is one word, `pending`, which is 0 between code points. It tells which code
 * points a partial character may still become, so a prefix is judged exactly there too. */
#ifndef TKS_BASE_CHARS_H
#define TKS_BASE_CHARS_H

#include "base/portable.h"

/* pending = stage << 28 | units still to come << 24 | the bits so far */
enum {
    TKS_STAGE_UTF8_2 = 2, /* these three equal the sequence's length */
    TKS_STAGE_UTF8_3,
    TKS_STAGE_UTF8_4,
    TKS_STAGE_BACKSLASH,
    TKS_STAGE_HEX,
    TKS_STAGE_PAIR_BACKSLASH, /* after a high surrogate, whose ten bits lead the bits so far */
    TKS_STAGE_PAIR_U,
    TKS_STAGE_PAIR_HEX
};

#define TKS_PENDING(stage, left, bits) ((uint32_t)(stage) << 28 | (uint32_t)(left) << 24 | (bits))
#define TKS_PENDING_BACKSLASH TKS_PENDING(TKS_STAGE_BACKSLASH, 0, 0U)

/* A read gives a code point, a pending word (which is larger than any), or one of these. */
#define TKS_READ_FAULT 0x200000U
#define TKS_READ_QUOTE 0x200001U

TKS_PORTABLE bool tks_is_code_point(uint32_t read) {
    return read < TKS_READ_FAULT;
}

TKS_PORTABLE bool tks_is_pending(uint32_t read) {
    return read > TKS_READ_QUOTE;
}

TKS_PORTABLE uint32_t tks_read_first(uint8_t byte, bool quoted) {
    if (byte < 0x80) {
        if (!quoted)
            return byte;
        return byte == '"'    ? TKS_READ_QUOTE
               : byte == '\\' ? TKS_PENDING_BACKSLASH
               : byte < 0x20  ? TKS_READ_FAULT
                              : byte;
    }
    if (byte < 0xC2 || byte > 0xF4)
        return TKS_READ_FAULT;
    uint32_t length = byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
    return TKS_PENDING(length, length - 1, byte & (0x7FU >> length));
}

TKS_PORTABLE uint32_t tks_read_escape(uint8_t byte) {
    switch (byte) {
    case '"':
    case '\\':
    case '/':
        return byte;
    case 'b':
        return '\b';
    case 'f':
        return '\f';
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 't':
        return '\t';
    case 'u':
        return TKS_PENDING(TKS_STAGE_HEX, 4, 0U);
    default:
        return TKS_READ_FAULT;
    }
}

TKS_PORTABLE uint32_t tks_read_hex(uint32_t stage, uint32_t left, uint32_t bits, uint8_t byte) {
    uint32_t letter = (byte | 0x20U) - 'a';
    uint32_t digit = (uint32_t)byte - '0';
    if (digit > 9 && letter > 5)
        return TKS_READ_FAULT;
    bits = bits << 4 | (digit <= 9 ? digit : letter + 10);
    if (left > 1)
        return TKS_PENDING(stage, left - 1, bits);
    if (stage == TKS_STAGE_PAIR_HEX)
        return 0x10000 + (bits >> 16 << 10 | (bits & 0x3FF));
    return bits >> 10 == 0xD800 >> 10 ? TKS_PENDING(TKS_STAGE_PAIR_BACKSLASH, 0, bits & 0x3FF)
                                      : bits;
}

/* The caller drops a pending word that can become nothing, so no overlong form or broken pair
 * gets as far as its last byte. */
TKS_PORTABLE uint32_t tks_read(uint32_t pending, uint8_t byte, bool quoted) {
    if (!pending)
        return tks_read_first(byte, quoted);
    uint32_t stage = pending >> 28;
    uint32_t left = pending >> 24 & 15;
    uint32_t bits = pending & 0xFFFFFF;
    switch (stage) {
    case TKS_STAGE_BACKSLASH:
        return tks_read_escape(byte);
    case TKS_STAGE_HEX:
    case TKS_STAGE_PAIR_HEX:
        return tks_read_hex(stage, left, bits, byte);
    case TKS_STAGE_PAIR_BACKSLASH:
        return byte == '\\' ? TKS_PENDING(TKS_STAGE_PAIR_U, 0, bits) : TKS_READ_FAULT;
    case TKS_STAGE_PAIR_U:
        return byte == 'u' ? TKS_PENDING(TKS_STAGE_PAIR_HEX, 4, bits) : TKS_READ_FAULT;
    default:
        if ((byte & 0xC0) != 0x80)
            return TKS_READ_FAULT;
        bits = bits << 6 | (byte & 0x3FU);
        return left > 1 ? TKS_PENDING(stage, left - 1, bits) : bits;
    }
}

/* A range of code points, empty when first > last. */
typedef struct tks_span {
    uint32_t first, last;
} tks_span;

TKS_PORTABLE tks_span tks_span_of(uint32_t bits, uint32_t open_bits, uint32_t least,
                                  uint32_t most) {
    uint32_t first = bits << open_bits;
    uint32_t last = first | ((1U << open_bits) - 1);
    tks_span span = {first > least ? first : least, last < most ? last : most};
    return span;
}

/* The code points that `pending` may become. They may include surrogates, which no automaton
 * takes. Only \uXXXX has a second span, for the pairs that it may start. */
TKS_PORTABLE void tks_pending_spans(uint32_t pending, THREAD tks_span spans[2]) {
    uint32_t stage = pending >> 28;
    uint32_t left = pending >> 24 & 15;
    uint32_t bits = pending & 0xFFFFFF;
    spans[1].first = 1;
    spans[1].last = 0;
    if (stage <= TKS_STAGE_UTF8_4) {
        uint32_t least = stage == TKS_STAGE_UTF8_2   ? 0x80
                         : stage == TKS_STAGE_UTF8_3 ? 0x800
                                                     : 0x10000;
        spans[0] = tks_span_of(bits, 6 * left, least, 0x10FFFF);
    } else if (stage == TKS_STAGE_BACKSLASH) {
        spans[0] = tks_span_of(0, 21, 0, 0x10FFFF);
    } else if (stage == TKS_STAGE_HEX) {
        spans[0] = tks_span_of(bits, 4 * left, 0, 0xFFFF);
        tks_span high = tks_span_of(bits, 4 * left, 0xD800, 0xDBFF);
        if (high.first <= high.last) {
            spans[1].first = 0x10000 + ((high.first & 0x3FF) << 10);
            spans[1].last = 0x10000 + ((high.last & 0x3FF) << 10 | 0x3FF);
        }
    } else {
        uint32_t open_bits = stage == TKS_STAGE_PAIR_HEX ? 4 * left : 16;
        uint32_t base = 0x10000 + (bits >> (16 - open_bits) << 10) - 0xDC00;
        tks_span low = tks_span_of(bits & (0xFFFFU >> open_bits), open_bits, 0xDC00, 0xDFFF);
        spans[0].first = base + low.first;
        spans[0].last = base + low.last;
    }
}

/* Whether `pending` may become any code point but a surrogate. */
TKS_PORTABLE bool tks_pending_can_finish(uint32_t pending) {
    tks_span spans[2];
    tks_pending_spans(pending, spans);
    bool only_surrogates = spans[0].first >= 0xD800 && spans[0].last <= 0xDFFF;
    return (spans[0].first <= spans[0].last && !only_surrogates) || spans[1].first <= spans[1].last;
}

#endif
