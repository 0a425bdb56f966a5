#include "vocab/index/index.h"

#include "vocab/builder.h"

/* `keys` is scratch, with room for every token. */
static tks_trie *make_trie(tks_vocab_builder *builder, tks_trie_key *keys, bool stripped) {
    const tks_vocab *vocab = builder->vocab;
    uint32_t count = 0;
    for (uint32_t token = 0; token < vocab->count; token++) {
        if (!tks_token_is_text(vocab, token))
            continue;
        tks_bytes piece = tks_piece(vocab, token);
        const uint8_t *bytes = (const uint8_t *)piece.data;
        uint16_t skipped = 0;
        while (stripped && skipped < piece.length && tks_is_json_space(bytes[skipped]))
            skipped++;
        keys[count++] = (tks_trie_key){
            bytes + skipped, (uint32_t)piece.length - skipped, {token, skipped, bytes[0]}};
    }
    return tks_vocab_keep(builder, tks_trie_new(keys, count, ++builder->last_serial));
}

static uint32_t *new_mask(tks_vocab_builder *builder) {
    return tks_vocab_alloc(builder, builder->vocab->words, sizeof(uint32_t));
}

/* Makes each length's mask take in the shorter tokens. A length that no token has shares the mask
 * of the length below. */
static void accumulate_lengths(uint32_t **within, uint32_t words) {
    for (uint32_t length = 1; length < TKS_INDEX_LENGTHS; length++) {
        for (uint32_t word = 0; within[length] && word < words; word++)
            within[length][word] |= within[length - 1][word];
        if (!within[length])
            within[length] = within[length - 1];
    }
}

static void note_extremes(tks_index *index, tks_bytes piece) {
    uint32_t brackets = 0;
    for (size_t at = 0; at < piece.length; at++)
        brackets += piece.data[at] == '{' || piece.data[at] == '[';
    index->most_brackets = tks_max(index->most_brackets, brackets);
    index->longest_piece = tks_max(index->longest_piece, (uint32_t)piece.length);
}

static void add_to_masks(tks_index *index, tks_vocab_builder *builder, uint32_t token,
                         uint32_t *labels) {
    tks_bytes piece = tks_piece(builder->vocab, token);
    tks_bytes rest = piece;
    uint32_t length = tks_read_labels(&rest, false, labels);
    note_extremes(index, piece);
    tks_bit_set(index->text, token);
    if (!length)
        return;
    tks_bit_set(index->well_formed, token);
    if (piece.data[0] == ' ')
        tks_bit_set(index->space_first, token);
    if (memchr(piece.data, '\\', piece.length))
        tks_bit_set(index->with_backslash, token);
    if (tks_is_pending(labels[length - 1]))
        tks_bit_set(index->cut_short, token);
    if (length >= TKS_INDEX_LENGTHS)
        return;
    if (!index->within[length])
        index->within[length] = new_mask(builder);
    tks_bit_set(index->within[length], token);
}

static void add_masks(tks_index *index, tks_vocab_builder *builder) {
    uint32_t *labels = tks_reserve(builder->scope, TKS_MAX_PIECE_BYTES, sizeof *labels);
    index->text = new_mask(builder);
    index->well_formed = new_mask(builder);
    index->cut_short = new_mask(builder);
    index->space_first = new_mask(builder);
    index->with_backslash = new_mask(builder);
    index->within[0] = new_mask(builder);
    for (uint32_t token = 0; token < builder->vocab->count; token++)
        if (tks_token_is_text(builder->vocab, token))
            add_to_masks(index, builder, token, labels);
    accumulate_lengths(index->within, builder->vocab->words);
}

static uint32_t *find_bytes_below(tks_vocab_builder *builder, const tks_trie *trie) {
    const tks_trie_node *nodes = trie->nodes;
    uint32_t *sets = tks_vocab_alloc(builder, trie->node_count, sizeof *sets);
    for (uint32_t node = trie->node_count; node--;)
        for (uint32_t i = nodes[node].first_child; i < nodes[node + 1].first_child; i++)
            sets[node] |=
                trie->labels[i] == '\\' ? UINT32_MAX : sets[i] | tks_rough_bit(trie->labels[i]);
    return sets;
}

tks_index *tks_index_new(tks_vocab_builder *builder) {
    tks_index *index = tks_vocab_alloc(builder, 1, sizeof *index);
    tks_trie_key *keys = tks_reserve(builder->scope, builder->vocab->count, sizeof *keys);
    index->whole = make_trie(builder, keys, false);
    index->stripped = make_trie(builder, keys, true);
    index->bytes_below = find_bytes_below(builder, index->whole);
    index->slice_index = tks_slice_index_new(builder);
    index->words = tks_word_index_new(builder, index->whole, keys);
    add_masks(index, builder);
    atomic_init(&index->last_serial, builder->last_serial);
    return index;
}
