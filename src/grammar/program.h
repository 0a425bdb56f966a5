/* A compiled grammar's program: records of 32-bit words that name each other by offset, so that it
 * runs from any address, on the host or a GPU. Offset 0 means "none". */
#ifndef TKS_GRAMMAR_PROGRAM_H
#define TKS_GRAMMAR_PROGRAM_H

#include "base/portable.h"

/* The first word of each record that a matcher can start in or keep a frame for. */
enum {
    TKS_RECORD_VALUE = 1,
    TKS_RECORD_LEXEME,
    TKS_RECORD_TOKENS,
    TKS_RECORD_OBJECT,
    TKS_RECORD_ARRAY
};

#endif
