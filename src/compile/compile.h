/* What the files in this folder share. Start at tks_grammar_compile, in compile.c. */
#ifndef TKS_COMPILE_COMPILE_H
#define TKS_COMPILE_COMPILE_H

#include "compile/tools/request.h"
#include "compile/tree/tree.h"
#include <stdatomic.h>
#include <toksieve/tools.h>

/* front_ends.c: the one way from the source of a grammar with rules to its tree. A regex comes here
 * only if it is too large for one automaton. */
tks_tree *tks_read_tree(tks_builder *builder, tks_grammar_kind kind, tks_bytes source,
                        const tks_grammar_options *options);

/* ---- options.c ---- */

/* Lays the caller's options, which may be NULL, over the defaults in `own`. It checks the pointers
 * and the size of all that the request would have us read or copy. */
tks_status tks_grammar_options_read(tks_grammar_options *own, const tks_grammar_options *given,
                                    tks_bytes source, tks_error *error);

/* Gives the scope the limits and the interrupt of the options. */
void tks_grammar_options_apply(tks_scope *scope, const tks_grammar_options *options);

/* A request to compile as one block for tks_free(), into which all its pointers lead. It is both
 * the cache's key and the copy that a thread compiles from after the caller has returned. */
typedef struct tks_compiler_key {
    tks_bytes bytes; /* equal exactly when the kind, the source and all options are */
    tks_grammar_kind kind;
    tks_bytes source;
    tks_grammar_options options;
    tks_document documents[];
} tks_compiler_key;

/* For options that have been read. NULL when memory runs out. */
tks_compiler_key *tks_compiler_key_new(tks_grammar_kind kind, tks_bytes source,
                                       const tks_grammar_options *options);

/* ---- tools_handle.c ---- */

/* The public handle of a request with tools, which the parsers of its replies share. */
struct tks_tools {
    atomic_size_t references;
    const tks_tool_request *request;
    struct tks_chunk *arena;
    _Atomic(tks_compiler *) compiler; /* over single bytes; made when a parser first needs it */
};

tks_tools *tks_tools_retain(const tks_tools *tools);

/* A matcher of the tool's arguments as JSON, or of its input if it has a grammar. It is NULL if
 * those do not compile. False when memory runs out. */
bool tks_tools_validator(const tks_tools *tools, const tks_tool *tool, tks_matcher **matcher);

#endif
