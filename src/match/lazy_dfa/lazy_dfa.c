/* The lazy DFAs' pool and limits. A grammar keeps those that are idle, and lends one for a mask.
 *
 * A DFA counts all the work and memory that went into it. If those are within the limits, so is
 * what any one mask from it would take on a new DFA. If not, the mask is tried on a new one. So an
 * outcome never depends on what was cached. */
#include "match/lazy_dfa/lazy_dfa.h"

#include "base/memory.h"
#include "match/reader.h"

enum {
    POOL_SLOTS = 128,
    MOST_COLUMNS = 160, /* a grammar that lists thousands of characters keeps small states */
    FIRST_HEAP_WORDS = 4096,
    CACHE_SHARES = 4,      /* one DFA takes at most this fraction of the vocabulary's cache */
    LEAST_BYTES = 4 << 20, /* that it may take under any limit, since its masks alone are large */
    WORK_SHARES = 8,
    WORK_PER_RECORD = 32
};

typedef struct pool {
    tks_attachment attachment;
    _Atomic(tks_lazy *) idle[2][POOL_SLOTS]; /* without and with costs */
} pool;

static size_t bytes_of(const tks_lazy *lazy) {
    return tks_flat_map_bytes(&lazy->records) + tks_flat_map_bytes(&lazy->projections) +
           lazy->trie_bytes + (size_t)2 * lazy->heap.used * sizeof *lazy->heap.words;
}

static void share_bytes(tks_lazy *lazy, size_t bytes) {
    if (bytes == lazy->shared_bytes)
        return;
    atomic_fetch_add(&lazy->grammar->slice_bytes, bytes - lazy->shared_bytes);
    atomic_fetch_add(&lazy->grammar->vocab->evicted_bytes, bytes - lazy->shared_bytes);
    lazy->shared_bytes = bytes;
}

static void free_lazy(tks_lazy *lazy) {
    if (!lazy)
        return;
    share_bytes(lazy, 0);
    for (uint32_t i = 0; i < lazy->trie_count; i++)
        tks_free(lazy->tries[i]);
    tks_free((void *)lazy->tries);
    tks_earley_free(lazy->earley);
    tks_flat_map_release(&lazy->records);
    tks_flat_map_release(&lazy->projections);
    tks_free(lazy->heap.words);
    tks_free(lazy->classes.examples);
    tks_free(lazy->classes.lists);
    tks_free(lazy->configs);
    tks_free(lazy->words);
    tks_free(lazy->found.of[0]);
    tks_free(lazy->latest.found.of[0]);
    tks_free(lazy);
}

/* A fault leaves it fit for free_lazy. */
static void set_up(tks_lazy *lazy) {
    const tks_grammar *grammar = lazy->grammar;
    tks_scope *scope = lazy->scope;
    lazy->cfg = tks_cfg_at(grammar->program, grammar->rules);
    lazy->earley =
        tks_or_fail(scope, tks_earley_new(lazy->cfg, &lazy->heap, grammar->limits.earley_items));
    lazy->cells = tks_earley_cells(lazy->earley);
    lazy->cells->costs = tks_rule_costs_of(lazy->costs);
    tks_find_classes(scope, grammar, &lazy->cfg, &lazy->classes);
    lazy->columns = lazy->classes.count < MOST_COLUMNS ? lazy->classes.count : MOST_COLUMNS;
    lazy->found = tks_rank_sets_new(scope, lazy->index);
    lazy->latest.found = tks_rank_sets_new(scope, lazy->index);
    lazy->heap = (tks_heap){tks_or_fail(scope, tks_malloc(FIRST_HEAP_WORDS * sizeof(uint32_t))), 1,
                            FIRST_HEAP_WORDS, false};
}

static tks_lazy *new_lazy(tks_grammar *grammar, const tks_costs *costs) {
    const tks_word_index *index = grammar->vocab->index->words;
    tks_lazy *lazy = tks_malloc(sizeof *lazy + (index->longest_head + 1) * sizeof *lazy->path);
    if (lazy)
        *lazy = (tks_lazy){
            .grammar = grammar, .program = grammar->program, .index = index, .costs = costs};
    return lazy;
}

/* ---- The pool ---- */

static void free_pool(tks_attachment *attachment) {
    pool *p = (pool *)attachment;
    for (uint32_t with_costs = 0; with_costs < 2; with_costs++)
        for (uint32_t slot = 0; slot < POOL_SLOTS; slot++)
            free_lazy(atomic_load(&p->idle[with_costs][slot]));
    tks_free(p);
}

static pool *pool_of(tks_grammar *grammar) {
    tks_attachment *known = atomic_load(&grammar->lazy_pool);
    if (known)
        return (pool *)known;
    pool *made = tks_calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->attachment.free = free_pool;
    if (atomic_compare_exchange_strong(&grammar->lazy_pool, &known, &made->attachment))
        return made;
    tks_free(made);
    return (pool *)known;
}

static tks_lazy *borrow(_Atomic(tks_lazy *) *idle) {
    tks_lazy *lazy = NULL;
    for (uint32_t slot = 0; slot < POOL_SLOTS && !lazy; slot++)
        if (atomic_load_explicit(&idle[slot], memory_order_relaxed))
            lazy = atomic_exchange(&idle[slot], NULL);
    return lazy;
}

static void give_back(_Atomic(tks_lazy *) *idle, tks_lazy *lazy) {
    const tks_grammar *grammar = lazy->grammar;
    size_t bytes = bytes_of(lazy);
    share_bytes(lazy, bytes);
    bool keeps = bytes <= tks_cache_limit(grammar->vocab->cache) / CACHE_SHARES &&
                 atomic_load(&grammar->slice_bytes) <= grammar->limits.slice_memory;
    for (uint32_t slot = 0; keeps && slot < POOL_SLOTS; slot++) {
        tks_lazy *none = NULL;
        if (atomic_compare_exchange_strong(&idle[slot], &none, lazy))
            return;
    }
    free_lazy(lazy);
}

typedef struct attempt {
    tks_lazy *lazy;
    tks_lazy_body *body;
    void *argument;
} attempt;

/* A used DFA gets only a part of the limit, so that trying twice takes little longer. */
static void run_attempt(tks_scope *scope, void *argument) {
    const attempt *a = argument;
    tks_lazy *lazy = a->lazy;
    uint64_t limit = (uint64_t)lazy->grammar->limits.step_work * TKS_COMPARISONS_PER_STEP;
    lazy->most_work = lazy->work ? tks_min64(limit, lazy->work + limit / WORK_SHARES) : limit;
    lazy->scope = scope;
    if (!lazy->earley)
        set_up(lazy);
    a->body(lazy, a->argument);
    tks_lazy_spend(lazy, 0);
}

tks_status tks_lazy_run(tks_grammar *grammar, const tks_costs *costs, tks_lazy_body *body,
                        void *argument, tks_error *error) {
    pool *p = pool_of(grammar);
    if (!p)
        return tks_report_no_memory(error);
    _Atomic(tks_lazy *) *idle = p->idle[costs != NULL];
    attempt a = {borrow(idle), body, argument};
    tks_status status = TKS_OK;
    if (!a.lazy || tks_scope_run(UINT64_MAX, run_attempt, &a, NULL)) {
        free_lazy(a.lazy);
        a.lazy = new_lazy(grammar, costs);
        status = a.lazy ? tks_scope_run(UINT64_MAX, run_attempt, &a, error)
                        : tks_report_no_memory(error);
    }
    if (status)
        free_lazy(a.lazy);
    else
        give_back(idle, a.lazy);
    return status;
}

/* ---- Limits ---- */

void tks_lazy_spend(tks_lazy *lazy, uint64_t comparisons) {
    const tks_grammar *grammar = lazy->grammar;
    if ((lazy->work += comparisons) > lazy->most_work)
        tks_report_no_work(grammar, lazy->scope->error);
    else if (bytes_of(lazy) > tks_max64(grammar->limits.memory, LEAST_BYTES))
        tks_report_no_room(grammar, lazy->scope->error);
    else
        return;
    tks_throw(lazy->scope);
}

uint32_t tks_lazy_add(tks_lazy *lazy, tks_flat_map *records, const uint32_t *key,
                      uint32_t key_words, size_t value_words) {
    tks_lazy_spend(lazy, WORK_PER_RECORD + (key_words + value_words) / 4);
    uint32_t offset = tks_flat_map_add(records, key, key_words, value_words);
    tks_check_memory(lazy->scope, offset != 0);
    return offset;
}

uint32_t *tks_lazy_word_room(tks_lazy *lazy, size_t count) {
    tks_check_memory(lazy->scope,
                     tks_grow_array(&lazy->words, &lazy->word_capacity,
                                    lazy->word_count + count + 1, sizeof *lazy->words));
    return lazy->words + lazy->word_count;
}

bool tks_lazy_parse_again(tks_lazy *lazy) {
    tks_heap *heap = &lazy->heap;
    uint64_t steps = 0;
    tks_check(lazy->scope, tks_cells_check(lazy->cells, &steps, lazy->scope->error));
    tks_lazy_spend(lazy, steps * TKS_COMPARISONS_PER_STEP);
    if (!heap->full)
        return false;
    tks_check_memory(lazy->scope, tks_grow_array(&heap->words, &heap->capacity,
                                                 heap->capacity + (size_t)1, sizeof *heap->words));
    heap->full = false;
    return true;
}
