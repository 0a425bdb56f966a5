/* Weighing, cutting and drawing from a list of candidates. A cut is found by bisection, with no
 * sort, and leaves the list in id order. */
#include "sample/job.h"
#include <math.h>

uint64_t tks_list_weigh(tks_job *job, tks_scale scale) {
    tks_list *list = &job->list;
    return tks_kernels_for(job, job->top)
        ->weigh_keys(list->keys, list->count, job->top, scale, list->weights);
}

static void keep_ranks_above(tks_job *job, const uint32_t *ranks, uint32_t floor) {
    tks_list *list = &job->list;
    job->kernels->keep_within(ranks, list->ids, list->count, floor, UINT32_MAX, list->ids);
    list->count =
        job->kernels->keep_within(ranks, list->keys, list->count, floor, UINT32_MAX, list->keys);
}

void tks_list_keep_above(tks_job *job, uint32_t floor) {
    keep_ranks_above(job, job->list.keys, floor);
}

/* Adds the entries that tie at a cut's key, in order, until its weight reaches the goal. */
static tks_cut add_ties(const tks_job *job, const tks_list *list, uint64_t goal, tks_cut cut) {
    uint32_t *ties = job->work->places;
    uint32_t count =
        job->kernels->keep_within(list->keys, NULL, list->count, cut.key, cut.key, ties);
    uint32_t taken = 0;
    for (; taken < count && cut.weight < goal; taken++)
        cut.weight += list->weights ? list->weights[ties[taken]] : 1;
    cut.ties_end = taken < count ? ties[taken] : TKS_UNBOUNDED;
    return cut;
}

tks_cut tks_find_cut(const tks_job *job, const tks_list *list, uint64_t goal, uint64_t spare,
                     uint32_t floor, uint32_t ceiling) {
    uint64_t above_ceiling = 0;
    /* Each step moves an end of the range to a key of the list, so ties take no further steps. */
    while (floor < ceiling) {
        uint32_t middle = ceiling - (ceiling - floor) / 2;
        tks_sides sides = job->kernels->split(list, middle);
        if (sides.weight - goal < spare)
            return (tks_cut){sides.least_reaching, TKS_UNBOUNDED, sides.weight};
        if (sides.weight >= goal) {
            floor = sides.least_reaching;
        } else {
            ceiling = sides.greatest_below < middle ? sides.greatest_below : floor;
            above_ceiling = sides.weight;
        }
    }
    return add_ties(job, list, goal, (tks_cut){floor, 0, above_ceiling});
}

void tks_list_keep_cut(tks_job *job, uint32_t *ranks, tks_cut cut) {
    if (cut.ties_end > 0 && cut.ties_end < job->list.count)
        for (uint32_t i = cut.ties_end, count = job->list.count; i < count; i++)
            ranks[i] -= ranks[i] == cut.key;
    keep_ranks_above(job, ranks, cut.key + (cut.ties_end == 0));
}

void tks_list_keep_best(tks_job *job, uint32_t count, uint32_t floor) {
    tks_list counted = {job->list.count, job->list.ids, job->list.keys, NULL};
    if (counted.count <= count)
        return;
    tks_list_keep_cut(job, counted.keys, tks_find_cut(job, &counted, count, 1, floor, job->top));
    if (job->list.count > count) /* a row that changed may have keys above its top */
        job->list.count = count;
}

uint32_t tks_draw_index(const uint64_t *weights, uint64_t target) {
    uint32_t index = 0;
    while (weights[index] <= target)
        target -= weights[index++];
    return index;
}

static bool ranks_before(const uint32_t *keys, uint32_t a, uint32_t b) {
    return keys[a] != keys[b] ? keys[a] > keys[b] : a < b;
}

/* A Shell sort, since qsort may allocate. */
void tks_list_rank(const tks_list *list, uint32_t *order) {
    for (uint32_t i = 0; i < list->count; i++)
        order[i] = i;
    uint32_t gap = 1;
    while (gap < list->count / 9)
        gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (uint32_t i = gap; i < list->count; i++) {
            uint32_t moved = order[i];
            uint32_t at = i;
            for (; at >= gap && ranks_before(list->keys, moved, order[at - gap]); at -= gap)
                order[at] = order[at - gap];
            order[at] = moved;
        }
    }
}

uint32_t tks_lowest_key_within(uint32_t top, tks_scale scale, uint32_t distance) {
    uint32_t low = TKS_LOWEST_KEY;
    uint32_t high = distance == TKS_UNBOUNDED ? low : top;
    /* The bisection starts with a key on each side of where the answer should be. */
    float gap = 2 * ((float)distance + 1) / scale.factor;
    float error = (fabsf(tks_key_logit(top)) + gap) * 0x1p-22F;
    for (int step = 0; low < high; step++) {
        float guess = tks_key_logit(top) - gap + (step == 0 ? error : -error);
        uint32_t middle = tks_key(tks_bits_of(guess));
        if (step >= 2 || middle < low || middle >= high)
            middle = low + (high - low) / 2;
        if (tks_distance(middle, top, scale) <= distance)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
