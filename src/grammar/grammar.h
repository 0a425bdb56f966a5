/* A compiled grammar: one block, with its program and references to its automata. */
#ifndef TKS_GRAMMAR_GRAMMAR_H
#define TKS_GRAMMAR_GRAMMAR_H

#include "grammar/automaton.h"

/* Those of a grammar's options that its matchers keep to. */
typedef struct tks_matcher_limits {
    int64_t step_work;
    size_t memory, slice_memory;
    uint32_t stacks, earley_items;
} tks_matcher_limits;

/* The start of something that a later layer keeps with a grammar. */
typedef struct tks_attachment {
    void (*free)(struct tks_attachment *attachment);
} tks_attachment;

struct tks_grammar {
    atomic_size_t references;
    tks_vocab *vocab;
    const uint32_t *program;
    tks_automaton **automata;
    const tks_dfa **dfas; /* each automaton's */
    const char **drops, **warnings;
    uint32_t program_words, automaton_count, drop_count, warning_count;
    uint32_t root;   /* the one terminal, or 0 if the grammar has rules */
    uint32_t rules;  /* the Earley parser's tables, or 0 */
    uint32_t values; /* a list of the value records, which ends in 0 */
    uint32_t marker_tokens, marker_token_count; /* the control tokens that marks may spell */
    uint32_t features;                          /* see program.h */
    tks_matcher_limits limits;
    atomic_size_t slice_bytes; /* of its lazy DFAs, and that its matchers gave to its automata */
    size_t bytes;              /* of this block */
    _Atomic(struct tks_costs *) costs;   /* one block, made when a token budget first needs it */
    _Atomic(tks_attachment *) lazy_pool; /* see match/lazy_dfa/lazy_dfa.c */
};

/* Takes a reference, which tks_grammar_free gives back. */
tks_grammar *tks_grammar_retain(const tks_grammar *grammar);

/* TKS_ERROR_UNSUPPORTED, with the feature's name, if the grammar has one outside `supported`. */
tks_status tks_grammar_check_features(const tks_grammar *grammar, uint32_t supported,
                                      tks_error *error);

#endif
