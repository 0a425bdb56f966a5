/* Top-p on a flat row, which keeps too many tokens to list. The tokens up to a guess at the cut are
 * summed by group, and only a band of keys beside the guess is listed. */
#include "sample/search.h"
#include <math.h>

/* The sample takes one group in every so many. */
#define SAMPLE_STRIDE 64

/* What a sample of the row tells of the cut. Any guess leads to the same token. */
typedef struct cut_guess {
    uint32_t distance;
    float distance_per_weight; /* near it, in the whole row */
    uint32_t spacing;          /* of the sampled logits there */
} cut_guess;

/* Lists the sample, and interpolates between a cut on each side of its goal. Top-p is to drop the
 * weight `dropped` from the whole row. */
static cut_guess guess_cut(tks_job *job, tks_scale scale, uint64_t dropped) {
    const uint32_t groups = job->groups.count;
    tks_list *list = &job->list;
    uint32_t count = 0;
    for (uint32_t at = (groups - 1) % SAMPLE_STRIDE / 2; at < groups; at += SAMPLE_STRIDE)
        job->work->visits[count++] = job->groups.ids[at];
    list->count = 0;
    job->kernels->gather(&job->view, job->work->visits, count, TKS_LOWEST_KEY, TKS_UNBOUNDED, list);
    uint64_t sampled = tks_list_weigh(job, scale);
    dropped = dropped / groups * count;
    uint64_t goal = sampled > dropped ? sampled - dropped : 1;
    uint64_t margin = (goal < dropped ? goal : dropped) / 8;
    tks_cut near = tks_find_cut(job, list, goal - 2 * margin, margin, TKS_LOWEST_KEY, job->top);
    tks_cut far = tks_find_cut(job, list, goal + margin, margin, TKS_LOWEST_KEY, job->top);
    float start = (float)tks_distance(near.key, job->top, scale);
    float end = (float)tks_distance(far.key, job->top, scale);
    float slope = fabsf((end - start) / (fabsf((float)far.weight - (float)near.weight) + 1));
    float distance = fminf(fmaxf(start + slope * ((float)goal - (float)near.weight), start), end);
    uint32_t above = job->kernels->split(list, far.key + 1).least_reaching;
    if (above <= far.key || above > job->top) /* no sampled key is above the cut */
        above = job->top;
    return (cut_guess){
        (uint32_t)fminf(distance, TKS_WEIGHTLESS), slope * (float)count / (float)groups,
        tks_distance(far.key, job->top, scale) - tks_distance(above, job->top, scale)};
}

/* Adds the listed tokens' weights to exact bounds, or with a sign of -1 subtracts them. */
static void add_to_bounds(tks_job *job, tks_bounds *bounds, int sign) {
    const tks_list list = job->list;
    const tks_list groups = job->groups;
    const tks_workspace work = *job->work;
    uint32_t *place_of = work.places;
    for (uint32_t at = 0; at < groups.count; at++)
        place_of[groups.ids[at]] = at;
    uint64_t total = bounds->low;
    for (uint32_t i = 0; i < list.count; i++) {
        uint64_t change = list.weights[i] * (uint64_t)sign;
        work.masses[place_of[list.ids[i] / TKS_GROUP]] += change;
        total += change;
    }
    bounds->low = bounds->high = total;
    memcpy(work.low_masses, work.masses, groups.count * sizeof *work.masses);
}

typedef struct key_range {
    uint32_t floor, ceiling;
} key_range;

/* Lists and weighs a band just beyond the guess, or just within it. The band widens until it weighs
 * what is needed, or meets the end of the row's keys. */
static key_range list_band(tks_job *job, tks_scale scale, cut_guess guess, bool is_beyond,
                           uint64_t needed) {
    float likely_width = (float)needed * guess.distance_per_weight * 1.25F + (float)guess.spacing;
    uint32_t edge = tks_lowest_key_within(job->top, scale, guess.distance);
    for (uint32_t width = (uint32_t)fminf(likely_width, TKS_WEIGHTLESS) + 1;; width *= 4) {
        bool is_last = width >= (is_beyond ? TKS_WEIGHTLESS : guess.distance);
        key_range band = {is_beyond ? TKS_LOWEST_KEY : edge, is_beyond ? edge - 1 : job->top};
        if (!is_last && is_beyond)
            band.floor = tks_lowest_key_within(job->top, scale, guess.distance + width);
        else if (!is_last)
            band.ceiling = tks_lowest_key_within(job->top, scale, guess.distance - width);
        tks_list_between(job, band.floor, band.ceiling);
        if (tks_list_weigh(job, scale) >= needed || is_last)
            return band;
    }
}

uint32_t tks_draw_from_wide_nucleus(tks_job *job, tks_bounds *mass, tks_random random) {
    const tks_list *list = &job->list;
    const tks_scale scale = mass->scale;
    tks_tighten(job, mass, 0);
    uint64_t goal = tks_share_of(mass->low, job->settings->rules.top_p);
    tks_expect_unchanged(job, goal > 0);
    cut_guess guess = guess_cut(job, scale, mass->low - goal);
    tks_bounds kept = tks_bound_sum(job, TKS_SUM_WEIGHTS, scale, guess.distance);
    tks_tighten(job, &kept, 0);

    bool is_short = kept.low < goal;
    key_range band =
        list_band(job, scale, guess, is_short, is_short ? goal - kept.low : kept.low - goal + 1);
    if (!is_short)
        add_to_bounds(job, &kept, -1);
    tks_expect_unchanged(job, kept.low < goal);
    tks_cut cut = tks_find_cut(job, list, goal - kept.low, 0, band.floor, band.ceiling);
    uint32_t ties_end = cut.ties_end < list->count ? list->ids[cut.ties_end] : TKS_UNBOUNDED;
    tks_list_keep_cut(job, list->keys, cut);
    tks_list_weigh(job, scale);
    add_to_bounds(job, &kept, 1);
    return tks_draw_from_bounds(job, &kept, cut.key, ties_end, random);
}
