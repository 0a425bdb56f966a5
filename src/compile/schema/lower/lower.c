/* Writing plans into the program as JSON's values, objects and arrays. */
#include "compile/schema/lower/lower.h"

#include "base/json_writer.h"
#include "base/order.h"
#include "regex/regex.h"

/* A frame has a bit for each floating key, and must fit a cell. */
#define MAX_FLOATING_KEYS 1000000U

void tks_reserve_value(tks_lowerer *l, tks_value_draft *draft) {
    const tks_plan *plan = draft->plan;
    bool distinct = draft->role == TKS_ROLE_DISTINCT;
    /* Distinct literals become two lexemes at most. After an opener, marks hold the choices. */
    size_t choices = (size_t)plan->strings.count + plan->set->of[TKS_JSON_NUMBER].count +
                     plan->objects.count + plan->arrays.count +
                     (tks_keeps_texts(draft->role) ? 2 : 0);
    draft->offset = tks_builder_reserve(l->builder, sizeof draft->record / 4 +
                                                        (draft->opener.length ? 0 : choices));
    draft->record = (tks_value_record){
        .kind = TKS_RECORD_VALUE,
        .spacing = l->spacing,
        .distinct = distinct,
        .compared = draft->role == TKS_ROLE_COMPARED,
        .parts = draft->offset + (uint32_t)offsetof(tks_value_record, choice_count) / 4};
    l->builder->features |= TKS_FEATURE_JSON | (distinct ? TKS_FEATURE_DISTINCT : 0U);
    TKS_PUSH(l->scope, l->builder->values, draft->offset);
}

uint32_t tks_value_for(tks_lowerer *l, tks_plan *plan, tks_value_role role) {
    if (!tks_has_value(plan))
        return 0;
    role = tks_role_of(plan, role);
    if (!plan->records[role]) {
        tks_value_draft draft = {.plan = plan, .role = role};
        tks_reserve_value(l, &draft);
        plan->records[role] = draft.offset;
        TKS_PUSH(l->scope, l->queue, draft);
    }
    return plan->records[role];
}

uint32_t tks_write_table(tks_lowerer *l) {
    tks_table_entry *items = l->literals.items;
    size_t bytes = 0;
    tks_spend(l->scope, 16 * (uint64_t)l->literals.count);
    uint32_t count = tks_sort_distinct(items, l->literals.count, sizeof *items, tks_compare_texts);
    for (uint32_t i = 0; i < count; i++)
        bytes += items[i].text.length + 1;
    size_t head_words = 1 + count * sizeof(tks_literal) / 4;
    uint32_t table = tks_builder_reserve(l->builder, head_words + (bytes + 3) / 4);
    uint32_t text = (uint32_t)(table + head_words) * 4;
    *tks_words_at(l, table) = count;
    for (uint32_t i = 0; i < count; i++) {
        items[i].literal.text = text;
        items[i].literal.length = (uint32_t)items[i].text.length;
        ((tks_literal *)tks_words_at(l, table + 1))[i] = items[i].literal;
        memcpy((char *)tks_words_at(l, 0) + text, items[i].text.data, items[i].text.length);
        text += items[i].literal.length + 1;
    }
    l->literals.count = 0;
    return table;
}

static uint32_t write_key_lexeme(tks_lowerer *l, tks_planned_rule rule, uint32_t flags,
                                 bool styled) {
    tks_lexeme_record record = {.flags = (styled ? TKS_LEXEME_RAW : TKS_LEXEME_QUOTED) |
                                         (rule.value->compared ? TKS_LEXEME_COMPARED : 0U) |
                                         TKS_LEXEME_KEY | flags,
                                .value = tks_member_for(l, rule.value, TKS_LITERAL(""), styled)};
    if (styled && tks_style_repeats_keys(l->style))
        record.flags |= TKS_LEXEME_REPEATED;
    if (styled)
        tks_bit_set(record.follow, (uint8_t)l->style->key_close[0]);
    return tks_builder_add_lexeme(l->builder, rule.keys, record);
}

/* For a key with a level, the value that its literal names: the first class that has one. */
static tks_plan *first_class(const tks_object_plan *object, const tks_planned_key *key) {
    const tks_planned_level *level = &object->diagram->levels.items[key->level - 1];
    for (uint32_t i = 0; i < level->classes.count; i++)
        if (level->classes.items[i]->has_value)
            return level->classes.items[i];
    return NULL;
}

static void write_keys(tks_lowerer *l, const tks_object_plan *object, tks_object_record *record) {
    record->next_required = tks_builder_reserve(l->builder, object->key_count + (size_t)1);
    uint32_t undecided = 0; /* the first rank whose next required key is not known yet */
    bool styled = record->marks.first != 0;
    for (uint32_t i = 0; i < object->key_count; i++) {
        const tks_planned_key *key = &object->keys[i];
        if (styled && !tks_can_write_key(l->ctx, key->name, TKS_LEVEL_ARGUMENTS))
            continue; /* nor can an undeclared key spell it */
        tks_plan *value = key->level ? first_class(object, key) : key->value;
        tks_literal literal = {.value = tks_member_for(l, value, key->name, styled)};
        if (literal.value) {
            literal.flags =
                (key->required ? TKS_KEY_REQUIRED : 0U) | (key->floating ? TKS_KEY_FLOATING : 0U);
            literal.rank = key->floating ? record->floating_count++ : record->ordered_count++;
            record->required_count += key->required;
        }
        while (literal.flags == TKS_KEY_REQUIRED && undecided <= literal.rank)
            tks_words_at(l, record->next_required)[undecided++] = literal.rank;
        literal.flags |= literal.value && key->level ? TKS_KEY_IN_DIAGRAM : 0U;
        tks_bytes name = styled ? tks_style_spell_key(l->scope, l->style, key->name) : key->name;
        TKS_PUSH(l->scope, l->literals,
                 (tks_table_entry){tks_json_quoted(l->scope, name, !styled), literal, key->level});
    }
    while (undecided <= record->ordered_count)
        tks_words_at(l, record->next_required)[undecided++] = record->ordered_count;
    if (record->floating_count > MAX_FLOATING_KEYS)
        tks_fail(l->scope, TKS_ERROR_LIMIT, "an object has more keys than the limit of %u",
                 MAX_FLOATING_KEYS);
    record->keys = tks_write_table(l);
    if (object->diagram)
        record->diagram = tks_write_diagram(l, object, record, l->literals.items);
}

uint32_t tks_write_object(tks_lowerer *l, const tks_object_plan *object,
                          tks_container_marks marks) {
    tks_object_record record = {.kind = TKS_RECORD_OBJECT,
                                .marks = marks,
                                .flags = object->flags,
                                .comma_pad = marks.first ? 0 : l->comma_pad,
                                .colon_pad = marks.first ? 0 : l->colon_pad,
                                .min_count = object->min,
                                .max_count = object->max,
                                .required_count = object->extras.count,
                                .extra_key_count = object->extras.count};
    if (object->flags & TKS_OBJECT_KEEPS_KEYS)
        l->builder->features |= TKS_FEATURE_DISTINCT;
    write_keys(l, object, &record);
    tks_words lexemes = {0};
    for (uint32_t i = 0; i < object->rules.count; i++)
        if (object->rules.items[i].value->has_value)
            TKS_PUSH(l->scope, lexemes,
                     write_key_lexeme(l, object->rules.items[i], 0, marks.first));
    for (uint32_t i = 0; i < object->extras.count; i++) {
        uint32_t flags = TKS_LEXEME_EXTRA_KEY | i << TKS_LEXEME_EXTRA_KEY_SHIFT;
        TKS_PUSH(l->scope, lexemes,
                 write_key_lexeme(l, object->extras.items[i], flags, marks.first));
    }
    record.lexeme_count = lexemes.count;
    return tks_builder_add_record(l->builder, &record, sizeof record, lexemes.items, lexemes.count);
}

uint32_t tks_write_array(tks_lowerer *l, const tks_array_plan *array, tks_container_marks marks) {
    tks_array_record record = array->record;
    tks_value_role role = array->distinct ? TKS_ROLE_DISTINCT : TKS_ROLE_NESTED;
    tks_words slots = {0}; /* each as a tks_slot */
    tks_words needed = {0};
    for (uint32_t i = 0; i <= record.prefix_count; i++) {
        const tks_planned_slot *slot = &array->slots[i];
        TKS_PUSH(l->scope, slots, tks_item_for(l, slot->miss, role, marks.first));
        TKS_PUSH(l->scope, slots, tks_item_for(l, slot->hit, TKS_ROLE_NESTED, marks.first));
        TKS_PUSH(l->scope, needed, tks_min(array->needed, tks_count_of(slot->miss).count));
    }
    record.marks = marks;
    record.comma_pad = marks.first ? 0 : l->comma_pad;
    record.states = array->counted ? tks_append_words(l, array->states) : 0;
    record.needed = array->needed ? tks_append_words(l, needed) : 0;
    if (record.flags & TKS_ARRAY_COMPARES)
        l->builder->features |= TKS_FEATURE_COMPARED_ITEMS;
    return tks_builder_add_record(l->builder, &record, sizeof record, slots.items, slots.count);
}

static void add_choice(tks_lowerer *l, tks_value_draft *draft, uint32_t choice) {
    uint32_t *choices = tks_words_at(l, draft->offset + (uint32_t)sizeof draft->record / 4);
    choices[draft->record.choice_count++] = choice;
    if (l->style)
        TKS_PUSH(l->scope, l->parts, choice);
}

/* Adds the bytes with which a JSON string may spell the first code point of a text. */
static void add_first_bytes(const tks_dfa *dfa, uint32_t *bytes) {
    for (uint32_t byte = ' '; byte < 0x80; byte++)
        if (byte != '"' && tks_dfa_next(dfa, dfa->start, byte))
            tks_bit_set(bytes, byte);
    tks_bit_set(bytes, '\\');
    for (uint32_t range = 0; range < dfa->range_count; range++)
        if (tks_dfa_row(dfa, dfa->start)[tks_dfa_range_class(dfa, range)])
            memset(bytes + TKS_BYTE_SET_WORDS / 2, 0xFF, TKS_BYTE_SET_WORDS / 2 * sizeof *bytes);
}

/* A string is a chain of lexemes, mostly of one, written from the last to the first. */
static void add_string(tks_lowerer *l, tks_value_draft *draft, const tks_language *parts,
                       uint32_t count) {
    tks_lexeme_record record = {.flags = TKS_LEXEME_QUOTED | tks_lexeme_flags(draft->role)};
    record.value = tks_builder_add_lexeme(l->builder, parts[--count], record);
    tks_bit_set(record.follow, '"');
    for (; count; count--) {
        if (!tks_language_contains(parts[count], TKS_LITERAL("")))
            memset(record.follow, 0, sizeof record.follow);
        add_first_bytes(parts[count].dfa, record.follow);
        record.flags |= TKS_LEXEME_PART;
        record.value = tks_builder_add_lexeme(l->builder, parts[count - 1], record);
        l->builder->features |= TKS_FEATURE_SPLIT_STRINGS;
    }
    tks_bit_set(draft->record.first_bytes, '"');
    add_choice(l, draft, record.value);
}

/* For a number, or a word such as `true`. */
static void add_unquoted_lexeme(tks_lowerer *l, tks_value_draft *draft, tks_language language) {
    tks_lexeme_record record = {.flags = tks_lexeme_flags(draft->role) |
                                         (draft->closing_mark ? TKS_LEXEME_MARKED : 0U),
                                .value = draft->closing_mark};
    for (uint32_t byte = '-'; byte <= 'z'; byte++)
        if (tks_dfa_next(language.dfa, language.dfa->start, byte))
            tks_bit_set(draft->record.first_bytes, byte);
    if (draft->plan->level != TKS_LEVEL_JSON) {
        const char *markers[] = {l->style->separator, l->style->close, l->style->key_open,
                                 l->style->value_close, l->style->item_close};
        for (size_t i = 0; i < TKS_COUNT_OF(markers); i++)
            tks_bit_set(record.follow, markers[i][0] ? (uint8_t)markers[i][0] : ',');
    }
    for (const char *byte = ",]} \t\r\n"; *byte; byte++)
        tks_bit_set(record.follow, (uint8_t)*byte);
    /* A root may stand in another grammar, where anything can follow. */
    if (draft->role == TKS_ROLE_ROOT)
        memset(record.follow, 0xFF, sizeof record.follow);
    add_choice(l, draft, tks_builder_add_lexeme(l->builder, language, record));
}

/* Gathers a literal for the value's table, or in `kept` for a lexeme if its text is needed. */
static void add_literal(tks_lowerer *l, tks_value_draft *draft, tks_bytes_vec *kept,
                        tks_bytes text) {
    if (tks_keeps_texts(draft->role)) {
        TKS_PUSH(l->scope, *kept, text);
        return;
    }
    tks_bit_set(draft->record.first_bytes, (uint8_t)text.data[0]);
    TKS_PUSH(l->scope, l->literals,
             (tks_table_entry){.text = text, .literal.value = draft->closing_mark});
}

static void add_strings(tks_lowerer *l, tks_value_draft *draft) {
    const tks_plan *plan = draft->plan;
    tks_shapes shapes = plan->set->of[TKS_JSON_STRING];
    bool keeps_texts = tks_keeps_texts(draft->role);
    tks_bytes_vec kept = {0};
    for (uint32_t i = 0; i < plan->strings.count; i++) {
        const tks_string_plan *string = &plan->strings.items[i];
        /* Earlier items are remembered by lexeme, so a distinct string has no parts. */
        if (keeps_texts && string->parts.count > 1)
            add_string(l, draft, (tks_language[]){tks_exact_language(l->ctx, string->texts)}, 1);
        else
            add_string(l, draft, string->parts.items, string->parts.count);
    }
    for (uint32_t i = 0; i < shapes.count; i++) {
        for (uint32_t j = 0; j < shapes.items[i]->literals.count; j++) {
            tks_bytes text = shapes.items[i]->literals.items[j];
            add_literal(l, draft, &kept,
                        keeps_texts ? text : tks_json_quoted(l->scope, text, true));
        }
    }
    if (kept.count)
        add_string(l, draft, &tks_cached_texts(l->builder, kept.items, kept.count)->language, 1);
}

/* A compared number may end in zeros, but has no exponent and is no minus zero. */
static tks_language spellings_of(tks_lowerer *l, const tks_number_set *set, tks_value_role role) {
    if (role != TKS_ROLE_COMPARED || set->integer)
        return tks_cached_numbers(l->builder, set, tks_keeps_texts(role))->language;
    const tks_cached_language *plain =
        tks_cached_regex(l->builder, TKS_LITERAL("^(?:-[0.]*[1-9])?[0-9.]*$"),
                         TKS_REGEX_SEARCH | TKS_REGEX_BUILT_IN);
    return tks_cached_intersect(l->builder, tks_cached_numbers(l->builder, set, false), plain)
        ->language;
}

static void add_unquoted(tks_lowerer *l, tks_value_draft *draft, unsigned types) {
    static const char *const json_words[] = {"null", "false", "true"};
    const char *const *words = draft->plan->level == TKS_LEVEL_JSON ? json_words : l->style->words;
    const tks_shapes *of = draft->plan->set->of;
    tks_bytes_vec kept = {0};
    for (unsigned type = 0; type < TKS_JSON_NUMBER; type++)
        if (of[type].count && (types & 1U << type))
            add_literal(l, draft, &kept, tks_bytes_of(words[type]));
    for (uint32_t i = 0; (types & 1U << TKS_JSON_NUMBER) && i < of[TKS_JSON_NUMBER].count; i++) {
        const tks_any_shape *shape = of[TKS_JSON_NUMBER].items[i];
        if (!shape->literals.count)
            add_unquoted_lexeme(l, draft, spellings_of(l, &shape->number, draft->role));
        for (uint32_t j = 0; j < shape->literals.count; j++) {
            tks_bytes text =
                tks_decimal_spell(l->scope, tks_number_of_literal(shape->literals.items[j]));
            add_literal(l, draft, &kept, text);
            if (!shape->number.integer && !memchr(text.data, '.', text.length))
                add_literal(l, draft, &kept, tks_join_texts(l->scope, text, TKS_LITERAL(".0")));
        }
    }
    if (kept.count)
        add_unquoted_lexeme(l, draft,
                            tks_cached_texts(l->builder, kept.items, kept.count)->language);
}

void tks_add_json(tks_lowerer *l, tks_value_draft *draft, unsigned types) {
    const tks_plan *plan = draft->plan;
    tks_container_marks marks = {.close = draft->closing_mark};
    if (types & 1U << TKS_JSON_STRING)
        add_strings(l, draft);
    add_unquoted(l, draft, types);
    if (l->literals.count)
        draft->record.literals = tks_write_table(l);
    for (uint32_t i = 0; (types & 1U << TKS_JSON_OBJECT) && i < plan->objects.count; i++) {
        tks_bit_set(draft->record.first_bytes, '{');
        add_choice(l, draft, tks_write_object(l, &plan->objects.items[i], marks));
    }
    for (uint32_t i = 0; (types & 1U << TKS_JSON_ARRAY) && i < plan->arrays.count; i++) {
        tks_bit_set(draft->record.first_bytes, '[');
        add_choice(l, draft, tks_write_array(l, &plan->arrays.items[i], marks));
    }
}

static uint32_t write_pad(tks_builder *builder, const char *separator) {
    return separator && separator[1]
               ? 4 * tks_builder_append(builder, separator + 1, strlen(separator + 1))
               : 0;
}

uint32_t tks_lower(tks_schema_ctx *c, tks_plan *root) {
    const tks_grammar_options *options = c->options;
    tks_lowerer l = {.ctx = c,
                     .scope = c->scope,
                     .builder = c->builder,
                     .style = c->spelling.style,
                     .spacing = options->item_separator ? 0 : options->max_whitespace};
    l.comma_pad = write_pad(c->builder, options->item_separator);
    l.colon_pad = write_pad(c->builder, options->key_separator);
    uint32_t record = tks_value_for(&l, root, TKS_ROLE_ROOT);
    for (uint32_t i = 0; i < l.queue.count; i++) {
        tks_value_draft draft = l.queue.items[i];
        c->site = draft.plan->site;
        l.parts.count = 0;
        if (draft.plan->level == TKS_LEVEL_JSON)
            tks_add_json(&l, &draft, TKS_ALL_TYPES);
        else
            tks_write_styled(&l, &draft);
        memcpy(tks_words_at(&l, draft.offset), &draft.record, sizeof draft.record);
    }
    return record;
}
