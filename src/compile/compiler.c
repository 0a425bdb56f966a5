/* The compiler object: a cache of grammars, the list of pending compilations that equal requests
 * share, and threads that work through that list. One lock guards it all, and is never held while
 * compiling. Whoever waits for a compilation that has not begun runs it, and puts it back in the
 * queue if it is interrupted. */
#include "base/fork.h"
#include "base/memory.h"
#include "base/pool.h"
#include "compile/compile.h"
#include "grammar/grammar.h"

enum { MILLISECONDS_BETWEEN_CHECKS = 30 };

typedef enum stage { QUEUED, RUNNING, DONE } stage;

struct tks_compilation {
    tks_compiler *compiler;
    tks_compilation *next; /* among the pending */
    size_t references;     /* the callers', and one while it is pending */
    _Atomic(stage) stage;
    uint32_t era;          /* the compiler's, when it joined the pending */
    bool submitted;        /* it goes on whether or not anyone waits */
    tks_compiler_key *key; /* while it is pending */
    tks_grammar *grammar;
    tks_error error; /* if it is done and has no grammar */
};

struct tks_compiler {
    tks_mutex lock;
    tks_condvar queued, done;
    tks_fork_guard process;
    uint32_t era;   /* counts the recoveries after a fork */
    size_t handles; /* that callers hold: the compiler's own, and its compilations' */
    tks_vocab *vocab;
    tks_cache *cache;
    tks_compilation *pending; /* oldest first */
    tks_compiler_stats stats;
    uint32_t max_threads, thread_count;
    tks_os_thread threads[];
};

static const tks_compiler_options defaults = {
    .size = sizeof defaults, .cache_bytes = 64 << 20, .threads = 1};

void tks_compiler_options_init(tks_compiler_options *options, size_t size) {
    tks_options_write(options, size, &defaults, sizeof defaults);
}

/* Takes the lock. A new process, such as the child of a fork, has none of the threads. One of them
 * may have held the lock and left the pending list half changed, so all of that is made anew. */
static void enter(tks_compiler *c) {
    if (tks_fork_begin_recovery(&c->process)) {
        c->lock = TKS_MUTEX_INIT;
        c->queued = TKS_CONDVAR_INIT;
        c->done = TKS_CONDVAR_INIT;
        c->thread_count = 0;
        c->pending = NULL;
        c->stats.pending = 0;
        c->era++;
        tks_fork_end_recovery(&c->process);
    }
    tks_mutex_lock(&c->lock);
}

static void leave(tks_compiler *c) {
    tks_mutex_unlock(&c->lock);
}

/* ---- Compilations. All of these need the lock. ---- */

static void release(tks_compilation *job) {
    if (--job->references)
        return;
    tks_grammar_free(job->grammar);
    tks_free(job->key);
    tks_free(job);
}

static void retain_grammar(void *grammar) {
    tks_grammar_retain(grammar);
}

static void release_grammar(void *grammar) {
    tks_grammar_free(grammar);
}

static void enqueue(tks_compiler *c, tks_compilation *job) {
    tks_compilation **link = &c->pending;
    while (*link)
        link = &(*link)->next;
    *link = job;
    job->next = NULL;
    job->stage = QUEUED;
    job->era = c->era;
    c->stats.pending++;
}

/* Queues a job again if a fork interrupted it, and says so. */
static bool resume(tks_compiler *c, tks_compilation *job) {
    bool interrupted = job->stage != DONE && job->era != c->era;
    if (interrupted)
        enqueue(c, job);
    return interrupted;
}

static void dequeue(tks_compiler *c, const tks_compilation *job) {
    tks_compilation **link = &c->pending;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    c->stats.pending--;
}

static void finish(tks_compiler *c, tks_compilation *job) {
    static const tks_cache_kind kind = {retain_grammar, release_grammar};
    if (job->grammar)
        tks_cache_add(c->cache, job->key->bytes, job->grammar, &kind,
                      tks_grammar_bytes(job->grammar));
    else
        c->stats.failures++;
    /* First, so that after a fork any job that is not done still has its key. */
    job->stage = DONE;
    dequeue(c, job);
    tks_free(job->key);
    job->key = NULL;
    tks_condvar_broadcast(&c->done);
}

/* False if it was interrupted, and is queued again. Else the job loses the reference that it had
 * for being pending. */
static bool run(tks_compiler *c, tks_compilation *job, tks_interrupt interrupt) {
    const tks_compiler_key *key = job->key;
    tks_grammar_options options = key->options;
    options.interrupt = interrupt;
    job->stage = RUNNING;
    leave(c);
    tks_status status =
        tks_grammar_compile(c->vocab, key->kind, key->source.data, key->source.length, &options,
                            &job->grammar, &job->error);
    enter(c);
    resume(c, job); /* the interrupt's check may have forked */
    if (status != TKS_ERROR_INTERRUPTED) {
        finish(c, job);
        release(job);
        return true;
    }
    job->stage = QUEUED;
    tks_condvar_broadcast(&c->done);
    return false;
}

/* Unlike the others, this is called without the lock. */
static bool is_abandoned(void *argument) {
    tks_compiler *c = argument;
    enter(c);
    bool abandoned = !c->handles;
    leave(c);
    return abandoned;
}

static void *serve(void *argument) {
    tks_compiler *c = argument;
    enter(c);
    while (c->handles) {
        tks_compilation *job = c->pending;
        while (job && job->stage != QUEUED)
            job = job->next;
        if (job)
            run(c, job, (tks_interrupt){is_abandoned, c});
        else
            tks_condvar_wait(&c->queued, &c->lock);
    }
    leave(c);
    return NULL;
}

/* Sees that some thread will take a queued job. If none can start, the job runs here. */
static void dispatch(tks_compiler *c, tks_compilation *job) {
    if (job->stage != QUEUED)
        return;
    if (c->thread_count < c->max_threads && c->thread_count < c->stats.pending &&
        tks_thread_start(&c->threads[c->thread_count], serve, c, NULL) == TKS_OK)
        c->thread_count++;
    if (c->thread_count)
        tks_condvar_signal(&c->queued);
    else
        run(c, job, (tks_interrupt){0});
}

/* Waits until some job ends or is queued again, or a while. False if it is then interrupted. */
static bool wait_for_change(tks_compiler *c, tks_interrupt interrupt) {
    if (!interrupt.check) {
        tks_condvar_wait(&c->done, &c->lock);
        return true;
    }
    tks_condvar_wait_for(&c->done, &c->lock, MILLISECONDS_BETWEEN_CHECKS);
    leave(c);
    bool interrupted = interrupt.check(interrupt.context);
    enter(c);
    return !interrupted;
}

/* Sees a job to its end. False if that is interrupted. */
static bool await(tks_compiler *c, tks_compilation *job, tks_interrupt interrupt) {
    bool going_on = true;
    while (going_on && job->stage != DONE) {
        resume(c, job);
        going_on = job->stage == RUNNING ? wait_for_change(c, interrupt) : run(c, job, interrupt);
    }
    if (!going_on && job->submitted)
        dispatch(c, job);
    return going_on;
}

/* The compilation for a key, which it takes over. NULL when memory runs out. */
static tks_compilation *find_or_add(tks_compiler *c, tks_compiler_key *key) {
    tks_grammar *cached = tks_cache_find(c->cache, key->bytes);
    tks_compilation *pending = cached ? NULL : c->pending;
    while (pending && !tks_bytes_equal(pending->key->bytes, key->bytes))
        pending = pending->next;
    tks_compilation *job = pending ? pending : tks_malloc(sizeof *job);
    if (!job) {
        tks_grammar_free(cached);
    } else if (pending) {
        job->references++;
        c->stats.joins++;
    } else if (cached) {
        *job = (tks_compilation){.compiler = c, .references = 1, .stage = DONE, .grammar = cached};
        c->stats.hits++;
    } else {
        *job = (tks_compilation){.compiler = c, .references = 2, .key = key};
        enqueue(c, job);
        c->stats.misses++;
        return job;
    }
    tks_free(key);
    return job;
}

/* ---- The public calls ---- */

static void destroy(tks_compiler *c) {
    for (uint32_t i = 0; i < c->thread_count; i++)
        tks_thread_join(&c->threads[i]);
    for (tks_compilation *job = c->pending, *next; job; job = next) {
        next = job->next;
        release(job);
    }
    tks_cache_free(c->cache);
    tks_vocab_free(c->vocab);
    tks_free(c);
}

/* Drops a caller's handle: a compilation's, or the compiler's own if `job` is NULL. */
static void drop_handle(tks_compiler *c, tks_compilation *job) {
    enter(c);
    /* An interrupted job that nobody else asked for is dropped. */
    if (job && job->stage == QUEUED && job->era == c->era && !job->submitted &&
        job->references == 2) {
        dequeue(c, job);
        job->references--;
    }
    if (job)
        release(job);
    bool last = --c->handles == 0;
    if (last)
        tks_condvar_broadcast(&c->queued);
    leave(c);
    if (last)
        destroy(c);
}

tks_status tks_compiler_new(const tks_vocab *vocab, const tks_compiler_options *options,
                            tks_compiler **compiler, tks_error *error) {
    if (!vocab || !compiler)
        return tks_report(error, TKS_ERROR_ARGUMENT, "vocab and compiler must not be NULL");
    tks_compiler_options own = defaults;
    tks_status status = tks_options_read(&own, sizeof own, options, error);
    if (!status)
        status = tks_check_threads(own.threads, error);
    if (status)
        return status;
    tks_compiler *c = tks_calloc(1, sizeof *c + own.threads * sizeof(tks_os_thread));
    tks_cache *cache = c ? tks_cache_new(own.cache_bytes, &vocab->evicted_bytes) : NULL;
    if (!cache) {
        tks_free(c);
        return tks_report_no_memory(error);
    }
    c->handles = 1;
    c->vocab = tks_vocab_retain(vocab);
    c->cache = cache;
    c->max_threads = own.threads;
    *compiler = c;
    return TKS_OK;
}

void tks_compiler_free(tks_compiler *compiler) {
    if (compiler)
        drop_handle(compiler, NULL);
}

void tks_compilation_free(tks_compilation *compilation) {
    if (compilation)
        drop_handle(compilation->compiler, compilation);
}

static tks_status request(tks_compiler *c, tks_grammar_kind kind, tks_bytes source,
                          const tks_grammar_options *options, bool in_background,
                          tks_compilation **job, tks_error *error) {
    tks_grammar_options own;
    *job = NULL;
    tks_status status = tks_grammar_options_read(&own, options, source, error);
    if (status)
        return status;
    tks_compiler_key *key = tks_compiler_key_new(kind, source, &own);
    enter(c);
    *job = key ? find_or_add(c, key) : NULL;
    c->handles += *job != NULL;
    if (*job && in_background) {
        (*job)->submitted = true;
        dispatch(c, *job);
    }
    leave(c);
    return *job ? TKS_OK : tks_report_no_memory(error);
}

tks_status tks_compiler_submit(tks_compiler *compiler, tks_grammar_kind kind, const char *source,
                               size_t length, const tks_grammar_options *options,
                               tks_compilation **compilation, tks_error *error) {
    if (!compiler || !compilation)
        return tks_report(error, TKS_ERROR_ARGUMENT, "compiler and compilation must not be NULL");
    return request(compiler, kind, (tks_bytes){source, length}, options, true, compilation, error);
}

tks_status tks_compiler_compile(tks_compiler *compiler, tks_grammar_kind kind, const char *source,
                                size_t length, const tks_grammar_options *options,
                                tks_grammar **grammar, tks_error *error) {
    if (!compiler || !grammar)
        return tks_report(error, TKS_ERROR_ARGUMENT, "compiler and grammar must not be NULL");
    tks_compilation *job;
    *grammar = NULL;
    tks_status status =
        request(compiler, kind, (tks_bytes){source, length}, options, false, &job, error);
    tks_grammar_options own = {0};
    if (!status)
        status = tks_options_read(&own, sizeof own, options, error);
    if (!status)
        status = tks_compilation_wait_unless(job, own.interrupt, grammar, error);
    tks_compilation_free(job);
    return status;
}

bool tks_compilation_is_ready(tks_compilation *compilation) {
    if (!compilation)
        return true;
    tks_compiler *c = compilation->compiler;
    enter(c);
    if (resume(c, compilation))
        dispatch(c, compilation);
    bool ready = compilation->stage == DONE;
    leave(c);
    return ready;
}

tks_status tks_compilation_wait(tks_compilation *compilation, tks_grammar **grammar,
                                tks_error *error) {
    return tks_compilation_wait_unless(compilation, (tks_interrupt){0}, grammar, error);
}

tks_status tks_compilation_wait_unless(tks_compilation *compilation, tks_interrupt interrupt,
                                       tks_grammar **grammar, tks_error *error) {
    if (!compilation || !grammar)
        return tks_report(error, TKS_ERROR_ARGUMENT, "compilation and grammar must not be NULL");
    tks_compiler *c = compilation->compiler;
    enter(c);
    bool done = await(c, compilation, interrupt);
    leave(c);
    *grammar = done && compilation->grammar ? tks_grammar_retain(compilation->grammar) : NULL;
    if (!done)
        return tks_report(error, TKS_ERROR_INTERRUPTED,
                          "the wait for a compilation was interrupted");
    if (!*grammar && error)
        *error = compilation->error;
    return *grammar ? TKS_OK : compilation->error.status;
}

void tks_compiler_get_stats(tks_compiler *compiler, tks_compiler_stats *stats, size_t size) {
    if (!compiler || !stats)
        return;
    enter(compiler);
    tks_compiler_stats own = compiler->stats;
    tks_cache_usage usage = tks_cache_get_usage(compiler->cache);
    leave(compiler);
    own.evictions = usage.evictions;
    own.grammars = usage.count;
    own.bytes = usage.bytes;
    memset(stats, 0, size);
    memcpy(stats, &own, size < sizeof own ? size : sizeof own);
}
