/* Writing the values of a style. Its punctuation becomes *marks*: records of a fixed text and what
 * may follow it. Its strings are *raw*: lexemes with no escapes, which end at a closing mark. */
#include "compile/schema/lower/lower.h"

/* What may come after a mark. */
typedef struct successors {
    tks_words records;
    uint32_t literals;
} successors;

static const tks_mark_record *mark_at(const tks_lowerer *l, uint32_t record) {
    return (const tks_mark_record *)tks_words_at(l, record);
}

/* Templates put a line break between tags, whatever JSON's whitespace is limited to. */
static uint32_t spacing_of_marks(const tks_lowerer *l) {
    return tks_max(l->spacing, tks_style_is_tagged(l->style));
}

static uint32_t write_mark(tks_lowerer *l, uint32_t flags, tks_bytes text, successors next) {
    tks_map_entry *known =
        tks_map_add(l->scope, &l->marks, text.length ? text.data : "", text.length);
    if (!known->number)
        known->number = tks_builder_append(l->builder, text.data, text.length);
    tks_mark_record mark = {.kind = TKS_RECORD_MARK,
                            .flags = flags,
                            .spacing = spacing_of_marks(l),
                            .text = 4 * (uint32_t)known->number,
                            .length = (uint32_t)text.length,
                            .literals = next.literals,
                            .next_count = next.records.count};
    return tks_builder_add_record(l->builder, &mark, sizeof mark, next.records.items,
                                  mark.next_count);
}

static uint32_t mark_before(tks_lowerer *l, uint32_t flags, tks_bytes text, uint32_t next) {
    return write_mark(l, flags, text, (successors){{&next, 1, 1}, 0});
}

/* A mark with no record after it, which all its uses share. */
static uint32_t last_mark(tks_lowerer *l, uint32_t flags, tks_bytes text) {
    /* No text has a NUL, so this key is none of theirs. */
    tks_bytes key = tks_join_texts(l->scope, (tks_bytes){(char[]){0, (char)flags}, 2}, text);
    const tks_map_entry *known = tks_map_find(&l->marks, key.data, key.length);
    if (known)
        return (uint32_t)known->number;
    uint32_t offset = write_mark(l, flags, text, (successors){0});
    tks_map_add(l->scope, &l->marks, key.data, key.length)->number = offset;
    return offset;
}

/* A NUL in the text stands for an undeclared key. */
static uint32_t closing_mark(tks_lowerer *l, uint32_t flags, tks_bytes text) {
    const char *key = memchr(text.data, 0, text.length);
    if (!key)
        return last_mark(l, flags | TKS_MARK_ENDS_VALUE, text);
    tks_bytes before = {text.data, (size_t)(key - text.data)};
    tks_bytes after = {key + 1, text.length - before.length - 1};
    uint32_t repeat =
        after.length
            ? mark_before(l, TKS_MARK_REPEATS_KEY, TKS_LITERAL(""), closing_mark(l, 0, after))
            : last_mark(l, TKS_MARK_REPEATS_KEY | TKS_MARK_ENDS_VALUE, TKS_LITERAL(""));
    return mark_before(l, flags, before, repeat);
}

/* For a lexeme or a container. */
static void add_part(tks_lowerer *l, successors *next, uint32_t record) {
    TKS_PUSH(l->scope, l->parts, record);
    TKS_PUSH(l->scope, next->records, record);
}

/* Adds a mark, unless nothing can follow it. */
static void add_mark(tks_lowerer *l, successors *choices, uint32_t flags, tks_bytes text,
                     successors next) {
    if (next.records.count || next.literals)
        TKS_PUSH(l->scope, choices->records, write_mark(l, flags, text, next));
}

static uint32_t opening_flags(tks_value_role role) {
    return role == TKS_ROLE_DISTINCT ? TKS_MARK_DISTINCT : 0;
}

/* ---- Raw strings ---- */

static void add_raw_lexeme(tks_lowerer *l, successors *choices, tks_text_set texts,
                           tks_value_role role, uint32_t closer) {
    tks_language language = tks_exact_language(l->ctx, texts);
    if (tks_language_is_empty(language))
        return;
    tks_lexeme_record record = {
        .flags = TKS_LEXEME_RAW | TKS_LEXEME_MARKED | tks_lexeme_flags(role), .value = closer};
    tks_bit_set(record.follow, *tks_program_text(tks_words_at(l, 0), mark_at(l, closer)->text));
    if (mark_at(l, closer)->flags & TKS_MARK_AFTER_NEWLINE)
        tks_bit_set(record.follow, '\n');
    add_part(l, choices, tks_builder_add_lexeme(l->builder, language, record));
}

static tks_text_set matching(tks_lowerer *l, tks_text_set texts, const char *pattern) {
    return tks_texts_intersect(l->ctx, texts, tks_texts_matching(l->ctx, tks_bytes_of(pattern)));
}

/* The strings of one value, in two groups if a parser trims a newline from each end. */
typedef struct raw_strings {
    successors bare, after_newline;
    tks_value_role role;
    tks_bytes closer;
} raw_strings;

/* A string that ends in a newline needs another after it, for the parser to trim. */
static void add_trimmed(tks_lowerer *l, const raw_strings *raw, successors *choices,
                        tks_text_set texts) {
    tks_bytes newline_first = tks_join_texts(l->scope, TKS_LITERAL("\n"), raw->closer);
    add_raw_lexeme(l, choices, texts, raw->role, closing_mark(l, 0, newline_first));
    add_raw_lexeme(l, choices, matching(l, texts, "^$|[^\\n]$"), raw->role,
                   closing_mark(l, 0, raw->closer));
}

static void add_raw_texts(tks_lowerer *l, raw_strings *raw, tks_text_set texts) {
    tks_schema_ctx *c = l->ctx;
    /* Trimming can be left to the parser where any string will do. */
    if (!l->style->trim_newlines ||
        (!tks_keeps_texts(raw->role) && tks_texts_equal(texts, tks_raw_texts(c, TKS_ALL_TEXTS)))) {
        add_raw_lexeme(l, &raw->bare, texts, raw->role, closing_mark(l, 0, raw->closer));
    } else if (tks_texts_may_hold(c, texts, '\n')) {
        add_trimmed(l, raw, &raw->after_newline, texts);
        add_trimmed(l, raw, &raw->bare, matching(l, texts, "^$|^[^\\n]"));
    } else {
        uint32_t count = raw->bare.records.count;
        add_raw_lexeme(l, &raw->bare, texts, raw->role,
                       closing_mark(l, TKS_MARK_AFTER_NEWLINE, raw->closer));
        if (raw->bare.records.count > count)
            TKS_PUSH(l->scope, raw->after_newline.records, raw->bare.records.items[count]);
    }
}

/* A table has no place for an empty text or a NUL, and knows nothing of trimming or of items that
 * must differ. */
static bool fits_table(const tks_lowerer *l, const raw_strings *raw, tks_bytes text) {
    return !tks_keeps_texts(raw->role) && text.length && !memchr(text.data, 0, text.length) &&
           !(l->style->trim_newlines &&
             (text.data[0] == '\n' || text.data[text.length - 1] == '\n'));
}

static successors write_raw_strings(tks_lowerer *l, const tks_value_draft *draft,
                                    tks_bytes closer) {
    tks_schema_ctx *c = l->ctx;
    tks_shapes shapes = draft->plan->set->of[TKS_JSON_STRING];
    /* Otherwise the plan has only strings that can be raw. */
    bool optional = !tks_style_is_tagged(l->style) && l->style->json_strings;
    raw_strings raw = {.role = draft->role, .closer = closer};
    tks_bytes_vec others = {0};
    for (uint32_t i = 0; i < shapes.count; i++) {
        tks_bytes_vec literals = shapes.items[i]->literals;
        tks_text_set texts = shapes.items[i]->string.subset;
        if (!literals.count && (!texts.cached || texts.cached->language.dfa))
            add_raw_texts(l, &raw, optional ? tks_raw_texts(c, texts) : texts);
        for (uint32_t j = 0; j < literals.count; j++) {
            tks_bytes text = literals.items[j];
            if (optional && !tks_texts_contain(c, tks_raw_texts(c, TKS_ALL_TEXTS), text))
                continue;
            if (fits_table(l, &raw, text))
                TKS_PUSH(l->scope, l->literals, (tks_table_entry){.text = text});
            else
                TKS_PUSH(l->scope, others, text);
        }
    }
    if (others.count)
        add_raw_texts(l, &raw,
                      tks_texts_of(tks_cached_texts(l->builder, others.items, others.count)));
    if (l->literals.count) {
        uint32_t mark =
            closing_mark(l, l->style->trim_newlines ? TKS_MARK_AFTER_NEWLINE : 0, closer);
        for (uint32_t i = 0; i < l->literals.count; i++)
            l->literals.items[i].literal.value = mark;
        raw.bare.literals = tks_write_table(l);
        raw.after_newline.literals = l->style->trim_newlines ? raw.bare.literals : 0;
    }
    add_mark(l, &raw.bare, 0, TKS_LITERAL("\n"), raw.after_newline);
    return raw.bare;
}

/* ---- Containers ---- */

/* `closer` is the text after the object, if it is a member's or an item's value. */
static successors write_objects(tks_lowerer *l, const tks_plan *plan, tks_bytes closer) {
    const tks_style *style = l->style;
    tks_bytes close = tks_bytes_of(style->close);
    successors objects = {0};
    if (!plan->objects.count)
        return objects;
    tks_container_marks marks = {.first =
                                     last_mark(l, TKS_MARK_AFTER_SPACE | TKS_MARK_BEGINS_MEMBER,
                                               tks_bytes_of(style->key_open))};
    marks.more = style->separator[0]
                     ? mark_before(l, 0, tks_bytes_of(style->separator), marks.first)
                     : marks.first;
    if (close.length && closer.length)
        marks.close = mark_before(l, 0, close, closing_mark(l, TKS_MARK_AFTER_SPACE, closer));
    else if (close.length || closer.length)
        marks.close = closing_mark(l, 0, close.length ? close : closer);
    for (uint32_t i = 0; i < plan->objects.count; i++)
        add_part(l, &objects, tks_write_object(l, &plan->objects.items[i], marks));
    successors opened = {0};
    if (style->open[0])
        add_mark(l, &opened, 0, tks_bytes_of(style->open), objects);
    return style->open[0] ? opened : objects;
}

/* The last byte of item_open goes with the value, as key_close does. */
static void add_arrays(tks_lowerer *l, successors *choices, const tks_plan *plan,
                       tks_bytes closer) {
    tks_bytes open = {l->style->item_open, strlen(l->style->item_open) - 1};
    for (uint32_t i = 0; i < plan->arrays.count; i++) {
        uint32_t item = last_mark(l, TKS_MARK_AFTER_SPACE | TKS_MARK_BEGINS_MEMBER, open);
        tks_container_marks marks = {item, item, closing_mark(l, 0, closer)};
        add_part(l, choices, tks_write_array(l, &plan->arrays.items[i], marks));
    }
}

/* ---- Values ---- */

/* Adds choices that start with a mark, or are containers whose members do. */
static void add_marked(tks_lowerer *l, tks_value_draft *draft, successors choices) {
    const uint32_t *program = tks_words_at(l, 0);
    for (uint32_t i = 0; i < choices.records.count; i++) {
        uint32_t mark = choices.records.items[i];
        if (program[mark] != TKS_RECORD_MARK)
            mark = TKS_RECORD(tks_container_record, program, mark)->marks.first;
        tks_bit_set(draft->record.first_bytes, *tks_program_text(program, mark_at(l, mark)->text));
    }
    if (choices.records.count || choices.literals)
        draft->record.marks = write_mark(l, 0, TKS_LITERAL(""), choices);
}

static unsigned types_of(const tks_plan *plan) {
    unsigned types = (plan->arrays.count ? 1U << TKS_JSON_ARRAY : 0) |
                     (plan->objects.count ? 1U << TKS_JSON_OBJECT : 0);
    for (unsigned type = 0; type <= TKS_JSON_NUMBER; type++)
        types |= plan->set->of[type].count ? 1U << type : 0;
    return types;
}

static const char *opener_of(const tks_style *style, unsigned type) {
    return style->value_open[type > TKS_JSON_FALSE ? type - 1 : type];
}

/* The values of those types, which are no strings, up to the end of their closer. */
static successors write_non_strings(tks_lowerer *l, const tks_value_draft *draft, unsigned types) {
    successors choices = {0};
    if (l->style->nested && (types & 1U << TKS_JSON_OBJECT))
        choices = write_objects(l, draft->plan, draft->closer);
    if (l->style->nested && (types & 1U << TKS_JSON_ARRAY))
        add_arrays(l, &choices, draft->plan, draft->closer);
    types &= l->style->nested ? (1U << TKS_JSON_STRING) - 1 : TKS_ALL_TYPES;
    if (!types)
        return choices;
    tks_value_draft json = {.plan = draft->plan, .role = draft->role};
    tks_reserve_value(l, &json);
    json.closing_mark = closing_mark(l, TKS_MARK_AFTER_SPACE, draft->closer);
    tks_add_json(l, &json, types);
    add_marked(l, &json, (successors){.literals = json.record.literals});
    json.record.literals = 0; /* they have a closer, so that mark leads to them */
    memcpy(tks_words_at(l, json.offset), &json.record, sizeof json.record);
    TKS_PUSH(l->scope, choices.records, json.offset);
    return choices;
}

static void add_tagged(tks_lowerer *l, successors *choices, const tks_value_draft *draft) {
    const tks_style *style = l->style;
    uint32_t flags = opening_flags(draft->role);
    bool spaced = style->space_after_key;
    uint32_t inner_flags = flags | (spaced ? TKS_MARK_AFTER_SPACE : 0U);
    tks_bytes start = spaced ? TKS_LITERAL("") : draft->opener;
    successors openers = {0};
    add_mark(l, &openers, inner_flags,
             tks_join_texts(l->scope, start, tks_bytes_of(style->value_open[TKS_STYLE_STRING])),
             write_raw_strings(l, draft, draft->closer));
    for (unsigned left = types_of(draft->plan), alike; left; left &= ~alike) {
        const char *opener = opener_of(style, tks_ctz32(left));
        alike = 0;
        for (unsigned type = 0; type < TKS_TYPE_COUNT; type++)
            alike |= strcmp(opener_of(style, type), opener) ? 0 : left & 1U << type;
        add_mark(l, &openers, inner_flags, tks_join_texts(l->scope, start, tks_bytes_of(opener)),
                 write_non_strings(l, draft, alike));
    }
    if (spaced)
        add_mark(l, choices, flags, draft->opener, openers);
    else
        *choices = openers;
}

/* As in JSON, but for the style's strings and objects. */
static void add_untagged(tks_lowerer *l, successors *choices, tks_value_draft *draft) {
    const tks_style *style = l->style;
    tks_bytes quote = tks_bytes_of(style->quote);
    if (style->nested)
        *choices = write_objects(l, draft->plan, TKS_LITERAL(""));
    if (quote.length)
        add_mark(l, choices, opening_flags(draft->role), quote, write_raw_strings(l, draft, quote));
    tks_add_json(l, draft,
                 TKS_ALL_TYPES & ~(style->nested ? 1U << TKS_JSON_OBJECT : 0) &
                     ~(style->json_strings ? 0 : 1U << TKS_JSON_STRING));
}

void tks_write_styled(tks_lowerer *l, tks_value_draft *draft) {
    successors choices = {0};
    draft->record.spacing = spacing_of_marks(l);
    l->builder->features |= TKS_FEATURE_STYLES;
    if (draft->plan->level == TKS_LEVEL_ARGUMENTS) {
        choices = write_objects(l, draft->plan, TKS_LITERAL(""));
        for (const char *space = l->style->open[0] ? "" : " \t\r\n"; *space; space++)
            tks_bit_set(draft->record.first_bytes, (uint8_t)*space);
    } else if (tks_style_is_tagged(l->style)) {
        add_tagged(l, &choices, draft);
    } else if (!draft->opener.length) {
        add_untagged(l, &choices, draft);
    } else {
        /* The bare value was queued before this one, so it is written. */
        uint32_t value = draft->plan->records[tks_role_of(draft->plan, TKS_ROLE_NESTED)];
        TKS_PUSH(l->scope, choices.records, mark_before(l, 0, draft->opener, value));
        draft->record.parts = ((const tks_value_record *)tks_words_at(l, value))->parts;
    }
    if (l->parts.count)
        draft->record.parts = tks_builder_add_record(l->builder, &l->parts.count, sizeof(uint32_t),
                                                     l->parts.items, l->parts.count);
    add_marked(l, draft, choices);
}

static uint32_t marked_value_for(tks_lowerer *l, tks_plan *plan, tks_value_role role,
                                 tks_bytes opener, tks_bytes closer) {
    if (!tks_has_value(plan))
        return 0;
    role = tks_role_of(plan, role);
    if (!tks_style_is_tagged(l->style))
        tks_value_for(l, plan, TKS_ROLE_NESTED);
    uintptr_t head[] = {(uintptr_t)plan, role, (uintptr_t)opener.data};
    tks_bytes key = tks_join_texts(l->scope, (tks_bytes){(const char *)head, sizeof head}, closer);
    tks_map_entry *known = tks_map_add(l->scope, &l->members, key.data, key.length);
    if (!known->number) {
        tks_value_draft draft = {.plan = plan, .role = role, .opener = opener, .closer = closer};
        tks_reserve_value(l, &draft);
        known->number = draft.offset;
        TKS_PUSH(l->scope, l->queue, draft);
    }
    return (uint32_t)known->number;
}

uint32_t tks_member_for(tks_lowerer *l, tks_plan *plan, tks_bytes key, bool styled) {
    if (!styled)
        return tks_value_for(l, plan, TKS_ROLE_NESTED);
    key = key.length ? tks_style_spell_key(l->scope, l->style, key) : TKS_LITERAL("\0");
    return marked_value_for(l, plan, TKS_ROLE_NESTED, tks_bytes_of(l->style->key_close),
                            tks_style_closer(l->scope, l->style, key));
}

uint32_t tks_item_for(tks_lowerer *l, tks_plan *plan, tks_value_role role, bool styled) {
    if (!styled)
        return tks_value_for(l, plan, role);
    tks_bytes opener = {l->style->item_open + strlen(l->style->item_open) - 1, 1};
    return marked_value_for(l, plan, role, opener, tks_bytes_of(l->style->item_close));
}
