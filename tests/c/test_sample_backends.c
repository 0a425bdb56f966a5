/* Every back end against the scalar one, on seeded rows of every shape, and masks applied by every
 * back end's kernel against the definition. Buffers have their exact size, for AddressSanitizer. */
#include "sample/backend.h"
#include "sample/sample.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static uint64_t draws;

static uint32_t below(uint32_t limit) {
    return (uint32_t)((uint64_t)tks_random_at(1, 2, draws++, 0).x * limit >> 32);
}

static float between(float low, float high) {
    return low + (high - low) * (float)below(1 << 24) / (1 << 24);
}

enum { FLAT, SPREAD, PEAKED, TIED, SPECIAL, INFINITE, ANY_BITS, TINY, SHAPE_COUNT };

static float random_logit(int shape) {
    static const float special[] = {NAN, -NAN, -INFINITY, -0.0F, 0, -3e38F, -1, INFINITY};
    switch (shape) {
    case FLAT:
        return between(100, 100.5F);
    case SPREAD:
        return between(-6, 6) + between(-6, 6);
    case PEAKED:
        return below(2000) ? between(-9, 3) : between(8, 20);
    case TIED:
        return (float)below(3);
    case SPECIAL:
        return special[below(7)];
    case INFINITE:
        return below(50) ? between(-3, 3) : special[below(8)];
    case ANY_BITS:
        return tks_float_of(below(~0U));
    default:
        return tks_float_of(below(~0U) & 0x80FFFFFFU);
    }
}

/* Cuts off the bits that f16 has no room for. */
static uint16_t narrow(uint32_t bits, tks_dtype dtype) {
    uint32_t size = bits & ~TKS_SIGN_BIT;
    if (dtype == TKS_DTYPE_BF16)
        return (uint16_t)(bits >> 16);
    uint32_t code = size >= TKS_PLUS_INFINITY ? size >> 13 & 0x7FFF
                    : size >= 143U << 23      ? 0x7BFF
                    : size >= 113U << 23      ? (size - (112U << 23)) >> 13
                                              : size >> 13 & 0x3FF;
    return (uint16_t)((bits >> 16 & 0x8000) | code);
}

static uint32_t random_word(uint32_t kind) {
    const uint32_t words[] = {0, below(40) ? 0 : 1U << below(32), below(~0U),
                              below(20) ? ~0U : below(~0U), below(2) ? 0 : ~0U};
    return words[kind];
}

static tks_row random_row(size_t width, int shape, tks_dtype dtype) {
    void *logits = malloc(width * tks_dtype_size(dtype));
    for (size_t i = 0; i < width; i++) {
        uint32_t bits = tks_bits_of(random_logit(shape));
        if (dtype == TKS_DTYPE_F32)
            ((uint32_t *)logits)[i] = bits;
        else
            ((uint16_t *)logits)[i] = narrow(bits, dtype);
    }
    if (below(3) == 0)
        return (tks_row){logits, dtype, width, NULL, 0};
    uint32_t full = (uint32_t)(width + 31) / 32;
    size_t words = below(4) ? full : 1 + below(full + 2);
    uint32_t kind = below(20) ? 1 + below(4) : 0;
    uint32_t *mask = malloc(words * sizeof *mask);
    for (size_t i = 0; i < words; i++)
        mask[i] = random_word(kind);
    return (tks_row){logits, dtype, width, mask, words};
}

static void free_row(tks_row row) {
    free((void *)row.logits);
    free((void *)row.mask);
}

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
    options.repetition_penalty = below(4) ? 1 : 1.5F;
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
    compare_on(262144, 8, 1, 1);
}

/* The search stops weighing once bounds settle the result, so it matters where the target falls. */
static void back_ends_agree_wherever_the_draw_lands(void **state) {
    (void)state;
    tks_row row = random_row(8000, PEAKED, TKS_DTYPE_F32);
    for (int i = 0; i < 300; i++) {
        tks_sampler_options options;
        tks_sampler_options_init(&options, sizeof options);
        options.has_seed = true;
        options.seed = draws;
        options.temperature = between(0.5F, 2.5F);
        options.top_p = i % 3 ? 1 : between(0.5F, 1);
        outcome wanted = run(options, 0, &row, MAX_STEPS);
        for (size_t backend = 1; tks_backend_name(backend); backend++) {
            outcome got = run(options, backend, &row, MAX_STEPS);
            assert_memory_equal(&got, &wanted, sizeof got);
        }
    }
    free_row(row);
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
    const unsigned bits = 1, before = flush;
    skip();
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
        cmocka_unit_test(a_host_that_flushes_subnormals_gets_the_same_tokens),
        cmocka_unit_test(every_mask_kernel_selects),
#ifdef __aarch64__
        cmocka_unit_test(arm_chooses_neon),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
