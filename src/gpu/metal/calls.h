/* What Metal's host layer and entry points share. */
#ifndef TKS_GPU_METAL_CALLS_H
#define TKS_GPU_METAL_CALLS_H

#include "gpu/kernel_list.h"
#include "gpu/selftest_case.h"

/* The kernels of every back end, then two that kernels.metal adds for its host layer. */
#define TKS_METAL_KERNELS(X)                                                                       \
    TKS_KERNELS(X)                                                                                 \
    X(copy, tks_copy_call, uint32_t, TKS_THREADS, 1)                                               \
    X(probe_device, tks_probe_call, uint32_t, TKS_LANES, 1)

enum { TKS_KERNEL_copy = TKS_KERNEL_COUNT, TKS_KERNEL_probe_device, TKS_METAL_KERNEL_COUNT };

/* An entry point's buffers. */
enum { TKS_METAL_CALL, TKS_METAL_GRID, TKS_METAL_SCRATCH };

/* Its threadgroup memory: two rounds of a vote for each SIMD-group. */
#define TKS_VOTE_WORDS 32U

/* Threadgroups take turns at the blocks, so scratch memory is needed only for the former. */
typedef struct tks_grid {
    uint32_t blocks_x, blocks, threadgroups;
    uint32_t serial; /* of the dispatch; even, and not 0 */
} tks_grid;

#define TKS_COPY_BLOCK 65536U

typedef struct tks_copy_call {
    DEVICE uint8_t *to;
    const DEVICE uint8_t *from; /* NULL for zeros */
    uint64_t bytes;
} tks_copy_call;

typedef struct tks_metal_shape {
    uint32_t threads, scratch_bytes, call_bytes;
} tks_metal_shape;

/* What the host learns from a device when it opens it. */
typedef struct tks_metal_probe {
    tks_metal_shape shapes[TKS_METAL_KERNEL_COUNT];
    tks_selftest_case cases[TKS_SELFTEST_CASES];
} tks_metal_probe;

typedef struct tks_probe_call {
    DEVICE tks_metal_probe *probe;
} tks_probe_call;

#endif
