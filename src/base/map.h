/* A hash table in a scope's arena, from byte strings to numbers or pointers. */
#ifndef TKS_BASE_MAP_H
#define TKS_BASE_MAP_H

#include "base/bytes.h"
#include "base/scope.h"

typedef struct tks_map_entry {
    const char *key;
    uint32_t length, hash;
    union {
        uint64_t number;
        void *pointer;
    };
} tks_map_entry;

/* All zeros is empty. */
typedef struct tks_map {
    tks_map_entry *entries;
    uint32_t count, capacity;
} tks_map;

/* NULL if absent. An entry moves when the next key is added. */
tks_map_entry *tks_map_find(const tks_map *map, const void *key, size_t length);

/* The key's entry. A new one has a copy of the key, aligned to 8 bytes, and the value 0. */
tks_map_entry *tks_map_add(tks_scope *scope, tks_map *map, const void *key, size_t length);

/* The key's number. A new key gets `fresh`. */
static inline uint32_t tks_map_number(tks_scope *scope, tks_map *map, const void *key,
                                      size_t length, uint32_t fresh) {
    tks_map_entry *entry = tks_map_add(scope, map, key, length);
    entry->number = entry->number ? entry->number : fresh + (uint64_t)1;
    return (uint32_t)(entry->number - 1);
}

#endif
