/* Fails each allocation in turn, from loading to a batch's steps. Each must give an error or be
 * done without, and leave what is shared usable. Under ASan, nothing may leak. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "allocations.h"
#include "base/bytes.h"
#include "decode_support.h"
#include "exercise.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    tks_grammar_kind kind;
    const char *source;
} grammars[] = {
    {TKS_GRAMMAR_JSON_SCHEMA,
     "{\"type\":\"array\",\"minItems\":9,\"items\":{\"oneOf\":[{\"$ref\":\"#\",\"maxItems\":0},"
     "{\"type\":\"string\",\"format\":\"email\"},{\"type\":\"integer\",\"maximum\":9},"
     "{\"type\":\"object\",\"minProperties\":2,\"properties\":{\"a\":{\"pattern\":\"b+\"}}}]}}"},
    {TKS_GRAMMAR_REGEX, "([a-z]+ ){3,}\\d"},
    {TKS_GRAMMAR_REGEX, ".{0,3000}a.{0,3000}"},
    {TKS_GRAMMAR_JSON_SCHEMA, "{\"type\":\"string\",\"pattern\":\"^.{9,300}a.{9,300}$\"}"},
    {TKS_GRAMMAR_JSON_SCHEMA,
     "{\"type\":\"array\",\"uniqueItems\":true,\"minItems\":3,\"contains\":{\"type\":\"array\"},"
     "\"items\":{\"maxItems\":1,\"additionalProperties\":false}}"},
    {TKS_GRAMMAR_CHOICE, "[\"ab\",\"c\"]"},
    {TKS_GRAMMAR_GBNF, "root ::= (\"[\" root \"]\" | [a-z]+ \",\")+"},
    {TKS_GRAMMAR_LARK,
     "start: (/a\\b/ | \",\")* \".\" end\nend[lazy, max_tokens=3]: /b+!/\nunused: end"},
    {TKS_GRAMMAR_LARK, "start: p::0\np::_: \"a\" p::incr([0:5]) | \"b\" p::incr([5:10])\n"
                       "| \"\" %if bit_set(0)"},
    {TKS_GRAMMAR_LARK, "start: (WORD | \"(\" start \")\")+\nWORD: /[a-z]+/\n%ignore \" \""},
    {TKS_GRAMMAR_STRUCTURAL_TAG,
     "{\"format\":{\"style\":\"qwen_xml\",\"excludes\":[\"!\"],\"json_schema\":"
     "{\"properties\":{\"a\":{\"maxLength\":3},\"b\":{\"enum\":[\"x\",1]}}}}}"},
    {TKS_GRAMMAR_STRUCTURAL_TAG,
     "{\"type\":\"structural_tag\",\"format\":{\"type\":\"tag\",\"begin\":\"<c>\",\"end\":\"!\","
     "\"content\":{\"type\":\"json_schema\",\"json_schema\":{\"type\":\"array\"}}}}"}};

static void fail_allocation(size_t nth) {
    allocations = 0;
    failing = nth;
}

/* Says whether one failed. */
static bool stop_failing_allocations(void) {
    return allocations >= atomic_exchange(&failing, 0);
}

static tks_status use_grammar(const tks_vocab *vocab, size_t index, tks_error *error) {
    tks_grammar *grammar;
    const char *source = grammars[index].source;
    tks_status status = tks_grammar_compile(vocab, grammars[index].kind, source, strlen(source),
                                            NULL, &grammar, error);
    for (uint64_t seed = 0; seed < 2 && !status; seed++)
        status = exercise_matcher(grammar, seed, 16, error);
    tks_grammar_free(grammar);
    return status;
}

#define U32(byte) byte "\0\0\0"
#define U64(byte) byte "\0\0\0\0\0\0\0"
#define BYTES(text)                                                                                \
    { text, sizeof(text) - 1 }

static const tks_bytes tokenizers[] = {
    BYTES("{\"added_tokens\":[{\"id\":0,\"content\":\"<e>\",\"special\":true}],"
          "\"decoder\":{\"type\":\"ByteLevel\"},"
          "\"model\":{\"type\":\"BPE\",\"vocab\":{\"<e>\":0,\"a\":1}}}"),
    BYTES("PGU+ 0\nYQ== 1\n"),
    BYTES("{\"config\":{\"default_vocab_size\":2,\"default_num_special_tokens\":1},"
          "\"special_tokens\":[],\"vocab\":[{\"rank\":0,\"token_bytes\":\"YQ==\"}]}"),
    BYTES("\n\7\n\3<e>\x18\3\n\3\n\1a\x1A\0"), /* SentencePiece */
    // clang-format off
    BYTES("GGUF" U32("\3") U64("\0") U64("\2")
          U64("\x14") "tokenizer.ggml.model" U32("\x08") U64("\4") "gpt2"
          U64("\x15") "tokenizer.ggml.tokens" U32("\x09") U32("\x08") U64("\2")
          U64("\3") "<e>" U64("\1") "a")};
// clang-format on

/* From a folder if there is a path, else from the file's bytes, or from pieces if it has none. */
static tks_status load(const char *path, tks_bytes file, tks_vocab **vocab) {
    static const tks_bytes pieces[] = {BYTES("<e>"), BYTES("a")};
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = (const int32_t[]){0};
    options.eos_count = !path;
    return path          ? tks_vocab_from_file(path, &options, vocab, NULL)
           : file.length ? tks_vocab_from_memory(file.data, file.length, &options, vocab, NULL)
                         : tks_vocab_new(pieces, 2, &options, vocab, NULL);
}

static void check_loading(const char *path, tks_bytes file) {
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        tks_vocab *vocab = NULL;
        fail_allocation(nth);
        tks_status status = load(path, file, &vocab);
        failed = stop_failing_allocations();
        assert_int_equal(status, failed ? TKS_ERROR_MEMORY : TKS_OK);
        assert_true(failed ? !vocab : nth > 5 && tks_bytes_is(tks_vocab_piece(vocab, 1), "a"));
        tks_vocab_free(vocab);
    }
}

static void write_file(const char *path, tks_bytes bytes) {
    FILE *file = fopen(path, "wb");
    assert_true(file && fwrite(bytes.data, 1, bytes.length, file) == bytes.length && !fclose(file));
}

static void test_loading(void **state) {
    (void)state;
    char folder[] = "/tmp/toksieve-test-XXXXXX";
    char tokenizer[64], config[64];
    assert_non_null(mkdtemp(folder));
    (void)snprintf(tokenizer, sizeof tokenizer, "%s/tokenizer.json", folder);
    (void)snprintf(config, sizeof config, "%s/tokenizer_config.json", folder);
    write_file(config, TKS_LITERAL("{\"eos_token_id\":[0]}"));
    check_loading(NULL, (tks_bytes){0});
    for (size_t i = 0; i < sizeof tokenizers / sizeof *tokenizers; i++) {
        write_file(tokenizer, tokenizers[i]);
        check_loading(NULL, tokenizers[i]);
        check_loading(folder, tokenizers[i]);
    }
    assert_false(unlink(tokenizer) || unlink(config) || rmdir(folder));
}

static void test_loading_a_sampler(void **state) {
    (void)state;
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.presence_penalty = options.mirostat_tau = 1;
    tks_sampler *sampler;
    char saved[512];
    assert_false(tks_sampler_new(&options, &sampler, NULL) || tks_sampler_accept(sampler, 7, NULL));
    size_t length = tks_sampler_save(sampler, saved, sizeof saved);
    tks_sampler_free(sampler);
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        sampler = NULL;
        fail_allocation(nth);
        tks_status status = tks_sampler_load(saved, length, NULL, NULL, &sampler, NULL);
        failed = stop_failing_allocations();
        assert_int_equal(status, failed ? TKS_ERROR_MEMORY : TKS_OK);
        assert_true(failed ? !sampler : nth > 4 && tks_sampler_accepted(sampler) == 1);
        tks_sampler_free(sampler);
    }
}

static tks_status sample_and_measure(int32_t *token, tks_removal *removal) {
    const tks_row row = {(const float[]){9, 1, 8, 7}, TKS_DTYPE_F32, 4, &(uint32_t){7}, 1};
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.temperature = 0;
    options.presence_penalty = options.dry_multiplier = 1;
    options.banned_ids = &(int32_t){0};
    options.banned_count = 1;
    tks_sampler *sampler = NULL;
    tks_status status = tks_sampler_new(&options, &sampler, NULL);
    if (!status)
        status = tks_sampler_set_prompt(sampler, (const int32_t[]){1, 1, 1}, 3, NULL);
    if (!status)
        status = tks_sampler_sample(sampler, &row, 0, token, NULL);
    tks_sampler_free(sampler);
    return status ? status : tks_measure_removal(&row, removal, NULL);
}

static void test_sampling(void **state) {
    (void)state;
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        int32_t token = -1;
        tks_removal removal = {0};
        fail_allocation(nth);
        tks_status status = sample_and_measure(&token, &removal);
        failed = stop_failing_allocations();
        assert_int_equal(status, failed ? TKS_ERROR_MEMORY : TKS_OK);
        assert_true(failed || (nth > 6 && token == 2 && removal.token == 3));
    }
}

static void test_compiling_and_matching(void **state) {
    (void)state;
    for (size_t index = 0; index < sizeof grammars / sizeof *grammars; index++) {
        bool failed = true;
        for (size_t nth = 1; failed; nth++) {
            tks_vocab *vocab;
            tks_error error;
            assert_int_equal(exercise_vocab(1 << 20, &vocab, NULL), TKS_OK);
            fail_allocation(nth);
            tks_status status = use_grammar(vocab, index, &error);
            failed = stop_failing_allocations();
            if (status && !(failed && status == TKS_ERROR_MEMORY))
                fail_msg("grammar %zu, allocation %zu: %s", index, nth, error.message);
            if (use_grammar(vocab, index, &error))
                fail_msg("grammar %zu, after allocation %zu: %s", index, nth, error.message);
            tks_vocab_free(vocab);
        }
    }
}

/* Makes a call again if it ran out of memory, which must have changed nothing. */
#define RETRY(call)                                                                                \
    do {                                                                                           \
        tks_status first = (call);                                                                 \
        assert_int_equal(first == TKS_ERROR_MEMORY ? (call) : first, TKS_OK);                      \
    } while (0)

static tks_status accept_in_batch(tks_batch *batch, tks_matcher *matcher, int32_t token) {
    tks_status own = TKS_OK;
    tks_sequences row = {.size = sizeof row, .count = 1, .matchers = &matcher};
    tks_results results = {.size = sizeof results, .statuses = &own};
    tks_status status = tks_batch_accept(batch, &row, &token, 1, &results, NULL);
    return status ? status : own;
}

/* Opens enough brackets for every array to grow, and closes as many. */
static void go_down_and_up(tks_batch *batch, tks_matcher *matcher) {
    enum { ROUNDS = 3, RUN = 300 };
    char text[RUN];
    uint32_t masks[2][DECODE_WORDS];
    bool allowed[256];
    for (int round = 0; round < 2 * ROUNDS; round++) {
        const int32_t bracket = round < ROUNDS ? '[' : ']';
        RETRY(tks_matcher_accept_text(matcher, memset(text, bracket, RUN), RUN, NULL));
        RETRY(tks_matcher_fill_drafts(matcher, &bracket, NULL, 1, masks[0], DECODE_WORDS, NULL));
        RETRY(tks_matcher_next_bytes(matcher, allowed, NULL));
        assert_true(allowed[bracket] && masks[1][bracket / 32] >> bracket % 32 & 1);
        RETRY(tks_matcher_accept(matcher, bracket, NULL));
        assert_false(tks_matcher_is_complete(matcher));
        RETRY(accept_in_batch(batch, matcher, bracket));
    }
    assert_true(tks_matcher_is_complete(matcher));
}

static void test_a_failed_call_can_be_made_again(void **state) {
    (void)state;
    static const decode_source sources[] = {{TKS_GRAMMAR_JSON_SCHEMA, "{}"},
                                            {TKS_GRAMMAR_GBNF, "root ::= \"[\" root* \"]\""}};
    static const int32_t zeros[DECODE_WIDTH];
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        tks_vocab *vocab = decode_vocab_new(1 << 20);
        tks_batch *batch;
        tks_grammar *grammar;
        tks_matcher *matcher;
        fail_allocation(nth);
        RETRY(tks_batch_new(NULL, &batch, NULL));
        for (const decode_source *s = sources; s < sources + 2; s++) {
            RETRY(tks_grammar_compile(vocab, s->kind, s->text, strlen(s->text), NULL, &grammar,
                                      NULL));
            RETRY(tks_matcher_new(grammar, NULL, &matcher, NULL));
            go_down_and_up(batch, matcher);
            tks_matcher_free(matcher);
            tks_grammar_free(grammar);
        }
        RETRY(
            tks_grammar_stack_machine(vocab, zeros, zeros, zeros, DECODE_WIDTH, 0, &grammar, NULL));
        failed = stop_failing_allocations();
        tks_grammar_free(grammar);
        tks_batch_free(batch);
        tks_vocab_free(vocab);
    }
}

/* The caches are cold, and the same batch and rows serve after the failure. */
static void test_steps(void **state) {
    (void)state;
    uint64_t wanted = 0, hash = 0;
    bool failed = true;
    for (size_t nth = 0; failed; nth++) {
        tks_vocab *vocab = decode_vocab_new(1 << 20);
        tks_compiler *compiler;
        tks_batch *batch;
        decode_group group;
        assert_int_equal(tks_compiler_new(vocab, NULL, &compiler, NULL), TKS_OK);
        assert_int_equal(tks_batch_new(NULL, &batch, NULL), TKS_OK);
        assert_int_equal(decode_group_init(&group, compiler), TKS_OK);
        fail_allocation(nth);
        RETRY(decode_group_run(&group, batch, &hash));
        failed = stop_failing_allocations();
        wanted = nth ? wanted : hash;
        assert_int_equal(hash, wanted);
        decode_group_free(&group);
        tks_batch_free(batch);
        tks_compiler_free(compiler);
        tks_vocab_free(vocab);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_loading),
                                       cmocka_unit_test(test_loading_a_sampler),
                                       cmocka_unit_test(test_sampling),
                                       cmocka_unit_test(test_compiling_and_matching),
                                       cmocka_unit_test(test_a_failed_call_can_be_made_again),
                                       cmocka_unit_test(test_steps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
