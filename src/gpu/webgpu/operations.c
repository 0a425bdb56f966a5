#include "gpu/webgpu/operations.h"

#include "base/memory.h"
#include <string.h>

/* ---- The caller's arrays ---- */

static void bind_logits(tks_queue *queue, tks_wgsl_call *call, const tks_logit_rows *logits) {
    size_t stride = logits->rows > 1 ? (size_t)logits->stride : logits->width;
    tks_queue_check_range(queue, "the logits' rows", logits->rows, 0, TKS_MOST_BLOCKS_Y);
    tks_queue_check_range(queue, "the logits' width", logits->width, 0, TKS_WGSL_MAX_WIDTH);
    tks_queue_check_range(queue, "the logits' stride", stride, logits->width, INT32_MAX);
    tks_wgsl_bind(queue, call, TKS_BIND_input, logits->data);
    call->arguments.dtype = logits->dtype;
    call->arguments.stride = (uint32_t)stride;
}

static void bind_masks(tks_queue *queue, tks_wgsl_call *call, const tks_mask_rows *masks) {
    tks_queue_check_range(queue, "the masks' words", masks->words, 0, TKS_MAX_WIDTH / 32);
    tks_wgsl_bind(queue, call, TKS_BIND_masks, masks->words ? masks->data : NULL);
    call->arguments.has_masks = true;
    call->arguments.mask_words = (uint32_t)masks->words;
    call->arguments.mask_stride = (uint32_t)masks->stride;
}

static void write_masks(tks_queue *queue, const tks_mask_call *given) {
    const tks_logit_rows *logits = &given->logits;
    tks_wgsl_call call = {.arguments = {.rows = (uint32_t)logits->rows,
                                        .width = (uint32_t)logits->width,
                                        .forbidden = given->forbidden,
                                        .additive = given->additive}};
    bind_logits(queue, &call, logits);
    bind_masks(queue, &call, &given->masks);
    /* A row of 16-bit logits may start in the middle of a word. */
    size_t words = logits->dtype == TKS_DTYPE_F32 ? logits->width : logits->width / 2 + 1;
    tks_dispatch dispatch = {TKS_SHADER_write_mask, tks_blocks_for(words, TKS_WGSL_LANES),
                             call.arguments.rows};
    tks_wgsl_record(queue, &tks_webgpu_of(queue)->mask_groups, &call, &dispatch, 1);
}

/* ---- A batch's buffers ---- */

static void bind_sequences(tks_queue *queue, tks_wgsl_call *call, const tks_device_memory *memory) {
    const tks_device_buffers *buffers = &memory->buffers;
    tks_wgsl_bind(queue, call, TKS_BIND_tokens, buffers->tokens);
    tks_wgsl_bind(queue, call, TKS_BIND_positions, buffers->positions);
    tks_wgsl_bind(queue, call, TKS_BIND_statuses, buffers->statuses);
    tks_wgsl_bind(queue, call, TKS_BIND_next_tokens, buffers->next_tokens);
    call->arguments.capacity = (uint32_t)buffers->capacity;
    call->arguments.pad_id = (uint32_t)memory->pad_id;
    call->arguments.has_next_tokens = buffers->next_tokens != NULL;
}

/* The caller's `status` is the first word of the whole record. */
static void bind_beams(tks_queue *queue, tks_wgsl_call *call, const tks_beam_call *search,
                       uint32_t beams) {
    tks_queue_check_words(queue, "record", search->buffers.status,
                          tks_beam_record_bytes(beams, search->rules) / 4);
    tks_wgsl_bind(queue, call, TKS_BIND_tokens, search->buffers.status);
    tks_wgsl_bind(queue, call, TKS_BIND_positions, search->buffers.parents);
    tks_wgsl_bind(queue, call, TKS_BIND_next_tokens, search->buffers.next_tokens);
    call->arguments.beams = beams;
    call->arguments.n_best = search->rules.n_best;
    call->arguments.max_tokens = search->rules.max_tokens;
    call->arguments.length_exponent = (uint32_t)search->rules.exponent;
    call->arguments.early_stopping = search->rules.early_stopping;
}

static void open_batch(tks_device_batch *batch, tks_queue *queue) {
    tks_wgsl_batch *own = (tks_wgsl_batch *)batch;
    const tks_device_memory *memory = &batch->memory;
    tks_wgsl_arguments *layout = &own->call.arguments;
    if (batch->search.offer_size)
        bind_beams(queue, &own->call, &batch->search, batch->rows);
    else
        bind_sequences(queue, &own->call, memory);
    tks_wgsl_retain_bindings(queue, &own->call);
    layout->width = memory->width;
    layout->max_rollback = memory->max_rollback;
    layout->row_slots = memory->slots;
    layout->undo_part = (uint32_t)(sizeof(tks_wgsl_row) / 4) + 2 * memory->max_edits;
    layout->refusal_part = layout->undo_part + memory->max_rollback * TKS_WGSL_CURSOR_WORDS;
    layout->mask_part = layout->refusal_part +
                        (batch->vocab ? tks_blocks_for(memory->width, TKS_WGSL_FEW_LANES) : 0);
    layout->group_part = layout->mask_part + (batch->vocab ? tks_mask_stride(memory) : 0);
    layout->key_part = layout->group_part + 2 * memory->groups;
    layout->slot_words =
        layout->key_part + (memory->max_edits ? memory->width : 2 * batch->search.offer_size);
    uint64_t bytes = (uint64_t)batch->rows * memory->slots * layout->slot_words * sizeof(uint32_t);
    batch->block = tks_wgpu_buffer_new(
        queue, memory->max_edits ? "the rows (far less if max_edits is 0)" : "the rows", bytes);
    own->call.bindings[TKS_BIND_state] = (tks_binding){batch->block, 0, (uint32_t)bytes};
}

static void close_batch(tks_device_batch *batch, tks_queue *queue) {
    tks_wgsl_batch *own = (tks_wgsl_batch *)batch;
    tks_group_cache_release(queue, &own->groups);
    tks_wgsl_release_bindings(queue, &own->call);
    tks_free(own->is_taken);
}

/* ---- Rows ---- */

/* A workgroup for each slot of `count` rows from `first`, on an input that this frees. */
static void send(const tks_device_batch *batch, tks_queue *queue, tks_shader shader, uint32_t first,
                 uint32_t count, void *input, size_t bytes) {
    tks_wgsl_call call = ((const tks_wgsl_batch *)batch)->call;
    tks_dispatch dispatch = {shader, call.arguments.row_slots, count};
    call.arguments.first_row = first;
    tks_wgpu_buffer_release(queue, tks_wgsl_record_with_input(queue, call, dispatch, input, bytes));
    tks_free(input);
}

static void start_rows(tks_device_batch *batch, tks_queue *queue, const tks_call *call,
                       const tks_packed_row *row) {
    size_t bias_bytes = row->record.settings.bias_count * sizeof *row->biases;
    size_t prompt_bytes = row->tokens ? row->record.length * sizeof(int32_t) : 0;
    size_t bytes = sizeof(tks_wgsl_start) + bias_bytes + prompt_bytes;
    tks_wgsl_start *input = tks_queue_calloc(queue, 1, bytes);
    if (!input)
        return;
    *input = (tks_wgsl_start){
        row->position, row->status, (uint32_t)(prompt_bytes / 4), {.record = row->record}};
    /* A beam offers its top-k: enough for every beam, whatever EOS ids are among them. */
    if (batch->search.offer_size)
        input->row.record.settings.rules.top_k = batch->search.offer_size;
    if (bias_bytes)
        memcpy(input + 1, row->biases, bias_bytes);
    if (prompt_bytes)
        memcpy((char *)(input + 1) + bias_bytes, row->tokens, prompt_bytes);
    send(batch, queue, TKS_SHADER_start, call->first_row, call->row_count, input, bytes);
}

/* Uploads the mask at which a hosted row's matcher stands, and those after its drafts, if any. */
static void send_masks(tks_device_batch *batch, tks_queue *queue, uint32_t row,
                       const int32_t *drafts) {
    const tks_device_memory *memory = &batch->memory;
    tks_host_row *hosted = &batch->host_rows[row];
    size_t bytes = tks_mask_exchange_words(memory) * sizeof(uint32_t);
    uint32_t *input = tks_queue_calloc(queue, 1, bytes);
    if (!input)
        return;
    tks_mask_exchange exchange = tks_mask_exchange_of(memory, input, 0);
    exchange.request->wanted = hosted->accepted;
    tks_hosted_advance(hosted, memory, exchange);
    for (uint32_t i = 0; i + 1 < memory->slots; i++)
        exchange.tokens[i] = drafts ? drafts[i] : -1;
    tks_hosted_mask_drafts(hosted, memory, exchange);
    send(batch, queue, TKS_SHADER_receive_masks, row, 1, input, bytes);
}

tks_status tks_wgsl_upload_masks(tks_device_batch *batch, size_t row, size_t kept,
                                 const int32_t *tokens, size_t count, const int32_t *drafts,
                                 void *encoder, tks_error *error) {
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    tks_queue queue = {batch->device, encoder, TKS_OK, error};
    tks_wgsl_check_device(&queue);
    tks_queue_check_range(&queue, "row", row, 0, batch->rows - 1);
    if (queue.status)
        return queue.status;
    tks_host_row *hosted = &batch->host_rows[row];
    tks_matcher *matcher = hosted->matcher;
    if (!matcher)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "row %zu has no grammar that the CPU runs", row);
    if (count && !tokens)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "tokens is NULL");
    if (drafts && batch->memory.slots == 1)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "drafts were given, but max_drafts is 0");
    tks_queue_check_range(&queue, "kept", kept, 0, hosted->accepted);
    tks_queue_check_range(&queue, "count", count, 0, batch->memory.slots);
    if (queue.status ||
        (queue.status = tks_matcher_rollback(matcher, hosted->accepted - kept, error)))
        return queue.status;
    hosted->accepted = (uint32_t)kept;
    for (size_t i = 0; i < count && !queue.status && !tks_matcher_is_terminated(matcher); i++) {
        queue.status = tks_matcher_accept(matcher, tokens[i], error);
        hosted->accepted += !queue.status;
    }
    send_masks(batch, &queue, (uint32_t)row, drafts);
    if (queue.status) {
        tks_matcher_rollback(matcher, hosted->accepted - kept, NULL);
        hosted->accepted = (uint32_t)kept;
    }
    return queue.status;
}

tks_status tks_wgsl_upload_mask(tks_device_batch *batch, size_t row, int32_t token, void *encoder,
                                tks_error *error) {
    size_t kept = batch && row < batch->rows ? batch->host_rows[row].accepted : 0;
    return tks_wgsl_upload_masks(batch, row, kept, &token, 1, NULL, encoder, error);
}

/* ---- Steps ---- */

#define RECORD(...)                                                                                \
    tks_wgsl_record(queue, &own->groups, call, (const tks_dispatch[]){__VA_ARGS__},                \
                    sizeof((const tks_dispatch[]){__VA_ARGS__}) / sizeof(tks_dispatch))

static void record_step(tks_wgsl_batch *own, tks_queue *queue, tks_call_kind kind,
                        const tks_wgsl_call *call) {
    uint32_t rows = call->arguments.rows;
    uint32_t slots = rows * call->arguments.slots;
    uint32_t width = call->arguments.width;
    uint32_t scans = tks_blocks_for(width, TKS_WGSL_SCAN_TOKENS);
    bool scans_twice = own->base.search.softmax_ignores_masks;
    bool fills = false, edits = false;
    for (const tks_host_row *row = own->base.host_rows; row < own->base.host_rows + rows; row++) {
        fills |= row->grammar && row->grammar->device.kind == TKS_RESIDENT_GRAMMAR;
        edits |= row->is_edited;
    }
    tks_dispatch fill = {TKS_SHADER_fill, tks_blocks_for(width, TKS_WGSL_FEW_LANES),
                         fills ? slots : 0};
    tks_dispatch commit = {TKS_SHADER_commit, 1, rows};
    for (uint32_t draft = 1; draft < call->arguments.slots; draft++)
        RECORD({TKS_SHADER_follow_draft, 1, rows});
    // clang-format off
    if (kind == TKS_CALL_FILL)
        RECORD(fill, {TKS_SHADER_export_masks, 1, slots});
    else if (kind == TKS_CALL_ROLLBACK)
        RECORD({TKS_SHADER_rollback, 1, rows});
    else if (kind == TKS_CALL_ACCEPT)
        RECORD(fill, {TKS_SHADER_accept, 1, rows}, commit);
    else if (kind == TKS_CALL_BEAMS_STEP)
        RECORD(fill,
               {scans_twice ? TKS_SHADER_scan_unmasked : TKS_SHADER_scan, scans, rows},
               {TKS_SHADER_normalize_beam, 1, rows},
               {TKS_SHADER_scan, scans, scans_twice ? rows : 0},
               {TKS_SHADER_choose, 1, rows},
               {TKS_SHADER_merge, 1, 1},
               {TKS_SHADER_inherit, 1, 1});
    else
        RECORD(fill,
               {TKS_SHADER_edit, tks_blocks_for(width, TKS_WGSL_EDIT_TOKENS), edits ? slots : 0},
               {TKS_SHADER_scan, scans, slots},
               {TKS_SHADER_choose, 1, slots},
               commit);
    // clang-format on
}

static void run(tks_device_batch *batch, tks_queue *queue, tks_call given) {
    tks_wgsl_batch *own = (tks_wgsl_batch *)batch;
    /* A resident grammar advances in `commit`, and `fill` makes its mask when a call needs that. */
    if (given.kind == TKS_CALL_ADVANCE) {
        for (uint32_t row = given.first_row; row < given.first_row + given.row_count; row++)
            if (batch->host_rows[row].matcher)
                send_masks(batch, queue, row, NULL);
        return;
    }
    tks_wgsl_call call = own->call;
    call.arguments.rows = given.row_count;
    if (given.logits.rows)
        bind_logits(queue, &call, &given.logits);
    if (given.out)
        given.masks = (tks_mask_rows){given.out, given.out_words, (ptrdiff_t)given.out_words};
    if (given.masks.data)
        bind_masks(queue, &call, &given.masks);
    /* WebGPU's default limits leave no binding over, and `verify` takes no masks. */
    bool is_verify = given.kind == TKS_CALL_VERIFY;
    tks_wgsl_bind(queue, &call, is_verify ? TKS_BIND_masks : TKS_BIND_input, given.values);
    call.arguments.has_input = given.values && !is_verify;
    call.arguments.slots = given.slots;
    record_step(own, queue, given.kind, &call);
}

/* ---- The driver ---- */

/* Only the caller's thread touches a hosted row here, so that is as good as in stream order. */
static void call_host(tks_queue *queue, void (*function)(void *), void *argument) {
    if (!queue->status)
        function(argument);
}

static void destroy(tks_device *device) {
    tks_queue queue = {device, NULL, TKS_OK, NULL};
    tks_group_cache_release(&queue, &tks_webgpu_of(&queue)->mask_groups);
    tks_wgpu_close(&queue);
}

static const tks_operations operations = {.batch_bytes = sizeof(tks_wgsl_batch),
                                          .features =
                                              TKS_FEATURE_LEXEMES | TKS_FEATURE_STACK_MACHINE,
                                          .max_width = TKS_WGSL_MAX_WIDTH,
                                          .max_capacity = TKS_WGSL_MAX_CAPACITY,
                                          .max_edits = TKS_WGSL_MAX_EDITS,
                                          .max_beams = TKS_WGSL_LANES,
                                          .max_n_best = TKS_WGSL_LANES,
                                          .check_memory = tks_wgsl_check_memory,
                                          .write_masks = write_masks,
                                          .open_batch = open_batch,
                                          .close_batch = close_batch,
                                          .upload_grammar = tks_wgsl_upload_grammar,
                                          .start_rows = start_rows,
                                          .run = run};

const tks_driver tks_wgsl_driver = {
    .operations = &operations, .destroy = destroy, .call_host = call_host};
