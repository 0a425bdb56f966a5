/* JSON trees, which keep what schemas need: exact numbers, NULs and byte offsets. */
#ifndef TKS_BASE_JSON_H
#define TKS_BASE_JSON_H

#include "base/bytes.h"
#include "base/scope.h"

typedef enum tks_json_kind {
    TKS_JSON_NULL,
    TKS_JSON_FALSE,
    TKS_JSON_TRUE,
    TKS_JSON_NUMBER,
    TKS_JSON_STRING,
    TKS_JSON_ARRAY,
    TKS_JSON_OBJECT
} tks_json_kind;

typedef struct tks_json {
    union {
        const char *text;             /* a string, decoded, or a number as written */
        const struct tks_json *items; /* an array's items, or an object's members in order */
    };
    const char *key; /* decoded, for a member of an object */
    uint32_t count;  /* bytes of text, or items */
    uint32_t key_length;
    uint32_t offset; /* where the value starts in the source */
    tks_json_kind kind;
} tks_json;

static inline tks_bytes tks_json_text(const tks_json *value) {
    return (tks_bytes){value->text, value->count};
}

static inline tks_bytes tks_json_key(const tks_json *member) {
    return (tks_bytes){member->key, member->key_length};
}

/* The last member with this key. NULL if there is none, or `object` is NULL or no object. */
const tks_json *tks_json_find(const tks_json *object, tks_bytes key);
const tks_json *tks_json_get(const tks_json *object, const char *key);

/* The same, and NULL too for a member that is null. */
const tks_json *tks_json_given(const tks_json *object, const char *key);

/* The same, and NULL too for a member of another kind. */
const tks_json *tks_json_get_if(const tks_json *object, const char *key, tks_json_kind kind);

/* The member's text. If it is absent or no string, the data is NULL. */
tks_bytes tks_json_text_of(const tks_json *object, const char *key);

/* Whether `value`, which may be NULL, is a string among the names: see tks_index_among. */
static inline bool tks_json_is_among(const tks_json *value, const char *names) {
    return value && value->kind == TKS_JSON_STRING && tks_is_among(tks_json_text(value), names);
}

/* For a field that takes one value or a list of them: the array, or else an array of the value. */
static inline tks_json tks_json_as_list(const tks_json *value) {
    return value->kind == TKS_JSON_ARRAY ? *value : (tks_json){.items = value, .count = 1};
}

/* "a string", "an object" and so on, for messages. */
const char *tks_json_kind_name(tks_json_kind kind);

/* Writes the JSON Pointer of a value inside `root`, cut short if it does not fit. */
void tks_json_pointer(const tks_json *root, const tks_json *value, char *pointer, size_t size);

/* A parsed text, and the scope that faults in it leave. Without a root, they get no place. */
typedef struct tks_json_source {
    tks_scope *scope;
    tks_bytes text;
    const tks_json *root;
} tks_json_source;

/* Gives the fault in scope->error the pointer, line and column of `value`, in its fields and at
 * the end of its message: "... at /a/b (line 1, column 9)". The root is called "the root". */
void tks_json_locate(const tks_json_source *source, const tks_json *value);

TKS_PRINTF(4)
_Noreturn void tks_json_fail(tks_status status, const tks_json_source *source,
                             const tks_json *value, const char *format, ...);

#define TKS_MALFORMED(...) tks_json_fail(TKS_ERROR_SYNTAX, __VA_ARGS__)

/* Each of these is a syntax error if the value is of another kind. TKS_JSON_TRUE stands for either
 * boolean. A count is a whole number from 0, and past INT32_MAX becomes UINT32_MAX. */
const tks_json *tks_json_expect(const tks_json_source *source, const tks_json *value,
                                tks_json_kind kind);
const tks_json *tks_json_field(const tks_json_source *source, const tks_json *object,
                               const char *key); /* which must be there */
tks_bytes tks_json_string(const tks_json_source *source, const tks_json *value);
uint32_t tks_json_count(const tks_json_source *source, const tks_json *value);
bool tks_json_flag(const tks_json_source *source, const tks_json *object, const char *key,
                   bool otherwise);

#endif
