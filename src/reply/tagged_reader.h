/* Reads the arguments of a tagged style, such as <parameter=city>Oslo</parameter>, as JSON. */
#ifndef TKS_REPLY_TAGGED_READER_H
#define TKS_REPLY_TAGGED_READER_H

#include "reply/type_resolver.h"
#include "reply/value_reader.h"

typedef struct tks_tagged_reader tks_tagged_reader;
typedef tks_read_result tks_tagged_step(tks_tagged_reader *reader, tks_input *in);

struct tks_tagged_reader {
    tks_scope *scope;
    const tks_style *style;
    tks_bytes stop; /* what follows the arguments */
    tks_type_resolver *resolver;
    tks_tagged_step *step;
    TKS_VEC(struct tks_tagged_frame)
    frames;           /* the arguments, and each value that is open in them */
    tks_text closers; /* of the frames, end to end */
    size_t start;     /* of the key or the value */
    unsigned types;   /* a bit for each tks_style_type that the value may have */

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
