/* The memory that a thread samples in. All zeros is empty. It grows to the widest row and the
 * longest DRY window that it is given, and then never allocates. */
#ifndef TKS_SAMPLE_WORKSPACE_H
#define TKS_SAMPLE_WORKSPACE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tks_workspace {
    uint32_t width; /* the widest row that fits */
    void *memory;
    /* One entry a token. */
    uint32_t *ids, *keys, *patches;
    uint64_t *weights;
    uint32_t *ranks, *places; /* scratch */
    /* One entry a group. */
    uint32_t *patch_of;
    uint32_t *groups, *maxima;     /* the ids and keys of job->groups */
    uint64_t *masses, *low_masses; /* upper and lower bounds on their weights */
    uint32_t *visits;              /* scratch: the groups to read again */
    uint64_t *sums;                /* scratch: their exact weights */
    float *estimates;              /* scratch: their estimated weights */
    /* Made when first needed. */
    uint32_t *counts;    /* one a token */
    uint32_t counts_end; /* all of them are below this */
    uint32_t *matches;   /* DRY's repeat lengths */
    uint32_t *mask;      /* for a caller that fills one and samples under it */
    uint32_t match_capacity, mask_capacity;
} tks_workspace;

void tks_workspace_release(tks_workspace *work);

/* False if memory runs out. */
bool tks_workspace_widen(tks_workspace *work, uint32_t width);

/* Saves clearing the counts: returns a base that all of them are below, and lets the caller write
 * values up to `largest` above it. 0 if memory runs out. */
uint32_t tks_workspace_fresh_counts(tks_workspace *work, uint32_t largest);

/* Grows to the size of `model`. If memory runs out, the room is left for later. */
void tks_workspace_grow_to(tks_workspace *work, const tks_workspace *model);

#endif
