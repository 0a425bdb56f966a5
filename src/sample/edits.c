/* The settings that change single logits: bias, bans, penalties and DRY. */
#include "base/memory.h"
#include "base/order.h"
#include "sample/job.h"
#include <float.h>
#include <math.h>

static void add_bias(tks_job *job, int32_t token, float bias) {
    uint32_t *logit = tks_job_edit(job, token);
    if (logit)
        *logit = tks_add_bias(*logit, bias);
}

static void ban(tks_job *job, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++)
        add_bias(job, tokens[i], -INFINITY);
}

/* The token `age` places before the latest. */
static int32_t token_back(const tks_sampler *sampler, size_t age) {
    return sampler->tokens[sampler->count - 1 - age];
}

static size_t window_length(const tks_sampler *sampler, uint32_t window) {
    return window > 0 && window < sampler->count ? window : sampler->count;
}

static uint32_t fresh_counts(tks_job *job, uint32_t largest) {
    uint32_t base = tks_workspace_fresh_counts(job->work, largest);
    tks_check_memory(job->scope, base != 0);
    return base;
}

/* Writes `base` plus its count for each token of the window. */
static void count_window(tks_job *job, const tks_sampler *sampler, size_t length, uint32_t base) {
    const tks_sampler_options *options = &job->settings->options;
    const uint32_t width = job->view.width;
    uint32_t *counts = job->work->counts;
    size_t counted = sampler->count - (options->count_prompt ? 0 : sampler->prompt_count);
    if (options->frequency_penalty == 0 && options->presence_penalty == 0)
        counted = 0;
#pragma GCC unroll 4
    for (size_t age = 0; age < length; age++)
        if ((uint32_t)token_back(sampler, age) < width)
            counts[token_back(sampler, age)] = base;
    for (size_t age = 0; age < length && age < counted; age++)
        if ((uint32_t)token_back(sampler, age) < width)
            counts[token_back(sampler, age)]++;
}

/* Penalties that only lower logits can wait until tokens are listed, where most of them never
 * apply. That needs settings that read nothing but a list, and no edit that comes after them. */
static bool may_defer_penalties(const tks_job *job) {
    const tks_settings *settings = job->settings;
    const tks_sampler_options *options = &settings->options;
    bool only_lowers = options->repetition_penalty >= 1 && options->frequency_penalty >= 0 &&
                       options->presence_penalty >= 0;
    bool min_p_is_first =
        settings->rules.top_p == 0 && settings->rules.max_distance != TKS_UNBOUNDED;
    bool only_lists =
        settings->rules.greedy || (options->top_n_sigma <= 0 && (job->top_k > 0 || min_p_is_first));
    return only_lowers && only_lists && options->dry_multiplier == 0 &&
           options->logprobs != TKS_LOGPROBS_FILTERED &&
           settings->backend->method != &tks_scalar_method;
}

static void penalize(tks_job *job, const tks_sampler *sampler) {
    size_t length = window_length(sampler, job->settings->options.penalty_window);
    uint32_t base = fresh_counts(job, (uint32_t)length);
    count_window(job, sampler, length, base);
    if (may_defer_penalties(job)) {
        job->deferred_base = base;
        return;
    }
    /* Repeats are unpredictable, so the distinct tokens are first listed with no branch. */
    const uint32_t width = job->view.width;
    uint32_t *entries = job->work->counts;
    uint32_t *tokens = job->work->ranks;
    uint32_t *counts = job->work->places;
    uint32_t distinct = 0;
    for (size_t age = 0; age < length; age++) {
        uint32_t token = (uint32_t)token_back(sampler, age);
        if (token < width) {
            tokens[distinct] = token;
            counts[distinct] = entries[token] - base;
            distinct += entries[token] >= base;
            entries[token] = 0;
        }
    }
    for (uint32_t i = 0; i < distinct; i++) {
        uint32_t *logit = tks_job_edit(job, (int32_t)tokens[i]);
        if (logit)
            *logit = tks_penalize(*logit, counts[i], job->settings->rules.penalties);
    }
}

void tks_penalize_list(tks_job *job) {
    const tks_list list = job->list;
    for (uint32_t i = 0; i < list.count; i++) {
        uint32_t entry = job->work->counts[list.ids[i]];
        if (entry >= job->deferred_base)
            list.keys[i] =
                tks_key(tks_penalize(tks_bits_of(tks_key_logit(list.keys[i])),
                                     entry - job->deferred_base, job->settings->rules.penalties));
    }
}

/* Sets matches[age] to how many of the latest tokens also occur just before the latest `age`. This
 * is the Z-algorithm, read backwards, so the time is linear however much the text repeats. */
static void find_repeats(const tks_sampler *sampler, size_t length, uint32_t *matches) {
    size_t start = 0;
    size_t end = 0;
    for (size_t age = 1; age < length; age++) {
        size_t match = 0;
        if (age < end)
            match = matches[age - start] < end - age ? matches[age - start] : end - age;
        while (age + match < length &&
               token_back(sampler, match) == token_back(sampler, age + match))
            match++;
        matches[age] = (uint32_t)match;
        if (age + match > end) {
            start = age;
            end = age + match;
        }
    }
}

/* multiplier * base^excess, by squaring, since pow differs between C libraries. */
static float dry_penalty(const tks_sampler_options *options, uint32_t excess) {
    double penalty = options->dry_multiplier;
    double power = options->dry_base;
    for (; excess > 0; excess >>= 1) {
        if (excess & 1)
            penalty *= power;
        power *= power;
    }
    return (float)fmax(fmin(penalty, FLT_MAX), -FLT_MAX);
}

static bool is_breaker(const tks_sampler_options *options, int32_t token) {
    return options->dry_breaker_count > 0 &&
           bsearch(&token, options->dry_breaker_ids, options->dry_breaker_count, sizeof token,
                   tks_compare_u32);
}

/* Penalizes each token that would lengthen a repeat, by the longest repeat that it would. */
static void apply_dry(tks_job *job, const tks_sampler *sampler) {
    const tks_sampler_options *options = &job->settings->options;
    uint32_t allowed = options->dry_allowed_length;
    size_t length = window_length(sampler, options->dry_window);
    uint32_t since_breaker = 0;
    while (since_breaker < length && !is_breaker(options, token_back(sampler, since_breaker)))
        since_breaker++;
    if (since_breaker < allowed)
        return;
    uint32_t base = fresh_counts(job, since_breaker);
    tks_workspace *work = job->work;
    /* With room for the history to grow, so that later steps do not allocate. */
    if (length > work->match_capacity && !tks_grow_array(&work->matches, &work->match_capacity,
                                                         2 * length + 4096, sizeof *work->matches))
        tks_fail_no_memory(job->scope);

    uint32_t *matches = work->matches;
    uint32_t *longest = work->counts; /* plus `base` */
    find_repeats(sampler, length, matches);
    for (size_t age = 1; age < length; age++) {
        uint32_t next = (uint32_t)token_back(sampler, age - 1);
        uint32_t match = matches[age] < since_breaker ? matches[age] : since_breaker;
        if (match >= allowed && next < job->view.width && base + match > longest[next])
            longest[next] = base + match;
    }
    for (size_t age = 1; age < length; age++) {
        int32_t next = token_back(sampler, age - 1);
        if (matches[age] < allowed || (uint32_t)next >= job->view.width || longest[next] < base)
            continue;
        if (!is_breaker(options, next))
            add_bias(job, next, -dry_penalty(options, longest[next] - base - allowed));
        longest[next] = 0;
    }
}

void tks_apply_edits(tks_job *job, const tks_sampler *sampler, bool hold_back_eos) {
    const tks_sampler_options *options = &job->settings->options;
    for (size_t i = 0; i < options->logit_bias_count; i++)
        add_bias(job, options->logit_bias[i].token, options->logit_bias[i].bias);
    ban(job, options->banned_ids, options->banned_count);
    if (hold_back_eos)
        ban(job, options->eos_ids, options->eos_count);
    if (tks_penalizes(options))
        penalize(job, sampler);
    if (options->dry_multiplier != 0)
        apply_dry(job, sampler);
}
