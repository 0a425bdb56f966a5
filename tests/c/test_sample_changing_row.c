/* A row that is rewritten in the middle of a call, as by another thread, gives an error or a token
 * of the row: never a crash or a hang. The back end is wrapped to rewrite it after its nth read. */
#include "sample/job.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MAX_WIDTH = 16384, ROW_KINDS = 8, SETTING_KINDS = 14, MAX_READS = 7 };

static float rows[ROW_KINDS][MAX_WIDTH];
static float logits[MAX_WIDTH];
static uint32_t mask[MAX_WIDTH / 32];
static uint32_t width;
static const tks_backend *real;
static int reads_left, next_kind;

static void make_rows(void) {
    for (uint32_t id = 0; id < MAX_WIDTH; id++) {
        float varied = (float)(id * 2654435761U >> 16) / 8192;
        const float by_kind[ROW_KINDS] = {
            varied,   varied + 100, varied - 100,      id % 2 ? NAN : 0,
            INFINITY, -INFINITY,    8.2F - varied / 2, varied};
        for (int kind = 0; kind < ROW_KINDS; kind++)
            rows[kind][id] = by_kind[kind];
    }
}

static void write_row(int kind) {
    memcpy(logits, rows[kind], width * sizeof *logits);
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
                   uint32_t ceiling, tks_list *list) {
    real->kernels->gather(view, groups, count, floor, ceiling, list);
    count_read();
}

static uint32_t find_maxima(const tks_view *view, const tks_list *groups) {
    uint32_t top = real->kernels->find_maxima(view, groups);
    count_read();
    return top;
}

static void weigh_groups(const tks_view *view, const tks_list *groups, tks_weighing *weighing) {
    real->kernels->weigh_groups(view, groups, weighing);
    count_read();
}

static tks_sampler_options options_of(int kind) {
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.backend = real->name;
    options.has_seed = true;
    options.temperature = kind == 1 ? 0 : 1;
    options.top_k = kind == 2 || kind == 11 ? 40 : 0;
    options.top_p = kind == 3 || kind == 11 ? 0.9F : 1;
    options.min_p = kind == 4 ? 0.1F : 0;
    options.typical_p = kind == 5 ? 0.5F : 1;
    options.top_n_sigma = kind == 6 ? 1 : 0;
    options.xtc_probability = kind == 7 ? 1 : 0;
    options.mirostat_tau = kind == 8 ? 3 : kind == 12 ? 11 : kind == 13 ? 30 : 0;
    options.logprobs = kind == 9    ? TKS_LOGPROBS_RAW
                       : kind == 10 ? TKS_LOGPROBS_FILTERED
                                    : TKS_LOGPROBS_NONE;
    options.top_logprobs = options.logprobs ? 3 : 0;
    return options;
}

typedef enum call { SAMPLE, VERIFY, PROBABILITIES } call;

/* Says whether the change was noticed. */
static bool run(const tks_sampler *sampler, tks_workspace *work, call which) {
    static float probabilities[MAX_WIDTH];
    tks_logprob top[3];
    tks_request request = {.row = {logits, TKS_DTYPE_F32, width, mask, width / 32}, .top = top};
    tks_choice choice = {0};
    tks_error error;
    memset(probabilities, 0, width * sizeof *probabilities);
    probabilities[0] = 1;
    request.draft_probabilities = which == VERIFY ? probabilities : NULL;
    request.probabilities = which == PROBABILITIES ? probabilities : NULL;
    tks_status status = tks_sampler_choose(sampler, work, &request, &choice, &error);
    if (status == TKS_OK)
        assert_true((uint32_t)choice.token < width);
    else if (status != TKS_ERROR_NO_CHOICE)
        assert_non_null(strstr(error.message, "changed during the call"));
    return status == TKS_ERROR_ARGUMENT;
}

static void try_every_change(int setting_kind, call last_call, tks_workspace *work) {
    tks_method method = *real->method;
    tks_kernels kernels = *real->kernels;
    method.scan = scan;
    kernels.gather = gather;
    kernels.find_maxima = find_maxima;
    kernels.weigh_groups = weigh_groups;
    const tks_backend wrapped = {.method = &method, .kernels = &kernels};
    tks_sampler_options options = options_of(setting_kind);
    tks_sampler *sampler;
    assert_int_equal(tks_sampler_new(&options, &sampler, NULL), TKS_OK);
    sampler->settings.backend = &wrapped;
    int noticed = 0;
    for (int trial = 0; trial < ROW_KINDS * ROW_KINDS * MAX_READS; trial++) {
        int first_kind = trial % ROW_KINDS;
        next_kind = trial / ROW_KINDS % ROW_KINDS;
        for (call which = SAMPLE; which <= last_call; which++) {
            write_row(first_kind);
            reads_left = 1 + trial / (ROW_KINDS * ROW_KINDS);
            bool changed = run(sampler, work, which);
            assert_false(changed && first_kind == next_kind);
            noticed += changed;
        }
    }
    assert_true(noticed > 0);
    tks_sampler_free(sampler);
}

static void a_changing_row_gives_an_error_or_one_of_its_tokens(void **state) {
    (void)state;
    make_rows();
    tks_workspace work = {0};
    for (size_t backend = 0; tks_backend_name(backend); backend++) {
        assert_int_equal(tks_backend_find(tks_backend_name(backend), &real, NULL), TKS_OK);
        width = 768;
        for (int kind = 0; kind < SETTING_KINDS; kind++)
            try_every_change(kind, PROBABILITIES, &work);
        width = MAX_WIDTH; /* enough for top-p's way with flat rows */
        if (real == tks_backend_auto())
            try_every_change(3, SAMPLE, &work);
    }
    tks_workspace_release(&work);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changing_row_gives_an_error_or_one_of_its_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
