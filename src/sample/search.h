/* The fast method: the tokens of scalar.c, found with little more than one read of the row.
 *
 * The scan keeps each group's largest key. A filter then turns into a floor on keys, and only the
 * groups that reach it are read again. A sum over the whole row is only bounded, and the bounds are
 * tightened until they leave one possible result. */
#ifndef TKS_SAMPLE_SEARCH_H
#define TKS_SAMPLE_SEARCH_H

#include "sample/job.h"

/* In 16.16 fixed point, and up to 0.09 too low: a float's bits are nearly its logarithm. */
static inline uint32_t tks_rough_log2(uint64_t number) {
    return (tks_bits_of((float)(int64_t)(number | 1)) >> 7) - 127 * TKS_OCTAVE;
}

/* ---- scan.c ---- */

/* Sets job->groups and job->top. All the other calls need this, and a row with a key. */
void tks_scan(tks_job *job);

/* The same, but the groups' keys are exact. That is faster where every group will be weighed. */
void tks_scan_exactly(tks_job *job);

/* Finds the true job->top, where it and the groups' keys may be too high: the scan ignored the mask
 * or penalties, or tokens were banned since. It may set job->has_top_k. */
void tks_lower_top(tks_job *job);

/* Lists the tokens whose keys are from `floor` to `ceiling`, as the kernel `gather` takes them. */
void tks_list_between(tks_job *job, uint32_t floor, uint32_t ceiling);

static inline void tks_list_from(tks_job *job, uint32_t floor) {
    tks_list_between(job, floor, TKS_UNBOUNDED);
}

/* Lists the token that ranks first. */
void tks_list_best(tks_job *job);

/* Lists the `count` tokens that rank first of those that reach `floor`, or all if fewer. */
void tks_list_first(tks_job *job, uint32_t count, uint32_t floor);

/* ---- bounds.c ---- */

/* Bounds on one of the recipe's two sums over a row, which differ by rounding: of the groups'
 * masses (TKS_SUM_LOCAL_WEIGHTS) or of the tokens' weights (TKS_SUM_WEIGHTS). Each group's bounds
 * are in the workspace, so a job has one at a time. */
typedef struct tks_bounds {
    tks_weighing_kind kind;
    tks_scale scale;
    uint32_t max_distance; /* tokens further from the top don't count; only for their weights */
    uint64_t low, high;
    uint64_t tops;  /* the weight of the groups' keys together */
    uint32_t reach; /* the distance from the top that tightening has come to */
    /* The groups with keys up to each of these are not yet known to that precision. */
    uint32_t ceilings[TKS_EXACT + 1];
} tks_bounds;

tks_bounds tks_bound_sum(tks_job *job, tks_weighing_kind kind, tks_scale scale,
                         uint32_t max_distance);

/* A tolerance that settles most questions about a row, and leaves its weak groups unread. */
#define TKS_FIRST_TOLERANCE (tks_weight(0) / 6)

/* Brings the bounds within `tolerance` of each other. */
void tks_tighten(tks_job *job, tks_bounds *bounds, uint64_t tolerance);

/* Brings the bounds several times closer, for a caller whose result they leave in doubt. Exact
 * bounds leave doubt only if the row has changed. */
void tks_tighten_further(tks_job *job, tks_bounds *bounds);

/* Scans the row exactly, and sums the groups' masses. A row without a key has the total 0. */
tks_softmax tks_softmax_of_row(tks_job *job, tks_scale scale);

/* Writes the local weights of the group at this place in job->groups, and returns their sum. */
uint32_t tks_weigh_group(tks_job *job, uint32_t at, tks_scale scale, uint32_t weights[TKS_GROUP]);

/* The draw without filters. */
uint32_t tks_draw_from_row(tks_job *job, tks_random random);

/* The draw among the tokens whose weights the bounds cover: those above `floor`, and those at it
 * whose ids are below `ties_end`. */
uint32_t tks_draw_from_bounds(tks_job *job, tks_bounds *bounds, uint32_t floor, uint32_t ties_end,
                              tks_random random);

/* ---- nucleus.c: for top-p or typical-p as the first filter ---- */

/* Lists the tokens that top-p keeps, of those that reach `floor`. */
void tks_list_nucleus(tks_job *job, uint32_t floor);

/* The token that is drawn from those, if the filter and the draw have one scale. */
uint32_t tks_draw_from_nucleus(tks_job *job, uint32_t floor, tks_random random);

/* Lists and weighs enough tokens for typical-p. */
void tks_list_for_typical(tks_job *job);

/* ---- wide_nucleus.c ---- */

/* tks_draw_from_nucleus with no floor, given bounds on the groups' masses. */
uint32_t tks_draw_from_wide_nucleus(tks_job *job, tks_bounds *mass, tks_random random);

#endif
