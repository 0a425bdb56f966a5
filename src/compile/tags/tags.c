/* Each type of format has a function that turns it into nodes of the grammar tree. */
#include "compile/tags/tags.h"

#include "base/json_reader.h"
#include "compile/context/context.h"
#include "compile/gbnf/gbnf.h"
#include "compile/lark/lark.h"
#include "compile/schema/schema.h"
#include "compile/tree/dispatch.h"
#include "compile/tree/tokens.h"

/* What the readers of one source share. Every fault names its JSON Pointer. */
typedef struct tks_tags {
    tks_tree *tree;
    tks_scope *scope;
    tks_json_source source;
    /* What ends the nearest enclosing tag. Free text and free tokens stop there. */
    tks_bytes_vec end_texts;
    tks_words end_tokens;
    tks_map styles, patterns; /* each is read once, however many tags have it */
} tks_tags;

typedef tks_node *format_reader(tks_tags *tags, const tks_json *format);

static format_reader read_format;

/* ---- Fields ---- */

static const tks_json *field(tks_tags *tags, const tks_json *object, const char *key) {
    return tks_json_field(&tags->source, object, key);
}

static tks_bytes string_field(tks_tags *tags, const tks_json *object, const char *key) {
    return tks_json_string(&tags->source, field(tags, object, key));
}

/* An array with at least one item. */
static const tks_json *list_field(tks_tags *tags, const tks_json *object, const char *key) {
    const tks_json *list = tks_json_expect(&tags->source, field(tags, object, key), TKS_JSON_ARRAY);
    if (!list->count)
        TKS_MALFORMED(&tags->source, list, "\"%s\" cannot be empty", key);
    return list;
}

static uint32_t bound_field(tks_tags *tags, const tks_json *object, const char *key) {
    const tks_json *value = tks_json_given(object, key);
    return value ? tks_json_count(&tags->source, value) : TKS_UNBOUNDED;
}

static tks_bytes as_trigger(tks_tags *tags, const tks_json *value) {
    if (!tks_json_string(&tags->source, value).length)
        TKS_MALFORMED(&tags->source, value, "a trigger or an excluded string cannot be empty");
    return tks_json_text(value);
}

/* An id, or a spelling. */
static uint32_t as_token(tks_tags *tags, const tks_json *value) {
    uint32_t token = value->kind == TKS_JSON_STRING
                         ? tks_token_named(tags->tree, tks_json_text(value))
                         : tks_json_count(&tags->source, value);
    if (token >= tags->tree->builder->vocab->usable)
        TKS_MALFORMED(&tags->source, value, "the vocabulary has no token %.*s",
                      TKS_SHOW(tks_json_text(value)));
    return token;
}

/* These read `excludes` and `exclude_tokens`, perhaps after what ends the enclosing tag. */
static tks_bytes_vec with_excludes(tks_tags *tags, tks_bytes_vec texts, const tks_json *object,
                                   bool with_ends) {
    if (with_ends)
        TKS_PUSH_ALL(tags->scope, texts, tags->end_texts);
    const tks_json *list = tks_json_given(object, "excludes");
    for (uint32_t i = 0; list && i < tks_json_expect(&tags->source, list, TKS_JSON_ARRAY)->count;
         i++)
        TKS_PUSH(tags->scope, texts, as_trigger(tags, &list->items[i]));
    return texts;
}

static tks_words excluded_tokens(tks_tags *tags, const tks_json *object, bool with_ends) {
    tks_words tokens = {0};
    if (with_ends)
        TKS_PUSH_ALL(tags->scope, tokens, tags->end_tokens);
    const tks_json *list = tks_json_given(object, "exclude_tokens");
    for (uint32_t i = 0; list && i < tks_json_expect(&tags->source, list, TKS_JSON_ARRAY)->count;
         i++)
        TKS_PUSH(tags->scope, tokens, as_token(tags, &list->items[i]));
    return tokens;
}

/* ---- Sources inside a string ---- */

static void place_in_string(tks_scope *scope, const tks_fault_context *context) {
    tks_error_wrap(scope->error, "in \"%.*s\"", TKS_SHOW(tks_json_key(context->argument)));
    tks_json_locate(&context->source, context->argument);
}

/* The field's text. Until tks_end_part, a fault is placed there. */
static tks_bytes begin_source(tks_tags *tags, const tks_json *object, const char *key) {
    tks_bytes text = string_field(tags, object, key);
    TKS_PUSH(tags->scope, tags->tree->fault_contexts,
             (tks_fault_context){place_in_string, field(tags, object, key), tags->source, 0});
    return text;
}

static tks_node *regex_node(tks_tags *tags, const tks_json *format, unsigned flags) {
    tks_tree *tree = tags->tree;
    tks_bytes pattern = begin_source(tags, format, "pattern");
    tks_node *node = tks_node_spelled_regex(tree, tks_expr_parse(tree->exprs, pattern, flags));
    if (!node->is[TKS_FINISHES])
        tks_fail(tree->scope, TKS_ERROR_UNSATISFIABLE, "no text fits the regex");
    tks_end_part(tree);
    return node;
}

/* XGrammar's dot takes line ends too. */
static tks_node *read_regex(tks_tags *tags, const tks_json *format) {
    tks_tree *tree = tags->tree;
    tks_bytes pattern = string_field(tags, format, "pattern");
    tks_bytes_vec excludes = with_excludes(tags, (tks_bytes_vec){0}, format, false);
    unsigned flags = tks_json_flag(&tags->source, format, "dot_all", true) ? TKS_REGEX_DOT_ALL : 0;
    if (excludes.count) {
        tks_expr all = tks_node_expr(tree, regex_node(tags, format, flags));
        return tks_node_regex(tree,
                              tks_expr_and(tree->exprs, all, tks_free_text(tree, &excludes)->expr));
    }
    if (!flags)
        return regex_node(tags, format, flags);
    tks_map_entry *known = tks_map_add(tags->scope, &tags->patterns, pattern.data, pattern.length);
    /* One that recurs, as a call's id does, is not built into each tool's automaton again. */
    if (known->pointer)
        ((tks_node *)known->pointer)->traits.alone = true;
    else
        known->pointer = regex_node(tags, format, flags);
    return known->pointer;
}

static tks_node *read_grammar(tks_tags *tags, const tks_json *format) {
    tks_tree *tree = tags->tree;
    const tks_json *syntax = tks_json_given(format, "syntax");
    if (syntax && !tks_is_among(tks_json_string(&tags->source, syntax), "ebnf lark"))
        TKS_MALFORMED(&tags->source, syntax, "\"syntax\" must be \"ebnf\" or \"lark\"");
    tks_front_end *read = tks_json_is_among(syntax, "lark") ? tks_lark_read : tks_gbnf_read;
    uint32_t warnings = tree->builder->warnings.count;
    tks_node *node = read(tree, begin_source(tags, format, "grammar"));
    tks_end_part(tree);
    tree->builder->warnings.count = warnings; /* their places are not the source's */
    const tks_json *closer = tks_json_given(format, "closer");
    tks_node *narrowed = closer ? tks_up_to_closer(tree, node, as_trigger(tags, closer)) : node;
    if (narrowed)
        return narrowed;
    tks_report(tags->scope->error, TKS_ERROR_UNSUPPORTED,
               "a complete text may go on past its closing marker, in %%json, a token reference, "
               "a rule with max_tokens or a large parametric rule");
    tks_json_locate(&tags->source, field(tags, format, "grammar"));
    tks_tree_drop(tree);
    return node;
}

/* ---- Formats that hold a JSON Schema, in any style ---- */

static const tks_style *new_style(tks_tags *tags, const tks_json *value) {
    const tks_style *style = tks_style_read(&tags->source, value);
    if (!style)
        return NULL;
    const char *markers[] = {TKS_STYLE_MARKERS(style)};
    for (size_t i = 0; i < TKS_COUNT_OF(markers); i++)
        tks_note_marker(tags->tree, tks_bytes_of(markers[i]));
    for (unsigned type = 0; type < TKS_STYLE_TYPES; type++)
        tks_note_marker(tags->tree, tks_bytes_of(style->value_open[type]));
    return style;
}

static const tks_style *style_of(tks_tags *tags, const tks_json *value) {
    if (value->kind != TKS_JSON_STRING || !value->count)
        return new_style(tags, value);
    tks_map_entry *known = tks_map_add(tags->scope, &tags->styles, value->text, value->count);
    if (!known->pointer)
        known->pointer = (void *)new_style(tags, value);
    return known->pointer;
}

static tks_grammar_options options_of(tks_tags *tags, const tks_json *format) {
    tks_grammar_options options = *tags->tree->options;
    if (tks_json_flag(&tags->source, format, "any_order", false))
        options.key_order = TKS_KEY_ORDER_ANY;
    const tks_json *order = tks_json_given(format, "key_order");
    if (order)
        options.key_order = tks_key_order_read(&tags->source, order);
    const tks_json *whitespace = tks_json_given(format, "max_whitespace_cnt");
    if (whitespace)
        options.max_whitespace = tks_json_count(&tags->source, whitespace);
    if (whitespace && options.max_whitespace > UINT16_MAX)
        tks_json_fail(TKS_ERROR_LIMIT, &tags->source, whitespace,
                      "\"max_whitespace_cnt\" is past the limit on whitespace (%d)", UINT16_MAX);
    return options;
}

/* What may follow the last member in a style that has no brackets. */
static tks_node *trailing_space(tks_tree *tree, const tks_grammar_options *options) {
    static const tks_span spaces[] = {{'\t', '\n'}, {'\r', '\r'}, {' ', ' '}};
    uint32_t most =
        options->item_separator || !options->max_whitespace ? 1 : options->max_whitespace;
    tks_expr space = tks_expr_chars(tree->exprs, spaces, TKS_COUNT_OF(spaces), false);
    return tks_lone_pattern(tree, tks_expr_repeat(tree->exprs, space, 0, most));
}

static tks_node *raw_string_node(tks_tree *tree, tks_schema_terminal terminal) {
    tks_nodes choices = {0};
    TKS_PUSH(tree->scope, choices, terminal.may_be_empty ? tree->empty : tree->nothing);
    for (uint32_t i = 0; i < terminal.raw_records.count; i++)
        TKS_PUSH(tree->scope, choices,
                 tks_node_record(tree, TKS_NODE_RECORD, terminal.raw_records.items[i]));
    return tks_node_choice(tree, choices);
}

/* `style` is NULL for JSON. */
static tks_node *schema_node(tks_tags *tags, const tks_json *format, const tks_json *style) {
    tks_bytes_vec excludes = with_excludes(tags, (tks_bytes_vec){0}, format, false);
    tks_tree *tree = tags->tree;
    const tks_json *closed = tks_json_given(format, "closed");
    if (closed && !tks_bytes_is(tks_json_string(&tags->source, closed), "declared"))
        TKS_MALFORMED(&tags->source, closed, "\"closed\" must be \"declared\"");
    bool raw = tks_json_is_among(style, "raw");
    tks_spelling spelling = {style && !raw ? style_of(tags, style) : NULL, excludes.items,
                             excludes.count, closed != NULL, raw};
    tks_grammar_options options = options_of(tags, format);
    tks_schema_terminal terminal = tks_schema_add_spelled(
        tree->builder, &tags->source, tks_json_field(&tags->source, format, "json_schema"),
        &options, spelling);
    if (raw)
        return raw_string_node(tree, terminal);
    tks_node *node = tks_node_record(tree, TKS_NODE_RECORD, terminal.record);
    if (!spelling.style || spelling.style->open[0])
        return node;
    return tks_node_then(tree, tks_node_repeat(tree, node, !terminal.may_be_empty, 1),
                         trailing_space(tree, &options));
}

static tks_node *read_json_schema(tks_tags *tags, const tks_json *format) {
    return schema_node(tags, format, tks_json_given(format, "style"));
}

static tks_node *read_qwen_parameters(tks_tags *tags, const tks_json *format) {
    static const tks_json style = {.text = "qwen_xml", .count = 8, .kind = TKS_JSON_STRING};
    return schema_node(tags, format, &style);
}

/* ---- Simple formats ---- */

static tks_node *read_const_string(tks_tags *tags, const tks_json *format) {
    return tks_node_spelled(tags->tree, string_field(tags, format, "value"));
}

static tks_node *read_any_text(tks_tags *tags, const tks_json *format) {
    uint32_t max_tokens = bound_field(tags, format, "max_tokens");
    uint32_t max_chars = max_tokens ? bound_field(tags, format, "max_chars") : 0;
    tks_tree *tree = tags->tree;
    tks_bytes_vec stops = with_excludes(tags, (tks_bytes_vec){0}, format, true);
    tks_node *text = tks_free_text(tree, &stops);
    if (max_chars == TKS_UNBOUNDED && max_tokens == TKS_UNBOUNDED)
        return tks_node_then(tree, tks_texts_with_controls(tree, text, &stops), text);
    if (max_chars != TKS_UNBOUNDED)
        text = tks_node_of_length(tree, text, 0, max_chars);
    return max_tokens == TKS_UNBOUNDED ? text
                                       : tks_node_within_tokens(tree, text, max_tokens, false);
}

static uint32_t token_of(tks_tags *tags, const tks_json *format) {
    return as_token(tags, field(tags, format, "token"));
}

static tks_node *read_token(tks_tags *tags, const tks_json *format) {
    return tks_node_token(tags->tree, token_of(tags, format));
}

static tks_node *read_exclude_token(tks_tags *tags, const tks_json *format) {
    tks_words stops = excluded_tokens(tags, format, true);
    return tks_node_tokens(tags->tree, &stops, true);
}

static tks_node *read_any_tokens(tks_tags *tags, const tks_json *format) {
    return tks_node_repeat(tags->tree, read_exclude_token(tags, format), 0,
                           bound_field(tags, format, "max_tokens"));
}

/* ---- Formats of formats ---- */

static tks_nodes read_each(tks_tags *tags, const tks_json *format, const char *key,
                           format_reader *read) {
    const tks_json *list = list_field(tags, format, key);
    tks_nodes nodes = {0};
    for (uint32_t i = 0; i < list->count; i++)
        TKS_PUSH(tags->scope, nodes, read(tags, &list->items[i]));
    return nodes;
}

static tks_node *read_sequence(tks_tags *tags, const tks_json *format) {
    return tks_node_sequence(tags->tree, read_each(tags, format, "elements", read_format));
}

static tks_node *read_or(tks_tags *tags, const tks_json *format) {
    return tks_node_choice(tags->tree, read_each(tags, format, "elements", read_format));
}

static tks_node *repeat_content(tks_tags *tags, const tks_json *format, uint32_t min,
                                uint32_t max) {
    return tks_node_repeat(tags->tree, read_format(tags, field(tags, format, "content")), min, max);
}

static tks_node *read_optional(tks_tags *tags, const tks_json *format) {
    return repeat_content(tags, format, 0, 1);
}

static tks_node *read_plus(tks_tags *tags, const tks_json *format) {
    return repeat_content(tags, format, 1, TKS_UNBOUNDED);
}

static tks_node *read_star(tks_tags *tags, const tks_json *format) {
    return repeat_content(tags, format, 0, TKS_UNBOUNDED);
}

static tks_node *read_repeat(tks_tags *tags, const tks_json *format) {
    uint32_t min = tks_json_count(&tags->source, field(tags, format, "min"));
    const tks_json *bound =
        tks_json_expect(&tags->source, field(tags, format, "max"), TKS_JSON_NUMBER);
    uint32_t max = tks_bytes_is(tks_json_text(bound), "-1") ? TKS_UNBOUNDED
                                                            : tks_json_count(&tags->source, bound);
    if (min > max || min == TKS_UNBOUNDED)
        TKS_MALFORMED(&tags->source, tks_json_get(format, "min"), "\"min\" is above \"max\" or %d",
                      INT32_MAX);
    return repeat_content(tags, format, min, max);
}

/* ---- Tags ---- */

/* Also sets what ends the tag. */
static tks_node *read_end(tks_tags *tags, const tks_json *end) {
    tags->end_texts = (tks_bytes_vec){0};
    tags->end_tokens = (tks_words){0};
    if (end->kind == TKS_JSON_OBJECT) {
        TKS_PUSH(tags->scope, tags->end_tokens, token_of(tags, end));
        return tks_node_token(tags->tree, tags->end_tokens.items[0]);
    }
    tks_json texts = tks_json_as_list(end);
    if (!texts.count)
        TKS_MALFORMED(&tags->source, end, "\"end\" cannot be empty");
    tks_nodes choices = {0};
    for (uint32_t i = 0; i < texts.count; i++) {
        tks_bytes text = tks_json_string(&tags->source, &texts.items[i]);
        if (text.length)
            TKS_PUSH(tags->scope, tags->end_texts, text);
        TKS_PUSH(tags->scope, choices, tks_node_spelled(tags->tree, text));
    }
    return tks_node_choice(tags->tree, choices);
}

/* The deprecated form has a schema, or a schema's text, in place of the content. */
static tks_node *read_content(tks_tags *tags, const tks_json *tag) {
    const tks_json *schema = tks_json_get(tag, "schema");
    if (!schema || tks_json_get(tag, "content"))
        return read_format(tags, field(tags, tag, "content"));
    tks_tree *tree = tags->tree;
    bool is_text = schema->kind == TKS_JSON_STRING;
    tks_json_source source =
        is_text ? tks_json_source_of(tags->scope, begin_source(tags, tag, "schema")) : tags->source;
    uint32_t record =
        tks_schema_add(tree->builder, &source, is_text ? source.root : schema, tree->options);
    if (is_text)
        tks_end_part(tree);
    return tks_node_record(tree, TKS_NODE_RECORD, record);
}

static tks_node *read_tag(tks_tags *tags, const tks_json *tag) {
    if (tks_json_given(tag, "type") && !tks_bytes_is(string_field(tags, tag, "type"), "tag"))
        TKS_MALFORMED(&tags->source, tag, "expected a format of type \"tag\"");
    const tks_json *begin = field(tags, tag, "begin");
    tks_bytes_vec outer_texts = tags->end_texts;
    tks_words outer_tokens = tags->end_tokens;
    tks_node *parts[3];
    parts[0] = begin->kind == TKS_JSON_OBJECT
                   ? read_token(tags, begin)
                   : tks_node_spelled(tags->tree, string_field(tags, tag, "begin"));
    parts[2] = read_end(tags, field(tags, tag, "end"));
    parts[1] = read_content(tags, tag);
    tags->end_texts = outer_texts;
    tags->end_tokens = outer_tokens;
    return tks_node_of(tags->tree, TKS_NODE_SEQUENCE, parts, 3);
}

/* As a rule, so that several uses share one copy. */
static tks_node *shared_choice(tks_tags *tags, tks_nodes nodes) {
    return tks_node_shared(tags->tree, tks_node_choice(tags->tree, nodes));
}

static tks_node *read_tags_with_separator(tks_tags *tags, const tks_json *format) {
    tks_tree *tree = tags->tree;
    tks_node *tag = shared_choice(tags, read_each(tags, format, "tags", read_tag));
    tks_node *separator = tks_node_spelled(tree, string_field(tags, format, "separator"));
    uint32_t more =
        tks_json_flag(&tags->source, format, "stop_after_first", false) ? 0 : TKS_UNBOUNDED;
    tks_node *some = tks_node_then(
        tree, tag, tks_node_repeat(tree, tks_node_then(tree, separator, tag), 0, more));
    return tks_node_repeat(tree, some, tks_json_flag(&tags->source, format, "at_least_one", false),
                           1);
}

/* ---- Dispatch ---- */

/* With at_least_one, the text starts with a tag. */
static tks_node *dispatch_to_tags(tks_tags *tags, const tks_json *format,
                                  tks_trigger_set *dispatch) {
    tks_tree *tree = tags->tree;
    dispatch->loops = !tks_json_flag(&tags->source, format, "stop_after_first", false);
    tks_node *node = tks_node_dispatch(tree, dispatch);
    if (!tks_json_flag(&tags->source, format, "at_least_one", false))
        return node;
    return tks_node_then(tree, tks_node_choice(tree, dispatch->branches),
                         dispatch->loops ? node : tree->empty);
}

static uint32_t trigger_of(tks_tags *tags, const tks_bytes_vec *triggers, const tks_json *tag) {
    tks_bytes begin = string_field(tags, tag, "begin");
    uint32_t found = 0;
    uint32_t matches = 0;
    tks_spend(tags->scope, triggers->count);
    for (uint32_t i = 0; i < triggers->count; i++) {
        tks_bytes trigger = triggers->items[i];
        if (!tks_bytes_start_with(begin, trigger))
            continue;
        matches += !matches || trigger.length != triggers->items[found].length;
        found = i;
    }
    if (matches != 1)
        TKS_MALFORMED(&tags->source, tks_json_get(tag, "begin"), "\"%.*s\" starts with %s trigger",
                      TKS_SHOW(begin), matches ? "more than one" : "no");
    return found;
}

static tks_node *triggered_tags(tks_tags *tags, const tks_json *format, const char *tags_key) {
    const tks_json *names = list_field(tags, format, "triggers");
    const tks_json *list = list_field(tags, format, tags_key);
    tks_bytes_vec triggers = {0};
    for (uint32_t i = 0; i < names->count; i++)
        TKS_PUSH(tags->scope, triggers, as_trigger(tags, &names->items[i]));
    tks_nodes *groups = TKS_NEW(tags->scope, tks_nodes, triggers.count);
    for (uint32_t i = 0; i < list->count; i++) {
        tks_nodes *group = &groups[trigger_of(tags, &triggers, &list->items[i])];
        TKS_PUSH(tags->scope, *group, read_tag(tags, &list->items[i]));
    }
    tks_trigger_set dispatch = {.stops = with_excludes(tags, triggers, format, true)};
    for (uint32_t i = 0; i < triggers.count; i++)
        TKS_PUSH(tags->scope, dispatch.branches,
                 groups[i].count > 1 ? shared_choice(tags, groups[i])
                                     : tks_node_choice(tags->tree, groups[i]));
    return dispatch_to_tags(tags, format, &dispatch);
}

static tks_node *read_triggered_tags(tks_tags *tags, const tks_json *format) {
    return triggered_tags(tags, format, "tags");
}

static tks_node *read_token_triggered_tags(tks_tags *tags, const tks_json *format) {
    const tks_json *names = list_field(tags, format, "trigger_tokens");
    const tks_json *list = list_field(tags, format, "tags");
    tks_words stops = excluded_tokens(tags, format, true);
    uint32_t first_trigger = stops.count;
    for (uint32_t i = 0; i < names->count; i++)
        TKS_PUSH(tags->scope, stops, as_token(tags, &names->items[i]));
    for (uint32_t i = 0; i < list->count; i++) {
        const tks_json *begin = field(tags, &list->items[i], "begin");
        uint32_t token = token_of(tags, begin);
        uint32_t at = first_trigger;
        while (at < stops.count && stops.items[at] != token)
            at++;
        tks_spend(tags->scope, at - first_trigger);
        if (at == stops.count)
            TKS_MALFORMED(&tags->source, begin, "token %u is not one of the trigger tokens", token);
    }
    tks_trigger_set dispatch = {.by_token = true, .stop_tokens = stops};
    TKS_PUSH(tags->scope, dispatch.branches,
             shared_choice(tags, read_each(tags, format, "tags", read_tag)));
    return dispatch_to_tags(tags, format, &dispatch);
}

static tks_node *dispatch_by_rules(tks_tags *tags, const tks_json *format, bool by_token) {
    tks_tree *tree = tags->tree;
    const tks_json *rules = list_field(tags, format, "rules");
    tks_trigger_set dispatch = {.by_token = by_token};
    if (by_token)
        dispatch.stop_tokens = excluded_tokens(tags, format, false);
    for (uint32_t i = 0; i < rules->count; i++) {
        const tks_json *pair = tks_json_expect(&tags->source, &rules->items[i], TKS_JSON_ARRAY);
        if (pair->count != 2)
            TKS_MALFORMED(&tags->source, pair, "expected a pair of a trigger and a format");
        tks_node *trigger;
        if (by_token) {
            uint32_t token = as_token(tags, pair->items);
            TKS_PUSH(tags->scope, dispatch.stop_tokens, token);
            trigger = tks_node_token(tree, token);
        } else {
            TKS_PUSH(tags->scope, dispatch.stops, as_trigger(tags, pair->items));
            trigger = tks_node_spelled(tree, dispatch.stops.items[i]);
        }
        TKS_PUSH(tags->scope, dispatch.branches,
                 tks_node_then(tree, trigger, read_format(tags, &pair->items[1])));
    }
    if (!by_token)
        dispatch.stops = with_excludes(tags, dispatch.stops, format, false);
    dispatch.loops = tks_json_flag(&tags->source, format, "loop", true);
    return tks_node_dispatch(tree, &dispatch);
}

static tks_node *read_dispatch(tks_tags *tags, const tks_json *format) {
    return dispatch_by_rules(tags, format, false);
}

static tks_node *read_token_dispatch(tks_tags *tags, const tks_json *format) {
    return dispatch_by_rules(tags, format, true);
}

/* ---- Choosing the format ---- */

/* A format with no type is the first here whose `field` it has. */
static const struct {
    const char *type;
    format_reader *read;
    const char *field;
} formats[] = {
    {"tag", read_tag, "begin"},
    {"const_string", read_const_string, "value"},
    {"json_schema", read_json_schema, "json_schema"},
    {"triggered_tags", read_triggered_tags, "triggers"},
    {"dispatch", read_dispatch, "rules"},
    {"any_text", read_any_text, "excludes"},
    {"sequence", read_sequence, "elements"},
    {"tags_with_separator", read_tags_with_separator, "separator"},
    {"repeat", read_repeat, "min"},
    {"optional", read_optional, "content"},
    {"regex", read_regex, "pattern"},
    {"grammar", read_grammar, "grammar"},
    {"token", read_token, "token"},
    {"token_triggered_tags", read_token_triggered_tags, "trigger_tokens"},
    {"or", read_or, NULL},
    {"plus", read_plus, NULL},
    {"star", read_star, NULL},
    {"exclude_token", read_exclude_token, NULL},
    {"any_tokens", read_any_tokens, NULL},
    {"token_dispatch", read_token_dispatch, NULL},
    {"qwen_xml_parameter", read_qwen_parameters, NULL},
};

static bool has_token_rules(const tks_json *format) {
    const tks_json *rules = tks_json_get_if(format, "rules", TKS_JSON_ARRAY);
    for (uint32_t i = 0; rules && i < rules->count; i++) {
        const tks_json *pair = &rules->items[i];
        if (pair->kind == TKS_JSON_ARRAY && pair->count && pair->items->kind == TKS_JSON_NUMBER)
            return true;
    }
    return false;
}

static format_reader *reader_of(tks_tags *tags, const tks_json *format) {
    const tks_json *type =
        tks_json_given(tks_json_expect(&tags->source, format, TKS_JSON_OBJECT), "type");
    if (!type && has_token_rules(format))
        return read_token_dispatch;
    for (size_t i = 0; i < TKS_COUNT_OF(formats); i++)
        if (type ? tks_bytes_is(tks_json_string(&tags->source, type), formats[i].type)
                 : formats[i].field && tks_json_get(format, formats[i].field))
            return formats[i].read;
    if (type)
        TKS_MALFORMED(&tags->source, type, "there is no format type \"%.*s\"",
                      TKS_SHOW(tks_json_text(type)));
    TKS_MALFORMED(&tags->source, format, "the field \"type\" is missing");
}

static tks_node *read_format(tks_tags *tags, const tks_json *format) {
    tks_check_stack(tags->scope); /* the JSON reader has bounded the nesting */
    tks_node *node = reader_of(tags, format)(tags, format);
    if (!node->is[TKS_FINISHES])
        tks_json_fail(TKS_ERROR_UNSATISFIABLE, &tags->source, format, "no text fits the format");
    return node;
}

tks_node *tks_tags_read(tks_tree *tree, tks_bytes source) {
    tks_tags tags = {
        .tree = tree, .scope = tree->scope, .source = tks_json_source_of(tree->scope, source)};
    const tks_json *root = tags.source.root;
    const tks_json *type = tks_json_given(root, "type");
    if (type && !tks_bytes_is(string_field(&tags, root, "type"), "structural_tag"))
        TKS_MALFORMED(&tags.source, type, "the root's type must be \"structural_tag\"");
    if (!tks_json_given(root, "format") && tks_json_get(root, "triggers"))
        return triggered_tags(&tags, root, tks_json_get(root, "tags") ? "tags" : "structures");
    return read_format(&tags, field(&tags, root, "format"));
}

tks_node *tks_tags_read_format(tks_tree *tree, tks_json_source source, const tks_json *format) {
    return read_format(&(tks_tags){.tree = tree, .scope = tree->scope, .source = source}, format);
}

tks_node *tks_tags_read_format_text(tks_tree *tree, tks_bytes text) {
    tks_json_source source = tks_json_source_of(tree->scope, text);
    return tks_tags_read_format(tree, source, source.root);
}
