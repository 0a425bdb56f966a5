/* The two readers of a call's arguments, which write them as compact JSON. */
#ifndef TKS_REPLY_ARGUMENTS_H
#define TKS_REPLY_ARGUMENTS_H

#include "compile/schema/style.h"
#include "reply/type_resolver.h"

/* ---- value_reader.c: JSON, a Python literal, or a style that is not tagged ---- */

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

/* ---- tagged_reader.c: a tagged style, such as <parameter=city>Oslo</parameter> ---- */

typedef struct tks_tagged_reader tks_tagged_reader;
typedef tks_read_result tks_tagged_step(tks_tagged_reader *reader, tks_input *in);

struct tks_tagged_reader {
    tks_scope *scope;
    const tks_style *style;
    tks_bytes stop; /* what follows the arguments */
    tks_type_resolver *resolver;
    tks_tagged_step *step;
    TKS_VEC(struct tks_tagged_frame) frames; /* the arguments, and each value open in them */
    tks_text closers;                        /* of the frames, end to end */
    size_t start;                            /* of the key or the value */
    unsigned types; /* a bit for each tks_style_type that the value may have */

    /* The value as JSON, for as long as it can be that. */
    tks_value_reader json;
    tks_read_result json_result;
    size_t json_at;
    tks_text as_json;

    tks_text scratch;
};

void tks_tagged_begin(tks_tagged_reader *reader, const tks_style *style, const char *end);

/* Never returns TKS_READING. */
tks_read_result tks_tagged_read(tks_tagged_reader *reader, tks_input *in);

#endif
