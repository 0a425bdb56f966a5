/* A sampler's options, checked and turned into the recipe's forms. Only IEEE 754's exactly rounded
 * operations are used, so every machine derives the same numbers. */
#ifndef TKS_SAMPLE_SETTINGS_H
#define TKS_SAMPLE_SETTINGS_H

#include "base/scope.h"
#include "sample/recipe.h"

typedef struct tks_settings {
    tks_sampler_options options; /* with the seed in use, and its own lists and accelerator */
    const struct tks_backend *backend;
    tks_rules rules;
    uint32_t typical_p; /* a share of 2^32; 0 is off */
    int32_t tau;        /* Mirostat's target in 16.16 fixed point; 0 is off */
    int32_t eta;        /* its learning rate, in 8.24 */
} tks_settings;

/* `given` may be NULL, or from an older header. The lists go to the arena, with DRY's breakers
 * sorted. Even after a fault, the caller frees the options' accelerator. */
void tks_settings_init(tks_scope *scope, tks_settings *settings, const tks_sampler_options *given);

/* For a temperature above 0. */
tks_scale tks_scale_of(float temperature);

static inline bool tks_penalizes(const tks_sampler_options *options) {
    return options->repetition_penalty != 1 || options->frequency_penalty != 0 ||
           options->presence_penalty != 0;
}

static inline bool tks_reads_history(const tks_sampler_options *options) {
    return tks_penalizes(options) || options->dry_multiplier != 0;
}

#endif
