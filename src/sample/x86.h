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

/* Fetches the logits a page past the `index`th group from here, since the processor's own
 * prefetching stops at a page's end. It is harmless past the row. */
static inline void prefetch_ahead(tks_dtype dtype, const void *logits, size_t index) {
    enum { PAGE = 4096, LINE = 64 };
    size_t bytes = TKS_GROUP * tks_dtype_size(dtype);
    uintptr_t ahead = (uintptr_t)logits + index * bytes + PAGE;
#pragma GCC unroll 16
    for (size_t at = 0; at < bytes; at += LINE)
        __builtin_prefetch((const void *)(ahead + at));
}

#endif
