#include "vocab/index/trie.h"

#include "base/memory.h"
#include <string.h>

typedef struct draft {
    tks_trie_key *keys, *spare;
    uint16_t *ranks;  /* of each key at the current depth: 0 if it ends, else its byte plus 1 */
    tks_range *spans; /* by node, the keys that pass through it */
    tks_trie_node *nodes;
    tks_trie_item *items;
    uint8_t *labels;
    uint32_t node_count, item_count;
} draft;

static void sort_few(draft *d, tks_range keys) {
    for (uint32_t i = keys.first + 1; i < keys.end; i++) {
        tks_trie_key key = d->keys[i];
        uint16_t rank = d->ranks[i];
        uint32_t at = i;
        for (; at > keys.first && d->ranks[at - 1] > rank; at--) {
            d->keys[at] = d->keys[at - 1];
            d->ranks[at] = d->ranks[at - 1];
        }
        d->keys[at] = key;
        d->ranks[at] = rank;
    }
}

static void sort_many(draft *d, tks_range keys) {
    uint32_t starts[258] = {0};
    for (uint32_t i = keys.first; i < keys.end; i++)
        starts[d->ranks[i] + 1]++;
    for (uint32_t rank = 0; rank < 257; rank++)
        starts[rank + 1] += starts[rank];
    for (uint32_t i = keys.first; i < keys.end; i++)
        d->spare[starts[d->ranks[i]]++] = d->keys[i];
    memcpy(d->keys + keys.first, d->spare, (keys.end - keys.first) * sizeof *d->keys);
    for (uint32_t rank = 0, at = 0; rank < 257; rank++)
        while (at < starts[rank])
            d->ranks[keys.first + at++] = (uint16_t)rank;
}

/* Gives a node its items, and queues its children. */
static void split(draft *d, uint32_t node, uint32_t depth) {
    tks_range keys = d->spans[node];
    d->nodes[node] = (tks_trie_node){d->node_count, d->item_count};
    for (uint32_t i = keys.first; i < keys.end; i++)
        d->ranks[i] = depth < d->keys[i].length ? (uint16_t)(d->keys[i].bytes[depth] + 1) : 0;
    (keys.end - keys.first < 32 ? sort_few : sort_many)(d, keys);
    uint32_t at = keys.first;
    for (; at < keys.end && d->ranks[at] == 0; at++)
        d->items[d->item_count++] = d->keys[at].item;
    while (at < keys.end) {
        uint32_t first = at;
        while (at < keys.end && d->ranks[at] == d->ranks[first])
            at++;
        d->labels[d->node_count] = (uint8_t)(d->ranks[first] - 1);
        d->spans[d->node_count++] = (tks_range){first, at};
    }
}

static tks_trie *pack(const draft *d, uint64_t serial) {
    size_t node_bytes = ((size_t)d->node_count + 1) * sizeof *d->nodes;
    size_t item_bytes = d->item_count * sizeof *d->items;
    size_t bytes = sizeof(tks_trie) + node_bytes + item_bytes + d->node_count;
    tks_trie *trie = tks_malloc(bytes);
    if (!trie)
        return NULL;
    char *arrays = (char *)(trie + 1);
    *trie = (tks_trie){.nodes = memcpy(arrays, d->nodes, node_bytes),
                       .items = memcpy(arrays + node_bytes, d->items, item_bytes),
                       .labels = memcpy(arrays + node_bytes + item_bytes, d->labels, d->node_count),
                       .node_count = d->node_count,
                       .item_count = d->item_count,
                       .serial = serial,
                       .bytes = bytes};
    for (uint32_t i = d->nodes[1].first_item; i < d->item_count; i++)
        trie->most_skipped = tks_max(trie->most_skipped, d->items[i].skipped);
    return trie;
}

tks_trie *tks_trie_new(tks_trie_key *keys, uint32_t count, uint64_t serial) {
    size_t most_nodes = 2;
    for (uint32_t i = 0; i < count; i++)
        most_nodes += keys[i].length;
    /* One block for the worst case: pages that no node reaches are never touched. */
    char *block =
        most_nodes > UINT32_MAX
            ? NULL
            : tks_malloc(count * (sizeof *keys + sizeof(tks_trie_item) + sizeof(uint16_t)) +
                         most_nodes * (sizeof(tks_range) + sizeof(tks_trie_node) + 1));
    if (!block)
        return NULL;
    draft d = {.keys = keys, .spare = (tks_trie_key *)block, .node_count = 1};
    d.items = (tks_trie_item *)(d.spare + count);
    d.spans = (tks_range *)(d.items + count);
    d.nodes = (tks_trie_node *)(d.spans + most_nodes);
    d.ranks = (uint16_t *)(d.nodes + most_nodes);
    d.labels = (uint8_t *)(d.ranks + count);
    d.spans[0] = (tks_range){0, count};
    d.labels[0] = 0;
    for (uint32_t node = 0, depth = 0; node < d.node_count; depth++)
        for (uint32_t level_end = d.node_count; node < level_end; node++)
            split(&d, node, depth);
    d.nodes[d.node_count] = (tks_trie_node){d.node_count, d.item_count};
    tks_trie *trie = pack(&d, serial);
    tks_free(block);
    return trie;
}

/* Both tries are in breadth-first order, so what is kept stays in order. Going backwards, a node's
 * children are decided before it. */
tks_trie *tks_trie_select(const tks_trie *trie, const uint32_t *groups, const bool *kept,
                          uint64_t serial) {
    size_t node_count = trie->node_count;
    size_t item_count = trie->item_count;
    /* For each node and each item, how many are kept from it on. */
    uint32_t *nodes_from = tks_malloc((node_count + item_count + 2) * sizeof *nodes_from +
                                      (item_count + 1) * sizeof(tks_trie_item) +
                                      (node_count + 1) * (sizeof(tks_trie_node) + 1));
    if (!nodes_from)
        return NULL;
    uint32_t *items_from = nodes_from + node_count + 1;
    draft d = {.items = (tks_trie_item *)(items_from + item_count + 1)};
    d.nodes = (tks_trie_node *)(d.items + item_count + 1);
    d.labels = (uint8_t *)(d.nodes + node_count + 1);
    items_from[item_count] = nodes_from[node_count] = 0;
    for (size_t item = item_count; item--;)
        items_from[item] = items_from[item + 1] + kept[groups[item]];
    for (size_t node = node_count; node--;) {
        const tks_trie_node *at = &trie->nodes[node];
        nodes_from[node] = nodes_from[node + 1] +
                           (!node | (items_from[at[0].first_item] != items_from[at[1].first_item]) |
                            (nodes_from[at[0].first_child] != nodes_from[at[1].first_child]));
    }
    d.node_count = nodes_from[0];
    d.item_count = items_from[0];
    /* What is dropped is written too, and then overwritten by the next that is kept. */
    for (size_t item = 0; item < item_count; item++)
        d.items[d.item_count - items_from[item]] = trie->items[item];
    for (size_t node = 0; node <= node_count; node++) {
        uint32_t place = d.node_count - nodes_from[node];
        d.nodes[place] = (tks_trie_node){d.node_count - nodes_from[trie->nodes[node].first_child],
                                         d.item_count - items_from[trie->nodes[node].first_item]};
        d.labels[place] = node < node_count ? trie->labels[node] : 0;
    }
    tks_trie *selected = pack(&d, serial);
    tks_free(nodes_from);
    return selected;
}
