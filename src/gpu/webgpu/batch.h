/* A batch's insides, which beam search and the sampler's back end build on. */
#ifndef TKS_GPU_WEBGPU_BATCH_H
#define TKS_GPU_WEBGPU_BATCH_H

#include "gpu/row.h"
#include "gpu/webgpu/tables.h"

/* What a row may need of a step. The shaders that no row needs are left out. */
enum { TKS_NEEDS_FILL = 1, TKS_NEEDS_EDIT = 2, TKS_NEEDS_RELEASE = 4 };

/* As of the calls recorded so far. */
typedef struct tks_webgpu_row {
    unsigned needs;
    tks_table_entry *resident;
    tks_matcher *matcher; /* for a grammar that is not resident */
    uint32_t accepted;    /* by that */
} tks_webgpu_row;

struct tks_webgpu_batch {
    tks_webgpu *gpu;
    tks_wgsl_call call; /* what all its calls have in common, but for the tables */
    tks_call_cache cache;
    tks_tables tables;
    tks_webgpu_row *rows;
    uint32_t max_edits;
    bool resident_only;
};

/* Checks the caller's width, and gives the vocabulary's for 0. */
size_t tks_webgpu_width(tks_recorder *r, const tks_vocab *vocab, size_t width);

/* A batch around `call`, which has the caller's bindings, the rows and the width. Each row gets
 * `key_words` for its last part. NULL after a fault. */
tks_webgpu_batch *tks_webgpu_batch_around(tks_recorder *r, tks_wgsl_call call,
                                          const tks_vocab *vocab,
                                          const tks_device_batch_options *options,
                                          uint32_t key_words);

/* A call on the first `rows` rows. */
tks_wgsl_call tks_webgpu_batch_call(const tks_webgpu_batch *batch, tks_recorder *r, size_t rows);

/* Checks logits against the batch, and makes the call on their rows. */
tks_wgsl_call tks_webgpu_logits_call(const tks_webgpu_batch *batch, tks_recorder *r,
                                     const tks_webgpu_logits *logits);

/* Starts a row that holds `length` tokens, which are the packed row's prompt unless that is NULL.
 * Those past its settings' prompt_length count as generated. */
void tks_webgpu_start_row(tks_webgpu_batch *batch, tks_recorder *r, uint32_t index,
                          const tks_packed_row *packed, uint32_t length);

#endif
