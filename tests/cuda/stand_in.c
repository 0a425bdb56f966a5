/* A libcuda.so.1 for machines without a GPU, which runs the kernels through the shim. It exercises
 * the host's side of the back end and the Python binding, and proves nothing about a real driver.
 */
#include "shim.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

/* Most functions have no use for most of what they are given. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static const tks_shim_kernels *const kernels = &tks_shim_8_lanes;
static _Thread_local int pushed_contexts;

static CUresult in_context(void) {
    return pushed_contexts ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

#define ONLY_NEEDS_A_CONTEXT(name, ...)                                                            \
    CUresult name(__VA_ARGS__) {                                                                   \
        return in_context();                                                                       \
    }
ONLY_NEEDS_A_CONTEXT(cuCtxSynchronize, void)
ONLY_NEEDS_A_CONTEXT(cuStreamSynchronize, CUstream stream)
ONLY_NEEDS_A_CONTEXT(cuStreamIsCapturing, CUstream stream, CUstreamCaptureStatus *status)
ONLY_NEEDS_A_CONTEXT(cuFuncSetAttribute, CUfunction function, CUfunction_attribute name, int value)
ONLY_NEEDS_A_CONTEXT(cuFuncGetAttribute, int *value, CUfunction_attribute name, CUfunction function)

/* ---- The device and its context ---- */

CUresult cuInit(unsigned flags) {
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = "refused by the stand-in";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name, CUdevice device) {
    *value = name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 2;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = (CUcontext)kernels;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    pushed_contexts += context != NULL;
    return in_context();
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    pushed_contexts--;
    return CUDA_SUCCESS;
}

/* ---- Memory, which is all the host's ---- */

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    *memory = malloc(bytes);
    return !bytes ? CUDA_ERROR_INVALID_VALUE : *memory ? in_context() : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *memory) {
    free(memory);
    return in_context();
}

CUresult cuMemAllocAsync(CUdeviceptr *memory, size_t bytes, CUstream stream) {
    return cuMemHostAlloc((void **)memory, bytes, 0);
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
    return cuMemFreeHost((void *)memory);
}

CUresult cuMemsetD8Async(CUdeviceptr memory, unsigned char value, size_t bytes, CUstream stream) {
    memset((void *)memory, value, bytes);
    return in_context();
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    memcpy((void *)to, (const void *)from, bytes);
    return in_context();
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values,
                                CUdeviceptr memory) {
    for (unsigned i = 0; i < count; i++)
        *(int *)values[i] = names[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? CU_MEMORYTYPE_DEVICE : 0;
    return CUDA_SUCCESS;
}

/* ---- Kernels. A module is the shim, and a function is the address of a kernel's shape ---- */

static tks_device *shim;

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    shim = shim ? shim : tks_shim_open(kernels);
    *module = (CUmodule)shim;
    return in_context();
}

ONLY_NEEDS_A_CONTEXT(cuModuleUnload, CUmodule module)

CUresult cuModuleGetGlobal(CUdeviceptr *memory, size_t *bytes, CUmodule module, const char *name) {
    *memory = (CUdeviceptr)kernels->shapes;
    return in_context();
}

#define KERNEL_NAME(name, arguments, memory, threads, blocks) "tks_" #name,

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    static const char *const names[] = {TKS_KERNELS(KERNEL_NAME)};
    for (size_t i = 0; i < TKS_KERNEL_COUNT; i++) {
        *function = (CUfunction)&kernels->shapes[i];
        if (strcmp(name, names[i]) == 0)
            return in_context();
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    const tks_kernel_shape *shape = (const tks_kernel_shape *)function;
    if (!config->gridDimX || !config->gridDimY || config->gridDimY > UINT16_MAX ||
        config->blockDimX != shape->threads || config->sharedMemBytes != shape->shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    tks_queue queue = {shim, NULL, TKS_OK, NULL};
    tks_launch launch = {(tks_kernel)(shape - kernels->shapes), config->gridDimX, config->gridDimY,
                         arguments[0], false};
    shim->driver->launch(&queue, &launch);
    return queue.status ? CUDA_ERROR_LAUNCH_FAILED : in_context();
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument) {
    function(argument);
    return in_context();
}
