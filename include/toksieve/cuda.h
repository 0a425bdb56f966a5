/* The CUDA back end of device.h. A `stream` there is a cudaStream_t or CUstream of the device's
 * primary context, which is the one that the CUDA runtime, PyTorch and CuPy use. */
#ifndef TOKSIEVE_CUDA_H
#define TOKSIEVE_CUDA_H

#include <toksieve/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Opens the GPU that CUDA numbers `ordinal`, of compute capability 8.0 or later. If the library
 * was built without CUDA or the driver is missing, TKS_ERROR_BACKEND says what to install. */
TKS_API tks_status tks_cuda_open(int ordinal, tks_device **device, tks_error *error);

#ifdef __cplusplus
}
#endif

#endif
