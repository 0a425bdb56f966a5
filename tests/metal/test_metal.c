/* What metal.h adds to the conformance suite: the caller's command buffers, queues and buffers. On
 * a Mac this runs on its GPU, and elsewhere on the mock. */
#include "engine.h"

#include "gpu/batch.h"
#include "shim.h"

#ifdef RIG_METAL_MOCK
#include "mock.h"
#define NEW_MTL_DEVICE() mock_device_new(8)
#else
#define NEW_MTL_DEVICE() MTLCreateSystemDefaultDevice()
#endif

static tks_object mtl_device;
static tks_device *device;

static void a_whole_text_is_decoded_in_one_command_buffer(void **state) {
    (void)state;
    engine e = engine_open(mtl_device, device);
    tks_object commands = engine_start(&e);
    for (size_t step = 0; step < STEPS; step++)
        rig_ok(engine_step(&e, step, commands, &error));
    rig_ok(tks_metal_wait(device, &error));
    assert_int_equal(e.host->statuses[0], TKS_ROW_EMPTY);
    SEND(commands, "commit");
    SEND(commands, "waitUntilCompleted");
    SEND(commands, "release");
    engine_check(&e);
    engine_close(&e);
}

static void queues_may_run_in_another_order_than_they_were_filled(void **state) {
    (void)state;
    engine engines[] = {engine_open(mtl_device, device), engine_open(mtl_device, device)};
    tks_object commands[] = {engine_start(&engines[0]), engine_start(&engines[1])};
    for (size_t step = 0; step < STEPS; step++)
        for (size_t i = 0; i < 2; i++)
            rig_ok(engine_step(&engines[i], step, commands[i], &error));
    for (size_t i = 2; i-- > 0;) {
        engine_commit(commands[i]);
        rig_ok(tks_metal_wait(device, &error));
        engine_check(&engines[i]);
        engine_close(&engines[i]);
    }
}

static void each_step_may_have_a_command_buffer_and_logits_of_its_own(void **state) {
    (void)state;
    engine e = engine_open(mtl_device, device);
    engine_commit(engine_start(&e));
    for (size_t step = 0; step < STEPS; step++) {
        size_t bytes = sizeof e.host->logits[step];
        void *pool = objc_autoreleasePoolPush();
        tks_object commands = SEND(e.queue, "commandBuffer");
        tks_object buffer =
            SEND(mtl_device, "newBufferWithLength:options:", bytes, MTL_STORAGE_SHARED);
        tks_logit_rows logits = {NULL, TKS_DTYPE_F32, ROWS, WIDTH, WIDTH};
        memcpy(SEND(buffer, "contents"), e.host->logits[step], bytes);
        rig_ok(tks_metal_attach(device, buffer, &logits.data, &error));
        rig_ok(tks_device_step(e.batch, &logits, NULL, commands, &error));
        rig_ok(tks_metal_detach(device, buffer, &error));
        SEND(buffer, "release");
        SEND(commands, "commit");
        objc_autoreleasePoolPop(pool);
    }
    rig_ok(tks_metal_wait(device, &error));
    engine_check(&e);
    engine_close(&e);
}

static void what_metal_would_abort_on_is_refused(void **state) {
    (void)state;
    engine e = engine_open(mtl_device, device);
    tks_object commands = engine_start(&e);
    void *address;
    tks_logit_rows on_host = {e.host->logits, TKS_DTYPE_F32, ROWS, WIDTH, WIDTH};
    assert_refused(tks_device_step(e.batch, &on_host, NULL, commands, &error), TKS_ERROR_ARGUMENT,
                   "memory of this device");
    for (size_t step = 0; step < STEPS; step++)
        rig_ok(engine_step(&e, step, commands, &error));
    SEND(commands, "commit");
    assert_refused(engine_step(&e, 0, commands, &error), TKS_ERROR_ARGUMENT, "already committed");
    rig_ok(tks_metal_detach(device, e.buffer, &error));
    assert_refused(engine_step(&e, 0, NULL, &error), TKS_ERROR_ARGUMENT, "memory of this device");
    assert_refused(tks_metal_detach(device, e.buffer, &error), TKS_ERROR_ARGUMENT, "not attached");
    assert_refused(tks_metal_attach(device, NULL, &address, &error), TKS_ERROR_ARGUMENT, "NULL");
    tks_device *other = tks_shim_open(&tks_shim_8_lanes);
    assert_refused(tks_metal_attach(other, e.buffer, &address, &error), TKS_ERROR_ARGUMENT,
                   "not a Metal device");
    tks_device_free(other);
    rig_ok(tks_metal_wait(device, &error));
    engine_check(&e);
    SEND(commands, "release");
    engine_close(&e);
}

static void what_does_not_fit_in_its_buffer_is_refused(void **state) {
    (void)state;
    engine e = engine_open(mtl_device, device);
    int32_t *last = &e.gpu->statuses[ROWS - 1];
    float *first = e.gpu->logits[0][0];
    const ptrdiff_t strides[] = {(ptrdiff_t)STEPS * ROWS * WIDTH, -WIDTH, PTRDIFF_MAX, PTRDIFF_MIN};
    for (size_t i = 0; i < sizeof strides / sizeof *strides; i++) {
        tks_logit_rows logits = {first, TKS_DTYPE_F32, ROWS, WIDTH, strides[i]};
        assert_refused(tks_device_step(e.batch, &logits, NULL, NULL, &error), TKS_ERROR_ARGUMENT,
                       "logits does not fit");
    }
    tks_logit_rows upward = {first + WIDTH, TKS_DTYPE_F32, ROWS, WIDTH, -WIDTH};
    tks_mask_rows masks = {(uint32_t *)last, 1, 0};
    rig_ok(tks_device_step(e.batch, &upward, &masks, NULL, &error));
    masks.stride = 1;
    assert_refused(tks_device_step(e.batch, &upward, &masks, NULL, &error), TKS_ERROR_ARGUMENT,
                   "masks does not fit");
    assert_refused(tks_device_apply_mask(device, &upward, &masks, NULL, &error), TKS_ERROR_ARGUMENT,
                   "masks does not fit");
    assert_refused(tks_device_fill(e.batch, 1, NULL, (uint32_t *)last, WIDTH, NULL, &error),
                   TKS_ERROR_ARGUMENT, "masks does not fit");
    assert_refused(tks_device_accept(e.batch, ROWS, last, NULL, &error), TKS_ERROR_ARGUMENT,
                   "tokens does not fit");
    tks_device_batch *batch;
    tks_device_buffers buffers = {last, 2, last, last, NULL};
    assert_refused(tks_device_batch_new(device, e.vocab, NULL, &buffers, &batch, &error),
                   TKS_ERROR_ARGUMENT, "tokens does not fit");
    engine_close(&e);
}

static void beams_are_read_once_their_command_buffer_is_committed(void **state) {
    (void)state;
    engine e = engine_open(mtl_device, device);
    tks_object commands = engine_start(&e);
    tks_beam_options options;
    tks_beam_options_init(&options, sizeof options);
    options.beams = ROWS;
    options.max_tokens = STEPS;
    tks_device_beam_buffers buffers = {e.gpu->tokens[0], e.gpu->tokens[1], e.gpu->tokens[1] + ROWS};
    tks_logit_rows logits = {e.gpu->logits, TKS_DTYPE_F32, ROWS, WIDTH, WIDTH};
    tks_device_beams *beams;
    size_t live, finished;
    rig_ok(tks_device_beams_new(device, e.grammars[0], 0, &options, &buffers, &beams, &error));
    rig_ok(tks_device_beams_step(beams, &logits, commands, &error));
    assert_refused(tks_device_beams_read(beams, &live, &finished, commands, &error),
                   TKS_ERROR_ARGUMENT, "commit");
    SEND(commands, "commit");
    rig_ok(tks_device_beams_read(beams, &live, &finished, commands, &error));
    assert_int_equal(live, ROWS);
    SEND(commands, "release");
    tks_device_beams_free(beams);
    engine_close(&e);
}

/* Apple's GPUs take them for zero in float operations. */
static void subnormal_logits_keep_their_order(void **state) {
    (void)state;
    engine e = engine_open(mtl_device, device);
    for (size_t i = 0; i < (size_t)STEPS * ROWS * WIDTH; i++)
        e.host->logits[i / WIDTH / ROWS][i / WIDTH % ROWS][i % WIDTH] *= 1e-40F;
    for (size_t kind = 0; kind < 4; kind++) {
        tks_sampler_options options;
        tks_sampler_options_init(&options, sizeof options);
        options.has_seed = true;
        options.temperature = kind ? 1 : 0;
        options.top_k = kind & 1 ? 3 : 0;
        options.top_p = kind & 2 ? 0.3F : 1;
        tks_sampler_free(e.sampler);
        rig_ok(tks_sampler_new(&options, &e.sampler, &error));
        tks_object commands = engine_start(&e);
        for (size_t step = 0; step < STEPS; step++)
            rig_ok(engine_step(&e, step, commands, &error));
        engine_commit(commands);
        rig_ok(tks_metal_wait(device, &error));
        engine_check(&e);
    }
    engine_close(&e);
}

/* The scratch memory has room for fewer threadgroups than there are rows. */
static void threadgroups_take_turns_at_a_large_batch(void **state) {
    (void)state;
    enum { MANY = 400 };
    engine e = engine_open(mtl_device, device);
    backend.device = device;
    rig r = rig_open(e.vocab, rig_options(MANY, 0), STEPS);
    tks_device_row row = rig_row(e.grammars[0], e.sampler);
    for (size_t index = 0; index < MANY; index++)
        rig_ok(tks_device_set_row(r.batch, index, &row, NULL, &error));
    tks_object commands = engine_start(&e);
    for (size_t step = 0; step < STEPS; step++)
        rig_ok(engine_step(&e, step, commands, &error));
    engine_commit(commands);
    for (size_t step = 0; step < 3; step++) {
        tks_logit_rows same = {e.gpu->logits[step], TKS_DTYPE_F32, MANY, WIDTH, 0};
        int32_t tokens[MANY];
        rig_ok(tks_device_step(r.batch, &same, NULL, NULL, &error));
        rig_read(tokens, r.buffers.next_tokens, sizeof tokens);
        for (size_t index = 0; index < MANY; index++)
            assert_int_equal(tokens[index], e.host->tokens[0][step]);
    }
    engine_check(&e);
    rig_close(&r);
    engine_close(&e);
}

static bool was_walked(const rig *r, size_t row) {
    return rig_int((const int32_t *)&r->batch->memory.rows[row].took_walk) > 0;
}

/* Metal does not promise that one threadgroup sees another's writes before the dispatch is over. */
static void cached_masks_serve_only_later_dispatches(void **state) {
    (void)state;
    engine e = engine_open(mtl_device, device);
    backend.device = device;
    rig r = rig_open(e.vocab, rig_options(ROWS, 0), STEPS);
    tks_device_row row = rig_row(e.grammars[0], e.sampler);
    tks_logit_rows same = {e.gpu->logits, TKS_DTYPE_F32, ROWS, WIDTH, 0};
    for (size_t request = 0; request < 2; request++) {
        for (size_t index = 0; index < ROWS; index++)
            rig_ok(tks_device_set_row(r.batch, index, &row, NULL, &error));
        rig_ok(tks_device_step(r.batch, &same, NULL, NULL, &error));
        for (size_t index = 0; index < ROWS; index++)
            assert_int_equal(was_walked(&r, index), request == 0);
    }
    rig_close(&r);
    engine_close(&e);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_text_is_decoded_in_one_command_buffer),
        cmocka_unit_test(queues_may_run_in_another_order_than_they_were_filled),
        cmocka_unit_test(each_step_may_have_a_command_buffer_and_logits_of_its_own),
        cmocka_unit_test(what_metal_would_abort_on_is_refused),
        cmocka_unit_test(what_does_not_fit_in_its_buffer_is_refused),
        cmocka_unit_test(beams_are_read_once_their_command_buffer_is_committed),
        cmocka_unit_test(subnormal_logits_keep_their_order),
        cmocka_unit_test(threadgroups_take_turns_at_a_large_batch),
        cmocka_unit_test(cached_masks_serve_only_later_dispatches),
    };
    mtl_device = NEW_MTL_DEVICE();
    rig_ok(tks_metal_open(mtl_device, &device, &error));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tks_device_free(device);
    SEND(mtl_device, "release");
    return failures;
}
