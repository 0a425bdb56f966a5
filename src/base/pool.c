#include "base/pool.h"

#include "base/error.h"
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 20, LOOKS_PER_YIELD = 64 };

typedef struct helper {
    tks_pool *pool;
    pthread_t thread;
} helper;

struct tks_pool {
    /* A thread reads the job only after it has claimed an item, and the job stays until every
     * claimed item is finished. */
    atomic_size_t unclaimed, unfinished;
    size_t count;
    tks_pool_task *task;
    void *context;

    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    bool stopping;
    pid_t process; /* the one that the helpers run in */
    uint64_t spin_nanoseconds;
    uint32_t wanted, started;
    helper helpers[];
};

tks_status tks_check_threads(uint32_t threads, tks_error *error) {
    if (threads < 1 || threads > TKS_MAX_THREADS)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "threads must be from 1 to TKS_MAX_THREADS (%d), not %u", TKS_MAX_THREADS,
                          threads);
    return TKS_OK;
}

tks_status tks_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                            tks_error *error) {
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (!failure) {
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        failure = pthread_create(thread, &attributes, run, argument);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        pthread_attr_destroy(&attributes);
    }
    if (failure)
        return tks_report(error, TKS_ERROR_MEMORY, "the system refused a thread (error %d)",
                          failure);
    return TKS_OK;
}

static uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Watches for a short while for a counter to be, or not to be, zero. Yielding keeps this cheap when
 * there are more threads than cores. */
static bool spin_until(const tks_pool *pool, const atomic_size_t *counter, bool zero) {
    uint64_t deadline = nanoseconds() + pool->spin_nanoseconds;
    while (nanoseconds() < deadline) {
        for (int look = 0; look < LOOKS_PER_YIELD; look++)
            if ((atomic_load(counter) == 0) == zero)
                return true;
        sched_yield();
    }
    return false;
}

/* Says whether this thread finished the job's last item. */
static bool take_items(tks_pool *pool, uint32_t thread) {
    size_t done = 0;
    for (size_t left = atomic_load(&pool->unclaimed); left > 0;) {
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1))
            continue;
        pool->task(pool->context, pool->count - left, thread);
        done++;
        left = atomic_load(&pool->unclaimed);
    }
    return done > 0 && atomic_fetch_sub(&pool->unfinished, done) == done;
}

static void announce(tks_pool *pool, pthread_cond_t *event) {
    /* Passing through the lock orders this after any sleeper's last look. */
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(event);
}

/* False when the pool is being freed. */
static bool wait_for_job(tks_pool *pool) {
    if (spin_until(pool, &pool->unclaimed, false))
        return true;
    pthread_mutex_lock(&pool->lock);
    /* Not a loop: a helper that wakes too late for one job should be awake for the next. */
    if (!pool->stopping && atomic_load(&pool->unclaimed) == 0)
        pthread_cond_wait(&pool->posted, &pool->lock); // NOLINT(*-spuriously-wake-up-functions)
    bool stopping = pool->stopping;
    pthread_mutex_unlock(&pool->lock);
    return !stopping;
}

static void *help(void *argument) {
    const helper *self = argument;
    tks_pool *pool = self->pool;
    while (wait_for_job(pool))
        if (take_items(pool, (uint32_t)(self - pool->helpers) + 1))
            announce(pool, &pool->finished);
    return NULL;
}

/* After a fork the old lock and conditions may name threads that are gone, so all are made anew. */
static tks_status start_helpers(tks_pool *pool, tks_error *error) {
    pool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pool->posted = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pool->finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pool->process = getpid();
    for (pool->started = 0; pool->started < pool->wanted; pool->started++) {
        helper *next = &pool->helpers[pool->started];
        next->pool = pool;
        tks_status status = tks_thread_start(&next->thread, help, next, error);
        if (status)
            return status;
    }
    return TKS_OK;
}

tks_status tks_pool_new(uint32_t threads, uint32_t spin_microseconds, tks_pool **pool,
                        tks_error *error) {
    tks_pool *made = calloc(1, sizeof *made + (threads - 1) * sizeof(helper));
    if (!made)
        return tks_report_no_memory(error);
    made->wanted = threads - 1;
    made->spin_nanoseconds = spin_microseconds * UINT64_C(1000);
    tks_status status = start_helpers(made, error);
    if (status)
        tks_pool_free(made);
    else
        *pool = made;
    return status;
}

void tks_pool_free(tks_pool *pool) {
    if (pool && pool->process == getpid()) {
        pthread_mutex_lock(&pool->lock);
        pool->stopping = true;
        pthread_cond_broadcast(&pool->posted);
        pthread_mutex_unlock(&pool->lock);
        for (uint32_t i = 0; i < pool->started; i++)
            pthread_join(pool->helpers[i].thread, NULL);
        pthread_cond_destroy(&pool->posted);
        pthread_cond_destroy(&pool->finished);
        pthread_mutex_destroy(&pool->lock);
    }
    free(pool);
}

void tks_pool_run(tks_pool *pool, size_t count, tks_pool_task *task, void *context) {
    if (count < 2 || pool->wanted == 0) {
        for (size_t item = 0; item < count; item++)
            task(context, item, 0);
        return;
    }
    /* If some threads do not start, the others do their share. */
    if (pool->process != getpid())
        (void)start_helpers(pool, NULL);
    pool->count = count;
    pool->task = task;
    pool->context = context;
    atomic_store(&pool->unfinished, count);
    atomic_store(&pool->unclaimed, count);
    announce(pool, &pool->posted);
    if (take_items(pool, 0) || spin_until(pool, &pool->unfinished, true))
        return;
    pthread_mutex_lock(&pool->lock);
    while (atomic_load(&pool->unfinished) > 0)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
