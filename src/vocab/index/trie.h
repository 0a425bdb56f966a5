/* A byte trie over tokens, or over parts of tokens, in flat arrays.
 *
 * Nodes are in breadth-first order with the root at 0. So a node's children are neighbours, its
 * items are too, and both lists end where the next node's begin. */
#ifndef TKS_VOCAB_INDEX_TRIE_H
#define TKS_VOCAB_INDEX_TRIE_H

#include "base/portable.h"
#include <stddef.h>

typedef struct tks_trie_node {
    uint32_t first_child, first_item;
} tks_trie_node;

/* A token whose key ends at a node, and what came before the key. */
typedef struct tks_trie_item {
    uint32_t token;
    uint16_t skipped; /* code points before the key */
    uint16_t lead;    /* the first byte of those, or the one after if there are none */
} tks_trie_item;

/* The node with this label among siblings, or 0. */
TKS_PORTABLE uint32_t tks_find_label(const DEVICE uint8_t *labels, uint32_t first, uint32_t end,
                                     uint8_t label) {
    for (uint32_t count = end - first; count > 1; count -= count / 2)
        first += labels[first + count / 2] <= label ? count / 2 : 0;
    return first < end && labels[first] == label ? first : 0;
}

#ifndef TKS_NO_HOST_FEATURES
typedef struct tks_trie {
    const tks_trie_node *nodes; /* and one more, which ends the last node's lists */
    const tks_trie_item *items;
    const uint8_t *labels; /* the byte that leads to each node, rising among siblings */
    uint32_t node_count, item_count;
    uint32_t most_skipped; /* by any item that is not at the root */
    uint64_t serial;       /* unique among a vocabulary's tries, so caches can key on it */
    size_t bytes;
} tks_trie;

typedef struct tks_trie_key {
    const uint8_t *bytes;
    uint32_t length;
    tks_trie_item item;
} tks_trie_key;

/* Reorders the keys. The trie is one block, for tks_free(). NULL when memory runs out. */
tks_trie *tks_trie_new(tks_trie_key *keys, uint32_t count, uint64_t serial);

/* A copy with the items i for which kept[groups[i]] is set. NULL when memory runs out. */
tks_trie *tks_trie_select(const tks_trie *trie, const uint32_t *groups, const bool *kept,
                          uint64_t serial);

/* A byte's bit in a rough set of ASCII, where a letter's cases share one, as do several marks. */
TKS_PORTABLE uint32_t tks_rough_bit(uint8_t byte) {
    uint32_t letter = (byte | 0x20U) - 'a';
    return byte >= 0x80 ? 0 : 1U << (letter < 26 ? letter : byte == ' ' ? 26 : 27 + byte % 5U);
}

/* The child with this label, or 0. */
TKS_PORTABLE uint32_t tks_trie_child(const tks_trie *trie, uint32_t node, uint8_t label) {
    return tks_find_label(trie->labels, trie->nodes[node].first_child,
                          trie->nodes[node + 1].first_child, label);
}

/* The node that these labels lead to, or 0. */
TKS_PORTABLE uint32_t tks_trie_descend(const tks_trie *trie, uint32_t node, const uint8_t *labels,
                                       uint32_t length) {
    for (uint32_t i = 0; i < length && (node || !i); i++)
        node = tks_trie_child(trie, node, labels[i]);
    return node;
}
#endif

#endif
