/* The parser for grammars with rules: Earley's algorithm. This folder runs for each token.
 *
 * The machine runs the terminals, and knows nothing of rules. With each running terminal it holds a
 * *continuation*: a cell that says what may follow the terminal. When terminals end, the parser
 * gets their continuations, and answers with the next terminals and a continuation for each.
 *
 *   cells.h       continuations, and the calls that they return to, in the matcher's heap
 *   cell_table.h  keeps one copy of equal cells
 *   configs.c     merges the cursors of an ambiguous text
 *   parsing.h     joins the parser to the matcher's cursors
 *   rule_costs.h  what a token budget needs */
#ifndef TKS_MATCH_PARSER_EARLEY_H
#define TKS_MATCH_PARSER_EARLEY_H

#include "match/parser/cells.h"

/* Scratch space for parsing. It holds no position: that is all in the heap. */
typedef struct tks_earley tks_earley;

/* The tables and the heap outlive the parser. NULL when memory runs out. */
tks_earley *tks_earley_new(tks_cfg cfg, tks_heap *heap, uint32_t max_items);
void tks_earley_free(tks_earley *earley);

/* Its writer of cells, which also has its faults. After one, an advance expects nothing. */
tks_cells *tks_earley_cells(tks_earley *earley);

/* The continuation before any text. */
uint32_t tks_earley_start(tks_earley *earley);

typedef struct tks_expected {
    uint32_t terminal; /* by index */
    uint32_t continuation;
} tks_expected;

/* What may come next. The list is valid until the parser's next advance. */
typedef struct tks_prediction {
    const tks_expected *expected;
    uint32_t count;
    bool complete;      /* the text may end here */
    tks_starts unknown; /* what else might, for all that holes and open counters say */
} tks_prediction;

/* Parses on from terminals that all end at one place, and expects only the terminals that have
 * `start` among their tks_starts. The result does not depend on where the place is. */
tks_prediction tks_earley_advance(tks_earley *earley, const uint32_t *continuations, uint32_t count,
                                  uint32_t start);

/* ---- configs.c ---- */

/* A *configuration* is one way to read the text under rules: a place in a plain lexeme, and the
 * continuation for what follows it. It is all that a *plain cursor* holds, without the frame.
 * It has no padding, and unused fields are 0. */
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
