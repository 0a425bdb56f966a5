/* The tables behind machine/cost/bound.h. They only save time, so they may be loose. */
#include "match/cost_tables/builder.h"

enum {
    MOST_PASSES = 6,
    MOST_MARKS = 8 /* and literals, from a separator to the end of the member after it */
};

static tks_container_costs *container_costs(const tks_cost_builder *b, uint32_t record) {
    return TKS_COSTS(tks_container_costs, b->costs, record);
}

/* 0 for none. */
static uint64_t value_bound(const tks_cost_builder *b, uint32_t value) {
    return TKS_COSTS(tks_value_costs, b->costs, value)->bound;
}

/* From anywhere in a comma or colon and its fixed whitespace. */
static uint64_t punctuation_bound(const tks_cost_builder *b, uint32_t pad) {
    uint64_t bytes = 1;
    for (const uint8_t *byte = tks_program_text(b->program, pad); *byte; byte++, bytes++)
        if (!tks_bit_test(b->costs->byte_tokens, *byte))
            return TKS_INFINITE_COST;
    return bytes;
}

/* The cost of every key in an object's diagram, each with its costliest class. */
static uint64_t costliest_path(const tks_cost_builder *b, const tks_object_record *object) {
    const tks_literal *keys = tks_table_literals(b->program, object->keys);
    const tks_diagram_record *diagram = tks_diagram_of(b->program, object);
    const tks_level_record *levels = TKS_AFTER(tks_level_record, diagram);
    uint64_t total = 0;
    for (const tks_level_record *level = levels; level < levels + diagram->level_count; level++) {
        uint64_t most = 0;
        for (uint32_t i = 0; i < level->class_count; i++)
            most = tks_max64(most, tks_terminal_cost(b->costs, b->program[level->values + i]));
        if (level->class_count)
            total += most + tks_suffixes(b->costs, keys + level->key)[0];
    }
    return total;
}

/* Sets `max_missing`, and returns the bound from anywhere in a key's segment. */
static uint64_t bound_object(const tks_cost_builder *b, uint32_t record) {
    const tks_object_record *object = TKS_RECORD(tks_object_record, b->program, record);
    const tks_literal *keys = tks_table_literals(b->program, object->keys);
    uint64_t required = costliest_path(b, object);
    uint64_t optional = 0;
    uint64_t in_key = b->costs->of[object->keys];
    /* While a key begins one that it must avoid, it costs a token a byte, for this many at most. */
    uint64_t avoided = object->flags & TKS_OBJECT_KEEPS_KEYS ? b->costs->longest_token : 0;
    for (const tks_literal *key = keys; key < keys + b->program[object->keys]; key++) {
        avoided = tks_max64(avoided, key->length);
        if (key->flags & TKS_KEY_REQUIRED)
            required += tks_member_cost(b->costs, key);
        else if (key->value)
            optional = tks_max64(optional, tks_member_cost(b->costs, key));
    }
    for (uint32_t i = 0; i < object->lexeme_count; i++) {
        uint32_t key = TKS_AFTER(uint32_t, object)[i];
        in_key = tks_max64(in_key, TKS_COSTS(tks_lexeme_costs, b->costs, key)->bound + avoided);
        if (avoided && tks_states_of(b->costs, key)->step_bytes == TKS_INFINITE_COST)
            in_key = TKS_INFINITE_COST;
        optional = tks_max64(optional, tks_undeclared_cost(b->costs, record, key));
        if (tks_lexeme_at(b->m, key)->flags & TKS_LEXEME_EXTRA_KEY)
            required = TKS_INFINITE_COST;
    }
    uint64_t more = object->min_count - tks_min64(object->min_count, object->required_count);
    tks_container_costs *own = container_costs(b, record);
    own->max_missing =
        tks_saturate(own->close + (uint64_t)tks_saturate(required) + more * optional);
    return in_key + punctuation_bound(b, object->comma_pad) +
           punctuation_bound(b, object->colon_pad);
}

/* Sets `max_missing`, and returns the bound from anywhere in a comma. */
static uint64_t bound_array(const tks_cost_builder *b, uint32_t record) {
    const tks_array_record *array = TKS_RECORD(tks_array_record, b->program, record);
    tks_container_costs *own = container_costs(b, record);
    const uint32_t *values = TKS_AFTER(uint32_t, array);
    uint64_t item = own->item;
    for (uint64_t i = 0; i < 2 * (array->prefix_count + (uint64_t)1); i++)
        item = tks_max64(item, values[i] ? tks_terminal_cost(b->costs, values[i]) : 0);
    uint64_t items = tks_max64(
        array->min_count, array->min_hits ? (uint64_t)array->prefix_count + array->min_hits : 0);
    uint64_t comma = tks_max64(punctuation_bound(b, array->comma_pad), b->lists.items[own->comma]);
    uint64_t most = (uint64_t)tks_saturate(items) * tks_saturate(item + comma);
    for (uint32_t state = 0; array->states && state < b->program[array->states]; state++)
        most = tks_max64(most, b->lists.items[own->states + state]);
    /* What it takes to differ from the earlier items depends on them. */
    own->max_missing =
        tks_saturate(array->flags & TKS_ARRAY_COMPARES ? TKS_INFINITE_COST : own->close + most);
    return comma;
}

/* The greatest bound among a container's values, as those now stand. */
static uint64_t inner_bound(const tks_cost_builder *b, uint32_t record) {
    uint64_t most = 0;
    if (b->program[record] == TKS_RECORD_ARRAY) {
        const tks_array_record *array = TKS_RECORD(tks_array_record, b->program, record);
        for (uint64_t i = 0; i < 2 * (array->prefix_count + (uint64_t)1); i++)
            most = tks_max64(most, value_bound(b, TKS_AFTER(uint32_t, array)[i]));
        return most;
    }
    const tks_object_record *object = TKS_RECORD(tks_object_record, b->program, record);
    const tks_literal *keys = tks_table_literals(b->program, object->keys);
    for (uint32_t i = 0; i < b->program[object->keys]; i++)
        most = tks_max64(most, value_bound(b, keys[i].value));
    for (uint32_t i = 0; i < object->lexeme_count; i++)
        most = tks_max64(
            most, value_bound(b, tks_lexeme_at(b->m, TKS_AFTER(uint32_t, object)[i])->value));
    const tks_diagram_record *diagram = tks_diagram_of(b->program, object);
    const tks_level_record *levels = TKS_AFTER(tks_level_record, diagram);
    for (const tks_level_record *level = levels; level < levels + diagram->level_count; level++)
        for (uint32_t i = 0; i < level->class_count; i++)
            most = tks_max64(most, value_bound(b, b->program[level->values + i]));
    return most;
}

/* Raises a value's bound to cover its own texts, or with `nested`, one more open container. */
static void raise_value_bound(const tks_cost_builder *b, uint32_t record, bool nested) {
    const tks_value_record *value = tks_value_at(b->m, record);
    tks_value_costs *own = TKS_COSTS(tks_value_costs, b->costs, record);
    uint64_t most = tks_max64(tks_max64(own->bound, own->least), b->costs->of[value->literals]);
    for (uint32_t i = 1; i <= b->program[value->parts]; i++) {
        uint32_t part = b->program[value->parts + i];
        if (b->program[part] == TKS_RECORD_LEXEME)
            most = tks_max64(most, TKS_COSTS(tks_lexeme_costs, b->costs, part)->bound);
        else if (nested)
            most = tks_max64(most, container_costs(b, part)->max_missing + inner_bound(b, part));
    }
    own->bound = tks_saturate(most);
}

/* The most containers like this that one token opens with a style's marks. To open one inside
 * another, it must hold the mark before a member or an item, and two bytes more. */
static uint64_t marked_openings(const tks_cost_builder *b, uint32_t record) {
    tks_container_marks marks = TKS_RECORD(tks_container_record, b->program, record)->marks;
    if (!marks.first || !marks.close)
        return marks.first != 0;
    return 1 + b->costs->longest_token / (tks_mark_at(b->m, marks.first)->length + 2);
}

void tks_set_cost_bounds(const tks_cost_builder *b) {
    const uint32_t *values = b->program + b->grammar->values;
    uint64_t openings = 0;
    uint64_t in_key = 0; /* only the innermost container can have one unfinished */
    uint64_t max_missing = 0;
    for (uint32_t i = 0; i < b->containers.count; i++) {
        uint32_t record = b->containers.items[i];
        bool is_object = b->program[record] == TKS_RECORD_OBJECT;
        in_key = tks_max64(in_key, (is_object ? bound_object : bound_array)(b, record));
        openings = tks_max64(openings, marked_openings(b, record));
        max_missing = tks_max64(max_missing, container_costs(b, record)->max_missing);
    }
    openings += b->grammar->vocab->index->most_brackets;
    in_key += (uint64_t)MOST_MARKS * b->max_marked;
    /* The first few openings follow the schema, and any others are taken at their worst. */
    uint64_t passes = tks_min64(openings, MOST_PASSES);
    for (uint32_t pass = 0; pass <= passes; pass++)
        for (const uint32_t *value = values; *value; value++)
            raise_value_bound(b, *value, pass > 0);
    for (const uint32_t *value = values; *value; value++) {
        tks_value_costs *own = TKS_COSTS(tks_value_costs, b->costs, *value);
        own->bound = tks_saturate(own->bound + in_key + (openings - passes) * max_missing);
    }
    for (uint32_t i = 0; i < b->containers.count; i++)
        container_costs(b, b->containers.items[i])->bound =
            (uint32_t)inner_bound(b, b->containers.items[i]);
}
