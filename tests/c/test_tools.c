/* What only C can see of tool calls: the parser's work, failed allocations, and NULL arguments. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "allocations.h"
#include "decode_support.h"
#include "reply/reply.h"
#include <stdio.h>

static tks_status new_tools(const char *format, tks_tools **tools) {
    char request[512];
    int length = snprintf(request, sizeof request,
                          "{\"format\":\"%s\",\"tools\":[{\"name\":\"f\",\"parameters\":{"
                          "\"properties\":{\"a\":{\"type\":[\"string\",\"null\"]}}}},"
                          "{\"type\":\"custom\",\"name\":\"g\",\"format\":{\"type\":\"grammar\","
                          "\"syntax\":\"regex\",\"definition\":\"[^!]*!\"}}]}",
                          format);
    return tks_tools_new(request, (size_t)length, tools, NULL);
}

static void feed_bytes(tks_reply_parser *parser, const char *text) {
    for (; *text; text++)
        assert_int_equal(tks_reply_parser_feed(parser, text, 1, false, NULL), TKS_OK);
}

#define QWEN "<tool_call>\n<function=f>\n"
#define HERMES "<tool_call>\n{\"name\": \"f\", \"arguments\": "

static const struct {
    const char *format, *start, *repeated;
} long_replies[] = {
    {"hermes", "", "<tool_cal "},
    {"hermes", "", " "},
    {"hermes", "<tool_call>", " "},
    {"hermes", "", "<tool_call>{\"name\": \""},
    {"hermes", "<think>", "</thin"},
    {"hermes", HERMES, "["},
    {"hermes", HERMES, "1"},
    {"hermes", HERMES "\"", "\\u00e9"},
    {"hermes", "", HERMES "{}}\n</tool_call>\n"},
    {"llama", "", "{\"name\": \"g\", \"parameters\": {\"input\": \"\"}}"},
    {"qwen_3_coder", QWEN "<parameter=", "k"},
    {"qwen_3_coder", QWEN "<parameter=a>", "\n"},
    {"qwen_3_coder", QWEN "<parameter=a>", "</paramete"},
    {"qwen_3_coder", QWEN "<parameter=b>[", "1,"},
    {"qwen_3_coder", QWEN, "<parameter=b>[\"</parameter>"},
    {"qwen_3_coder", QWEN, "<parameter=b>null</parameter>"},
    {"gemma_4", "<|tool_call>call:f{", "a:{"},
    {"minimax_m3", "]<]minimax[>[<tool_call>]<]minimax[>[<invoke name=\"f\">",
     "]<]minimax[>[<item>"},
};

static uint64_t work_of(size_t index, size_t repeats) {
    tks_tools *tools;
    tks_reply_parser *parser;
    assert_int_equal(new_tools(long_replies[index].format, &tools), TKS_OK);
    assert_int_equal(tks_reply_parser_new(tools, &parser, NULL), TKS_OK);
    tks_tools_free(tools);
    feed_bytes(parser, long_replies[index].start);
    while (repeats--)
        feed_bytes(parser, long_replies[index].repeated);
    assert_int_equal(tks_reply_parser_feed(parser, NULL, 0, true, NULL), TKS_OK);
    uint64_t work = parser->reply.scope.limits.work - parser->reply.scope.work_left;
    tks_reply_parser_free(parser);
    return work;
}

static void test_a_stream_of_single_bytes_takes_linear_work(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof long_replies / sizeof *long_replies; i++) {
        uint64_t work = work_of(i, 500);
        assert_in_range(work_of(i, 2000), work + 1500, work * 41 / 10);
    }
}

/* Makes the call again if an allocation failed in it. */
#define RETRY(call)                                                                                \
    for (tks_status status_; (status_ = (call));)                                                  \
    assert_int_equal(status_, TKS_ERROR_MEMORY)

static void test_a_call_that_ran_out_of_memory_can_be_made_again(void **state) {
    (void)state;
    static const char *const pieces[] = {"So: " QWEN "<parameter=a>\nnu",
                                         "ll\n</parameter>\n<parameter=b>\n\xC3",
                                         "\xA9\n</parameter>\n</function>\n</tool_call>"};
    tks_vocab *vocab = decode_vocab_new(1 << 20);
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        tks_tools *tools;
        tks_grammar *grammar;
        tks_reply_parser *parser;
        size_t length;
        size_t streamed = 0;
        allocations = 0;
        failing = nth;
        RETRY(new_tools("qwen_3_coder", &tools));
        RETRY(tks_tools_grammar(tools, vocab, NULL, &grammar, NULL));
        RETRY(tks_tools_tag(tools, NULL, 0, &length, NULL));
        RETRY(tks_reply_parser_new(tools, &parser, NULL));
        for (size_t i = 0; i < 3; i++) {
            RETRY(tks_reply_parser_feed(parser, pieces[i], strlen(pieces[i]), i == 2, NULL));
            tks_delta delta;
            for (size_t j = 0; tks_reply_parser_delta(parser, j, &delta); j++)
                streamed += delta.text.length;
        }
        failed = allocations >= atomic_exchange(&failing, 0);
        tks_tool_call call;
        assert_true(tks_reply_parser_call(parser, 0, &call));
        assert_true(tks_bytes_is(call.arguments, "{\"a\":null,\"b\":\"\xC3\xA9\"}"));
        assert_true(tks_bytes_is(tks_reply_parser_content(parser), "So:"));
        assert_int_equal(streamed, strlen("So:f") + call.arguments.length);
        assert_true(tks_reply_parser_is_complete(parser));
        tks_tools_free(tools);
        tks_grammar_free(grammar);
        tks_reply_parser_free(parser);
    }
    tks_vocab_free(vocab);
}

static void test_null_arguments_are_refused(void **state) {
    (void)state;
    tks_tools *tools;
    size_t length;
    assert_int_equal(tks_tools_new(NULL, 1, &tools, NULL), TKS_ERROR_ARGUMENT);
    assert_int_equal(tks_tools_new(NULL, 0, &tools, NULL), TKS_ERROR_SYNTAX);
    assert_int_equal(tks_tools_grammar(NULL, NULL, NULL, NULL, NULL), TKS_ERROR_ARGUMENT);
    assert_int_equal(tks_tools_tag(NULL, NULL, 0, &length, NULL), TKS_ERROR_ARGUMENT);
    assert_int_equal(tks_reply_parser_new(NULL, NULL, NULL), TKS_ERROR_ARGUMENT);
    assert_int_equal(tks_reply_parser_feed(NULL, "", 0, true, NULL), TKS_ERROR_ARGUMENT);
    assert_int_equal(tks_tool_format_from_file(NULL, NULL, NULL), TKS_ERROR_ARGUMENT);
    assert_int_equal(tks_tool_format_from_template(NULL, 1, NULL, NULL), TKS_ERROR_ARGUMENT);
    assert_false(tks_reply_parser_is_complete(NULL) || tks_reply_parser_call(NULL, 0, NULL));
    tks_tools_free(NULL);
    tks_reply_parser_free(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stream_of_single_bytes_takes_linear_work),
        cmocka_unit_test(test_a_call_that_ran_out_of_memory_can_be_made_again),
        cmocka_unit_test(test_null_arguments_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
