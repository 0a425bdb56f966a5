/* The work on one row, and the parts that the files of this folder share.
 *
 * The row is read more than once, and a careless caller's other thread may write to it meanwhile.
 * So no index or loop may depend on two reads agreeing: where they don't, tks_expect_unchanged
 * ends the job. Like any other fault, that jumps to its scope. */
#ifndef TKS_SAMPLE_JOB_H
#define TKS_SAMPLE_JOB_H

#include "sample/kernels.h"
#include "sample/sample.h"

typedef struct tks_job {
    tks_scope *scope;
    const tks_kernels *kernels;
    tks_workspace *work;
    const tks_settings *settings; /* NULL for a job that only weighs and lists */

    tks_view view;
    uint32_t top; /* the row's largest key */
    tks_list list;
    uint64_t kept_weight; /* if not 0, the list is what the filters keep, and weighs this much */

    /* What is set for this step. */
    uint32_t top_k; /* as tks_top_k gives it */
    bool xtc;
    int32_t mu; /* Mirostat's threshold, and after the draw its next one */

    /* The rest is for the search. */
    tks_list groups;      /* with their largest keys */
    bool keys_are_bounds; /* the scan ignored the mask or penalties, so `groups` may overstate */
    bool has_top_k;       /* the scan has listed what top-k keeps */
    /* If not 0, penalties apply as tokens are listed. A token's count is its entry of the
     * workspace's `counts` less this, and one below it is not in the window. */
    uint32_t deferred_base;
    /* If the weight is not 0, the list lacks tokens that typical-p or Mirostat is sure to drop, and
     * these are of all the tokens. */
    uint64_t whole_weight;
    int32_t mean_distance;
} tks_job;

/* ---- backend.c: a back end is a method, and the kernels that it runs on ---- */

/* The two ways to go from a job's view to its token. scalar.c specifies them, and search.c finds
 * the same results without visiting most of the row. */
typedef struct tks_method {
    /* Sets job->top, and readies the row for the other calls. */
    void (*scan)(tks_job *job);
    /* Lists the token with the first rank. */
    void (*list_best)(tks_job *job);
    /* Lists the tokens that top-n-sigma, top-k, top-p and min-p keep. If none of those is on, it
     * may leave out tokens that the next filter drops: see job->whole_weight. */
    void (*list_kept)(tks_job *job);
    /* Draws from a row that no filter applies to. */
    uint32_t (*draw_from_row)(tks_job *job, tks_random random);
    /* May be NULL. Finds the token that the filters and the draw would give, without listing all
     * that they keep, and has Mirostat learn from it. TKS_UNBOUNDED if it has no way to. */
    uint32_t (*draw_unlisted)(tks_job *job, tks_random random);
} tks_method;

typedef struct tks_backend {
    const char *name;
    bool (*runs_here)(void); /* NULL if it always does */
    bool (*is_best)(void);   /* whether "auto" may choose it; NULL if wherever it runs */
    const tks_method *method;
    const tks_kernels *kernels;
} tks_backend;

/* `name` may be NULL or "auto". */
tks_status tks_backend_find(const char *name, const tks_backend **backend, tks_error *error);
const tks_backend *tks_backend_auto(void);

extern const tks_backend tks_webgpu_backend;
extern const tks_method tks_scalar_method;
extern const tks_method tks_search_method;

/* ---- job.c ---- */

/* Checks a row and opens its view. Of the job, only the first four fields are kept. */
void tks_job_open(tks_job *job, const tks_row *row);

static inline void tks_expect_unchanged(const tks_job *job, bool reads_agree) {
    if (!reads_agree)
        tks_fail(job->scope, TKS_ERROR_ARGUMENT,
                 "the logits or the mask changed during the call: is another thread writing to "
                 "them?");
}

/* Where to edit a token's logit, or NULL if the token is masked or past the row. */
uint32_t *tks_job_edit(tks_job *job, int32_t token);

/* Only the scalar kernels weigh against +inf. */
static inline const tks_kernels *tks_kernels_for(const tks_job *job, uint32_t top) {
    return top == TKS_INFINITE_KEY ? &tks_scalar_kernels : job->kernels;
}

/* ---- edits.c ---- */

/* Applies bias, bans, penalties and DRY, in that order. */
void tks_apply_edits(tks_job *job, const tks_sampler *sampler, bool hold_back_eos);

/* Applies the penalties that were deferred to the list's keys. */
void tks_penalize_list(tks_job *job);

/* ---- list.c: each works on job->list ---- */

static inline uint32_t tks_list_top(const tks_job *job) {
    return tks_largest_key(job->list.keys, job->list.count);
}

/* Weighs the tokens against job->top, and returns their sum. */
uint64_t tks_list_weigh(tks_job *job, tks_scale scale);

/* Keeps the tokens whose keys reach `floor`. */
void tks_list_keep_above(tks_job *job, uint32_t floor);

/* The shortest prefix of a list, by falling key and then in order, whose weight reaches a goal. */
typedef struct tks_cut {
    uint32_t key;      /* it has every entry above this */
    uint32_t ties_end; /* and those equal to it whose indexes are below this */
    uint64_t weight;   /* below the goal only if it has the whole list */
} tks_cut;

/* For a goal above 0, and any list whose keys are from `floor` to `ceiling`. Its entries weigh 1 if
 * it has no weights. A longer prefix will do if it passes the goal by less than `spare`. */
tks_cut tks_find_cut(const tks_job *job, const tks_list *list, uint64_t goal, uint64_t spare,
                     uint32_t floor, uint32_t ceiling);

/* Keeps a cut of `ranks`, which are the keys or stand in for them. The weights do not follow. */
void tks_list_keep_cut(tks_job *job, uint32_t *ranks, tks_cut cut);

/* Keeps the first `count` tokens by falling key. All keys reach `floor`. */
void tks_list_keep_best(tks_job *job, uint32_t count, uint32_t floor);

/* The index of the first weight at which the running sum passes `target`. */
uint32_t tks_draw_index(const uint64_t *weights, uint64_t target);

/* Writes the list's indexes by falling key, then rising id. */
void tks_list_rank(const tks_list *list, uint32_t *order);

/* The lowest key that is no further than `distance` from `top`. */
uint32_t tks_lowest_key_within(uint32_t top, tks_scale scale, uint32_t distance);

/* ---- filters.c: each narrows job->list, and leaves its largest key in job->top ---- */

void tks_filter_top_n_sigma(tks_job *job);
void tks_filter_typical(tks_job *job);
void tks_filter_xtc(tks_job *job);
void tks_filter_mirostat(tks_job *job);

/* The lowest key that top-n-sigma keeps, for a finite top. */
uint32_t tks_sigma_floor(const tks_job *job, double sigma);

/* Gives TKS_NO_KEY to the tokens that XTC drops from a weighed list, where all weigh `total`. */
void tks_mark_xtc(tks_job *job, uint64_t total);

/* The distance up to which Mirostat keeps tokens that weigh `total`. Below 0 it keeps one. */
static inline int32_t tks_mirostat_reach(const tks_job *job, uint64_t total) {
    return job->mu - (int32_t)tks_top_surprise(total);
}

/* The lowest key that it keeps. */
uint32_t tks_mirostat_floor(const tks_job *job, int32_t reach);

/* Mirostat's threshold after drawing this key from tokens that weigh `total`. */
int32_t tks_mirostat_learn(const tks_job *job, uint32_t key, uint64_t total);

/* ---- logprobs.c ---- */

/* Fills in a choice's log-probabilities, and the best ones in the request's `top`. */
void tks_report_logprobs(tks_job *job, const tks_request *request, tks_choice *choice);

#endif
