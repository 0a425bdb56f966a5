/* What the readers of a reply share. reply.c reads the reply's outline, and value_reader.c or
 * tagged_reader.c the arguments of each call.
 *
 * A reader is a state machine, whose state is the *step* to run next. It takes only what it is sure
 * of, and otherwise waits for more text, so its result does not depend on where pieces end. It
 * reads again only a marker's length of text after waiting, which keeps it linear. */
#ifndef TKS_REPLY_INPUT_H
#define TKS_REPLY_INPUT_H

#include "base/json_writer.h"
#include "compile/tools/format.h"

typedef struct tks_input {
    tks_scope *scope; /* whose work counts the bytes looked at */
    const char *text;
    size_t at, end;
    bool last; /* no more text will come */
} tks_input;

typedef enum tks_match { TKS_NO, TKS_YES, TKS_UNDECIDED /* the text ends too soon */ } tks_match;

typedef enum tks_read_result {
    TKS_READING, /* between a reader's own steps */
    TKS_WAITING,
    TKS_DONE,
    TKS_MALFORMED_TEXT
} tks_read_result;

/* Why a step stops, when the marker that it needs is not there. */
static inline tks_read_result tks_missing(tks_match found) {
    return found == TKS_NO ? TKS_MALFORMED_TEXT : TKS_WAITING;
}

static inline tks_bytes tks_text_since(const tks_input *in, size_t start) {
    return (tks_bytes){in->text + start, in->at - start};
}

/* Whether the marker stands at `at`. An empty one never does. */
static inline tks_match tks_match_at(const tks_input *in, size_t at, tks_bytes marker) {
    size_t length = 0;
    while (length < marker.length && at + length < in->end &&
           in->text[at + length] == marker.data[length])
        length++;
    tks_spend(in->scope, 1 + length);
    if (length == marker.length)
        return length ? TKS_YES : TKS_NO;
    return at + length == in->end ? TKS_UNDECIDED : TKS_NO;
}

/* Steps over the marker if it comes next. */
static inline tks_match tks_take_marker(tks_input *in, const char *marker) {
    tks_bytes bytes = tks_bytes_of(marker);
    tks_match found = tks_match_at(in, in->at, bytes);
    in->at += found == TKS_YES ? bytes.length : 0;
    return found;
}

/* Moves on to the marker, or to where the text may end inside it. */
static inline tks_match tks_seek_marker(tks_input *in, tks_bytes marker) {
    tks_match found;
    while ((found = tks_match_at(in, in->at, marker)) == TKS_NO)
        in->at++;
    return found;
}

/* The most of whitespace, an id or an unknown name that is looked at again after waiting. */
enum { TKS_MAX_RUN = 128 };

static inline size_t tks_after_blanks(const tks_input *in, size_t at) {
    for (size_t most = at + TKS_MAX_RUN;
         at < in->end && at < most && tks_is_json_space((uint8_t)in->text[at]);)
        at++;
    return at;
}

/* Whether more than whitespace has arrived. */
static inline bool tks_skip_blanks(tks_input *in) {
    for (; in->at < in->end && tks_is_json_space((uint8_t)in->text[in->at]); in->at++)
        tks_spend(in->scope, 1);
    return in->at < in->end;
}

/* ---- call_pattern.c ---- */

typedef struct tks_pattern_match {
    size_t end; /* give where to start; after TKS_YES, where the match ends */
    tks_bytes placeholders[TKS_PLACEHOLDER_COUNT];
} tks_pattern_match;

/* Whitespace after the pattern's last mark is not taken. */
tks_match tks_match_pattern(const tks_input *in, const char *pattern, size_t longest_name,
                            tks_pattern_match *match);

/* The first of the patterns, which end in NULL, that matches. */
tks_match tks_match_any_pattern(const tks_input *in, const char *const *patterns,
                                size_t longest_name, tks_pattern_match *match);

#endif
