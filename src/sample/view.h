/* A row as the sampler sees it: whole groups of logits, each with its part of the mask.
 *
 * The caller's row is read in place. A group with an edited logit, and a last group that is not
 * whole, are read from a patch: a copy in f32 that is already masked. */
#ifndef TKS_SAMPLE_VIEW_H
#define TKS_SAMPLE_VIEW_H

#include "sample/recipe.h"
#include <string.h>

typedef struct tks_group {
    const void *logits;
    const uint32_t *mask; /* TKS_GROUP_WORDS words, or NULL to allow all */
    tks_dtype dtype;
} tks_group;

typedef struct tks_view {
    tks_row row;    /* as the caller gave it */
    uint32_t width; /* the ids that both the logits and the mask cover */
    uint32_t group_count;
    uint32_t patch_count;
    uint32_t *patch_of; /* for each group, its patch's number from 1, or 0 */
    uint32_t *patches;
} tks_view;

/* As the bits of an f32. */
static inline uint32_t tks_load_logit(const void *logits, tks_dtype dtype, size_t index) {
    uint32_t wide;
    uint16_t narrow;
    if (dtype == TKS_DTYPE_F32) {
        memcpy(&wide, (const char *)logits + index * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, (const char *)logits + index * sizeof narrow, sizeof narrow);
    return dtype == TKS_DTYPE_F16 ? tks_widen_f16(narrow) : tks_widen_bf16(narrow);
}

static inline bool tks_mask_allows(const uint32_t *mask, uint32_t token) {
    return !mask || (mask[token / 32] >> token % 32 & 1);
}

/* A group as the caller gave it. */
static inline tks_group tks_row_group(const tks_row *row, uint32_t group) {
    size_t offset = (size_t)group * TKS_GROUP * tks_dtype_size(row->dtype);
    const uint32_t *mask = row->mask ? row->mask + (size_t)group * TKS_GROUP_WORDS : NULL;
    return (tks_group){(const char *)row->logits + offset, mask, row->dtype};
}

static inline uint32_t *tks_view_patch(const tks_view *view, uint32_t group) {
    return view->patches + (size_t)(view->patch_of[group] - 1) * TKS_GROUP;
}

static inline tks_group tks_view_group(const tks_view *view, uint32_t group) {
    if (view->patch_of[group])
        return (tks_group){tks_view_patch(view, group), NULL, TKS_DTYPE_F32};
    return tks_row_group(&view->row, group);
}

/* The logit of a group's token: -inf if it is masked. */
static inline uint32_t tks_group_logit(tks_group group, uint32_t index) {
    return tks_mask_allows(group.mask, index) ? tks_load_logit(group.logits, group.dtype, index)
                                              : TKS_MINUS_INFINITY;
}

static inline uint32_t tks_view_key(const tks_view *view, uint32_t token) {
    return tks_key(tks_group_logit(tks_view_group(view, token / TKS_GROUP), token % TKS_GROUP));
}

/* A group's largest key. */
static inline uint32_t tks_view_group_top(const tks_view *view, uint32_t group) {
    uint32_t top = TKS_NO_KEY;
    for (uint32_t id = group * TKS_GROUP; id < (group + 1) * TKS_GROUP; id++)
        top = tks_max(top, tks_view_key(view, id));
    return top;
}

#endif
