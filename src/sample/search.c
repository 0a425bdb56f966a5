/* The fast method: the choice of an algorithm for each combination of settings, and the algorithms
 * for top-n-sigma, XTC and Mirostat as the first filter. */
#include "sample/search.h"

#include <math.h>

static uint64_t count_reaching(const tks_job *job, uint32_t floor) {
    return job->kernels->split(&(tks_list){job->list.count, NULL, job->list.keys, NULL}, floor)
        .weight;
}

/* Bounds the weight of all the row's tokens. */
static tks_bounds bound_total(tks_job *job, tks_scale scale) {
    tks_bounds total = tks_bound_sum(job, TKS_SUM_WEIGHTS, scale, TKS_UNBOUNDED);
    tks_tighten(job, &total, TKS_FIRST_TOLERANCE);
    tks_expect_unchanged(job, total.high >= tks_weight(0));
    return total;
}

/* ---- Top-n-sigma ---- */

/* Lists what the filter keeps, if bounds on the standard deviation leave no token in question. */
static bool list_by_sigma_bounds(tks_job *job) {
    const tks_list *groups = &job->groups;
    double top = tks_key_logit(job->top);
    /* Sums of floats are accurate around the mean, which one group tells well enough. */
    tks_moments sums =
        job->kernels->sum_moments(&job->view, groups->ids + groups->count / 2, 1, (float)top);
    float center = (float)(top + sums.sum / fmax(sums.count, 1));
    sums = job->kernels->sum_moments(&job->view, groups->ids, groups->count, center);
    double offset = sums.sum / sums.count;
    double variance = sums.squares / sums.count - offset * offset;
    /* The error of these sums, of filters.c's doubles, and of flushing tiny numbers. */
    double gap = top - center - offset;
    double error = sums.squares / sums.count * TKS_MOMENTS_ERROR +
                   (sums.squares / sums.count + gap * gap) * (sums.count + 8) * 0x1p-50 + 0x1p-120;
    if (!(error < INFINITY)) /* or NaN; the isfinite of MinGW warns of a double */
        return false;
    uint32_t sure_floor = tks_sigma_floor(job, sqrt(fmax(variance - error, 0)));
    tks_list_from(job, tks_sigma_floor(job, sqrt(variance + error)));
    return count_reaching(job, sure_floor) == job->list.count;
}

/* ---- XTC ---- */

static uint64_t xtc_threshold(const tks_job *job, uint64_t total) {
    return tks_draft_weight(job->settings->options.xtc_threshold, total);
}

/* Whether the same listed tokens reach the threshold for any total within the bounds. */
static bool xtc_is_certain(const tks_job *job, const tks_bounds *total) {
    uint64_t low = xtc_threshold(job, total->low);
    uint64_t span = xtc_threshold(job, total->high) - low;
    for (uint32_t i = 0; i < job->list.count; i++)
        if (job->list.weights[i] - low < span)
            return false;
    return true;
}

/* XTC drops a few tokens and keeps the rest, so it bans those and draws from the row. */
static uint32_t draw_after_xtc(tks_job *job, tks_random random) {
    const tks_rules *rules = &job->settings->rules;
    const tks_list *list = &job->list;
    tks_bounds total = bound_total(job, rules->filter_scale);
    /* A token this far from the top is under the threshold. */
    uint64_t threshold = xtc_threshold(job, total.low);
    uint32_t reach =
        TKS_WEIGHTLESS - tks_rough_log2(threshold < tks_weight(0) ? threshold : tks_weight(0));
    tks_list_from(job, tks_lowest_key_within(job->top, total.scale, reach));
    tks_list_weigh(job, total.scale);
    while (!xtc_is_certain(job, &total))
        tks_tighten_further(job, &total);
    tks_mark_xtc(job, total.low);
    bool dropped = false;
    for (uint32_t i = 0; i < list->count; i++) {
        uint32_t *logit =
            list->keys[i] == TKS_NO_KEY ? tks_job_edit(job, (int32_t)list->ids[i]) : NULL;
        if (logit) {
            *logit = TKS_MINUS_INFINITY;
            dropped = true;
        }
    }
    if (dropped)
        tks_lower_top(job);
    tks_expect_unchanged(job, job->top != TKS_NO_KEY);
    if (dropped || rules->draw_scale.factor != total.scale.factor)
        total = tks_bound_sum(job, TKS_SUM_WEIGHTS, rules->draw_scale, TKS_UNBOUNDED);
    return tks_draw_from_bounds(job, &total, TKS_LOWEST_KEY, TKS_UNBOUNDED, random);
}

/* ---- Mirostat ---- */

/* From this threshold on, Mirostat keeps too many tokens to list. It gets there when the model is
 * surer than its target. */
#define WIDE_MU (20 * (int32_t)TKS_OCTAVE)

/* Estimates may fall short of the top token's weight, which every total has. */
static uint64_t least_total(const tks_bounds *total) {
    return total->low > tks_weight(0) ? total->low : tks_weight(0);
}

/* How many listed tokens Mirostat keeps if all weigh `total`. */
static uint64_t mirostat_count(const tks_job *job, uint64_t total) {
    int32_t reach = tks_mirostat_reach(job, total);
    return reach < 0 ? 1 : count_reaching(job, tks_mirostat_floor(job, reach));
}

static void list_for_mirostat(tks_job *job) {
    tks_bounds total = bound_total(job, job->settings->rules.draw_scale);
    tks_list_from(job, tks_mirostat_floor(job, tks_mirostat_reach(job, least_total(&total))));
    while (mirostat_count(job, least_total(&total)) != mirostat_count(job, total.high))
        tks_tighten_further(job, &total);
    job->whole_weight = least_total(&total);
}

static uint32_t draw_after_mirostat(tks_job *job, tks_random random) {
    tks_bounds total = bound_total(job, job->settings->rules.draw_scale);
    int32_t reach;
    while ((reach = tks_mirostat_reach(job, total.high)) < (int32_t)TKS_WEIGHTLESS &&
           reach != tks_mirostat_reach(job, least_total(&total)))
        tks_tighten_further(job, &total);
    if (reach < 0)
        return TKS_UNBOUNDED;
    if (reach < (int32_t)TKS_WEIGHTLESS)
        total = tks_bound_sum(job, TKS_SUM_WEIGHTS, total.scale, (uint32_t)reach);
    /* The next threshold moves by one unit for about twice this much weight. */
    uint64_t tolerance = tks_weight(0) / (uint64_t)(job->settings->eta + 1) * 100;
    tks_tighten(job, &total, tolerance);
    uint32_t token =
        tks_draw_from_bounds(job, &total, tks_mirostat_floor(job, reach), TKS_UNBOUNDED, random);
    uint32_t key = tks_view_key(&job->view, token);
    for (;; tks_tighten_further(job, &total)) {
        tks_expect_unchanged(job, key <= job->top && total.high >= tks_weight(0));
        int32_t mu = tks_mirostat_learn(job, key, least_total(&total));
        if (mu == tks_mirostat_learn(job, key, total.high)) {
            job->mu = mu;
            return token;
        }
    }
}

/* ---- The method ---- */

static uint32_t min_p_floor(const tks_job *job) {
    const tks_rules *rules = &job->settings->rules;
    return tks_lowest_key_within(job->top, rules->filter_scale, rules->max_distance);
}

/* For when neither top-n-sigma nor top-k is on. */
static void list_for_later_filters(tks_job *job, uint32_t floor) {
    const tks_rules *rules = &job->settings->rules;
    bool is_whole_and_finite = rules->max_distance == TKS_UNBOUNDED && job->top != TKS_INFINITE_KEY;
    if (rules->top_p > 0)
        tks_list_nucleus(job, floor);
    else if (is_whole_and_finite && job->settings->typical_p > 0)
        tks_list_for_typical(job);
    else if (is_whole_and_finite && !job->xtc)
        list_for_mirostat(job);
    else
        tks_list_from(job, floor);
}

static void list_kept(tks_job *job) {
    const tks_rules *rules = &job->settings->rules;
    uint32_t floor = min_p_floor(job);
    if (job->settings->options.top_n_sigma > 0) {
        if (job->top == TKS_INFINITE_KEY || !list_by_sigma_bounds(job)) {
            tks_list_from(job, TKS_LOWEST_KEY);
            tks_filter_top_n_sigma(job);
        }
        if (job->top_k > 0)
            tks_list_keep_best(job, job->top_k, TKS_LOWEST_KEY);
    } else if (job->top_k > 0) {
        /* Top-p counts the mass that min-p goes on to drop. */
        if (!job->has_top_k)
            tks_list_first(job, job->top_k, rules->top_p > 0 ? TKS_LOWEST_KEY : floor);
    } else {
        list_for_later_filters(job, floor);
        return;
    }
    if (rules->top_p > 0) {
        uint64_t total = tks_list_weigh(job, rules->filter_scale);
        uint64_t goal = tks_share_of(total, rules->top_p) + (total == 0);
        tks_list_keep_cut(job, job->list.keys,
                          tks_find_cut(job, &job->list, goal, 0, TKS_LOWEST_KEY, job->top));
    }
    if (floor > TKS_LOWEST_KEY)
        tks_list_keep_above(job, floor);
}

static uint32_t draw_unlisted(tks_job *job, tks_random random) {
    const tks_settings *settings = job->settings;
    const tks_rules *rules = &settings->rules;
    if (rules->greedy || job->top == TKS_INFINITE_KEY || job->top_k > 0 ||
        settings->options.top_n_sigma > 0 || settings->typical_p > 0)
        return TKS_UNBOUNDED;
    bool top_p = rules->top_p > 0;
    bool min_p = rules->max_distance != TKS_UNBOUNDED;
    bool mirostat = settings->tau > 0;
    if (top_p && !job->xtc && !mirostat && rules->filter_scale.factor == rules->draw_scale.factor)
        return tks_draw_from_nucleus(job, min_p_floor(job), random);
    if (job->xtc && !top_p && !min_p && !mirostat)
        return draw_after_xtc(job, random);
    if (mirostat && !top_p && !min_p && !job->xtc && job->mu >= WIDE_MU)
        return draw_after_mirostat(job, random);
    return TKS_UNBOUNDED;
}

const tks_method tks_search_method = {tks_scan, tks_list_best, list_kept, tks_draw_from_row,
                                      draw_unlisted};
