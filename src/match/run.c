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
    uint8_t probe; /* a common letter, which the run must keep */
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

/* Follows the run's symbols breadth first until one is refused. Then it either settles the run's
 * length, or gives up some symbols and returns false. */
static bool explore(search *s, uint32_t start, tks_run *run) {
    while (s->count)
        s->queued[s->queue[--s->count].state] = false;
    queue_successors(s, run->symbols, start, 0);
    for (uint32_t head = 0; head < s->count; head++) {
        visit at = s->queue[head];
        tks_symbols dead = dead_symbols(s, at.state);
        run->length = at.depth;
        if (s->count > MOST_STATES)
            return true;
        if (overlap(dead, run->symbols)) {
            bool stops_probe = tks_symbols_has(dead, s->probe);
            if (stops_probe &&
                (at.depth >= LONG_ENOUGH_RUN || tks_symbols_has(s->touched[at.group], s->probe)))
                return true;
            remove_all(&run->symbols, stops_probe ? s->touched[at.group] : dead);
            return false;
        }
        queue_successors(s, run->symbols, at.state, at.depth);
    }
    run->length = TKS_UNBOUNDED;
    return true;
}

/* A common letter that the state takes, or 0 if it takes too few letters. */
static uint8_t choose_probe(const tks_dfa *dfa, uint32_t state) {
    static const char letters[] = "etaoinsrhldcumfpgwybvkxjqzETAOINSRHLDCUMFPGWYBVKXJQZ";
    uint8_t probe = 0;
    uint32_t live = 0;
    for (const char *letter = letters; *letter; letter++)
        if (tks_dfa_next(dfa, state, (uint8_t)*letter) && !live++)
            probe = (uint8_t)*letter;
    return live >= FEWEST_LETTERS ? probe : 0;
}

tks_run tks_run_find(tks_scope *scope, const tks_dfa *dfa, uint32_t state, bool quoted) {
    search s = {.dfa = dfa, .probe = choose_probe(dfa, state)};
    tks_run run = {.symbols = {{~(uint64_t)0, ~(uint64_t)0}}, .least_longest = TKS_UNBOUNDED};
    if (!s.probe)
        return run;
    s.touched = symbols_by_class(scope, dfa);
    s.queue = tks_reserve(scope, (size_t)MOST_STATES + dfa->class_count, sizeof *s.queue);
    s.queued = TKS_NEW(scope, uint8_t, dfa->state_count);

    tks_symbols barred = {0};
    for (uint32_t byte = 0; byte < 0x80; byte++)
        if (!tks_is_code_point(tks_read_first((uint8_t)byte, quoted)) || !byte)
            tks_symbols_add(&barred, tks_symbol_of(byte));
    /* A refused first code point is put right by its first byte, which only tells ASCII apart. */
    for (uint32_t symbol = TKS_SYMBOL_WIDE; symbol <= TKS_SYMBOL_WIDE_SPACE; symbol++)
        if (tks_symbols_has(dead_symbols(&s, state), symbol))
            tks_symbols_add(&barred, symbol);
    remove_all(&run.symbols, barred);
    while (!explore(&s, state, &run)) {
    }
    if (run.length < SHORTEST_RUN)
        run.length = 0;
    run.anywhere = live_anywhere(&s);
    /* A code point that is cut short has the first symbol, but may become one of the second. */
    if (tks_symbols_has(run.anywhere, TKS_SYMBOL_WIDE_SPACE))
        tks_symbols_add(&run.anywhere, TKS_SYMBOL_WIDE);
    for (uint32_t i = 0; i < s.count; i++) {
        uint32_t shortest = tks_dfa_shortest(dfa, s.queue[i].state);
        uint32_t longest = tks_dfa_longest(dfa, s.queue[i].state);
        run.most_shortest = shortest > run.most_shortest ? shortest : run.most_shortest;
        run.least_longest = longest < run.least_longest ? longest : run.least_longest;
    }
    return run;
}
