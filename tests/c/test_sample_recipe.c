/* The sampling recipe: its arithmetic against libm and published answers, and the tokens that
 * seeds must keep for ever. */
#include "sample/sample.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* From the known-answer file of Random123. */
static void philox_gives_the_published_answers(void **state) {
    (void)state;
    static const struct {
        tks_random counter;
        uint32_t key[2];
        tks_random wanted;
    } cases[] = {
        {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         {0xa4093822, 0x299f31d0},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tks_random got = tks_philox(cases[i].counter, cases[i].key[0], cases[i].key[1]);
        assert_memory_equal(&got, &cases[i].wanted, sizeof got);
    }
}

static void every_f16_widens_to_its_value(void **state) {
    (void)state;
    for (uint32_t code = 0; code < 0x10000; code++) {
        int exponent = code >> 10 & 31;
        uint32_t fraction = code & 1023;
        float got = tks_float_of(tks_widen_f16(code));
        double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
        if (exponent == 31)
            assert_true(fraction ? isnan(got) : isinf(got));
        else
            assert_true(fabsf(got) == size);
        assert_int_equal(signbit(got) != 0, code >> 15);
    }
}

static void keys_keep_the_order_of_logits(void **state) {
    (void)state;
    const float rising[] = {-0x1.fffffep127F, -1, -1e-45F, 0, 1e-45F, 1, 3e38F, INFINITY};
    uint32_t previous = TKS_NO_KEY;
    for (size_t i = 0; i < sizeof rising / sizeof *rising; i++) {
        uint32_t key = tks_key(tks_bits_of(rising[i]));
        assert_true(key > previous);
        assert_true(tks_key_logit(key) == rising[i]);
        previous = key;
    }
    assert_int_equal(tks_key(TKS_SIGN_BIT), tks_key(0));
    const uint32_t never[] = {TKS_MINUS_INFINITY, 0x7F800001, 0x7FFFFFFF, 0xFF800001, 0xFFFFFFFF};
    for (size_t i = 0; i < sizeof never / sizeof *never; i++)
        assert_int_equal(tks_key(never[i]), TKS_NO_KEY);
}

static void weights_are_within_their_stated_error(void **state) {
    (void)state;
    assert_int_equal(tks_local_weight(0), TKS_LOCAL_ONE);
    assert_int_equal(tks_weight(0), (uint64_t)1 << TKS_WEIGHT_BITS);
    assert_int_equal(tks_weight(TKS_WEIGHTLESS), 0);
    assert_int_equal(tks_mass(TKS_GROUP * TKS_LOCAL_ONE, TKS_FAR), 0);
    for (uint32_t distance = 0; distance < 2 * TKS_OCTAVE; distance++) {
        double exact = exp2(TKS_WEIGHT_BITS - (double)distance / TKS_OCTAVE);
        assert_true(fabs((double)tks_weight(distance) / exact - 1) < 2.4e-5);
        assert_true(tks_local_weight(distance) <= TKS_LOCAL_ONE);
    }
}

static void the_logarithm_is_accurate(void **state) {
    (void)state;
    for (uint64_t number = 1; number < UINT64_MAX / 2; number += number / 37 + 1)
        assert_true(fabs(tks_log2(number) / 0x1p24 - log2((double)number)) < 1e-7);
}

static void a_target_is_below_its_total(void **state) {
    (void)state;
    const tks_random highest = {~0U, ~0U, ~0U, ~0U};
    for (uint64_t total = 1; total < (uint64_t)1 << 62; total += total / 5 + 1)
        assert_in_range(tks_target(total, highest), total < 3 ? 0 : total - 3, total - 1);
    assert_int_equal(tks_local_target(0x80000000U, highest), 0x7FFFFFFF);
}

static float flushed(float value) {
    return fpclassify(value) == FP_SUBNORMAL ? 0 : value;
}

/* Tiny logits at the lowest temperature are where a flush could show. */
static void flushing_subnormals_changes_no_distance(void **state) {
    (void)state;
    tks_scale scale = tks_scale_of(1e-45F);
    for (uint32_t i = 0; i < 200000; i++) {
        tks_random random = tks_random_at(0, 0, i, 0);
        float a = tks_float_of(random.x & 0x9FFFFFFFU);
        float b = tks_float_of(random.y & 0x81FFFFFFU);
        float top = fmaxf(a, b);
        float logit = fminf(a, b);
        float gap = flushed(flushed(flushed(top) * 0.5F) - flushed(flushed(logit) * 0.5F));
        assert_int_equal(tks_finite_distance(logit, top, scale),
                         (uint32_t)(fminf(gap, scale.max_gap) * scale.factor));
    }
}

#define PINNED_WIDTH 5000
#define PINNED_STEPS 6

/* A failure here means that seeds have changed their tokens. Fix the code, never the table. */
static const struct {
    const char *name;
    int32_t tokens[PINNED_STEPS];
} pinned[] = {
    {"plain", {1977, 4956, 40, 3994, 4846, 2215}},
    {"temperature", {3603, 3430, 4689, 3338, 3249, 1739}},
    {"top-k", {3105, 2728, 665, 1508, 3338, 4558}},
    {"top-p", {2883, 343, 4901, 2626, 4752, 3566}},
    {"min-p", {1186, 896, 3202, 1152, 1323, 2823}},
    {"temperature last", {898, 288, 4558, 3338, 2351, 2351}},
    {"typical-p", {537, 2825, 2888, 2079, 4854, 2341}},
    {"top-n-sigma", {419, 1173, 4490, 4684, 1364, 809}},
    {"XTC", {935, 613, 2469, 4904, 1922, 1998}},
    {"Mirostat", {2872, 2262, 919, 2495, 1741, 2351}},
    {"penalties", {3794, 3257, 300, 2024, 4412, 1529}},
    {"DRY", {4999, 4999, 7, 4999, 300, 300}},
};

static tks_sampler_options pinned_options(size_t index) {
    static const tks_logit_bias bias[] = {{7, 9.5F}, {300, 9.25F}, {4999, 9}};
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.has_seed = true;
    options.seed = 0x0123456789ABCDEFU * index;
    options.temperature = index % 2 ? 0.8F : 1;
    options.top_k = index == 2 || index == 5 ? 40 : 0;
    options.top_p = index == 3 || index == 5 ? 0.9F : 1;
    options.min_p = index == 4 || index == 5 ? 0.05F : 0;
    options.temperature_last = index == 5;
    options.typical_p = index == 6 ? 0.5F : 1;
    options.top_n_sigma = index == 7 ? 1 : 0;
    options.xtc_probability = index == 8 ? 0.5F : 0;
    options.xtc_threshold = 0.001F;
    options.mirostat_tau = index == 9 ? 5 : 0;
    options.logit_bias = bias;
    options.logit_bias_count = index >= 10 ? 3 : 0;
    options.repetition_penalty = index == 10 ? 1.1F : 1;
    options.frequency_penalty = index == 10 ? 0.3F : 0;
    options.presence_penalty = index == 10 ? 0.2F : 0;
    options.dry_multiplier = index == 11 ? 4 : 0;
    options.dry_allowed_length = 1;
    return options;
}

static void seeds_keep_their_tokens(void **state) {
    (void)state;
    static float logits[PINNED_WIDTH];
    for (uint32_t id = 0; id < PINNED_WIDTH; id++)
        logits[id] = (float)(id * 2654435761U >> 16) / 8192 - 4;
    const tks_row row = {logits, TKS_DTYPE_F32, PINNED_WIDTH, NULL, 0};
    for (size_t backend = 0; tks_backend_name(backend); backend++) {
        for (size_t i = 0; i < sizeof pinned / sizeof *pinned; i++) {
            tks_sampler_options options = pinned_options(i);
            tks_sampler *sampler;
            options.backend = tks_backend_name(backend);
            assert_int_equal(tks_sampler_new(&options, &sampler, NULL), TKS_OK);
            for (size_t step = 0; step < PINNED_STEPS; step++) {
                int32_t token;
                assert_int_equal(tks_sampler_sample(sampler, &row, step, &token, NULL), TKS_OK);
                assert_int_equal(tks_sampler_accept(sampler, token, NULL), TKS_OK);
                if (token != pinned[i].tokens[step])
                    fail_msg("%s on %s: %d at step %zu", pinned[i].name, options.backend, token,
                             step);
            }
            tks_sampler_free(sampler);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_the_published_answers),
        cmocka_unit_test(every_f16_widens_to_its_value),
        cmocka_unit_test(keys_keep_the_order_of_logits),
        cmocka_unit_test(weights_are_within_their_stated_error),
        cmocka_unit_test(the_logarithm_is_accurate),
        cmocka_unit_test(a_target_is_below_its_total),
        cmocka_unit_test(flushing_subnormals_changes_no_distance),
        cmocka_unit_test(seeds_keep_their_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
