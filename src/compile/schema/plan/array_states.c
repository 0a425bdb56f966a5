/* The automaton of an array that counts several kinds of item (see tks_array_record). Where its
 * items must differ, it also counts those of each class that could run out. */
#include "compile/schema/plan/plan.h"
#include "regex/automata/table.h"

typedef TKS_VEC(tks_planned_slot) item_classes;

static void add_class(tks_schema_ctx *c, item_classes *out, tks_formula *values, const bool *fits,
                      const bool *hits) {
    TKS_PUSH(c->scope, *out, (tks_planned_slot){tks_plan_for(c, values), NULL, fits, hits, 0});
}

static item_classes classify_items(tks_schema_ctx *c, const tks_array_shape *shape,
                                   bool may_run_out) {
    uint32_t places = shape->prefix_count + 1;
    tks_formulas tests = {shape->items, places, places};
    item_classes classes = {0};
    for (uint32_t i = 0; i < shape->contains.count; i++)
        TKS_PUSH(c->scope, tests, shape->contains.items[i].value);
    /* A value that one place has taken is lost to the others, so all places share the classes. */
    if (may_run_out && shape->prefix_count) {
        tks_value_classes found = tks_classify_values(c, c->any, tests.items, tests.count);
        for (uint32_t i = 0; i < found.count; i++) {
            const bool *passes = found.items[i].passes;
            if (memchr(passes, true, places))
                add_class(c, &classes, found.items[i].values, passes, passes + places);
        }
        return classes;
    }
    for (uint32_t place = 0; place < places && place < shape->max; place++) {
        tks_value_classes found =
            tks_classify_values(c, tests.items[place], tests.items + places, shape->contains.count);
        bool *fits = TKS_NEW(c->scope, bool, places);
        fits[place] = true;
        for (uint32_t i = 0; i < found.count; i++)
            add_class(c, &classes, found.items[i].values, fits, found.items[i].passes);
    }
    return classes;
}

void tks_plan_array_states(tks_schema_ctx *c, tks_array_plan *array, tks_array_shape shape) {
    c->site = array->site;
    item_classes classes = classify_items(c, &shape, array->needed);
    if (!classes.count)
        return;
    array->slots = classes.items;
    array->record.prefix_count = classes.count - 1;
    array->record.min_count = array->record.min_hits = 0;
    array->record.max_hits = TKS_UNBOUNDED;
    array->counted = tks_clone(c->scope, &shape, 1, sizeof shape);
}

/* A state is some counters, each of which stops where a higher count would make no difference: the
 * items, the hits of each `contains`, and the items of each class that could run out.
 *
 * This counts an item of a class, whose own counter is `own`, or 0. False if none may come. */
static bool count_item(const tks_array_shape *shape, const tks_planned_slot *class, uint32_t own,
                       uint32_t *counters) {
    uint32_t place = counters[0];
    if (!class->available || place >= shape->max ||
        !class->fits[tks_min(place, shape->prefix_count)])
        return false;
    counters[0] += place < tks_max(shape->prefix_count, shape->min);
    for (uint32_t i = 0; i < shape->contains.count; i++) {
        const tks_contains *contains = &shape->contains.items[i];
        uint32_t *hits = &counters[1 + i];
        *hits += class->hits[i] && place >= contains->from &&
                 (contains->max != TKS_UNBOUNDED || *hits < contains->min);
        if (*hits > contains->max)
            return false;
    }
    return !own || ++counters[own] <= class->available;
}

static bool can_run_out(const tks_planned_slot *class) {
    return class->available && class->available != TKS_UNBOUNDED;
}

static bool may_end(const tks_array_shape *shape, const uint32_t *counters) {
    for (uint32_t i = 0; i < shape->contains.count; i++)
        if (counters[1 + i] < shape->contains.items[i].min)
            return false;
    return counters[0] >= shape->min;
}

/* The table's classes are the slots, and its keys are the counters. */
static tks_table explore(tks_scope *scope, const tks_array_plan *array, uint32_t counter_count) {
    uint32_t slots = array->record.prefix_count + 1;
    tks_table table =
        tks_table_new(scope, (tks_dfa_alphabet){.class_count = slots}, TKS_ANY_STATES,
                      "counting the array's items needs more states than the limit max_states");
    uint32_t *counters = TKS_NEW(scope, uint32_t, counter_count);
    size_t bytes = counter_count * sizeof *counters;
    tks_table_state_for(&table, counters, bytes);
    for (uint32_t state = 1; state < tks_table_state_count(&table); state++) {
        const uint32_t *from = tks_table_key(&table, state);
        uint32_t last_counter = array->counted->contains.count;
        table.accepts.items[state] = may_end(array->counted, from);
        tks_spend(scope, (uint64_t)slots * (2 + counter_count / 2));
        for (uint32_t slot = 0; slot < slots; slot++) {
            uint32_t own = can_run_out(&array->slots[slot]) ? ++last_counter : 0;
            if (!count_item(array->counted, &array->slots[slot], own,
                            memcpy(counters, from, bytes)))
                continue;
            uint32_t target = tks_table_state_for(&table, counters, bytes);
            tks_table_row(&table, state)[slot] = target;
        }
    }
    return table;
}

/* The states that can finish: first the start, and then the others, nearest to an end first. */
static tks_words rows_of(const tks_table *table, uint32_t max_items) {
    tks_scope *scope = table->scope;
    tks_state_facts facts = tks_table_distances(table);
    bool has_value = facts.shortest[1] != TKS_UNBOUNDED && facts.shortest[1] <= max_items;
    tks_words rows = {0};
    TKS_PUSH(scope, rows, has_value ? facts.live_count : 0);
    if (!has_value)
        return rows;
    uint32_t start = 0;
    while (facts.order[start] != 1)
        start++;
    memmove(facts.order + 1, facts.order, start * sizeof *facts.order);
    facts.order[0] = 1;
    uint32_t *row_of = tks_reserve(scope, tks_table_state_count(table), sizeof *row_of);
    memset(row_of, 0xFF, tks_table_state_count(table) * sizeof *row_of); /* TKS_UNBOUNDED */
    for (uint32_t i = 0; i < facts.live_count; i++)
        row_of[facts.order[i]] = i;
    for (uint32_t i = 0; i < facts.live_count; i++) {
        TKS_PUSH(scope, rows, facts.shortest[facts.order[i]]);
        for (uint32_t slot = 0; slot < table->alphabet.class_count; slot++)
            TKS_PUSH(scope, rows, row_of[tks_table_row(table, facts.order[i])[slot]]);
    }
    return rows;
}

bool tks_build_array_states(tks_schema_ctx *c, tks_array_plan *array) {
    uint32_t counter_count = 1 + array->counted->contains.count;
    bool is_built = array->states.count;
    tks_spend(c->scope, array->record.prefix_count + (size_t)1);
    for (uint32_t i = 0; i <= array->record.prefix_count; i++) {
        tks_planned_slot *class = &array->slots[i];
        uint32_t values = tks_count_of(class->miss).count;
        uint32_t available = values && values >= array->needed ? TKS_UNBOUNDED : values;
        is_built &= available == class->available;
        class->available = available;
        counter_count += can_run_out(class);
    }
    if (!is_built) {
        tks_error_site outer = c->site;
        c->site = array->site;
        tks_table table = explore(c->scope, array, counter_count);
        c->site = outer;
        array->states = rows_of(&table, array->counted->max);
    }
    return array->states.items[0];
}
