/* llguidance's options, which a schema may carry at its root as "x-guidance". Ours are narrowed
 * until every text that they give is one that those allow. */
#include "compile/schema/read/keywords.h"
#include "regex/regex.h"

/* A separator is looked for among the texts of up to this many bytes. */
enum { MAX_SEPARATOR = 64 };

static const char json_spaces[] = " \n\t\r";

typedef struct guidance {
    tks_schema_ctx *ctx;
    const tks_json *settings;
    tks_exprs *exprs;
    tks_expr space;      /* one character of JSON's whitespace */
    tks_expr whitespace; /* the runs that may stand between two tokens, the empty one too */
} guidance;

/* The setting's value, or NULL if it is absent, null or dropped. Errors then name it. */
static const tks_json *take(const guidance *g, const char *name, tks_json_kind kind) {
    tks_schema_ctx *c = g->ctx;
    const tks_json *value = tks_json_given(g->settings, name);
    if (!value || tks_is_dropped(c, value))
        return NULL;
    c->site.keyword = value;
    return tks_json_expect(TKS_AT_KEYWORD(c), value, kind);
}

static bool is_set_to(const guidance *g, const char *name, tks_json_kind flag) {
    const tks_json *value = take(g, name, TKS_JSON_TRUE);
    return value && value->kind == flag;
}

static tks_expr pattern_or(const guidance *g, const char *name, const char *absent) {
    const tks_json *value = take(g, name, TKS_JSON_STRING);
    return tks_expr_parse(g->exprs, value ? tks_json_text(value) : tks_bytes_of(absent),
                          TKS_REGEX_LARK);
}

/* The length of the shortest text, or TKS_UNBOUNDED if there is none. */
static uint32_t shortest(const guidance *g, tks_expr expr) {
    tks_language language = tks_expr_language(g->exprs, expr, g->ctx->options->max_states);
    if (tks_language_is_empty(language))
        return TKS_UNBOUNDED;
    return tks_max(language.min_length, tks_dfa_shortest(language.dfa, language.dfa->start));
}

/* Whether `allowed` has the text, alone or with up to `spaces` more of JSON's whitespace. */
static bool allows(const guidance *g, tks_expr allowed, const char *text, uint32_t spaces) {
    tks_expr texts = tks_expr_concat(g->exprs, tks_expr_text(g->exprs, tks_bytes_of(text), 0),
                                     tks_expr_repeat(g->exprs, g->space, 0, spaces));
    return shortest(g, tks_expr_and(g->exprs, allowed, texts)) != TKS_UNBOUNDED;
}

/* `preferred` if the setting allows it, and else the first allowed text that JSON allows too. */
static const char *choose_separator(const guidance *g, const char *name, const char *preferred) {
    tks_scope *scope = g->ctx->scope;
    char *text = TKS_NEW(scope, char, MAX_SEPARATOR + 2);
    text[0] = preferred[0];
    tks_expr allowed = tks_expr_concat(g->exprs, pattern_or(g, name, text), g->whitespace);
    if (allows(g, allowed, preferred, 0))
        return preferred;
    const char *next = json_spaces;
    for (uint32_t length = 1; length <= MAX_SEPARATOR && *next; length++) {
        if (allows(g, allowed, text, 0))
            return text;
        for (next = json_spaces; *next; next++) {
            text[length] = *next;
            if (allows(g, allowed, text, MAX_SEPARATOR - length))
                break;
        }
    }
    tks_fail(scope, TKS_ERROR_UNSUPPORTED, "it must allow '%c' and then nothing but whitespace",
             preferred[0]);
}

static void narrow_whitespace(const guidance *g, tks_grammar_options *options) {
    tks_exprs *exprs = g->exprs;
    tks_expr forbidden = tks_expr_and(exprs, tks_expr_repeat(exprs, g->space, 0, TKS_UNBOUNDED),
                                      tks_expr_not(exprs, g->whitespace));
    uint32_t longest_run = tks_min(options->max_whitespace, shortest(g, forbidden) - 1);
    if (!options->item_separator && longest_run &&
        allows(g, pattern_or(g, "item_separator", ","), ",", 0) &&
        allows(g, pattern_or(g, "key_separator", ":"), ":", 0)) {
        options->max_whitespace = longest_run;
        return;
    }
    if (!options->item_separator) {
        options->item_separator = options->max_whitespace ? ", " : ",";
        options->key_separator = options->max_whitespace ? ": " : ":";
    }
    options->item_separator = choose_separator(g, "item_separator", options->item_separator);
    options->key_separator = choose_separator(g, "key_separator", options->key_separator);
}

static void refuse_the_rest(const guidance *g) {
    /* An exact oneOf gives only texts that the anyOf of `coerce_one_of` would. */
    const char *known = "item_separator key_separator whitespace_flexible whitespace_pattern "
                        "coerce_one_of lenient";
    tks_schema_ctx *c = g->ctx;
    for (uint32_t i = 0; i < g->settings->count; i++) {
        const tks_json *setting = &g->settings->items[i];
        tks_bytes name = tks_json_key(setting);
        bool holds = setting->kind == TKS_JSON_NULL || tks_is_dropped(c, setting) ||
                     (setting->kind == TKS_JSON_TRUE &&
                      tks_bytes_is(name, "json_allow_general_unicode_escapes"));
        c->site.keyword = setting;
        if (!holds && !tks_is_among(name, known))
            tks_fail(c->scope, TKS_ERROR_UNSUPPORTED,
                     "this setting of x-guidance is not supported");
    }
}

void tks_apply_guidance(tks_schema_ctx *c, tks_grammar_options *options) {
    tks_schema_place root = c->registry.root;
    guidance g = {.ctx = c, .settings = tks_json_given(root.json, "x-guidance")};
    if (!g.settings)
        return;
    c->site = (tks_error_site){g.settings, root.resource->source};
    tks_json_expect(TKS_AT_KEYWORD(c), g.settings, TKS_JSON_OBJECT);
    options->lenient |= is_set_to(&g, "lenient", TKS_JSON_TRUE);
    refuse_the_rest(&g);
    g.exprs = tks_exprs_new(c->scope);
    g.space = tks_expr_parse(g.exprs, TKS_LITERAL("[ \\n\\t\\r]"), TKS_REGEX_BUILT_IN);
    bool compact = is_set_to(&g, "whitespace_flexible", TKS_JSON_FALSE);
    g.whitespace = tks_expr_repeat(
        g.exprs, pattern_or(&g, "whitespace_pattern", compact ? "" : "[ \\n\\t\\r]+"), 0, 1);
    narrow_whitespace(&g, options);
    c->site = (tks_error_site){0};
}
