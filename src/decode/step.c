/* Committing tokens to a batch's rows: those that a step draws, and those that an engine chose.
 *
 * A step is ordinary decoding that goes on for as long as each token drawn is a draft, since the
 * logits after that draft are then at hand. So plain drafts cannot change what a seed gives, and no
 * position past a refused draft is ever reached. */
#include "base/bits.h"
#include "decode/batch.h"
#include <math.h>

static bool is_over(const tks_batch_row *row) {
    return row->finished || tks_matcher_is_terminated(row->matcher);
}

/* Advances the matcher. The sampler's room is reserved first, so that its commit cannot fail. */
static tks_status advance(tks_batch_row *row, int32_t token) {
    tks_status status = row->sampler ? tks_sampler_reserve(row->sampler, 1, &row->error) : TKS_OK;
    if (!status && row->matcher)
        status = tks_matcher_accept(row->matcher, token, &row->error);
    if (status)
        return status;
    row->committed++;
    if (!row->matcher && row->sampler) {
        const tks_sampler_options *options = &row->sampler->settings.options;
        row->finished |= tks_is_listed(options->eos_ids, (uint32_t)options->eos_count, token);
    }
    return TKS_OK;
}

/* If a token from the caller fails because the row is at a dead end or a limit, reports that. */
static tks_status find_cause(tks_batch_row *row, tks_status status) {
    if (!row->matcher || (status != TKS_ERROR_REFUSED && status != TKS_ERROR_NO_CHOICE))
        return status;
    tks_status cause = tks_fill_row_mask(row->work, row->matcher, &(tks_row){0}, &row->error);
    return cause ? cause : status;
}

/* ---- Steps ---- */

static const float *probabilities_of(const tks_batch_call *call, const tks_batch_row *row) {
    const float *const *all = call->sequences.draft_probabilities;
    return all ? all[row->index] : NULL;
}

static tks_status check_row(const tks_batch_call *call, tks_batch_row *row) {
    const tks_drafts *drafts = &row->drafts;
    if (!row->sampler)
        return tks_report(&row->error, TKS_ERROR_ARGUMENT, "sampler: the row has none");
    size_t top_logprobs = tks_sampler_max_top_logprobs(row->sampler);
    if (call->results.top_logprobs && top_logprobs > call->results.top_count)
        return tks_report(
            &row->error, TKS_ERROR_ARGUMENT,
            "top_logprobs: the sampler reports %zu, but the results have room for %zu",
            top_logprobs, call->results.top_count);
    for (int32_t i = 0; drafts->parents && probabilities_of(call, row) && i < drafts->count; i++)
        if (drafts->parents[i] != i - 1)
            return tks_report(&row->error, TKS_ERROR_ARGUMENT,
                              "draft_probabilities: they need a chain of drafts, not a tree");
    tks_status status = tks_check_width(row->matcher, call->logits->width, &row->error);
    return status ? status : tks_drafts_check(drafts, call->logits->width, &row->error);
}

static size_t first_slot(const tks_batch_call *call, const tks_batch_row *row) {
    return row->index * (call->sequences.max_drafts + 1);
}

/* Writes a row's `index`th result. A position of -1 marks it as unused. */
static void write_result(const tks_batch_call *call, const tks_batch_row *row, size_t index,
                         int32_t position, const tks_choice *choice) {
    const tks_results *results = &call->results;
    size_t slot = first_slot(call, row) + index;
    if (results->tokens)
        results->tokens[slot] = choice->token;
    if (results->positions)
        results->positions[slot] = position;
    if (results->logprobs)
        results->logprobs[slot] = choice->logprob;
    for (size_t i = choice->top_count; results->top_logprobs && i < results->top_count; i++)
        results->top_logprobs[slot * results->top_count + i] = (tks_logprob){-1, -INFINITY};
}

/* All of a request but its mask. */
static tks_request request_at(const tks_batch_call *call, const tks_batch_row *row,
                              int32_t position) {
    const tks_logit_rows *logits = call->logits;
    const float *probabilities = probabilities_of(call, row);
    tks_request request = {.row = tks_logit_row(logits, row->first_position + (size_t)position),
                           .step = tks_sampler_step(row->sampler)};
    if (probabilities && position < row->drafts.count && row->drafts.tokens[position] >= 0) {
        request.draft = row->drafts.tokens[position];
        request.draft_probabilities = probabilities + (size_t)position * logits->width;
    }
    if (call->results.top_logprobs)
        request.top = call->results.top_logprobs +
                      (first_slot(call, row) + row->committed) * call->results.top_count;
    return request;
}

/* Draws a token at a position, and commits it. */
static tks_status draw(const tks_batch_call *call, tks_batch_row *row, int32_t position,
                       tks_choice *choice) {
    const tks_mask_rows *masks = call->masks;
    tks_request request = request_at(call, row, position);
    tks_status status = TKS_OK;
    if (masks) {
        request.row.mask =
            masks->data + ((ptrdiff_t)row->first_position + position) * masks->stride;
        request.row.mask_words = tks_mask_words(request.row.width);
    } else if (row->matcher) {
        status = tks_fill_row_mask(row->work, row->matcher, &request.row, &row->error);
    }
    if (!status)
        status = tks_sampler_choose(row->sampler, row->work, &request, choice, &row->error);
    if (!status)
        status = advance(row, choice->token);
    if (!status)
        return tks_sampler_commit(row->sampler, choice, &row->error);
    if (status == TKS_ERROR_REFUSED)
        tks_error_wrap(&row->error, "masks: they were not filled for this step");
    return masks ? find_cause(row, status) : status;
}

/* The child of `node` that holds `token`, or drafts->count. */
static int32_t find_draft(const tks_drafts *drafts, int32_t node, int32_t token) {
    int32_t child = tks_drafts_child(drafts, node, node + 1);
    while (child < drafts->count && drafts->tokens[child] != token)
        child = tks_drafts_child(drafts, node, child + 1);
    return child;
}

static tks_status decode(const tks_batch_call *call, tks_batch_row *row) {
    tks_status status = check_row(call, row);
    for (int32_t node = TKS_DRAFT_ROOT; !status && node < row->drafts.count && !is_over(row);) {
        tks_choice choice = {0};
        status = draw(call, row, node + 1, &choice);
        /* A dead end past the first position is the next step's error. */
        if (status)
            return status == TKS_ERROR_DEAD_END && node != TKS_DRAFT_ROOT ? TKS_OK : status;
        write_result(call, row, row->committed - 1, node + 1, &choice);
        node = find_draft(&row->drafts, node, choice.token);
    }
    return status;
}

static tks_status step_row(const tks_batch_call *call, tks_batch_row *row) {
    tks_status status = row->status;
    if (!status && (row->matcher || row->sampler) && !is_over(row))
        status = decode(call, row);
    tks_choice padding = {.token = call->batch->options.pad_id, .logprob = NAN};
    for (size_t index = row->committed; index <= call->sequences.max_drafts; index++)
        write_result(call, row, index, -1, &padding);
    return status;
}

static tks_status check_step(const tks_batch_call *call, tks_error *error) {
    const tks_logit_rows *logits = call->logits;
    if (!logits)
        return tks_report(error, TKS_ERROR_ARGUMENT, "logits is NULL");
    if (logits->rows != call->position_count)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "logits has %zu rows, but %zu sequences and their drafts need %zu",
                          logits->rows, call->sequences.count, call->position_count);
    if (logits->rows == 0)
        return TKS_OK;
    if (call->masks && (!call->masks->data || call->masks->words < tks_mask_words(logits->width)))
        return tks_report(error, TKS_ERROR_ARGUMENT, "masks needs %zu words a row for %zu logits",
                          tks_mask_words(logits->width), logits->width);
    return tks_check_logits(logits->data, logits->dtype, logits->width, error);
}

tks_status tks_batch_step(tks_batch *batch, const tks_sequences *sequences,
                          const tks_logit_rows *logits, const tks_mask_rows *masks,
                          const tks_results *results, tks_error *error) {
    tks_batch_call call = {batch, check_step, step_row, .logits = logits, .masks = masks};
    return tks_batch_run(&call, sequences, results, error);
}

/* ---- Tokens that the engine chose ---- */

static tks_status accept_token(tks_batch_row *row, int32_t token) {
    if (token >= TKS_MAX_WIDTH)
        return tks_report(&row->error, TKS_ERROR_ARGUMENT, "%d is not a token id", token);
    tks_status status = advance(row, token);
    return status || !row->sampler ? status : tks_sampler_accept(row->sampler, token, &row->error);
}

static tks_status accept_row(const tks_batch_call *call, tks_batch_row *row) {
    for (size_t i = 0; !row->status && i < call->max_tokens && !is_over(row); i++) {
        int32_t token = call->tokens[row->index * call->max_tokens + i];
        if (token < 0)
            break;
        row->status = find_cause(row, accept_token(row, token));
        if (row->status)
            tks_error_wrap(&row->error, "tokens[%zu]", i);
    }
    return row->status;
}

static tks_status check_accept(const tks_batch_call *call, tks_error *error) {
    if (!call->tokens && call->max_tokens && call->sequences.count)
        return tks_report(error, TKS_ERROR_ARGUMENT, "tokens is NULL");
    return TKS_OK;
}

tks_status tks_batch_accept(tks_batch *batch, const tks_sequences *sequences, const int32_t *tokens,
                            size_t max_tokens, const tks_results *results, tks_error *error) {
    tks_batch_call call = {batch, check_accept, accept_row, .tokens = tokens,
                           .max_tokens = max_tokens};
    return tks_batch_run(&call, sequences, results, error);
}
