/* A row's tokens, position and status: the bookkeeping of a step, done by one thread. */
#ifndef TKS_GPU_KERNELS_COMMIT_H
#define TKS_GPU_KERNELS_COMMIT_H

#include "gpu/kernels/block.h"

/* A row before a step. Its status is the one that the step will give it, if it cannot go on. */
typedef struct tks_row_state {
    uint32_t next; /* position + 1 */
    int32_t status;
    bool in_prompt;
} tks_row_state;

/* Apart from tks_row_state_of, so that `pick` need not wait for memory that may be the host's. */
typedef struct tks_row_inputs {
    int32_t position, status, fault;
} tks_row_inputs;

TKS_DEVICE tks_row_inputs tks_load_inputs(const DEVICE tks_device_memory *memory, uint32_t index) {
    tks_row_inputs inputs = {memory->buffers.positions[index], memory->buffers.statuses[index],
                             memory->faults[(size_t)index * memory->slots]};
    return inputs;
}

TKS_DEVICE tks_row_state tks_row_state_from(const DEVICE tks_device_memory *memory, uint32_t index,
                                            tks_row_inputs inputs) {
    const DEVICE tks_row_record *row = &memory->rows[index];
    tks_row_state state = {(uint32_t)inputs.position + 1, inputs.status, false};
    bool stale = row->grammar.kind != TKS_NO_GRAMMAR &&
                 row->accepted != row->length - row->settings.prompt_length;
    if (state.status != TKS_ROW_RUNNING)
        return state;
    if (state.next < row->settings.prompt_length && row->length == row->settings.prompt_length)
        state.in_prompt = true;
    else if (state.next != row->length || stale)
        state.status = TKS_ERROR_ARGUMENT;
    else if (state.next >= row->settings.max_length)
        state.status = TKS_ROW_FULL;
    else if (inputs.fault > 0)
        state.status = inputs.fault;
    return state;
}

TKS_DEVICE tks_row_state tks_row_state_of(const DEVICE tks_device_memory *memory, uint32_t index) {
    return tks_row_state_from(memory, index, tks_load_inputs(memory, index));
}

/* Whether a block can skip a row's logits. One thread reads for all, since the status may lie
 * across a bus, and reads that only for a row that was not running at its last step. */
TKS_DEVICE bool tks_is_idle(const DEVICE tks_device_memory *memory, uint32_t index) {
    return tks_barrier_any(tks_thread() == 0 && memory->rows[index].was_stopped &&
                           memory->buffers.statuses[index] != TKS_ROW_RUNNING);
}

TKS_DEVICE bool tks_takes_token(tks_row_state state) {
    return state.status == TKS_ROW_RUNNING && !state.in_prompt;
}

TKS_DEVICE void tks_set_next_token(const DEVICE tks_device_memory *memory, uint32_t index,
                                   int32_t token) {
    if (memory->buffers.next_tokens)
        memory->buffers.next_tokens[index] = token;
}

/* Appends a token to a row that takes one, and says whether the row goes on. */
TKS_DEVICE bool tks_append(const DEVICE tks_device_memory *memory, uint32_t index, int32_t token) {
    DEVICE tks_row_record *row = &memory->rows[index];
    uint32_t length = row->length;
    uint32_t undoable = row->undoable;
    /* With a grammar, `advance` finds the end. */
    bool ends = row->grammar.kind == TKS_NO_GRAMMAR &&
                tks_is_listed(row->settings.eos_ids, row->settings.eos_count, token);
    tks_row_tokens(memory, index)[length] = token;
    row->length = length + 1;
    row->undoable = tks_min(undoable + 1, memory->max_rollback);
    memory->buffers.positions[index] = (int32_t)length;
    tks_set_next_token(memory, index, token);
    if (ends)
        memory->buffers.statuses[index] = TKS_ROW_FINISHED;
    return !ends;
}

/* Ends a row's step. `choice`, a token or minus a status, counts only if the row takes a token.
 * Says whether more tokens may follow. */
TKS_DEVICE bool tks_commit_choice(const DEVICE tks_device_memory *memory, uint32_t index,
                                  tks_row_state state, int32_t choice) {
    memory->rows[index].was_stopped = state.status != TKS_ROW_RUNNING;
    if (tks_takes_token(state) && choice >= 0)
        return tks_append(memory, index, choice);
    DEVICE int32_t *tokens = tks_row_tokens(memory, index);
    if (state.in_prompt) {
        memory->buffers.positions[index] = (int32_t)state.next;
        tks_set_next_token(memory, index, tokens[state.next]);
        return false;
    }
    const DEVICE tks_row_record *row = &memory->rows[index];
    memory->buffers.statuses[index] = state.status == TKS_ROW_RUNNING ? -choice : state.status;
    tks_set_next_token(memory, index, memory->pad_id);
    if (state.next >= row->length && state.next < row->settings.max_length) {
        tokens[state.next] = memory->pad_id;
        memory->buffers.positions[index] = (int32_t)state.next;
    }
    return false;
}

/* A draft passes if it is the token that was chosen in its place. */
TKS_DEVICE void tks_commit_choices(const DEVICE tks_call *call, uint32_t index) {
    const DEVICE tks_device_memory *memory = &call->memory;
    const DEVICE tks_row_record *row = &memory->rows[index];
    const DEVICE int32_t *choices = memory->choices + (size_t)index * memory->slots;
    const DEVICE int32_t *faults = memory->faults + (size_t)index * memory->slots;
    bool goes_on = tks_commit_choice(memory, index, tks_row_state_of(memory, index), choices[0]);
    for (uint32_t i = 1; goes_on && i < call->slots; i++) {
        if (tks_row_drafts(call, index)[i - 1] != choices[i - 1] || faults[i] == TKS_SLOT_OPEN ||
            row->length == row->settings.max_length)
            return;
        int32_t choice = faults[i] ? -faults[i] : choices[i];
        if (choice < 0)
            memory->buffers.statuses[index] = -choice;
        goes_on = choice >= 0 && tks_append(memory, index, choice);
    }
}

TKS_DEVICE void tks_commit_token(const DEVICE tks_call *call, uint32_t index) {
    const DEVICE tks_device_memory *memory = &call->memory;
    tks_row_state state = tks_row_state_of(memory, index);
    int32_t choice = 0;
    if (tks_takes_token(state)) {
        choice = call->values ? call->values[index] : tks_row_tokens(memory, index)[state.next];
        if ((uint32_t)choice >= memory->width)
            choice = -TKS_ERROR_ARGUMENT;
        else if (memory->masks &&
                 !tks_bit_test(tks_slot_mask(memory, (size_t)index * memory->slots),
                               (uint32_t)choice))
            choice = -TKS_ERROR_REFUSED;
    }
    tks_commit_choice(memory, index, state, choice);
}

TKS_DEVICE void tks_commit_rollback(const DEVICE tks_call *call, uint32_t index) {
    const DEVICE tks_device_memory *memory = &call->memory;
    DEVICE tks_row_record *row = &memory->rows[index];
    DEVICE int32_t *status = &memory->buffers.statuses[index];
    uint32_t count = (uint32_t)call->values[index];
    if (!count || *status > 0 || *status == TKS_ROW_EMPTY)
        return;
    if (count > row->undoable) {
        *status = TKS_ERROR_ARGUMENT;
        return;
    }
    *status = TKS_ROW_RUNNING;
    for (uint32_t i = 0; i < memory->slots; i++)
        memory->counted[(size_t)index * memory->slots + i] = 0;
    row->undoable -= count;
    row->length -= count;
    memory->buffers.positions[index] = (int32_t)row->length - 1;
    tks_set_next_token(memory, index,
                       row->length ? tks_row_tokens(memory, index)[row->length - 1]
                                   : memory->pad_id);
}

TKS_DEVICE void tks_commit_kernel(const DEVICE tks_call *call, const DEVICE uint32_t *shared) {
    (void)shared;
    uint32_t index = tks_block_x();
    tks_await_previous();
    tks_admit_next();
    if (tks_thread() != 0)
        return;
    if (call->kind == TKS_CALL_VERIFY)
        tks_commit_choices(call, index);
    else if (call->kind == TKS_CALL_ACCEPT)
        tks_commit_token(call, index);
    else
        tks_commit_rollback(call, index);
}

/* Starts the rows from first_row on, each with masks that allow everything. */
TKS_DEVICE void tks_reset_kernel(const DEVICE tks_reset_call *reset,
                                 const DEVICE uint32_t *shared) {
    (void)shared;
    const DEVICE tks_device_memory *memory = &reset->call.memory;
    uint32_t index = reset->call.first_row + tks_block_x();
    size_t slot = (size_t)index * memory->slots;
    for (uint32_t i = 0; memory->masks && i < memory->slots; i++)
        tks_fill_words(tks_slot_mask(memory, slot + i), ~0U, tks_mask_stride(memory));
    TKS_PARALLEL_FOR(i, memory->slots, TKS_THREADS) {
        memory->faults[slot + i] = 0;
        memory->counted[slot + i] = 0;
    }
    if (tks_thread() != 0)
        return;
    memory->rows[index] = reset->record;
    memory->rows[index].was_stopped = reset->status != TKS_ROW_RUNNING;
    memory->buffers.positions[index] = reset->position;
    memory->buffers.statuses[index] = reset->status;
    tks_set_next_token(memory, index,
                       reset->position < 0 ? memory->pad_id
                                           : tks_row_tokens(memory, index)[reset->position]);
}

#endif
