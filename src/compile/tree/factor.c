/* Factoring the prefixes that alternatives share. */
#include "compile/tree/rewrites.h"

#include "base/order.h"
#include "base/utf8.h"

/* Texts first, by their bytes. Ties go to the older node, so the order never rests on qsort. */
static int compare_heads(const void *left, const void *right) {
    const tks_nodes *lists[] = {left, right};
    const tks_node *a = lists[0]->items[0];
    const tks_node *b = lists[1]->items[0];
    if ((a->kind == TKS_NODE_TEXT) != (b->kind == TKS_NODE_TEXT))
        return a->kind == TKS_NODE_TEXT ? -1 : 1;
    int order = a->kind == TKS_NODE_TEXT ? tks_bytes_compare(a->text, b->text) : 0;
    if (order)
        return order;
    if (a == b) {
        a = lists[0]->items[lists[0]->count - 1];
        b = lists[1]->items[lists[1]->count - 1];
    }
    return tks_order(a->number, b->number);
}

/* The bytes of the whole code points that both start with; 0 unless both are texts. */
static size_t shared_length(const tks_node *a, const tks_node *b) {
    size_t length = 0;
    if (a->kind != TKS_NODE_TEXT || b->kind != TKS_NODE_TEXT)
        return 0;
    while (length < a->text.length && length < b->text.length &&
           a->text.data[length] == b->text.data[length])
        length++;
    while (length < a->text.length && tks_utf8_continues((uint8_t)a->text.data[length]))
        length--;
    return length;
}

/* The group is sorted, so what its first and last share, all do. */
static tks_node *merged(tks_tree *tree, tks_nodes *group, uint32_t count) {
    tks_node *head = group[0].items[0];
    size_t shared = shared_length(head, group[count - 1].items[0]);
    tks_node **rests = tks_reserve(tree->scope, count, sizeof(tks_node *));
    for (uint32_t i = 0; i < count; i++) {
        tks_bytes text = group[i].items[0]->text;
        group[i].items[0] =
            shared ? tks_node_text(tree, tks_bytes_from(text, shared)) : tree->empty;
        rests[i] = tks_node_sequence(tree, group[i]);
    }
    if (shared)
        head = tks_node_text(tree, (tks_bytes){head->text.data, shared});
    return tks_node_then(tree, head, tks_node_of(tree, TKS_NODE_CHOICE, rests, count));
}

tks_nodes tks_factor_prefixes(tks_tree *tree, tks_nodes *alternatives, uint32_t count) {
    tks_nodes result = {0};
    tks_spend(tree->scope, (uint64_t)16 * count);
    qsort(alternatives, count, sizeof *alternatives, compare_heads);
    for (uint32_t first = 0, end; first < count; first = end) {
        const tks_node *head = alternatives[first].items[0];
        for (end = first + 1; end < count; end++)
            if (alternatives[end].items[0] != head &&
                !shared_length(head, alternatives[end].items[0]))
                break;
        if (end - first >= TKS_FACTOR_MIN)
            TKS_PUSH(tree->scope, result, merged(tree, alternatives + first, end - first));
        else
            for (uint32_t i = first; i < end; i++)
                TKS_PUSH(tree->scope, result, tks_node_sequence(tree, alternatives[i]));
    }
    return result;
}
