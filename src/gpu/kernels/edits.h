/* Bias, bans and penalties. A slot keeps a word for each token, which says what applies to it, and
 * a mask of the words that may not be 0. `scan` adds the tokens that have come since the last step,
 * and whoever reads a marked logit edits it. */
#ifndef TKS_GPU_KERNELS_EDITS_H
#define TKS_GPU_KERNELS_EDITS_H

#include "gpu/kernels/block.h"

/* A token's word: these flags, and its count for the frequency and presence penalties. */
enum { TKS_EDIT_BIASED = 1, TKS_EDIT_EOS = 2, TKS_EDIT_IN_PROMPT = 4, TKS_EDIT_COUNT = 8 };

TKS_DEVICE DEVICE uint32_t *tks_slot_edits(const DEVICE tks_device_memory *memory, size_t slot) {
    return memory->edits + slot * memory->width;
}

TKS_DEVICE DEVICE uint32_t *tks_slot_edited(const DEVICE tks_device_memory *memory, size_t slot) {
    return memory->edited + slot * tks_mask_stride(memory);
}

/* The first position that the penalties see. */
TKS_DEVICE uint32_t tks_window_start(const DEVICE tks_row_record *row, uint32_t draft) {
    uint32_t window = row->settings.penalty_window;
    return window && window < row->length + draft ? row->length + draft - window : 0;
}

/* Adds a flag or a count to a token's word, if the token is one of `count` from `first`. */
TKS_DEVICE void tks_add_edit(const DEVICE tks_device_memory *memory, size_t slot, uint32_t first,
                             uint32_t count, int32_t token, uint32_t edit) {
    if ((uint32_t)token - first >= count)
        return;
    tks_allow(tks_slot_edited(memory, slot), (uint32_t)token);
    if (edit == TKS_EDIT_COUNT)
        tks_atomic_add(tks_slot_edits(memory, slot) + token, edit);
    else
        tks_atomic_or(tks_slot_edits(memory, slot) + token, edit);
}

/* Brings the words of `count` tokens from `first` up to the slot's history, drafts included. They
 * are made afresh if none were kept, or if tokens have left the penalties' window. */
TKS_DEVICE void tks_update_edits(const DEVICE tks_call *call, tks_slot_ref slot, uint32_t first,
                                 uint32_t count) {
    const DEVICE tks_device_memory *memory = &call->memory;
    const DEVICE tks_row_record *row = &memory->rows[slot.row];
    const DEVICE tks_row_settings *settings = &row->settings;
    uint32_t start = tks_window_start(row, slot.draft);
    uint32_t counted = start ? 0 : memory->counted[slot.index];
    if (!counted) {
        DEVICE uint32_t *edited = tks_slot_edited(memory, slot.index) + first / 32;
        TKS_PARALLEL_FOR(word, (count + 31) / 32, TKS_THREADS)
            for (; edited[word]; edited[word] &= edited[word] - 1)
                tks_slot_edits(memory,
                               slot.index)[first + 32 * word + tks_lowest_bit(edited[word])] = 0;
        tks_barrier();
        const DEVICE tks_logit_bias *biases = memory->biases + (size_t)slot.row * memory->max_edits;
        TKS_PARALLEL_FOR(at, settings->bias_count, TKS_THREADS)
            tks_add_edit(memory, slot.index, first, count, biases[at].token, TKS_EDIT_BIASED);
        TKS_PARALLEL_FOR(at, settings->min_tokens ? settings->eos_count : 0, TKS_THREADS)
            tks_add_edit(memory, slot.index, first, count, settings->eos_ids[at], TKS_EDIT_EOS);
    }
    uint32_t stored = row->length;
    uint32_t end = settings->penalizes ? stored + slot.draft : 0;
    uint32_t first_to_count = settings->count_prompt ? 0 : settings->prompt_length;
    for (uint32_t at = tks_max(start, counted) + tks_thread(); at < end; at += TKS_THREADS)
        tks_add_edit(memory, slot.index, first, count,
                     at < stored ? tks_row_tokens(memory, slot.row)[at]
                                 : tks_row_drafts(call, slot.row)[at - stored],
                     at < first_to_count ? TKS_EDIT_IN_PROMPT : TKS_EDIT_COUNT);
    tks_barrier();
}

/* Keeps the slot's words for its next step, less the drafts, which may yet be refused. A row that
 * takes no token may still be getting its prompt. For one thread, once the logits are read. */
TKS_DEVICE void tks_keep_edits(const DEVICE tks_call *call, tks_slot_ref slot, bool takes_token) {
    const DEVICE tks_device_memory *memory = &call->memory;
    const DEVICE tks_row_record *row = &memory->rows[slot.row];
    bool keeps = takes_token && !tks_window_start(row, slot.draft);
    memory->counted[slot.index] = keeps ? row->length : 0;
    for (uint32_t i = 0; keeps && row->settings.penalizes && i < slot.draft; i++)
        if ((uint32_t)tks_row_drafts(call, slot.row)[i] < memory->width)
            tks_slot_edits(memory, slot.index)[tks_row_drafts(call, slot.row)[i]] -= TKS_EDIT_COUNT;
}

TKS_DEVICE uint32_t tks_add_biases(uint32_t logit, const DEVICE tks_logit_bias *biases,
                                   uint32_t count, int32_t token) {
    uint32_t low = 0;
    for (uint32_t span = count; span > 1; span -= span / 2) /* finds the token's first bias */
        low += biases[low + span / 2 - 1].token < token ? span / 2 : 0;
    for (; low < count && biases[low].token == token; low++)
        logit = tks_add_bias(logit, biases[low].bias);
    return logit;
}

TKS_DEVICE uint32_t tks_edit_logit(const DEVICE tks_device_memory *memory, tks_slot_ref slot,
                                   bool holds_eos, uint32_t token, uint32_t logit) {
    const DEVICE tks_row_settings *settings = &memory->rows[slot.row].settings;
    uint32_t edit = tks_slot_edits(memory, slot.index)[token];
    if (edit & TKS_EDIT_BIASED)
        logit = tks_add_biases(logit, memory->biases + (size_t)slot.row * memory->max_edits,
                               settings->bias_count, (int32_t)token);
    if (edit >= TKS_EDIT_IN_PROMPT)
        logit = tks_penalize(logit, edit / TKS_EDIT_COUNT, settings->rules.penalties);
    return holds_eos && edit & TKS_EDIT_EOS ? TKS_MINUS_INFINITY : logit;
}

#endif
