/* Sorting, and comparisons for it. */
#ifndef TKS_BASE_ORDER_H
#define TKS_BASE_ORDER_H

#include "base/bits.h"
#include "base/builtins.h"
#include <stdlib.h>
#include <string.h>

static inline int tks_order(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static inline int tks_compare_u32(const void *left, const void *right) {
    return tks_order(*(const uint32_t *)left, *(const uint32_t *)right);
}

static inline int tks_compare_u64(const void *left, const void *right) {
    return tks_order(*(const uint64_t *)left, *(const uint64_t *)right);
}

enum { TKS_SHORT_LIST = 32, TKS_MAX_SORTED_SIZE = 32 };

/* qsort, for items of at most TKS_MAX_SORTED_SIZE bytes. The first `sorted` are in order already.
 * A short list, or a few new items, go by insertion, which saves a call for each comparison. */
static inline TKS_ALWAYS_INLINE void tks_sort(void *items, size_t sorted, size_t count, size_t size,
                                              int (*compare)(const void *, const void *)) {
    if (count > TKS_SHORT_LIST && count - sorted > TKS_SHORT_LIST / 4) {
        qsort(items, count, size, compare);
        return;
    }
    for (; sorted < count; sorted++) {
        _Alignas(uint64_t) char item[TKS_MAX_SORTED_SIZE];
        char *at = (char *)items + sorted * size;
        memcpy(item, at, size);
        for (; at != items && compare(at - size, item) > 0; at -= size)
            memcpy(at, at - size, size);
        memcpy(at, item, size);
    }
}

/* Sorts items of any size, drops the repeats, and returns how many are left. */
static inline uint32_t tks_sort_distinct(void *items, uint32_t count, size_t size,
                                         int (*compare)(const void *, const void *)) {
    if (count < 2)
        return count;
    qsort(items, count, size, compare);
    char *last = items;
    for (char *item = last + size; item < (char *)items + count * size; item += size)
        if (compare(last, item))
            memmove(last += size, item, size);
    return (uint32_t)((size_t)(last - (char *)items) / size) + 1;
}

#endif
