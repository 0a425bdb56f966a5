/* The library's only way to the heap. These behave as the C library's functions do.
 *
 * memory.c defines nothing else, so a program that links the static library can define all four
 * itself. The tests do, to make allocations fail. */
#ifndef TKS_BASE_MEMORY_H
#define TKS_BASE_MEMORY_H

#include "base/builtins.h"
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

__attribute__((malloc)) void *tks_malloc(size_t bytes);
__attribute__((malloc)) void *tks_calloc(size_t count, size_t size);
void *tks_realloc(void *memory, size_t bytes);
void tks_free(void *memory);

/* Makes room for `needed` items in the array whose pointer is at `place`, and keeps spare room
 * within `most` items. When memory runs out it returns false, and the array stays as it was. */
static inline bool tks_grow_within(void *place, uint32_t *capacity, size_t needed, size_t most,
                                   size_t size) {
    if (needed <= *capacity)
        return true;
    void *array;
    memcpy(&array, place, sizeof array);
    size_t wanted = 2 * (size_t)*capacity < most ? 2 * (size_t)*capacity : most;
    wanted = needed > wanted ? needed : wanted;
    array = wanted <= UINT32_MAX ? tks_realloc(array, wanted * size) : NULL;
    if (!array)
        return false;
    memcpy(place, &array, sizeof array);
    *capacity = (uint32_t)wanted;
    return true;
}

static inline bool tks_grow_array(void *place, uint32_t *capacity, size_t needed, size_t size) {
    return tks_grow_within(place, capacity, needed, UINT32_MAX, size);
}

/* Memory that is handed out from front to back. Without `data`, it only measures. */
typedef struct tks_region {
    char *data;
    size_t length;
} tks_region;

/* Returns the place of the next `length` bytes, and copies `bytes` there unless that is NULL. */
static inline void *tks_place(tks_region *region, const void *bytes, size_t length) {
    char *place = region->data ? region->data + region->length : NULL;
    region->length += length;
    return place && bytes ? memcpy(place, bytes, length) : place;
}

#endif
