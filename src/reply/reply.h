/* Reads a reply's reasoning, content and calls, and notes what each piece adds. */
#ifndef TKS_REPLY_REPLY_H
#define TKS_REPLY_REPLY_H

#include "reply/arguments.h"

/* JSON's escapes make a text up to six times as long, and offsets have 32 bits. */
#define TKS_MAX_REPLY_BYTES (256U << 20)

/* Content, reasoning or arguments. Whitespace at the end waits until it is known to be inside. */
typedef struct tks_reply_text {
    tks_text text;
    tks_bytes emitted;
} tks_reply_text;

typedef struct tks_reply tks_reply;
typedef tks_read_result tks_reply_step(tks_reply *reply, tks_input *in);

struct tks_reply {
    tks_scope scope;
    tks_error fault;
    bool failed; /* memory ran out, and all else is undefined */
    const tks_tool_request *request;
    bool starts_marker[256];

    tks_reply_step *step;
    tks_input input;
    size_t input_start, input_checked; /* of a tool with a grammar */
    bool follows_marker;               /* so blank lines before the content are dropped */
    bool unconstrained;                /* an input did not fit its grammar */
    bool input_may_go_on; /* an input's grammar would also take the stop that ended it */
    bool incomplete;      /* a call was malformed or cut off */

    tks_reply_text reasoning, content, arguments;
    TKS_VEC(tks_tool_call) calls;
    TKS_VEC(tks_delta) deltas;
    tks_value_reader values;
    tks_tagged_reader tagged;
    tks_type_resolver resolver;
};

void tks_reply_init(tks_reply *reply, const tks_tools *tools);
void tks_reply_free(tks_reply *reply);

/* `text` is all of the reply so far, in whole characters. */
void tks_reply_read(tks_reply *reply, tks_bytes text, bool last);

/* ---- parser.c ---- */

typedef struct tks_gathered_text {
    char *data; /* valid UTF-8 */
    uint32_t length, capacity;
    char partial[4]; /* the start of a character that the next piece completes */
    size_t partial_length;
} tks_gathered_text;

struct tks_reply_parser {
    tks_tools *tools;
    tks_gathered_text text;
    bool ended;
    tks_reply reply;
};

#endif
