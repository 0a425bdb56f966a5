/* The grammars that a batch keeps, in the order of their latest use. */
#include "gpu/batch.h"

#include "base/memory.h"
#include "grammar/grammar.h"

/* Idle grammars go once there are this many, or the cache holds this many times grammar_bytes. */
enum { MOST_IDLE = 256, MOST_SHARES = 4 };

/* Takes a grammar off the device, which leaves it to the CPU. */
static void unload(tks_device_batch *batch, tks_queue *queue, tks_cached_grammar *cached) {
    if (tks_operations_of(queue)->release_grammar)
        tks_operations_of(queue)->release_grammar(batch, queue, cached);
    cached->packs = NULL;
    cached->device = (tks_device_grammar){.kind = TKS_HOSTED_GRAMMAR};
}

static void drop(tks_device_batch *batch, tks_queue *queue, tks_cached_grammar **link) {
    tks_cached_grammar *cached = *link;
    *link = cached->next;
    unload(batch, queue, cached);
    tks_grammar_free(cached->grammar);
    tks_free(cached);
}

void tks_grammar_cache_drop(tks_device_batch *batch, tks_queue *queue, bool only_idle) {
    for (tks_cached_grammar **link = &batch->cache; *link;) {
        if (only_idle && (*link)->rows)
            link = &(*link)->next;
        else
            drop(batch, queue, link);
    }
}

static void make_room(tks_device_batch *batch, tks_queue *queue) {
    for (;;) {
        tks_cached_grammar **oldest = NULL;
        size_t idle = 0;
        for (tks_cached_grammar **link = &batch->cache; *link; link = &(*link)->next) {
            idle += !(*link)->rows;
            oldest = (*link)->rows ? oldest : link;
        }
        if (!oldest ||
            (idle < MOST_IDLE && batch->cache_bytes / MOST_SHARES < batch->options.grammar_bytes))
            return;
        drop(batch, queue, oldest);
    }
}

void tks_grammar_cache_charge(tks_upload *upload, size_t bytes) {
    size_t most = upload->batch->options.grammar_bytes;
    if ((upload->bytes += bytes) > most)
        tks_fail(upload->scope, TKS_ERROR_LIMIT, "it takes more than grammar_bytes (%zu)", most);
}

static void upload_grammar(tks_scope *scope, void *argument) {
    tks_upload *upload = argument;
    const tks_operations *operations = tks_operations_of(upload->queue);
    upload->scope = scope;
    tks_check(scope, tks_grammar_check_features(upload->cached->grammar, operations->features,
                                                scope->error));
    operations->upload_grammar(upload);
    upload->cached->device.kind = TKS_RESIDENT_GRAMMAR;
}

static tks_cached_grammar *add(tks_device_batch *batch, tks_queue *queue,
                               const tks_grammar *grammar, bool has_costs) {
    make_room(batch, queue);
    tks_cached_grammar *cached = tks_queue_calloc(queue, 1, sizeof *cached);
    if (!cached)
        return NULL;
    cached->grammar = tks_grammar_retain(grammar);
    cached->has_costs = has_costs;
    tks_error reason;
    tks_status status = tks_scope_run(UINT64_MAX, upload_grammar,
                                      &(tks_upload){NULL, batch, queue, cached, 0}, &reason);
    if (status == TKS_ERROR_MEMORY)
        tks_queue_fail(queue, status, "%s", reason.message);
    else if (status && batch->options.resident_only)
        tks_queue_fail(queue, status, "%s refuses the grammar, as %s",
                       batch->search.offer_size ? "beam search" : "resident_only", reason.message);
    else if (status)
        unload(batch, queue, cached);
    if (queue->status)
        drop(batch, queue, &cached);
    return cached;
}

tks_cached_grammar *tks_grammar_cache_load(tks_device_batch *batch, tks_queue *queue,
                                           const tks_grammar *grammar, bool has_costs) {
    if (grammar->vocab != batch->vocab)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "the grammar's vocabulary is not the batch's");
    if (queue->status)
        return NULL;
    tks_cached_grammar **link = &batch->cache;
    while (*link && ((*link)->grammar != grammar || (*link)->has_costs != has_costs))
        link = &(*link)->next;
    tks_cached_grammar *cached = *link;
    if (cached)
        *link = cached->next;
    else
        cached = add(batch, queue, grammar, has_costs);
    tks_queue_track(queue, &batch->tracker);
    if (!cached)
        return NULL;
    cached->next = batch->cache;
    return batch->cache = cached;
}
