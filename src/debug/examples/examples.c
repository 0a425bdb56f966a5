/* Random valid texts. A walk may fail or repeat itself, so each text gets several. */
#include "compile/compile.h"
#include "debug/examples/walk.h"
#include "grammar/grammar.h"

enum {
    ATTEMPTS = 48,
    COMPACT_ATTEMPTS = 12, /* the first ones; the rest take turns with the grammar as it is */
    FRESH_ATTEMPTS = 20,   /* those that look for a text not written yet */
    UNLIMITED_EVERY = 8,   /* one in so many attempts may make any number of choices */
    MAX_CHOICES = 500,
    REMEMBERED_TEXTS = 64,
    SPARE_TOKENS = 256 /* over the fewest that a text needs */
};

typedef struct examples {
    tks_text_list list;
    struct tks_chunk *arena;
} examples;

typedef struct sampling {
    const tks_grammar *grammar;
    const tks_grammar_source *source;
    size_t count;
    uint32_t max_tokens;
    uint64_t random;
    const tks_example_handler *handler; /* NULL to make a list */

    tks_scope *scope;
    tks_random_walk walk;
    tks_bytes_vec literals, texts;
    examples *result;

    /* Freed after the scope has ended, as the walk's matchers are. */
    tks_grammar *compact; /* NULL if it does not compile */
    tks_grammar *regex;
} sampling;

static void restart(sampling *self, tks_matcher **matcher, const tks_grammar *grammar,
                    uint32_t max_tokens) {
    tks_matcher_options options;
    tks_matcher_options_init(&options, sizeof options);
    options.max_tokens = max_tokens;
    tks_matcher_free(*matcher);
    *matcher = NULL;
    tks_check(self->scope, tks_matcher_new(grammar, &options, matcher, self->scope->error));
}

/* For a call that the walks can do without, unless it is memory that ran out. */
static bool worked(sampling *self, tks_status status) {
    tks_check_memory(self->scope, status != TKS_ERROR_MEMORY);
    return !status;
}

/* A string cannot close before its pattern is met, and the masks give no hint of how to meet an
 * unanchored one. The pattern's own texts do. */
static void add_texts_of_pattern(sampling *self, tks_bytes pattern) {
    enum { TEXTS = 3, AIM = 12, SPARE = 4, MAX_TOKENS = 200 };
    tks_grammar_free(self->regex);
    self->regex = NULL;
    if (!worked(self, tks_grammar_compile(self->grammar->vocab, TKS_GRAMMAR_REGEX, pattern.data,
                                          pattern.length, NULL, &self->regex, NULL)))
        return;
    tks_bytes_vec own_literals = {0};
    tks_literals_add_of_regex(self->scope, &own_literals, pattern);
    /* They turn up in many examples, so they are kept short. */
    uint32_t fewest = 0;
    bool closes = worked(self, tks_grammar_min_tokens(self->regex, &fewest, NULL));
    restart(self, &self->walk.proposer, self->regex, closes ? fewest + SPARE : 0);
    restart(self, &self->walk.validator, self->regex, 0);
    tks_walk_plan plan = {&own_literals, AIM, MAX_TOKENS, MAX_TOKENS};
    for (int i = 0; i < TEXTS; i++)
        if (tks_random_walk_run(&self->walk, plan))
            tks_literals_add(self->scope, &self->literals, tks_text_bytes(self->walk.text));
}

static void collect_literals(sampling *self, tks_grammar_source source) {
    if (source.kind == TKS_GRAMMAR_REGEX) {
        tks_literals_add_of_regex(self->scope, &self->literals, source.text);
        return;
    }
    if (source.kind != TKS_GRAMMAR_JSON_SCHEMA)
        tks_literals_add_quoted(self->scope, &self->literals, source.text);
    tks_bytes_vec patterns = {0};
    if (source.kind != TKS_GRAMMAR_GBNF)
        tks_literals_add_patterns(self->scope, &patterns, source.text);
    for (size_t i = 0; i < patterns.count; i++)
        add_texts_of_pattern(self, patterns.items[i]);
}

/* The compact grammar lacks undeclared keys and needless whitespace, which a blind walk would fill
 * with noise. */
static void read_source(sampling *self, tks_grammar_source source) {
    tks_grammar_options options;
    tks_check(self->scope,
              tks_grammar_options_read(&options, source.options, source.text, self->scope->error));
    tks_scope_set_interrupt(self->scope, options.interrupt);
    options.closed = true;
    if (!options.item_separator)
        options.max_whitespace = 0;
    worked(self, tks_grammar_compile(self->grammar->vocab, source.kind, source.text.data,
                                     source.text.length, &options, &self->compact, NULL));
    collect_literals(self, source);
}

/* Where the grammar takes a token budget, that keeps the first attempts short. Later attempts aim
 * to finish sooner. */
static tks_walk_plan plan_walk(sampling *self, size_t attempt) {
    bool compact = self->compact && (attempt < COMPACT_ATTEMPTS || attempt % 2);
    const tks_grammar *grammar = compact ? self->compact : self->grammar;
    size_t budget = self->max_tokens;
    uint32_t fewest = 0;
    bool closes = worked(self, tks_grammar_min_tokens(grammar, &fewest, NULL)) && fewest <= budget;
    size_t enough = fewest + ((size_t)SPARE_TOKENS << attempt / 2);
    tks_walk_plan plan = {.literals = &self->literals,
                          .max_choices = (attempt + 1) % UNLIMITED_EVERY ? MAX_CHOICES : budget,
                          .max_tokens = closes && enough < budget ? enough : budget};
    plan.aim = 1 + (30 + (size_t)(tks_random_bits(&self->random) % 120)) / (1 + attempt / 8);
    restart(self, &self->walk.proposer, grammar, closes ? (uint32_t)plan.max_tokens : 0);
    return plan;
}

static bool is_repeat(const sampling *self, tks_bytes text) {
    size_t count = self->texts.count;
    for (size_t i = count > REMEMBERED_TEXTS ? count - REMEMBERED_TEXTS : 0; i < count; i++)
        if (tks_bytes_equal(self->texts.items[i], text))
            return true;
    return false;
}

static bool add_text(sampling *self) {
    tks_bytes kept = {0};
    for (size_t attempt = 0; attempt < (kept.data ? FRESH_ATTEMPTS : ATTEMPTS); attempt++) {
        if (!tks_random_walk_run(&self->walk, plan_walk(self, attempt)))
            continue;
        tks_bytes text = tks_text_bytes(self->walk.text);
        bool repeats = is_repeat(self, text);
        if (!kept.data || !repeats)
            kept = tks_copy_text(self->scope, text);
        if (!repeats)
            break;
    }
    if (kept.data)
        TKS_PUSH(self->scope, self->texts, kept);
    return kept.data;
}

static void stream(sampling *self) {
    do {
        if (!add_text(self))
            tks_fail(self->scope, TKS_ERROR_BUDGET,
                     "no random walk finished a text within %u tokens", self->max_tokens);
    } while (self->handler->take(self->handler->context, self->texts.items[self->texts.count - 1]));
}

static void sample(tks_scope *scope, void *argument) {
    sampling *self = argument;
    self->scope = scope;
    const tks_vocab *vocab = self->grammar->vocab;
    self->walk = (tks_random_walk){
        scope, vocab, tks_random_bits(&self->random), tks_token_traits_of(scope, vocab),
        .mask = TKS_NEW(scope, uint32_t, tks_mask_words(tks_vocab_width(vocab)))};
    if (self->source)
        read_source(self, *self->source);
    restart(self, &self->walk.validator, self->grammar, 0);
    if (self->handler) {
        stream(self);
        return;
    }
    while (self->texts.count < self->count && add_text(self)) {
    }
    self->result = TKS_NEW(scope, examples, 1);
    *self->result = (examples){tks_list_of(self->texts), tks_scope_detach(scope)};
}

static tks_status run(sampling *self, tks_error *error) {
    if (!self->grammar || (self->source && !self->source->text.data))
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "grammar and a source's text must not be NULL");
    tks_status status = tks_scope_run(INT64_MAX, sample, self, error);
    tks_matcher_free(self->walk.proposer);
    tks_matcher_free(self->walk.validator);
    tks_grammar_free(self->regex);
    tks_grammar_free(self->compact);
    return status;
}

tks_status tks_grammar_examples(const tks_grammar *grammar, const tks_grammar_source *source,
                                size_t count, uint64_t seed, uint32_t max_tokens,
                                tks_text_list **texts, tks_error *error) {
    if (!texts)
        return tks_report(error, TKS_ERROR_ARGUMENT, "texts is NULL");
    sampling self = {grammar, source, count, max_tokens, .random = seed};
    tks_status status = run(&self, error);
    *texts = status ? NULL : &self.result->list;
    return status;
}

tks_status tks_grammar_stream_examples(const tks_grammar *grammar, const tks_grammar_source *source,
                                       uint64_t seed, uint32_t max_tokens,
                                       const tks_example_handler *handler, tks_error *error) {
    if (!handler || !handler->take)
        return tks_report(error, TKS_ERROR_ARGUMENT, "handler or its function is NULL");
    sampling self = {grammar, source, .max_tokens = max_tokens, .random = seed, .handler = handler};
    return run(&self, error);
}

void tks_examples_free(tks_text_list *texts) {
    if (texts)
        tks_arena_free(((examples *)texts)->arena);
}
