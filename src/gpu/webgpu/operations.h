/* The operations of driver.h for the WGSL shaders: a batch's buffers, and the shaders that each
 * call dispatches. With them, the calls of device.h take a tks_wgsl_range for each device pointer,
 * and an encoder for the stream. None reads back, so tks_device_beams_read is not among them. */
#ifndef TKS_GPU_WEBGPU_OPERATIONS_H
#define TKS_GPU_WEBGPU_OPERATIONS_H

#include "gpu/batch.h"
#include "gpu/webgpu/api.h"

/* These keep every shader's loops short enough for a software driver. */
enum {
    TKS_WGSL_MAX_WIDTH = 1 << 19,
    TKS_WGSL_MAX_CAPACITY = 1 << 22,
    TKS_WGSL_MAX_EDITS = 1 << 15
};

/* It is in host memory, and need only last for the call. */
typedef struct tks_wgsl_range {
    void *buffer;
    uint64_t offset; /* in bytes */

    /* tks_wgsl_check_memory sets these. */
    const char *name;
    tks_binding binding;
    uint32_t start;
} tks_wgsl_range;

typedef struct tks_wgsl_batch {
    tks_device_batch base;
    tks_wgsl_call call; /* what all its calls have in common */
    tks_group_cache groups;

    /* Of the tables, which come with the first grammar: */
    uint32_t used_bytes;
    bool *is_taken; /* for each word of the head and the directory */
} tks_wgsl_batch;

/* ---- operations.c ---- */

extern const tks_driver tks_wgsl_driver;

/* The calls of webgpu.h. WebGPU cannot call the host from an encoder, so its caller does. */
tks_status tks_wgsl_upload_masks(tks_device_batch *batch, size_t row, size_t kept,
                                 const int32_t *tokens, size_t count, const int32_t *drafts,
                                 void *encoder, tks_error *error);
tks_status tks_wgsl_upload_mask(tks_device_batch *batch, size_t row, int32_t token, void *encoder,
                                tks_error *error);

/* ---- tables.c ---- */

void tks_wgsl_upload_grammar(tks_upload *upload);

/* ---- passes.c ---- */

void tks_wgsl_check_memory(tks_queue *queue, const char *name, const void *memory,
                           tks_array_span span);

/* Puts a checked range, unless it is NULL, in the call. */
void tks_wgsl_bind(tks_queue *queue, tks_wgsl_call *call, tks_binding_slot slot,
                   const void *memory);

void tks_wgsl_retain_bindings(const tks_queue *queue, const tks_wgsl_call *call);
void tks_wgsl_release_bindings(const tks_queue *queue, const tks_wgsl_call *call);

/* Fails once the device is reported lost. */
void tks_wgsl_check_device(tks_queue *queue);

/* Records the dispatches in one pass. `cache` is NULL for a call that will not come again. */
void tks_wgsl_record(tks_queue *queue, tks_group_cache *cache, const tks_wgsl_call *call,
                     const tks_dispatch *dispatches, size_t count);

/* Records a dispatch whose input is a copy of the host's bytes, and returns that buffer, which is
 * for tks_wgpu_buffer_release. */
void *tks_wgsl_record_with_input(tks_queue *queue, tks_wgsl_call call, tks_dispatch dispatch,
                                 const void *input, size_t bytes);

void tks_group_cache_release(const tks_queue *queue, tks_group_cache *cache);

#endif
