/* Applying masks to logits, and writing them in additive form. */
#include "base/error.h"
#include "sample/job.h"
#include <math.h>

/* Drops the low `shift` bits, rounding to nearest with ties to even. */
static uint32_t round_off(uint32_t bits, uint32_t shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

uint32_t tks_encode_logit(float value, tks_dtype dtype) {
    uint32_t bits = tks_bits_of(value);
    uint32_t sign = bits >> 16 & 0x8000U;
    uint32_t size = bits & ~TKS_SIGN_BIT;
    uint32_t exponent = size >> 23;
    if (dtype == TKS_DTYPE_F32)
        return bits;
    if (dtype == TKS_DTYPE_BF16)
        return sign | round_off(size, 16);
    if (exponent >= 127 + 16)
        return sign | 0x7C00U;
    if (exponent >= 127 - 14)
        return sign | round_off(size - (112U << 23), 13);
    if (exponent >= 127 - 25)
        return sign | round_off((size & 0x7FFFFFU) | 0x800000U, 126 - exponent);
    return sign;
}

tks_status tks_check_masking(const tks_logit_rows *logits, const tks_mask_rows *masks,
                             float forbidden, tks_error *error) {
    if (isnan(forbidden))
        return tks_report(error, TKS_ERROR_ARGUMENT, "forbidden must be a number, not nan");
    if (!logits || !masks)
        return tks_report(error, TKS_ERROR_ARGUMENT, "%s is NULL", logits ? "masks" : "logits");
    if (logits->rows == 0)
        return TKS_OK;
    tks_status status = tks_check_logits(logits->data, logits->dtype, logits->width, error);
    if (status != TKS_OK)
        return status;
    if (!masks->data && masks->words > 0)
        return tks_report(error, TKS_ERROR_ARGUMENT, "masks is NULL, but has %zu words",
                          masks->words);
    ptrdiff_t width = (ptrdiff_t)logits->width;
    if (logits->rows > 1 && logits->stride < width && logits->stride > -width)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "rows of %zu logits overlap at a stride of %td", logits->width,
                          logits->stride);
    return TKS_OK;
}

static tks_status write_rows(const tks_logit_rows *logits, const tks_mask_rows *masks,
                             float forbidden, bool additive, tks_error *error) {
    tks_status status = tks_check_masking(logits, masks, forbidden, error);
    if (status != TKS_OK || logits->width == 0)
        return status;
    const tks_kernels *kernels = tks_backend_auto()->kernels;
    size_t size = tks_dtype_size(logits->dtype);
    uint32_t fill = tks_encode_logit(forbidden, logits->dtype);
    size_t whole = masks->words < logits->width / 32 ? masks->words : logits->width / 32;
    for (ptrdiff_t row = 0; (size_t)row < logits->rows; row++) {
        char *elements = (char *)logits->data + row * logits->stride * (ptrdiff_t)size;
        const uint32_t *mask = masks->words > 0 ? masks->data + row * masks->stride : NULL;
        kernels->apply_mask(elements, size, mask, whole, fill, additive);
        for (size_t word = whole; word * 32 < logits->width; word++) {
            size_t left = logits->width - word * 32;
            tks_apply_mask_word(elements + word * 32 * size, size,
                                word < masks->words ? mask[word] : 0, left < 32 ? left : 32, fill,
                                additive);
        }
    }
    return TKS_OK;
}

tks_status tks_apply_mask(const tks_logit_rows *logits, const tks_mask_rows *masks,
                          tks_error *error) {
    return write_rows(logits, masks, -INFINITY, false, error);
}

tks_status tks_additive_mask(const tks_logit_rows *out, const tks_mask_rows *masks, float forbidden,
                             tks_error *error) {
    return write_rows(out, masks, forbidden, true, error);
}
