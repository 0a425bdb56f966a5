/* The vector kernels for any processor, in four lanes. Compilers turn these operators into NEON,
 * WebAssembly SIMD or SSE2. The first two also have instructions that no operator reaches. */
#define LANES 4
#define TARGET
#include "sample/vector.h"

/* Four 16-bit codes, each in the high half of its lane. */
INLINE floats load_bf16(const uint16_t *codes) {
    uint64_t four;
    memcpy(&four, codes, sizeof four);
    shorts low = (shorts)(longs){four, 0};
    return (floats)(shorts){0, low[0], 0, low[1], 0, low[2], 0, low[3]};
}

INLINE uint32_t store_chosen(uint32_t *to, uints values, uint32_t bits) {
    uint32_t count = 0;
    for (int lane = 0; lane < LANES; lane++) {
        to[count] = values[lane];
        count += bits >> lane & 1;
    }
    return count;
}

INLINE uints swap_lanes(int distance, uints values) {
    return distance == 2 ? (uints){values[2], values[3], values[0], values[1]}
                         : (uints){values[1], values[0], values[3], values[2]};
}

INLINE longs widen(int half, uints values) {
    return (longs)(half ? (uints){values[2], 0, values[3], 0}
                        : (uints){values[0], 0, values[1], 0});
}

#ifdef __wasm_simd128__
#include <wasm_simd128.h>

/* All ones in each lane whose bit is clear. A look-up leaves the vector units to the logits. */
INLINE ints forbidden_lanes(uint32_t word, int part) {
#define CLEAR(bits)                                                                                \
    { (bits) % 2 - 1, (bits) / 2 % 2 - 1, (bits) / 4 % 2 - 1, (bits) / 8 - 1 }
#define FOUR(first) CLEAR(first), CLEAR((first) + 1), CLEAR((first) + 2), CLEAR((first) + 3)
    static const ints flags[16] = {FOUR(0), FOUR(4), FOUR(8), FOUR(12)};
    return flags[word >> part * LANES & 15];
}

/* Two vectors of flags as one of 16-bit flags. */
INLINE v128_t narrow(ints first, ints second) {
    return wasm_i16x8_narrow_i32x4(first, second);
}

INLINE uint32_t words_equal(const uint32_t *mask, uint32_t value) {
    return wasm_i16x8_bitmask(narrow(load(mask) == value, load(mask + LANES) == value));
}

INLINE uint32_t bits_at_most(uints a, uints b) {
    return wasm_i32x4_bitmask(a <= b);
}

INLINE uint32_t sixteen_bits_reaching(const floats logits[4], floats floor) {
    v128_t low = narrow(logits[0] >= floor, logits[1] >= floor);
    v128_t high = narrow(logits[2] >= floor, logits[3] >= floor);
    return wasm_i8x16_bitmask(wasm_i8x16_narrow_i16x8(low, high));
}

INLINE uint32_t bits_reaching(const floats logits[PARTS], floats floor) {
    return sixteen_bits_reaching(logits, floor) | sixteen_bits_reaching(logits + 4, floor) << 16;
}

INLINE floats larger(floats next, floats best) {
    return (floats)wasm_f32x4_pmax((v128_t)best, (v128_t)next);
}

/* On x86, an engine takes seven instructions to convert. Adding 2^32 leaves the integer, plus 2^31,
 * in the fraction, in units of 256. */
INLINE uints to_negative_integers(floats values) {
    return (uints)(larger(values, splat_float(-0x1p31F)) + 0x1p32F) << 8;
}

#else

INLINE uints bits_of_part(int part) {
    return (uints){1, 2, 4, 8} << part * LANES;
}

INLINE ints forbidden_lanes(uint32_t word, int part) {
    return (bits_of_part(part) & word) == 0;
}

/* The union of lanes that have no bit in common. */
INLINE uint32_t join_lanes(uints bits);

INLINE uint32_t words_equal(const uint32_t *mask, uint32_t value) {
    return join_lanes(((uints)(load(mask) == value) & bits_of_part(0)) |
                      ((uints)(load(mask + LANES) == value) & bits_of_part(1)));
}

INLINE uint32_t bits_at_most(uints a, uints b) {
    return join_lanes((uints)(a <= b) & bits_of_part(0));
}

INLINE uint32_t bits_reaching(const floats logits[PARTS], floats floor) {
    uints bits = {0};
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++)
        bits |= (uints)(logits[part] >= floor) & bits_of_part(part);
    return join_lanes(bits);
}

/* NEON's instructions for maxima do not pass over a signalling NaN, so this compares. */
INLINE floats larger(floats next, floats best) {
    return (floats)blend(next > best, (uints)next, (uints)best);
}

#endif

INLINE uints choose(size_t size, const uint32_t *word, int part, uints allowed, uints forbidden) {
    if (size == 4)
        return blend(forbidden_lanes(*word, part), forbidden, allowed);
    shorts bits = {1, 2, 4, 8, 16, 32, 64, 128};
    return blend((ints)((bits & (uint16_t)(*word >> part * 8)) == 0), forbidden, allowed);
}

#ifdef __aarch64__
#include <arm_neon.h>

INLINE floats load_f16(const uint16_t *codes) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(codes)));
}

INLINE uint32_t join_lanes(uints bits) {
    return vaddvq_u32(bits);
}

INLINE ints larger_ints(ints a, ints b) {
    return vmaxq_s32(a, b);
}

INLINE shorts larger_shorts(shorts a, shorts b) {
    return (shorts)vmaxq_s16((signed_shorts)a, (signed_shorts)b);
}

INLINE shorts smaller_shorts(shorts a, shorts b) {
    return vminq_u16(a, b);
}

INLINE floats multiply_add(floats a, floats b, floats c) {
    return vfmaq_f32(c, a, b);
}

INLINE uints to_integers(floats values) {
    return vcvtq_u32_f32(vminnmq_f32(values, splat_float(0x1p31F)));
}

INLINE uints to_negative_integers(floats values) {
    return (uints)vcvtq_s32_f32(values);
}

INLINE longs add_products(longs sums, uints a, uints b) {
    return vmlal_high_u32(vmlal_u32(sums, vget_low_u32(a), vget_low_u32(b)), a, b);
}

/* The instruction shifts left by a signed count, of which it reads one byte. */
INLINE uints shift_right(uints values, uints counts) {
    return vshlq_u32(values, -(ints)vminq_u32(counts, splat(32)));
}

INLINE uints low_weight_bits(uints mantissas, uints octaves) {
    return vshlq_u32(mantissas, 7 - (ints)vminq_u32(octaves, splat(39)));
}

/* slopes * rests >> 16, plus a coefficient. The instruction doubles the product. */
INLINE signed_shorts horner_step(signed_shorts slopes, signed_shorts rests, int16_t coefficient) {
    return (vqdmulhq_s16(slopes, rests) >> 1) + coefficient;
}

INLINE void mantissas_of(const uints distances[2], uints mantissas[2]) {
    signed_shorts rests = vuzp1q_s16((signed_shorts)distances[0], (signed_shorts)distances[1]);
    signed_shorts slopes = horner_step(vdupq_n_s16(TKS_POWER_C3), rests, TKS_POWER_C2);
    slopes = horner_step(horner_step(slopes, rests, TKS_POWER_C1), rests, TKS_POWER_C0);
    mantissas[0] = 0x80000000U - (uints)vmull_s16(vget_low_s16(slopes), vget_low_s16(rests));
    mantissas[1] = 0x80000000U - (uints)vmull_high_s16(slopes, rests);
}

#else

/* tks_widen_f16 */
INLINE floats load_f16(const uint16_t *codes) {
    uints high = (uints)load_bf16(codes);
    ints size = (ints)(high >> 16 & 0x7FFF);
    uints normal = (((uints)size << 13) + (112U << 23)) | ((uints)(size >= 0x7C00) & 255U << 23);
    floats subnormal = __builtin_convertvector(size, floats) * 0x1p-24F;
    return (floats)((high & TKS_SIGN_BIT) | blend(size >= 0x0400, normal, (uints)subnormal));
}

INLINE ints larger_ints(ints a, ints b) {
    return (ints)blend(a > b, (uints)a, (uints)b);
}

INLINE shorts larger_shorts(shorts a, shorts b) {
    shorts flags = (shorts)((signed_shorts)a > (signed_shorts)b);
    return (a & flags) | (b & ~flags);
}

INLINE shorts smaller_shorts(shorts a, shorts b) {
    shorts flags = (shorts)(a < b);
    return (a & flags) | (b & ~flags);
}

INLINE floats multiply_add(floats a, floats b, floats c) {
    return a * b + c;
}

INLINE uints to_integers(floats values) {
    floats limit = splat_float(0x1p31F - 128);
    floats limited = (floats)blend(values < limit, (uints)values, (uints)limit);
    return (uints) __builtin_convertvector(limited, ints);
}

#ifndef __wasm_simd128__
INLINE uint32_t join_lanes(uints bits) {
    bits |= swap_lanes(2, bits);
    return (bits | swap_lanes(1, bits))[0];
}

INLINE uints to_negative_integers(floats values) {
    return (uints) __builtin_convertvector(larger(values, splat_float(-0x1p31F)), ints);
}
#endif

INLINE longs add_products(longs sums, uints a, uints b) {
    return sums + widen(0, a) * widen(0, b) + widen(1, a) * widen(1, b);
}

/* SSE2 and WebAssembly cannot shift each lane by its own count. But a float holds 24 bits, and a
 * power of two scales it exactly. A negative count shifts left. */
INLINE uints shift_24_bits(uints values, ints counts) {
    floats power = (floats)((uints)(127 - counts) << 23 & (uints)(counts < 24));
    return (uints) __builtin_convertvector(__builtin_convertvector((ints)values, floats) * power,
                                           ints);
}

INLINE uints shift_right(uints values, uints counts) {
    return shift_24_bits(values >> 8, (ints)counts - 8);
}

INLINE uints low_weight_bits(uints mantissas, uints octaves) {
    ints is_near = (ints)octaves < 15;
    return shift_24_bits(blend(is_near, mantissas & 0xFFFFFF, mantissas >> 8),
                         (ints)octaves - 15 + (is_near & 8));
}

INLINE void mantissas_of(const uints distances[2], uints mantissas[2]) {
    for (int i = 0; i < 2; i++) {
        ints rests = (ints)(distances[i] << 16) >> 16;
        ints slopes = TKS_POWER_C2 + (TKS_POWER_C3 * rests >> 16);
        slopes = TKS_POWER_C1 + (slopes * rests >> 16);
        slopes = TKS_POWER_C0 + (slopes * rests >> 16);
        mantissas[i] = 0x80000000U - (uints)(slopes * rests);
    }
}

#endif

#define KERNELS tks_portable_kernels
#include "sample/vector_kernels.h"
