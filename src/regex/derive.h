/* From an expression to its automaton. */
#ifndef TKS_REGEX_DERIVE_H
#define TKS_REGEX_DERIVE_H

#include "regex/expr.h"

/* Intersections, complements and lookarounds inside one another. */
#define TKS_REGEX_MAX_LOGIC_DEPTH 100

/* With every count spelled out in states. Fails with TKS_ERROR_LIMIT past `max_states`. */
const tks_dfa *tks_expr_dfa(tks_exprs *exprs, tks_expr expr, uint32_t max_states);

#endif
