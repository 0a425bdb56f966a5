/* Anchors, word boundaries and lookarounds. Each is a test of all the text before a
 * place, or of all the text after it. */
#ifndef TKS_REGEX_EXPR_ASSERTION_H
#define TKS_REGEX_EXPR_ASSERTION_H

#include "regex/expr/store.h"

/* Distinct lookbehinds in one pattern, anchors and word boundaries included. */
#define TKS_REGEX_MAX_LOOKBEHINDS 64

/* A `side` is TKS_EXPR_BEHIND or TKS_EXPR_AHEAD. This is `^` or `$`, of the whole text if
 * `line_break` is TKS_NOTHING. */
tks_expr tks_assert_edge(tks_exprs *exprs, tks_expr_kind side, tks_expr line_break);

/* A lookbehind's body must not look ahead. */
tks_expr tks_assert_lookaround(tks_exprs *exprs, tks_expr_kind side, tks_expr body, bool negative);

tks_expr tks_assert_boundary(tks_exprs *exprs, tks_expr word_char, bool negative);

/* A *history* lists each of an expression's lookbehinds, with what is left of it to match after the
 * text so far. This is the history before any text. */
tks_expr tks_expr_history(tks_exprs *exprs, tks_expr expr);

/* The whole texts that a parsed pattern matches, or with `search` is found in. Its assertions then
 * see only those texts, whatever it is joined to. */
tks_expr tks_expr_isolate(tks_exprs *exprs, tks_expr pattern, bool search);

/* The first step of isolating: the pattern without the anchors at its edges. */
tks_expr tks_expr_unanchored(tks_exprs *exprs, tks_expr pattern, bool search);

#endif
