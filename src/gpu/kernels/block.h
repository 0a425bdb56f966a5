/* What the threads of a warp or a block do together, and how a block finds its row. */
#ifndef TKS_GPU_KERNELS_BLOCK_H
#define TKS_GPU_KERNELS_BLOCK_H

#include "base/bits.h"
#include "gpu/kernel_list.h"

#define TKS_THREADS (TKS_BLOCK_WARPS * TKS_LANES)
#define TKS_PICK_WARPS (2 * TKS_BLOCK_WARPS)
#define TKS_PICK_THREADS (TKS_PICK_WARPS * TKS_LANES)

/* A loop over the numbers below `count`, shared among a block's threads. */
#define TKS_PARALLEL_FOR(index, count, threads)                                                    \
    for (uint32_t index = tks_thread(); (index) < (count); (index) += (threads))

TKS_DEVICE uint32_t tks_lane(void) {
    return tks_thread() % TKS_LANES;
}

TKS_DEVICE uint32_t tks_warp(void) {
    return tks_thread() / TKS_LANES;
}

TKS_DEVICE void tks_allow(DEVICE uint32_t *mask, uint32_t token) {
    tks_atomic_or(&mask[token >> 5], 1U << (token & 31));
}

/* These two round `words` up to whole quads. */
TKS_DEVICE void tks_fill_words(DEVICE uint32_t *to, uint32_t value, uint32_t words) {
    tks_quad quad = {value, value, value, value};
    TKS_PARALLEL_FOR(at, (words + 3) / 4, TKS_THREADS)
        tks_store_quad(to + 4 * at, quad);
}

TKS_DEVICE void tks_copy_words(DEVICE uint32_t *to, const DEVICE uint32_t *from, uint32_t words) {
    TKS_PARALLEL_FOR(at, (words + 3) / 4, TKS_THREADS)
        tks_store_quad(to + 4 * at, tks_load_quad(from + 4 * at));
}

/* Copies device memory that others have written, with several loads in flight. `to` may be NULL.
 * Returns whether this thread met a bit that is set. */
TKS_DEVICE bool tks_copy_fresh_words(DEVICE uint32_t *to, const DEVICE uint32_t *from,
                                     uint32_t words) {
    enum { AT_ONCE = 4 };
    uint32_t bits = 0;
    for (uint32_t first = 4 * tks_thread(); first < words; first += 4 * AT_ONCE * TKS_THREADS) {
        tks_quad quads[AT_ONCE];
        TKS_UNROLL
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            uint32_t at = first + 4 * i * TKS_THREADS;
            quads[i] = tks_load_fresh_quad(from + (at < words ? at : first));
        }
        TKS_UNROLL
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            uint32_t at = first + 4 * i * TKS_THREADS;
            bits |= quads[i].x | quads[i].y | quads[i].z | quads[i].w;
            if (to && at < words)
                tks_store_quad(to + at, quads[i]);
        }
    }
    return bits != 0;
}

/* ---- Reductions of 64-bit values ---- */

/* A warp's sum in three parts, which cannot overflow and do not wait for each other. */
#define TKS_IN_PARTS(sum, value)                                                                   \
    (sum((uint32_t)(value)&0x3FFFFFU) +                                                            \
     ((uint64_t)sum((uint32_t)((value) >> 22) & 0x3FFFFFU) << 22) +                                \
     ((uint64_t)sum((uint32_t)((value) >> 44)) << 44))

TKS_DEVICE uint64_t tks_lanes_sum_wide(uint64_t value) {
    return TKS_IN_PARTS(tks_lanes_sum, value);
}

TKS_DEVICE uint64_t tks_lanes_max_wide(uint64_t value) {
    uint32_t high = tks_lanes_max((uint32_t)(value >> 32));
    return (uint64_t)high << 32 | tks_lanes_max(value >> 32 == high ? (uint32_t)value : 0);
}

/* The sum over the threads before this one, and over all. */
typedef struct tks_prefix {
    uint64_t before, total;
} tks_prefix;

/* These two are for a block of TKS_PICK_THREADS. A barrier must come before `scratch`, which has
 * a word for each warp, is used again. */
TKS_DEVICE tks_prefix tks_block_prefix(uint64_t value, DEVICE uint64_t *scratch) {
    uint64_t before = TKS_IN_PARTS(tks_lanes_before, value);
    if (tks_lane() == TKS_LANES - 1)
        scratch[tks_warp()] = before + value;
    tks_barrier();
    uint64_t sum = tks_lane() < TKS_PICK_WARPS ? scratch[tks_lane()] : 0;
    before += tks_lanes_sum_wide(tks_lane() < tks_warp() ? sum : 0);
    tks_prefix prefix = {before, tks_lanes_sum_wide(sum)};
    return prefix;
}

TKS_DEVICE uint64_t tks_block_max(uint64_t value, DEVICE uint64_t *scratch) {
    value = tks_lanes_max_wide(value);
    if (tks_lane() == 0)
        scratch[tks_warp()] = value;
    tks_barrier();
    return tks_lanes_max_wide(scratch[tks_lane() % TKS_PICK_WARPS]);
}

/* ---- Slots ---- */

/* A slot (see layout.h) and the row that it belongs to. */
typedef struct tks_slot_ref {
    uint32_t row;
    uint32_t draft; /* how many drafts come before the slot */
    size_t index;   /* among all the batch's slots */
} tks_slot_ref;

/* The call's `index`th slot. */
TKS_DEVICE tks_slot_ref tks_slot_at(const DEVICE tks_call *call, uint32_t index) {
    uint32_t row = call->slots == 1 ? index : index / call->slots;
    tks_slot_ref slot = {call->first_row + row, index - row * call->slots, 0};
    slot.index = slot.row * call->memory.slots + slot.draft;
    return slot;
}

TKS_DEVICE DEVICE uint32_t *tks_slot_mask(const DEVICE tks_device_memory *memory, size_t slot) {
    return memory->masks + slot * tks_mask_stride(memory);
}

TKS_DEVICE DEVICE int32_t *tks_row_tokens(const DEVICE tks_device_memory *memory, uint32_t row) {
    return memory->buffers.tokens + row * memory->buffers.capacity;
}

TKS_DEVICE const DEVICE int32_t *tks_row_drafts(const DEVICE tks_call *call, uint32_t row) {
    return call->values + (size_t)row * (call->memory.slots - 1);
}

#endif
