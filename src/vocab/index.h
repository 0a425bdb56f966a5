/* What masks are made from: tries and bitsets over a vocabulary's text tokens, built once. */
#ifndef TKS_VOCAB_INDEX_H
#define TKS_VOCAB_INDEX_H

#include <toksieve/toksieve.h>

typedef struct tks_index tks_index;

/* Reads the vocabulary's pieces, roles and sizes. NULL when memory runs out. */
tks_index *tks_index_new(const tks_vocab *vocab);
void tks_index_free(tks_index *index);

#endif
