/* Checking a row's settings, and packing them. */
#include "gpu/batch.h"

#include "base/memory.h"
#include "base/order.h"
#include "sample/sample.h"
#include <math.h>

static const tks_device_row defaults = {.size = sizeof defaults, .prefilled = SIZE_MAX};

void tks_device_row_init(tks_device_row *row, size_t size) {
    tks_options_write(row, size, &defaults, sizeof defaults);
}

static void check_lengths(tks_queue *queue, const tks_device_row *row, size_t capacity) {
    if (row->max_length > capacity)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "max_length is %zu, but the capacity is %zu",
                       row->max_length, capacity);
    if (row->prompt_length > row->max_length)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "prompt_length is %zu, but the row holds %zu tokens", row->prompt_length,
                       row->max_length);
    if (row->max_tokens > row->max_length - row->prompt_length)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "max_tokens is %zu, but the row holds %zu tokens after its prompt",
                       row->max_tokens, row->max_length - row->prompt_length);
}

void tks_check_budget(tks_queue *queue, const tks_grammar *grammar, size_t max_tokens) {
    tks_matcher_options options = {.size = sizeof options, .max_tokens = (uint32_t)max_tokens};
    tks_matcher *matcher = NULL;
    if (!queue->status)
        queue->status = tks_matcher_new(grammar, &options, &matcher, queue->error);
    tks_matcher_free(matcher);
}

static void check_sampler(tks_queue *queue, const tks_settings *settings,
                          const tks_device_memory *memory) {
    const tks_sampler_options *options = &settings->options;
    const struct {
        const char *name;
        bool on;
    } lacking[] = {
        {"typical_p", settings->typical_p > 0},
        {"top_n_sigma", options->top_n_sigma > 0},
        {"xtc_probability", options->xtc_probability > 0},
        {"dry_multiplier", options->dry_multiplier != 0},
        {"mirostat_tau", settings->tau > 0},
    };
    for (size_t i = 0; i < sizeof lacking / sizeof *lacking; i++)
        if (lacking[i].on)
            tks_queue_fail(queue, TKS_ERROR_UNSUPPORTED, "%s is not supported on a device",
                           lacking[i].name);
    if (options->logprobs && !memory->logprobs)
        tks_queue_fail(queue, TKS_ERROR_UNSUPPORTED,
                       "logprobs needs a batch with a buffer for them, which only CUDA takes");
    if (options->top_logprobs > memory->top_count)
        tks_queue_fail(queue, TKS_ERROR_LIMIT, "top_logprobs is %u, but the batch has room for %u",
                       options->top_logprobs, memory->top_count);
    if (options->eos_count > TKS_ROW_MAX_EOS)
        tks_queue_fail(queue, TKS_ERROR_LIMIT, "eos_ids has %zu entries, but a device takes %u",
                       options->eos_count, TKS_ROW_MAX_EOS);
    size_t edits = options->logit_bias_count + options->banned_count;
    if (edits > memory->max_edits)
        tks_queue_fail(queue, TKS_ERROR_LIMIT,
                       "logit_bias and banned_ids have %zu entries, but max_edits is %u", edits,
                       memory->max_edits);
    if (!memory->max_edits && (tks_penalizes(options) || options->min_tokens))
        tks_queue_fail(queue, TKS_ERROR_LIMIT, "%s cannot apply, as max_edits is 0",
                       options->min_tokens ? "min_tokens" : "the penalties");
}

static tks_logit_bias bias_at(const tks_sampler_options *options, size_t index) {
    if (index < options->logit_bias_count)
        return options->logit_bias[index];
    return (tks_logit_bias){options->banned_ids[index - options->logit_bias_count], -INFINITY};
}

static tks_logit_bias *sorted_biases(tks_queue *queue, const tks_sampler_options *options,
                                     size_t count) {
    uint64_t *order = tks_queue_calloc(queue, count + 1, sizeof *order);
    tks_logit_bias *biases = tks_queue_calloc(queue, count + 1, sizeof *biases);
    if (biases) {
        for (size_t i = 0; i < count; i++)
            order[i] = (uint64_t)bias_at(options, i).token << 32 | i;
        qsort(order, count, sizeof *order, tks_compare_u64);
        for (size_t i = 0; i < count; i++)
            biases[i] = bias_at(options, (uint32_t)order[i]);
    }
    tks_free(order);
    return biases;
}

static tks_packed_row pack(tks_queue *queue, const tks_device_row *row,
                           const tks_device_memory *memory) {
    const tks_settings *settings = &row->sampler->settings;
    const tks_sampler_options *options = &settings->options;
    check_sampler(queue, settings, memory);
    tks_row_settings packed = {
        .rules = settings->rules,
        .prompt_length = (uint32_t)row->prompt_length,
        .max_length = (uint32_t)row->max_length,
        .min_tokens = options->min_tokens,
        .max_tokens = (uint32_t)row->max_tokens,
        .first_step = row->first_step,
        .penalizes = tks_penalizes(options),
        .penalty_window = options->penalty_window,
        .count_prompt = options->count_prompt,
        .bias_count = (uint32_t)(options->logit_bias_count + options->banned_count),
        .eos_count = (uint32_t)options->eos_count,
        .logprobs = options->logprobs,
        .top_logprobs = options->top_logprobs,
        .logprob_scale =
            options->logprobs == TKS_LOGPROBS_RAW ? tks_scale_of(1) : settings->rules.draw_scale,
    };
    packed.rules.top_k = tks_top_k(settings->rules.top_k, memory->width);
    for (size_t i = 0; !queue->status && i < options->eos_count; i++)
        packed.eos_ids[i] = options->eos_ids[i];
    size_t prefilled = row->prefilled < row->prompt_length ? row->prefilled : row->prompt_length;
    return (tks_packed_row){
        .record = {.settings = packed, .length = packed.prompt_length, .accepted = TKS_NOT_BEGUN},
        .position = (int32_t)prefilled - 1,
        .status = TKS_ROW_RUNNING,
        .grammar = row->grammar,
        .tokens = row->prompt,
        .biases = sorted_biases(queue, options, packed.bias_count)};
}

tks_packed_row tks_row_pack(tks_queue *queue, const tks_device_row *given,
                            const tks_device_memory *memory) {
    tks_device_row row = defaults;
    if (!queue->status)
        queue->status = tks_options_read(&row, sizeof row, given, queue->error);
    if (!row.max_length)
        row.max_length = memory->buffers.capacity;
    check_lengths(queue, &row, memory->buffers.capacity);
    if (row.max_tokens && row.grammar)
        tks_check_budget(queue, row.grammar, row.max_tokens);
    else if (row.max_tokens)
        row.max_length = row.prompt_length + row.max_tokens;
    tks_sampler *plain = NULL;
    if (!queue->status && !row.sampler) {
        queue->status = tks_sampler_new(NULL, &plain, queue->error);
        row.sampler = plain;
    }
    tks_packed_row packed = queue->status ? (tks_packed_row){0} : pack(queue, &row, memory);
    tks_sampler_free(plain);
    return packed;
}
