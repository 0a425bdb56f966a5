/* Making and uploading images (see layout.h). Grammars with the same automaton share its pack. */
#include "gpu/kernel_batch.h"

#include "base/memory.h"
#include "match/cost_tables/cost_tables.h"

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

uint32_t *tks_kernel_copy_words(tks_queue *queue, const tks_words *words) {
    const tks_driver *driver = queue->device->driver;
    /* Kernels copy whole quads. */
    uint32_t *copy = driver->allocate(queue, bytes_of(words) + 16);
    if (copy)
        driver->upload(queue, copy, words->items, bytes_of(words));
    return copy;
}

static uint32_t *upload_words(const tks_upload *upload, const tks_words *words) {
    upload->batch->cache_bytes += bytes_of(words);
    upload->batch->uploaded_bytes += bytes_of(words);
    return tks_kernel_copy_words(upload->queue, words);
}

static tks_cached_pack *find_or_upload_pack(tks_upload *upload, const tks_pack_key *key) {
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

/* A copy of a program, whose lexemes come to name packs in place of automata. */
typedef struct program_copy {
    tks_scope *scope;
    const tks_cached_grammar *cached;
    tks_words words;
    TKS_VEC(tks_pack_key) packs;
    tks_map pack_numbers;
} program_copy;

/* For each record of a list that is a lexeme, or an object with lexemes for undeclared keys. */
static void name_packs(program_copy *copy, const uint32_t *records, uint32_t count) {
    const tks_grammar *grammar = copy->cached->grammar;
    for (const uint32_t *record = records; record < records + count; record++) {
        const tks_object_record *object = TKS_RECORD(tks_object_record, grammar->program, *record);
        if (object->kind == TKS_RECORD_OBJECT)
            name_packs(copy, TKS_AFTER(uint32_t, object), object->lexeme_count);
        if (object->kind != TKS_RECORD_LEXEME)
            continue;
        const tks_lexeme_record *lexeme = (const tks_lexeme_record *)object;
        tks_pack_key key = {tks_slice_key_of(lexeme, copy->cached->has_costs),
                            grammar->automata[lexeme->automaton]};
        uint32_t pack =
            tks_map_number(copy->scope, &copy->pack_numbers, &key, sizeof key, copy->packs.count);
        if (pack == copy->packs.count)
            TKS_PUSH(copy->scope, copy->packs, key);
        ((tks_lexeme_record *)(copy->words.items + *record))->automaton = pack;
    }
}

static void name_all_packs(program_copy *copy, const tks_grammar *grammar) {
    const uint32_t *program = grammar->program;
    if (grammar->rules) {
        tks_cfg cfg = tks_cfg_at(program, grammar->rules);
        name_packs(copy, cfg.terminals, cfg.tables->terminal_count);
    } else {
        name_packs(copy, &grammar->root, 1);
    }
    for (const uint32_t *at = program + grammar->values; *at; at++) {
        const uint32_t *parts = program + TKS_RECORD(tks_value_record, program, *at)->parts;
        name_packs(copy, parts + 1, *parts);
    }
}

static void append_costs(tks_scope *scope, tks_words *image, const tks_costs *costs,
                         uint32_t bound) {
    tks_image_costs head = {*costs, (uint32_t)(costs->lists - costs->of), bound};
    size_t bytes = costs->words * sizeof *costs->of;
    uint32_t offset = tks_image_append(scope, image, NULL, sizeof head + bytes);
    memcpy(image->items + offset, &head, sizeof head);
    memcpy(image->items + offset + sizeof head / 4, costs->of, bytes);
}

/* Writes each pack's address at the start of the image, and returns their serials. */
static uint32_t *link_packs(tks_upload *upload, const program_copy *copy, uint32_t *image) {
    tks_cached_grammar *cached = upload->cached;
    cached->packs = (tks_cached_pack **)tks_or_fail(
        upload->scope, tks_calloc(copy->packs.count + 1, sizeof *cached->packs));
    uint32_t *serials = TKS_NEW(upload->scope, uint32_t, copy->packs.count + 1);
    for (uint32_t i = 0; i < copy->packs.count; i++) {
        tks_cached_pack *pack = find_or_upload_pack(upload, &copy->packs.items[i]);
        pack->users++;
        cached->packs[i] = pack;
        serials[i] = pack->serial;
        memcpy((char *)image + i * sizeof pack->words, (void *)&pack->words, sizeof pack->words);
    }
    return serials;
}

void tks_kernel_upload_grammar(tks_upload *upload) {
    tks_scope *scope = upload->scope;
    tks_kernel_batch *own = (tks_kernel_batch *)upload->batch;
    const tks_grammar *grammar = upload->cached->grammar;
    const tks_costs *costs = NULL;
    if (upload->cached->has_costs && tks_costs_of(grammar, &costs, scope->error))
        tks_throw(scope);

    program_copy copy = {.scope = scope, .cached = upload->cached};
    size_t program_bytes = grammar->program_words * sizeof(uint32_t);
    tks_image_append(scope, &copy.words, grammar->program, program_bytes);
    tks_program_head head = {.start = grammar->rules ? copy.words.count : grammar->root,
                             .has_rules = grammar->rules != 0,
                             .names_tokens = grammar->features &
                                             (TKS_FEATURE_TOKEN_SETS | TKS_FEATURE_STACK_MACHINE),
                             .styled = grammar->features & TKS_FEATURE_STYLES,
                             .markers = grammar->marker_tokens,
                             .marker_count = grammar->marker_token_count};
    uint32_t bound =
        grammar->rules ? tks_append_continuations(scope, grammar, costs, &copy.words) : 0;
    tks_check_position_size(scope, grammar, copy.words.items, head.start);
    name_all_packs(&copy, grammar);
    if (!head.styled && grammar->program[grammar->values])
        head.signatures =
            tks_image_append(scope, &copy.words, NULL, program_bytes / TKS_WORDS_PER_SIGNATURE);
    /* A guess at a key's later bytes (read_in_place.h) may read this far past the program. */
    tks_image_append(scope, &copy.words, NULL, 64);

    tks_words image = {0};
    tks_image_append(scope, &image, NULL, copy.packs.count * sizeof(void *));
    head.offset = image.count + sizeof head / 4;
    tks_image_append(scope, &image, &head, sizeof head);
    tks_image_append(scope, &image, copy.words.items, bytes_of(&copy.words));
    uint32_t words = image.count;
    if (costs)
        append_costs(scope, &image, costs, bound);
    tks_grammar_cache_charge(upload, bytes_of(&image));
    const uint32_t *pack_serials = link_packs(upload, &copy, image.items);
    uint32_t serial = ++own->last_serial;
    uint32_t *program = image.items + head.offset;
    if (head.signatures)
        tks_find_signatures(scope, &own->signatures, program, grammar->values, serial, pack_serials,
                            program + head.signatures);
    upload->cached->device = (tks_device_grammar){.image = upload_words(upload, &image),
                                                  .serial = serial,
                                                  .words = words,
                                                  .cost_words = image.count - words,
                                                  .program = head.offset};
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
