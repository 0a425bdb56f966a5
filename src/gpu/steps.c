/* The calls of a decoding loop. Each checks its arguments, puts them in a tks_call, and has the
 * back end's operations run that. None allocates or waits. */
#include "gpu/batch.h"

static void take_logits(tks_queue *queue, tks_call *call, const tks_logit_rows *logits) {
    call->logits = *logits;
    if (logits->width != call->memory.width)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "logits are %zu wide, but the batch's width is %u", logits->width,
                       call->memory.width);
    if (logits->rows % call->slots)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "logits has %zu rows, but each sequence needs max_drafts + 1 = %u",
                       logits->rows, call->slots);
    tks_queue_check_logits(queue, logits);
}

static void take_masks(const tks_device_batch *batch, tks_queue *queue, tks_call *call,
                       const tks_mask_rows *masks) {
    /* No words forbid every token, and NULL would allow them all. */
    call->masks = masks->words ? *masks : (tks_mask_rows){batch->block, 0, 0};
    if (masks->words > tks_mask_stride(&call->memory))
        call->masks.words = tks_mask_stride(&call->memory);
    tks_queue_check_masks(queue, &call->masks, call->row_count);
}

static void take_out(tks_queue *queue, tks_call *call, uint32_t *masks, size_t words) {
    size_t needed = tks_mask_words(call->memory.width);
    if (words < needed || words > INT32_MAX)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "a mask has %zu words, but %u logits need %zu",
                       words, call->memory.width, needed);
    tks_queue_check_words(queue, "masks", masks, (uint64_t)call->row_count * call->slots * words);
    call->out = masks;
    call->out_words = (uint32_t)words;
}

tks_status tks_device_run(tks_device_batch *batch, tks_call_kind kind, tks_step_arguments given,
                          void *stream, tks_error *error) {
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    bool has_drafts = kind == TKS_CALL_VERIFY || (kind == TKS_CALL_FILL && given.values);
    uint32_t slots = has_drafts ? batch->memory.slots : 1;
    size_t rows = given.logits ? given.logits->rows / slots : given.rows;
    tks_call call = {.memory = batch->memory,
                     .values = given.values,
                     .row_count = (uint32_t)rows,
                     .slots = slots,
                     .kind = kind};
    if (rows > batch->rows)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "%zu rows were given, but the batch has %u",
                       rows, batch->rows);
    if (given.logits)
        take_logits(&queue, &call, given.logits);
    else if (tks_call_samples(kind) || kind == TKS_CALL_BEAMS_STEP)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "logits is NULL");
    if (given.masks)
        take_masks(batch, &queue, &call, given.masks);
    if (has_drafts && slots == 1)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "drafts were given, but max_drafts is 0");
    if (has_drafts)
        tks_queue_check_words(&queue, "drafts", given.values, rows * (slots - 1));
    else if (given.values || kind == TKS_CALL_ROLLBACK)
        tks_queue_check_words(&queue, kind == TKS_CALL_ROLLBACK ? "counts" : "tokens", given.values,
                              rows);
    if (kind == TKS_CALL_FILL)
        take_out(&queue, &call, given.out, given.out_words);
    if (queue.status)
        return queue.status;
    tks_operations_of(&queue)->run(batch, &queue, call);
    tks_queue_track(&queue, &batch->tracker);
    return queue.status;
}

tks_status tks_device_step(tks_device_batch *batch, const tks_logit_rows *logits,
                           const tks_mask_rows *masks, void *stream, tks_error *error) {
    tks_step_arguments given = {.logits = logits, .masks = masks};
    return tks_device_run(batch, TKS_CALL_STEP, given, stream, error);
}

tks_status tks_device_sample(tks_device_batch *batch, const tks_logit_rows *logits,
                             const tks_mask_rows *masks, void *stream, tks_error *error) {
    tks_step_arguments given = {.logits = logits, .masks = masks};
    return tks_device_run(batch, TKS_CALL_SAMPLE, given, stream, error);
}

tks_status tks_device_advance(tks_device_batch *batch, size_t rows, void *stream,
                              tks_error *error) {
    tks_step_arguments given = {.rows = rows};
    return tks_device_run(batch, TKS_CALL_ADVANCE, given, stream, error);
}

tks_status tks_device_fill(tks_device_batch *batch, size_t rows, const int32_t *drafts,
                           uint32_t *masks, size_t words, void *stream, tks_error *error) {
    tks_step_arguments given = {.rows = rows, .values = drafts, .out = masks, .out_words = words};
    return tks_device_run(batch, TKS_CALL_FILL, given, stream, error);
}

tks_status tks_device_accept(tks_device_batch *batch, size_t rows, const int32_t *tokens,
                             void *stream, tks_error *error) {
    tks_step_arguments given = {.rows = rows, .values = tokens};
    return tks_device_run(batch, TKS_CALL_ACCEPT, given, stream, error);
}

tks_status tks_device_verify(tks_device_batch *batch, const tks_logit_rows *logits,
                             const int32_t *drafts, void *stream, tks_error *error) {
    tks_step_arguments given = {.logits = logits, .values = drafts};
    return tks_device_run(batch, TKS_CALL_VERIFY, given, stream, error);
}

tks_status tks_device_rollback(tks_device_batch *batch, size_t rows, const int32_t *counts,
                               void *stream, tks_error *error) {
    tks_step_arguments given = {.rows = rows, .values = counts};
    return tks_device_run(batch, TKS_CALL_ROLLBACK, given, stream, error);
}
