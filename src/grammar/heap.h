/* A matcher's memory: cells of 32-bit words that name each other by offset, with 0 for "none".
 *
 * A cell never changes once a cursor can reach it. So positions share cells, a mask walk needs no
 * undo, and rollback just returns to older cursors. A cell's first word gives its size and the
 * number of its links, which are the words right after. A link names an older cell or the cell
 * itself; that is all the collector needs in order to drop and move cells between tokens. */
#ifndef TKS_GRAMMAR_HEAP_H
#define TKS_GRAMMAR_HEAP_H

#include "base/portable.h"

#define TKS_CELL_MAX_WORDS 0xFFFFU

typedef struct tks_heap {
    DEVICE uint32_t *words;
    uint32_t used, capacity;
    /* Set when a cell did not fit. Results since then are void: the host grows the heap and starts
     * the call again, so words never move during one. */
    bool full;
} tks_heap;

/* An uninitialized cell of `size` words, header included, or 0 if the heap is full. */
TKS_PORTABLE uint32_t tks_heap_cell(THREAD tks_heap *heap, uint32_t size, uint32_t links) {
    if (size > heap->capacity - heap->used) {
        heap->full = true;
        return 0;
    }
    uint32_t cell = heap->used;
    heap->used += size;
    heap->words[cell] = links << 16 | size;
    return cell;
}

TKS_PORTABLE uint32_t tks_cell_size(uint32_t header) {
    return header & 0xFFFFU;
}

TKS_PORTABLE uint32_t tks_cell_links(uint32_t header) {
    return header >> 16;
}

#endif
