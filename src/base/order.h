/* Comparisons for qsort and bsearch. */
#ifndef TKS_BASE_ORDER_H
#define TKS_BASE_ORDER_H

#include <stdint.h>

static inline int tks_order_32(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static inline int tks_order_64(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

#endif
