/* What a beam search on a device shares with the CPU's: the options, and reading a beam back. */
#ifndef TKS_DECODE_BEAMS_H
#define TKS_DECODE_BEAMS_H

#include "decode/beam_score.h"
#include <toksieve/toksieve.h>

/* Checks the caller's options, and fills in max_tokens and eos_ids, which stay borrowed. `vocab` is
 * the grammar's, or NULL without one. `max_tokens` stands in for 0, unless it is 0 too. */
tks_status tks_beam_options_read(tks_beam_options *own, const tks_beam_options *given,
                                 const tks_vocab *vocab, uint32_t max_tokens, tks_error *error);

/* `links` has the live beams of every step. */
tks_beam tks_beam_trace(const tks_beam_options *options, const tks_beam_link *links,
                        tks_hypothesis found, int32_t *tokens, size_t capacity);

#endif
