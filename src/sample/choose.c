/* One step, from a row and what came before it to a token: the order of the stages. */
#include "sample/search.h"
#include <math.h>

static tks_random random_for(const tks_settings *settings, uint64_t step, uint32_t stream) {
    return tks_random_at(settings->rules.seed_low, settings->rules.seed_high, step, stream);
}

static void scan_row(tks_job *job, const tks_sampler *sampler, const tks_row *row,
                     bool hold_back_eos) {
    tks_job_open(job, row);
    job->top_k = tks_top_k(job->settings->rules.top_k, (uint32_t)row->width);
    tks_apply_edits(job, sampler, hold_back_eos);
    job->settings->backend->method->scan(job);
}

tks_status tks_report_no_choice(const tks_row *row, tks_error *error) {
    return tks_report(
        error, TKS_ERROR_NO_CHOICE,
        "nothing can be chosen: each of the %zu logits is masked, banned, NaN or -inf", row->width);
}

static void start_job(tks_job *job, const tks_sampler *sampler, const tks_request *request) {
    const tks_settings *settings = job->settings;
    bool too_early = tks_sampler_accepted(sampler) < settings->options.min_tokens;
    scan_row(job, sampler, &request->row, too_early);
    if (job->top == TKS_NO_KEY && too_early)
        scan_row(job, sampler, &request->row, false);
    if (job->top == TKS_NO_KEY) {
        tks_report_no_choice(&request->row, job->scope->error);
        tks_throw(job->scope);
    }
    double xtc_share = settings->options.xtc_probability * 0x1p32;
    job->xtc = xtc_share > 0 && random_for(settings, request->step, TKS_STREAM_XTC).x < xtc_share;
    job->mu = tks_sampler_mu(sampler);
}

/* Lists the tokens that the filters keep, with their weights in the draw, and returns the sum of
 * those. Returns 0, and lists nothing, if no filter is on. */
static uint64_t filter(tks_job *job) {
    const tks_settings *settings = job->settings;
    const tks_rules *rules = &settings->rules;
    if (rules->greedy) {
        settings->backend->method->list_best(job);
        tks_expect_unchanged(job, job->list.count > 0);
        return job->list.weights[0] = tks_weight(0);
    }
    if (job->top_k == 0 && rules->top_p == 0 && rules->max_distance == TKS_UNBOUNDED &&
        settings->options.top_n_sigma <= 0 && settings->typical_p == 0 && !job->xtc &&
        settings->tau == 0)
        return 0;

    settings->backend->method->list_kept(job);
    tks_expect_unchanged(job, tks_list_top(job) == job->top);
    if (settings->typical_p > 0)
        tks_filter_typical(job);
    if (job->xtc)
        tks_filter_xtc(job);
    if (settings->tau > 0)
        tks_filter_mirostat(job);
    return tks_list_weigh(job, rules->draw_scale);
}

/* Lists an unfiltered row with the weight that each token has in the two-stage draw. */
static uint64_t list_row(tks_job *job) {
    tks_scale scale = job->settings->rules.draw_scale;
    tks_list *list = &job->list;
    uint64_t total = 0;
    tks_scan_exactly(job);
    list->count = 0;
    for (uint32_t at = 0; at < job->groups.count; at++) {
        if (job->groups.keys[at] == TKS_NO_KEY)
            continue;
        uint32_t distance = tks_distance(job->groups.keys[at], job->top, scale);
        uint32_t first = list->count;
        uint32_t weights[TKS_GROUP];
        tks_weigh_group(job, at, scale, weights);
        job->kernels->gather(&job->view, &job->groups.ids[at], 1, TKS_LOWEST_KEY, TKS_UNBOUNDED,
                             list);
        for (uint32_t i = first; i < list->count; i++)
            total += list->weights[i] = tks_mass(weights[list->ids[i] % TKS_GROUP], distance);
    }
    tks_expect_unchanged(job, total > 0);
    return total;
}

static void write_probabilities(tks_job *job, const tks_request *request) {
    const tks_list *list = &job->list;
    float *probabilities = request->probabilities;
    uint64_t kept = filter(job);
    double unit = 1 / (double)(kept ? kept : list_row(job));
    memset(probabilities, 0, request->row.width * sizeof *probabilities);
    for (uint32_t i = 0; i < list->count; i++)
        probabilities[list->ids[i]] = (float)((double)(int64_t)list->weights[i] * unit);
}

static void check_draft(tks_scope *scope, const tks_request *request) {
    if (request->draft < 0 || (size_t)request->draft >= request->row.width)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "draft %d is outside the %zu logits", request->draft,
                 request->row.width);
    const float *probabilities = request->draft_probabilities;
    /* A first pass without branches, which compilers vectorize. */
    unsigned bad = 0;
    for (size_t i = 0; i < request->row.width; i++)
        bad |= (unsigned)!(probabilities[i] >= 0) | (unsigned)(probabilities[i] > 1);
    for (size_t i = 0; bad && i < request->row.width; i++)
        if (!(probabilities[i] >= 0 && probabilities[i] <= 1))
            tks_fail(scope, TKS_ERROR_ARGUMENT,
                     "draft_probabilities[%zu] must be from 0 to 1, not %g", i,
                     (double)probabilities[i]);
}

/* Rejection sampling over a weighed list. Returns the index of the token. */
static uint32_t verify_draft(tks_job *job, uint64_t total, const tks_request *request) {
    const tks_list *list = &job->list;
    const float *probabilities = request->draft_probabilities;
    tks_random random = random_for(job->settings, request->step, TKS_STREAM_DRAFT);
    uint32_t draft = 0;
    while (draft < list->count && list->ids[draft] != (uint32_t)request->draft)
        draft++;
    if (draft < list->count &&
        tks_draft_passes(list->weights[draft],
                         tks_draft_weight(probabilities[request->draft], total), random))
        return draft;

    uint64_t left = 0;
    for (uint32_t i = 0; i < list->count; i++)
        left +=
            tks_residual(list->weights[i], tks_draft_weight(probabilities[list->ids[i]], total));
    /* Only rounding, or draft probabilities that add up to more than 1, can leave no residual. */
    if (left == 0)
        return tks_draw_index(list->weights, tks_target(total, random));
    uint64_t target = tks_target(left, random);
    for (uint32_t i = 0;; i++) {
        uint64_t residual =
            tks_residual(list->weights[i], tks_draft_weight(probabilities[list->ids[i]], total));
        if (residual > target || i + 1 == list->count)
            return i;
        target -= residual;
    }
}

static uint32_t draw(tks_job *job, const tks_request *request) {
    const tks_settings *settings = job->settings;
    const tks_method *method = settings->backend->method;
    tks_random random = random_for(settings, request->step, TKS_STREAM_DRAW);
    bool needs_list =
        request->draft_probabilities || settings->options.logprobs == TKS_LOGPROBS_FILTERED;
    if (method->draw_unlisted && !needs_list) {
        uint32_t token = method->draw_unlisted(job, random);
        if (token != TKS_UNBOUNDED)
            return token;
    }
    job->kept_weight = filter(job);
    if (!job->kept_weight && !request->draft_probabilities)
        return method->draw_from_row(job, random);
    uint64_t total = job->kept_weight ? job->kept_weight : list_row(job);
    uint32_t index = request->draft_probabilities
                         ? verify_draft(job, total, request)
                         : tks_draw_index(job->list.weights, tks_target(total, random));
    if (settings->tau > 0)
        job->mu = tks_mirostat_learn(job, job->list.keys[index], total);
    return job->list.ids[index];
}

typedef struct step_arguments {
    const tks_sampler *sampler;
    tks_workspace *work;
    const tks_request *request;
    tks_choice *choice;
} step_arguments;

static void run_step(tks_scope *scope, void *argument) {
    const step_arguments *step = argument;
    const tks_settings *settings = &step->sampler->settings;
    const tks_request *request = step->request;
    tks_job job; /* not cleared, which would take 2% of a short step */
    job.scope = scope;
    job.kernels = settings->backend->kernels;
    job.work = step->work;
    job.settings = settings;
    start_job(&job, step->sampler, request);
    if (request->probabilities) {
        write_probabilities(&job, request);
        return;
    }
    if (request->draft_probabilities)
        check_draft(scope, request);
    uint32_t token = draw(&job, request);
    *step->choice = (tks_choice){.token = (int32_t)token, .logprob = NAN, .mu = job.mu};
    if (settings->options.logprobs)
        tks_report_logprobs(&job, request, step->choice);
}

tks_status tks_sampler_choose(const tks_sampler *sampler, tks_workspace *work,
                              const tks_request *request, tks_choice *choice, tks_error *error) {
    tks_accelerator *accelerator = sampler->settings.options.accelerator;
    if (accelerator && !request->probabilities)
        return accelerator->choose(accelerator, sampler, request, choice, error);
    return tks_scope_run(0, run_step, &(step_arguments){sampler, work, request, choice}, error);
}
