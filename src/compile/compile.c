/* The public ways to make a grammar: checks the arguments, and picks the front end. */
#include "compile/compile.h"
#include "base/json_reader.h"
#include "compile/lower/network.h"
#include "compile/schema/schema.h"
#include "grammar/language_cache.h"

enum { MAX_WHITESPACE = 65535 };

typedef struct request {
    const tks_vocab *vocab;
    tks_grammar_kind kind;
    tks_bytes source;
    tks_grammar_options options;
    tks_grammar **grammar;
} request;

static void check_separator(tks_scope *scope, const char *name, const char *text, char mark) {
    if (!text || text[0] != mark || text[1 + strspn(text + 1, " \t\r\n")])
        tks_fail(scope, TKS_ERROR_ARGUMENT, "%s must be '%c' and then nothing but whitespace", name,
                 mark);
}

static void check_options(tks_scope *scope, const tks_grammar_options *options) {
    if ((unsigned)options->key_order > TKS_KEY_ORDER_REQUIRED)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "key_order %d is unknown", (int)options->key_order);
    if (options->max_whitespace > MAX_WHITESPACE)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "max_whitespace is %u, but can be %d at most",
                 options->max_whitespace, MAX_WHITESPACE);
    if (options->item_separator || options->key_separator) {
        check_separator(scope, "item_separator", options->item_separator, ',');
        check_separator(scope, "key_separator", options->key_separator, ':');
    }
}

/* 0 if the pattern is too large for one automaton, and needs rules. */
static uint32_t add_regex(tks_builder *builder, tks_bytes pattern) {
    const tks_cached_language *recipe = tks_cached_regex(builder, pattern, TKS_REGEX_SOURCE);
    if (!recipe->language.dfa)
        return 0;
    uint32_t root = tks_builder_add_text(builder, recipe->language, false);
    if (!root)
        tks_fail(builder->scope, TKS_ERROR_UNSATISFIABLE, "no text matches the pattern");
    return root;
}

static uint32_t add_choice(tks_builder *builder, tks_bytes text) {
    tks_scope *scope = builder->scope;
    tks_json_source source = tks_json_source_of(scope, text);
    const tks_json *list = source.root;
    if (list->kind != TKS_JSON_ARRAY)
        TKS_MALFORMED(&source, list, "choices must be an array, not %s",
                      tks_json_kind_name(list->kind));
    if (!list->count)
        tks_json_fail(TKS_ERROR_UNSATISFIABLE, &source, list, "there is no choice");
    tks_bytes *choices = TKS_NEW(scope, tks_bytes, list->count);
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->items[i].kind != TKS_JSON_STRING)
            TKS_MALFORMED(&source, &list->items[i], "a choice must be a string, not %s",
                          tks_json_kind_name(list->items[i].kind));
        choices[i] = tks_json_text(&list->items[i]);
    }
    return tks_builder_add_text(builder, tks_cached_texts(builder, choices, list->count)->language,
                                false);
}

static void compile(tks_scope *scope, void *argument) {
    const request *job = argument;
    tks_builder builder = {.scope = scope, .vocab = job->vocab};
    uint32_t root = 0;
    check_options(scope, &job->options);
    tks_grammar_options_apply(scope, &job->options);
    if ((unsigned)job->kind > TKS_GRAMMAR_TOOLS)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "grammar kind %d is unknown", (int)job->kind);
    if (job->kind == TKS_GRAMMAR_JSON_SCHEMA) {
        tks_json_source source = tks_json_source_of(scope, job->source);
        root = tks_schema_add(&builder, &source, source.root, &job->options);
    } else if (job->kind == TKS_GRAMMAR_REGEX) {
        root = add_regex(&builder, job->source);
    } else if (job->kind == TKS_GRAMMAR_CHOICE) {
        root = add_choice(&builder, job->source);
    }
    /* What is not one terminal has rules. */
    uint32_t rules =
        root ? 0 : tks_lower_tree(tks_read_tree(&builder, job->kind, job->source, &job->options));
    *job->grammar = tks_builder_finish(&builder, root, rules, &job->options);
}

tks_status tks_grammar_compile(const tks_vocab *vocab, tks_grammar_kind kind, const char *source,
                               size_t length, const tks_grammar_options *options,
                               tks_grammar **grammar, tks_error *error) {
    if (!vocab || !grammar || (length && !source))
        return tks_report(error, TKS_ERROR_ARGUMENT, "vocab, source and grammar must not be NULL");
    request job = {vocab, kind, {source ? source : "", length}, {0}, grammar};
    *grammar = NULL;
    tks_status status = tks_grammar_options_read(&job.options, options, job.source, error);
    return status ? status : tks_scope_run(job.options.max_work, compile, &job, error);
}
