#include "base/cache.h"

#include "base/bytes.h"
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_BUCKETS = 64, MAX_CHAIN = 32, PATIENCE_MILLISECONDS = 100 };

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

typedef struct table {
    pthread_mutex_t lock;
    _Atomic pid_t process; /* one in which the lock has been seen free */
    entry **buckets;
    size_t bucket_count, count;
    entry *oldest, *newest;
    size_t bytes;
    uint64_t evictions;
} table;

struct tks_cache {
    _Atomic(table *) table;
    size_t max_bytes;
    const atomic_size_t *surcharge;
};

/* ---- The table and its lock ---- */

static table *table_new(void) {
    table *t = calloc(1, sizeof *t);
    entry **buckets = calloc(FIRST_BUCKETS, sizeof(entry *));
    if (!t || !buckets || pthread_mutex_init(&t->lock, NULL)) {
        free(buckets);
        free(t);
        return NULL;
    }
    atomic_init(&t->process, getpid());
    t->buckets = buckets;
    t->bucket_count = FIRST_BUCKETS;
    return t;
}

static void table_free(table *t) {
    pthread_mutex_destroy(&t->lock);
    free(t->buckets);
    free(t);
}

/* In the child of a fork, the holder of the lock may be a thread that was left behind. */
static bool lock_unless_abandoned(table *t) {
    pid_t process = getpid();
    for (int waited = 0; atomic_load(&t->process) != process; waited++) {
        if (pthread_mutex_trylock(&t->lock) == 0) {
            atomic_store(&t->process, process);
            return true;
        }
        if (waited == PATIENCE_MILLISECONDS)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    pthread_mutex_lock(&t->lock);
    return true;
}

/* The table, locked. An abandoned one may be half changed, so an empty one takes its place. It is
 * never freed, in case its holder was only slow. NULL if there is no memory for that. */
static table *enter(tks_cache *cache) {
    table *t = atomic_load(&cache->table);
    while (pthread_mutex_trylock(&t->lock) != 0 && !lock_unless_abandoned(t)) {
        table *empty = table_new();
        if (!empty)
            return NULL;
        if (atomic_compare_exchange_strong(&cache->table, &t, empty))
            t = empty;
        else
            table_free(empty);
    }
    return t;
}

static void leave(table *t) {
    pthread_mutex_unlock(&t->lock);
}

/* ---- Entries. All of these need the lock. ---- */

/* The link that points at the key's entry, or the null link that ends its bucket. */
static entry **link_to(const table *t, tks_bytes key, uint64_t hash) {
    entry **link = &t->buckets[hash & (t->bucket_count - 1)];
    while (*link && ((*link)->hash != hash ||
                     !tks_bytes_equal((tks_bytes){(*link)->key, (*link)->length}, key)))
        link = &(*link)->chain;
    return link;
}

/* The hash has no secret, so keys can be made to share a bucket. Only those get this far. */
static bool is_crowded(const table *t, uint64_t hash) {
    size_t length = 0;
    for (const entry *item = t->buckets[hash & (t->bucket_count - 1)]; item; item = item->chain)
        length++;
    return length >= MAX_CHAIN;
}

static void unlist(table *t, const entry *item) {
    *(item->older ? &item->older->newer : &t->oldest) = item->newer;
    *(item->newer ? &item->newer->older : &t->newest) = item->older;
}

static void list_as_newest(table *t, entry *item) {
    item->older = t->newest;
    item->newer = NULL;
    *(t->newest ? &t->newest->newer : &t->oldest) = item;
    t->newest = item;
}

/* The surcharge may be others' doing, so it never takes the newest object. */
static bool is_over(const table *t, size_t bytes, const atomic_size_t *surcharge) {
    return t->bytes > bytes ||
           (surcharge && t->count > 1 && atomic_load(surcharge) > bytes - t->bytes);
}

static void evict_down_to(table *t, size_t bytes, const atomic_size_t *surcharge) {
    for (entry *item = t->oldest, *next; item && is_over(t, bytes, surcharge); item = next) {
        next = item->newer;
        *link_to(t, (tks_bytes){item->key, item->length}, item->hash) = item->chain;
        unlist(t, item);
        t->bytes -= item->bytes;
        t->count--;
        t->evictions++;
        item->kind->release(item->object);
        free(item);
    }
}

/* Without memory for more buckets, the chains just get longer. */
static void spread(table *t) {
    size_t count = t->bucket_count * 4;
    entry **buckets = calloc(count, sizeof(entry *));
    if (!buckets)
        return;
    for (entry *item = t->oldest; item; item = item->newer) {
        item->chain = buckets[item->hash & (count - 1)];
        buckets[item->hash & (count - 1)] = item;
    }
    free(t->buckets);
    t->buckets = buckets;
    t->bucket_count = count;
}

/* ---- The interface ---- */

tks_cache *tks_cache_new(size_t max_bytes, const atomic_size_t *surcharge) {
    tks_cache *cache = malloc(sizeof *cache);
    table *t = cache ? table_new() : NULL;
    if (!t) {
        free(cache);
        return NULL;
    }
    *cache = (tks_cache){t, max_bytes, surcharge};
    return cache;
}

void tks_cache_free(tks_cache *cache) {
    table *t = cache ? enter(cache) : NULL;
    if (t) {
        evict_down_to(t, 0, NULL);
        leave(t);
        table_free(t);
    }
    free(cache);
}

void tks_cache_clear(tks_cache *cache) {
    table *t = enter(cache);
    if (!t)
        return;
    evict_down_to(t, 0, NULL);
    leave(t);
}

void *tks_cache_find(tks_cache *cache, tks_bytes key) {
    uint64_t hash = tks_hash(key);
    void *object = NULL;
    table *t = enter(cache);
    if (!t)
        return NULL;
    entry *item = *link_to(t, key, hash);
    if (item) {
        unlist(t, item);
        list_as_newest(t, item);
        object = item->object;
        item->kind->retain(object);
    }
    leave(t);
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
    table *t = enter(cache);
    entry **link = t ? link_to(t, key, item->hash) : NULL;
    if (!link || *link || is_crowded(t, item->hash)) {
        free(item);
    } else {
        kind->retain(object);
        *link = item;
        list_as_newest(t, item);
        t->bytes += bytes;
        if (++t->count > t->bucket_count)
            spread(t);
        evict_down_to(t, cache->max_bytes, cache->surcharge);
    }
    if (t)
        leave(t);
}

void tks_cache_charge(tks_cache *cache, tks_bytes key, const void *object, size_t bytes) {
    uint64_t hash = tks_hash(key);
    table *t = enter(cache);
    if (!t)
        return;
    entry *item = *link_to(t, key, hash);
    if (item && item->object == object) {
        item->bytes += bytes;
        t->bytes += bytes;
        evict_down_to(t, cache->max_bytes, cache->surcharge);
    }
    leave(t);
}

tks_cache_usage tks_cache_get_usage(tks_cache *cache) {
    table *t = enter(cache);
    if (!t)
        return (tks_cache_usage){0};
    tks_cache_usage usage = {t->count, t->bytes, t->evictions};
    leave(t);
    return usage;
}

size_t tks_cache_limit(const tks_cache *cache) {
    return cache->max_bytes;
}
