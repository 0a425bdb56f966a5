#include "base/json.h"

#include "base/decimal.h"
#include "base/utf8.h"
#include <stdio.h>

const tks_json *tks_json_find(const tks_json *object, tks_bytes key) {
    if (!object || object->kind != TKS_JSON_OBJECT)
        return NULL;
    for (uint32_t i = object->count; i-- > 0;)
        if (tks_bytes_equal(tks_json_key(&object->items[i]), key))
            return &object->items[i];
    return NULL;
}

const tks_json *tks_json_get(const tks_json *object, const char *key) {
    return tks_json_find(object, tks_bytes_of(key));
}

const tks_json *tks_json_given(const tks_json *object, const char *key) {
    const tks_json *value = tks_json_get(object, key);
    return value && value->kind != TKS_JSON_NULL ? value : NULL;
}

const tks_json *tks_json_get_if(const tks_json *object, const char *key, tks_json_kind kind) {
    const tks_json *value = tks_json_get(object, key);
    return value && value->kind == kind ? value : NULL;
}

tks_bytes tks_json_text_of(const tks_json *object, const char *key) {
    const tks_json *value = tks_json_get_if(object, key, TKS_JSON_STRING);
    return value ? tks_json_text(value) : (tks_bytes){0};
}

const char *tks_json_kind_name(tks_json_kind kind) {
    static const char names[][12] = {"null",     "a boolean", "a boolean", "a number",
                                     "a string", "an array",  "an object"};
    return names[kind];
}

/* The item of `container` that holds the source offset, or NULL. */
static const tks_json *item_around(const tks_json *container, uint32_t offset) {
    if (container->kind < TKS_JSON_ARRAY)
        return NULL;
    const tks_json *item = container->items;
    for (uint32_t count = container->count; count > 1; count -= count / 2)
        item += item[count / 2].offset <= offset ? count / 2 : 0;
    return container->count && item->offset <= offset ? item : NULL;
}

void tks_json_pointer(const tks_json *root, const tks_json *value, char *pointer, size_t size) {
    char *at = memset(pointer, 0, size);
    const char *end = pointer + size - 1;
    for (const tks_json *item; at < end && (item = item_around(root, value->offset)); root = item) {
        char digits[24];
        tks_bytes step = tks_json_key(item);
        if (root->kind == TKS_JSON_ARRAY)
            step = (tks_bytes){digits,
                               (size_t)snprintf(digits, sizeof digits, "%td", item - root->items)};
        *at++ = '/';
        for (size_t i = 0; i < step.length && at < end; i++) {
            bool escaped = step.data[i] == '~' || step.data[i] == '/';
            *at++ = (char)(escaped ? '~' : step.data[i]);
            if (escaped && at < end)
                *at++ = step.data[i] == '~' ? '0' : '1';
        }
    }
    tks_utf8_scrub(pointer);
}

/* Allocates nothing, as the fault may be that memory or work ran out. */
void tks_json_locate(const tks_json_source *source, const tks_json *value) {
    enum { LINE_AND_COLUMN_BYTES = 48 };
    tks_error *error = source->scope->error;
    tks_json_pointer(source->root, value, error->pointer, sizeof error->pointer);

    /* A long message is cut short, so that the place always fits. */
    const char *place = error->pointer[0] ? error->pointer : "the root";
    size_t room = sizeof error->message - LINE_AND_COLUMN_BYTES - strlen(place);
    size_t used = strnlen(error->message, room);
    char suffix[sizeof error->pointer + sizeof " at "];
    size_t length = (size_t)snprintf(suffix, sizeof suffix, " at %s", place);
    memcpy(error->message + used, suffix, length + 1);
    tks_utf8_scrub(error->message);
    tks_error_locate(error, source->text, value->offset);
}

void tks_json_fail(tks_status status, const tks_json_source *source, const tks_json *value,
                   const char *format, ...) {
    va_list list;
    va_start(list, format);
    tks_report_list(source->scope->error, status, format, list);
    va_end(list);
    if (source->root)
        tks_json_locate(source, value);
    tks_throw(source->scope);
}

const tks_json *tks_json_expect(const tks_json_source *source, const tks_json *value,
                                tks_json_kind kind) {
    if (value->kind != kind && (kind != TKS_JSON_TRUE || value->kind != TKS_JSON_FALSE))
        TKS_MALFORMED(source, value, "expected %s, but found %s",
                      kind == TKS_JSON_TRUE ? "true or false" : tks_json_kind_name(kind),
                      tks_json_kind_name(value->kind));
    return value;
}

const tks_json *tks_json_field(const tks_json_source *source, const tks_json *object,
                               const char *key) {
    const tks_json *value = tks_json_get(tks_json_expect(source, object, TKS_JSON_OBJECT), key);
    if (!value)
        TKS_MALFORMED(source, object, "the field \"%s\" is missing", key);
    return value;
}

tks_bytes tks_json_string(const tks_json_source *source, const tks_json *value) {
    return tks_json_text(tks_json_expect(source, value, TKS_JSON_STRING));
}

uint32_t tks_json_count(const tks_json_source *source, const tks_json *value) {
    tks_bytes text = tks_json_text(tks_json_expect(source, value, TKS_JSON_NUMBER));
    tks_decimal number = tks_decimal_parse(source->scope, text);
    if (number.negative || !tks_decimal_is_integer(number))
        TKS_MALFORMED(source, value, "expected a whole number that is not negative");
    return tks_decimal_count(number);
}

bool tks_json_flag(const tks_json_source *source, const tks_json *object, const char *key,
                   bool otherwise) {
    const tks_json *value = tks_json_given(object, key);
    return value ? tks_json_expect(source, value, TKS_JSON_TRUE)->kind == TKS_JSON_TRUE : otherwise;
}
