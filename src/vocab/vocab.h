/* A vocabulary: a model's tokens, the indexes that masks are made from, and the cache that its
 * grammars share. It is made in three stages:
 *
 *   files/    reads a tokenizer's files into a list of tokens; start at load.c
 *   vocab.c   checks that list, and copies each token's bytes and role (tokens.h)
 *   index/    builds tries and bitsets over the tokens; start at index.h */
#ifndef TKS_VOCAB_VOCAB_H
#define TKS_VOCAB_VOCAB_H

#include "vocab/index/index.h"
#include "vocab/tokens.h"

/* Lays `given`, which may be NULL, over the defaults, and checks what needs no vocabulary. */
tks_status tks_vocab_options_read(tks_vocab_options *options, const tks_vocab_options *given,
                                  tks_error *error);

/* Takes a reference, which tks_vocab_free gives back. */
tks_vocab *tks_vocab_retain(const tks_vocab *vocab);

#endif
