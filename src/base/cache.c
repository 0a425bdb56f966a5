#include "base/cache.h"

#include "base/bytes.h"
#include <pthread.h>
#include <stdlib.h>

typedef struct entry {
    struct entry *chain; /* the next in its bucket */
    struct entry *older, *newer;
    void *object;
    const tks_cache_kind *kind;
    size_t bytes;
    uint64_t hash;
    size_t length;
    char key[];
} entry;

struct tks_cache {
    pthread_mutex_t lock;
    entry **buckets;
    size_t bucket_count, count;
    entry *oldest, *newest;
    size_t bytes, max_bytes;
    const atomic_size_t *surcharge;
    uint64_t evictions;
};

tks_cache *tks_cache_new(size_t max_bytes, const atomic_size_t *surcharge) {
    tks_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    cache->max_bytes = max_bytes;
    cache->surcharge = surcharge;
    cache->bucket_count = 64;
    cache->buckets = calloc(cache->bucket_count, sizeof(entry *));
    if (!cache->buckets || pthread_mutex_init(&cache->lock, NULL)) {
        free(cache->buckets);
        free(cache);
        return NULL;
    }
    return cache;
}

/* The link that points at the key's entry, or the null link that ends its bucket. */
static entry **link_to(const tks_cache *cache, tks_bytes key, uint64_t hash) {
    entry **link = &cache->buckets[hash & (cache->bucket_count - 1)];
    while (*link && ((*link)->hash != hash ||
                     !tks_bytes_equal((tks_bytes){(*link)->key, (*link)->length}, key)))
        link = &(*link)->chain;
    return link;
}

static void unlist(tks_cache *cache, const entry *item) {
    *(item->older ? &item->older->newer : &cache->oldest) = item->newer;
    *(item->newer ? &item->newer->older : &cache->newest) = item->older;
}

static void list_as_newest(tks_cache *cache, entry *item) {
    item->older = cache->newest;
    item->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = item;
    cache->newest = item;
}

/* The surcharge may be others' doing, so it never takes the newest object. */
static bool is_over(const tks_cache *cache, size_t bytes) {
    return cache->bytes > bytes || (cache->surcharge && cache->count > 1 &&
                                    atomic_load(cache->surcharge) > bytes - cache->bytes);
}

static void evict_down_to(tks_cache *cache, size_t bytes) {
    for (entry *item = cache->oldest, *next; item && is_over(cache, bytes); item = next) {
        next = item->newer;
        *link_to(cache, (tks_bytes){item->key, item->length}, item->hash) = item->chain;
        unlist(cache, item);
        cache->bytes -= item->bytes;
        cache->count--;
        cache->evictions++;
        item->kind->release(item->object);
        free(item);
    }
}

void tks_cache_free(tks_cache *cache) {
    if (!cache)
        return;
    evict_down_to(cache, 0);
    pthread_mutex_destroy(&cache->lock);
    free(cache->buckets);
    free(cache);
}

void tks_cache_clear(tks_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    evict_down_to(cache, 0);
    pthread_mutex_unlock(&cache->lock);
}

/* Without memory for more buckets, the chains just get longer. */
static void spread(tks_cache *cache) {
    size_t count = cache->bucket_count * 4;
    entry **buckets = calloc(count, sizeof(entry *));
    if (!buckets)
        return;
    for (entry *item = cache->oldest; item; item = item->newer) {
        item->chain = buckets[item->hash & (count - 1)];
        buckets[item->hash & (count - 1)] = item;
    }
    free(cache->buckets);
    cache->buckets = buckets;
    cache->bucket_count = count;
}

void *tks_cache_find(tks_cache *cache, tks_bytes key) {
    uint64_t hash = tks_hash(key);
    void *object = NULL;
    pthread_mutex_lock(&cache->lock);
    entry *item = *link_to(cache, key, hash);
    if (item) {
        unlist(cache, item);
        list_as_newest(cache, item);
        object = item->object;
        item->kind->retain(object);
    }
    pthread_mutex_unlock(&cache->lock);
    return object;
}

void tks_cache_add(tks_cache *cache, tks_bytes key, void *object, const tks_cache_kind *kind,
                   size_t bytes) {
    bytes += sizeof(entry) + key.length;
    entry *item = bytes <= cache->max_bytes ? malloc(sizeof *item + key.length) : NULL;
    if (!item)
        return;
    *item = (entry){.object = object, .kind = kind, .bytes = bytes, .length = key.length};
    item->hash = tks_hash(key);
    memcpy(item->key, key.data, key.length);
    pthread_mutex_lock(&cache->lock);
    entry **link = link_to(cache, key, item->hash);
    if (*link) {
        free(item);
    } else {
        kind->retain(object);
        *link = item;
        list_as_newest(cache, item);
        cache->bytes += bytes;
        if (++cache->count > cache->bucket_count)
            spread(cache);
        evict_down_to(cache, cache->max_bytes);
    }
    pthread_mutex_unlock(&cache->lock);
}

void tks_cache_charge(tks_cache *cache, tks_bytes key, const void *object, size_t bytes) {
    uint64_t hash = tks_hash(key);
    pthread_mutex_lock(&cache->lock);
    entry *item = *link_to(cache, key, hash);
    if (item && item->object == object) {
        item->bytes += bytes;
        cache->bytes += bytes;
        evict_down_to(cache, cache->max_bytes);
    }
    pthread_mutex_unlock(&cache->lock);
}

tks_cache_usage tks_cache_get_usage(tks_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    tks_cache_usage usage = {cache->count, cache->bytes, cache->evictions};
    pthread_mutex_unlock(&cache->lock);
    return usage;
}

size_t tks_cache_limit(const tks_cache *cache) {
    return cache->max_bytes;
}
