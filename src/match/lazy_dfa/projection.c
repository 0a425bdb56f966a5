#include "match/lazy_dfa/projection.h"

#define ALL UINT32_MAX

/* What each level keeps: layers of cells, copies of a repeat, and code points of a lexeme. */
static const struct level {
    uint32_t layers, copies, length;
} levels[TKS_LAST_LEVEL + 1] = {{1, 1, 16},     {3, 16, 32},    {6, 32, 64},    {12, 64, 128},
                                {24, 128, 256}, {48, 256, 512}, {ALL, ALL, ALL}};

typedef struct projected {
    uint32_t cell;
    tks_omission omitted;
} projected;

enum { SPARE_LAYERS = 3 };

/* Projected cells are remembered from mask to mask, until there are this many. So their table
 * does not grow, and a warm mask allocates nothing. */
enum { MOST_REMEMBERED = TKS_FLAT_MAP_FIRST_RECORDS / 2 };

typedef struct cell_key {
    uint32_t words[5];
} cell_key;

static cell_key key_of(const tks_projection *projection, uint32_t cell, uint32_t layers) {
    return (cell_key){{(uint32_t)(projection->heap_serial >> 32), (uint32_t)projection->heap_serial,
                       projection->level << 1 | projection->keeps_costs, cell, layers}};
}

static const projected *find(const tks_lazy *lazy, const tks_projection *projection, uint32_t cell,
                             uint32_t layers) {
    static const projected root = {0};
    if (!cell)
        return &root;
    cell_key key = key_of(projection, cell, layers);
    uint32_t offset = tks_flat_map_find(&lazy->projections, key.words, TKS_WORDS_OF(key));
    return offset ? (const projected *)(lazy->projections.words + offset) : NULL;
}

static void add_omission(tks_omission *sum, uint32_t any, uint64_t cost) {
    sum->any |= any;
    sum->cost = cost > sum->cost ? tks_saturate(cost) : sum->cost;
}

static uint32_t layers_below(uint32_t layers) {
    return layers - (layers != ALL);
}

/* The state and counter of a cell's item. */
static tks_counter item_at(const tks_lazy *lazy, const uint32_t *heap, uint32_t cell,
                           uint32_t index, uint32_t *state) {
    *state = heap[cell + 1 + tks_cell_links(heap[cell]) + index];
    return tks_counter_of(&lazy->cfg.states[*state], heap, heap[cell + 1 + index]);
}

/* Returns the cost of the needed copies that it left out. */
static uint64_t cut_count(const tks_lazy *lazy, const tks_projection *projection, uint32_t state,
                          tks_counter *counter) {
    uint32_t most = levels[projection->level].copies;
    uint32_t need = counter->need;
    if (counter->room <= most || lazy->cfg.states[state].loop ||
        (need <= most ? counter->room == TKS_UNBOUNDED : projection->keeps_costs))
        return 0;
    *counter = (tks_counter){
        .call = counter->call, .need = need > most ? most + 1 : need, .room = most, .open = true};
    return lazy->costs ? (uint64_t)(need - counter->need) * lazy->cells->costs->copy[state] : 0;
}

/* The calls that the cell links to have been projected. */
static projected copy_cell(tks_lazy *lazy, const tks_projection *projection, uint32_t cell,
                           uint32_t layers) {
    const uint32_t *words = projection->heap->words + cell;
    projected made = {0};
    if (!layers || tks_cell_is_hole(words)) {
        made.omitted = (tks_omission){true, projection->keeps_costs ? 0 : tks_cell_cost(words)};
        made.cell = tks_cells_hole(lazy->cells, tks_cell_symbol(words),
                                   tks_cell_cost(words) - made.omitted.cost);
        return made;
    }
    for (uint32_t i = 0, state; i < tks_cell_links(words[0]); i++) {
        tks_counter counter = item_at(lazy, projection->heap->words, cell, i, &state);
        const projected *call = find(lazy, projection, counter.call, layers_below(layers));
        uint64_t cost = cut_count(lazy, projection, state, &counter);
        add_omission(&made.omitted, call->omitted.any | counter.open, cost + call->omitted.cost);
        counter.call = call->cell;
        tks_cells_push(lazy->cells, state, tks_cells_counter(lazy->cells, state, counter));
    }
    made.cell = tks_cells_write(lazy->cells, 0, tks_cell_symbol(words));
    return made;
}

static void push_cell(tks_lazy *lazy, uint32_t cell, uint32_t layers) {
    uint32_t *pair = tks_lazy_word_room(lazy, 2);
    pair[0] = cell;
    pair[1] = layers;
    lazy->word_count += 2;
}

/* A stack can be of any depth, so cells wait on the scratch words for those that they link to. */
static projected project_continuation(tks_lazy *lazy, const tks_projection *projection,
                                      uint32_t continuation, uint32_t most_layers) {
    const projected *known = find(lazy, projection, continuation, most_layers);
    if (known)
        return *known;
    if (lazy->projections.count > MOST_REMEMBERED)
        tks_flat_map_clear(&lazy->projections);
    uint32_t base = lazy->word_count;
    projected made = {0};
    push_cell(lazy, continuation, most_layers);
    while (lazy->word_count > base) {
        uint32_t top = lazy->word_count;
        uint32_t cell = lazy->words[top - 2];
        uint32_t layers = lazy->words[top - 1];
        uint32_t links = layers ? tks_cell_links(projection->heap->words[cell]) : 0;
        if (find(lazy, projection, cell, layers)) {
            lazy->word_count -= 2;
            continue;
        }
        lazy->work += (uint64_t)8 * links;
        for (uint32_t i = 0, state; i < links; i++) {
            uint32_t call = item_at(lazy, projection->heap->words, cell, i, &state).call;
            if (!find(lazy, projection, call, layers_below(layers)))
                push_cell(lazy, call, layers_below(layers));
        }
        if (lazy->word_count > top)
            continue;
        do
            made = copy_cell(lazy, projection, cell, layers);
        while (tks_lazy_parse_again(lazy));
        cell_key key = key_of(projection, cell, layers);
        uint32_t offset = tks_lazy_add(lazy, &lazy->projections, key.words, TKS_WORDS_OF(key),
                                       TKS_WORDS_OF(made));
        memcpy(lazy->projections.words + offset, &made, sizeof made);
        lazy->word_count -= 2;
    }
    return made;
}

/* A length that is far from its next bound becomes one that is `most` code points from it. */
static void cut_length(const tks_lazy *lazy, uint32_t most, tks_config *config) {
    const tks_lexeme_record *lexeme = tks_lazy_lexeme(lazy, config->record);
    const tks_dfa *dfa = tks_lazy_automaton(lazy, config->record);
    uint64_t room = (uint64_t)most + tks_dfa_shortest(dfa, config->state);
    if (config->length >= lexeme->min_length) {
        if (lexeme->max_length != TKS_UNBOUNDED && lexeme->max_length - config->length > room) {
            config->length = lexeme->max_length - (uint32_t)room;
            config->tag = TKS_LENGTH_FAR_FROM_MAX;
        }
    } else if (lexeme->min_length - config->length > room && (dfa->flags & TKS_DFA_ENDLESS) &&
               !lazy->costs) {
        config->length = lexeme->min_length - (uint32_t)room;
        config->tag = TKS_LENGTH_FAR_FROM_MIN;
    }
}

tks_config tks_project(tks_lazy *lazy, tks_projection *projection, tks_config config) {
    projected continuation = project_continuation(lazy, projection, config.continuation,
                                                  levels[projection->level].layers);
    config.continuation = continuation.cell;
    config.tag = config.tokens = 0;
    if (config.record)
        cut_length(lazy, levels[projection->level].length, &config);
    add_omission(&projection->omitted, continuation.omitted.any | (config.tag != 0),
                 continuation.omitted.cost);
    return config;
}

uint32_t tks_cut_continuation(tks_lazy *lazy, uint32_t continuation, uint32_t level) {
    uint32_t layers = levels[level].layers;
    if (layers == ALL || tks_cell_height(lazy->heap.words + continuation) <= layers + SPARE_LAYERS)
        return continuation;
    tks_projection own = {.heap = &lazy->heap, .level = level, .keeps_costs = lazy->costs};
    return project_continuation(lazy, &own, continuation, layers + 1).cell;
}
