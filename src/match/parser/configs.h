/* A *configuration* is one way to read the text under rules: a place in a plain lexeme, and the
 * continuation for what follows it. It is all that a *plain cursor* holds, without the frame.
 * Merging them keeps an ambiguous text from needing more and more. */
#ifndef TKS_MATCH_PARSER_CONFIGS_H
#define TKS_MATCH_PARSER_CONFIGS_H

#include "match/parser/earley.h"

/* It has no padding, and unused fields are 0. */
typedef struct tks_config {
    uint32_t record; /* 0 once its terminal is over */
    uint32_t state;
    uint32_t tag;            /* for its user to set; different tags never merge */
    uint32_t length, tokens; /* the code points and tokens so far, where the lexeme limits them */
    uint32_t continuation;
} tks_config;

/* Sorts the configs, unites the continuations of those at one place, and drops each one that
 * another with more room left can stand for. Returns how many are left. */
uint32_t tks_merge_configs(tks_cells *cells, const uint32_t *program, tks_config *configs,
                           uint32_t count);

#endif
