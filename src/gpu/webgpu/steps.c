/* A batch's steps: which shaders each one runs. */
#include "gpu/webgpu/batch.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The call's rows if any of them has this need, and else 0. */
static uint32_t rows_if(const tks_webgpu_batch *batch, const tks_wgsl_call *call, unsigned need) {
    for (size_t i = 0; i < call->arguments.rows; i++)
        if (batch->rows[i].needs & need)
            return call->arguments.rows;
    return 0;
}

static tks_dispatch filling(const tks_webgpu_batch *batch, const tks_wgsl_call *call) {
    return (tks_dispatch){TKS_SHADER_fill, tks_parts(call->arguments.width, TKS_WGSL_FEW_LANES),
                          rows_if(batch, call, TKS_NEEDS_FILL)};
}

static tks_dispatch committing(const tks_wgsl_call *call) {
    return (tks_dispatch){TKS_SHADER_commit, tks_parts(call->arguments.rows, TKS_WGSL_FEW_LANES),
                          1};
}

tks_wgsl_call tks_webgpu_logits_call(const tks_webgpu_batch *batch, tks_recorder *r,
                                     const tks_webgpu_logits *logits) {
    tks_wgsl_call call = tks_webgpu_batch_call(batch, r, logits->rows);
    if (logits->width != call.arguments.width)
        tks_recorder_fail(r, TKS_ERROR_ARGUMENT, "the logits are %zu wide, but the batch is %u",
                          logits->width, call.arguments.width);
    tks_bind_logits(r, &call, logits);
    return call;
}

tks_status tks_webgpu_step(tks_webgpu_batch *batch, const tks_webgpu_logits *logits,
                           const tks_webgpu_masks *masks, WGPUCommandEncoder encoder,
                           tks_error *error) {
    if (!batch || !logits)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch and logits must not be NULL");
    tks_recorder r = tks_recorder_on(batch->gpu, encoder, error);
    tks_wgsl_call call = tks_webgpu_logits_call(batch, &r, logits);
    if (masks)
        tks_bind_masks(&r, &call, masks);
    if (r.status)
        return r.status;
    uint32_t rows = call.arguments.rows;
    const tks_dispatch dispatches[] = {
        filling(batch, &call),
        {TKS_SHADER_edit, tks_parts(logits->width, TKS_WGSL_EDIT_TOKENS),
         rows_if(batch, &call, TKS_NEEDS_EDIT)},
        {TKS_SHADER_scan, tks_parts(logits->width, TKS_WGSL_SCAN_TOKENS), rows},
        {TKS_SHADER_release, 1, rows_if(batch, &call, TKS_NEEDS_RELEASE)},
        {TKS_SHADER_choose, 1, rows},
        committing(&call),
    };
    tks_record(&r, &batch->cache, &call, dispatches, COUNT(dispatches));
    return r.status;
}

tks_status tks_webgpu_fill(tks_webgpu_batch *batch, size_t rows, tks_webgpu_address masks,
                           size_t words, WGPUCommandEncoder encoder, tks_error *error) {
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    tks_recorder r = tks_recorder_on(batch->gpu, encoder, error);
    tks_wgsl_call call = tks_webgpu_batch_call(batch, &r, rows);
    if (words < tks_mask_words(call.arguments.width))
        tks_recorder_fail(&r, TKS_ERROR_ARGUMENT,
                          "the masks have %zu words, but %u tokens need %zu", words,
                          call.arguments.width, tks_mask_words(call.arguments.width));
    tks_bind_masks(&r, &call, &(tks_webgpu_masks){masks, words, words});
    const tks_dispatch dispatches[] = {filling(batch, &call),
                                       {TKS_SHADER_hand_out, 1, call.arguments.rows}};
    tks_record(&r, &batch->cache, &call, dispatches, COUNT(dispatches));
    return r.status;
}

tks_status tks_webgpu_accept(tks_webgpu_batch *batch, size_t rows, tks_webgpu_address tokens,
                             WGPUCommandEncoder encoder, tks_error *error) {
    if (!batch)
        return tks_report(error, TKS_ERROR_ARGUMENT, "batch is NULL");
    tks_recorder r = tks_recorder_on(batch->gpu, encoder, error);
    tks_wgsl_call call = tks_webgpu_batch_call(batch, &r, rows);
    call.arguments.has_input = tokens.buffer != NULL;
    if (tokens.buffer)
        tks_bind(&r, &call, TKS_BIND_INPUT, "tokens", tokens, rows, sizeof(int32_t));
    const tks_dispatch dispatches[] = {
        filling(batch, &call), {TKS_SHADER_accept, 1, call.arguments.rows}, committing(&call)};
    tks_record(&r, &batch->cache, &call, dispatches, COUNT(dispatches));
    return r.status;
}
