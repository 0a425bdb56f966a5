/* Making and freeing a batch, and what its calls share: checking sequences, and spreading rows over
 * threads. */
#include "decode/batch.h"

#include "base/memory.h"
#include "match/matcher.h"
#include "sample/view.h"

/* Keeps every count of rows and positions far from overflow. */
enum { MAX_ROWS = 1 << 20 };

static const tks_batch_options defaults = {
    .size = sizeof defaults, .threads = 1, .spin_microseconds = 100, .pad_id = -1};

void tks_batch_options_init(tks_batch_options *options, size_t size) {
    tks_options_write(options, size, &defaults, sizeof defaults);
}

tks_status tks_batch_new(const tks_batch_options *options, tks_batch **batch, tks_error *error) {
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    tks_batch_options own = defaults;
    tks_status status = tks_options_read(&own, sizeof own, options, error);
    if (!status)
        status = tks_check_threads(own.threads, error);
    if (status)
        return status;
    tks_batch *made = tks_calloc(1, sizeof *made + own.threads * sizeof(tks_workspace));
    if (!made)
        return tks_report_no_memory(error);
    made->options = own;
    status = tks_pool_new(own.threads, own.spin_microseconds, &made->pool, error);
    if (status)
        tks_batch_free(made);
    else
        *batch = made;
    return status;
}

void tks_batch_free(tks_batch *batch) {
    if (!batch)
        return;
    tks_pool_free(batch->pool);
    for (uint32_t i = 0; i < batch->options.threads; i++)
        tks_workspace_release(&batch->workspaces[i]);
    tks_free(batch->rows);
    tks_free((void *)batch->seen);
    tks_free(batch);
}

const tks_error *tks_batch_error(const tks_batch *batch, size_t row) {
    bool failed = batch && row < batch->row_count && batch->rows[row].status;
    return failed ? &batch->rows[row].error : NULL;
}

tks_status tks_fill_row_mask(tks_workspace *work, tks_matcher *matcher, tks_row *row,
                             tks_error *error) {
    row->mask_words = tks_mask_words(matcher->grammar->vocab->width);
    if (!tks_grow_array(&work->mask, &work->mask_capacity, row->mask_words, sizeof *work->mask))
        return tks_report_no_memory(error);
    row->mask = work->mask;
    return tks_matcher_fill(matcher, work->mask, row->mask_words, NULL, error);
}

void tks_batch_spread(tks_batch *batch, size_t count, tks_pool_task *task, void *context) {
    tks_pool_run(batch->pool, count, task, context);
    for (uint32_t i = 1; i < batch->options.threads; i++)
        tks_workspace_grow_to(&batch->workspaces[0], &batch->workspaces[i]);
    for (uint32_t i = 1; i < batch->options.threads; i++)
        tks_workspace_grow_to(&batch->workspaces[i], &batch->workspaces[0]);
}

tks_row tks_logit_row(const tks_logit_rows *logits, size_t index) {
    ptrdiff_t offset = (ptrdiff_t)index * logits->stride * (ptrdiff_t)tks_dtype_size(logits->dtype);
    const char *data = logits->data ? (const char *)logits->data + offset : NULL;
    return (tks_row){.logits = data, .dtype = logits->dtype, .width = logits->width};
}

tks_status tks_check_width(const tks_matcher *matcher, size_t width, tks_error *error) {
    size_t wanted = matcher ? matcher->grammar->vocab->width : width;
    if (width != wanted)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "logits: the width is %zu, but the grammar's vocabulary has width %zu "
                          "(for padded logits, give the vocabulary its `width`)",
                          width, wanted);
    return TKS_OK;
}

tks_status tks_check_draft_count(const char *name, size_t count, tks_error *error) {
    if (count > TKS_MAX_DRAFTS)
        return tks_report(error, TKS_ERROR_LIMIT, "%s is %zu, more than TKS_MAX_DRAFTS (%d)", name,
                          count, TKS_MAX_DRAFTS);
    return TKS_OK;
}

tks_status tks_drafts_check(const tks_drafts *drafts, size_t id_count, tks_error *error) {
    for (int32_t i = 0; i < drafts->count; i++) {
        if (drafts->tokens[i] >= 0 && (size_t)drafts->tokens[i] >= id_count)
            return tks_report(error, TKS_ERROR_ARGUMENT,
                              "drafts[%d]: token id %d is outside the vocabulary of %zu", i,
                              drafts->tokens[i], id_count);
        if (drafts->parents && (drafts->parents[i] < TKS_DRAFT_ROOT || drafts->parents[i] >= i))
            return tks_report(error, TKS_ERROR_ARGUMENT,
                              "parents[%d] must be -1 or an earlier draft, not %d", i,
                              drafts->parents[i]);
    }
    return TKS_OK;
}

/* ---- What every call does ---- */

static tks_status read_struct(const char *name, void *own, size_t own_size, const void *given,
                              tks_error *error) {
    if (!given)
        return tks_report(error, TKS_ERROR_ARGUMENT, "%s is NULL", name);
    if (tks_options_read(own, own_size, given, NULL))
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "%s: size must be the struct's sizeof, which is %zu in this library",
                          name, own_size);
    return TKS_OK;
}

static tks_status check_call(const tks_batch_call *call, tks_error *error) {
    const tks_sequences *sequences = &call->sequences;
    if (sequences->count > MAX_ROWS)
        return tks_report(error, TKS_ERROR_LIMIT, "%zu rows are more than the limit of %d",
                          sequences->count, MAX_ROWS);
    if (sequences->count && !call->results.statuses)
        return tks_report(error, TKS_ERROR_ARGUMENT, "results: statuses is NULL");
    if (sequences->count && sequences->max_drafts && !sequences->drafts)
        return tks_report(error, TKS_ERROR_ARGUMENT, "drafts is NULL, but max_drafts is not 0");
    return tks_check_draft_count("max_drafts", sequences->max_drafts, error);
}

/* Adds a handle to the set of `slots` slots, and says whether it was there. */
static bool is_repeated(const void **seen, size_t slots, const void *handle) {
    if (!handle)
        return false;
    size_t slot = (size_t)((uintptr_t)handle * UINT64_C(0x9E3779B97F4A7C15) >> 32) % slots;
    while (seen[slot] && seen[slot] != handle)
        slot = slot + 1 < slots ? slot + 1 : 0;
    bool repeated = seen[slot] != NULL;
    seen[slot] = handle;
    return repeated;
}

/* The later row fails and drops its handles, since another thread may be using one. */
static void refuse_repeats(tks_batch *batch, size_t slots) {
    memset((void *)batch->seen, 0, slots * sizeof *batch->seen);
    for (tks_batch_row *row = batch->rows; row < batch->rows + batch->row_count; row++) {
        const char *name = is_repeated(batch->seen, slots, row->matcher)   ? "matcher"
                           : is_repeated(batch->seen, slots, row->sampler) ? "sampler"
                                                                           : NULL;
        if (!name)
            continue;
        row->status =
            tks_report(&row->error, TKS_ERROR_ARGUMENT, "%s: an earlier row has this one", name);
        row->matcher = NULL;
        row->sampler = NULL;
    }
}

static void lay_out_row(tks_batch_call *call, size_t index) {
    const tks_sequences *all = &call->sequences;
    tks_batch_row *row = &call->batch->rows[index];
    size_t count = all->draft_counts ? all->draft_counts[index] : all->max_drafts;
    size_t first = index * all->max_drafts;
    row->index = index;
    row->matcher = all->matchers ? all->matchers[index] : NULL;
    row->sampler = all->samplers ? all->samplers[index] : NULL;
    row->first_position = call->position_count;
    row->position_count = (all->packed ? count : all->max_drafts) + 1;
    call->position_count += row->position_count;
    row->status = TKS_OK;
    row->committed = 0;
    row->finished = false;
    row->drafts = (tks_drafts){0};
    if (count > all->max_drafts)
        row->status =
            tks_report(&row->error, TKS_ERROR_ARGUMENT,
                       "draft_counts: %zu is more than max_drafts (%zu)", count, all->max_drafts);
    else if (count > 0)
        row->drafts =
            (tks_drafts){all->drafts + first,
                         all->draft_parents ? all->draft_parents + first : NULL, (int32_t)count};
}

static void run_row(void *context, size_t index, uint32_t thread) {
    const tks_batch_call *call = context;
    tks_batch_row *row = &call->batch->rows[index];
    row->work = &call->batch->workspaces[thread];
    row->status = call->task(call, row);
    row->finished |= tks_matcher_is_terminated(row->matcher);
    if (row->status)
        tks_error_wrap(&row->error, "row %zu", index);
    call->results.statuses[index] = row->status;
    if (call->results.counts)
        call->results.counts[index] = row->committed;
    if (call->results.finished)
        call->results.finished[index] = row->finished;
}

tks_status tks_batch_run(tks_batch_call *call, const tks_sequences *sequences,
                         const tks_results *results, tks_error *error) {
    tks_batch *batch = call->batch;
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    batch->row_count = 0;
    tks_status status =
        read_struct("sequences", &call->sequences, sizeof *sequences, sequences, error);
    if (!status)
        status = read_struct("results", &call->results, sizeof *results, results, error);
    if (!status)
        status = check_call(call, error);
    if (status)
        return status;
    size_t count = call->sequences.count;
    if (!tks_grow_array(&batch->rows, &batch->row_capacity, count, sizeof *batch->rows) ||
        !tks_grow_array((void *)&batch->seen, &batch->seen_capacity, 4 * count,
                        sizeof *batch->seen))
        return tks_report_no_memory(error);
    for (size_t index = 0; index < count; index++) {
        lay_out_row(call, index);
        /* Without its count, the later rows of a packed call have no place. */
        if (call->sequences.packed && batch->rows[index].status)
            return tks_report(error, TKS_ERROR_ARGUMENT, "row %zu: %s", index,
                              batch->rows[index].error.message);
    }
    status = call->check(call, error);
    if (status)
        return status;
    batch->row_count = (uint32_t)count;
    if (count > 1)
        refuse_repeats(batch, 4 * count);
    tks_batch_spread(batch, count, run_row, call);
    return TKS_OK;
}
