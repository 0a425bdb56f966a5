/* Styles: how a model spells a tool's arguments, where that is not JSON. A style is data, which
 * both the grammar and the parser of tool calls read. docs/reference/styles.md has the fields.
 *
 *     arguments = open [member {separator member}] close
 *     member    = key_open KEY key_close value_open[type] VALUE value_close
 *     item      = item_open              value_open[type] VALUE item_close
 *
 * Whitespace may come around members, items, separators, and values that are not raw strings. */
#ifndef TKS_COMPILE_SCHEMA_STYLE_H
#define TKS_COMPILE_SCHEMA_STYLE_H

#include "base/json.h"

typedef enum tks_style_type {
    TKS_STYLE_NULL,
    TKS_STYLE_BOOLEAN,
    TKS_STYLE_NUMBER,
    TKS_STYLE_STRING,
    TKS_STYLE_ARRAY,
    TKS_STYLE_OBJECT,
    TKS_STYLE_TYPES
} tks_style_type;

/* In value_close, this stands for the member's key. */
#define TKS_STYLE_KEY "{key}"

/* No text is NULL, or has a NUL in it. */
typedef struct tks_style {
    const char *open, *separator, *close;
    const char *key_open, *key_close;
    const char *value_open[TKS_STYLE_TYPES];
    const char *value_close; /* if not empty the style is *tagged*, and a member's string is raw */
    const char *item_open, *item_close; /* for the arrays of a style that is tagged and nested */
    const char *quote;       /* in a style that is not tagged, around a raw string at any depth */
    const char *words[3];    /* null, false and true */
    const char *key_escapes; /* those of & " < > that a key spells as &amp; &quot; &lt; &gt; */
    const char *key_pattern; /* if not empty, what an undeclared key must match */
    const char *const *raw_excludes; /* what no raw string holds beside its closer; ends in NULL */
    bool nested;          /* inner objects are spelled as the arguments are, and not as JSON */
    bool json_strings;    /* a string may be in JSON's quotes as well as in `quote` */
    bool trim_newlines;   /* one newline at each end of a raw string is not part of it */
    bool space_after_key; /* whitespace may come between key_close and value_open */
} tks_style;

/* How a value is written. */
typedef struct tks_spelling {
    const tks_style *style;    /* NULL for JSON */
    const tks_bytes *excludes; /* what no key or string holds; none is empty */
    uint32_t exclude_count;
    bool closes_declared; /* as the option `closed`, but only objects that declare a property */
    bool is_raw_string;   /* with no style: the value is a string, written as it is */
} tks_spelling;

/* Which syntax a value is written in, by its depth. Without a style, every value is at
 * TKS_LEVEL_JSON. */
typedef enum tks_syntax_level {
    TKS_LEVEL_JSON,
    TKS_LEVEL_STYLED,   /* it is spelled as the style says */
    TKS_LEVEL_ARGUMENTS /* the root in a style, which is an object */
} tks_syntax_level;

/* The style that `value` names or describes, which lives as long as the scope. NULL for "json". */
const tks_style *tks_style_read(const tks_json_source *source, const tks_json *value);

static inline bool tks_style_is_tagged(const tks_style *style) {
    return style->value_close[0] != '\0';
}

static inline bool tks_style_repeats_keys(const tks_style *style) {
    return strstr(style->value_close, TKS_STYLE_KEY) != NULL;
}

/* All of its markers but `value_open`, to initialize an array. */
#define TKS_STYLE_MARKERS(s)                                                                       \
    (s)->open, (s)->separator, (s)->close, (s)->key_open, (s)->key_close, (s)->value_close,        \
        (s)->item_open, (s)->item_close, (s)->quote

/* For a byte of `key_escapes`. */
static inline const char *tks_xml_entity(char byte) {
    return byte == '&' ? "&amp;" : byte == '"' ? "&quot;" : byte == '<' ? "&lt;" : "&gt;";
}

/* `value_close`, for a member with this key. It ends in NUL. */
tks_bytes tks_style_closer(tks_scope *scope, const tks_style *style, tks_bytes key);

/* A key as the style writes it. */
tks_bytes tks_style_spell_key(tks_scope *scope, const tks_style *style, tks_bytes key);

#endif
