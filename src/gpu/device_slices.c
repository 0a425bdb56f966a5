/* A *pack* (see layout.h): making an automaton's slices ahead of time, since a device cannot make
 * them as it goes. A state that is left without one costs time, never exactness: the device then
 * walks the trie. */
#include "gpu/image.h"

#include "base/chars.h"
#include "match/mask_builder.h"
#include "match/slice/slice.h"

enum {
    MOST_SLICES = 1024,
    MOST_PACK_WORDS = 1 << 20,
    MOST_STATES_WITH_ESCAPES = 16,
    WIDE_LETTERS = 10 /* a state that takes fewer has a short walk */
};

typedef struct packer {
    tks_scope *scope;
    const tks_vocab *vocab;
    const tks_pack_key *key;
    const tks_dfa *dfa;
    uint32_t *mask;
    uint32_t mask_words, slice_count;
    tks_words words;
    tks_map parts; /* by content, since many states allow the same tokens */
} packer;

static uint32_t add_part(packer *pack, const void *bytes, size_t length) {
    tks_map_entry *entry = tks_map_add(pack->scope, &pack->parts, bytes, length);
    if (!entry->number)
        entry->number = tks_image_append(pack->scope, &pack->words, bytes, length);
    return (uint32_t)entry->number;
}

static void free_slice(void *slice) {
    tks_slice_free(slice);
}

static void add_slice(packer *pack, uint32_t slot, const tks_trie *trie, uint32_t node,
                      uint32_t state, uint32_t pending) {
    if (pack->slice_count++ >= MOST_SLICES || pack->words.count >= MOST_PACK_WORDS)
        return;
    tks_slice_key key = pack->key->slices;
    key.trie = trie->serial;
    key.node = node;
    key.state = state;
    key.pending = pending;
    tks_slice *slice = tks_or_fail(pack->scope, tks_slice_new(pack->vocab, pack->dfa, trie, &key));
    tks_defer(pack->scope, free_slice, slice);
    size_t mask_bytes = pack->mask_words * sizeof *pack->mask;
    tks_mask_builder inside = {memset(pack->mask, 0, mask_bytes), pack->vocab->words, true, NULL};
    tks_mask_add_tokens(&inside, slice->inside, slice->inside_count, slice->dense);
    tks_device_slice made = {.inside = add_part(pack, pack->mask, mask_bytes),
                             .lengths = slice->lengths,
                             .has_unusual_escapes = slice->has_unusual_escapes};
    const tks_trie *tails = slice->tails;
    if (tails) {
        made.nodes = add_part(pack, tails->nodes, (tails->node_count + 1) * sizeof *tails->nodes);
        made.items = add_part(pack, tails->items, tails->item_count * sizeof *tails->items);
        made.labels = add_part(pack, tails->labels, tails->node_count);
    }
    uint32_t offset = add_part(pack, &made, sizeof made);
    pack->words.items[pack->dfa->size / 4 + slot] = offset;
}

/* Hexadecimal digits do not count as letters: few tokens are made of them alone. */
static bool is_wide(const tks_dfa *dfa, uint32_t state) {
    uint32_t letters = 0;
    for (uint32_t letter = 'g'; letter <= 'z'; letter++)
        letters += tks_dfa_next(dfa, state, letter) || tks_dfa_next(dfa, state, letter ^ 0x20);
    uint32_t wide_code_points = 0;
    for (uint32_t range = 0; range + 1 < dfa->range_count; range++)
        if (tks_dfa_row(dfa, state)[tks_dfa_range_class(dfa, range)])
            wide_code_points +=
                tks_dfa_range_firsts(dfa)[range + 1] - tks_dfa_range_firsts(dfa)[range];
    /* Runs of whitespace are few, but the longest of all tokens. */
    return letters >= WIDE_LETTERS || wide_code_points >= WIDE_LETTERS ||
           tks_dfa_next(dfa, state, ' ') == state;
}

tks_words tks_pack_of(tks_scope *scope, const tks_vocab *vocab, const tks_pack_key *key,
                      uint32_t mask_words) {
    const tks_dfa *dfa = key->automaton->dfa;
    const tks_trie *tries[TKS_TRIE_COUNT] = {vocab->index->whole, vocab->index->stripped};
    packer pack = {scope,      vocab, key, dfa, TKS_NEW(scope, uint32_t, mask_words),
                   mask_words, 0,     {0}, {0}};
    size_t slots = TKS_SLICE_SLOT((size_t)dfa->state_count, 0);
    tks_image_append(scope, &pack.words, NULL, dfa->size + slots * sizeof(uint32_t));
    memcpy(pack.words.items, dfa, dfa->size);
    for (uint32_t which = 0; which < TKS_TRIE_COUNT; which++) {
        uint32_t opening = tks_trie_child(tries[which], 0, key->slices.quoted ? '"' : ' ');
        if (opening && is_wide(dfa, dfa->start))
            add_slice(&pack, which, tries[which], opening, dfa->start, 0);
    }
    for (uint32_t state = 1; state < dfa->state_count; state++) {
        if (!is_wide(dfa, state))
            continue;
        add_slice(&pack, TKS_SLICE_SLOT(state, 0), tries[TKS_TRIE_WHOLE], 0, state, 0);
        if (key->slices.quoted && dfa->state_count <= MOST_STATES_WITH_ESCAPES)
            add_slice(&pack, TKS_SLICE_SLOT(state, 1), tries[TKS_TRIE_WHOLE], 0, state,
                      TKS_PENDING_BACKSLASH);
    }
    return pack.words;
}
