#include "base/json_writer.h"

#include "base/spelling.h"
#include "base/text.h"

tks_json tks_make_container(const tks_json_maker *make, tks_json_kind kind, const tks_json *items,
                            size_t count) {
    tks_json *kept = tks_reserve(make->scope, count, sizeof *kept);
    tks_json container = {.items = kept, .offset = make->offset, .kind = kind};
    for (size_t i = 0; i < count; i++)
        if (items[i].kind != TKS_JSON_NULL)
            kept[container.count++] = items[i];
    return container;
}

void tks_text_add_escaped(tks_scope *scope, tks_text *out, tks_bytes text) {
    for (size_t at = 0; at < text.length; at++) {
        size_t start = at;
        while (at < text.length && !tks_needs_escape((uint8_t)text.data[at]))
            at++;
        tks_text_append(scope, out, text.data + start, at - start);
        uint8_t spelling[6];
        if (at < text.length)
            tks_text_append(scope, out, spelling, tks_spell_byte((uint8_t)text.data[at], spelling));
    }
}

static void write_string(tks_scope *scope, tks_text *out, tks_bytes text, bool escapes) {
    TKS_ROOM(scope, *out, text.length + 2);
    TKS_PUSH(scope, *out, '"');
    if (escapes)
        tks_text_add_escaped(scope, out, text);
    else
        tks_text_append(scope, out, text.data, text.length);
    TKS_PUSH(scope, *out, '"');
}

tks_bytes tks_json_quoted(tks_scope *scope, tks_bytes text, bool escapes) {
    tks_text out = {0};
    write_string(scope, &out, text, escapes);
    return tks_text_bytes(out);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void write_value(tks_scope *scope, tks_text *out, const tks_json *value) {
    static const char words[][8] = {"null", "false", "true"};
    tks_check_stack(scope);
    if (value->kind <= TKS_JSON_TRUE) {
        tks_text_add(scope, out, words[value->kind]);
    } else if (value->kind == TKS_JSON_NUMBER) {
        tks_text_append(scope, out, value->text, value->count);
    } else if (value->kind == TKS_JSON_STRING) {
        write_string(scope, out, tks_json_text(value), true);
    } else {
        bool object = value->kind == TKS_JSON_OBJECT;
        TKS_PUSH(scope, *out, object ? '{' : '[');
        for (uint32_t i = 0; i < value->count; i++) {
            if (i)
                TKS_PUSH(scope, *out, ',');
            if (object) {
                write_string(scope, out, tks_json_key(&value->items[i]), true);
                TKS_PUSH(scope, *out, ':');
            }
            write_value(scope, out, &value->items[i]);
        }
        TKS_PUSH(scope, *out, object ? '}' : ']');
    }
}

tks_bytes tks_json_write(tks_scope *scope, const tks_json *value) {
    tks_text out = {0};
    write_value(scope, &out, value);
    return tks_text_bytes(out);
}
