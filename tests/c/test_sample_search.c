/* The parts of the fast method: each back end's kernels against the scalar ones, and bounds and
 * cuts against their definitions. A small error in these would change few tokens, so tests of
 * tokens would miss it. */
#include "random_rows.h"
#include "sample/search.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { WIDTH = 9 * TKS_GROUP - 5, GROUPS = 9, ROOM = GROUPS * TKS_GROUP + TKS_SLACK };

typedef struct fixture {
    tks_job job;
    tks_scale scale;
    const tks_row *row;
    void (*check)(struct fixture *);
} fixture;

static void scan_and_check(tks_scope *scope, void *argument) {
    fixture *own = argument;
    tks_job *job = &own->job;
    job->scope = scope;
    tks_job_open(job, own->row);
    tks_scan_exactly(job);
    for (uint32_t at = 0; at < job->groups.count; at++)
        assert_int_equal(job->groups.keys[at], tks_view_group_top(&job->view, job->groups.ids[at]));
    if (job->top != TKS_NO_KEY && job->top != TKS_INFINITE_KEY)
        own->check(own);
}

/* Calls a check with each back end's scan of the row, unless no top is finite. */
static void check_row(const tks_row *row, float temperature, void (*check)(fixture *)) {
    tks_workspace work = {0};
    for (size_t i = 1; tks_backend_name(i); i++) {
        const tks_backend *backend;
        assert_int_equal(tks_backend_find(tks_backend_name(i), &backend, NULL), TKS_OK);
        fixture own = {
            {.kernels = backend->kernels, .work = &work}, tks_scale_of(temperature), row, check};
        assert_int_equal(tks_scope_run(0, scan_and_check, &own, NULL), TKS_OK);
    }
    tks_workspace_release(&work);
}

static void check_random_rows(void (*check)(fixture *)) {
    static const float temperatures[] = {1, 0.7F, 0.2F, 0.01F, 3, 1e-30F, 3e38F};
    for (int i = 0; i < 30 * SHAPE_COUNT; i++) {
        tks_row row = random_row(WIDTH, i % SHAPE_COUNT, (tks_dtype)(i % 3));
        check_row(&row, temperatures[below(7)], check);
        free_row(row);
    }
}

/* The key of some token, or one beside it. */
static uint32_t some_key(const tks_job *job) {
    uint32_t key = tks_view_key(&job->view, below(job->view.width));
    return key > TKS_LOWEST_KEY && key < TKS_INFINITE_KEY - 2 ? key + below(3) - 1 : TKS_LOWEST_KEY;
}

static void check_lists(fixture *own) {
    static uint32_t ids[ROOM], keys[ROOM];
    static uint64_t weights[ROOM];
    tks_job *job = &own->job;
    tks_list wanted = {0, ids, keys, weights};
    uint32_t floor = some_key(job);
    uint32_t ceiling = below(2) ? some_key(job) : TKS_UNBOUNDED;
    tks_scalar_kernels.gather(&job->view, job->groups.ids, job->groups.count, floor, ceiling,
                              &wanted);
    tks_list_between(job, floor, ceiling);
    assert_int_equal(job->list.count, wanted.count);
    assert_memory_equal(job->list.ids, ids, wanted.count * sizeof *ids);
    assert_memory_equal(job->list.keys, keys, wanted.count * sizeof *keys);

    assert_int_equal(
        tks_list_weigh(job, own->scale),
        tks_scalar_kernels.weigh_keys(keys, wanted.count, job->top, own->scale, weights));
    assert_memory_equal(job->list.weights, weights, wanted.count * sizeof *weights);
}

static void lists_equal_the_scalar_ones(void **state) {
    (void)state;
    check_random_rows(check_lists);
}

/* Writes the sums of the groups, and returns the weighing with what else was found. */
static tks_weighing weigh(const tks_kernels *kernels, const tks_job *job, tks_weighing how,
                          uint64_t *sums) {
    tks_list groups = job->groups;
    groups.weights = sums;
    if (how.kind == TKS_WRITE_LOCAL_WEIGHTS)
        groups.count = 1;
    kernels->weigh_groups(&job->view, &groups, &how);
    return how;
}

static void check_sums(fixture *own) {
    const tks_job *job = &own->job;
    for (tks_weighing_kind kind = 0; kind <= TKS_SUM_WITH_DISTANCES; kind++) {
        uint64_t sums[2][GROUPS] = {0};
        uint32_t locals[2][TKS_GROUP] = {0};
        tks_weighing how = {kind, own->scale, job->top, below(TKS_WEIGHTLESS), locals[0], 0};
        double wanted = weigh(&tks_scalar_kernels, job, how, sums[0]).distances;
        how.local_weights = locals[1];
        double got = weigh(job->kernels, job, how, sums[1]).distances;
        assert_memory_equal(sums[0], sums[1], sizeof sums[0]);
        assert_memory_equal(locals[0], locals[1], sizeof locals[0]);
        assert_true(kind != TKS_SUM_WITH_DISTANCES || fabs(got - wanted) <= wanted * 1e-12);
    }
}

static void sums_equal_the_scalar_ones(void **state) {
    (void)state;
    check_random_rows(check_sums);
}

static void check_moments(fixture *own) {
    tks_job *job = &own->job;
    float center = tks_key_logit(some_key(job));
    tks_moments got =
        job->kernels->sum_moments(&job->view, job->groups.ids, job->groups.count, center);
    tks_list_from(job, TKS_LOWEST_KEY);
    double sum = 0;
    double squares = 0;
    for (uint32_t i = 0; i < job->list.count; i++) {
        double offset = (double)tks_key_logit(job->list.keys[i]) - center;
        sum += offset;
        squares += offset * offset;
    }
    double count = job->list.count;
    double error = got.squares - got.sum * got.sum / count - (squares - sum * sum / count);
    assert_int_equal(got.count, job->list.count);
    assert_true(squares > 1e38 || fabs(error) <= squares * TKS_MOMENTS_ERROR + count * 0x1p-120);
}

static void moments_are_within_their_error(void **state) {
    (void)state;
    check_random_rows(check_moments);
}

static void check_bounds(fixture *own) {
    tks_job *job = &own->job;
    bool is_local = below(2);
    tks_weighing how = {.kind = is_local ? TKS_SUM_LOCAL_WEIGHTS : TKS_SUM_WEIGHTS,
                        .scale = own->scale,
                        .top = job->top,
                        .max_distance =
                            is_local || below(2) ? TKS_UNBOUNDED : below(TKS_WEIGHTLESS)};
    uint64_t sums[GROUPS];
    weigh(&tks_scalar_kernels, job, how, sums);
    for (uint32_t at = 0; is_local && at < job->groups.count; at++)
        sums[at] =
            tks_mass((uint32_t)sums[at], tks_distance(job->groups.keys[at], job->top, own->scale));
    tks_bounds bounds = tks_bound_sum(job, how.kind, how.scale, how.max_distance);
    for (;;) {
        uint64_t low = 0;
        uint64_t high = 0;
        for (uint32_t at = 0; at < job->groups.count; at++) {
            assert_in_range(sums[at], job->work->low_masses[at], job->work->masses[at]);
            low += job->work->low_masses[at];
            high += job->work->masses[at];
        }
        assert_int_equal(bounds.low, low);
        assert_int_equal(bounds.high, high);
        if (low == high)
            return;
        tks_tighten_further(job, &bounds);
    }
}

static void bounds_hold_the_exact_sums(void **state) {
    (void)state;
    check_random_rows(check_bounds);
}

/* Errors add up where a group's tokens are alike, and are largest far from a logit of 0. */
static void bounds_hold_where_errors_do_not_cancel(void **state) {
    (void)state;
    static float logits[WIDTH];
    for (int i = 0; i < 1000; i++) {
        float top = between(-1, 1) * (i % 2 ? 30 : 3000);
        for (uint32_t id = 0; id < WIDTH; id++)
            logits[id] = id == 0               ? top
                         : id % TKS_GROUP == 0 ? top - between(0, 20)
                         : id % TKS_GROUP == 1 ? logits[id - 1] - between(0, i % 3 ? 2 : 18)
                                               : logits[id - 1];
        check_row(&(tks_row){logits, TKS_DTYPE_F32, WIDTH, NULL, 0}, between(0.7F, 1.4F),
                  check_bounds);
    }
}

static void check_cut(fixture *own) {
    static uint32_t order[ROOM];
    tks_job *job = &own->job;
    tks_list_from(job, TKS_LOWEST_KEY);
    uint64_t total = tks_list_weigh(job, own->scale);
    tks_list list = job->list;
    list.weights = below(2) ? list.weights : NULL;
    uint64_t goal = 1 + tks_share_of(list.weights ? total : list.count, below(~0U));
    tks_cut cut = tks_find_cut(job, &list, goal, 0, TKS_LOWEST_KEY, job->top);
    tks_list_rank(&list, order);
    uint64_t sum = 0;
    for (const uint32_t *at = order; at < order + list.count; at++) {
        bool is_kept =
            list.keys[*at] > cut.key || (list.keys[*at] == cut.key && *at < cut.ties_end);
        assert_int_equal(is_kept, sum < goal);
        sum += !is_kept ? 0 : list.weights ? list.weights[*at] : 1;
    }
    assert_int_equal(cut.weight, sum);
}

static void a_cut_is_the_shortest_prefix_by_rank(void **state) {
    (void)state;
    check_random_rows(check_cut);
}

/* ---- How many tokens a step lists, where a poor guess would still give the right token ---- */

enum { WIDE = 500 * TKS_GROUP };

static uint32_t listed;

static void counting_gather(const tks_view *view, const uint32_t *groups, uint32_t group_count,
                            uint32_t floor, uint32_t ceiling, tks_list *list) {
    listed -= list->count;
    tks_portable_kernels.gather(view, groups, group_count, floor, ceiling, list);
    listed += list->count;
}

static uint32_t listed_by_step(const float *logits, const uint32_t *mask, int32_t top_k,
                               float top_p, float min_p) {
    tks_kernels kernels = tks_portable_kernels;
    kernels.gather = counting_gather;
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.has_seed = true;
    options.top_k = top_k;
    options.top_p = top_p;
    options.min_p = min_p;
    tks_sampler *sampler;
    assert_int_equal(tks_sampler_new(&options, &sampler, NULL), TKS_OK);
    sampler->settings.backend =
        &(tks_backend){"counting", NULL, NULL, &tks_search_method, &kernels};
    tks_row row = {logits, TKS_DTYPE_F32, WIDE, mask, mask ? WIDE / 32 : 0};
    int32_t token;
    listed = 0;
    assert_int_equal(tks_sampler_sample(sampler, &row, 0, &token, NULL), TKS_OK);
    tks_sampler_free(sampler);
    return listed;
}

static void top_k_lists_a_small_part_of_the_row(void **state) {
    (void)state;
    static float logits[WIDE];
    static uint32_t mask[WIDE / 32];
    for (uint32_t id = 0; id < WIDE; id++)
        logits[id] = between(0, 10);
    /* More tokens than there are groups. */
    assert_in_range(listed_by_step(logits, NULL, 1000, 1, 0), 1000, 5000);

    /* Min-p leaves one token, and the scan ignores the mask. */
    memset(mask, 0xFF, sizeof mask);
    logits[0] = 20;
    assert_in_range(listed_by_step(logits, mask, 20000, 1, 0.1F), 1, 10);

    /* The mask forbids the best token of every group. */
    for (uint32_t id = 0; id < WIDE; id += TKS_GROUP) {
        logits[id] = between(20, 30);
        mask[id / 32] = ~1U;
    }
    assert_in_range(listed_by_step(logits, mask, 40, 1, 0), 40, 200);
    assert_in_range(listed_by_step(logits, mask, 0, 1, 0), 1, 200);

    /* Nearly half of the groups lie far below the rest. */
    for (uint32_t id = 0; id < WIDE; id++)
        logits[id] = id < 260 * TKS_GROUP ? between(0, 10) : -1e9F;
    assert_in_range(listed_by_step(logits, NULL, 250, 1, 0), 250, 5000);
}

/* The logits rise by group, so the sampled groups have no token above the cut. */
static void top_p_lists_a_small_part_of_a_row_unlike_its_sample(void **state) {
    (void)state;
    static float logits[WIDE];
    for (uint32_t id = 0; id < WIDE; id++)
        logits[id] = 0.08F * (float)(id >> 8);
    assert_in_range(listed_by_step(logits, NULL, 0, 0.9F, 0), 1, WIDE / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_equal_the_scalar_ones),
        cmocka_unit_test(sums_equal_the_scalar_ones),
        cmocka_unit_test(moments_are_within_their_error),
        cmocka_unit_test(bounds_hold_the_exact_sums),
        cmocka_unit_test(bounds_hold_where_errors_do_not_cancel),
        cmocka_unit_test(a_cut_is_the_shortest_prefix_by_rank),
        cmocka_unit_test(top_k_lists_a_small_part_of_the_row),
        cmocka_unit_test(top_p_lists_a_small_part_of_a_row_unlike_its_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
