#include "match/budget/budget.h"

#include "base/memory.h"
#include "machine/cost/bound.h"
#include "machine/cost/fits.h"
#include "match/parser/parsing.h"
#include "match/unique/search.h"

uint32_t *tks_budget_scratch(tks_matcher *matcher, tks_scratch_mask which) {
    size_t words = matcher->grammar->vocab->words;
    if (!matcher->scratch)
        matcher->scratch = tks_malloc(TKS_SCRATCH_COUNT * words * sizeof(uint32_t));
    if (!matcher->scratch && !matcher->reader.status)
        matcher->reader.status = tks_report_no_memory(matcher->reader.error);
    return matcher->scratch ? matcher->scratch + which * words : NULL;
}

/* The cursor is a copy, since the test may use the stack. */
static bool cursor_fits(tks_reader *reader, tks_cursor c, int64_t budget) {
    tks_machine *m = &reader->machine;
    if (budget < 0)
        return false;
    bool fits = m->compares && tks_may_repeat(m, &c) ? tks_new_item_fits(reader, &c, budget, NULL)
                                                     : tks_cursor_fits(m, c, budget);
    return tks_reader_spend(reader, 1) && fits;
}

static bool position_fits(tks_reader *reader, const tks_cursor *cursors, tks_position position,
                          int64_t budget) {
    bool fits = position.complete && budget >= 0;
    for (uint32_t i = 0; i < position.count && !fits; i++)
        fits = cursor_fits(reader, cursors[position.first + i], budget);
    return fits;
}

bool tks_budget_allows(tks_matcher *matcher, tks_position position) {
    int64_t budget = (int64_t)matcher->options.max_tokens - position.tokens - 1;
    bool fits = position_fits(&matcher->reader, matcher->reader.machine.cursors, position, budget);
    matcher->over_budget |= !fits && tks_position_is_live(position);
    return fits;
}

bool tks_budget_allows_cursor(tks_matcher *matcher, const tks_cursor *cursor) {
    bool fits = cursor_fits(&matcher->reader, *cursor, tks_budget_allowance(matcher));
    matcher->over_budget |= !fits;
    return fits;
}

int64_t tks_budget_for_lexeme(tks_matcher *matcher, const tks_cursor *cursor) {
    return tks_after_paying(tks_budget_allowance(matcher),
                            tks_cost_after_lexeme(&matcher->reader.machine, cursor));
}

bool tks_budget_covers_terminals(tks_matcher *matcher, const tks_cursor *cursors, uint32_t count) {
    tks_machine *m = &matcher->reader.machine;
    int64_t allowance = tks_budget_allowance(matcher);
    for (const tks_cursor *c = cursors; c < cursors + count; c++)
        if (!(matcher->grammar->rules && tks_is_plain_cursor(m, c)) &&
            tks_after_paying(allowance, tks_cursor_bound(m, c, matcher->longest_prefix)) < 0)
            return false;
    return true;
}

static void update_longest_prefix(tks_matcher *matcher, tks_position now) {
    const tks_machine *m = &matcher->reader.machine;
    const tks_cursor *cursors = matcher->cursors + now.first;
    for (uint32_t i = 0; i < now.count; i++)
        if (cursors[i].prefix)
            matcher->longest_prefix =
                tks_max(matcher->longest_prefix, tks_prefix_at(m, cursors[i].prefix)->length);
}

bool tks_budget_is_ample(tks_matcher *matcher) {
    tks_position *now = &matcher->positions[matcher->position_count - 1];
    if (now->budget == TKS_BUDGET_UNKNOWN) {
        update_longest_prefix(matcher, *now);
        /* A token that goes past the end of a terminal has no bound. */
        bool ample =
            !matcher->grammar->rules &&
            tks_budget_covers_terminals(matcher, matcher->cursors + now->first, now->count);
        now->budget = ample ? TKS_BUDGET_AMPLE : TKS_BUDGET_NEAR;
    }
    return now->budget == TKS_BUDGET_AMPLE;
}

void tks_budget_note_text(tks_matcher *matcher, size_t length) {
    update_longest_prefix(matcher, tks_matcher_now(matcher));
    matcher->longest_prefix = tks_saturate(matcher->longest_prefix + (uint64_t)length);
}

/* Whether the text may have to start with a space that the tokenizer would drop. */
static bool may_lose_a_space(const tks_grammar *grammar) {
    if (!grammar->vocab->drops_leading_space || grammar->rules)
        return grammar->vocab->drops_leading_space;
    if (grammar->program[grammar->root] != TKS_RECORD_LEXEME)
        return false;
    const tks_dfa *dfa =
        grammar->dfas[TKS_RECORD(tks_lexeme_record, grammar->program, grammar->root)->automaton];
    return tks_dfa_next(dfa, dfa->start, ' ');
}

static bool start_fits(void *context, uint64_t budget) {
    tks_matcher *matcher = context;
    return position_fits(&matcher->reader, matcher->cursors, matcher->positions[0],
                         (int64_t)budget);
}

tks_status tks_budget_start(tks_matcher *matcher, tks_error *error) {
    tks_reader *reader = &matcher->reader;
    uint64_t needed;
    tks_reader_begin(reader, error);
    do
        needed = tks_least_budget(start_fits, matcher, TKS_INFINITE_COST);
    while (tks_reader_retry(reader));
    needed += 1U + (needed && may_lose_a_space(matcher->grammar)); /* the first is for EOS */
    matcher->min_tokens = (uint32_t)needed;
    if (!reader->status && needed >= TKS_INFINITE_COST)
        return tks_report(error, TKS_ERROR_BUDGET,
                          "no number of this vocabulary's tokens is sure to finish a text");
    if (!reader->status && needed > matcher->options.max_tokens)
        return tks_report(error, TKS_ERROR_BUDGET,
                          "max_tokens is %u, but this grammar needs %u to be sure to finish",
                          matcher->options.max_tokens, matcher->min_tokens);
    return reader->status;
}

tks_status tks_grammar_min_tokens(const tks_grammar *grammar, uint32_t *tokens, tks_error *error) {
    if (!tokens)
        return tks_report(error, TKS_ERROR_ARGUMENT, "tokens must not be NULL");
    tks_matcher *matcher = NULL;
    tks_matcher_options options = {.size = sizeof options, .max_tokens = UINT32_MAX};
    tks_status status = tks_matcher_new(grammar, &options, &matcher, error);
    *tokens = status ? 0 : matcher->min_tokens;
    tks_matcher_free(matcher);
    return status;
}
