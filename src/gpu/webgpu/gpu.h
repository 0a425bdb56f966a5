/* An open device, and the work that goes through its queue rather than an encoder. */
#ifndef TKS_GPU_WEBGPU_GPU_H
#define TKS_GPU_WEBGPU_GPU_H

#include "gpu/webgpu/call.h"
#include <stdatomic.h>

struct tks_webgpu {
    tks_webgpu_functions api;
    size_t references;
    atomic_bool lost;
    WGPUInstance instance;
    WGPUDevice device;
    WGPUQueue queue;
    uint64_t max_binding_bytes;
    uint32_t alignment; /* of a binding's offset */

    WGPUBindGroupLayout layout;
    WGPUComputePipeline pipelines[TKS_SHADER_COUNT];
    WGPUBuffer blanks[TKS_BIND_COUNT]; /* for the bindings that a call has no use for */
    tks_call_cache mask_calls;
};

/* The shaders' source, which the build embeds. It ends in NUL. */
extern const unsigned char tks_wgsl_source[];

/* Between these two, the device's errors become the recorder's fault instead of reaching the
 * device's owner. The second does not wait for the queue. */
void tks_catch_begin(tks_recorder *r);
void tks_catch_end(tks_recorder *r);

/* Processes the instance's events until a callback sets `done`. */
void tks_await(const tks_webgpu_functions *api, WGPUInstance instance, const bool *done);

/* A zeroed buffer that the queue can write to, or NULL. A storage buffer can also be copied. */
WGPUBuffer tks_buffer_new(tks_recorder *r, const char *name, uint64_t bytes, WGPUBufferUsage usage);
void tks_buffer_free(const tks_webgpu *gpu, WGPUBuffer buffer);

/* Writes ahead of all that is not submitted yet, and pads to whole words with zeros. */
void tks_buffer_write(tks_recorder *r, WGPUBuffer buffer, uint64_t offset, const void *from,
                      size_t bytes);

/* A recorder with an encoder of its own, which tks_submit_and_read ends, even after a fault. That
 * submits the work, waits for it, and reads the start of `buffer`. */
tks_recorder tks_recorder_begin(tks_webgpu *gpu, tks_error *error);
void tks_submit_and_read(tks_recorder *r, WGPUBuffer buffer, void *to, size_t bytes);

/* The length for "%.*s" of an implementation's message. */
int tks_message_length(WGPUStringView message);

/* Fails unless the device's float arithmetic gives the recipe's results. */
tks_status tks_check_answers(tks_webgpu *gpu, tks_error *error);

#endif
