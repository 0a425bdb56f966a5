/* Memory while a vocabulary is made. Scratch comes from the scope, and what stays is listed in the
 * vocabulary, which frees it in one loop. Running out of memory leaves the scope. */
#ifndef TKS_VOCAB_BUILDER_H
#define TKS_VOCAB_BUILDER_H

#include "base/memory.h"
#include "base/scope.h"
#include "vocab/tokens.h"

typedef struct tks_vocab_builder {
    tks_scope *scope;
    tks_vocab *vocab;
    uint64_t last_serial; /* of the tries so far */
} tks_vocab_builder;

/* Gives the vocabulary a block from the heap, or fails if that is NULL. */
static inline void *tks_vocab_keep(tks_vocab_builder *builder, void *block) {
    tks_vocab *vocab = builder->vocab;
    if (!block || !tks_grow_array(&vocab->blocks, &vocab->block_capacity, vocab->block_count + 1,
                                  sizeof block)) {
        tks_free(block);
        tks_fail_no_memory(builder->scope);
    }
    return vocab->blocks[vocab->block_count++] = block;
}

/* Zeroed memory that lasts as long as the vocabulary. */
static inline void *tks_vocab_alloc(tks_vocab_builder *builder, size_t count, size_t size) {
    return tks_vocab_keep(builder, tks_calloc(count ? count : 1, size));
}

#endif
