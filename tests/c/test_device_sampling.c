/* The conformance suite's first part: on every device, masks and tokens are the scalar back end's,
 * and rows keep to the contract's positions and statuses. */
#include "device_rig.h"

#include "sample/sample.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS = 4,
    MOST_PROMPT = 24,
    MOST_ROWS = 25,
    CAPACITY = MOST_PROMPT + STEPS,
    TOP_COUNT = 20
};

static float pick_float(const float *choices, size_t count) {
    return choices[rig_below(count)];
}
#define ONE_OF(...)                                                                                \
    pick_float((const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

static float random_logit(uint32_t shape, size_t id) {
    switch (shape) {
    case 0: /* ties everywhere */
        return (float)rig_below(3) - 1;
    case 1:
        return ONE_OF(0.0F, -0.0F);
    case 2:
        return rig_below(50) ? 2 * rig_normal() : ONE_OF(NAN, -NAN, -INFINITY);
    case 3:
        return rig_below(30) ? rig_normal() : ONE_OF(INFINITY, NAN, -INFINITY);
    case 4:
        return ONE_OF(NAN, -INFINITY);
    case 5:
        return rig_normal() * ONE_OF(1e-40F, 1e-5F, 1, 1e4F, 1e38F);
    case 6: /* flat */
        return rig_normal();
    case 7:
        return 1000 + 20 * rig_normal();
    case 8: /* sorted */
        return -(float)id / 1024;
    case 9: /* with a period, which misleads a sample */
        return rig_normal() + (id % 8 == 0 && id / 8 % 5 < 2 ? 3.0F : 0);
    default: /* like a model's */
        return 2 * rig_normal() + (rig_below(id + 1) < 10 ? 8 + 3 * rig_normal() : 0);
    }
}

/* Rows at an odd offset and stride half of the time, with NaN between them. */
typedef struct logits {
    tks_logit_rows host, device;
    char *host_block, *device_block;
    size_t bytes;
} logits;

static logits random_logits(size_t rows, size_t width) {
    tks_dtype dtype = (tks_dtype)rig_below(3);
    size_t size = dtype == TKS_DTYPE_F32 ? 4 : 2;
    size_t offset = rig_below(2) * size;
    size_t stride = offset ? width + rig_below(4) : (width + 7) / 8 * 8;
    logits made = {.bytes = offset + ((rows - 1) * stride + width) * size};
    made.host_block = memset(malloc(made.bytes), 0xFF, made.bytes);
    for (size_t row = 0; row < rows; row++) {
        uint32_t shape = rig_below(14);
        for (size_t id = 0; id < width; id++) {
            float value = random_logit(shape, id);
            uint32_t code = isnan(value) ? ~rig_below(2) : tks_encode_logit(value, dtype);
            memcpy(made.host_block + offset + (row * stride + id) * size, &code, size);
        }
    }
    made.device_block = rig_new(made.host_block, made.bytes);
    made.host = (tks_logit_rows){made.host_block + offset, dtype, rows, width, (ptrdiff_t)stride};
    made.device = made.host;
    made.device.data = made.device_block + offset;
    return made;
}

static void free_logits(logits *made) {
    free(made->host_block);
    rig_free(made->device_block);
}

typedef struct masks {
    tks_mask_rows host, device;
} masks;

/* Some are empty, and some stop short of the width. */
static masks random_masks(size_t rows, size_t width) {
    size_t words = tks_mask_words(width) + 1 - rig_below(3);
    uint32_t *data = calloc(rows * words + 1, sizeof *data);
    for (size_t row = 0; row < rows; row++) {
        uint32_t in_1000 = (uint32_t)ONE_OF(0, 2, 50, 500, 950, 1000, 1000);
        for (size_t id = 0; id < 32 * words; id++)
            data[row * words + id / 32] |= (uint32_t)(rig_below(1000) < in_1000) << id % 32;
    }
    ptrdiff_t stride = rig_below(8) ? (ptrdiff_t)words : 0;
    return (masks){{data, words, stride},
                   {rig_new(data, rows * words * sizeof *data), words, stride}};
}

static void free_masks(masks *made) {
    free((void *)made->host.data);
    rig_free((void *)made->device.data);
}

static const size_t widths[] = {1, 41, 140, 50257, 262144};

static void masks_are_written_as_on_the_cpu(void **state) {
    (void)state;
    for (size_t turn = 0; turn < 30; turn++) {
        size_t width = widths[turn % 5];
        size_t rows = width > 1000 ? 2 : 7;
        logits l = random_logits(rows, width);
        masks m = random_masks(rows, width);
        if (turn % 2) {
            float forbidden = ONE_OF(-INFINITY, -1e4F, -1e9F);
            rig_ok(tks_additive_mask(&l.host, &m.host, forbidden, &error));
            rig_ok(tks_device_additive_mask(backend.device, &l.device, &m.device, forbidden, NULL,
                                            &error));
        } else {
            rig_ok(tks_apply_mask(&l.host, &m.host, &error));
            rig_ok(tks_device_apply_mask(backend.device, &l.device, &m.device, NULL, &error));
        }
        char *written = malloc(l.bytes);
        rig_read(written, l.device_block, l.bytes);
        assert_true(memcmp(written, l.host_block, l.bytes) == 0);
        free(written);
        free_masks(&m);
        free_logits(&l);
    }
}

static int32_t likely_token(size_t width) {
    return (int32_t)rig_below(rig_below(2) ? 12 : width + 2);
}

static void add_edits(tks_sampler_options *options, tks_logit_bias biases[6], int32_t ids[6],
                      size_t width) {
    for (size_t i = 0; i < 6; i++) {
        biases[i] = (tks_logit_bias){likely_token(width), ONE_OF(-INFINITY, 0.1F, -3, 20, 3e38F)};
        ids[i] = likely_token(width);
    }
    options->logit_bias = biases;
    options->logit_bias_count = rig_below(7);
    options->banned_ids = ids;
    options->banned_count = rig_below(3);
    options->eos_ids = ids + 3;
    options->eos_count = 1 + rig_below(3);
    options->min_tokens = rig_below(4);
    options->repetition_penalty = ONE_OF(1, 1.3F, 0.5F);
    options->frequency_penalty = ONE_OF(0, 0.7F, -0.7F);
    options->presence_penalty = ONE_OF(0, 1.5F, -2);
    options->penalty_window = rig_below(2) * rig_below(10);
    options->count_prompt = rig_below(2);
}

static tks_sampler *random_sampler(const tks_device_batch_options *batch) {
    tks_sampler_options options;
    tks_logit_bias biases[6];
    int32_t ids[6];
    tks_sampler_options_init(&options, sizeof options);
    options.backend = "scalar";
    options.seed = (uint64_t)rig_below(1 << 30) << 20;
    options.has_seed = true;
    options.temperature = ONE_OF(0, 1e-30F, 0.05F, 0.7F, 0.7F, 1, 1, 1, 2.5F, 1e6F, 3e38F);
    options.temperature_last = !rig_below(4);
    options.top_k = (int32_t)ONE_OF(0, 0, 0, 0, 1, 2, 40, 40, 300, 5000);
    options.top_p = ONE_OF(1, 1, 1, 1e-9F, 0.3F, 0.9F, 0.95F, 0.9999999F);
    options.min_p = ONE_OF(0, 0, 0, 0, 1e-6F, 0.05F, 1);
    if (batch->max_drafts || !rig_below(3))
        add_edits(&options, biases, ids, batch->width);
    if (batch->logprobs && (options.logprobs = (tks_logprobs_mode)rig_below(3)))
        options.top_logprobs = (uint32_t)ONE_OF(0, 1, 5, TOP_COUNT);
    tks_sampler *sampler;
    rig_ok(tks_sampler_new(&options, &sampler, &error));
    return sampler;
}

typedef struct sequence {
    tks_sampler *sampler;
    uint64_t step;
    int32_t status;
    size_t next; /* the place of its next token in the buffers */
} sequence;

static sequence start_sequence(rig *r, size_t index) {
    sequence s = {random_sampler(&r->options), (uint64_t)rig_below(3) * 0xFFFFFFFEU, 0, 0};
    int32_t prompt[MOST_PROMPT];
    tks_device_row row = rig_row(NULL, s.sampler);
    row.prompt = prompt;
    row.prompt_length = rig_below(MOST_PROMPT);
    row.first_step = s.step;
    s.next = index * r->buffers.capacity + row.prompt_length;
    for (size_t i = 0; i < row.prompt_length; i++)
        prompt[i] = likely_token(r->options.width);
    rig_ok(tks_sampler_set_prompt(s.sampler, prompt, row.prompt_length, &error));
    rig_ok(tks_device_set_row(r->batch, index, &row, NULL, &error));
    return s;
}

/* With buffers for log-probabilities, if asked and the back end has them. */
static rig open_rig(tks_device_batch_options options, size_t capacity, bool logprobs) {
    size_t bytes = options.rows * capacity * sizeof(float);
    if (logprobs && backend.device->driver->has_logprobs) {
        options.logprobs = rig_new(NULL, bytes);
        options.top_ids = rig_new(NULL, bytes * TOP_COUNT);
        options.top_logprobs = rig_new(NULL, bytes * TOP_COUNT);
        options.top_count = TOP_COUNT;
    }
    return rig_open(NULL, options, capacity);
}

static void close_rig(rig *r) {
    rig_close(r);
    if (!r->options.logprobs)
        return;
    rig_free(r->options.logprobs);
    rig_free(r->options.top_ids);
    rig_free(r->options.top_logprobs);
}

/* They equal the sampler's latest, bit for bit. */
static void check_logprobs(const rig *r, const sequence *s) {
    if (!s->sampler->settings.options.logprobs)
        return;
    size_t count;
    const tks_logprob *top = tks_sampler_top_logprobs(s->sampler, &count);
    float logprob, logprobs[TOP_COUNT];
    int32_t ids[TOP_COUNT];
    rig_read(&logprob, r->options.logprobs + s->next, sizeof logprob);
    rig_read(ids, r->options.top_ids + s->next * TOP_COUNT, sizeof ids);
    rig_read(logprobs, r->options.top_logprobs + s->next * TOP_COUNT, sizeof logprobs);
    assert_int_equal(tks_bits_of(logprob), tks_bits_of(tks_sampler_logprob(s->sampler)));
    for (size_t i = 0; i < TOP_COUNT; i++) {
        assert_int_equal(ids[i], i < count ? top[i].token : -1);
        assert_int_equal(tks_bits_of(logprobs[i]),
                         tks_bits_of(i < count ? top[i].logprob : -INFINITY));
    }
}

static tks_row row_of(const logits *l, size_t index) {
    ptrdiff_t offset = (ptrdiff_t)index * l->host.stride * (l->host.dtype ? 2 : 4);
    return (tks_row){(char *)l->host.data + offset, l->host.dtype, l->host.width, NULL, 0};
}

/* `r` is NULL for a token that the device has not chosen. */
static int32_t expected_token(const rig *r, sequence *s, const tks_row *row) {
    int32_t token;
    if (s->status ||
        (s->status = (int32_t)tks_sampler_sample(s->sampler, row, s->step++, &token, NULL)))
        return RIG_PAD;
    if (r)
        check_logprobs(r, s);
    s->next++;
    rig_ok(tks_sampler_accept(s->sampler, token, &error));
    const tks_sampler_options *options = &s->sampler->settings.options;
    for (size_t i = 0; i < options->eos_count; i++)
        s->status = options->eos_ids[i] == token ? TKS_ROW_FINISHED : s->status;
    return token;
}

/* Returns how many rows were drawn from. */
static size_t check_steps(rig *r, size_t rows) {
    sequence sequences[MOST_ROWS];
    int32_t tokens[MOST_ROWS], statuses[MOST_ROWS];
    size_t width = r->options.width;
    size_t drawn = 0;
    for (size_t i = 0; i < rows; i++)
        sequences[i] = start_sequence(r, i);
    for (size_t step = 0; step < STEPS; step++) {
        logits l = random_logits(rows, width);
        masks m = random_masks(rows, width);
        bool masked = !rig_below(3);
        rig_ok(tks_device_step(r->batch, &l.device, masked ? &m.device : NULL, NULL, &error));
        rig_read(tokens, r->buffers.next_tokens, rows * sizeof *tokens);
        rig_read(statuses, r->buffers.statuses, rows * sizeof *statuses);
        for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++) {
            tks_row row = row_of(&l, (size_t)i);
            row.mask = masked ? m.host.data + i * m.host.stride : NULL;
            row.mask_words = m.host.words;
            const tks_sampler_options *o = &sequences[i].sampler->settings.options;
            drawn += !sequences[i].status;
            int32_t token = expected_token(r, &sequences[i], &row);
            if (token != tokens[i] || sequences[i].status != statuses[i])
                fail_msg("token %d and status %d, not %d and %d: width %zu, dtype %d, temperature "
                         "%g, top_k %d, top_p %g, min_p %g, eos_count %zu",
                         tokens[i], statuses[i], token, sequences[i].status, width, row.dtype,
                         (double)o->temperature, o->top_k, (double)o->top_p, (double)o->min_p,
                         o->eos_count);
        }
        free_masks(&m);
        free_logits(&l);
    }
    for (size_t i = 0; i < rows; i++)
        tks_sampler_free(sequences[i].sampler);
    return drawn;
}

static void check_rows(size_t width, size_t count) {
    for (int logprobs = 0; logprobs < 2; logprobs++) {
        rig r = open_rig(rig_options(MOST_ROWS, width), CAPACITY, logprobs);
        for (size_t left = (count + 1) / 2; left;) {
            size_t most = left / STEPS < MOST_ROWS ? left / STEPS : MOST_ROWS;
            size_t drawn = check_steps(&r, 1 + rig_below(most));
            left -= drawn < left ? drawn : left;
        }
        close_rig(&r);
    }
}

static void ten_thousand_random_rows_give_the_scalar_tokens(void **state) {
    (void)state;
    check_rows(1, rig_share(300));
    check_rows(41, rig_share(2000));
    check_rows(140, rig_share(3000));
    for (size_t turn = 0; turn < 10; turn++)
        check_rows(250 + rig_below(1500), rig_share(450));
    check_rows(9000, rig_share(200));
}

static void wide_rows_give_the_scalar_tokens(void **state) {
    (void)state;
    check_rows(50257, backend.is_shim || backend.is_webgpu ? 16 : 500);
    check_rows(262144, backend.is_shim || backend.is_webgpu ? 4 : 250);
}

static void rows_that_blocks_share_give_the_scalar_tokens(void **state) {
    (void)state;
    uint32_t cores = backend.device->cores;
    if (backend.is_shim)
        backend.device->cores = 4 * MOST_ROWS;
    check_rows(17000 + rig_below(8000), rig_share(200));
    backend.device->cores = cores;
}

enum { DRAFTS = 3, CALLS = 8, HISTORY = MOST_PROMPT + CALLS * (DRAFTS + 1) };

/* Most drafts are the tokens that would be chosen anyway. */
static void check_drafts(const rig *r, sequence *s, int32_t *device_drafts) {
    logits l = random_logits(DRAFTS + 1, r->options.width);
    int32_t drafts[DRAFTS], tokens[HISTORY];
    sequence ahead = *s;
    rig_ok(tks_sampler_copy(s->sampler, &ahead.sampler, &error));
    for (size_t i = 0; i < DRAFTS; i++) {
        tks_row row = row_of(&l, i);
        drafts[i] = rig_below(4) ? expected_token(NULL, &ahead, &row) : likely_token(row.width);
    }
    tks_sampler_free(ahead.sampler);
    rig_write(device_drafts, drafts, sizeof drafts);
    rig_ok(tks_device_verify(r->batch, &l.device, device_drafts, NULL, &error));
    rig_read(tokens, r->buffers.tokens, sizeof tokens);
    for (size_t i = 0; !s->status && i <= DRAFTS; i++) {
        tks_row row = row_of(&l, i);
        int32_t token = expected_token(r, s, &row);
        assert_true(token == RIG_PAD || token == tokens[s->next - 1]);
        if (i < DRAFTS && token != drafts[i])
            break;
    }
    free_logits(&l);
}

/* A step whose token the device chooses, or is given. */
static void check_step(const rig *r, sequence *s, int32_t *device_token, bool is_given) {
    logits l = random_logits(1, r->options.width);
    tks_row row = row_of(&l, 0);
    if (!is_given) {
        rig_ok(tks_device_step(r->batch, &l.device, NULL, NULL, &error));
        assert_int_equal(rig_int(r->buffers.next_tokens), expected_token(r, s, &row));
    } else {
        int32_t token = expected_token(NULL, s, &row);
        rig_write(device_token, &token, sizeof token);
        rig_ok(tks_device_accept(r->batch, 1, device_token, NULL, &error));
        s->status = token == RIG_PAD ? TKS_ERROR_ARGUMENT : s->status;
    }
    free_logits(&l);
}

static void penalties_and_logprobs_follow_drafts_given_tokens_and_rollback(void **state) {
    (void)state;
    for (size_t turn = 0; turn < 3 + rig_share(150); turn++) {
        tks_device_batch_options options = rig_options(1, turn % 3 ? 14 : 2500);
        options.max_drafts = DRAFTS;
        rig r = open_rig(options, HISTORY, turn % 2);
        int32_t *values = rig_new(NULL, DRAFTS * sizeof *values);
        for (int request = 0; request < 2; request++) {
            sequence s = start_sequence(&r, 0);
            for (size_t call = 0, undoable = 0; call < CALLS && !s.status; call++) {
                size_t before = s.next;
                uint32_t kind = rig_below(6);
                if (kind < 3) {
                    check_drafts(&r, &s, values);
                } else if (kind < 5 || !undoable) {
                    check_step(&r, &s, values, kind == 4);
                } else {
                    rig_write(values, &(int32_t){(int32_t)undoable}, sizeof *values);
                    rig_ok(tks_device_rollback(r.batch, 1, values, NULL, &error));
                    rig_ok(tks_sampler_rollback(s.sampler, undoable, &error));
                    s.step -= undoable;
                    before = s.next -= undoable;
                }
                undoable = s.next - before;
                assert_int_equal(rig_int(r.buffers.statuses), s.status);
            }
            tks_sampler_free(s.sampler);
        }
        rig_free(values);
        close_rig(&r);
    }
}

enum { SLOTS = DRAFTS + 1, DRAFTED_ROWS = 8 };

typedef struct drafted_row {
    sequence sequence;
    int32_t tokens[CAPACITY];
    size_t prompt_length, length;
} drafted_row;

/* Decodes from a row's slots on the CPU, and makes up drafts of which most pass. */
static void decode_slots(drafted_row *row, const logits *l, size_t first, int32_t drafts[DRAFTS]) {
    sequence *s = &row->sequence;
    for (size_t i = 0; i < DRAFTS; i++)
        drafts[i] = likely_token(l->host.width) - 1;
    if (!s->status && row->length == CAPACITY)
        s->status = TKS_ROW_FULL;
    for (size_t i = 0; !s->status && row->length < CAPACITY && i < SLOTS; i++) {
        tks_row slot = row_of(l, first + i);
        int32_t token = expected_token(NULL, s, &slot);
        if (s->status > 0)
            return;
        row->tokens[row->length++] = token;
        if (i < DRAFTS && rig_below(6))
            drafts[i] = token;
        if (i < DRAFTS && drafts[i] != token)
            return;
    }
}

/* Returns how many tokens it undid. */
static int32_t undo_some(drafted_row *row) {
    sequence *s = &row->sequence;
    size_t output = row->length - row->prompt_length;
    uint32_t count = s->status > 0 ? 0 : rig_below((output < 2 ? output : 2) + 1);
    rig_ok(tks_sampler_rollback(s->sampler, count, &error));
    row->length -= count;
    s->step -= count;
    s->status = count ? TKS_ROW_RUNNING : s->status;
    return (int32_t)count;
}

static void check_drafted_rows(const rig *r, const drafted_row rows[DRAFTED_ROWS]) {
    int32_t tokens[DRAFTED_ROWS][CAPACITY], statuses[DRAFTED_ROWS], positions[DRAFTED_ROWS],
        next[DRAFTED_ROWS];
    rig_read(tokens, r->buffers.tokens, sizeof tokens);
    rig_read(statuses, r->buffers.statuses, sizeof statuses);
    rig_read(positions, r->buffers.positions, sizeof positions);
    rig_read(next, r->buffers.next_tokens, sizeof next);
    for (size_t i = 0; i < DRAFTED_ROWS; i++) {
        size_t length = rows[i].length;
        assert_int_equal(statuses[i], rows[i].sequence.status);
        assert_memory_equal(tokens[i], rows[i].tokens, length * sizeof(int32_t));
        assert_true(statuses[i] || (positions[i] == (int32_t)length - 1 &&
                                    next[i] == (length ? tokens[i][length - 1] : RIG_PAD)));
    }
}

static void rows_verify_and_roll_back_side_by_side_up_to_their_capacity(void **state) {
    (void)state;
    tks_device_batch_options options = rig_options(DRAFTED_ROWS, 41);
    options.max_drafts = DRAFTS;
    rig r = rig_open(NULL, options, CAPACITY);
    int32_t drafts[DRAFTED_ROWS][DRAFTS], counts[DRAFTED_ROWS];
    int32_t *values = rig_new(NULL, sizeof drafts);
    for (size_t turn = 0; turn < rig_share(25); turn++) {
        drafted_row rows[DRAFTED_ROWS];
        for (size_t i = 0; i < DRAFTED_ROWS; i++) {
            rows[i].sequence = start_sequence(&r, i);
            rows[i].length = rows[i].prompt_length = (size_t)rig_int(r.buffers.positions + i) + 1;
            rig_read(rows[i].tokens, r.buffers.tokens + i * CAPACITY, sizeof rows[i].tokens);
        }
        for (size_t step = 0; step < STEPS; step++) {
            logits l = random_logits((size_t)DRAFTED_ROWS * SLOTS, options.width);
            for (size_t i = 0; i < DRAFTED_ROWS; i++)
                decode_slots(&rows[i], &l, i * SLOTS, drafts[i]);
            rig_write(values, drafts, sizeof drafts);
            rig_ok(tks_device_verify(r.batch, &l.device, values, NULL, &error));
            check_drafted_rows(&r, rows);
            free_logits(&l);
            for (size_t i = 0; i < DRAFTED_ROWS; i++)
                counts[i] = undo_some(&rows[i]);
            rig_write(values, counts, sizeof counts);
            rig_ok(tks_device_rollback(r.batch, DRAFTED_ROWS, values, NULL, &error));
            check_drafted_rows(&r, rows);
        }
        for (size_t i = 0; i < DRAFTED_ROWS; i++)
            tks_sampler_free(rows[i].sequence.sampler);
    }
    rig_free(values);
    rig_close(&r);
}

static tks_sampler *greedy_sampler(int32_t eos) {
    tks_sampler_options options;
    tks_sampler *sampler;
    tks_sampler_options_init(&options, sizeof options);
    options.temperature = 0;
    options.eos_ids = &eos;
    options.eos_count = 1;
    rig_ok(tks_sampler_new(&options, &sampler, &error));
    return sampler;
}

static void rows_pass_their_prompts_then_pad_and_never_overrun(void **state) {
    (void)state;
    enum { ROWS = 5, ROOM = 6, UNTOUCHED = 99 };
    const float values[ROWS][3] = {{0, 1, 0}, {0, 0, 1}, {NAN, NAN, NAN}, {1, 0, 0}, {0, 1, 0}};
    const int32_t expected[ROWS][ROOM] = {
        {7, 8, 9, 1, 1, UNTOUCHED},
        {7, 8, 9, 2, RIG_PAD, UNTOUCHED},
        {7, 8, 9, RIG_PAD, RIG_PAD, UNTOUCHED},
        {UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED},
        {7, 8, 9, UNTOUCHED, UNTOUCHED, UNTOUCHED}};
    const int32_t statuses[ROWS] = {TKS_ROW_FULL, TKS_ROW_FINISHED, TKS_ERROR_NO_CHOICE,
                                    TKS_ROW_EMPTY, TKS_ERROR_ARGUMENT};
    int32_t tokens[ROWS][ROOM];
    rig r = rig_open(NULL, rig_options(ROWS, 3), ROOM);
    for (size_t row = 0; row < ROWS; row++)
        rig_write(r.buffers.tokens + row * ROOM, expected[3], sizeof expected[3]);
    tks_sampler *sampler = greedy_sampler(2);
    tks_device_row row = rig_row(NULL, sampler);
    row.prompt = expected[0];
    row.prompt_length = 3;
    row.prefilled = 1;
    row.max_length = 5;
    for (size_t i = 0; i < ROWS; i++)
        rig_ok(tks_device_set_row(r.batch, i, i == 3 ? NULL : &row, NULL, &error));
    rig_write(r.buffers.positions + 4, &(int32_t){1000}, sizeof(int32_t));
    tks_logit_rows rows = {rig_new(values, sizeof values), TKS_DTYPE_F32, ROWS, 3, 3};
    for (int32_t step = 0; step < 8; step++) {
        assert_int_equal(rig_int(r.buffers.positions), step < 4 ? step : 4);
        assert_int_equal(rig_int(r.buffers.next_tokens), step < 5 ? expected[0][step] : RIG_PAD);
        rig_ok(tks_device_step(r.batch, &rows, NULL, NULL, &error));
    }
    rig_read(tokens, r.buffers.tokens, sizeof tokens);
    assert_memory_equal(tokens, expected, sizeof tokens);
    rig_read(tokens, r.buffers.statuses, sizeof statuses);
    assert_memory_equal(tokens, statuses, sizeof statuses);
    rig_free(rows.data);
    tks_sampler_free(sampler);
    rig_close(&r);
}

static void settings_that_devices_lack_are_refused_by_name(void **state) {
    (void)state;
    const struct {
        const char *name;
        size_t offset;
    } lacking[] = {{"typical_p", offsetof(tks_sampler_options, typical_p)},
                   {"top_n_sigma", offsetof(tks_sampler_options, top_n_sigma)},
                   {"xtc_probability", offsetof(tks_sampler_options, xtc_probability)},
                   {"dry_multiplier", offsetof(tks_sampler_options, dry_multiplier)},
                   {"mirostat_tau", offsetof(tks_sampler_options, mirostat_tau)},
                   {"max_edits", offsetof(tks_sampler_options, presence_penalty)}};
    tks_device_batch_options plain = rig_options(1, 41);
    plain.max_edits = 0;
    rig r = rig_open(NULL, plain, 8);
    for (size_t i = 0; i < sizeof lacking / sizeof *lacking; i++) {
        tks_sampler_options options;
        tks_sampler *sampler;
        tks_sampler_options_init(&options, sizeof options);
        *(float *)((char *)&options + lacking[i].offset) = 0.5F;
        rig_ok(tks_sampler_new(&options, &sampler, &error));
        tks_device_row row = rig_row(NULL, sampler);
        assert_refused(tks_device_set_row(r.batch, 0, &row, NULL, &error),
                       i < 5 ? TKS_ERROR_UNSUPPORTED : TKS_ERROR_LIMIT, lacking[i].name);
        tks_sampler_free(sampler);
    }
    assert_int_equal(rig_int(r.buffers.statuses), TKS_ROW_EMPTY);
    rig_close(&r);
}

static void logprobs_need_their_buffers(void **state) {
    (void)state;
    tks_sampler_options options;
    tks_sampler *sampler;
    tks_sampler_options_init(&options, sizeof options);
    options.logprobs = TKS_LOGPROBS_RAW;
    options.top_logprobs = TOP_COUNT + 1;
    rig_ok(tks_sampler_new(&options, &sampler, &error));
    tks_device_row row = rig_row(NULL, sampler);
    bool has_logprobs = backend.device->driver->has_logprobs;
    for (int asked = 0; asked <= has_logprobs; asked++) {
        rig r = open_rig(rig_options(1, 41), 8, asked);
        assert_refused(tks_device_set_row(r.batch, 0, &row, NULL, &error),
                       asked ? TKS_ERROR_LIMIT : TKS_ERROR_UNSUPPORTED,
                       asked ? "room for 20" : "logprobs");
        tks_device_batch *batch;
        tks_device_batch_options lacking = rig_options(1, 41);
        lacking.logprobs = (float *)r.buffers.tokens;
        lacking.top_count = 1;
        assert_refused(
            tks_device_batch_new(backend.device, NULL, &lacking, &r.buffers, &batch, &error),
            has_logprobs ? TKS_ERROR_ARGUMENT : TKS_ERROR_UNSUPPORTED,
            has_logprobs ? "top_ids" : "logprobs");
        close_rig(&r);
    }
    tks_sampler_free(sampler);
}

static void bad_arguments_are_named(void **state) {
    (void)state;
    float on_host[41] = {0};
    rig r = rig_open(NULL, rig_options(2, 41), 8);
    char *memory = rig_new(NULL, 1024);
    const struct {
        tks_logit_rows logits;
        const char *words;
    } cases[] = {{{memory, TKS_DTYPE_F32, 3, 41, 41}, "3 rows"},
                 {{memory, TKS_DTYPE_F32, 1, 40, 40}, "40 wide"},
                 {{memory, (tks_dtype)7, 1, 41, 41}, "dtype"},
                 {{memory + 2, TKS_DTYPE_F32, 1, 41, 41}, "aligned"},
                 {{NULL, TKS_DTYPE_F32, 1, 41, 41}, "NULL"},
                 {{on_host, TKS_DTYPE_F32, 1, 41, 41}, "memory of this device"}};
    bool reaches_host = backend.is_shim || backend.is_webgpu || getenv("TKS_CUDA_STAND_IN");
    for (size_t i = 0; i < sizeof cases / sizeof *cases - reaches_host; i++)
        assert_refused(tks_device_step(r.batch, &cases[i].logits, NULL, NULL, &error),
                       TKS_ERROR_ARGUMENT, cases[i].words);
    assert_refused(tks_device_fill(r.batch, 1, NULL, (uint32_t *)memory, 1, NULL, &error),
                   TKS_ERROR_ARGUMENT, "1 words");
    assert_refused(
        tks_device_fill(r.batch, 1, (int32_t *)memory, (uint32_t *)memory, 2, NULL, &error),
        TKS_ERROR_ARGUMENT, "max_drafts");
    tks_device_row row = rig_row(NULL, NULL);
    assert_refused(tks_device_set_row(r.batch, 2, &row, NULL, &error), TKS_ERROR_ARGUMENT, "row");
    row.prompt_length = 9;
    assert_refused(tks_device_set_row(r.batch, 0, &row, NULL, &error), TKS_ERROR_ARGUMENT,
                   "prompt_length");
    tks_device_batch *batch;
    r.options.width = 0;
    assert_refused(
        tks_device_batch_new(backend.device, NULL, &r.options, &r.buffers, &batch, &error),
        TKS_ERROR_ARGUMENT, "width");
    rig_free(memory);
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_are_written_as_on_the_cpu),
        cmocka_unit_test(ten_thousand_random_rows_give_the_scalar_tokens),
        cmocka_unit_test(wide_rows_give_the_scalar_tokens),
        cmocka_unit_test(rows_that_blocks_share_give_the_scalar_tokens),
        cmocka_unit_test(penalties_and_logprobs_follow_drafts_given_tokens_and_rollback),
        cmocka_unit_test(rows_verify_and_roll_back_side_by_side_up_to_their_capacity),
        cmocka_unit_test(rows_pass_their_prompts_then_pad_and_never_overrun),
        cmocka_unit_test(settings_that_devices_lack_are_refused_by_name),
        cmocka_unit_test(logprobs_need_their_buffers),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
