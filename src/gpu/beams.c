/* Beam search on a device: a batch with a row for each beam. */
#include "gpu/batch.h"

#include "base/memory.h"
#include "decode/batch.h"
#include "grammar/grammar.h"
#include <string.h>

struct tks_device_beams {
    tks_device_batch *batch;
    tks_beam_options options; /* without eos_ids */
    tks_packed_row row;       /* what every beam starts as; the batch keeps its grammar alive */
    tks_search_head *record;  /* as of the latest read */
    size_t record_bytes;
};

static void check_search(tks_queue *queue, const tks_beam_options *options,
                         const tks_grammar *grammar, const tks_device_beam_buffers *buffers) {
    const tks_operations *operations = tks_operations_of(queue);
    tks_queue_check_range(queue, "beams", options->beams, 1, operations->max_beams);
    tks_queue_check_range(queue, "n_best", options->n_best, 1, operations->max_n_best);
    tks_queue_check_range(queue, "max_tokens", options->max_tokens, 1, INT32_MAX);
    tks_queue_check_range(queue, "the number of EOS ids", options->eos_count, 1, TKS_ROW_MAX_EOS);
    /* Such a grammar may name an EOS id, which then does not end the beam. */
    if (grammar && grammar->rules)
        tks_queue_fail(queue, TKS_ERROR_UNSUPPORTED,
                       "beam search on a device does not take GBNF, Lark or structural tags");
    tks_queue_check_words(queue, "next_tokens", buffers->next_tokens, options->beams);
    tks_queue_check_words(queue, "parents", buffers->parents, options->beams);
}

static void open_batch(tks_device_beams *beams, tks_queue *queue, const tks_vocab *vocab,
                       size_t width, const tks_device_beam_buffers *buffers) {
    const tks_beam_options *options = &beams->options;
    tks_beam_call search = {.buffers = *buffers,
                            .offer_size = options->beams + (uint32_t)options->eos_count,
                            .softmax_ignores_masks = vocab && !options->renormalize,
                            .rules = {options->n_best, options->max_tokens, options->early_stopping,
                                      tks_length_exponent(options->length_penalty)}};
    size_t mask_bytes = vocab ? vocab->words * sizeof(uint32_t) : 0;
    tks_device_batch_options sizes = {.size = sizeof sizes,
                                      .rows = options->beams,
                                      .width = width,
                                      .grammar_bytes = SIZE_MAX,
                                      .resident_only = true,
                                      .mask_cache_bytes =
                                          1024 * (sizeof(tks_cache_head) + mask_bytes)};
    tks_device_buffers rows = {.capacity = options->max_tokens};
    beams->record_bytes = (size_t)tks_beam_record_bytes(options->beams, search.rules);
    tks_device_batch_open(queue, vocab, &sizes, &rows, &search, &beams->batch);
}

/* A beam's sampler is plain, but for its EOS ids. */
static void pack_row(tks_device_beams *beams, tks_queue *queue, const tks_grammar *grammar) {
    tks_sampler_options sampling;
    tks_sampler_options_init(&sampling, sizeof sampling);
    sampling.has_seed = true;
    sampling.eos_ids = beams->options.eos_ids;
    sampling.eos_count = beams->options.eos_count;
    tks_sampler *sampler;
    if (queue->status || (queue->status = tks_sampler_new(&sampling, &sampler, queue->error)))
        return;
    tks_device_row row = {.size = sizeof row, .grammar = grammar, .sampler = sampler};
    beams->row = tks_row_pack(queue, &row, &beams->batch->memory);
    tks_sampler_free(sampler);
}

tks_status tks_device_beams_open(tks_queue *queue, const tks_grammar *grammar, size_t width,
                                 const tks_beam_options *options,
                                 const tks_device_beam_buffers *buffers, tks_device_beams **beams) {
    const tks_vocab *vocab = grammar ? grammar->vocab : NULL;
    tks_beam_options own;
    queue->status = tks_beam_options_read(&own, options, vocab, 0, queue->error);
    check_search(queue, &own, grammar, buffers);
    tks_device_beams *made = tks_queue_calloc(queue, 1, sizeof *made);
    if (!made)
        return queue->status;
    made->options = own;
    open_batch(made, queue, vocab, width, buffers);
    pack_row(made, queue, grammar);
    made->options.eos_ids = NULL;
    made->record = tks_queue_calloc(queue, 1, made->record_bytes);
    if (!queue->status)
        tks_device_batch_start(made->batch, queue, 0, own.beams, made->row);
    tks_queue_wait(queue);
    if (queue->status)
        tks_device_beams_free(made);
    else
        *beams = made;
    return queue->status;
}

tks_status tks_device_beams_new(const tks_device *device, const tks_grammar *grammar, size_t width,
                                const tks_beam_options *options,
                                const tks_device_beam_buffers *buffers, tks_device_beams **beams,
                                tks_error *error) {
    if (!device || !buffers || !beams)
        return tks_report(error, TKS_ERROR_ARGUMENT, "device, buffers and beams must not be NULL");
    tks_queue queue = {device, NULL, TKS_OK, error};
    return tks_device_beams_open(&queue, grammar, width, options, buffers, beams);
}

void tks_device_beams_free(tks_device_beams *beams) {
    if (!beams)
        return;
    tks_device_batch_free(beams->batch);
    tks_free(beams->row.biases);
    tks_free(beams->record);
    tks_free(beams);
}

tks_status tks_device_beams_reset(tks_device_beams *beams, void *stream, tks_error *error) {
    if (!beams)
        return tks_report_null(error);
    tks_queue queue = {beams->batch->device, stream, TKS_OK, error};
    tks_device_batch_start(beams->batch, &queue, 0, beams->options.beams, beams->row);
    return queue.status;
}

tks_status tks_device_beams_set_budget(tks_device_beams *beams, size_t max_tokens, void *stream,
                                       tks_error *error) {
    if (!beams)
        return tks_report_null(error);
    tks_queue queue = {beams->batch->device, stream, TKS_OK, error};
    tks_packed_row row = beams->row;
    if (!row.grammar)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "a token budget needs a grammar");
    tks_queue_check_range(&queue, "max_tokens", max_tokens, 0, beams->options.max_tokens);
    tks_check_budget(&queue, row.grammar, max_tokens);
    row.record.settings.max_tokens = (uint32_t)max_tokens;
    tks_device_batch_start(beams->batch, &queue, 0, beams->options.beams, row);
    if (!queue.status)
        beams->row = row;
    return queue.status;
}

tks_status tks_device_beams_step(tks_device_beams *beams, const tks_logit_rows *logits,
                                 void *stream, tks_error *error) {
    if (!beams)
        return tks_report_null(error);
    if (logits && logits->rows != beams->options.beams)
        return tks_report(error, TKS_ERROR_ARGUMENT, "logits has %zu rows, but there are %u beams",
                          logits->rows, beams->options.beams);
    tks_step_arguments given = {.logits = logits};
    return tks_device_run(beams->batch, TKS_CALL_BEAMS_STEP, given, stream, error);
}

/* ---- Results ---- */

tks_status tks_device_beams_read(tks_device_beams *beams, size_t *live_count,
                                 size_t *finished_count, void *stream, tks_error *error) {
    if (!beams || !live_count || !finished_count)
        return tks_report_null(error);
    tks_queue queue = {beams->batch->device, stream, TKS_OK, error};
    tks_queue_forbid_capture(&queue, "reading beams");
    queue.device->driver->download(&queue, beams->record, beams->batch->search.head,
                                   beams->record_bytes);
    *live_count = beams->record->live_count;
    *finished_count = beams->record->finished_count;
    return queue.status;
}

/* Whether following a beam's links stays inside the record. */
static bool is_traceable(const tks_beam_options *options, const tks_beam_link *links,
                         const tks_hypothesis *beam) {
    if (beam->length > options->max_tokens)
        return false;
    uint32_t parent = beam->last.parent;
    for (size_t at = beam->length; at > 1 && parent < options->beams; at--)
        parent = links[(at - 2) * options->beams + parent].parent;
    return parent < options->beams;
}

tks_status tks_device_beams_describe(const tks_device_beams *beams, const void *record, bool live,
                                     size_t index, tks_beam *beam, int32_t *tokens, size_t capacity,
                                     tks_error *error) {
    if (!beams || !record || !beam || (capacity && !tokens))
        return tks_report_null(error);
    const tks_beam_options *options = &beams->options;
    const tks_search_head *head = record;
    uint32_t count = live ? head->live_count : head->finished_count;
    if (index >= count)
        return tks_report(error, TKS_ERROR_ARGUMENT, "index is %zu, but %u beams are %s", index,
                          count, live ? "live" : "finished");
    tks_hypothesis found;
    const char *hypotheses = (const char *)(head + 1);
    const tks_beam_link *links =
        (const tks_beam_link *)(hypotheses + (options->beams + options->n_best) * sizeof found);
    bool is_listed = count <= (live ? options->beams : options->n_best);
    if (is_listed)
        memcpy(&found, hypotheses + ((live ? 0 : options->beams) + index) * sizeof found,
               sizeof found);
    if (!is_listed || !is_traceable(options, links, &found))
        return tks_report(error, TKS_ERROR_ARGUMENT, "the record is not one of this search");
    *beam = tks_beam_trace(options, links, found, tokens, capacity);
    return TKS_OK;
}

tks_status tks_device_beams_live(const tks_device_beams *beams, size_t index, tks_beam *beam,
                                 int32_t *tokens, size_t capacity, tks_error *error) {
    return tks_device_beams_describe(beams, beams ? beams->record : NULL, true, index, beam, tokens,
                                     capacity, error);
}

tks_status tks_device_beams_finished(const tks_device_beams *beams, size_t index, tks_beam *beam,
                                     int32_t *tokens, size_t capacity, tks_error *error) {
    return tks_device_beams_describe(beams, beams ? beams->record : NULL, false, index, beam,
                                     tokens, capacity, error);
}
