/* A tool in the shapes of OpenAI's Chat Completions and Responses, Anthropic and MCP. */
#include "base/json_writer.h"
#include "compile/tools/request.h"

static const char schema_keys[] =
    "parameters inputSchema input_schema parametersJsonSchema parameters_json_schema";

/* These hold lists or objects that say nothing about the arguments. */
static const char harmless_keys[] =
    "annotations outputSchema output_schema _meta icons execution return response cache_control"
    " examples input_examples metadata allowed_callers tags title description name";

/* Keywords that belong inside a schema, and are often put beside it by mistake. */
static const char keywords[] =
    "properties required additionalProperties anyOf oneOf allOf $ref patternProperties "
    "propertyNames unevaluatedProperties minProperties maxProperties dependentRequired "
    "dependentSchemas dependencies not if then else enum const";

/* The other keywords whose value is an object that may have a member named "type". */
static const char holders[] = "$defs definitions default example";

/* A grammar belongs in the `format` of a tool whose type is "custom". */
static const char grammar_keys[] = "format grammar definition syntax regex pattern lark";

static bool is_custom(const tks_json *entry) {
    return tks_json_is_among(tks_json_given(entry, "type"), "custom");
}

/* Chat Completions nests the tool under its type, and the others do not. */
static const tks_json *body_of(const tks_json *entry) {
    const tks_json *nested = tks_json_given(entry, is_custom(entry) ? "custom" : "function");
    return nested ? nested : entry;
}

tks_bytes tks_tool_name(const tks_json_source *source, const tks_json *entry) {
    tks_bytes name = tks_json_text_of(body_of(entry), "name");
    if (!name.length)
        TKS_MALFORMED(source, entry, "a tool needs a name,");
    return name;
}

static bool looks_like_schema(const tks_json *value) {
    for (uint32_t i = 0; value->kind == TKS_JSON_OBJECT && i < value->count; i++)
        if (tks_is_among(tks_json_key(&value->items[i]), keywords) ||
            tks_is_among(tks_json_key(&value->items[i]), schema_keys))
            return true;
    return false;
}

/* Refuses a member that is not understood and may be meant as a constraint. */
static void check_members(const tks_json_source *source, const tks_json *object,
                          const tks_tool *tool, const tks_json *format) {
    bool constrained = tool->schema || format;
    for (uint32_t i = 0; i < object->count; i++) {
        const tks_json *member = &object->items[i];
        tks_bytes key = tks_json_key(member);
        bool holds_json = member->kind >= TKS_JSON_ARRAY || (member->kind == TKS_JSON_STRING &&
                                                             member->count && *member->text == '{');
        bool says_nothing =
            member->kind == TKS_JSON_NULL || (member->kind >= TKS_JSON_ARRAY && !member->count);
        if (says_nothing || member == format || member == body_of(tool->entry) ||
            tks_is_among(key, schema_keys) || tks_is_among(key, harmless_keys))
            continue;
        if (tks_is_among(key, keywords) || tks_is_among(key, grammar_keys) ||
            looks_like_schema(member) || (holds_json && !constrained))
            TKS_MALFORMED(
                source, member,
                "tool '%.*s': \"%.*s\" would not be enforced; the schema of the arguments "
                "goes in \"parameters\", \"inputSchema\" or \"input_schema\",",
                TKS_SHOW(tool->name), TKS_SHOW(key));
    }
}

static void find_schema(const tks_json_source *source, const tks_json *object, tks_tool *tool) {
    for (const char *key = schema_keys; *key; key += strspn(key, " ")) {
        tks_bytes name = {key, strcspn(key, " ")};
        key += name.length;
        const tks_json *schema = tks_json_find(object, name);
        if (!schema || schema->kind == TKS_JSON_NULL)
            continue;
        if (tool->schema)
            TKS_MALFORMED(source, schema, "tool '%.*s' has two schemas,", TKS_SHOW(tool->name));
        tool->schema = schema;
    }
}

static void read_custom_format(const tks_json_source *source, const tks_json *format,
                               tks_tool *tool) {
    const tks_json *type = tks_json_given(format, "type");
    if (tks_json_is_among(type, "text") && format->count == 1)
        return;
    const tks_json *nested = tks_json_given(format, "grammar");
    const tks_json *syntax = tks_json_given(nested ? nested : format, "syntax");
    tool->grammar = tks_json_get_if(nested ? nested : format, "definition", TKS_JSON_STRING);
    if (!tks_json_is_among(type, "grammar") || !tool->grammar ||
        !tks_json_is_among(syntax, "lark regex"))
        TKS_MALFORMED(
            source, format,
            "tool '%.*s': the format must be of type \"text\", or of type \"grammar\" with a "
            "definition and the syntax \"lark\" or \"regex\",",
            TKS_SHOW(tool->name));
    tool->grammar_kind = tks_json_is_among(syntax, "lark") ? TKS_GRAMMAR_LARK : TKS_GRAMMAR_REGEX;
}

/* In {"city": {"type": "string"}}, JSON Schema sees an unknown keyword, and allows anything. */
static void check_for_bare_properties(const tks_json_source *source, const tks_tool *tool) {
    const tks_json *schema = tool->schema;
    if (!schema || schema->kind != TKS_JSON_OBJECT || looks_like_schema(schema))
        return;
    for (uint32_t i = 0; i < schema->count; i++) {
        const tks_json *member = &schema->items[i];
        tks_bytes key = tks_json_key(member);
        if (tks_json_given(member, "type") && !tks_is_among(key, holders) &&
            !tks_bytes_start_with(key, TKS_LITERAL("x-")))
            TKS_MALFORMED(source, member,
                          "tool '%.*s': \"%.*s\" would not be enforced; an argument goes in "
                          "\"properties\",",
                          TKS_SHOW(tool->name), TKS_SHOW(key));
    }
}

/* Arguments are an object, also where the schema leaves that unsaid. */
static const tks_json *as_arguments(const tks_json_source *source, const tks_tool *tool) {
    const tks_json *given = tool->schema;
    tks_json_maker make = {source->scope, given ? given->offset : tool->entry->offset};
    tks_json object = tks_member("type", tks_make_string(&make, "object"));
    tks_json closed = tks_member("additionalProperties", tks_make_flag(&make, false));
    tks_json schema;
    if (!given && is_custom(tool->entry)) {
        tks_json string = TKS_OBJECT(&make, tks_member("type", tks_make_string(&make, "string")));
        schema = TKS_OBJECT(
            &make, object, tks_member("properties", TKS_OBJECT(&make, tks_member("input", string))),
            tks_member("required", TKS_ARRAY(&make, tks_make_string(&make, "input"))), closed);
    } else if (!given || given->kind == TKS_JSON_FALSE ||
               (given->kind == TKS_JSON_OBJECT && !given->count)) {
        schema = TKS_OBJECT(&make, object, closed);
    } else if (given->kind == TKS_JSON_TRUE) {
        schema = TKS_OBJECT(&make, object);
    } else if (given->kind != TKS_JSON_OBJECT) {
        TKS_MALFORMED(source, given, "tool '%.*s': a schema must be an object, not %s,",
                      TKS_SHOW(tool->name), tks_json_kind_name(given->kind));
    } else if (tks_json_get(given, "type")) {
        return given;
    } else {
        tks_json *members = tks_reserve(source->scope, given->count + 1, sizeof *members);
        members[0] = object;
        memcpy(members + 1, given->items, given->count * sizeof *members);
        schema = *given;
        schema.items = members;
        schema.count++;
    }
    return tks_clone(source->scope, &schema, 1, sizeof schema);
}

tks_tool tks_tool_read(const tks_json_source *source, const tks_json *entry) {
    const tks_json *type = tks_json_given(entry, "type");
    if (entry->kind != TKS_JSON_OBJECT || (type && !tks_json_is_among(type, "custom function"))) {
        tks_bytes name = tks_json_text_of(entry, "name");
        TKS_MALFORMED(
            source, entry,
            "%sa tool must be a dict (a JSON object) whose type is \"custom\" or \"function\",",
            name.data ? tks_format(source->scope, "tool '%.*s': ", TKS_SHOW(name)).data : "");
    }
    tks_tool tool = {.entry = entry, .name = tks_tool_name(source, entry)};
    const tks_json *body = body_of(entry);
    const tks_json *format = is_custom(entry) ? tks_json_given(body, "format") : NULL;
    find_schema(source, body, &tool);
    if (body != entry) {
        find_schema(source, entry, &tool);
        check_members(source, entry, &tool, format);
    }
    check_members(source, body, &tool, format);
    if (format && tool.schema)
        TKS_MALFORMED(source, format, "tool '%.*s' has both a schema and a format,",
                      TKS_SHOW(tool.name));
    if (format)
        read_custom_format(source, format, &tool);
    check_for_bare_properties(source, &tool);
    if (!tool.grammar)
        tool.schema = as_arguments(source, &tool);
    return tool;
}
