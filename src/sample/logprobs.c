/* Log-probabilities of a row's best tokens: floats for users, and fixed point for beams. They use
 * the recipe's logarithm, so they too are the same on every machine. */
#include "sample/search.h"
#include <math.h>

/* At temperature 1, and with the logits as they were given. It opens the job anew. */
static tks_softmax raw_softmax(tks_job *job, tks_row row, bool is_masked) {
    row.mask = is_masked ? row.mask : NULL;
    tks_job_open(job, &row);
    return tks_softmax_of_row(job, tks_scale_of(1));
}

void tks_report_logprobs(tks_job *job, const tks_request *request, tks_choice *choice) {
    const tks_settings *settings = job->settings;
    tks_softmax of = {job->top, job->kept_weight, settings->rules.draw_scale};
    if (settings->options.logprobs == TKS_LOGPROBS_RAW)
        of = raw_softmax(job, request->row, false);
    else if (!job->kept_weight)
        of = tks_softmax_of_row(job, of.scale);
    tks_expect_unchanged(job, of.top != TKS_NO_KEY);
    choice->logprob = tks_logprob_of(of, tks_view_key(&job->view, (uint32_t)choice->token));
    if (!request->top || settings->options.top_logprobs == 0)
        return;
    if (job->kept_weight)
        tks_list_keep_best(job, settings->options.top_logprobs, TKS_LOWEST_KEY);
    else
        tks_list_first(job, settings->options.top_logprobs, TKS_LOWEST_KEY);
    uint32_t *order = job->work->ranks;
    tks_list_rank(&job->list, order);
    for (uint32_t rank = 0; rank < job->list.count; rank++) {
        float logprob = tks_logprob_of(of, job->list.keys[order[rank]]);
        if (logprob > -INFINITY)
            request->top[choice->top_count++] =
                (tks_logprob){(int32_t)job->list.ids[order[rank]], logprob};
    }
}

typedef struct ranking {
    tks_workspace *work;
    const tks_row *row;
    bool renormalize;
    tks_scored_token *best;
    uint32_t *count;
} ranking;

static void rank_tokens(tks_scope *scope, void *argument) {
    const ranking *call = argument;
    tks_job job = {scope, tks_backend_auto()->kernels, .work = call->work};
    tks_softmax of = raw_softmax(&job, *call->row, call->renormalize);
    if (!call->renormalize && call->row->mask) {
        tks_job_open(&job, call->row);
        tks_scan(&job);
    }
    uint32_t wanted = *call->count < job.view.width ? *call->count : job.view.width;
    *call->count = 0;
    if (job.top == TKS_NO_KEY || wanted == 0)
        return;
    tks_list_first(&job, wanted, TKS_LOWEST_KEY);
    tks_expect_unchanged(&job, job.top <= of.top && tks_list_top(&job) == job.top);
    tks_list_rank(&job.list, job.work->ranks);
    uint32_t top_surprise = tks_top_surprise(of.total);
    for (uint32_t rank = 0; rank < job.list.count; rank++) {
        uint32_t at = job.work->ranks[rank];
        uint32_t surprise = tks_distance(job.list.keys[at], of.top, of.scale) + top_surprise;
        call->best[rank] = (tks_scored_token){(int32_t)job.list.ids[at], surprise};
    }
    *call->count = job.list.count;
}

tks_status tks_best_tokens(tks_workspace *work, const tks_row *row, bool renormalize,
                           tks_scored_token *best, uint32_t *count, tks_error *error) {
    return tks_scope_run(0, rank_tokens, &(ranking){work, row, renormalize, best, count}, error);
}
