/* A request, read and checked: its tools, its format and its options. toksieve/tools.h lists the
 * members. */
#ifndef TKS_COMPILE_TOOLS_REQUEST_H
#define TKS_COMPILE_TOOLS_REQUEST_H

#include "base/map.h"
#include "compile/schema/style.h"
#include "compile/tools/format.h"

typedef struct tks_tool {
    const tks_json *entry; /* in the list */
    tks_bytes name;
    tks_bytes spelling; /* of the name, in a reply */
    /* A function has a schema, and so has a custom tool that takes any text. The other custom tools
     * have a grammar, whose text the parser returns as the argument "input". */
    const tks_json *schema, *grammar;
    tks_grammar_kind grammar_kind;
    bool chosen; /* tool_choice allows it */
} tks_tool;

typedef enum tks_tool_choice {
    TKS_CHOICE_AUTO,
    TKS_CHOICE_NONE,
    TKS_CHOICE_REQUIRED,
    TKS_CHOICE_NAMED
} tks_tool_choice;

typedef enum tks_reasoning {
    TKS_REASONING_OFF,
    TKS_REASONING_ON,
    TKS_REASONING_AUTO
} tks_reasoning;

typedef struct tks_tool_request {
    tks_json_source source; /* its scope lasts only while the request is read */
    tks_tool_format format;
    const tks_json *style_source;
    const tks_style *style; /* NULL for JSON */
    tks_tool *tools;
    uint32_t tool_count;
    tks_map by_spelling; /* to a tks_tool */
    size_t longest_spelling;
    tks_tool_choice choice;
    tks_reasoning reasoning;
    const tks_json *max_reasoning_tokens; /* or NULL */
    bool parallel, any_order, closed;
    const tks_json *key_order; /* NULL unless it is given, in place of any_order */
    tks_document *documents;
    size_t document_count;

    /* The grammar keeps these out of the content, and the parser drops them from it. */
    tks_bytes_vec markers;
    tks_bytes reasoning_end; /* without the whitespace at its end */
    /* Around the input of a tool with a grammar, which stands in the arguments as raw text. The
     * call's `end` follows, and `input_stop` is what the parser looks for. */
    const char *input_open, *input_close, *input_stop;
} tks_tool_request;

/* The result lives in the scope, and points into `text`. */
tks_tool_request *tks_request_read(tks_scope *scope, tks_bytes text);

/* The `format` of the request's structural tag. Its values have their places in the request. */
const tks_json *tks_request_tag(tks_scope *scope, const tks_tool_request *request);

/* ---- tool.c ---- */

tks_tool tks_tool_read(const tks_json_source *source, const tks_json *entry);

/* The name in an entry of a list, or of a tool_choice. */
tks_bytes tks_tool_name(const tks_json_source *source, const tks_json *entry);

#endif
