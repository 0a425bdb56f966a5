/* Stands in for this folder in a build that found no webgpu.h. */
#include "base/error.h"
#include "sample/sample.h"

tks_status tks_webgpu_accelerator(const char *library, tks_accelerator **opened, tks_error *error) {
    (void)library, (void)opened;
    return tks_report(error, TKS_ERROR_BACKEND,
                      "backend \"webgpu\" is not in this build of toksieve; run pip install wgpu, "
                      "then build or install toksieve again");
}
