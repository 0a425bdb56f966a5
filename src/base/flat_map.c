#include "base/flat_map.h"

#include "base/bytes.h"
#include "base/memory.h"

enum { FIRST_WORDS = 16 * TKS_FLAT_MAP_FIRST_RECORDS, GROWTH = 12, LARGE_WORDS = 1 << 21 };

void tks_flat_map_release(tks_flat_map *map) {
    tks_free(map->words);
    tks_free(map->slots);
}

void tks_flat_map_clear(tks_flat_map *map) {
    if (map->count)
        memset(map->slots, 0, map->slot_count * sizeof *map->slots);
    map->used = map->count = 0;
}

static uint32_t hash_of(const uint32_t *key, uint32_t words) {
    uint64_t hash = words % 2 ? key[words - 1] : 0;
    for (uint32_t i = 0; i + 1 < words; i += 2)
        hash = tks_hash_mix(hash * 31, (uint64_t)key[i] << 32 | key[i + 1]);
    return (uint32_t)tks_hash_mix(hash, words);
}

static bool has_key(const tks_flat_map *map, uint32_t value, const uint32_t *key, uint32_t words) {
    if (tks_flat_map_key_words(map, value) != words)
        return false;
    const uint32_t *own = tks_flat_map_key(map, value);
    uint32_t same = 0;
    while (same < words && own[same] == key[same])
        same++;
    return same == words;
}

uint32_t tks_flat_map_find(const tks_flat_map *map, const uint32_t *key, uint32_t key_words) {
    uint32_t hash = hash_of(key, key_words);
    for (uint32_t at = hash; map->count; at++) {
        tks_flat_map_slot slot = map->slots[at & (map->slot_count - 1)];
        if (!slot.value || (slot.hash == hash && has_key(map, slot.value, key, key_words)))
            return slot.value;
    }
    return 0;
}

static void place(tks_flat_map_slot *slots, uint32_t slot_count, tks_flat_map_slot slot) {
    uint32_t at = slot.hash;
    while (slots[at & (slot_count - 1)].value)
        at++;
    slots[at & (slot_count - 1)] = slot;
}

static bool grow_slots(tks_flat_map *map) {
    uint32_t count = map->slot_count ? 4 * map->slot_count : 2 * TKS_FLAT_MAP_FIRST_RECORDS;
    tks_flat_map_slot *slots = tks_calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = 0; i < map->slot_count; i++)
        if (map->slots[i].value)
            place(slots, count, map->slots[i]);
    tks_free(map->slots);
    map->slots = slots;
    map->slot_count = count;
    return true;
}

/* Growing copies the array into new pages, which is slow, while pages that are never written cost
 * nothing. So a small array grows in large steps. */
static bool grow_words(tks_flat_map *map, size_t needed) {
    size_t wanted = map->capacity < LARGE_WORDS ? FIRST_WORDS + (size_t)map->capacity * GROWTH : 0;
    return tks_grow_array(&map->words, &map->capacity, needed > wanted ? needed : wanted,
                          sizeof *map->words);
}

uint32_t tks_flat_map_add(tks_flat_map *map, const uint32_t *key, uint32_t key_words,
                          size_t value_words) {
    size_t value = (size_t)map->used + key_words + 1;
    size_t end = value + value_words;
    if (end >= TKS_FLAT_MAP_MAX_WORDS || (end > map->capacity && !grow_words(map, end)) ||
        (map->count >= map->slot_count / 2 && !grow_slots(map)))
        return 0;
    memcpy(map->words + map->used, key, key_words * sizeof *key);
    map->words[value - 1] = key_words;
    memset(map->words + value, 0, value_words * sizeof *map->words);
    map->used = (uint32_t)end;
    map->count++;
    place(map->slots, map->slot_count,
          (tks_flat_map_slot){hash_of(key, key_words), (uint32_t)value});
    return (uint32_t)value;
}
