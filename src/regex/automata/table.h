/* The transition table of an automaton under construction, which may have dead and equal states and
 * equal classes. tks_table_finish makes a DFA of it. */
#ifndef TKS_REGEX_AUTOMATA_TABLE_H
#define TKS_REGEX_AUTOMATA_TABLE_H

#include "base/map.h"
#include "regex/dfa.h"

#define TKS_TOO_MANY_STATES " needs more automaton states than the limit max_states"

/* The class of each code point, in the form that a tks_dfa has. */
typedef struct tks_dfa_alphabet {
    const uint8_t *ascii_class;
    const uint32_t *range_first, *range_class;
    uint32_t range_count, class_count;
} tks_dfa_alphabet;

/* State 0 is dead and the start is 1. Every other state is reached from the start, and surrogates
 * lead to 0. */
typedef struct tks_table {
    tks_scope *scope;
    tks_dfa_alphabet alphabet;
    tks_words next;
    TKS_VEC(bool) accepts;
    uint32_t max_states;
    const char *too_large; /* the message for growing past max_states */
    tks_map states_by_key;
    TKS_VEC(const void *) keys;
    uint32_t last_found; /* by its key */
} tks_table;

/* Has only the dead state. */
tks_table tks_table_new(tks_scope *scope, tks_dfa_alphabet alphabet, uint32_t max_states,
                        const char *too_large);

/* A state that does not accept and leads to 0. Adding one moves the rows. */
uint32_t tks_table_add_state(tks_table *table);

static inline uint32_t tks_table_state_count(const tks_table *table) {
    return table->accepts.count;
}

/* For work that is cheap while a table fits in the processor's cache. */
static inline void tks_table_spend_if_large(const tks_table *table, uint64_t steps) {
    tks_spend(table->scope, tks_table_state_count(table) > 4096 ? steps : 0);
}

static inline uint32_t *tks_table_row(const tks_table *table, uint32_t state) {
    return table->next.items + (size_t)state * table->alphabet.class_count;
}

/* For builders that describe each state by some bytes, and add states in no other way: the state
 * with this key, which is added if it is new. */
uint32_t tks_table_state_for(tks_table *table, const void *key, size_t bytes);

static inline const void *tks_table_key(const tks_table *table, uint32_t state) {
    return table->keys.items[state - 1];
}

/* Adds the step to the state with this key. Neighbouring classes mostly lead to the same one. */
static inline void tks_table_link(tks_table *table, uint32_t state, uint32_t class_id,
                                  const void *key, size_t bytes) {
    enum { STEPS_PER_LOOKUP = 6 };
    if (memcmp(key, tks_table_key(table, table->last_found), bytes) != 0) {
        tks_table_spend_if_large(table, STEPS_PER_LOOKUP);
        tks_table_state_for(table, key, bytes);
    }
    tks_table_row(table, state)[class_id] = table->last_found;
}

/* ---- minimize.c and pack.c ---- */

/* Arrays by state. Lengths are as in tks_dfa. */
typedef struct tks_state_facts {
    uint32_t *shortest, *longest;
    uint32_t *block; /* the same for equal states, and 0 for dead ones */
    uint32_t block_count;
    uint32_t *order; /* the live states, nearest to an end first */
    uint32_t live_count;
} tks_state_facts;

tks_state_facts tks_table_analyze(const tks_table *table);

/* Finds only `shortest` and `order`. */
tks_state_facts tks_table_distances(const tks_table *table);

/* The minimal automaton, numbered canonically. */
const tks_dfa *tks_table_finish(const tks_table *table);

#endif
