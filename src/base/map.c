#include "base/map.h"

/* The key's slot, or the free one where it belongs. */
static tks_map_entry *probe(const tks_map *map, tks_bytes key, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        tks_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && tks_bytes_equal((tks_bytes){entry->key, entry->length}, key)))
            return entry;
    }
}

static void grow(tks_scope *scope, tks_map *map) {
    tks_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 4 : 16};
    grown.entries = TKS_NEW(scope, tks_map_entry, grown.capacity);
    for (uint32_t i = 0; i < map->capacity; i++) {
        const tks_map_entry *entry = &map->entries[i];
        if (entry->key)
            *probe(&grown, (tks_bytes){entry->key, entry->length}, entry->hash) = *entry;
    }
    *map = grown;
}

tks_map_entry *tks_map_find(const tks_map *map, const void *key, size_t length) {
    if (!map->count)
        return NULL;
    tks_bytes bytes = {key, length};
    tks_map_entry *entry = probe(map, bytes, (uint32_t)tks_hash(bytes));
    return entry->key ? entry : NULL;
}

tks_map_entry *tks_map_add(tks_scope *scope, tks_map *map, const void *key, size_t length) {
    if (map->count >= map->capacity - map->capacity / 4)
        grow(scope, map);
    tks_bytes bytes = {key, length};
    uint32_t hash = (uint32_t)tks_hash(bytes);
    tks_map_entry *entry = probe(map, bytes, hash);
    if (!entry->key) {
        entry->key = tks_clone(scope, key, length, 1);
        entry->length = (uint32_t)length;
        entry->hash = hash;
        map->count++;
    }
    return entry;
}
