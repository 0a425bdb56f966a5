#include "regex/expr/charset.h"

#include "base/order.h"

enum { QSORT_STEPS_PER_ITEM = 16 };

/* Sorts items of `size` words by their first, if they are a few long runs that are in order
 * already, as the ranges of Unicode properties are. */
static inline bool merge_runs(tks_scope *scope, uint32_t *words, uint32_t count, uint32_t size) {
    enum { MOST_RUNS = 16, LEAST_COUNT = 128 };
    uint32_t *ends[MOST_RUNS];
    uint32_t *end = words + (size_t)count * size;
    uint32_t runs = 0;
    if (count < LEAST_COUNT)
        return false;
    for (uint32_t *at = words + size; at <= end; at += size) {
        if (at < end && *(at - size) <= *at)
            continue;
        if (runs == MOST_RUNS)
            return false;
        ends[runs++] = at;
    }
    for (uint32_t run = 1; run < runs; run++) {
        uint32_t *left = ends[run - 1];
        size_t length = (size_t)(ends[run] - left);
        const uint32_t *first = tks_clone(scope, left, length, sizeof *words);
        tks_spend(scope, count / 2);
        uint32_t *to = ends[run];
        for (const uint32_t *right = first + length; right > first;) {
            bool from_left = left > words && *(left - size) > *(right - size);
            const uint32_t *item = from_left ? (left -= size) : (right -= size);
            memcpy(to -= size, item, size * sizeof *words);
        }
    }
    return true;
}

/* Sorts items of `size` words by their first. */
static inline TKS_ALWAYS_INLINE void sort_by_first(tks_scope *scope, uint32_t *words,
                                                   uint32_t count, uint32_t size) {
    size_t sorted = 1;
    while (sorted < count && words[(sorted - 1) * size] <= words[sorted * size])
        sorted++;
    tks_spend(scope, count);
    if (count > TKS_SHORT_LIST && sorted + TKS_SHORT_LIST / 4 < count) {
        if (merge_runs(scope, words, count, size))
            return;
        tks_spend(scope, (uint64_t)count * QSORT_STEPS_PER_ITEM);
    }
    tks_sort(words, sorted, count, size * sizeof *words, tks_compare_u32);
}

void tks_charset_tidy(tks_scope *scope, tks_charset *set) {
    sort_by_first(scope, (uint32_t *)set->items, set->count, 2);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        tks_span range = set->items[i];
        if (!kept || range.first > set->items[kept - 1].last + 1)
            set->items[kept++] = range;
        else if (range.last > set->items[kept - 1].last)
            set->items[kept - 1].last = range.last;
    }
    set->count = kept;
}

void tks_sort_words(tks_scope *scope, uint32_t *words, uint32_t count) {
    sort_by_first(scope, words, count, 1);
}

uint32_t tks_sort_unique(tks_scope *scope, uint32_t *words, uint32_t count) {
    tks_sort_words(scope, words, count);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!kept || words[i] != words[kept - 1])
            words[kept++] = words[i];
    return kept;
}
