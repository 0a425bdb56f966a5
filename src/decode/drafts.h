/* One row's drafts, as a chain or a tree. A node is a draft's index, or TKS_DRAFT_ROOT. */
#ifndef TKS_DECODE_DRAFTS_H
#define TKS_DECODE_DRAFTS_H

#include <toksieve/toksieve.h>

enum { TKS_DRAFT_ROOT = -1 };

typedef struct tks_drafts {
    const int32_t *tokens;
    const int32_t *parents; /* NULL for a chain */
    int32_t count;
} tks_drafts;

/* The first child of `node` at index `from` or later, or drafts->count. `from` is past `node`. */
static inline int32_t tks_drafts_child(const tks_drafts *drafts, int32_t node, int32_t from) {
    if (!drafts->parents)
        return from == node + 1 ? from : drafts->count;
    while (from < drafts->count && drafts->parents[from] != node)
        from++;
    return from;
}

/* Checks that the ids are below `id_count`, and that each parent comes before its children. */
tks_status tks_drafts_check(const tks_drafts *drafts, size_t id_count, tks_error *error);

/* `name` is the field that holds the count. */
tks_status tks_check_draft_count(const char *name, size_t count, tks_error *error);

/* Makes `count` masks all ones. */
void tks_open_masks(uint32_t *masks, size_t count, size_t words);

#endif
