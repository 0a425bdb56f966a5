/* A mask that is being filled. It is cleared only when it must be: most masks that allow much start
 * as a copy of another. */
#ifndef TKS_MATCH_CANVAS_H
#define TKS_MATCH_CANVAS_H

#include "base/bits.h"
#include <string.h>

typedef struct tks_canvas {
    uint32_t *mask;
    uint32_t words;
    bool written;
    const uint32_t *last_added; /* whole; the cursors of an ambiguous text often add the same */
} tks_canvas;

static inline uint32_t *tks_canvas_mask(tks_canvas *canvas) {
    if (!canvas->written)
        memset(canvas->mask, 0, canvas->words * sizeof *canvas->mask);
    canvas->written = true;
    return canvas->mask;
}

/* Allows the tokens that are in both masks, which may be the same one. */
static inline void tks_canvas_add(tks_canvas *canvas, const uint32_t *restrict first,
                                  const uint32_t *restrict second) {
    uint32_t *restrict mask = canvas->mask;
    size_t words = canvas->words;
    if (first == canvas->last_added)
        return;
    if (first == second)
        canvas->last_added = first;
    if (canvas->written) {
        for (size_t word = 0; word < words; word++)
            mask[word] |= first[word] & second[word];
    } else if (first == second) {
        memcpy(mask, first, words * sizeof *mask);
    } else {
        for (size_t word = 0; word < words; word++)
            mask[word] = first[word] & second[word];
    }
    canvas->written = true;
}

#endif
