/* The JSON syntax of RFC 8259, without recursion. A string without escapes is not copied. */
#include "base/json_reader.h"

#include "base/chars.h"
#include "base/text.h"
#include "base/utf8.h"

#define HOT static inline TKS_ALWAYS_INLINE
#define EACH_BYTE(value) (0x0101010101010101U * (value))

enum { END = -1 };

/* ---- Faults ---- */

static _Noreturn void fail(const tks_json_reader *reader, const char *at, const char *cause) {
    tks_fail_at(reader->scope, TKS_ERROR_SYNTAX, reader->source, (size_t)(at - reader->source.data),
                "invalid JSON: %s", cause);
}

/* Habits from other languages get a message of their own. */
static const char *known_mistake(tks_bytes rest) {
    static const struct {
        char start[12], cause[64];
    } mistakes[] = {
        {"//", "comments are not allowed"},
        {"/*", "comments are not allowed"},
        {"#", "comments are not allowed"},
        {"'", "strings take double quotes, not single quotes"},
        {"\xE2\x80\x9C", "strings take straight double quotes, not curly quotes"},
        {"NaN", "NaN is not a JSON number"},
        {"Infinity", "Infinity is not a JSON number"},
        {"-Infinity", "-Infinity is not a JSON number"},
        {"True", "True is spelled true"},
        {"False", "False is spelled false"},
        {"None", "None is spelled null"},
    };
    for (size_t i = 0; i < TKS_COUNT_OF(mistakes); i++)
        if (tks_bytes_start_with(rest, tks_bytes_of(mistakes[i].start)))
            return mistakes[i].cause;
    return NULL;
}

static _Noreturn void fail_expecting(const tks_json_reader *reader, const char *at,
                                     const char *expected) {
    tks_scope *scope = reader->scope;
    tks_bytes rest = {at, (size_t)(reader->end - at)};
    const char *mistake = known_mistake(rest);
    if (mistake)
        fail(reader, at, mistake);
    uint32_t code_point;
    const char *found = "the end of the text";
    if (tks_utf8_decode(rest, 0, &code_point))
        found = code_point > ' ' && code_point < 0x7F
                    ? tks_format(scope, "'%c'", *at).data
                    : tks_format(scope, "U+%04X", code_point).data;
    else if (rest.length)
        found = "a byte that is not valid UTF-8";
    fail(reader, at, tks_format(scope, "expected %s, but found %s", expected, found).data);
}

/* ---- Bytes ---- */

HOT int peek(const tks_json_reader *reader, const char *at) {
    return at < reader->end ? (uint8_t)*at : END;
}

/* Eight bytes, the first of them lowest. */
HOT uint64_t load_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

HOT const char *skip_space(const tks_json_reader *reader, const char *at) {
    while (at < reader->end && (uint8_t)*at <= ' ' && tks_is_json_space((uint8_t)*at)) {
        at++;
        /* Indentation is most of a pretty-printed file. */
        while (reader->end - at >= 8) {
            uint64_t others = load_word(at) ^ EACH_BYTE(' ');
            if (others) {
                at += tks_ctz64(others) / 8;
                break;
            }
            at += 8;
        }
    }
    return at;
}

/* ---- Strings ---- */

/* Stops at a quote, a backslash, a control byte, a byte outside ASCII or the end. */
HOT const char *skip_plain(const tks_json_reader *reader, const char *at) {
    for (; reader->end - at >= 8; at += 8) {
        /* A borrow can flag a plain byte, but only after one that is flagged rightly. */
        uint64_t word = load_word(at);
        uint64_t flags =
            (word | (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
             ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1))) &
            EACH_BYTE(0x80);
        if (flags)
            return at + tks_ctz64(flags) / 8;
    }
    while (at < reader->end && (int8_t)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static uint32_t read_code_unit(const tks_json_reader *reader, const char *escape) {
    uint64_t unit;
    size_t at = (size_t)(escape + 2 - reader->source.data);
    if (tks_read_digits(reader->source, at, 16, 4, &unit) < 4)
        fail(reader, escape, "\\u takes four hexadecimal digits");
    return (uint32_t)unit;
}

/* `at` is on the backslash. Returns the end of the escape. */
static const char *read_escape(const tks_json_reader *reader, const char *at,
                               uint32_t *code_point) {
    int letter = peek(reader, at + 1);
    if (letter != 'u') {
        *code_point = tks_read_escape((uint8_t)letter);
        if (*code_point == TKS_READ_FAULT)
            fail(reader, at, "unknown escape; a backslash itself is written \\\\");
        return at + 2;
    }
    uint32_t high = read_code_unit(reader, at);
    if (high < 0xD800 || high > 0xDFFF) {
        *code_point = high;
        return at + 6;
    }
    bool paired = high < 0xDC00 && peek(reader, at + 6) == '\\' && peek(reader, at + 7) == 'u';
    uint32_t low = paired ? read_code_unit(reader, at + 6) : 0;
    if (low < 0xDC00 || low > 0xDFFF)
        fail(reader, at, "a lone surrogate escape is not a character");
    *code_point = 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
    return at + 12;
}

/* Checks a string from `at` on, and returns its closing quote. */
static const char *find_closing_quote(const tks_json_reader *reader, const char *opening,
                                      const char *at, bool *escaped) {
    for (;;) {
        uint32_t code_point;
        int byte = peek(reader, at);
        if (byte >= 0x80) {
            size_t length =
                tks_utf8_decode(reader->source, (size_t)(at - reader->source.data), &code_point);
            if (!length)
                fail(reader, at, "the text is not valid UTF-8");
            at += length;
        } else if (byte == '"') {
            return at;
        } else if (byte == '\\') {
            at = read_escape(reader, at, &code_point);
            *escaped = true;
        } else if (byte >= ' ') {
            at = skip_plain(reader, at);
        } else if (byte == END) {
            fail(reader, opening, "this string has no closing quote");
        } else if (byte == '\n' || byte == '\r') {
            fail(reader, at, "a line ends inside a string; close the string, or write \\n");
        } else {
            fail(reader, at, "a control character in a string must be escaped");
        }
    }
}

static tks_bytes unescape(const tks_json_reader *reader, const char *at, const char *end) {
    char *text = tks_reserve(reader->scope, (size_t)(end - at), 1);
    size_t length = 0;
    while (at < end) {
        uint32_t code_point;
        if (*at == '\\') {
            at = read_escape(reader, at, &code_point);
            length += tks_spell_utf8(code_point, (uint8_t *)text + length);
        } else {
            text[length++] = *at++;
        }
    }
    return (tks_bytes){text, length};
}

/* `at` is on the opening quote. Escapes are decoded only if the text is kept. */
HOT const char *read_string(const tks_json_reader *reader, const char *at, bool keep,
                            tks_bytes *text) {
    const char *start = at + 1;
    const char *end = skip_plain(reader, start);
    if (peek(reader, end) != '"') {
        bool escaped = false;
        end = find_closing_quote(reader, at, end, &escaped);
        if (escaped && keep) {
            *text = unescape(reader, start, end);
            return end + 1;
        }
    }
    *text = (tks_bytes){start, (size_t)(end - start)};
    return end + 1;
}

/* ---- Other scalars ---- */

HOT const char *skip_digits(const tks_json_reader *reader, const char *at) {
    if (!tks_is_digit(peek(reader, at)))
        fail_expecting(reader, at, "a digit");
    while (tks_is_digit(peek(reader, at)))
        at++;
    return at;
}

static const char *skip_number(const tks_json_reader *reader, const char *start) {
    const char *whole = start + (peek(reader, start) == '-');
    if (!tks_is_digit(peek(reader, whole)))
        fail_expecting(reader, peek(reader, whole) == 'I' ? start : whole,
                       whole == start ? "a value" : "a digit");
    const char *at = skip_digits(reader, whole);
    if (*whole == '0' && at - whole > 1)
        fail(reader, start, "a number cannot have a leading zero");
    if (peek(reader, at) == '.')
        at = skip_digits(reader, at + 1);
    if ((peek(reader, at) | 0x20) == 'e') {
        int sign = peek(reader, at + 1);
        at = skip_digits(reader, at + 1 + (sign == '+' || sign == '-'));
    }
    return at;
}

HOT const char *skip_word(const tks_json_reader *reader, const char *at, tks_bytes word) {
    if (!tks_bytes_start_with((tks_bytes){at, (size_t)(reader->end - at)}, word))
        fail_expecting(reader, at, "a value");
    return at + word.length;
}

HOT const char *read_scalar(const tks_json_reader *reader, const char *at, bool keep,
                            tks_json *value) {
    tks_bytes text = {at, 0};
    int first = peek(reader, at);
    if (first == '"') {
        value->kind = TKS_JSON_STRING;
        at = read_string(reader, at, keep, &text);
    } else if (first == 't') {
        value->kind = TKS_JSON_TRUE;
        at = skip_word(reader, at, TKS_LITERAL("true"));
    } else if (first == 'f') {
        value->kind = TKS_JSON_FALSE;
        at = skip_word(reader, at, TKS_LITERAL("false"));
    } else if (first == 'n') {
        value->kind = TKS_JSON_NULL;
        at = skip_word(reader, at, TKS_LITERAL("null"));
    } else {
        value->kind = TKS_JSON_NUMBER;
        at = skip_number(reader, at);
        text.length = (size_t)(at - text.data);
    }
    value->text = text.data;
    value->count = (uint32_t)text.length;
    return at;
}

/* ---- Containers ---- */

/* Moves to the container's next item and returns true, or past its closing bracket. */
HOT bool advance(const tks_json_reader *reader, const char **cursor, tks_json_walk *walk,
                 bool keep) {
    bool is_object = walk->kind == TKS_JSON_OBJECT;
    int closer = is_object ? '}' : ']';
    const char *at = skip_space(reader, *cursor);
    if (peek(reader, at) == closer) {
        *cursor = at + 1;
        return false;
    }
    if (walk->started) {
        const char *comma = at;
        if (peek(reader, comma) != ',')
            fail_expecting(reader, comma, is_object ? "',' or '}'" : "',' or ']'");
        at = skip_space(reader, comma + 1);
        if (peek(reader, at) == closer)
            fail(reader, comma, "a trailing comma is not allowed");
    }
    walk->started = true;
    walk->key = (tks_bytes){NULL, 0};
    if (is_object) {
        if (peek(reader, at) != '"')
            fail_expecting(reader, at, "a key in double quotes");
        at = skip_space(reader, read_string(reader, at, keep, &walk->key));
        if (peek(reader, at) != ':')
            fail_expecting(reader, at, "':'");
        at = skip_space(reader, at + 1);
    }
    *cursor = at;
    return true;
}

/* Moves the items of pending[open] into the arena, and returns the container around it, whose
 * index an open container keeps in its count. */
HOT uint32_t close_container(tks_json_reader *reader, uint32_t open, bool keep) {
    tks_json *container = &reader->pending.items[open];
    uint32_t outer = container->count;
    container->count = reader->pending.count - open - 1;
    if (keep)
        container->items =
            tks_clone(reader->scope, container + 1, container->count, sizeof(tks_json));
    reader->pending.count = open + keep;
    return outer;
}

/* Leaves a value that is kept in pending[0]. */
HOT void take_value(tks_json_reader *reader, bool keep) {
    const char *at = reader->at;
    tks_json_walk walk = {0};
    uint32_t open = 0;
    uint32_t depth = 0;
    reader->pending.count = 0;
    do {
        TKS_ROOM(reader->scope, reader->pending, 1U);
        tks_json *value = &reader->pending.items[reader->pending.count];
        value->key = walk.key.data;
        value->key_length = (uint32_t)walk.key.length;
        value->offset = (uint32_t)(at - reader->source.data);
        int first = peek(reader, at);
        if (first == '{' || first == '[') {
            if (++depth > reader->scope->limits.nesting)
                tks_fail_at(reader->scope, TKS_ERROR_LIMIT, reader->source, value->offset,
                            "JSON nesting is" TKS_TOO_DEEP(reader->scope));
            value->kind = walk.kind = first == '{' ? TKS_JSON_OBJECT : TKS_JSON_ARRAY;
            value->count = open;
            open = reader->pending.count++;
            walk.started = false;
            at++;
        } else {
            at = read_scalar(reader, at, keep, value);
            reader->pending.count += keep;
        }
        for (; depth && !advance(reader, &at, &walk, keep); depth--) {
            open = close_container(reader, open, keep);
            walk.kind = reader->pending.items[open].kind;
            walk.started = true;
        }
    } while (depth);
    reader->at = at;
}

/* ---- The interface ---- */

tks_json_reader tks_json_open(tks_scope *scope, tks_bytes source) {
    if (!source.length)
        source.data = "";
    if (source.length > UINT32_MAX)
        tks_fail(scope, TKS_ERROR_LIMIT, "a JSON text is longer than the limit of 4 GiB");
    tks_json_reader reader = {.scope = scope, .source = source, .end = source.data + source.length};
    if (tks_looks_like_utf16(source))
        fail(&reader, source.data, "the text " TKS_SAVE_AS_UTF8);
    reader.at = skip_space(&reader, source.data + tks_utf8_bom_length(source));
    /* A leading comment is named even to a caller that only asks what kind of value comes next. */
    if (peek(&reader, reader.at) == '/')
        fail_expecting(&reader, reader.at, "a value");
    return reader;
}

tks_json tks_json_read(tks_json_reader *reader) {
    take_value(reader, true);
    return reader->pending.items[0];
}

void tks_json_skip(tks_json_reader *reader) {
    take_value(reader, false);
}

bool tks_json_is_at(const tks_json_reader *reader, tks_json_kind kind) {
    return peek(reader, reader->at) == (kind == TKS_JSON_OBJECT ? '{' : '[');
}

bool tks_json_enter(tks_json_reader *reader, tks_json_kind kind, tks_json_walk *walk) {
    if (!tks_json_is_at(reader, kind))
        return false;
    reader->at++;
    *walk = (tks_json_walk){.kind = kind};
    return true;
}

bool tks_json_next(tks_json_reader *reader, tks_json_walk *walk) {
    return advance(reader, &reader->at, walk, true);
}

void tks_json_close(tks_json_reader *reader) {
    const char *at = skip_space(reader, reader->at);
    if (at < reader->end)
        fail_expecting(reader, at, "nothing after the value");
}

const tks_json *tks_json_parse(tks_scope *scope, tks_bytes source) {
    /* Enough for most schemas, which then leave nothing in the arena but their tree. */
    tks_json pending[128];
    tks_spend(scope, source.length / 8);
    tks_json_reader reader = tks_json_open(scope, source);
    reader.pending.items = pending;
    reader.pending.capacity = TKS_COUNT_OF(pending);
    tks_json root = tks_json_read(&reader);
    tks_json_close(&reader);
    return tks_clone(scope, &root, 1, sizeof root);
}
