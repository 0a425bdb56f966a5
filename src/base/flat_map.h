/* A hash table whose keys and values are runs of words, all in one growing array. Records are never
 * removed, and are named by their value's offset, which stays valid as the array moves. */
#ifndef TKS_BASE_FLAT_MAP_H
#define TKS_BASE_FLAT_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Offsets stay below this, so an owner has two bits to spare. */
#define TKS_FLAT_MAP_MAX_WORDS (1U << 30)

/* A table's first record makes room for this many, of up to 16 words each. */
enum { TKS_FLAT_MAP_FIRST_RECORDS = 1024 };

typedef struct tks_flat_map_slot {
    uint32_t hash, value;
} tks_flat_map_slot;

/* All zeros is empty. */
typedef struct tks_flat_map {
    uint32_t *words;
    tks_flat_map_slot *slots;
    uint32_t used, capacity, count, slot_count;
} tks_flat_map;

void tks_flat_map_release(tks_flat_map *map);

/* Keeps the memory. */
void tks_flat_map_clear(tks_flat_map *map);

/* The offset of the key's value, or 0. */
uint32_t tks_flat_map_find(const tks_flat_map *map, const uint32_t *key, uint32_t key_words);

/* Adds a key that is absent and lies outside the table, with a zeroed value. 0 when memory runs
 * out. */
uint32_t tks_flat_map_add(tks_flat_map *map, const uint32_t *key, uint32_t key_words,
                          size_t value_words);

static inline uint32_t tks_flat_map_key_words(const tks_flat_map *map, uint32_t value) {
    return map->words[value - 1];
}

static inline const uint32_t *tks_flat_map_key(const tks_flat_map *map, uint32_t value) {
    return map->words + value - 1 - tks_flat_map_key_words(map, value);
}

/* In use, as opposed to reserved. */
static inline size_t tks_flat_map_bytes(const tks_flat_map *map) {
    return map->used * sizeof *map->words + map->slot_count * sizeof *map->slots;
}

#endif
