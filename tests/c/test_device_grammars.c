/* The conformance suite's second part: rows with grammars take random calls, and after each must
 * have the masks, tokens and statuses of a matcher and a sampler on the CPU. */
#include "device_follower.h"

#include "base/bits.h"
#include "gpu/driver.h"
#include "grammar/grammar.h"
#include "sample/sample.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <toksieve/debug.h>
#include <toksieve/tools.h>

enum { ROWS = 3, DRAFTS = 3, SLOTS = DRAFTS + 1, CAPACITY = 512, PROMPT = 2, MAX_ROLLBACK = 5 };

typedef struct example {
    const char *source;
    tks_grammar_kind kind;
    bool resident;
} example;

#define SCHEMA(...)                                                                                \
    { #__VA_ARGS__, TKS_GRAMMAR_JSON_SCHEMA, true }
#define HOSTED_SCHEMA(...)                                                                         \
    { #__VA_ARGS__, TKS_GRAMMAR_JSON_SCHEMA, false }
#define TAG(...)                                                                                   \
    { #__VA_ARGS__, TKS_GRAMMAR_STRUCTURAL_TAG, true }

// clang-format off
static const example examples[] = {
    SCHEMA({}),
    SCHEMA({"type": "object", "required": ["id", "name"], "properties": {"id": {"type": "integer"},
            "name": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}}}),
    SCHEMA({"type": "object", "properties": {"a": {"enum": [1, 10, 125, "th", "thing", null]},
            "na": {"const": true}, "name": {"type": "number", "maximum": 25.5}}}),
    SCHEMA({"type": "array", "items": {"type": "string", "minLength": 3, "maxLength": 7}}),
    SCHEMA({"type": "array", "uniqueItems": true, "minItems": 5, "items": {"type": "string", "maxLength": 1}}),
    SCHEMA({"type": "array", "uniqueItems": true, "minItems": 4, "items": {"type": "string"}}),
    SCHEMA({"type": "array", "uniqueItems": true, "items": {"type": "string", "pattern": "^[a-z]{1,2}$"}}),
    SCHEMA({"type": "array", "uniqueItems": true, "items": {"type": "integer", "minimum": 0, "maximum": 11}}),
    SCHEMA({"type": "array", "items": {"type": "string", "pattern": "^[a-z]+@.{2,4}$", "minLength": 6, "maxLength": 9}}),
    SCHEMA({"type": "array", "items": {"anyOf": [{"type": "string", "format": "date"}, {"type": "string", "format": "email"}]}}),
    SCHEMA({"type": "object", "minProperties": 3, "patternProperties": {"^x": {"type": "null"}},
            "additionalProperties": {"type": "boolean"}}),
    SCHEMA({"anyOf": [{"type": "array", "items": {"$ref": "#"}, "maxItems": 2}, {"type": "null"},
            {"type": "array", "prefixItems": [{"$ref": "#"}, {"type": "integer"}]}]}),
    SCHEMA({"type": "number"}),
    {"[a-z]+( [a-z]+){0,3}\\.", TKS_GRAMMAR_REGEX, true},
    {".*th.{0,3}", TKS_GRAMMAR_REGEX, true},
    {"a?", TKS_GRAMMAR_REGEX, true},
    {"[\"thing\", \" a\", \"name\"]", TKS_GRAMMAR_CHOICE, true},
    TAG({"format": {"type": "tag", "begin": "<tool>", "end": "</tool>", "content": {
         "type": "json_schema", "json_schema": {"type": "array", "maxItems": 2}}}}),
    TAG({"format": {"type": "sequence", "elements": [{"type": "tag", "begin": "<think>", "end": "</",
         "content": {"type": "any_text"}}, {"type": "json_schema", "json_schema": {"type": "integer"}},
         {"type": "const_string", "value": ".a"}]}}),
    TAG({"format": {"type": "triggered_tags", "triggers": ["<"], "tags": [{"begin": "<a", "end": ">",
         "content": {"type": "json_schema", "json_schema": {"type": "string"}}}, {"begin": "<b",
         "end": "", "content": {"type": "json_schema", "json_schema": {"type": "object"}}}]}}),
    TAG({"format": {"type": "sequence", "elements": [{"type": "any_tokens", "max_tokens": 2,
         "exclude_tokens": [1, 40]}, {"type": "token", "token": 1}, {"type": "json_schema",
         "json_schema": {"enum": [1, 12]}}, {"type": "optional", "content": {"type": "token", "token": 0}}]}}),
    TAG({"format": {"type": "tag", "begin": "<", "end": ">", "content": {"type": "any_text", "max_tokens": 2}}}),
    TAG({"format": {"type": "star", "content": {"type": "sequence", "elements": [{"type": "any_text",
         "max_tokens": 3, "max_chars": 9, "excludes": [","]}, {"type": "const_string", "value": ","}]}}}),
    SCHEMA({"type": "array", "maxItems": 5, "items": {"type": ["integer", "null", "boolean"]}, "allOf": [
            {"contains": {"type": "null"}, "maxContains": 2}, {"contains": {"enum": [null, true]}, "minContains": 3}]}),
    SCHEMA({"type": "object", "additionalProperties": {"type": ["null", "boolean"]}, "allOf": [
            {"not": {"patternProperties": {"^a": {"type": "null"}}}}, {"not": {"propertyNames": {"pattern": "^[^t]"}}}]}),
    SCHEMA({"type": "object", "additionalProperties": {"type": "null"},
            "dependentRequired": {"a": ["e"], "b": ["f"], "c": ["g"], "d": ["h"]}}),
    HOSTED_SCHEMA({"type": "object", "additionalProperties": {"type": "null"}, "dependentRequired": {"a": ["m"],
            "b": ["n"], "c": ["o"], "d": ["p"], "e": ["q"], "f": ["r"], "g": ["s"], "h": ["t"], "i": ["u"]}}),
    HOSTED_SCHEMA({"type": "array", "uniqueItems": true, "minItems": 3,
            "items": {"type": "array", "maxItems": 2, "items": {"type": "boolean"}}}),
    {".{0,3000}a.{0,3000}", TKS_GRAMMAR_REGEX, true},
    {"{\"type\": \"string\", \"pattern\": \"^.{0,3000}a.{0,3000}$\"}", TKS_GRAMMAR_JSON_SCHEMA, false},
    {"root ::= \"[\" (root (\",\" root)*)? \"]\" | [a-z]+", TKS_GRAMMAR_GBNF, false},
    {NULL, TKS_GRAMMAR_REGEX, true}, /* a stack machine */
};
// clang-format on

enum { EXAMPLE_COUNT = sizeof examples / sizeof *examples };

static tks_grammar *compile(const tks_vocab *vocab, const example *e, uint32_t style) {
    tks_grammar_options options;
    tks_grammar *grammar;
    if (!e->source)
        return rig_stack_machine(vocab);
    tks_grammar_options_init(&options, sizeof options);
    options.key_order = style == 1   ? TKS_KEY_ORDER_ANY
                        : style == 2 ? TKS_KEY_ORDER_REQUIRED
                                     : TKS_KEY_ORDER_SCHEMA;
    options.max_whitespace = style == 1 ? 2 : style == 2 ? 0 : 64;
    options.item_separator = style == 3 ? ", " : NULL;
    options.key_separator = style == 3 ? ": " : NULL;
    rig_ok(tks_grammar_compile(vocab, e->kind, e->source, strlen(e->source), &options, &grammar,
                               &error));
    return grammar;
}

/* A row, as the CPU has it. */
typedef struct twin {
    const char *source;
    tks_matcher *matcher;
    tks_sampler *sampler;
    int32_t tokens[CAPACITY];
    uint32_t length, undoable;
    int32_t status;
} twin;

typedef struct trial {
    rig rig;
    tks_vocab *vocab;
    const example *examples;
    size_t example_count;
    uint32_t longest; /* a row starts afresh past this many tokens */
    bool has_budgets;
    size_t width, words, started;
    size_t forced; /* the sequences that a budget has narrowed */
    twin twins[ROWS];
    float *logits; /* [ROWS][SLOTS][width] */
    uint32_t *mask, *masks;
    float *device_logits;
    uint32_t *device_masks;
    int32_t *device_values;
} trial;

static void start_row(trial *t, size_t index) {
    const example *e = &t->examples[t->started++ % t->example_count];
    tks_grammar *grammar = compile(t->vocab, e, rig_below(4));
    twin *w = &t->twins[index];
    t->forced += tks_matcher_forced_by_budget(w->matcher);
    tks_matcher_free(w->matcher);
    tks_sampler_free(w->sampler);
    *w = (twin){e->source ? e->source : "stack machine", .tokens = {5, 6}, .length = PROMPT};
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.has_seed = true;
    options.seed = t->started;
    options.top_k = (int32_t)rig_below(2) * 5;
    options.repetition_penalty = rig_below(2) ? 1 : 1.05F;
    rig_ok(tks_sampler_new(&options, &w->sampler, &error));
    rig_ok(tks_sampler_set_prompt(w->sampler, w->tokens, PROMPT, &error));
    tks_matcher_options limits;
    tks_matcher_options_init(&limits, sizeof limits);
    if (t->has_budgets && !tks_grammar_min_tokens(grammar, &limits.max_tokens, NULL))
        limits.max_tokens += rig_below(4) ? rig_below(1 + rig_below(16)) : rig_below(300);
    rig_ok(tks_matcher_new(grammar, &limits, &w->matcher, &error));

    tks_device_grammar_info info;
    tks_device_row row = rig_row(grammar, w->sampler);
    row.max_tokens = limits.max_tokens;
    row.prompt = w->tokens;
    row.prompt_length = PROMPT;
    rig_ok(tks_device_load(t->rig.batch, grammar, &info, NULL, &error));
    bool is_regular =
        (e->kind == TKS_GRAMMAR_REGEX || e->kind == TKS_GRAMMAR_CHOICE) && !grammar->rules;
    assert_int_equal(info.resident, backend.is_webgpu ? is_regular : e->resident);
    rig_ok(tks_device_set_row(t->rig.batch, index, &row, NULL, &error));
    tks_grammar_free(grammar);
}

static void append(twin *w, int32_t token) {
    rig_ok(tks_matcher_accept(w->matcher, token, &error));
    rig_ok(tks_sampler_accept(w->sampler, token, &error));
    w->tokens[w->length++] = token;
    w->undoable += w->undoable < MAX_ROLLBACK;
    w->status = !tks_matcher_is_terminated(w->matcher)     ? TKS_ROW_RUNNING
                : tks_matcher_forced_by_budget(w->matcher) ? TKS_ROW_FORCED_BY_BUDGET
                                                           : TKS_ROW_FINISHED;
}

/* The token that the CPU would choose next from a slot's logits. */
static int32_t choose(trial *t, const twin *w, size_t slot) {
    tks_row row = {t->logits + slot * t->width, TKS_DTYPE_F32, t->width, t->mask, t->words};
    int32_t token;
    rig_ok(tks_matcher_fill(w->matcher, t->mask, t->words, NULL, &error));
    rig_ok(tks_sampler_sample(w->sampler, &row, w->length - PROMPT, &token, &error));
    return token;
}

static void undo(twin *w, uint32_t count) {
    rig_ok(tks_matcher_rollback(w->matcher, count, &error));
    rig_ok(tks_sampler_rollback(w->sampler, count, &error));
    w->length -= count;
    w->status = count ? TKS_ROW_RUNNING : w->status;
}

/* Tokens with punctuation are favoured, so that texts get somewhere. */
static tks_logit_rows fresh_logits(trial *t, size_t slots) {
    for (size_t id = 0; id < t->width; id++) {
        tks_bytes piece = tks_vocab_piece(t->vocab, (int32_t)id);
        float bonus = piece.length && strchr("\",:]}<>", piece.data[piece.length - 1]) ? 2.5F : 0;
        for (size_t slot = 0; slot < ROWS * SLOTS; slot++)
            t->logits[slot * t->width + id] = rig_normal() + bonus + (id == 1 ? 5.0F : 0);
    }
    rig_write(t->device_logits, t->logits, ROWS * SLOTS * t->width * sizeof(float));
    return (tks_logit_rows){t->device_logits, TKS_DTYPE_F32, ROWS * slots, t->width,
                            (ptrdiff_t)(SLOTS / slots * t->width)};
}

static void check_masks(trial *t, const int32_t *drafts) {
    size_t slots = drafts ? SLOTS : 1;
    size_t bytes = slots * t->words * sizeof(uint32_t);
    rig_ok(tks_device_fill(t->rig.batch, ROWS, drafts ? t->device_values : NULL, t->device_masks,
                           t->words, NULL, &error));
    rig_read(t->masks, t->device_masks, ROWS * bytes);
    for (size_t i = 0; i < ROWS; i++) {
        const uint32_t *masks = t->masks + i * slots * t->words;
        rig_ok(tks_matcher_fill_drafts(t->twins[i].matcher, drafts ? drafts + i * DRAFTS : NULL,
                                       NULL, slots - 1, t->mask, t->words, &error));
        for (uint32_t bit = 0; bit < 8 * bytes && memcmp(masks, t->mask, bytes) != 0; bit++) {
            int32_t token = (int32_t)(bit % (32 * t->words));
            tks_bytes piece = tks_vocab_piece(t->vocab, token);
            if (tks_bit_test(masks, bit) == tks_bit_test(t->mask, bit))
                continue;
            for (uint32_t at = PROMPT; at < t->twins[i].length; at++) {
                tks_bytes text = tks_vocab_piece(t->vocab, t->twins[i].tokens[at]);
                print_message("%.*s|", (int)text.length, text.data);
            }
            fail_msg("\nslot %zu %s token %d (%.*s) of %s", bit / (32 * t->words),
                     tks_bit_test(masks, bit) ? "allows" : "forbids", token, (int)piece.length,
                     piece.data, t->twins[i].source);
        }
    }
}

static void try_step(trial *t) {
    tks_logit_rows logits = fresh_logits(t, 1);
    if (backend.is_webgpu || rig_below(2)) {
        rig_ok(tks_device_step(t->rig.batch, &logits, NULL, NULL, &error));
    } else {
        rig_ok(tks_device_sample(t->rig.batch, &logits, NULL, NULL, &error));
        rig_ok(tks_device_advance(t->rig.batch, ROWS, NULL, &error));
    }
    for (size_t i = 0; i < ROWS; i++)
        if (!t->twins[i].status)
            append(&t->twins[i], choose(t, &t->twins[i], i * SLOTS));
}

static void try_accept(trial *t) {
    int32_t tokens[ROWS] = {0};
    fresh_logits(t, 1);
    for (size_t i = 0; i < ROWS; i++)
        if (!t->twins[i].status)
            append(&t->twins[i], tokens[i] = choose(t, &t->twins[i], i * SLOTS));
    rig_write(t->device_values, tokens, sizeof tokens);
    rig_ok(tks_device_accept(t->rig.batch, ROWS, t->device_values, NULL, &error));
}

/* Most drafts are the tokens that would be chosen anyway. */
static void try_drafts(trial *t) {
    int32_t drafts[ROWS][DRAFTS];
    tks_logit_rows logits = fresh_logits(t, SLOTS);
    for (size_t i = 0; i < ROWS; i++) {
        twin ahead = t->twins[i];
        rig_ok(tks_matcher_copy(ahead.matcher, &ahead.matcher, &error));
        rig_ok(tks_sampler_copy(ahead.sampler, &ahead.sampler, &error));
        for (size_t d = 0; d < DRAFTS; d++) {
            drafts[i][d] = (int32_t)rig_below(t->width) - (rig_below(3) ? 0 : (int32_t)t->width);
            if (!ahead.status && rig_below(4))
                append(&ahead, drafts[i][d] = choose(t, &ahead, i * SLOTS + d));
        }
        tks_matcher_free(ahead.matcher);
        tks_sampler_free(ahead.sampler);
    }
    rig_write(t->device_values, drafts, sizeof drafts);
    check_masks(t, (const int32_t *)drafts);
    rig_ok(tks_device_verify(t->rig.batch, &logits, t->device_values, NULL, &error));
    for (size_t i = 0; i < ROWS; i++) {
        twin *w = &t->twins[i];
        for (size_t d = 0; !w->status && d < SLOTS; d++) {
            append(w, choose(t, w, i * SLOTS + d));
            if (d < DRAFTS && w->tokens[w->length - 1] != drafts[i][d])
                break;
        }
    }
}

static void try_rollback(trial *t) {
    int32_t counts[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        uint32_t count = rig_below(t->twins[i].undoable + 1);
        counts[i] = (int32_t)count;
        t->twins[i].undoable -= count;
        undo(&t->twins[i], count);
    }
    rig_write(t->device_values, counts, sizeof counts);
    rig_ok(tks_device_rollback(t->rig.batch, ROWS, t->device_values, NULL, &error));
}

static void check_rows(trial *t) {
    int32_t tokens[ROWS][CAPACITY], statuses[ROWS], positions[ROWS];
    rig_read(tokens, t->rig.buffers.tokens, sizeof tokens);
    rig_read(statuses, t->rig.buffers.statuses, sizeof statuses);
    rig_read(positions, t->rig.buffers.positions, sizeof positions);
    for (size_t i = 0; i < ROWS; i++) {
        const twin *w = &t->twins[i];
        if (statuses[i] != w->status)
            fail_msg("status %d, not %d, for %s", statuses[i], w->status, w->source);
        assert_memory_equal(tokens[i], w->tokens, w->length * sizeof(int32_t));
        assert_true(w->status || positions[i] == (int32_t)w->length - 1);
    }
    check_masks(t, NULL);
}

/* Frees the trial's vocabulary, and returns how many sequences a budget has narrowed. */
static size_t run(trial t, size_t sequences, uint32_t threads) {
    static void (*const calls[])(trial *) = {try_step,   try_step,   try_step,    try_accept,
                                             try_drafts, try_drafts, try_rollback};
    t.started = rig_below(t.example_count);
    t.width = tks_vocab_width(t.vocab);
    t.words = tks_mask_words(t.width) + 1;
    size_t logit_bytes = ROWS * SLOTS * t.width * sizeof(float);
    size_t mask_bytes = ROWS * SLOTS * t.words * sizeof(uint32_t);
    t.logits = malloc(logit_bytes);
    t.mask = malloc(mask_bytes);
    t.masks = malloc(mask_bytes);
    t.device_logits = rig_new(NULL, logit_bytes);
    t.device_masks = rig_new(NULL, mask_bytes);
    t.device_values = rig_new(NULL, ROWS * DRAFTS * sizeof(int32_t));
    tks_device_batch_options options = rig_options(ROWS, 0);
    options.max_drafts = DRAFTS;
    options.max_rollback = MAX_ROLLBACK;
    options.threads = threads;
    t.rig = rig_open(t.vocab, options, CAPACITY);
    for (sequences += t.started + ROWS; t.started < sequences;) {
        for (size_t i = 0; i < ROWS; i++)
            if (!t.twins[i].matcher || t.twins[i].length > t.longest ||
                (t.twins[i].status && rig_below(2)))
                start_row(&t, i);
        check_rows(&t);
        calls[rig_below(sizeof calls / sizeof *calls)](&t);
        check_rows(&t);
    }
    for (size_t i = 0; i < ROWS; i++) {
        tks_matcher_free(t.twins[i].matcher);
        tks_sampler_free(t.twins[i].sampler);
    }
    rig_close(&t.rig);
    rig_free(t.device_logits);
    rig_free(t.device_masks);
    rig_free(t.device_values);
    free(t.logits);
    free(t.mask);
    free(t.masks);
    tks_vocab_free(t.vocab);
    return t.forced;
}

static size_t run_trial(size_t tokens, tks_leading_space leading_space, size_t sequences,
                        bool has_budgets) {
    trial t = {.vocab = rig_vocab(tokens, leading_space),
               .examples = examples,
               .example_count = EXAMPLE_COUNT,
               .longest = 24,
               .has_budgets = has_budgets};
    return run(t, sequences, leading_space == TKS_LEADING_SPACE_DROP ? ROWS : 1);
}

static void rows_follow_the_cpu_through_steps_drafts_and_rollback(void **state) {
    (void)state;
    run_trial(2500, TKS_LEADING_SPACE_KEEP, rig_share(6 * EXAMPLE_COUNT), false);
}

static void a_first_token_may_drop_its_space(void **state) {
    (void)state;
    run_trial(1200, TKS_LEADING_SPACE_DROP, rig_share(2 * EXAMPLE_COUNT), false);
}

static void large_vocabularies_overflow_the_walk_but_not_the_mask(void **state) {
    (void)state;
    run_trial(backend.is_shim || backend.is_webgpu ? 12000 : 50257, TKS_LEADING_SPACE_DROP,
              rig_share(EXAMPLE_COUNT), false);
}

static void rows_with_max_tokens_follow_the_cpu(void **state) {
    (void)state;
    size_t sequences = rig_share((backend.is_webgpu ? 3 : 8) * EXAMPLE_COUNT);
    size_t forced = run_trial(2500, TKS_LEADING_SPACE_KEEP, sequences, true) +
                    run_trial(1200, TKS_LEADING_SPACE_DROP, sequences / 2, true);
    assert_true(forced > sequences / 2);
}

#ifndef RIG_WEBGPU /* which leaves tool calls to the CPU */
// clang-format off
static const char tool_request[] =
    "{\"format\": \"%s\", \"tool_choice\": \"required\", %s \"tools\": ["
    "{\"name\": \"f\", \"parameters\": {\"type\": \"object\", \"required\": [\"a\"], \"properties\": {"
    "  \"a\": {\"type\": \"string\", \"minLength\": 2}, \"ab\": {\"enum\": [1, 10, \"c\", null]}}}},"
    "{\"name\": \"fg\", \"parameters\": {\"type\": \"object\", \"required\": [\"t\"], \"properties\": {"
    "  \"t\": {\"type\": \"array\", \"minItems\": 2, \"uniqueItems\": true, \"items\": {\"type\": \"string\"}}}}},"
    "{\"name\": \"h\", \"parameters\": {\"type\": \"object\", \"minProperties\": 1,"
    "  \"additionalProperties\": {\"type\": [\"number\", \"object\"]}}}]}";
// clang-format on

/* Pieces of the grammar's own texts, some of whose tags are control tokens. */
static tks_vocab *vocab_cut_from(const example *e) {
    tks_vocab *bytes = rig_vocab(258, TKS_LEADING_SPACE_KEEP);
    tks_grammar *grammar = compile(bytes, e, 0);
    tks_text_list *texts;
    rig_ok(tks_grammar_examples(grammar, NULL, 6, rig_below(1000), 300, &texts, &error));
    tks_vocab *vocab =
        follower_vocab(texts->items, texts->count, 900, 6 * rig_below(2),
                       rig_below(4) ? TKS_LEADING_SPACE_KEEP : TKS_LEADING_SPACE_DROP);
    tks_examples_free(texts);
    tks_grammar_free(grammar);
    tks_vocab_free(bytes);
    return vocab;
}

static void tool_calls_keep_to_max_tokens_through_drafts_and_rollback(void **state) {
    (void)state;
    size_t formats = 0, forced = 0;
    while (tks_tool_format_name(formats))
        formats++;
    for (size_t i = 0; i < rig_share(formats); i++) {
        char request[sizeof tool_request + 128];
        const char *format = tks_tool_format_name(i % formats);
        snprintf(request, sizeof request, tool_request, format,
                 "\"reasoning\": \"auto\", \"max_reasoning_tokens\": 3,");
        tks_tools *tools = NULL;
        if (rig_below(2) || tks_tools_new(request, strlen(request), &tools, NULL))
            snprintf(request, sizeof request, tool_request, format, "");
        tks_tools_free(tools);
        example e = {request, TKS_GRAMMAR_TOOLS, true};
        trial t = {.vocab = vocab_cut_from(&e),
                   .examples = &e,
                   .example_count = 1,
                   .longest = 60,
                   .has_budgets = true};
        forced += run(t, 1, 1);
    }
    assert_true(forced >= rig_share(formats) / 2);
}
#endif

/* ---- Faults ---- */

typedef struct single {
    rig rig;
    tks_vocab *vocab;
    int32_t *token;
} single;

static single open_single(size_t tokens, const example *e) {
    single s = {.vocab = rig_vocab(tokens, TKS_LEADING_SPACE_KEEP), rig_new(NULL, sizeof(int32_t))};
    tks_grammar *grammar = compile(s.vocab, e, 0);
    tks_device_row row = rig_row(grammar, NULL);
    s.rig = rig_open(s.vocab, rig_options(1, 0), 2048);
    rig_ok(tks_device_set_row(s.rig.batch, 0, &row, NULL, &error));
    tks_grammar_free(grammar);
    return s;
}

/* Returns the row's status. */
static int32_t accept_byte(single *s, char byte) {
    rig_write(s->token, &(int32_t){byte - ' ' + 2}, sizeof(int32_t));
    rig_ok(tks_device_accept(s->rig.batch, 1, s->token, NULL, &error));
    return rig_int(s->rig.buffers.statuses);
}

static void close_single(single *s) {
    rig_close(&s->rig);
    rig_free(s->token);
    tks_vocab_free(s->vocab);
}

static void a_row_keeps_its_first_fault(void **state) {
    (void)state;
    static const example dead_ends[] = {
        {"12z", TKS_GRAMMAR_REGEX, true},
        {"root ::= \"1\" root \"2\" | \"2z\"", TKS_GRAMMAR_GBNF, false}};
    for (size_t i = 0; i < 2; i++) {
        single s = open_single(41, &dead_ends[i]);
        assert_int_equal(accept_byte(&s, '1'), TKS_ROW_RUNNING);
        assert_int_equal(accept_byte(&s, '2'), TKS_ROW_RUNNING);
        assert_int_equal(accept_byte(&s, '2'), TKS_ERROR_DEAD_END);
        assert_int_equal(rig_int(s.rig.buffers.next_tokens), RIG_PAD);
        close_single(&s);
        s = open_single(41, &dead_ends[i]);
        assert_int_equal(accept_byte(&s, '3'), TKS_ERROR_REFUSED);
        assert_int_equal(accept_byte(&s, '1'), TKS_ERROR_REFUSED);
        close_single(&s);
    }
    single s = open_single(41, &dead_ends[0]);
    accept_byte(&s, '1');
    rig_write(s.token, &(int32_t){2}, sizeof(int32_t));
    rig_ok(tks_device_rollback(s.rig.batch, 1, s.token, NULL, &error));
    assert_int_equal(rig_int(s.rig.buffers.statuses), TKS_ERROR_ARGUMENT);
    close_single(&s);
}

static void a_text_too_deep_for_its_slot_is_a_status(void **state) {
    (void)state;
    if (backend.is_webgpu)
        skip();
    single s = open_single(140, &examples[0]);
    int32_t status = TKS_ROW_RUNNING;
    size_t depth = 0;
    for (; !status && depth < 2000; depth++)
        status = accept_byte(&s, '[');
    assert_int_equal(status, TKS_ERROR_LIMIT);
    assert_true(depth > 500);
    close_single(&s);
}

static void a_sample_without_its_advance_is_a_status(void **state) {
    (void)state;
    if (backend.is_webgpu)
        skip();
    const float zeros[143] = {0};
    single s = open_single(140, &examples[1]);
    tks_logit_rows logits = {rig_new(zeros, sizeof zeros), TKS_DTYPE_F32, 1, 143, 143};
    for (int32_t status = TKS_ROW_RUNNING; status <= TKS_ERROR_ARGUMENT; status++) {
        rig_ok(tks_device_sample(s.rig.batch, &logits, NULL, NULL, &error));
        assert_int_equal(rig_int(s.rig.buffers.statuses), status);
    }
    rig_free(logits.data);
    close_single(&s);
}

static void grammars_share_automata_and_the_slow_kind_can_be_refused(void **state) {
    (void)state;
    if (backend.is_webgpu)
        skip();
    tks_vocab *vocab = rig_vocab(2500, TKS_LEADING_SPACE_KEEP);
    tks_grammar *grammars[] = {compile(vocab, &examples[1], 0), compile(vocab, &examples[1], 1),
                               compile(vocab, &examples[EXAMPLE_COUNT - 2], 0),
                               compile(vocab, &examples[9], 0)};
    tks_device_batch_options options = rig_options(1, 0);
    tks_device_grammar_info first, second;
    tks_error refusal;
    rig r = rig_open(vocab, options, 8);
    rig_ok(tks_device_load(r.batch, grammars[0], &first, NULL, &error));
    rig_ok(tks_device_load(r.batch, grammars[1], &second, NULL, &error));
    assert_true(second.bytes > 0 && second.bytes < first.bytes / 4);
    rig_ok(tks_device_load(r.batch, grammars[1], &second, NULL, &error));
    assert_int_equal(second.bytes, 0);
    rig_close(&r);

    options.grammar_bytes = 1000;
    r = rig_open(vocab, options, 8);
    rig_ok(tks_device_load(r.batch, grammars[3], &first, NULL, &error));
    assert_false(first.resident);
    rig_close(&r);

    options.resident_only = true;
    r = rig_open(vocab, options, 8);
    assert_int_equal(tks_device_load(r.batch, grammars[2], NULL, NULL, &refusal),
                     TKS_ERROR_UNSUPPORTED);
    assert_non_null(strstr(refusal.message, "resident_only"));
    assert_int_equal(tks_device_load(r.batch, grammars[3], NULL, NULL, &refusal), TKS_ERROR_LIMIT);
    assert_non_null(strstr(refusal.message, "grammar_bytes"));
    rig_close(&r);
    for (size_t i = 0; i < 4; i++)
        tks_grammar_free(grammars[i]);
    tks_vocab_free(vocab);
}

static void a_feature_that_the_back_end_lacks_goes_to_the_cpu_or_is_named(void **state) {
    (void)state;
    if (backend.is_webgpu)
        skip();
    static const struct {
        uint32_t feature;
        const char *name;
        example example;
    } cases[] = {
        {TKS_FEATURE_RULES, "rules", {"root ::= \"a\"", TKS_GRAMMAR_GBNF, true}},
        {TKS_FEATURE_JSON, "JSON Schema", SCHEMA({"type" : "null"})},
        {TKS_FEATURE_LEXEMES, "regular expressions", {"a+", TKS_GRAMMAR_REGEX, true}},
        {TKS_FEATURE_DISTINCT, "distinct",
         SCHEMA({"uniqueItems" : true, "items" : {"type" : "string"}})},
        {TKS_FEATURE_DISTINCT, "distinct", SCHEMA({"minProperties" : 2})},
        {TKS_FEATURE_TOKEN_SETS, "name tokens", TAG({"format" : {"type" : "token", "token" : 1}})},
        {TKS_FEATURE_TOKEN_LIMIT, "max_tokens",
         TAG({"format" : {"type" : "any_text", "max_tokens" : 2}})},
        {TKS_FEATURE_STYLES, "style", TAG({"format" : {"json_schema" : true, "style" : "gemma"}})},
        {TKS_FEATURE_STACK_MACHINE, "stack machines", {NULL, TKS_GRAMMAR_REGEX, true}},
    };
    tks_vocab *vocab = rig_vocab(140, TKS_LEADING_SPACE_KEEP);
    const tks_driver *whole = backend.device->driver;
    static tks_driver lacking;
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        lacking = *whole;
        tks_operations operations = *whole->operations;
        lacking.operations = &operations;
        operations.features &= ~cases[i / 2].feature;
        backend.device->driver = &lacking;
        tks_grammar *grammar = compile(vocab, &cases[i / 2].example, 0);
        tks_device_batch_options options = rig_options(1, 0);
        options.resident_only = i % 2;
        rig r = rig_open(vocab, options, 8);
        tks_device_grammar_info info = {.resident = true};
        tks_error refusal;
        tks_status status = tks_device_load(r.batch, grammar, &info, NULL, &refusal);
        rig_close(&r);
        tks_grammar_free(grammar);
        backend.device->driver = whole;
        assert_int_equal(status, options.resident_only ? TKS_ERROR_UNSUPPORTED : TKS_OK);
        assert_true(status ? strstr(refusal.message, cases[i / 2].name) != NULL : !info.resident);
    }
    tks_vocab_free(vocab);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_follow_the_cpu_through_steps_drafts_and_rollback),
        cmocka_unit_test(a_first_token_may_drop_its_space),
        cmocka_unit_test(large_vocabularies_overflow_the_walk_but_not_the_mask),
        cmocka_unit_test(rows_with_max_tokens_follow_the_cpu),
#ifndef RIG_WEBGPU
        cmocka_unit_test(tool_calls_keep_to_max_tokens_through_drafts_and_rollback),
#endif
        cmocka_unit_test(a_row_keeps_its_first_fault),
        cmocka_unit_test(a_text_too_deep_for_its_slot_is_a_status),
        cmocka_unit_test(a_sample_without_its_advance_is_a_status),
        cmocka_unit_test(grammars_share_automata_and_the_slow_kind_can_be_refused),
        cmocka_unit_test(a_feature_that_the_back_end_lacks_goes_to_the_cpu_or_is_named),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
