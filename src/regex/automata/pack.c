/* Packing a table into a DFA's one canonical block: states in the order that a breadth-first walk
 * meets them, and no two classes alike. */
#include "regex/automata/table.h"

typedef struct packer {
    const tks_table *table;
    tks_state_facts facts;
    uint32_t *numbers;   /* by block: its state in the result */
    uint32_t *originals; /* by state of the result: one state of the table */
    uint32_t *new_class; /* by class of the table */
    uint32_t *old_class; /* by class of the result: its first in the table */
    uint32_t class_count;
} packer;

/* Numbers the blocks, and sums a hash of each class's column on the way. From here on, `block`
 * holds each state's number in the result. */
static void number_states(packer *self, uint64_t *column_hashes) {
    const tks_table *table = self->table;
    uint32_t *block = self->facts.block;
    uint32_t count = 1;
    if (block[1]) {
        self->numbers[block[1]] = count;
        self->originals[count++] = 1;
    }
    for (uint32_t state = 1; state < count; state++) {
        const uint32_t *row = tks_table_row(table, self->originals[state]);
        uint64_t weight = tks_hash_mix(state, 0) * 0xD6E8FEB86659FD93U | 1;
        for (uint32_t i = 0; i < table->alphabet.class_count; i++) {
            uint32_t target = block[row[i]];
            column_hashes[i] += weight * target;
            if (!self->numbers[target] && target) {
                self->numbers[target] = count;
                self->originals[count++] = row[i];
            }
        }
    }
    for (uint32_t state = 0; state < tks_table_state_count(table); state++)
        block[state] = self->numbers[block[state]];
}

static bool columns_equal(const packer *self, uint32_t a, uint32_t b) {
    for (uint32_t state = 1; state < self->facts.block_count; state++) {
        const uint32_t *row = tks_table_row(self->table, self->originals[state]);
        if (self->facts.block[row[a]] != self->facts.block[row[b]])
            return false;
    }
    return true;
}

static void merge_classes(packer *self, const uint64_t *hashes) {
    uint32_t width = self->table->alphabet.class_count;
    uint32_t mask = 7;
    while (mask < 2 * width)
        mask = mask * 2 + 1;
    uint32_t *slots = TKS_NEW(self->table->scope, uint32_t, mask + 1); /* a class plus one */
    for (uint32_t i = 0; i < width; i++) {
        uint32_t at = (uint32_t)tks_hash_mix(hashes[i], 0) & mask;
        while (slots[at] &&
               !(hashes[slots[at] - 1] == hashes[i] && columns_equal(self, slots[at] - 1, i)))
            at = (at + 1) & mask;
        if (!slots[at]) {
            slots[at] = i + 1;
            self->new_class[i] = self->class_count;
            self->old_class[self->class_count++] = i;
        }
        self->new_class[i] = self->new_class[slots[at] - 1];
    }
}

/* Fills in the header's map of ASCII and its count of ranges, and writes out the ranges. */
static void map_code_points(const packer *self, tks_dfa *header, uint32_t *firsts,
                            uint32_t *classes) {
    const tks_dfa_alphabet *alphabet = &self->table->alphabet;
    uint32_t count = 0;
    for (uint32_t code_point = 0; code_point < 0x80; code_point++)
        header->ascii_class[code_point] =
            (uint8_t)self->new_class[alphabet->ascii_class[code_point]];
    for (uint32_t i = 0, last = TKS_UNBOUNDED; i < alphabet->range_count; i++) {
        uint32_t class_id = self->new_class[alphabet->range_class[i]];
        firsts[count] = alphabet->range_first[i];
        classes[count] = class_id;
        count += class_id != last;
        last = class_id;
    }
    header->range_count = count;
}

/* Whether the state's lengths have no gap, given that those of its targets have none. If that
 * holds for every state then it holds outright, by induction on the length. */
static bool covers_lengths(tks_scope *scope, const tks_dfa *dfa, uint32_t state) {
    const uint32_t *row = tks_dfa_row(dfa, state);
    uint32_t covered = tks_dfa_shortest(dfa, state);
    while (covered < tks_dfa_longest(dfa, state)) {
        uint32_t before = covered;
        tks_spend(scope, dfa->class_count / 2);
        for (uint32_t i = 0; i < dfa->class_count; i++) {
            uint32_t longest = tks_dfa_longest(dfa, row[i]);
            if (tks_dfa_shortest(dfa, row[i]) > covered || longest < covered)
                continue;
            if (longest == TKS_UNBOUNDED)
                return true;
            covered = longest + 1;
        }
        if (covered == before)
            return false;
    }
    return true;
}

static uint32_t find_flags(tks_scope *scope, const tks_dfa *dfa) {
    bool gapless = true;
    bool endless = dfa->start != 0;
    for (uint32_t state = 1; state < dfa->state_count; state++) {
        gapless = gapless && covers_lengths(scope, dfa, state);
        endless = endless && tks_dfa_longest(dfa, state) == TKS_UNBOUNDED;
    }
    return (gapless ? TKS_DFA_GAPLESS : 0U) | (endless ? TKS_DFA_ENDLESS : 0U);
}

static tks_dfa *pack(const packer *self) {
    tks_scope *scope = self->table->scope;
    uint32_t count = self->facts.block_count;
    uint32_t width = self->class_count;
    tks_dfa header = {.start = count > 1, .state_count = count, .class_count = width};
    size_t most_ranges = self->table->alphabet.range_count;
    uint32_t *ranges = tks_reserve(scope, 2 * most_ranges, sizeof(uint32_t));
    map_code_points(self, &header, ranges, ranges + most_ranges);
    size_t range_bytes = header.range_count * sizeof(uint32_t);
    size_t bytes = sizeof header + (size_t)count * (width + 2) * sizeof(uint32_t) + 2 * range_bytes;
    tks_check_memory(scope, bytes <= UINT32_MAX);
    header.size = (uint32_t)bytes;
    tks_dfa *dfa = tks_reserve(scope, bytes, 1);
    *dfa = header;
    uint32_t *next = (uint32_t *)(dfa + 1);
    uint32_t *lengths = next + (size_t)count * width;
    for (uint32_t state = 0; state < count; state++, next += width) {
        uint32_t original = self->originals[state];
        const uint32_t *row = tks_table_row(self->table, original);
        for (uint32_t i = 0; i < width; i++)
            next[i] = self->facts.block[row[self->old_class[i]]];
        lengths[state] = self->facts.shortest[original];
        lengths[count + state] = self->facts.longest[original];
    }
    uint32_t *firsts = lengths + (size_t)2 * count;
    memcpy(firsts, ranges, range_bytes);
    memcpy(firsts + header.range_count, ranges + most_ranges, range_bytes);
    return dfa;
}

const tks_dfa *tks_table_finish(const tks_table *table) {
    uint32_t width = table->alphabet.class_count;
    packer self = {.table = table, .facts = tks_table_analyze(table)};
    self.numbers = TKS_NEW(table->scope, uint32_t, 2 * ((size_t)self.facts.block_count + width));
    self.originals = self.numbers + self.facts.block_count;
    self.new_class = self.originals + self.facts.block_count;
    self.old_class = self.new_class + width;
    uint64_t *column_hashes = TKS_NEW(table->scope, uint64_t, width);
    number_states(&self, column_hashes);
    merge_classes(&self, column_hashes);
    tks_dfa *dfa = pack(&self);
    dfa->flags = find_flags(table->scope, dfa);
    return dfa;
}
