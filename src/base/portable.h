/* For headers that GPU compilers read too. Their functions use no library, no recursion and no
 * allocation. */
#ifndef TKS_BASE_PORTABLE_H
#define TKS_BASE_PORTABLE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define TKS_NO_HOST_FEATURES /* the parser, compared items and diagrams: see grammar/program.h */
#define TKS_PORTABLE static inline __device__
#define TKS_OUT_OF_LINE static __noinline__ __device__
#elif defined(TKS_PORTABLE) /* the WebAssembly build shares one copy of each: see make/js.mk */
#define TKS_OUT_OF_LINE TKS_PORTABLE
#else
#define TKS_PORTABLE static inline
#define TKS_OUT_OF_LINE static __attribute__((noinline, unused))
#endif

/* GPU compilers inline every call and unroll most loops. These two stop that for large or rare
 * code, and change nothing on the CPU. A struct whose address goes to such a function cannot stay
 * in registers, so a token's common path passes its machine by value. */
#if defined(__CUDACC__)
#define TKS_GPU_OUT_OF_LINE TKS_OUT_OF_LINE
#define TKS_GPU_NO_UNROLL _Pragma("unroll 1")
#elif defined(__METAL_VERSION__)
#define TKS_GPU_OUT_OF_LINE inline __attribute__((noinline)) /* not static: it may be a member */
#define TKS_GPU_NO_UNROLL _Pragma("clang loop unroll(disable)")
#else
#define TKS_GPU_OUT_OF_LINE TKS_PORTABLE
#define TKS_GPU_NO_UNROLL
#endif

/* Metal needs an address space on every pointer, cast and array parameter that it compiles: THREAD
 * for a thread's own variables, and DEVICE for all other memory. test_metal_source.py checks. */
#ifndef DEVICE
#define DEVICE
#define THREAD
#endif

#define TKS_UNLIKELY(condition) __builtin_expect((condition) != 0, 0)
#define TKS_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define TKS_MAY_ALIAS __attribute__((may_alias))

#define TKS_UNBOUNDED 0xFFFFFFFFU

/* The indexes from `first` up to but not including `end`. */
typedef struct tks_range {
    uint32_t first, end;
} tks_range;

TKS_PORTABLE uint32_t tks_min(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

TKS_PORTABLE uint32_t tks_max(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

TKS_PORTABLE uint64_t tks_min64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

TKS_PORTABLE uint64_t tks_max64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

TKS_PORTABLE uint32_t tks_saturate(uint64_t count) {
    return (uint32_t)tks_min64(count, TKS_UNBOUNDED);
}

#endif
