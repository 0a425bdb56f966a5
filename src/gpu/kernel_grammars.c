/* Uploading the images of image.h. Grammars with an automaton in common share its pack. */
#include "gpu/kernel_batch.h"

#include "base/memory.h"
#include "gpu/image.h"

typedef struct tks_cached_pack {
    struct tks_cached_pack *next;
    tks_pack_key key;
    uint32_t *words; /* on the device */
    size_t bytes, users;
    uint32_t serial;
} tks_cached_pack;

static size_t bytes_of(const tks_words *words) {
    return words->count * sizeof *words->items;
}

/* A copy in new device memory, or NULL. */
static uint32_t *copy_to_device(tks_queue *queue, const tks_words *words) {
    const tks_driver *driver = queue->device->driver;
    /* Kernels copy whole quads. */
    uint32_t *copy = driver->allocate(queue, bytes_of(words) + 16);
    if (copy)
        driver->upload(queue, copy, words->items, bytes_of(words));
    return copy;
}

static void upload_vocab(tks_scope *scope, void *argument) {
    const tks_upload *upload = argument;
    tks_device_batch *batch = upload->batch;
    tks_kernel_batch *own = (tks_kernel_batch *)batch;
    tks_vocab_image image =
        tks_vocab_image_of(scope, batch->vocab, tks_mask_stride(&batch->memory));
    if ((own->vocab_block = copy_to_device(upload->queue, &image.words)))
        batch->memory.vocab = tks_vocab_image_at(&image, batch->vocab, own->vocab_block);
    tks_signatures_init(&own->signatures, batch->vocab);
    batch->memory.vocab.most_brackets = own->signatures.most_brackets;
}

void tks_kernel_upload_vocab(tks_device_batch *batch, tks_queue *queue) {
    if (tks_scope_run(UINT64_MAX, upload_vocab, &(tks_upload){.batch = batch, .queue = queue},
                      NULL))
        queue->status = tks_report_no_memory(queue->error);
}

static uint32_t *upload_words(const tks_upload *upload, const tks_words *words) {
    upload->batch->cache_bytes += bytes_of(words);
    upload->batch->uploaded_bytes += bytes_of(words);
    return copy_to_device(upload->queue, words);
}

static tks_cached_pack *find_or_upload_pack(const tks_upload *upload, const tks_pack_key *key) {
    tks_kernel_batch *own = (tks_kernel_batch *)upload->batch;
    tks_cached_pack *pack = own->packs;
    while (pack && memcmp(&pack->key, key, sizeof *key) != 0)
        pack = pack->next;
    if (pack) {
        tks_grammar_cache_charge(upload, pack->bytes);
        return pack;
    }
    tks_words words =
        tks_pack_of(upload->scope, own->base.vocab, key, tks_mask_stride(&own->base.memory));
    tks_grammar_cache_charge(upload, bytes_of(&words));
    pack = tks_or_fail(upload->scope, tks_malloc(sizeof *pack));
    *pack = (tks_cached_pack){own->packs,       *key, upload_words(upload, &words),
                              bytes_of(&words), 0,    ++own->last_serial};
    tks_automaton_retain(key->automaton);
    return own->packs = pack;
}

void tks_kernel_upload_grammar(const tks_upload *upload) {
    tks_scope *scope = upload->scope;
    tks_cached_grammar *cached = upload->cached;
    tks_kernel_batch *own = (tks_kernel_batch *)upload->batch;
    tks_grammar_image image = tks_grammar_image_of(scope, cached->grammar, cached->has_costs);
    tks_grammar_cache_charge(upload, bytes_of(&image.words));
    cached->packs = (tks_cached_pack **)tks_or_fail(
        scope, tks_calloc(image.packs.count + 1, sizeof *cached->packs));
    uint32_t *pack_serials = TKS_NEW(scope, uint32_t, image.packs.count + 1);
    for (uint32_t i = 0; i < image.packs.count; i++) {
        tks_cached_pack *pack = find_or_upload_pack(upload, &image.packs.items[i]);
        pack->users++;
        cached->packs[i] = pack;
        pack_serials[i] = pack->serial;
        memcpy((char *)image.words.items + i * sizeof pack->words, (void *)&pack->words,
               sizeof pack->words);
    }
    uint32_t serial = ++own->last_serial;
    if (image.signatures)
        tks_find_signatures(scope, &own->signatures, image.words.items + image.program,
                            cached->grammar->values, serial, pack_serials,
                            image.words.items + image.signatures);
    cached->device = (tks_device_grammar){.image = upload_words(upload, &image.words),
                                          .serial = serial,
                                          .words = image.words.count - image.cost_words,
                                          .cost_words = image.cost_words,
                                          .program = image.program};
}

void tks_kernel_release_grammar(tks_device_batch *batch, tks_queue *queue,
                                tks_cached_grammar *cached) {
    const tks_driver *driver = batch->device->driver;
    for (tks_cached_pack **pack = cached->packs; pack && *pack; pack++)
        (*pack)->users--;
    tks_free((void *)cached->packs);
    batch->cache_bytes -= (cached->device.words + cached->device.cost_words) * sizeof(uint32_t);
    driver->release(queue, (void *)cached->device.image);
    for (tks_cached_pack **link = &((tks_kernel_batch *)batch)->packs; *link;) {
        tks_cached_pack *pack = *link;
        if (pack->users) {
            link = &pack->next;
            continue;
        }
        *link = pack->next;
        batch->cache_bytes -= pack->bytes;
        driver->release(queue, pack->words);
        tks_automaton_release(pack->key.automaton);
        tks_free(pack);
    }
}
