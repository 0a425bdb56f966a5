#include "match/unique/search.h"

#include "machine/cost/fits.h"

enum { REMEMBERED_VISITS = 256, VISITS_BEFORE_REMEMBERING = 16, STEPS_WORTH_AN_ENTRY = 8 };

/* A place from which the search has failed, or is still under way. */
typedef struct visit {
    uint64_t place;  /* a hash of all but the values read */
    uint64_t values; /* a hash of those */
    uint32_t budget, repeats;
} visit;

/* The cursors to go on from are on the reader's stack, and the `node` of each one's entry holds its
 * budget. */
typedef struct search {
    tks_reader *reader;
    tks_machine *m;
    const tks_costs *costs; /* NULL if every way is free */
    tks_found_items *items; /* NULL if one way is enough */
    uint32_t heap_start;
    uint32_t repeats;  /* how often a way has failed on account of the values read */
    uint32_t refusals; /* the same, on account of the budget */
    uint32_t steps;    /* with those that the cache has saved */
    uint32_t visit_count;
    visit *visits;
    bool found;
} search;

static bool goes_on(const search *s) {
    return !s->found && tks_reader_spend(s->reader, 1);
}

static bool fits_as_new(search *s, const tks_cursor *c, int64_t budget) {
    bool fits = !s->costs || tks_cursor_fits(s->m, *c, budget);
    s->refusals += !fits;
    return fits;
}

/* Takes over the cursors from `first` up, which have `budget` left. */
static void adopt(search *s, uint32_t first, int64_t budget) {
    tks_machine *m = s->m;
    uint32_t kept = first;
    s->refusals += budget < 0;
    for (uint32_t i = first, end = m->count; i < end && budget >= 0 && !s->found; i++) {
        tks_cursor c = m->cursors[i];
        if (!tks_may_repeat(m, &c)) {
            s->found = fits_as_new(s, &c, budget);
            continue;
        }
        m->cursors[kept] = c;
        s->reader->entries[kept++].node = (uint32_t)budget;
    }
    m->count = kept;
}

static void offer(search *s, tks_cursor c, int64_t budget) {
    uint32_t first = s->m->count;
    tks_emit(s->m, &c);
    adopt(s, first, budget);
}

/* The budget after a cost, which is not looked up in a free search. The costs are those that
 * machine/cost/fits.h adds up. */
#define PAY(s, budget, cost) ((s)->costs ? (budget) - (int64_t)(cost) : (budget))

static int64_t after_comma(const search *s, int64_t budget, uint32_t cell, uint32_t read) {
    return PAY(
        s, budget,
        s->costs->lists[tks_container_costs_of(s->m, tks_frame_at(s->m, cell))->comma + read]);
}

/* ---- Keys ---- */

/* Each set of keys is tried in one order: the floating ones by rank, and then the others. This is
 * the last floating rank that loses no required key, or the count of those if none can be lost. */
static uint32_t last_floating_rank(const search *s, const tks_frame *frame) {
    const tks_object_record *object = tks_object_of(s->m, frame);
    const tks_literal *keys = tks_table_literals(s->m->program, object->keys);
    uint32_t count = frame->missing && frame->unused ? s->m->program[object->keys] : 0;
    uint32_t last = object->floating_count;
    tks_charge(s->m, count);
    for (const tks_literal *key = keys; key < keys + count; key++)
        if ((key->flags & TKS_KEY_REQUIRED) && (key->flags & TKS_KEY_FLOATING) &&
            key->rank < last && !tks_key_has_come(frame, key->rank))
            last = key->rank;
    return last;
}

/* With `read` bytes of the key's segment behind. A key that is begun is out of that order. */
static void try_names(search *s, const tks_cursor *c, uint32_t read, int64_t budget) {
    tks_machine *m = s->m;
    const tks_frame *frame = tks_frame_at(m, c->frame);
    const tks_literal *keys = tks_table_literals(m->program, c->record);
    uint32_t floating_count = tks_object_of(m, frame)->floating_count;
    bool is_begun = c->matched > 1;
    uint32_t first_rank = tks_identity_of(m, frame)->first_key;
    uint32_t last_rank = is_begun ? floating_count : last_floating_rank(s, frame);
    for (uint32_t i = c->low; (i = tks_first_open_name(m, c, i)) < c->high && goes_on(s); i++) {
        bool floats = keys[i].flags & TKS_KEY_FLOATING;
        uint32_t rank = floats ? keys[i].rank : floating_count;
        uint32_t first = m->count;
        if (rank < first_rank || rank > last_rank)
            continue;
        tks_emit_member(m, c->spacing, c->frame, &keys[i]);
        for (tks_cursor *value = m->cursors + first; value < m->cursors + m->count; value++) {
            value->mode = TKS_MODE_VALUE;
            if (!is_begun)
                tks_identity_of(m, tks_frame_at(m, value->frame))->first_key = rank + floats;
        }
        adopt(s, first, PAY(s, budget, tks_suffixes(s->costs, &keys[i])[read]));
    }
}

static void begin_lexeme(search *s, const tks_cursor *c, uint32_t record, int64_t budget) {
    tks_cursor begun;
    if (tks_lexeme_begin(s->m, c->spacing, c->frame, record, &begun))
        offer(s, begun, PAY(s, budget, tks_lexeme_of(s->m, &begun)->flags & TKS_LEXEME_QUOTED));
}

/* With `read` bytes of the comma and its fixed whitespace behind. */
static void try_keys(search *s, tks_cursor c, uint32_t read, int64_t budget) {
    tks_machine *m = s->m;
    const tks_frame *frame = tks_frame_at(m, c.frame);
    const tks_object_record *object = tks_object_of(m, frame);
    for (uint32_t i = 0; i < object->lexeme_count && goes_on(s); i++)
        if (tks_undeclared_may_come(m, frame, i))
            begin_lexeme(s, &c, TKS_AFTER(uint32_t, object)[i],
                         after_comma(s, budget, c.frame, read));
    c = tks_before_names(m, c.spacing, c.frame);
    try_names(s, &c, read, budget);
}

/* ---- Lexemes ---- */

/* Whether the code point is one more zero after a fraction, which leaves all as it was. */
static bool only_pads(const search *s, const tks_cursor *c, uint32_t code_point, uint32_t state) {
    const tks_text_prefix *prefix = tks_prefix_at(s->m, c->prefix);
    return code_point == '0' && state == c->state && prefix->earlier &&
           !tks_is_string(tks_lexeme_of(s->m, c)) &&
           prefix->length >= tks_longest_text(s->m, prefix->earlier);
}

/* How many code points of one class a search for items tries in one place. Each value that the text
 * must differ from, in the sets inside the item, may rule out one of them. */
static uint32_t tries_for_class(const search *s, const tks_cursor *c) {
    uint32_t tries = s->items->wanted;
    bool is_key = tks_lexeme_of(s->m, c)->flags & TKS_LEXEME_KEY;
    for (uint32_t cell = c->frame; !tks_frame_is_root(s->m, cell); is_key = false) {
        const tks_frame *frame = tks_frame_at(s->m, cell);
        if (is_key || (tks_container_of(s->m, frame)->flags & TKS_ARRAY_COMPARES))
            tries += tks_identity_of(s->m, frame)->values;
        cell = frame->parent;
    }
    return tries;
}

static void try_code_points(search *s, const tks_cursor *c, int64_t budget) {
    const tks_dfa *dfa = s->m->dfas[tks_lexeme_of(s->m, c)->automaton];
    int64_t for_text = PAY(s, budget, tks_saturate(tks_cost_after_lexeme(s->m, c)));
    uint32_t tries = s->items ? tries_for_class(s, c) : 0;
    uint32_t taken[256]; /* the code points of each class that a search for items has tried */
    if (s->items)
        memset(taken, 0, sizeof taken);
    for (tks_char_run run = tks_before_runs(c);
         goes_on(s) && tks_next_run(s->m, s->costs, c, &run);) {
        tks_cursor next = *c;
        bool too_costly = (int64_t)run.cost > for_text;
        s->refusals += too_costly;
        if (too_costly || only_pads(s, c, run.code_point, run.state) ||
            (s->items && taken[tks_dfa_class(dfa, run.code_point) % 256]++ >= tries))
            continue;
        bool lives = tks_lexeme_take(s->m, &next, run.code_point);
        s->repeats += !lives;
        if (lives)
            offer(s, next, budget - run.bytes);
        /* If this one has made the text new, the others of its run are no cheaper. */
        if (!lives || tks_may_repeat(s->m, &next) || tks_is_prefix_of_forbidden(s->m, &next))
            tks_split_run(&run);
    }
}

static void try_ending(search *s, const tks_cursor *c, int64_t budget) {
    tks_cursor ended;
    if (s->found || !tks_lexeme_may_end(s->m, c))
        return;
    if (tks_lexeme_end(s->m, c, &ended))
        offer(s, ended, PAY(s, budget, tks_lexeme_of(s->m, c)->flags & TKS_LEXEME_QUOTED));
    else
        s->repeats++;
}

/* Ending a text reads all of it again, so a long one first tries to go on. */
static void try_lexeme(search *s, const tks_cursor *c, int64_t budget) {
    bool is_long = tks_prefix_at(s->m, c->prefix)->length > TKS_SHORT_TEXT;
    if (!is_long)
        try_ending(s, c, budget);
    if (!s->found)
        try_code_points(s, c, budget);
    if (is_long)
        try_ending(s, c, budget);
}

/* ---- Values and containers ---- */

/* The fewest items that `contains` still asks of the cursor's array, or 0 if it is in none. */
static uint32_t items_needed(const tks_machine *m, const tks_cursor *c) {
    const tks_frame *frame = tks_frame_at(m, c->frame);
    if (frame->record < TKS_PROGRAM_FIRST_RECORD || tks_frame_is_object(m, frame))
        return 0;
    const tks_array_record *array = tks_array_of(m, frame);
    if (array->states)
        return *tks_array_state(m->program, array, frame->array_state);
    return frame->hits < array->min_hits ? array->min_hits - frame->hits : 0;
}

/* Of the ways to begin an item, tries one toward the array's end first. The others may go on for
 * ever with texts that earlier items have had. */
static void put_progress_first(tks_machine *m, uint32_t first) {
    for (uint32_t i = first + 1; i < m->count; i++) {
        tks_cursor c = m->cursors[i];
        if (items_needed(m, &c) >= items_needed(m, &m->cursors[first]))
            continue;
        m->cursors[i] = m->cursors[first];
        m->cursors[first] = c;
    }
}

static void try_mark(search *s, tks_cursor c, int64_t budget) {
    uint32_t first = s->m->count;
    tks_finish_mark(s->m, c.frame, c.record);
    put_progress_first(s->m, first);
    adopt(s, first, PAY(s, budget, tks_mark_cost(s->m, &c)));
}

/* Lexemes come before containers, as they end sooner. */
static void try_value(search *s, const tks_cursor *c, int64_t budget) {
    tks_machine *m = s->m;
    const tks_value_record *value = tks_value_at(m, c->record);
    for (uint32_t i = 0; i < value->choice_count && goes_on(s); i++) {
        uint32_t record = TKS_AFTER(uint32_t, value)[i];
        uint32_t first = m->count;
        if (m->program[record] == TKS_RECORD_LEXEME) {
            begin_lexeme(s, c, record, budget);
            continue;
        }
        tks_open_container(m, c, record);
        adopt(s, first, PAY(s, budget, 1));
    }
    if (value->marks && goes_on(s))
        try_mark(s, tks_mark_cursor(m, c->frame, value->marks), budget);
}

static void try_closing(search *s, const tks_cursor *c, int64_t budget) {
    bool has_bracket = !tks_container_of(s->m, tks_frame_at(s->m, c->frame))->marks.first;
    tks_cursor after;
    if (tks_close_container(s->m, c->spacing, c->frame, &after))
        offer(s, after, PAY(s, budget, has_bracket));
    else
        s->repeats++;
}

static void try_growing(search *s, const tks_cursor *c, int64_t budget) {
    tks_machine *m = s->m;
    const tks_frame *frame = tks_frame_at(m, c->frame);
    tks_container_marks marks = tks_container_of(m, frame)->marks;
    uint32_t first = m->count;
    if (!tks_can_grow(m, frame))
        return;
    if (marks.first) {
        offer(s, tks_mark_cursor(m, c->frame, marks.more), budget);
    } else if (tks_frame_is_object(m, frame)) {
        try_keys(s, *c, 0, budget);
    } else {
        tks_begin_next(m, c->spacing, c->frame, false);
        put_progress_first(m, first);
        adopt(s, first, after_comma(s, budget, c->frame, 0));
    }
}

static void note_item(search *s, const tks_identity *array) {
    tks_found_items *items = s->items;
    uint64_t fingerprint = array->sum | 1;
    uint64_t size = 2 * (uint64_t)items->wanted;
    uint64_t at = (fingerprint >> 1) % size;
    while (items->slots[at] && items->slots[at] != fingerprint)
        at = (at + 1) % size;
    items->count += !items->slots[at];
    items->slots[at] = fingerprint;
    s->found = items->count == items->wanted;
    s->repeats++;
}

/* Closing comes first, so that the search cannot grow a container for ever. */
static void try_container(search *s, const tks_cursor *c, int64_t budget) {
    const tks_frame *frame = tks_frame_at(s->m, c->frame);
    if (frame->record == TKS_FRAME_FORK) {
        for (uint32_t rest = c->frame; rest && goes_on(s);)
            offer(s, tks_cursor_at(c->mode, c->spacing, tks_next_frame(s->m, &rest), 0), budget);
    } else if (s->items && tks_frame_is_root(s->m, frame->parent)) {
        note_item(s, tks_identity_of(s->m, frame));
    } else {
        if (tks_can_close(s->m, frame))
            try_closing(s, c, budget);
        if (c->mode == TKS_MODE_AFTER && !s->found)
            try_growing(s, c, budget);
    }
}

static void try_ways(search *s, const tks_cursor *c, int64_t budget) {
    if (c->mode == TKS_MODE_NAME)
        try_names(s, c, tks_segment_bytes(s->m, c), budget);
    else if (tks_is_before_key(c))
        try_keys(s, *c, tks_segment_bytes(s->m, c), budget);
    else if (c->mode == TKS_MODE_COLON || c->mode == TKS_MODE_PAD)
        offer(s, tks_cursor_at(TKS_MODE_VALUE, c->spacing, c->frame, c->record),
              PAY(s, budget, tks_punctuation_cost(s->m, c)));
    else if (c->mode == TKS_MODE_VALUE)
        try_value(s, c, budget);
    else if (c->mode == TKS_MODE_LEXEME)
        try_lexeme(s, c, budget);
    else if (c->mode == TKS_MODE_BEFORE_MARK || c->mode == TKS_MODE_MARK)
        try_mark(s, *c, budget);
    else
        try_container(s, c, budget);
}

/* ---- Visits ---- */

/* The search reuses its cells, so only an older one is known by its offset. */
static visit visit_of(const search *s, const tks_cursor *c, int64_t budget) {
    uint32_t length = c->prefix ? tks_prefix_at(s->m, c->prefix)->length : 0;
    visit v = {tks_mix((uint64_t)c->record << 32 | c->state, (uint64_t)c->low << 32 | c->high), 0,
               (uint32_t)budget, s->repeats};
    v.place = tks_mix(v.place, length);
    for (uint32_t cell = c->frame; cell;) {
        uint32_t rest = cell;
        for (cell = 0; rest;) {
            const tks_frame *frame = tks_frame_at(s->m, tks_next_frame(s->m, &rest));
            const tks_identity *id = tks_identity_of(s->m, frame);
            tks_charge(s->m, 4);
            v.place = tks_mix(v.place, tks_hash_schema_state(s->m, frame));
            v.values = tks_mix(tks_mix(v.values, id->sum), id->key);
            if (frame->parent >= s->heap_start && !tks_frame_is_root(s->m, frame->parent))
                cell = frame->parent;
            else
                v.place = tks_mix(v.place, frame->parent);
        }
    }
    return v;
}

/* Whether the search has failed from such a place before. Other values on the way there make no
 * difference, unless some way has failed on account of values since. */
static bool was_tried(search *s, const tks_cursor *c, int64_t budget) {
    bool in_text = c->mode == TKS_MODE_LEXEME;
    if ((c->mode != TKS_MODE_AFTER && !(in_text && s->items)) ||
        ++s->visit_count < VISITS_BEFORE_REMEMBERING)
        return false;
    if (s->visit_count == VISITS_BEFORE_REMEMBERING)
        memset(s->visits, 0, REMEMBERED_VISITS * sizeof *s->visits);
    visit now = visit_of(s, c, budget);
    visit *known = &s->visits[now.place % REMEMBERED_VISITS];
    if (known->place == now.place && known->budget >= now.budget &&
        (known->repeats == now.repeats || (!in_text && known->values == now.values))) {
        s->repeats += known->repeats != now.repeats;
        s->refusals += s->costs != NULL;
        return true;
    }
    *known = now;
    return false;
}

/* ---- Exhausted places ---- */

/* It lies on the stack below the ways from its place, so popping it means that they all failed. */
typedef union marker {
    tks_cursor slot;
    struct {
        uint16_t mode; /* TKS_MODE_END, which no cursor of a search has */
        tks_exhausted_entry entry;
        uint32_t steps, refusals; /* the search's, when it came there */
    };
} marker;

_Static_assert(sizeof(marker) == sizeof(tks_cursor), "a marker takes the place of a cursor");

/* Whether the cursor's place is known to be exhausted. If not, this may push a marker for it. */
static bool is_exhausted(search *s, const tks_cursor *c) {
    marker own = {.mode = TKS_MODE_END, .refusals = s->refusals};
    if (!s->items && (c->mode == TKS_MODE_VALUE || (c->mode == TKS_MODE_LEXEME && !c->pending)))
        own.entry = tks_find_exhausted(s->reader, c);
    own.steps = s->steps += 1 + own.entry.steps;
    s->repeats += own.entry.steps != 0;
    if (own.entry.place && !own.entry.steps)
        tks_emit(s->m, &own.slot);
    return own.entry.steps;
}

static void note_failure(const search *s, marker own) {
    own.entry.steps = s->steps - own.steps;
    if (own.refusals == s->refusals && own.entry.steps >= STEPS_WORTH_AN_ENTRY)
        tks_note_exhausted(s->reader, own.entry);
}

/* ---- The search ---- */

/* No cursor costs less than it would if its item were new. That holds only between segments, since
 * within one the cheapest way may be another. */
static bool is_too_costly(search *s, const tks_cursor *c, int64_t budget) {
    bool between = c->mode == TKS_MODE_VALUE || c->mode == TKS_MODE_AFTER ||
                   c->mode == TKS_MODE_CLOSE || c->mode == TKS_MODE_LEXEME;
    return (between || s->items) && !fits_as_new(s, c, budget);
}

/* Puts the cursors from `first` up in the order to be popped in. */
static void reverse_stack(const search *s, uint32_t first) {
    tks_machine *m = s->m;
    tks_walk_entry *entries = s->reader->entries;
    for (uint32_t low = first, high = m->count; low < high--; low++) {
        tks_cursor c = m->cursors[low];
        uint32_t budget = entries[low].node;
        m->cursors[low] = m->cursors[high];
        m->cursors[high] = c;
        entries[low] =
            (tks_walk_entry){.node = entries[high].node, .heap_used = m->heap.used & INT32_MAX};
        entries[high] = (tks_walk_entry){.node = budget, .heap_used = m->heap.used & INT32_MAX};
    }
}

static bool run_search(search s, tks_cursor start, int64_t budget) {
    visit visits[REMEMBERED_VISITS];
    tks_machine *m = s.m = &s.reader->machine;
    uint32_t base = m->count;
    s.visits = visits;
    s.heap_start = m->heap.used;
    offer(&s, start, budget);
    reverse_stack(&s, base);
    while (m->count > base && goes_on(&s)) {
        uint32_t top = --m->count;
        tks_cursor c = m->cursors[top];
        tks_walk_entry entry = s.reader->entries[top];
        if (c.mode == TKS_MODE_END) {
            note_failure(&s, (marker){c});
            continue;
        }
        m->heap.used = entry.heap_used; /* later cells belonged to finished branches */
        if (was_tried(&s, &c, entry.node) || is_too_costly(&s, &c, entry.node) ||
            is_exhausted(&s, &c))
            continue;
        top = m->count;
        try_ways(&s, &c, entry.node);
        reverse_stack(&s, top);
    }
    m->count = base;
    m->heap.used = s.heap_start;
    return tks_reader_spend(s.reader, 0) && s.found;
}

/* Whether the cursor is in an object that can always take one more key that no item has had. */
static bool has_endless_keys(const tks_machine *m, const tks_cursor *c) {
    const tks_frame *frame = tks_frame_at(m, c->frame);
    if (c->mode == TKS_MODE_CLOSE || frame->record == TKS_FRAME_FORK ||
        !tks_frame_is_object(m, frame))
        return false;
    const tks_object_record *object = tks_object_of(m, frame);
    /* Such objects have a maximum unless some rule has endlessly many keys: see plan/object.c. */
    return object->lexeme_count && object->max_count == TKS_UNBOUNDED;
}

bool tks_avoids_repeats(tks_reader *reader, const tks_cursor *cursor) {
    return !reader->machine.compares || !tks_may_repeat(&reader->machine, cursor) ||
           has_endless_keys(&reader->machine, cursor) ||
           run_search((search){.reader = reader}, *cursor, 0);
}

/* Whether a step that led from `a` to `b` left the same ways to go on. */
static bool has_same_ways(const tks_cursor *a, const tks_cursor *b) {
    if (a->frame != b->frame || a->record != b->record || a->mode == TKS_MODE_LEXEME)
        return false;
    if (a->mode == TKS_MODE_COLON || a->mode == TKS_MODE_PAD)
        return true;
    return a->mode == b->mode && a->low == b->low && a->high == b->high;
}

void tks_drop_repeats(tks_machine *m, const tks_cursor *before, uint32_t first) {
    tks_reader *reader = (tks_reader *)m; /* which starts with its machine */
    uint32_t kept = first;
    for (uint32_t i = first, end = m->count; i < end; i++)
        if ((before && has_same_ways(before, &m->cursors[i])) ||
            tks_avoids_repeats(reader, &m->cursors[i]))
            m->cursors[kept++] = m->cursors[i];
    m->count = kept;
}

bool tks_new_item_fits(tks_reader *reader, const tks_cursor *cursor, int64_t budget,
                       tks_found_items *items) {
    return run_search((search){.reader = reader, .costs = reader->machine.costs, .items = items},
                      *cursor, budget);
}
