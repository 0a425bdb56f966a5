/* Every back end against the scalar one, on seeded rows of every shape, and masks applied by every
 * back end's kernel against the definition. */
#include "random_rows.h"
#include "sample/job.h"
#include "sample/sample.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static tks_sampler_options random_options(void) {
    static const float temperatures[] = {0, 1, 1, 0.7F, 0.7F, 0.3F, 2, 1e-30F, 3e38F};
    static const int32_t top_ks[] = {1, 2, 40, 40, 300, 2000, 60000};
    static const tks_logit_bias bias[] = {{0, 3}, {40, -INFINITY}, {139, 12}, {50000, 20}};
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.has_seed = true;
    options.seed = draws;
    options.temperature = temperatures[below(9)];
    options.temperature_last = below(5) == 0;
    options.top_k = below(4) ? 0 : top_ks[below(7)];
    options.top_p = below(3) ? 1 : below(4) ? between(0, 1) : 0.999999F;
    options.min_p = below(5) ? 0 : exp2f(between(-20, 0));
    options.typical_p = below(16) ? 1 : between(0, 1);
    options.top_n_sigma = below(16) ? 0 : between(0, 3);
    options.xtc_probability = below(16) ? 0 : 0.7F;
    options.xtc_threshold = between(0, 0.2F);
    options.mirostat_tau = below(16) ? 0 : between(0, 8);
    options.repetition_penalty = below(4) ? 1 : below(4) ? 1.5F : 0.8F;
    options.frequency_penalty = below(8) ? 0 : between(-1, 3);
    options.count_prompt = below(2);
    options.logit_bias = bias;
    options.logit_bias_count = below(4) ? 0 : 4;
    options.logprobs = below(3) ? TKS_LOGPROBS_NONE : 1 + below(2);
    options.top_logprobs = options.logprobs ? 3 : 0;
    return options;
}

#define MAX_STEPS 4

typedef struct outcome {
    tks_status status;
    int32_t tokens[MAX_STEPS];
    float logprobs[MAX_STEPS];
    tks_logprob top[3];
    uint32_t probabilities_hash;
} outcome;

static outcome run(tks_sampler_options options, size_t backend, const tks_row *row, size_t steps) {
    outcome result = {0};
    tks_sampler *sampler;
    options.backend = tks_backend_name(backend);
    assert_int_equal(tks_sampler_new(&options, &sampler, NULL), TKS_OK);
    int32_t prompt[200];
    for (uint32_t i = 0; i < 200; i++)
        prompt[i] = (int32_t)(i * i % 311);
    assert_int_equal(tks_sampler_set_prompt(sampler, prompt, 200, NULL), TKS_OK);
    float *probabilities = malloc(row->width * sizeof *probabilities);
    result.status = tks_sampler_probabilities(sampler, row, 0, probabilities, NULL);
    for (size_t i = 0; result.status == TKS_OK && i < row->width; i++)
        result.probabilities_hash = result.probabilities_hash * 31 + tks_bits_of(probabilities[i]);
    for (size_t step = 0; result.status == TKS_OK && step < steps; step++) {
        int32_t token;
        size_t count;
        assert_int_equal(tks_sampler_sample(sampler, row, step, &token, NULL), TKS_OK);
        assert_true(step > 0 || probabilities[token] > 0);
        assert_true(tks_mask_allows(row->mask, (uint32_t)token));
        assert_int_not_equal(tks_key(tks_load_logit(row->logits, row->dtype, (size_t)token)), 0);
        result.tokens[step] = token;
        result.logprobs[step] = tks_sampler_logprob(sampler);
        const tks_logprob *top = tks_sampler_top_logprobs(sampler, &count);
        for (size_t i = 0; i < count; i++)
            result.top[i] = top[i];
        assert_int_equal(tks_sampler_accept(sampler, token, NULL), TKS_OK);
    }
    free(probabilities);
    tks_sampler_free(sampler);
    return result;
}

static void compare_on(size_t width, int rows, int settings, size_t steps) {
    for (int i = 0; i < rows; i++) {
        tks_row row = random_row(width, i % SHAPE_COUNT, (tks_dtype)(i % 3));
        for (int j = 0; j < settings; j++) {
            tks_sampler_options options = random_options();
            outcome wanted = run(options, 0, &row, steps);
            for (size_t backend = 1; tks_backend_name(backend); backend++) {
                outcome got = run(options, backend, &row, steps);
                if (memcmp((char *)&got, (char *)&wanted, sizeof got) != 0)
                    fail_msg("%s differs at width %zu, row %d, settings %d",
                             tks_backend_name(backend), width, i, j);
            }
        }
        free_row(row);
    }
}

static void back_ends_agree_on_small_rows(void **state) {
    (void)state;
    const size_t widths[] = {1, 41, 140, 256, 257, 1000};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++)
        compare_on(widths[i], 72, 6, MAX_STEPS);
    compare_on(6000, 48, 6, MAX_STEPS);
}

static void back_ends_agree_on_wide_rows(void **state) {
    (void)state;
    compare_on(50257, 24, 2, 2);
    compare_on(262144, SHAPE_COUNT, 1, 1);
}

/* Each of these has a way of its own when it is the only filter. */
enum { NO_FILTER, TOP_P, TYPICAL, SIGMA, XTC, MIROSTAT, FIRST_FILTER_COUNT };

static tks_sampler_options options_with_one_filter(int filter) {
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.has_seed = true;
    options.seed = draws;
    options.temperature = between(0.5F, 2.5F);
    options.temperature_last = below(8) == 0;
    options.top_p = filter != TOP_P ? 1 : below(8) ? 1 - exp2f(between(-7, 0)) : 0.9999999F;
    options.typical_p = filter == TYPICAL ? between(0, 1) : 1;
    options.top_n_sigma = filter == SIGMA ? between(0, 4) : 0;
    options.xtc_probability = filter == XTC;
    options.xtc_threshold = exp2f(between(-12, -1));
    options.mirostat_tau = filter == MIROSTAT ? between(0, 25) : 0;
    options.mirostat_eta = below(2) ? 0.1F : between(0, 1);
    return options;
}

/* A hash of a reply's tokens and of Mirostat's thresholds. */
static uint64_t hash_of_reply(tks_sampler_options options, size_t backend, const tks_row *row,
                              uint64_t steps) {
    tks_sampler *sampler;
    options.backend = tks_backend_name(backend);
    assert_int_equal(tks_sampler_new(&options, &sampler, NULL), TKS_OK);
    uint64_t hash = 0;
    for (tks_request request = {.row = *row}; request.step < steps; request.step++) {
        tks_choice choice;
        tks_status status = tks_sampler_choose(sampler, &sampler->work, &request, &choice, NULL);
        if (status == TKS_ERROR_NO_CHOICE)
            break;
        assert_int_equal(status, TKS_OK);
        assert_int_equal(tks_sampler_commit(sampler, &choice, NULL), TKS_OK);
        hash = (hash * 1000003 + (uint32_t)choice.token) * 1000003 + (uint32_t)choice.mu + 1;
    }
    tks_sampler_free(sampler);
    return hash;
}

static void compare_replies(size_t width, int shape, int filter, uint64_t steps) {
    tks_row row = random_row(width, shape, (tks_dtype)below(3));
    tks_sampler_options options = options_with_one_filter(filter);
    uint64_t wanted = hash_of_reply(options, 0, &row, steps);
    for (size_t backend = 1; tks_backend_name(backend); backend++)
        if (hash_of_reply(options, backend, &row, steps) != wanted)
            fail_msg("%s differs at width %zu, shape %d, filter %d", tks_backend_name(backend),
                     width, shape, filter);
    free_row(row);
}

/* The search stops once bounds settle the result, so it matters where the target falls. */
static void back_ends_agree_wherever_the_draw_lands(void **state) {
    (void)state;
    for (int i = 0; i < 5 * SHAPE_COUNT * FIRST_FILTER_COUNT; i++)
        compare_replies(1 + below(5000), i % 2 ? LONG_TAIL : (int)below(SHAPE_COUNT),
                        i / 2 % FIRST_FILTER_COUNT, 16);
}

/* Such a nucleus is not listed, and a sample of the row guesses its cut. */
static void back_ends_agree_on_a_wide_nucleus(void **state) {
    (void)state;
    for (int i = 0; i < 6 * SHAPE_COUNT; i++)
        compare_replies(16384 + below(8000), i % SHAPE_COUNT, TOP_P, 2);
}

/* Only a row of many groups leaves Mirostat's next threshold in doubt. */
static void back_ends_agree_on_what_mirostat_learns(void **state) {
    (void)state;
    for (int i = 0; i < 20; i++)
        compare_replies(30000, i % 2 ? LONG_TAIL : PEAKED, MIROSTAT, 4);
}

/* Sets whether the processor flushes subnormals to zero, and returns whether it did. */
static bool flush_subnormals(bool flush) {
#ifdef __x86_64__
    const unsigned bits = 0x8040;
    unsigned before = _mm_getcsr();
    _mm_setcsr(flush ? before | bits : before & ~bits);
#elif defined(__aarch64__)
    const uint64_t bits = 1 << 24;
    uint64_t before;
    __asm__ volatile("mrs %0, fpcr" : "=r"(before));
    __asm__ volatile("msr fpcr, %0" : : "r"(flush ? before | bits : before & ~bits) : "memory");
#else
    const unsigned bits = 1, before = !flush; /* WebAssembly, for one, never flushes */
#endif
    return (before & bits) == bits;
}

static void a_host_that_flushes_subnormals_gets_the_same_tokens(void **state) {
    (void)state;
    for (int i = 0; i < 200; i++) {
        tks_row row = random_row(300, TINY, TKS_DTYPE_F32);
        for (size_t id = 0; id < row.width; id++)
            ((uint32_t *)row.logits)[id] &= 0x807FFFFFU;
        tks_sampler_options options = random_options();
        outcome wanted = run(options, 0, &row, MAX_STEPS);
        for (size_t backend = 0; tks_backend_name(backend); backend++) {
            flush_subnormals(true);
            outcome got = run(options, backend, &row, MAX_STEPS);
            assert_true(flush_subnormals(false));
            assert_memory_equal(got.tokens, wanted.tokens, sizeof got.tokens);
        }
        free_row(row);
    }
}

static uint32_t element(const void *elements, size_t size, size_t index) {
    return size == 4 ? ((const uint32_t *)elements)[index] : ((const uint16_t *)elements)[index];
}

static void every_mask_kernel_selects(void **state) {
    (void)state;
    enum { WORDS = 9, COUNT = WORDS * 32 };
    for (size_t i = 0; tks_backend_name(i / 40); i++) {
        const tks_backend *backend;
        assert_int_equal(tks_backend_find(tks_backend_name(i / 40), &backend, NULL), TKS_OK);
        size_t size = i & 1 ? 4 : 2;
        bool additive = i & 2;
        uint32_t fill = size == 4 ? TKS_MINUS_INFINITY : 0xFC00;
        uint32_t mask[WORDS];
        for (size_t word = 0; word < WORDS; word++)
            mask[word] = random_word((uint32_t)(i % 5));
        uint8_t *before = malloc(COUNT * size);
        uint8_t *after = malloc(COUNT * size);
        for (size_t at = 0; at < COUNT * size; at++)
            before[at] = after[at] = (uint8_t)below(256);
        backend->kernels->apply_mask(after, size, mask, WORDS, fill, additive);
        for (uint32_t id = 0; id < COUNT; id++) {
            uint32_t kept = additive ? 0 : element(before, size, id);
            assert_int_equal(element(after, size, id), tks_mask_allows(mask, id) ? kept : fill);
        }
        free(before);
        free(after);
    }
}

#ifdef __aarch64__
static void arm_chooses_neon(void **state) {
    (void)state;
    assert_string_equal(tks_backend_auto()->name, "neon");
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(back_ends_agree_on_small_rows),
        cmocka_unit_test(back_ends_agree_on_wide_rows),
        cmocka_unit_test(back_ends_agree_wherever_the_draw_lands),
        cmocka_unit_test(back_ends_agree_on_a_wide_nucleus),
        cmocka_unit_test(back_ends_agree_on_what_mirostat_learns),
        cmocka_unit_test(a_host_that_flushes_subnormals_gets_the_same_tokens),
        cmocka_unit_test(every_mask_kernel_selects),
#ifdef __aarch64__
        cmocka_unit_test(arm_chooses_neon),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
