/* Opening a job: checking its row, and patching the view of it. */
#include "sample/job.h"

tks_status tks_check_logits(const void *data, tks_dtype dtype, size_t width, tks_error *error) {
    if ((unsigned)dtype > TKS_DTYPE_BF16)
        return tks_report(error, TKS_ERROR_ARGUMENT, "dtype %d is not f32, f16 or bf16", dtype);
    if (width > TKS_MAX_WIDTH)
        return tks_report(error, TKS_ERROR_LIMIT, "width %zu is more than TKS_MAX_WIDTH (%d)",
                          width, TKS_MAX_WIDTH);
    if (!data && width > 0)
        return tks_report(error, TKS_ERROR_ARGUMENT, "logits is NULL");
    if ((uintptr_t)data & (tks_dtype_size(dtype) - 1))
        return tks_report(error, TKS_ERROR_ARGUMENT, "logits are not aligned to their %u bytes",
                          tks_dtype_size(dtype));
    return TKS_OK;
}

static uint32_t *add_patch(tks_view *view, uint32_t group) {
    view->patch_of[group] = ++view->patch_count;
    return tks_view_patch(view, group);
}

static void pad_last_group(tks_view *view) {
    uint32_t last = view->group_count - 1;
    uint32_t count = view->width % TKS_GROUP;
    tks_group group = tks_row_group(&view->row, last);
    uint32_t *patch = add_patch(view, last);
    for (uint32_t i = 0; i < TKS_GROUP; i++)
        patch[i] = i < count ? tks_group_logit(group, i) : TKS_MINUS_INFINITY;
}

void tks_job_open(tks_job *job, const tks_row *row) {
    tks_workspace *work = job->work;
    tks_check(job->scope, tks_check_logits(row->logits, row->dtype, row->width, job->scope->error));
    if (row->width == 0)
        tks_fail(job->scope, TKS_ERROR_NO_CHOICE, "nothing can be chosen: the row is empty");
    tks_check_memory(job->scope, tks_workspace_widen(work, (uint32_t)row->width));

    bool short_mask = row->mask && row->mask_words < (row->width + 31) / 32;
    uint32_t width = (uint32_t)(short_mask ? row->mask_words * 32 : row->width);
    uint32_t group_count = (width + TKS_GROUP - 1) / TKS_GROUP;
    *job = (tks_job){job->scope,
                     job->kernels,
                     work,
                     job->settings,
                     .view = {*row, width, group_count, 0, work->patch_of, work->patches},
                     .list = {0, work->ids, work->keys, work->weights},
                     .groups = {0, work->groups, work->maxima, NULL}};
    memset(work->patch_of, 0, group_count * sizeof *work->patch_of);
    if (width % TKS_GROUP != 0)
        pad_last_group(&job->view);
}

uint32_t *tks_job_edit(tks_job *job, int32_t token) {
    tks_view *view = &job->view;
    uint32_t id = (uint32_t)token;
    if (id >= view->width || !tks_mask_allows(view->row.mask, id))
        return NULL;
    uint32_t group = id / TKS_GROUP;
    if (!view->patch_of[group])
        job->kernels->decode(tks_row_group(&view->row, group), add_patch(view, group));
    return tks_view_patch(view, group) + id % TKS_GROUP;
}
