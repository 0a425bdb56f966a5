/* A grammar's options: their defaults, the checks that come before any work, and their copy in a
 * compiler's key. */
#ifndef TKS_COMPILE_OPTIONS_H
#define TKS_COMPILE_OPTIONS_H

#include "base/scope.h"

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

#endif
