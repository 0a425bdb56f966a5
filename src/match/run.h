/* Finding the characters that a lexeme's state takes freely. Tokens made of those alone need no
 * walk: the vocabulary's bitsets give them all at once. */
#ifndef TKS_MATCH_RUN_H
#define TKS_MATCH_RUN_H

#include "base/scope.h"
#include "regex/dfa.h"
#include "vocab/index.h"

/* Every text of at most `length` code points is live if it starts with one of `firsts` and goes on
 * with `symbols`. The first is apart because tokens are often a space or a mark, then a word. */
typedef struct tks_run {
    tks_symbols firsts, symbols;
    uint32_t length;      /* TKS_UNBOUNDED for any; 0 if there is no run worth using */
    tks_symbols anywhere; /* the symbols that some state of the automaton takes */
    uint32_t most_shortest, least_longest; /* over the states that those texts end in */
} tks_run;

/* With `after_space`, the run is for tokens whose first code point, a space, led to `state`, and
 * its firsts do not count. */
tks_run tks_run_find(tks_scope *scope, const tks_dfa *dfa, uint32_t state, bool quoted,
                     bool after_space);

#endif
