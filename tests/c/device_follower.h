/* A device row that follows texts. Before each token, its mask must be that of a matcher. */
#ifndef TKS_TESTS_DEVICE_FOLLOWER_H
#define TKS_TESTS_DEVICE_FOLLOWER_H

#include "device_rig.h"

/* A number for each mask or grammar. */
typedef struct figures {
    uint32_t *items;
    size_t count;
} figures;

void figures_add(figures *list, size_t figure);
uint32_t figures_mean(figures list);
uint32_t figures_percentile(figures list, uint32_t percent); /* which sorts them */

typedef struct follower {
    rig rig;
    const tks_vocab *vocab;
    uint32_t *mask, *expected, *device_mask;
    int32_t *device_token;

    /* For the next texts: */
    uint32_t max_tokens;
    uint32_t shortens, strays; /* one token in so many is not the longest, or is any allowed one */

    /* So far: */
    figures steps;   /* on the shim's longest path through `advance` */
    size_t walks;    /* the masks that were neither kept nor cached */
    size_t narrowed; /* texts, by max_tokens */
} follower;

follower follower_open(const tks_vocab *vocab, size_t mask_cache_bytes);
void follower_close(follower *f);

/* Starts the row, and says whether its grammar is resident. */
bool follower_start(follower *f, const tks_grammar *grammar);

/* Follows the text from the row's start, as far as it is allowed. With `max_tokens` or `strays`,
 * random tokens go on from there. `name` is for a failure's message. */
void follower_read(follower *f, const tks_grammar *grammar, tks_bytes text, tks_bytes name);

/* In percent: the masks so far that took a walk. */
uint32_t follower_misses(const follower *f);

/* Every byte, then pieces of the texts, up to `count` tokens. Token 0 is EOS. Up to `controls` of
 * the texts' tags, such as <think>, are control tokens too. */
tks_vocab *follower_vocab(const tks_bytes *texts, size_t text_count, size_t count, size_t controls,
                          tks_leading_space leading_space);

#endif
