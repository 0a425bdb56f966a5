/* A trie over the code points of some tokens, for one way to decode them: as UTF-8, or as the
 * inside of a JSON string. Its nodes are in depth-first order, so a walk is one loop. Tokens
 * of printable ASCII, of other ASCII, and the rest each have roots of their own, so that the rare
 * kinds do not keep a walk from taking subtrees whole. */
#ifndef TKS_VOCAB_INDEX_CHAR_TRIE_H
#define TKS_VOCAB_INDEX_CHAR_TRIE_H

#include "base/chars.h"
#include "vocab/index/trie.h"
#include <toksieve/toksieve.h>

typedef struct tks_char_node {
    /* A code point. A leaf may also have a pending word or TKS_READ_QUOTE: see base/chars.h. */
    uint32_t label;
    /* The token that ends here, or the first number past a mask's last word. For a quote, the
     * number of the text before it, which is a head. */
    uint32_t value;
    uint32_t after;   /* the first node past its subtree, or past its siblings that are cut short */
    uint16_t depth;   /* the code points before it */
    uint16_t summary; /* 1 more than its index, or 0 */
} tks_char_node;

/* A large subtree near the top that has only ASCII. A state that loops on all of that, or counts
 * it, takes it whole. */
typedef struct tks_char_summary {
    uint64_t ascii[2];   /* the labels below the node */
    uint32_t first, end; /* its tokens and those below, in the trie's list */
    uint32_t longest;    /* of those */
} tks_char_summary;

/* A token with an escape that stays inside a string. */
typedef struct tks_escaped_token {
    uint32_t token, length; /* in code points */
} tks_escaped_token;

typedef struct tks_char_trie {
    tks_char_node *nodes; /* there is no root */
    uint32_t node_count, most_depth;
    tks_char_summary *summaries;
    uint32_t *tokens;
    /* A token that closes the string is a *head*, a quote and a *tail*. This trie is keyed by the
     * tails, and `heads` has the number of each item's head. */
    tks_trie *tails;
    uint32_t *heads;
    uint32_t head_count;
    tks_trie *bare_tails;       /* those whose head is empty */
    uint32_t empty_head;        /* or head_count if there are none */
    tks_escaped_token *escaped; /* by rising length */
    uint32_t escaped_count;
} tks_char_trie;

/* Whether a label is the start of a UTF-8 sequence. */
static inline bool tks_is_cut_short(uint32_t label) {
    return tks_is_pending(label) && label < TKS_PENDING_BACKSLASH;
}

/* Writes a piece's labels, up to its end or its closing quote, and moves `piece` past them. Returns
 * their number, which is 0 if it does not decode. */
uint32_t tks_read_labels(tks_bytes *piece, bool quoted, uint32_t *labels);

struct tks_vocab_builder;

/* A trie of the text tokens in the mask `listed`, but for those that do not decode. */
tks_char_trie tks_char_trie_new(struct tks_vocab_builder *builder, const uint32_t *listed,
                                bool quoted);

#endif
