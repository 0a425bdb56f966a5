/* The public calls of a parser: it gathers pieces into whole characters, and shows the results. */
#include "base/memory.h"
#include "base/utf8.h"
#include "reply/reply.h"

tks_status tks_reply_parser_new(const tks_tools *tools, tks_reply_parser **parser,
                                tks_error *error) {
    if (!tools || !parser)
        return tks_report(error, TKS_ERROR_ARGUMENT, "tools and parser must not be NULL");
    tks_reply_parser *made = *parser = tks_calloc(1, sizeof *made);
    if (!made)
        return tks_report_no_memory(error);
    made->tools = tks_tools_retain(tools);
    tks_reply_init(&made->reply, tools);
    return TKS_OK;
}

void tks_reply_parser_free(tks_reply_parser *parser) {
    if (!parser)
        return;
    tks_reply_free(&parser->reply);
    tks_tools_free(parser->tools);
    tks_free(parser->text.data);
    tks_free(parser);
}

static size_t character_length(uint8_t first) {
    return first < 0xC2 || first > 0xF4 ? 1 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

static void append(tks_gathered_text *text, tks_bytes bytes) {
    memcpy(text->data + text->length, bytes.data, bytes.length);
    text->length += (uint32_t)bytes.length;
}

static void end_character(tks_gathered_text *text) {
    tks_bytes bytes = {text->partial, text->partial_length};
    append(text, tks_utf8_valid_length(bytes) < bytes.length ? TKS_LITERAL("\xEF\xBF\xBD") : bytes);
    text->partial_length = 0;
}

/* False when memory runs out. */
static bool gather(tks_gathered_text *text, tks_bytes piece, bool last) {
    size_t valid = text->partial_length ? 0 : tks_utf8_valid_length(piece);
    /* A malformed byte becomes three, and so may the partial character. */
    if (!tks_grow_array((void *)&text->data, &text->capacity,
                        text->length + valid + 3 * (piece.length - valid + 1), 1))
        return false;
    append(text, (tks_bytes){piece.data, valid});
    for (size_t i = valid; i < piece.length; i++) {
        if (!tks_utf8_continues((uint8_t)piece.data[i]))
            end_character(text);
        text->partial[text->partial_length++] = piece.data[i];
        if (text->partial_length == character_length((uint8_t)text->partial[0]))
            end_character(text);
    }
    if (last)
        end_character(text);
    return true;
}

/* The reader's state depends on the text alone, so reading that again undoes a failed piece. Until
 * that succeeds, the parser shows nothing. */
static bool recover(tks_reply_parser *parser) {
    tks_reply_free(&parser->reply);
    tks_reply_init(&parser->reply, parser->tools);
    tks_reply_read(&parser->reply, (tks_bytes){parser->text.data, parser->text.length}, false);
    parser->reply.deltas.count = 0;
    return !parser->reply.failed;
}

tks_status tks_reply_parser_feed(tks_reply_parser *parser, const char *text, size_t length,
                                 bool last, tks_error *error) {
    if (!parser || (length && !text))
        return tks_report(error, TKS_ERROR_ARGUMENT, "parser and text must not be NULL");
    if (parser->ended)
        return tks_report(error, TKS_ERROR_ARGUMENT, "the reply has ended already");
    if (length > TKS_MAX_REPLY_BYTES || parser->text.length + length > TKS_MAX_REPLY_BYTES)
        return tks_report(error, TKS_ERROR_LIMIT,
                          "the reply is longer than the limit TKS_MAX_REPLY_BYTES (%u)",
                          TKS_MAX_REPLY_BYTES);
    tks_gathered_text before = parser->text;
    parser->reply.deltas.count = 0;
    if ((parser->reply.failed && !recover(parser)) ||
        !gather(&parser->text, (tks_bytes){length ? text : "", length}, last))
        return tks_report_no_memory(error);
    tks_reply_read(&parser->reply, (tks_bytes){parser->text.data, parser->text.length}, last);
    if (!parser->reply.failed) {
        parser->ended = last;
        return TKS_OK;
    }
    before.data = parser->text.data;
    before.capacity = parser->text.capacity;
    parser->text = before;
    recover(parser);
    return tks_report_no_memory(error);
}

static const tks_reply *result_of(const tks_reply_parser *parser) {
    static const tks_reply nothing;
    return parser && !parser->reply.failed ? &parser->reply : &nothing;
}

bool tks_reply_parser_delta(const tks_reply_parser *parser, size_t index, tks_delta *delta) {
    const tks_reply *reply = result_of(parser);
    if (!delta || index >= reply->deltas.count)
        return false;
    *delta = reply->deltas.items[index];
    return true;
}

static tks_bytes emitted(const tks_reply_text *part) {
    return part->emitted.length ? part->emitted : TKS_LITERAL("");
}

tks_bytes tks_reply_parser_reasoning(const tks_reply_parser *parser) {
    return emitted(&result_of(parser)->reasoning);
}

tks_bytes tks_reply_parser_content(const tks_reply_parser *parser) {
    return emitted(&result_of(parser)->content);
}

bool tks_reply_parser_call(const tks_reply_parser *parser, size_t index, tks_tool_call *call) {
    const tks_reply *reply = result_of(parser);
    if (!call || index >= reply->calls.count)
        return false;
    *call = reply->calls.items[index];
    return true;
}

bool tks_reply_parser_is_complete(const tks_reply_parser *parser) {
    return parser && parser->ended && !parser->reply.incomplete;
}
