/* Writing a program. Front ends add terminals: records that a matcher can start in, each for a
 * language that is not empty. */
#ifndef TKS_GRAMMAR_BUILDER_H
#define TKS_GRAMMAR_BUILDER_H

#include "base/map.h"
#include "base/text.h"
#include "grammar/program.h"
#include "regex/language.h"

/* Starts as zeros, but for its scope and vocabulary. */
typedef struct tks_builder {
    tks_scope *scope;
    const tks_vocab *vocab;
    tks_words words;
    TKS_VEC(struct tks_automaton *) automata; /* those that the program names, by index */
    tks_map automaton_indexes;
    tks_map recipes;               /* the cached languages that it holds, by how they were made */
    tks_bytes language_key;        /* of the latest language that was looked up */
    uint64_t work_before_language; /* what was left then */
    size_t memory_before_language;
    tks_words marker_tokens; /* see tks_grammar */
    tks_words values;        /* the offset of each value record */
    tks_bytes_vec drops, warnings;
    struct tks_schema_origins *origins; /* NULL unless a position is being explained */
    uint32_t features;                  /* of the records so far */
} tks_builder;

/* Appends `count` zeroed words, and returns their offset. Pointers into the program go stale. */
uint32_t tks_builder_reserve(tks_builder *builder, size_t count);

/* Appends a record, and `count` words after it. They are zeros if `items` is NULL. */
uint32_t tks_builder_add_record(tks_builder *builder, const void *record, size_t size,
                                const uint32_t *items, size_t count);

/* Appends bytes, padded with at least one NUL, and returns their offset in words. */
uint32_t tks_builder_append(tks_builder *builder, const void *bytes, size_t length);

/* Adds a lexeme for an exact language that has texts. `record` gives its flags, value and follow
 * set. */
uint32_t tks_builder_add_lexeme(tks_builder *builder, tks_language language,
                                tks_lexeme_record record);

/* A terminal for the language's texts as plain UTF-8, or 0 if it has none. Its follow set has every
 * byte or none: tokens that run past its end with any other are left out of its cached masks. */
uint32_t tks_builder_add_text(tks_builder *builder, tks_language language, bool any_follows);

/* The same for a language that `max_tokens` tokens may continue, or with `waits` more until the
 * text is whole. A token that finishes a character is always let in. */
uint32_t tks_builder_add_counted_text(tks_builder *builder, tks_language language,
                                      uint32_t max_tokens, bool waits);

/* A terminal for one token among `tokens`, or with `outside` for one text token not among them.
 * 0 if there is no such token inside the vocabulary's width. */
uint32_t tks_builder_add_tokens(tks_builder *builder, const uint32_t *tokens, size_t count,
                                bool outside);

/* The finished grammar. It starts in the terminal `root`, or else by the rule tables `rules`. */
tks_grammar *tks_builder_finish(tks_builder *builder, uint32_t root, uint32_t rules,
                                const tks_grammar_options *options);

#endif
