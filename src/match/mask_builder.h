/* A mask that is being filled. It is cleared only when it must be: most masks that allow much start
 * as a copy of another. */
#ifndef TKS_MATCH_MASK_BUILDER_H
#define TKS_MATCH_MASK_BUILDER_H

#include "base/bits.h"
#include <string.h>

typedef struct tks_mask_builder {
    uint32_t *mask;
    uint32_t words;
    bool written; /* else `mask` holds garbage, which stands for zeros */
    /* The last mask that was added whole, which the cursors of an ambiguous text often add again.
     * Set it to NULL when that mask changes or is freed, or when bits are cleared. */
    const uint32_t *last_added;
} tks_mask_builder;

static inline uint32_t *tks_mask_bits(tks_mask_builder *builder) {
    if (!builder->written)
        memset(builder->mask, 0, builder->words * sizeof *builder->mask);
    builder->written = true;
    return builder->mask;
}

/* Allows the tokens that are in both masks, which may be the same one. */
static inline void tks_mask_add(tks_mask_builder *builder, const uint32_t *restrict first,
                                const uint32_t *restrict second) {
    uint32_t *restrict mask = builder->mask;
    size_t words = builder->words;
    if (first == builder->last_added)
        return;
    if (first == second)
        builder->last_added = first;
    if (builder->written) {
        for (size_t word = 0; word < words; word++)
            mask[word] |= first[word] & second[word];
    } else if (first == second) {
        memcpy(mask, first, words * sizeof *mask);
    } else {
        for (size_t word = 0; word < words; word++)
            mask[word] = first[word] & second[word];
    }
    builder->written = true;
}

/* Allows tokens that are kept as a mask if `dense`, and else as a list of `count`. */
static inline void tks_mask_add_tokens(tks_mask_builder *builder, const uint32_t *tokens,
                                       uint32_t count, bool dense) {
    if (dense)
        tks_mask_add(builder, tokens, tokens);
    else if (count)
        for (uint32_t i = 0, *mask = tks_mask_bits(builder); i < count; i++)
            tks_bit_set(mask, tokens[i]);
}

#endif
