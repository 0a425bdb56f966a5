#include "sample/accelerator.h"

#include "base/error.h"
#include <string.h>

tks_status tks_accelerator_open(const char *backend, const char *library,
                                tks_accelerator **accelerator, tks_error *error) {
    if (!backend || !accelerator)
        return tks_report(error, TKS_ERROR_ARGUMENT, "backend and accelerator must not be NULL");
    if (strcmp(backend, "webgpu") != 0)
        return tks_report(error, TKS_ERROR_BACKEND,
                          "backend \"%.60s\" has no accelerator; only \"webgpu\" does", backend);
    return tks_webgpu_accelerator(library, accelerator, error);
}

void tks_accelerator_free(tks_accelerator *accelerator) {
    if (accelerator && atomic_fetch_sub(&accelerator->references, 1) == 1)
        accelerator->destroy(accelerator);
}
