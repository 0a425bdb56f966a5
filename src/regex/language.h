/* Regular languages with their length bounds kept outside the automaton, and their algebra.
 * Results live in the scope's arena. Every automaton is minimal and numbered canonically, so equal
 * languages have equal bytes. */
#ifndef TKS_REGEX_LANGUAGE_H
#define TKS_REGEX_LANGUAGE_H

#include "regex/automata/table.h"

/* As `max_states`: only the scope's limit counts. Past it, building fails with TKS_ERROR_LIMIT. */
#define TKS_ANY_STATES UINT32_MAX

/* The texts that `dfa` accepts and that have this many code points. */
typedef struct tks_language {
    const tks_dfa *dfa;
    uint32_t min_length, max_length; /* TKS_UNBOUNDED for no maximum */
} tks_language;

tks_dfa_alphabet tks_alphabet_of(const tks_dfa *dfa);

/* The classes that both respect, numbered by their first code points. */
tks_dfa_alphabet tks_shared_alphabet(tks_scope *scope, tks_dfa_alphabet a, tks_dfa_alphabet b);

const tks_dfa *tks_dfa_any(tks_scope *scope);
const tks_dfa *tks_dfa_intersect(tks_scope *scope, const tks_dfa *a, const tks_dfa *b);
const tks_dfa *tks_dfa_complement(tks_scope *scope, const tks_dfa *dfa);

/* The texts that the automaton accepts once `end`, which is valid UTF-8, is added to them. */
const tks_dfa *tks_dfa_before(tks_scope *scope, const tks_dfa *dfa, tks_bytes end);

/* `text` is valid UTF-8. */
bool tks_language_contains(tks_language language, tks_bytes text);

/* A matcher judges a state reached after n code points live when
 *     n + shortest <= max_length  and  n + longest >= min_length.
 * That is exact unless the automaton skips lengths and the window is narrow enough to fall
 * between them. */
static inline bool tks_language_is_exact(tks_language language) {
    return language.min_length == 0 || (language.dfa->flags & TKS_DFA_GAPLESS) ||
           language.max_length - language.min_length >= language.dfa->state_count;
}

/* Whether an exact language has no text. */
bool tks_language_is_empty(tks_language language);

/* The automaton's texts of at least `min_length` code points: an exact form of an inexact language.
 * Fails with TKS_ERROR_LIMIT past `max_states`. */
const tks_dfa *tks_dfa_at_least(tks_scope *scope, const tks_dfa *dfa, uint32_t min_length,
                                uint32_t max_states);

#endif
