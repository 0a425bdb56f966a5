/* Beam search over any grammar, in the order and the arithmetic of beam_score.h. A step builds the
 * next generation beside the current one, so a step that fails changes nothing. */
#include "base/memory.h"
#include "decode/batch.h"
#include "match/matcher.h"
#include <math.h>

enum { DEFAULT_MAX_TOKENS = 256, MAX_LENGTH_PENALTY = 16 };

typedef struct generation {
    tks_matcher **matchers; /* one for each beam that there can be; NULLs without a grammar */
    tks_hypothesis *live, *finished;
    uint32_t live_count, finished_count;
} generation;

/* A live beam's best tokens in the current step. */
typedef struct offer {
    tks_scored_token *tokens;
    uint32_t count, taken;
    tks_status status;
    tks_error error;
} offer;

struct tks_beams {
    tks_beam_options options; /* with the default max_tokens filled in, and its own eos_ids */
    tks_beam_rules rules;
    generation now, next;
    uint32_t length;
    tks_beam_link *links; /* [length, beams]: the live beams of every step */
    uint32_t link_capacity;

    offer *offers;
    uint32_t offer_size;
    tks_batch *own_batch;    /* for steps that are given no batch */
    struct tks_chunk *arena; /* holds this struct, and all its arrays but the links */
};

static const tks_beam_options defaults = {
    .size = sizeof defaults, .beams = 4, .n_best = 1, .length_penalty = 1};

void tks_beam_options_init(tks_beam_options *options, size_t size) {
    tks_options_write(options, size, &defaults, sizeof defaults);
}

/* ---- Setting up ---- */

static tks_status check_size(const char *name, uint32_t size, tks_error *error) {
    if (size < 1 || size > TKS_MAX_BEAMS)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "%s must be from 1 to TKS_MAX_BEAMS (%d), not %u", name, TKS_MAX_BEAMS,
                          size);
    return TKS_OK;
}

static tks_status check_options(const tks_beam_options *options, bool has_grammar,
                                tks_error *error) {
    if (!(fabsf(options->length_penalty) <= (float)MAX_LENGTH_PENALTY))
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "length_penalty must be from -%d to %d, not %g", MAX_LENGTH_PENALTY,
                          MAX_LENGTH_PENALTY, (double)options->length_penalty);
    if (has_grammar && options->eos_count)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "eos_ids: a search with a grammar takes them from its vocabulary");
    if (!has_grammar && (!options->eos_ids || options->eos_count - 1 >= TKS_MAX_WIDTH))
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "eos_ids: a search without a grammar needs at least one");
    for (size_t i = 0; i < options->eos_count; i++)
        if (options->eos_ids[i] < 0 || options->eos_ids[i] >= TKS_MAX_WIDTH)
            return tks_report(error, TKS_ERROR_ARGUMENT, "eos_ids[%zu]: %d is not a token id", i,
                              options->eos_ids[i]);
    tks_status status = check_size("beams", options->beams, error);
    return status ? status : check_size("n_best", options->n_best, error);
}

tks_status tks_beam_options_read(tks_beam_options *own, const tks_beam_options *given,
                                 const tks_vocab *vocab, uint32_t max_tokens, tks_error *error) {
    *own = defaults;
    tks_status status = tks_options_read(own, sizeof *own, given, error);
    if (!status)
        status = check_options(own, vocab != NULL, error);
    if (vocab)
        own->eos_ids = tks_vocab_eos_ids(vocab, &own->eos_count);
    if (!own->max_tokens)
        own->max_tokens = max_tokens ? max_tokens : DEFAULT_MAX_TOKENS;
    return status;
}

typedef struct creation {
    const tks_matcher *start;
    const tks_beam_options *given;
    tks_beams *made;
} creation;

static generation new_generation(tks_scope *scope, const tks_beam_options *options) {
    return (generation){.matchers = TKS_NEW(scope, tks_matcher *, options->beams),
                        .live = TKS_NEW(scope, tks_hypothesis, options->beams),
                        .finished = TKS_NEW(scope, tks_hypothesis, options->n_best)};
}

static void create(tks_scope *scope, void *argument) {
    creation *call = argument;
    const tks_matcher *start = call->start;
    tks_beams *b = TKS_NEW(scope, tks_beams, 1);
    tks_beam_options *options = &b->options;
    tks_check(scope,
              tks_beam_options_read(options, call->given, start ? start->grammar->vocab : NULL,
                                    start ? start->options.max_tokens : 0, scope->error));
    options->eos_ids = tks_clone(scope, options->eos_ids, options->eos_count, sizeof(int32_t));
    b->rules = (tks_beam_rules){options->n_best, options->max_tokens, options->early_stopping,
                                tks_length_exponent(options->length_penalty)};
    b->offer_size =
        options->beams + (uint32_t)(options->eos_count + (start ? start->options.stop_count : 0));
    b->offers = TKS_NEW(scope, offer, options->beams);
    for (uint32_t i = 0; i < options->beams; i++)
        b->offers[i].tokens = tks_reserve(scope, b->offer_size, sizeof(tks_scored_token));
    b->now = new_generation(scope, options);
    b->next = new_generation(scope, options);
    b->now.live_count = 1;
    b->arena = tks_scope_detach(scope);
    call->made = b;
}

tks_status tks_beams_new(const tks_matcher *start, const tks_beam_options *options,
                         tks_beams **beams, tks_error *error) {
    if (!beams)
        return tks_report(error, TKS_ERROR_ARGUMENT, "beams is NULL");
    if (tks_matcher_is_terminated(start))
        return tks_report(error, TKS_ERROR_ARGUMENT, "start: the matcher has had its EOS");
    creation call = {start, options, NULL};
    tks_status status = tks_scope_run(UINT64_MAX, create, &call, error);
    tks_beams *made = call.made;
    if (!status)
        status = tks_batch_new(NULL, &made->own_batch, error);
    for (uint32_t i = 0; !status && start && i < 2 * made->options.beams; i++) {
        tks_matcher **copy = &(i % 2 ? made->next : made->now).matchers[i / 2];
        status = tks_matcher_copy(start, copy, error);
        if (!status) /* Beams never go back, and without history they are cheap to copy. */
            (*copy)->options.max_rollback = (*copy)->undoable = 0;
    }
    if (status)
        tks_beams_free(made);
    else
        *beams = made;
    return status;
}

void tks_beams_free(tks_beams *beams) {
    if (!beams)
        return;
    for (uint32_t i = 0; i < beams->options.beams; i++) {
        tks_matcher_free(beams->now.matchers[i]);
        tks_matcher_free(beams->next.matchers[i]);
    }
    tks_batch_free(beams->own_batch);
    tks_free(beams->links);
    tks_arena_free(beams->arena);
}

/* ---- A step ---- */

typedef struct scoring {
    tks_beams *beams;
    tks_batch *batch;
    const tks_logit_rows *logits;
} scoring;

static void make_offer(void *context, size_t beam, uint32_t thread) {
    const scoring *job = context;
    const tks_beams *b = job->beams;
    tks_workspace *work = &job->batch->workspaces[thread];
    tks_matcher *matcher = b->now.matchers[beam];
    tks_row row = tks_logit_row(job->logits, beam);
    offer *own = &b->offers[beam];
    own->count = b->offer_size;
    own->taken = 0;
    own->status = matcher ? tks_fill_row_mask(work, matcher, &row, &own->error) : TKS_OK;
    if (!own->status)
        own->status = tks_best_tokens(work, &row, b->options.renormalize, own->tokens, &own->count,
                                      &own->error);
    if (!own->status && own->count == 0)
        own->status = tks_report(&own->error, TKS_ERROR_NO_CHOICE,
                                 "nothing can be chosen: each logit is masked, NaN or -inf");
    if (own->status)
        own->count = 0;
}

static tks_status report_offer(const tks_beams *b, uint32_t beam, tks_error *error) {
    return tks_report(error, b->offers[beam].status, "beam %u: %s", beam,
                      b->offers[beam].error.message);
}

/* A beam that cannot go on just drops out, unless that would leave the search with nothing. */
static tks_status check_offers(const tks_beams *b, tks_error *error) {
    bool has_result = b->now.finished_count > 0;
    for (uint32_t beam = 0; beam < b->now.live_count; beam++) {
        tks_status status = b->offers[beam].status;
        if (status && status != TKS_ERROR_DEAD_END && status != TKS_ERROR_NO_CHOICE)
            return report_offer(b, beam, error);
        has_result |= !status;
    }
    return has_result ? TKS_OK : report_offer(b, 0, error);
}

/* Takes the best continuation that is left, or says false. */
static bool take_best(tks_beams *b, tks_hypothesis *best) {
    bool found = false;
    for (uint32_t parent = 0; parent < b->now.live_count; parent++) {
        const offer *own = &b->offers[parent];
        if (own->taken == own->count)
            continue;
        uint64_t cost = b->now.live[parent].score.cost + own->tokens[own->taken].surprise;
        if (!found || tks_candidate_precedes(cost, parent, best->score.cost, best->last.parent))
            *best = (tks_hypothesis){.score.cost = cost,
                                     .last = {own->tokens[own->taken].token, parent},
                                     .length = b->length + 1};
        found = true;
    }
    if (found)
        b->offers[best->last.parent].taken++;
    return found;
}

/* Gives the next free matcher the state after a continuation, and says whether that is an end. */
static tks_status extend(tks_beams *b, tks_beam_link link, bool *ends, tks_error *error) {
    tks_matcher *matcher = b->next.matchers[b->next.live_count];
    if (!matcher) {
        *ends = tks_is_listed(b->options.eos_ids, (uint32_t)b->options.eos_count, link.token);
        return TKS_OK;
    }
    tks_status status = tks_matcher_assign(matcher, b->now.matchers[link.parent], error);
    if (!status)
        status = tks_matcher_accept(matcher, link.token, error);
    *ends = tks_matcher_is_terminated(matcher);
    return status;
}

static tks_status select_next(tks_beams *b, tks_error *error) {
    generation *next = &b->next;
    tks_hypothesis best = {0};
    next->live_count = 0;
    next->finished_count = b->now.finished_count;
    memcpy(next->finished, b->now.finished, next->finished_count * sizeof best);
    for (uint32_t rank = 0; next->live_count < b->options.beams && take_best(b, &best); rank++) {
        bool ends;
        tks_status status = extend(b, best.last, &ends, error);
        if (status)
            return status;
        if (!ends)
            next->live[next->live_count++] = best;
        else if (rank < b->options.beams)
            next->finished_count =
                tks_keep_finished(b->rules, next->finished, next->finished_count, best);
    }
    return TKS_OK;
}

static void commit_step(tks_beams *b, int32_t *tokens, int32_t *parents) {
    generation old = b->now;
    b->now = b->next;
    b->next = old;
    tks_beam_link *links = b->links + (size_t)b->length++ * b->options.beams;
    if (!tks_search_goes_on(b->rules, b->now.live[0], b->now.finished, b->now.finished_count))
        b->now.live_count = 0;
    for (uint32_t i = 0; i < b->now.live_count; i++) {
        links[i] = b->now.live[i].last;
        tokens[i] = links[i].token;
        parents[i] = (int32_t)links[i].parent;
    }
}

tks_status tks_beams_step(tks_beams *beams, tks_batch *batch, const tks_logit_rows *logits,
                          int32_t *tokens, int32_t *parents, tks_error *error) {
    if (!beams || !logits || !tokens || !parents)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "beams, logits, tokens and parents must not be NULL");
    if (beams->now.live_count == 0)
        return TKS_OK;
    if (logits->rows < beams->now.live_count)
        return tks_report(error, TKS_ERROR_ARGUMENT, "logits has %zu rows, but %u beams are live",
                          logits->rows, beams->now.live_count);
    tks_status status = tks_check_logits(logits->data, logits->dtype, logits->width, error);
    if (!status)
        status = tks_check_width(beams->now.matchers[0], logits->width, error);
    if (status)
        return status;
    size_t links = ((size_t)beams->length + 1) * beams->options.beams;
    if (!tks_grow_array(&beams->links, &beams->link_capacity, links, sizeof *beams->links))
        return tks_report_no_memory(error);
    scoring job = {beams, batch ? batch : beams->own_batch, logits};
    tks_batch_spread(job.batch, beams->now.live_count, make_offer, &job);
    status = check_offers(beams, error);
    if (!status)
        status = select_next(beams, error);
    if (!status)
        commit_step(beams, tokens, parents);
    return status;
}

/* ---- Results ---- */

size_t tks_beams_live_count(const tks_beams *beams) {
    return beams ? beams->now.live_count : 0;
}

size_t tks_beams_finished_count(const tks_beams *beams) {
    return beams ? beams->now.finished_count : 0;
}

tks_beam tks_beam_trace(const tks_beam_options *options, const tks_beam_link *links,
                        tks_hypothesis found, int32_t *tokens, size_t capacity) {
    tks_beam beam = {.length = found.length};
    if (found.score.cost > 0) {
        beam.logprob = (double)found.score.cost * TKS_LOGPROB_PER_SURPRISE;
        beam.score = beam.logprob / pow(found.length, options->length_penalty);
    }
    for (size_t at = found.length; at-- > 0;) {
        if (at < capacity)
            tokens[at] = found.last.token;
        if (at > 0)
            found.last = links[(at - 1) * options->beams + found.last.parent];
    }
    return beam;
}

static tks_status describe(const tks_beams *b, bool live, size_t index, tks_beam *beam,
                           int32_t *tokens, size_t capacity, tks_error *error) {
    if (!b || !beam || (capacity && !tokens))
        return tks_report(error, TKS_ERROR_ARGUMENT, "beams, beam and tokens must not be NULL");
    uint32_t count = live ? b->now.live_count : b->now.finished_count;
    if (index >= count)
        return tks_report(error, TKS_ERROR_ARGUMENT, "index is %zu, but %u beams are %s", index,
                          count, live ? "live" : "finished");
    tks_hypothesis found = live ? b->now.live[index] : b->now.finished[index];
    *beam = tks_beam_trace(&b->options, b->links, found, tokens, capacity);
    return TKS_OK;
}

tks_status tks_beams_live(const tks_beams *beams, size_t index, tks_beam *beam, int32_t *tokens,
                          size_t capacity, tks_error *error) {
    return describe(beams, true, index, beam, tokens, capacity, error);
}

tks_status tks_beams_finished(const tks_beams *beams, size_t index, tks_beam *beam, int32_t *tokens,
                              size_t capacity, tks_error *error) {
    return describe(beams, false, index, beam, tokens, capacity, error);
}
