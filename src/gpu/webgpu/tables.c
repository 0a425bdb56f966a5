/* The read-only binding `tables`: a vocabulary, and the resident grammars.
 *
 * Recorded work may still read any word that has been written, so none is written twice. When the
 * room runs out, a new buffer takes over the grammars that rows use. They keep their words of the
 * directory, which are their serials and all that rows know of them. */
#include "gpu/webgpu/operations.h"

#include "base/memory.h"
#include "gpu/image.h"
#include "match/cost_tables/cost_tables.h"

enum {
    HEAD_WORDS = sizeof(tks_wgsl_tables) / 4,
    SPARE_ENTRIES = 16, /* of the directory, beyond one for each row */
    LEAST_ROOM = 1 << 16,
    MOST_RANGES = 4096 /* a shader may loop over them all */
};

_Static_assert(TKS_MAX_PIECE_BYTES <= 4096, "a shader loops over a token's bytes");

static void append_costs(tks_scope *scope, tks_words *words, const tks_grammar *grammar) {
    const tks_lexeme_record *root = TKS_RECORD(tks_lexeme_record, grammar->program, grammar->root);
    const tks_costs *costs;
    tks_check(scope, tks_costs_of(grammar, &costs, scope->error));
    uint32_t list =
        root->kind == TKS_RECORD_STACK_MACHINE
            ? tks_image_append(scope, words, costs->lists, costs->depths * sizeof *costs->lists)
            : tks_image_append(scope, words, tks_states_of(costs, grammar->root),
                               sizeof(tks_state_costs) +
                                   grammar->dfas[root->automaton]->state_count *
                                       sizeof(tks_state_cost));
    tks_wgsl_costs head = {
        .list = words->count + (uint32_t)(sizeof head / 4) - list,
        .depths = costs->depths,
        .drop = costs->drop,
        .endings = {costs->byte_tokens[0x80 / 32], costs->byte_tokens[0xBF / 32]}};
    tks_image_append(scope, words, &head, sizeof head);
}

/* A resident grammar is a stack machine or a lexeme. Returns its record's offset. */
static uint32_t append_grammar(tks_scope *scope, tks_words *words,
                               const tks_cached_grammar *cached) {
    const tks_grammar *grammar = cached->grammar;
    if (cached->has_costs)
        append_costs(scope, words, grammar);
    const uint32_t *root = grammar->program + grammar->root;
    if (*root == TKS_RECORD_STACK_MACHINE) {
        size_t count = ((const tks_stack_record *)root)->count;
        return tks_image_append(scope, words, root,
                                sizeof(tks_stack_record) + 2 * count * sizeof *root);
    }
    const tks_dfa *dfa = grammar->dfas[((const tks_lexeme_record *)root)->automaton];
    if (dfa->range_count > MOST_RANGES)
        tks_fail(scope, TKS_ERROR_LIMIT, "it has %u ranges of code points, past WebGPU's %d",
                 dfa->range_count, MOST_RANGES);
    uint32_t offset = tks_image_append(scope, words, root, sizeof(tks_lexeme_record));
    tks_image_append(scope, words, dfa, dfa->size);
    return offset;
}

static void append_vocab(tks_scope *scope, tks_words *words, const tks_vocab *vocab) {
    tks_wgsl_tables head = {.token_count = vocab->count,
                            .drops_leading_space = vocab->drops_leading_space};
    head.roles = tks_image_append(scope, words, vocab->roles, vocab->count);
    head.starts =
        tks_image_append(scope, words, vocab->starts, (vocab->count + 1) * sizeof *vocab->starts);
    head.pieces = tks_image_append(scope, words, vocab->bytes, vocab->starts[vocab->count]);
    memcpy(words->items, &head, sizeof head);
}

static uint32_t directory_end(const tks_device_batch *batch) {
    return HEAD_WORDS + batch->rows + SPARE_ENTRIES;
}

/* Moves to a new buffer with room for `extra` bytes more, and forgets the idle grammars. */
static void rebuild(tks_scope *scope, tks_wgsl_batch *own, tks_queue *queue, size_t extra) {
    tks_device_batch *batch = &own->base;
    tks_binding *tables = &own->call.bindings[TKS_BIND_tables];
    tks_words words = {0};
    tks_image_append(scope, &words, NULL, directory_end(batch) * sizeof(uint32_t));
    append_vocab(scope, &words, batch->vocab);
    uint32_t vocab_words = words.count;
    tks_grammar_cache_drop(batch, queue, true);
    for (const tks_cached_grammar *live = batch->cache; live; live = live->next) {
        if (live->device.kind != TKS_RESIDENT_GRAMMAR)
            continue;
        uint32_t offset = append_grammar(scope, &words, live);
        words.items[live->device.serial] = offset;
    }
    uint64_t used = words.count * (uint64_t)4;
    uint64_t spare = used - vocab_words * (uint64_t)4 + extra + LEAST_ROOM;
    uint64_t size = used + extra;
    size += size + spare <= tks_webgpu_of(queue)->max_binding_bytes ? spare : 0;
    void *buffer = tks_wgpu_buffer_new(queue, "the vocabulary and the grammars", size);
    tks_wgpu_buffer_write(queue, buffer, 0, words.items, (size_t)used);
    tks_wgpu_buffer_release(queue, queue->status ? buffer : tables->buffer);
    if (queue->status)
        return;
    *tables = (tks_binding){buffer, 0, (uint32_t)size};
    own->used_bytes = (uint32_t)used;
    for (uint32_t word = 0; word < directory_end(batch); word++)
        own->is_taken[word] = word < HEAD_WORDS || words.items[word];
    batch->uploaded_bytes += (size_t)used;
}

void tks_wgsl_upload_grammar(tks_upload *upload) {
    tks_wgsl_batch *own = (tks_wgsl_batch *)upload->batch;
    const tks_binding *tables = &own->call.bindings[TKS_BIND_tables];
    uint32_t end = directory_end(&own->base);
    tks_words words = {0};
    uint32_t record = append_grammar(upload->scope, &words, upload->cached);
    size_t bytes = words.count * sizeof *words.items;
    tks_grammar_cache_charge(upload, bytes);
    if (!own->is_taken)
        own->is_taken = tks_or_fail(upload->scope, tks_calloc(end, sizeof(bool)));
    if (bytes > tables->bytes - own->used_bytes || !memchr(own->is_taken, false, end))
        rebuild(upload->scope, own, upload->queue, bytes);
    if (upload->queue->status)
        return;
    uint32_t word = 0;
    while (own->is_taken[word])
        word++;
    own->is_taken[word] = true;
    upload->cached->device.serial = word;
    uint32_t offset = own->used_bytes / 4 + record;
    tks_wgpu_buffer_write(upload->queue, tables->buffer, own->used_bytes, words.items, bytes);
    tks_wgpu_buffer_write(upload->queue, tables->buffer, word * sizeof word, &offset,
                          sizeof offset);
    own->used_bytes += (uint32_t)bytes;
    own->base.uploaded_bytes += bytes;
}
