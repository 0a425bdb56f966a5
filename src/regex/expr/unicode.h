/* Unicode properties and simple case folding, from the tables of tools/unicode_tables.py. */
#ifndef TKS_REGEX_EXPR_UNICODE_H
#define TKS_REGEX_EXPR_UNICODE_H

#include "regex/expr/charset.h"

/* Adds the code points of what \p{...} holds, such as "Lu" or "Script=Greek", or with `outside`
 * all the others. Returns false if there is no such property. */
bool tks_unicode_add_property(tks_scope *scope, tks_charset *set, tks_bytes name, bool outside);

/* Adds every code point that folds to the same one as a member does. */
void tks_unicode_add_cases(tks_scope *scope, tks_charset *set);

#endif
