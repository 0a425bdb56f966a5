/* Hash-consing for a heap's cells, and a cache of the unions of recent pairs of them. */
#ifndef TKS_MATCH_PARSER_CELL_TABLE_H
#define TKS_MATCH_PARSER_CELL_TABLE_H

#include "grammar/heap.h"

typedef struct tks_shared_cell {
    uint32_t cell, hash;
    uint32_t next; /* in its bucket, from 1 */
} tks_shared_cell;

typedef struct tks_known_union {
    uint32_t older, newer;
    uint32_t both; /* 0 if it was given up */
} tks_known_union;

enum { TKS_KNOWN_UNIONS = 1024 };

/* All zeros is empty. A cell that is left out, for lack of memory too, only goes unshared. */
typedef struct tks_cell_table {
    tks_shared_cell *entries; /* oldest first; its owner frees this one block */
    uint32_t *buckets;
    uint32_t count, capacity;
    uint32_t newest_in_unions;
    tks_known_union unions[TKS_KNOWN_UNIONS];
} tks_cell_table;

/* `cell` is the heap's newest. If an equal one is known, it is dropped and that one returned. */
uint32_t tks_cell_table_share(tks_cell_table *table, tks_heap *heap, uint32_t cell);

/* NULL if it is not known. */
const tks_known_union *tks_cell_table_union(const tks_cell_table *table, uint32_t older,
                                            uint32_t newer);
void tks_cell_table_add_union(tks_cell_table *table, tks_known_union known);

/* Forgets the cells from `first` up, as it must before their space is used again. */
void tks_cell_table_forget(tks_cell_table *table, uint32_t first);

/* After a collection, which gave each old offset its new one in `places`, or 0. */
void tks_cell_table_move(tks_cell_table *table, const tks_heap *heap, const uint32_t *places);

/* For a copy of the model's heap. */
void tks_cell_table_assign(tks_cell_table *table, const tks_cell_table *model);

#endif
