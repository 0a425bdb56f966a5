/* Reads one value and writes it as compact JSON. The value is JSON, a Python literal, or the
 * arguments of a style that is not tagged. */
#ifndef TKS_REPLY_VALUE_READER_H
#define TKS_REPLY_VALUE_READER_H

#include "compile/schema/style.h"
#include "reply/input.h"

typedef struct tks_value_reader tks_value_reader;
typedef tks_read_result tks_value_step(tks_value_reader *reader, tks_input *in);

struct tks_value_reader {
    tks_scope *scope;
    const tks_style *style; /* NULL for JSON */
    tks_text *out;
    tks_value_step *step;
    tks_text containers; /* a byte for each that is open */
    size_t start;        /* of the word or the bare key */
    char quote;          /* inside a string that is not raw, and else 0 */
    bool in_key, needs_comma;
    bool not_json; /* it has met something that JSON does not have, such as True */
};

/* A key as a JSON string and a colon, with the XML entities of `escapes` decoded. */
void tks_append_key(tks_scope *scope, tks_text *out, tks_bytes key, const char *escapes);

void tks_values_begin(tks_value_reader *reader, const tks_style *style, tks_text *out);

/* Never returns TKS_READING. */
tks_read_result tks_values_read(tks_value_reader *reader, tks_input *in);

#endif
