/* Adds two kernels, and makes a Metal entry point of each. source.cmake turns this into the one
 * file that the library compiles, after a line that defines TKS_LANES as the GPU's SIMD width.
 *
 * A thread learns its index only from its entry point's arguments. So the kernels are members of a
 * struct that holds those. */
#include <metal_stdlib>

using namespace metal;

#define TKS_NO_HOST_FEATURES
#define TKS_NO_DOUBLES
#define DEVICE device
#define THREAD thread
#undef NULL
#define NULL nullptr
#define uintptr_t uint64_t
#ifndef INT32_MAX
#define INT32_MAX 0x7FFFFFFF
#endif
#ifndef INT64_MIN
#define INT64_MIN (-0x7FFFFFFFFFFFFFFFL - 1)
#endif

TKS_PUBLIC_TYPES /* source.cmake writes them here */

#include "gpu/metal/calls.h"
#include "machine/cost/fits.h"
#include "machine/hint.h"
#include "machine/read.h"

struct tks_block {
    uint32_t tks_thread_index, tks_warps, tks_dispatch_serial;
    threadgroup uint32_t *tks_votes;
    device uint8_t *tks_own_memory;
    uint32_t tks_x, tks_y, tks_vote_round;

#include "gpu/metal/simt.metal"

#include "gpu/kernels/kernels.h"

    /* Unlike a blit, it takes addresses, of any alignment. */
    TKS_DEVICE void tks_copy_kernel(const DEVICE tks_copy_call *call,
                                    const DEVICE uint32_t *shared) {
        (void)shared;
        uint64_t first = (uint64_t)tks_block_x() * TKS_COPY_BLOCK;
        uint64_t left = call->bytes - first;
        uint32_t bytes = left < TKS_COPY_BLOCK ? (uint32_t)left : TKS_COPY_BLOCK;
        DEVICE uint8_t *to = call->to + first;
        const DEVICE uint8_t *from = call->from ? call->from + first : NULL;
        uint32_t quads = ((uintptr_t)to | (uintptr_t)from) % 16 ? 0 : bytes / 16;
        tks_quad zeros = {0, 0, 0, 0};
        TKS_PARALLEL_FOR(at, quads, TKS_THREADS)
            tks_store_quad(to + 16 * at, from ? tks_load_quad(from + 16 * at) : zeros);
        TKS_PARALLEL_FOR(at, bytes - 16 * quads, TKS_THREADS)
            to[16 * quads + at] = from ? from[16 * quads + at] : (uint8_t)0;
    }

#define TKS_NOTE_SHAPE(name, arguments, memory, threads, blocks)                                   \
    {                                                                                              \
        tks_metal_shape shape = {threads, TKS_SCRATCH_BYTES(memory, threads), sizeof(arguments)};  \
        call->probe->shapes[TKS_KERNEL_##name] = shape;                                            \
    }

    TKS_DEVICE void tks_probe_device_kernel(const DEVICE tks_probe_call *call,
                                            const DEVICE uint32_t *shared) {
        (void)shared;
        TKS_PARALLEL_FOR(at, TKS_SELFTEST_CASES, TKS_LANES)
            call->probe->cases[at].output = tks_selftest_compute(call->probe->cases[at].input, at);
        if (tks_thread() == 0) {
            TKS_METAL_KERNELS(TKS_NOTE_SHAPE)
        }
    }

#define TKS_RUN(name, arguments, memory, threads, most_blocks)                                     \
    void run_##name(const device uint8_t *call, tks_grid grid, device uint8_t *scratch,            \
                    uint32_t group) {                                                              \
        scratch += group * TKS_SCRATCH_BYTES(memory, threads);                                     \
        tks_own_memory = scratch + TKS_SHARED_BYTES(memory) + tks_thread() * TKS_OWN_BYTES;        \
        for (uint32_t block = group; block < grid.blocks; block += grid.threadgroups) {            \
            tks_x = block % grid.blocks_x;                                                         \
            tks_y = block / grid.blocks_x;                                                         \
            tks_##name##_kernel((const device arguments *)call, (device memory *)scratch);         \
            if (block + grid.threadgroups < grid.blocks)                                           \
                tks_barrier();                                                                     \
        }                                                                                          \
    }
    TKS_METAL_KERNELS(TKS_RUN)
};

/* The call comes as bytes, since Metal limits what a struct among the arguments may hold. */
#define TKS_ENTRY(name, arguments, memory, threads, most_blocks)                                   \
    [[max_total_threads_per_threadgroup(threads)]] kernel void tks_##name##_entry(                 \
        const device uint8_t *call [[buffer(0)]], const device tks_grid *grid [[buffer(1)]],       \
        device uint8_t *scratch [[buffer(2)]], threadgroup uint32_t *votes [[threadgroup(0)]],     \
        uint32_t group [[threadgroup_position_in_grid]],                                           \
        uint32_t warp [[simdgroup_index_in_threadgroup]],                                          \
        uint32_t lane [[thread_index_in_simdgroup]]) {                                             \
        uint32_t index = warp * TKS_LANES + lane;                                                  \
        tks_block block = {index, (threads) / TKS_LANES, grid->serial, votes, scratch, 0, 0, 0};   \
        block.run_##name(call, *grid, scratch, group);                                             \
    }
TKS_METAL_KERNELS(TKS_ENTRY)
