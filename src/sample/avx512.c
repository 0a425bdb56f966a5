/* The vector kernels for x86-64 processors with AVX-512 F and BW, whose mask registers take the
 * bits of a token mask as they are. */
#include "sample/kernels.h"

#ifdef __x86_64__
#define LANES 16
#define TARGET __attribute__((target("avx512f,avx512bw,bmi,bmi2,popcnt")))
#define X86(name) _mm512_##name
#define X86_BITS __m512i
#include "sample/x86.h"

bool tks_avx512_runs_here(void) {
    return tks_avx2_runs_here() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw");
}

/* Intel's first processors with AVX-512 lower their clock for it, which slows the rest of the
 * program. Those since Ice Lake, and all of AMD's, are told apart by VBMI2. */
bool tks_avx512_keeps_clock(void) {
    return __builtin_cpu_supports("avx512vbmi2");
}

INLINE floats load_f16(const uint16_t *codes) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)codes));
}

INLINE floats load_bf16(const uint16_t *codes) {
    __m512i narrow = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)codes));
    return (floats)_mm512_maskz_permutexvar_epi16(0xAAAAAAAA, (__m512i)(lane_numbers() << 16),
                                                  narrow);
}

INLINE uints choose(size_t size, const uint32_t *word, int part, uints allowed, uints forbidden) {
    if (size == 2)
        return (uints)_mm512_mask_mov_epi16((__m512i)forbidden, *word, (__m512i)allowed);
    /* GCC would take the bits through a general register, which costs as much as using them. */
    typedef struct {
        char bytes[2];
    } half_word;
    __mmask16 bits;
    __asm__("kmovw %1, %0" : "=k"(bits) : "m"(((const half_word *)word)[part]));
    return (uints)_mm512_mask_mov_epi32((__m512i)forbidden, bits, (__m512i)allowed);
}

INLINE uint32_t bits_at_most(uints a, uints b) {
    return _mm512_cmple_epu32_mask((__m512i)a, (__m512i)b);
}

INLINE uint32_t bits_reaching(const floats logits[PARTS], floats floor) {
    return _mm512_kunpackw(_mm512_cmp_ps_mask(floor, logits[1], _CMP_LE_OQ),
                           _mm512_cmp_ps_mask(floor, logits[0], _CMP_LE_OQ));
}

INLINE uint32_t store_chosen(uint32_t *to, uints values, uint32_t bits) {
    __m512i lanes = (__m512i)values;
    store(to, (uints)_mm512_mask_compress_epi32(lanes, (__mmask16)bits, lanes));
    return (uint32_t)_mm_popcnt_u32(bits & 0xFFFF);
}

INLINE uints swap_lanes(int distance, uints values) {
    __m512i lanes = (__m512i)values;
    return (uints)(distance == 8   ? _mm512_shuffle_i32x4(lanes, lanes, 0x4E)
                   : distance == 4 ? _mm512_shuffle_i32x4(lanes, lanes, 0xB1)
                   : distance == 2 ? _mm512_shuffle_epi32(lanes, 0x4E)
                                   : _mm512_shuffle_epi32(lanes, 0xB1));
}

INLINE longs widen(int half, uints values) {
    return (longs)_mm512_cvtepu32_epi64(half ? _mm512_extracti64x4_epi64((__m512i)values, 1)
                                             : _mm512_castsi512_si256((__m512i)values));
}

#define KERNELS tks_avx512_kernels
#include "sample/vector_kernels.h"

#endif
