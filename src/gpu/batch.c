/* Making and freeing a batch, and the sequences that enter and leave its rows. */
#include "gpu/batch.h"

#include "base/memory.h"
#include "vocab/vocab.h"

enum { MOST_ROLLBACK = 4096 };

static const tks_device_batch_options defaults = {.size = sizeof defaults,
                                                  .rows = 1,
                                                  .max_rollback = 16,
                                                  .max_edits = 1024,
                                                  .grammar_bytes = 64 << 20,
                                                  .mask_cache_bytes = 64 << 20,
                                                  .threads = 1};

static const tks_packed_row empty_row = {
    .record.accepted = TKS_NOT_BEGUN, .position = -1, .status = TKS_ROW_EMPTY};

void tks_device_batch_options_init(tks_device_batch_options *options, size_t size) {
    tks_options_write(options, size, &defaults, sizeof defaults);
}

static tks_device_batch_options read_options(tks_queue *queue, const tks_vocab *vocab,
                                             const tks_device_batch_options *given) {
    const tks_operations *operations = tks_operations_of(queue);
    tks_device_batch_options own = defaults;
    if (!queue->status)
        queue->status = tks_options_read(&own, sizeof own, given, queue->error);
    if (vocab && !own.width)
        own.width = vocab->width;
    if (vocab && own.width != vocab->width)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "width is %zu, but the vocabulary's is %u",
                       own.width, vocab->width);
    tks_queue_check_range(queue, "width", own.width, 1, operations->max_width);
    tks_queue_check_range(queue, "max_drafts", own.max_drafts, 0, TKS_MAX_DRAFTS);
    if (!queue->status)
        tks_queue_check_range(queue, "rows", own.rows, 1, TKS_MOST_BLOCKS_Y / (own.max_drafts + 1));
    tks_queue_check_range(queue, "max_rollback", own.max_rollback, 0, MOST_ROLLBACK);
    tks_queue_check_range(queue, "threads", own.threads, 0, TKS_MAX_THREADS);
    tks_queue_check_range(queue, "max_edits", own.max_edits, 0, operations->max_edits);
    return own;
}

static void check_buffers(tks_queue *queue, const tks_device_buffers *buffers, size_t rows) {
    tks_queue_check_range(queue, "capacity", buffers->capacity, 1,
                          tks_operations_of(queue)->max_capacity);
    tks_queue_check_words(queue, "tokens", buffers->tokens, (uint64_t)rows * buffers->capacity);
    tks_queue_check_words(queue, "positions", buffers->positions, rows);
    tks_queue_check_words(queue, "statuses", buffers->statuses, rows);
    if (buffers->next_tokens)
        tks_queue_check_words(queue, "next_tokens", buffers->next_tokens, rows);
}

static void check_logprobs(tks_queue *queue, const tks_device_batch_options *options,
                           uint64_t capacity) {
    if (!options->logprobs && !options->top_count)
        return;
    if (!queue->device->driver->has_logprobs)
        tks_queue_fail(queue, TKS_ERROR_UNSUPPORTED, "logprobs is not supported on this device");
    tks_queue_check_range(queue, "top_count", options->top_count, 0, TKS_DEVICE_MAX_TOP_LOGPROBS);
    tks_queue_check_words(queue, "logprobs", options->logprobs, options->rows * capacity);
    uint64_t entries = options->rows * capacity * options->top_count;
    if (entries) {
        tks_queue_check_words(queue, "top_ids", options->top_ids, entries);
        tks_queue_check_words(queue, "top_logprobs", options->top_logprobs, entries);
    }
}

tks_status tks_device_batch_open(tks_queue *queue, const tks_vocab *vocab,
                                 const tks_device_batch_options *options,
                                 const tks_device_buffers *buffers, const tks_beam_call *search,
                                 tks_device_batch **opened) {
    tks_device_batch_options own = read_options(queue, vocab, options);
    if (!search)
        check_buffers(queue, buffers, own.rows);
    check_logprobs(queue, &own, buffers->capacity);
    tks_device_batch *batch = tks_queue_calloc(queue, 1, tks_operations_of(queue)->batch_bytes);
    if (!batch)
        return queue->status;
    *batch = (tks_device_batch){.device = (tks_device *)queue->device,
                                .vocab = vocab ? tks_vocab_retain(vocab) : NULL,
                                .options = own,
                                .rows = (uint32_t)own.rows,
                                .memory = {.buffers = *buffers,
                                           .width = (uint32_t)own.width,
                                           .groups = tks_blocks_for(own.width, TKS_GROUP),
                                           .slots = own.max_drafts + 1,
                                           .ring = own.max_rollback + 2,
                                           .max_rollback = own.max_rollback,
                                           .max_edits = own.max_edits,
                                           .pad_id = own.pad_id,
                                           .logprobs = own.logprobs,
                                           .top_logprobs = own.top_logprobs,
                                           .top_ids = own.top_ids,
                                           .top_count = (uint32_t)own.top_count}};
    atomic_fetch_add(&batch->device->references, 1);
    if (search)
        batch->search = *search;
    batch->host_rows = tks_queue_calloc(queue, own.rows, sizeof *batch->host_rows);
    tks_queue_track(queue, &batch->tracker);
    if (!queue->status)
        tks_operations_of(queue)->open_batch(batch, queue);
    if (!search)
        tks_device_batch_start(batch, queue, 0, own.rows, empty_row);
    tks_queue_wait(queue);
    if (queue->status)
        tks_device_batch_free(batch);
    else
        *opened = batch;
    return queue->status;
}

tks_status tks_device_batch_new(const tks_device *device, const tks_vocab *vocab,
                                const tks_device_batch_options *options,
                                const tks_device_buffers *buffers, tks_device_batch **batch,
                                tks_error *error) {
    if (!device || !buffers || !batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "device, buffers and batch must not be NULL");
    tks_queue queue = {device, NULL, TKS_OK, error};
    return tks_device_batch_open(&queue, vocab, options, buffers, NULL, batch);
}

void tks_device_batch_release(tks_device_batch *batch, tks_queue *queue) {
    tks_grammar_cache_drop(batch, queue, false);
    tks_operations_of(queue)->close_batch(batch, queue);
    for (uint32_t row = 0; batch->host_rows && row < batch->rows; row++)
        tks_matcher_free(batch->host_rows[row].matcher);
    tks_free(batch->host_rows);
    tks_vocab_free(batch->vocab);
    tks_free(batch);
}

void tks_device_batch_free(tks_device_batch *batch) {
    if (!batch)
        return;
    tks_device *device = batch->device;
    tks_queue queue = {device, NULL, TKS_OK, NULL};
    if (batch->tracker) {
        device->driver->retire(batch);
        return;
    }
    tks_queue_wait(&queue);
    tks_device_batch_release(batch, &queue);
    tks_queue_wait(&queue); /* at which Metal drops the released buffers */
    tks_device_free(device);
}

/* ---- Rows ---- */

static bool is_hosted(const tks_cached_grammar *grammar) {
    return grammar && grammar->device.kind == TKS_HOSTED_GRAMMAR;
}

tks_status tks_device_load(tks_device_batch *batch, const tks_grammar *grammar,
                           tks_device_grammar_info *info, void *stream, tks_error *error) {
    if (!batch || !grammar)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch and grammar must not be NULL");
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    size_t before = batch->uploaded_bytes;
    tks_queue_forbid_capture(&queue, "loading a grammar");
    const tks_cached_grammar *cached = tks_grammar_cache_load(batch, &queue, grammar, false);
    if (cached && info)
        *info = (tks_device_grammar_info){!is_hosted(cached), batch->uploaded_bytes - before};
    return queue.status;
}

static void assign(tks_device_batch *batch, tks_queue *queue, size_t row,
                   tks_cached_grammar *grammar, const tks_row_settings *settings) {
    tks_host_row *state = &batch->host_rows[row];
    tks_cached_grammar *old = state->grammar;
    if (is_hosted(old) || is_hosted(grammar))
        tks_hosted_replace(batch, queue, row, is_hosted(grammar) ? grammar->grammar : NULL,
                           settings->max_tokens);
    batch->hosted_count += (uint32_t)is_hosted(grammar) - is_hosted(old);
    if (old)
        old->rows--;
    if (grammar)
        grammar->rows++;
    state->grammar = grammar;
    state->is_edited = settings->penalizes || settings->bias_count || settings->min_tokens;
}

/* A fault before the rows have started leaves them as they were. One after leaves them without a
 * first mask, which fails their next step. */
void tks_device_batch_start(tks_device_batch *batch, tks_queue *queue, size_t first, size_t count,
                            tks_packed_row row) {
    const tks_row_settings *settings = &row.record.settings;
    tks_queue_forbid_capture(queue, "setting a row");
    tks_cached_grammar *grammar =
        row.grammar ? tks_grammar_cache_load(batch, queue, row.grammar, settings->max_tokens)
                    : NULL;
    if (queue->status)
        return;
    if (grammar)
        row.record.grammar = grammar->device;
    tks_call call = {.memory = batch->memory,
                     .first_row = (uint32_t)first,
                     .row_count = (uint32_t)count,
                     .slots = 1,
                     .kind = TKS_CALL_ADVANCE};
    tks_operations_of(queue)->start_rows(batch, queue, &call, &row);
    bool has_started = !queue->status;
    for (size_t index = first; has_started && index < first + count; index++)
        assign(batch, queue, index, grammar, settings);
    call.memory = batch->memory; /* which the first hosted row adds to */
    if (grammar && !queue->status)
        tks_operations_of(queue)->run(batch, queue, call);
    tks_queue_track(queue, &batch->tracker);
}

tks_status tks_device_set_row(tks_device_batch *batch, size_t row, const tks_device_row *settings,
                              void *stream, tks_error *error) {
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    tks_queue queue = {batch->device, stream, TKS_OK, error};
    tks_queue_check_range(&queue, "row", row, 0, batch->rows - 1);
    tks_packed_row packed = settings ? tks_row_pack(&queue, settings, &batch->memory) : empty_row;
    tks_device_batch_start(batch, &queue, row, 1, packed);
    tks_free(packed.biases);
    return queue.status;
}
