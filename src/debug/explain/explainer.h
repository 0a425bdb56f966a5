/* An explanation of a matcher's position, while it is being made. Candidates for what may come next
 * are taken from the program, the source and a search, and the matcher itself confirms each. */
#ifndef TKS_DEBUG_EXPLAIN_EXPLAINER_H
#define TKS_DEBUG_EXPLAIN_EXPLAINER_H

#include "base/json.h"
#include "debug/public_calls.h"

typedef struct tks_explainer {
    tks_scope *scope;
    const tks_matcher *matcher;
    tks_matcher *trial; /* a copy to try texts on */
    tks_bytes text;     /* so far; empty if unknown */

    bool in_string;      /* of JSON */
    bool next[256];      /* the bytes that may come */
    bool explained[256]; /* those that a word, a name or a description stands for */
    tks_bytes_vec words, names;
    tks_bytes_vec descriptions; /* such as "a string" */

    tks_bytes_vec rules, schemas;
    tks_bytes pointer;
} tks_explainer;

/* ---- next_words.c ---- */

/* Adds a word, of which the first `begun` bytes end the text so far, if its rest may come. */
bool tks_offer_word(tks_explainer *explainer, tks_bytes word, size_t begun);

/* The same for the word that is those bytes and then `rest`. */
void tks_offer_rest(tks_explainer *explainer, size_t begun, tks_bytes rest);

/* For a word that ignores case: it also stands for the other spellings of its next byte. */
void tks_explain_other_case(tks_explainer *explainer, uint8_t byte);

void tks_add_description(tks_explainer *explainer, const char *description);

/* Adds the keys, constants and tokens that the program names here. */
void tks_find_literals(tks_explainer *explainer);

/* Adds words for the bytes that are still unexplained, where those lead to few enough. */
void tks_search_words(tks_explainer *explainer);

/* ---- open_rules.c ---- */

/* For a source of any kind that has rules. */
void tks_find_rules(tks_explainer *explainer, tks_grammar_kind kind, tks_bytes source,
                    const tks_grammar_options *options);

/* ---- schema_paths.c ---- */

/* `text` begins a JSON text that fits `schema`. */
void tks_find_schemas(tks_explainer *explainer, const tks_json_source *source,
                      const tks_json *schema, const tks_grammar_options *options, tks_bytes text);

/* ---- message.c ---- */

const char *tks_describe_expected(const tks_explainer *explainer);
const char *tks_describe_place(const tks_explainer *explainer);

#endif
