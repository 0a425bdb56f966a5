/* The device's side of a round trip for the rows whose grammars run on the CPU. With one slot in
 * use, a trip advances those rows. With all, it fetches their drafts' masks. */
#ifndef TKS_GPU_KERNELS_HOST_MASKS_H
#define TKS_GPU_KERNELS_HOST_MASKS_H

#include "gpu/kernels/block.h"

TKS_DEVICE void tks_request_masks_kernel(const DEVICE tks_call *call,
                                         const DEVICE uint32_t *shared) {
    (void)shared;
    const DEVICE tks_device_memory *memory = &call->memory;
    uint32_t index = call->first_row + tks_block_x();
    const DEVICE tks_row_record *row = &memory->rows[index];
    tks_mask_exchange exchange = tks_mask_exchange_of(memory, memory->exchanges, index);
    uint32_t output = row->length - row->settings.prompt_length;
    bool asks = row->grammar.kind == TKS_HOSTED_GRAMMAR && memory->buffers.statuses[index] <= 0 &&
                (call->slots > 1) == (output == row->accepted);
    /* A row that has missed a trip stays behind, and its next step fails. */
    asks &= output <= row->accepted || output - row->accepted <= memory->slots;
    if (tks_thread() == 0) {
        exchange.request->wanted = asks ? output : TKS_NOT_BEGUN;
        exchange.request->slots = asks ? call->slots : 0;
    }
    if (!asks)
        return;
    const DEVICE int32_t *tokens = tks_row_tokens(memory, index) + row->settings.prompt_length;
    TKS_PARALLEL_FOR(i, call->slots - 1, TKS_LANES)
        exchange.tokens[i] = tks_row_drafts(call, index)[i];
    TKS_PARALLEL_FOR(i, output > row->accepted ? output - row->accepted : 0, TKS_LANES)
        exchange.tokens[i] = tokens[row->accepted + i];
}

TKS_DEVICE void tks_receive_masks_kernel(const DEVICE tks_call *call, DEVICE uint32_t *shared) {
    const DEVICE tks_device_memory *memory = &call->memory;
    tks_slot_ref slot = tks_slot_at(call, tks_block_x());
    tks_mask_exchange exchange = tks_mask_exchange_of(memory, memory->exchanges, slot.row);
    if (tks_thread() == 0)
        *shared = exchange.request->wanted;
    tks_barrier();
    if (*shared == TKS_NOT_BEGUN || (call->slots > 1 && slot.draft == 0))
        return;
    uint32_t words = tks_mask_stride(memory);
    tks_copy_fresh_words(tks_slot_mask(memory, slot.index),
                         exchange.masks + (size_t)slot.draft * words, words);
    if (tks_thread() != 0)
        return;
    memory->faults[slot.index] = exchange.faults[slot.draft];
    if (slot.draft > 0)
        return;
    memory->rows[slot.row].accepted = *shared;
    if (exchange.request->status && memory->buffers.statuses[slot.row] == TKS_ROW_RUNNING)
        memory->buffers.statuses[slot.row] = exchange.request->status;
}

#endif
