/* gpu/webgpu/api.h on a browser's WebGPU, so that the library's own host side runs there too.
 *
 * The device, buffers, bind groups and encoders are JavaScript's objects, which src/webgpu/host.ts
 * numbers. Here those numbers stand in for pointers. A browser tells of errors and reads a buffer
 * only later, so JavaScript does both. */
#include "layout.h"

#include "base/memory.h"
#include "gpu/webgpu/operations.h"

#define MOST_BINDING_BYTES (1U << 31)
#define HOST(name) __attribute__((import_module("host"), import_name(#name))) host_##name

void HOST(retain)(void *object);
void HOST(release)(void *object);
void *HOST(newBuffer)(void *device, const char *name, size_t bytes);
double HOST(storageSize)(void *buffer); /* negative without the usage Storage */
void HOST(write)(void *device, void *buffer, double offset, const void *from, size_t bytes);
void *HOST(newGroup)(void *device, const tks_binding *bindings, const void *uniform, size_t bytes);
void HOST(dispatch)(void *device, void *encoder, void *group, const tks_dispatch *dispatches,
                    size_t count);

typedef struct browser_device {
    tks_webgpu base;
    void *device;
} browser_device;

static void *device_of(const tks_queue *queue) {
    return ((const browser_device *)queue->device)->device;
}

/* ---- api.h ---- */

void *tks_wgpu_buffer_new(tks_queue *queue, const char *name, uint64_t bytes) {
    uint32_t most = tks_webgpu_of(queue)->max_binding_bytes;
    if (bytes > most)
        tks_queue_fail(queue, TKS_ERROR_LIMIT,
                       "%s would take %llu bytes, but maxStorageBufferBindingSize allows %u", name,
                       (unsigned long long)bytes, most);
    return queue->status ? NULL : host_newBuffer(device_of(queue), name, (size_t)bytes);
}

void tks_wgpu_buffer_retain(const tks_queue *queue, void *buffer) {
    (void)queue;
    host_retain(buffer);
}

void tks_wgpu_buffer_release(const tks_queue *queue, void *buffer) {
    (void)queue;
    if (buffer)
        host_release(buffer);
}

uint64_t tks_wgpu_buffer_size(tks_queue *queue, const char *name, void *buffer) {
    double bytes = host_storageSize(buffer);
    if (bytes < 0)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s: the buffer lacks the usage STORAGE", name);
    return bytes < 0 ? 0 : (uint64_t)bytes;
}

void tks_wgpu_buffer_write(tks_queue *queue, void *buffer, uint64_t offset, const void *from,
                           size_t bytes) {
    if (!queue->status)
        host_write(device_of(queue), buffer, (double)offset, from, bytes);
}

void *tks_wgpu_group_new(tks_queue *queue, const tks_wgsl_call *call) {
    if (queue->status)
        return NULL;
    return host_newGroup(device_of(queue), call->bindings, &call->arguments,
                         sizeof call->arguments);
}

void tks_wgpu_group_release(const tks_queue *queue, void *group) {
    (void)queue;
    host_release(group);
}

void tks_wgpu_dispatch(const tks_queue *queue, void *group, const tks_dispatch *dispatches,
                       size_t count) {
    host_dispatch(device_of(queue), queue->stream, group, dispatches, count);
}

void tks_wgpu_close(const tks_queue *queue) {
    host_release(device_of(queue));
    tks_free(tks_webgpu_of(queue));
}

/* ---- Opening a device ---- */

#define SHADER_NAME(name) #name,

/* NULL past the last. */
const char *tks_js_shader_name(size_t index) {
    static const char *const names[] = {TKS_SHADERS(SHADER_NAME)};
    return index < TKS_SHADER_COUNT ? names[index] : NULL;
}

/* As GPUBufferBindingType, and NULL past the last. */
const char *tks_js_binding_type(size_t binding) {
    if (binding > TKS_BIND_COUNT)
        return NULL;
    return binding == 0                     ? "uniform"
           : binding == 1 + TKS_BIND_tables ? "read-only-storage"
                                            : "storage";
}

tks_status tks_js_gpu_new(void *device, double binding_bytes, uint32_t alignment,
                          uint32_t invocations, uint32_t storage_buffers, tks_webgpu **gpu,
                          tks_error *error) {
    if (invocations < TKS_WGSL_LANES || storage_buffers < TKS_BIND_COUNT)
        return tks_report(error, TKS_ERROR_BACKEND,
                          "the WebGPU device is below the default limits");
    browser_device *made = tks_calloc(1, sizeof *made);
    if (!made)
        return tks_report_no_memory(error);
    host_retain(device);
    made->device = device;
    made->base.base = (tks_device){.driver = &tks_wgsl_driver, .references = 1};
    made->base.max_binding_bytes =
        binding_bytes < MOST_BINDING_BYTES ? (uint32_t)binding_bytes : MOST_BINDING_BYTES;
    made->base.alignment = alignment;
    *gpu = &made->base;
    return TKS_OK;
}

/* The results will be in `*buffer`, which the caller releases, and are for tks_js_selftest_check.
 */
tks_status tks_js_selftest_record(tks_webgpu *gpu, void *encoder, void **buffer, tks_error *error) {
    tks_queue queue = {&gpu->base, encoder, TKS_OK, error};
    tks_selftest_case cases[TKS_SELFTEST_CASES];
    tks_dispatch dispatch = {TKS_SHADER_selftest, TKS_SELFTEST_CASES / TKS_WGSL_FEW_LANES, 1};
    tks_selftest_write(cases);
    *buffer = tks_wgsl_record_with_input(&queue, (tks_wgsl_call){0}, dispatch, cases, sizeof cases);
    return queue.status;
}

tks_status tks_js_selftest_check(const tks_selftest_case *cases, tks_error *error) {
    return tks_selftest_check(cases, "WebGPU", error);
}

/* ---- What device.h lacks for a host that records into encoders ---- */

tks_status tks_js_batch_new(tks_webgpu *gpu, const tks_vocab *vocab,
                            const tks_device_batch_options *options,
                            const tks_device_buffers *buffers, void *encoder,
                            tks_device_batch **batch, tks_error *error) {
    tks_queue queue = {&gpu->base, encoder, TKS_OK, error};
    return tks_device_batch_open(&queue, vocab, options, buffers, NULL, batch);
}

bool tks_js_row_is_hosted(const tks_device_batch *batch, size_t row) {
    return batch->host_rows[row].matcher != NULL;
}

/* ---- Layouts ---- */

static const tks_js_field fields[] = {
    FIELD(tks_binding, buffer),
    FIELD(tks_binding, block),
    FIELD(tks_binding, bytes),

    FIELD(tks_dispatch, shader),
    FIELD(tks_dispatch, x),
    FIELD(tks_dispatch, y),

    FIELD(tks_wgsl_range, buffer),
    FIELD(tks_wgsl_range, offset),

    FIELD(tks_device_buffers, tokens),
    FIELD(tks_device_buffers, capacity),
    FIELD(tks_device_buffers, positions),
    FIELD(tks_device_buffers, statuses),
    FIELD(tks_device_buffers, next_tokens),

    FIELD(tks_device_batch_options, pad_id),
    OPTION(tks_device_batch_options, rows),
    OPTION(tks_device_batch_options, max_edits),
    OPTION(tks_device_batch_options, grammar_bytes),
    OPTION(tks_device_batch_options, resident_only),

    FIELD(tks_device_row, grammar),
    FIELD(tks_device_row, sampler),
    IDS(tks_device_row, prompt),
    OPTION(tks_device_row, first_step),
    OPTION(tks_device_row, max_tokens),

    {0},
};

const tks_js_field *tks_js_webgpu_fields(void) {
    return fields;
}
