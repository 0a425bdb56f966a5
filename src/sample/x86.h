/* The operations of vector.h that AVX2 and AVX-512 spell alike but for the width. The including
 * file defines X86(name) as the intrinsic of that name, and X86_BITS as its integer vector. */
#ifndef TKS_SAMPLE_X86_H
#define TKS_SAMPLE_X86_H

#include "sample/vector.h"
#include <immintrin.h>

INLINE floats larger(floats next, floats best) {
    return X86(max_ps)(next, best);
}

INLINE ints larger_ints(ints a, ints b) {
    return (ints)X86(max_epi32)((X86_BITS)a, (X86_BITS)b);
}

INLINE shorts larger_shorts(shorts a, shorts b) {
    return (shorts)X86(max_epi16)((X86_BITS)a, (X86_BITS)b);
}

INLINE shorts smaller_shorts(shorts a, shorts b) {
    return (shorts)X86(min_epu16)((X86_BITS)a, (X86_BITS)b);
}

INLINE floats multiply_add(floats a, floats b, floats c) {
    return X86(fmadd_ps)(a, b, c);
}

INLINE uints to_integers(floats values) {
    return (uints)X86(cvttps_epi32)(values);
}

INLINE uints to_negative_integers(floats values) {
    return to_integers(values);
}

INLINE longs add_products(longs sums, uints a, uints b) {
    return sums + (longs)X86(mul_epu32)((X86_BITS)a, (X86_BITS)b) +
           (longs)X86(mul_epu32)((X86_BITS)((longs)a >> 32), (X86_BITS)((longs)b >> 32));
}

INLINE uints shift_right(uints values, uints counts) {
    return (uints)X86(srlv_epi32)((X86_BITS)values, (X86_BITS)counts);
}

/* Each of the two shifts gives the low bits for some octaves, and a subset for the others. */
INLINE uints low_weight_bits(uints mantissas, uints octaves) {
    return shift_right(mantissas << 15, octaves + 8) | shift_right(mantissas, octaves - 7);
}

/* Signed 16-bit lanes: slopes * rests >> 16, plus a coefficient. */
INLINE shorts horner_step(shorts slopes, shorts rests, int coefficient) {
    return (shorts)X86(mulhi_epi16)((X86_BITS)slopes, (X86_BITS)rests) + (uint16_t)coefficient;
}

/* The polynomial needs only 16 bits, so one vector holds the rests of both. */
INLINE void mantissas_of(const uints distances[2], uints mantissas[2]) {
    shorts rests = (shorts)((distances[0] & 0xFFFF) | distances[1] << 16);
    shorts slopes = (shorts){0} + (uint16_t)TKS_POWER_C3;
    slopes = horner_step(slopes, rests, TKS_POWER_C2);
    slopes = horner_step(slopes, rests, TKS_POWER_C1);
    slopes = horner_step(slopes, rests, TKS_POWER_C0);
    X86_BITS first = (X86_BITS)((uints)slopes & 0xFFFF);
    X86_BITS second = (X86_BITS)((uints)slopes >> 16);
    mantissas[0] = 0x80000000U - (uints)X86(madd_epi16)((X86_BITS)distances[0], first);
    mantissas[1] = 0x80000000U - (uints)X86(madd_epi16)((X86_BITS)distances[1], second);
}

INLINE uint32_t words_equal(const uint32_t *mask, uint32_t value) {
    __m256i words = _mm256_loadu_si256((const __m256i *)mask);
    __m256i equal = _mm256_cmpeq_epi32(words, _mm256_set1_epi32((int)value));
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(equal));
}

#endif
