/* An explanation of a matcher's position, while it is being made. Candidates for what may come next
 * are taken from the program, the source and a search, and the matcher itself confirms each. */
#ifndef TKS_DEBUG_EXPLAIN_EXPLAINER_H
#define TKS_DEBUG_EXPLAIN_EXPLAINER_H

#include "compile/tree/tree.h"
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

/* ---- chart.c ---- */

/* A node that is read from one place in the text. */
typedef struct tks_parse {
    tks_node *node;
    uint32_t start;
    const struct tks_parse *outer; /* the nearest named rule around it, by the first way here */
    uint32_t depth;                /* how many there are around it */
    bool is_whole;                 /* it may end where the text does */
    TKS_VEC(struct tks_parse_step) waiting; /* what goes on where it ends */
    tks_words ends;
} tks_parse;

/* The innermost named rule that a parse is, or is part of. */
static inline const tks_parse *tks_named_parse(const tks_parse *parse) {
    return parse->node->name.length ? parse : parse->outer;
}

/* A leaf that has read the rest of the text, and may go on. */
typedef struct tks_open_leaf {
    const tks_parse *parse;
    bool next[256];      /* holds every byte that it takes next, and past ASCII maybe more */
    tks_bytes_vec rests; /* the ways for a pattern to go on, if it is a few keywords */
} tks_open_leaf;

typedef TKS_VEC(tks_open_leaf) tks_open_leaves;

/* Parses a text by a grammar's tree, as its author wrote it. The matcher's own parser runs rules
 * that were merged and rewritten for speed, and cannot name them. */
tks_open_leaves tks_parse_prefix(tks_tree *tree, tks_node *root, tks_bytes text);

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
