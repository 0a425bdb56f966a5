/* The checks that all calls share, and the calls that need no batch. */
#include "gpu/driver.h"

#include "base/memory.h"
#include "sample/job.h"
#include <math.h>

void tks_device_free(tks_device *device) {
    if (device && atomic_fetch_sub(&device->references, 1) == 1)
        device->driver->destroy(device);
}

void tks_queue_fail(tks_queue *queue, tks_status status, const char *format, ...) {
    if (queue->status)
        return;
    va_list list;
    va_start(list, format);
    queue->status = tks_report_list(queue->error, status, format, list);
    va_end(list);
}

void *tks_queue_calloc(tks_queue *queue, size_t count, size_t size) {
    void *memory = queue->status ? NULL : tks_calloc(count, size);
    if (!memory && !queue->status)
        queue->status = tks_report_no_memory(queue->error);
    return memory;
}

void tks_queue_launch(tks_queue *queue, tks_launch launch) {
    if (launch.blocks_x && launch.blocks_y)
        queue->device->driver->launch(queue, &launch);
}

void tks_queue_wait(tks_queue *queue) {
    if (queue->device->driver->wait)
        queue->device->driver->wait(queue);
}

void tks_queue_track(tks_queue *queue, void **tracker) {
    if (queue->device->driver->track)
        queue->device->driver->track(queue, tracker);
}

void tks_queue_check_range(tks_queue *queue, const char *name, size_t value, size_t least,
                           size_t most) {
    if (value < least || value > most)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s must be from %zu to %zu, not %zu", name,
                       least, most, value);
}

/* The width and the stride are in elements of `size` bytes. */
static void check_rows(tks_queue *queue, const char *name, const void *memory, size_t size,
                       size_t rows, uint64_t width, ptrdiff_t stride) {
    size_t step = stride < 0 ? 0 - (size_t)stride : (size_t)stride;
    size_t last_row = 0;
    size_t elements;
    tks_array_span span = {size, 0, 0};
    if (rows && (tks_mul_overflows(rows - 1, step, &last_row) ||
                 tks_add_overflows(last_row, width, &elements) ||
                 tks_mul_overflows(elements, size, &span.bytes)))
        span.bytes = SIZE_MAX;
    else if (stride < 0)
        span.before = last_row * size;
    if (!memory)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s is NULL", name);
    if (!queue->status)
        tks_operations_of(queue)->check_memory(queue, name, memory, span);
}

void tks_queue_check_words(tks_queue *queue, const char *name, const void *memory, uint64_t count) {
    check_rows(queue, name, memory, sizeof(uint32_t), 1, count, 0);
}

void tks_queue_check_logits(tks_queue *queue, const tks_logit_rows *logits) {
    if (queue->status || !logits->rows)
        return;
    queue->status = tks_check_logits(logits->data, logits->dtype, logits->width, queue->error);
    check_rows(queue, "logits", logits->data, tks_dtype_size(logits->dtype), logits->rows,
               logits->width, logits->stride);
}

void tks_queue_check_masks(tks_queue *queue, const tks_mask_rows *masks, size_t rows) {
    if (masks->words)
        check_rows(queue, "masks", masks->data, sizeof *masks->data, rows, masks->words,
                   masks->stride);
}

void tks_queue_forbid_capture(tks_queue *queue, const char *call) {
    const tks_driver *driver = queue->device->driver;
    if (driver->is_capturing && driver->is_capturing(queue))
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s cannot be captured in a graph", call);
}

static tks_status write_masks(const tks_device *device, const tks_logit_rows *logits,
                              const tks_mask_rows *masks, float forbidden, bool additive,
                              void *stream, tks_error *error) {
    if (!device)
        return tks_report(error, TKS_ERROR_ARGUMENT, "device is NULL");
    tks_queue queue = {device, stream, tks_check_masking(logits, masks, forbidden, error), error};
    if (queue.status || !logits->rows || !logits->width)
        return queue.status;
    tks_queue_check_logits(&queue, logits);
    tks_queue_check_masks(&queue, masks, logits->rows);
    tks_mask_call call = {*logits, *masks, tks_encode_logit(forbidden, logits->dtype), additive};
    if (!queue.status)
        tks_operations_of(&queue)->write_masks(&queue, &call);
    return queue.status;
}

tks_status tks_device_apply_mask(const tks_device *device, const tks_logit_rows *logits,
                                 const tks_mask_rows *masks, void *stream, tks_error *error) {
    return write_masks(device, logits, masks, -INFINITY, false, stream, error);
}

tks_status tks_device_additive_mask(const tks_device *device, const tks_logit_rows *out,
                                    const tks_mask_rows *masks, float forbidden, void *stream,
                                    tks_error *error) {
    return write_masks(device, out, masks, forbidden, true, stream, error);
}
