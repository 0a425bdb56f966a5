/* Fuzzes the reader of requests and the parser of replies. An input is a request's JSON, a NUL and
 * a reply. The tools below stand where the request has none. */
#include "support.h"

#include "base/json_reader.h"
#include "base/utf8.h"
#include "reply/reply.h"
#include <stdlib.h>

static const char default_tools[] =
    "{\"tools\":[{\"name\":\"now\"},"
    "{\"type\":\"custom\",\"name\":\"sql\",\"format\":{\"type\":\"grammar\",\"syntax\":\"regex\","
    "\"definition\":\"[^!]*1\"}},"
    "{\"name\":\"weather\",\"parameters\":{\"properties\":{\"city\":{\"type\":\"string\"},"
    "\"days\":{\"type\":[\"integer\",\"string\"]},\"tags\":{\"type\":[\"array\",\"object\"]}}}}],";

static void check_json(tks_scope *scope, void *argument) {
    tks_json_parse(scope, *(const tks_bytes *)argument);
}

/* Our JSON reader is stricter than JSON about lone surrogates and depth. */
static bool is_json(tks_bytes text) {
    tks_error error;
    tks_status status = tks_scope_run(UINT32_MAX, check_json, &text, &error);
    return !status || status == TKS_ERROR_LIMIT || strstr(error.message, "surrogate");
}

static bool is_utf8(tks_bytes text) {
    return tks_utf8_valid_length(text) == text.length;
}

/* Feeds pieces of `size` bytes, and checks that the deltas add up to the whole. */
static tks_reply_parser *parse(const tks_tools *tools, tks_bytes reply, size_t size) {
    tks_reply_parser *parser;
    REQUIRE(!tks_reply_parser_new(tools, &parser, NULL));
    size_t totals[TKS_DELTA_ARGUMENTS + 1] = {0};
    for (size_t at = 0; at <= reply.length; at += size) {
        bool last = at + size > reply.length;
        REQUIRE(!tks_reply_parser_feed(parser, reply.data + at, last ? reply.length - at : size,
                                       last, NULL));
        tks_delta delta;
        for (size_t i = 0; tks_reply_parser_delta(parser, i, &delta); i++) {
            REQUIRE(delta.text.length && is_utf8(delta.text));
            totals[delta.kind] += delta.text.length;
        }
    }
    REQUIRE(totals[TKS_DELTA_CONTENT] == tks_reply_parser_content(parser).length);
    REQUIRE(totals[TKS_DELTA_REASONING] == tks_reply_parser_reasoning(parser).length);
    tks_tool_call call;
    for (size_t i = 0; tks_reply_parser_call(parser, i, &call); i++)
        totals[TKS_DELTA_ARGUMENTS] -= call.arguments.length;
    REQUIRE(totals[TKS_DELTA_ARGUMENTS] == 0);
    return parser;
}

static void compare(const tks_reply_parser *whole, const tks_reply_parser *pieces) {
    REQUIRE(tks_bytes_equal(tks_reply_parser_content(whole), tks_reply_parser_content(pieces)));
    REQUIRE(tks_bytes_equal(tks_reply_parser_reasoning(whole), tks_reply_parser_reasoning(pieces)));
    REQUIRE(tks_reply_parser_is_complete(whole) == tks_reply_parser_is_complete(pieces));
    tks_tool_call one;
    tks_tool_call other;
    size_t i = 0;
    for (; tks_reply_parser_call(whole, i, &one); i++) {
        REQUIRE(tks_reply_parser_call(pieces, i, &other) && one.complete == other.complete);
        REQUIRE(tks_bytes_equal(one.name, other.name) && tks_bytes_equal(one.id, other.id));
        REQUIRE(tks_bytes_equal(one.arguments, other.arguments));
        REQUIRE(!one.complete || is_json(one.arguments));
    }
    REQUIRE(!tks_reply_parser_call(pieces, i, &other));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *cut = size ? memchr(data, 0, size) : NULL;
    if (!cut || data[0] != '{')
        return -1;
    size_t prefix = sizeof default_tools - 1;
    size_t given = (size_t)(cut - data) - 1;
    char *request = malloc(prefix + given);
    REQUIRE(request);
    memcpy(request, default_tools, prefix);
    memcpy(request + prefix, data + 1, given);
    tks_tools *tools;
    tks_error error;
    tks_status status = tks_tools_new(request, prefix + given, &tools, &error);
    free(request);
    fuzz_check_error(status, &error);
    if (status)
        return 0;
    size_t length;
    REQUIRE(!tks_tools_tag(tools, NULL, 0, &length, NULL));
    tks_bytes reply = {(const char *)cut + 1, size - given - 2};
    tks_reply_parser *whole = parse(tools, reply, reply.length + 1);
    tks_reply_parser *pieces = parse(tools, reply, 1 + size % 3);
    tks_tools_free(tools);
    compare(whole, pieces);
    tks_reply_parser_free(whole);
    tks_reply_parser_free(pieces);
    return 0;
}
