/* Checking a call's buffers, and recording it. WebGPU clamps an access that is out of bounds, so a
 * size that went unchecked here would give a wrong token rather than a crash. */
#include "gpu/webgpu/gpu.h"

#include "sample/sample.h"
#include "sample/view.h"

enum { MOST_ROWS = 65535 };

tks_recorder tks_recorder_on(tks_webgpu *gpu, WGPUCommandEncoder encoder, tks_error *error) {
    tks_recorder r = {gpu, encoder, TKS_OK, error};
    if (atomic_load(&gpu->lost))
        tks_recorder_fail(&r, TKS_ERROR_BACKEND, "the WebGPU device is lost");
    return r;
}

void tks_recorder_fail(tks_recorder *r, tks_status status, const char *format, ...) {
    if (r->status)
        return;
    va_list list;
    va_start(list, format);
    r->status = tks_report_list(r->error, status, format, list);
    va_end(list);
}

void tks_recorder_check_range(tks_recorder *r, const char *name, size_t value, size_t least,
                              size_t most) {
    if (value < least || value > most)
        tks_recorder_fail(r, TKS_ERROR_ARGUMENT, "%s must be from %zu to %zu, not %zu", name, least,
                          most, value);
}

/* ---- Bindings ---- */

static void check_buffer(tks_recorder *r, const char *name, tks_webgpu_address address,
                         uint64_t bytes, uint32_t alignment) {
    const tks_webgpu *gpu = r->gpu;
    uint64_t size = gpu->api.BufferGetSize(address.buffer) / 4 * 4;
    if (!(gpu->api.BufferGetUsage(address.buffer) & WGPUBufferUsage_Storage))
        tks_recorder_fail(r, TKS_ERROR_ARGUMENT, "%s: the buffer lacks the usage Storage", name);
    if (address.offset % alignment)
        tks_recorder_fail(r, TKS_ERROR_ARGUMENT, "%s is not aligned to %u bytes", name, alignment);
    if (address.offset > size || bytes > size - address.offset)
        tks_recorder_fail(r, TKS_ERROR_ARGUMENT,
                          "%s needs %llu bytes from offset %llu, but its buffer's whole words are "
                          "%llu bytes",
                          name, (unsigned long long)bytes, (unsigned long long)address.offset,
                          (unsigned long long)size);
    if (address.offset % gpu->alignment + bytes > gpu->max_binding_bytes)
        tks_recorder_fail(r, TKS_ERROR_LIMIT,
                          "%s spans %llu bytes, but maxStorageBufferBindingSize allows %llu", name,
                          (unsigned long long)bytes, (unsigned long long)gpu->max_binding_bytes);
}

static bool overlap(tks_binding a, tks_binding b) {
    return a.buffer == b.buffer && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

void tks_bind(tks_recorder *r, tks_wgsl_call *call, tks_binding_slot slot, const char *name,
              tks_webgpu_address address, uint64_t count, uint32_t size) {
    if (!address.buffer)
        tks_recorder_fail(r, TKS_ERROR_ARGUMENT, "%s is NULL", name);
    if (r->status || count == 0)
        return;
    check_buffer(r, name, address, count * size, size);
    uint32_t skipped = (uint32_t)(address.offset % r->gpu->alignment);
    tks_binding binding = {address.buffer, address.offset - skipped,
                           (skipped + count * size + 3) / 4 * 4};
    for (size_t other = 0; other < TKS_BIND_COUNT; other++)
        if (overlap(binding, call->bindings[other]))
            tks_recorder_fail(r, TKS_ERROR_ARGUMENT,
                              "%s shares a block of %u bytes with another of the call's ranges",
                              name, r->gpu->alignment);
    call->bindings[slot] = binding;
    call->arguments.starts[slot] = skipped / size;
}

/* From the first element to the last. */
static uint64_t span_of(uint64_t rows, uint64_t width, uint64_t stride) {
    return rows && width ? (rows - 1) * stride + width : 0;
}

void tks_bind_logits(tks_recorder *r, tks_wgsl_call *call, const tks_webgpu_logits *logits) {
    size_t stride = logits->rows > 1 ? logits->stride : logits->width;
    if (!r->status)
        r->status = tks_check_logits(NULL, logits->dtype, 0, r->error);
    tks_recorder_check_range(r, "the logits' rows", logits->rows, 0, MOST_ROWS);
    tks_recorder_check_range(r, "the logits' width", logits->width, 0, TKS_WEBGPU_MAX_WIDTH);
    tks_recorder_check_range(r, "the logits' stride", stride, logits->width, INT32_MAX);
    tks_bind(r, call, TKS_BIND_INPUT, "logits", logits->data,
             span_of(logits->rows, logits->width, stride), (uint32_t)tks_dtype_size(logits->dtype));
    call->arguments.rows = (uint32_t)logits->rows;
    call->arguments.width = (uint32_t)logits->width;
    call->arguments.dtype = logits->dtype;
    call->arguments.stride = (uint32_t)stride;
}

void tks_bind_masks(tks_recorder *r, tks_wgsl_call *call, const tks_webgpu_masks *masks) {
    tks_recorder_check_range(r, "the masks' words", masks->words, 0, TKS_MAX_WIDTH / 32);
    tks_recorder_check_range(r, "the masks' stride", masks->stride, 0, INT32_MAX);
    if (masks->words > 0)
        tks_bind(r, call, TKS_BIND_MASKS, "masks", masks->data,
                 span_of(call->arguments.rows, masks->words, masks->stride), sizeof(uint32_t));
    call->arguments.has_masks = true;
    call->arguments.mask_words = (uint32_t)masks->words;
    call->arguments.mask_stride = (uint32_t)masks->stride;
}

void tks_retain_bindings(const tks_webgpu *gpu, const tks_wgsl_call *call) {
    for (size_t slot = 0; slot < TKS_BIND_COUNT; slot++)
        if (call->bindings[slot].buffer)
            gpu->api.BufferAddRef(call->bindings[slot].buffer);
}

void tks_release_bindings(const tks_webgpu *gpu, const tks_wgsl_call *call) {
    for (size_t slot = 0; slot < TKS_BIND_COUNT; slot++)
        tks_buffer_free(gpu, call->bindings[slot].buffer);
}

/* ---- Bind groups. Each has a uniform of its own, so recorded work never sees one change ---- */

static WGPUBindGroup make_group(tks_recorder *r, const tks_wgsl_call *call) {
    const tks_webgpu *gpu = r->gpu;
    size_t size = sizeof call->arguments;
    WGPUBuffer uniform = tks_buffer_new(r, "the arguments", size, WGPUBufferUsage_Uniform);
    if (!uniform)
        return NULL;
    tks_buffer_write(r, uniform, 0, &call->arguments, size);
    WGPUBindGroupEntry entries[1 + TKS_BIND_COUNT] = {{.buffer = uniform, .size = size}};
    for (uint32_t slot = 0; slot < TKS_BIND_COUNT; slot++) {
        tks_binding binding = call->bindings[slot];
        if (!binding.buffer)
            binding = (tks_binding){gpu->blanks[slot], 0, sizeof(uint32_t)};
        entries[1 + slot] = (WGPUBindGroupEntry){.binding = 1 + slot,
                                                 .buffer = binding.buffer,
                                                 .offset = binding.offset,
                                                 .size = binding.size};
    }
    WGPUBindGroupDescriptor descriptor = {
        .layout = gpu->layout, .entryCount = 1 + TKS_BIND_COUNT, .entries = entries};
    tks_catch_begin(r);
    WGPUBindGroup group = gpu->api.DeviceCreateBindGroup(gpu->device, &descriptor);
    tks_catch_end(r);
    tks_buffer_free(gpu, uniform);
    if (!r->status)
        return group;
    gpu->api.BindGroupRelease(group);
    return NULL;
}

static void forget_call(const tks_webgpu *gpu, tks_call_cache *cache, size_t index) {
    if (!cache->groups[index])
        return;
    gpu->api.BindGroupRelease(cache->groups[index]);
    tks_release_bindings(gpu, &cache->calls[index]);
}

void tks_call_cache_release(const tks_webgpu *gpu, tks_call_cache *cache) {
    for (size_t i = 0; i < TKS_KEPT_CALLS; i++)
        forget_call(gpu, cache, i);
}

/* The cache holds its buffers, so that no other can come to have the same handle. */
static WGPUBindGroup cached_group(tks_recorder *r, tks_call_cache *cache,
                                  const tks_wgsl_call *call) {
    for (size_t i = 0; i < TKS_KEPT_CALLS; i++)
        if (cache->groups[i] && memcmp(&cache->calls[i], call, sizeof *call) == 0)
            return cache->groups[i];
    WGPUBindGroup group = make_group(r, call);
    if (!group)
        return NULL;
    size_t index = cache->next++ % TKS_KEPT_CALLS;
    tks_retain_bindings(r->gpu, call);
    forget_call(r->gpu, cache, index);
    cache->calls[index] = *call;
    return cache->groups[index] = group;
}

/* ---- Recording ---- */

void tks_record(tks_recorder *r, tks_call_cache *cache, const tks_wgsl_call *call,
                const tks_dispatch *dispatches, size_t count) {
    const tks_webgpu_functions *api = &r->gpu->api;
    if (!r->encoder)
        tks_recorder_fail(r, TKS_ERROR_ARGUMENT, "encoder is NULL");
    if (r->status)
        return;
    WGPUBindGroup group = cache ? cached_group(r, cache, call) : make_group(r, call);
    if (!group)
        return;
    WGPUComputePassEncoder pass = api->CommandEncoderBeginComputePass(r->encoder, NULL);
    api->ComputePassEncoderSetBindGroup(pass, 0, group, 0, NULL);
    for (const tks_dispatch *dispatch = dispatches; dispatch < dispatches + count; dispatch++) {
        if (!dispatch->x || !dispatch->y)
            continue;
        api->ComputePassEncoderSetPipeline(pass, r->gpu->pipelines[dispatch->shader]);
        api->ComputePassEncoderDispatchWorkgroups(pass, dispatch->x, dispatch->y, 1);
    }
    api->ComputePassEncoderEnd(pass);
    api->ComputePassEncoderRelease(pass);
    if (!cache)
        api->BindGroupRelease(group);
}

void tks_record_with_input(tks_recorder *r, tks_wgsl_call call, tks_dispatch dispatch,
                           const uint32_t *words, size_t count) {
    size_t bytes = count * sizeof *words;
    WGPUBuffer input = tks_buffer_new(r, "an upload", bytes, WGPUBufferUsage_Storage);
    tks_buffer_write(r, input, 0, words, bytes);
    call.bindings[TKS_BIND_INPUT] = (tks_binding){input, 0, bytes};
    tks_record(r, NULL, &call, &dispatch, 1);
    tks_buffer_free(r->gpu, input);
}
