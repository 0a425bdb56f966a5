/* tiktoken's files: a line for each token, with its bytes in base64 and then its id. The special
 * tokens live in the program that goes with the file. */
#include "base/utf8.h"
#include "vocab/files/readers.h"

typedef struct {
    tks_bytes source;
    size_t at;
} cursor;

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

static bool ends_line(char byte) {
    return byte == '\n' || byte == '\r';
}

/* Empty at the end of the line. */
static tks_bytes next_field(cursor *in) {
    const char *text = in->source.data;
    while (in->at < in->source.length && is_blank(text[in->at]))
        in->at++;
    size_t start = in->at;
    while (in->at < in->source.length && !is_blank(text[in->at]) && !ends_line(text[in->at]))
        in->at++;
    return (tks_bytes){text + start, in->at - start};
}

/* The first field of the next line that has one. Empty at the end of the file. */
static tks_bytes next_line(cursor *in) {
    tks_bytes field = next_field(in);
    while (!field.length && in->at < in->source.length) {
        in->at++;
        field = next_field(in);
    }
    return field;
}

bool tks_starts_like_tiktoken(tks_scope *scope, tks_bytes start) {
    cursor in = {start, tks_utf8_bom_length(start)};
    uint32_t id;
    return tks_base64_decode(scope, next_line(&in)).data &&
           tks_parse_token_id(next_field(&in), &id);
}

static _Noreturn void fail_at_field(tks_scope *scope, tks_bytes source, tks_bytes field,
                                    const char *cause) {
    tks_fail_at(scope, TKS_ERROR_TOKENIZER, source, (size_t)(field.data - source.data),
                "broken tiktoken file: %s", cause);
}

void tks_read_tiktoken(tks_scope *scope, tks_bytes source, tks_listing *listing) {
    cursor in = {source, tks_utf8_bom_length(source)};
    listing->omits_special_tokens = true;
    for (tks_bytes field; (field = next_line(&in)).length;) {
        tks_listed_token token = {.piece = tks_base64_decode(scope, field)};
        if (!token.piece.data)
            fail_at_field(scope, source, field, "a token must be in base64");
        field = next_field(&in);
        if (!tks_parse_token_id(field, &token.id))
            fail_at_field(scope, source, field, TKS_BAD_TOKEN_ID);
        field = next_field(&in);
        if (field.length)
            fail_at_field(scope, source, field, "a line must end after the id");
        TKS_PUSH(scope, listing->tokens, token);
    }
}
