/* The arrays are sized for the worst row, but a usual one touches only their first pages. */
#include "sample/workspace.h"

#include "base/memory.h"
#include "sample/kernels.h"

void tks_workspace_release(tks_workspace *work) {
    tks_free(work->memory);
    tks_free(work->counts);
    tks_free(work->matches);
    tks_free(work->mask);
}

#define CACHE_LINE 64

static void *take_array(char **next, size_t count, size_t size) {
    void *array = *next;
    *next += count * size;
    return array;
}

bool tks_workspace_widen(tks_workspace *work, uint32_t width) {
    if (width <= work->width)
        return true;
    size_t group_count = (width + TKS_GROUP - 1) / TKS_GROUP;
    size_t tokens = group_count * TKS_GROUP + TKS_SLACK;
    size_t groups = (group_count + 15) / 16 * 16 + TKS_SLACK;
    size_t bytes = tokens * (5 * sizeof(uint32_t) + sizeof(uint64_t)) +
                   groups * (4 * sizeof(uint32_t) + sizeof(float) + 3 * sizeof(uint64_t));
    char *memory = tks_malloc(bytes + CACHE_LINE);
    if (!memory)
        return false;
    char *next = memory + -(uintptr_t)memory % CACHE_LINE;
    tks_free(work->memory);
    tks_free(work->counts);
    work->memory = memory;
    work->counts = NULL;
    work->width = (uint32_t)group_count * TKS_GROUP;
    work->patch_of = take_array(&next, groups, sizeof(uint32_t));
    work->maxima = take_array(&next, groups, sizeof(uint32_t));
    work->groups = take_array(&next, groups, sizeof(uint32_t));
    work->visits = take_array(&next, groups, sizeof(uint32_t));
    work->estimates = take_array(&next, groups, sizeof(float));
    work->sums = take_array(&next, groups, sizeof(uint64_t));
    work->masses = take_array(&next, groups, sizeof(uint64_t));
    work->low_masses = take_array(&next, groups, sizeof(uint64_t));
    work->patches = take_array(&next, tokens, sizeof(uint32_t));
    work->ids = take_array(&next, tokens, sizeof(uint32_t));
    work->keys = take_array(&next, tokens, sizeof(uint32_t));
    work->weights = take_array(&next, tokens, sizeof(uint64_t));
    work->ranks = take_array(&next, tokens, sizeof(uint32_t));
    work->places = take_array(&next, tokens, sizeof(uint32_t));
    return true;
}

uint32_t tks_workspace_fresh_counts(tks_workspace *work, uint32_t largest) {
    if (!work->counts) {
        work->counts = tks_calloc(work->width, sizeof *work->counts);
        work->counts_end = 1;
    } else if (largest >= UINT32_MAX - work->counts_end) {
        memset(work->counts, 0, work->width * sizeof *work->counts);
        work->counts_end = 1;
    }
    uint32_t base = work->counts_end;
    work->counts_end += largest + 1;
    return work->counts ? base : 0;
}

void tks_workspace_grow_to(tks_workspace *work, const tks_workspace *model) {
    if (!tks_workspace_widen(work, model->width))
        return;
    if (model->counts)
        (void)tks_workspace_fresh_counts(work, 0);
    (void)tks_grow_within(&work->matches, &work->match_capacity, model->match_capacity, 0,
                          sizeof *work->matches);
    (void)tks_grow_within(&work->mask, &work->mask_capacity, model->mask_capacity, 0,
                          sizeof *work->mask);
}
