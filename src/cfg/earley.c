/* An Earley parser that keeps, of each set, only what a later completion can ask for.
 *
 * An *item* is a state and the *call* that it works for. A call is a cell with its goal and the
 * items that go on when the goal ends. Rules that start where the goal does share its cell, through
 * the goal's corners, so left recursion makes no cycle. A ticket is a cell with the items that go
 * on when a terminal ends. Both are: header, the items' calls, the items' states, the symbol.
 *
 * A call never holds an item that would only end its own rule, but what that leads to, so right
 * recursion runs in constant time and space. */
#include "base/order.h"
#include "cfg/cfg.h"

#include "cfg/tables.h"
#include <stdlib.h>

enum { MAX_CELL_ITEMS = (TKS_CELL_MAX_WORDS - 2) / 2, FIRST_CAPACITY = 64, SHORT_LIST = 16 };

/* The call is in the high half. */
typedef uint64_t item;

/* A value that counts only while its stamp is current, so that nothing needs clearing. */
typedef struct stamped {
    uint64_t stamp, value;
} stamped;

typedef struct list {
    uint64_t *items;
    uint32_t count, capacity;
} list;

/* Items by the symbol that they wait for. */
typedef struct buckets {
    stamped *heads; /* by symbol, its latest entry in `links` */
    list symbols;
} buckets;

struct tks_earley {
    const tks_cfg_tables *tables;
    const tks_cfg_state *states;
    const tks_cfg_goal *goals;
    const uint32_t *terminals;
    const tks_cfg_move *moves;

    tks_heap *heap;
    tks_status status;
    uint32_t steps, max_steps; /* items tried in this advance */
    uint32_t listed;           /* and the items listed, most of which took no step */
    uint64_t clock, advance_stamp, items_stamp;
    bool complete;

    list items;
    stamped *first_calls; /* by state, the call of its first item */
    stamped *others;      /* a hash set of the other items */
    uint32_t other_count, other_capacity;
    buckets scans, calls;
    list links;             /* pairs: an item, then the entry before it or 0 */
    stamped *recent_calls;  /* by goal */
    tks_expected *expected; /* room for every terminal, after the slots */
    stamped slots[];
};

tks_earley *tks_earley_new(const uint32_t *program, uint32_t tables) {
    const tks_cfg_tables *head = (const tks_cfg_tables *)(program + tables);
    size_t slots = (size_t)head->state_count + head->terminal_count + (size_t)2 * head->rule_count;
    tks_earley *earley = calloc(1, sizeof *earley + slots * sizeof(stamped) +
                                       head->terminal_count * sizeof(tks_expected));
    if (!earley)
        return NULL;
    earley->tables = head;
    earley->max_steps = TKS_DEFAULT_MAX_EARLEY_ITEMS;
    earley->states = (const tks_cfg_state *)(program + head->states);
    earley->goals = (const tks_cfg_goal *)(program + head->goals);
    earley->terminals = program + head->terminals;
    earley->moves = (const tks_cfg_move *)(program + head->moves);
    earley->first_calls = earley->slots;
    earley->scans.heads = earley->first_calls + head->state_count;
    earley->calls.heads = earley->scans.heads + head->terminal_count;
    earley->recent_calls = earley->calls.heads + head->rule_count;
    earley->expected = (tks_expected *)(earley->slots + slots);
    return earley;
}

void tks_earley_limit(tks_earley *earley, uint32_t max_items) {
    enum { MOST = INT32_MAX / 4 }; /* so that the lists' capacities fit 32 bits */
    earley->max_steps = max_items < MOST ? max_items : MOST;
}

void tks_earley_free(tks_earley *earley) {
    if (!earley)
        return;
    free(earley->items.items);
    free(earley->others);
    free(earley->scans.symbols.items);
    free(earley->calls.symbols.items);
    free(earley->links.items);
    free(earley);
}

/* ---- Scratch space. A fault is noted in `status`, and voids the advance. ---- */

static item item_of(uint32_t state, uint32_t call) {
    return (uint64_t)call << 32 | state;
}

static uint32_t call_of(item value) {
    return (uint32_t)(value >> 32);
}

/* NULL, with the array as it was, when memory runs out. */
static void *grown(tks_earley *earley, void *array, uint32_t *capacity, size_t size) {
    uint32_t larger = *capacity ? *capacity * 2 : FIRST_CAPACITY;
    void *moved = realloc(array, larger * size);
    if (moved)
        *capacity = larger;
    else
        earley->status = TKS_ERROR_MEMORY;
    return moved;
}

static inline bool make_room(tks_earley *earley, list *values) {
    if (values->count < values->capacity)
        return true;
    uint64_t *moved = grown(earley, values->items, &values->capacity, sizeof *moved);
    if (moved)
        values->items = moved;
    return moved != NULL;
}

static inline void push(tks_earley *earley, list *values, uint64_t value) {
    if (make_room(earley, values))
        values->items[values->count++] = value;
}

static inline bool take_step(tks_earley *earley) {
    if (++earley->steps <= earley->max_steps)
        return true;
    earley->status = TKS_ERROR_LIMIT;
    return false;
}

static stamped *slot_of(const tks_earley *earley, item value) {
    for (uint64_t at = tks_hash_mix(0, value);; at++) {
        stamped *slot = &earley->others[at & (earley->other_capacity - 1)];
        if (slot->stamp != earley->items_stamp || slot->value == value)
            return slot;
    }
}

static bool grow_others(tks_earley *earley) {
    stamped *old = earley->others;
    uint32_t old_capacity = earley->other_capacity;
    stamped *slots = grown(earley, NULL, &earley->other_capacity, sizeof *slots);
    if (!slots)
        return false;
    earley->others = memset(slots, 0, earley->other_capacity * sizeof *slots);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (old[i].stamp == earley->items_stamp)
            *slot_of(earley, old[i].value) = old[i];
    free(old);
    return true;
}

static bool is_new_other(tks_earley *earley, item value) {
    if (earley->other_count >= earley->other_capacity / 2 && !grow_others(earley))
        return false;
    stamped *slot = slot_of(earley, value);
    if (slot->stamp == earley->items_stamp)
        return false;
    *slot = (stamped){earley->items_stamp, value};
    earley->other_count++;
    return true;
}

static void clear_items(tks_earley *earley) {
    earley->items_stamp = ++earley->clock;
    earley->listed += earley->items.count;
    earley->items.count = earley->other_count = 0;
}

static inline void add_item(tks_earley *earley, uint32_t state, uint32_t call) {
    stamped *first = &earley->first_calls[state];
    if (first->stamp != earley->items_stamp)
        *first = (stamped){earley->items_stamp, call};
    else if (!take_step(earley) || first->value == call ||
             !is_new_other(earley, item_of(state, call)))
        return;
    push(earley, &earley->items, item_of(state, call));
}

static inline void file_item(tks_earley *earley, buckets *group, tks_cfg_move move, uint32_t call) {
    list *links = &earley->links;
    if (!take_step(earley) || !make_room(earley, links))
        return;
    stamped *head = &group->heads[move.symbol];
    if (head->stamp != earley->advance_stamp) {
        *head = (stamped){earley->advance_stamp, 0};
        push(earley, &group->symbols, move.symbol);
    }
    links->items[links->count++] = item_of(move.target, call);
    links->items[links->count++] = head->value;
    head->value = links->count;
}

/* Makes a symbol's waiting items the current ones. */
static inline void take_items(tks_earley *earley, const buckets *group, uint32_t symbol) {
    const uint64_t *links = earley->links.items;
    clear_items(earley);
    for (uint64_t end = group->heads[symbol].value; end; end = links[end - 1])
        add_item(earley, (uint32_t)links[end - 2], call_of(links[end - 2]));
}

/* ---- Cells ---- */

static uint32_t symbol_of(const uint32_t *cell) {
    return cell[tks_cell_size(cell[0]) - 1];
}

static void sort_items(item *items, uint32_t count) {
    if (count > SHORT_LIST) {
        qsort(items, count, sizeof *items, tks_order_64);
        return;
    }
    for (uint32_t i = 1; i < count; i++) {
        item value = items[i];
        uint32_t at = i;
        for (; at && items[at - 1] > value; at--)
            items[at] = items[at - 1];
        items[at] = value;
    }
}

/* A cell of the current items, sorted so that equal sets have equal words. 0 on a fault. */
static inline uint32_t write_cell(tks_earley *earley, uint32_t symbol) {
    uint32_t count = earley->items.count;
    item *items = earley->items.items;
    if (count > MAX_CELL_ITEMS) {
        earley->status = TKS_ERROR_LIMIT;
        return 0;
    }
    uint32_t cell = tks_heap_cell(earley->heap, 2 * count + 2, count);
    if (!cell)
        return 0;
    if (count > 1)
        sort_items(items, count);
    uint32_t *words = earley->heap->words + cell + 1;
    for (uint32_t i = 0; i < count; i++) {
        words[i] = call_of(items[i]);
        words[count + i] = (uint32_t)items[i];
    }
    words[(size_t)2 * count] = symbol;
    return cell;
}

static void note_call(tks_earley *earley, uint32_t call) {
    stamped *recent = &earley->recent_calls[symbol_of(earley->heap->words + call)];
    if (recent->stamp != earley->advance_stamp || recent->value < call)
        *recent = (stamped){earley->advance_stamp, call};
}

static void add_items_of(tks_earley *earley, uint32_t cell) {
    const uint32_t *words = earley->heap->words + cell;
    uint32_t count = tks_cell_links(*words++);
    for (uint32_t i = 0; i < count; i++) {
        if (words[i])
            note_call(earley, words[i]);
        add_item(earley, words[count + i], words[i]);
    }
}

/* ---- Parsing ---- */

static void end_rule(tks_earley *earley, uint32_t rule, uint32_t call) {
    uint32_t goal = symbol_of(earley->heap->words + call);
    const tks_cfg_move *corner = earley->moves + earley->goals[goal].corners;
    const tks_cfg_move *end = earley->moves + earley->goals[goal].end;
    for (size_t count = (size_t)(end - corner); count > 1; count -= count / 2)
        corner += corner[count / 2 - 1].symbol < rule ? count / 2 : 0;
    for (; corner < end && corner->symbol == rule; corner++)
        add_item(earley, corner->target, call);
    if (rule == goal)
        add_items_of(earley, call);
}

static inline void file_scans(tks_earley *earley, uint32_t first, uint32_t end, uint32_t call) {
    for (uint32_t i = first; i < end; i++)
        file_item(earley, &earley->scans, earley->moves[i], call);
}

/* Follows the current items through jumps and ends of rules, and files what they wait for. */
static void close_items(tks_earley *earley) {
    for (uint32_t at = 0; at < earley->items.count && !earley->status; at++) {
        const tks_cfg_state *state = &earley->states[(uint32_t)earley->items.items[at]];
        uint32_t call = call_of(earley->items.items[at]);
        if (state->ends && call)
            end_rule(earley, state->ends - 1, call);
        else if (state->ends)
            earley->complete = true;
        file_scans(earley, state->scans, state->calls, call);
        for (uint32_t i = state->calls; i < state->jumps; i++)
            file_item(earley, &earley->calls, earley->moves[i], call);
        for (uint32_t i = state->jumps; i < state->end; i++)
            add_item(earley, earley->moves[i].target, call);
    }
}

static void eliminate_tail_calls(tks_earley *earley) {
    uint32_t kept = 0;
    for (uint32_t at = 0; at < earley->items.count && !earley->status; at++) {
        item value = earley->items.items[at];
        uint32_t ends = earley->states[(uint32_t)value].ends;
        if (ends && call_of(value))
            end_rule(earley, ends - 1, call_of(value));
        else
            earley->items.items[kept++] = value;
    }
    earley->items.count = kept;
}

/* An equal call that is at hand serves again. Tickets then come out equal too, and the matcher
 * merges the many ways to cut one word into terminals. */
static uint32_t make_call(tks_earley *earley, uint32_t goal) {
    tks_heap *heap = earley->heap;
    take_items(earley, &earley->calls, goal);
    eliminate_tail_calls(earley);
    uint32_t call = write_cell(earley, goal);
    if (!call)
        return 0;
    const stamped *recent = &earley->recent_calls[goal];
    const uint32_t *words = heap->words + call;
    if (recent->stamp == earley->advance_stamp && heap->words[recent->value] == *words &&
        !memcmp(heap->words + recent->value, words, tks_cell_size(*words) * sizeof *words)) {
        heap->used = call;
        return (uint32_t)recent->value;
    }
    note_call(earley, call);
    return call;
}

/* From the current items to the terminals that they wait for. */
static void predict(tks_earley *earley) {
    close_items(earley);
    for (uint32_t i = 0; i < earley->calls.symbols.count && !earley->status; i++) {
        uint32_t goal = (uint32_t)earley->calls.symbols.items[i];
        file_scans(earley, earley->goals[goal].scans, earley->goals[goal].corners,
                   make_call(earley, goal));
    }
    for (uint32_t i = 0; i < earley->scans.symbols.count; i++) {
        uint32_t terminal = (uint32_t)earley->scans.symbols.items[i];
        take_items(earley, &earley->scans, terminal);
        earley->expected[i] =
            (tks_expected){earley->terminals[terminal], write_cell(earley, terminal)};
    }
}

tks_status tks_earley_advance(tks_earley *earley, tks_heap *heap, const uint32_t *tickets,
                              uint32_t count, tks_prediction *prediction, tks_error *error) {
    earley->heap = heap;
    earley->status = TKS_OK;
    earley->steps = earley->links.count = 0;
    earley->scans.symbols.count = earley->calls.symbols.count = 0;
    earley->complete = false;
    earley->advance_stamp = ++earley->clock;
    *prediction = (tks_prediction){0};
    if (heap->full)
        return TKS_OK;

    clear_items(earley);
    earley->listed = 0;
    if (!count)
        add_item(earley, earley->tables->start, 0);
    for (uint32_t i = 0; i < count; i++)
        add_items_of(earley, tickets[i]);
    predict(earley);

    if (earley->status == TKS_ERROR_MEMORY)
        return tks_report_no_memory(error);
    if (earley->steps > earley->max_steps)
        return tks_report(
            error, TKS_ERROR_LIMIT,
            "the text has so many parses that it passes the limit max_earley_items (%u)",
            earley->max_steps);
    if (earley->status)
        return tks_report(error, TKS_ERROR_LIMIT,
                          "the text has so many parses that it passes the limit of %d Earley items "
                          "waiting for one symbol",
                          MAX_CELL_ITEMS);
    if (!heap->full)
        *prediction = (tks_prediction){earley->expected, earley->scans.symbols.count,
                                       earley->steps + earley->listed, earley->complete};
    return TKS_OK;
}
