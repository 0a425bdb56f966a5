/* Reading a format from a request: a built-in one by name, or the caller's description. */
#include "compile/tools/format.h"

typedef enum field_kind { TEXT, LIST, FLAG, LAYOUT } field_kind;

#define FIELD(name, kind)                                                                          \
    { #name, kind, offsetof(tks_tool_format, name) }
static const struct field {
    const char *name;
    field_kind kind;
    size_t offset;
} fields[] = {
    FIELD(layout, LAYOUT),      FIELD(trigger, LIST),
    FIELD(open, TEXT),          FIELD(separator, TEXT),
    FIELD(close, TEXT),         FIELD(begin, LIST),
    FIELD(end, TEXT),           FIELD(also_begin, LIST),
    FIELD(also_end, LIST),      FIELD(id, TEXT),
    FIELD(json_name, FLAG),     FIELD(stops_at_end, FLAG),
    FIELD(lead, TEXT),          FIELD(tail, TEXT),
    FIELD(markers, LIST),       FIELD(reasoning_begin, TEXT),
    FIELD(reasoning_end, TEXT), FIELD(writes_reasoning_begin, FLAG),
    FIELD(answer_begin, TEXT),  FIELD(answer_end, TEXT),
    FIELD(preface_begin, TEXT), FIELD(preface_end, TEXT),
};

tks_placeholder tks_take_placeholder(const char **pattern) {
    static const char spellings[TKS_PLACEHOLDER_COUNT][8] = {"", "{name}", "{index}", "{id}"};
    for (int kind = 1; **pattern == '{' && kind < TKS_PLACEHOLDER_COUNT; kind++) {
        size_t length = strlen(spellings[kind]);
        if (!strncmp(*pattern, spellings[kind], length)) {
            *pattern += length;
            return (tks_placeholder)kind;
        }
    }
    return TKS_NO_PLACEHOLDER;
}

bool tks_ends_name(const char *rest, char byte) {
    if (*rest && byte == *rest)
        return true;
    while (tks_is_json_space((uint8_t)*rest))
        rest++;
    if (*rest)
        return byte == '\n' || (byte == *rest && !tks_is_alphanumeric(byte));
    /* The arguments or the call's end come next. */
    return byte && strchr("<>{[]()\n", byte);
}

const char *tks_format_names(tks_scope *scope) {
    const char *names = tks_formats->name;
    for (const tks_tool_format *format = tks_formats + 1; format->name; format++)
        names = tks_format(scope, "%s, %s", names, format->name).data;
    return names;
}

static tks_tool_format named(const tks_json_source *source, const tks_json *name) {
    if (name->kind != TKS_JSON_STRING)
        TKS_MALFORMED(source, name, "expected the name of a format, but found %s",
                      tks_json_kind_name(name->kind));
    for (const tks_tool_format *format = tks_formats; format->name; format++)
        if (tks_bytes_is(tks_json_text(name), format->name))
            return *format;
    TKS_MALFORMED(source, name, "there is no format \"%.*s\"; the choices are %s,",
                  TKS_SHOW(tks_json_text(name)), tks_format_names(source->scope));
}

static const char *read_text(const tks_json_source *source, const tks_json *value) {
    enum { MAX_MARKER_BYTES = 1024 };
    if (value->kind != TKS_JSON_STRING || memchr(value->text, 0, value->count) ||
        value->count > MAX_MARKER_BYTES)
        TKS_MALFORMED(source, value, "expected a string of up to %d bytes, with no NUL,",
                      MAX_MARKER_BYTES);
    return tks_copy_text(source->scope, tks_json_text(value)).data;
}

static void read_list(const tks_json_source *source, const tks_json *value, const char **list) {
    tks_json texts = tks_json_as_list(value);
    if (texts.count > TKS_FORMAT_LIST)
        TKS_MALFORMED(source, value, "a format's list has %d strings at most,", TKS_FORMAT_LIST);
    for (uint32_t i = 0; i < texts.count; i++) {
        list[i] = read_text(source, &texts.items[i]);
        if (!*list[i])
            TKS_MALFORMED(source, value, "this string cannot be empty,");
    }
    list[texts.count] = NULL;
}

static void read_field(const tks_json_source *source, const tks_json *member,
                       tks_tool_format *format) {
    const struct field *field = fields;
    while (!tks_bytes_is(tks_json_key(member), field->name))
        if (++field == fields + TKS_COUNT_OF(fields))
            TKS_MALFORMED(source, member, "a format has no field \"%.*s\",",
                          TKS_SHOW(tks_json_key(member)));
    void *place = (char *)format + field->offset;
    if (member->kind == TKS_JSON_NULL)
        return;
    if (field->kind == TEXT) {
        *(const char **)place = read_text(source, member);
    } else if (field->kind == LIST) {
        read_list(source, member, (const char **)place);
    } else if (field->kind == FLAG) {
        *(bool *)place = tks_json_expect(source, member, TKS_JSON_TRUE)->kind == TKS_JSON_TRUE;
    } else {
        int layout = tks_index_among(tks_bytes_of(read_text(source, member)), "mixed alone framed");
        if (layout < 0)
            TKS_MALFORMED(source, member, "the layout must be \"mixed\", \"alone\" or \"framed\",");
        format->layout = (tks_layout)layout;
    }
}

static void check(const tks_json_source *source, const tks_json *value,
                  const tks_tool_format *format) {
    if (!format->begin[0] || !format->trigger[0])
        TKS_MALFORMED(source, value,
                      "a format needs a begin and a trigger, or a base that has them,");
    for (const char *const *begin = format->also_begin; *begin; begin++)
        if (!strstr(*begin, "{name}"))
            TKS_MALFORMED(source, value, "also_begin must hold {name},");
    for (const char *const *begin = format->begin; *begin; begin++) {
        if (!strstr(*begin, "{name}"))
            TKS_MALFORMED(source, value, "begin must hold {name},");
        tks_bytes start = tks_bytes_of(*format->open ? format->open : *begin);
        const char *const *trigger = format->trigger;
        while (*trigger && !tks_bytes_start_with(start, tks_bytes_of(*trigger)))
            trigger++;
        if (!*trigger)
            TKS_MALFORMED(source, value, "%s must start with the trigger,",
                          *format->open ? "open" : "begin");
    }
    if (*format->close && !*format->open)
        TKS_MALFORMED(source, value, "a format with a close needs an open,");
    if (*format->reasoning_begin && !*format->reasoning_end)
        TKS_MALFORMED(source, value, "a format with a reasoning_begin needs a reasoning_end,");
}

tks_tool_format tks_format_read(const tks_json_source *source, const tks_json *value) {
    if (!value)
        TKS_MALFORMED(source, source->root, "give the format of the model's tool calls, one of %s,",
                      tks_format_names(source->scope));
    tks_tool_format format = {.name = "custom"};
    bool described = value->kind == TKS_JSON_OBJECT;
    const tks_json *base = described ? tks_json_given(value, "base") : value;
    if (base)
        format = named(source, base);
    /* The request reads "style" itself, and keeps the value for the places of faults. */
    for (uint32_t i = 0; described && i < value->count; i++)
        if (!tks_is_among(tks_json_key(&value->items[i]), "base style"))
            read_field(source, &value->items[i], &format);
    for (const struct field *field = fields; field < fields + TKS_COUNT_OF(fields); field++) {
        void *place = (char *)&format + field->offset;
        if (field->kind == TEXT && !*(const char **)place)
            *(const char **)place = "";
    }
    if (!format.style)
        format.style = "\"json\"";
    check(source, value, &format);
    return format;
}
