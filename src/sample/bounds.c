/* Bounds on a sum of weights over the row, and the draws that need no more than those.
 *
 * Each group is known by its largest key alone, by a rough or a fine estimate, or exactly.
 * Tightening moves groups up these levels, starting with the strongest. */
#include "sample/search.h"
#include <math.h>

/* A group weighs less than this many times its best token. The 1 is for rounding, by which a lesser
 * token may weigh slightly more. */
#define TOPS_IN_GROUP (TKS_GROUP + 1)

/* A group whose top is this far from the row's has no mass. */
#define MASSLESS (TKS_WEIGHTLESS + 9 * TKS_OCTAVE)

tks_bounds tks_bound_sum(tks_job *job, tks_weighing_kind kind, tks_scale scale,
                         uint32_t max_distance) {
    const tks_list groups = job->groups;
    uint64_t *highs = job->work->masses;
    uint64_t tops = tks_kernels_for(job, job->top)
                        ->weigh_keys(groups.keys, groups.count, job->top, scale, highs);
    for (uint32_t at = 0; at < groups.count; at++)
        highs[at] = (highs[at] + 1) * TOPS_IN_GROUP;
    memset(job->work->low_masses, 0, groups.count * sizeof *job->work->low_masses);
    return (tks_bounds){.kind = kind,
                        .scale = scale,
                        .max_distance = max_distance,
                        .high = (tops + groups.count) * TOPS_IN_GROUP,
                        .tops = tops,
                        .ceilings = {job->top, job->top, job->top}};
}

/* ---- Tightening ---- */

/* A key near this distance from the top, and below every key that is an octave nearer. */
static uint32_t rough_floor(const tks_job *job, tks_scale scale, uint32_t distance) {
    return tks_key(tks_bits_of(tks_key_logit(job->top) - 2 * (float)distance / scale.factor));
}

/* Each of the next two works on the groups whose places in job->groups are in `visits`. */

static void weigh_groups(tks_job *job, tks_bounds *bounds, uint32_t count) {
    const tks_workspace work = *job->work;
    const tks_list groups = job->groups;
    const tks_scale scale = bounds->scale;
    const uint32_t top = job->top;
    bool is_local = bounds->kind == TKS_SUM_LOCAL_WEIGHTS;
    uint32_t end = bounds->max_distance < MASSLESS ? bounds->max_distance : MASSLESS;
    uint32_t weightless = rough_floor(job, scale, end + 2 * TKS_OCTAVE);
    weightless -= weightless > TKS_NO_KEY;
    tks_list chosen = {0, work.places, work.ranks, work.sums};
    uint64_t low = bounds->low;
    uint64_t high = bounds->high;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = work.visits[i];
        uint32_t key = groups.keys[at];
        low -= work.low_masses[at];
        high -= work.masses[at];
        work.low_masses[at] = work.masses[at] = 0;
        work.visits[chosen.count] = at;
        chosen.ids[chosen.count] = groups.ids[at];
        chosen.keys[chosen.count] = key;
        chosen.count += key > weightless;
    }
    if (is_local && job->keys_are_bounds)
        tks_expect_unchanged(job, job->kernels->find_maxima(&job->view, &chosen) <= top);
    tks_weighing weighing = {
        .kind = bounds->kind, .scale = scale, .top = top, .max_distance = bounds->max_distance};
    tks_kernels_for(job, top)->weigh_groups(&job->view, &chosen, &weighing);
    uint64_t total = 0;
    for (uint32_t i = 0; i < chosen.count; i++) {
        uint64_t sum = chosen.weights[i];
        if (is_local)
            sum = tks_mass((uint32_t)sum, tks_distance(chosen.keys[i], top, scale));
        total += work.low_masses[work.visits[i]] = work.masses[work.visits[i]] = sum;
    }
    bounds->low = low + total;
    bounds->high = high + total;
}

/* Estimates take the product of a logit and the scale, so their error grows with that of the top
 * logit, in octaves. */
static float top_in_octaves(const tks_job *job, tks_scale scale) {
    return fabsf(tks_key_logit(job->top)) * scale.factor / (2 * TKS_OCTAVE);
}

#define MAX_TOP_OCTAVES 4096

/* A fine estimate is within 1.3e-4 of the true weight, and either of the recipe's sums
 * within 1.1e-4 of that: for two mantissas, two distances and 256 truncated local weights. A rough
 * estimate may also be 6.2% too high. These are in 65536ths. */
#define FINE_ERROR 16
#define ROUGH_ERROR 3800

static void estimate_groups(tks_job *job, tks_bounds *bounds, tks_precision precision,
                            uint32_t count) {
    const tks_workspace work = *job->work;
    const float largest = 1.5F * TKS_GROUP * (float)tks_weight(0); /* unless the row changed */
    uint64_t error = FINE_ERROR + (uint32_t)(top_in_octaves(job, bounds->scale) / 120);
    uint64_t low_share = 65536 - error - (precision == TKS_ROUGH ? ROUGH_ERROR : 0);
    /* An estimate has what rounding drops from each token, and the tokens that don't count. */
    uint64_t dropped = bounds->max_distance < TKS_WEIGHTLESS ? tks_weight(bounds->max_distance) : 0;
    uint64_t excess = (dropped + 1) * TOPS_IN_GROUP;
    for (uint32_t i = 0; i < count; i++)
        work.places[i] = job->groups.ids[work.visits[i]];
    job->kernels->estimate_groups(&job->view, work.places, count, job->top, bounds->scale,
                                  precision, work.estimates);
    uint64_t lows = bounds->low;
    uint64_t highs = bounds->high;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = work.visits[i];
        uint64_t estimate =
            (uint64_t)(int64_t)(work.estimates[i] < largest ? work.estimates[i] : largest);
        uint64_t low = estimate * low_share >> 16;
        uint64_t high = (estimate * (65536 + error) >> 16) + 3;
        low = low > excess ? low - excess : 0;
        lows += low - work.low_masses[at];
        highs += high - work.masses[at];
        work.low_masses[at] = low;
        work.masses[at] = high;
    }
    bounds->low = lows;
    bounds->high = highs;
}

/* Brings the groups within `reach` of the top to a precision, if they are not yet there. */
static void refine(tks_job *job, tks_bounds *bounds, tks_precision precision, uint32_t reach) {
    uint32_t floor = reach < MASSLESS ? rough_floor(job, bounds->scale, reach) : TKS_NO_KEY;
    if (floor > bounds->ceilings[precision])
        return;
    uint32_t count = job->kernels->keep_within(job->groups.keys, NULL, job->groups.count, floor,
                                               bounds->ceilings[precision], job->work->visits);
    for (unsigned coarser = TKS_ROUGH; coarser <= precision; coarser++)
        if (bounds->ceilings[coarser] >= floor)
            bounds->ceilings[coarser] = floor - (floor > TKS_NO_KEY);
    if (count > 0 && precision == TKS_EXACT)
        weigh_groups(job, bounds, count);
    else if (count > 0)
        estimate_groups(job, bounds, precision, count);
}

void tks_tighten(tks_job *job, tks_bounds *bounds, uint64_t tolerance) {
    /* Groups within `reach` of the top get a rough estimate. Each finer precision stops this much
     * nearer the top, where it removes as much uncertainty for its work. */
    const uint32_t lags[] = {0, 12 * TKS_OCTAVE, 20 * TKS_OCTAVE};
    bool can_estimate =
        job->kernels->estimate_groups && top_in_octaves(job, bounds->scale) < MAX_TOP_OCTAVES;
    /* It starts with the groups whose tops alone leave a 64th of the tolerance open. */
    uint32_t reach = (TKS_WEIGHT_BITS + 8 + 6) * TKS_OCTAVE - tks_rough_log2(tolerance);
    reach = tolerance == 0 ? MASSLESS + lags[TKS_EXACT] : (int32_t)reach > 0 ? reach : 0;
    while (bounds->high - bounds->low > tolerance) {
        reach = bounds->reach =
            reach > bounds->reach + TKS_OCTAVE ? reach : bounds->reach + TKS_OCTAVE;
        if (!can_estimate)
            refine(job, bounds, TKS_EXACT, reach);
        for (int precision = TKS_EXACT; can_estimate && precision >= TKS_ROUGH; precision--)
            if (reach >= lags[precision] && bounds->high - bounds->low > tolerance)
                refine(job, bounds, (tks_precision)precision, reach - lags[precision]);
    }
}

void tks_tighten_further(tks_job *job, tks_bounds *bounds) {
    tks_expect_unchanged(job, bounds->low < bounds->high);
    tks_tighten(job, bounds, (bounds->high - bounds->low) / 4);
}

tks_softmax tks_softmax_of_row(tks_job *job, tks_scale scale) {
    tks_scan_exactly(job);
    if (job->top == TKS_NO_KEY)
        return (tks_softmax){TKS_NO_KEY, 0, scale};
    tks_bounds bounds = tks_bound_sum(job, TKS_SUM_LOCAL_WEIGHTS, scale, TKS_UNBOUNDED);
    tks_tighten(job, &bounds, 0);
    tks_expect_unchanged(job, bounds.low >= tks_weight(0));
    return (tks_softmax){job->top, bounds.low, scale};
}

/* ---- Draws ---- */

/* The groups of a flat row weigh far more than its top token, so a draw can do with less. */
static uint64_t first_tolerance(const tks_bounds *bounds) {
    return TKS_FIRST_TOLERANCE + bounds->tops / 32;
}

/* Where the draw's target falls: from `least` to `most` past the start of a group. */
typedef struct landing {
    uint32_t at; /* the group's place in job->groups */
    uint64_t least, most;
} landing;

/* False unless the target falls in one group, whatever the sums are within their bounds. */
static bool find_landing(const tks_job *job, const tks_bounds *bounds, tks_random random,
                         landing *found) {
    const uint64_t *lows = job->work->low_masses;
    const uint64_t *highs = job->work->masses;
    uint64_t target = tks_target(bounds->low, random);
    uint64_t low_before = 0;
    uint64_t high_before = 0;
    uint32_t at = 0;
    for (; at + 1 < job->groups.count && low_before + lows[at] <= target; at++) {
        low_before += lows[at];
        high_before += highs[at];
    }
    /* Weight before the group moves its start further than it moves the target, give or take the
     * rounding of that. So the extremes have all of the uncertain weight on one side of it. */
    uint64_t uncertain = high_before - low_before;
    uint64_t rounding = uncertain > 0 ? 2 : 0;
    uint64_t earliest = tks_target(bounds->low + uncertain, random);
    uint64_t latest = tks_target(bounds->high - uncertain, random) + rounding;
    *found = (landing){at, earliest - high_before - rounding, latest - low_before};
    return earliest >= high_before + rounding && found->most < lows[at];
}

uint32_t tks_weigh_group(tks_job *job, uint32_t at, tks_scale scale, uint32_t weights[TKS_GROUP]) {
    tks_list group = {1, &job->groups.ids[at], job->work->ranks, job->work->sums};
    group.keys[0] = job->groups.keys[at];
    if (job->keys_are_bounds)
        job->kernels->find_maxima(&job->view, &group);
    tks_weighing weighing = {
        .kind = TKS_WRITE_LOCAL_WEIGHTS, .scale = scale, .local_weights = weights};
    tks_kernels_for(job, group.keys[0])->weigh_groups(&job->view, &group, &weighing);
    return (uint32_t)group.weights[0];
}

uint32_t tks_draw_from_row(tks_job *job, tks_random random) {
    tks_bounds bounds =
        tks_bound_sum(job, TKS_SUM_LOCAL_WEIGHTS, job->settings->rules.draw_scale, TKS_UNBOUNDED);
    tks_tighten(job, &bounds, first_tolerance(&bounds));
    landing found;
    while (!find_landing(job, &bounds, random, &found))
        tks_tighten_further(job, &bounds);
    uint32_t weights[TKS_GROUP];
    uint32_t sum = tks_weigh_group(job, found.at, bounds.scale, weights);
    tks_expect_unchanged(job, sum > 0);
    uint32_t index = 0;
    for (uint32_t left = tks_local_target(sum, random); weights[index] <= left; index++)
        left -= weights[index];
    return job->groups.ids[found.at] * TKS_GROUP + index;
}

/* The token that the draw falls on for sure, or TKS_UNBOUNDED. */
static uint32_t landing_token(tks_job *job, const tks_bounds *bounds, uint32_t floor,
                              uint32_t ties_end, tks_random random) {
    landing found;
    if (!find_landing(job, bounds, random, &found))
        return TKS_UNBOUNDED;
    tks_list *list = &job->list;
    list->count = 0;
    job->kernels->gather(&job->view, &job->groups.ids[found.at], 1, floor, TKS_UNBOUNDED, list);
    tks_list_weigh(job, bounds->scale);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        sum += list->keys[i] > floor || list->ids[i] < ties_end ? list->weights[i] : 0;
        if (sum > found.least)
            return sum > found.most ? list->ids[i] : TKS_UNBOUNDED;
    }
    return TKS_UNBOUNDED;
}

uint32_t tks_draw_from_bounds(tks_job *job, tks_bounds *bounds, uint32_t floor, uint32_t ties_end,
                              tks_random random) {
    tks_tighten(job, bounds, first_tolerance(bounds));
    uint32_t token;
    while ((token = landing_token(job, bounds, floor, ties_end, random)) == TKS_UNBOUNDED)
        tks_tighten_further(job, bounds);
    return token;
}
