/* What a batch is on every back end: its sizes, and who owns each row's grammar and matcher. */
#ifndef TKS_GPU_BATCH_H
#define TKS_GPU_BATCH_H

#include "gpu/driver.h"

/* A grammar that a batch has met, resident or not. One that no row uses stays for a while, with its
 * cached masks, for the next request that brings it. */
typedef struct tks_cached_grammar {
    struct tks_cached_grammar *next;
    tks_grammar *grammar;
    bool has_costs; /* it is for rows with max_tokens */
    uint32_t rows;  /* that use it */
    tks_device_grammar device;
    struct tks_cached_pack **packs; /* for the kernels, up to a NULL */
} tks_cached_grammar;

typedef struct tks_host_row {
    tks_cached_grammar *grammar;
    bool is_edited; /* by bias, penalties or min_tokens */

    /* A *hosted* row is one whose grammar is not resident, so a matcher on the CPU makes its masks.
     * Only functions that the stream calls touch these. */
    tks_matcher *matcher;
    uint32_t accepted; /* tokens, by the matcher */
} tks_host_row;

/* The start of the operations' own struct. All of it is as of the calls queued so far. */
struct tks_device_batch {
    tks_device *device;
    tks_vocab *vocab;
    tks_device_batch_options options;
    uint32_t rows, hosted_count;
    tks_host_row *host_rows;
    void *block;              /* its device memory */
    tks_device_memory memory; /* the sizes and the caller's buffers; the rest is the kernels' */
    tks_beam_call search;     /* offer_size is 0 unless the rows are beams */
    void *tracker;            /* the driver's */

    tks_cached_grammar *cache;          /* the latest used first */
    size_t cache_bytes, uploaded_bytes; /* in allocations of their own now, and sent ever */
};

/* A row's settings, checked and put in the form that any device takes. */
typedef struct tks_packed_row {
    tks_row_record record; /* its tokens past the prompt_length count as output */
    int32_t position, status;
    const tks_grammar *grammar;
    const int32_t *tokens; /* record.length of them, or NULL */
    /* Bans included, by rising token, and for one token in the order that they apply. */
    tks_logit_bias *biases;
} tks_packed_row;

/* ---- batch.c ---- */

/* tks_device_batch_new on a queue. With `search` the rows are beams, and have no buffers
 * of the caller's. Without, they start empty. */
tks_status tks_device_batch_open(tks_queue *queue, const tks_vocab *vocab,
                                 const tks_device_batch_options *options,
                                 const tks_device_buffers *buffers, const tks_beam_call *search,
                                 tks_device_batch **opened);

/* Frees a batch whose work is over, but for its reference to the device. */
void tks_device_batch_release(tks_device_batch *batch, tks_queue *queue);

/* Starts the same sequence in `count` rows from `first`. */
void tks_device_batch_start(tks_device_batch *batch, tks_queue *queue, size_t first, size_t count,
                            tks_packed_row row);

/* ---- row.c ---- */

/* Refuses by name what devices lack, or the memory has no room for. Even after a fault, the caller
 * frees the biases. */
tks_packed_row tks_row_pack(tks_queue *queue, const tks_device_row *given,
                            const tks_device_memory *memory);

/* A device takes the budgets that a matcher takes. */
void tks_check_budget(tks_queue *queue, const tks_grammar *grammar, size_t max_tokens);

/* ---- steps.c ---- */

/* The caller's arguments to a call of some kind, which has only a few of them. */
typedef struct tks_step_arguments {
    size_t rows;
    const tks_logit_rows *logits;
    const tks_mask_rows *masks;
    const int32_t *values; /* drafts, tokens or counts */
    uint32_t *out;         /* masks to fill */
    size_t out_words;
} tks_step_arguments;

/* Checks them, and has the operations run the call. */
tks_status tks_device_run(tks_device_batch *batch, tks_call_kind kind, tks_step_arguments given,
                          void *stream, tks_error *error);

/* ---- beams.c ---- */

/* Of a search's *record*, which is a tks_search_head and what follows that. */
static inline uint64_t tks_beam_record_bytes(uint32_t beams, tks_beam_rules rules) {
    return sizeof(tks_search_head) + ((uint64_t)beams + rules.n_best) * sizeof(tks_hypothesis) +
           (uint64_t)rules.max_tokens * beams * sizeof(tks_beam_link);
}

/* tks_device_beams_new on a queue. */
tks_status tks_device_beams_open(tks_queue *queue, const tks_grammar *grammar, size_t width,
                                 const tks_beam_options *options,
                                 const tks_device_beam_buffers *buffers, tks_device_beams **beams);

/* A live or finished beam, from a copy of the record that need only be aligned for words. */
tks_status tks_device_beams_describe(const tks_device_beams *beams, const void *record, bool live,
                                     size_t index, tks_beam *beam, int32_t *tokens, size_t capacity,
                                     tks_error *error);

/* ---- grammar_cache.c ---- */

/* Finds or uploads a grammar. NULL after a fault. */
tks_cached_grammar *tks_grammar_cache_load(tks_device_batch *batch, tks_queue *queue,
                                           const tks_grammar *grammar, bool has_costs);

/* For an upload: adds to what the grammar needs, and fails once that passes grammar_bytes. */
void tks_grammar_cache_charge(tks_upload *upload, size_t bytes);

/* Drops the grammars that no row uses, or else all. */
void tks_grammar_cache_drop(tks_device_batch *batch, tks_queue *queue, bool only_idle);

/* ---- hosted.c ---- */

/* Gives a row a matcher for `grammar`, or none if that is NULL, when the stream gets there. */
void tks_hosted_replace(tks_device_batch *batch, tks_queue *queue, size_t row,
                        const tks_grammar *grammar, uint32_t max_tokens);

/* Moves the matcher, back or forth, to the output length that is wanted, and fills slot 0. */
void tks_hosted_advance(tks_host_row *row, const tks_device_memory *memory,
                        tks_mask_exchange exchange);

/* Fills the slot after each draft, and leaves the matcher where it was. */
void tks_hosted_mask_drafts(tks_host_row *row, const tks_device_memory *memory,
                            tks_mask_exchange exchange);

#endif
