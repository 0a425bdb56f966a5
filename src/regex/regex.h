/* Regular languages over code points: from a pattern, a format or a range of numbers to a minimal
 * DFA (dfa.h) with bounds on the text's length (language.h). A pattern goes through three stages:
 *
 *   parse/     reads its text into an expression
 *   expr/      stores expressions, each only once, and simplifies them as they are made
 *   automata/  turns an expression into a DFA:
 *                lengths.c   trades long counts, as in x{1,500}, for length bounds
 *                alphabet.c  groups the code points that the expression treats alike into classes
 *                derive.c    finds the states. Each is a *derivative*: what is left to match.
 *                minimize.c  merges equal states, and pack.c writes the result as one block
 *
 * format.c is a table of patterns, number.c builds its states directly, and language.c combines
 * finished DFAs. Everything lives in a scope's arena, and an error leaves the scope. */
#ifndef TKS_REGEX_REGEX_H
#define TKS_REGEX_REGEX_H

#include "regex/expr/charset.h"
#include "regex/language.h"

/* The largest count of a repeat. */
#define TKS_REGEX_MAX_COUNT 2147483647

enum {
    TKS_REGEX_SEARCH = 1, /* the pattern may match anywhere in the text, as in JSON Schema */
    TKS_REGEX_IGNORE_CASE = 2,
    TKS_REGEX_DOT_ALL = 4,
    TKS_REGEX_MULTILINE = 8,
    TKS_REGEX_VERBOSE = 16,
    TKS_REGEX_LARK = 32,     /* where Python and Rust differ from ECMA-262, it is read as they do */
    TKS_REGEX_FRAGMENT = 64, /* see parse/fragment.h */
    TKS_REGEX_BUILT_IN = 128, /* the pattern is ours, so the limit on nesting does not apply */
    TKS_REGEX_SOURCE = 256,   /* the pattern is a whole source, so a byte-order mark is skipped */
    TKS_REGEX_RUST = 512      /* with TKS_REGEX_LARK: where those two differ, as Rust does */
};

/* A store of expressions in a scope's arena. Equal expressions have equal numbers. */
typedef struct tks_exprs tks_exprs;
typedef uint32_t tks_expr;

/* ---- parse/parse.c ---- */

/* Faults carry their line and column in `pattern`. */
tks_language tks_regex_compile(tks_scope *scope, tks_bytes pattern, unsigned flags);

/* The whole texts that match. Its anchors and lookarounds see that text alone, whatever it is
 * later joined to. */
tks_expr tks_expr_parse(tks_exprs *exprs, tks_bytes pattern, unsigned flags);

/* A pattern for just this text, or inside brackets for its characters. It ends in NUL. */
const char *tks_regex_quote(tks_scope *scope, tks_bytes text);

/* ---- expr/store.c ---- */

tks_exprs *tks_exprs_new(tks_scope *scope);

/* `text` is valid UTF-8 and may be empty. Of the flags, only TKS_REGEX_IGNORE_CASE counts. */
tks_expr tks_expr_text(tks_exprs *exprs, tks_bytes text, unsigned flags);

/* One code point inside the ranges, which may overlap, or outside them. */
tks_expr tks_expr_chars(tks_exprs *exprs, const tks_span *ranges, size_t count, bool outside);

tks_expr tks_expr_concat(tks_exprs *exprs, tks_expr first, tks_expr second);
tks_expr tks_expr_or(tks_exprs *exprs, const tks_expr *choices, size_t count);
/* The choice of two, in a form that does not depend on their order. */
tks_expr tks_expr_either(tks_exprs *exprs, tks_expr a, tks_expr b);
tks_expr tks_expr_and(tks_exprs *exprs, tks_expr a, tks_expr b);
tks_expr tks_expr_not(tks_exprs *exprs, tks_expr expr);

/* `max` may be TKS_UNBOUNDED. */
tks_expr tks_expr_repeat(tks_exprs *exprs, tks_expr expr, uint32_t min, uint32_t max);

bool tks_expr_matches_empty(const tks_exprs *exprs, tks_expr expr);

/* ---- expr/from_dfa.c and expr/substrings.c ---- */

/* An expression that can be used before it is defined, and so in its own definition, at the end. */
tks_expr tks_expr_forward(tks_exprs *exprs);
void tks_expr_define(tks_exprs *exprs, tks_expr forward, tks_expr definition);

/* The automaton's texts. Equal automata give equal expressions. */
tks_expr tks_expr_of_dfa(tks_exprs *exprs, const tks_dfa *dfa);

/* Any run of neighbouring chunks, or none. */
tks_expr tks_expr_substrings(tks_exprs *exprs, const tks_bytes *chunks, size_t count);

/* ---- automata/lengths.c ---- */

/* A counted repeat that alone decides the text's length becomes the length bounds, and costs no
 * states. Fails with TKS_ERROR_LIMIT past `max_states`. */
tks_language tks_expr_language(tks_exprs *exprs, tks_expr expr, uint32_t max_states);

/* The same, but returns false at a limit that leaves the scope usable, such as `max_states`. */
bool tks_expr_try_language(tks_exprs *exprs, tks_expr expr, uint32_t max_states,
                           tks_language *language);

/* ---- automata/split.c ---- */

/* The parts of a concatenation, a choice or a repeat that is too large for one automaton. Only an
 * expression with a long range of counts, such as {1,200}, has any. */
tks_words tks_expr_split(tks_exprs *exprs, tks_expr expr);

/* The expression's language, unless it takes too many states and tks_expr_split has parts for it.
 * If it takes too many and has none, this fails as tks_expr_language does. */
bool tks_expr_whole_language(tks_exprs *exprs, tks_expr expr, tks_language *language);

/* ---- format.c: JSON Schema's string formats ---- */

typedef enum tks_format_support {
    TKS_FORMAT_UNKNOWN, /* not in the specification, so an annotation */
    TKS_FORMAT_EXACT,
    TKS_FORMAT_SUBSET /* leaves out exotic values, so its complement would let valid ones in */
} tks_format_support;

tks_format_support tks_format_support_of(tks_bytes name);

/* Valid values only, of a format that is not unknown. With `superset`, every valid value and
 * perhaps some invalid ones: what a `not` must keep out. */
tks_language tks_format_language(tks_scope *scope, tks_bytes name, bool superset);

#endif
