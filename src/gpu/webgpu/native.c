/* api.h and native.h, on the caller's implementation of webgpu.h. */
#include "gpu/webgpu/native.h"

#include "base/memory.h"
#include "base/os.h"
#include <string.h>

enum { EAGER_POLLS = 256, NAP_NANOSECONDS = 20000, MOST_MESSAGE_BYTES = 600 };

#define MOST_BINDING_BYTES (1U << 31)
#define UNIFORM_BYTES ((sizeof(tks_wgsl_arguments) + 15) / 16 * 16)

typedef struct native_device {
    tks_webgpu base;
    tks_webgpu_functions api;
    WGPUInstance instance;
    WGPUDevice device;
    WGPUQueue queue;
    WGPUBindGroupLayout layout;
    WGPUComputePipeline pipelines[TKS_SHADER_COUNT];
    WGPUBuffer blanks[TKS_BIND_COUNT]; /* for the bindings that a call has no use for */
} native_device;

static native_device *native_of(const tks_queue *queue) {
    return (native_device *)queue->device;
}

static WGPUStringView text(const char *string) {
    return (WGPUStringView){string, WGPU_STRLEN};
}

/* ---- Errors ---- */

int tks_wgpu_message_length(WGPUStringView message) {
    size_t most = message.length < MOST_MESSAGE_BYTES ? message.length : MOST_MESSAGE_BYTES;
    return message.data ? (int)strnlen(message.data, most) : 0;
}

/* wgpu-native has no wgpuInstanceWaitAny. */
void tks_wgpu_await(const tks_webgpu_functions *api, WGPUInstance instance, const bool *done) {
    for (size_t polls = 0; !*done; polls++) {
        if (polls > EAGER_POLLS)
            tks_sleep_nanoseconds(NAP_NANOSECONDS);
        else if (polls > 0)
            tks_yield();
        api->InstanceProcessEvents(instance);
    }
}

/* Until end_catching, the device's errors become the queue's fault instead of reaching the device's
 * owner. A native implementation knows them at once, with no wait for the GPU. */
static void begin_catching(const native_device *gpu) {
    gpu->api.DevicePushErrorScope(gpu->device, WGPUErrorFilter_Validation);
    gpu->api.DevicePushErrorScope(gpu->device, WGPUErrorFilter_OutOfMemory);
}

static void on_error_scope(WGPUPopErrorScopeStatus status, WGPUErrorType type,
                           WGPUStringView message, void *queue, void *done) {
    if (status != WGPUPopErrorScopeStatus_Success || type != WGPUErrorType_NoError)
        tks_queue_fail(queue,
                       type == WGPUErrorType_OutOfMemory ? TKS_ERROR_MEMORY : TKS_ERROR_BACKEND,
                       "WebGPU: %.*s", tks_wgpu_message_length(message), message.data);
    *(bool *)done = true;
}

static void end_catching(tks_queue *queue) {
    const native_device *gpu = native_of(queue);
    for (int scope = 0; scope < 2; scope++) {
        bool done = false;
        gpu->api.DevicePopErrorScope(
            gpu->device, (WGPUPopErrorScopeCallbackInfo){NULL, WGPUCallbackMode_AllowProcessEvents,
                                                         on_error_scope, queue, &done});
        tks_wgpu_await(&gpu->api, gpu->instance, &done);
    }
}

/* ---- Buffers ---- */

static WGPUBuffer new_buffer(tks_queue *queue, const char *name, uint64_t bytes,
                             WGPUBufferUsage usage) {
    const native_device *gpu = native_of(queue);
    if (bytes > gpu->base.max_binding_bytes)
        tks_queue_fail(queue, TKS_ERROR_LIMIT,
                       "%s would take %llu bytes, but maxStorageBufferBindingSize allows %u", name,
                       (unsigned long long)bytes, gpu->base.max_binding_bytes);
    if (queue->status)
        return NULL;
    WGPUBufferDescriptor descriptor = {
        .label = text(name), .usage = usage | WGPUBufferUsage_CopyDst, .size = (bytes + 3) / 4 * 4};
    begin_catching(gpu);
    WGPUBuffer buffer = gpu->api.DeviceCreateBuffer(gpu->device, &descriptor);
    end_catching(queue);
    if (!queue->status)
        return buffer;
    tks_wgpu_buffer_release(queue, buffer);
    return NULL;
}

void *tks_wgpu_buffer_new(tks_queue *queue, const char *name, uint64_t bytes) {
    return new_buffer(queue, name, bytes, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc);
}

void tks_wgpu_buffer_retain(const tks_queue *queue, void *buffer) {
    native_of(queue)->api.BufferAddRef(buffer);
}

void tks_wgpu_buffer_release(const tks_queue *queue, void *buffer) {
    if (buffer)
        native_of(queue)->api.BufferRelease(buffer);
}

uint64_t tks_wgpu_buffer_size(tks_queue *queue, const char *name, void *buffer) {
    const tks_webgpu_functions *api = &native_of(queue)->api;
    if (!(api->BufferGetUsage(buffer) & WGPUBufferUsage_Storage))
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s: the buffer lacks the usage Storage", name);
    return api->BufferGetSize(buffer);
}

void tks_wgpu_buffer_write(tks_queue *queue, void *buffer, uint64_t offset, const void *from,
                           size_t bytes) {
    if (queue->status)
        return;
    const native_device *gpu = native_of(queue);
    size_t whole = bytes / 4 * 4;
    begin_catching(gpu);
    if (whole > 0)
        gpu->api.QueueWriteBuffer(gpu->queue, buffer, offset, from, whole);
    if (whole < bytes) {
        uint32_t last = 0;
        memcpy(&last, (const char *)from + whole, bytes - whole);
        gpu->api.QueueWriteBuffer(gpu->queue, buffer, offset + whole, &last, sizeof last);
    }
    end_catching(queue);
}

/* ---- Passes ---- */

void *tks_wgpu_group_new(tks_queue *queue, const tks_wgsl_call *call) {
    const native_device *gpu = native_of(queue);
    WGPUBuffer uniform = new_buffer(queue, "the arguments", UNIFORM_BYTES, WGPUBufferUsage_Uniform);
    if (!uniform)
        return NULL;
    tks_wgpu_buffer_write(queue, uniform, 0, &call->arguments, sizeof call->arguments);
    WGPUBindGroupEntry entries[1 + TKS_BIND_COUNT] = {{.buffer = uniform, .size = UNIFORM_BYTES}};
    for (uint32_t slot = 0; slot < TKS_BIND_COUNT; slot++) {
        tks_binding binding = call->bindings[slot];
        if (!binding.buffer)
            binding = (tks_binding){gpu->blanks[slot], 0, sizeof(uint32_t)};
        entries[1 + slot] =
            (WGPUBindGroupEntry){.binding = 1 + slot,
                                 .buffer = binding.buffer,
                                 .offset = (uint64_t)binding.block * gpu->base.alignment,
                                 .size = binding.bytes};
    }
    WGPUBindGroupDescriptor descriptor = {
        .layout = gpu->layout, .entryCount = 1 + TKS_BIND_COUNT, .entries = entries};
    begin_catching(gpu);
    WGPUBindGroup group = gpu->api.DeviceCreateBindGroup(gpu->device, &descriptor);
    end_catching(queue);
    tks_wgpu_buffer_release(queue, uniform);
    if (!queue->status)
        return group;
    tks_wgpu_group_release(queue, group);
    return NULL;
}

void tks_wgpu_group_release(const tks_queue *queue, void *group) {
    native_of(queue)->api.BindGroupRelease(group);
}

void tks_wgpu_dispatch(const tks_queue *queue, void *group, const tks_dispatch *dispatches,
                       size_t count) {
    const native_device *gpu = native_of(queue);
    WGPUComputePassEncoder pass = gpu->api.CommandEncoderBeginComputePass(queue->stream, NULL);
    gpu->api.ComputePassEncoderSetBindGroup(pass, 0, group, 0, NULL);
    for (const tks_dispatch *dispatch = dispatches; dispatch < dispatches + count; dispatch++) {
        if (!dispatch->x || !dispatch->y)
            continue;
        gpu->api.ComputePassEncoderSetPipeline(pass, gpu->pipelines[dispatch->shader]);
        gpu->api.ComputePassEncoderDispatchWorkgroups(pass, dispatch->x, dispatch->y, 1);
    }
    gpu->api.ComputePassEncoderEnd(pass);
    gpu->api.ComputePassEncoderRelease(pass);
}

/* ---- Reading back ---- */

void tks_wgpu_begin(tks_queue *queue) {
    const native_device *gpu = native_of(queue);
    queue->stream = gpu->api.DeviceCreateCommandEncoder(gpu->device, NULL);
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *queue, void *done) {
    if (status != WGPUMapAsyncStatus_Success)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "WebGPU gave no result: %.*s",
                       tks_wgpu_message_length(message), message.data);
    *(bool *)done = true;
}

static void read_mapped(tks_queue *queue, WGPUBuffer buffer, void *to, size_t bytes) {
    const native_device *gpu = native_of(queue);
    bool done = false;
    gpu->api.BufferMapAsync(buffer, WGPUMapMode_Read, 0, bytes,
                            (WGPUBufferMapCallbackInfo){NULL, WGPUCallbackMode_AllowProcessEvents,
                                                        on_mapped, queue, &done});
    tks_wgpu_await(&gpu->api, gpu->instance, &done);
    if (queue->status)
        return;
    memcpy(to, gpu->api.BufferGetConstMappedRange(buffer, 0, bytes), bytes);
    gpu->api.BufferUnmap(buffer);
}

void tks_wgpu_submit_and_read(tks_queue *queue, void *buffer, void *to, size_t bytes) {
    const native_device *gpu = native_of(queue);
    WGPUBuffer mappable = new_buffer(queue, "the results", bytes, WGPUBufferUsage_MapRead);
    if (mappable) {
        gpu->api.CommandEncoderCopyBufferToBuffer(queue->stream, buffer, 0, mappable, 0, bytes);
        /* Errors are caught before the submission, at which wgpu-native would end the process. */
        begin_catching(gpu);
        WGPUCommandBuffer commands = gpu->api.CommandEncoderFinish(queue->stream, NULL);
        end_catching(queue);
        if (!queue->status)
            gpu->api.QueueSubmit(gpu->queue, 1, &commands);
        gpu->api.CommandBufferRelease(commands);
    }
    if (!queue->status)
        read_mapped(queue, mappable, to, bytes);
    tks_wgpu_buffer_release(queue, mappable);
    gpu->api.CommandEncoderRelease(queue->stream);
}

/* ---- Opening and closing ---- */

static void read_limits(tks_queue *queue) {
    native_device *gpu = native_of(queue);
    WGPULimits limits = WGPU_LIMITS_INIT;
    if (gpu->api.DeviceGetLimits(gpu->device, &limits) != WGPUStatus_Success)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "the WebGPU device does not tell its limits");
    if (limits.maxComputeInvocationsPerWorkgroup < TKS_WGSL_LANES ||
        limits.maxStorageBuffersPerShaderStage < TKS_BIND_COUNT)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "the WebGPU device is below the default limits");
    uint64_t most = tks_min64(limits.maxStorageBufferBindingSize, limits.maxBufferSize);
    gpu->base.max_binding_bytes = (uint32_t)tks_min64(most, MOST_BINDING_BYTES);
    gpu->base.alignment = limits.minStorageBufferOffsetAlignment;
}

static WGPUBindGroupLayout make_layout(const native_device *gpu) {
    WGPUBindGroupLayoutEntry entries[1 + TKS_BIND_COUNT];
    for (uint32_t i = 0; i <= TKS_BIND_COUNT; i++)
        entries[i] = (WGPUBindGroupLayoutEntry){.binding = i,
                                                .visibility = WGPUShaderStage_Compute,
                                                .buffer.type = WGPUBufferBindingType_Storage};
    entries[0].buffer.type = WGPUBufferBindingType_Uniform;
    entries[1 + TKS_BIND_tables].buffer.type = WGPUBufferBindingType_ReadOnlyStorage;
    WGPUBindGroupLayoutDescriptor layout = {.entryCount = 1 + TKS_BIND_COUNT, .entries = entries};
    return gpu->api.DeviceCreateBindGroupLayout(gpu->device, &layout);
}

#define SHADER_NAME(name) #name,

static void make_pipelines(tks_queue *queue, const char *code) {
    static const char *const names[] = {TKS_SHADERS(SHADER_NAME)};
    native_device *gpu = native_of(queue);
    const tks_webgpu_functions *api = &gpu->api;
    WGPUShaderSourceWGSL source = {{.sType = WGPUSType_ShaderSourceWGSL}, text(code)};
    begin_catching(gpu);
    gpu->layout = make_layout(gpu);
    WGPUShaderModule module = api->DeviceCreateShaderModule(
        gpu->device, &(WGPUShaderModuleDescriptor){&source.chain, text("toksieve")});
    WGPUPipelineLayout layout = api->DeviceCreatePipelineLayout(
        gpu->device, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1,
                                                     .bindGroupLayouts = &gpu->layout});
    for (size_t i = 0; i < TKS_SHADER_COUNT; i++) {
        WGPUComputePipelineDescriptor pipeline = {
            .label = text(names[i]),
            .layout = layout,
            .compute = {.module = module, .entryPoint = text(names[i])}};
        gpu->pipelines[i] = api->DeviceCreateComputePipeline(gpu->device, &pipeline);
    }
    api->PipelineLayoutRelease(layout);
    api->ShaderModuleRelease(module);
    end_catching(queue);
}

#define NOTE_IF_MISSING(name) missing = api.name ? missing : #name;

void tks_wgpu_open(tks_queue *queue, const tks_driver *driver,
                   const tks_webgpu_functions *functions, WGPUInstance instance,
                   WGPUDevice device) {
    tks_webgpu_functions api = {.size = sizeof api};
    const char *missing = NULL;
    queue->status = tks_options_read(&api, sizeof api, functions, queue->error);
    TKS_WEBGPU_FUNCTIONS(NOTE_IF_MISSING)
    if (missing)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "functions: %s is NULL", missing);
    native_device *gpu = tks_queue_calloc(queue, 1, sizeof *gpu);
    if (!gpu)
        return;
    api.InstanceAddRef(instance);
    api.DeviceAddRef(device);
    *gpu = (native_device){.base.base = {.driver = driver, .references = 1},
                           .api = api,
                           .instance = instance,
                           .device = device,
                           .queue = api.DeviceGetQueue(device)};
    queue->device = &gpu->base.base;
    read_limits(queue);
    for (size_t i = 0; i < TKS_BIND_COUNT; i++)
        gpu->blanks[i] = tks_wgpu_buffer_new(queue, "a blank", sizeof(uint32_t));
    char *code = tks_wgsl_module();
    if (!code)
        queue->status = tks_report_no_memory(queue->error);
    if (!queue->status)
        make_pipelines(queue, code);
    tks_free(code);
}

void tks_wgpu_close(const tks_queue *queue) {
    native_device *gpu = native_of(queue);
    for (size_t i = 0; i < TKS_BIND_COUNT; i++)
        tks_wgpu_buffer_release(queue, gpu->blanks[i]);
    for (size_t i = 0; i < TKS_SHADER_COUNT; i++)
        if (gpu->pipelines[i])
            gpu->api.ComputePipelineRelease(gpu->pipelines[i]);
    if (gpu->layout)
        gpu->api.BindGroupLayoutRelease(gpu->layout);
    gpu->api.QueueRelease(gpu->queue);
    gpu->api.DeviceRelease(gpu->device);
    gpu->api.InstanceRelease(gpu->instance);
    tks_free(gpu);
}
