/* The kernels in the shape that CUDA gives them. */
#define TKS_LANES 32U
#define TKS_BLOCK_WARPS 8U
#define TKS_SHIM_KERNELS tks_shim_32_lanes
#include "shim_kernels.h"
