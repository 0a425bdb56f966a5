/* The kernels with wide warps. */
#define TKS_LANES 64U
#define TKS_BLOCK_WARPS 2U
#define TKS_SHIM_KERNELS tks_shim_64_lanes
#include "shim_kernels.h"
