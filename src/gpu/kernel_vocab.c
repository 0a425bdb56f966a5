/* Uploading a vocabulary, as one run of words that a tks_device_vocab points into. */
#include "gpu/kernel_batch.h"

/* For every id below the width. Those past the last token are all zeros. */
static void append_heads(tks_scope *scope, tks_words *words, const tks_vocab *vocab) {
    tks_token_head *heads = TKS_NEW(scope, tks_token_head, vocab->width);
    for (uint32_t token = 0; token < vocab->count && token < vocab->width; token++) {
        tks_bytes piece = tks_piece(vocab, token);
        heads[token] = (tks_token_head){0, vocab->starts[token], (uint16_t)piece.length,
                                        (vocab->roles[token] & TKS_TOKEN_TEXT) != 0,
                                        (vocab->roles[token] & TKS_TOKEN_EOS) != 0};
        memcpy(&heads[token].bytes, piece.data, (size_t)tks_min64(piece.length, TKS_HEAD_BYTES));
    }
    tks_image_append(scope, words, heads, vocab->width * sizeof *heads);
}

static uint32_t append_masks(tks_scope *scope, tks_words *words, const tks_vocab *vocab,
                             uint32_t mask_words) {
    const uint32_t *masks[TKS_MASK_COUNT];
    _Static_assert(TKS_MASK_WELL_FORMED == TKS_INDEX_LENGTHS, "a mask for each length");
    for (uint32_t length = 0; length < TKS_INDEX_LENGTHS; length++)
        masks[length] = vocab->index->within[length];
    masks[TKS_MASK_WELL_FORMED] = vocab->index->well_formed;
    masks[TKS_MASK_TEXT] = vocab->index->text;
    masks[TKS_MASK_BACKSLASH] = vocab->index->with_backslash;
    masks[TKS_MASK_LEADING_SPACE] = vocab->index->space_first;
    masks[TKS_MASK_CUT_SHORT] = vocab->index->cut_short;
    uint32_t *with[TKS_MASK_COUNT - TKS_MASK_WITH];
    for (uint32_t kind = 0; kind < TKS_MASK_COUNT - TKS_MASK_WITH; kind++)
        masks[TKS_MASK_WITH + kind] = with[kind] = TKS_NEW(scope, uint32_t, vocab->words);
    for (uint32_t token = 0; token < vocab->count && token < vocab->width; token++) {
        tks_bytes piece = tks_piece(vocab, token);
        for (size_t at = piece.length && piece.data[0] == ' '; at < piece.length; at++)
            tks_bit_set(with[tks_byte_kind((uint8_t)piece.data[at])], token);
    }

    uint32_t table = tks_image_append(scope, words, NULL, TKS_MASK_COUNT * sizeof(uint32_t));
    uint32_t offset = 0;
    for (uint32_t i = 0; i < TKS_MASK_COUNT; i++) {
        if (!i || masks[i] != masks[i - 1]) {
            offset = tks_image_append(scope, words, NULL, mask_words * sizeof(uint32_t));
            memcpy(words->items + offset, masks[i], vocab->words * sizeof(uint32_t));
        }
        words->items[table + i] = offset - table;
    }
    return table;
}

static uint32_t first_child_after(const tks_trie *trie, uint8_t byte) {
    const tks_trie_node *node = trie->nodes + tks_trie_child(trie, 0, byte);
    return node > trie->nodes && node[0].first_child < node[1].first_child ? node->first_child : 0;
}

static void upload_vocab(tks_scope *scope, void *argument) {
    const tks_upload *upload = argument;
    tks_kernel_batch *own = (tks_kernel_batch *)upload->batch;
    const tks_vocab *vocab = own->base.vocab;
    const tks_trie *tries[TKS_TRIE_COUNT] = {vocab->index->whole, vocab->index->stripped};
    tks_words words = {0};
    append_heads(scope, &words, vocab);
    uint32_t nodes[TKS_TRIE_COUNT], items[TKS_TRIE_COUNT], labels[TKS_TRIE_COUNT];
    for (uint32_t which = 0; which < TKS_TRIE_COUNT; which++) {
        const tks_trie *trie = tries[which];
        nodes[which] = tks_image_append(scope, &words, trie->nodes,
                                        (trie->node_count + 1) * sizeof *trie->nodes);
        items[which] =
            tks_image_append(scope, &words, trie->items, trie->item_count * sizeof *trie->items);
        labels[which] = tks_image_append(scope, &words, trie->labels, trie->node_count);
    }
    uint32_t bytes = tks_image_append(scope, &words, vocab->bytes, vocab->starts[vocab->count]);
    uint32_t eos_ids =
        tks_image_append(scope, &words, vocab->eos_ids, vocab->eos_count * sizeof(int32_t));
    uint32_t masks = append_masks(scope, &words, vocab, tks_mask_stride(&own->base.memory));
    const uint32_t *base = own->vocab_block = tks_kernel_copy_words(upload->queue, &words);
    if (!base)
        return;

    tks_signatures_init(&own->signatures, vocab);
    tks_device_vocab *placed = &own->base.memory.vocab;
    *placed = (tks_device_vocab){.heads = (const tks_token_head *)base,
                                 .bytes = (const uint8_t *)(base + bytes),
                                 .mask_offsets = base + masks,
                                 .eos_ids = (const int32_t *)(base + eos_ids),
                                 .eos_count = vocab->eos_count,
                                 .drops_leading_space = vocab->drops_leading_space,
                                 .most_brackets = own->signatures.most_brackets,
                                 .space = tks_trie_child(vocab->index->whole, 0, ' '),
                                 .quote = tks_trie_child(vocab->index->stripped, 0, '"')};
    for (uint32_t which = 0; which < TKS_TRIE_COUNT; which++)
        placed->tries[which] = (tks_device_trie){
            (const tks_trie_node *)(base + nodes[which]),
            (const tks_trie_item *)(base + items[which]),
            (const uint8_t *)(base + labels[which]),
            tries[which]->most_skipped,
            which,
            {first_child_after(tries[which], ' '), first_child_after(tries[which], '"')}};
}

void tks_kernel_upload_vocab(tks_device_batch *batch, tks_queue *queue) {
    if (tks_scope_run(UINT64_MAX, upload_vocab, &(tks_upload){.batch = batch, .queue = queue},
                      NULL))
        queue->status = tks_report_no_memory(queue->error);
}
