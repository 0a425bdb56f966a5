/* What the AVX2 and AVX-512 kernels share. */
#ifndef TKS_SAMPLE_X86_H
#define TKS_SAMPLE_X86_H

#include "sample/backend.h"
#include <immintrin.h>

/* A host program may have told the processor to read subnormals as zero, which would reorder them.
 * Returns the state to restore. */
#define SUBNORMALS_ARE_ZERO 0x40U

static inline uint32_t read_subnormals(void) {
    uint32_t state = _mm_getcsr();
    if (state & SUBNORMALS_ARE_ZERO)
        _mm_setcsr(state & ~SUBNORMALS_ARE_ZERO);
    return state;
}

static inline void restore_subnormals(uint32_t state) {
    if (state & SUBNORMALS_ARE_ZERO)
        _mm_setcsr(state);
}

/* Writes the numbers of the groups that the mask may allow a token of, and returns how many. */
uint32_t tks_avx2_allowed_groups(const tks_view *view, uint32_t *groups);

/* Kernels that both tables hold. */
uint32_t tks_avx2_count_reaching(const uint32_t *keys, uint32_t count, uint32_t floor);
uint32_t tks_avx2_keep_reaching(const uint32_t *keys, const uint32_t *values, uint32_t count,
                                uint32_t floor, uint32_t *kept);
void tks_avx2_decode(tks_group group, uint32_t *logits);
void tks_avx2_apply_mask(void *elements, size_t size, const uint32_t *mask, size_t words,
                         uint32_t fill, bool additive);

#endif
