/* Exact decimal numbers, as JSON writes them. */
#ifndef TKS_BASE_DECIMAL_H
#define TKS_BASE_DECIMAL_H

#include "base/scope.h"

/* The most digits that a number may have when written without an exponent. */
#define TKS_DECIMAL_MAX_DIGITS 1000

/* digits * 10^exponent. The digits neither start nor end with '0'; zero has none, and no sign. */
typedef struct tks_decimal {
    const char *digits;
    uint32_t count;
    int32_t exponent;
    bool negative;
} tks_decimal;

/* `text` is a valid JSON number. Fails with TKS_ERROR_LIMIT past TKS_DECIMAL_MAX_DIGITS. */
tks_decimal tks_decimal_parse(tks_scope *scope, tks_bytes text);

int tks_decimal_compare(tks_decimal a, tks_decimal b);

static inline bool tks_decimal_is_integer(tks_decimal value) {
    return value.exponent >= 0;
}

/* `step` is positive. Fails with TKS_ERROR_UNSUPPORTED if it has more than 18 digits. */
bool tks_decimal_is_multiple(tks_scope *scope, tks_decimal value, tks_decimal step);

/* The shortest spelling without an exponent, such as "-0.05" or "1200". */
tks_bytes tks_decimal_spell(tks_scope *scope, tks_decimal value);

#endif
