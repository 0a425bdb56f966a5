/* Opening and closing a Metal device. Opening compiles the kernels, and checks that they lay out
 * their arguments and do their arithmetic as the host does. */
#include "gpu/metal/gpu.h"

#include "base/memory.h"
#include <stdio.h>
#include <toksieve/metal.h>

/* kernels.metal, with all that it includes. */
extern const unsigned char tks_metal_source[];

/* Metal does not tell a GPU's cores, nor its SIMD width before a kernel is compiled. */
enum { USUAL_CORES = 16, USUAL_LANES = 32 };

#define DESCRIBE(name, arguments, memory, threads, blocks)                                         \
    {"tks_" #name "_entry", sizeof(arguments)},
static const struct {
    const char *name;
    size_t call_bytes;
} kernels[] = {TKS_METAL_KERNELS(DESCRIBE)};

static tks_object string_of(const char *text) {
    return SEND(objc_getClass("NSString"), "stringWithUTF8String:", text);
}

static tks_object new_library(tks_queue *queue, uint32_t lanes) {
    char heading[32];
    snprintf(heading, sizeof heading, "#define TKS_LANES %uU\n", lanes);
    tks_object source = SEND(string_of(heading),
                             "stringByAppendingString:", string_of((const char *)tks_metal_source));
    tks_object options = SEND(objc_getClass("MTLCompileOptions"), "new");
    tks_object error = NULL;
    SEND(options, "setLanguageVersion:", MTL_LANGUAGE_VERSION_3_1);
    SEND(options, "setMathMode:", MTL_MATH_MODE_SAFE);
    tks_object library = SEND(tks_metal_of(queue)->device,
                              "newLibraryWithSource:options:error:", source, options, &error);
    SEND(options, "release");
    if (!library)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: the kernels did not compile: %s",
                       tks_metal_reason(error));
    return library;
}

/* Stops at a pipeline that turns out to have another SIMD width, and returns that. */
static uint32_t make_pipelines(tks_queue *queue, uint32_t lanes) {
    tks_metal *gpu = tks_metal_of(queue);
    tks_object library = new_library(queue, lanes);
    uint32_t width = lanes;
    for (size_t i = 0; !queue->status && width == lanes && i < TKS_METAL_KERNEL_COUNT; i++) {
        tks_object error = NULL;
        tks_object function = SEND(library, "newFunctionWithName:", string_of(kernels[i].name));
        SEND(gpu->pipelines[i], "release");
        gpu->pipelines[i] =
            !function
                ? NULL
                : SEND(gpu->device, "newComputePipelineStateWithFunction:error:", function, &error);
        SEND(function, "release");
        if (gpu->pipelines[i])
            width = (uint32_t)SEND_FOR_NUMBER(gpu->pipelines[i], "threadExecutionWidth");
        else
            tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: %s has no pipeline: %s",
                           kernels[i].name, tks_metal_reason(error));
    }
    SEND(library, "release");
    return width;
}

static uint32_t compile(tks_queue *queue) {
    uint32_t lanes = make_pipelines(queue, USUAL_LANES);
    if (lanes != USUAL_LANES && (lanes < 8 || lanes > 64 || make_pipelines(queue, lanes) != lanes))
        tks_queue_fail(queue, TKS_ERROR_BACKEND,
                       "Metal: the kernels need one SIMD width, from 8 to 64, and one has %u",
                       lanes);
    return lanes;
}

static void check_shape(tks_queue *queue, size_t kernel, tks_metal_shape shape) {
    uintptr_t most =
        SEND_FOR_NUMBER(tks_metal_of(queue)->pipelines[kernel], "maxTotalThreadsPerThreadgroup");
    if (shape.call_bytes != kernels[kernel].call_bytes)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: %s takes %u bytes, but the host has %zu",
                       kernels[kernel].name, shape.call_bytes, kernels[kernel].call_bytes);
    if (shape.threads > most)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: %s needs %u threads, but may have %zu",
                       kernels[kernel].name, shape.threads, (size_t)most);
}

static void probe_device(tks_queue *queue, uint32_t lanes) {
    tks_metal *gpu = tks_metal_of(queue);
    tks_mapped mapped = tks_metal_allocate_mapped(queue, sizeof(tks_metal_probe));
    tks_metal_probe *probe = mapped.host;
    if (!probe)
        return;
    tks_probe_call call = {mapped.address};
    tks_selftest_write(probe->cases);
    gpu->shapes[TKS_KERNEL_probe_device] =
        (tks_metal_shape){lanes, TKS_SCRATCH_BUFFER_BYTES, sizeof call};
    tks_queue_launch(queue, (tks_launch){(tks_kernel)TKS_KERNEL_probe_device, 1, 1, &call, false});
    tks_metal_wait_for_all(queue);
    for (size_t i = 0; !queue->status && i < TKS_METAL_KERNEL_COUNT; i++)
        check_shape(queue, i, gpu->shapes[i] = probe->shapes[i]);
    if (!queue->status)
        queue->status = tks_selftest_check(probe->cases, "Metal", queue->error);
    tks_metal_release(queue, mapped.address);
}

static void set_up(tks_queue *queue) {
    tks_metal *gpu = tks_metal_of(queue);
    tks_object descriptor_class = objc_getClass("MTLResidencySetDescriptor");
    if (!gpu->device)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: this machine has no GPU");
    else if (!descriptor_class)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: install macOS 15 or later");
    else if (!SEND_FOR_BOOL(gpu->device, "supportsFamily:", MTL_GPU_FAMILY_METAL3))
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: the GPU is not of the Metal 3 family");
    if (queue->status)
        return;
    tks_object error = NULL;
    tks_object descriptor = SEND(descriptor_class, "new");
    gpu->residency = SEND(gpu->device, "newResidencySetWithDescriptor:error:", descriptor, &error);
    SEND(descriptor, "release");
    gpu->own_queue = SEND(gpu->device, "newCommandQueue");
    gpu->listener = SEND(objc_getClass("MTLSharedEventListener"), "new");
    if (!gpu->residency || !gpu->own_queue || !gpu->listener)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: no residency set, queue or listener: %s",
                       tks_metal_reason(error));
    else
        probe_device(queue, compile(queue));
}

static void release_buffers(tks_metal_buffer *buffer) {
    for (tks_metal_buffer *next; buffer; buffer = next) {
        next = buffer->next;
        SEND(buffer->object, "release");
        tks_free(buffer);
    }
}

static void destroy(tks_device *device) {
    tks_metal *gpu = (tks_metal *)device;
    tks_metal_wait_for_all(&(tks_queue){device, NULL, TKS_OK, NULL});
    void *pool = objc_autoreleasePoolPush();
    for (uint32_t i = 0; i < gpu->pending.count; i++)
        SEND(gpu->pending.items[i].commands, "release");
    for (uint32_t i = 0; i < gpu->signals.count; i++)
        SEND(gpu->signals.items[i].event, "release");
    for (uint32_t i = 0; i < gpu->queue_states.count; i++) {
        SEND(gpu->queue_states.items[i].scratch, "release");
        SEND(gpu->queue_states.items[i].fence, "release");
    }
    for (size_t i = 0; i < TKS_METAL_KERNEL_COUNT; i++)
        SEND(gpu->pipelines[i], "release");
    release_buffers(gpu->owned);
    release_buffers(gpu->attached);
    release_buffers(gpu->released);
    SEND(gpu->residency, "release");
    SEND(gpu->listener, "release");
    SEND(gpu->own_queue, "release");
    SEND(gpu->device, "release");
    objc_autoreleasePoolPop(pool);
    tks_free(gpu->pending.items);
    tks_free(gpu->signals.items);
    tks_free(gpu->queue_states.items);
    tks_free(gpu);
}

tks_status tks_metal_open(void *mtl_device, tks_device **device, tks_error *error) {
    static const tks_driver driver = {.operations = &tks_kernel_operations,
                                      .allocate = tks_metal_allocate,
                                      .release = tks_metal_release,
                                      .allocate_mapped = tks_metal_allocate_mapped,
                                      .release_mapped = tks_metal_release,
                                      .clear = tks_metal_clear,
                                      .upload = tks_metal_upload,
                                      .download = tks_metal_download,
                                      .launch = tks_metal_launch,
                                      .call_host = tks_metal_call_host,
                                      .wait = tks_metal_wait_for_all,
                                      .reaches = tks_metal_reaches,
                                      .destroy = destroy};
    if (!device)
        return tks_report(error, TKS_ERROR_ARGUMENT, "device is NULL");
    tks_metal *gpu = tks_calloc(1, sizeof *gpu);
    if (!gpu)
        return tks_report_no_memory(error);
    *gpu = (tks_metal){.base = {&driver, 1, USUAL_CORES}, .lock = TKS_MUTEX_INIT};
    tks_queue queue = {&gpu->base, NULL, TKS_OK, error};
    void *pool = objc_autoreleasePoolPush();
    gpu->device = mtl_device ? SEND(mtl_device, "retain") : MTLCreateSystemDefaultDevice();
    set_up(&queue);
    objc_autoreleasePoolPop(pool);
    if (queue.status)
        destroy(&gpu->base);
    else
        *device = &gpu->base;
    return queue.status;
}
