/* The way from a sampler to a device. src/gpu/webgpu implements it, so that this folder needs no
 * more of a GPU than these declarations. */
#ifndef TKS_SAMPLE_ACCELERATOR_H
#define TKS_SAMPLE_ACCELERATOR_H

#include "sample/job.h"
#include <stdatomic.h>

/* The start of a back end's own struct. Threads may share it. */
struct tks_accelerator {
    atomic_size_t references;
    /* Refuses by name the settings that the device lacks. */
    tks_status (*check)(const tks_sampler *sampler, tks_error *error);
    /* For a row that has been checked and is not empty. The token is -1 if none can be chosen. */
    tks_status (*choose)(tks_accelerator *accelerator, const tks_sampler *sampler,
                         const tks_history *history, const tks_request *request, int32_t *token,
                         tks_error *error);
    void (*destroy)(tks_accelerator *accelerator);
};

tks_status tks_webgpu_accelerator(const char *library, tks_accelerator **opened, tks_error *error);

/* Takes a reference to `shared`, or opens an accelerator if that is NULL. */
tks_status tks_accelerator_share(tks_accelerator *shared, tks_accelerator **own, tks_error *error);

/* tks_choose, on the accelerator. */
tks_status tks_accelerator_choose(tks_accelerator *accelerator, const tks_sampler *sampler,
                                  const tks_history *history, const tks_request *request,
                                  tks_choice *choice, tks_error *error);

#endif
