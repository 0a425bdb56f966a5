#include "device_rig.h"

#include "shim.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <toksieve/cuda.h>
#include <toksieve/metal.h>

#ifdef RIG_METAL_MOCK
#include "mock.h"
#define HAS_ALL_SHIMS true
#else
#define HAS_ALL_SHIMS false
#endif

rig_backend backend;

static uint64_t random_state;

void rig_seed(uint64_t seed) {
    random_state = seed;
}

uint32_t rig_below(size_t count) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((random_state >> 32) * count >> 32);
}

float rig_normal(void) {
    return (float)(rig_below(1 << 20) + rig_below(1 << 20) + rig_below(1 << 20)) / (1 << 19) - 3;
}

size_t rig_share(size_t cases) {
    return (cases * backend.effort + 99) / 100;
}

#ifdef RIG_WEBGPU
int rig_run(const struct CMUnitTest *tests, size_t count) {
    backend = (rig_backend){"webgpu", rig_webgpu_open(), 100, .is_webgpu = true};
    int failures = _cmocka_run_group_tests(backend.name, tests, count, NULL, NULL);
    tks_device_free(backend.device);
    return failures != 0;
}
#else
/* A shim has `lanes`, and a real GPU has none. */
typedef struct candidate {
    const char *name;
    tks_status (*open)(uint32_t lanes, tks_device **device, tks_error *error);
    uint32_t lanes, effort;
} candidate;

static tks_status open_cuda(uint32_t lanes, tks_device **device, tks_error *error) {
    if (!lanes)
        return tks_cuda_open(0, device, error);
    *device = tks_shim_open(lanes == 8    ? &tks_shim_8_lanes
                            : lanes == 32 ? &tks_shim_32_lanes
                                          : &tks_shim_64_lanes);
    return TKS_OK;
}

static tks_status open_metal(uint32_t lanes, tks_device **device, tks_error *error) {
#ifdef RIG_METAL_MOCK
    tks_object mtl_device = mock_device_new(lanes);
    tks_status status = lanes ? tks_metal_open(mtl_device, device, error)
                              : tks_report(error, TKS_ERROR_BACKEND, "it needs a Mac");
    SEND(mtl_device, "release");
    return status;
#else
    return lanes ? tks_report(error, TKS_ERROR_BACKEND, "this build has no mock of Metal")
                 : tks_metal_open(NULL, device, error);
#endif
}

static bool is_listed(const char *name, const char *list) {
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

int rig_run(const struct CMUnitTest *tests, size_t count) {
    const candidate candidates[] = {
        {"shim8", open_cuda, 8, 100},        {"shim32", open_cuda, 32, 4},
        {"shim64", open_cuda, 64, 4},        {"metal_shim8", open_metal, 8, 100},
        {"metal_shim32", open_metal, 32, 4}, {"cuda", open_cuda, 0, 100},
        {"metal", open_metal, 0, 100}};
    const char *named = getenv("TKS_DEVICES");
    const char *effort = getenv("TKS_EFFORT"); /* the percentage of the random cases to run */
    int failures = 0;
    size_t ran = 0;
#ifdef __SANITIZE_THREAD__
    puts("ThreadSanitizer cannot follow the shim's coroutines");
    return 77; /* which CTest reports as skipped */
#endif
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        const candidate *c = &candidates[i];
        tks_error error;
        if (named && !is_listed(c->name, named))
            continue;
        backend = (rig_backend){c->name, NULL, c->effort, .is_shim = c->lanes != 0};
        if (effort)
            backend.effort = (uint32_t)strtoul(effort, NULL, 10);
        if (c->open(c->lanes, &backend.device, &error)) {
            printf("%s did not run: %s\n", c->name, error.message);
            failures += named || (c->lanes && HAS_ALL_SHIMS);
            continue;
        }
        /* With few cores, small batches already take the bulk scan. */
        if (backend.is_shim)
            backend.device->cores = c->lanes == 8 ? 2 : 4;
        rig_seed(i);
        printf("Back end: %s\n", backend.name);
        failures += _cmocka_run_group_tests(backend.name, tests, count, NULL, NULL);
        tks_device_free(backend.device);
        ran++;
    }
    return failures || !ran;
}
#endif

#define DRIVE(function, ...)                                                                       \
    do {                                                                                           \
        tks_error error;                                                                           \
        tks_queue queue = {backend.device, NULL, TKS_OK, &error};                                  \
        backend.device->driver->function(&queue, __VA_ARGS__);                                     \
        if (queue.status)                                                                          \
            fail_msg("%s", error.message);                                                         \
    } while (0)

void *rig_new(const void *from, size_t bytes) {
    tks_queue queue = {backend.device, NULL, TKS_OK, NULL};
    void *memory = backend.device->driver->allocate(&queue, bytes ? bytes : 1);
    assert_non_null(memory);
    if (from)
        rig_write(memory, from, bytes);
    return memory;
}

void rig_write(void *to, const void *from, size_t bytes) {
    DRIVE(upload, to, from, bytes);
}

void rig_read(void *to, const void *from, size_t bytes) {
    DRIVE(download, to, from, bytes);
}

int32_t rig_int(const int32_t *at) {
    int32_t value;
    rig_read(&value, at, sizeof value);
    return value;
}

void rig_free(void *memory) {
    DRIVE(release, memory);
}

tks_device_batch_options rig_options(size_t rows, size_t width) {
    tks_device_batch_options options;
    tks_device_batch_options_init(&options, sizeof options);
    options.rows = rows;
    options.width = width;
    options.pad_id = RIG_PAD;
    options.mask_cache_bytes = 1 << 20;
    return options;
}

rig rig_open(const tks_vocab *vocab, tks_device_batch_options options, size_t capacity) {
    size_t bytes = options.rows * sizeof(int32_t);
    rig r = {NULL,
             options,
             {rig_new(NULL, bytes * capacity), capacity, rig_new(NULL, bytes), rig_new(NULL, bytes),
              rig_new(NULL, bytes)}};
    rig_ok(tks_device_batch_new(backend.device, vocab, &options, &r.buffers, &r.batch, &error));
    return r;
}

void rig_close(rig *r) {
    tks_device_batch_free(r->batch);
    rig_free(r->buffers.tokens);
    rig_free(r->buffers.positions);
    rig_free(r->buffers.statuses);
    rig_free(r->buffers.next_tokens);
}

tks_device_row rig_row(const tks_grammar *grammar, const tks_sampler *sampler) {
    tks_device_row row;
    tks_device_row_init(&row, sizeof row);
    row.grammar = grammar;
    row.sampler = sampler;
    return row;
}

tks_vocab *rig_vocab(size_t count, tks_leading_space leading_space) {
    static const char *const parts[] = {
        "\"", "\"",    "\",",  "\":",      ",\"",  "{\"",  "\"}",      "[\"",  "\"]",
        "{",  "}",     "[",    "]",        ",",    ":",    " ",        " ",    "  ",
        "\n", "\\",    "\\n",  "\\u00",    "\\\"", "0",    "1",        "25",   ".",
        "-",  "e",     "a",    "b",        "id",   "na",   "me",       "name", "tags",
        "x",  "th",    "ing",  "true",     "nu",   "ll",   "@",        "<",    ">",
        "</", "think", "tool", "\xC3\xA9", "\xC3", "\xA9", "\xE4\xB8", "\xAD"};
    enum { MOST_PARTS = 5, PIECE_BYTES = 32 };
    tks_bytes *pieces = calloc(count, sizeof *pieces);
    char *text = calloc(count, PIECE_BYTES);
    for (size_t id = 0; id < count; id++) {
        char *piece = text + id * PIECE_BYTES;
        size_t length = 0;
        if (id < 2)
            length = (size_t)snprintf(piece, PIECE_BYTES, "%s", id ? "<call>" : "</s>");
        else if (id < 258)
            piece[length++] = (char)(id - 2 + ' ');
        for (uint32_t left = id < 258 ? 0 : 1 + rig_below(MOST_PARTS); left; left--)
            length += (size_t)snprintf(piece + length, PIECE_BYTES - length, "%s",
                                       parts[rig_below(sizeof parts / sizeof *parts)]);
        pieces[id] = (tks_bytes){piece, length};
    }
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = (const int32_t[]){0};
    options.eos_count = options.control_count = 1;
    options.control_ids = (const int32_t[]){1};
    options.width = count + 3;
    options.leading_space = leading_space;
    tks_vocab *vocab;
    rig_ok(tks_vocab_new(pieces, count, &options, &vocab, &error));
    free(text);
    free(pieces);
    return vocab;
}

tks_grammar *rig_stack_machine(const tks_vocab *vocab) {
    size_t count = tks_vocab_token_count(vocab);
    int32_t *tables = malloc(2 * count * sizeof *tables);
    for (size_t i = 0; i < 2 * count; i++)
        tables[i] = (int32_t)rig_below(3);
    tks_grammar *grammar;
    rig_ok(tks_grammar_stack_machine(vocab, tables, tables + count, tables, count, 1, &grammar,
                                     &error));
    free(tables);
    return grammar;
}
