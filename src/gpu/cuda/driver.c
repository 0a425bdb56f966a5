/* The CUDA back end's host side. It loads NVIDIA's driver when a device is opened, so the library
 * links to nothing of CUDA and still runs on a machine that has none. */
#include "gpu/batch.h"

#include "base/dl.h"
#include "base/memory.h"
#include "base/os.h"
#include <cuda.h>
#include <string.h>
#include <toksieve/cuda.h>

/* kernels.cu, as machine code and as PTX. One that could not be built is a single 0. */
extern const unsigned long long tks_cuda_kernels[], tks_cuda_ptx[];

#define FUNCTIONS(X)                                                                               \
    X(cuInit)                                                                                      \
    X(cuGetErrorString)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxGetId)                                                                                  \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuCtxSynchronize)                                                                            \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal)                                                                           \
    X(cuFuncSetAttribute)                                                                          \
    X(cuLaunchKernelEx)                                                                            \
    X(cuLaunchHostFunc)                                                                            \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemAllocAsync)                                                                             \
    X(cuMemFreeAsync)                                                                              \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuMemsetD8Async)                                                                             \
    X(cuMemcpyAsync)                                                                               \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventRecord)                                                                               \
    X(cuEventQuery)                                                                                \
    X(cuEventSynchronize)                                                                          \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamIsCapturing)                                                                         \
    X(cuPointerGetAttributes)                                                                      \
    X(cuFuncGetAttribute)

/* cuda.h defines many of the names as those of later versions. */
#define QUOTE(name) #name
#define MEMBER(name) TKS_TYPEOF(name) * (name);
#define SYMBOL(name) {QUOTE(name), offsetof(cuda_device, name)},

/* An upload's own copy of its bytes, in pinned memory. It serves again once that upload is over. */
typedef struct staging_block {
    struct staging_block *next;
    CUevent uploaded;
    void *memory;
    size_t bytes;
} staging_block;

enum { LEAST_STAGING_BYTES = 16 << 10, MOST_KEPT_STAGING_BYTES = 1 << 20 };

/* What is known of a batch's work. */
typedef struct work_tracker {
    CUevent latest_call;
    bool is_in_graph; /* whose replays no event of ours follows */

    /* Once it is retired: */
    struct work_tracker *next;
    struct cuda_device *device;
    tks_device_batch *batch; /* NULL for the device itself */
} work_tracker;

typedef struct cuda_device {
    tks_device base;
    FUNCTIONS(MEMBER)
    CUdevice handle;
    CUcontext context;
    unsigned long long context_id; /* which tells it from itself after a reset */
    CUstream own_stream;
    CUmodule module;
    CUfunction kernels[TKS_KERNEL_COUNT];
    tks_kernel_shape shapes[TKS_KERNEL_COUNT];
    int ordinal;
    bool starts_early, has_pools;

    atomic_bool has_untracked_work; /* of calls without a batch */
    work_tracker own_tracker;
    tks_mutex staging_lock;
    staging_block *staging; /* the oldest upload first */
} cuda_device;

static cuda_device *cuda_of(const tks_queue *queue) {
    return (cuda_device *)queue->device;
}

static void check(tks_queue *queue, const char *function, CUresult result) {
    const char *reason = "unknown error";
    if (result == CUDA_SUCCESS)
        return;
    cuda_of(queue)->cuGetErrorString(result, &reason);
    tks_queue_fail(queue, result == CUDA_ERROR_OUT_OF_MEMORY ? TKS_ERROR_MEMORY : TKS_ERROR_BACKEND,
                   "CUDA: %s: %s", function, reason);
}

/* Calls a function in the device's context, whichever is the thread's own. In the relaxed mode, a
 * call that allocates, frees or waits does not spoil the capture of another stream. */
#define ALWAYS_CALL(queue, function, ...)                                                          \
    do {                                                                                           \
        const cuda_device *driver = cuda_of(queue);                                                \
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;                                 \
        CUcontext popped;                                                                          \
        CUresult result = driver->cuCtxPushCurrent(driver->context);                               \
        if (result == CUDA_SUCCESS) {                                                              \
            driver->cuThreadExchangeStreamCaptureMode(&mode);                                      \
            result = driver->function(__VA_ARGS__);                                                \
            driver->cuThreadExchangeStreamCaptureMode(&mode);                                      \
            driver->cuCtxPopCurrent(&popped);                                                      \
        }                                                                                          \
        check(queue, #function, result);                                                           \
    } while (0)

#define CALL(queue, function, ...)                                                                 \
    do {                                                                                           \
        if (!(queue)->status)                                                                      \
            ALWAYS_CALL(queue, function, __VA_ARGS__);                                             \
    } while (0)

/* ---- Memory ---- */

/* Some virtual GPUs have no memory pools, and so no allocation in stream order. */
static void *allocate(tks_queue *queue, size_t bytes) {
    CUdeviceptr memory = 0;
    if (cuda_of(queue)->has_pools)
        CALL(queue, cuMemAllocAsync, &memory, bytes, queue->stream);
    else
        CALL(queue, cuMemAlloc, &memory, bytes);
    return queue->status ? NULL : (void *)memory;
}

static void release(tks_queue *queue, void *memory) {
    if (memory && cuda_of(queue)->has_pools) {
        ALWAYS_CALL(queue, cuMemFreeAsync, (CUdeviceptr)memory, queue->stream);
    } else if (memory) {
        ALWAYS_CALL(queue, cuStreamSynchronize, queue->stream);
        ALWAYS_CALL(queue, cuMemFree, (CUdeviceptr)memory);
    }
}

static tks_mapped allocate_mapped(tks_queue *queue, size_t bytes) {
    void *memory = NULL;
    CALL(queue, cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    return queue->status ? (tks_mapped){0} : (tks_mapped){memory, memory};
}

static void release_mapped(tks_queue *queue, void *memory) {
    if (memory)
        ALWAYS_CALL(queue, cuMemFreeHost, memory);
}

static void clear(tks_queue *queue, void *memory, size_t bytes) {
    CALL(queue, cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes, queue->stream);
}

static void copy(tks_queue *queue, void *to, const void *from, size_t bytes) {
    CALL(queue, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, queue->stream);
}

static void free_staging(tks_queue *queue, staging_block *block) {
    if (block->uploaded) {
        ALWAYS_CALL(queue, cuEventSynchronize, block->uploaded);
        ALWAYS_CALL(queue, cuEventDestroy, block->uploaded);
    }
    release_mapped(queue, block->memory);
    tks_free(block);
}

static void trim_staging(tks_queue *queue, size_t most_bytes) {
    cuda_device *cuda = cuda_of(queue);
    tks_mutex_lock(&cuda->staging_lock);
    for (staging_block **link = &cuda->staging, *block; (block = *link);) {
        if (block->bytes <= most_bytes) {
            link = &block->next;
            continue;
        }
        *link = block->next;
        free_staging(queue, block);
    }
    tks_mutex_unlock(&cuda->staging_lock);
}

/* The oldest block that is large enough, if its upload is over, or else a new one. */
static staging_block *take_staging(tks_queue *queue, size_t bytes) {
    staging_block **link = &cuda_of(queue)->staging;
    while (*link && (*link)->bytes < bytes)
        link = &(*link)->next;
    staging_block *block = *link;
    tks_queue query = {queue->device, NULL, block ? TKS_OK : TKS_ERROR_MEMORY, NULL};
    CALL(&query, cuEventQuery, block->uploaded);
    if (!query.status) {
        *link = block->next;
        block->next = NULL;
        return block;
    }
    if (!(block = tks_queue_calloc(queue, 1, sizeof *block)))
        return NULL;
    for (block->bytes = LEAST_STAGING_BYTES; block->bytes < bytes;)
        block->bytes *= 2;
    block->memory = allocate_mapped(queue, block->bytes).host;
    CALL(queue, cuEventCreate, &block->uploaded, CU_EVENT_DISABLE_TIMING);
    if (!queue->status)
        return block;
    free_staging(queue, block);
    return NULL;
}

/* CUDA may read a copy's source at any time until the stream gets past it. */
static void upload(tks_queue *queue, void *to, const void *from, size_t bytes) {
    cuda_device *cuda = cuda_of(queue);
    if (queue->status)
        return;
    tks_mutex_lock(&cuda->staging_lock);
    staging_block *block = take_staging(queue, bytes);
    if (block) {
        copy(queue, to, memcpy(block->memory, from, bytes), bytes);
        CALL(queue, cuEventRecord, block->uploaded, queue->stream);
        staging_block **link = &cuda->staging;
        while (*link)
            link = &(*link)->next;
        *link = block;
    }
    tks_mutex_unlock(&cuda->staging_lock);
}

static void download(tks_queue *queue, void *to, const void *from, size_t bytes) {
    copy(queue, to, from, bytes);
    CALL(queue, cuStreamSynchronize, queue->stream);
}

/* ---- Work ---- */

static void launch(tks_queue *queue, const tks_launch *launch) {
    cuda_device *cuda = cuda_of(queue);
    tks_kernel_shape shape = cuda->shapes[launch->kernel];
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {.gridDimX = launch->blocks_x,
                             .gridDimY = launch->blocks_y,
                             .gridDimZ = 1,
                             .blockDimX = shape.threads,
                             .blockDimY = 1,
                             .blockDimZ = 1,
                             .sharedMemBytes = shape.shared_bytes,
                             .hStream = queue->stream,
                             .attrs = &early,
                             .numAttrs = launch->early && cuda->starts_early};
    void *arguments[] = {(void *)launch->arguments};
    if (launch->kernel == TKS_KERNEL_write_mask)
        atomic_store(&cuda->has_untracked_work, true);
    CALL(queue, cuLaunchKernelEx, &config, cuda->kernels[launch->kernel], arguments, NULL);
}

static void call_host(tks_queue *queue, void (*function)(void *), void *argument) {
    CALL(queue, cuLaunchHostFunc, queue->stream, function, argument);
}

static bool reaches(const tks_device *device, uintptr_t first, size_t bytes) {
    (void)bytes;
    const cuda_device *cuda = (const cuda_device *)device;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    int ordinal = -1;
    void *values[] = {&type, &ordinal};
    cuda->cuPointerGetAttributes(2, names, values, first);
    return type == CU_MEMORYTYPE_HOST || (type && ordinal == cuda->ordinal);
}

static bool is_capturing(const tks_queue *queue) {
    tks_queue quiet = {queue->device, queue->stream, TKS_OK, NULL};
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CALL(&quiet, cuStreamIsCapturing, quiet.stream, &capture);
    return capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* ---- Freeing. A garbage collector may do that in the middle of a capture, which synchronizing the
 * context would spoil. So a batch waits only for the event after its latest call. What no event
 * covers is postponed to the next time that the library synchronizes that GPU anyway. ---- */

static _Atomic(work_tracker *) postponed; /* of all GPUs */

static void postpone(work_tracker *tracker) {
    tracker->next = atomic_load(&postponed);
    while (!atomic_compare_exchange_weak(&postponed, &tracker->next, tracker))
        continue;
}

static void track(tks_queue *queue, void **own) {
    work_tracker *tracker = *own;
    if (!tracker && (tracker = tks_queue_calloc(queue, 1, sizeof *tracker))) {
        CALL(queue, cuEventCreate, &tracker->latest_call, CU_EVENT_DISABLE_TIMING);
        if (queue->status)
            tks_free(tracker);
        else
            *own = tracker;
    } else if (tracker && is_capturing(queue)) {
        tracker->is_in_graph = true;
    } else if (tracker) {
        ALWAYS_CALL(queue, cuEventRecord, tracker->latest_call, queue->stream);
    }
}

static void close_device(cuda_device *cuda) {
    tks_queue queue = {&cuda->base, NULL, TKS_OK, NULL};
    trim_staging(&queue, 0);
    if (cuda->own_stream)
        ALWAYS_CALL(&queue, cuStreamDestroy, cuda->own_stream);
    if (cuda->module)
        ALWAYS_CALL(&queue, cuModuleUnload, cuda->module);
    if (cuda->context)
        cuda->cuDevicePrimaryCtxRelease(cuda->handle);
    tks_free(cuda);
}

static void close_batch(work_tracker *tracker) {
    cuda_device *cuda = tracker->device;
    tks_queue queue = {&cuda->base, cuda->own_stream, TKS_OK, NULL};
    ALWAYS_CALL(&queue, cuEventDestroy, tracker->latest_call);
    tks_device_batch_release(tracker->batch, &queue);
    ALWAYS_CALL(&queue, cuStreamSynchronize, queue.stream); /* gives the pool's memory back */
    tks_free(tracker);
    tks_device_free(&cuda->base);
}

static void retire(tks_device_batch *batch) {
    work_tracker *tracker = batch->tracker;
    tks_queue queue = {batch->device, NULL, TKS_OK, NULL};
    tracker->device = cuda_of(&queue);
    tracker->batch = batch;
    ALWAYS_CALL(&queue, cuEventSynchronize, tracker->latest_call);
    (tracker->is_in_graph ? postpone : close_batch)(tracker);
}

static void destroy(tks_device *device) {
    cuda_device *cuda = (cuda_device *)device;
    cuda->own_tracker.device = cuda;
    if (atomic_load(&cuda->has_untracked_work))
        postpone(&cuda->own_tracker);
    else
        close_device(cuda);
}

static void wait_for_all(tks_queue *queue) {
    const cuda_device *cuda = cuda_of(queue);
    work_tracker *next = atomic_exchange(&postponed, NULL);
    ALWAYS_CALL(queue, cuCtxSynchronize, );
    for (work_tracker *tracker; (tracker = next);) {
        next = tracker->next;
        /* A context that was reset has lost all that was in it, and never matches again. */
        if (queue->status || tracker->device->context_id != cuda->context_id)
            postpone(tracker);
        else if (tracker->batch)
            close_batch(tracker);
        else
            close_device(tracker->device);
    }
    trim_staging(queue, MOST_KEPT_STAGING_BYTES);
}

/* ---- Opening ---- */

static void load_driver(cuda_device *cuda, tks_queue *queue) {
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {FUNCTIONS(SYMBOL)};
    if (!tks_cuda_ptx[0]) {
        tks_queue_fail(queue, TKS_ERROR_BACKEND,
                       "this build has no CUDA kernels, as nvcc failed on them: to see why, build "
                       "with -DTKS_CUDA=ON, or for Python, with TKS_CUDA=ON pip install .");
        return;
    }
    void *library = tks_dl_open("libcuda.so.1");
    if (!library)
        tks_queue_fail(queue, TKS_ERROR_BACKEND,
                       "CUDA: libcuda.so.1 did not load: install NVIDIA's driver");
    for (size_t i = 0; !queue->status && i < sizeof symbols / sizeof *symbols; i++) {
        void *function = tks_dl_symbol(library, symbols[i].name);
        memcpy((char *)cuda + symbols[i].offset, (void *)&function, sizeof function);
        if (!function)
            tks_queue_fail(queue, TKS_ERROR_BACKEND,
                           "CUDA: the driver lacks %s: install one for CUDA 12 or later",
                           symbols[i].name);
    }
}

static int attribute(tks_queue *queue, CUdevice_attribute name) {
    int value = 0;
    CALL(queue, cuDeviceGetAttribute, &value, name, cuda_of(queue)->handle);
    return value;
}

static void open_context(cuda_device *cuda, tks_queue *queue) {
    check(queue, "cuInit", cuda->cuInit(0));
    if (!queue->status)
        check(queue, "cuDeviceGet", cuda->cuDeviceGet(&cuda->handle, cuda->ordinal));
    if (!queue->status)
        check(queue, "cuDevicePrimaryCtxRetain",
              cuda->cuDevicePrimaryCtxRetain(&cuda->context, cuda->handle));
    int major = attribute(queue, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    cuda->base.cores = (uint32_t)attribute(queue, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    cuda->has_pools = attribute(queue, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
    CALL(queue, cuCtxGetId, cuda->context, &cuda->context_id);
    CALL(queue, cuStreamCreate, &cuda->own_stream, CU_STREAM_NON_BLOCKING);
    if (major < 8)
        tks_queue_fail(queue, TKS_ERROR_BACKEND,
                       "CUDA: GPU %d has compute capability %d, but 8 is needed", cuda->ordinal,
                       major);
}

#define KERNEL_NAME(name, arguments, memory, threads, blocks) "tks_" #name,

static void load_kernels(cuda_device *cuda, tks_queue *queue) {
    static const char *const names[] = {TKS_KERNELS(KERNEL_NAME)};
    CUdeviceptr shapes = 0;
    /* The machine code needs a driver of its toolkit's major version, and a GPU that it knows. */
    tks_queue trial = {queue->device, NULL, queue->status, NULL};
    if (tks_cuda_kernels[0])
        CALL(&trial, cuModuleLoadData, &cuda->module, tks_cuda_kernels);
    if (trial.status || !tks_cuda_kernels[0])
        CALL(queue, cuModuleLoadData, &cuda->module, tks_cuda_ptx);
    CALL(queue, cuModuleGetGlobal, &shapes, NULL, cuda->module, "tks_kernel_shapes");
    download(queue, cuda->shapes, (const void *)shapes, sizeof cuda->shapes);
    for (size_t i = 0; i < TKS_KERNEL_COUNT; i++) {
        CALL(queue, cuModuleGetFunction, &cuda->kernels[i], cuda->module, names[i]);
        CALL(queue, cuFuncSetAttribute, cuda->kernels[i],
             CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)cuda->shapes[i].shared_bytes);
    }
    /* Only code that was compiled for 9.0 or later waits for the kernel ahead by itself. */
    int version = 0;
    CALL(queue, cuFuncGetAttribute, &version, CU_FUNC_ATTRIBUTE_PTX_VERSION, cuda->kernels[0]);
    const char *setting = getenv("TOKSIEVE_CUDA_EARLY_STARTS");
    cuda->starts_early = version >= 90 && !(setting && strcmp(setting, "0") == 0);
}

tks_status tks_cuda_open(int ordinal, tks_device **device, tks_error *error) {
    static const tks_driver driver = {
        .operations = &tks_kernel_operations,
        .has_logprobs = true,
        .has_fences = true,
        .allocate = allocate,
        .release = release,
        .allocate_mapped = allocate_mapped,
        .release_mapped = release_mapped,
        .clear = clear,
        .upload = upload,
        .download = download,
        .launch = launch,
        .call_host = call_host,
        .wait = wait_for_all,
        .track = track,
        .retire = retire,
        .reaches = reaches,
        .is_capturing = is_capturing,
        .destroy = destroy,
    };
    if (!device)
        return tks_report(error, TKS_ERROR_ARGUMENT, "device is NULL");
    cuda_device *cuda = tks_calloc(1, sizeof *cuda);
    if (!cuda)
        return tks_report_no_memory(error);
    *cuda =
        (cuda_device){.base = {&driver, 1, 0}, .ordinal = ordinal, .staging_lock = TKS_MUTEX_INIT};
    tks_queue queue = {&cuda->base, NULL, TKS_OK, error};
    load_driver(cuda, &queue);
    if (!queue.status)
        open_context(cuda, &queue);
    if (!queue.status)
        wait_for_all(&queue);
    load_kernels(cuda, &queue);
    if (queue.status)
        destroy(&cuda->base);
    else
        *device = &cuda->base;
    return queue.status;
}
