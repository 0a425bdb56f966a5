#include "match/run.h"

#include "machine/reach.h"

enum {
    FEWEST_LETTERS = 10, /* with fewer, a plain walk is short anyway */
    SHORTEST_RUN = 4,
    LONG_ENOUGH_RUN = 12, /* few tokens are longer */
    MOST_STATES = 512
};

typedef struct visit {
    uint32_t state, depth;
    uint32_t group; /* the class that led here */
} visit;

typedef struct search {
    const tks_dfa *dfa;
    tks_symbols *touched; /* by each class */
    visit *queue;
    uint8_t *queued; /* for each state */
    uint32_t count;
} search;

static bool overlap(tks_symbols a, tks_symbols b) {
    return (a.bits[0] & b.bits[0]) | (a.bits[1] & b.bits[1]);
}

static void remove_all(tks_symbols *set, tks_symbols others) {
    set->bits[0] &= ~others.bits[0];
    set->bits[1] &= ~others.bits[1];
}

static void add_all(tks_symbols *set, tks_symbols others) {
    set->bits[0] |= others.bits[0];
    set->bits[1] |= others.bits[1];
}

/* It is safe to name too many symbols for a class, so long ranges are not looked into. */
static tks_symbols *symbols_by_class(tks_scope *scope, const tks_dfa *dfa) {
    tks_symbols *touched = TKS_NEW(scope, tks_symbols, dfa->class_count);
    for (uint32_t byte = 0; byte < 0x80; byte++)
        tks_symbols_add(&touched[dfa->ascii_class[byte]], tks_symbol_of(byte));
    for (uint32_t range = 0; range < dfa->range_count; range++) {
        uint32_t first = tks_dfa_range_firsts(dfa)[range];
        uint32_t last = tks_last_alike(dfa, first);
        tks_symbols *set = &touched[tks_dfa_range_class(dfa, range)];
        if (first >= 0xD800 && last <= 0xDFFF)
            continue;
        if (last - first > 16) {
            tks_symbols_add(set, TKS_SYMBOL_WIDE);
            tks_symbols_add(set, TKS_SYMBOL_WIDE_SPACE);
            continue;
        }
        for (uint32_t code_point = first; code_point <= last; code_point++)
            tks_symbols_add(set, tks_symbol_of(code_point));
    }
    return touched;
}

static tks_symbols dead_symbols(const search *s, uint32_t state) {
    tks_symbols dead = {0};
    for (uint32_t group = 0; group < s->dfa->class_count; group++)
        if (!tks_dfa_row(s->dfa, state)[group])
            add_all(&dead, s->touched[group]);
    return dead;
}

static tks_symbols live_anywhere(const search *s) {
    tks_symbols live = {0};
    for (uint32_t group = 0; group < s->dfa->class_count; group++) {
        uint32_t state = 1;
        while (state < s->dfa->state_count && !tks_dfa_row(s->dfa, state)[group])
            state++;
        if (state < s->dfa->state_count)
            add_all(&live, s->touched[group]);
    }
    return live;
}

static void queue_successors(search *s, tks_symbols symbols, uint32_t state, uint32_t depth) {
    for (uint32_t group = 0; group < s->dfa->class_count; group++) {
        uint32_t next = tks_dfa_row(s->dfa, state)[group];
        if (next && !s->queued[next] && overlap(s->touched[group], symbols)) {
            s->queued[next] = true;
            s->queue[s->count++] = (visit){next, depth + 1, group};
        }
    }
}

#define LOWER_CASE 0x07FFFFFE00000000U
#define UPPER_CASE 0x0000000007FFFFFEU

static int count_letters_in(tks_symbols set) {
    return __builtin_popcountll(set.bits[1] & (LOWER_CASE | UPPER_CASE));
}

/* Rises with the number of tokens that are made of these symbols. */
static int worth_of(tks_symbols set) {
    return 64 * __builtin_popcountll(set.bits[1] & LOWER_CASE) + 4 * count_letters_in(set) +
           16 * tks_symbols_has(set, TKS_SYMBOL_WIDE) + __builtin_popcountll(set.bits[0]) +
           __builtin_popcountll(set.bits[1]);
}

/* Follows `symbols` breadth first from the state after a first code point, and returns the first
 * state that refuses one of them, or where the search grew too wide. NULL if there is none. */
static const visit *find_obstacle(search *s, uint32_t state, tks_symbols symbols) {
    while (s->count)
        s->queued[s->queue[--s->count].state] = false;
    s->queued[state] = true;
    s->queue[s->count++] = (visit){state, 1, 0};
    for (const visit *at = s->queue; at < s->queue + s->count; at++) {
        if (s->count > MOST_STATES || overlap(dead_symbols(s, at->state), symbols))
            return at;
        queue_successors(s, symbols, at->state, at->depth);
    }
    return NULL;
}

/* Gives up symbols until the rest go on for ever, or until that would cost letters and gain little.
 * At each obstacle, either those that it refuses go, or those that led to it. */
static uint32_t settle_symbols(search *s, uint32_t state, tks_symbols *symbols) {
    for (const visit *obstacle; (obstacle = find_obstacle(s, state, *symbols));) {
        tks_symbols rest = *symbols;
        tks_symbols around = *symbols;
        remove_all(&rest, dead_symbols(s, obstacle->state));
        remove_all(&around, s->touched[obstacle->group]);
        if (obstacle->depth > 1 && worth_of(around) > worth_of(rest))
            rest = around;
        int fewest =
            obstacle->depth < LONG_ENOUGH_RUN ? FEWEST_LETTERS : count_letters_in(*symbols);
        if (s->count > MOST_STATES || count_letters_in(rest) < fewest)
            return obstacle->depth;
        *symbols = rest;
    }
    return TKS_UNBOUNDED;
}

/* Whether the run can also start by leading to `state`, if need be by growing a little shorter. */
static bool admit(search *s, tks_run *run, uint32_t state) {
    const visit *obstacle = find_obstacle(s, state, run->symbols);
    if (obstacle && obstacle->depth < run->length) {
        if (obstacle->depth < LONG_ENOUGH_RUN)
            return false;
        run->length = obstacle->depth;
    }
    for (uint32_t i = 0; i < s->count && s->queue[i].depth <= run->length; i++) {
        uint32_t shortest = tks_dfa_shortest(s->dfa, s->queue[i].state);
        uint32_t longest = tks_dfa_longest(s->dfa, s->queue[i].state);
        run->most_shortest = shortest > run->most_shortest ? shortest : run->most_shortest;
        run->least_longest = longest < run->least_longest ? longest : run->least_longest;
    }
    return true;
}

static void settle_firsts(search *s, tks_run *run, uint32_t state) {
    const uint32_t *row = tks_dfa_row(s->dfa, state);
    for (uint32_t group = 0; group < s->dfa->class_count; group++) {
        uint32_t earlier = 0;
        while (row[earlier] != row[group])
            earlier++;
        if (earlier < group || (row[group] && admit(s, run, row[group])))
            continue;
        for (uint32_t alike = group; alike < s->dfa->class_count; alike++)
            if (row[alike] == row[group])
                remove_all(&run->firsts, s->touched[alike]);
    }
}

static uint32_t count_letters(const tks_dfa *dfa, uint32_t state) {
    uint32_t count = 0;
    for (uint32_t letter = 'a'; state && letter <= 'z'; letter++)
        count += (uint32_t)(tks_dfa_next(dfa, state, letter) != 0) +
                 (tks_dfa_next(dfa, state, letter - 32) != 0);
    return count;
}

/* A state that takes many letters, after one of the commonest ways for a token to start. Or 0. */
static uint32_t find_word_state(const tks_dfa *dfa, uint32_t state) {
    for (const char *first = "stcS _."; *first; first++)
        if (count_letters(dfa, tks_dfa_next(dfa, state, (uint8_t)*first)) >= FEWEST_LETTERS)
            return tks_dfa_next(dfa, state, (uint8_t)*first);
    return 0;
}

tks_run tks_run_find(tks_scope *scope, const tks_dfa *dfa, uint32_t state, bool quoted,
                     bool after_space) {
    search s = {.dfa = dfa};
    tks_run run = {.least_longest = TKS_UNBOUNDED};
    uint32_t word_state = after_space ? state : find_word_state(dfa, state);
    if (count_letters(dfa, word_state) < FEWEST_LETTERS)
        return run;
    s.touched = symbols_by_class(scope, dfa);
    s.queue = tks_reserve(scope, (size_t)MOST_STATES + dfa->class_count, sizeof *s.queue);
    s.queued = TKS_NEW(scope, uint8_t, dfa->state_count);
    for (uint32_t symbol = TKS_SYMBOL_WIDE; symbol < TKS_SYMBOL_COUNT; symbol++)
        if (symbol <= TKS_SYMBOL_WIDE_SPACE ||
            tks_is_code_point(tks_read_first((uint8_t)symbol, quoted)))
            tks_symbols_add(&run.symbols, symbol);
    run.firsts = run.symbols;
    run.length = settle_symbols(&s, word_state, &run.symbols);
    if (run.length < SHORTEST_RUN)
        return (tks_run){0};
    if (after_space)
        admit(&s, &run, state);
    else
        settle_firsts(&s, &run, state);
    run.anywhere = live_anywhere(&s);
    /* A code point that is cut short has the first symbol, but may become one of the second. */
    if (tks_symbols_has(run.anywhere, TKS_SYMBOL_WIDE_SPACE))
        tks_symbols_add(&run.anywhere, TKS_SYMBOL_WIDE);
    return run;
}
