/* What the files that make cost tables share. */
#ifndef TKS_MATCH_COST_TABLES_BUILDER_H
#define TKS_MATCH_COST_TABLES_BUILDER_H

#include "grammar/grammar.h"
#include "machine/cost/fits.h"
#include "match/parser/rule_costs.h"
#include <string.h>

typedef struct tks_cost_builder {
    tks_scope *scope;
    const tks_grammar *grammar;
    const uint32_t *program;
    const tks_trie *trie;
    tks_costs *costs;          /* in the scope's arena, until all is known */
    tks_costs *packed;         /* then a copy in one block */
    tks_machine *m;            /* with `costs`, and a heap for one container's frame */
    struct tks_reader *reader; /* NULL until unique_items.c needs it */
    tks_words lists;
    uint32_t *state_lists; /* for each automaton, plain and quoted: its list plus 1, or 0 */
    tks_words containers;  /* the records of all objects and arrays */
    uint32_t max_marked;   /* the greatest cost in a mark, or in a literal of a style */
    tks_text segment;      /* scratch space */
} tks_cost_builder;

/* Adds a list of zeros, which may move the others. */
static inline uint32_t tks_new_cost_list(tks_cost_builder *b, size_t count) {
    TKS_ROOM(b->scope, b->lists, count + 1);
    memset(b->lists.items + b->lists.count, 0, count * sizeof *b->lists.items);
    b->lists.count += (uint32_t)count;
    b->costs->lists = b->lists.items;
    return b->lists.count - (uint32_t)count;
}

/* Says whether that was a change. */
static inline bool tks_lower_cost(uint32_t *known, uint64_t cost) {
    if (cost >= *known)
        return false;
    *known = (uint32_t)cost;
    return true;
}

/* The fewest tokens that spell the text, given in `rest[i]` those that spell it from byte i on,
 * for i from 1 to `length`. */
uint32_t tks_text_cost(const tks_trie *trie, const uint8_t *text, uint32_t length,
                       const uint32_t *rest);

/* A list of the fewest tokens that spell the text from each byte on. */
uint32_t tks_list_suffix_costs(tks_cost_builder *b, const void *text, uint32_t length);

/* The list that holds the tks_state_costs of the lexeme's automaton. */
uint32_t tks_list_state_costs(tks_cost_builder *b, const tks_lexeme_record *lexeme);

/* Fills in a lexeme's costs, but for `rest`, which is known. It must differ from `taken` texts. */
void tks_set_lexeme_costs(tks_cost_builder *b, uint32_t record, uint64_t taken);

/* A bound on a text of the lexeme that is none of `taken` others, if it has one. */
uint64_t tks_new_text_cost(const tks_cost_builder *b, uint32_t record, uint64_t taken);

/* Fills in the costs of all terminals, and of all the values that they hold. */
void tks_set_value_costs(tks_cost_builder *b);

/* Lowers the costs of the distinct items that arrays need, and says whether any got cheaper. */
bool tks_lower_needed_items(tks_cost_builder *b);

/* Fills in each `max_missing` and `bound` of values and containers, once all else is known. */
void tks_set_cost_bounds(const tks_cost_builder *b);

/* The parser's tables take this many words, which the second function fills. */
size_t tks_rule_cost_words(const tks_cfg *cfg);
tks_rule_costs tks_make_rule_costs(const tks_cost_builder *b, const tks_cfg *cfg, uint32_t *words);

#endif
