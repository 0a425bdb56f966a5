/* The way from a sampler to a device. src/gpu/webgpu implements it, so that this folder needs no
 * more of a GPU than these declarations. */
#ifndef TKS_SAMPLE_ACCELERATOR_H
#define TKS_SAMPLE_ACCELERATOR_H

#include <stdatomic.h>
#include <toksieve/toksieve.h>

struct tks_choice;
struct tks_request;

/* The start of a back end's own struct. Threads may share it. */
struct tks_accelerator {
    atomic_size_t references;
    /* Refuses by name the settings that the device lacks. */
    tks_status (*check)(const tks_sampler *sampler, tks_error *error);
    /* tks_sampler_choose, on the device. */
    tks_status (*choose)(tks_accelerator *accelerator, const tks_sampler *sampler,
                         const struct tks_request *request, struct tks_choice *choice,
                         tks_error *error);
    void (*destroy)(tks_accelerator *accelerator);
};

tks_status tks_webgpu_accelerator(const char *library, tks_accelerator **opened, tks_error *error);

#endif
