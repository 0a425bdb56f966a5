/* The operations of driver.h for the C kernels, which CUDA and Metal share. A device pointer is an
 * address. kernel_batch.c lays out the memory, kernel_vocab.c and kernel_grammars.c upload the
 * vocabulary and the grammars, and kernel_launches.c turns calls into launches. */
#ifndef TKS_GPU_KERNEL_BATCH_H
#define TKS_GPU_KERNEL_BATCH_H

#include "base/pool.h"
#include "gpu/batch.h"
#include "gpu/image.h"

typedef struct tks_kernel_batch {
    tks_device_batch base;
    void *vocab_block;
    struct tks_cached_pack *packs; /* which its grammars share */
    tks_signatures signatures;
    uint32_t last_serial; /* of a grammar or a pack */

    /* These come with the first hosted row. */
    uint32_t *exchanges; /* as the host sees them */
    tks_pool *pool;
} tks_kernel_batch;

/* A copy in new device memory, or NULL. */
uint32_t *tks_kernel_copy_words(tks_queue *queue, const tks_words *words);

void tks_kernel_upload_vocab(tks_device_batch *batch, tks_queue *queue);
void tks_kernel_upload_grammar(tks_upload *upload);
void tks_kernel_release_grammar(tks_device_batch *batch, tks_queue *queue,
                                tks_cached_grammar *cached);

void tks_kernel_write_masks(tks_queue *queue, const tks_mask_call *call);
void tks_kernel_run(tks_device_batch *batch, tks_queue *queue, tks_call call);

#endif
