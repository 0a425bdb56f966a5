/* Sets of code points, as lists of ranges. */
#ifndef TKS_REGEX_EXPR_CHARSET_H
#define TKS_REGEX_EXPR_CHARSET_H

#include "base/chars.h"
#include "base/scope.h"

enum { TKS_FIRST_SURROGATE = 0xD800, TKS_LAST_SURROGATE = 0xDFFF };

typedef TKS_VEC(tks_span) tks_charset;

/* A range that goes on from the last one joins it. */
static inline void tks_charset_add(tks_scope *scope, tks_charset *set, uint32_t first,
                                   uint32_t last) {
    if (set->count && set->items[set->count - 1].last + 1 == first)
        set->items[set->count - 1].last = last;
    else
        TKS_PUSH(scope, *set, (tks_span){first, last});
}

/* For a set that is tidy and not empty. */
static inline bool tks_charset_has(const tks_charset *set, uint32_t code_point) {
    uint32_t low = 0;
    for (uint32_t count = set->count; count > 1; count -= count / 2)
        low += set->items[low + count / 2].first <= code_point ? count / 2 : 0;
    return set->items[low].first <= code_point && code_point <= set->items[low].last;
}

/* Sorts the ranges, and joins those that touch. */
void tks_charset_tidy(tks_scope *scope, tks_charset *set);

void tks_sort_words(tks_scope *scope, uint32_t *words, uint32_t count);

/* Sorts and drops repeats. Returns the count that is left. */
uint32_t tks_sort_unique(tks_scope *scope, uint32_t *words, uint32_t count);

/* ---- unicode.c ---- */

/* Adds the code points of what \p{...} holds, such as "Lu" or "Script=Greek", or with `outside`
 * all the others. Returns false if there is no such property. */
bool tks_unicode_add_property(tks_scope *scope, tks_charset *set, tks_bytes name, bool outside);

/* Adds every code point that folds to the same one as a member does. */
void tks_unicode_add_cases(tks_scope *scope, tks_charset *set);

#endif
