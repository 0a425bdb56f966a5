/* toksieve sample: random valid texts. A walk may fail or repeat itself, so each text gets several.
 */
#include "commands.h"
#include "random.h"
#include "show.h"
#include "walk.h"
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    ATTEMPTS = 48,
    TIDY_ATTEMPTS = 12,  /* the first ones; the rest take turns with the grammar as it is */
    FRESH_ATTEMPTS = 20, /* those that look for a text not written yet */
    PATIENT_EVERY = 8,   /* one in so many attempts may make any number of choices */
    MAX_CHOICES = 500,
    REMEMBERED_TEXTS = 64,
    SPARE_TOKENS = 256 /* over the fewest that a text needs */
};

typedef struct {
    job *job;
    walker *walker;
    tks_grammar *tidy; /* NULL if it does not compile */
    phrase_list phrases;
    uint64_t random;
    tks_bytes *texts;
    size_t count;
} sampling;

/* The grammar without undeclared keys and needless whitespace, which a blind walk would fill with
 * noise. */
static tks_grammar *compile_tidy(const job *owner) {
    tks_grammar_options options = owner->options;
    options.closed = true;
    if (!options.item_separator)
        options.max_whitespace = 0;
    tks_grammar *tidy = NULL;
    tks_grammar_compile(owner->vocab, owner->args.kind, owner->source.data, owner->source.length,
                        &options, &tidy, NULL);
    return tidy;
}

/* A string cannot close before its pattern is met, and the masks give no hint of how to meet an
 * unanchored one. The pattern's own texts do. */
static void add_texts_of_pattern(sampling *self, tks_bytes pattern) {
    enum { TEXTS = 3, AIM = 12, MAX_TOKENS = 200 };
    job *owner = self->job;
    tks_grammar *regex;
    if (tks_grammar_compile(owner->vocab, TKS_GRAMMAR_REGEX, pattern.data, pattern.length, NULL,
                            &regex, NULL))
        return;
    phrase_list literals = {0};
    phrases_add_regex_literals(&literals, pattern);
    walk_plan plan = {
        .phrases = &literals, .aim = AIM, .max_choices = MAX_TOKENS, .max_tokens = MAX_TOKENS};
    job_require(owner, tks_matcher_new(regex, NULL, &plan.guide, &owner->error));
    job_require(owner, tks_matcher_new(regex, NULL, &plan.judge, &owner->error));
    tks_bytes text;
    for (int i = 0; i < TEXTS; i++)
        if (walker_walk(self->walker, &plan, &text))
            phrases_add(&self->phrases, text);
    tks_matcher_free(plan.guide);
    tks_matcher_free(plan.judge);
    tks_grammar_free(regex);
    phrases_free(&literals);
}

static void collect_phrases(sampling *self) {
    tks_grammar_kind kind = self->job->args.kind;
    tks_bytes source = self->job->source;
    if (kind == TKS_GRAMMAR_REGEX) {
        phrases_add_regex_literals(&self->phrases, source);
        return;
    }
    if (kind != TKS_GRAMMAR_JSON_SCHEMA)
        phrases_add_quoted(&self->phrases, source);
    phrase_list patterns = {0};
    if (kind != TKS_GRAMMAR_GBNF)
        phrases_add_patterns(&patterns, source);
    for (size_t i = 0; i < patterns.count; i++)
        add_texts_of_pattern(self, patterns.items[i]);
    phrases_free(&patterns);
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Where the matcher can close a text in time, it holds the first attempts short. Later attempts
 * are in more of a hurry. */
static walk_plan plan_walk(sampling *self, size_t attempt) {
    job *owner = self->job;
    bool tidy = self->tidy && (attempt < TIDY_ATTEMPTS || attempt % 2);
    const tks_grammar *grammar = tidy ? self->tidy : owner->grammar;
    size_t budget = (size_t)owner->args.max_tokens;
    uint32_t fewest = 0;
    bool can_close = !tks_grammar_min_tokens(grammar, &fewest, NULL) && fewest <= budget;
    size_t enough = fewest + ((size_t)SPARE_TOKENS << attempt / 2);
    walk_plan plan = {.judge = owner->matcher,
                      .phrases = &self->phrases,
                      .max_choices = (attempt + 1) % PATIENT_EVERY ? MAX_CHOICES : budget,
                      .max_tokens = can_close ? smaller(budget, enough) : budget};
    plan.aim = 1 + (30 + random_below(&self->random, 120)) / (1 + attempt / 8);
    tks_matcher_options options;
    tks_matcher_options_init(&options, sizeof options);
    options.max_tokens = can_close ? (uint32_t)plan.max_tokens : 0;
    job_require(owner, tks_matcher_new(grammar, &options, &plan.guide, &owner->error));
    return plan;
}

static bool is_repeat(const sampling *self, tks_bytes text) {
    for (size_t i = self->count - smaller(self->count, REMEMBERED_TEXTS); i < self->count; i++)
        if (self->texts[i].length == text.length &&
            memcmp(self->texts[i].data, text.data, text.length) == 0)
            return true;
    return false;
}

static bool add_text(sampling *self) {
    char *kept = NULL;
    size_t length = 0;
    for (size_t attempt = 0; attempt < (kept ? FRESH_ATTEMPTS : ATTEMPTS); attempt++) {
        walk_plan plan = plan_walk(self, attempt);
        tks_bytes text;
        bool finished = walker_walk(self->walker, &plan, &text);
        tks_matcher_free(plan.guide);
        if (!finished)
            continue;
        length = text.length;
        kept = memcpy(resize(kept, length, 1), text.data, length);
        if (!is_repeat(self, text))
            break;
    }
    if (!kept)
        return false;
    self->texts = resize(self->texts, self->count + 1, sizeof *self->texts);
    self->texts[self->count++] = (tks_bytes){kept, length};
    return true;
}

static void show_in_json(const sampling *self, uint64_t seed) {
    job_begin_json(self->job, true);
    printf(", \"seed\": %" PRIu64 ", \"texts\": [", seed);
    for (size_t i = 0; i < self->count; i++) {
        fputs(i ? ", " : "", stdout);
        show_json_string(self->texts[i]);
    }
    puts("]}");
}

static void report_no_text(const job *owner) {
    tks_error error = {.status = TKS_ERROR_BUDGET};
    snprintf(error.message, sizeof error.message,
             "none of %d walks finished a text within %" PRIu64
             " tokens; raise --max-tokens, or check that the vocabulary can spell a text",
             ATTEMPTS, owner->args.max_tokens);
    report_error(owner->args.json, &error);
}

static uint64_t choose_seed(const arguments *args) {
    uint32_t fresh = 0; /* small enough for any JSON reader to keep */
    if (!args->has_seed && getentropy(&fresh, sizeof fresh) != 0)
        give_up(args->json, TKS_ERROR_IO, "the system has no random seed to give; use --seed");
    return args->has_seed ? args->seed : fresh;
}

int run_sample(job *self) {
    uint64_t seed = choose_seed(&self->args);
    sampling state = {.job = self, .tidy = compile_tidy(self), .random = seed};
    state.walker = walker_new(self, random_bits(&state.random));
    collect_phrases(&state);
    while (state.count < self->args.count && add_text(&state)) {
        if (!self->args.json) {
            show_text(stdout, state.texts[state.count - 1]);
            putchar('\n');
        }
    }
    bool done = state.count == self->args.count;
    if (!done)
        report_no_text(self);
    else if (self->args.json)
        show_in_json(&state, seed);
    for (size_t i = 0; i < state.count; i++)
        free((void *)state.texts[i].data);
    free(state.texts);
    phrases_free(&state.phrases);
    walker_free(state.walker);
    tks_grammar_free(state.tidy);
    return done ? EXIT_YES : EXIT_NO;
}
