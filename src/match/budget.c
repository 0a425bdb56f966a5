/* The cost of finishing from a cursor, and what that allows. */
#include "match/tally.h"

#include "match/budget.h"

#include "match/costs.h"

/* A surrogate pair, escaped. */
enum { LONGEST_CODE_POINT = 12 };

static uint64_t own_cost(const tks_costs *costs, const tks_machine *m, const tks_frame *frame) {
    if (!tks_frame_is_object(m, frame))
        TKS_TALLY(m, tks_array_of(m, frame)->prefix_count);
    else if (frame->missing || frame->count < tks_object_of(m, frame)->min_count)
        TKS_TALLY(m, m->program[tks_object_of(m, frame)->keys]);
    return tks_missing_cost(costs, m->program, frame) + frame->outer;
}

/* The cost after a value of the frames that `cell` stands for, whose `outer` are known. */
static uint64_t known_cost(const tks_costs *costs, const tks_machine *m, uint32_t cell) {
    uint64_t least = tks_frame_is_root(m, cell) ? 0 : TKS_NEVER;
    for (uint32_t rest = least ? cell : 0; rest;)
        least = tks_cheaper(least, own_cost(costs, m, tks_frame_at(m, tks_next_frame(m, &rest))));
    return least;
}

/* Pushes the frames that `cell` stands for whose `outer` is not known. */
static void push_unknown(tks_machine *m, uint32_t cell) {
    for (uint32_t rest = tks_frame_is_root(m, cell) ? 0 : cell; rest;) {
        uint32_t frame = tks_next_frame(m, &rest);
        if (!tks_frame_at(m, frame)->outer)
            tks_emit_at(m, TKS_MODE_AFTER, 0, frame, 0);
    }
}

static uint64_t frame_cost(const tks_costs *costs, tks_machine *m, uint32_t cell) {
    uint32_t base = m->count;
    push_unknown(m, cell);
    while (m->count > base && !m->crowded) {
        uint32_t top = m->count;
        tks_frame *frame = tks_frame_at(m, m->cursors[top - 1].frame);
        push_unknown(m, frame->parent);
        if (m->count == top && !m->crowded) {
            frame->outer = tks_capped_cost(1 + known_cost(costs, m, frame->parent));
            m->count--;
        }
    }
    m->count = base;
    return known_cost(costs, m, cell);
}

static uint64_t colon_cost(const tks_costs *costs, tks_machine *m, uint32_t cell, uint32_t value) {
    uint32_t pad = tks_object_of(m, tks_frame_at(m, cell))->colon_pad;
    return 1 + (uint64_t)tks_pad_length(m->program, pad) + costs->of[value] +
           frame_cost(costs, m, cell);
}

/* The cost of what follows the cursor's lexeme, its closing quote included. */
static uint64_t cost_after_lexeme(const tks_costs *costs, tks_machine *m, tks_cursor c) {
    uint32_t quote = tks_lexeme_of(m, &c)->flags & TKS_LEXEME_QUOTED;
    tks_cursor after;
    c.guard = c.low = c.high = 0;
    if (!tks_lexeme_end(m, &c, &after))
        return TKS_NEVER;
    return quote + (after.mode == TKS_MODE_COLON ? colon_cost(costs, m, after.frame, after.record)
                                                 : frame_cost(costs, m, after.frame));
}

/* The bytes that turn an unfinished code point into this one. */
static uint32_t bytes_to_finish(uint32_t pending, uint32_t code_point) {
    uint32_t left = pending >> 24 & 15;
    uint32_t second_half = code_point > 0xFFFF ? 6 : 0;
    uint8_t spelling[6];
    switch (pending >> 28) {
    case TKS_STAGE_BACKSLASH:
        return code_point == '/' ||
                       (tks_needs_escape(code_point) && tks_spell(code_point, spelling) == 2)
                   ? 1
                   : 5 + second_half;
    case TKS_STAGE_HEX:
        return left + second_half;
    case TKS_STAGE_PAIR_BACKSLASH:
        return 6;
    case TKS_STAGE_PAIR_U:
        return 5;
    default:
        return left;
    }
}

/* The search for the cheapest way out from among the texts that a lexeme must avoid. Its cursors
 * wait on the machine's stack, with their cost so far in `pending`. */
typedef struct escape {
    tks_machine *machine;
    const tks_lexeme_record *lexeme;
    const tks_dfa *dfa;
    uint64_t price, best;
} escape;

static void try_span(escape *e, const tks_cursor *c, uint64_t spent, tks_span span) {
    for (uint32_t at = span.first; at <= span.last && spent + 1 < e->best; at++) {
        at = tks_first_live(e->lexeme, e->dfa, c->state, c->length, at, span.last);
        tks_cursor next = *c;
        if (at == TKS_NO_CODE_POINT || e->machine->heap.full)
            return;
        if (!tks_lexeme_take(e->machine, &next, at))
            continue;
        uint64_t length =
            c->pending ? bytes_to_finish(c->pending, at) : tks_spelled_length(e->lexeme, at);
        uint64_t cost = spent + (c->pending || length > e->price ? length : e->price);
        if (tks_is_obstructed(e->machine, &next)) {
            next.pending = tks_capped_cost(cost);
            tks_emit(e->machine, &next);
        } else {
            e->best = tks_cheaper(
                e->best,
                cost + e->price * tks_steps_to_finish(e->lexeme, e->dfa, next.state, next.length));
            at = tks_last_alike(e->dfa, at);
        }
    }
}

static void try_cursor(escape *e, const tks_cursor *c, uint64_t spent) {
    tks_span spans[2] = {{0, TKS_NO_CODE_POINT - 1}, {1, 0}};
    tks_cursor after;
    if (c->pending) {
        tks_pending_spans(c->pending, spans);
    } else if (spent + e->price * tks_dfa_shortest(e->dfa, c->state) >= e->best) {
        return;
    } else if (tks_lexeme_may_end(e->machine, c) && tks_lexeme_end(e->machine, c, &after)) {
        e->best = spent;
        return;
    }
    try_span(e, c, spent, spans[0]);
    try_span(e, c, spent, spans[1]);
}

static uint64_t lexeme_cost(const tks_costs *costs, tks_machine *m, const tks_cursor *c) {
    const tks_lexeme_record *lexeme = tks_lexeme_of(m, c);
    escape e = {m, lexeme, m->dfas[lexeme->automaton], costs->of[c->record], TKS_NEVER};
    uint32_t base = m->count;
    if (c->pending || tks_is_obstructed(m, c))
        try_cursor(&e, c, 0);
    else
        e.best = e.price * tks_steps_to_finish(lexeme, e.dfa, c->state, c->length);
    while (m->count > base) {
        tks_cursor next = m->cursors[--m->count];
        uint32_t spent = next.pending;
        next.pending = 0;
        try_cursor(&e, &next, spent);
    }
    return e.best + cost_after_lexeme(costs, m, *c);
}

static uint64_t new_lexeme_cost(const tks_costs *costs, tks_machine *m, uint32_t cell,
                                uint32_t record) {
    tks_cursor begun;
    if (!tks_lexeme_begin(m, 0, cell, record, &begun))
        return TKS_NEVER;
    return (tks_lexeme_of(m, &begun)->flags & TKS_LEXEME_QUOTED) + lexeme_cost(costs, m, &begun);
}

static uint64_t name_cost(const tks_costs *costs, tks_machine *m, const tks_cursor *c) {
    const tks_literal *keys = tks_table_literals(m->program, c->record);
    uint64_t least = TKS_NEVER;
    for (uint32_t i = c->low; (i = tks_first_open_name(m, c, i)) < c->high; i++) {
        uint32_t cell = tks_frame_with_key(m, c->frame, keys[i].flags, keys[i].rank);
        if (!cell)
            break;
        least = tks_cheaper(least,
                            keys[i].length - c->depth + colon_cost(costs, m, cell, keys[i].value));
        m->heap.used = cell;
    }
    return least;
}

static uint64_t key_cost(const tks_costs *costs, tks_machine *m, const tks_cursor *c) {
    const tks_frame *frame = tks_frame_at(m, c->frame);
    const tks_object_record *object = tks_object_of(m, frame);
    tks_cursor names = tks_table_begin(m, c, TKS_MODE_NAME, object->keys);
    uint64_t least = name_cost(costs, m, &names);
    for (uint32_t i = 0; i < object->lexeme_count; i++) {
        uint32_t record = TKS_AFTER(uint32_t, object)[i];
        if (tks_undeclared_may_come(m, frame, TKS_RECORD(tks_lexeme_record, m->program, record)))
            least = tks_cheaper(least, new_lexeme_cost(costs, m, c->frame, record));
    }
    return least;
}

static uint64_t value_cost(const tks_costs *costs, tks_machine *m, const tks_cursor *c) {
    const tks_value_record *value = TKS_RECORD(tks_value_record, m->program, c->record);
    if (!value->distinct)
        return costs->of[c->record] + frame_cost(costs, m, c->frame);
    uint64_t least = TKS_NEVER;
    for (uint32_t i = 0; i < value->choice_count; i++)
        least =
            tks_cheaper(least, new_lexeme_cost(costs, m, c->frame, TKS_AFTER(uint32_t, value)[i]));
    return least;
}

static uint64_t literal_cost(const tks_costs *costs, tks_machine *m, const tks_cursor *c) {
    uint64_t least = TKS_NEVER;
    for (uint32_t i = c->low; i < c->high; i++)
        least = tks_cheaper(least, tks_table_literals(m->program, c->record)[i].length - c->depth);
    return least + frame_cost(costs, m, c->frame);
}

static uint64_t depth_cost(const tks_costs *costs, uint32_t depth) {
    if (!costs->depths)
        return 0;
    if (depth < costs->depths)
        return costs->of[depth];
    if (!costs->drop)
        return TKS_NEVER;
    uint32_t drops = (depth - costs->depths) / costs->drop + 1;
    return (uint64_t)drops + costs->of[depth - drops * costs->drop];
}

static uint64_t mode_cost(const tks_costs *costs, tks_machine *m, const tks_cursor *c,
                          uint32_t mode) {
    switch (mode) {
    case TKS_MODE_VALUE:
        return value_cost(costs, m, c);
    case TKS_MODE_KEY:
        return key_cost(costs, m, c);
    case TKS_MODE_COLON:
        return colon_cost(costs, m, c->frame, c->record);
    case TKS_MODE_LEXEME:
        return lexeme_cost(costs, m, c);
    case TKS_MODE_LITERAL:
        return literal_cost(costs, m, c);
    case TKS_MODE_NAME:
        return name_cost(costs, m, c);
    case TKS_MODE_DEPTH:
        return depth_cost(costs, c->length);
    default:
        return frame_cost(costs, m, c->frame);
    }
}

static uint64_t cursor_cost(tks_matcher *matcher, tks_cursor c) {
    tks_machine *m = &matcher->reader.machine;
    uint32_t keys = c.high > c.low ? c.high - c.low : 0; /* in padding, `low` holds a mode */
    if (!tks_reader_spend(&matcher->reader, 1 + keys / TKS_COMPARISONS_A_STEP))
        return TKS_NEVER;
    uint32_t heap_used = m->heap.used;
    bool padded = c.mode == TKS_MODE_PAD;
    uint64_t cost = mode_cost(matcher->costs, m, &c, padded ? c.low : c.mode);
    m->heap.used = heap_used;
    tks_reader_spend(&matcher->reader, 0); /* what was tallied */
    return cost + (padded ? tks_pad_length(m->program, c.state) : 0);
}

static uint64_t position_cost(tks_matcher *matcher, tks_position position) {
    uint64_t least = position.complete ? 0 : TKS_NEVER;
    for (uint32_t i = 0; i < position.count && least; i++)
        least = tks_cheaper(
            least, cursor_cost(matcher, matcher->reader.machine.cursors[position.first + i]));
    return least;
}

/* What may be left to pay after `tokens` tokens, with one kept for EOS. */
static int64_t allowance(const tks_matcher *matcher, uint32_t tokens) {
    return (int64_t)matcher->options.max_tokens - tokens - 1;
}

bool tks_budget_allows(tks_matcher *matcher, tks_position position) {
    return (int64_t)position_cost(matcher, position) <= allowance(matcher, position.tokens);
}

bool tks_budget_allows_cursor(tks_matcher *matcher, const tks_cursor *cursor) {
    return (int64_t)cursor_cost(matcher, *cursor) <=
           allowance(matcher, tks_matcher_now(matcher).tokens + 1);
}

tks_inside_verdict tks_budget_for_inside(tks_matcher *matcher, const tks_cursor *c,
                                         const tks_slice *slice) {
    tks_machine *m = &matcher->reader.machine;
    const tks_lexeme_record *lexeme = tks_lexeme_of(m, c);
    const tks_dfa *dfa = m->dfas[lexeme->automaton];
    uint32_t heap_used = m->heap.used;
    int64_t slack = allowance(matcher, tks_matcher_now(matcher).tokens + 1) -
                    (int64_t)cost_after_lexeme(matcher->costs, m, *c);
    m->heap.used = heap_used;
    if (slack < 0)
        return TKS_INSIDE_NONE;
    /* Each inside token has at least one code point. */
    int64_t steps = lexeme->min_length > c->length + 1 ? lexeme->min_length - c->length - 1 : 0;
    steps += steps && !(dfa->flags & TKS_DFA_GAPLESS) ? dfa->state_count : 0;
    steps = steps > slice->most_shortest ? steps : slice->most_shortest;
    slack -= steps * matcher->costs->of[c->record];
    if (slack >= LONGEST_CODE_POINT)
        return TKS_INSIDE_ALL;
    /* The index cannot name the tokens that leave an earlier escape unfinished. */
    return slack < 0 || c->pending ? TKS_INSIDE_UNKNOWN : TKS_INSIDE_WHOLE;
}

static tks_status start_cost(tks_matcher *matcher, uint64_t *tokens, tks_error *error) {
    tks_reader *reader = &matcher->reader;
    const tks_grammar *grammar = matcher->grammar;
    tks_status status = tks_costs_of(grammar, &matcher->costs, error);
    if (status)
        return status;
    tks_reader_begin(reader, error);
    do
        *tokens = position_cost(matcher,
                                tks_reader_load(reader, matcher->cursors, matcher->positions[0]));
    while (tks_reader_retry(reader));
    /* One for EOS, and one for a first space that the tokenizer would drop. */
    *tokens += 1U + (*tokens && grammar->vocab->drops_leading_space &&
                     grammar->program[grammar->root] == TKS_RECORD_LEXEME);
    if (!reader->status && *tokens >= TKS_NEVER)
        return tks_report(error, TKS_ERROR_BUDGET, "no number of tokens is sure to finish a text");
    return reader->status;
}

tks_status tks_budget_start(tks_matcher *matcher, tks_error *error) {
    uint64_t needed = 0;
    tks_status status = start_cost(matcher, &needed, error);
    if (!status && needed > matcher->options.max_tokens)
        return tks_report(error, TKS_ERROR_BUDGET,
                          "max_tokens is %u, but this grammar needs %u to be sure to finish",
                          matcher->options.max_tokens, (uint32_t)needed);
    return status;
}

tks_status tks_grammar_min_tokens(const tks_grammar *grammar, uint32_t *tokens, tks_error *error) {
    if (!tokens)
        return tks_report(error, TKS_ERROR_ARGUMENT, "tokens must not be NULL");
    tks_matcher *matcher = NULL;
    uint64_t needed = 0;
    tks_status status = tks_matcher_new(grammar, NULL, &matcher, error);
    if (!status)
        status = start_cost(matcher, &needed, error);
    tks_matcher_free(matcher);
    *tokens = status ? 0 : (uint32_t)needed;
    return status;
}
