/* The sampler handle: settings, history, the step counter and the latest result. */
#include "base/memory.h"
#include "sample/sample.h"
#include <math.h>
#include <string.h>

/* Keeps a count of a token's occurrences within 31 bits. */
#define TKS_MAX_HISTORY 0x7FFFFFFFU

static const tks_choice no_choice = {.token = -1, .logprob = NAN};

static tks_status report_null(const char *name, tks_error *error) {
    return tks_report(error, TKS_ERROR_ARGUMENT, "%s is NULL", name);
}

static void create(tks_scope *scope, void *argument) {
    tks_sampler *sampler = argument;
    const tks_sampler_options *options = &sampler->settings.options;
    tks_settings_init(scope, &sampler->settings);
    if (options->accelerator && options->accelerator->check(sampler, scope->error))
        tks_throw(scope);
    if (options->top_logprobs > 0)
        sampler->top = tks_reserve(scope, options->top_logprobs, sizeof *sampler->top);
    sampler->latest = no_choice;
    sampler->arena = tks_scope_detach(scope);
}

tks_status tks_sampler_new(const tks_sampler_options *options, tks_sampler **sampler,
                           tks_error *error) {
    if (!sampler)
        return report_null("sampler", error);
    tks_sampler *made = tks_calloc(1, sizeof *made);
    if (!made)
        return tks_report_no_memory(error);
    tks_sampler_options_init(&made->settings.options, sizeof *options);
    tks_status status = tks_options_read(&made->settings.options, sizeof *options, options, error);
    if (status == TKS_OK)
        status = tks_scope_run(UINT64_MAX, create, made, error);
    if (status == TKS_OK)
        *sampler = made;
    else
        tks_sampler_free(made);
    return status;
}

void tks_sampler_free(tks_sampler *sampler) {
    if (!sampler)
        return;
    tks_accelerator_free(sampler->settings.options.accelerator);
    tks_workspace_release(&sampler->work);
    tks_free(sampler->tokens);
    tks_free(sampler->mus);
    tks_arena_free(sampler->arena);
    tks_free(sampler);
}

static bool resize(int32_t **array, size_t capacity) {
    int32_t *resized = tks_realloc(*array, capacity * sizeof **array);
    if (resized)
        *array = resized;
    return resized != NULL;
}

tks_status tks_sampler_reserve(tks_sampler *sampler, size_t extra, tks_error *error) {
    const tks_sampler_options *options = &sampler->settings.options;
    if (extra > TKS_MAX_HISTORY - sampler->count)
        return tks_report(error, TKS_ERROR_LIMIT, "the history would pass TKS_MAX_HISTORY (%u)",
                          TKS_MAX_HISTORY);
    if (sampler->count + extra <= sampler->capacity)
        return TKS_OK;
    size_t capacity = 2 * (sampler->count + extra) + 1024;
    if ((tks_reads_history(options) && !resize(&sampler->tokens, capacity)) ||
        (options->mirostat_tau > 0 && !resize(&sampler->mus, capacity)))
        return tks_report_no_memory(error);
    sampler->capacity = capacity;
    return TKS_OK;
}

tks_status tks_sampler_copy(const tks_sampler *sampler, tks_sampler **copy, tks_error *error) {
    if (!sampler || !copy)
        return report_null(sampler ? "copy" : "sampler", error);
    tks_sampler *made = NULL;
    tks_status status = tks_sampler_new(&sampler->settings.options, &made, error);
    if (status == TKS_OK)
        status = tks_sampler_reserve(made, sampler->count, error);
    if (status != TKS_OK) {
        tks_sampler_free(made);
        return status;
    }
    made->step = sampler->step;
    made->prompt_count = sampler->prompt_count;
    made->count = sampler->count;
    made->latest = sampler->latest;
    made->latest_is_fresh = sampler->latest_is_fresh;
    if (made->tokens)
        memcpy(made->tokens, sampler->tokens, made->count * sizeof *made->tokens);
    if (made->mus)
        memcpy(made->mus, sampler->mus, tks_sampler_accepted(made) * sizeof *made->mus);
    if (made->top)
        memcpy(made->top, sampler->top, made->latest.top_count * sizeof *made->top);
    *copy = made;
    return TKS_OK;
}

const char *tks_sampler_backend(const tks_sampler *sampler) {
    return sampler->settings.options.backend;
}

uint64_t tks_sampler_seed(const tks_sampler *sampler) {
    return sampler->settings.options.seed;
}

size_t tks_sampler_max_top_logprobs(const tks_sampler *sampler) {
    return sampler->settings.options.top_logprobs;
}

size_t tks_sampler_accepted(const tks_sampler *sampler) {
    return sampler->count - sampler->prompt_count;
}

uint64_t tks_sampler_step(const tks_sampler *sampler) {
    return sampler->step;
}

/* ---- Looking at logits ---- */

static tks_status look(tks_sampler *sampler, const tks_row *row, uint64_t step,
                       float *probabilities, tks_error *error) {
    if (!sampler || !row)
        return report_null(sampler ? "row" : "sampler", error);
    tks_request request = {.row = *row,
                           .step = step == TKS_NEXT_STEP ? sampler->step : step,
                           .top = sampler->top,
                           .probabilities = probabilities};
    return tks_sampler_choose(sampler, &sampler->work, &request, &sampler->latest, error);
}

tks_status tks_sampler_sample(tks_sampler *sampler, const tks_row *row, uint64_t step,
                              int32_t *token, tks_error *error) {
    tks_status status = token ? look(sampler, row, step, NULL, error) : report_null("token", error);
    if (status != TKS_OK)
        return status;
    sampler->latest_is_fresh = true;
    sampler->step += step == TKS_NEXT_STEP;
    *token = sampler->latest.token;
    return TKS_OK;
}

tks_status tks_sampler_probabilities(tks_sampler *sampler, const tks_row *row, uint64_t step,
                                     float *probabilities, tks_error *error) {
    if (!probabilities)
        return report_null("probabilities", error);
    return look(sampler, row, step, probabilities, error);
}

float tks_sampler_logprob(const tks_sampler *sampler) {
    return sampler->latest.logprob;
}

const tks_logprob *tks_sampler_top_logprobs(const tks_sampler *sampler, size_t *count) {
    *count = sampler->latest.top_count;
    return sampler->top;
}

/* ---- The history ---- */

static tks_status append(tks_sampler *sampler, int32_t token, int32_t mu, tks_error *error) {
    if (token < 0 || token >= TKS_MAX_WIDTH)
        return tks_report(error, TKS_ERROR_ARGUMENT, "token %d is not a token id", token);
    tks_status status = tks_sampler_reserve(sampler, 1, error);
    if (status != TKS_OK)
        return status;
    if (sampler->tokens)
        sampler->tokens[sampler->count] = token;
    if (sampler->mus)
        sampler->mus[tks_sampler_accepted(sampler)] = mu;
    sampler->count++;
    sampler->latest_is_fresh = false;
    return TKS_OK;
}

tks_status tks_sampler_accept(tks_sampler *sampler, int32_t token, tks_error *error) {
    if (!sampler)
        return report_null("sampler", error);
    bool learned = sampler->latest_is_fresh && token == sampler->latest.token;
    return append(sampler, token, learned ? sampler->latest.mu : tks_sampler_mu(sampler), error);
}

tks_status tks_sampler_commit(tks_sampler *sampler, const tks_choice *choice, tks_error *error) {
    tks_status status = append(sampler, choice->token, choice->mu, error);
    sampler->step += status == TKS_OK;
    return status;
}

tks_status tks_sampler_set_prompt(tks_sampler *sampler, const int32_t *tokens, size_t count,
                                  tks_error *error) {
    if (!sampler || (!tokens && count > 0))
        return report_null(sampler ? "prompt" : "sampler", error);
    tks_status status =
        tks_sampler_reserve(sampler, count > sampler->count ? count - sampler->count : 0, error);
    if (status != TKS_OK)
        return status;
    for (size_t i = 0; i < count; i++)
        if (tokens[i] < 0 || tokens[i] >= TKS_MAX_WIDTH)
            return tks_report(error, TKS_ERROR_ARGUMENT, "prompt[%zu]: %d is not a token id", i,
                              tokens[i]);
    if (sampler->tokens && count > 0)
        memcpy(sampler->tokens, tokens, count * sizeof *tokens);
    sampler->prompt_count = count;
    tks_sampler_reset(sampler);
    return TKS_OK;
}

tks_status tks_sampler_rollback(tks_sampler *sampler, size_t count, tks_error *error) {
    if (!sampler)
        return report_null("sampler", error);
    if (count > tks_sampler_accepted(sampler))
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "cannot roll back %zu tokens: only %zu were accepted", count,
                          tks_sampler_accepted(sampler));
    sampler->count -= count;
    sampler->step -= count < sampler->step ? count : sampler->step;
    sampler->latest_is_fresh &= count == 0;
    return TKS_OK;
}

void tks_sampler_reset(tks_sampler *sampler) {
    sampler->count = sampler->prompt_count;
    sampler->step = 0;
    sampler->latest = no_choice;
    sampler->latest_is_fresh = false;
}
