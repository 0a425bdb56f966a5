/* The front end for XGrammar's structural tags. */
#ifndef TKS_COMPILE_TAGS_TAGS_H
#define TKS_COMPILE_TAGS_TAGS_H

#include "compile/tree/tree.h"

/* These read a whole structural tag, and only a `format` of one. */
tks_front_end tks_tags_read, tks_tags_read_format_text;

/* For a `format` that is a JSON tree already. Faults have their places in `source`. */
tks_node *tks_tags_read_format(tks_tree *tree, tks_json_source source, const tks_json *format);

/* What the readers of one source share. Every fault names its JSON Pointer. */
typedef struct tks_tags {
    tks_tree *tree;
    tks_scope *scope;
    tks_json_source source;
    /* What ends the nearest enclosing tag. Free text and free tokens stop there. */
    tks_bytes_vec end_texts;
    tks_words end_tokens;
    tks_map styles, patterns; /* each is read once, however many tags have it */
} tks_tags;

/* A format that holds a JSON Schema, in a style or with NULL in JSON: see json_schema.c. */
tks_node *tks_tags_read_schema(tks_tags *tags, const tks_json *format, const tks_json *style,
                               tks_bytes_vec excludes);

#endif
