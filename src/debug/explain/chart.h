/* Parses a text by a grammar's tree, as its author wrote it. The matcher's own parser runs rules
 * that were merged and rewritten for speed, and cannot name them. */
#ifndef TKS_DEBUG_EXPLAIN_CHART_H
#define TKS_DEBUG_EXPLAIN_CHART_H

#include "compile/tree/tree.h"
#include "debug/public_calls.h"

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

tks_open_leaves tks_parse_prefix(tks_tree *tree, tks_node *root, tks_bytes text);

#endif
