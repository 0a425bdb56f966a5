/* Growing a malloc'd array. */
#ifndef TKS_BASE_ARRAY_H
#define TKS_BASE_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `needed` items in the array whose pointer is at `place`. When memory runs out it
 * returns false, and the array stays as it was. */
static inline bool tks_grow_array(void *place, uint32_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity)
        return true;
    void *array;
    memcpy(&array, place, sizeof array);
    size_t wanted = needed > 2 * (size_t)*capacity ? needed : 2 * (size_t)*capacity;
    array = wanted <= UINT32_MAX ? realloc(array, wanted * size) : NULL;
    if (!array)
        return false;
    memcpy(place, &array, sizeof array);
    *capacity = (uint32_t)wanted;
    return true;
}

#endif
