/* Filling and applying masks, for engines that sample by themselves. */
#include "decode/batch.h"
#include "match/matcher.h"

/* ---- Drafts: one depth-first walk, which leaves the matcher as it was ---- */

typedef struct walk {
    tks_matcher *matcher;
    tks_drafts drafts;
    uint32_t *masks;
    size_t words;
    tks_status status;
    tks_error *error;
} walk;

static void allow_all(uint32_t *masks, size_t words) {
    memset(masks, 0xFF, words * sizeof *masks);
}

static uint32_t *mask_after(const walk *w, int32_t node) {
    return w->masks + (size_t)(node + 1) * w->words;
}

/* Moves over a draft and fills its mask. If the draft is refused or ends the text, stays and says
 * false. */
static bool enter(walk *w, int32_t node) {
    int32_t token = w->drafts.tokens[node];
    tks_status status =
        token < 0 ? TKS_ERROR_REFUSED : tks_matcher_probe(w->matcher, token, w->error);
    if (status == TKS_OK) {
        if (!tks_matcher_is_terminated(w->matcher)) {
            status = tks_matcher_fill(w->matcher, mask_after(w, node), w->words, NULL, w->error);
            if (status == TKS_OK)
                return true;
        }
        tks_matcher_unprobe(w->matcher, 1);
    }
    if (status != TKS_ERROR_REFUSED && status != TKS_ERROR_DEAD_END)
        w->status = status;
    return false;
}

static void fill_tree(walk *w) {
    const tks_drafts *drafts = &w->drafts;
    uint32_t filled[TKS_MAX_DRAFTS / 32] = {0};
    int32_t node = TKS_DRAFT_ROOT;
    for (int32_t from = 0;;) {
        int32_t child = w->status ? drafts->count : tks_drafts_child(drafts, node, from);
        if (child < drafts->count) {
            from = child + 1;
            if (enter(w, child)) {
                tks_bit_set(filled, (uint32_t)child);
                node = child;
            }
        } else if (node != TKS_DRAFT_ROOT) {
            tks_matcher_unprobe(w->matcher, 1);
            from = node + 1;
            node = drafts->parents ? drafts->parents[node] : node - 1;
        } else {
            break;
        }
    }
    for (int32_t i = 0; i < drafts->count; i++)
        if (!tks_bit_test(filled, (uint32_t)i))
            allow_all(mask_after(w, i), w->words);
}

tks_status tks_matcher_fill_drafts(tks_matcher *matcher, const int32_t *drafts,
                                   const int32_t *parents, size_t count, uint32_t *masks,
                                   size_t words, tks_error *error) {
    if (!matcher || !masks || (count && !drafts))
        return tks_report(error, TKS_ERROR_ARGUMENT, "matcher, drafts and masks must not be NULL");
    const tks_vocab *vocab = matcher->grammar->vocab;
    walk w = {matcher, {drafts, parents, (int32_t)count}, masks, words, TKS_OK, error};
    size_t id_count = tks_max(vocab->count, vocab->width);
    w.status = tks_check_draft_count("the number of drafts", count, error);
    if (!w.status)
        w.status = tks_drafts_check(&w.drafts, id_count, error);
    if (!w.status)
        w.status = tks_matcher_fill(matcher, masks, words, NULL, error);
    if (!w.status)
        fill_tree(&w);
    return w.status;
}

/* ---- Batches ---- */

static tks_status fill_row(const tks_batch_call *call, tks_batch_row *row) {
    const tks_drafts *drafts = &row->drafts;
    size_t words = call->mask_words;
    uint32_t *masks = call->masks_out + row->first_position * words;
    tks_status status = row->status;
    size_t filled = 0;
    if (!status && row->matcher) {
        status = tks_matcher_fill_drafts(row->matcher, drafts->tokens, drafts->parents,
                                         (size_t)drafts->count, masks, words, &row->error);
        filled = (size_t)drafts->count + 1;
    }
    if (status) {
        /* A row that failed allows nothing, so that no token slips past its grammar. */
        memset(masks, 0, words * sizeof *masks);
        filled = 1;
    }
    allow_all(masks + filled * words, (row->position_count - filled) * words);
    return status;
}

static tks_status check_fill(const tks_batch_call *call, tks_error *error) {
    if (!call->masks_out && call->sequences.count)
        return tks_report(error, TKS_ERROR_ARGUMENT, "masks is NULL");
    return TKS_OK;
}

tks_status tks_batch_fill(tks_batch *batch, const tks_sequences *sequences, uint32_t *masks,
                          size_t words, const tks_results *results, tks_error *error) {
    tks_batch_call call = {batch, check_fill, fill_row, .masks_out = masks, .mask_words = words};
    return tks_batch_run(&call, sequences, results, error);
}

static void apply_row(void *context, size_t index, uint32_t thread) {
    (void)thread;
    const tks_batch_call *call = context;
    tks_logit_rows logits = *call->logits;
    tks_mask_rows mask = *call->masks;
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
    tks_status status = tks_check_masking(logits, masks, 0, error);
    if (!status)
        tks_pool_run(batch->pool, logits->rows, apply_row,
                     &(tks_batch_call){.logits = logits, .masks = masks});
    return status;
}
