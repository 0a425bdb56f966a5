/* Beam search on a device: a batch with a row for each beam, and the search's *record*, which is a
 * tks_search_head and what follows that. */
#ifndef TKS_GPU_BEAMS_H
#define TKS_GPU_BEAMS_H

#include "gpu/batch.h"

static inline uint64_t tks_beam_record_bytes(uint32_t beams, uint32_t n_best, uint32_t max_tokens) {
    return sizeof(tks_search_head) + ((uint64_t)beams + n_best) * sizeof(tks_hypothesis) +
           (uint64_t)max_tokens * beams * sizeof(tks_beam_link);
}

/* tks_device_beams_new on a queue. */
tks_status tks_device_beams_open(tks_queue *queue, const tks_grammar *grammar, size_t width,
                                 const tks_beam_options *options,
                                 const tks_device_beam_buffers *buffers, tks_device_beams **beams);

/* A live or finished beam, from a copy of the record that need only be aligned for words. */
tks_status tks_device_beams_describe(const tks_device_beams *beams, const void *record, bool live,
                                     size_t index, tks_beam *beam, int32_t *tokens, size_t capacity,
                                     tks_error *error);

#endif
