/* How much of the model's probability a mask removes. The row is weighed twice: under the mask, and
 * under its complement. */
#include "sample/search.h"
#include <math.h>

typedef struct measurement {
    const tks_row *row;
    tks_removal *removal;
    tks_workspace work;
} measurement;

/* The natural logarithm of one token's probability over another's. */
static double log_ratio(uint32_t key, uint32_t other) {
    if (key == TKS_NO_KEY)
        return -INFINITY;
    return key == other ? 0 : (double)tks_key_logit(key) - tks_key_logit(other);
}

static tks_row with_mask_inverted(tks_scope *scope, tks_row row) {
    size_t words = (row.width + 31) / 32;
    uint32_t *inverted = TKS_NEW(scope, uint32_t, words);
    for (size_t word = 0; row.mask && word < words; word++)
        inverted[word] = word < row.mask_words ? ~row.mask[word] : UINT32_MAX;
    return (tks_row){row.logits, row.dtype, row.width, inverted, words};
}

static void measure(tks_scope *scope, void *argument) {
    measurement *call = argument;
    tks_job job = {scope, tks_backend_auto()->kernels, .work = &call->work};
    tks_softmax kept = {0};
    tks_softmax removed = {0};
    if (call->row->width > 0) {
        tks_job_open(&job, call->row);
        kept = tks_softmax_of_row(&job, tks_scale_of(1));
        tks_row forbidden = with_mask_inverted(scope, *call->row);
        tks_job_open(&job, &forbidden);
        removed = tks_softmax_of_row(&job, kept.scale);
    }
    uint32_t top = kept.top > removed.top ? kept.top : removed.top;
    if (top == TKS_NO_KEY)
        tks_fail(scope, TKS_ERROR_NO_CHOICE,
                 "the row has no probability: it is empty, or all NaN or -inf");
    if (removed.top != TKS_NO_KEY)
        tks_list_best(&job);

    /* In units of the top token's probability. The kept share may be too small for a double. */
    double unit = (double)tks_weight(0);
    double log_kept = log((double)kept.total / unit) + log_ratio(kept.top, top);
    double likeliest = exp(log_ratio(removed.top, top));
    double removed_mass = (double)removed.total / unit * likeliest;
    double total = exp(log_kept) + removed_mass;
    *call->removal = (tks_removal){.probability = removed_mass / total,
                                   .kept_logprob = fmin(log_kept - log(total), 0),
                                   .token_probability = likeliest / total,
                                   .token = job.list.count > 0 ? (int32_t)job.list.ids[0] : -1};
}

tks_status tks_measure_removal(const tks_row *row, tks_removal *removal, tks_error *error) {
    if (!row || !removal)
        return tks_report(error, TKS_ERROR_ARGUMENT, "%s is NULL", row ? "removal" : "row");
    measurement call = {.row = row, .removal = removal};
    tks_status status = tks_check_logits(row->logits, row->dtype, row->width, error);
    if (status == TKS_OK)
        status = tks_scope_run(UINT64_MAX, measure, &call, error);
    tks_workspace_release(&call.work);
    return status;
}
