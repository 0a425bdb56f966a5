/* Applying masks to logits, and writing them in additive form. */
#include "gpu/webgpu/gpu.h"

#include "sample/sample.h"
#include <math.h>

static tks_status write_rows(tks_webgpu *gpu, const tks_webgpu_logits *logits,
                             const tks_webgpu_masks *masks, float forbidden, bool additive,
                             WGPUCommandEncoder encoder, tks_error *error) {
    if (!gpu || !logits || !masks)
        return tks_report(error, TKS_ERROR_ARGUMENT, "gpu, logits and masks must not be NULL");
    tks_recorder r = tks_recorder_on(gpu, encoder, error);
    if (isnan(forbidden))
        tks_recorder_fail(&r, TKS_ERROR_ARGUMENT, "forbidden must be a number, not nan");
    tks_wgsl_call call = {.arguments = {.forbidden = tks_encode_logit(forbidden, logits->dtype),
                                        .additive = additive}};
    tks_bind_logits(&r, &call, logits);
    tks_bind_masks(&r, &call, masks);
    /* A row of 16-bit logits may start in the middle of a word. */
    size_t words = logits->dtype == TKS_DTYPE_F32 ? logits->width : logits->width / 2 + 1;
    tks_dispatch apply = {TKS_SHADER_apply, logits->width ? tks_parts(words, TKS_WGSL_LANES) : 0,
                          call.arguments.rows};
    tks_record(&r, &gpu->mask_calls, &call, &apply, 1);
    return r.status;
}

tks_status tks_webgpu_apply_mask(tks_webgpu *gpu, const tks_webgpu_logits *logits,
                                 const tks_webgpu_masks *masks, WGPUCommandEncoder encoder,
                                 tks_error *error) {
    return write_rows(gpu, logits, masks, -INFINITY, false, encoder, error);
}

tks_status tks_webgpu_additive_mask(tks_webgpu *gpu, const tks_webgpu_logits *out,
                                    const tks_webgpu_masks *masks, float forbidden,
                                    WGPUCommandEncoder encoder, tks_error *error) {
    return write_rows(gpu, out, masks, forbidden, true, encoder, error);
}
