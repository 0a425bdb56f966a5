/* Binding the caller's buffers, and recording compute passes. WebGPU clamps an access that is out
 * of bounds, so a size that went unchecked here would give a wrong token rather than a crash. */
#include "gpu/webgpu/operations.h"

#include <string.h>

void tks_wgsl_check_memory(tks_queue *queue, const char *name, const void *memory,
                           tks_array_span span) {
    const tks_webgpu *gpu = tks_webgpu_of(queue);
    tks_wgsl_range *range = (tks_wgsl_range *)memory;
    if (!span.bytes)
        return;
    uint64_t size = tks_wgpu_buffer_size(queue, name, range->buffer) / 4 * 4;
    uint32_t skipped = (uint32_t)(range->offset % gpu->alignment);
    if (range->offset % span.alignment)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s is not aligned to %zu bytes", name,
                       span.alignment);
    if (span.before)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s has a negative stride", name);
    if (range->offset > size || span.bytes > size - range->offset)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "%s needs %zu bytes from offset %llu, but its buffer's whole words are %llu "
                       "bytes",
                       name, span.bytes, (unsigned long long)range->offset,
                       (unsigned long long)size);
    if (span.bytes > gpu->max_binding_bytes - skipped)
        tks_queue_fail(queue, TKS_ERROR_LIMIT,
                       "%s spans %zu bytes, but maxStorageBufferBindingSize allows %u", name,
                       span.bytes, gpu->max_binding_bytes);
    range->name = name;
    range->binding = (tks_binding){range->buffer, (uint32_t)(range->offset / gpu->alignment),
                                   (uint32_t)(skipped + span.bytes + 3) / 4 * 4};
    range->start = skipped / (uint32_t)span.alignment;
}

static bool overlap(tks_binding a, tks_binding b, uint32_t alignment) {
    return a.buffer == b.buffer && a.block < b.block + tks_blocks_for(b.bytes, alignment) &&
           b.block < a.block + tks_blocks_for(a.bytes, alignment);
}

void tks_wgsl_bind(tks_queue *queue, tks_wgsl_call *call, tks_binding_slot slot,
                   const void *memory) {
    const tks_wgsl_range *range = memory;
    uint32_t alignment = tks_webgpu_of(queue)->alignment;
    if (!range || queue->status)
        return;
    for (size_t other = 0; other < TKS_BIND_COUNT; other++)
        if (overlap(range->binding, call->bindings[other], alignment))
            tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                           "%s shares a block of %u bytes with another of the call's ranges",
                           range->name, alignment);
    call->bindings[slot] = range->binding;
    call->arguments.starts[slot] = range->start;
}

void tks_wgsl_retain_bindings(const tks_queue *queue, const tks_wgsl_call *call) {
    for (size_t slot = 0; slot < TKS_BIND_COUNT; slot++)
        if (call->bindings[slot].buffer)
            tks_wgpu_buffer_retain(queue, call->bindings[slot].buffer);
}

void tks_wgsl_release_bindings(const tks_queue *queue, const tks_wgsl_call *call) {
    for (size_t slot = 0; slot < TKS_BIND_COUNT; slot++)
        tks_wgpu_buffer_release(queue, call->bindings[slot].buffer);
}

/* ---- The cache of bind groups. It holds their buffers, so that no handle is used again ---- */

static void evict(const tks_queue *queue, tks_group_cache *cache, size_t index) {
    if (!cache->groups[index])
        return;
    tks_wgpu_group_release(queue, cache->groups[index]);
    tks_wgsl_release_bindings(queue, &cache->calls[index]);
}

void tks_group_cache_release(const tks_queue *queue, tks_group_cache *cache) {
    for (size_t i = 0; i < TKS_CACHED_GROUPS; i++)
        evict(queue, cache, i);
}

static void *cached_group(tks_queue *queue, tks_group_cache *cache, const tks_wgsl_call *call) {
    size_t bytes = offsetof(tks_wgsl_call, arguments) + sizeof call->arguments; /* no padding */
    for (size_t i = 0; i < TKS_CACHED_GROUPS; i++)
        if (cache->groups[i] && memcmp(&cache->calls[i], call, bytes) == 0)
            return cache->groups[i];
    void *group = tks_wgpu_group_new(queue, call);
    if (!group)
        return NULL;
    size_t index = cache->next++ % TKS_CACHED_GROUPS;
    tks_wgsl_retain_bindings(queue, call);
    evict(queue, cache, index);
    cache->calls[index] = *call;
    return cache->groups[index] = group;
}

/* ---- Recording ---- */

void tks_wgsl_check_device(tks_queue *queue) {
    if (atomic_load(&tks_webgpu_of(queue)->lost))
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "the WebGPU device is lost");
}

void tks_wgsl_record(tks_queue *queue, tks_group_cache *cache, const tks_wgsl_call *call,
                     const tks_dispatch *dispatches, size_t count) {
    tks_wgsl_check_device(queue);
    if (!queue->stream)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "encoder is NULL");
    if (queue->status)
        return;
    void *group = cache ? cached_group(queue, cache, call) : tks_wgpu_group_new(queue, call);
    if (group)
        tks_wgpu_dispatch(queue, group, dispatches, count);
    if (group && !cache)
        tks_wgpu_group_release(queue, group);
}

void *tks_wgsl_record_with_input(tks_queue *queue, tks_wgsl_call call, tks_dispatch dispatch,
                                 const void *input, size_t bytes) {
    void *buffer = tks_wgpu_buffer_new(queue, "an upload", bytes);
    tks_wgpu_buffer_write(queue, buffer, 0, input, bytes);
    call.bindings[TKS_BIND_input] = (tks_binding){buffer, 0, (uint32_t)bytes};
    tks_wgsl_record(queue, NULL, &call, &dispatch, 1);
    return buffer;
}
