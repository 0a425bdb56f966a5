#include "reply/arguments.h"

enum { ARRAY = '[', JSON_OBJECT = '{', STYLED_OBJECT = 'S' };

static tks_value_step read_value, read_entry, read_bare_key, read_colon, read_string,
    read_raw_string, read_after_value;

void tks_append_key(tks_scope *scope, tks_text *out, tks_bytes key, const char *escapes) {
    tks_text_add(scope, out, "\"");
    for (size_t at = 0, length; at < key.length; at += length) {
        char byte = key.data[at];
        length = 1;
        for (const char *escape = escapes; key.data[at] == '&' && *escape; escape++) {
            tks_bytes entity = tks_bytes_of(tks_xml_entity(*escape));
            if (tks_bytes_start_with(tks_bytes_from(key, at), entity)) {
                byte = *escape;
                length = entity.length;
            }
        }
        tks_text_add_escaped(scope, out, (tks_bytes){&byte, 1});
    }
    tks_text_add(scope, out, "\":");
}

void tks_values_begin(tks_value_reader *reader, const tks_style *style, tks_text *out) {
    *reader =
        (tks_value_reader){reader->scope, style, out, read_value, .containers = reader->containers};
    reader->containers.count = 0;
}

static void write_json(tks_value_reader *reader, const char *json) {
    tks_text_add(reader->scope, reader->out, json);
}

static tks_read_result enter(tks_value_reader *reader, tks_value_step *step) {
    reader->step = step;
    return TKS_READING;
}

static tks_read_result end_value(tks_value_reader *reader) {
    reader->needs_comma = true;
    reader->step = read_after_value;
    return reader->containers.count ? TKS_READING : TKS_DONE;
}

/* ---- Strings ---- */

/* Python's 'text' has escapes, which a grammar leaves out so that it can treat the text as raw. */
static bool quotes_raw_text(const tks_style *style) {
    return style && *style->quote && !(style->json_strings && !strcmp(style->quote, "'"));
}

static tks_match open_string(tks_value_reader *reader, tks_input *in, bool key) {
    tks_match raw =
        quotes_raw_text(reader->style) ? tks_take_marker(in, reader->style->quote) : TKS_NO;
    if (raw == TKS_UNDECIDED)
        return raw;
    if (raw == TKS_NO) {
        if (in->text[in->at] != '"' && in->text[in->at] != '\'')
            return TKS_NO;
        reader->quote = in->text[in->at++];
        reader->not_json |= reader->quote == '\'';
    }
    reader->in_key = key;
    reader->step = raw ? read_raw_string : read_string;
    write_json(reader, "\"");
    return TKS_YES;
}

static tks_read_result close_string(tks_value_reader *reader) {
    write_json(reader, "\"");
    reader->quote = 0;
    return reader->in_key ? enter(reader, read_colon) : end_value(reader);
}

static tks_read_result read_raw_string(tks_value_reader *reader, tks_input *in) {
    tks_match found;
    while ((found = tks_take_marker(in, reader->style->quote)) == TKS_NO)
        tks_text_add_escaped(reader->scope, reader->out, (tks_bytes){&in->text[in->at++], 1});
    return found == TKS_YES ? close_string(reader) : TKS_WAITING;
}

static void write_code_point(tks_value_reader *reader, uint32_t code) {
    if (code > 0xFFFF) {
        write_json(reader,
                   tks_format(reader->scope, "\\u%04x", 0xD800 + ((code - 0x10000) >> 10)).data);
        code = 0xDC00 + (code & 0x3FF);
    }
    write_json(reader, tks_format(reader->scope, "\\u%04x", code).data);
}

/* False if the escape has not all arrived. As in Python, an unknown one keeps its backslash. */
static bool read_escape(tks_value_reader *reader, tks_input *in) {
    if (in->at + 1 == in->end)
        return false;
    const char *escape = in->text + in->at;
    char letter = escape[1];
    size_t wanted = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint64_t code;
    size_t digits = tks_read_digits((tks_bytes){in->text, in->end}, in->at + 2, 16, wanted, &code);
    if (digits < wanted && in->at + 2 + digits == in->end)
        return false;
    bool numeric = wanted && digits == wanted && code <= 0x10FFFF;
    bool is_json = numeric ? letter == 'u' : letter && strchr("\"\\/bfnrt", letter);
    size_t length = is_json || numeric || letter == '\'' ? 2 + digits : 1;
    if (is_json)
        tks_text_append(reader->scope, reader->out, escape, length);
    else if (numeric)
        write_code_point(reader, (uint32_t)code);
    else
        write_json(reader, letter == '\'' ? "'" : "\\\\");
    reader->not_json |= !is_json;
    in->at += length;
    return true;
}

static tks_read_result read_string(tks_value_reader *reader, tks_input *in) {
    while (in->at < in->end) {
        char byte = in->text[in->at];
        tks_spend(in->scope, 1);
        if (byte == '\\') {
            if (!read_escape(reader, in))
                break;
            continue;
        }
        in->at++;
        if (byte == reader->quote)
            return close_string(reader);
        reader->not_json |= (uint8_t)byte < ' ';
        tks_text_add_escaped(reader->scope, reader->out, (tks_bytes){&byte, 1});
    }
    return TKS_WAITING;
}

/* ---- Numbers and words ---- */

/* Steps over the next byte if it is one of these. */
static bool take_one_of(tks_bytes *text, const char *bytes) {
    if (!text->length || !strchr(bytes, *text->data))
        return false;
    *text = tks_bytes_from(*text, 1);
    return true;
}

static bool take_digits(tks_bytes *text) {
    size_t count = tks_read_digits(*text, 0, 10, SIZE_MAX, &(uint64_t){0});
    *text = tks_bytes_from(*text, count);
    return count;
}

static bool is_number(tks_bytes text) {
    take_one_of(&text, "-");
    if (!take_one_of(&text, "0") && !take_digits(&text))
        return false;
    if (take_one_of(&text, ".") && !take_digits(&text))
        return false;
    if (take_one_of(&text, "eE")) {
        take_one_of(&text, "+-");
        return take_digits(&text) && !text.length;
    }
    return !text.length;
}

static const char json_words[][8] = {"null", "false", "true"};

/* The index in json_words of the word that the text is, or only starts. -1 if there is none. */
static int meaning_of(const tks_value_reader *reader, tks_bytes text, bool whole) {
    static const char python[][8] = {"None", "False", "True"};
    for (int i = 0; i < 9; i++) {
        const char *word = i >= 6          ? python[i % 3]
                           : i >= 3        ? json_words[i % 3]
                           : reader->style ? reader->style->words[i]
                                           : json_words[i];
        if (whole ? tks_bytes_is(text, word) : tks_bytes_start_with(tks_bytes_of(word), text))
            return i % 3;
    }
    return -1;
}

/* Another word is refused at once, so that a raw string that starts with it can stream. */
static tks_read_result read_word(tks_value_reader *reader, tks_input *in) {
    tks_bytes word = tks_text_since(in, reader->start);
    bool numeric = *word.data == '-' || tks_is_digit(*word.data);
    for (; in->at < in->end; in->at++) {
        char byte = in->text[in->at];
        tks_spend(in->scope, 1);
        if (!tks_is_alphanumeric(byte) && byte != '-' && byte != '+' && byte != '.')
            break;
        word.length++;
        if (!numeric && meaning_of(reader, word, false) < 0)
            return TKS_MALFORMED_TEXT;
    }
    if (in->at == in->end && !in->last)
        return TKS_WAITING;
    int meaning = meaning_of(reader, word, true);
    if (meaning >= 0) {
        reader->not_json |= !tks_bytes_is(word, json_words[meaning]);
        write_json(reader, json_words[meaning]);
    } else if (is_number(word)) {
        tks_text_append(reader->scope, reader->out, word.data, word.length);
    } else {
        return in->at == in->end ? TKS_WAITING : TKS_MALFORMED_TEXT;
    }
    return end_value(reader);
}

/* ---- Containers ---- */

static tks_read_result open_container(tks_value_reader *reader, char kind) {
    TKS_PUSH(reader->scope, reader->containers, kind);
    write_json(reader, kind == ARRAY ? "[" : "{");
    reader->needs_comma = false;
    return enter(reader, read_entry);
}

static char innermost(const tks_value_reader *reader) {
    return reader->containers.items[reader->containers.count - 1];
}

static tks_read_result read_value(tks_value_reader *reader, tks_input *in) {
    const tks_style *style = reader->style;
    bool styled = style && (style->nested || !reader->containers.count);
    tks_match found = styled ? tks_take_marker(in, style->open) : TKS_NO;
    if (found == TKS_YES || (styled && !*style->open && !reader->containers.count))
        return open_container(reader, STYLED_OBJECT);
    if (found == TKS_NO)
        found = open_string(reader, in, false);
    if (found != TKS_NO)
        return found == TKS_YES ? TKS_READING : TKS_WAITING;
    char byte = in->text[in->at];
    if (byte == ARRAY || byte == JSON_OBJECT) {
        in->at++;
        return open_container(reader, byte);
    }
    reader->start = in->at;
    return enter(reader, read_word);
}

static tks_match take_closer(tks_value_reader *reader, tks_input *in) {
    char kind = innermost(reader);
    return tks_take_marker(in, kind == STYLED_OBJECT ? reader->style->close
                               : kind == ARRAY       ? "]"
                                                     : "}");
}

static tks_read_result close_container(tks_value_reader *reader) {
    write_json(reader, innermost(reader) == ARRAY ? "]" : "}");
    reader->containers.count--;
    return end_value(reader);
}

/* An item, a key or the container's end. */
static tks_read_result read_entry(tks_value_reader *reader, tks_input *in) {
    const tks_style *style = reader->style;
    tks_match found = take_closer(reader, in);
    if (found == TKS_UNDECIDED)
        return TKS_WAITING;
    if (found == TKS_YES) {
        reader->not_json |= reader->needs_comma; /* a comma came before it */
        return close_container(reader);
    }
    if (reader->needs_comma)
        write_json(reader, ",");
    reader->needs_comma = false;
    if (innermost(reader) == ARRAY)
        return enter(reader, read_value);
    /* Gemma quotes the keys of a declaration, and sometimes those of a call. */
    if (innermost(reader) == JSON_OBJECT ||
        (!*style->key_open && quotes_raw_text(style) &&
         tks_match_at(in, in->at, tks_bytes_of(style->quote)) != TKS_NO)) {
        found = open_string(reader, in, true);
        return found == TKS_YES ? TKS_READING : tks_missing(found);
    }
    if (*style->key_open && (found = tks_take_marker(in, style->key_open)) != TKS_YES)
        return tks_missing(found);
    reader->start = in->at;
    return enter(reader, read_bare_key);
}

static tks_read_result read_bare_key(tks_value_reader *reader, tks_input *in) {
    tks_bytes closer = tks_bytes_of(reader->style->key_close);
    if (tks_seek_marker(in, closer) == TKS_UNDECIDED)
        return TKS_WAITING;
    tks_bytes key = tks_text_since(in, reader->start);
    tks_append_key(reader->scope, reader->out, *reader->style->key_open ? key : tks_trim_end(key),
                   reader->style->key_escapes);
    in->at += closer.length;
    return enter(reader, read_value);
}

static tks_read_result read_colon(tks_value_reader *reader, tks_input *in) {
    tks_match found =
        tks_take_marker(in, innermost(reader) == STYLED_OBJECT ? reader->style->key_close : ":");
    if (found != TKS_YES)
        return tks_missing(found);
    write_json(reader, ":");
    return enter(reader, read_value);
}

static tks_read_result read_after_value(tks_value_reader *reader, tks_input *in) {
    tks_match found = take_closer(reader, in);
    if (found != TKS_NO)
        return found == TKS_YES ? close_container(reader) : TKS_WAITING;
    const char *separator = innermost(reader) == STYLED_OBJECT ? reader->style->separator : ",";
    found = *separator ? tks_take_marker(in, separator) : TKS_YES;
    if (found != TKS_YES)
        return tks_missing(found);
    return enter(reader, read_entry);
}

tks_read_result tks_values_read(tks_value_reader *reader, tks_input *in) {
    tks_read_result result = TKS_READING;
    while (result == TKS_READING) {
        bool skips_blanks = reader->step == read_value || reader->step == read_entry ||
                            reader->step == read_colon || reader->step == read_after_value;
        result = skips_blanks && !tks_skip_blanks(in) ? TKS_WAITING : reader->step(reader, in);
    }
    return result;
}
