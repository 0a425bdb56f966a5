/* Masks on their own: applying them, their additive form, handing them out, and fetching them. */
#ifndef TKS_GPU_KERNELS_MASKS_H
#define TKS_GPU_KERNELS_MASKS_H

#include "gpu/kernels/commit.h"
#include "gpu/kernels/logits.h"

/* Two 16-bit logits, or one of 32 bits, with the forbidden ones replaced. */
TKS_DEVICE uint32_t tks_select_word(uint32_t word, uint32_t bits, uint32_t size, uint32_t fill) {
    uint32_t kept = size == 4 ? 0 - (bits & 1) : (bits & 1) * 0xFFFFU | (bits & 2) * 0x7FFF8000U;
    return (word & kept) | ((size == 4 ? fill : fill * 0x10001U) & ~kept);
}

/* A thread writes 16 bytes at a time, and reads them only if they mix allowed and forbidden. */
TKS_DEVICE void tks_write_mask_kernel(const DEVICE tks_mask_call *call,
                                      const DEVICE uint32_t *shared) {
    (void)shared;
    uint32_t size = tks_dtype_size(call->logits.dtype);
    uint32_t each = 16 / size;
    uint32_t all = (1U << each) - 1;
    ptrdiff_t row = tks_block_y();
    DEVICE char *logits =
        (DEVICE char *)call->logits.data + row * call->logits.stride * (ptrdiff_t)size;
    uint32_t first = tks_block_x() * TKS_MASK_BLOCK;
    uint32_t end = tks_min(first + TKS_MASK_BLOCK, (uint32_t)call->logits.width);
    for (uint32_t id = first + tks_thread() * each; id < end; id += TKS_THREADS * each) {
        uint32_t bits = 0;
        if (id / 32 < call->masks.words)
            bits = call->masks.data[row * call->masks.stride + id / 32] >> id % 32 & all;
        DEVICE char *address = logits + (size_t)id * size;
        if (bits == all && !call->additive)
            continue;
        if (id + each <= end && (uintptr_t)address % 16 == 0) {
            tks_quad quad = {0, 0, 0, 0};
            if (bits && !call->additive)
                quad = tks_load_quad(address);
            quad.x = tks_select_word(quad.x, bits, size, call->forbidden);
            quad.y = tks_select_word(quad.y, bits >> each / 4, size, call->forbidden);
            quad.z = tks_select_word(quad.z, bits >> each / 2, size, call->forbidden);
            quad.w = tks_select_word(quad.w, bits >> 3 * each / 4, size, call->forbidden);
            tks_store_quad(address, quad);
            continue;
        }
        for (uint32_t i = 0; i < each && id + i < end; i++) {
            uint32_t code = bits >> i & 1 ? 0 : call->forbidden;
            if (bits >> i & 1 && !call->additive)
                continue;
            if (size == 4)
                ((DEVICE uint32_t *)address)[i] = code;
            else
                ((DEVICE uint16_t *)address)[i] = (uint16_t)code;
        }
    }
}

/* Copies each slot's mask to the caller. A dead end becomes the row's status here. */
TKS_DEVICE void tks_export_kernel(const DEVICE tks_call *call, const DEVICE uint32_t *shared) {
    (void)shared;
    const DEVICE tks_device_memory *memory = &call->memory;
    tks_slot_ref slot = tks_slot_at(call, tks_block_x());
    tks_row_state state = tks_row_state_of(memory, slot.row);
    bool constrains = tks_takes_token(state) && !memory->faults[slot.index] &&
                      memory->rows[slot.row].grammar.kind != TKS_NO_GRAMMAR;
    DEVICE uint32_t *out = call->out + (size_t)tks_block_x() * call->out_words;
    uint32_t words = tks_mask_stride(memory);
    TKS_PARALLEL_FOR(word, call->out_words, TKS_THREADS)
        out[word] = !constrains ? ~0U : word < words ? tks_slot_mask(memory, slot.index)[word] : 0;
    if (tks_thread() == 0 && slot.draft == 0 && state.status > 0)
        memory->buffers.statuses[slot.row] = state.status;
}

/* ---- A round trip for the rows whose grammars run on the CPU. With one slot in use, it advances
 * those rows. With all, it fetches their drafts' masks. ---- */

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
