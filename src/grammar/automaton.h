/* Automata, shared by content among all the grammars of a vocabulary, with the slices of the
 * vocabulary that masks have needed from them so far. */
#ifndef TKS_GRAMMAR_AUTOMATON_H
#define TKS_GRAMMAR_AUTOMATON_H

#include "grammar/program.h"
#include "regex/language.h"
#include "vocab/vocab.h"
#include <string.h>

#define TKS_ANY_LENGTH ((tks_window){0, TKS_UNBOUNDED})

static inline bool tks_is_any_length(tks_window window) {
    return !window.least && window.most == TKS_UNBOUNDED;
}

/* All that a slice depends on, beside its automaton. It has no padding. */
typedef struct tks_slice_key {
    uint64_t trie; /* its serial */
    uint32_t node;
    uint32_t state, pending;
    uint16_t quoted;
    uint8_t bounded;   /* the lexeme has length bounds */
    uint8_t crossings; /* it has no tokens: see tks_crossing in match/slice/slice.h */
    /* Unless this is TKS_ANY_LENGTH, only the inside tokens that fit it are kept, and no tails. */
    tks_window window;
    uint32_t follow[TKS_BYTE_SET_WORDS];
} tks_slice_key;

/* The part of a key that a lexeme decides. A token budget may refuse a token inside the lexeme and
 * allow it for what follows, as a length bound may. */
static inline tks_slice_key tks_slice_key_of(const tks_lexeme_record *lexeme, bool has_budget) {
    bool quoted = lexeme->flags & TKS_LEXEME_QUOTED;
    bool bounded = lexeme->min_length || lexeme->max_length != TKS_UNBOUNDED || has_budget;
    tks_slice_key key = {.window = TKS_ANY_LENGTH, .quoted = quoted, .bounded = bounded && !quoted};
    memcpy(key.follow, lexeme->follow, sizeof key.follow);
    return key;
}

/* A *slice* sorts the tokens below a trie node for one state of an automaton: those that stay
 * *inside* the lexeme, and the *tails* of those that pass its end. It does not depend on the
 * lexeme's length so far, or on what is around it. Lengths are in code points from that node, and
 * count an unfinished one. */
typedef struct tks_slice {
    struct tks_slice *next;
    tks_slice_key key;

    /* The tokens that stay inside the lexeme: a mask if `dense`, else a list. */
    const uint32_t *inside;
    uint32_t inside_count;
    bool dense;
    tks_slice_lengths lengths;

    /* The tokens that pass the lexeme's end, keyed by what comes after it. NULL if none do. */
    tks_trie *tails;
    bool owns_tails;                    /* else they are the vocabulary's */
    bool has_unusual_escapes;           /* a tail has the lead `\`, and `\u` or `\/` in its token */
    uint32_t leads[TKS_BYTE_SET_WORDS]; /* the first bytes of the tails' tokens */
    uint32_t work;                      /* the steps that making it took */
    size_t bytes;
} tks_slice;

typedef struct tks_automaton {
    atomic_size_t references;
    const tks_dfa *dfa;
    uint64_t cache_key[2];
    atomic_size_t slice_bytes; /* its top bit is set while the automaton is in the cache */
    /* The vocabulary's counter, charged for the slices once this automaton is out of the cache. */
    atomic_size_t *evicted_bytes;
    _Atomic(struct tks_state_costs *) costs[2]; /* for token budgets: plain, and quoted */
    uint32_t bucket_mask;
    _Atomic(tks_slice *) buckets[]; /* chains that only grow, so readers need no lock */
} tks_automaton;

/* The vocabulary's automaton with this content. The scope holds a reference to it. */
tks_automaton *tks_automaton_for(tks_scope *scope, const tks_vocab *vocab, const tks_dfa *dfa);
void tks_automaton_retain(void *automaton);
void tks_automaton_release(void *object);

const tks_slice *tks_automaton_find(tks_automaton *automaton, const tks_slice_key *key);

/* Counts memory that the automaton has come to hold. */
void tks_automaton_charge(tks_automaton *automaton, const tks_vocab *vocab, size_t bytes);

/* Hands over a slice, unless the automaton has had its share of the cache. */
bool tks_automaton_keep(tks_automaton *automaton, const tks_vocab *vocab, tks_slice *slice);
void tks_slice_free(tks_slice *slice);

#endif
