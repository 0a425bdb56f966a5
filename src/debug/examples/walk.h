/* Random walks through a grammar's masks, from the start to EOS. */
#ifndef TKS_DEBUG_EXAMPLES_WALK_H
#define TKS_DEBUG_EXAMPLES_WALK_H

#include "debug/public_calls.h"

/* SplitMix64, which is the same on every machine. */
static inline uint64_t tks_random_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* From 0 up to 1. */
static inline double tks_random_share(uint64_t *state) {
    return (double)(tks_random_bits(state) >> 11) * 0x1p-53;
}

typedef struct tks_walk_plan {
    const tks_bytes_vec *literals;
    size_t aim;         /* the number of choices from which the walk tries hard to finish */
    size_t max_choices; /* after which it counts as lost */
    size_t max_tokens;  /* EOS included */
} tks_walk_plan;

typedef struct tks_random_walk {
    tks_scope *scope;
    const tks_vocab *vocab;
    uint64_t random;
    const struct tks_token_traits *traits; /* by token */
    uint32_t *mask;
    tks_matcher *proposer;  /* offers the tokens */
    tks_matcher *validator; /* takes each one too, so that any finished text is valid for it */
    tks_walk_plan plan;
    tks_text text;
    size_t tokens;
    size_t choices; /* steps at which the grammar forced nothing */

    /* What is known of the place where the next token is chosen: */
    double urgency;      /* to finish: 0 at first, and 1 at the length aimed for */
    bool free_text;      /* nearly any character may come, as inside a string */
    bool is_syntax[128]; /* in free text, the characters that change the state */
} tks_random_walk;

/* False if the walk did not finish. Its text lasts until the next walk. */
bool tks_random_walk_run(tks_random_walk *self, tks_walk_plan plan);

/* ---- token_weights.c ---- */

const struct tks_token_traits *tks_token_traits_of(tks_scope *scope, const tks_vocab *vocab);

/* The walk's mask allows at least one token. */
int32_t tks_choose_token(tks_random_walk *walk);

/* ---- source_literals.c ---- */

/* Adds a copy, unless the list has it already or is full. */
void tks_literals_add(tks_scope *scope, tks_bytes_vec *list, tks_bytes text);

/* Each adds what a source has between double quotes, between a regex's operators, or as a
 * JSON Schema's regexes. */
void tks_literals_add_quoted(tks_scope *scope, tks_bytes_vec *list, tks_bytes source);
void tks_literals_add_of_regex(tks_scope *scope, tks_bytes_vec *list, tks_bytes regex);
void tks_literals_add_patterns(tks_scope *scope, tks_bytes_vec *list, tks_bytes schema);

#endif
