/* Fails each allocation in turn, from loading to the last mask. Each must give an error or be done
 * without, and leave what is shared usable. Under ASan, nothing may leak. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "allocations.h"
#include "exercise.h"
#include <string.h>

static const struct {
    tks_grammar_kind kind;
    const char *source;
} grammars[] = {
    {TKS_GRAMMAR_JSON_SCHEMA,
     "{\"type\":\"array\",\"minItems\":9,\"items\":{\"oneOf\":[{\"$ref\":\"#\",\"maxItems\":0},"
     "{\"type\":\"string\",\"format\":\"email\"},{\"type\":\"integer\",\"maximum\":9},"
     "{\"type\":\"object\",\"minProperties\":2,\"properties\":{\"a\":{\"pattern\":\"b+\"}}}]}}"},
    {TKS_GRAMMAR_REGEX, "([a-z]+ ){3,}\\d"},
    {TKS_GRAMMAR_CHOICE, "[\"ab\",\"c\"]"},
    {TKS_GRAMMAR_GBNF, "root ::= (\"[\" root \"]\" | [a-z]+ \",\")+"},
    {TKS_GRAMMAR_LARK, "start: (WORD | \"(\" start \")\")+\nWORD: /[a-z]+/\n%ignore \" \""},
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

static void test_loading(void **state) {
    (void)state;
    static const char file[] =
        "{\"added_tokens\":[{\"id\":0,\"content\":\"<e>\",\"special\":true}],"
        "\"decoder\":{\"type\":\"ByteLevel\"},"
        "\"model\":{\"type\":\"BPE\",\"vocab\":{\"<e>\":0,\"a\":1}}}";
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = (const int32_t[]){0};
    options.eos_count = 1;
    need_to_watch();
    for (size_t nth = 1;; nth++) {
        tks_vocab *vocab = NULL;
        fail_allocation(nth);
        tks_status status = tks_vocab_from_memory(file, sizeof file - 1, &options, &vocab, NULL);
        bool failed = stop_failing_allocations();
        tks_vocab_free(vocab);
        assert_int_equal(status, failed ? TKS_ERROR_MEMORY : TKS_OK);
        if (!failed) {
            assert_true(nth > 5);
            return;
        }
    }
}

static void test_compiling_and_matching(void **state) {
    (void)state;
    need_to_watch();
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
            assert_int_equal(use_grammar(vocab, index, &error), TKS_OK);
            tks_vocab_free(vocab);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_loading),
                                       cmocka_unit_test(test_compiling_and_matching)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
