/* A small engine, as a user of metal.h would write one: its own queue and buffers, and two rows.
 * One has a resident grammar, and the other one that the CPU masks. */
#ifndef TKS_TESTS_METAL_ENGINE_H
#define TKS_TESTS_METAL_ENGINE_H

#include "device_rig.h"

#include "gpu/metal/objc.h"
#include <toksieve/metal.h>

enum { ROWS = 2, TOKENS = 400, WIDTH = TOKENS + 3, STEPS = 12 };

typedef struct shared_memory {
    float logits[STEPS][ROWS][WIDTH];
    int32_t tokens[ROWS][STEPS], positions[ROWS], statuses[ROWS];
} shared_memory;

typedef struct engine {
    tks_device *device;
    tks_object queue, buffer;
    shared_memory *host, *gpu; /* the buffer's two addresses */
    tks_vocab *vocab;
    tks_grammar *grammars[ROWS];
    tks_sampler *sampler;
    tks_device_batch *batch;
} engine;

static inline engine engine_open(tks_object mtl_device, tks_device *device) {
    static const char *const sources[] = {
        "{\"type\": \"array\", \"minItems\": 20}",
        "root ::= \"[\" (root (\",\" root)*)? \"]\" | [a-z]+ \" \" root"};
    engine e = {
        device, SEND(mtl_device, "newCommandQueue"),
        SEND(mtl_device, "newBufferWithLength:options:", sizeof *e.host, MTL_STORAGE_SHARED),
        .vocab = rig_vocab(TOKENS, TKS_LEADING_SPACE_KEEP)};
    e.host = SEND(e.buffer, "contents");
    for (size_t i = 0; i < (size_t)STEPS * ROWS * WIDTH; i++)
        e.host->logits[i / WIDTH / ROWS][i / WIDTH % ROWS][i % WIDTH] = rig_normal();
    rig_ok(tks_metal_attach(device, e.buffer, (void **)&e.gpu, &error));
    for (size_t row = 0; row < ROWS; row++)
        rig_ok(tks_grammar_compile(e.vocab, row ? TKS_GRAMMAR_GBNF : TKS_GRAMMAR_JSON_SCHEMA,
                                   sources[row], strlen(sources[row]), NULL, &e.grammars[row],
                                   &error));
    tks_sampler_options sampling;
    tks_sampler_options_init(&sampling, sizeof sampling);
    sampling.has_seed = true;
    sampling.top_p = 0.9F;
    rig_ok(tks_sampler_new(&sampling, &e.sampler, &error));
    tks_device_batch_options options = rig_options(ROWS, 0);
    tks_device_buffers buffers = {e.gpu->tokens[0], STEPS, e.gpu->positions, e.gpu->statuses, NULL};
    rig_ok(tks_device_batch_new(device, e.vocab, &options, &buffers, &e.batch, &error));
    return e;
}

/* A command buffer for engine_commit, which starts both rows. */
static inline tks_object engine_start(engine *e) {
    void *pool = objc_autoreleasePoolPush();
    tks_object commands = SEND(SEND(e->queue, "commandBuffer"), "retain");
    objc_autoreleasePoolPop(pool);
    for (size_t index = 0; index < ROWS; index++) {
        tks_device_grammar_info info;
        tks_device_row row = rig_row(e->grammars[index], e->sampler);
        rig_ok(tks_device_load(e->batch, row.grammar, &info, commands, &error));
        assert_int_equal(info.resident, index == 0);
        rig_ok(tks_device_set_row(e->batch, index, &row, commands, &error));
    }
    return commands;
}

static inline tks_status engine_step(engine *e, size_t step, tks_object commands,
                                     tks_error *error) {
    tks_logit_rows logits = {e->gpu->logits[step], TKS_DTYPE_F32, ROWS, WIDTH, WIDTH};
    return tks_device_step(e->batch, &logits, NULL, commands, error);
}

static inline void engine_commit(tks_object commands) {
    SEND(commands, "commit");
    SEND(commands, "release");
}

/* Checks all the steps' tokens against the CPU's. */
static inline void engine_check(const engine *e) {
    uint32_t mask[(WIDTH + 31) / 32];
    for (size_t index = 0; index < ROWS; index++) {
        tks_matcher *matcher;
        rig_ok(tks_matcher_new(e->grammars[index], NULL, &matcher, &error));
        for (size_t step = 0; step < STEPS; step++) {
            tks_row row = {e->host->logits[step][index], TKS_DTYPE_F32, WIDTH, mask,
                           sizeof mask / sizeof *mask};
            int32_t token = RIG_PAD;
            if (!tks_matcher_is_terminated(matcher)) {
                rig_ok(tks_matcher_fill(matcher, mask, row.mask_words, NULL, &error));
                rig_ok(tks_sampler_sample(e->sampler, &row, step, &token, &error));
                rig_ok(tks_matcher_accept(matcher, token, &error));
            }
            assert_int_equal(e->host->tokens[index][step], token);
        }
        tks_matcher_free(matcher);
    }
}

static inline void engine_close(engine *e) {
    tks_device_batch_free(e->batch);
    tks_metal_detach(e->device, e->buffer, NULL);
    tks_sampler_free(e->sampler);
    for (size_t row = 0; row < ROWS; row++)
        tks_grammar_free(e->grammars[row]);
    tks_vocab_free(e->vocab);
    SEND(e->buffer, "release");
    SEND(e->queue, "release");
}

#endif
