/* The parser's tables: records of words in the program, which name each other by offset.
 *
 * A *goal* is a rule that is called after some text. All that a call of it predicts is worked out
 * here, so the parser keeps one cell for the call, and none for the rules that start with it. */
#ifndef TKS_CFG_TABLES_H
#define TKS_CFG_TABLES_H

#include "base/portable.h"

typedef struct tks_cfg_tables {
    uint32_t start; /* a state */
    uint32_t state_count, rule_count, terminal_count;
    uint32_t states, goals, moves; /* offsets of arrays */
    uint32_t terminals;            /* of the array of their records */
} tks_cfg_tables;

/* Over a terminal or a rule, by index, to a state. */
typedef struct tks_cfg_move {
    uint32_t symbol, target;
} tks_cfg_move;

typedef struct tks_cfg_state {
    uint32_t scans, calls, jumps, end; /* three runs of moves */
    uint32_t ends;                     /* from 1, the rule that ends here; then it has no moves */
} tks_cfg_state;

/* One for each rule; both runs are empty if it is no goal. */
typedef struct tks_cfg_goal {
    uint32_t scans;   /* moves over the terminals that can start it */
    uint32_t corners; /* moves over the rules that can start it, sorted by rule */
    uint32_t end;
} tks_cfg_goal;

#endif
