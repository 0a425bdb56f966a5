/* Fragments: regexes that Lark joins into one terminal. Parsed with TKS_REGEX_FRAGMENT, a regex is
 * not isolated, so its lookarounds and lazy repeats can see the fragments beside it. */
#ifndef TKS_REGEX_PARSE_FRAGMENT_H
#define TKS_REGEX_PARSE_FRAGMENT_H

#include "regex/regex.h"

tks_expr tks_fragment_lazy_repeat(tks_exprs *exprs, tks_expr body, uint32_t min, uint32_t max);

/* Whether it has a lookaround or a lazy repeat. Without one, it is an ordinary expression. */
bool tks_fragment_needs_context(const tks_exprs *exprs, tks_expr fragment);

/* Whether a lookaround can see the text beside the joined fragments. */
bool tks_fragments_look_outside(tks_exprs *exprs, tks_expr joined);

/* How many code points before its start an expression can see, or TKS_UNBOUNDED. */
uint32_t tks_expr_lookbehind_length(tks_exprs *exprs, tks_expr expr);

/* The joined fragments as an ordinary expression, not yet isolated. A lazy repeat stops where the
 * rest first matches. One that needs nothing after it is an ordinary repeat. */
tks_expr tks_fragments_finish(tks_exprs *exprs, tks_expr joined);

/* Fails if a terminal's tree is too deep to recurse over. */
static inline TKS_ALWAYS_INLINE void tks_check_terminal_depth(tks_scope *scope, uint32_t depth) {
    /* Lowering makes terminals of this depth out of grammars that are flat. */
    enum { OWN_LEVELS = 64 };
    if (!tks_may_nest(scope, depth) && depth > OWN_LEVELS)
        tks_fail(scope, TKS_ERROR_LIMIT, "a terminal nests" TKS_TOO_DEEP(scope));
}

#endif
