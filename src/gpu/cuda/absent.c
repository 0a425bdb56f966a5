/* What stands for the CUDA back end in a build without it. CMake gives the reason. */
#include "base/error.h"
#include <toksieve/cuda.h>

#ifndef TKS_CUDA_ABSENCE
#define TKS_CUDA_ABSENCE "it was not asked for"
#endif

tks_status tks_cuda_open(int ordinal, tks_device **device, tks_error *error) {
    (void)ordinal, (void)device;
    return tks_report(error, TKS_ERROR_BACKEND,
                      "this build has no CUDA back end, as " TKS_CUDA_ABSENCE ": on Linux, build "
                      "with -DTKS_CUDA=ON, or for Python, with TKS_CUDA=ON pip install .");
}
