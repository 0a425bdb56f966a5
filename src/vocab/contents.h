/* What a source says about its tokens, before the caller's options apply. */
#ifndef TKS_VOCAB_CONTENTS_H
#define TKS_VOCAB_CONTENTS_H

#include "vocab/vocab.h"

typedef struct tks_vocab_contents {
    const tks_bytes *pieces;
    const uint8_t *roles; /* 0 or TKS_TOKEN_CONTROL for each piece; NULL if none is control */
    size_t count;
    const int32_t *eos_ids; /* the caller's take their place */
    size_t eos_count;
    bool drops_leading_space;
} tks_vocab_contents;

/* Lays `given`, which may be NULL, over the defaults, and checks what needs no vocabulary. */
tks_status tks_vocab_options_read(tks_vocab_options *options, const tks_vocab_options *given,
                                  tks_error *error);

/* `options` come from tks_vocab_options_read. */
tks_status tks_vocab_assemble(const tks_vocab_contents *contents, const tks_vocab_options *options,
                              tks_vocab **vocab, tks_error *error);

#endif
