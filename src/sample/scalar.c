/* The specification of the sampler, plain rather than fast. Every other back end, on any device,
 * gives the tokens that this one does.
 *
 * A step (choose.c) masks the row, applies bias and penalties (edits.c), and scans it. Then:
 * - at temperature 0 it takes the token of list_best;
 * - if no filter is on (top-k as tks_top_k gives it), it calls draw_from_row;
 * - otherwise it calls list_kept, and draws among those tokens in id order: each weighs tks_weight
 *   of its distance from the top at the draw's scale, and the target is tks_target of their sum. */
#include "sample/job.h"

static void scan(tks_job *job) {
    job->top = TKS_NO_KEY;
    for (uint32_t group = 0; group < job->view.group_count; group++)
        job->top = tks_max(job->top, tks_view_group_top(&job->view, group));
}

static void list_from(tks_job *job, uint32_t floor) {
    tks_list *list = &job->list;
    list->count = 0;
    for (uint32_t id = 0; id < job->view.width; id++) {
        uint32_t key = tks_view_key(&job->view, id);
        if (key >= floor) {
            list->ids[list->count] = id;
            list->keys[list->count++] = key;
        }
    }
}

static void list_best(tks_job *job) {
    list_from(job, job->top);
    job->list.count = job->list.count > 0;
}

/* Weighs each token of a group against the group's own top. */
static uint32_t weigh_group(const tks_job *job, uint32_t group, tks_scale scale,
                            uint64_t weights[TKS_GROUP]) {
    uint32_t top = tks_view_group_top(&job->view, group);
    uint32_t sum = 0;
    for (uint32_t i = 0; i < TKS_GROUP; i++) {
        uint32_t key = tks_view_key(&job->view, group * TKS_GROUP + i);
        weights[i] = tks_local_weight(tks_distance(key, top, scale));
        sum += (uint32_t)weights[i];
    }
    return sum;
}

/* Weighs each group against the row's top. */
static uint64_t weigh_row(const tks_job *job, tks_scale scale, uint64_t *masses) {
    uint64_t weights[TKS_GROUP];
    uint64_t total = 0;
    for (uint32_t group = 0; group < job->view.group_count; group++) {
        uint32_t distance = tks_distance(tks_view_group_top(&job->view, group), job->top, scale);
        masses[group] = tks_mass(weigh_group(job, group, scale, weights), distance);
        total += masses[group];
    }
    return total;
}

/* Draws a group by its mass, then a token of it by its local weight. */
static uint32_t draw_from_row(tks_job *job, tks_random random) {
    tks_scale scale = job->settings->rules.draw_scale;
    uint64_t *masses = job->work->masses;
    uint64_t total = weigh_row(job, scale, masses);
    tks_expect_unchanged(job, total > 0);
    uint32_t group = tks_draw_index(masses, tks_target(total, random));

    uint64_t weights[TKS_GROUP];
    uint32_t sum = weigh_group(job, group, scale, weights);
    tks_expect_unchanged(job, sum > 0);
    return group * TKS_GROUP + tks_draw_index(weights, tks_local_target(sum, random));
}

static uint32_t filter_distance(const tks_job *job, uint32_t index) {
    return tks_distance(job->list.keys[index], job->top, job->settings->rules.filter_scale);
}

/* How many of the first `count` tokens of `order` top-p keeps. It measures them against their own
 * weights if an earlier filter was on, and otherwise against the masses of the row's groups. */
static uint32_t top_p_count(const tks_job *job, const uint32_t *order, uint32_t count) {
    const tks_rules *rules = &job->settings->rules;
    uint64_t total = 0;
    if (job->top_k > 0 || job->settings->options.top_n_sigma > 0)
        for (uint32_t rank = 0; rank < count; rank++)
            total += tks_weight(filter_distance(job, order[rank]));
    else
        total = weigh_row(job, rules->filter_scale, job->work->masses);

    uint64_t goal = tks_share_of(total, rules->top_p);
    uint32_t kept = 0;
    for (uint64_t sum = 0; kept < count && sum < goal; kept++)
        sum += tks_weight(filter_distance(job, order[kept]));
    return kept;
}

/* Top-k, top-p and min-p each keep a prefix of the tokens in order of rank. */
static void list_kept(tks_job *job) {
    const tks_rules *rules = &job->settings->rules;
    tks_list *list = &job->list;
    list_from(job, TKS_LOWEST_KEY);
    if (job->settings->options.top_n_sigma > 0)
        tks_filter_top_n_sigma(job);

    uint32_t *order = job->work->ranks;
    tks_list_rank(list, order);
    uint32_t kept = list->count;
    if (job->top_k > 0 && job->top_k < kept)
        kept = job->top_k;
    if (rules->top_p > 0)
        kept = top_p_count(job, order, kept);
    while (kept > 0 && filter_distance(job, order[kept - 1]) > rules->max_distance)
        kept--;

    for (uint32_t rank = kept; rank < list->count; rank++)
        list->keys[order[rank]] = TKS_NO_KEY;
    tks_list_keep_above(job, TKS_LOWEST_KEY);
}

const tks_method tks_scalar_method = {scan, list_best, list_kept, draw_from_row, NULL};
