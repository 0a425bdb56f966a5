/* The vector kernels for x86-64 processors with AVX2, FMA, F16C and BMI2. */
#include "sample/kernels.h"

#ifdef __x86_64__
#define LANES 8
#define TARGET __attribute__((target("avx2,fma,f16c,bmi,bmi2,popcnt")))
#define X86(name) _mm256_##name
#define X86_BITS __m256i
#include "sample/x86.h"

/* The compiler's runtime also checks that the operating system saves the vector registers. Every
 * processor with these has F16C, which older compilers cannot ask about. */
bool tks_avx2_runs_here(void) {
    __builtin_cpu_init(); /* in case the runtime's constructor has not run */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("popcnt");
}

INLINE floats load_f16(const uint16_t *codes) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)codes));
}

INLINE floats load_bf16(const uint16_t *codes) {
    return (floats)((uints)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)codes)) << 16);
}

INLINE uints choose(size_t size, const uint32_t *word, int part, uints allowed, uints forbidden) {
    if (size == 4) {
        uints signs = splat(*word) << ((uint32_t)(31 - part * LANES) - lane_numbers());
        return (uints)_mm256_blendv_ps((floats)forbidden, (floats)allowed, (floats)signs);
    }
    shorts bits = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    return blend((ints)((bits & (uint16_t)(*word >> part * 16)) == bits), allowed, forbidden);
}

INLINE uint32_t bits_at_most(uints a, uints b) {
    return (uint32_t)_mm256_movemask_ps((floats)(a <= b));
}

INLINE uint32_t bits_reaching(const floats logits[PARTS], floats floor) {
    __m256i low = _mm256_packs_epi32((__m256i)(logits[0] >= floor), (__m256i)(logits[1] >= floor));
    __m256i high = _mm256_packs_epi32((__m256i)(logits[2] >= floor), (__m256i)(logits[3] >= floor));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order));
}

INLINE uint32_t store_chosen(uint32_t *to, uints values, uint32_t bits) {
    /* For each set of four lanes, its members' numbers, one to a byte. */
    static const uint32_t members[16] = {0,      0,        0x01,     0x0100,    0x02,   0x0200,
                                         0x0201, 0x020100, 0x03,     0x0300,    0x0301, 0x030100,
                                         0x0302, 0x030200, 0x030201, 0x03020100};
    uint64_t high = members[bits >> 4 & 15] + 0x04040404U;
    uint64_t bytes = members[bits & 15] | high << 8 * _mm_popcnt_u32(bits & 15);
    __m256i lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)bytes));
    store(to, (uints)_mm256_permutevar8x32_epi32((__m256i)values, lanes));
    return (uint32_t)_mm_popcnt_u32(bits & 0xFF);
}

INLINE uints swap_lanes(int distance, uints values) {
    __m256i lanes = (__m256i)values;
    return (uints)(distance == 4   ? _mm256_permute2x128_si256(lanes, lanes, 1)
                   : distance == 2 ? _mm256_shuffle_epi32(lanes, 0x4E)
                                   : _mm256_shuffle_epi32(lanes, 0xB1));
}

INLINE longs widen(int half, uints values) {
    return (longs)_mm256_cvtepu32_epi64(half ? _mm256_extracti128_si256((__m256i)values, 1)
                                             : _mm256_castsi256_si128((__m256i)values));
}

#define KERNELS tks_avx2_kernels
#include "sample/vector_kernels.h"

#endif
