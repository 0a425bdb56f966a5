/* The formats of structural tags that hold a JSON Schema, in any style. */
#include "compile/schema/schema.h"
#include "compile/tags/tags.h"
#include "compile/tree/dispatch.h"
#include "compile/tree/tokens.h"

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
    static const tks_char_range spaces[] = {{'\t', '\n'}, {'\r', '\r'}, {' ', ' '}};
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

tks_node *tks_tags_read_schema(tks_tags *tags, const tks_json *format, const tks_json *style,
                               tks_bytes_vec excludes) {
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
