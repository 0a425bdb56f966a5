/* An Earley parser that keeps, of each set, only what a later completion can ask for: see cells.h.
 *
 * Rules that start where a goal does share its call, through the goal's corners, so left recursion
 * makes no cycle. A call never holds an item that would only end its own rule, but what that leads
 * to, so right recursion runs in constant time and space. */
#include "match/parser/earley.h"

#include "base/bits.h"
#include "base/bytes.h"
#include "base/flat_map.h"
#include "base/memory.h"

/* A value that counts only while its stamp is current, so that nothing needs clearing. */
typedef struct stamped {
    uint64_t stamp, value;
} stamped;

/* Items by the symbol that they wait for. */
typedef struct buckets {
    stamped *heads; /* by symbol, its latest entry in `links` */
    tks_item_list symbols;
} buckets;

struct tks_earley {
    tks_cells cells;
    uint64_t clock, advance_stamp, items_stamp;
    uint32_t start; /* what the terminals of this advance must start with */
    tks_prediction prediction;

    tks_item_list items;
    stamped *first_calls; /* by state, the call of its first item */
    tks_flat_map others;  /* the set of the other items */
    buckets scans, calls;
    tks_item_list links;    /* pairs: an item, then the entry before it or 0 */
    tks_expected *expected; /* room for every terminal, after the slots */
    stamped slots[];
};

tks_earley *tks_earley_new(tks_cfg cfg, tks_heap *heap, uint32_t max_items) {
    enum { MOST = INT32_MAX / 4 }; /* so that the lists' capacities fit 32 bits */
    const tks_cfg_tables *head = cfg.tables;
    size_t slots = (size_t)head->state_count + head->terminal_count + head->rule_count;
    tks_earley *earley = tks_calloc(1, sizeof *earley + slots * sizeof(stamped) +
                                           head->terminal_count * sizeof(tks_expected));
    if (!earley)
        return NULL;
    earley->cells.cfg = cfg;
    earley->cells.heap = heap;
    earley->cells.max_steps = max_items < MOST ? max_items : MOST;
    earley->first_calls = earley->slots;
    earley->scans.heads = earley->first_calls + head->state_count;
    earley->calls.heads = earley->scans.heads + head->terminal_count;
    earley->items_stamp = ++earley->clock;
    earley->expected = (tks_expected *)(earley->slots + slots);
    return earley;
}

tks_cells *tks_earley_cells(tks_earley *earley) {
    return &earley->cells;
}

void tks_earley_free(tks_earley *earley) {
    if (!earley)
        return;
    tks_free(earley->cells.table.entries);
    tks_free(earley->cells.stack.items);
    tks_free(earley->cells.ways.known);
    tks_free(earley->items.items);
    tks_flat_map_release(&earley->others);
    tks_free(earley->scans.symbols.items);
    tks_free(earley->calls.symbols.items);
    tks_free(earley->links.items);
    tks_free(earley);
}

/* ---- Scratch space. A fault is noted in `status`, and voids the advance. ---- */

/* Its key has the stamp too, so that the set need be cleared only when it has filled up. */
static bool is_new_other(tks_earley *earley, uint32_t state, uint32_t call) {
    uint32_t key[] = {(uint32_t)(earley->items_stamp >> 32), (uint32_t)earley->items_stamp, state,
                      call};
    if (tks_flat_map_find(&earley->others, key, TKS_COUNT_OF(key)))
        return false;
    if (tks_flat_map_add(&earley->others, key, TKS_COUNT_OF(key), 0))
        return true;
    earley->cells.status = TKS_ERROR_MEMORY;
    return false;
}

static void clear_items(tks_earley *earley) {
    earley->items_stamp = ++earley->clock;
    earley->cells.other_work += earley->items.count;
    earley->items.count = 0;
    if (earley->others.count > earley->others.slot_count / 8)
        tks_flat_map_clear(&earley->others);
}

static inline void add_item(tks_earley *earley, uint32_t state, uint32_t call) {
    stamped *first = &earley->first_calls[state];
    if (first->stamp != earley->items_stamp)
        *first = (stamped){earley->items_stamp, call};
    else if (!tks_cells_step(&earley->cells) || first->value == call ||
             !is_new_other(earley, state, call) ||
             tks_cells_covers(&earley->cells, state, (uint32_t)first->value, call))
        return;
    tks_cells_append(&earley->cells, &earley->items, tks_item_of(state, call));
}

static inline void file_item(tks_earley *earley, buckets *group, tks_cfg_move move, uint32_t call) {
    tks_item_list *links = &earley->links;
    if (!tks_cells_step(&earley->cells) ||
        (links->capacity - links->count < 2 && !tks_cells_grow(&earley->cells, links)))
        return;
    stamped *head = &group->heads[move.symbol];
    if (head->stamp != earley->advance_stamp) {
        *head = (stamped){earley->advance_stamp, 0};
        tks_cells_append(&earley->cells, &group->symbols, move.symbol);
    }
    links->items[links->count++] = tks_item_of(move.target, call);
    links->items[links->count++] = head->value;
    head->value = links->count;
}

/* Makes the items that wait for a goal the current ones. */
static inline void take_callers(tks_earley *earley, uint32_t goal) {
    const uint64_t *links = earley->links.items;
    clear_items(earley);
    for (uint64_t end = earley->calls.heads[goal].value; end; end = links[end - 1])
        add_item(earley, tks_item_state(links[end - 2]), tks_item_call(links[end - 2]));
}

static void add_items_of(tks_earley *earley, uint32_t cell) {
    const uint32_t *words = earley->cells.heap->words + cell;
    uint32_t count = tks_cell_links(*words++);
    for (uint32_t i = 0; i < count; i++)
        add_item(earley, words[count + i], words[i]);
}

uint32_t tks_earley_start(tks_earley *earley) {
    tks_cells_push(&earley->cells, earley->cells.cfg.tables->start, 0);
    return tks_cells_write(&earley->cells, 0, TKS_CELL_CONTINUATION);
}

/* ---- Parsing ---- */

static void end_rule(tks_earley *earley, uint32_t rule, uint32_t call) {
    const tks_cfg *cfg = &earley->cells.cfg;
    uint32_t goal = tks_cell_symbol(earley->cells.heap->words + call);
    for (uint32_t corner = tks_cfg_corner(cfg, goal, rule);
         corner < cfg->goals[goal].end && cfg->moves[corner].symbol == rule; corner++)
        add_item(earley, cfg->moves[corner].target, call);
    if (rule == goal && tks_cell_is_hole(earley->cells.heap->words + call))
        tks_starts_add(&earley->prediction.unknown, &cfg->goals[goal].follow);
    else if (rule == goal)
        add_items_of(earley, call);
}

static inline void file_scans(tks_earley *earley, uint32_t first, uint32_t end, uint32_t call) {
    const tks_cfg *cfg = &earley->cells.cfg;
    earley->cells.other_work += (end - first) / 8;
    for (uint32_t i = first; i < end; i++)
        if (tks_bit_test(cfg->terminal_starts[cfg->moves[i].symbol].bits, earley->start))
            file_item(earley, &earley->scans, cfg->moves[i], call);
}

static inline void file_moves(tks_earley *earley, const tks_cfg_state *state, uint32_t call) {
    const tks_cfg *cfg = &earley->cells.cfg;
    file_scans(earley, state->scans, state->calls, call);
    earley->cells.other_work += (state->jumps - state->calls) / 8;
    for (uint32_t i = state->calls; i < state->jumps; i++)
        if (tks_bit_test(cfg->goals[cfg->moves[i].symbol].starts.bits, earley->start))
            file_item(earley, &earley->calls, cfg->moves[i], call);
}

static inline void follow_jumps(tks_earley *earley, const tks_cfg_state *state, uint32_t call) {
    for (uint32_t i = state->jumps; i < state->end; i++)
        add_item(earley, earley->cells.cfg.moves[i].target, call);
}

static void close_counted(tks_earley *earley, tks_item value) {
    const tks_cfg_state *state = &earley->cells.cfg.states[tks_item_state(value)];
    tks_counter counter = tks_counter_of(state, earley->cells.heap->words, tks_item_call(value));
    if (!counter.need)
        follow_jumps(earley, state, counter.call);
    if (counter.room) {
        counter.need -= counter.need > 0;
        counter.room -= counter.room != TKS_UNBOUNDED;
        file_moves(earley, state,
                   tks_cells_counter(&earley->cells, tks_item_state(value), counter));
    } else if (counter.open) {
        memset(&earley->prediction.unknown, 0xFF, sizeof earley->prediction.unknown);
    }
}

static bool may_start(const tks_earley *earley, const tks_loop_step *step) {
    const tks_cfg *cfg = &earley->cells.cfg;
    if (step->kind == TKS_EDGE_JUMP)
        return false;
    const tks_starts *starts = step->kind == TKS_EDGE_SCAN ? &cfg->terminal_starts[step->symbol]
                                                           : &cfg->goals[step->symbol].starts;
    return tks_bit_test(starts->bits, earley->start);
}

/* Takes the steps that the parameter allows, and after which the loop can still finish. */
TKS_NOINLINE static void close_in_loop(tks_earley *earley, tks_item item) {
    tks_cells *cells = &earley->cells;
    const tks_loop_state *at = tks_cfg_loop_state(&cells->cfg, tks_item_state(item));
    tks_loop loop = tks_cfg_loop(&cells->cfg, at);
    tks_counter counter = tks_counter_of(&cells->cfg.states[tks_item_state(item)],
                                         cells->heap->words, tks_item_call(item));
    uint64_t value = tks_counter_value(at, counter);
    for (uint32_t i = loop.first_steps[at->place]; i < loop.first_steps[at->place + 1]; i++) {
        const tks_loop_step *step = &loop.steps[i];
        bool starts = may_start(earley, step);
        uint32_t call = counter.call;
        cells->ways.work++;
        if (!(starts || step->nullable) || !tks_test_holds(loop.tests, step->test, value))
            continue;
        if (step->next != TKS_LOOP_EXIT) {
            uint64_t next = tks_updated(&step->update, value);
            if (tks_cells_way_out(cells, step->target, next) == TKS_NO_WAY_OUT)
                continue;
            call = tks_cells_counter(cells, step->target, tks_counter_with_value(call, next));
        }
        if (starts)
            file_item(earley, step->kind == TKS_EDGE_SCAN ? &earley->scans : &earley->calls,
                      (tks_cfg_move){step->symbol, step->target}, call);
        if (step->nullable)
            add_item(earley, step->target, call);
    }
}

/* Follows the current items through jumps and ends of rules, and files what they wait for. */
static void close_items(tks_earley *earley) {
    for (uint32_t at = 0; at < earley->items.count && !earley->cells.status; at++) {
        tks_item value = earley->items.items[at];
        const tks_cfg_state *state = &earley->cells.cfg.states[tks_item_state(value)];
        uint32_t call = tks_item_call(value);
        if (state->ends && call) {
            end_rule(earley, state->ends - 1, call);
        } else if (state->ends) {
            earley->prediction.complete = true;
        } else if (state->room && state->loop) {
            close_in_loop(earley, value);
        } else if (state->room) {
            close_counted(earley, value);
        } else {
            file_moves(earley, state, call);
            follow_jumps(earley, state, call);
        }
    }
}

/* Makes the call of the current items, with tail calls replaced by what they lead to. */
static uint32_t make_call(tks_earley *earley, uint32_t goal) {
    for (uint32_t at = 0; at < earley->items.count && !earley->cells.status; at++) {
        uint32_t state = tks_item_state(earley->items.items[at]);
        uint32_t call = tks_item_call(earley->items.items[at]);
        uint32_t ends = earley->cells.cfg.states[state].ends;
        if (ends && call && !tks_cell_is_hole(earley->cells.heap->words + call))
            end_rule(earley, ends - 1, call);
        else
            tks_cells_push(&earley->cells, state, call);
    }
    return tks_cells_write(&earley->cells, 0, goal);
}

static uint32_t make_continuation(tks_earley *earley, uint32_t terminal) {
    const uint64_t *links = earley->links.items;
    for (uint64_t end = earley->scans.heads[terminal].value; end; end = links[end - 1])
        tks_cells_push(&earley->cells, tks_item_state(links[end - 2]),
                       tks_item_call(links[end - 2]));
    return tks_cells_write(&earley->cells, 0, TKS_CELL_CONTINUATION);
}

/* From the current items to the terminals that they wait for. */
static void predict(tks_earley *earley) {
    close_items(earley);
    for (uint32_t i = 0; i < earley->calls.symbols.count && !earley->cells.status; i++) {
        uint32_t goal = (uint32_t)earley->calls.symbols.items[i];
        take_callers(earley, goal);
        file_scans(earley, earley->cells.cfg.goals[goal].scans,
                   earley->cells.cfg.goals[goal].corners, make_call(earley, goal));
    }
    for (uint32_t i = 0; i < earley->scans.symbols.count; i++) {
        uint32_t terminal = (uint32_t)earley->scans.symbols.items[i];
        earley->expected[i] = (tks_expected){terminal, make_continuation(earley, terminal)};
    }
}

tks_prediction tks_earley_advance(tks_earley *earley, const uint32_t *continuations, uint32_t count,
                                  uint32_t start) {
    earley->links.count = earley->scans.symbols.count = earley->calls.symbols.count = 0;
    earley->prediction = (tks_prediction){.expected = earley->expected};
    earley->advance_stamp = ++earley->clock;
    earley->start = start;
    for (uint32_t i = 0; i < count && !earley->cells.heap->full; i++)
        add_items_of(earley, continuations[i]);
    predict(earley);
    clear_items(earley);
    if (earley->cells.status || earley->cells.heap->full)
        return (tks_prediction){0};
    earley->prediction.count = earley->scans.symbols.count;
    return earley->prediction;
}
