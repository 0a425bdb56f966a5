/* Compiles the very file that the library gives to Metal, with TKS_LANES and the table's name,
 * MOCK_KERNELS, from the command line. */
extern "C" {
#include "mock_kernels.h"

uint32_t tks_shim_block(uint32_t axis);
}

#include <metal_stdlib>

namespace {
#include "toksieve.metal"

template <decltype(tks_copy_entry) entry> void run(const void *buffers, void *votes) {
    uint8_t *const *bound = (uint8_t *const *)buffers;
    entry(bound[0], (const tks_grid *)bound[1], bound[2], (uint32_t *)votes, tks_shim_block(0),
          tks_shim_thread() / TKS_LANES, tks_shim_thread() % TKS_LANES);
}
} // namespace

#define ROW(name, arguments, memory, threads, blocks)                                              \
    {"tks_" #name "_entry", threads, run<tks_##name##_entry>},
const mock_kernel MOCK_KERNELS[] = {TKS_METAL_KERNELS(ROW){}};
