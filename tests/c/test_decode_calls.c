/* What only a C caller can get wrong, or see, in the calls of the decoding layer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decode_support.h"
#include <math.h>
#include <string.h>

/* A sound step for two rows without grammars, for a test to spoil. */
typedef struct fixture {
    tks_batch *batch;
    tks_sampler *samplers[2];
    tks_status statuses[2];
    tks_sequences rows;
    tks_logit_rows logits;
    tks_results results;
    tks_error error;
} fixture;

static int set_up(void **state) {
    static fixture f;
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.logprobs = TKS_LOGPROBS_RAW;
    for (uint32_t row = 0; row < 2; row++) {
        options.top_logprobs = row + 1;
        assert_int_equal(tks_sampler_new(&options, &f.samplers[row], NULL), TKS_OK);
    }
    f.rows = (tks_sequences){.size = sizeof f.rows, .count = 2, .samplers = f.samplers};
    f.logits = decode_logits(0, 2);
    f.results = (tks_results){.size = sizeof f.results, .statuses = f.statuses};
    *state = &f;
    return (int)tks_batch_new(NULL, &f.batch, NULL);
}

static int tear_down(void **state) {
    fixture *f = *state;
    tks_batch_free(f->batch);
    tks_sampler_free(f->samplers[0]);
    tks_sampler_free(f->samplers[1]);
    return 0;
}

static tks_status step(fixture *f) {
    return tks_batch_step(f->batch, &f->rows, &f->logits, NULL, &f->results, &f->error);
}

#define ASSERT_REFUSED(spoil, words)                                                               \
    do {                                                                                           \
        fixture f = *(fixture *)*state;                                                            \
        (void)(spoil);                                                                             \
        assert_int_not_equal(step(&f), TKS_OK);                                                    \
        assert_non_null(strstr(f.error.message, words));                                           \
        assert_int_equal(tks_sampler_accepted(f.samplers[0]), 0);                                  \
    } while (0)

static void a_call_that_is_wrong_as_a_whole_changes_nothing(void **state) {
    static const uint32_t too_many[] = {0, 1};
    ASSERT_REFUSED(f.batch = NULL, "batch is NULL");
    ASSERT_REFUSED(f.rows.size = 0, "sequences: size");
    ASSERT_REFUSED(f.results.size += 8, "results: size");
    ASSERT_REFUSED(f.results.statuses = NULL, "statuses is NULL");
    ASSERT_REFUSED(f.rows.count = SIZE_MAX, "limit");
    ASSERT_REFUSED(f.rows.max_drafts = 1, "drafts is NULL");
    ASSERT_REFUSED((f.rows.packed = true, f.rows.draft_counts = too_many), "row 1: draft_counts");
    ASSERT_REFUSED(f.logits.rows = 3, "logits has 3 rows");
    ASSERT_REFUSED(f.logits.data = NULL, "logits is NULL");
    ASSERT_REFUSED(f.logits.dtype = (tks_dtype)7, "dtype");
}

static void a_struct_from_an_older_header_is_read_as_far_as_it_goes(void **state) {
    fixture *f = *state;
    f->rows.size = offsetof(tks_sequences, max_drafts);
    f->rows.max_drafts = 99;
    assert_int_equal(step(f), TKS_OK);
    assert_int_equal(tks_sampler_accepted(f->samplers[1]), 1);
}

static void a_row_with_too_little_room_fails_alone_and_is_padded(void **state) {
    fixture *f = *state;
    int32_t tokens[2];
    float logprobs[2];
    tks_logprob top[2];
    f->results.tokens = tokens;
    f->results.logprobs = logprobs;
    f->results.top_logprobs = top;
    f->results.top_count = 1;
    assert_int_equal(step(f), TKS_OK);
    assert_true(!f->statuses[0] && tokens[0] >= 0 && logprobs[0] <= top[0].logprob);
    assert_true(tokens[1] == -1 && isnan(logprobs[1]) && top[1].token == -1);
    assert_int_equal(f->statuses[1], TKS_ERROR_ARGUMENT);
    assert_non_null(strstr(tks_batch_error(f->batch, 1)->message, "row 1: top_logprobs"));
    assert_null(tks_batch_error(f->batch, 0));
    assert_null(tks_batch_error(f->batch, 2));
}

static void a_beam_is_written_only_as_far_as_there_is_room(void **state) {
    fixture *f = *state;
    tks_beam_options options;
    tks_beam_options_init(&options, sizeof options);
    options.beams = 1;
    options.eos_ids = &(int32_t){DECODE_WIDTH};
    options.eos_count = 1;
    tks_beams *beams;
    tks_beam beam;
    int32_t tokens[3], parent, written[3] = {-7, -7, -7};
    assert_int_equal(tks_beams_new(NULL, &options, &beams, NULL), TKS_OK);
    for (size_t i = 0; i < 3; i++) {
        f->logits = decode_logits(i, 1);
        assert_int_equal(tks_beams_step(beams, f->batch, &f->logits, &tokens[i], &parent, NULL), 0);
    }
    assert_int_equal(tks_beams_live(beams, 0, &beam, written, 2, NULL), TKS_OK);
    assert_int_equal(beam.length, 3);
    assert_true(written[0] == tokens[0] && written[1] == tokens[1] && written[2] == -7);
    assert_int_equal(tks_beams_finished(beams, 0, &beam, NULL, 0, NULL), TKS_ERROR_ARGUMENT);
    tks_beams_free(beams);
}

static void null_handles_are_errors_or_harmless(void **state) {
    fixture *f = *state;
    tks_grammar *grammar;
    const tks_status statuses[] = {
        tks_batch_new(NULL, NULL, NULL),
        tks_batch_fill(f->batch, &f->rows, NULL, 1, &f->results, NULL),
        tks_batch_accept(f->batch, &f->rows, NULL, 1, &f->results, NULL),
        tks_batch_apply(f->batch, &f->logits, NULL, NULL),
        tks_batch_step(f->batch, NULL, &f->logits, NULL, &f->results, NULL),
        tks_matcher_fill_drafts(NULL, NULL, NULL, 0, NULL, 0, NULL),
        tks_matcher_forced_tokens(NULL, NULL, 0, NULL, NULL),
        tks_beams_new(NULL, NULL, NULL, NULL),
        tks_beams_step(NULL, NULL, NULL, NULL, NULL, NULL),
        tks_compiler_new(NULL, NULL, NULL, NULL),
        tks_compiler_compile(NULL, TKS_GRAMMAR_REGEX, "a", 1, NULL, &grammar, NULL),
        tks_compilation_wait(NULL, &grammar, NULL)};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        assert_int_equal(statuses[i], TKS_ERROR_ARGUMENT);
    tks_batch_free(NULL);
    tks_beams_free(NULL);
    tks_compiler_free(NULL);
    tks_compilation_free(NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_call_that_is_wrong_as_a_whole_changes_nothing),
        TEST(a_struct_from_an_older_header_is_read_as_far_as_it_goes),
        TEST(a_row_with_too_little_room_fails_alone_and_is_padded),
        TEST(a_beam_is_written_only_as_far_as_there_is_room),
        TEST(null_handles_are_errors_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
