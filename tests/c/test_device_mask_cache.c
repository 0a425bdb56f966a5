/* The mask cache: blocks that fight over its entries, grammars that share them, and the work of
 * `advance` with and without its help. */
#include "device_follower.h"

#include "base/bits.h"
#include "base/bytes.h"
#include "gpu/kernel_batch.h"
#include "shim.h"
#include "vocab/tokens.h"
#include <stdio.h>
#include <stdlib.h>

#define JSON(...) #__VA_ARGS__
#define COUNT(array) (sizeof(array) / sizeof *(array))

static tks_grammar *compile(const tks_vocab *vocab, tks_grammar_kind kind, const char *source,
                            const tks_grammar_options *options) {
    tks_grammar *grammar;
    rig_ok(tks_grammar_compile(vocab, kind, source, strlen(source), options, &grammar, &error));
    return grammar;
}

/* ---- Stress ---- */

typedef struct crowd {
    rig rig;
    size_t rows, width, words;
    tks_grammar *grammars[3];
    tks_matcher **matchers;
    uint32_t *masks, *expected, *device_masks; /* for all rows */
    int32_t *tokens, *device_tokens;
    tks_row_record *records;
    size_t hits, misses;
} crowd;

/* Checks each row's mask, and chooses its next token. */
static void check_crowd(crowd *c) {
    size_t bytes = c->words * sizeof *c->masks;
    rig_ok(tks_device_fill(c->rig.batch, c->rows, NULL, c->device_masks, c->words, NULL, &error));
    rig_read(c->masks, c->device_masks, c->rows * bytes);
    rig_read(c->records, c->rig.batch->memory.rows, c->rows * sizeof *c->records);
    for (size_t row = 0; row < c->rows; row++) {
        uint32_t *mask = c->masks + row * c->words, *expected = c->expected + row * c->words;
        bool changed = memcmp(mask, expected, bytes) != 0;
        c->hits += changed && !c->records[row].took_walk;
        c->misses += c->records[row].took_walk != 0;
        rig_ok(tks_matcher_fill(c->matchers[row], expected, c->words, NULL, &error));
        assert_memory_equal(mask, expected, bytes);
        uint32_t token = rig_below(c->width);
        while (!token || !tks_bit_test(mask, token))
            token = (token + 1) % (uint32_t)c->width;
        c->tokens[row] = (int32_t)token;
    }
}

/* Few states, whose masks differ all over, in fewer entries. None of the texts need end. */
static void stress(const tks_vocab *vocab, size_t entries, size_t rows, size_t steps) {
    crowd c = {.rows = rows, .width = tks_vocab_width(vocab)};
    c.words = tks_mask_words(c.width);
    c.grammars[0] = compile(vocab, TKS_GRAMMAR_REGEX, "([ -`b-~][ -ac-~][ -df-~])*", NULL);
    c.grammars[1] = compile(vocab, TKS_GRAMMAR_REGEX, "([ !#-~][ -+.-~])*", NULL);
    c.grammars[2] =
        compile(vocab, TKS_GRAMMAR_JSON_SCHEMA,
                JSON({"type" : "array", "minItems" : 100000, "items" : {"type" : "string"}}), NULL);
    size_t stride = (c.width + TKS_GROUP - 1) / TKS_GROUP * TKS_GROUP / 8;
    tks_device_batch_options options = rig_options(rows, 0);
    options.mask_cache_bytes = entries * (sizeof(tks_cache_head) + stride);
    options.max_rollback = options.max_edits = 0;
    c.rig = rig_open(vocab, options, steps + 2);
    assert_int_equal(c.rig.batch->memory.cache_entries, entries);
    c.matchers = calloc(rows, sizeof(tks_matcher *));
    c.masks = calloc(rows * c.words, sizeof *c.masks);
    c.expected = calloc(rows * c.words, sizeof *c.masks);
    c.tokens = calloc(rows, sizeof *c.tokens);
    c.records = calloc(rows, sizeof *c.records);
    c.device_masks = rig_new(NULL, rows * c.words * sizeof *c.masks);
    c.device_tokens = rig_new(NULL, rows * sizeof *c.tokens);
    for (size_t i = 0; i < rows; i++) {
        tks_device_row row = rig_row(c.grammars[i % 8 ? i % 2 : 2], NULL);
        rig_ok(tks_matcher_new(row.grammar, NULL, &c.matchers[i], &error));
        rig_ok(tks_device_set_row(c.rig.batch, i, &row, NULL, &error));
    }
    for (size_t step = 0; step < steps; step++) {
        check_crowd(&c);
        for (size_t row = 0; row < rows; row++)
            rig_ok(tks_matcher_accept(c.matchers[row], c.tokens[row], &error));
        rig_write(c.device_tokens, c.tokens, rows * sizeof *c.tokens);
        rig_ok(tks_device_accept(c.rig.batch, rows, c.device_tokens, NULL, &error));
    }
    assert_true(c.hits > 0 && c.misses > rows);
    for (size_t row = 0; row < rows; row++)
        tks_matcher_free(c.matchers[row]);
    for (size_t i = 0; i < COUNT(c.grammars); i++)
        tks_grammar_free(c.grammars[i]);
    rig_close(&c.rig);
    rig_free(c.device_masks);
    rig_free(c.device_tokens);
    free((void *)c.matchers);
    free(c.masks);
    free(c.expected);
    free(c.tokens);
    free(c.records);
}

/* A GPU gets more rows than it can run at once, so that some blocks read while others write. */
static void blocks_that_evict_each_others_masks_never_see_a_wrong_one(void **state) {
    (void)state;
    tks_vocab *vocab = rig_vocab(backend.is_shim ? 2500 : 50257, TKS_LEADING_SPACE_KEEP);
    tks_shim_overlap_blocks(4);
    for (size_t entries = 1; entries <= 4; entries *= 2)
        stress(vocab, entries, backend.is_shim ? 32 : 600, 4 + rig_share(100));
    tks_shim_overlap_blocks(1);
    tks_vocab_free(vocab);
}

/* ---- Sharing ---- */

/* Split as the usual tokenizers split text: a word has at most one mark before it, and runs of
 * marks, digits and whitespace stand apart. The `extra` token may break that rule. */
static tks_vocab *split_vocab(const char *extra) {
    enum { TOKENS = 6000, PIECE_BYTES = 104, LONGEST_RUN = 100 };
    static const char *const fixed[] = {"\":",
                                        "\":\"",
                                        "\",",
                                        "\",\"",
                                        "{\"",
                                        "\"}",
                                        "[\"",
                                        "\"]",
                                        " \"",
                                        "},",
                                        "],",
                                        ",\"",
                                        "\":{\"",
                                        "\":[",
                                        "},{\"",
                                        "\"}}",
                                        "\",\"\":",
                                        ",\"_",
                                        "\":[{\"",
                                        "\"}]",
                                        "]}",
                                        "true",
                                        " true",
                                        "null",
                                        "id",
                                        "name",
                                        "type",
                                        "items",
                                        "price",
                                        "title",
                                        "tags",
                                        "status",
                                        "open",
                                        "address",
                                        "city",
                                        "street",
                                        "internationalization",
                                        "\",\"\":\"\"}",
                                        "\",\"\":\"\","};
    static const char *const syllables[] = {"a",  "e",  "i",  "o",  "t",  "s",  "n",  "r",
                                            "th", "me", "pr", "ad", "ci", "na", "st", "ty"};
    static char text[TOKENS][PIECE_BYTES];
    static tks_bytes pieces[TOKENS];
    for (size_t id = 0; id < TOKENS; id++) {
        char *piece = memset(text[id], 0, PIECE_BYTES);
        size_t at = id - 257;
        if (id < 257) {
            piece[0] = (char)(id - 1);
        } else if (at < COUNT(fixed)) {
            snprintf(piece, PIECE_BYTES, "%s", fixed[at]);
        } else if ((at -= COUNT(fixed)) < 1000) {
            snprintf(piece, PIECE_BYTES, "%zu", at);
        } else if ((at -= 1000) < LONGEST_RUN) {
            memset(piece, ' ', at + 1);
        } else if (id % 4 == 0) {
            for (uint32_t i = 2 + rig_below(3); i--;)
                piece[i] = "\"\",,:{}[]\n.-_ "[rig_below(i ? 13 : 14)];
            if (strstr(piece, ",\"") || strstr(piece, "{\"") || strstr(piece, "\n\""))
                piece[0] = piece[1] = piece[2] = '.';
        } else {
            size_t length = (size_t)snprintf(piece, PIECE_BYTES, "%.*s", (int)rig_below(2),
                                             rig_below(20) ? " " : "\"");
            for (uint32_t left = 1 + rig_below(4); left; left--)
                length += (size_t)snprintf(piece + length, PIECE_BYTES - length, "%s",
                                           syllables[rig_below(COUNT(syllables))]);
        }
        pieces[id] = (tks_bytes){piece, id < 257 ? 1 : strlen(piece)};
    }
    pieces[TOKENS - 1] = tks_bytes_of(extra);
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = (const int32_t[]){0};
    options.eos_count = 1;
    tks_vocab *vocab;
    rig_ok(tks_vocab_new(pieces, TOKENS, &options, &vocab, &error));
    return vocab;
}

/* A random schema from few parts, so that many are alike in all but one of them. */
static char *write_schema(char *out, uint32_t depth) {
    static const char *const scalars[] = {JSON({"type" : "string"}),
                                          JSON({"type" : "string", "maxLength" : 2}),
                                          JSON({"type" : "string", "minLength" : 1}),
                                          JSON({"type" : "integer"}),
                                          JSON({"type" : "number"}),
                                          JSON({"type" : "boolean"}),
                                          JSON({"enum" : [ "", "a" ]}),
                                          JSON({"enum" : [ "", "-" ]}),
                                          "{}",
                                          JSON({"type" : "null"})};
    static const char *const keys[] = {"a", "name", "t", "_", ""};
    static const char *const arrays[] = {"", "", JSON("minItems" : 2, ), JSON("maxItems" : 2, ),
                                         JSON("uniqueItems"
                                              : false, "prefixItems"
                                              : [ {"const" : ""} ], )};
    static const char *const objects[] = {"",
                                          "",
                                          JSON("additionalProperties"
                                               : false, ),
                                          JSON("additionalProperties"
                                               : false, ),
                                          JSON("additionalProperties"
                                               : {"type" : "null"}, ),
                                          JSON("maxProperties" : 3, ),
                                          JSON("minProperties" : 2, )};
    uint32_t kind = depth ? rig_below(depth == 3 ? 3 : 6) : 5;
    if (kind > 2)
        return out + sprintf(out, "%s", scalars[rig_below(1 + rig_below(COUNT(scalars)))]);
    if (kind == 2) {
        out +=
            sprintf(out, "{\"type\": \"array\", %s \"items\": ", arrays[rig_below(COUNT(arrays))]);
        out = write_schema(out, depth - 1);
        return out + sprintf(out, "}");
    }
    uint32_t first = rig_below(1 + rig_below(COUNT(keys) - 1));
    out += sprintf(out, "{\"type\": \"object\", %s", objects[rig_below(COUNT(objects))]);
    if (rig_below(3))
        out += sprintf(out, "\"required\": [\"%s\"], ", keys[first + rig_below(2)]);
    out = write_schema(out + sprintf(out, "\"properties\": {\"%s\": ", keys[first]), depth - 1);
    out = write_schema(out + sprintf(out, ", \"%s\": ", keys[first + 1]), depth - 1);
    return out + sprintf(out, "}}");
}

/* A text of the grammar, in which short values and declared keys are likely. */
static tks_bytes write_text(const tks_grammar *grammar, char *text, size_t room) {
    static const char *const parts[] = {"\"", "\"", "\"",   ",", ",", ",", ":", "{",    "[",   "]",
                                        "}",  "a",  "name", "t", "_", "1", "-", "true", "null"};
    tks_matcher *matcher;
    size_t length = 0;
    rig_ok(tks_matcher_new(grammar, NULL, &matcher, &error));
    for (size_t tries = 0; tries < 600 && length + 8 < room; tries++) {
        const char *part = parts[rig_below(COUNT(parts))];
        size_t taken = 0;
        while (part[taken] && !tks_matcher_accept(matcher, part[taken] + 1, NULL))
            text[length++] = part[taken++];
    }
    tks_matcher_free(matcher);
    return (tks_bytes){text, length};
}

#define NESTED(schema) "{\"items\": {\"items\": " schema "}}"

static void grammars_share_only_the_masks_that_no_token_tells_apart(void **state) {
    (void)state;
    static const char *const extras[] = {"word", "\",\"na", "\",\"\\u0061\":[", "[[[[[[\"\""};
    for (size_t i = 0; i < rig_share(COUNT(extras)); i++) {
        tks_vocab *vocab = split_vocab(extras[i]);
        follower f = follower_open(vocab, 16 << 20);
        f.shortens = 2;
        for (size_t round = 0; round < rig_share(i ? 200 : 600); round++) {
            char source[4096], text[48];
            tks_grammar_options options;
            tks_grammar_options_init(&options, sizeof options);
            options.key_order = rig_below(3) ? TKS_KEY_ORDER_SCHEMA : TKS_KEY_ORDER_ANY;
            options.max_whitespace = rig_below(6) ? 64 : 0;
            if (round < 8) /* these differ only as deep as a token reaches */
                sprintf(source, NESTED(NESTED(NESTED("{\"type\": \"%s\"}"))),
                        round % 2 ? "string" : "null");
            else
                write_schema(source, 3);
            tks_grammar *grammar = compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, source, &options);
            assert_true(follower_start(&f, grammar));
            follower_read(&f, grammar, write_text(grammar, text, sizeof text),
                          tks_bytes_of(source));
            tks_grammar_free(grammar);
        }
        follower_close(&f);
        tks_vocab_free(vocab);
    }
}

/* Signatures are found by recursion, a level for each bracket, and a call has a small stack. */
static void a_token_of_many_brackets_takes_no_deep_search_for_signatures(void **state) {
    (void)state;
    static char brackets[TKS_MAX_PIECE_BYTES + 1];
    tks_vocab *vocab = split_vocab(memset(brackets, '}', TKS_MAX_PIECE_BYTES));
    tks_grammar *grammar = compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, "{}", NULL);
    follower f = follower_open(vocab, 1 << 20);
    assert_true(follower_start(&f, grammar));
    assert_in_range(((const tks_kernel_batch *)f.rig.batch)->signatures.last, 0, 1000);
    follower_read(&f, grammar, tks_bytes_of(JSON({"a" : [ {"a" : 1}, "" ]})), tks_bytes_of("{}"));
    follower_close(&f);
    tks_grammar_free(grammar);
    tks_vocab_free(vocab);
}

/* ---- Work ---- */

#define SPACES "                                                            "

// clang-format off
static const struct {
    const char *schema, *text;
} documents[] = {
    {JSON({"type": "object", "required": ["id", "name", "price", "tags"], "additionalProperties": false, "properties": {
           "id": {"type": "integer"}, "name": {"type": "string"}, "title": {"type": "string"}, "price": {"type": "number"},
           "tags": {"type": "array", "items": {"type": "string"}}}}),
     JSON({"id": 1207, "name": "the name", "title": "a street in the city", "price": 12.5, "tags": ["open", "type"]})},
    {JSON({"type": "object", "required": ["type", "status", "address"], "properties": {"type": {"type": "string"},
           "status": {"enum": ["open", "internationalization"]}, "address": {"type": "object", "required": ["street", "city"],
           "properties": {"street": {"type": "string"}, "city": {"type": "string"}}}, "open": {"type": "boolean"}}}),
     JSON({"type":"title","status":"internationalization","address":{"street":"one street","city":"a city"},"open":true})},
    {JSON({"type": "object", "required": ["title", "items"], "additionalProperties": false, "properties": {"title": {"type": "string"},
           "id": {"type": "integer"}, "items": {"type": "array", "items": {"type": "object", "required": ["name", "price"],
           "additionalProperties": false, "properties": {"name": {"type": "string"}, "price": {"type": "number"}}}}}}),
     JSON({"title": "prices", "id": 31, "items": [{"name": "a", "price": 1}, {"name": "the type", "price": 250}]})},
    {JSON({"type": "object", "required": ["city", "name", "street", "open"], "properties": {"city": {"type": "string"},
           "name": {"type": "string"}, "street": {"type": "string"}, "open": {"type": "boolean"}}}),
     "{\"city\":\"name\",\"name\":\"city\",\"street\":" SPACES "\"internationalization\",\"open\":true}"},
};
// clang-format on

static void check_budget(const char *what, uint32_t figure, uint32_t budget) {
    if (getenv("TKS_PRINT_WORK"))
        printf("%s: %u of %u\n", what, figure, budget);
    if (figure > budget)
        fail_msg("%s is %u, over the budget of %u", what, figure, budget);
}

/* In basic blocks on the longest path. The budgets leave a quarter for compilers to differ by. */
static void advance_keeps_to_its_budgets_on_new_schemas_and_known_ones(void **state) {
    (void)state;
    if (strcmp(backend.name, "shim32") != 0 || !tks_shim_32_lanes.counts_steps)
        skip();
    static const struct {
        uint32_t misses, mean, most;
    } budgets[] = {{53, 710, 2000}, {0, 390, 950}};
    tks_vocab *vocab = split_vocab("word");
    follower f = follower_open(vocab, 64 << 20);
    tks_grammar *grammars[COUNT(documents)];
    for (size_t i = 0; i < COUNT(documents); i++)
        grammars[i] = compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, documents[i].schema, NULL);
    for (size_t pass = 0; pass < COUNT(budgets); pass++) {
        f.steps.count = f.walks = 0;
        for (size_t i = 0; i < COUNT(documents); i++) {
            assert_true(follower_start(&f, grammars[i]));
            follower_read(&f, grammars[i], tks_bytes_of(documents[i].text),
                          tks_bytes_of(documents[i].schema));
        }
        check_budget("the percentage of misses", follower_misses(&f), budgets[pass].misses);
        check_budget("the mean work", figures_mean(f.steps), budgets[pass].mean);
        check_budget("the most work", figures_percentile(f.steps, 100), budgets[pass].most);
    }
    for (size_t i = 0; i < COUNT(documents); i++)
        tks_grammar_free(grammars[i]);
    follower_close(&f);
    tks_vocab_free(vocab);
}

/* The most work for any token of the text but the first `skipped`. */
static uint32_t most_work(const char *schema, const char *text, size_t skipped) {
    tks_vocab *vocab = split_vocab("word");
    tks_grammar *grammar = compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, schema, NULL);
    follower f = follower_open(vocab, 1 << 20);
    assert_true(follower_start(&f, grammar));
    follower_read(&f, grammar, tks_bytes_of(text), tks_bytes_of(schema));
    assert_true(f.steps.count > skipped);
    uint32_t most =
        figures_percentile((figures){f.steps.items + skipped, f.steps.count - skipped}, 100);
    follower_close(&f);
    tks_grammar_free(grammar);
    tks_vocab_free(vocab);
    return most;
}

static void long_tokens_wide_unions_and_distinct_items_are_no_cliffs(void **state) {
    (void)state;
    if (strcmp(backend.name, "shim32") != 0 || !tks_shim_32_lanes.counts_steps)
        skip();
    const char *string = JSON({"type" : "string"});
    check_budget("a token of 60 bytes", most_work(string, "\"1" SPACES, 2),
                 2 * most_work(string, "\"12", 2));
    char schema[4096] = "{\"anyOf\": [", *end = strchr(schema, 0);
    for (int i = 0; i < 60; i++)
        end += sprintf(end, "{\"type\": \"object\", \"required\": [\"key%d\"]}%s", i,
                       i < 59 ? "," : "]}");
    check_budget("a union of 60 objects", most_work(schema, JSON({"key17" : 1}), 0), 62000);
    check_budget(
        "distinct strings",
        most_work(JSON({"type" : "array", "uniqueItems" : true, "items" : {"type" : "string"}}),
                  JSON([ "name", "name street", "city", "a", "type", "the type", "open" ]), 0),
        4600);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_that_evict_each_others_masks_never_see_a_wrong_one),
        cmocka_unit_test(grammars_share_only_the_masks_that_no_token_tells_apart),
        cmocka_unit_test(a_token_of_many_brackets_takes_no_deep_search_for_signatures),
        cmocka_unit_test(advance_keeps_to_its_budgets_on_new_schemas_and_known_ones),
        cmocka_unit_test(long_tokens_wide_unions_and_distinct_items_are_no_cliffs),
    };
    return rig_run(tests, COUNT(tests));
}
