/* The one read of the whole row, and listing the best tokens from the groups that it points to. */
#include "sample/search.h"

/* ---- Listing ---- */

/* A penalty turns a tiny negative logit into 0, which is the one way that it raises any. */
#define TINY_NEGATIVE_KEY tks_key(tks_bits_of(-0x1p-100F))
#define ZERO_KEY tks_key(0)

/* The lowest key of the row itself that may reach `floor` once it is listed. */
static uint32_t floor_in_row(const tks_job *job, uint32_t floor) {
    bool is_tiny = floor > TINY_NEGATIVE_KEY && floor <= ZERO_KEY;
    return job->deferred_base && is_tiny ? TINY_NEGATIVE_KEY : floor;
}

static uint32_t find_groups_reaching(const tks_job *job, uint32_t floor) {
    const tks_list *groups = &job->groups;
    return job->kernels->keep_within(groups->keys, groups->ids, groups->count,
                                     floor_in_row(job, floor), UINT32_MAX, job->work->visits);
}

static void list_groups(tks_job *job, const uint32_t *groups, uint32_t count, uint32_t floor,
                        uint32_t ceiling) {
    job->list.count = 0;
    job->kernels->gather(&job->view, groups, count, floor_in_row(job, floor), ceiling, &job->list);
    if (job->deferred_base) {
        tks_penalize_list(job);
        tks_list_keep_above(job, floor);
    }
}

void tks_list_between(tks_job *job, uint32_t floor, uint32_t ceiling) {
    list_groups(job, job->work->visits, find_groups_reaching(job, floor), floor, ceiling);
}

void tks_list_best(tks_job *job) {
    uint32_t count = find_groups_reaching(job, job->top);
    job->list.count = 0;
    for (uint32_t i = 0; i < count && job->list.count == 0; i++)
        list_groups(job, job->work->visits + i, 1, job->top, TKS_UNBOUNDED);
    job->list.count = job->list.count > 0;
}

static void cap_group_keys(tks_job *job, uint32_t top) {
    const tks_list groups = job->groups;
    for (uint32_t at = 0; at < groups.count; at++)
        groups.keys[at] = groups.keys[at] < top ? groups.keys[at] : top;
}

/* The exact key of the count-th best group is surely a low enough floor. If the keys are only
 * bounds, or there are too few groups, ever weaker groups are tried. */
void tks_list_first(tks_job *job, uint32_t count, uint32_t floor) {
    uint32_t groups = floor > TKS_LOWEST_KEY ? find_groups_reaching(job, floor) : job->groups.count;
    uint64_t wanted = job->keys_are_bounds ? count + count / 8 + 4 : count;
    bool may_rescan = job->keys_are_bounds;
    for (uint32_t left_out = groups / 2; left_out >= 4;) {
        if (wanted >= groups - left_out) {
            wanted = groups - left_out;
            left_out /= 4;
        }
        /* A rough cut is quicker to find, but one near the weakest group lists most of the row. */
        uint64_t spare = (wanted < groups - wanted ? wanted : groups - wanted) / 4 + 1;
        uint32_t guess = tks_find_cut(job, &job->groups, wanted, spare, floor, job->top).key;
        tks_list_from(job, guess);
        if (job->list.count >= count) {
            tks_list_keep_best(job, count, guess);
            return;
        }
        /* If the mask forbids nearly every group's best token, no guess from those would do. */
        if (may_rescan && job->list.count < wanted / 16) {
            job->kernels->find_maxima(&job->view, &job->groups);
            cap_group_keys(job, job->top);
            may_rescan = false;
        } else {
            wanted *= 4;
        }
    }
    tks_list_from(job, floor);
    tks_list_keep_best(job, count, floor);
}

/* ---- The scan ---- */

/* Whether all that top-k keeps would be listed next. Min-p without top-p shortens that list, but
 * only once the top is known. */
static bool top_k_is_next(const tks_job *job) {
    const tks_settings *settings = job->settings;
    return job->top_k > 0 && !settings->rules.greedy && settings->options.top_n_sigma <= 0 &&
           (settings->rules.top_p > 0 || settings->rules.max_distance == TKS_UNBOUNDED);
}

void tks_lower_top(tks_job *job) {
    job->keys_are_bounds = true;
    job->has_top_k = top_k_is_next(job);
    if (!job->has_top_k)
        tks_list_best(job);
    if (job->has_top_k || job->list.count == 0)
        tks_list_first(job, job->has_top_k ? job->top_k : 1, TKS_LOWEST_KEY);
    uint32_t top = tks_list_top(job);
    if (top < job->top)
        cap_group_keys(job, top);
    job->top = top;
}

/* Whether the mask seems to allow a good part of most groups, by a sample of its words. */
static bool has_wide_mask(const tks_view *view) {
    enum { SAMPLES = 32 };
    size_t stride = view->width / 32 / SAMPLES;
    uint32_t allowed = 0;
    for (size_t i = 0; view->row.mask && stride > 0 && i < SAMPLES; i++)
        allowed += tks_popcount64(view->row.mask[i * stride]);
    return allowed >= SAMPLES * 32 / 2;
}

static void scan_view(tks_job *job, const tks_view *view) {
    job->groups.count = job->kernels->list_open_groups(view, job->groups.ids);
    job->top = job->kernels->find_maxima(view, &job->groups);
}

void tks_scan_exactly(tks_job *job) {
    job->keys_are_bounds = false;
    scan_view(job, &job->view);
}

/* Applying a wide mask would slow the read, and seldom changes a group's key. */
void tks_scan(tks_job *job) {
    tks_view view = job->view;
    bool ignores_mask = has_wide_mask(&view);
    if (ignores_mask)
        view.row.mask = NULL;
    scan_view(job, &view);
    if (floor_in_row(job, job->top) != job->top)
        job->top = ZERO_KEY;
    if ((ignores_mask || job->deferred_base) && job->top != TKS_NO_KEY)
        tks_lower_top(job);
}
