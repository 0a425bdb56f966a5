/* The parser's cells in a heap. Equal cells are shared, so equal contexts have equal offsets.
 *
 * An *item* is a state and the *call* that it works for. A call is a cell with its goal and the
 * items that go on when the goal ends. A *continuation* is a cell with the items that go on when a
 * terminal ends. Both are: header, the items' calls, the items' states, the symbol, the cost.
 *
 * A call with no items is a *hole*: it stands for any call of its goal. */
#ifndef TKS_MATCH_PARSER_CELLS_H
#define TKS_MATCH_PARSER_CELLS_H

#include "base/error.h"
#include "match/parser/cell_table.h"
#include "match/parser/rule_costs.h"

/* The symbols of cells that are no calls. */
enum { TKS_CELL_COUNTER = TKS_MAX_RULES + 1, TKS_CELL_CONTINUATION };

/* A symbol's word has the cell's height above these bits. */
enum { TKS_SYMBOL_BITS = 24, TKS_MOST_HEIGHT = 255 };

/* At a counted state, an item's call may be one of these, which says how many more copies must and
 * may come. Without one, the state's own numbers hold. Counts that overlap share a counter. */
typedef struct tks_counter {
    uint32_t header, call;
    uint32_t need, room;
    uint32_t open; /* `room` was cut short, so what follows its last copy is unknown */
    uint32_t symbol, cost;
} tks_counter;

static inline uint32_t tks_cell_symbol(const uint32_t *cell) {
    return cell[tks_cell_size(cell[0]) - 2] & ((1U << TKS_SYMBOL_BITS) - 1);
}

/* The most calls below a continuation or a call, as far as TKS_MOST_HEIGHT. */
static inline uint32_t tks_cell_height(const uint32_t *cell) {
    return cell[tks_cell_size(cell[0]) - 2] >> TKS_SYMBOL_BITS;
}

/* The tokens that surely finish the text after a continuation or a call. 0 without a budget. */
static inline uint32_t tks_cell_cost(const uint32_t *cell) {
    return cell[tks_cell_size(cell[0]) - 1];
}

static inline bool tks_cell_is_hole(const uint32_t *cell) {
    return !tks_cell_links(cell[0]);
}

/* An item's counter, or its state's own counts if the item has none. */
static inline tks_counter tks_counter_of(const tks_cfg_state *state, const uint32_t *words,
                                         uint32_t call) {
    if (state->room && call && tks_cell_symbol(words + call) == TKS_CELL_COUNTER)
        return *(const tks_counter *)(words + call);
    return (tks_counter){.call = call, .need = state->need, .room = state->room};
}

/* In a loop of parametric rules, a counter's `need` and `room` hold how the item's parameter
 * differs from its state's. */
static inline uint64_t tks_counter_value(const tks_loop_state *state, tks_counter counter) {
    return state->value ^ (counter.need | (uint64_t)(counter.room ^ TKS_LOOP_ROOM) << 32);
}

/* For a state that is no entry of its loop, and so has the value 0. */
static inline tks_counter tks_counter_with_value(uint32_t call, uint64_t value) {
    return (tks_counter){
        .call = call, .need = (uint32_t)value, .room = (uint32_t)(value >> 32) ^ TKS_LOOP_ROOM};
}

/* The state is in the high half. */
typedef uint64_t tks_item;

static inline tks_item tks_item_of(uint32_t state, uint32_t call) {
    return (uint64_t)state << 32 | call;
}

static inline uint32_t tks_item_state(tks_item item) {
    return (uint32_t)(item >> 32);
}

static inline uint32_t tks_item_call(tks_item item) {
    return (uint32_t)item;
}

/* A growing list of items, or of other numbers. */
typedef struct tks_item_list {
    tks_item *items;
    uint32_t count, capacity;
} tks_item_list;

enum { TKS_MOST_CELL_ITEMS = (TKS_CELL_MAX_WORDS - 3) / 2 };

/* A writer of cells. A call that would make one gives 0 if the heap is full, or after a fault. The
 * faults are memory and named limits, and stay until tks_cells_check. */
typedef struct tks_cells {
    tks_cfg cfg;
    const tks_rule_costs *costs; /* NULL without a token budget */
    tks_heap *heap;
    tks_status status;
    uint32_t steps, max_steps;        /* items tried since the last check */
    uint32_t union_steps, other_work; /* since then, which max_steps does not limit */
    uint32_t union_depth;             /* of unions inside one another */
    uint32_t counts_met, most_counts; /* pairs of different counts in unions */
    tks_item_list stack;              /* for the cells in the making */
    tks_cell_table table;
    tks_way_finder ways;
} tks_cells;

/* Reports any fault since the last check, and adds the work since then to *work. */
tks_status tks_cells_check(tks_cells *cells, uint64_t *work, tks_error *error);

static inline bool tks_cells_step(tks_cells *cells) {
    if (++cells->steps <= cells->max_steps)
        return true;
    cells->status = TKS_ERROR_LIMIT;
    return false;
}

/* Makes room for at least two more. */
bool tks_cells_grow(tks_cells *cells, tks_item_list *list);

static inline void tks_cells_append(tks_cells *cells, tks_item_list *list, tks_item item) {
    if (list->count < list->capacity || tks_cells_grow(cells, list))
        list->items[list->count++] = item;
}

static inline void tks_cells_push(tks_cells *cells, uint32_t state, uint32_t call) {
    tks_cells_append(cells, &cells->stack, tks_item_of(state, call));
}

/* The continuation or call of the items from `first` up, which it pops. */
uint32_t tks_cells_write(tks_cells *cells, uint32_t first, uint32_t symbol);

/* The continuation that stands for both. */
uint32_t tks_cells_unite(tks_cells *cells, uint32_t a, uint32_t b);

/* Whether the item of `state` with the call `wide` subsumes that with `narrow`. False if unsure. */
bool tks_cells_covers(tks_cells *cells, uint32_t state, uint32_t wide, uint32_t narrow);

/* tks_cost_out_of_loop, for the cells' own tables. */
uint64_t tks_cells_way_out(tks_cells *cells, uint32_t state, uint64_t value);

uint32_t tks_cells_hole(tks_cells *cells, uint32_t goal, uint32_t cost);

/* The call for an item at `state` with this counter. */
uint32_t tks_cells_counter(tks_cells *cells, uint32_t state, tks_counter counter);

#endif
