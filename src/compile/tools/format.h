/* How a model spells its reply. The grammar (write_tag.c) and the parser (src/reply) both follow
 * this description, and docs/guides/tools.md has the same fields for users.
 *
 *   reply     = [reasoning_begin text reasoning_end] answer
 *   answer    = text and calls, as `layout` says
 *   calls     = [lead] open call {separator call} close [tail]
 *   call      = begin arguments end
 */
#ifndef TKS_COMPILE_TOOLS_FORMAT_H
#define TKS_COMPILE_TOOLS_FORMAT_H

#include "base/json.h"
#include "base/text.h"

enum { TKS_FORMAT_LIST = 8 };

/* Ends at the first NULL. */
typedef const char *tks_format_list[TKS_FORMAT_LIST + 1];

typedef enum tks_layout {
    TKS_LAYOUT_MIXED, /* free text, in which a trigger commits to calls */
    TKS_LAYOUT_ALONE, /* calls, or else text that does not start with a trigger */
    TKS_LAYOUT_FRAMED /* answer_begin text answer_end, or [preface_begin text preface_end] calls */
} tks_layout;

/* After tks_format_read, no text is NULL but for those of lists. */
typedef struct tks_tool_format {
    const char *name;
    tks_layout layout;
    tks_format_list trigger; /* how `open` starts, or without one `begin` */
    const char *open, *separator, *close;
    /* Patterns for a call's start and end. {name} is the tool, {index} is digits, and {id} is nine
     * letters or digits. The parser takes any whitespace in them, and also the `also_` spellings.
     */
    tks_format_list begin, also_begin, also_end;
    const char *end;
    const char *style;       /* of the arguments: a style's name or description, as JSON text */
    const char *id;          /* a call's id, from the same placeholders */
    bool json_name;          /* {name} is escaped as in a JSON string */
    bool stops_at_end;       /* `end` is a stop token, which engines leave out of the text */
    const char *lead;        /* may come before the calls */
    const char *tail;        /* may come after them */
    tks_format_list markers; /* never part of the content */

    const char *reasoning_begin, *reasoning_end;
    bool writes_reasoning_begin; /* the prompt never ends with it */
    const char *answer_begin, *answer_end, *preface_begin, *preface_end;

    /* For guessing: texts that its chat template holds all of, and values of model_type. */
    tks_format_list hints, model_types;
} tks_tool_format;

/* The built-in ones, in the order that they are guessed. The last has no name. */
extern const tks_tool_format tks_formats[];

/* Their names, joined by commas, for a message. */
const char *tks_format_names(tks_scope *scope);

/* Reads a name or a description. `value` is NULL if the request has neither. */
tks_tool_format tks_format_read(const tks_json_source *source, const tks_json *value);

typedef enum tks_placeholder {
    TKS_NO_PLACEHOLDER,
    TKS_PLACEHOLDER_NAME,
    TKS_PLACEHOLDER_INDEX,
    TKS_PLACEHOLDER_ID,
    TKS_PLACEHOLDER_COUNT
} tks_placeholder;

/* Steps over the placeholder at *pattern, if there is one. */
tks_placeholder tks_take_placeholder(const char **pattern);

/* Whether the byte ends a tool's name, where `rest` is what follows {name} in a `begin`. */
bool tks_ends_name(const char *rest, char byte);

#endif
