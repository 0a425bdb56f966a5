/* Bits of text from a grammar's source. A walk tries them where single tokens would need great
 * luck, as in free text that must end with </think>. They are only guesses, which the matcher
 * judges. */
#ifndef CLI_PHRASES_H
#define CLI_PHRASES_H

#include <toksieve/toksieve.h>

typedef struct phrase_list {
    tks_bytes *items;
    size_t count;
} phrase_list;

/* Adds a copy, unless the list has it already or is full. */
void phrases_add(phrase_list *list, tks_bytes text);
void phrases_free(phrase_list *list);

/* Each adds what a source has between double quotes, between a regex's operators, or as a
 * JSON Schema's regexes. */
void phrases_add_quoted(phrase_list *list, tks_bytes source);
void phrases_add_regex_literals(phrase_list *list, tks_bytes regex);
void phrases_add_patterns(phrase_list *list, tks_bytes schema);

#endif
