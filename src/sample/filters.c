/* Top-n-sigma, typical-p, XTC and Mirostat 2. Sums of doubles run in id order and use only exactly
 * rounded operations, so every machine keeps the same tokens. */
#include "sample/job.h"
#include <math.h>
#include <stdlib.h>

static double gap_below(double top, uint32_t key) {
    return top - tks_flush_and_clamp(tks_key_logit(key));
}

uint32_t tks_sigma_floor(const tks_job *job, double sigma) {
    double top = tks_flush_and_clamp(tks_key_logit(job->top));
    double reach = job->settings->options.top_n_sigma * sigma;
    uint32_t floor = job->top;
    for (uint32_t step = TKS_SIGN_BIT; step > 0; step >>= 1)
        if (floor - TKS_LOWEST_KEY >= step && gap_below(top, floor - step) <= reach)
            floor -= step;
    return floor;
}

/* Keeps the logits within n population standard deviations of the largest. */
void tks_filter_top_n_sigma(tks_job *job) {
    tks_list *list = &job->list;
    if (job->top == TKS_INFINITE_KEY)
        return;
    double top = tks_flush_and_clamp(tks_key_logit(job->top));
    double sum = 0;
    double squares = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        double gap = gap_below(top, list->keys[i]);
        sum += gap;
        squares += gap * gap;
    }
    double mean = sum / list->count;
    double sigma = sqrt(fmax(squares / list->count - mean * mean, 0));
    tks_list_keep_above(job, tks_sigma_floor(job, sigma));
}

/* The loop for a finite top vectorizes. */
static void write_distances(const uint32_t *keys, uint32_t count, uint32_t top, tks_scale scale,
                            uint32_t *distances) {
    if (top == TKS_INFINITE_KEY)
        for (uint32_t i = 0; i < count; i++)
            distances[i] = tks_distance(keys[i], top, scale);
    else
        for (uint32_t i = 0; i < count; i++)
            distances[i] = tks_finite_distance(tks_key_logit(keys[i]), tks_key_logit(top), scale);
}

static int32_t mean_distance(const tks_list *list, const uint32_t *distances, uint64_t total) {
    double weighted = 0;
    for (uint32_t i = 0; i < list->count; i++)
        weighted += (double)(int64_t)list->weights[i] * distances[i];
    return (int32_t)(weighted / (double)total + 0.5);
}

/* Ranks by how near a token's surprise is to the entropy. Both are a distance plus the surprise of
 * the top token, which cancels. */
void tks_filter_typical(tks_job *job) {
    tks_scale scale = job->settings->rules.filter_scale;
    const tks_list ranked = {job->list.count, NULL, job->work->ranks, job->list.weights};
    uint64_t total = job->whole_weight ? job->whole_weight : tks_list_weigh(job, scale);
    write_distances(job->list.keys, ranked.count, job->top, scale, ranked.keys);
    int32_t mean =
        job->whole_weight ? job->mean_distance : mean_distance(&ranked, ranked.keys, total);
    for (uint32_t i = 0; i < ranked.count; i++)
        ranked.keys[i] = ~(uint32_t)abs((int32_t)ranked.keys[i] - mean);
    uint64_t goal = tks_share_of(total, job->settings->typical_p);
    tks_list_keep_cut(job, ranked.keys, tks_find_cut(job, &ranked, goal, 0, 1, UINT32_MAX));
    job->whole_weight = 0;
    job->top = tks_list_top(job);
}

/* Of the tokens whose probability reaches the threshold, keeps only the one that ranks last. */
void tks_mark_xtc(tks_job *job, uint64_t total) {
    tks_list *list = &job->list;
    uint64_t threshold = tks_draft_weight(job->settings->options.xtc_threshold, total);
    uint32_t last_key = UINT32_MAX;
    uint32_t last = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->weights[i] >= threshold && list->weights[i] > 0 && list->keys[i] <= last_key) {
            last_key = list->keys[i];
            last = i;
        }
    }
    uint32_t *keys = list->keys;
    for (uint32_t i = 0, count = list->count; i < count; i++)
        keys[i] = keys[i] > last_key - (i < last) ? TKS_NO_KEY : keys[i];
}

void tks_filter_xtc(tks_job *job) {
    tks_mark_xtc(job, tks_list_weigh(job, job->settings->rules.filter_scale));
    tks_list_keep_above(job, TKS_LOWEST_KEY);
    job->top = tks_list_top(job);
}

uint32_t tks_mirostat_floor(const tks_job *job, int32_t reach) {
    tks_scale scale = job->settings->rules.draw_scale;
    return reach < 0 ? job->top : tks_lowest_key_within(job->top, scale, (uint32_t)reach);
}

/* Keeps the tokens whose surprise is at most mu, and at least the first. */
void tks_filter_mirostat(tks_job *job) {
    tks_scale scale = job->settings->rules.draw_scale;
    uint64_t total = job->whole_weight ? job->whole_weight : tks_list_weigh(job, scale);
    int32_t reach = tks_mirostat_reach(job, total);
    tks_list_keep_above(job, tks_mirostat_floor(job, reach));
    if (reach < 0)
        job->list.count = 1;
}

int32_t tks_mirostat_learn(const tks_job *job, uint32_t key, uint64_t total) {
    const tks_settings *settings = job->settings;
    const int64_t limit = TKS_FAR;
    int64_t surprise =
        tks_distance(key, job->top, settings->rules.draw_scale) + tks_top_surprise(total);
    int64_t next = job->mu - (surprise - settings->tau) * settings->eta / (1 << 24);
    return (int32_t)(next > limit ? limit : next < -limit ? -limit : next);
}
