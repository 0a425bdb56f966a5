/* Putting an explanation into sentences for people. */
#include "base/utf8.h"
#include "debug/explain/explainer.h"

enum { MOST_SHOWN = 32, MOST_RULES_SHOWN = 6 };

/* Controls and malformed UTF-8 become escapes. */
static void add_escaped(tks_scope *scope, tks_text *out, tks_bytes text) {
    for (size_t at = 0, length; at < text.length; at += length ? length : 1) {
        uint32_t code_point;
        uint8_t byte = (uint8_t)text.data[at];
        length = byte < ' ' || byte == 0x7F ? 0 : tks_utf8_decode(text, at, &code_point);
        if (length)
            tks_text_append(scope, out, text.data + at, length);
        else if (byte == '\n' || byte == '\r' || byte == '\t')
            tks_text_add(scope, out, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t");
        else
            tks_text_add(scope, out, tks_format(scope, "\\x%02X", byte).data);
    }
}

/* A JSON string has quotes of its own. */
static tks_bytes quoted(tks_scope *scope, tks_bytes word) {
    bool is_string = word.length > 1 && word.data[0] == '"' && word.data[word.length - 1] == '"';
    const char *quote = is_string ? "" : tks_bytes_is(word, "'") ? "\"" : "'";
    tks_text out = {0};
    tks_text_add(scope, &out, quote);
    add_escaped(scope, &out, word);
    return tks_join_texts(scope, tks_text_bytes(out), tks_bytes_of(quote));
}

static tks_bytes quoted_byte(tks_scope *scope, size_t byte) {
    return quoted(scope, (tks_bytes){&(char){(char)byte}, 1});
}

/* If every byte of `set` may come, takes them out of `left`, and says whether any was in it. */
static bool take_all(const tks_explainer *explainer, bool left[256], tks_bytes set) {
    bool any = false;
    for (size_t i = 0; i < set.length; i++)
        if (!explainer->next[(uint8_t)set.data[i]])
            return false;
    for (size_t i = 0; i < set.length; i++) {
        any |= left[(uint8_t)set.data[i]];
        left[(uint8_t)set.data[i]] = false;
    }
    return any;
}

/* Ranges of three bytes or more, single bytes, and the sets that have a name. */
static void list_other_bytes(const tks_explainer *explainer, tks_bytes_vec *items) {
    enum { FIRST_LEAD = 0xC2, LEADS = 0xF4 - FIRST_LEAD + 1 };
    tks_scope *scope = explainer->scope;
    bool left[256];
    char leads[LEADS];
    for (size_t byte = 0; byte < 256; byte++)
        left[byte] = explainer->next[byte] && !explainer->explained[byte];
    for (size_t i = 0; i < LEADS; i++)
        leads[i] = (char)(FIRST_LEAD + i);
    bool whitespace = !explainer->next['\b'] && take_all(explainer, left, TKS_LITERAL(" \t\r\n"));
    bool wide = take_all(explainer, left, (tks_bytes){leads, LEADS});
    if (wide && !memchr(explainer->next, false, 0x80)) {
        TKS_PUSH(scope, *items, TKS_LITERAL("any character"));
        return;
    }
    for (size_t first = 0; first < 256; first++) {
        size_t last = first;
        if (!left[first])
            continue;
        while (last < 255 && left[last + 1])
            last++;
        tks_bytes item = quoted_byte(scope, first);
        if (last > first + 1) {
            item = tks_format(scope, "%s-%s", item.data, quoted_byte(scope, last).data);
            first = last;
        }
        TKS_PUSH(scope, *items, item);
    }
    if (wide)
        TKS_PUSH(scope, *items, TKS_LITERAL("a character beyond ASCII"));
    if (whitespace)
        tks_add_distinct(scope, items, TKS_LITERAL("whitespace"));
}

static void add_alternatives(tks_scope *scope, tks_text *out, tks_bytes_vec items) {
    for (uint32_t i = 0; i < items.count; i++) {
        tks_text_add(scope, out, !i ? "" : i + 1 < items.count ? ", " : " or ");
        add_escaped(scope, out, items.items[i].length ? items.items[i] : TKS_LITERAL("the root"));
    }
}

const char *tks_describe_expected(const tks_explainer *explainer) {
    tks_scope *scope = explainer->scope;
    tks_bytes_vec items = {0};
    for (uint32_t i = 0; i < explainer->words.count && i < MOST_SHOWN; i++)
        TKS_PUSH(scope, items, quoted(scope, explainer->words.items[i]));
    if (explainer->words.count > MOST_SHOWN)
        TKS_PUSH(scope, items, TKS_LITERAL("further words"));
    TKS_PUSH_ALL(scope, items, explainer->names);
    TKS_PUSH_ALL(scope, items, explainer->descriptions);
    list_other_bytes(explainer, &items);
    if (tks_matcher_is_complete(explainer->matcher) ||
        tks_matcher_is_terminated(explainer->matcher))
        TKS_PUSH(scope, items, TKS_LITERAL("the end of the text"));
    if (!items.count)
        return "a token that the grammar names";
    tks_text out = {0};
    add_alternatives(scope, &out, items);
    return tks_copy_text(scope, tks_text_bytes(out)).data;
}

const char *tks_describe_place(const tks_explainer *explainer) {
    tks_scope *scope = explainer->scope;
    tks_text out = {0};
    uint32_t count = explainer->rules.count;
    uint32_t first = count > MOST_RULES_SHOWN ? count - MOST_RULES_SHOWN : 0;
    for (uint32_t i = first; i < count; i++) {
        tks_text_add(scope, &out, i > first ? " > " : first ? "... > " : "");
        add_escaped(scope, &out, explainer->rules.items[i]);
    }
    tks_text_add(scope, &out, count && explainer->schemas.count ? ", in " : "");
    if (explainer->schemas.count == 1 && !explainer->schemas.items[0].length) {
        tks_text_add(scope, &out, "the root schema");
    } else if (explainer->schemas.count) {
        tks_text_add(scope, &out, "the schema at ");
        add_alternatives(scope, &out, explainer->schemas);
    }
    if (explainer->pointer.length) {
        tks_text_add(scope, &out, ", for the value at ");
        add_escaped(scope, &out, explainer->pointer);
    }
    return tks_copy_text(scope, tks_text_bytes(out)).data;
}
