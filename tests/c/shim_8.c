/* The kernels with tiny warps and blocks, which run quickly and overflow every list early. */
#define TKS_LANES 8U
#define TKS_BLOCK_WARPS 2U
#define TKS_SHIM_KERNELS tks_shim_8_lanes
#include "shim_kernels.h"
