/* The tokens of scalar.c, found with little more than one read of the row.
 *
 * The scan keeps each group's largest key. A filter then turns into a floor on keys, and only the
 * groups that reach it are read again. Where the row's mass is needed, the nearest groups are
 * weighed first and the others only bounded, until the bounds leave one possible result. */
#include "sample/job.h"

static void scan(tks_job *job) {
    job->top = job->kernels->find_maxima(&job->view, job->work->maxima);
}

static void list_from(tks_job *job, uint32_t floor) {
    const uint32_t *maxima = job->work->maxima;
    uint32_t *groups = job->work->groups;
    uint32_t count = 0;
    for (uint32_t group = 0, end = job->view.group_count; group < end; group++) {
        groups[count] = group;
        count += maxima[group] >= floor;
    }
    job->list.count = 0;
    job->kernels->gather(&job->view, groups, count, floor, &job->list);
}

static void list_best(tks_job *job) {
    uint32_t group = 0;
    while (job->work->maxima[group] != job->top)
        group++;
    job->list.count = 0;
    job->kernels->gather(&job->view, &group, 1, job->top, &job->list);
    job->list.count = 1;
}

/* ---- Top-k ---- */

static uint32_t groups_reaching(const tks_job *job, uint32_t floor) {
    const uint32_t *maxima = job->work->maxima;
    uint32_t count = 0;
    for (uint32_t group = 0, end = job->view.group_count; group < end; group++)
        count += maxima[group] >= floor;
    return count;
}

/* A key that `count` groups reach, and not many more. There must be that many with a key. */
static uint32_t floor_of_groups(const tks_job *job, uint32_t count) {
    uint32_t low = TKS_LOWEST_KEY;
    uint32_t high = job->top;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        uint32_t reaching = groups_reaching(job, middle);
        if (reaching < count)
            high = middle - 1;
        else if (reaching > count + count / 4)
            low = middle;
        else
            return middle;
    }
    return low;
}

/* Lists the `count` best of the tokens whose keys reach `floor`. */
static void list_best_from(tks_job *job, uint32_t count, uint32_t floor) {
    uint32_t groups = groups_reaching(job, floor);
    uint32_t guess = floor;
    /* With fewer groups than tokens wanted, the weakest group's top may still be low enough. */
    if (groups >= count || groups * 16 >= count + TKS_GROUP)
        guess = floor_of_groups(job, groups < count ? groups : count);
    list_from(job, guess > floor ? guess : floor);
    if (job->list.count < count && guess > floor)
        list_from(job, floor);
    tks_list_keep_best(job, count);
}

void tks_search_best(tks_job *job, uint32_t count) {
    list_best_from(job, count, TKS_LOWEST_KEY);
}

/* ---- The row's mass ---- */

uint32_t tks_weigh_group(const tks_job *job, uint32_t group, uint32_t top, tks_scale scale,
                         uint32_t *weights) {
    const tks_kernels *kernels = top == TKS_INFINITE_KEY ? &tks_portable_kernels : job->kernels;
    return kernels->weigh_group(tks_view_group(&job->view, group), top, scale, weights);
}

/* Marks an entry of the workspace's masses as only an upper bound. */
#define BOUND 0x8000000000000000U

/* The row's mass is from `known` to `known + unknown`. */
typedef struct tally {
    tks_scale scale;
    uint64_t known, unknown;
} tally;

/* Bounds each group as if all its tokens equalled its top. */
static tally start_tally(tks_job *job, tks_scale scale) {
    const uint32_t *maxima = job->work->maxima;
    uint64_t *masses = job->work->masses;
    tally sums = {scale, 0, 0};
    const tks_kernels *kernels =
        job->top == TKS_INFINITE_KEY ? &tks_portable_kernels : job->kernels;
    kernels->weigh_keys(maxima, job->view.group_count, job->top, scale, masses);
    for (uint32_t group = 0, end = job->view.group_count; group < end; group++) {
        uint64_t bound = maxima[group] == TKS_NO_KEY ? 0 : (masses[group] + 1) * TKS_GROUP;
        masses[group] = bound | BOUND;
        sums.unknown += bound;
    }
    return sums;
}

/* Weighs the groups whose bounds are at least `least`, which is above 0. */
static void refine_tally(tks_job *job, tally *sums, uint64_t least) {
    const uint32_t *maxima = job->work->maxima;
    uint64_t *masses = job->work->masses;
    uint32_t *groups = job->work->groups;
    uint32_t count = 0;
    for (uint32_t group = 0, end = job->view.group_count; group < end; group++) {
        groups[count] = group;
        count += masses[group] >= (least | BOUND);
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t group = groups[i];
        uint32_t distance = tks_distance(maxima[group], job->top, sums->scale);
        sums->unknown -= masses[group] & ~BOUND;
        masses[group] = 0;
        if (tks_mass(TKS_GROUP * TKS_LOCAL_ONE, distance) > 0)
            masses[group] =
                tks_mass(tks_weigh_group(job, group, maxima[group], sums->scale, NULL), distance);
        sums->known += masses[group];
    }
}

/* Weighs more groups, so that the unknown mass is at most an eighth of what it was. */
static void tighten_tally(tks_job *job, tally *sums) {
    uint64_t wanted = sums->unknown / 8;
    uint64_t first = (uint64_t)1 << (TKS_WEIGHT_BITS - 4);
    wanted = wanted < first ? wanted : first;
    for (uint64_t least = wanted / 16; sums->unknown > wanted; least /= 4)
        refine_tally(job, sums, least + 1);
}

uint64_t tks_search_row_mass(tks_job *job, tks_scale scale) {
    tally sums = start_tally(job, scale);
    refine_tally(job, &sums, 1);
    return sums.known;
}

/* ---- The draw without filters ---- */

/* The group that is drawn whatever the unweighed ones hold, or TKS_UNBOUNDED. */
static uint32_t certain_group(const tks_job *job, const tally *sums, tks_random random) {
    const uint64_t *masses = job->work->masses;
    uint64_t lowest = tks_target(sums->known, random);
    uint64_t highest = tks_target(sums->known + sums->unknown, random);
    uint64_t known = 0;
    uint64_t at_most = 0;
    for (uint32_t group = 0;; group++) {
        known += masses[group] & BOUND ? 0 : masses[group];
        if (known > lowest)
            return at_most <= lowest && highest < known ? group : TKS_UNBOUNDED;
        at_most += masses[group] & ~BOUND;
    }
}

static uint32_t draw_from_row(tks_job *job, tks_random random) {
    tally sums = start_tally(job, job->settings->rules.draw_scale);
    uint32_t group = TKS_UNBOUNDED;
    while (group == TKS_UNBOUNDED) {
        tighten_tally(job, &sums);
        group = certain_group(job, &sums, random);
    }
    uint32_t weights[TKS_GROUP];
    uint32_t sum = tks_weigh_group(job, group, job->work->maxima[group], sums.scale, weights);
    uint32_t index = 0;
    for (uint32_t left = tks_local_target(sum, random); weights[index] <= left; index++)
        left -= weights[index];
    return group * TKS_GROUP + index;
}

/* ---- Top-p ---- */

/* Lists tokens from the top, down to `floor` at most, until they weigh `goal`. Starts at `reach`
 * from the top, and returns how far it went. */
static uint32_t list_mass(tks_job *job, uint64_t goal, uint32_t floor, uint32_t reach) {
    tks_scale scale = job->settings->rules.filter_scale;
    for (;; reach += 3 * TKS_OCTAVE) {
        uint32_t lowest =
            reach < TKS_WEIGHTLESS ? tks_lowest_key_within(job->top, scale, reach) : floor;
        list_from(job, lowest > floor ? lowest : floor);
        if (tks_list_weigh(job, job->top, scale) >= goal || lowest <= floor)
            return reach;
    }
}

/* Top-p against the whole row's mass. The cut is certain once the tokens that the lowest possible
 * goal keeps also reach the highest. */
static void list_nucleus(tks_job *job, uint32_t floor) {
    const tks_rules *rules = &job->settings->rules;
    tally sums = start_tally(job, rules->filter_scale);
    uint32_t reach = 6 * TKS_OCTAVE;
    tighten_tally(job, &sums);
    for (;;) {
        uint64_t lowest = tks_top_p_goal(sums.known, rules->top_p);
        reach = list_mass(job, lowest, floor, reach);
        uint64_t kept = tks_list_keep_mass(job, job->list.keys, lowest);
        if (kept < lowest)
            return;
        while (tks_top_p_goal(sums.known + sums.unknown, rules->top_p) > kept &&
               tks_top_p_goal(sums.known, rules->top_p) <= kept)
            tighten_tally(job, &sums);
        if (tks_top_p_goal(sums.known, rules->top_p) <= kept)
            return;
        refine_tally(job, &sums, 1);
    }
}

static void list_kept(tks_job *job) {
    const tks_rules *rules = &job->settings->rules;
    uint32_t floor = tks_lowest_key_within(job->top, rules->filter_scale, rules->max_distance);
    if (job->settings->options.top_n_sigma > 0) {
        list_from(job, TKS_LOWEST_KEY);
        tks_filter_top_n_sigma(job);
        if (job->top_k > 0)
            tks_list_keep_best(job, job->top_k);
    } else if (job->top_k > 0) {
        /* Top-p counts the mass that min-p goes on to drop. */
        list_best_from(job, job->top_k, rules->top_p > 0 ? TKS_LOWEST_KEY : floor);
    } else {
        if (rules->top_p > 0)
            list_nucleus(job, floor);
        else
            list_from(job, floor);
        return;
    }
    if (rules->top_p > 0) {
        uint64_t total = tks_list_weigh(job, job->top, rules->filter_scale);
        tks_list_keep_mass(job, job->list.keys, tks_top_p_goal(total, rules->top_p));
    }
    tks_list_keep_above(&job->list, floor);
}

const tks_method tks_search_method = {scan, list_best, list_kept, draw_from_row};
