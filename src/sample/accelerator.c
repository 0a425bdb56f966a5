#include "sample/accelerator.h"

#include "base/error.h"
#include <math.h>

tks_status tks_accelerator_open(const char *backend, const char *library,
                                tks_accelerator **accelerator, tks_error *error) {
    if (!backend || !accelerator)
        return tks_report(error, TKS_ERROR_ARGUMENT, "backend and accelerator must not be NULL");
    if (strcmp(backend, tks_webgpu_backend.name) != 0)
        return tks_report(error, TKS_ERROR_BACKEND,
                          "backend \"%.60s\" has no accelerator; only \"webgpu\" does", backend);
    return tks_webgpu_accelerator(library, accelerator, error);
}

void tks_accelerator_free(tks_accelerator *accelerator) {
    if (accelerator && atomic_fetch_sub(&accelerator->references, 1) == 1)
        accelerator->destroy(accelerator);
}

tks_status tks_accelerator_share(tks_accelerator *shared, tks_accelerator **own, tks_error *error) {
    if (!shared)
        return tks_webgpu_accelerator(NULL, own, error);
    atomic_fetch_add(&shared->references, 1);
    *own = shared;
    return TKS_OK;
}

tks_status tks_accelerator_choose(tks_accelerator *accelerator, const tks_sampler *sampler,
                                  const tks_history *history, const tks_request *request,
                                  tks_choice *choice, tks_error *error) {
    const tks_row *row = &request->row;
    if (request->draft_probabilities)
        return tks_report(error, TKS_ERROR_UNSUPPORTED,
                          "draft_probabilities is not supported on a device");
    int32_t token = -1;
    tks_status status = tks_check_logits(row->logits, row->dtype, row->width, error);
    if (!status && row->width > 0)
        status = accelerator->choose(accelerator, sampler, history, request, &token, error);
    if (status)
        return status;
    if (token < 0)
        return tks_report_no_choice(row, error);
    *choice = (tks_choice){.token = token, .logprob = NAN};
    return TKS_OK;
}
