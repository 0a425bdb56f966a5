#include "match/parser/cells.h"

#include "base/memory.h"
#include "base/order.h"

enum {
    FIRST_CAPACITY = 64,
    NEIGHBOURS = 2,
    DEEPEST_UNION = 128,
    WORK_PER_UNION_STEP = 2,
    LOOP_WORK_PER_STEP = 2,
    MOST_UNION_STEPS = 1 << 17, /* between checks */
    /* Counts multiply from one level of a union to the next, so those with counts end sooner. */
    COUNTS_PER_UNION = 16,
    MOST_COUNTS = 512 /* between checks */
};

bool tks_cells_grow(tks_cells *cells, tks_item_list *list) {
    if (tks_grow_array(&list->items, &list->capacity, list->count + (size_t)FIRST_CAPACITY,
                       sizeof *list->items))
        return true;
    cells->status = TKS_ERROR_MEMORY;
    return false;
}

static const uint32_t *words_of(const tks_cells *cells, uint32_t cell) {
    return cells->heap->words + cell;
}

static tks_counter counter_of(const tks_cells *cells, tks_item item) {
    return tks_counter_of(&cells->cfg.states[tks_item_state(item)], cells->heap->words,
                          tks_item_call(item));
}

uint32_t tks_cells_counter(tks_cells *cells, uint32_t state, tks_counter counter) {
    const tks_cfg_state *counted = &cells->cfg.states[state];
    if (counter.need == counted->need && counter.room == counted->room && !counter.open)
        return counter.call;
    uint32_t cell = tks_heap_cell(cells->heap, sizeof counter / 4, 1);
    if (!cell)
        return 0;
    counter.header = *words_of(cells, cell);
    counter.symbol = TKS_CELL_COUNTER;
    counter.cost = 0;
    *(tks_counter *)(cells->heap->words + cell) = counter;
    return tks_cell_table_share(&cells->table, cells->heap, cell);
}

uint32_t tks_cells_hole(tks_cells *cells, uint32_t goal, uint32_t cost) {
    uint32_t cell = tks_heap_cell(cells->heap, 3, 0);
    if (!cell)
        return 0;
    cells->heap->words[cell + 1] = goal;
    cells->heap->words[cell + 2] = cost;
    return tks_cell_table_share(&cells->table, cells->heap, cell);
}

uint64_t tks_cells_way_out(tks_cells *cells, uint32_t state, uint64_t value) {
    if (!cells->ways.known ||
        cells->ways.state_costs != (cells->costs ? cells->costs->to_end : NULL)) {
        tks_free(cells->ways.known);
        cells->ways.known = tks_calloc(TKS_KNOWN_WAYS, sizeof *cells->ways.known);
    }
    if (!cells->ways.known) {
        cells->status = TKS_ERROR_MEMORY;
        return TKS_NO_WAY_OUT;
    }
    uint64_t cost = tks_cost_out_of_loop(&cells->cfg, cells->costs, &cells->ways, state, value);
    if (cells->ways.work > TKS_MOST_LOOP_WORK)
        cells->status = TKS_ERROR_LIMIT;
    return cost;
}

/* ---- Unions ---- */

/* A union can be far larger than its parts, so one that takes long is given up. */
static bool gives_up(const tks_cells *cells) {
    return cells->status || cells->heap->full ||
           (cells->union_depth &&
            (cells->union_depth > DEEPEST_UNION || cells->union_steps > MOST_UNION_STEPS ||
             cells->counts_met > cells->most_counts));
}

static void push_items_of(tks_cells *cells, uint32_t cell) {
    const uint32_t *words = words_of(cells, cell);
    uint32_t count = tks_cell_links(*words++);
    for (uint32_t i = 0; i < count; i++)
        tks_cells_push(cells, words[count + i], words[i]);
    cells->union_steps += count;
}

uint32_t tks_cells_unite(tks_cells *cells, uint32_t a, uint32_t b) {
    if (a == b || !a || !b)
        return a == b ? a : 0;
    uint32_t first = cells->stack.count;
    push_items_of(cells, a);
    push_items_of(cells, b);
    return tks_cells_write(cells, first, tks_cell_symbol(words_of(cells, a)));
}

/* The call that stands for two different ones, or 0 if there is none to be had. */
static uint32_t unite_calls(tks_cells *cells, uint32_t a, uint32_t b) {
    tks_known_union made = {a < b ? a : b, a < b ? b : a, 0};
    const uint32_t *older = words_of(cells, made.older);
    const uint32_t *newer = words_of(cells, made.newer);
    if (!made.older || tks_cell_symbol(older) != tks_cell_symbol(newer) ||
        tks_cell_is_hole(older) != tks_cell_is_hole(newer))
        return 0;
    if (tks_cell_is_hole(older))
        return tks_cell_cost(older) < tks_cell_cost(newer) ? made.older : made.newer;
    const tks_known_union *known = tks_cell_table_union(&cells->table, made.older, made.newer);
    if (known)
        return known->both;
    if (!cells->union_depth++)
        cells->most_counts =
            cells->counts_met + (cells->counts_met < MOST_COUNTS ? COUNTS_PER_UNION : 0);
    if (tks_cell_links(*older) + tks_cell_links(*newer) <= TKS_MOST_CELL_ITEMS && !gives_up(cells))
        made.both = tks_cells_unite(cells, a, b);
    cells->union_depth--;
    if (made.both || (!cells->union_depth && !gives_up(cells)))
        tks_cell_table_add_union(&cells->table, made);
    return made.both;
}

static bool counts_cover(const tks_counter *wide, const tks_counter *narrow) {
    return wide->need <= narrow->need && wide->room >= narrow->room && wide->open == narrow->open;
}

/* In a loop of parametric rules a counter holds the parameter, so only equal ones can be joined. */
static bool have_different_parameters(const tks_cells *cells, uint32_t state, const tks_counter *a,
                                      const tks_counter *b) {
    return cells->cfg.states[state].loop && (a->need != b->need || a->room != b->room);
}

/* Makes `a` stand for `b` too, if one counter and one call can. */
static bool join(tks_cells *cells, tks_counter *a, const tks_counter *b) {
    if (a->call == b->call && a->need == b->need && a->room == b->room && a->open == b->open)
        return true;
    if (a->call == b->call) {
        if (a->need > (uint64_t)b->room + 1 || b->need > (uint64_t)a->room + 1)
            return false;
        a->need = a->need < b->need ? a->need : b->need;
        a->room = a->room > b->room ? a->room : b->room;
        a->open = (a->open || b->open) && a->room != TKS_UNBOUNDED;
        return true;
    }
    bool wider = counts_cover(a, b);
    bool narrower = counts_cover(b, a);
    cells->counts_met += cells->union_depth && !(wider && narrower);
    uint32_t both = wider || narrower ? unite_calls(cells, a->call, b->call) : 0;
    if (!both || (wider != narrower && both != (wider ? a : b)->call))
        return false;
    *a = wider ? *a : *b;
    a->call = both;
    return true;
}

bool tks_cells_covers(tks_cells *cells, uint32_t state, uint32_t wide, uint32_t narrow) {
    tks_counter a = counter_of(cells, tks_item_of(state, wide));
    tks_counter b = counter_of(cells, tks_item_of(state, narrow));
    return counts_cover(&a, &b) && !have_different_parameters(cells, state, &a, &b) &&
           (a.call == b.call || (a.call && unite_calls(cells, a.call, b.call) == a.call));
}

/* ---- Writing a cell ---- */

static void sort_items(tks_item *items, uint32_t count) {
    tks_sort(items, 1, count, sizeof *items, tks_compare_u64);
}

/* Orders the items of a counted state by the calls behind their counters. */
static void sort_by_call(const tks_cells *cells, tks_item *items, uint32_t count) {
    uint32_t state = tks_item_state(*items);
    for (uint32_t i = 0; i < count; i++)
        items[i] = tks_item_of(counter_of(cells, items[i]).call, tks_item_call(items[i]));
    sort_items(items, count);
    for (uint32_t i = 0; i < count; i++)
        items[i] = tks_item_of(state, tks_item_call(items[i]));
}

/* Joins the sorted items of one state, and returns where those that are left begin. A newer call is
 * the likelier to cover others, so each item is tried with the newest few and its neighbours. */
static uint32_t join_items(tks_cells *cells, uint32_t first, uint32_t end) {
    uint32_t state = tks_item_state(cells->stack.items[first]);
    uint32_t kept = end - 1;
    if (cells->cfg.states[state].room)
        sort_by_call(cells, cells->stack.items + first, end - first);
    for (uint32_t i = kept; i-- > first && !gives_up(cells);) {
        tks_counter own = counter_of(cells, cells->stack.items[i]);
        uint32_t at = kept;
        for (; at < end; at++, cells->union_steps++) {
            at = at == kept + NEIGHBOURS && at + NEIGHBOURS < end ? end - NEIGHBOURS : at;
            tks_counter other = counter_of(cells, cells->stack.items[at]);
            if (!have_different_parameters(cells, state, &other, &own) &&
                join(cells, &other, &own)) {
                cells->stack.items[at] = tks_item_of(state, tks_cells_counter(cells, state, other));
                break;
            }
        }
        if (at == end)
            cells->stack.items[--kept] = cells->stack.items[i];
    }
    sort_items(cells->stack.items + kept, end - kept);
    return kept;
}

/* Sorts the items from `first` up, and joins those of a state where it can. An ambiguous text then
 * has few items, however many ways there are to read it. */
static void normalize_items(tks_cells *cells, uint32_t first) {
    uint32_t kept = first;
    sort_items(cells->stack.items + first, cells->stack.count - first);
    for (uint32_t end = first; first < cells->stack.count; first = end) {
        while (end < cells->stack.count &&
               tks_item_state(cells->stack.items[end]) == tks_item_state(cells->stack.items[first]))
            end++;
        for (first = end - first > 1 ? join_items(cells, first, end) : first; first < end; first++)
            cells->stack.items[kept++] = cells->stack.items[first];
    }
    cells->stack.count = kept;
}

/* From an item to the end of its goal. */
static uint64_t cost_to_goal(tks_cells *cells, uint32_t state, tks_counter at, uint32_t goal) {
    if (!cells->cfg.states[state].loop)
        return tks_cost_to_goal(&cells->cfg, cells->costs, state, at.need, goal);
    const tks_loop_state *in_loop = tks_cfg_loop_state(&cells->cfg, state);
    uint64_t own = tks_cells_way_out(cells, state, tks_counter_value(in_loop, at));
    return tks_saturate(own) + tks_cost_to_goal(&cells->cfg, cells->costs, in_loop->exit, 0, goal);
}

uint32_t tks_cells_write(tks_cells *cells, uint32_t first, uint32_t symbol) {
    if (cells->stack.count - first > 1)
        normalize_items(cells, first);
    uint32_t count = cells->stack.count - first;
    cells->stack.count = first;
    if (count > TKS_MOST_CELL_ITEMS)
        cells->status = TKS_ERROR_LIMIT;
    uint32_t cell = gives_up(cells) ? 0 : tks_heap_cell(cells->heap, 2 * count + 3, count);
    if (!cell)
        return 0;
    uint32_t *words = cells->heap->words + cell + 1;
    uint32_t height = 0;
    uint64_t least = cells->costs ? TKS_INFINITE_COST : 0;
    for (uint32_t i = 0; i < count; i++) {
        tks_item item = cells->stack.items[first + i];
        tks_counter at = counter_of(cells, item);
        const uint32_t *call = at.call ? words_of(cells, at.call) : NULL;
        words[i] = tks_item_call(item);
        words[count + i] = tks_item_state(item);
        if (call && tks_cell_height(call) >= height)
            height = tks_cell_height(call) + (tks_cell_height(call) < TKS_MOST_HEIGHT);
        if (!cells->costs)
            continue;
        uint64_t cost =
            cost_to_goal(cells, tks_item_state(item), at, call ? tks_cell_symbol(call) : 0) +
            (call ? tks_cell_cost(call) : 0);
        least = tks_min64(least, cost);
    }
    words[(size_t)2 * count] = height << TKS_SYMBOL_BITS | symbol;
    words[(size_t)2 * count + 1] = (uint32_t)least;
    return tks_cell_table_share(&cells->table, cells->heap, cell);
}

tks_status tks_cells_check(tks_cells *cells, uint64_t *work, tks_error *error) {
    tks_status status = cells->status;
    uint32_t steps = cells->steps;
    uint32_t loop_work = cells->ways.work;
    *work += (uint64_t)steps + (uint64_t)WORK_PER_UNION_STEP * cells->union_steps +
             cells->other_work + loop_work / LOOP_WORK_PER_STEP;
    cells->ways.work = 0;
    cells->status = TKS_OK;
    cells->steps = cells->union_steps = cells->counts_met = cells->other_work = 0;
    if (status == TKS_ERROR_MEMORY)
        return tks_report_no_memory(error);
    if (loop_work > TKS_MOST_LOOP_WORK)
        return tks_report(error, TKS_ERROR_LIMIT, TKS_LOOP_TOO_HARD, TKS_MOST_LOOP_WORK);
    if (steps > cells->max_steps)
        return tks_report(
            error, TKS_ERROR_LIMIT,
            "the text has so many parses that it passes the limit max_earley_items (%u)",
            cells->max_steps);
    if (status)
        return tks_report(error, TKS_ERROR_LIMIT,
                          "the text has so many parses that it passes the limit of %d Earley items "
                          "waiting for one symbol",
                          TKS_MOST_CELL_ITEMS);
    return TKS_OK;
}
