/* A batch's internals: its threads with their memory, and the steps that every call on sequences
 * shares. A row's work touches only that row's objects and outputs, and its thread's memory. */
#ifndef TKS_DECODE_BATCH_H
#define TKS_DECODE_BATCH_H

#include "base/pool.h"
#include "decode/beam_score.h"
#include "sample/sample.h"

/* One row's drafts, as a chain or a tree. A node is a draft's index, or TKS_DRAFT_ROOT. */
typedef struct tks_drafts {
    const int32_t *tokens;
    const int32_t *parents; /* NULL for a chain */
    int32_t count;
} tks_drafts;

enum { TKS_DRAFT_ROOT = -1 };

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

typedef struct tks_batch_row {
    size_t index;
    tks_matcher *matcher;
    tks_sampler *sampler;
    tks_drafts drafts;
    size_t first_position, position_count; /* in the logits and the masks */
    tks_workspace *work;

    tks_status status;
    uint32_t committed;
    bool finished;
    tks_error error;
} tks_batch_row;

struct tks_batch {
    tks_batch_options options;
    tks_pool *pool;
    tks_batch_row *rows;
    const void **seen; /* a hash set, to find a handle that is in two rows */
    uint32_t row_count, row_capacity, seen_capacity;
    tks_workspace workspaces[]; /* one to a thread */
};

typedef struct tks_batch_call tks_batch_call;

/* The caller's arguments. Each task reads those that its call has. */
struct tks_batch_call {
    tks_batch *batch;
    tks_status (*check)(const tks_batch_call *call, tks_error *error); /* what only this call has */
    /* Runs for every row, even one whose status already holds an error, and returns its status. */
    tks_status (*task)(const tks_batch_call *call, tks_batch_row *row);
    const tks_logit_rows *logits;
    const tks_mask_rows *masks; /* NULL for a step that fills its own */
    uint32_t *masks_out;
    const int32_t *tokens;
    size_t mask_words, max_tokens;

    /* Set by tks_batch_run. */
    tks_sequences sequences;
    tks_results results;
    size_t position_count;
};

/* Checks a call, runs its task on the rows, and writes each one's status, count and `finished`. */
tks_status tks_batch_run(tks_batch_call *call, const tks_sequences *sequences,
                         const tks_results *results, tks_error *error);

/* Fills the workspace's mask from a matcher, and makes it the row's. */
tks_status tks_fill_row_mask(tks_workspace *work, tks_matcher *matcher, tks_row *row,
                             tks_error *error);

/* Runs a job on the batch's threads. Each workspace then grows to the largest, so that later steps
 * do not allocate, whichever threads take part. */
void tks_batch_spread(tks_batch *batch, size_t count, tks_pool_task *task, void *context);

/* A row of the logits, without a mask. */
tks_row tks_logit_row(const tks_logit_rows *logits, size_t index);

/* Logits are for a grammar only if they have its vocabulary's width. `matcher` may be NULL. */
tks_status tks_check_width(const tks_matcher *matcher, size_t width, tks_error *error);

/* ---- beams.c: what a search on a device shares with it ---- */

/* Checks the caller's options, and fills in max_tokens and eos_ids, which stay borrowed. `vocab` is
 * the grammar's, or NULL without one. `max_tokens` stands in for 0, unless it is 0 too. */
tks_status tks_beam_options_read(tks_beam_options *own, const tks_beam_options *given,
                                 const tks_vocab *vocab, uint32_t max_tokens, tks_error *error);

/* `links` has the live beams of every step. */
tks_beam tks_beam_trace(const tks_beam_options *options, const tks_beam_link *links,
                        tks_hypothesis found, int32_t *tokens, size_t capacity);

#endif
