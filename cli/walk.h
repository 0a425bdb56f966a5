/* Random walks through a grammar's masks, from the start to EOS. */
#ifndef CLI_WALK_H
#define CLI_WALK_H

#include "job.h"
#include "phrases.h"

typedef struct walk_plan {
    tks_matcher *guide; /* offers the tokens */
    tks_matcher *judge; /* takes each one too, so that any finished text is valid for it */
    const phrase_list *phrases;
    size_t aim;         /* the number of choices from which the walk tries hard to finish */
    size_t max_choices; /* after which it counts as lost */
    size_t max_tokens;  /* EOS included */
} walk_plan;

typedef struct walker walker;

walker *walker_new(job *owner, uint64_t seed);
void walker_free(walker *self);

/* False if the walk did not finish. The text lasts until the next walk. */
bool walker_walk(walker *self, const walk_plan *plan, tks_bytes *text);

#endif
