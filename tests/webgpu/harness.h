/* A WebGPU device as an engine would have it: linked directly, and with the default limits. Any
 * error that reaches its owner fails the test. */
#ifndef TKS_TESTS_WEBGPU_HARNESS_H
#define TKS_TESTS_WEBGPU_HARNESS_H

#include <toksieve/webgpu.h>

typedef struct harness {
    WGPUInstance instance;
    WGPUDevice device;
    WGPUQueue queue;
    WGPUCommandEncoder encoder; /* always open */
    tks_webgpu *gpu;
    size_t submissions, reads;
} harness;

/* Ends the program if there is no adapter: as skipped, or in CI as failed. */
harness harness_open(void);
void harness_close(harness *h);

/* Another device of the instance. */
WGPUDevice harness_device(WGPUInstance instance);

/* A storage buffer that can be copied. `from` may be NULL. */
tks_webgpu_address harness_buffer(harness *h, const void *from, size_t bytes);
void harness_free(tks_webgpu_address address);

/* Both first submit what is recorded. Offsets and sizes are whole words. */
void harness_write(harness *h, tks_webgpu_address to, const void *from, size_t bytes);
void harness_read(harness *h, void *to, tks_webgpu_address from, size_t bytes);

#endif
