/* A row that is rewritten in the middle of a call, as by another thread, gives an error or a token
 * of the row: never a crash or a hang. The back end is wrapped to rewrite it after its nth read. */
#include "sample/job.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { WIDTH = 768, WORDS = (WIDTH + 31) / 32, ROW_KINDS = 7, SETTING_KINDS = 11, MAX_READS = 4 };

static float logits[WIDTH];
static uint32_t mask[WORDS];
static const tks_backend *real;
static int reads_left, next_kind;

static void write_row(int kind) {
    for (uint32_t id = 0; id < WIDTH; id++) {
        float varied = (float)(id * 2654435761U >> 16) / 8192;
        const float by_kind[ROW_KINDS] = {varied,   varied + 100, varied - 100, id % 2 ? NAN : 0,
                                          INFINITY, -INFINITY,    varied};
        logits[id] = by_kind[kind];
    }
    memset(mask, kind == ROW_KINDS - 1 ? 0 : 0xFF, sizeof mask);
}

static void count_read(void) {
    if (--reads_left == 0)
        write_row(next_kind);
}

static void scan(tks_job *job) {
    real->method->scan(job);
    count_read();
}

static void gather(const tks_view *view, const uint32_t *groups, uint32_t count, uint32_t floor,
                   tks_list *list) {
    real->kernels->gather(view, groups, count, floor, list);
    count_read();
}

static uint32_t weigh_group(const tks_view *view, uint32_t group, uint32_t top, tks_scale scale,
                            uint32_t *weights) {
    uint32_t sum = real->kernels->weigh_group(view, group, top, scale, weights);
    count_read();
    return sum;
}

static tks_sampler_options options_of(int kind) {
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.backend = real->name;
    options.has_seed = true;
    options.temperature = kind == 1 ? 0 : 1;
    options.top_k = kind == 2 ? 40 : 0;
    options.top_p = kind == 3 ? 0.9F : 1;
    options.min_p = kind == 4 ? 0.1F : 0;
    options.typical_p = kind == 5 ? 0.5F : 1;
    options.top_n_sigma = kind == 6 ? 1 : 0;
    options.xtc_probability = kind == 7 ? 1 : 0;
    options.mirostat_tau = kind == 8 ? 3 : 0;
    options.logprobs = kind == 9    ? TKS_LOGPROBS_RAW
                       : kind == 10 ? TKS_LOGPROBS_FILTERED
                                    : TKS_LOGPROBS_NONE;
    options.top_logprobs = options.logprobs ? 3 : 0;
    return options;
}

typedef enum call { SAMPLE, VERIFY, PROBABILITIES, CALL_COUNT } call;

/* Says whether the change was noticed. */
static bool run(const tks_settings *settings, tks_workspace *work, call which) {
    static float probabilities[WIDTH];
    tks_logprob top[3];
    tks_context context = {.settings = settings, .mu = 2 * settings->tau};
    tks_request request = {.row = {logits, TKS_DTYPE_F32, WIDTH, mask, WORDS}, .top = top};
    tks_choice choice = {0};
    tks_error error;
    memset(probabilities, 0, sizeof probabilities);
    probabilities[0] = 1;
    request.draft_probabilities = which == VERIFY ? probabilities : NULL;
    tks_status status =
        which == PROBABILITIES
            ? tks_write_probabilities(&context, work, &request, probabilities, &error)
            : tks_choose(&context, work, &request, &choice, &error);
    if (status == TKS_OK)
        assert_in_range(choice.token, 0, WIDTH - 1);
    else if (status != TKS_ERROR_NO_CHOICE)
        assert_non_null(strstr(error.message, "changed during the call"));
    return status == TKS_ERROR_ARGUMENT;
}

static void try_every_change(int setting_kind, tks_workspace *work) {
    tks_method method = *real->method;
    tks_kernels kernels = *real->kernels;
    method.scan = scan;
    kernels.gather = gather;
    kernels.weigh_group = weigh_group;
    const tks_backend wrapped = {.method = &method, .kernels = &kernels};
    tks_sampler_options options = options_of(setting_kind);
    tks_settings settings;
    assert_int_equal(tks_settings_init(&settings, &options, NULL), TKS_OK);
    settings.backend = &wrapped;
    int noticed = 0;
    for (int trial = 0; trial < ROW_KINDS * ROW_KINDS * MAX_READS; trial++) {
        int first_kind = trial % ROW_KINDS;
        next_kind = trial / ROW_KINDS % ROW_KINDS;
        for (call which = SAMPLE; which < CALL_COUNT; which++) {
            write_row(first_kind);
            reads_left = 1 + trial / (ROW_KINDS * ROW_KINDS);
            bool changed = run(&settings, work, which);
            assert_false(changed && first_kind == next_kind);
            noticed += changed;
        }
    }
    assert_true(noticed > 0);
    tks_settings_release(&settings);
}

static void a_changing_row_gives_an_error_or_one_of_its_tokens(void **state) {
    (void)state;
    tks_workspace *work = tks_workspace_new();
    for (size_t backend = 0; tks_backend_name(backend); backend++) {
        assert_int_equal(tks_backend_find(tks_backend_name(backend), &real, NULL), TKS_OK);
        for (int kind = 0; kind < SETTING_KINDS; kind++)
            try_every_change(kind, work);
    }
    tks_workspace_free(work);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changing_row_gives_an_error_or_one_of_its_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
