/* Making a sampler's settings. Only IEEE 754's exactly rounded operations are used, so every
 * machine derives the same numbers. */
#include "base/order.h"
#include "base/os.h"
#include "sample/job.h"
#include <float.h>
#include <math.h>

static const tks_sampler_options defaults = {
    .size = sizeof defaults,
    .temperature = 1,
    .top_p = 1,
    .typical_p = 1,
    .repetition_penalty = 1,
    .dry_base = 1.75F,
    .dry_allowed_length = 2,
    .xtc_threshold = 0.1F,
    .mirostat_eta = 0.1F,
};

void tks_sampler_options_init(tks_sampler_options *options, size_t size) {
    tks_options_write(options, size, &defaults, sizeof defaults);
}

static void check_numbers(tks_scope *scope, const tks_sampler_options *options) {
    const struct {
        const char *name;
        float value, low, high;
        const char *wanted;
    } numbers[] = {
        {"temperature", options->temperature, -FLT_MAX, FLT_MAX, "finite"},
        {"top_p", options->top_p, -INFINITY, INFINITY, "a number"},
        {"min_p", options->min_p, 0, 1, "from 0 to 1"},
        {"typical_p", options->typical_p, -INFINITY, INFINITY, "a number"},
        {"top_n_sigma", options->top_n_sigma, -FLT_MAX, FLT_MAX, "finite"},
        {"repetition_penalty", options->repetition_penalty, FLT_MIN, FLT_MAX, "finite and above 0"},
        {"frequency_penalty", options->frequency_penalty, -FLT_MAX, FLT_MAX, "finite"},
        {"presence_penalty", options->presence_penalty, -FLT_MAX, FLT_MAX, "finite"},
        {"dry_multiplier", options->dry_multiplier, -FLT_MAX, FLT_MAX, "finite"},
        {"dry_base", options->dry_base, 0, FLT_MAX, "finite and at least 0"},
        {"xtc_probability", options->xtc_probability, 0, 1, "from 0 to 1"},
        {"xtc_threshold", options->xtc_threshold, 0, 1, "from 0 to 1"},
        {"mirostat_tau", options->mirostat_tau, 0, 64, "from 0 to 64"},
        {"mirostat_eta", options->mirostat_eta, 0, 1, "from 0 to 1"},
        {"logprobs", (float)options->logprobs, 0, TKS_LOGPROBS_FILTERED, "a tks_logprobs_mode"},
        {"top_logprobs", (float)options->top_logprobs, 0, TKS_MAX_WIDTH, "at most TKS_MAX_WIDTH"},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!(numbers[i].value >= numbers[i].low && numbers[i].value <= numbers[i].high))
            tks_fail(scope, TKS_ERROR_ARGUMENT, "%s must be %s, not %g", numbers[i].name,
                     numbers[i].wanted, (double)numbers[i].value);
    if (options->top_logprobs > 0 && options->logprobs == TKS_LOGPROBS_NONE)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "top_logprobs needs logprobs to be raw or filtered");
    if (options->min_tokens > 0 && options->eos_count == 0)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "min_tokens needs eos_ids to hold back");
}

/* Checks a list whose items each start with a token id, and copies it. */
static void *own_list(tks_scope *scope, const char *name, const void *items, size_t count,
                      size_t item_size) {
    if (count > TKS_MAX_WIDTH)
        tks_fail(scope, TKS_ERROR_LIMIT, "%s has %zu entries, more than TKS_MAX_WIDTH", name,
                 count);
    if (count > 0 && !items)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "%s is NULL, but its count is %zu", name, count);
    for (size_t i = 0; i < count; i++) {
        int32_t token = *(const int32_t *)((const char *)items + i * item_size);
        if (token < 0 || token >= TKS_MAX_WIDTH)
            tks_fail(scope, TKS_ERROR_ARGUMENT, "%s[%zu]: %d is not a token id", name, i, token);
    }
    return count > 0 ? tks_clone(scope, items, count, item_size) : NULL;
}

static void own_lists(tks_scope *scope, tks_sampler_options *options) {
    options->logit_bias = own_list(scope, "logit_bias", options->logit_bias,
                                   options->logit_bias_count, sizeof(tks_logit_bias));
    options->banned_ids =
        own_list(scope, "banned_ids", options->banned_ids, options->banned_count, sizeof(int32_t));
    options->eos_ids =
        own_list(scope, "eos_ids", options->eos_ids, options->eos_count, sizeof(int32_t));
    int32_t *breakers = own_list(scope, "dry_breaker_ids", options->dry_breaker_ids,
                                 options->dry_breaker_count, sizeof(int32_t));
    tks_sort(breakers, 0, options->dry_breaker_count, sizeof *breakers, tks_compare_u32);
    options->dry_breaker_ids = breakers;
    for (size_t i = 0; i < options->logit_bias_count; i++)
        if (!(options->logit_bias[i].bias <= FLT_MAX))
            tks_fail(scope, TKS_ERROR_ARGUMENT,
                     "logit_bias of token %d must be finite or -inf, not %g",
                     options->logit_bias[i].token, (double)options->logit_bias[i].bias);
}

tks_scale tks_scale_of(float temperature) {
    const double log2_e = 0x1.71547652b82fep0;
    float factor = (float)fmin(2.0 * TKS_OCTAVE * log2_e / temperature, 0x1p98);
    return (tks_scale){factor, (float)fmin((double)TKS_FAR / factor, FLT_MAX)};
}

/* Taking off the rounding error that a float may have lets 3 of 5 equal tokens reach 0.6. */
static uint32_t share_for(float mass) {
    if (mass <= 0 || mass >= 1)
        return 0;
    return (uint32_t)fmax(mass * 0x1p32 - 128, 1);
}

static uint32_t max_distance_for(float min_p) {
    if (min_p < FLT_MIN)
        return TKS_UNBOUNDED;
    uint32_t bits = tks_bits_of(min_p);
    uint32_t mantissa_log = tks_log2((bits & 0x7FFFFFU) | 0x800000U);
    return (150 - (bits >> 23)) * TKS_OCTAVE - (mantissa_log >> 8);
}

static tks_rules rules_of(const tks_sampler_options *options) {
    bool greedy = options->temperature <= 0;
    float temperature = greedy ? 1 : options->temperature;
    return (tks_rules){
        .seed_low = (uint32_t)options->seed,
        .seed_high = (uint32_t)(options->seed >> 32),
        .greedy = greedy,
        .filter_scale = tks_scale_of(options->temperature_last ? 1 : temperature),
        .draw_scale = tks_scale_of(temperature),
        .top_k = options->top_k > 0 ? (uint32_t)options->top_k : 0,
        .top_p = share_for(options->top_p),
        .max_distance = max_distance_for(options->min_p),
        .penalties = {tks_flush_and_clamp(options->repetition_penalty),
                      tks_flush_and_clamp(1 / options->repetition_penalty),
                      tks_flush_and_clamp(options->frequency_penalty),
                      tks_flush_and_clamp(options->presence_penalty)},
    };
}

static tks_accelerator *share_or_open(tks_scope *scope, tks_accelerator *accelerator) {
    if (accelerator)
        atomic_fetch_add(&accelerator->references, 1);
    else if (tks_webgpu_accelerator(NULL, &accelerator, scope->error))
        tks_throw(scope);
    return accelerator;
}

void tks_settings_init(tks_scope *scope, tks_settings *settings) {
    tks_sampler_options *own = &settings->options;
    tks_accelerator *shared = own->accelerator;
    own->accelerator = NULL;
    check_numbers(scope, own);
    own_lists(scope, own);
    tks_check(scope, tks_backend_find(own->backend, &settings->backend, scope->error));
    if (settings->backend == &tks_webgpu_backend)
        own->accelerator = share_or_open(scope, shared);
    if (!own->has_seed && !tks_system_random(&own->seed, sizeof own->seed))
        tks_fail(scope, TKS_ERROR_IO, "seed: the operating system gave no random bytes");
    own->has_seed = true;
    own->backend = settings->backend->name;
    if (own->dry_base < 1)
        own->dry_multiplier = 0;

    settings->rules = rules_of(own);
    settings->typical_p = share_for(own->typical_p);
    settings->tau = (int32_t)((double)own->mirostat_tau * TKS_OCTAVE + 0.5);
    settings->eta = (int32_t)(own->mirostat_eta * 0x1p24 + 0.5);
}
