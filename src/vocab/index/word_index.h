/* The word index: text tokens arranged so that an automaton can judge thousands of them at once.
 *
 * Most tokens are a short *head*, such as a space or a bracket, and then a *word* of letters. The
 * heads form a trie. Words with one head and of one *kind*, such as lower-case ASCII or Cyrillic
 * letters, form a *group*, with a trie of its own for when they must be told apart. Tokens are
 * numbered by *rank*: by head, then group, then length. So a subtree, a group, and a group's words
 * up to some length are each one range of ranks.
 *
 * Both tries are in depth-first order, and a node's `skip` is the first node past its subtree. */
#ifndef TKS_VOCAB_INDEX_WORD_INDEX_H
#define TKS_VOCAB_INDEX_WORD_INDEX_H

#include "vocab/index/trie.h"
#include <toksieve/toksieve.h>

enum {
    TKS_WORD_LENGTHS = 32, /* in code points; a longer one starts in its head */
    TKS_WORD_KINDS = 18,
    TKS_RANK_BLOCK_WORDS = 32, /* of 64 bits, in a set that has a bit for each rank */
    TKS_NO_RANK = INT32_MAX
};

typedef struct tks_head_node {
    uint8_t byte;
    bool is_token; /* then `rank` is its own; tokens with equal bytes are siblings */
    uint16_t depth;
    uint32_t skip;
    uint32_t rank;        /* the first at or below the node */
    uint32_t first_group; /* its groups end where the next node's begin */
} tks_head_node;

typedef struct tks_word_node {
    uint32_t code_point : 21;
    uint32_t length : 6;
    uint32_t longest : 5; /* the length of the longest word at or below it, less 1 */
    uint32_t skip;
    uint32_t rank; /* TKS_NO_RANK if no word ends here */
} tks_word_node;

/* Bit n - 1 stands for the length n. */
typedef uint32_t tks_word_lengths;

typedef struct tks_word_group {
    uint32_t kind;
    tks_word_lengths lengths;
    uint32_t first_node;  /* its nodes end where the next group's begin */
    uint32_t first_bound; /* in `bounds`: the first rank of each of its lengths, then its end */
} tks_word_group;

/* The code points that the words of a kind begin with and go on with. Every such word has at least
 * one of the `needed` ones. */
typedef enum tks_word_part {
    TKS_WORD_FIRST,
    TKS_WORD_REST,
    TKS_WORD_NEEDED,
    TKS_WORD_PARTS
} tks_word_part;

typedef struct tks_code_points {
    uint32_t *rising;
    uint32_t count;
} tks_code_points;

/* `heads` and `groups` have one more item, which ends the last one's lists. */
typedef struct tks_word_index {
    tks_head_node *heads;
    tks_word_group *groups;
    tks_word_node *nodes;
    uint32_t *bounds;
    uint32_t *tokens;     /* by rank */
    uint32_t *cumulative; /* for each block of ranks, a mask of the tokens up to its end */
    uint32_t head_count, token_count, block_count, mask_words, longest_head;
    tks_code_points alphabets[TKS_WORD_KINDS][TKS_WORD_PARTS];
} tks_word_index;

struct tks_vocab_builder;

/* `whole` has the vocabulary's text tokens. `keys` is scratch, with room for every token. */
tks_word_index *tks_word_index_new(struct tks_vocab_builder *memory, const tks_trie *whole,
                                   tks_trie_key *keys);

/* Writes the mask of the tokens whose ranks are in the set. */
void tks_mask_of_ranks(const tks_word_index *index, const uint64_t *ranks, uint32_t *mask);

#endif
