/* The Metal source's entry points, compiled for the shim. */
#ifndef TKS_TESTS_METAL_MOCK_KERNELS_H
#define TKS_TESTS_METAL_MOCK_KERNELS_H

#include <stdint.h>

typedef struct mock_kernel {
    const char *name;
    uint32_t most_threads;
    void (*entry)(const void *buffers, void *threadgroup_memory); /* an array of three buffers */
} mock_kernel;

/* Each ends in one with no name. */
extern const mock_kernel mock_kernels_8[], mock_kernels_32[];

#endif
