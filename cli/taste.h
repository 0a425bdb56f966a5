/* What stands in for a model: a taste for short, readable texts. It picks a sort of token first, so
 * that one closing quote can compete with a thousand words, and then a token of that sort. */
#ifndef CLI_TASTE_H
#define CLI_TASTE_H

#include <toksieve/toksieve.h>

/* What is known of the place where a token is chosen. */
typedef struct situation {
    tks_bytes text; /* so far */
    double urge;    /* to finish: 0 at first, and 1 at the length aimed for */
    bool free_text; /* nearly any character may come, as inside a string */
    bool acts[128]; /* in free text, the characters that are more than content */
} situation;

typedef struct taste taste;

taste *taste_new(const tks_vocab *vocab);
void taste_free(taste *self);

/* The mask allows at least one token. */
int32_t taste_choose(const taste *self, const uint32_t *mask, const situation *here,
                     uint64_t *random);

#endif
