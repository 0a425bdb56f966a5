/* The sampler's C calls: applying masks, bad arguments, and what batches, drafts and beams use. */
#include "sample/sample.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void assert_refused(tks_status status, const tks_error *error, const char *cause) {
    assert_int_not_equal(status, TKS_OK);
    if (!strstr(error->message, cause))
        fail_msg("\"%s\" does not mention \"%s\"", error->message, cause);
}

static void applying_a_mask_selects_and_leaves_the_gaps_between_rows(void **state) {
    (void)state;
    const uint32_t masks[2][2] = {{0x80000081U, 1U << 8}, {~0U, 0}};
    uint32_t logits[2][50];
    for (uint32_t i = 0; i < 100; i++)
        logits[i / 50][i % 50] = TKS_PLUS_INFINITY + i;
    tks_logit_rows rows = {logits, TKS_DTYPE_F32, 2, 41, 50};
    assert_int_equal(tks_apply_mask(&rows, &(tks_mask_rows){masks[0], 2, 2}, NULL), TKS_OK);
    for (uint32_t id = 0; id < 50; id++) {
        bool first = id == 0 || id == 7 || id == 31 || id >= 40;
        bool second = id < 32 || id > 40;
        assert_int_equal(logits[0][id], first ? TKS_PLUS_INFINITY + id : TKS_MINUS_INFINITY);
        assert_int_equal(logits[1][id], second ? TKS_PLUS_INFINITY + 50 + id : TKS_MINUS_INFINITY);
    }
}

static void a_short_mask_forbids_the_ids_past_its_last_word(void **state) {
    (void)state;
    const uint32_t mask = ~0U;
    for (tks_dtype dtype = TKS_DTYPE_F16; dtype <= TKS_DTYPE_BF16; dtype++) {
        uint16_t logits[2][70];
        memset(logits, 0x7F, sizeof logits);
        tks_logit_rows backwards = {logits[1], dtype, 2, 70, -70};
        assert_int_equal(tks_apply_mask(&backwards, &(tks_mask_rows){&mask, 1, 0}, NULL), TKS_OK);
        uint16_t forbidden = dtype == TKS_DTYPE_F16 ? 0xFC00 : 0xFF80;
        for (size_t i = 0; i < 140; i++)
            assert_int_equal(logits[i / 70][i % 70], i % 70 < 32 ? 0x7F7F : forbidden);
    }
}

static void the_additive_form_rounds_its_value_to_the_dtype(void **state) {
    (void)state;
    static const struct {
        float value;
        uint16_t f16, bf16;
    } cases[] = {
        {-INFINITY, 0xFC00, 0xFF80}, {-1e9F, 0xFC00, 0xCE6E},    {-65504, 0xFBFF, 0xC780},
        {-65520, 0xFC00, 0xC780},    {-10000, 0xF0E2, 0xC61C},   {2049, 0x6800, 0x4500},
        {2051, 0x6802, 0x4500},      {0x1p-24F, 0x0001, 0x3380}, {0x1p-25F, 0x0000, 0x3300},
    };
    const uint32_t mask[2] = {2, 0};
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        uint16_t out[33];
        memset(out, 0xFF, sizeof out);
        tks_logit_rows rows = {out, i % 2 ? TKS_DTYPE_BF16 : TKS_DTYPE_F16, 1, 33, 0};
        assert_int_equal(
            tks_additive_mask(&rows, &(tks_mask_rows){mask, 2, 0}, cases[i / 2].value, NULL), 0);
        for (size_t id = 0; id < 33; id++)
            assert_int_equal(out[id], id == 1 ? 0 : i % 2 ? cases[i / 2].bf16 : cases[i / 2].f16);
    }
}

static tks_sampler_options seeded(void) {
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.has_seed = true;
    return options;
}

static tks_sampler *make(tks_sampler_options options) {
    tks_sampler *sampler;
    assert_int_equal(tks_sampler_new(&options, &sampler, NULL), TKS_OK);
    return sampler;
}

static void bad_arguments_are_named_and_leave_the_sampler_usable(void **state) {
    (void)state;
    float logits[4] = {0, 90, 0, 0};
    const struct {
        tks_row row;
        const char *cause;
    } cases[] = {
        {{NULL, TKS_DTYPE_F32, 4, NULL, 0}, "NULL"},
        {{logits, 3, 4, NULL, 0}, "dtype"},
        {{(char *)logits + 2, TKS_DTYPE_F32, 3, NULL, 0}, "aligned"},
        {{logits, TKS_DTYPE_F32, TKS_MAX_WIDTH + 1, NULL, 0}, "TKS_MAX_WIDTH"},
        {{logits, TKS_DTYPE_F32, 0, NULL, 0}, "nothing can be chosen"},
        {{logits, TKS_DTYPE_F32, 4, &(uint32_t){~0U}, 0}, "nothing can be chosen"},
    };
    tks_sampler *sampler = make(seeded());
    tks_error error;
    int32_t token;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(tks_sampler_sample(sampler, &cases[i].row, TKS_NEXT_STEP, &token, &error),
                       &error, cases[i].cause);
    assert_refused(tks_sampler_accept(sampler, -1, &error), &error, "-1");
    assert_refused(tks_sampler_set_prompt(sampler, (int32_t[]){1, -2}, 2, &error), &error, "[1]");
    tks_logit_rows rows = {logits, TKS_DTYPE_F32, 2, 2, 1};
    tks_mask_rows masks = {&(uint32_t){0}, 1, 0};
    assert_refused(tks_apply_mask(&rows, &masks, &error), &error, "overlap");
    assert_refused(tks_additive_mask(&rows, &masks, NAN, &error), &error, "forbidden");

    tks_row row = {logits, TKS_DTYPE_F32, 4, NULL, 0};
    assert_int_equal(tks_sampler_sample(sampler, &row, TKS_NEXT_STEP, &token, NULL), TKS_OK);
    assert_int_equal(token, 1);
    assert_int_equal(tks_sampler_step(sampler), 1);
    tks_sampler_free(sampler);
}

static void options_from_an_older_header_get_the_newer_defaults(void **state) {
    (void)state;
    tks_sampler_options options;
    memset(&options, 0xFF, sizeof options);
    tks_sampler_options_init(&options, offsetof(tks_sampler_options, typical_p));
    tks_sampler *sampler = make(options);
    assert_true(sampler->settings.options.repetition_penalty == 1);
    tks_sampler_free(sampler);
}

static void a_saved_sampler_goes_on_alike_and_damage_is_refused(void **state) {
    (void)state;
    const tks_row row = {(const float[]){2, 1, 0.5F, 0, -1, 3}, TKS_DTYPE_F32, 6, NULL, 0};
    tks_sampler_options options = seeded();
    options.frequency_penalty = -0.1F;
    options.mirostat_tau = 2;
    options.banned_ids = &(int32_t){5};
    options.banned_count = 1;
    tks_sampler *samplers[2] = {make(options)};
    int32_t tokens[2];
    char saved[1 + 512];
    tks_error error;
    for (int step = 0; step < 20; step++) {
        size_t length = tks_sampler_save(samplers[0], NULL, 0);
        memset(saved, 0, sizeof saved);
        assert_true(tks_sampler_save(samplers[0], saved, length - 1) == length && !saved[0]);
        assert_int_equal(tks_sampler_save(samplers[0], saved + 1, sizeof saved - 1), length);
        for (size_t at = 0; step == 3 && at < length; at++) {
            assert_refused(tks_sampler_load(saved + 1, at, NULL, NULL, samplers + 1, &error),
                           &error, "cut short");
            saved[1 + at] ^= 1;
            assert_refused(tks_sampler_load(saved + 1, length, NULL, NULL, samplers + 1, &error),
                           &error, "saved");
            saved[1 + at] ^= 1;
        }
        assert_int_equal(tks_sampler_load(saved + 1, length, "scalar", NULL, samplers + 1, NULL),
                         0);
        for (int i = 0; i < 2; i++) {
            assert_int_equal(tks_sampler_sample(samplers[i], &row, TKS_NEXT_STEP, tokens + i, NULL),
                             0);
            assert_int_equal(tks_sampler_accept(samplers[i], tokens[i], NULL), TKS_OK);
        }
        assert_int_equal(tokens[0], tokens[1]);
        tks_sampler_free(samplers[1]);
    }
    assert_refused(tks_sampler_load(NULL, 0, NULL, NULL, samplers + 1, &error), &error, "NULL");
    tks_sampler_free(samplers[0]);
}

static void choosing_and_committing_is_sampling_and_accepting(void **state) {
    enum { STEPS = 60 };
    const float logits[6] = {2, 1, 0.5F, 0, -1, 3};
    const tks_row row = {logits, TKS_DTYPE_F32, 6, NULL, 0};
    tks_sampler_options options = seeded();
    options.frequency_penalty = 0.1F;
    options.dry_multiplier = 0.5F;
    options.mirostat_tau = 1.5F;
    options.min_tokens = 20;
    options.eos_ids = &(int32_t){5};
    options.eos_count = 1;
    tks_sampler *ordinary = make(options);
    tks_sampler *drafting = make(options);
    for (size_t step = 0; step < STEPS; step++) {
        int32_t token;
        tks_choice choice;
        tks_request request = {.row = row, .step = step};
        assert_int_equal(tks_sampler_choose(drafting, *state, &request, &choice, NULL), 0);
        assert_int_equal(tks_sampler_sample(ordinary, &row, TKS_NEXT_STEP, &token, NULL), 0);
        assert_int_equal(tks_sampler_accept(ordinary, token, NULL), TKS_OK);
        assert_int_equal(choice.token, token);
        assert_int_equal(tks_sampler_commit(drafting, &choice, NULL), TKS_OK);
    }
    assert_int_equal(tks_sampler_step(drafting), STEPS);
    tks_sampler_free(ordinary);
    tks_sampler_free(drafting);
}

static void assert_near_share(size_t count, size_t total, double probability) {
    double wanted = probability * (double)total;
    assert_true(fabs((double)count - wanted) <= 5 * sqrt(wanted * (1 - probability)));
}

static void rejection_sampling_keeps_the_distribution(void **state) {
    enum { STEPS = 20000 };
    const float logits[4] = {logf(0.5F), logf(0.3F), logf(0.2F), 5};
    const float draft_probabilities[4] = {0.125F, 0.5F, 0, 0.375F};
    const int32_t drafts[8] = {0, 1, 1, 1, 1, 3, 3, 3};
    const double wanted[2][4] = {{0.5, 0.3, 0.2, 0}, {0.625, 0.375, 0, 0}};
    for (int filtered = 0; filtered < 2; filtered++) {
        tks_sampler_options options = seeded();
        options.top_k = filtered ? 2 : 0;
        tks_sampler *sampler = make(options);
        tks_request request = {.row = {logits, TKS_DTYPE_F32, 4, &(uint32_t){7}, 1},
                               .draft_probabilities = draft_probabilities};
        size_t counts[4] = {0};
        size_t passed = 0;
        tks_choice choice;
        for (request.step = 0; request.step < STEPS; request.step++) {
            /* The draft model shares the seed, which must not tie the test to the draft. */
            request.draft = drafts[tks_random_at(0, 0, request.step, TKS_STREAM_DRAW).x >> 29];
            assert_int_equal(tks_sampler_choose(sampler, *state, &request, &choice, NULL), TKS_OK);
            counts[choice.token]++;
            passed += choice.token == request.draft;
        }
        for (size_t token = 0; token < 4; token++)
            assert_near_share(counts[token], STEPS, wanted[filtered][token]);
        assert_near_share(passed, STEPS, 0.125 + wanted[filtered][1]);

        tks_error error;
        request.draft_probabilities = (const float[]){0, NAN, 0, 0};
        assert_refused(tks_sampler_choose(sampler, *state, &request, &choice, &error), &error,
                       "draft_probabilities[1]");
        request.draft = 4;
        assert_refused(tks_sampler_choose(sampler, *state, &request, &choice, &error), &error,
                       "draft 4");
        tks_sampler_free(sampler);
    }
}

static void beams_get_the_best_allowed_tokens_and_their_scores(void **state) {
    static float logits[600];
    uint32_t mask[19] = {0};
    const int32_t wanted[] = {300, 5, 599, 0};
    logits[1] = 4;
    logits[300] = 3;
    logits[5] = logits[599] = 2;
    logits[0] = -200;
    for (size_t i = 0; i < 4; i++)
        mask[wanted[i] / 32] |= 1U << wanted[i] % 32;
    tks_row row = {logits, TKS_DTYPE_F32, 600, mask, 19};
    tks_scored_token best[8];
    for (uint32_t asked = 1; asked <= 8; asked++) {
        bool renormalize = asked % 2;
        double total = exp(3) + 2 * exp(2) + (renormalize ? 0 : exp(4) + 595);
        uint32_t count = asked;
        assert_int_equal(tks_best_tokens(*state, &row, renormalize, best, &count, NULL), TKS_OK);
        assert_int_equal(count, asked < 4 ? asked : 4);
        for (size_t i = 0; i < count; i++) {
            double logprob = logits[wanted[i]] - log(total);
            assert_int_equal(best[i].token, wanted[i]);
            assert_true(fabs(best[i].surprise * TKS_LOGPROB_PER_SURPRISE - logprob) < 1e-4);
        }
    }
    uint32_t count = 8;
    memset(mask, 0, sizeof mask);
    assert_int_equal(tks_best_tokens(*state, &row, false, best, &count, NULL), TKS_OK);
    assert_int_equal(count, 0);
}

static int make_workspace(void **state) {
    static tks_workspace work;
    *state = &work;
    return 0;
}

static int free_workspace(void **state) {
    tks_workspace_release(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(applying_a_mask_selects_and_leaves_the_gaps_between_rows),
        cmocka_unit_test(a_short_mask_forbids_the_ids_past_its_last_word),
        cmocka_unit_test(the_additive_form_rounds_its_value_to_the_dtype),
        cmocka_unit_test(bad_arguments_are_named_and_leave_the_sampler_usable),
        cmocka_unit_test(a_saved_sampler_goes_on_alike_and_damage_is_refused),
        cmocka_unit_test(options_from_an_older_header_get_the_newer_defaults),
        cmocka_unit_test(choosing_and_committing_is_sampling_and_accepting),
        cmocka_unit_test(rejection_sampling_keeps_the_distribution),
        cmocka_unit_test(beams_get_the_best_allowed_tokens_and_their_scores),
    };
    return cmocka_run_group_tests(tests, make_workspace, free_workspace);
}
