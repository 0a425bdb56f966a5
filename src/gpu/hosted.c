/* The matchers of hosted rows. Tokens come in and masks go out through a tks_mask_exchange. */
#include "gpu/batch.h"

#include "base/memory.h"
#include "match/matcher.h"

typedef struct replacement {
    tks_host_row *row;
    tks_matcher *matcher;
} replacement;

static void replace(void *argument) {
    replacement *job = argument;
    tks_matcher_free(job->row->matcher);
    job->row->matcher = job->matcher;
    job->row->accepted = 0;
    tks_free(job);
}

void tks_hosted_replace(tks_device_batch *batch, tks_queue *queue, size_t row,
                        const tks_grammar *grammar, uint32_t max_tokens) {
    replacement *job = tks_queue_calloc(queue, 1, sizeof *job);
    if (!job)
        return;
    /* The slots let a failed upload be undone too. */
    tks_matcher_options options = {.size = sizeof options,
                                   .max_rollback = batch->memory.max_rollback + batch->memory.slots,
                                   .max_tokens = max_tokens};
    job->row = &batch->host_rows[row];
    if (grammar)
        queue->status = tks_matcher_new(grammar, &options, &job->matcher, queue->error);
    queue->device->driver->call_host(queue, replace, job);
    if (queue->status) {
        tks_matcher_free(job->matcher);
        tks_free(job);
    }
}

void tks_hosted_advance(tks_host_row *row, const tks_device_memory *memory,
                        tks_mask_exchange exchange) {
    uint32_t wanted = exchange.request->wanted;
    tks_status status = TKS_OK;
    if (wanted < row->accepted)
        status = tks_matcher_rollback(row->matcher, row->accepted - wanted, NULL);
    for (uint32_t i = 0; !status && row->accepted + i < wanted; i++)
        status = tks_matcher_accept(row->matcher, exchange.tokens[i], NULL);
    row->accepted = wanted;
    if (!status)
        status =
            tks_matcher_fill(row->matcher, exchange.masks, tks_mask_stride(memory), NULL, NULL);
    exchange.request->status = !tks_matcher_is_terminated(row->matcher) ? TKS_ROW_RUNNING
                               : tks_matcher_forced_by_budget(row->matcher)
                                   ? TKS_ROW_FORCED_BY_BUDGET
                                   : TKS_ROW_FINISHED;
    exchange.faults[0] = exchange.request->status ? TKS_SLOT_OPEN : (int32_t)status;
}

void tks_hosted_mask_drafts(tks_host_row *row, const tks_device_memory *memory,
                            tks_mask_exchange exchange) {
    if (!row->matcher) /* after a set_row that failed */
        return;
    size_t words = tks_mask_stride(memory);
    uint32_t probed = 0;
    int32_t fault = TKS_OK;
    for (uint32_t slot = 1; slot < memory->slots; slot++) {
        int32_t draft = exchange.tokens[slot - 1];
        if (fault || (uint32_t)draft >= memory->width)
            fault = TKS_SLOT_OPEN;
        else if (!(fault = (int32_t)tks_matcher_probe(row->matcher, draft, NULL)))
            probed++;
        if (fault == TKS_ERROR_REFUSED || tks_matcher_is_terminated(row->matcher))
            fault = TKS_SLOT_OPEN;
        if (!fault)
            fault = (int32_t)tks_matcher_fill(row->matcher, exchange.masks + slot * words, words,
                                              NULL, NULL);
        exchange.faults[slot] = fault;
    }
    tks_matcher_unprobe(row->matcher, probed);
}
