/* The sampler as batches, drafts and beams use it: a step that leaves the sampler untouched, and
 * works in memory that the caller owns, one workspace to a thread. */
#ifndef TKS_SAMPLE_SAMPLE_H
#define TKS_SAMPLE_SAMPLE_H

#include "base/scope.h"
#include "sample/softmax.h"
#include "sample/workspace.h"
#include <stdatomic.h>

/* Checks that `data` can hold rows of this dtype and width. */
tks_status tks_check_logits(const void *data, tks_dtype dtype, size_t width, tks_error *error);

/* Checks the arguments of tks_additive_mask, or with any number, of tks_apply_mask. */
tks_status tks_check_masking(const tks_logit_rows *logits, const tks_mask_rows *masks,
                             float forbidden, tks_error *error);

/* The bits of the dtype's nearest value. */
uint32_t tks_encode_logit(float value, tks_dtype dtype);

/* A sampler's options, checked and turned into the recipe's forms. */
typedef struct tks_settings {
    tks_sampler_options options; /* with the seed in use, and its own lists and accelerator */
    const struct tks_backend *backend;
    tks_rules rules;
    uint32_t typical_p; /* a share of 2^32; 0 is off */
    int32_t tau;        /* Mirostat's target in 16.16 fixed point; 0 is off */
    int32_t eta;        /* its learning rate, in 8.24 */
} tks_settings;

/* Starts from the caller's options in `settings`. The lists go to the arena, with DRY's breakers
 * sorted. Even after a fault, the caller frees the options' accelerator. */
void tks_settings_init(tks_scope *scope, tks_settings *settings);

/* For a temperature above 0. */
tks_scale tks_scale_of(float temperature);

static inline bool tks_penalizes(const tks_sampler_options *options) {
    return options->repetition_penalty != 1 || options->frequency_penalty != 0 ||
           options->presence_penalty != 0;
}

static inline bool tks_reads_history(const tks_sampler_options *options) {
    return tks_penalizes(options) || options->dry_multiplier != 0;
}

typedef struct tks_choice {
    int32_t token;
    float logprob;      /* NaN if the sampler's `logprobs` is off */
    uint32_t top_count; /* the entries written to the request's `top` */
    int32_t mu;         /* Mirostat's threshold once this token is committed */
} tks_choice;

struct tks_sampler {
    tks_settings settings; /* devices take its `rules`, and the lists in its `options` */
    uint64_t step;

    /* The history. Each array exists only if a setting reads it. */
    size_t prompt_count, count, capacity;
    int32_t *tokens; /* the prompt, then the accepted tokens */
    int32_t *mus;    /* Mirostat's threshold after each accepted token */

    tks_workspace work;
    tks_choice latest;
    bool latest_is_fresh; /* no token was accepted or rolled back since it was chosen */
    tks_logprob *top;
    struct tks_chunk *arena; /* holds `top` and the options' lists */
};

/* Mirostat's threshold for the next token. */
static inline int32_t tks_sampler_mu(const tks_sampler *sampler) {
    size_t accepted = sampler->count - sampler->prompt_count;
    return sampler->mus && accepted > 0 ? sampler->mus[accepted - 1] : 2 * sampler->settings.tau;
}

/* With every field but the row zero, it asks for an ordinary sample at step 0. */
typedef struct tks_request {
    tks_row row;
    uint64_t step;

    /* For rejection sampling: a draft, and the row.width probabilities that it was drawn from. The
     * choice is the draft exactly when it passes; else it comes from the residual distribution.
     * A plain draft needs neither: it passes if it equals the ordinary choice. */
    const float *draft_probabilities;
    int32_t draft;

    tks_logprob *top;     /* room for the sampler's top_logprobs entries, or NULL to skip them */
    float *probabilities; /* if not NULL, gets the distribution, and nothing is chosen */
} tks_request;

/* Threads may share the sampler for this call. */
tks_status tks_sampler_choose(const tks_sampler *sampler, tks_workspace *work,
                              const tks_request *request, tks_choice *choice, tks_error *error);

tks_status tks_report_no_choice(const tks_row *row, tks_error *error);

/* The way from a sampler to a device: the start of a struct of src/gpu/webgpu, which implements it.
 * Threads may share it. */
struct tks_accelerator {
    atomic_size_t references;
    /* Refuses by name the settings that the device lacks. */
    tks_status (*check)(const tks_sampler *sampler, tks_error *error);
    /* tks_sampler_choose, on the device. */
    tks_status (*choose)(tks_accelerator *accelerator, const tks_sampler *sampler,
                         const tks_request *request, tks_choice *choice, tks_error *error);
    void (*destroy)(tks_accelerator *accelerator);
};

tks_status tks_webgpu_accelerator(const char *library, tks_accelerator **opened, tks_error *error);

/* Makes room in the history, so that the next `extra` commits or accepts cannot fail. */
tks_status tks_sampler_reserve(tks_sampler *sampler, size_t extra, tks_error *error);

/* Accepts a choice's token, with what Mirostat learned from it, and advances the step counter. */
tks_status tks_sampler_commit(tks_sampler *sampler, const tks_choice *choice, tks_error *error);

typedef struct tks_scored_token {
    int32_t token;
    uint32_t surprise; /* -log2 of its probability in 16.16 fixed point, below 2^31 */
} tks_scored_token;

/* For beam search: writes a row's `*count` best allowed tokens by falling logit, then rising id,
 * and lowers `*count` if there are fewer, to 0 if there is none. Probabilities are at temperature
 * 1: among the allowed tokens if `renormalize`, else among all. Every back end scores alike. */
tks_status tks_best_tokens(tks_workspace *work, const tks_row *row, bool renormalize,
                           tks_scored_token *best, uint32_t *count, tks_error *error);

#endif
