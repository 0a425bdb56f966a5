/* A sampler as bytes: a head, the arrays of its options, its own arrays, and a hash of all that.
 * Structs are written as they lie in memory, so a new option needs no change here unless it is a
 * pointer. */
#include "base/bytes.h"
#include "base/memory.h"
#include "sample/sample.h"

#define STAMP "toksieve " TKS_VERSION

typedef struct {
    char stamp[32];
    tks_sampler_options options; /* with no pointers */
    uint64_t step;
    size_t prompt_count, count;
    tks_choice latest;
    uint32_t latest_is_fresh;
} head;

/* ---- Saving ---- */

static void put(tks_region *out, const void *items, size_t count, size_t size) {
    if (items)
        tks_place(out, items, count * size);
}

static void put_sampler(tks_region *out, const tks_sampler *sampler) {
    const tks_sampler_options *options = &sampler->settings.options;
    head first;
    memset(&first, 0, sizeof first);
    memcpy(first.stamp, STAMP, sizeof STAMP);
    memcpy(&first.options, options, sizeof *options);
    first.options.backend = NULL;
    first.options.accelerator = NULL;
    first.options.logit_bias = NULL;
    first.options.banned_ids = first.options.eos_ids = first.options.dry_breaker_ids = NULL;
    first.step = sampler->step;
    first.prompt_count = sampler->prompt_count;
    first.count = sampler->count;
    first.latest = sampler->latest;
    first.latest_is_fresh = sampler->latest_is_fresh;
    put(out, &first, 1, sizeof first);
    put(out, options->logit_bias, options->logit_bias_count, sizeof(tks_logit_bias));
    put(out, options->banned_ids, options->banned_count, sizeof(int32_t));
    put(out, options->eos_ids, options->eos_count, sizeof(int32_t));
    put(out, options->dry_breaker_ids, options->dry_breaker_count, sizeof(int32_t));
    put(out, sampler->tokens, sampler->count, sizeof(int32_t));
    put(out, sampler->mus, tks_sampler_accepted(sampler), sizeof(int32_t));
    put(out, sampler->top, sampler->latest.top_count, sizeof(tks_logprob));
    uint64_t hash = out->data ? tks_hash((tks_bytes){out->data, out->length}) : 0;
    put(out, &hash, 1, sizeof hash);
}

size_t tks_sampler_save(const tks_sampler *sampler, void *data, size_t capacity) {
    tks_region measured = {0};
    put_sampler(&measured, sampler);
    if (data && measured.length <= capacity)
        put_sampler(&(tks_region){data, 0}, sampler);
    return measured.length;
}

/* ---- Loading ---- */

static tks_status report_damage(tks_error *error) {
    return tks_report(error, TKS_ERROR_ARGUMENT, "the saved sampler is cut short or damaged");
}

/* NULL once the bytes have run out. */
static void *take(tks_bytes *in, size_t count, size_t size) {
    const char *items = count <= in->length / size ? in->data : NULL;
    *in = items ? (tks_bytes){items + count * size, in->length - count * size} : (tks_bytes){0};
    return (void *)items;
}

static bool is_threshold(int32_t mu) {
    return mu >= -(int32_t)TKS_FAR && mu <= (int32_t)TKS_FAR;
}

/* Copies a sampler whose arrays are in `in`, which is aligned and follows the head. */
static tks_status copy_saved(tks_bytes in, const head *first, tks_sampler **sampler,
                             tks_error *error) {
    tks_sampler saved = {.settings.options = first->options,
                         .step = first->step,
                         .prompt_count = first->prompt_count,
                         .count = first->count,
                         .latest = first->latest,
                         .latest_is_fresh = first->latest_is_fresh};
    tks_sampler_options *options = &saved.settings.options;
    size_t mu_count = options->mirostat_tau > 0 ? tks_sampler_accepted(&saved) : 0;
    options->logit_bias = take(&in, options->logit_bias_count, sizeof(tks_logit_bias));
    options->banned_ids = take(&in, options->banned_count, sizeof(int32_t));
    options->eos_ids = take(&in, options->eos_count, sizeof(int32_t));
    options->dry_breaker_ids = take(&in, options->dry_breaker_count, sizeof(int32_t));
    saved.tokens = take(&in, tks_reads_history(options) ? saved.count : 0, sizeof(int32_t));
    saved.mus = take(&in, mu_count, sizeof(int32_t));
    saved.top = take(&in, saved.latest.top_count, sizeof(tks_logprob));
    bool is_whole = in.data && in.length == 0 && saved.prompt_count <= saved.count &&
                    saved.latest.top_count <= options->top_logprobs &&
                    is_threshold(saved.latest.mu);
    for (size_t i = 0; is_whole && i < mu_count; i++)
        is_whole = is_threshold(saved.mus[i]);
    return is_whole ? tks_sampler_copy(&saved, sampler, error) : report_damage(error);
}

tks_status tks_sampler_load(const void *data, size_t length, const char *backend,
                            tks_accelerator *accelerator, tks_sampler **sampler, tks_error *error) {
    if (!data || !sampler)
        return tks_report(error, TKS_ERROR_ARGUMENT, "%s is NULL", data ? "sampler" : "data");
    head first;
    uint64_t hash;
    if (length < sizeof first + sizeof hash)
        return report_damage(error);
    length -= sizeof hash;
    memcpy(&first, data, sizeof first);
    memcpy(&hash, (const char *)data + length, sizeof hash);
    if (memcmp(first.stamp, STAMP, sizeof STAMP) != 0 || first.options.size != sizeof first.options)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "this is not a sampler that " STAMP " saved on this kind of machine");
    if (hash != tks_hash((tks_bytes){data, length}))
        return report_damage(error);
    char *aligned = tks_malloc(length);
    if (!aligned)
        return tks_report_no_memory(error);
    memcpy(aligned, data, length);
    first.options.backend = backend;
    first.options.accelerator = accelerator;
    tks_bytes rest = {aligned + sizeof first, length - sizeof first};
    tks_status status = copy_saved(rest, &first, sampler, error);
    tks_free(aligned);
    return status;
}
