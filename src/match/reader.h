/* Reading tokens and texts on the CPU: machine/read.h, with the parser and the limits. */
#ifndef TKS_MATCH_READER_H
#define TKS_MATCH_READER_H

#include "machine/read.h"
#include "match/reader_memory.h"

/* What a token budget does to a position's mask. It is worked out when first needed. */
enum {
    TKS_BUDGET_UNKNOWN,
    TKS_BUDGET_AMPLE,  /* nothing, and no token needs a check */
    TKS_BUDGET_NEAR,   /* tokens need checks, and may all pass them */
    TKS_BUDGET_ENOUGH, /* they all pass */
    TKS_BUDGET_NARROWS
};

/* Where a position's cursors are, and what else holds there. */
typedef struct tks_position {
    uint32_t first, count;
    uint32_t tokens; /* accepted so far */
    bool complete, terminated;
    bool forced;    /* a token before it came from a mask that the budget narrowed */
    uint8_t budget; /* one of the above */
} tks_position;

static inline bool tks_position_is_live(tks_position position) {
    return position.count || position.terminated;
}

/* False when memory runs out. Either way, tks_reader_release cleans up. */
bool tks_reader_init(tks_reader *reader, const tks_grammar *grammar);
void tks_reader_release(tks_reader *reader);

/* Each of these pushes a position's cursors on the stack, and returns it with their new place. */
tks_position tks_reader_start(tks_reader *reader);
tks_position tks_reader_load(tks_reader *reader, const tks_cursor *cursors, tks_position position);

/* Moves the position at the top of the stack over bytes, and returns how many fit. */
size_t tks_reader_read(tks_reader *reader, tks_position *position, tks_bytes text);

/* Pushes the position after `token`, other than by its being EOS. Unless `is_text`, the grammar
 * must name it. */
tks_position tks_reader_read_token(tks_reader *reader, const tks_cursor *cursors, tks_position from,
                                   uint32_t token, bool is_text);

/* Pushes what the cursors become after the `index`th marker token, and returns that token. */
uint32_t tks_reader_read_marker(tks_reader *reader, const tks_cursor *cursors, uint32_t count,
                                uint32_t index);

/* Merges the cursors from `first` up, and overwrites their entries. If that is too much work, they
 * are dropped. */
void tks_reader_merge(tks_reader *reader, uint32_t first);

#endif
