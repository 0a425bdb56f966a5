/* Sorting, joining and inverting ranges of code points. */
#include "regex/charset.h"

#include "base/order.h"
#include "base/utf8.h"
#include <stdlib.h>

/* Up to this many items, insertion beats qsort's call for each comparison. */
enum { SHORT_LIST = 32, QSORT_STEPS_PER_ITEM = 16 };

void tks_charset_add_all(tks_scope *scope, tks_charset *set, const tks_char_range *ranges,
                         size_t count, bool outside) {
    TKS_ROOM(scope, *set, count + 1);
    uint32_t next = 0;
    for (size_t i = 0; i < count; i++) {
        if (!outside)
            set->items[set->count++] = ranges[i];
        else if (ranges[i].first > next)
            set->items[set->count++] = (tks_char_range){next, ranges[i].first - 1};
        next = ranges[i].last + 1;
    }
    if (outside && next <= TKS_LAST_CODE_POINT)
        set->items[set->count++] = (tks_char_range){next, TKS_LAST_CODE_POINT};
}

static void sort_ranges(tks_scope *scope, tks_char_range *ranges, uint32_t count) {
    uint32_t sorted = 1;
    while (sorted < count && ranges[sorted - 1].first <= ranges[sorted].first)
        sorted++;
    tks_spend(scope, count);
    if (sorted + SHORT_LIST / 4 < count) {
        tks_spend(scope, (uint64_t)count * QSORT_STEPS_PER_ITEM);
        /* A range starts with its first code point. */
        qsort(ranges, count, sizeof *ranges, tks_order_32);
        return;
    }
    for (; sorted < count; sorted++) {
        tks_char_range range = ranges[sorted];
        uint32_t at = sorted;
        for (; at && ranges[at - 1].first > range.first; at--)
            ranges[at] = ranges[at - 1];
        ranges[at] = range;
    }
}

void tks_charset_tidy(tks_scope *scope, tks_charset *set) {
    sort_ranges(scope, set->items, set->count);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        tks_char_range range = set->items[i];
        if (!kept || range.first > set->items[kept - 1].last + 1)
            set->items[kept++] = range;
        else if (range.last > set->items[kept - 1].last)
            set->items[kept - 1].last = range.last;
    }
    set->count = kept;
}

uint32_t tks_sort_unique(tks_scope *scope, uint32_t *words, uint32_t count) {
    tks_spend(scope, (uint64_t)count * (count > SHORT_LIST ? QSORT_STEPS_PER_ITEM : 2));
    if (count > SHORT_LIST)
        qsort(words, count, sizeof *words, tks_order_32);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t word = words[i];
        uint32_t at = i;
        for (; at && words[at - 1] > word; at--)
            words[at] = words[at - 1];
        words[at] = word;
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!kept || words[i] != words[kept - 1])
            words[kept++] = words[i];
    return kept;
}
