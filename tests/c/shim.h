/* A device that runs the real kernel sources on the host. Each GPU thread is a coroutine, and both
 * threads and blocks run in a shuffled order. Fresh memory holds garbage. */
#ifndef TKS_TESTS_SHIM_H
#define TKS_TESTS_SHIM_H

#include "gpu/driver.h"

/* The kernels, compiled for one size of warp and block. */
typedef struct tks_shim_kernels {
    uint32_t lanes;
    tks_kernel_shape shapes[TKS_KERNEL_COUNT];
    void (*entries[TKS_KERNEL_COUNT])(const void *arguments, void *shared);
} tks_shim_kernels;

extern const tks_shim_kernels tks_shim_8_lanes, tks_shim_32_lanes, tks_shim_64_lanes;

/* For tks_device_free. */
tks_device *tks_shim_open(const tks_shim_kernels *kernels);

typedef struct tks_shim_grid {
    uint32_t lanes;
    tks_kernel_shape shape;
    uint32_t blocks_x, blocks_y;
} tks_shim_grid;

/* Runs a kernel to its end. */
void tks_shim_run(const tks_shim_grid *grid, void (*entry)(const void *arguments, void *shared),
                  const void *arguments);

/* ---- For the running thread ---- */

uint32_t tks_shim_thread(void);
uint32_t tks_shim_block(uint32_t axis);

/* These wait for the rest of the block, and of the warp, whose lanes must name the same `site`. */
bool tks_shim_barrier(bool vote);
const uint32_t *tks_shim_exchange(uint32_t value, const char *site);

#endif
