/* Writing a program. Front ends add terminals: records that a matcher can start in, each for a
 * language that is not empty. */
#ifndef TKS_GRAMMAR_BUILDER_H
#define TKS_GRAMMAR_BUILDER_H

#include "base/map.h"
#include "regex/language.h"

typedef struct tks_byte_set {
    uint64_t bits[4];
} tks_byte_set;

typedef struct tks_builder {
    tks_scope *scope;
    const tks_vocab *vocab;
    tks_words words;
    TKS_VEC(struct tks_automaton *) automata; /* those that the program names, by index */
    tks_map automaton_indexes;
    TKS_VEC(tks_bytes) drops;
} tks_builder;

/* Appends `count` zeroed words, and returns their offset. Pointers into the program go stale. */
uint32_t tks_builder_reserve(tks_builder *builder, size_t count);

/* A terminal for the language's texts as plain UTF-8, or 0 if it has none. `follow` holds every
 * byte that can come after it in the grammar, and NULL means none: tokens that run past the
 * terminal's end with any other byte are left out of its cached masks. */
uint32_t tks_builder_add_text(tks_builder *builder, tks_language language,
                              const tks_byte_set *follow);

/* A terminal for one token among `tokens`, or with `outside` for one text token not among them.
 * 0 if there is no such token inside the vocabulary's width. */
uint32_t tks_builder_add_tokens(tks_builder *builder, const uint32_t *tokens, size_t count,
                                bool outside);

#endif
