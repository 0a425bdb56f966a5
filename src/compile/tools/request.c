#include "compile/tools/request.h"

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "compile/schema/schema.h"

/* ---- Tools ---- */

static tks_bytes spell_name(tks_scope *scope, const tks_tool_request *request, tks_bytes name) {
    const tks_tool_format *format = &request->format;
    bool quoted = format->json_name || (!request->style && strstr(format->begin[0], "\"{name}\""));
    tks_bytes string = quoted ? tks_json_quoted(scope, name, true) : name;
    return quoted ? (tks_bytes){string.data + 1, string.length - 2} : name;
}

/* The parser must be able to tell where the name ends. */
static void check_spelling(const tks_tool_request *request, const tks_tool *tool) {
    const tks_tool_format *format = &request->format;
    tks_bytes name = tool->spelling;
    bool escaped = name.data != tool->name.data;
    for (const char *const *begin = format->begin; *begin && !format->json_name; begin++) {
        const char *rest = strstr(*begin, "{name}") + strlen("{name}");
        for (size_t i = 0; i < name.length; i++) {
            char byte = name.data[i];
            bool at_edge = i == 0 || i + 1 == name.length;
            bool separates = i == 0 && !strncmp(*begin, "{name}", 6) && byte == *format->separator;
            if (byte == '\\' && escaped)
                i++;
            else if (!byte || byte == '\\' || tks_ends_name(rest, byte) || separates ||
                     (at_edge && tks_is_json_space((uint8_t)byte)))
                tks_json_fail(TKS_ERROR_UNSUPPORTED, &request->source, tool->entry,
                              "tool '%.*s': the format %s cannot write a name with '%c' there,",
                              TKS_SHOW(tool->name), format->name, byte ? byte : '?');
        }
    }
}

static void read_tools(tks_scope *scope, tks_tool_request *request) {
    const tks_json *list = tks_json_given(request->source.root, "tools");
    if (!list || list->kind != TKS_JSON_ARRAY)
        TKS_MALFORMED(&request->source, list ? list : request->source.root,
                      "\"tools\" must be a list,");
    request->tools = TKS_NEW(scope, tks_tool, list->count);
    request->tool_count = list->count;
    for (uint32_t i = 0; i < list->count; i++) {
        tks_tool *tool = &request->tools[i];
        *tool = tks_tool_read(&request->source, &list->items[i]);
        tool->spelling = spell_name(scope, request, tool->name);
        check_spelling(request, tool);
        tks_map_entry *entry =
            tks_map_add(scope, &request->by_spelling, tool->spelling.data, tool->spelling.length);
        if (entry->pointer)
            TKS_MALFORMED(&request->source, tool->entry, "two tools are named '%.*s',",
                          TKS_SHOW(tool->name));
        entry->pointer = tool;
        if (tool->spelling.length > request->longest_spelling)
            request->longest_spelling = tool->spelling.length;
    }
}

/* ---- tool_choice ---- */

static void choose(tks_scope *scope, tks_tool_request *request, const tks_json *entry) {
    tks_bytes name = tks_tool_name(&request->source, entry);
    tks_bytes spelling = spell_name(scope, request, name);
    const tks_map_entry *found =
        tks_map_find(&request->by_spelling, spelling.data, spelling.length);
    if (!found)
        TKS_MALFORMED(&request->source, entry, "no tool is named '%.*s',", TKS_SHOW(name));
    ((tks_tool *)found->pointer)->chosen = true;
}

static tks_tool_choice read_mode(tks_scope *scope, const tks_tool_request *request,
                                 const tks_json *mode, const tks_json *choice) {
    if (tks_json_is_among(mode, "auto"))
        return TKS_CHOICE_AUTO;
    if (tks_json_is_among(mode, "none"))
        return TKS_CHOICE_NONE;
    if (tks_json_is_among(mode, "required any"))
        return TKS_CHOICE_REQUIRED;
    tks_bytes shown = mode && mode->kind == TKS_JSON_STRING ? tks_json_text(mode)
                      : mode                                ? tks_json_write(scope, mode)
                                                            : TKS_LITERAL("");
    TKS_MALFORMED(&request->source, choice,
                  "'%.*s' is not \"none\", \"auto\", \"required\" or a function,", TKS_SHOW(shown));
}

static void read_choice(tks_scope *scope, tks_tool_request *request) {
    const tks_json *choice = tks_json_given(request->source.root, "tool_choice");
    const tks_json *type = tks_json_given(choice, "type");
    bool is_object = choice && choice->kind == TKS_JSON_OBJECT;
    if (tks_json_flag(&request->source, choice, "disable_parallel_tool_use", false))
        request->parallel = false;
    if (tks_json_is_among(type, "allowed_tools")) {
        const tks_json *nested = tks_json_given(choice, "allowed_tools");
        const tks_json *list = tks_json_given(nested ? nested : choice, "tools");
        request->choice =
            read_mode(scope, request, tks_json_given(nested ? nested : choice, "mode"), choice);
        if (list && list->kind != TKS_JSON_ARRAY)
            TKS_MALFORMED(&request->source, list, "\"tools\" must be a list,");
        for (uint32_t i = 0; list && i < list->count; i++)
            choose(scope, request, &list->items[i]);
    } else if (is_object && (!type || tks_json_is_among(type, "function custom tool"))) {
        request->choice = TKS_CHOICE_NAMED;
        choose(scope, request, choice);
    } else {
        if (choice)
            request->choice = read_mode(scope, request, is_object ? type : choice, choice);
        for (uint32_t i = 0; i < request->tool_count; i++)
            request->tools[i].chosen = true;
    }
    bool any = false;
    for (uint32_t i = 0; i < request->tool_count; i++)
        any |= request->tools[i].chosen;
    if (!any && request->choice == TKS_CHOICE_REQUIRED)
        TKS_MALFORMED(&request->source, choice, "a call is required, but there is no tool,");
    if (!any)
        request->choice = TKS_CHOICE_NONE;
}

/* ---- Other options ---- */

static void read_reasoning(tks_tool_request *request) {
    const tks_json *given = tks_json_given(request->source.root, "reasoning");
    if (!given || given->kind == TKS_JSON_FALSE || tks_json_is_among(given, "disabled"))
        request->reasoning = TKS_REASONING_OFF;
    else if (given->kind == TKS_JSON_TRUE || tks_json_is_among(given, "enabled"))
        request->reasoning = TKS_REASONING_ON;
    else if (tks_json_is_among(given, "auto"))
        request->reasoning = TKS_REASONING_AUTO;
    else
        TKS_MALFORMED(&request->source, given, "reasoning must be true, false or \"auto\",");
    const tks_tool_format *format = &request->format;
    bool needs_begin = request->reasoning == TKS_REASONING_AUTO;
    if (request->reasoning && !*(needs_begin ? format->reasoning_begin : format->reasoning_end))
        TKS_MALFORMED(&request->source, given, "the format %s has no reasoning_%s,", format->name,
                      needs_begin ? "begin" : "end");

    const tks_json *budget = tks_json_given(request->source.root, "max_reasoning_tokens");
    bool is_count =
        budget && budget->kind == TKS_JSON_NUMBER &&
        tks_read_digits(tks_json_text(budget), 0, 10, SIZE_MAX, &(uint64_t){0}) == budget->count;
    if (budget && (!is_count || !request->reasoning))
        TKS_MALFORMED(&request->source, budget, "max_reasoning_tokens %s,",
                      is_count ? "needs reasoning" : "must be a whole number that is not negative");
    request->max_reasoning_tokens = budget;
}

static void read_documents(tks_scope *scope, tks_tool_request *request) {
    const tks_json *given = tks_json_given(request->source.root, "documents");
    if (!given)
        return;
    if (given->kind != TKS_JSON_OBJECT)
        TKS_MALFORMED(&request->source, given, "documents must be an object of schemas by URI,");
    request->documents = TKS_NEW(scope, tks_document, given->count);
    request->document_count = given->count;
    for (uint32_t i = 0; i < given->count; i++) {
        const tks_json *member = &given->items[i];
        request->documents[i] = (tks_document){
            tks_json_key(member), member->kind == TKS_JSON_STRING ? tks_json_text(member)
                                                                  : tks_json_write(scope, member)};
    }
}

/* ---- What follows from the format ---- */

static void add_marker(tks_scope *scope, tks_tool_request *request, const char *text) {
    tks_bytes marker = tks_trim_end(tks_bytes_of(text));
    if (marker.length)
        tks_add_distinct(scope, &request->markers, marker);
}

static void gather_markers(tks_scope *scope, tks_tool_request *request) {
    const tks_tool_format *format = &request->format;
    const char *reasoning_end = *format->reasoning_begin ? format->reasoning_end : "";
    const char *const fields[] = {
        format->lead,          format->tail,        format->answer_begin,    format->answer_end,
        format->preface_begin, format->preface_end, format->reasoning_begin, reasoning_end};
    for (size_t i = 0; i < TKS_COUNT_OF(fields); i++)
        add_marker(scope, request, fields[i]);
    for (const char *const *marker = format->markers; *marker; marker++)
        add_marker(scope, request, *marker);
    request->reasoning_end = tks_trim_end(tks_bytes_of(format->reasoning_end));
    if (!request->reasoning_end.length)
        request->reasoning_end = tks_bytes_of(format->reasoning_end);
}

static void frame_input(tks_scope *scope, tks_tool_request *request) {
    const tks_style *style = request->style;
    request->input_open = "{\"input\": \"";
    request->input_close = "\"}";
    if (style) {
        const char *quote = *style->quote ? style->quote : "\"";
        const char *edge = !tks_style_is_tagged(style) ? quote : style->trim_newlines ? "\n" : "";
        const char *closer = tks_style_closer(scope, style, TKS_LITERAL("input")).data;
        request->input_open =
            tks_format(scope, "%s%sinput%s%s%s", style->open, style->key_open, style->key_close,
                       style->value_open[TKS_STYLE_STRING], edge)
                .data;
        request->input_close = tks_format(scope, "%s%s%s", edge, closer, style->close).data;
    }
    /* A quote and a brace are too common in code to end an input by themselves. */
    request->input_stop =
        style ? request->input_close
              : tks_format(scope, "%s%s", request->input_close, request->format.end).data;
}

tks_tool_request *tks_request_read(tks_scope *scope, tks_bytes text) {
    tks_tool_request *request = TKS_NEW(scope, tks_tool_request, 1);
    request->source = tks_json_source_of(scope, text);
    const tks_json *root = request->source.root;
    if (root->kind != TKS_JSON_OBJECT)
        TKS_MALFORMED(&request->source, root,
                      "a request must be an object with \"tools\" and a \"format\",");
    const tks_json *format = tks_json_given(root, "format");
    request->format = tks_format_read(&request->source, format);
    request->style_source = tks_json_given(format, "style");
    if (!request->style_source)
        request->style_source = tks_json_parse(scope, tks_bytes_of(request->format.style));
    request->style = tks_style_read(&request->source, request->style_source);
    request->parallel = tks_json_flag(&request->source, root, "parallel_tool_calls", true);
    request->any_order = tks_json_flag(&request->source, root, "any_order", true);
    request->key_order = tks_json_given(root, "key_order");
    if (request->key_order)
        request->any_order =
            tks_key_order_read(&request->source, request->key_order) == TKS_KEY_ORDER_ANY;
    request->closed = tks_json_flag(&request->source, root, "closed", true);
    read_tools(scope, request);
    read_choice(scope, request);
    read_reasoning(request);
    read_documents(scope, request);
    gather_markers(scope, request);
    frame_input(scope, request);
    return request;
}
