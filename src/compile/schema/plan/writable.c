/* Which strings and keys a text can hold, given its style and its excluded strings. */
#include "base/utf8.h"
#include "compile/schema/plan/plan.h"
#include "regex/regex.h"

/* Strings that a text must not hold. */
typedef struct tks_ban {
    tks_text pattern; /* matches a text that is banned */
    tks_words starts; /* a banned text has one of these code points */
    tks_text_set allowed;
} tks_ban;

/* Whether an object there has the style's marks in place of JSON's punctuation. */
static bool has_styled_objects(const tks_schema_ctx *c, tks_syntax_level level) {
    return level == TKS_LEVEL_ARGUMENTS || (level == TKS_LEVEL_STYLED && c->spelling.style->nested);
}

static void add_to_ban(tks_scope *scope, tks_ban *ban, tks_bytes text, bool only_at_end) {
    uint32_t first = 0;
    tks_utf8_decode(text, 0, &first);
    TKS_PUSH(scope, ban->starts, first);
    tks_text_append(scope, &ban->pattern, "|", ban->pattern.count != 0);
    tks_text_add(scope, &ban->pattern, tks_regex_quote(scope, text));
    tks_text_append(scope, &ban->pattern, "$", only_at_end);
}

/* A raw string ends at the first closer, so it cannot end with what would make that come early. */
static void ban_closer(tks_scope *scope, tks_ban *ban, const tks_style *style) {
    tks_bytes closers[] = {tks_bytes_of(style->value_close), tks_bytes_of(style->item_close),
                           tks_bytes_of(style->quote)};
    const char *key = strstr(style->value_close, TKS_STYLE_KEY);
    closers[0].length = key ? (size_t)(key - style->value_close) : closers[0].length;
    for (const tks_bytes *closer = closers; closer < closers + 3; closer++)
        for (size_t cut = closer->length; cut > 0; cut--)
            if (!memcmp(closer->data + cut, closer->data, closer->length - cut))
                add_to_ban(scope, ban, (tks_bytes){closer->data, cut}, cut < closer->length);
    for (const char *const *text = style->raw_excludes; *text; text++)
        add_to_ban(scope, ban, tks_bytes_of(*text), false);
}

static const tks_ban *ban_for(tks_schema_ctx *c, bool raw) {
    if (c->bans[raw])
        return c->bans[raw];
    tks_ban *ban = TKS_NEW(c->scope, tks_ban, 1);
    for (uint32_t i = 0; i < c->spelling.exclude_count; i++)
        add_to_ban(c->scope, ban, c->spelling.excludes[i], false);
    if (raw)
        ban_closer(c->scope, ban, c->spelling.style);
    ban->allowed = TKS_ALL_TEXTS;
    if (ban->pattern.count) {
        const tks_cached_language *banned = tks_cached_regex(
            c->builder, tks_text_bytes(ban->pattern), TKS_REGEX_SEARCH | TKS_REGEX_BUILT_IN);
        ban->allowed.cached =
            tks_cached_complement(c->builder, tks_cached_whole(c->builder, banned));
    }
    return c->bans[raw] = ban;
}

bool tks_texts_may_hold(tks_schema_ctx *c, tks_text_set texts, uint32_t code_point) {
    const tks_dfa *dfa = texts.cached ? texts.cached->language.dfa : NULL;
    if (!dfa)
        return true;
    uint32_t group = tks_dfa_class(dfa, code_point);
    tks_spend(c->scope, dfa->state_count / 8);
    for (uint32_t state = 1; state < dfa->state_count; state++)
        if (tks_dfa_row(dfa, state)[group])
            return true;
    return false;
}

/* Most formats have no character of a marker, and keep their automaton and its cached masks. */
static tks_text_set without(tks_schema_ctx *c, tks_text_set texts, const tks_ban *ban) {
    for (uint32_t i = 0; i < ban->starts.count; i++)
        if (tks_texts_may_hold(c, texts, ban->starts.items[i]))
            return tks_texts_intersect(c, texts, ban->allowed);
    return texts;
}

tks_text_set tks_raw_texts(tks_schema_ctx *c, tks_text_set texts) {
    return without(c, texts, ban_for(c, true));
}

static void add_allowed(tks_schema_ctx *c, tks_shapes *out, const tks_any_shape *shape,
                        const tks_ban *ban) {
    if (shape->literals.count) {
        tks_any_shape allowed = {.string = {.subset = ban->allowed, .superset = ban->allowed}};
        tks_lists_filter(c, TKS_JSON_STRING, shape, &allowed, true, out);
    } else {
        tks_string_shape kept = shape->string;
        kept.subset = without(c, kept.subset, ban);
        tks_strings_add(c, out, kept);
    }
}

tks_set *tks_writable_values(tks_schema_ctx *c, tks_set *set, tks_syntax_level level) {
    if (level == TKS_LEVEL_ARGUMENTS)
        return tks_set_intersect(c, set, tks_set_plain(c, 1U << TKS_JSON_OBJECT));
    const tks_style *style = c->spelling.style;
    bool raw = level == TKS_LEVEL_STYLED && (tks_style_is_tagged(style) || !style->json_strings);
    tks_shapes strings = set->of[TKS_JSON_STRING];
    bool changes = false;
    for (uint32_t i = 0; i < strings.count; i++)
        changes |= raw || c->spelling.exclude_count || strings.items[i]->uncertain;
    tks_shapes *out = changes ? tks_set_clear(c, &set, TKS_JSON_STRING) : NULL;
    for (uint32_t i = 0; changes && i < strings.count; i++)
        if (!strings.items[i]->uncertain)
            add_allowed(c, out, strings.items[i], ban_for(c, raw));
    return set;
}

/* The byte that turns key_open into the start of a closer, as `/` does for `<`. Else 0. */
static char closer_start(const tks_style *style) {
    size_t length = strlen(style->key_open);
    bool shares = length && !strncmp(style->value_close, style->key_open, length);
    return (char)(shares && (uint8_t)style->value_close[length] < 0x80 ? style->value_close[length]
                                                                       : 0);
}

/* An undeclared key has nothing that a parser could take for the start of a marker. */
static tks_text_set undeclared_raw_keys(tks_schema_ctx *c) {
    const tks_style *style = c->spelling.style;
    if (c->any_raw_key)
        return tks_texts_of(c->any_raw_key);
    char others[] = {style->key_close[0], style->key_escapes[0] ? '&' : '\0', style->separator[0],
                     style->close[0], style->quote[0]};
    const char *never =
        style->key_open[0] ? "\\x00-\\x1f\\x7f\"\\\\<>" : "\\x00-\\x20\\x7f\"\\\\<>'(){}[\\],:=";
    const char *not_first =
        tks_regex_quote(c->scope, (tks_bytes){(char[]){closer_start(style)}, 1});
    tks_text_set keys = tks_texts_matching(
        c, tks_format(c->scope, "^(?!%s)[^%s%s]+$", not_first, never,
                      tks_regex_quote(c->scope, (tks_bytes){others, sizeof others})));
    if (style->key_pattern[0])
        return tks_texts_intersect(c, keys,
                                   tks_texts_matching(c, tks_bytes_of(style->key_pattern)));
    c->any_raw_key = keys.cached;
    return keys;
}

tks_text_set tks_writable_keys(tks_schema_ctx *c, tks_text_set keys, tks_syntax_level level) {
    if (has_styled_objects(c, level)) {
        if (tks_style_repeats_keys(c->spelling.style))
            keys.max = tks_min(keys.max, TKS_LONGEST_REPEATED_KEY);
        keys = tks_texts_intersect(c, keys, undeclared_raw_keys(c));
    }
    return c->spelling.exclude_count ? without(c, keys, ban_for(c, false)) : keys;
}

bool tks_can_write_key(tks_schema_ctx *c, tks_bytes key, tks_syntax_level level) {
    const tks_style *style = c->spelling.style;
    if (c->spelling.exclude_count && !tks_texts_contain(c, ban_for(c, false)->allowed, key))
        return false;
    if (!has_styled_objects(c, level))
        return true;
    key = tks_style_spell_key(c->scope, style, key);
    tks_spend(c->scope, key.length);
    if (!key.length || memchr(key.data, 0, key.length) || key.data[0] == closer_start(style))
        return false;
    /* A parser trims a key with no mark before it, and looks for a bracket or a quote first. */
    bool stands_alone = !tks_is_json_space((uint8_t)key.data[0]) &&
                        !tks_is_json_space((uint8_t)key.data[key.length - 1]) &&
                        key.data[0] != style->close[0] && key.data[0] != style->quote[0];
    /* It ends the key at the first key_close, which must be the one after it. */
    tks_bytes closer = tks_bytes_of(style->key_close);
    tks_bytes before_end =
        tks_join_texts(c->scope, key, (tks_bytes){closer.data, closer.length - 1});
    return (style->key_open[0] || stands_alone) && !tks_bytes_contain(before_end, closer);
}
