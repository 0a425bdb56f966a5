/* Top-p and typical-p over a whole row. Both list its head: the tokens from the top down to some
 * distance, which grows until they weigh enough. */
#include "sample/search.h"

typedef struct row_head {
    uint32_t reach; /* the distance */
    uint32_t floor; /* the lowest key within it */
    uint64_t weight;
} row_head;

/* Lists and weighs a head. It has no key below `floor`. */
static row_head list_head(tks_job *job, uint32_t reach, uint32_t floor) {
    tks_scale scale = job->settings->rules.filter_scale;
    uint32_t lowest =
        reach < TKS_WEIGHTLESS ? tks_lowest_key_within(job->top, scale, reach) : floor;
    floor = lowest > floor ? lowest : floor;
    tks_list_from(job, floor);
    return (row_head){reach, floor, tks_list_weigh(job, scale)};
}

/* The reach to try next, where the row weighs `total`. In a model's row, the weight beyond a head
 * halves about every 2.5 octaves. */
static uint32_t longer_reach(row_head head, uint64_t total, uint64_t missing) {
    uint64_t beyond = total > head.weight + missing ? total - head.weight : missing;
    uint32_t halvings = tks_rough_log2(beyond) - tks_rough_log2(beyond - missing);
    uint32_t step = halvings * 5 / 2 + TKS_OCTAVE / 2;
    return head.reach + (step < 8 * TKS_OCTAVE ? step : 8 * TKS_OCTAVE);
}

/* ---- Top-p ---- */

/* Listing more than about this many costs more than wide_nucleus.c does. */
#define MANY_TOKENS 8192

/* The search for top-p's cut. The row's mass is only bounded, and so is the goal. */
typedef struct nucleus {
    tks_bounds mass;
    uint32_t floor;
    row_head head;
    uint64_t high_goal;
    tks_cut cut;     /* for the lowest goal */
    bool is_certain; /* the highest goal has that cut too */
} nucleus;

static tks_bounds bound_mass(tks_job *job) {
    return tks_bound_sum(job, TKS_SUM_LOCAL_WEIGHTS, job->settings->rules.filter_scale,
                         TKS_UNBOUNDED);
}

static nucleus start_nucleus(tks_job *job, tks_bounds mass, uint32_t floor) {
    nucleus search = {.mass = mass, .floor = floor};
    tks_tighten(job, &search.mass, TKS_FIRST_TOLERANCE);
    /* The first head has the tokens whose probability reaches about 2^-8. */
    uint32_t surprise = tks_rough_log2(search.mass.low) - TKS_WEIGHT_BITS * TKS_OCTAVE;
    search.head = list_head(job, surprise < 8 * TKS_OCTAVE ? 8 * TKS_OCTAVE - surprise : 0, floor);
    return search;
}

/* Brings the cut up to date with the bounds. False if that would take too long a list, where a
 * draw can do without. */
static bool update_cut(tks_job *job, nucleus *search, bool is_for_draw) {
    uint32_t top_p = job->settings->rules.top_p;
    uint64_t goal = tks_share_of(search->mass.low, top_p);
    goal += goal == 0;
    search->high_goal = tks_share_of(search->mass.high, top_p);
    while (search->head.weight < goal && search->head.floor > search->floor) {
        uint64_t missing = goal - search->head.weight;
        uint32_t reach = longer_reach(search->head, search->mass.low, missing);
        /* Most of the missing weight is in the first part of the step. */
        uint64_t usual_weight = tks_weight((2 * search->head.reach + reach) / 3);
        if (is_for_draw && search->floor == TKS_LOWEST_KEY && missing > MANY_TOKENS * usual_weight)
            return false;
        search->head = list_head(job, reach, search->floor);
    }
    if (search->cut.weight < goal)
        search->cut = tks_find_cut(job, &job->list, goal, 0, search->head.floor, job->top);
    /* A cut that falls short has every token that reaches the floor. */
    search->is_certain = search->cut.weight >= search->high_goal || search->cut.weight < goal;
    return true;
}

void tks_list_nucleus(tks_job *job, uint32_t floor) {
    nucleus search = start_nucleus(job, bound_mass(job), floor);
    while (update_cut(job, &search, false) && !search.is_certain)
        tks_tighten_further(job, &search.mass);
    tks_list_keep_cut(job, job->list.keys, search.cut);
}

/* The token that is drawn whatever else the highest goal would keep, or TKS_UNBOUNDED. */
static uint32_t certain_token(const tks_job *job, const nucleus *search, tks_random random) {
    const tks_list list = job->list;
    const tks_cut cut = search->cut;
    /* The true cut passes its goal by less than one token, which is lighter but for a rounding. */
    uint64_t last = tks_weight(tks_distance(cut.key, job->top, search->mass.scale));
    uint64_t extra =
        search->is_certain ? 0 : search->high_goal - cut.weight + last + last / 256 + 1;
    /* The extra weight may all come after the token, or all before it. */
    uint64_t rounding = extra > 0 ? 2 : 0;
    uint64_t target = tks_target(cut.weight + extra, random);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < list.count; i++) {
        uint64_t before = sum;
        sum += list.weights[i] & -(uint64_t)(list.keys[i] > cut.key - (i < cut.ties_end));
        if (sum > target + rounding)
            return before + extra + rounding <= target ? list.ids[i] : TKS_UNBOUNDED;
    }
    return TKS_UNBOUNDED;
}

uint32_t tks_draw_from_nucleus(tks_job *job, uint32_t floor, tks_random random) {
    tks_bounds mass = bound_mass(job);
    /* The row is flat if most of many groups have a token that is nearly as likely as the best. */
    uint64_t share = tks_share_of(mass.tops, job->settings->rules.top_p);
    if (floor == TKS_LOWEST_KEY && job->groups.count >= 64 &&
        share / job->groups.count > tks_weight(0) / 12)
        return tks_draw_from_wide_nucleus(job, &mass, random);
    nucleus search = start_nucleus(job, mass, floor);
    while (update_cut(job, &search, true)) {
        uint32_t token = certain_token(job, &search, random);
        if (token != TKS_UNBOUNDED)
            return token;
        tks_tighten_further(job, &search.mass);
    }
    return tks_draw_from_wide_nucleus(job, &search.mass, random);
}

/* ---- Typical-p ---- */

/* Sets job->whole_weight and job->mean_distance. It leaves the weight 0 if the order of filters.c's
 * sum of doubles could round the mean another way. */
static void find_mean_distance(tks_job *job, tks_scale scale) {
    const tks_list groups = {job->groups.count, job->groups.ids, NULL, job->work->sums};
    tks_weighing weighing = {.kind = TKS_SUM_WITH_DISTANCES, .scale = scale, .top = job->top};
    job->kernels->weigh_groups(&job->view, &groups, &weighing);
    uint64_t total = 0;
    for (uint32_t at = 0; at < groups.count; at++)
        total += groups.weights[at];
    double mean = weighing.distances / (double)total + 0.5;
    double error = mean * job->view.group_count * TKS_GROUP * 0x1p-52;
    if (total >= tks_weight(0) && mean < TKS_WEIGHTLESS &&
        (int32_t)(mean - error) == (int32_t)(mean + error)) {
        job->whole_weight = total;
        job->mean_distance = (int32_t)mean;
    }
}

/* A head is enough once the tokens that are as near the mean as its end reach the goal. */
void tks_list_for_typical(tks_job *job) {
    tks_scale scale = job->settings->rules.filter_scale;
    find_mean_distance(job, scale);
    uint64_t goal = tks_share_of(job->whole_weight, job->settings->typical_p);
    uint32_t mean = (uint32_t)job->mean_distance;
    for (uint32_t reach = job->whole_weight ? mean + 4 * TKS_OCTAVE : TKS_WEIGHTLESS;;) {
        row_head head = list_head(job, reach, TKS_LOWEST_KEY);
        uint64_t near = head.weight;
        if (reach < 2 * mean)
            near -= job->kernels
                        ->split(&job->list,
                                tks_lowest_key_within(job->top, scale, 2 * mean - reach - 1))
                        .weight;
        if (near >= goal || head.floor == TKS_LOWEST_KEY)
            return;
        reach = longer_reach(head, job->whole_weight, goal - near);
    }
}
