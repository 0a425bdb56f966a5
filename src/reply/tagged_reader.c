#include "reply/arguments.h"

/* A closer is compared again after each piece, so one that holds a key must stay short. */
enum { MAX_KEY_IN_CLOSER = 1024 };

enum {
    STRING = 1U << TKS_STYLE_STRING,
    ARRAY = 1U << TKS_STYLE_ARRAY,
    OBJECT = 1U << TKS_STYLE_OBJECT
};

/* The candidates for a container whose entries are spelled alike as items and as members. */
enum { AS_ARRAY, AS_OBJECT };

typedef struct tks_tagged_frame {
    uint32_t closer_start;
    unsigned kind; /* ARRAY, OBJECT, both, or 0 for a value that is no container */
    uint32_t entries;
    tks_decision *decision; /* if the kind is both */
} frame;

static tks_tagged_step read_open, read_member, read_key, read_type, read_value, read_string,
    read_blanks, read_unknown, read_json, read_closer;

static frame *top(const tks_tagged_reader *reader) {
    return &reader->frames.items[reader->frames.count - 1];
}

static bool at_root(const tks_tagged_reader *reader) {
    return reader->frames.count == 1;
}

static tks_bytes closer_of(const tks_tagged_reader *reader) {
    return tks_bytes_from(tks_text_bytes(reader->closers), top(reader)->closer_start);
}

static void write_json(tks_tagged_reader *reader, const char *json) {
    tks_resolver_write(reader->resolver, tks_bytes_of(json));
}

static void write_key(tks_tagged_reader *reader, tks_bytes key) {
    reader->scratch.count = 0;
    tks_append_key(reader->scope, &reader->scratch, key, reader->style->key_escapes);
    tks_resolver_write(reader->resolver, tks_text_bytes(reader->scratch));
}

static tks_read_result enter(tks_tagged_reader *reader, tks_tagged_step *step) {
    reader->step = step;
    return TKS_READING;
}

/* Begins a value, which ends at `closer` with the key put into it. */
static tks_read_result push_frame(tks_tagged_reader *reader, const char *closer, tks_bytes key) {
    TKS_PUSH(reader->scope, reader->frames, (frame){.closer_start = reader->closers.count});
    for (const char *place; (place = strstr(closer, TKS_STYLE_KEY));
         closer = place + strlen(TKS_STYLE_KEY)) {
        tks_text_append(reader->scope, &reader->closers, closer, (size_t)(place - closer));
        tks_text_append(reader->scope, &reader->closers, key.data, key.length);
    }
    tks_text_add(reader->scope, &reader->closers, closer);
    return enter(reader, read_type);
}

/* The input stands at the frame's closer. */
static tks_read_result pop_frame(tks_tagged_reader *reader, tks_input *in) {
    in->at += closer_of(reader).length;
    reader->closers.count = top(reader)->closer_start;
    reader->frames.count--;
    return enter(reader, read_member);
}

void tks_tagged_begin(tks_tagged_reader *reader, const tks_style *style, const char *end) {
    end += strspn(end, " \t\r\n");
    reader->style = style;
    reader->stop =
        *style->close ? tks_bytes_of(style->close) : (tks_bytes){end, strcspn(end, " \t\r\n")};
    reader->step = read_open;
    reader->frames.count = reader->closers.count = 0;
    TKS_PUSH(reader->scope, reader->frames, (frame){.kind = OBJECT});
    write_json(reader, "{");
}

/* ---- Containers ---- */

static tks_read_result read_open(tks_tagged_reader *reader, tks_input *in) {
    tks_skip_blanks(in);
    if (tks_take_marker(in, reader->style->open) == TKS_UNDECIDED)
        return TKS_WAITING;
    return enter(reader, read_member);
}

static tks_read_result close_container(tks_tagged_reader *reader, tks_input *in) {
    unsigned kind = top(reader)->kind;
    if (kind == (ARRAY | OBJECT))
        tks_resolver_follow(reader->resolver, top(reader)->decision,
                            (tks_bytes[]){TKS_LITERAL("]"), TKS_LITERAL("}")});
    else
        write_json(reader, kind == ARRAY ? "]" : "}");
    if (!at_root(reader))
        return pop_frame(reader, in);
    in->at += strlen(reader->style->close);
    tks_resolver_finish(reader->resolver);
    return TKS_DONE;
}

static void begin_entry(tks_tagged_reader *reader) {
    if (top(reader)->entries++)
        write_json(reader, ",");
    if (at_root(reader))
        tks_resolver_next_member(reader->resolver);
}

/* Where item_open is also a key's spelling, that key. */
static tks_bytes item_key(const tks_style *style) {
    size_t before = strlen(style->key_open);
    size_t after = strlen(style->key_close);
    size_t length = strlen(style->item_open);
    bool is_key = length > before + after && !strncmp(style->item_open, style->key_open, before) &&
                  !strcmp(style->item_open + length - after, style->key_close);
    return is_key ? (tks_bytes){style->item_open + before, length - before - after}
                  : TKS_LITERAL("");
}

static tks_read_result begin_item(tks_tagged_reader *reader) {
    const tks_style *style = reader->style;
    frame *container = top(reader);
    bool undecided = container->kind == (ARRAY | OBJECT);
    begin_entry(reader);
    /* A key does not repeat, so a second item shows an array, unless other keys have come. */
    if (undecided && container->entries > 1 && !tks_decision_force(container->decision, AS_ARRAY))
        write_key(reader, item_key(style));
    return push_frame(reader, *style->item_close ? style->item_close : style->value_close,
                      item_key(style));
}

/* Or an item, or the container's end. */
static tks_read_result read_member(tks_tagged_reader *reader, tks_input *in) {
    const tks_style *style = reader->style;
    const frame *container = top(reader);
    bool has_text = tks_skip_blanks(in);
    bool ends_anywhere = at_root(reader) && !reader->stop.length;
    if (!has_text)
        return ends_anywhere && in->last ? close_container(reader, in) : TKS_WAITING;
    tks_match found = tks_match_at(in, in->at, at_root(reader) ? reader->stop : closer_of(reader));
    if (found == TKS_YES)
        return close_container(reader, in);
    if (found == TKS_NO && (found = tks_take_marker(in, style->separator)) == TKS_YES)
        return TKS_READING;
    if (found == TKS_NO && container->kind & ARRAY &&
        (found = tks_take_marker(in, style->item_open)) == TKS_YES)
        return begin_item(reader);
    if (found == TKS_NO && container->kind & OBJECT &&
        (found = tks_take_marker(in, style->key_open)) == TKS_YES) {
        if (container->kind & ARRAY && !tks_decision_force(container->decision, AS_OBJECT))
            return TKS_MALFORMED_TEXT;
        begin_entry(reader);
        reader->start = in->at;
        return enter(reader, read_key);
    }
    if (found == TKS_UNDECIDED)
        return TKS_WAITING;
    return ends_anywhere ? close_container(reader, in) : TKS_MALFORMED_TEXT;
}

static tks_read_result read_key(tks_tagged_reader *reader, tks_input *in) {
    const tks_style *style = reader->style;
    tks_bytes closer = tks_bytes_of(style->key_close);
    if (tks_seek_marker(in, closer) == TKS_UNDECIDED)
        return TKS_WAITING;
    tks_bytes key = tks_text_since(in, reader->start);
    if (key.length > MAX_KEY_IN_CLOSER && strstr(style->value_close, TKS_STYLE_KEY))
        return TKS_MALFORMED_TEXT;
    in->at += closer.length;
    write_key(reader, key);
    return push_frame(reader, style->value_close, key);
}

static tks_read_result open_container(tks_tagged_reader *reader, unsigned kind) {
    top(reader)->kind = kind;
    if (kind != (ARRAY | OBJECT)) {
        write_json(reader, kind == ARRAY ? "[" : "{");
        return enter(reader, read_member);
    }
    reader->scratch.count = 0;
    tks_text_add(reader->scope, &reader->scratch, "{");
    tks_append_key(reader->scope, &reader->scratch, item_key(reader->style),
                   reader->style->key_escapes);
    top(reader)->decision = tks_resolver_choose(
        reader->resolver, (tks_bytes[]){TKS_LITERAL("["), tks_text_bytes(reader->scratch)}, 2);
    return enter(reader, read_member);
}

/* ---- Values ---- */

static tks_read_result read_type(tks_tagged_reader *reader, tks_input *in) {
    const tks_style *style = reader->style;
    if (style->space_after_key && !tks_skip_blanks(in))
        return TKS_WAITING;
    size_t longest = 0;
    reader->types = 0;
    for (unsigned type = 0; type < TKS_STYLE_TYPES; type++) {
        tks_bytes opener = tks_bytes_of(style->value_open[type]);
        tks_match found = opener.length ? tks_match_at(in, in->at, opener) : TKS_YES;
        if (found == TKS_UNDECIDED)
            return TKS_WAITING;
        if (found == TKS_NO || opener.length < longest)
            continue;
        reader->types = (opener.length == longest ? reader->types : 0) | 1U << type;
        longest = opener.length;
    }
    in->at += longest;
    return reader->types ? enter(reader, read_value) : TKS_MALFORMED_TEXT;
}

static tks_read_result begin_string(tks_tagged_reader *reader, tks_input *in) {
    in->at = reader->start;
    write_json(reader, "\"");
    return enter(reader, read_string);
}

static tks_read_result read_value(tks_tagged_reader *reader, tks_input *in) {
    if (reader->style->trim_newlines && tks_take_marker(in, "\n") == TKS_UNDECIDED)
        return TKS_WAITING;
    reader->start = in->at;
    if (reader->types == STRING)
        return begin_string(reader, in);
    if (reader->style->nested && (reader->types == ARRAY || reader->types == OBJECT))
        return open_container(reader, reader->types);
    return enter(reader, read_blanks);
}

static tks_read_result read_string(tks_tagged_reader *reader, tks_input *in) {
    tks_bytes closer = closer_of(reader);
    size_t start = in->at;
    size_t newline;
    tks_match found;
    for (;; in->at++) {
        newline = reader->style->trim_newlines && in->at < in->end && in->text[in->at] == '\n';
        if ((found = tks_match_at(in, in->at + newline, closer)) != TKS_NO)
            break;
    }
    reader->scratch.count = 0;
    tks_text_add_escaped(reader->scope, &reader->scratch, tks_text_since(in, start));
    tks_resolver_write(reader->resolver, tks_text_bytes(reader->scratch));
    if (found == TKS_UNDECIDED)
        return TKS_WAITING;
    write_json(reader, "\"");
    in->at += newline;
    return pop_frame(reader, in);
}

/* The value up to the closer that the input stands at, as a JSON string. */
static tks_bytes as_string(tks_tagged_reader *reader, const tks_input *in) {
    size_t length = in->at - reader->start;
    length -= reader->style->trim_newlines && length && in->text[in->at - 1] == '\n';
    reader->scratch.count = 0;
    tks_text_add(reader->scope, &reader->scratch, "\"");
    tks_text_add_escaped(reader->scope, &reader->scratch,
                         (tks_bytes){in->text + reader->start, length});
    tks_text_add(reader->scope, &reader->scratch, "\"");
    return tks_text_bytes(reader->scratch);
}

/* At the start of a value that may be no string. */
static tks_read_result read_blanks(tks_tagged_reader *reader, tks_input *in) {
    const tks_style *style = reader->style;
    if (!tks_skip_blanks(in))
        return TKS_WAITING;
    /* In a nested style that does not tell types, what a value starts with shows a container. */
    if (style->nested && reader->types & (ARRAY | OBJECT)) {
        tks_match found = tks_match_at(in, in->at, closer_of(reader));
        if (found == TKS_YES) {
            tks_bytes empties[] = {as_string(reader, in), TKS_LITERAL("[]"), TKS_LITERAL("{}")};
            tks_resolver_choose(reader->resolver, empties, 3);
            return pop_frame(reader, in);
        }
        if (found == TKS_NO &&
            (found = tks_match_at(in, in->at, tks_bytes_of(style->item_open))) == TKS_YES)
            return open_container(reader, item_key(style).length ? ARRAY | OBJECT : ARRAY);
        if (found == TKS_NO)
            found = tks_match_at(in, in->at, tks_bytes_of(style->key_open));
        if (found != TKS_NO)
            return found == TKS_YES ? open_container(reader, OBJECT) : TKS_WAITING;
    }
    /* Quotes in a raw string are part of it. */
    char byte = in->text[in->at];
    if (reader->types & STRING && (byte == '"' || byte == '\''))
        return begin_string(reader, in);
    tks_values_begin(&reader->json, NULL, &reader->as_json);
    reader->json_result = TKS_WAITING;
    reader->json_at = in->at;
    reader->as_json.count = 0;
    return enter(reader, read_unknown);
}

/* Reads the value as JSON up to the input's place. False if it is not JSON. */
static bool is_json_so_far(tks_tagged_reader *reader, const tks_input *in, bool at_closer) {
    tks_input part = {in->scope, in->text, reader->json_at, in->at, at_closer};
    if (reader->json_result == TKS_WAITING)
        reader->json_result = tks_values_read(&reader->json, &part);
    bool has_more = reader->json_result == TKS_DONE && tks_skip_blanks(&part);
    reader->json_at = part.at;
    return reader->json_result != TKS_MALFORMED_TEXT && !has_more;
}

/* Whether a member or the end of the arguments follows the closer that the input stands at. */
static tks_match closer_ends_member(const tks_tagged_reader *reader, const tks_input *in) {
    size_t at = tks_after_blanks(in, in->at + closer_of(reader).length);
    tks_match found = tks_match_at(in, at, reader->stop);
    return found == TKS_NO ? tks_match_at(in, at, tks_bytes_of(reader->style->key_open)) : found;
}

/* The closer is inside a JSON string, or else it ends a raw string that looks like JSON. */
static tks_read_result read_closer_in_string(tks_tagged_reader *reader, tks_input *in) {
    tks_match ends = closer_ends_member(reader, in);
    if (ends == TKS_UNDECIDED)
        return TKS_WAITING;
    bool raw = reader->json.not_json;
    if (!raw && reader->types & STRING)
        raw =
            !tks_resolver_fits(reader->resolver, tks_text_bytes(reader->as_json), false) ||
            (ends == TKS_YES && tks_resolver_fits(reader->resolver, as_string(reader, in), false));
    if (raw)
        return begin_string(reader, in);
    in->at = reader->json_at;
    return enter(reader, read_json);
}

/* In a value that may be JSON, before any closer. */
static tks_read_result read_unknown(tks_tagged_reader *reader, tks_input *in) {
    tks_match found = tks_seek_marker(in, closer_of(reader));
    if (!is_json_so_far(reader, in, found == TKS_YES))
        return begin_string(reader, in);
    if (found == TKS_UNDECIDED)
        return TKS_WAITING;
    if (reader->json_result != TKS_DONE)
        return reader->json.quote ? read_closer_in_string(reader, in) : begin_string(reader, in);
    tks_bytes json = tks_text_bytes(reader->as_json);
    if (!(reader->types & STRING))
        tks_resolver_write(reader->resolver, json);
    else if (reader->json.not_json)
        tks_resolver_choose(reader->resolver, (tks_bytes[]){as_string(reader, in), json}, 2);
    else
        tks_resolver_choose(reader->resolver, (tks_bytes[]){json, as_string(reader, in)}, 2);
    return pop_frame(reader, in);
}

/* In one that is JSON, and has a closer inside a string. */
static tks_read_result read_json(tks_tagged_reader *reader, tks_input *in) {
    tks_read_result result = tks_values_read(&reader->json, in);
    if (result != TKS_DONE)
        return result;
    tks_resolver_write(reader->resolver, tks_text_bytes(reader->as_json));
    return enter(reader, read_closer);
}

static tks_read_result read_closer(tks_tagged_reader *reader, tks_input *in) {
    tks_skip_blanks(in);
    tks_match found = tks_match_at(in, in->at, closer_of(reader));
    return found == TKS_YES ? pop_frame(reader, in) : tks_missing(found);
}

tks_read_result tks_tagged_read(tks_tagged_reader *reader, tks_input *in) {
    tks_read_result result = TKS_READING;
    while (result == TKS_READING)
        result = reader->step(reader, in);
    return result;
}
