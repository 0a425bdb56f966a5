/* What it costs to finish a text, in tokens: an upper bound that some next token always lowers.
 *
 * For JSON and regexes it counts bytes, each of which is a token of its own. Inside a lexeme every
 * code point has one price: the bytes of the dearest kind that its automaton tells apart. */
#ifndef TKS_MATCH_COSTS_H
#define TKS_MATCH_COSTS_H

#include "grammar/grammar.h"
#include "machine/machine.h"

/* No budget is this large. Costs from here up are alike. */
#define TKS_NEVER ((uint64_t)UINT32_MAX)

typedef struct tks_costs {
    uint32_t depths; /* a stack machine's table covers this many */
    uint32_t drop;   /* the most that one token lowers a stack deeper than that */
    /* For a stack machine, the cost at each depth. Otherwise by a record's offset: a value's least
     * cost; a lexeme's price, and in the next word the cost of a new text of it; an array's cost
     * of a new item, if they must differ. */
    uint32_t of[];
} tks_costs;

/* The grammar's costs, made on the first call. Refuses a grammar that has no such bound. */
tks_status tks_costs_of(const tks_grammar *grammar, const tks_costs **costs, tks_error *error);

static inline uint32_t tks_capped_cost(uint64_t cost) {
    return (uint32_t)(cost < TKS_NEVER ? cost : TKS_NEVER);
}

static inline uint64_t tks_cheaper(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* The bytes of a code point in a lexeme. */
uint32_t tks_spelled_length(const tks_lexeme_record *lexeme, uint32_t code_point);

/* The code points that surely finish a live lexeme, if it need not avoid any text. */
uint32_t tks_steps_to_finish(const tks_lexeme_record *lexeme, const tks_dfa *dfa, uint32_t state,
                             uint32_t length);

/* The bytes of the fixed whitespace at this offset, if any. */
uint32_t tks_pad_length(const uint32_t *program, uint32_t pad);

/* The members or items that a container still needs, each with a comma before it. An object's
 * frame has its bits after it. */
uint64_t tks_missing_cost(const tks_costs *costs, const uint32_t *program, const tks_frame *frame);

#endif
