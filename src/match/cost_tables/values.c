/* The costs of JSON values and their parts. Texts come first. A container's cost depends on those
 * of its values, which may hold it again, so these are then lowered until none changes. */
#include "match/cost_tables/builder.h"

_Static_assert(sizeof(tks_container_costs) <= sizeof(tks_array_record) &&
                   sizeof(tks_container_costs) <= sizeof(tks_object_record),
               "a record's costs lie at its offset");

/* ---- Texts ---- */

/* Appends a comma or colon, and its fixed whitespace, to the segment. */
static void append_punctuation(tks_cost_builder *b, char mark, uint32_t pad) {
    const char *text = (const char *)tks_program_text(b->program, pad);
    TKS_PUSH(b->scope, b->segment, mark);
    tks_text_append(b->scope, &b->segment, text, strlen(text));
}

static uint32_t list_punctuation(tks_cost_builder *b, char mark, uint32_t pad) {
    b->segment.count = 0;
    append_punctuation(b, mark, pad);
    return tks_list_suffix_costs(b, b->segment.items, b->segment.count);
}

/* The cost of `{}`, `[]` or `""`. */
static uint32_t pair_cost(const tks_cost_builder *b, const char *pair) {
    static const uint32_t rest[] = {2, 1, 0};
    return tks_text_cost(b->trie, (const uint8_t *)pair, 2, rest);
}

static void set_texts(tks_cost_builder *b, uint32_t record);

/* The cost of a mark that ends a value or comes between members, or 0 for none. */
static uint32_t price_closer(tks_cost_builder *b, uint32_t record) {
    set_texts(b, record);
    return tks_saturate(tks_closer_cost(b->costs, record));
}

static void set_lexeme(tks_cost_builder *b, uint32_t record, uint64_t taken) {
    const tks_lexeme_record *lexeme = tks_lexeme_at(b->m, record);
    tks_lexeme_costs *own = TKS_COSTS(tks_lexeme_costs, b->costs, record);
    if (lexeme->flags & TKS_LEXEME_PART) {
        set_lexeme(b, lexeme->value, 0);
        uint32_t with_quotes = TKS_COSTS(tks_lexeme_costs, b->costs, lexeme->value)->new_text;
        own->rest = with_quotes < TKS_INFINITE_COST ? with_quotes - 2 : with_quotes;
    }
    if (lexeme->flags & TKS_LEXEME_MARKED)
        own->rest = price_closer(b, lexeme->value);
    tks_set_lexeme_costs(b, record, taken);
}

/* Raises *most to cover the latest list, which starts at `list`. */
static void cover_list(const tks_cost_builder *b, uint32_t list, uint32_t *most) {
    for (; list < b->lists.count; list++)
        *most = tks_max(*most, b->lists.items[list]);
}

static void note_suffixes(const tks_cost_builder *b, uint32_t table, const tks_literal *literal,
                          uint32_t list) {
    b->costs->of[(const uint32_t *)literal - b->program] = list;
    cover_list(b, list, &b->costs->of[table]);
}

/* A key is priced with the comma before it. The first key has `{` there instead, so the price must
 * cover that spelling too. */
static uint32_t list_json_key(tks_cost_builder *b, const tks_object_record *object, uint32_t comma,
                              const tks_literal *key) {
    b->segment.count = 0;
    append_punctuation(b, ',', object->comma_pad);
    uint32_t brace = b->segment.count - 1;
    tks_text_append(b->scope, &b->segment, tks_program_text(b->program, key->text), key->length);
    append_punctuation(b, ':', object->colon_pad);
    uint8_t *text = (uint8_t *)b->segment.items;
    uint32_t list = tks_list_suffix_costs(b, text, b->segment.count);
    uint32_t *suffixes = b->lists.items + list;
    text[brace] = '{';
    uint64_t as_first =
        tks_text_cost(b->trie, text + brace, b->segment.count - brace, suffixes + brace);
    suffixes[0] = tks_saturate(tks_max64(suffixes[0], as_first + comma - 1));
    return list;
}

/* In a style, a key's segment is the mark before it, which counts as its opening quote, and its
 * text. What closes it belongs to the value. */
static uint32_t list_raw_key(tks_cost_builder *b, uint32_t comma, const tks_literal *key) {
    uint32_t list = tks_new_cost_list(b, 1);
    tks_list_suffix_costs(b, tks_program_text(b->program, key->text + 1), key->length - 2);
    b->lists.items[list] = tks_saturate((uint64_t)comma + b->lists.items[list + 1]);
    return list;
}

/* Sets `comma` and `close`, and lists the container. */
static void set_punctuation(tks_cost_builder *b, uint32_t record) {
    const tks_container_record *container = TKS_RECORD(tks_container_record, b->program, record);
    tks_container_marks marks = container->marks;
    tks_container_costs *own = TKS_COSTS(tks_container_costs, b->costs, record);
    TKS_PUSH(b->scope, b->containers, record);
    own->close = tks_saturate((uint64_t)price_closer(b, marks.close) + !marks.first);
    uint32_t more = price_closer(b, marks.more);
    own->comma =
        marks.first ? tks_new_cost_list(b, 1) : list_punctuation(b, ',', container->comma_pad);
    if (marks.first)
        b->lists.items[own->comma] = more;
}

static void set_undeclared_key(tks_cost_builder *b, const tks_object_record *object, uint32_t key) {
    uint64_t declared = b->program[object->keys];
    set_lexeme(b, key, declared + (object->flags & TKS_OBJECT_KEEPS_KEYS ? object->min_count : 0));
    if (!(object->flags & TKS_OBJECT_DISTINCT) ||
        !(tks_lexeme_at(b->m, key)->flags & TKS_LEXEME_EXTRA_KEY))
        return;
    uint32_t list = tks_new_cost_list(b, TKS_KEY_COUNT_STEPS);
    TKS_COSTS(tks_lexeme_costs, b->costs, key)->among_keys = list;
    /* Its cost once 16, 256, 4,096 and so on other keys have come. */
    for (uint32_t step = 0, cost = 0; step < TKS_KEY_COUNT_STEPS; step++) {
        uint64_t taken = tks_min64(declared + ((uint64_t)16 << 4 * step), INT32_MAX);
        cost = tks_saturate(tks_max64(cost, tks_new_text_cost(b, key, taken)));
        b->lists.items[list + step] = cost;
    }
}

static void set_object(tks_cost_builder *b, uint32_t record) {
    const tks_object_record *object = TKS_RECORD(tks_object_record, b->program, record);
    const tks_literal *keys = tks_table_literals(b->program, object->keys);
    const tks_literal *end = keys + b->program[object->keys];
    tks_container_costs *own = TKS_COSTS(tks_container_costs, b->costs, record);
    for (uint32_t i = 0; i < object->lexeme_count; i++)
        set_undeclared_key(b, object, TKS_AFTER(uint32_t, object)[i]);
    set_punctuation(b, record);
    own->colon =
        object->marks.first ? tks_new_cost_list(b, 1) : list_punctuation(b, ':', object->colon_pad);
    uint32_t comma = b->lists.items[own->comma];
    size_t marks = b->lists.count - own->comma; /* a little more than their bytes */
    uint64_t longest = 0;
    for (const tks_literal *key = keys; key < end; key++)
        longest = tks_max64(longest, key->length);
    own->saved = tks_new_cost_list(b, (size_t)longest + marks);
    for (const tks_literal *key = keys; key < end; key++) {
        if (!key->value)
            continue;
        uint32_t list = object->marks.first ? list_raw_key(b, comma, key)
                                            : list_json_key(b, object, comma, key);
        const uint32_t *suffixes = b->lists.items + list;
        uint32_t *saved = b->lists.items + own->saved;
        note_suffixes(b, object->keys, key, list);
        for (uint32_t at = 0; list + at < b->lists.count; at++)
            if (suffixes[at] < suffixes[0] && suffixes[0] - suffixes[at] > saved[at])
                saved[at] = suffixes[0] - suffixes[at];
    }
}

/* The costliest way through the marks that open a value, from this record on. */
static uint64_t costliest_opener(tks_cost_builder *b, uint32_t record) {
    if (b->program[record] != TKS_RECORD_MARK)
        return 0;
    const tks_mark_record *mark = tks_mark_at(b->m, record);
    uint64_t most = 0;
    set_texts(b, record);
    for (uint32_t i = 0; i < mark->next_count; i++)
        most = tks_max64(most, costliest_opener(b, TKS_AFTER(uint32_t, mark)[i]));
    return most + b->lists.items[TKS_COSTS(tks_mark_costs, b->costs, record)->suffixes];
}

/* If items must differ, any of their lexemes may be the only one with texts left. */
static void set_array(tks_cost_builder *b, uint32_t record) {
    const tks_array_record *array = TKS_RECORD(tks_array_record, b->program, record);
    tks_container_costs *own = TKS_COSTS(tks_container_costs, b->costs, record);
    uint32_t items = TKS_AFTER(tks_slot, array)->miss;
    const tks_value_record *value = tks_value_at(b->m, items);
    set_punctuation(b, record);
    if (array->states)
        own->states = tks_new_cost_list(b, b->program[array->states]);
    if (array->needed) {
        own->needed = tks_new_cost_list(b, array->prefix_count + (size_t)1);
        for (uint32_t slot = 0; slot <= array->prefix_count; slot++)
            b->lists.items[own->needed + slot] = own->item = (uint32_t)TKS_INFINITE_COST;
    }
    for (uint32_t i = 1;
         items && value->distinct && array->min_count > 1 && i <= b->program[value->parts]; i++) {
        uint32_t lexeme = b->program[value->parts + i];
        set_lexeme(b, lexeme, 0);
        /* A whole number is seen under two spellings. */
        uint64_t spellings = tks_is_string(tks_lexeme_at(b->m, lexeme)) ? 1 : 2;
        uint64_t marks =
            costliest_opener(b, value->marks) + TKS_COSTS(tks_lexeme_costs, b->costs, lexeme)->rest;
        own->item = tks_saturate(tks_max64(
            own->item, marks + tks_new_text_cost(b, lexeme, spellings * (array->min_count - 1))));
    }
}

/* For a text of a mark or a literal. In a style, bounds.c takes these all at their worst. */
static uint32_t list_marked_text(tks_cost_builder *b, uint32_t text, uint32_t length) {
    uint32_t list = tks_list_suffix_costs(b, tks_program_text(b->program, text), length);
    if (b->grammar->features & TKS_FEATURE_STYLES)
        cover_list(b, list, &b->max_marked);
    return list;
}

/* Returns the cost of the cheapest, with the mark after it. */
static uint64_t set_literals(tks_cost_builder *b, uint32_t table) {
    uint64_t least = TKS_INFINITE_COST;
    for (uint32_t i = 0; i < b->program[table]; i++) {
        const tks_literal *literal = &tks_table_literals(b->program, table)[i];
        uint64_t closer = price_closer(b, literal->value);
        uint32_t list = list_marked_text(b, literal->text, literal->length);
        note_suffixes(b, table, literal, list);
        least = tks_min64(least, b->lists.items[list] + closer);
    }
    return least;
}

/* A token a byte, for the longest key. */
static uint32_t repeated_key_cost(const tks_cost_builder *b) {
    for (uint32_t byte = 0x80; byte <= 0xF4; byte++)
        if (byte != 0xC0 && byte != 0xC1 && !tks_bit_test(b->costs->byte_tokens, byte))
            return (uint32_t)TKS_INFINITE_COST;
    return 4 * TKS_LONGEST_REPEATED_KEY;
}

static void set_mark(tks_cost_builder *b, uint32_t record) {
    const tks_mark_record *mark = tks_mark_at(b->m, record);
    tks_mark_costs *own = TKS_COSTS(tks_mark_costs, b->costs, record);
    if (own->is_done)
        return;
    own->is_done = true;
    own->suffixes = list_marked_text(b, mark->text, mark->length);
    if (mark->flags & TKS_MARK_REPEATS_KEY)
        b->lists.items[own->suffixes] = repeated_key_cost(b);
    own->literals = tks_saturate(set_literals(b, mark->literals));
    for (uint32_t i = 0; i < mark->next_count; i++)
        set_texts(b, TKS_AFTER(uint32_t, mark)[i]);
}

/* Sets the costs of all texts from a record on, up to any values, which have their own turn. */
static void set_texts(tks_cost_builder *b, uint32_t record) {
    if (b->program[record] == TKS_RECORD_MARK)
        set_mark(b, record);
    else if (b->program[record] == TKS_RECORD_LEXEME)
        set_lexeme(b, record, 0);
    else if (b->program[record] == TKS_RECORD_OBJECT)
        set_object(b, record);
    else if (b->program[record] == TKS_RECORD_ARRAY)
        set_array(b, record);
}

/* Sets the costs of a value's texts. Its own starts as that of its cheapest literal. */
static void set_value(tks_cost_builder *b, uint32_t record) {
    const tks_value_record *value = tks_value_at(b->m, record);
    TKS_COSTS(tks_value_costs, b->costs, record)->least =
        tks_saturate(set_literals(b, value->literals));
    set_texts(b, value->marks);
    for (uint32_t i = 0; i < value->choice_count; i++)
        set_texts(b, TKS_AFTER(uint32_t, value)[i]);
}

/* ---- Containers and values, by the costs of the values as they now stand ---- */

static uint32_t required_cost(const tks_cost_builder *b, const tks_object_record *object) {
    const tks_literal *keys = tks_table_literals(b->program, object->keys);
    uint64_t total = 0;
    tks_spend(b->scope, b->program[object->keys]);
    for (const tks_literal *key = keys; key < keys + b->program[object->keys]; key++)
        total += tks_is_fixed_member(key) ? tks_member_cost(b->costs, key) : 0;
    return tks_saturate(total);
}

/* Only the ways with the fewest items count, so that no maximum stands in the way. */
static void list_array_state_costs(const tks_cost_builder *b, uint32_t record) {
    const tks_array_record *array = TKS_RECORD(tks_array_record, b->program, record);
    const tks_container_costs *own = TKS_COSTS(tks_container_costs, b->costs, record);
    uint32_t *costs = b->lists.items + own->states;
    uint32_t count = b->program[array->states];
    tks_spend(b->scope, (uint64_t)count * (array->prefix_count + 1));
    for (uint32_t i = 1; i <= count; i++) {
        const uint32_t *row = tks_array_state(b->program, array, i % count);
        uint64_t least = row[0] ? TKS_INFINITE_COST : 0;
        for (uint32_t slot = 0; slot <= array->prefix_count; slot++) {
            uint32_t next = row[1 + slot];
            if (next == TKS_UNBOUNDED || *tks_array_state(b->program, array, next) >= row[0])
                continue;
            uint64_t item =
                array->needed ? b->lists.items[own->needed + slot]
                              : tks_terminal_cost(b->costs, TKS_AFTER(tks_slot, array)[slot].miss);
            least = tks_min64(least, item + b->lists.items[own->comma] + costs[next]);
        }
        costs[i % count] = (uint32_t)least;
    }
}

/* The members or items that an empty container needs, each with a comma, priced as a frame. */
static uint64_t contents_cost(const tks_cost_builder *b, uint32_t record) {
    tks_machine *m = b->m;
    m->heap.used = 1;
    const tks_frame *frame = tks_frame_at(m, tks_empty_frame(m, 0, record));
    tks_container_costs *own = TKS_COSTS(tks_container_costs, b->costs, record);
    if (tks_frame_is_object(m, frame))
        own->required = required_cost(b, tks_object_of(m, frame));
    else if (tks_array_of(m, frame)->states)
        list_array_state_costs(b, record);
    *m->work_left = 0;
    uint64_t cost = own->required + tks_frame_cost(m, frame);
    tks_spend(b->scope, (uint64_t) - *m->work_left);
    return cost;
}

static uint64_t container_cost(const tks_cost_builder *b, uint32_t record) {
    const tks_container_costs *own = TKS_COSTS(tks_container_costs, b->costs, record);
    bool is_object = b->program[record] == TKS_RECORD_OBJECT;
    uint64_t missing = contents_cost(b, record);
    tks_container_marks marks = TKS_RECORD(tks_container_record, b->program, record)->marks;
    if (missing >= TKS_INFINITE_COST)
        return TKS_INFINITE_COST;
    if (!missing)
        return marks.first ? own->close
                           : own->close - (uint64_t)1 + pair_cost(b, is_object ? "{}" : "[]");
    /* The first has no comma. */
    return missing - b->lists.items[own->comma] +
           (marks.first ? tks_closer_cost(b->costs, marks.first) : 1) + own->close;
}

static uint64_t lexeme_cost(const tks_cost_builder *b, uint32_t record) {
    const tks_lexeme_record *lexeme = tks_lexeme_at(b->m, record);
    const tks_dfa *dfa = b->grammar->dfas[lexeme->automaton];
    bool may_be_empty =
        lexeme->flags == TKS_LEXEME_QUOTED && tks_lexeme_accepts(lexeme, dfa, dfa->start, 0);
    return may_be_empty ? pair_cost(b, "\"\"") : tks_terminal_cost(b->costs, record);
}

/* The cheapest way from the start of a record to the end of its value. */
static uint64_t cost_from(const tks_cost_builder *b, uint32_t record) {
    if (b->program[record] == TKS_RECORD_OBJECT || b->program[record] == TKS_RECORD_ARRAY)
        return container_cost(b, record);
    if (b->program[record] == TKS_RECORD_LEXEME)
        return lexeme_cost(b, record);
    if (b->program[record] == TKS_RECORD_VALUE)
        return tks_terminal_cost(b->costs, record);
    const tks_mark_record *mark = tks_mark_at(b->m, record);
    const tks_mark_costs *own = TKS_COSTS(tks_mark_costs, b->costs, record);
    uint64_t least = own->literals;
    tks_spend(b->scope, mark->next_count);
    for (uint32_t i = 0; i < mark->next_count; i++)
        least = tks_min64(least, cost_from(b, TKS_AFTER(uint32_t, mark)[i]));
    return least + b->lists.items[own->suffixes];
}

/* Brings the values' costs down to a fixed point. */
static void relax_value_costs(const tks_cost_builder *b, const uint32_t *values, uint32_t count) {
    for (bool changed = true; changed;) {
        changed = false;
        tks_spend(b->scope, count);
        for (uint32_t i = count; i--;) {
            const tks_value_record *value = tks_value_at(b->m, values[i]);
            tks_value_costs *own = TKS_COSTS(tks_value_costs, b->costs, values[i]);
            uint64_t least = value->marks ? cost_from(b, value->marks) : TKS_INFINITE_COST;
            for (uint32_t j = 0; j < value->choice_count; j++)
                least = tks_min64(least, cost_from(b, TKS_AFTER(uint32_t, value)[j]));
            changed |= tks_lower_cost(&own->least, least);
        }
    }
}

void tks_set_value_costs(tks_cost_builder *b) {
    const tks_grammar *grammar = b->grammar;
    const tks_cfg_tables *tables = TKS_RECORD(tks_cfg_tables, b->program, grammar->rules);
    const uint32_t *terminals = grammar->rules ? b->program + tables->terminals : &grammar->root;
    for (uint32_t i = 0; i < (grammar->rules ? tables->terminal_count : 1); i++)
        set_texts(b, terminals[i]);
    const uint32_t *values = b->program + grammar->values;
    uint32_t count = 0;
    for (; values[count]; count++)
        set_value(b, values[count]);
    do
        relax_value_costs(b, values, count);
    while (tks_lower_needed_items(b));
}
