/* Weighing, cutting and drawing from a list of candidates. A cut is found by bisection, with no
 * sort, and leaves the list in id order. */
#include "sample/job.h"
#include <math.h>

void tks_list_check_top(const tks_job *job) {
    const tks_list *list = &job->list;
    uint32_t *tops = job->work->places;
    uint32_t count =
        job->kernels->keep_within(list->keys, list->keys, list->count, job->top, UINT32_MAX, tops);
    tks_expect_unchanged(job, tks_largest_key(tops, count) == job->top);
}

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

/* A key above `floor` and up to `ceiling`. The one halfway between their logits finds a usual cut
 * soonest, and the one halfway between the keys bounds the number of steps. */
static uint32_t middle_key(uint32_t floor, uint32_t ceiling, bool by_logit) {
    uint32_t key =
        tks_key(tks_bits_of(tks_key_logit(floor) * 0.5F + tks_key_logit(ceiling) * 0.5F));
    return by_logit && key > floor && key <= ceiling ? key : ceiling - (ceiling - floor) / 2;
}

tks_cut tks_find_cut(const tks_job *job, const tks_list *list, uint64_t goal, uint64_t spare,
                     uint32_t floor, uint32_t ceiling) {
    uint64_t above_ceiling = 0;
    /* Each step moves an end of the range to a key of the list, so ties take no further steps. */
    for (int step = 0; floor < ceiling; step++) {
        uint32_t middle = middle_key(floor, ceiling, step < 16);
        tks_sides sides = job->kernels->split(list, middle);
        if (sides.weight - goal < spare)
            return (tks_cut){sides.least_reaching, TKS_UNBOUNDED, sides.weight};
        /* Which side the cut is on is unpredictable, so this selects with masks. */
        uint64_t is_short = -(uint64_t)(sides.weight < goal);
        uint32_t below = sides.greatest_below < middle ? sides.greatest_below : floor;
        floor += (sides.least_reaching - floor) & ~(uint32_t)is_short;
        ceiling -= (ceiling - below) & (uint32_t)is_short;
        above_ceiling += (sides.weight - above_ceiling) & is_short;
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

static void sift_down(const uint32_t *keys, uint32_t *heap, uint32_t count, uint32_t at) {
    uint32_t moved = heap[at];
    for (uint32_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && ranks_before(keys, heap[child], heap[child + 1]))
            child++;
        if (!ranks_before(keys, moved, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* A heap sort, since qsort may allocate. */
void tks_list_rank(const tks_list *list, uint32_t *order) {
    for (uint32_t i = 0; i < list->count; i++)
        order[i] = i;
    for (uint32_t at = list->count / 2; at-- > 0;)
        sift_down(list->keys, order, list->count, at);
    for (uint32_t count = list->count; count-- > 1;) {
        uint32_t last = order[0];
        order[0] = order[count];
        order[count] = last;
        sift_down(list->keys, order, count, 0);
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
