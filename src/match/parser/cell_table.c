#include "match/parser/cell_table.h"

#include "base/bytes.h"
#include "base/memory.h"

enum { FIRST_CAPACITY = 64 };

/* The words are summed, so that no multiplication waits for the one before. */
static uint32_t hash_of(const uint32_t *cell) {
    uint64_t sum = 0;
    for (uint32_t i = tks_cell_size(cell[0]) - 1; i > 0; i--)
        sum += tks_hash_mix((uint64_t)i << 32, cell[i]);
    return (uint32_t)sum;
}

static void append(tks_cell_table *table, uint32_t cell, uint32_t hash) {
    uint32_t *bucket = &table->buckets[hash & (table->capacity - 1)];
    table->entries[table->count] = (tks_shared_cell){cell, hash, *bucket};
    *bucket = ++table->count;
}

/* Grows the table if it must. Its entries and buckets are one block. */
static void add(tks_cell_table *table, uint32_t cell, uint32_t hash) {
    uint32_t count = table->count;
    if (count == table->capacity) {
        uint32_t capacity = count ? 4 * count : FIRST_CAPACITY;
        tks_shared_cell *entries =
            tks_realloc(table->entries, capacity * (sizeof *entries + sizeof *table->buckets));
        if (!entries)
            return;
        table->entries = entries;
        table->buckets = memset(entries + capacity, 0, capacity * sizeof *table->buckets);
        table->capacity = capacity;
        for (table->count = 0; table->count < count;)
            append(table, entries[table->count].cell, entries[table->count].hash);
    }
    append(table, cell, hash);
}

uint32_t tks_cell_table_share(tks_cell_table *table, tks_heap *heap, uint32_t cell) {
    const uint32_t *words = heap->words + cell;
    uint32_t hash = hash_of(words);
    size_t bytes = tks_cell_size(words[0]) * sizeof *words;
    for (uint32_t at = table->count ? table->buckets[hash & (table->capacity - 1)] : 0; at;) {
        const tks_shared_cell *entry = &table->entries[at - 1];
        if (entry->hash == hash && memcmp(heap->words + entry->cell, words, bytes) == 0) {
            heap->used = cell;
            return entry->cell;
        }
        at = entry->next;
    }
    add(table, cell, hash);
    return cell;
}

static size_t union_slot(uint32_t older, uint32_t newer) {
    return tks_hash_mix(older, (uint64_t)newer << 20) % TKS_KNOWN_UNIONS;
}

const tks_known_union *tks_cell_table_union(const tks_cell_table *table, uint32_t older,
                                            uint32_t newer) {
    const tks_known_union *known = &table->unions[union_slot(older, newer)];
    return known->older == older && known->newer == newer ? known : NULL;
}

static uint32_t newest_of(tks_known_union known) {
    return known.both > known.newer ? known.both : known.newer;
}

void tks_cell_table_add_union(tks_cell_table *table, tks_known_union known) {
    table->unions[union_slot(known.older, known.newer)] = known;
    table->newest_in_unions = tks_max(table->newest_in_unions, newest_of(known));
}

static void forget_entries(tks_cell_table *table, uint32_t first) {
    for (; table->count && table->entries[table->count - 1].cell >= first; table->count--) {
        const tks_shared_cell *last = &table->entries[table->count - 1];
        table->buckets[last->hash & (table->capacity - 1)] = last->next;
    }
}

void tks_cell_table_forget(tks_cell_table *table, uint32_t first) {
    forget_entries(table, first);
    if (table->newest_in_unions < first)
        return;
    table->newest_in_unions = first - 1;
    for (tks_known_union *known = table->unions; known < table->unions + TKS_KNOWN_UNIONS; known++)
        if (newest_of(*known) >= first)
            *known = (tks_known_union){0};
}

void tks_cell_table_move(tks_cell_table *table, const tks_heap *heap, const uint32_t *places) {
    uint32_t count = table->count;
    forget_entries(table, 0);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t cell = places[table->entries[i].cell];
        if (cell)
            append(table, cell, hash_of(heap->words + cell));
    }
    if (!table->newest_in_unions)
        return;
    tks_known_union old[TKS_KNOWN_UNIONS];
    memcpy(old, table->unions, sizeof old);
    memset(table->unions, 0, sizeof old);
    table->newest_in_unions = 0;
    for (const tks_known_union *known = old; known < old + TKS_KNOWN_UNIONS; known++) {
        tks_known_union moved = {places[known->older], places[known->newer], places[known->both]};
        if (moved.older && moved.newer && moved.both)
            tks_cell_table_add_union(table, moved);
    }
}

void tks_cell_table_assign(tks_cell_table *table, const tks_cell_table *model) {
    if (table == model)
        return;
    forget_entries(table, 0);
    for (uint32_t i = 0; i < model->count; i++)
        add(table, model->entries[i].cell, model->entries[i].hash);
    if (table->newest_in_unions || model->newest_in_unions)
        memcpy(table->unions, model->unions, sizeof table->unions);
    table->newest_in_unions = model->newest_in_unions;
}
