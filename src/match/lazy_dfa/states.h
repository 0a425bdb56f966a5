/* A lazy DFA's states and transitions.
 *
 * Configurations may have holes in their continuations, and lengths that were cut short. Where what
 * is missing could matter, a state is marked *unknown*, and so are all the states after it. */
#ifndef TKS_MATCH_LAZY_DFA_STATES_H
#define TKS_MATCH_LAZY_DFA_STATES_H

#include "match/lazy_dfa/lazy_dfa.h"

/* What else sets a state apart. These two hold only until the next code point. */
enum {
    TKS_STATE_MID_CHARACTER = 4, /* its configs have begun one, so they cannot end */
    TKS_STATE_PLAIN_ONLY = 8     /* the caller sees to the other terminals that start here */
};

/* Above those flags is the level of projection, which passes on to the next states. */
enum { TKS_LEVEL_SHIFT = 4 };

/* The transitions of the first `columns` classes follow; 0 until they are made. */
typedef struct tks_state_record {
    uint32_t cost;       /* the least of its configs' */
    uint32_t prediction; /* its record, or 0 until it is needed */
} tks_state_record;

/* The state of the configs that have been pushed, which it pops. */
tks_lazy_state tks_lazy_intern(tks_lazy *lazy, uint32_t flags);

/* It moves when a record is added. */
typedef struct tks_config_list {
    const tks_config *items;
    uint32_t count;
} tks_config_list;

/* A live state's own configs, and those of the plain lexemes that may begin after them. */
tks_config_list tks_lazy_configs(const tks_lazy *lazy, tks_lazy_state state);
tks_config_list tks_lazy_predicted(tks_lazy *lazy, tks_lazy_state state);

/* Pushes a config, as one that is over if its lexeme cannot go on. */
void tks_lazy_push(tks_lazy *lazy, tks_config config);

tks_lazy_state tks_lazy_make_transition(tks_lazy *lazy, tks_lazy_state state, uint32_t class_index);

/* From a live state. */
static inline tks_lazy_state tks_lazy_next(tks_lazy *lazy, tks_lazy_state state,
                                           uint32_t class_index) {
    const uint32_t *row =
        lazy->records.words + (state >> TKS_STATE_SHIFT) + TKS_WORDS_OF(tks_state_record);
    return class_index < lazy->columns && row[class_index]
               ? row[class_index]
               : tks_lazy_make_transition(lazy, state, class_index);
}

/* Of a live state. */
static inline uint32_t tks_lazy_cost(const tks_lazy *lazy, tks_lazy_state state) {
    return TKS_LAZY_RECORD(tks_state_record, lazy, state >> TKS_STATE_SHIFT)->cost;
}

#endif
