/* The public calls of webgpu.h. Each is that of device.h, with a tks_wgsl_range for each address,
 * and its handles are device.h's under other names. */
#include "gpu/webgpu/native.h"
#include "gpu/webgpu/operations.h"

_Static_assert(TKS_WEBGPU_MAX_WIDTH == TKS_WGSL_MAX_WIDTH &&
                   TKS_WEBGPU_MAX_CAPACITY == TKS_WGSL_MAX_CAPACITY &&
                   TKS_WEBGPU_MAX_EDITS == TKS_WGSL_MAX_EDITS &&
                   TKS_WEBGPU_MAX_BEAMS == TKS_WGSL_LANES &&
                   sizeof(tks_webgpu_record) == sizeof(tks_search_head),
               "webgpu.h states what the shaders have");

/* These last until the end of the block, and give NULL for NULL. */
#define POINTER(address)                                                                           \
    ((address).buffer                                                                              \
         ? (void *)&(tks_wgsl_range){.buffer = (address).buffer, .offset = (address).offset}       \
         : NULL)
#define LOGITS(given)                                                                              \
    ((given) ? &(tks_logit_rows){POINTER((given)->data), (given)->dtype, (given)->rows,            \
                                 (given)->width, (ptrdiff_t)(given)->stride}                       \
             : NULL)
#define MASKS(given)                                                                               \
    ((given)                                                                                       \
         ? &(tks_mask_rows){POINTER((given)->data), (given)->words, (ptrdiff_t)(given)->stride}    \
         : NULL)

/* ---- Devices ---- */

static void run_selftest(tks_queue *queue) {
    tks_selftest_case cases[TKS_SELFTEST_CASES];
    tks_dispatch dispatch = {TKS_SHADER_selftest, TKS_SELFTEST_CASES / TKS_WGSL_FEW_LANES, 1};
    tks_selftest_write(cases);
    tks_wgpu_begin(queue);
    void *buffer =
        tks_wgsl_record_with_input(queue, (tks_wgsl_call){0}, dispatch, cases, sizeof cases);
    tks_wgpu_submit_and_read(queue, buffer, cases, sizeof cases);
    tks_wgpu_buffer_release(queue, buffer);
    if (!queue->status)
        queue->status = tks_selftest_check(cases, "WebGPU", queue->error);
}

tks_status tks_webgpu_open(const tks_webgpu_functions *functions, WGPUInstance instance,
                           WGPUDevice device, tks_webgpu **gpu, tks_error *error) {
    if (!functions || !instance || !device || !gpu)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "functions, instance, device and gpu must not be NULL");
    tks_queue queue = {.error = error};
    tks_wgpu_open(&queue, &tks_wgsl_driver, functions, instance, device);
    if (!queue.status)
        run_selftest(&queue);
    if (queue.status)
        tks_webgpu_free(tks_webgpu_of(&queue));
    else
        *gpu = tks_webgpu_of(&queue);
    return queue.status;
}

void tks_webgpu_free(tks_webgpu *gpu) {
    tks_device_free((tks_device *)gpu);
}

void tks_webgpu_report_lost(tks_webgpu *gpu) {
    if (gpu)
        atomic_store(&gpu->lost, true);
}

tks_status tks_webgpu_apply_mask(tks_webgpu *gpu, const tks_webgpu_logits *logits,
                                 const tks_webgpu_masks *masks, WGPUCommandEncoder encoder,
                                 tks_error *error) {
    return tks_device_apply_mask((tks_device *)gpu, LOGITS(logits), MASKS(masks), encoder, error);
}

tks_status tks_webgpu_additive_mask(tks_webgpu *gpu, const tks_webgpu_logits *out,
                                    const tks_webgpu_masks *masks, float forbidden,
                                    WGPUCommandEncoder encoder, tks_error *error) {
    return tks_device_additive_mask((tks_device *)gpu, LOGITS(out), MASKS(masks), forbidden,
                                    encoder, error);
}

/* ---- Batches ---- */

tks_status tks_webgpu_batch_new(tks_webgpu *gpu, const tks_vocab *vocab,
                                const tks_device_batch_options *options,
                                const tks_webgpu_buffers *buffers, WGPUCommandEncoder encoder,
                                tks_webgpu_batch **batch, tks_error *error) {
    if (!gpu || !buffers || !batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "gpu, buffers and batch must not be NULL");
    tks_queue queue = {&gpu->base, encoder, TKS_OK, error};
    tks_device_buffers own = {POINTER(buffers->tokens), buffers->capacity,
                              POINTER(buffers->positions), POINTER(buffers->statuses),
                              POINTER(buffers->next_tokens)};
    tks_device_batch *made;
    if (!tks_device_batch_open(&queue, vocab, options, &own, NULL, &made))
        *batch = (tks_webgpu_batch *)made;
    return queue.status;
}

void tks_webgpu_batch_free(tks_webgpu_batch *batch) {
    tks_device_batch_free((tks_device_batch *)batch);
}

tks_status tks_webgpu_load(tks_webgpu_batch *batch, const tks_grammar *grammar,
                           tks_device_grammar_info *info, tks_error *error) {
    tks_device_batch *own = (tks_device_batch *)batch;
    tks_queue queue = {own ? own->device : NULL, NULL, TKS_OK, error};
    if (own)
        tks_wgsl_check_device(&queue);
    return queue.status ? queue.status : tks_device_load(own, grammar, info, NULL, error);
}

tks_status tks_webgpu_set_row(tks_webgpu_batch *batch, size_t row, const tks_device_row *settings,
                              WGPUCommandEncoder encoder, tks_error *error) {
    return tks_device_set_row((tks_device_batch *)batch, row, settings, encoder, error);
}

tks_status tks_webgpu_upload_mask(tks_webgpu_batch *batch, size_t row, int32_t token,
                                  WGPUCommandEncoder encoder, tks_error *error) {
    return tks_wgsl_upload_mask((tks_device_batch *)batch, row, token, encoder, error);
}

tks_status tks_webgpu_upload_masks(tks_webgpu_batch *batch, size_t row, size_t kept,
                                   const int32_t *tokens, size_t count, const int32_t *drafts,
                                   WGPUCommandEncoder encoder, tks_error *error) {
    return tks_wgsl_upload_masks((tks_device_batch *)batch, row, kept, tokens, count, drafts,
                                 encoder, error);
}

tks_status tks_webgpu_step(tks_webgpu_batch *batch, const tks_webgpu_logits *logits,
                           const tks_webgpu_masks *masks, WGPUCommandEncoder encoder,
                           tks_error *error) {
    return tks_device_step((tks_device_batch *)batch, LOGITS(logits), MASKS(masks), encoder, error);
}

tks_status tks_webgpu_fill(tks_webgpu_batch *batch, size_t rows, tks_webgpu_address masks,
                           size_t words, WGPUCommandEncoder encoder, tks_error *error) {
    return tks_webgpu_fill_drafts(batch, rows, (tks_webgpu_address){0}, masks, words, encoder,
                                  error);
}

tks_status tks_webgpu_fill_drafts(tks_webgpu_batch *batch, size_t rows, tks_webgpu_address drafts,
                                  tks_webgpu_address masks, size_t words,
                                  WGPUCommandEncoder encoder, tks_error *error) {
    return tks_device_fill((tks_device_batch *)batch, rows, POINTER(drafts), POINTER(masks), words,
                           encoder, error);
}

tks_status tks_webgpu_accept(tks_webgpu_batch *batch, size_t rows, tks_webgpu_address tokens,
                             WGPUCommandEncoder encoder, tks_error *error) {
    return tks_device_accept((tks_device_batch *)batch, rows, POINTER(tokens), encoder, error);
}

tks_status tks_webgpu_verify(tks_webgpu_batch *batch, const tks_webgpu_logits *logits,
                             tks_webgpu_address drafts, WGPUCommandEncoder encoder,
                             tks_error *error) {
    return tks_device_verify((tks_device_batch *)batch, LOGITS(logits), POINTER(drafts), encoder,
                             error);
}

tks_status tks_webgpu_rollback(tks_webgpu_batch *batch, size_t rows, tks_webgpu_address counts,
                               WGPUCommandEncoder encoder, tks_error *error) {
    return tks_device_rollback((tks_device_batch *)batch, rows, POINTER(counts), encoder, error);
}

/* ---- Beam search ---- */

uint64_t tks_webgpu_record_bytes(uint32_t beams, uint32_t n_best, uint32_t max_tokens) {
    return tks_beam_record_bytes(beams,
                                 (tks_beam_rules){.n_best = n_best, .max_tokens = max_tokens});
}

tks_status tks_webgpu_beams_new(tks_webgpu *gpu, const tks_grammar *grammar, size_t width,
                                const tks_beam_options *options,
                                const tks_webgpu_beam_buffers *buffers, WGPUCommandEncoder encoder,
                                tks_webgpu_beams **beams, tks_error *error) {
    if (!gpu || !buffers || !beams)
        return tks_report(error, TKS_ERROR_ARGUMENT, "gpu, buffers and beams must not be NULL");
    tks_queue queue = {&gpu->base, encoder, TKS_OK, error};
    tks_device_beam_buffers own = {POINTER(buffers->next_tokens), POINTER(buffers->parents),
                                   POINTER(buffers->record)};
    tks_device_beams *made;
    if (!tks_device_beams_open(&queue, grammar, width, options, &own, &made))
        *beams = (tks_webgpu_beams *)made;
    return queue.status;
}

void tks_webgpu_beams_free(tks_webgpu_beams *beams) {
    tks_device_beams_free((tks_device_beams *)beams);
}

tks_status tks_webgpu_beams_reset(tks_webgpu_beams *beams, WGPUCommandEncoder encoder,
                                  tks_error *error) {
    return tks_device_beams_reset((tks_device_beams *)beams, encoder, error);
}

tks_status tks_webgpu_beams_set_budget(tks_webgpu_beams *beams, size_t max_tokens,
                                       WGPUCommandEncoder encoder, tks_error *error) {
    return tks_device_beams_set_budget((tks_device_beams *)beams, max_tokens, encoder, error);
}

tks_status tks_webgpu_beams_step(tks_webgpu_beams *beams, const tks_webgpu_logits *logits,
                                 WGPUCommandEncoder encoder, tks_error *error) {
    return tks_device_beams_step((tks_device_beams *)beams, LOGITS(logits), encoder, error);
}

tks_status tks_webgpu_beams_live(const tks_webgpu_beams *beams, const tks_webgpu_record *record,
                                 size_t index, tks_beam *beam, int32_t *tokens, size_t capacity,
                                 tks_error *error) {
    return tks_device_beams_describe((const tks_device_beams *)beams, record, true, index, beam,
                                     tokens, capacity, error);
}

tks_status tks_webgpu_beams_finished(const tks_webgpu_beams *beams, const tks_webgpu_record *record,
                                     size_t index, tks_beam *beam, int32_t *tokens, size_t capacity,
                                     tks_error *error) {
    return tks_device_beams_describe((const tks_device_beams *)beams, record, false, index, beam,
                                     tokens, capacity, error);
}
