/* Bitsets of tokens or bytes, laid out as masks are; two searches; and JSON's whitespace. */
#ifndef TKS_BASE_BITS_H
#define TKS_BASE_BITS_H

#include "base/portable.h"

TKS_PORTABLE void tks_bit_set(DEVICE uint32_t *bits, uint32_t index) {
    bits[index >> 5] |= 1U << (index & 31);
}

TKS_PORTABLE void tks_bit_clear(DEVICE uint32_t *bits, uint32_t index) {
    bits[index >> 5] &= ~(1U << (index & 31));
}

TKS_PORTABLE bool tks_bit_test(const DEVICE uint32_t *bits, uint32_t index) {
    return bits[index >> 5] >> (index & 31) & 1;
}

TKS_PORTABLE bool tks_is_listed(const DEVICE int32_t *ids, uint32_t count, int32_t token) {
    bool listed = false;
    for (uint32_t i = 0; i < count; i++)
        listed |= ids[i] == token;
    return listed;
}

/* The index of the last of some rising numbers that is at most `value`, or else 0. */
TKS_PORTABLE uint32_t tks_last_at_most(const DEVICE uint32_t *rising, uint32_t count,
                                       uint32_t value) {
    uint32_t low = 0;
    for (; count > 1; count -= count / 2)
        low += rising[low + count / 2] <= value ? count / 2 : 0;
    return low;
}

TKS_PORTABLE bool tks_is_json_space(uint8_t byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

#endif
