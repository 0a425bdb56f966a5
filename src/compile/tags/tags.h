/* The front end for XGrammar's structural tags. */
#ifndef TKS_COMPILE_TAGS_TAGS_H
#define TKS_COMPILE_TAGS_TAGS_H

#include "compile/tree/tree.h"

/* These read a whole structural tag, and only a `format` of one. */
tks_front_end tks_tags_read, tks_tags_read_format_text;

/* For a `format` that is a JSON tree already. Faults have their places in `source`. */
tks_node *tks_tags_read_format(tks_tree *tree, tks_json_source source, const tks_json *format);

#endif
