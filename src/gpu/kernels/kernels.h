/* Every kernel, in the C that GPU compilers and the tests' shim all read. A back end first defines:
 *
 *   TKS_DEVICE, TKS_UNROLL        what starts a function, and a loop to unroll
 *   TKS_LANES, TKS_BLOCK_WARPS    lanes in a warp (8 to 64), and warps in a block (2 to 8)
 *   tks_thread, tks_block_x, _y   the thread's index, and its block's
 *   tks_barrier, _any             for the whole block
 *   tks_lanes_max, _sum, _before, _ballot    for a whole warp; `before` sums the lower lanes
 *   tks_atomic_add, _or, _and, _max, _swap_if, and tks_acquire, tks_release, tks_fence
 *   tks_quad, tks_load_quad, tks_store_quad  16 aligned bytes
 *   tks_load_fresh_quad           the same, past any cache that other blocks do not see
 *   tks_larger                    the larger float, ignoring a NaN
 *   tks_at_least                  a >= b for floats, subnormals too
 *   tks_half, tks_bit_length, tks_bit_count, tks_lowest_bit, tks_prefetch
 *   TKS_NO_DOUBLES                for a device that has none, and so no log-probabilities
 *   tks_admit_next, tks_await_previous       for a device that can start a kernel early
 *
 * Each pointer names its address space, for Metal: see base/portable.h.
 *
 * A step is three kernels: `scan` summarizes each group of logits, `pick` chooses and writes each
 * row's token, and `advance` moves each grammar on and makes the mask for the next step. */
#ifndef TKS_GPU_KERNELS_KERNELS_H
#define TKS_GPU_KERNELS_KERNELS_H

#include "gpu/kernels/advance.h"
#include "gpu/kernels/beams.h"
#include "gpu/kernels/masks.h"
#include "gpu/kernels/pick.h"

#endif
