/* Masks for grammars with rules. This folder runs for each token.
 *
 * Running the parser for each of 128,000 tokens would be far too slow. So a grammar keeps a *lazy
 * DFA*, as regex engines do: its states are sets of configurations (parser/earley.h), and states
 * and transitions are made when a walk of the vocabulary first needs them. A state's mask is kept.
 *
 *   fill.c         the steps below, with more of the stack each time, until every token is decided
 *   projection.h   copies the matcher's configurations, without the far end of their stacks
 *   states.h       states and transitions
 *   mask.h         one walk of the vocabulary from a state
 *   word_groups.c  decides thousands of words of that walk at once
 *
 * This file has the DFA's memory. One matcher at a time uses a DFA, so nothing here locks. A fault
 * jumps out to tks_lazy_run, and the DFA is then thrown away. */
#ifndef TKS_MATCH_LAZY_DFA_LAZY_DFA_H
#define TKS_MATCH_LAZY_DFA_LAZY_DFA_H

#include "base/flat_map.h"
#include "match/cost_tables/cost_tables.h"
#include "match/lazy_dfa/classes.h"
#include "match/lazy_dfa/rank_sets.h"
#include "match/parser/earley.h"
#include <string.h>

/* The first word of a record's key. */
enum {
    TKS_LAZY_STATE = 1,
    TKS_LAZY_TRANSITION,
    TKS_LAZY_PREDICTION,
    TKS_LAZY_REACHES_NEEDED,
    TKS_LAZY_WORD_SUMMARY,
    TKS_LAZY_MASK
};

/* A state is its record's offset, shifted past these two bits. */
typedef uint32_t tks_lazy_state;
enum {
    TKS_STATE_LIVE = 1, /* it has configs */
    TKS_STATE_UNKNOWN = 2,
    TKS_STATE_SHIFT = 2,
    TKS_STATE_DEAD = 1 << TKS_STATE_SHIFT /* no configs, and no record */
};

/* The tags of configs whose length is only a stand-in for a lower one. */
enum { TKS_LENGTH_FAR_FROM_MAX = 1, TKS_LENGTH_FAR_FROM_MIN };

/* For a mask's limit on the cost after a token. */
#define TKS_NO_LIMIT UINT32_MAX

/* The DFA at a node of the heads' trie. */
typedef struct tks_head_place {
    tks_lazy_state state;
    uint32_t pending;
    uint32_t end; /* of the node's subtree */
} tks_head_place;

/* The latest long walk of all tokens. Where another state steps as its state does, as happens along
 * a marker in free text, that part of its result is copied. */
typedef struct tks_long_walk {
    tks_rank_sets found;
    tks_lazy_state state; /* 0 if there has been none */
    uint32_t limit, most_cost;
} tks_long_walk;

typedef struct tks_lazy {
    tks_grammar *grammar;
    const uint32_t *program;
    const tks_word_index *index;
    const tks_costs *costs; /* NULL for matchers without a token budget */
    tks_cfg cfg;
    tks_classes classes;
    uint32_t columns;

    tks_flat_map records;
    tks_flat_map projections; /* see projection.c */
    tks_heap heap;
    tks_earley *earley;
    tks_cells *cells; /* the parser's */
    tks_trie **tries; /* that masks refer to */
    uint32_t trie_count, trie_capacity;
    size_t trie_bytes;

    /* Scratch space. Each array is used as a stack, from its count up. */
    tks_config *configs;
    uint32_t *words;
    uint32_t config_count, config_capacity, word_count, word_capacity;

    /* For a walk. */
    tks_rank_sets found; /* empty between walks */
    tks_long_walk latest;

    uint64_t work;       /* since it was made, in comparisons */
    uint64_t most_work;  /* for this mask */
    size_t shared_bytes; /* that the grammar and the vocabulary count for it */
    tks_scope *scope;    /* of this mask, for its faults */

    tks_head_place path[]; /* of a walk, by depth */
} tks_lazy;

typedef void tks_lazy_body(tks_lazy *lazy, void *argument);

/* Runs `body` with one of the grammar's DFAs for these costs, maybe twice. */
tks_status tks_lazy_run(tks_grammar *grammar, const tks_costs *costs, tks_lazy_body *body,
                        void *argument, tks_error *error);

/* Charges for work, at a few nanoseconds each, and checks the limits on work and memory. */
void tks_lazy_spend(tks_lazy *lazy, uint64_t comparisons);

/* These make room, or fail. The records and the scratch arrays may move. */
uint32_t tks_lazy_add(tks_lazy *lazy, tks_flat_map *records, const uint32_t *key,
                      uint32_t key_words, size_t value_words);
uint32_t *tks_lazy_word_room(tks_lazy *lazy, size_t count);

/* After calls to the parser: fails on its faults, and says whether they must be made again because
 * the heap had to grow. */
bool tks_lazy_parse_again(tks_lazy *lazy);

#define TKS_WORDS_OF(object) ((uint32_t)(sizeof(object) / sizeof(uint32_t)))
#define TKS_LAZY_RECORD(type, lazy, offset) ((type *)((lazy)->records.words + (offset)))

/* 0 without a token budget. */
static inline uint32_t tks_lazy_config_cost(const tks_lazy *lazy, tks_config config) {
    if (!lazy->costs)
        return 0;
    uint64_t own = config.record
                       ? tks_lexeme_cost(lazy->costs, config.record, config.state, config.length)
                       : 0;
    return tks_saturate(own + tks_cell_cost(lazy->heap.words + config.continuation));
}

static inline const tks_lexeme_record *tks_lazy_lexeme(const tks_lazy *lazy, uint32_t record) {
    return TKS_RECORD(tks_lexeme_record, lazy->program, record);
}

static inline const tks_dfa *tks_lazy_automaton(const tks_lazy *lazy, uint32_t record) {
    return lazy->grammar->dfas[tks_lazy_lexeme(lazy, record)->automaton];
}

#endif
