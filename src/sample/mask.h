/* What the GPUs' mask calls share with the CPU's. */
#ifndef TKS_SAMPLE_MASK_H
#define TKS_SAMPLE_MASK_H

#include <toksieve/toksieve.h>

/* The bits of the dtype's nearest value. */
uint32_t tks_encode_logit(float value, tks_dtype dtype);

/* Checks the arguments of a call that writes masks into logits. */
tks_status tks_check_mask_rows(const tks_logit_rows *logits, const tks_mask_rows *masks,
                               tks_error *error);

#endif
