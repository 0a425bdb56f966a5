/* Bits of text from a grammar's source. A walk tries them where single tokens would need great
 * luck, as in free text that must end with </think>. They are only guesses, which the matcher
 * checks. */
#include "debug/examples/walk.h"

enum { MAX_LITERALS = 1024, MAX_LITERAL_BYTES = 512 };

typedef struct {
    char bytes[MAX_LITERAL_BYTES + 1]; /* ends with NUL */
    size_t length;
} literal;

void tks_literals_add(tks_scope *scope, tks_bytes_vec *list, tks_bytes text) {
    if (text.length >= 2 && list->count < MAX_LITERALS)
        tks_add_distinct(scope, list, text);
}

/* Reads up to one of the `stops`, and returns its offset. */
static size_t read_literal(tks_bytes source, size_t at, const char *stops, literal *read) {
    for (read->length = 0; at < source.length && !strchr(stops, source.data[at]); at++) {
        char byte = source.data[at];
        if (byte == '\\' && at + 1 < source.length)
            byte = source.data[++at] == 'n' ? '\n' : source.data[at];
        if (read->length < MAX_LITERAL_BYTES)
            read->bytes[read->length++] = byte;
    }
    read->bytes[read->length] = '\0';
    return at;
}

/* Reads the next quoted literal, and moves past it. False if there is none. */
static bool next_quoted(tks_bytes source, size_t *at, literal *read) {
    while (*at < source.length && source.data[*at] != '"')
        ++*at;
    if (*at >= source.length)
        return false;
    *at = read_literal(source, *at + 1, "\"\n", read) + 1;
    return true;
}

void tks_literals_add_quoted(tks_scope *scope, tks_bytes_vec *list, tks_bytes source) {
    literal read;
    for (size_t at = 0; next_quoted(source, &at, &read);)
        tks_literals_add(scope, list, (tks_bytes){read.bytes, read.length});
}

void tks_literals_add_of_regex(tks_scope *scope, tks_bytes_vec *list, tks_bytes regex) {
    literal read;
    for (size_t at = 0; at < regex.length; at++) {
        at = read_literal(regex, at, "()[]{}|?*+.^$", &read);
        tks_literals_add(scope, list, (tks_bytes){read.bytes, read.length});
        /* A class or a count is no literal. */
        if (at < regex.length && (regex.data[at] == '[' || regex.data[at] == '{'))
            at = read_literal(regex, at, regex.data[at] == '[' ? "]" : "}", &read);
    }
}

/* A key with an operator in it is taken for one of patternProperties. */
void tks_literals_add_patterns(tks_scope *scope, tks_bytes_vec *list, tks_bytes schema) {
    literal read;
    bool is_due = false;
    for (size_t at = 0; next_quoted(schema, &at, &read);) {
        bool is_key = at < schema.length && schema.data[at] == ':';
        if (is_key ? strpbrk(read.bytes, "^\\[(*+|") != NULL : is_due)
            tks_literals_add(scope, list, (tks_bytes){read.bytes, read.length});
        is_due = strcmp(read.bytes, "pattern") == 0;
    }
}
