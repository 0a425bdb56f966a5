/* The calls of a decoding loop, each a few launches. None allocates or waits. */
#include "gpu/batch.h"

#include "sample/job.h"

/* With this many of the small scan's blocks for each core, bytes matter more than latency. */
enum { BULK_BLOCKS = 8 };

static tks_status report_null(tks_error *error) {
    return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
}

static tks_call call_on(const tks_device_batch *batch, tks_queue *queue, size_t rows) {
    if (rows > batch->rows)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%zu rows were given, but the batch has %u", rows,
                       batch->rows);
    return tks_batch_call(batch, rows);
}

void tks_batch_take_logits(const tks_device_batch *batch, tks_queue *queue, tks_call *call,
                           const tks_logit_rows *logits) {
    if (!logits) {
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "logits is NULL");
        return;
    }
    uint32_t slots = call->slots;
    *call = call_on(batch, queue, logits->rows / slots);
    call->slots = slots;
    call->logits = *logits;
    if (logits->width != batch->memory.width)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "logits are %zu wide, but the batch's width is %u", logits->width,
                       batch->memory.width);
    if (logits->rows % slots)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "logits has %zu rows, but each sequence needs max_drafts + 1 = %u",
                       logits->rows, slots);
    if (!queue->status && logits->rows)
        queue->status = tks_check_logits(logits->data, logits->dtype, logits->width, queue->error);
    if (logits->rows)
        tks_queue_check_rows(queue, "logits", logits->data,
                             (tks_extent){tks_dtype_size(logits->dtype), logits->rows,
                                          logits->width, logits->stride});
}

static void take_masks(tks_queue *queue, tks_call *call, const tks_mask_rows *masks) {
    if (!masks)
        return;
    call->masks = *masks;
    if (masks->words > tks_mask_stride(&call->memory))
        call->masks.words = tks_mask_stride(&call->memory);
    if (masks->words)
        tks_queue_check_rows(
            queue, "masks", masks->data,
            (tks_extent){sizeof *masks->data, call->row_count, call->masks.words, masks->stride});
    else /* forbids everything, where NULL would allow it */
        call->masks = (tks_mask_rows){(const uint32_t *)call->memory.faults, 0, 0};
}

static void take_values(tks_queue *queue, tks_call *call, const char *name, const int32_t *values) {
    size_t each = call->slots > 1 ? call->slots - 1 : 1;
    tks_queue_check_words(queue, name, values, call->row_count * each);
    call->values = values;
}

void tks_batch_scan(tks_queue *queue, const tks_call *call) {
    static const tks_kernel bulk[] = {[TKS_DTYPE_F32] = TKS_KERNEL_scan_f32,
                                      [TKS_DTYPE_F16] = TKS_KERNEL_scan_f16,
                                      [TKS_DTYPE_BF16] = TKS_KERNEL_scan_bf16};
    uint32_t groups = call->memory.groups;
    tks_launch launch = {TKS_KERNEL_scan, (groups + TKS_SCAN_GROUPS - 1) / TKS_SCAN_GROUPS,
                         call->row_count * call->slots, call, true};
    if (queue->status)
        return;
    if ((size_t)launch.blocks_x * launch.blocks_y >= (size_t)BULK_BLOCKS * queue->device->cores) {
        launch.kernel = bulk[call->logits.dtype];
        launch.blocks_x = (groups + TKS_BULK_GROUPS - 1) / TKS_BULK_GROUPS;
    }
    tks_queue_launch(queue, launch);
}

static void choose(tks_queue *queue, const tks_call *call) {
    tks_batch_scan(queue, call);
    tks_queue_launch(queue,
                     (tks_launch){TKS_KERNEL_pick, call->row_count * call->slots, 1, call, true});
}

void tks_batch_advance(tks_device_batch *batch, tks_queue *queue, const tks_call *call,
                       bool early) {
    if (batch->vocab)
        tks_queue_launch(
            queue, (tks_launch){TKS_KERNEL_advance, call->row_count * call->slots, 1, call, early});
    if (batch->hosted_count && call->row_count)
        tks_hosted_advance(batch, queue, call);
}

static tks_status commit(tks_device_batch *batch, tks_queue *queue, tks_call call,
                         uint32_t action) {
    call.action = action;
    tks_queue_launch(queue, (tks_launch){TKS_KERNEL_commit, call.row_count, 1, &call, true});
    call.slots = 1;
    tks_batch_advance(batch, queue, &call, true);
    return queue->status;
}

static tks_status sample(tks_device_batch *batch, const tks_logit_rows *logits,
                         const tks_mask_rows *masks, bool advances, void *stream,
                         tks_error *error) {
    if (!batch)
        return report_null(error);
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    tks_call call = {.slots = 1};
    tks_batch_take_logits(batch, &queue, &call, logits);
    take_masks(&queue, &call, masks);
    choose(&queue, &call);
    if (advances)
        tks_batch_advance(batch, &queue, &call, true);
    return queue.status;
}

tks_status tks_device_step(tks_device_batch *batch, const tks_logit_rows *logits,
                           const tks_mask_rows *masks, void *stream, tks_error *error) {
    return sample(batch, logits, masks, true, stream, error);
}

tks_status tks_device_sample(tks_device_batch *batch, const tks_logit_rows *logits,
                             const tks_mask_rows *masks, void *stream, tks_error *error) {
    return sample(batch, logits, masks, false, stream, error);
}

tks_status tks_device_advance(tks_device_batch *batch, size_t rows, void *stream,
                              tks_error *error) {
    if (!batch)
        return report_null(error);
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    tks_call call = call_on(batch, &queue, rows);
    tks_batch_advance(batch, &queue, &call, false);
    return queue.status;
}

static void mask_drafts(tks_device_batch *batch, tks_queue *queue, tks_call *call,
                        const int32_t *drafts) {
    call->slots = batch->memory.slots;
    if (call->slots == 1)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "drafts were given, but max_drafts is 0");
    take_values(queue, call, "drafts", drafts);
    tks_batch_advance(batch, queue, call, false);
}

tks_status tks_device_fill(tks_device_batch *batch, size_t rows, const int32_t *drafts,
                           uint32_t *masks, size_t words, void *stream, tks_error *error) {
    if (!batch)
        return report_null(error);
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    tks_call call = call_on(batch, &queue, rows);
    size_t needed = tks_mask_words(batch->memory.width);
    if (words < needed || words > INT32_MAX)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "a mask has %zu words, but %u logits need %zu",
                       words, batch->memory.width, needed);
    tks_queue_check_words(&queue, "masks", masks,
                          rows * (drafts ? batch->memory.slots : 1) * words);
    if (drafts)
        mask_drafts(batch, &queue, &call, drafts);
    call.out = masks;
    call.out_words = (uint32_t)words;
    tks_queue_launch(&queue,
                     (tks_launch){TKS_KERNEL_export, call.row_count * call.slots, 1, &call, false});
    return queue.status;
}

tks_status tks_device_accept(tks_device_batch *batch, size_t rows, const int32_t *tokens,
                             void *stream, tks_error *error) {
    if (!batch)
        return report_null(error);
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    tks_call call = call_on(batch, &queue, rows);
    if (tokens)
        take_values(&queue, &call, "tokens", tokens);
    return commit(batch, &queue, call, TKS_COMMIT_TOKENS);
}

tks_status tks_device_verify(tks_device_batch *batch, const tks_logit_rows *logits,
                             const int32_t *drafts, void *stream, tks_error *error) {
    if (!batch)
        return report_null(error);
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    tks_call call = {.slots = batch->memory.slots};
    tks_batch_take_logits(batch, &queue, &call, logits);
    mask_drafts(batch, &queue, &call, drafts);
    choose(&queue, &call);
    return commit(batch, &queue, call, TKS_COMMIT_CHOICES);
}

tks_status tks_device_rollback(tks_device_batch *batch, size_t rows, const int32_t *counts,
                               void *stream, tks_error *error) {
    if (!batch)
        return report_null(error);
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    tks_call call = call_on(batch, &queue, rows);
    take_values(&queue, &call, "counts", counts);
    return commit(batch, &queue, call, TKS_COMMIT_ROLLBACK);
}
