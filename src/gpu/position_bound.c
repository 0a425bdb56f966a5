/* Whether a grammar's positions fit a device, whose room for them is fixed.
 *
 * This follows all the ways in which one text can be read at once, as the subset construction does
 * for an automaton. It leaves out what grows with the text: recursion, and the texts that must
 * differ from one another. */
#include "gpu/image.h"

#include "base/order.h"
#include "machine/keys.h"
#include "machine/reach.h"
#include "machine/table.h"

enum { MOST_WORK = 1 << 25, CURSOR_WORDS = sizeof(tks_cursor) / 4, ROOT_WORDS = 6 };

typedef struct position_size {
    uint64_t cursors, frame_words;
} position_size;

/* One terminal of a grammar with rules, in one state of its automaton. */
typedef struct reading {
    uint32_t terminal; /* 0 once it is over */
    uint32_t continuation, state;
    uint32_t cursors; /* which began at different places, and differ in their counts */
} reading;

typedef TKS_VEC(reading) readings;

typedef struct bounder {
    tks_scope *scope;
    const tks_grammar *grammar;
    const uint32_t *program; /* with its continuation records */
    uint64_t work;
    tks_map value_sets, reading_sets;
    TKS_VEC(tks_bytes) waiting;      /* sets of readings */
    position_size terminals, values; /* the most so far */
} bounder;

/* A byte may copy every frame before the old ones are dropped. */
static void check(bounder *b, uint64_t cursors, uint64_t frame_words, uint64_t work) {
    if (cursors > TKS_POSITION_CURSORS)
        tks_fail(b->scope, TKS_ERROR_UNSUPPORTED, "it may read one text in more than %u ways",
                 TKS_POSITION_CURSORS);
    if (2 * frame_words + cursors * CURSOR_WORDS > TKS_POSITION_WORDS)
        tks_fail(b->scope, TKS_ERROR_UNSUPPORTED, "its state may pass %u bytes",
                 4 * TKS_POSITION_WORDS);
    if ((b->work += work) > MOST_WORK)
        tks_fail(b->scope, TKS_ERROR_UNSUPPORTED, "it has too many states to bound their size");
}

static void raise_size(position_size *size, position_size to) {
    size->cursors = tks_max64(size->cursors, to.cursors);
    size->frame_words = tks_max64(size->frame_words, to.frame_words);
}

/* ---- Values ---- */

static position_size size_of_values(bounder *b, tks_words values, uint64_t outer_words);

/* The cursors before one value merge, unless it must differ from their arrays' earlier items. */
static position_size size_of_members(bounder *b, tks_words *values, uint64_t outer_words) {
    tks_words merged = {values->items, 0, 0};
    tks_sort(values->items, 0, values->count, sizeof *values->items, tks_compare_u32);
    for (uint32_t i = 0; i < values->count; i++) {
        uint32_t value = values->items[i];
        if (value && (!merged.count || merged.items[merged.count - 1] != value ||
                      TKS_RECORD(tks_value_record, b->program, value)->distinct))
            merged.items[merged.count++] = value;
    }
    check(b, 0, 0, 8 * (uint64_t)values->count);
    values->count = 0;
    return merged.count ? size_of_values(b, merged, outer_words) : (position_size){0};
}

static const tks_literal *find_key(const uint32_t *program, uint32_t table, const char *name) {
    tks_cursor at = {.high = program[table]};
    while (*name && tks_table_narrow(program, table, &at, (uint8_t)*name))
        name++;
    bool found = at.matched && tks_table_is_whole(program, table, &at);
    return found ? &tks_table_literals(program, table)[at.low] : NULL;
}

/* Adds the values that may follow a key in any of the objects. "" stands for an undeclared one. */
static void add_values_of_key(bounder *b, tks_words objects, const char *name, tks_words *values) {
    for (uint32_t i = 0; i < objects.count; i++) {
        const tks_object_record *object =
            TKS_RECORD(tks_object_record, b->program, objects.items[i]);
        const tks_literal *key = find_key(b->program, object->keys, name);
        if (key)
            TKS_PUSH(b->scope, *values, key->value);
        for (uint32_t j = 0; !key && j < object->lexeme_count; j++)
            TKS_PUSH(
                b->scope, *values,
                TKS_RECORD(tks_lexeme_record, b->program, TKS_AFTER(uint32_t, object)[j])->value);
    }
}

static position_size size_in_objects(bounder *b, tks_words objects, uint64_t outer_words) {
    tks_words values = {0};
    add_values_of_key(b, objects, "", &values);
    position_size most = size_of_members(b, &values, outer_words);
    for (uint32_t i = 0; i < objects.count; i++) {
        uint32_t table = TKS_RECORD(tks_object_record, b->program, objects.items[i])->keys;
        for (uint32_t j = 0; j < b->program[table]; j++) {
            uint32_t name = tks_table_literals(b->program, table)[j].text;
            add_values_of_key(b, objects, (const char *)tks_program_text(b->program, name),
                              &values);
            raise_size(&most, size_of_members(b, &values, outer_words));
        }
    }
    return most;
}

static position_size size_in_arrays(bounder *b, tks_words arrays, uint64_t outer_words) {
    position_size most = {0};
    tks_words values = {0};
    for (uint32_t index = 0, last = 0; index <= last; index++) {
        for (uint32_t i = 0; i < arrays.count; i++) {
            const tks_array_record *array =
                TKS_RECORD(tks_array_record, b->program, arrays.items[i]);
            uint32_t end = array->prefix_count;
            uint32_t first = array->states ? 0 : index < end ? index : end;
            for (uint32_t slot = first; slot <= (array->states ? end : first); slot++) {
                TKS_PUSH(b->scope, values, TKS_AFTER(tks_slot, array)[slot].miss);
                TKS_PUSH(b->scope, values, TKS_AFTER(tks_slot, array)[slot].hit);
            }
            last = !array->states && end > last ? end : last;
        }
        raise_size(&most, size_of_members(b, &values, outer_words));
    }
    return most;
}

/* The frames that one container can have at once, which differ in what they have counted. */
static uint64_t frames_of(const uint32_t *program, uint32_t container) {
    const tks_array_record *array = TKS_RECORD(tks_array_record, program, container);
    const tks_object_record *object = TKS_RECORD(tks_object_record, program, container);
    if (object->kind == TKS_RECORD_OBJECT)
        return (uint64_t)1 << tks_min(object->extra_key_count, 16);
    uint32_t hits = array->max_hits == TKS_UNBOUNDED ? array->min_hits : array->max_hits;
    return array->states ? array->prefix_count + (uint64_t)1 : hits ? 2 * (hits + (uint64_t)1) : 1;
}

/* The most that is needed while a text is read as each of the values, inside frames of
 * `outer_words`. */
static position_size size_of_values(bounder *b, tks_words values, uint64_t outer_words) {
    size_t bytes = values.count * sizeof *values.items;
    tks_map_entry *known = tks_map_add(b->scope, &b->value_sets, values.items, bytes);
    if (known->pointer)
        return *(position_size *)known->pointer; /* which is 0 in a recursion */
    position_size *size = known->pointer = TKS_NEW(b->scope, position_size, 1);
    tks_words objects = {0}, arrays = {0};
    uint64_t in_scalars = 0, in_objects = 0, in_arrays = 0, words = 0;
    bool has_marks = false;
    for (uint32_t i = 0; i < values.count; i++) {
        const tks_value_record *value = TKS_RECORD(tks_value_record, b->program, values.items[i]);
        has_marks |= value->marks != 0;
        in_scalars += value->marks ? 4 : value->literals != 0;
        for (uint32_t j = 1; j <= b->program[value->parts]; j++) {
            uint32_t part = b->program[value->parts + j];
            const tks_object_record *object = TKS_RECORD(tks_object_record, b->program, part);
            uint64_t frames = object->kind == TKS_RECORD_LEXEME ? 0 : frames_of(b->program, part);
            if (!frames) {
                in_scalars += value->marks ? 2 : 1; /* it may be in its closing mark too */
            } else if (object->kind == TKS_RECORD_OBJECT) {
                TKS_PUSH(b->scope, objects, part);
                in_objects += frames * (1 + tks_max64(object->lexeme_count, 1));
                words +=
                    frames * (tks_object_frame_words(b->program, object) + TKS_BARE_FRAME_WORDS);
            } else {
                TKS_PUSH(b->scope, arrays, part);
                in_arrays += frames + 1;
                words += frames * (TKS_ARRAY_FRAME_WORDS + TKS_BARE_FRAME_WORDS);
            }
        }
    }
    /* In JSON, the first byte tells the three kinds apart, and a container's cursors end where a
     * member's begin. */
    uint64_t own = has_marks ? in_scalars + in_objects + in_arrays
                             : tks_max64(in_scalars, tks_max64(in_objects, in_arrays));
    own = tks_max64(own, values.count);
    check(b, own, outer_words + words, 64);
    position_size inner = size_in_objects(b, objects, outer_words + words);
    raise_size(&inner, size_in_arrays(b, arrays, outer_words + words));
    *size = (position_size){has_marks ? own + inner.cursors : tks_max64(own, inner.cursors),
                            words + inner.frame_words};
    return *size;
}

/* ---- Rules ---- */

static const tks_lexeme_record *lexeme_of(const bounder *b, reading r) {
    return TKS_RECORD(tks_lexeme_record, b->program, r.terminal);
}

static const tks_dfa *dfa_of(const bounder *b, reading r) {
    return b->grammar->dfas[lexeme_of(b, r)->automaton];
}

static int compare_places(const void *left, const void *right) {
    return memcmp(left, right, offsetof(reading, cursors));
}

/* Makes one reading of those at one place. Their cursors merge once their lexeme is long enough,
 * unless it counts tokens. Those that `began_together` are equal. */
static void merge_readings(const bounder *b, readings *set, bool began_together) {
    uint32_t kept = set->count > 0;
    tks_sort(set->items, 0, set->count, sizeof *set->items, compare_places);
    for (uint32_t i = 1; i < set->count; i++) {
        reading *last = &set->items[kept - 1];
        if (compare_places(last, &set->items[i]) != 0) {
            set->items[kept++] = set->items[i];
        } else if (!began_together) {
            const tks_lexeme_record *lexeme = lexeme_of(b, *last);
            uint64_t tokens = lexeme->max_tokens & ~TKS_TOKENS_WAIT;
            last->cursors = (uint32_t)tks_min64(last->cursors + set->items[i].cursors,
                                                tks_max64(lexeme->min_length, 1) * (tokens + 1));
        }
    }
    set->count = kept;
}

static void visit_later(bounder *b, readings set) {
    size_t bytes = set.count * sizeof *set.items;
    tks_map_entry *known = bytes ? tks_map_add(b->scope, &b->reading_sets, set.items, bytes) : NULL;
    if (known && !known->number++) {
        check(b, 0, 0, 256);
        TKS_PUSH(b->scope, b->waiting, (tks_bytes){known->key, bytes});
    }
}

/* Returns the lexemes that may read the next code point. A value or a token is taken as a whole:
 * the text goes on after it, in a set of its own. */
static readings predict(bounder *b, const reading *set, size_t count) {
    readings lexemes = {0}, others = {0};
    uint64_t cursors = 0;
    for (const reading *r = set; r < set + count; r++) {
        const tks_continuation_record *next =
            TKS_RECORD(tks_continuation_record, b->program, r->continuation);
        bool ends = !r->terminal || tks_dfa_accepts(dfa_of(b, *r), r->state);
        cursors += r->cursors * (uint64_t)(1 + (ends ? next->count : 0));
        for (uint32_t i = 0; ends && i < next->count; i++) {
            tks_expected_record expected = TKS_AFTER(tks_expected_record, next)[i];
            reading begun = {expected.terminal, expected.continuation, 0, 1};
            bool is_lexeme = b->program[begun.terminal] == TKS_RECORD_LEXEME;
            begun.state = is_lexeme ? dfa_of(b, begun)->start : 0;
            readings *list = is_lexeme ? &lexemes : &others;
            TKS_PUSH(b->scope, *list, begun);
        }
    }
    check(b, cursors, 0, cursors);
    raise_size(&b->terminals, (position_size){cursors, cursors * ROOT_WORDS});
    merge_readings(b, &others, true);
    tks_words values = {0};
    for (uint32_t i = 0; i < others.count; i++) {
        if (b->program[others.items[i].terminal] == TKS_RECORD_VALUE)
            TKS_PUSH(b->scope, values, others.items[i].terminal);
        others.items[i].terminal = 0;
    }
    if (values.count)
        raise_size(&b->values, size_of_values(b, values, 0));
    merge_readings(b, &others, true);
    visit_later(b, others);
    merge_readings(b, &lexemes, true);
    for (const reading *r = set; r < set + count; r++)
        if (r->terminal)
            TKS_PUSH(b->scope, lexemes, *r);
    return lexemes;
}

static void step_lexemes(bounder *b, readings lexemes) {
    readings next = {0};
    for (uint32_t code_point = 0, last; code_point < TKS_NO_CODE_POINT; code_point = last + 1) {
        last = TKS_NO_CODE_POINT - 1;
        next.count = 0;
        for (uint32_t i = 0; i < lexemes.count; i++) {
            reading moved = lexemes.items[i];
            last = tks_min(last, tks_last_alike(dfa_of(b, moved), code_point));
            if ((moved.state = tks_dfa_next(dfa_of(b, moved), moved.state, code_point)))
                TKS_PUSH(b->scope, next, moved);
        }
        check(b, 0, 0, lexemes.count + 4 * (uint64_t)next.count);
        merge_readings(b, &next, false);
        visit_later(b, next);
    }
}

void tks_check_position_size(tks_scope *scope, const tks_grammar *grammar, const uint32_t *program,
                             uint32_t start) {
    bounder b = {.scope = scope, .grammar = grammar, .program = program};
    if (grammar->rules)
        visit_later(&b, (readings){&(reading){0, start, 0, 1}, 1, 1});
    else if (program[start] == TKS_RECORD_VALUE)
        b.values = size_of_values(&b, (tks_words){&start, 1, 1}, 0);
    while (b.waiting.count) {
        tks_bytes set = b.waiting.items[--b.waiting.count];
        step_lexemes(&b, predict(&b, (const reading *)set.data, set.length / sizeof(reading)));
    }
    /* Text outside a value may go on beside it. */
    check(&b, b.terminals.cursors + b.values.cursors,
          b.terminals.frame_words + b.values.frame_words, 0);
}
