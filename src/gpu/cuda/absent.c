/* What stands for the CUDA back end in a build without it. */
#include "base/error.h"
#include <toksieve/cuda.h>

tks_status tks_cuda_open(int ordinal, tks_device **device, tks_error *error) {
    (void)ordinal;
    (void)device;
    return tks_report(error, TKS_ERROR_BACKEND,
                      "this build has no CUDA back end: install the CUDA toolkit (12 or later) and "
                      "build with -DTKS_CUDA=ON, or for Python, with "
                      "CMAKE_ARGS=-DTKS_CUDA=ON pip install .");
}
