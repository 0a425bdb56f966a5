/* Choosing a back end, and opening an accelerator. */
#include "base/bytes.h"
#include "sample/job.h"
#include <stdio.h>

/* "auto" takes the last that it may. */
static const tks_backend backends[] = {
    {"scalar", NULL, NULL, &tks_scalar_method, &tks_scalar_kernels},
    {"portable", NULL, NULL, &tks_search_method, &tks_portable_kernels},
#ifdef __x86_64__
    {"avx2", tks_avx2_runs_here, NULL, &tks_search_method, &tks_avx2_kernels},
    {"avx512", tks_avx512_runs_here, tks_avx512_keeps_clock, &tks_search_method,
     &tks_avx512_kernels},
#endif
#ifdef __aarch64__
    /* Here the portable kernels compile to NEON. */
    {"neon", NULL, NULL, &tks_search_method, &tks_portable_kernels},
#endif
};

/* Its tokens come from an accelerator. These kernels serve tks_sampler_probabilities. */
const tks_backend tks_webgpu_backend = {"webgpu", NULL, NULL, &tks_search_method,
                                        &tks_portable_kernels};

static bool runs_here(const tks_backend *backend) {
    return !backend->runs_here || backend->runs_here();
}

const char *tks_backend_name(size_t index) {
    for (size_t i = 0; i < TKS_COUNT_OF(backends); i++)
        if (runs_here(&backends[i]) && index-- == 0)
            return backends[i].name;
    return NULL;
}

const tks_backend *tks_backend_auto(void) {
    const tks_backend *backend = &backends[TKS_COUNT_OF(backends) - 1];
    while (!runs_here(backend) || (backend->is_best && !backend->is_best()))
        backend--;
    return backend;
}

tks_status tks_backend_find(const char *name, const tks_backend **backend, tks_error *error) {
    *backend = !name || strcmp(name, "auto") == 0 ? tks_backend_auto() : NULL;
    if (name && strcmp(name, tks_webgpu_backend.name) == 0)
        *backend = &tks_webgpu_backend;
    for (size_t i = 0; !*backend && i < TKS_COUNT_OF(backends); i++)
        if (strcmp(name, backends[i].name) == 0 && runs_here(&backends[i]))
            *backend = &backends[i];
    if (*backend)
        return TKS_OK;
    char choices[128] = "auto";
    for (size_t i = 0; tks_backend_name(i); i++) {
        size_t used = strlen(choices);
        (void)snprintf(choices + used, sizeof choices - used, ", %s", tks_backend_name(i));
    }
    return tks_report(error, TKS_ERROR_BACKEND,
                      "backend \"%.60s\" is unknown or does not run here; choose from %s, webgpu",
                      name, choices);
}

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
