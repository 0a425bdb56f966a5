/* Making and copying a matcher, accepting tokens, and the history that rollback returns to. */
#include "match/matcher.h"

#include "base/memory.h"
#include "match/budget/budget.h"
#include "match/unique/search.h"

enum { FIRST_HISTORY = 16, LEAST_GARBAGE_WORDS = 192, LEAST_PARSER_GARBAGE_WORDS = 2048 };

/* What each byte of a text adds to the limit on work, so that length alone never passes it. */
enum { WORK_PER_BYTE = 64, WORK_PER_COMPARED_BYTE = 1024 };

static const tks_matcher_options defaults = {.size = sizeof defaults, .max_rollback = 64};

void tks_matcher_options_init(tks_matcher_options *options, size_t size) {
    tks_options_write(options, size, &defaults, sizeof defaults);
}

static uint32_t cursor_count(const tks_matcher *matcher) {
    return matcher->position_count ? tks_matcher_now(matcher).first + tks_matcher_now(matcher).count
                                   : 0;
}

static size_t most_history(const tks_matcher *matcher) {
    return tks_reader_share(&matcher->reader, 4, sizeof *matcher->cursors);
}

static bool make_room(tks_matcher *matcher, size_t positions, size_t cursors) {
    return tks_grow_array(&matcher->positions, &matcher->position_capacity, positions,
                          sizeof *matcher->positions) &&
           tks_grow_within(&matcher->cursors, &matcher->cursor_capacity, cursors,
                           most_history(matcher), sizeof *matcher->cursors);
}

/* Appends a position whose cursors are in `cursors`, and whose room has been made. */
static void append(tks_matcher *matcher, const tks_cursor *cursors, tks_position position) {
    uint32_t first = cursor_count(matcher);
    for (uint32_t i = 0; i < position.count; i++)
        matcher->cursors[first + i] = cursors[position.first + i];
    position.first = first;
    matcher->positions[matcher->position_count++] = position;
}

/* Ends a call that has read up to `position`, by making that the current one. */
static tks_status move_to(tks_matcher *matcher, tks_position position) {
    tks_reader *reader = &matcher->reader;
    size_t cursors = (size_t)cursor_count(matcher) + position.count;
    bool allowed = cursors <= matcher->cursor_capacity || cursors <= most_history(matcher);
    if (!allowed || !make_room(matcher, matcher->position_count + (size_t)1, cursors)) {
        tks_reader_discard(reader);
        return allowed ? tks_report_no_memory(reader->error) : tks_reader_fail_no_room(reader);
    }
    position.budget = TKS_BUDGET_UNKNOWN;
    append(matcher, reader->machine.cursors, position);
    return TKS_OK;
}

/* A collection makes the lazy DFA copy a parser's cells again, so it comes less often. */
static size_t least_garbage(const tks_matcher *matcher) {
    return matcher->reader.parsing ? LEAST_PARSER_GARBAGE_WORDS : LEAST_GARBAGE_WORDS;
}

/* The scratch space is the heap's own spare room, unless the heap is near its limit. Without memory
 * for it, the garbage just stays for now. */
TKS_NOINLINE static void collect_now(tks_matcher *matcher) {
    tks_heap *heap = &matcher->reader.machine.heap;
    size_t used = heap->used;
    size_t most = tks_reader_most_words(&matcher->reader);
    uint32_t *scratch = 2 * used > most ? tks_malloc(used * sizeof *scratch) : NULL;
    if (!scratch && (2 * used > most || !tks_reader_grow_heap(&matcher->reader, 2 * used)))
        return;
    uint32_t *places = memset(scratch ? scratch : heap->words + used, 0, used * sizeof *scratch);
    tks_collect(heap, 1, matcher->cursors, cursor_count(matcher), places);
    if (matcher->reader.parsing)
        tks_cell_table_move(&matcher->reader.cells->table, heap, places);
    matcher->reader.heap_serial = 0;
    tks_free(scratch);
    /* Near the limit it comes back sooner, so that garbage alone never fills the heap. */
    size_t garbage = heap->used + least_garbage(matcher);
    size_t spare = (most - heap->used) / 2;
    matcher->reader.collect_at = heap->used + (uint32_t)(garbage < spare ? garbage : spare);
}

static void collect(tks_matcher *matcher) {
    if (matcher->reader.machine.heap.used >= matcher->reader.collect_at)
        collect_now(matcher);
}

/* Drops the positions that can no longer be returned to, once they outnumber the others. */
static void commit(tks_matcher *matcher) {
    matcher->undoable += matcher->undoable < matcher->options.max_rollback;
    uint32_t kept = matcher->undoable + 1;
    if (matcher->position_count - 1 - kept > kept) {
        uint32_t oldest = matcher->position_count - kept;
        matcher->position_count = 1;
        for (uint32_t i = 0; i < kept; i++)
            append(matcher, matcher->cursors, matcher->positions[oldest + i]);
    }
    collect(matcher);
}

static tks_matcher *allocate(const tks_grammar *grammar) {
    tks_matcher *matcher = tks_calloc(1, sizeof *matcher);
    if (!matcher)
        return NULL;
    matcher->grammar = tks_grammar_retain(grammar);
    if (tks_reader_init(&matcher->reader, grammar) &&
        make_room(matcher, FIRST_HISTORY, FIRST_HISTORY))
        return matcher;
    tks_matcher_free(matcher);
    return NULL;
}

static void set_costs(tks_matcher *matcher, const tks_costs *costs) {
    matcher->costs = matcher->reader.machine.costs = costs;
    if (matcher->reader.parsing)
        matcher->reader.cells->costs = tks_rule_costs_of(costs);
}

static tks_status start(tks_matcher *matcher, tks_error *error) {
    const tks_costs *costs = NULL;
    tks_status status =
        matcher->options.max_tokens ? tks_costs_of(matcher->grammar, &costs, error) : TKS_OK;
    if (status)
        return status;
    tks_position position;
    set_costs(matcher, costs);
    tks_reader_begin(&matcher->reader, error);
    do
        position = tks_reader_start(&matcher->reader);
    while (tks_reader_retry(&matcher->reader));
    matcher->reader.collect_at =
        matcher->reader.machine.heap.used + (uint32_t)least_garbage(matcher);
    status = matcher->reader.status;
    for (int copies = 0; copies < 2 && !status; copies++)
        status = move_to(matcher, position);
    if (status || !matcher->options.max_tokens)
        return status;
    status = tks_stop_ids_check_budget(matcher, error);
    return status ? status : tks_budget_start(matcher, error);
}

/* Returns the matcher through `out`, or frees it if `status` is an error. */
static tks_status deliver(tks_matcher *matcher, tks_status status, tks_matcher **out) {
    if (status)
        tks_matcher_free(matcher);
    *out = status ? NULL : matcher;
    return status;
}

tks_status tks_matcher_new(const tks_grammar *grammar, const tks_matcher_options *options,
                           tks_matcher **matcher, tks_error *error) {
    if (!grammar || !matcher)
        return tks_report_null(error);
    tks_matcher *made = allocate(grammar);
    if (!made)
        return deliver(made, tks_report_no_memory(error), matcher);
    made->options = defaults;
    tks_status status = tks_options_read(&made->options, sizeof made->options, options, error);
    if (!status)
        status = tks_stop_ids_adopt(made, error);
    return deliver(made, status ? status : start(made, error), matcher);
}

tks_status tks_matcher_assign(tks_matcher *matcher, const tks_matcher *model, tks_error *error) {
    tks_heap *heap = &matcher->reader.machine.heap;
    const tks_heap *model_heap = &model->reader.machine.heap;
    if (!make_room(matcher, model->position_count,
                   (size_t)cursor_count(model) + model->positions[0].count) ||
        !tks_reader_grow_heap(&matcher->reader, model_heap->used) ||
        !tks_grow_array(&matcher->stops, &matcher->stop_capacity, model->options.stop_count,
                        sizeof *matcher->stops))
        return tks_report_no_memory(error);
    for (size_t i = 0; i < model->options.stop_count; i++)
        matcher->stops[i] = model->stops[i];
    memmove(matcher->positions, model->positions,
            model->position_count * sizeof *matcher->positions);
    memmove(matcher->cursors, model->cursors, cursor_count(model) * sizeof *matcher->cursors);
    memmove(heap->words, model_heap->words, model_heap->used * sizeof *heap->words);
    heap->used = model_heap->used;
    matcher->reader.heap_serial = 0;
    if (matcher->reader.parsing)
        tks_cell_table_assign(&matcher->reader.cells->table, &model->reader.cells->table);
    tks_copy_exhausted_cache(&matcher->reader, &model->reader);
    matcher->options = model->options;
    matcher->min_tokens = model->min_tokens;
    matcher->longest_prefix = model->longest_prefix;
    set_costs(matcher, model->costs);
    matcher->position_count = model->position_count;
    matcher->undoable = model->undoable;
    matcher->reader.collect_at = model->reader.collect_at;
    return TKS_OK;
}

tks_status tks_matcher_copy(const tks_matcher *matcher, tks_matcher **copy, tks_error *error) {
    if (!matcher || !copy)
        return tks_report_null(error);
    tks_matcher *made = allocate(matcher->grammar);
    return deliver(
        made, made ? tks_matcher_assign(made, matcher, error) : tks_report_no_memory(error), copy);
}

void tks_matcher_free(tks_matcher *matcher) {
    if (!matcher)
        return;
    tks_reader_release(&matcher->reader);
    tks_grammar_free(matcher->grammar);
    tks_free(matcher->positions);
    tks_free(matcher->cursors);
    tks_free(matcher->stops);
    tks_free(matcher->scratch);
    tks_free(matcher);
}

const tks_grammar *tks_matcher_grammar(const tks_matcher *matcher) {
    return matcher ? matcher->grammar : NULL;
}

tks_position tks_matcher_read_token(tks_matcher *matcher, uint32_t token) {
    const tks_vocab *vocab = matcher->grammar->vocab;
    tks_position now = tks_matcher_now(matcher);
    tks_position next = {.first = matcher->reader.machine.count};
    bool stops = matcher->options.stop_count && tks_is_stop_id(matcher, token);
    if (stops && now.complete)
        return (tks_position){
            .first = next.first, .tokens = now.tokens + 1, .complete = true, .terminated = true};
    if (token >= vocab->usable)
        return next;
    next = tks_reader_read_token(&matcher->reader, matcher->cursors, now, token,
                                 !stops && (vocab->roles[token] & TKS_TOKEN_TEXT));
    if (matcher->costs && !tks_budget_is_ample(matcher) && !tks_budget_allows(matcher, next)) {
        matcher->reader.machine.count = next.first;
        next.count = 0;
        next.complete = false;
    }
    /* An EOS that the grammar names here advances it, if the budget allows. Any other ends a
     * complete text. */
    if (!tks_position_is_live(next) && now.complete && (vocab->roles[token] & TKS_TOKEN_EOS)) {
        next.complete = next.terminated = true;
    } else if (stops) {
        matcher->reader.machine.count = next.first;
        next.count = 0;
        next.terminated = next.complete;
    } else if (matcher->grammar->features & (TKS_FEATURE_TOKEN_LIMIT | TKS_FEATURE_TOKEN_CUTS)) {
        /* This comes after a budget has judged the token, since a mask does not foresee it. */
        if (tks_end_spent_texts(&matcher->reader.machine, next.first))
            next.complete = tks_is_complete(&matcher->reader.machine, next.first);
    }
    return next;
}

tks_status tks_matcher_probe(tks_matcher *matcher, int32_t token, tks_error *error) {
    const tks_vocab *vocab = matcher->grammar->vocab;
    tks_position next = tks_matcher_now(matcher);
    tks_reader_begin(&matcher->reader, error);
    if (next.terminated)
        return move_to(matcher, next);
    if (token < 0 || (uint32_t)token >= tks_max(vocab->count, vocab->width))
        return tks_report(error, TKS_ERROR_ARGUMENT, "token id %d is outside the vocabulary of %u",
                          token, tks_max(vocab->count, vocab->width));
    bool forced = next.forced;
    if (matcher->costs && !forced && !tks_budget_is_ample(matcher))
        forced = tks_mask_is_narrowed(matcher);
    if (matcher->reader.status)
        return matcher->reader.status;
    do
        next = tks_matcher_read_token(matcher, (uint32_t)token);
    while (tks_reader_retry(&matcher->reader));
    next.forced = forced;
    if (matcher->reader.status)
        return matcher->reader.status;
    if (tks_position_is_live(next))
        return move_to(matcher, next);
    tks_reader_discard(&matcher->reader);
    return tks_report(error, TKS_ERROR_REFUSED, "the grammar does not allow token %d here", token);
}

void tks_matcher_unprobe(tks_matcher *matcher, size_t count) {
    matcher->position_count -= (uint32_t)count;
    collect(matcher);
}

tks_status tks_matcher_accept(tks_matcher *matcher, int32_t token, tks_error *error) {
    if (!matcher)
        return tks_report_null(error);
    if (tks_matcher_now(matcher).terminated)
        return TKS_OK;
    tks_status status = tks_matcher_probe(matcher, token, error);
    if (!status)
        commit(matcher);
    return status;
}

tks_status tks_matcher_accept_text(tks_matcher *matcher, const char *text, size_t length,
                                   tks_error *error) {
    if (!matcher || (length && !text))
        return tks_report_null(error);
    if (tks_matcher_now(matcher).terminated)
        return TKS_OK;
    tks_reader *reader = &matcher->reader;
    tks_bytes bytes = {text, length};
    tks_position next;
    size_t fitted;
    bool allowed;
    tks_reader_begin(reader, error);
    do {
        reader->work_left += (int64_t)length *
                             (reader->machine.compares ? WORK_PER_COMPARED_BYTE : WORK_PER_BYTE) *
                             TKS_COMPARISONS_PER_STEP;
        next = tks_reader_load(reader, matcher->cursors, tks_matcher_now(matcher));
        fitted = tks_reader_read(reader, &next, bytes);
        next.tokens += length > 0;
        allowed = fitted == length && (!matcher->costs || tks_budget_allows(matcher, next));
    } while (tks_reader_retry(reader));
    if (reader->status)
        return reader->status;
    if (!allowed) {
        tks_reader_discard(reader);
        tks_report(error, TKS_ERROR_REFUSED,
                   fitted < length ? "the text leaves the grammar"
                                   : "the text cannot be finished within max_tokens");
        tks_error_locate(error, bytes, fitted);
        return TKS_ERROR_REFUSED;
    }
    if (matcher->costs)
        tks_budget_note_text(matcher, length);
    tks_status status = move_to(matcher, next);
    if (!status)
        commit(matcher);
    return status;
}

tks_status tks_matcher_rollback(tks_matcher *matcher, size_t count, tks_error *error) {
    if (!matcher)
        return tks_report_null(error);
    if (count > matcher->undoable)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "cannot roll back %zu tokens: %u can be undone, and max_rollback is %u",
                          count, matcher->undoable, matcher->options.max_rollback);
    matcher->undoable -= (uint32_t)count;
    tks_matcher_unprobe(matcher, count);
    return TKS_OK;
}

void tks_matcher_reset(tks_matcher *matcher) {
    if (!matcher)
        return;
    matcher->position_count = 1;
    matcher->undoable = matcher->longest_prefix = 0;
    matcher->reader.collect_at = 0;
    /* The room for two copies of the start is always there. */
    append(matcher, matcher->cursors, matcher->positions[0]);
    collect(matcher);
}

bool tks_matcher_is_complete(const tks_matcher *matcher) {
    return matcher && tks_matcher_now(matcher).complete;
}

bool tks_matcher_is_terminated(const tks_matcher *matcher) {
    return matcher && tks_matcher_now(matcher).terminated;
}

bool tks_matcher_forced_by_budget(const tks_matcher *matcher) {
    return matcher && tks_matcher_now(matcher).forced;
}

size_t tks_matcher_state_bytes(const tks_matcher *matcher) {
    const tks_heap *heap = &matcher->reader.machine.heap;
    return sizeof *matcher + tks_matcher_now(matcher).count * sizeof(tks_cursor) +
           heap->used * sizeof *heap->words;
}
