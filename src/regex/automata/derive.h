/* From an expression to its automaton. */
#ifndef TKS_REGEX_AUTOMATA_DERIVE_H
#define TKS_REGEX_AUTOMATA_DERIVE_H

#include "regex/automata/table.h"
#include "regex/expr/store.h"

/* Intersections, complements and lookarounds inside one another. */
#define TKS_REGEX_MAX_LOGIC_DEPTH 100

/* With every count spelled out in states. Fails with TKS_ERROR_LIMIT past `max_states`. */
const tks_dfa *tks_expr_dfa(tks_exprs *exprs, tks_expr expr, uint32_t max_states);

/* Accepts just these texts, which are valid UTF-8. */
const tks_dfa *tks_dfa_of_texts(tks_scope *scope, const tks_bytes *texts, size_t count);

/* ---- For other builders of automata. No other may run while one has a deriver. ---- */

typedef struct tks_deriver tks_deriver;

/* For the expressions inside `root`, and their derivatives. */
tks_deriver *tks_deriver_new(tks_exprs *exprs, tks_expr root, tks_dfa_alphabet *alphabet);

/* The expression's derivative by each class, after a text that left this history. */
const tks_expr *tks_derive(tks_deriver *self, tks_expr expr, tks_expr history);

/* The same for an expression whose lookaheads see past its end. `row` needs a spare item. Returns
 * what the text after it must match if it ends here, which is TKS_NOTHING if it cannot. */
tks_expr tks_derive_open(tks_deriver *self, tks_expr expr, tks_expr history, tks_expr *row);

/* The history after one more character of that class. */
tks_expr tks_derive_history(tks_deriver *self, tks_expr history, uint32_t class_id);

/* ---- alphabet.c ---- */

/* The classes of code points that an expression cannot tell apart. */
typedef struct tks_expr_classes {
    tks_dfa_alphabet alphabet;
    uint32_t surrogates; /* their class, which holds nothing else */
    /* For each set of characters, from its node's `class_list` on: a count, then its classes. */
    const uint32_t *lists;
} tks_expr_classes;

tks_expr_classes tks_expr_classify(tks_exprs *exprs, tks_expr root);

#endif
