/* A batch's internals: its threads with their memory, and the steps that every call on sequences
 * shares. A row's work touches only that row's objects and outputs, and its thread's memory. */
#ifndef TKS_DECODE_BATCH_H
#define TKS_DECODE_BATCH_H

#include "base/pool.h"
#include "decode/drafts.h"
#include "sample/sample.h"

/* What one thread works in. */
typedef struct tks_worker {
    tks_workspace work;
    uint32_t *mask;
    uint32_t mask_capacity;
} tks_worker;

typedef struct tks_batch_row {
    size_t index;
    tks_matcher *matcher;
    tks_sampler *sampler;
    tks_drafts drafts;
    size_t first_position, position_count; /* in the logits and the masks */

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
    tks_worker workers[];
};

typedef struct tks_batch_call tks_batch_call;

/* Runs for every row, even one whose status already holds an error, and returns its status. */
typedef tks_status tks_row_task(const tks_batch_call *call, tks_batch_row *row, tks_worker *worker);

struct tks_batch_call {
    tks_batch *batch;
    tks_sequences sequences;
    tks_results results;
    size_t position_count;
    tks_row_task *task;
    const void *arguments; /* the task's */
};

/* Reads and checks what all calls share, and lays out the batch's rows. */
tks_status tks_batch_open(tks_batch_call *call, tks_batch *batch, const tks_sequences *sequences,
                          const tks_results *results, tks_error *error);

/* Runs the task over the rows, and writes each one's status, count and `finished`. */
void tks_batch_run(tks_batch_call *call, tks_row_task *task, const void *arguments);

/* Gives each thread a mask of `words` words. */
tks_status tks_batch_reserve_masks(tks_batch *batch, size_t words, tks_error *error);

/* Runs a job on the batch's threads. Each workspace then grows to the largest, so that later steps
 * do not allocate, whichever threads take part. */
void tks_batch_spread(tks_batch *batch, size_t count, tks_pool_task *task, void *context);

/* A row of the logits, without a mask. */
tks_row tks_logit_row(const tks_logit_rows *logits, size_t index);

/* Logits are for a grammar only if they have its vocabulary's width. `matcher` may be NULL. */
tks_status tks_check_width(const tks_matcher *matcher, size_t width, tks_error *error);

#endif
