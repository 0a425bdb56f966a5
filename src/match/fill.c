/* Filling a mask: each cursor walks a trie of tokens, and a lexeme that stands above many tokens
 * takes a cached slice instead, so that only what comes after the lexeme is walked. */
#include "match/budget.h"
#include "match/inside.h"
#include "match/matcher.h"
#include "match/slice.h"

enum {
    SLICE_CHILDREN = 8, /* under a node with fewer, stepping is as quick as a slice */
    HINT_CHILDREN = 3,
    MAX_NESTED_SLICES = 4
};

typedef struct filler {
    tks_matcher *matcher;
    tks_reader *reader;
    tks_machine *machine;
    const tks_vocab *vocab;
    tks_canvas canvas;
    uint32_t steps_left;
    uint32_t spaces_done; /* the whitespace tokens up to this length are in the mask */
    bool recheck_unfinished;
} filler;

/* A trie to walk, and which of its items count. */
typedef struct route {
    const tks_trie *trie;
    tks_window skipped;
    const uint32_t *doubtful; /* leads whose tokens must be read in full to be sure, or NULL */
    uint32_t nesting;
} route;

static void walk(filler *f, const route *r, uint32_t start, const tks_cursor *cursor, bool arrived);

static bool takes_all_below_root(const route *r) {
    return !r->doubtful && !r->skipped.least && r->skipped.most >= r->trie->most_skipped;
}

static bool token_fits(filler *f, uint32_t token) {
    uint32_t heap_used = f->machine->heap.used;
    tks_position after = tks_matcher_read_token(f->matcher, token);
    f->machine->count = after.first;
    f->machine->heap.used = heap_used;
    return tks_position_is_live(after);
}

static inline void allow_items(filler *f, const route *r, uint32_t node) {
    const tks_trie_item *item = r->trie->items + r->trie->nodes[node].first_item;
    const tks_trie_item *end = r->trie->items + r->trie->nodes[node + 1].first_item;
    if (item == end)
        return;
    uint32_t *mask = tks_canvas_mask(&f->canvas);
    const uint32_t *doubtful = r->doubtful;
    tks_window window = r->skipped;
    for (; item < end; item++) {
        if (item->skipped < window.least || item->skipped > window.most)
            continue;
        if (!doubtful || !tks_bit_test(doubtful, item->lead) ||
            (!tks_bit_test(mask, item->token) && token_fits(f, item->token)))
            tks_bit_set(mask, item->token);
    }
}

/* Tails were sorted without regard to the text before them. Where that text matters, because it
 * might spell a declared key or a seen item, the tokens concerned are doubtful. */
static void walk_tails(filler *f, const route *r, const tks_cursor *c, const tks_slice *slice) {
    tks_machine *m = f->machine;
    uint32_t doubtful[TKS_BYTE_SET_WORDS] = {0};
    route tails = {slice->tails, tks_window_of(tks_lexeme_of(m, c), c->length), NULL,
                   r->nesting + 1};
    if (c->guard || c->low < c->high) {
        tails.doubtful = doubtful;
        tks_bit_set(doubtful, '\\');
        if (c->guard || c->pending)
            memset(doubtful, 0xFF, sizeof doubtful);
        else
            tks_hint_table(m, c, tks_declared_keys(m, c), doubtful);
        /* A key that is a declared one so far must go on. */
        if (!c->guard && !c->pending && !tails.skipped.least && tks_bit_test(doubtful, '"'))
            tails.skipped.least = 1;
    }
    tks_cursor plain = *c;
    tks_cursor after;
    plain.guard = plain.low = plain.high = 0;
    if (tks_lexeme_end(m, &plain, &after))
        walk(f, &tails, 0, &after, true);
}

static inline void note_stops(filler *f, uint32_t first, uint32_t node, bool arrived) {
    for (uint32_t i = first; i < f->machine->count; i++)
        f->reader->stops[i] = (tks_stop){node, f->machine->heap.used & INT32_MAX, arrived};
}

static inline void step_children(filler *f, const route *r, uint32_t node, const tks_cursor *c) {
    tks_machine *m = f->machine;
    uint32_t child = r->trie->nodes[node].first_child;
    uint32_t end = r->trie->nodes[node + 1].first_child;
    uint32_t hint[TKS_BYTE_SET_WORDS] = {0};
    bool hinted = end - child >= HINT_CHILDREN;
    if (hinted)
        tks_hint(m, c, hint);
    for (const uint8_t *labels = r->trie->labels; child < end; child++) {
        if (hinted && !tks_bit_test(hint, labels[child]))
            continue;
        uint32_t first = m->count;
        tks_step(m, c, labels[child]);
        note_stops(f, first, child, true);
    }
}

/* A text that begins a declared key or a seen text may cost more to finish than a slice knows. */
static void recheck_obstructed(filler *f, const route *r, uint32_t start,
                               const tks_cursor *cursor) {
    tks_machine *m = f->machine;
    uint32_t *mask = tks_canvas_mask(&f->canvas);
    uint32_t base = m->count;
    f->canvas.last_added = NULL;
    step_children(f, r, start, cursor);
    while (m->count > base && !tks_reader_failed(f->reader)) {
        tks_cursor c = m->cursors[--m->count];
        uint32_t node = f->reader->stops[m->count].node;
        if (c.mode != TKS_MODE_LEXEME || !tks_is_obstructed(m, &c))
            continue;
        for (uint32_t i = r->trie->nodes[node].first_item; i < r->trie->nodes[node + 1].first_item;
             i++) {
            uint32_t token = r->trie->items[i].token;
            if (!tks_budget_allows_cursor(f->matcher, &c) && !token_fits(f, token))
                tks_bit_clear(mask, token);
        }
        step_children(f, r, node, &c);
    }
    m->count = base;
}

static bool may_use_slice(const filler *f, const route *r, const tks_cursor *c) {
    const tks_machine *m = f->machine;
    return r->nesting < MAX_NESTED_SLICES && takes_all_below_root(r) &&
           (!c->pending || c->pending == TKS_PENDING_BACKSLASH) &&
           (!c->guard || !tks_guard_at(m, c->guard)->rival ||
            tks_always_differs(m, tks_lexeme_of(m, c)));
}

static bool allow_inside(filler *f, const tks_cursor *c, const tks_slice *slice) {
    tks_inside_verdict verdict =
        f->matcher->costs ? tks_budget_for_inside(f->matcher, c, slice) : TKS_INSIDE_ALL;
    f->recheck_unfinished |= verdict == TKS_INSIDE_WHOLE;
    return verdict == TKS_INSIDE_NONE ||
           (verdict != TKS_INSIDE_UNKNOWN &&
            tks_allow_inside(&f->canvas, f->vocab, f->machine, c, slice));
}

/* Deals with all the tokens below `node` at once, unless it returns false. */
static bool use_slice(filler *f, const route *r, uint32_t node, const tks_cursor *c) {
    const tks_lexeme_record *lexeme = tks_lexeme_of(f->machine, c);
    tks_automaton *automaton = f->reader->grammar->automata[lexeme->automaton];
    bool quoted = lexeme->flags & TKS_LEXEME_QUOTED;
    bool bounded = lexeme->min_length || lexeme->max_length != TKS_UNBOUNDED || f->matcher->costs;
    tks_slice_key key = {r->trie->serial,    node, c->state, c->pending, quoted,
                         bounded && !quoted, {0}};
    memcpy(key.follow, lexeme->follow, sizeof key.follow);
    const tks_slice *slice = tks_automaton_find(automaton, &key);
    tks_slice *own = NULL;
    if (!slice) {
        slice = own = tks_slice_new(f->vocab, automaton->dfa, r->trie, &key);
        if (!own)
            return false;
        if (tks_automaton_keep(automaton, f->vocab, own))
            own = NULL;
    }
    bool used = allow_inside(f, c, slice);
    if (used && f->matcher->costs && tks_is_obstructed(f->machine, c))
        recheck_obstructed(f, r, node, c);
    if (used && slice->tails)
        walk_tails(f, r, c, slice);
    if (own) {
        f->canvas.last_added = NULL;
        tks_slice_free(own);
    }
    return used;
}

/* Pushes the cursors for the tokens below `node`, or deals with those at once. */
static inline void descend(filler *f, const route *r, uint32_t node, const tks_cursor *c) {
    uint32_t children = r->trie->nodes[node + 1].first_child - r->trie->nodes[node].first_child;
    tks_cursor after;
    if (c->mode == TKS_MODE_LEXEME && children >= SLICE_CHILDREN && may_use_slice(f, r, c) &&
        use_slice(f, r, node, c)) {
        /* A slice leaves out the tokens that a number stops before. At the top, fill_text has a
         * quicker way to them. */
        if (!(r->nesting || node) || !tks_stop_inside(f->machine, c, &after))
            return;
        c = &after;
    }
    step_children(f, r, node, c);
}

/* Allows the tokens below `start` that the cursor takes, and if it has `arrived`, those at it. */
static void walk(filler *f, const route *r, uint32_t start, const tks_cursor *cursor,
                 bool arrived) {
    tks_machine *m = f->machine;
    bool parses = f->reader->parsing;
    uint32_t base = m->count;
    tks_emit(m, cursor);
    note_stops(f, base, start, arrived);
    while (m->count > base && !tks_reader_failed(f->reader)) {
        tks_cursor c = m->cursors[--m->count];
        tks_stop stop = f->reader->stops[m->count];
        /* Later cells belonged to finished branches, but the parser's are remembered. */
        if (!parses)
            m->heap.used = stop.heap_used;
        if (!f->steps_left--)
            f->reader->status =
                tks_report(f->reader->error, TKS_ERROR_LIMIT,
                           "the mask takes more steps than the limit of %u", TKS_MAX_FILL_STEPS);
        if (stop.arrived && (!f->matcher->costs || tks_budget_allows_cursor(f->matcher, &c)))
            allow_items(f, r, stop.node);
        if (r->trie->nodes[stop.node].first_child == r->trie->nodes[stop.node + 1].first_child)
            continue;
        if (parses && stop.arrived && tks_ends_terminal(m, &c)) {
            uint32_t first = m->count;
            tks_reader_push_sequel(f->reader, &c);
            note_stops(f, first, stop.node, false);
        }
        if (c.mode < TKS_MODE_END)
            descend(f, r, stop.node, &c);
    }
    m->count = base;
}

/* Leading whitespace only adds to a count, so tokens that differ in nothing else share one walk. */
static void fill_between(filler *f, const tks_cursor *c) {
    const tks_index *index = f->vocab->index;
    uint32_t room = c->spacing - c->length;
    route r = {room ? index->stripped : index->whole, {0, room}, NULL, 0};
    tks_cursor unspaced = *c;
    unspaced.length = c->spacing;
    walk(f, &r, 0, &unspaced, false);
    if (room > f->spaces_done && (!f->matcher->costs || tks_budget_allows_cursor(f->matcher, c))) {
        allow_items(f, &r, 0);
        f->spaces_done = room;
    }
}

static void fill_text(filler *f, const tks_cursor *c) {
    route r = {f->vocab->index->whole, {0, TKS_UNBOUNDED}, NULL, 0};
    tks_cursor after;
    if (tks_takes_whitespace(c)) {
        fill_between(f, c);
        return;
    }
    walk(f, &r, 0, c, false);
    if (c->mode == TKS_MODE_LEXEME && tks_stop_inside(f->machine, c, &after))
        fill_between(f, &after);
}

/* The first token's leading space is not text: such tokens start one level down the trie. */
static void refill_after_space(filler *f, const tks_cursor *cursors, uint32_t count) {
    route r = {f->vocab->index->whole, {0, TKS_UNBOUNDED}, NULL, 0};
    uint32_t node = tks_trie_child(r.trie, 0, ' ');
    if (!node)
        return;
    uint32_t *mask = tks_canvas_mask(&f->canvas);
    f->canvas.last_added = NULL;
    for (uint32_t word = 0; word < f->canvas.words; word++)
        mask[word] &= ~f->vocab->index->starts_with[' '][word];
    for (uint32_t i = 0; i < count; i++)
        walk(f, &r, node, &cursors[i], false);
    uint32_t space[TKS_BYTE_SET_WORDS] = {0};
    tks_bit_set(space, ' ');
    r.doubtful = space;
    allow_items(f, &r, node);
}

static void recheck_unfinished(filler *f) {
    const tks_index *index = f->vocab->index;
    uint32_t *mask = tks_canvas_mask(&f->canvas);
    for (uint32_t word = 0; word < f->canvas.words; word++) {
        uint32_t bits = mask[word] & (index->cut_short[word] | index->starts_with['\\'][word] |
                                      index->goes_on_with['\\'][word]);
        for (; bits; bits &= bits - 1)
            if (!token_fits(f, word * 32 + (uint32_t)__builtin_ctz(bits)))
                mask[word] &= ~(bits & -bits);
    }
}

static void fill_tokens(filler *f, const tks_cursor *c) {
    const tks_tokens_record *set = TKS_RECORD(tks_tokens_record, f->machine->program, c->record);
    const uint32_t *listed = TKS_AFTER(uint32_t, set);
    uint32_t *mask = tks_canvas_mask(&f->canvas);
    uint32_t i = 0;
    for (uint32_t word = 0; set->outside && word < f->canvas.words; word++) {
        uint32_t bits = f->vocab->index->text[word];
        for (; i < set->count && listed[i] / 32 == word; i++)
            bits &= ~(1U << listed[i] % 32);
        mask[word] |= bits;
    }
    for (; i < set->count; i++)
        tks_bit_set(mask, listed[i]);
}

static void fill_stack_machine(filler *f, const tks_cursor *c) {
    const tks_stack_record *table = TKS_RECORD(tks_stack_record, f->machine->program, c->record);
    uint32_t *mask = tks_canvas_mask(&f->canvas);
    for (uint32_t token = 0; token < table->count; token++) {
        bool allowed = c->length >= TKS_AFTER(uint32_t, table)[token] &&
                       (!f->matcher->costs || token_fits(f, token));
        mask[token / 32] |= (uint32_t)allowed << token % 32;
    }
}

static void fill_position(filler *f, tks_position now) {
    const tks_cursor *cursors = f->matcher->cursors + now.first;
    for (uint32_t i = 0; i < now.count; i++)
        if (cursors[i].mode < TKS_MODE_END)
            fill_text(f, &cursors[i]);
    if (f->vocab->drops_leading_space && !now.tokens)
        refill_after_space(f, cursors, now.count);
    if (f->recheck_unfinished)
        recheck_unfinished(f);
    for (uint32_t i = 0; i < now.count; i++) {
        if (cursors[i].mode == TKS_MODE_TOKENS)
            fill_tokens(f, &cursors[i]);
        else if (cursors[i].mode == TKS_MODE_DEPTH)
            fill_stack_machine(f, &cursors[i]);
    }
    uint32_t *mask = tks_canvas_mask(&f->canvas);
    for (uint32_t i = 0; now.complete && i < f->vocab->eos_count; i++)
        tks_bit_set(mask, (uint32_t)f->vocab->eos_ids[i]);
}

static bool allows_nothing(const uint32_t *mask, size_t words) {
    return !mask[0] && memcmp(mask, mask + 1, (words - 1) * sizeof *mask) == 0;
}

tks_status tks_matcher_fill(tks_matcher *matcher, uint32_t *mask, size_t words, bool *constrains,
                            tks_error *error) {
    if (!matcher || !mask)
        return tks_report(error, TKS_ERROR_ARGUMENT, "matcher and mask must not be NULL");
    const tks_vocab *vocab = matcher->grammar->vocab;
    tks_position now = tks_matcher_now(matcher);
    if (words < vocab->words)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "the mask has %zu words, but %u tokens need %u", words, vocab->width,
                          vocab->words);
    if (constrains)
        *constrains = !now.terminated;
    if (now.terminated) {
        memset(mask, 0xFF, words * sizeof *mask);
        return TKS_OK;
    }
    tks_reader *reader = &matcher->reader;
    tks_reader_begin(reader, error);
    do {
        filler f = {.matcher = matcher,
                    .reader = reader,
                    .machine = &reader->machine,
                    .vocab = vocab,
                    .canvas = {.mask = mask, .words = vocab->words},
                    .steps_left = TKS_MAX_FILL_STEPS};
        fill_position(&f, now);
    } while (tks_reader_retry(reader));
    tks_reader_discard(reader);
    /* A mask that was cut short by an error allows nothing. */
    size_t valid = reader->status ? 0 : vocab->words;
    memset(mask + valid, 0, (words - valid) * sizeof *mask);
    if (!reader->status && allows_nothing(mask, vocab->words))
        return tks_report(error, TKS_ERROR_DEAD_END,
                          "dead end: no token of this vocabulary continues the text");
    return reader->status;
}
