/* Filling and applying a batch's masks, for engines that sample by themselves. */
#include "base/error.h"
#include "decode/batch.h"
#include <string.h>

typedef struct fill_arguments {
    uint32_t *masks;
    size_t words;
} fill_arguments;

static tks_status fill_row(const tks_batch_call *call, tks_batch_row *row, tks_worker *worker) {
    (void)worker;
    const fill_arguments *fill = call->arguments;
    const tks_drafts *drafts = &row->drafts;
    uint32_t *masks = fill->masks + row->first_position * fill->words;
    tks_status status = row->status;
    size_t filled = 0;
    if (!status && row->matcher) {
        status = tks_matcher_fill_drafts(row->matcher, drafts->tokens, drafts->parents,
                                         (size_t)drafts->count, masks, fill->words, &row->error);
        filled = (size_t)drafts->count + 1;
    }
    if (status) {
        /* A row that failed allows nothing, so that no token slips past its grammar. */
        memset(masks, 0, fill->words * sizeof *masks);
        filled = 1;
    }
    tks_open_masks(masks + filled * fill->words, row->position_count - filled, fill->words);
    return status;
}

tks_status tks_batch_fill(tks_batch *batch, const tks_sequences *sequences, uint32_t *masks,
                          size_t words, const tks_results *results, tks_error *error) {
    tks_batch_call call;
    tks_status status = tks_batch_open(&call, batch, sequences, results, error);
    if (status)
        return status;
    if (!masks && call.sequences.count)
        return tks_report(error, TKS_ERROR_ARGUMENT, "masks is NULL");
    tks_batch_run(&call, fill_row, &(fill_arguments){masks, words});
    return TKS_OK;
}

typedef struct apply_arguments {
    const tks_logit_rows *logits;
    const tks_mask_rows *masks;
} apply_arguments;

static void apply_row(void *context, size_t index, uint32_t thread) {
    (void)thread;
    const apply_arguments *apply = context;
    tks_logit_rows logits = *apply->logits;
    tks_mask_rows mask = *apply->masks;
    logits.data = (void *)tks_logit_row(&logits, index).logits;
    logits.rows = 1;
    if (mask.data)
        mask.data += (ptrdiff_t)index * mask.stride;
    (void)tks_apply_mask(&logits, &mask, NULL);
}

tks_status tks_batch_apply(tks_batch *batch, const tks_logit_rows *logits,
                           const tks_mask_rows *masks, tks_error *error) {
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    tks_status status = tks_check_masking(logits, masks, error);
    if (!status)
        tks_pool_run(batch->pool, logits->rows, apply_row, &(apply_arguments){logits, masks});
    return status;
}
