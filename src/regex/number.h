/* Sets of JSON numbers, as automata over their spellings. */
#ifndef TKS_REGEX_NUMBER_H
#define TKS_REGEX_NUMBER_H

#include "base/decimal.h"
#include "regex/language.h"

typedef enum tks_bound_kind { TKS_BOUND_NONE, TKS_BOUND_CLOSED, TKS_BOUND_OPEN } tks_bound_kind;

typedef struct tks_bound {
    tks_bound_kind kind;
    tks_decimal value;
} tks_bound;

/* The number is a multiple of `step`, which is positive, or is not one. */
typedef struct tks_divisor {
    tks_decimal step;
    bool divides;
} tks_divisor;

/* All zeros is every number. */
typedef struct tks_number_set {
    tks_bound low, high;
    const tks_divisor *divisors;
    uint32_t divisor_count;
    bool integer; /* whole, and spelled with neither fraction nor exponent */
} tks_number_set;

/* Only the set of every number is spelled with exponents. Minus zero is spelled only where the set
 * also has negative numbers. With `canonical` there is no exponent and no minus zero, and a
 * fraction ends in 0 only as ".0", so a value has one spelling, or two if it is whole. */
const tks_dfa *tks_number_dfa(tks_scope *scope, const tks_number_set *set, bool canonical);

#endif
