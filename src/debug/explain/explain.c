/* The public calls that explain a matcher's position. */
#include "base/json_reader.h"
#include "compile/compile.h"
#include "debug/explain/explainer.h"

/* Steps for the words, which are bounded by their own limits long before. */
#define MAX_WORK ((uint64_t)1 << 32)

typedef struct explanation {
    tks_explanation public;
    struct tks_chunk *arena;
} explanation;

typedef struct job {
    tks_explainer explainer;
    const tks_grammar_source *source;
    tks_grammar_options options;
    explanation *result;
} job;

static void offer_choices(tks_explainer *explainer, const tks_json *choices) {
    for (uint32_t i = 0; choices->kind == TKS_JSON_ARRAY && i < choices->count; i++) {
        const tks_json *choice = &choices->items[i];
        if (choice->kind == TKS_JSON_STRING &&
            tks_bytes_start_with(tks_json_text(choice), explainer->text))
            tks_offer_word(explainer, tks_json_text(choice), explainer->text.length);
    }
}

static void read_source(tks_scope *scope, void *argument) {
    job *self = argument;
    tks_grammar_source source = *self->source;
    if (source.kind == TKS_GRAMMAR_JSON_SCHEMA) {
        tks_json_source json = tks_json_source_of(scope, source.text);
        tks_find_schemas(&self->explainer, &json, json.root, &self->options, self->explainer.text);
    } else if (source.kind == TKS_GRAMMAR_CHOICE) {
        offer_choices(&self->explainer, tks_json_parse(scope, source.text));
    } else if (source.kind != TKS_GRAMMAR_REGEX) {
        tks_find_rules(&self->explainer, source.kind, source.text, &self->options);
    }
}

/* The source is read within its own limits. Past one, the words are still worth having. */
static void find_place(tks_scope *scope, job *self) {
    tks_limits own = scope->limits;
    tks_check(scope, tks_grammar_options_read(&self->options, self->source->options,
                                              self->source->text, scope->error));
    tks_grammar_options limits = self->options;
    limits.max_work *= limits.max_work < MAX_WORK ? 4 : 1;
    tks_grammar_options_apply(scope, &limits);
    tks_status status = tks_try(scope, read_source, self);
    if (status != TKS_ERROR_LIMIT && status != TKS_ERROR_UNSUPPORTED)
        tks_check(scope, status);
    tks_scope_set_limits(scope, own);
}

static void explain(tks_scope *scope, void *argument) {
    job *self = argument;
    tks_explainer *explainer = &self->explainer;
    explainer->scope = scope;
    tks_check(scope, tks_matcher_copy(explainer->matcher, &explainer->trial, scope->error));
    tks_check(scope, tks_matcher_next_bytes(explainer->trial, explainer->next, scope->error));
    tks_find_literals(explainer);
    if (self->source)
        find_place(scope, self);
    tks_search_words(explainer);
    explanation *result = self->result = TKS_NEW(scope, explanation, 1);
    result->public = (tks_explanation){.size = sizeof result->public,
                                       .expected = tks_describe_expected(explainer),
                                       .place = tks_describe_place(explainer),
                                       .words = tks_list_of(explainer->words),
                                       .names = tks_list_of(explainer->names),
                                       .rules = tks_list_of(explainer->rules),
                                       .schemas = tks_list_of(explainer->schemas),
                                       .pointer = explainer->pointer};
    result->arena = tks_scope_detach(scope);
}

tks_status tks_matcher_explain(const tks_matcher *matcher, const tks_grammar_source *source,
                               const char *text, size_t length, tks_explanation **result,
                               tks_error *error) {
    if (!matcher || !result || (length && !text) || (source && !source->text.data))
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "matcher, explanation and the texts must not be NULL");
    if (length > INT32_MAX)
        return tks_report(error, TKS_ERROR_LIMIT, "the text passes the limit of 2 GiB");
    job self = {
        .explainer = {.matcher = matcher, .text = {text ? text : "", length}, .pointer = {"", 0}},
        .source = source};
    tks_status status = tks_scope_run(MAX_WORK, explain, &self, error);
    tks_matcher_free(self.explainer.trial);
    *result = status ? NULL : &self.result->public;
    return status;
}

void tks_explanation_free(tks_explanation *result) {
    if (result)
        tks_arena_free(((explanation *)result)->arena);
}
