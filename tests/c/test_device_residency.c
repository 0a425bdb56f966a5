/* Which grammars are resident, and that those then run: tool calls in every format, and grammars
 * that read one text in many ways. */
#include "device_follower.h"

#include "base/bytes.h"
#include "base/error.h"
#include "shim.h"
#include <stdio.h>
#include <stdlib.h>
#include <toksieve/debug.h>
#include <toksieve/tools.h>

#define JSON(...) #__VA_ARGS__

typedef struct source {
    char text[1 << 15];
    size_t length;
} source;

TKS_PRINTF(2) static void append(source *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    s->length +=
        (size_t)vsnprintf(s->text + s->length, sizeof s->text - s->length, format, arguments);
    va_end(arguments);
    assert_true(s->length < sizeof s->text);
}

static tks_grammar *compile(const tks_vocab *vocab, tks_grammar_kind kind, const source *s) {
    tks_grammar *grammar;
    rig_ok(tks_grammar_compile(vocab, kind, s->text, s->length, NULL, &grammar, &error));
    return grammar;
}

/* ---- Tool calls ---- */

// clang-format off
static const char *const parameters[] = {
    JSON({"type": "object", "required": ["city", "days"], "properties": {"city": {"type": "string"},
          "days": {"type": "integer"}, "unit": {"enum": ["c", "cm", 1, 10, null]}, "c": {"type": "boolean"}}}),
    JSON({"type": "object", "required": ["at", "code"], "properties": {"code": {"type": "string", "pattern": "^[a-c ,]{2,5}$"},
          "at": {"type": "object", "required": ["x"], "properties": {"x": {"type": ["number", "string"], "maxLength": 4},
          "path": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}}}}}),
    JSON({"type": "object", "required": ["tags"], "properties": {"tags": {"type": "array", "minItems": 3,
          "uniqueItems": true, "items": {"type": "string", "minLength": 1}}}}),
    JSON({"type": "object", "minProperties": 2, "properties": {"a": {"type": "null"}},
          "additionalProperties": {"type": ["string", "integer"]}}),
    JSON({"type": "object", "required": ["any"], "properties": {"any": {"type": "object"}}, "additionalProperties": true}),
};

static const char *const settings[] = {
    JSON("tool_choice": "required"),
    JSON("reasoning": "auto", "any_order": false),
    JSON("reasoning": true, "max_reasoning_tokens": 5, "parallel_tool_calls": false, "closed": false),
};
// clang-format on

enum {
    TOOLS = sizeof parameters / sizeof *parameters,
    SETTINGS = sizeof settings / sizeof *settings
};

static void write_request(source *s, const char *format, const char *setting, size_t tools) {
    s->length = 0;
    append(s, "{\"format\": \"%s\", %s, \"tools\": [", format, setting);
    for (size_t i = 0; i < tools; i++)
        append(s, "%s{\"name\": \"%c%zu\", \"parameters\": %s}", i ? "," : "", (char)('a' + i % 26),
               i, parameters[i < TOOLS ? i : 0]);
    append(s, "]}");
}

static tks_text_list *example_replies(const source *request, uint64_t seed) {
    enum { TEXTS = 3 };
    tks_vocab *bytes = rig_vocab(258, TKS_LEADING_SPACE_KEEP);
    tks_grammar *grammar = compile(bytes, TKS_GRAMMAR_TOOLS, request);
    tks_text_list *texts;
    rig_ok(tks_grammar_examples(grammar, NULL, TEXTS, seed, 500, &texts, &error));
    tks_grammar_free(grammar);
    tks_vocab_free(bytes);
    return texts;
}

/* Follows examples of the request's replies, through a vocabulary that is cut from them. */
static size_t follow_replies(const source *request, const source *with_calls, size_t rounds) {
    tks_text_list *texts = example_replies(with_calls, rig_below(1000));
    tks_vocab *vocab =
        follower_vocab(texts->items, texts->count, 1500, 6 * rig_below(2),
                       rig_below(4) ? TKS_LEADING_SPACE_KEEP : TKS_LEADING_SPACE_DROP);
    follower f = follower_open(vocab, 1 << 20);
    uint32_t least;
    tks_grammar *grammar = compile(vocab, TKS_GRAMMAR_TOOLS, request);
    rig_ok(tks_grammar_min_tokens(grammar, &least, &error));
    f.shortens = 6;
    for (size_t i = 0; i < rounds; i++) {
        f.max_tokens = i % 2 ? least + rig_below(40) : 0;
        f.strays = rig_below(2) * 30;
        assert_true(follower_start(&f, grammar));
        follower_read(&f, grammar, texts->items[rig_below(texts->count)],
                      (tks_bytes){request->text, request->length});
    }
    size_t narrowed = f.narrowed;
    follower_close(&f);
    tks_grammar_free(grammar);
    tks_vocab_free(vocab);
    tks_examples_free(texts);
    return narrowed;
}

static void tool_calls_in_every_format_are_resident_and_follow_the_cpu(void **state) {
    (void)state;
    static source request, with_calls;
    size_t narrowed = 0;
    for (size_t i = 0; tks_tool_format_name(i); i++) {
        for (size_t setting = 0; setting < SETTINGS; setting++) {
            if (rig_below(setting ? 200 : 100) >= backend.effort && (i || setting))
                continue;
            const char *format = tks_tool_format_name(i);
            write_request(&request, format, settings[setting], TOOLS);
            tks_tools *tools = NULL;
            if (tks_tools_new(request.text, request.length, &tools, NULL)) /* it has no reasoning */
                write_request(&request, format, JSON("closed" : false), TOOLS);
            tks_tools_free(tools);
            with_calls = request;
            with_calls.length--;
            if (!strstr(request.text, "tool_choice"))
                append(&with_calls, ", %s", settings[0]);
            append(&with_calls, "}");
            narrowed += follow_replies(&request, &with_calls, setting ? 2 : 4);
        }
    }
    assert_true(narrowed >= backend.effort / 4);
}

static void many_tools_are_resident_too(void **state) {
    (void)state;
    static source request;
    static const char *const formats[] = {"hermes", "qwen_3_coder", "pythonic", "harmony"};
    for (size_t i = 0; i < rig_share(sizeof formats / sizeof *formats); i++) {
        write_request(&request, formats[i], settings[0], 128);
        follow_replies(&request, &request, 1);
    }
}

/* A walk that runs out of heap falls back on reading every token, in over 150,000 basic blocks.
 * Unique items and undeclared keys take the most heap, above all keys with no mark before them. */
static void walks_have_room_for_distinct_texts(void **state) {
    (void)state;
    static source request;
    static const char *const formats[] = {"minimax_m3", "cohere", "gemma_4", "pythonic"};
    if (strcmp(backend.name, "shim32") != 0 || !tks_shim_32_lanes.counts_steps)
        skip();
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        rig_seed(0); /* the bound is for one vocabulary */
        write_request(&request, formats[i], settings[0], TOOLS);
        tks_text_list *texts = example_replies(&request, 1);
        tks_vocab *vocab =
            follower_vocab(texts->items, texts->count, 1500, 0, TKS_LEADING_SPACE_KEEP);
        tks_grammar *grammar = compile(vocab, TKS_GRAMMAR_TOOLS, &request);
        uint32_t least;
        rig_ok(tks_grammar_min_tokens(grammar, &least, &error));
        follower f = follower_open(vocab, 1 << 20);
        for (size_t round = 0; round < 2 * texts->count; round++) {
            f.max_tokens = round % 2 ? least + 30 : 0;
            assert_true(follower_start(&f, grammar));
            follower_read(&f, grammar, texts->items[round / 2],
                          (tks_bytes){request.text, request.length});
        }
        assert_in_range(figures_percentile(f.steps, 100), 1, 100000);
        follower_close(&f);
        tks_grammar_free(grammar);
        tks_vocab_free(vocab);
        tks_examples_free(texts);
    }
}

/* Each text ends in a repeat, and its vocabulary has tokens that span two items or keys. JSON would
 * escape the newlines and the quotes. */
static void a_token_cannot_repeat_the_text_that_it_ends(void **state) {
    (void)state;
    static source s;
    // clang-format off
#define UNIQUE(...) "{\"uniqueItems\": true, \"items\": {\"type\": \"string\", " #__VA_ARGS__ "}}"
    static const struct {
        const char *style, *value, *text;
    } cases[] = {
        {"gemma", UNIQUE("maxLength": 3), "{k:[<|\"|>ab\n<|\"|>,<|\"|>ab\n<|\"|>]}"},
        {"gemma", UNIQUE("maxLength": 4), "{k:[<|\"|>ab\n<|\"|>,<|\"|>ab\n<|\"|>]}"},
        {"gemma", JSON({"minProperties": 4}), "{k:{ab:1,c:2, c:3,ab:4}}"},
        {"pythonic", UNIQUE("minLength": 1), "(k=['a\"b','c','a\"b','c'])"},
        {"pythonic", UNIQUE("pattern": "^[a-c]$"), "(k=['a','b', 'c','c'])"},
        {"json", UNIQUE("pattern": "^[a-z]{1,2}$"), "{\"k\":[\"ab\",\"c\", \"c\",\"ab\"]}"},
        {"json", JSON({"minProperties": 3}), "{\"k\":{\"a\":1,\"b\":2,\"b\":3}}"},
    };
    // clang-format on
    for (size_t turn = 0; turn < 2 * sizeof cases / sizeof *cases; turn++) {
        size_t i = turn / 2;
        tks_bytes text = tks_bytes_of(cases[i].text);
        tks_vocab *vocab = follower_vocab(
            &text, 1, 700, 0, turn % 2 ? TKS_LEADING_SPACE_DROP : TKS_LEADING_SPACE_KEEP);
        follower f = follower_open(vocab, 0);
        s.length = 0;
        append(&s,
               "{\"format\": {\"type\": \"json_schema\", \"style\": \"%s\", \"json_schema\": "
               "{\"required\": [\"k\"], \"properties\": {\"k\": %s}}}}",
               cases[i].style, cases[i].value);
        tks_grammar *grammar = compile(vocab, TKS_GRAMMAR_STRUCTURAL_TAG, &s);
        uint32_t least;
        rig_ok(tks_grammar_min_tokens(grammar, &least, &error));
        for (uint32_t round = 0; round < 30; round++) {
            f.max_tokens = round < 20 ? least + round : 0;
            f.shortens = round % 3;
            assert_true(follower_start(&f, grammar));
            follower_read(&f, grammar, text, (tks_bytes){s.text, s.length});
        }
        tks_grammar_free(grammar);
        follower_close(&f);
        tks_vocab_free(vocab);
    }
}

/* ---- Many ways to read one text ---- */

static void write_conditions(source *s, size_t count) {
    append(s, "{\"type\": \"object\", \"allOf\": [");
    for (size_t i = 0; i < count; i++)
        append(s,
               "%s{\"if\": {\"properties\": {\"a%zu\": {\"const\": 1}}, \"required\": [\"a%zu\"]}, "
               "\"then\": {\"required\": [\"b%zu\"]}}",
               i ? "," : "", i, i, i);
    append(s, "]}");
}

static void write_union(source *s, size_t count) {
    append(s, "{\"anyOf\": [");
    for (size_t i = 0; i < count; i++)
        append(s,
               "%s{\"type\": \"object\", \"required\": [\"b%zu\"], \"properties\": {\"a0\": "
               "{\"type\": "
               "\"string\", \"pattern\": \"^.*%zu$\"}}}",
               i ? "," : "", i, i);
    append(s, "]}");
}

/* Each alternative has a union of its own inside. */
static void write_nested_unions(source *s, size_t count) {
    append(s, "{\"anyOf\": [");
    for (size_t i = 0; i < count; i++) {
        append(s,
               "%s{\"type\": \"object\", \"required\": [\"b%zu\"], \"properties\": {\"a0\": "
               "{\"anyOf\": [",
               i ? "," : "", i);
        for (size_t j = 0; j < count; j++)
            append(s, "%s{\"type\": \"object\", \"required\": [\"%zu.%zu\"]}", j ? "," : "", i, j);
        append(s, "]}}}");
    }
    append(s, "]}");
}

static void write_hits(source *s, size_t count) {
    append(s, "{\"type\": \"array\", \"contains\": {\"const\": 1}, \"minContains\": %zu}", count);
}

/* Any `a` may be the one that the count starts at. */
static void write_overlapping_counts(source *s, size_t count) {
    append(s,
           "{\"format\": {\"type\": \"sequence\", \"elements\": [{\"type\": \"any_text\"}, "
           "{\"type\": \"const_string\", \"value\": \"a\"}, "
           "{\"type\": \"any_text\", \"max_tokens\": %zu}, {\"type\": \"token\", \"token\": 0}]}}",
           count);
}

#define TIMES_8(text) text text text text text text text text

/* The largest of each family that is resident must run, on a text that keeps all its ways open. */
static void what_is_resident_runs_however_ambiguous(void **state) {
    (void)state;
    static const struct {
        void (*write)(source *s, size_t count);
        tks_grammar_kind kind;
        size_t resident, hosted; /* counts that must be so */
        const char *text;
    } families[] = {
        {write_conditions, TKS_GRAMMAR_JSON_SCHEMA, 5, 7,
         JSON({"x" : {"y" : 1}, "z" : "", "w" : [ 1, "a" ]})},
        {write_union, TKS_GRAMMAR_JSON_SCHEMA, 40, 120,
         JSON({"a0" : "some words 12", "x" : {"y" : 1}})},
        {write_nested_unions, TKS_GRAMMAR_JSON_SCHEMA, 5, 12,
         JSON({"a0" : {"x" : "", "y" : {"z" : 1}}})},
        {write_hits, TKS_GRAMMAR_JSON_SCHEMA, 30, 300, "[" TIMES_8(TIMES_8("1,1,"))},
        {write_overlapping_counts, TKS_GRAMMAR_STRUCTURAL_TAG, 30, 300,
         TIMES_8(TIMES_8("aaaaaaaaaaaaaaaa"))},
    };
    static source s;
    for (size_t i = 0; i < rig_share(sizeof families / sizeof *families); i++) {
        tks_bytes text = tks_bytes_of(families[i].text);
        tks_vocab *vocab = follower_vocab(&text, 1, 320, 0, TKS_LEADING_SPACE_KEEP);
        follower f = follower_open(vocab, 0);
        size_t low = families[i].resident - 1, high = families[i].hosted + 1;
        while (low + 1 < high) {
            size_t middle = (low + high) / 2;
            s.length = 0;
            families[i].write(&s, middle);
            tks_grammar *grammar = compile(vocab, families[i].kind, &s);
            *(follower_start(&f, grammar) ? &low : &high) = middle;
            tks_grammar_free(grammar);
        }
        assert_in_range(low, families[i].resident, families[i].hosted - 1);
        for (size_t count = low; count <= high; count++) {
            s.length = 0;
            families[i].write(&s, count);
            tks_grammar *grammar = compile(vocab, families[i].kind, &s);
            assert_int_equal(follower_start(&f, grammar), count == low);
            follower_read(&f, grammar, text, (tks_bytes){s.text, s.length});
            tks_grammar_free(grammar);
        }
        follower_close(&f);
        tks_vocab_free(vocab);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tool_calls_in_every_format_are_resident_and_follow_the_cpu),
        cmocka_unit_test(many_tools_are_resident_too),
        cmocka_unit_test(walks_have_room_for_distinct_texts),
        cmocka_unit_test(a_token_cannot_repeat_the_text_that_it_ends),
        cmocka_unit_test(what_is_resident_runs_however_ambiguous),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
