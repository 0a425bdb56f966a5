#include "base/map.h"

/* Only keys that were made to collide come near these: by chance, one search in 10^16 does. */
enum { MAX_PROBES = 1024, MAX_EQUAL_HASHES = 8 };

/* The key's slot, or the free one where it belongs. NULL if it is absent and may not be added. */
static tks_map_entry *probe(const tks_map *map, tks_bytes key, uint32_t hash) {
    for (uint32_t at = hash, equal = 0; at - hash < MAX_PROBES && equal < MAX_EQUAL_HASHES; at++) {
        tks_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && tks_bytes_equal((tks_bytes){entry->key, entry->length}, key)))
            return entry;
        equal += entry->hash == hash;
    }
    return NULL;
}

static tks_map_entry *slot_for(tks_scope *scope, const tks_map *map, tks_bytes key, uint32_t hash) {
    tks_map_entry *entry = probe(map, key, hash);
    if (!entry) {
        scope->work_left = 0;
        tks_fail(scope, TKS_ERROR_LIMIT, "names collide past the limit of the hash table");
    }
    return entry;
}

static void grow(tks_scope *scope, tks_map *map) {
    tks_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 4 : 16};
    grown.entries = TKS_NEW(scope, tks_map_entry, grown.capacity);
    for (uint32_t i = 0; i < map->capacity; i++) {
        const tks_map_entry *entry = &map->entries[i];
        if (entry->key)
            *slot_for(scope, &grown, (tks_bytes){entry->key, entry->length}, entry->hash) = *entry;
    }
    *map = grown;
}

tks_map_entry *tks_map_find(const tks_map *map, const void *key, size_t length) {
    if (!map->count)
        return NULL;
    tks_bytes bytes = {key, length};
    tks_map_entry *entry = probe(map, bytes, (uint32_t)tks_hash(bytes));
    return entry && entry->key ? entry : NULL;
}

tks_map_entry *tks_map_add(tks_scope *scope, tks_map *map, const void *key, size_t length) {
    if (map->count >= map->capacity - map->capacity / 4)
        grow(scope, map);
    tks_bytes bytes = {key, length};
    uint32_t hash = (uint32_t)tks_hash(bytes);
    tks_map_entry *entry = slot_for(scope, map, bytes, hash);
    if (!entry->key) {
        entry->key = tks_clone(scope, key, length, 1);
        entry->length = (uint32_t)length;
        entry->hash = hash;
        map->count++;
    }
    return entry;
}
