/* The sampler's back end "webgpu": uploads one row, runs a batch's step on it, and reads the token
 * back. Samplers take turns, so that they share one device and one batch. */
#include "base/fork.h"
#include "base/memory.h"
#include "gpu/webgpu/native.h"
#include "gpu/webgpu/operations.h"
#include "sample/job.h"
#include <math.h>

enum { LEAST_ROOM = 256 };

/* One buffer holds all that the batch takes from its caller. Its first blocks are these. */
enum { TOKEN_BLOCK, STATUS_BLOCK, POSITION_BLOCK, ROW_BLOCK };

typedef struct accelerator {
    tks_accelerator base;
    tks_mutex lock;
    tks_fork_guard process;
    tks_webgpu *gpu;

    tks_device_batch *batch; /* for the latest width */
    tks_webgpu_address logits, mask;
} accelerator;

static tks_packed_row pack(tks_queue *queue, const tks_sampler *sampler, size_t width) {
    tks_device_memory most = {.buffers.capacity = TKS_WEBGPU_MAX_CAPACITY,
                              .width = (uint32_t)width,
                              .max_edits = TKS_WEBGPU_MAX_EDITS};
    tks_device_row row = {.size = sizeof row, .sampler = sampler};
    return tks_row_pack(queue, &row, &most);
}

static tks_status check(const tks_sampler *sampler, tks_error *error) {
    tks_queue queue = {.error = error};
    tks_free(pack(&queue, sampler, 1).biases);
    return queue.status;
}

static size_t room_for(size_t count, size_t most) {
    return 2 * count + LEAST_ROOM < most ? 2 * count + LEAST_ROOM : most;
}

/* Makes a batch for rows of this width, with room for the packed row's history and biases. */
static void make_batch(accelerator *self, tks_queue *queue, size_t width,
                       const tks_packed_row *packed) {
    tks_device_batch_options options = {
        .size = sizeof options,
        .rows = 1,
        .width = width,
        .pad_id = -1,
        .max_edits = (uint32_t)room_for(packed->record.settings.bias_count, TKS_WEBGPU_MAX_EDITS)};
    size_t capacity = room_for(packed->record.length, TKS_WEBGPU_MAX_CAPACITY);
    uint64_t block = self->gpu->alignment;
    uint64_t mask = (ROW_BLOCK + tks_blocks_for(4 * width, block)) * block;
    uint64_t tokens = mask + tks_blocks_for(4 * tks_mask_words(width), block) * block;
    WGPUBuffer buffer = tks_wgpu_buffer_new(queue, "a row", tokens + 4 * capacity);
    tks_webgpu_buffers buffers = {{buffer, tokens},
                                  capacity,
                                  {buffer, POSITION_BLOCK * block},
                                  {buffer, STATUS_BLOCK * block},
                                  {buffer, TOKEN_BLOCK * block}};
    tks_webgpu_batch *made = NULL;
    tks_device_batch_free(self->batch);
    if (buffer)
        queue->status = tks_webgpu_batch_new(self->gpu, NULL, &options, &buffers, queue->stream,
                                             &made, queue->error);
    self->batch = (tks_device_batch *)made;
    self->logits = (tks_webgpu_address){buffer, ROW_BLOCK * block};
    self->mask = (tks_webgpu_address){buffer, mask};
    tks_wgpu_buffer_release(queue, buffer);
}

/* Only what the settings read of the history goes up. */
static void take_history(tks_packed_row *packed, const tks_sampler *sampler, uint64_t step) {
    tks_row_settings *settings = &packed->record.settings;
    size_t length = settings->penalizes ? sampler->count : 0;
    size_t generated = sampler->count - sampler->prompt_count;
    if (settings->penalty_window && settings->penalty_window < length)
        length = settings->penalty_window;
    size_t output = generated < length ? generated : length;
    packed->tokens = length ? sampler->tokens + sampler->count - length : NULL;
    packed->position = (int32_t)length - 1;
    settings->prompt_length = (uint32_t)(length - output);
    settings->first_step = step - output;
    settings->min_tokens = generated < settings->min_tokens ? (uint32_t)output + 1 : 0;
    packed->record.length = (uint32_t)length;
}

static void record_step(accelerator *self, tks_queue *queue, const tks_row *row,
                        const tks_packed_row *packed) {
    const tks_device_memory *room = self->batch ? &self->batch->memory : NULL;
    tks_queue_check_range(queue, "the history on WebGPU", packed->record.length, 0,
                          TKS_WEBGPU_MAX_CAPACITY - 1);
    tks_queue_check_range(queue, "the width on WebGPU", row->width, 1, TKS_WEBGPU_MAX_WIDTH);
    if (!queue->status &&
        (!room || room->width != row->width || room->buffers.capacity <= packed->record.length ||
         room->max_edits < packed->record.settings.bias_count))
        make_batch(self, queue, row->width, packed);
    if (queue->status)
        return;
    size_t words = tks_mask_words(row->width);
    tks_webgpu_logits logits = {self->logits, row->dtype, 1, row->width, row->width};
    tks_webgpu_masks masks = {self->mask, row->mask_words < words ? row->mask_words : words, 0};
    tks_wgpu_buffer_write(queue, logits.data.buffer, logits.data.offset, row->logits,
                          row->width * tks_dtype_size(row->dtype));
    if (row->mask)
        tks_wgpu_buffer_write(queue, masks.data.buffer, masks.data.offset, row->mask,
                              4 * masks.words);
    tks_device_batch_start(self->batch, queue, 0, 1, *packed);
    if (!queue->status)
        queue->status = tks_webgpu_step((tks_webgpu_batch *)self->batch, &logits,
                                        row->mask ? &masks : NULL, queue->stream, queue->error);
}

static tks_status choose(tks_accelerator *base, const tks_sampler *sampler,
                         const tks_request *request, tks_choice *choice, tks_error *error) {
    accelerator *self = (accelerator *)base;
    if (tks_has_forked(&self->process))
        return tks_report(error, TKS_ERROR_BACKEND,
                          "backend \"webgpu\" does not survive a fork: start the process afresh");
    if (request->draft_probabilities)
        return tks_report(error, TKS_ERROR_UNSUPPORTED,
                          "draft_probabilities is not supported on a device");
    const tks_row *row = &request->row;
    tks_queue queue = {&self->gpu->base, NULL,
                       tks_check_logits(row->logits, row->dtype, row->width, error), error};
    tks_packed_row packed = pack(&queue, sampler, row->width);
    take_history(&packed, sampler, request->step);
    int32_t token = -1; /* as is the padding of a row with nothing to choose */
    if (row->width && !queue.status) {
        tks_mutex_lock(&self->lock);
        tks_wgpu_begin(&queue);
        record_step(self, &queue, row, &packed);
        tks_wgpu_submit_and_read(&queue, self->logits.buffer, &token, sizeof token);
        tks_mutex_unlock(&self->lock);
    }
    tks_free(packed.biases);
    if (queue.status || token < 0)
        return queue.status ? queue.status : tks_report_no_choice(row, error);
    *choice = (tks_choice){.token = token, .logprob = NAN};
    return TKS_OK;
}

/* After a fork the driver's threads are gone, and releasing the device would wait for them. */
static void destroy(tks_accelerator *base) {
    accelerator *self = (accelerator *)base;
    if (!tks_has_forked(&self->process)) {
        tks_device_batch_free(self->batch);
        tks_webgpu_free(self->gpu);
    }
    tks_free(self);
}

tks_status tks_webgpu_accelerator(const char *library, tks_accelerator **opened, tks_error *error) {
    accelerator *self = tks_malloc(sizeof *self);
    if (!self)
        return tks_report_no_memory(error);
    *self = (accelerator){
        .base = {1, check, choose, destroy}, .lock = TKS_MUTEX_INIT, .process = tks_process_id()};
    tks_status status = tks_webgpu_open_own(library, &self->gpu, error);
    if (status)
        tks_free(self);
    else
        *opened = &self->base;
    return status;
}
