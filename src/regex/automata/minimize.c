/* Finds which states of a table are dead, how far the others are from an end, and which are equal.
 *
 * Blocks of equal states start as the states at one distance from an end, which often leaves
 * nothing to split. A split keeps the old number for its largest part and looks again only at the
 * sources of the others, which bounds the work as in Hopcroft's algorithm. */
#include "regex/automata/table.h"

/* A stretch of `order`. The states from `stale` on may no longer belong with the rest. */
typedef struct stretch {
    uint32_t begin, stale, end;
} stretch;

typedef struct refiner {
    const tks_table *table;
    tks_state_facts facts;
    uint32_t *source_starts, *sources; /* the states with a step to each state, once each */
    uint32_t *live_targets;            /* their count, by state */
    uint32_t *place;                   /* of each state in `order`, which keeps a block together */
    stretch *blocks;
    uint32_t *pending; /* blocks with stale states */
    uint32_t pending_count;
    uint32_t *parts, *next_in_part, *moved; /* scratch of a split */
} refiner;

static uint32_t *new_state_array(const tks_table *table) {
    return TKS_NEW(table->scope, uint32_t, tks_table_state_count(table));
}

static void find_sources(refiner *self) {
    const tks_table *table = self->table;
    uint32_t count = tks_table_state_count(table);
    uint32_t width = table->alphabet.class_count;
    uint32_t *starts = self->source_starts = TKS_NEW(table->scope, uint32_t, count + 2);
    uint32_t *last_source = new_state_array(table);
    tks_words targets = {0}; /* of each state in turn, with a 0 after them */
    TKS_ROOM(table->scope, targets, 3 * count + width);
    for (uint32_t state = 1; state < count; state++) {
        const uint32_t *row = tks_table_row(table, state);
        TKS_ROOM(table->scope, targets, width + 1);
        last_source[0] = state;
        for (uint32_t i = 0; i < width; i++) {
            if (last_source[row[i]] != state) {
                last_source[row[i]] = state;
                targets.items[targets.count++] = row[i];
                starts[row[i] + 2]++;
            }
        }
        targets.items[targets.count++] = 0;
    }
    for (uint32_t state = 0; state < count; state++)
        starts[state + 2] += starts[state + 1];
    self->sources = tks_reserve(table->scope, starts[count + 1], sizeof(uint32_t));
    for (uint32_t state = 1, at = 0; state < count; state++, at++)
        for (; targets.items[at]; at++)
            self->sources[starts[targets.items[at] + 1]++] = state;
}

/* Counts each state's live targets on the way. */
static void measure_shortest(refiner *self) {
    const uint32_t *starts = self->source_starts;
    uint32_t *shortest = self->facts.shortest = new_state_array(self->table);
    uint32_t *order = self->facts.order = new_state_array(self->table);
    uint32_t *live_targets = self->live_targets = new_state_array(self->table);
    uint32_t count = 0;
    for (uint32_t state = 0; state < tks_table_state_count(self->table); state++) {
        shortest[state] = self->table->accepts.items[state] ? 0 : TKS_UNBOUNDED;
        if (!shortest[state])
            order[count++] = state;
    }
    for (uint32_t at = 0; at < count; at++) {
        for (uint32_t i = starts[order[at]]; i < starts[order[at] + 1]; i++) {
            uint32_t from = self->sources[i];
            if (!live_targets[from]++ && shortest[from]) {
                shortest[from] = shortest[order[at]] + 1;
                order[count++] = from;
            }
        }
    }
    self->facts.live_count = count;
}

/* Measures a state once all its live targets are measured. The queue is in rising order, so the
 * last of them is the farthest from an end. The states that are left reach a loop. */
static void measure_longest(refiner *self) {
    const uint32_t *starts = self->source_starts;
    const uint32_t *order = self->facts.order;
    uint32_t *longest = self->facts.longest = new_state_array(self->table);
    uint32_t *targets_left = self->live_targets;
    uint32_t *queue = self->moved;
    uint32_t count = 0;
    for (uint32_t at = 0; at < self->facts.live_count; at++) {
        if (targets_left[order[at]])
            longest[order[at]] = TKS_UNBOUNDED;
        else
            queue[count++] = order[at];
    }
    for (uint32_t at = 0; at < count; at++) {
        for (uint32_t i = starts[queue[at]]; i < starts[queue[at] + 1]; i++) {
            uint32_t from = self->sources[i];
            if (!--targets_left[from]) {
                longest[from] = longest[queue[at]] + 1;
                queue[count++] = from;
            }
        }
    }
}

static void put(refiner *self, uint32_t state, uint32_t place) {
    self->facts.order[place] = state;
    self->place[state] = place;
}

/* Blocks near the end are listed last and so split first, as they decide those further out. */
static void make_first_blocks(refiner *self) {
    tks_state_facts *facts = &self->facts;
    facts->block = new_state_array(self->table);
    facts->block_count = 1;
    for (uint32_t end = facts->live_count, begin = end; end; end = begin) {
        uint32_t distance = facts->shortest[facts->order[end - 1]];
        while (begin && facts->shortest[facts->order[begin - 1]] == distance) {
            uint32_t state = facts->order[--begin];
            facts->block[state] = facts->block_count;
            self->place[state] = begin;
        }
        if (end - begin > 1)
            self->pending[self->pending_count++] = facts->block_count;
        self->blocks[facts->block_count++] = (stretch){begin, begin, end};
    }
}

static uint32_t hash_steps(const refiner *self, uint32_t state) {
    const uint32_t *row = tks_table_row(self->table, state);
    uint64_t hash = 0;
    for (uint32_t i = 0; i < self->table->alphabet.class_count; i++)
        hash = hash * 33 + self->facts.block[row[i]];
    return (uint32_t)tks_hash_mix(hash, 0);
}

static bool step_alike(const refiner *self, uint32_t a, uint32_t b) {
    const uint32_t *row_a = tks_table_row(self->table, a);
    const uint32_t *row_b = tks_table_row(self->table, b);
    tks_spend(self->table->scope, self->table->alphabet.class_count / 4 + 1);
    for (uint32_t i = 0; i < self->table->alphabet.class_count; i++)
        if (self->facts.block[row_a[i]] != self->facts.block[row_b[i]])
            return false;
    return true;
}

/* Makes `parts` a hash table of lists, each of states that step alike. Returns its size. */
static uint32_t find_parts(refiner *self, const uint32_t *states, uint32_t count) {
    uint32_t mask = 1;
    while (mask < count + count / 2)
        mask = mask * 2 + 1;
    memset(self->parts, 0, ((size_t)mask + 1) * sizeof(uint32_t));
    tks_spend(self->table->scope, (uint64_t)count * (self->table->alphabet.class_count / 2 + 4));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = count > 2 ? hash_steps(self, states[i]) & mask : 0;
        while (self->parts[at] && !step_alike(self, self->parts[at], states[i]))
            at = (at + 1) & mask;
        self->next_in_part[states[i]] = self->parts[at];
        self->parts[at] = states[i];
    }
    return mask + 1;
}

static void mark_stale(refiner *self, uint32_t state) {
    stretch *block = &self->blocks[self->facts.block[state]];
    tks_spend(self->table->scope, 1);
    if (self->place[state] >= block->stale || block->end - block->begin == 1)
        return;
    if (block->stale == block->end)
        self->pending[self->pending_count++] = self->facts.block[state];
    put(self, self->facts.order[--block->stale], self->place[state]);
    put(self, state, block->stale);
}

/* A stale state steps to a block that is newer than any that the fresh ones step to, so the fresh
 * ones are a part of their own. */
static void split(refiner *self, uint32_t number) {
    const uint32_t *starts = self->source_starts;
    stretch block = self->blocks[number];
    uint32_t size = find_parts(self, self->facts.order + block.stale, block.end - block.stale);
    stretch largest = {block.begin, block.stale, block.stale};
    uint32_t moved_count = 0;
    for (uint32_t slot = 0, end = block.stale; slot < size; slot++) {
        uint32_t begin = end;
        for (uint32_t state = self->parts[slot]; state; state = self->next_in_part[state])
            put(self, state, end++);
        stretch part = {begin, end, end};
        if (end - begin > largest.end - largest.begin) {
            part = largest;
            largest = (stretch){begin, end, end};
        }
        for (uint32_t at = part.begin; at < part.end; at++) {
            self->moved[moved_count++] = self->facts.order[at];
            self->facts.block[self->facts.order[at]] = self->facts.block_count;
        }
        if (part.begin < part.end)
            self->blocks[self->facts.block_count++] = part;
    }
    self->blocks[number] = largest;
    for (uint32_t at = 0; at < moved_count; at++)
        for (uint32_t i = starts[self->moved[at]]; i < starts[self->moved[at] + 1]; i++)
            mark_stale(self, self->sources[i]);
}

tks_state_facts tks_table_distances(const tks_table *table) {
    refiner self = {.table = table};
    find_sources(&self);
    measure_shortest(&self);
    return self.facts;
}

tks_state_facts tks_table_analyze(const tks_table *table) {
    size_t count = tks_table_state_count(table);
    refiner self = {.table = table,
                    .place = new_state_array(table),
                    .blocks = tks_reserve(table->scope, count, sizeof(stretch)),
                    .pending = new_state_array(table),
                    .parts = tks_reserve(table->scope, 3 * count + 2, sizeof(uint32_t)),
                    .next_in_part = new_state_array(table),
                    .moved = new_state_array(table)};
    find_sources(&self);
    measure_shortest(&self);
    measure_longest(&self);
    make_first_blocks(&self);
    while (self.pending_count)
        split(&self, self.pending[--self.pending_count]);
    return self.facts;
}
