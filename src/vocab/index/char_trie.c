#include "vocab/index/char_trie.h"

#include "base/order.h"
#include "base/text.h"
#include "vocab/builder.h"

enum { SUMMARY_DEPTHS = 3, SUMMARY_NODES = 6 };

enum { PRINTABLE, ASCII, OTHER };

/* A token's labels, up to its end or its closing quote. */
typedef struct path {
    const uint32_t *labels;
    uint32_t length, token;
    uint32_t kind;
    tks_bytes tail; /* what follows them */
} path;

uint32_t tks_read_labels(tks_bytes *piece, bool quoted, uint32_t *labels) {
    uint32_t count = 0;
    for (uint32_t read = 0; piece->length && read != TKS_READ_QUOTE; piece->length--) {
        uint32_t pending = tks_is_pending(read) ? read : 0;
        read = tks_read(pending, (uint8_t)*piece->data++, quoted);
        if (read == TKS_READ_FAULT || (tks_is_pending(read) && !tks_pending_can_finish(read)))
            return 0;
        count += !pending;
        labels[count - 1] = read;
    }
    return count;
}

static path decode(const tks_vocab *vocab, uint32_t token, bool quoted, uint32_t *labels) {
    path found = {.labels = labels, .token = token, .tail = tks_piece(vocab, token)};
    found.length = tks_read_labels(&found.tail, quoted, labels);
    for (uint32_t i = 0; i < found.length && found.kind != OTHER; i++)
        found.kind = labels[i] >= 0x80 ? OTHER : labels[i] < ' ' ? ASCII : found.kind;
    return found;
}

static uint32_t shared_length(const path *a, const path *b) {
    uint32_t same = 0;
    while (a->kind == b->kind && same < a->length && same < b->length &&
           a->labels[same] == b->labels[same])
        same++;
    return same;
}

static int order_paths(const void *left, const void *right) {
    const path *a = left;
    const path *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    uint32_t same = shared_length(a, b);
    if (same < a->length && same < b->length)
        return a->labels[same] < b->labels[same] ? -1 : 1;
    return a->length != b->length ? tks_order(a->length, b->length) : tks_order(a->token, b->token);
}

static bool is_closed(const path *p) {
    return p->labels[p->length - 1] == TKS_READ_QUOTE;
}

/* Adds sorted paths. Tokens that decode alike get a node each, side by side. */
static void add_nodes(tks_char_trie *trie, const path *paths, uint32_t count, uint32_t no_token,
                      uint32_t *head_of_token) {
    for (const path *p = paths; p < paths + count; p++) {
        uint32_t depth = p > paths ? shared_length(p - 1, p) : 0;
        if (depth < p->length || !is_closed(p)) {
            for (depth -= depth == p->length; depth < p->length; depth++)
                trie->nodes[trie->node_count++] =
                    (tks_char_node){p->labels[depth], no_token, 0, (uint16_t)depth, 0};
            trie->nodes[trie->node_count - 1].value = is_closed(p) ? trie->head_count++ : p->token;
        }
        if (is_closed(p))
            head_of_token[p->token] = trie->head_count - 1;
        trie->most_depth = p->length > trie->most_depth ? p->length : trie->most_depth;
    }
    for (uint32_t node = trie->node_count; node--;) {
        uint32_t after = node + 1;
        while (after < trie->node_count && trie->nodes[after].depth > trie->nodes[node].depth)
            after = trie->nodes[after].after;
        if (after < trie->node_count && trie->nodes[after].depth == trie->nodes[node].depth &&
            tks_is_cut_short(trie->nodes[node].label) && tks_is_cut_short(trie->nodes[after].label))
            after = trie->nodes[after].after;
        trie->nodes[node].after = after;
    }
}

/* False if the subtree has more than ASCII. `first` is the number of tokens before it. */
static bool summarize(const tks_char_trie *trie, uint32_t top, uint32_t first, uint32_t no_token,
                      tks_char_summary *summary) {
    *summary = (tks_char_summary){.first = first, .end = first};
    for (const tks_char_node *node = trie->nodes + top; node < trie->nodes + trie->nodes[top].after;
         node++) {
        if (node->label >= 0x80)
            return false;
        if (node > trie->nodes + top)
            summary->ascii[node->label / 64] |= (uint64_t)1 << node->label % 64;
        summary->end += node->value != no_token;
        summary->longest = node->depth >= summary->longest ? node->depth + 1U : summary->longest;
    }
    return true;
}

static void add_summaries(tks_char_trie *trie, tks_vocab_builder *builder, uint32_t token_count,
                          uint32_t no_token) {
    uint32_t most = tks_min(trie->node_count * SUMMARY_DEPTHS / SUMMARY_NODES, UINT16_MAX);
    trie->summaries = tks_vocab_alloc(builder, most, sizeof *trie->summaries);
    trie->tokens = tks_vocab_alloc(builder, token_count, sizeof *trie->tokens);
    uint16_t count = 0;
    uint32_t listed = 0;
    for (uint32_t at = 0; at < trie->node_count; at++) {
        tks_char_node *node = &trie->nodes[at];
        if (count < most && node->depth < SUMMARY_DEPTHS && node->after - at >= SUMMARY_NODES &&
            summarize(trie, at, listed, no_token, &trie->summaries[count]))
            node->summary = ++count;
        if (node->label < 0x80 && node->value != no_token)
            trie->tokens[listed++] = node->value;
    }
}

static void add_tails(tks_char_trie *trie, tks_vocab_builder *builder, const path *paths,
                      uint32_t count, const uint32_t *head_of_token) {
    tks_trie_key *keys = tks_reserve(builder->scope, count, sizeof *keys);
    uint32_t key_count = 0;
    for (const path *p = paths; p < paths + count; p++) {
        uint8_t lead = (uint8_t)*tks_piece(builder->vocab, p->token).data;
        if (is_closed(p))
            keys[key_count++] = (tks_trie_key){(const uint8_t *)p->tail.data,
                                               (uint32_t)p->tail.length,
                                               {p->token, (uint16_t)(p->length - 1), lead}};
    }
    trie->tails = tks_vocab_keep(builder, tks_trie_new(keys, key_count, ++builder->last_serial));
    trie->heads = tks_vocab_alloc(builder, key_count, sizeof *trie->heads);
    trie->empty_head = trie->head_count;
    for (uint32_t i = 0; i < key_count; i++) {
        trie->heads[i] = head_of_token[trie->tails->items[i].token];
        trie->empty_head = trie->tails->items[i].skipped ? trie->empty_head : trie->heads[i];
    }
    bool *kept = TKS_NEW(builder->scope, bool, trie->head_count + (size_t)1);
    kept[trie->empty_head] = true;
    trie->bare_tails = tks_vocab_keep(
        builder, tks_trie_select(trie->tails, trie->heads, kept, ++builder->last_serial));
}

static int order_escaped(const void *left, const void *right) {
    return tks_compare_u32(&((const tks_escaped_token *)left)->length,
                           &((const tks_escaped_token *)right)->length);
}

static void list_escaped(tks_char_trie *trie, tks_vocab_builder *builder, const path *paths,
                         uint32_t count) {
    trie->escaped = tks_vocab_alloc(builder, count, sizeof *trie->escaped);
    for (const path *p = paths; p < paths + count; p++)
        if (!is_closed(p) &&
            tks_bytes_contain(tks_piece(builder->vocab, p->token), TKS_LITERAL("\\")))
            trie->escaped[trie->escaped_count++] = (tks_escaped_token){p->token, p->length};
    qsort(trie->escaped, trie->escaped_count, sizeof *trie->escaped, order_escaped);
}

tks_char_trie tks_char_trie_new(tks_vocab_builder *builder, const uint32_t *listed, bool quoted) {
    const tks_vocab *vocab = builder->vocab;
    uint32_t no_token = 32 * vocab->words;
    tks_words tokens = {0};
    size_t most_labels = 0;
    for (uint32_t token = 0; token < vocab->usable; token++) {
        if (tks_bit_test(listed, token) && tks_token_is_text(vocab, token)) {
            TKS_PUSH(builder->scope, tokens, token);
            most_labels += tks_piece(vocab, token).length;
        }
    }
    path *paths = tks_reserve(builder->scope, tokens.count, sizeof *paths);
    uint32_t *labels = tks_reserve(builder->scope, most_labels, sizeof *labels);
    uint32_t *head_of_token = tks_reserve(builder->scope, vocab->usable, sizeof *head_of_token);
    uint32_t count = 0;
    for (uint32_t i = 0; i < tokens.count; i++) {
        paths[count] = decode(vocab, tokens.items[i], quoted, labels);
        labels += paths[count].length;
        count += paths[count].length != 0;
    }
    qsort(paths, count, sizeof *paths, order_paths);
    tks_char_trie trie = {.nodes = tks_vocab_alloc(builder, most_labels, sizeof *trie.nodes)};
    add_nodes(&trie, paths, count, no_token, head_of_token);
    add_summaries(&trie, builder, count, no_token);
    if (quoted) {
        add_tails(&trie, builder, paths, count, head_of_token);
        list_escaped(&trie, builder, paths, count);
    }
    return trie;
}
