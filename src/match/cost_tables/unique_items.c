/* What it costs to write an item that an array needs, and that must differ from the earlier ones,
 * where the items are compared values. The matcher's own search finds the items. */
#include "match/cost_tables/builder.h"
#include "match/cost_tables/cost_tables.h"
#include "match/reader.h"
#include "match/unique/search.h"

/* An item that needs this many more tokens than the cheapest counts as one that has no end. */
enum { MOST_EXTRA_COST = (1 << 21) - 1 };

typedef struct job {
    tks_scope *scope;
    tks_reader *reader;
    uint32_t array, value;
    uint64_t cheapest; /* with the array's closing bracket */
    tks_found_items found;
} job;

/* The cursor before the item, in an array that needs no other. A full heap gives it no frame. */
static tks_cursor before_item(tks_machine *m, const job *j) {
    const tks_array_record *array = TKS_RECORD(tks_array_record, m->program, j->array);
    uint32_t root = tks_frame_new(m, TKS_BARE_FRAME_WORDS, 0, TKS_FRAME_ROOT);
    uint32_t cell = root ? tks_container_frame(m, root, j->array) : 0;
    if (cell) {
        tks_frame *frame = tks_frame_at(m, cell);
        frame->count = array->min_count;
        frame->array_state = array->states && *tks_array_state(m->program, array, 0);
        tks_identity_of(m, frame)->repeat = TKS_REPEAT_ASSUMED;
    }
    return tks_cursor_at(TKS_MODE_VALUE, 0, cell, j->value);
}

static bool has_enough_items(void *context, uint64_t extra_cost) {
    job *j = context;
    tks_reader *reader = j->reader;
    bool enough;
    do {
        j->found.count = 0;
        memset(j->found.slots, 0, 2 * (size_t)j->found.wanted * sizeof *j->found.slots);
        reader->work_left = (int64_t)j->scope->work_left;
        tks_cursor start = before_item(&reader->machine, j);
        enough =
            start.frame &&
            tks_new_item_fits(reader, &start, tks_saturate(j->cheapest + extra_cost), &j->found);
        tks_spend(j->scope, j->scope->work_left - (uint64_t)reader->work_left);
    } while (tks_reader_retry(reader));
    tks_check(j->scope, reader->status);
    tks_reader_discard(reader);
    return enough;
}

/* The least cost within which the array's slot has as many different values as the array needs, by
 * the costs so far. One of those is then new, whatever came before. */
static uint64_t needed_item_cost(const tks_cost_builder *b, uint32_t array, uint32_t slot) {
    const tks_array_record *record = TKS_RECORD(tks_array_record, b->program, array);
    uint32_t wanted = b->program[record->needed + slot];
    uint32_t value = TKS_AFTER(tks_slot, record)[slot].miss;
    uint64_t cost = wanted ? tks_terminal_cost(b->costs, value) : 0;
    if (!wanted || cost == TKS_INFINITE_COST)
        return cost;
    uint64_t cheapest = cost + TKS_COSTS(tks_container_costs, b->costs, array)->close;
    tks_found_items found = {tks_reserve(b->scope, 2 * (size_t)wanted, sizeof(uint64_t)), 0,
                             wanted};
    job j = {b->scope, b->reader, array, value, cheapest, found};
    return cost + tks_least_budget(has_enough_items, &j, MOST_EXTRA_COST);
}

static void release_reader(void *reader) {
    tks_reader_release(reader);
}

static tks_reader *new_reader(const tks_cost_builder *b) {
    tks_reader *reader = TKS_NEW(b->scope, tks_reader, 1);
    tks_defer(b->scope, release_reader, reader);
    tks_check_memory(b->scope, tks_reader_init(reader, b->grammar));
    reader->machine.costs = b->costs;
    tks_reader_begin(reader, b->scope->error);
    return reader;
}

bool tks_lower_needed_items(tks_cost_builder *b) {
    bool changed = false;
    for (uint32_t i = b->containers.count; i--;) {
        uint32_t record = b->containers.items[i];
        const tks_array_record *array = TKS_RECORD(tks_array_record, b->program, record);
        if (array->kind != TKS_RECORD_ARRAY || !array->needed)
            continue;
        b->reader = b->reader ? b->reader : new_reader(b);
        tks_container_costs *own = TKS_COSTS(tks_container_costs, b->costs, record);
        uint32_t *costs = b->lists.items + own->needed;
        uint32_t costliest = 0;
        for (uint32_t slot = 0; slot <= array->prefix_count; slot++) {
            changed |= tks_lower_cost(&costs[slot], needed_item_cost(b, record, slot));
            costliest = tks_max(costliest, costs[slot]);
        }
        own->item = costliest;
    }
    return changed;
}
