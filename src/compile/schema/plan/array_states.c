#include "compile/schema/plan/array_states.h"

#include "regex/automata/table.h"

typedef struct sorting {
    tks_planner *planner;
    TKS_VEC(tks_item_class) classes;
    TKS_VEC(tks_planned_slot) slots;
} sorting;

static void add_class(sorting *s, tks_formula *values, const bool *fits, const bool *hits) {
    tks_scope *scope = s->planner->ctx->scope;
    TKS_PUSH(scope, s->classes, (tks_item_class){fits, hits, 0});
    TKS_PUSH(scope, s->slots, (tks_planned_slot){tks_plan_for(s->planner, values), NULL});
}

/* Each place in the prefix has classes of its own. */
static void sort_by_place(sorting *s, const tks_array_shape *shape, tks_formula *const *tests) {
    tks_schema_ctx *c = s->planner->ctx;
    uint32_t places = shape->prefix_count + 1;
    for (uint32_t place = 0; place < places && place < shape->max; place++) {
        tks_value_classes found =
            tks_classify_values(c, tests[place], tests + places, shape->contains_count);
        bool *fits = TKS_NEW(c->scope, bool, places);
        fits[place] = true;
        for (uint32_t i = 0; i < found.count; i++)
            add_class(s, found.items[i].values, fits, found.items[i].passes);
    }
}

/* A value that one place has taken is lost to the others, so all places share the classes. */
static void sort_together(sorting *s, const tks_array_shape *shape, tks_formula *const *tests) {
    tks_schema_ctx *c = s->planner->ctx;
    uint32_t places = shape->prefix_count + 1;
    tks_value_classes found = tks_classify_values(c, c->any, tests, places + shape->contains_count);
    for (uint32_t at = 0; at < found.count; at++) {
        const tks_value_class *class = &found.items[at];
        if (memchr(class->passes, true, places))
            add_class(s, class->values, class->passes, class->passes + places);
    }
}

bool tks_plan_array_states(tks_planner *planner, tks_array_plan *array, tks_array_shape shape) {
    tks_scope *scope = planner->ctx->scope;
    uint32_t places = shape.prefix_count + 1;
    tks_formula **tests =
        tks_reserve(scope, (size_t)places + shape.contains_count, sizeof(tks_formula *));
    sorting s = {.planner = planner};
    for (uint32_t i = 0; i < places + shape.contains_count; i++)
        tests[i] = i < places ? tks_array_item(&shape, i) : shape.contains[i - places].value;
    (array->needed && shape.prefix_count ? sort_together : sort_by_place)(&s, &shape, tests);
    if (!s.slots.count)
        return false;
    array->slots = s.slots.items;
    array->record.prefix_count = s.slots.count - 1;
    array->record.min_count = array->record.min_hits = 0;
    array->record.max_hits = TKS_UNBOUNDED;
    array->states =
        tks_clone(scope, &(tks_array_states){.shape = shape, .classes = s.classes.items}, 1,
                  sizeof *array->states);
    return true;
}

/* A state is some counters, each of which stops where a higher count would make no difference: the
 * items, the hits of each `contains`, and the items of each class that could run out. */
typedef struct building {
    const tks_array_plan *array;
    const tks_array_shape *shape;
    uint32_t counters;
} building;

/* Counts an item of the slot's class. `own` is the class's counter, or 0. False if none may come.
 */
static bool count_item(const building *b, uint32_t slot, uint32_t own, uint32_t *counters) {
    const tks_array_shape *shape = b->shape;
    const tks_item_class *class = &b->array->states->classes[slot];
    uint32_t place = counters[0];
    if (!class->available || place >= shape->max ||
        !class->fits[tks_least(place, shape->prefix_count)])
        return false;
    counters[0] += place < tks_most(shape->prefix_count, shape->min);
    for (uint32_t i = 0; i < shape->contains_count; i++) {
        const tks_contains *contains = &shape->contains[i];
        uint32_t *hits = &counters[1 + i];
        *hits += class->hits[i] && place >= contains->from &&
                 (contains->max != TKS_UNBOUNDED || *hits < contains->min);
        if (*hits > contains->max)
            return false;
    }
    return !own || ++counters[own] <= class->available;
}

static bool can_run_out(const tks_item_class *class) {
    return class->available && class->available != TKS_UNBOUNDED;
}

static bool may_end(const tks_array_shape *shape, const uint32_t *counters) {
    for (uint32_t i = 0; i < shape->contains_count; i++)
        if (counters[1 + i] < shape->contains[i].min)
            return false;
    return counters[0] >= shape->min;
}

/* The table's classes are the slots, and its keys are the counters. */
static tks_table explore(tks_scope *scope, const building *b) {
    uint32_t slots = b->array->record.prefix_count + 1;
    tks_table table =
        tks_table_new(scope, (tks_dfa_alphabet){.class_count = slots}, TKS_ANY_STATES,
                      "counting the array's items needs more states than the limit max_states");
    uint32_t *counters = TKS_NEW(scope, uint32_t, b->counters);
    size_t bytes = b->counters * sizeof *counters;
    tks_table_state_for(&table, counters, bytes);
    for (uint32_t state = 1; state < tks_table_state_count(&table); state++) {
        const uint32_t *from = tks_table_key(&table, state);
        uint32_t last_counter = b->shape->contains_count;
        table.accepts.items[state] = may_end(b->shape, from);
        tks_spend(scope, (uint64_t)slots * (2 + b->counters / 2));
        for (uint32_t slot = 0; slot < slots; slot++) {
            uint32_t own = can_run_out(&b->array->states->classes[slot]) ? ++last_counter : 0;
            if (!count_item(b, slot, own, memcpy(counters, from, bytes)))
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
    tks_words rows = {0};
    if (facts.shortest[1] == TKS_UNBOUNDED || facts.shortest[1] > max_items)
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
    TKS_PUSH(scope, rows, facts.live_count);
    for (uint32_t i = 0; i < facts.live_count; i++) {
        TKS_PUSH(scope, rows, facts.shortest[facts.order[i]]);
        for (uint32_t slot = 0; slot < table->alphabet.class_count; slot++)
            TKS_PUSH(scope, rows, row_of[tks_table_row(table, facts.order[i])[slot]]);
    }
    return rows;
}

bool tks_build_array_states(tks_schema_ctx *c, tks_array_plan *array) {
    tks_array_states *states = array->states;
    building b = {array, &states->shape, 1 + states->shape.contains_count};
    tks_spend(c->scope, array->record.prefix_count + (size_t)1);
    for (uint32_t slot = 0; slot <= array->record.prefix_count; slot++) {
        uint32_t values = tks_count_of(array->slots[slot].miss).count;
        uint32_t available = values && values >= array->needed ? TKS_UNBOUNDED : values;
        states->is_built &= available == states->classes[slot].available;
        states->classes[slot].available = available;
        b.counters += can_run_out(&states->classes[slot]);
    }
    if (!states->is_built) {
        tks_error_site outer = c->site;
        c->site = array->site;
        tks_table table = explore(c->scope, &b);
        c->site = outer;
        states->rows = rows_of(&table, states->shape.max);
        states->is_built = true;
    }
    return states->rows.count;
}
