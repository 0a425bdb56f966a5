/* Making JSON trees in an arena, and writing them as text. */
#ifndef TKS_BASE_JSON_WRITER_H
#define TKS_BASE_JSON_WRITER_H

#include "base/json.h"

typedef struct tks_json_maker {
    tks_scope *scope;
    uint32_t offset; /* the place in a source at which a fault in a new value is reported */
} tks_json_maker;

static inline tks_json tks_make_text(const tks_json_maker *make, tks_bytes text) {
    return (tks_json){.text = text.data,
                      .count = (uint32_t)text.length,
                      .offset = make->offset,
                      .kind = TKS_JSON_STRING};
}

static inline tks_json tks_make_string(const tks_json_maker *make, const char *text) {
    return tks_make_text(make, tks_bytes_of(text));
}

static inline tks_json tks_make_flag(const tks_json_maker *make, bool flag) {
    return (tks_json){.offset = make->offset, .kind = flag ? TKS_JSON_TRUE : TKS_JSON_FALSE};
}

static inline tks_json tks_member(const char *key, tks_json value) {
    value.key = key;
    value.key_length = (uint32_t)strlen(key);
    return value;
}

/* An array or an object. Items that are null are left out, which makes them optional. */
tks_json tks_make_container(const tks_json_maker *make, tks_json_kind kind, const tks_json *items,
                            size_t count);

#define TKS_ABSENT ((tks_json){.kind = TKS_JSON_NULL})
#define TKS_CONTAINER(make, kind, ...)                                                             \
    tks_make_container(make, kind, (const tks_json[]){__VA_ARGS__},                                \
                       sizeof((const tks_json[]){__VA_ARGS__}) / sizeof(tks_json))
#define TKS_OBJECT(make, ...) TKS_CONTAINER(make, TKS_JSON_OBJECT, __VA_ARGS__)
#define TKS_ARRAY(make, ...) TKS_CONTAINER(make, TKS_JSON_ARRAY, __VA_ARGS__)

/* Appends the text as it is written inside a JSON string. */
void tks_text_add_escaped(tks_scope *scope, tks_text *out, tks_bytes text);

/* The text between quotes, and with `escapes` as a JSON string. */
tks_bytes tks_json_quoted(tks_scope *scope, tks_bytes text, bool escapes);

tks_bytes tks_json_write(tks_scope *scope, const tks_json *value);

#endif
