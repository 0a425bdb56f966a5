#include "compile/schema/style.h"

#include "base/json_reader.h"
#include "base/text.h"

/* Each is written as a user would describe it. */
static const struct {
    const char *name, *description;
} built_in[] = {
    {"qwen_xml", "{'key_open':'<parameter=','key_close':'>','value_close':'</parameter>',"
                 "'trim_newlines':true}"},
    {"minimax_xml",
     "{'key_open':'<parameter name=\\'','key_close':'\\'>','value_close':'</parameter>'}"},
    {"glm_xml", "{'key_open':'<arg_key>','key_close':'</arg_key>','space_after_key':true,"
                "'value_open':'<arg_value>','value_close':'</arg_value>'}"},
    {"deepseek_xml", "{'key_open':'<｜DSML｜parameter name=\\'','key_close':'\\'',"
                     "'value_open':{'string':' string=\\'true\\'>','other':' string=\\'false\\'>'},"
                     "'value_close':'</｜DSML｜parameter>'}"},
    {"deepseek_v4_1_xml", "{'like':'deepseek_xml','key_open':'<｜DSML｜ parameter name=\\'',"
                          "'value_close':'</｜DSML｜ parameter>'}"},
    {"kimi_k3_xml",
     "{'key_open':'<|open|>argument key=\\'','key_close':'\\' type=\\'','key_escapes':'&\\'',"
     "'value_open':{'null':'null\\'<|sep|>','boolean':'boolean\\'<|sep|>',"
     "'number':'number\\'<|sep|>','string':'string\\'<|sep|>','array':'array\\'<|sep|>',"
     "'object':'object\\'<|sep|>'},'value_close':'<|close|>argument<|sep|>'}"},
    {"cohere_xml", "{'key_open':'<cofl:value name=\\'','key_close':'\\'','key_escapes':'&\\'<>',"
                   "'value_open':{'string':' type=\\'raw\\'>','array':' type=\\'list\\'>',"
                   "'object':' type=\\'dict\\'>','other':' type=\\'json\\'>'},"
                   "'value_close':'</cofl:value>','nested':true,'item_open':'<cofl:value'}"},
    {"minimax_m3_xml",
     "{'key_open':']<]minimax[>[<','key_close':'>','value_close':']<]minimax[>[</{key}>',"
     "'nested':true,'item_open':']<]minimax[>[<item>','item_close':']<]minimax[>[</item>',"
     "'raw_excludes':[']<]minimax[>[']}"},
    {"gemma",
     "{'open':'{','separator':',','close':'}','key_close':':','quote':'<|\\'|>','nested':true}"},
    {"pythonic", "{'open':'(','separator':',','close':')','key_close':'=','quote':'\\u0027',"
                 "'json_strings':true,'raw_excludes':['\\\\','\\n','\\r'],"
                 "'key_pattern':'^[A-Za-z_][A-Za-z0-9_]*$','words':['None','False','True']}"},
};

typedef struct field {
    const char *name;
    size_t offset;
} field;

#define FIELD(name)                                                                                \
    { #name, offsetof(tks_style, name) }

static const field text_fields[] = {FIELD(open),        FIELD(separator),  FIELD(close),
                                    FIELD(key_open),    FIELD(key_close),  FIELD(value_close),
                                    FIELD(item_open),   FIELD(item_close), FIELD(quote),
                                    FIELD(key_escapes), FIELD(key_pattern)};
static const field flag_fields[] = {FIELD(nested), FIELD(json_strings), FIELD(trim_newlines),
                                    FIELD(space_after_key)};

static const char *as_text(const tks_json_source *source, const tks_json *value) {
    enum { LONGEST = 256 };
    tks_bytes text = tks_json_string(source, value);
    if (text.length > LONGEST || (text.length && memchr(text.data, 0, text.length)))
        TKS_MALFORMED(source, value, "a style's text has at most %d bytes, and no NUL", LONGEST);
    return tks_copy_text(source->scope, text).data;
}

static void *find_field(tks_style *style, const field *fields, size_t count, tks_bytes name) {
    for (size_t i = 0; i < count; i++)
        if (tks_bytes_is(name, fields[i].name))
            return (char *)style + fields[i].offset;
    return NULL;
}

static void read_value_open(const tks_json_source *source, tks_style *style,
                            const tks_json *value) {
    const tks_json *other = value->kind == TKS_JSON_OBJECT ? tks_json_get(value, "other") : value;
    for (unsigned type = 0; other && type < TKS_STYLE_TYPES; type++)
        style->value_open[type] = as_text(source, other);
    for (uint32_t i = 0; value->kind == TKS_JSON_OBJECT && i < value->count; i++) {
        int type = tks_index_among(tks_json_key(&value->items[i]),
                                   "null boolean number string array object other");
        if (type < 0)
            TKS_MALFORMED(source, &value->items[i],
                          "expected the name of a JSON type, or \"other\"");
        if (type < TKS_STYLE_TYPES)
            style->value_open[type] = as_text(source, &value->items[i]);
    }
}

static void read_words(const tks_json_source *source, tks_style *style, const tks_json *list) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    if (tks_json_expect(source, list, TKS_JSON_ARRAY)->count != 3)
        TKS_MALFORMED(source, list, "expected the words for null, false and true");
    for (uint32_t i = 0; i < 3; i++) {
        const char *word = style->words[i] = as_text(source, &list->items[i]);
        bool repeats =
            (i && !strcmp(word, style->words[0])) || (i > 1 && !strcmp(word, style->words[1]));
        if (!word[0] || word[strspn(word, letters)] || repeats)
            TKS_MALFORMED(source, &list->items[i],
                          "a word is ASCII letters, and differs from the others");
    }
}

static void read_excludes(const tks_json_source *source, tks_style *style, const tks_json *list) {
    const char **texts = TKS_NEW(source->scope, const char *,
                                 tks_json_expect(source, list, TKS_JSON_ARRAY)->count + (size_t)1);
    for (uint32_t i = 0; i < list->count; i++)
        if (!*(texts[i] = as_text(source, &list->items[i])))
            TKS_MALFORMED(source, &list->items[i], "an excluded string cannot be empty");
    style->raw_excludes = texts;
}

static void read_field(const tks_json_source *source, tks_style *style, const tks_json *value) {
    tks_bytes name = tks_json_key(value);
    const char **text = find_field(style, text_fields, TKS_COUNT_OF(text_fields), name);
    bool *flag = find_field(style, flag_fields, TKS_COUNT_OF(flag_fields), name);
    if (text)
        *text = as_text(source, value);
    else if (flag)
        *flag = tks_json_expect(source, value, TKS_JSON_TRUE)->kind == TKS_JSON_TRUE;
    else if (tks_bytes_is(name, "value_open"))
        read_value_open(source, style, value);
    else if (tks_bytes_is(name, "words"))
        read_words(source, style, value);
    else if (tks_bytes_is(name, "raw_excludes"))
        read_excludes(source, style, value);
    else if (!tks_bytes_is(name, "like"))
        TKS_MALFORMED(source, value, "a style has no field \"%.*s\"", TKS_SHOW(name));
}

/* A marker's first byte tells it from whitespace, and from a number or a word before it. */
static bool starts_with_punctuation(const char *marker) {
    return !marker[0] || strchr("!\"#$%&'()*,/:;<=>?@[\\]^`{|}~", marker[0]);
}

/* What is wrong with the style, or NULL. */
static const char *find_error(const tks_style *s) {
    bool tagged = tks_style_is_tagged(s);
    const char *markers[] = {TKS_STYLE_MARKERS(s)};
    for (size_t i = 0; i < TKS_COUNT_OF(markers); i++)
        if (!starts_with_punctuation(markers[i]))
            return "a marker must start with ASCII punctuation other than + - . and _";
    for (unsigned type = 0; s->space_after_key && type < TKS_STYLE_TYPES; type++)
        if (!s->value_open[type][0] || !starts_with_punctuation(s->value_open[type]))
            return "with \"space_after_key\", \"value_open\" must be a marker";
    if (!s->key_close[0] || !(s->separator[0] || s->key_open[0]))
        return "a style needs \"key_close\", and \"key_open\" or \"separator\"";
    if (!s->open[0] != !s->close[0] || (!s->open[0] && !(tagged && s->key_open[0])))
        return "a style needs \"open\" and \"close\", or else \"key_open\" and \"value_close\"";
    if (tagged && (s->quote[0] || !strncmp(s->value_close, TKS_STYLE_KEY, strlen(TKS_STYLE_KEY))))
        return "\"value_close\" cannot go with \"quote\", or start with the key";
    for (unsigned type = 0; !tagged && type < TKS_STYLE_TYPES; type++)
        if (s->value_open[type][0])
            return "\"value_open\" needs \"value_close\"";
    if ((tagged && s->nested) != (s->item_open[0] != 0) || strlen(s->item_open) == 1)
        return "\"item_open\" has two bytes or more, and goes with \"nested\" and \"value_close\"";
    if (s->item_open[0] && (strstr(s->item_close, TKS_STYLE_KEY) || !s->item_close[0]))
        return "\"item_close\" must be given, and cannot have the key";
    if (s->item_open[0] && (uint8_t)(s->item_open[strlen(s->item_open) - 1] - '!') > '~' - '!')
        return "\"item_open\" must end with an ASCII character other than whitespace";
    if (s->trim_newlines && (!tagged || s->nested))
        return "\"trim_newlines\" needs \"value_close\", and cannot go with \"nested\"";
    if (s->key_escapes[strspn(s->key_escapes, "&\"<>")] ||
        (s->key_escapes[0] && !strchr(s->key_escapes, '&')))
        return "\"key_escapes\" has & and any of \" < >";
    return NULL;
}

static const tks_json *built_in_named(const tks_json_source *source, const tks_json *name) {
    tks_text names = {0};
    for (size_t i = 0; i < TKS_COUNT_OF(built_in); i++) {
        tks_text_add(source->scope, &names, ", ");
        tks_text_add(source->scope, &names, built_in[i].name);
        if (!tks_bytes_is(tks_json_string(source, name), built_in[i].name))
            continue;
        size_t length = strlen(built_in[i].description);
        char *text = tks_clone(source->scope, built_in[i].description, length, 1);
        for (size_t at = 0; at < length; at++)
            text[at] = (char)(text[at] == '\'' ? '"' : text[at]);
        return tks_json_parse(source->scope, (tks_bytes){text, length});
    }
    tks_json_fail(TKS_ERROR_UNSUPPORTED, source, name,
                  "the style \"%.*s\" is not supported: use json%.*s",
                  TKS_SHOW(tks_json_text(name)), (int)names.count, names.items);
}

static tks_style *read_description(const tks_json_source *source, const tks_json *description) {
    static const char *const none[] = {NULL};
    static const tks_style blank = {.value_open = {"", "", "", "", "", ""},
                                    .words = {"null", "false", "true"},
                                    .raw_excludes = none};
    const tks_json *like = tks_json_given(description, "like");
    tks_style *style = like ? read_description(source, built_in_named(source, like))
                            : tks_clone(source->scope, &blank, 1, sizeof blank);
    for (size_t i = 0; !like && i < TKS_COUNT_OF(text_fields); i++)
        *(const char **)((char *)style + text_fields[i].offset) = "";
    if (!strcmp(style->item_close, style->value_close))
        style->item_close = "";
    for (uint32_t i = 0; i < description->count; i++)
        if (description->items[i].kind != TKS_JSON_NULL)
            read_field(source, style, &description->items[i]);
    if (style->item_open[0] && !style->item_close[0])
        style->item_close = style->value_close;
    style->json_strings |= !style->quote[0];
    const char *error = find_error(style);
    if (error)
        TKS_MALFORMED(source, description, "%s", error);
    return style;
}

const tks_style *tks_style_read(const tks_json_source *source, const tks_json *value) {
    if (tks_json_is_among(value, "json"))
        return NULL;
    return read_description(source,
                            value->kind == TKS_JSON_OBJECT ? value : built_in_named(source, value));
}

tks_bytes tks_style_closer(tks_scope *scope, const tks_style *style, tks_bytes key) {
    const char *place = strstr(style->value_close, TKS_STYLE_KEY);
    if (!place)
        return tks_bytes_of(style->value_close);
    tks_bytes before = {style->value_close, (size_t)(place - style->value_close)};
    tks_bytes after = tks_bytes_of(place + strlen(TKS_STYLE_KEY));
    return tks_join_texts(scope, tks_join_texts(scope, before, key), after);
}

tks_bytes tks_style_spell_key(tks_scope *scope, const tks_style *style, tks_bytes key) {
    if (!style->key_escapes[0] || !key.length)
        return key;
    tks_text text = {0};
    for (size_t at = 0; at < key.length; at++) {
        char byte = key.data[at];
        if (byte && strchr(style->key_escapes, byte))
            tks_text_add(scope, &text, tks_xml_entity(byte));
        else
            tks_text_append(scope, &text, &byte, 1);
    }
    return tks_text_bytes(text);
}
