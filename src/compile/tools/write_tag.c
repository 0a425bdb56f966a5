/* A request as a structural tag. The tag is a JSON tree that shares the request's schemas, so a
 * fault in one is reported at its place in the caller's own list. */
#include "base/json_writer.h"
#include "compile/tools/request.h"
#include "regex/regex.h"

/* The most whitespace between the reasoning and a call. */
enum { MAX_GAP = 8 };

typedef struct writer {
    tks_json_maker make;
    const tks_tool_request *request;
    const tks_tool_format *format;
} writer;

typedef TKS_VEC(tks_json) json_list;

#define STRING(w, key, text) tks_member(key, tks_make_string(&(w)->make, text))
#define TEXT(w, key, bytes) tks_member(key, tks_make_text(&(w)->make, bytes))
#define FLAG(w, key, flag) tks_member(key, tks_make_flag(&(w)->make, flag))
#define FORMAT(w, type, ...) TKS_OBJECT(&(w)->make, STRING(w, "type", type), __VA_ARGS__)
#define SEQUENCE(w, ...) group(w, "sequence", TKS_ARRAY(&(w)->make, __VA_ARGS__))
#define EITHER(w, ...) group(w, "or", TKS_ARRAY(&(w)->make, __VA_ARGS__))

/* ---- Formats. TKS_ABSENT stands for the empty text. ---- */

static tks_json array_of(const writer *w, json_list list) {
    return tks_make_container(&w->make, TKS_JSON_ARRAY, list.items, list.count);
}

static tks_json group(const writer *w, const char *type, tks_json elements) {
    if (elements.count < 2)
        return elements.count ? elements.items[0] : TKS_ABSENT;
    return FORMAT(w, type, tks_member("elements", elements));
}

static tks_json constant(const writer *w, tks_bytes text) {
    return text.length ? FORMAT(w, "const_string", TEXT(w, "value", text)) : TKS_ABSENT;
}

static tks_json marker(const writer *w, const char *text) {
    return constant(w, tks_bytes_of(text));
}

static tks_json optional(const writer *w, tks_json content) {
    return content.kind == TKS_JSON_NULL ? content
                                         : FORMAT(w, "optional", tks_member("content", content));
}

static tks_json regex(const writer *w, tks_bytes pattern) {
    return FORMAT(w, "regex", TEXT(w, "pattern", pattern));
}

static tks_json tag(const writer *w, tks_bytes begin, tks_json content, tks_bytes end) {
    return FORMAT(w, "tag", TEXT(w, "begin", begin), tks_member("content", content),
                  TEXT(w, "end", end));
}

/* ---- One call ---- */

/* The text up to the pattern's next {index} or {id}, which is then taken too. */
static tks_bytes take_text(const writer *w, const char **pattern, const tks_tool *tool,
                           tks_placeholder *next) {
    tks_text text = {0};
    TKS_ROOM(w->make.scope, text, strlen(*pattern) + tool->spelling.length);
    *next = TKS_NO_PLACEHOLDER;
    while (**pattern && (*next = tks_take_placeholder(pattern)) <= TKS_PLACEHOLDER_NAME) {
        if (*next)
            tks_text_append(w->make.scope, &text, tool->spelling.data, tool->spelling.length);
        else
            TKS_PUSH(w->make.scope, text, *(*pattern)++);
        *next = TKS_NO_PLACEHOLDER;
    }
    return tks_text_bytes(text);
}

static tks_json spelled(const writer *w, const char *pattern, const tks_tool *tool,
                        tks_placeholder next) {
    json_list parts = {0};
    while (next || *pattern) {
        if (next)
            TKS_PUSH(w->make.scope, parts,
                     regex(w, tks_bytes_of(next == TKS_PLACEHOLDER_ID ? "[0-9A-Za-z]{9}"
                                                                      : "[0-9]{1,6}")));
        TKS_PUSH(w->make.scope, parts, constant(w, take_text(w, &pattern, tool, &next)));
    }
    return group(w, "sequence", array_of(w, parts));
}

static tks_json raw_input(writer at_grammar, const tks_tool *tool) {
    const writer *w = &at_grammar;
    const tks_tool_request *request = w->request;
    at_grammar.make.offset = tool->grammar->offset;
    tks_json input;
    if (tool->grammar_kind == TKS_GRAMMAR_LARK) {
        input = FORMAT(w, "grammar", tks_member("grammar", *tool->grammar),
                       STRING(w, "syntax", "lark"), STRING(w, "closer", request->input_stop));
    } else {
        const char *stop = request->input_stop + (*request->input_stop == '\n');
        input =
            FORMAT(w, "regex", tks_member("pattern", *tool->grammar), FLAG(w, "dot_all", false),
                   tks_member("excludes", TKS_ARRAY(&w->make, tks_make_string(&w->make, stop))));
    }
    return SEQUENCE(w, marker(w, request->input_open), input, marker(w, request->input_close));
}

static tks_json arguments(const writer *w, const tks_tool *tool) {
    const tks_tool_request *request = w->request;
    if (tool->grammar)
        return raw_input(*w, tool);
    return FORMAT(w, "json_schema", tks_member("json_schema", *tool->schema),
                  request->style ? tks_member("style", *request->style_source) : TKS_ABSENT,
                  request->any_order ? FLAG(w, "any_order", true) : TKS_ABSENT,
                  request->key_order ? tks_member("key_order", *request->key_order) : TKS_ABSENT,
                  request->closed ? STRING(w, "closed", "declared") : TKS_ABSENT);
}

/* The length of a `begin` up to the end of its {name}. */
static size_t head_length(const char *pattern) {
    return (size_t)(strstr(pattern, "{name}") - pattern) + strlen("{name}");
}

static bool same_head(const char *pattern, const char *other) {
    return !strncmp(pattern, other, head_length(pattern));
}

/* One tag for the spelling `first` and the later ones with its head. The head stays a plain
 * `begin`, since those of all the tools are merged into one trie. */
static tks_json call(writer at_tool, const tks_tool *tool, const char *const *first) {
    const writer *w = &at_tool;
    at_tool.make.offset = tool->entry->offset;
    const char *head = *first;
    size_t length = head_length(head);
    json_list endings = {0};
    for (const char *const *pattern = first; first[1] && *pattern; pattern++)
        if (same_head(head, *pattern))
            TKS_PUSH(w->make.scope, endings,
                     spelled(w, *pattern + length, tool, TKS_NO_PLACEHOLDER));
    tks_json choices = array_of(w, endings);
    tks_json ending = group(w, "or", choices);
    if (choices.count < endings.count)
        ending = optional(w, ending);
    if (endings.count)
        head = tks_format(w->make.scope, "%.*s", (int)length, head).data;
    tks_placeholder next;
    tks_bytes begin = take_text(w, &head, tool, &next);
    return tag(w, begin, SEQUENCE(w, spelled(w, head, tool, next), ending, arguments(w, tool)),
               tks_bytes_of(w->format->end));
}

/* ---- Several calls ---- */

static tks_json each_call(const writer *w) {
    json_list calls = {0};
    TKS_ROOM(w->make.scope, calls, w->request->tool_count);
    for (const char *const *pattern = w->format->begin; *pattern; pattern++) {
        const char *const *first = w->format->begin;
        while (!same_head(*pattern, *first))
            first++;
        for (uint32_t i = 0; first == pattern && i < w->request->tool_count; i++)
            if (w->request->tools[i].chosen)
                TKS_PUSH(w->make.scope, calls, call(*w, &w->request->tools[i], first));
    }
    return array_of(w, calls);
}

/* open call {separator call} close */
static tks_json calls(const writer *w) {
    const tks_tool_format *format = w->format;
    tks_json each = each_call(w);
    tks_json run =
        w->request->choice == TKS_CHOICE_NAMED
            ? group(w, "or", each)
            : FORMAT(w, "tags_with_separator", tks_member("tags", each),
                     STRING(w, "separator", format->separator), FLAG(w, "at_least_one", true),
                     FLAG(w, "stop_after_first", !w->request->parallel));
    return *format->open ? tag(w, tks_bytes_of(format->open), run, tks_bytes_of(format->close))
                         : run;
}

static tks_json wrapped_calls(const writer *w) {
    return SEQUENCE(w, optional(w, marker(w, w->format->lead)), calls(w),
                    optional(w, marker(w, w->format->tail)));
}

/* ---- The answer ---- */

static tks_json excluded_texts(const writer *w, bool markers, bool triggers) {
    json_list texts = {0};
    for (const char *const *trigger = w->format->trigger; triggers && *trigger; trigger++)
        TKS_PUSH(w->make.scope, texts, tks_make_string(&w->make, *trigger));
    for (uint32_t i = 0; markers && i < w->request->markers.count; i++)
        TKS_PUSH(w->make.scope, texts, tks_make_text(&w->make, w->request->markers.items[i]));
    return texts.count ? array_of(w, texts) : TKS_ABSENT;
}

static tks_json free_text(const writer *w) {
    return FORMAT(w, "any_text", tks_member("excludes", excluded_texts(w, true, true)));
}

/* Text in which a trigger may stand anywhere but at the start. */
static tks_json text_without_call(const writer *w) {
    tks_scope *scope = w->make.scope;
    tks_bytes lookaheads = TKS_LITERAL("");
    for (const char *const *trigger = w->format->trigger; *trigger; trigger++)
        lookaheads = tks_format(scope, "%s(?![ \\t\\r\\n]*%s)", lookaheads.data,
                                tks_regex_quote(scope, tks_bytes_of(*trigger)));
    for (uint32_t i = 0; i < w->request->markers.count; i++)
        lookaheads = tks_format(scope, "%s(?![\\s\\S]*%s)", lookaheads.data,
                                tks_regex_quote(scope, w->request->markers.items[i]));
    return regex(w, tks_format(scope, "%s[\\s\\S]*", lookaheads.data));
}

static tks_json text_with_calls(const writer *w) {
    const tks_tool_format *format = w->format;
    bool parallel = w->request->parallel;
    /* A lead of whitespace is free text already. */
    bool lead_is_text = !format->lead[strspn(format->lead, " \t\r\n")];
    tks_json lead = lead_is_text ? TKS_ABSENT : optional(w, marker(w, format->lead));
    tks_json tail = optional(w, marker(w, format->tail));
    if (format->trigger[1]) {
        tks_json round = SEQUENCE(w, calls(w), parallel ? free_text(w) : TKS_ABSENT);
        return SEQUENCE(w, lead, free_text(w),
                        FORMAT(w, parallel ? "star" : "optional", tks_member("content", round)),
                        tail);
    }
    tks_json tags = *format->open ? TKS_ARRAY(&w->make, calls(w)) : each_call(w);
    return SEQUENCE(w, lead,
                    FORMAT(w, "triggered_tags",
                           tks_member("triggers", excluded_texts(w, false, true)),
                           tks_member("tags", tags), FLAG(w, "stop_after_first", !parallel),
                           tks_member("excludes", excluded_texts(w, true, false))),
                    tail);
}

static tks_json framed(const writer *w, const char *begin, const char *end) {
    return SEQUENCE(w, marker(w, begin), free_text(w), marker(w, end));
}

/* Models leave a blank line after their reasoning, or one newline, or none. */
static tks_json gap(const writer *w) {
    size_t given = strlen(w->format->reasoning_end) - w->request->reasoning_end.length;
    if (!w->request->reasoning || w->format->layout == TKS_LAYOUT_FRAMED)
        return TKS_ABSENT;
    return regex(w, tks_format(w->make.scope, "[ \\t\\r\\n]{0,%zu}",
                               given > MAX_GAP ? given : (size_t)MAX_GAP));
}

static tks_json answer(const writer *w) {
    const tks_tool_format *format = w->format;
    tks_tool_choice choice = w->request->choice;
    if (choice == TKS_CHOICE_REQUIRED || choice == TKS_CHOICE_NAMED)
        return SEQUENCE(w, gap(w), wrapped_calls(w));
    bool none = choice == TKS_CHOICE_NONE;
    if (format->layout == TKS_LAYOUT_MIXED)
        return none ? free_text(w) : text_with_calls(w);
    if (format->layout == TKS_LAYOUT_ALONE)
        return EITHER(w, text_without_call(w),
                      none ? TKS_ABSENT : SEQUENCE(w, gap(w), wrapped_calls(w)));
    tks_json preface = optional(w, framed(w, format->preface_begin, format->preface_end));
    return EITHER(w, framed(w, format->answer_begin, format->answer_end),
                  none ? TKS_ABSENT : SEQUENCE(w, preface, wrapped_calls(w)));
}

static tks_json reasoning(const writer *w) {
    const tks_tool_request *request = w->request;
    const tks_json *budget = request->max_reasoning_tokens;
    if (!request->reasoning)
        return TKS_ABSENT;
    tks_json text = FORMAT(w, "any_text", budget ? tks_member("max_tokens", *budget) : TKS_ABSENT);
    tks_json thought = tag(w, TKS_LITERAL(""), text, request->reasoning_end);
    tks_json opener = marker(w, w->format->reasoning_begin);
    if (request->reasoning == TKS_REASONING_AUTO)
        return optional(w, SEQUENCE(w, gap(w), opener, thought));
    return SEQUENCE(w, w->format->writes_reasoning_begin ? opener : optional(w, opener), thought);
}

const tks_json *tks_request_tag(tks_scope *scope, const tks_tool_request *request) {
    const writer w = {{scope, request->source.root->offset}, request, &request->format};
    tks_json reply = SEQUENCE(&w, reasoning(&w), answer(&w));
    return tks_clone(scope, &reply, 1, sizeof reply);
}
