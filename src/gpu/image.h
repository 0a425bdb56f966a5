/* Laying vocabularies and grammars out for a device, in the forms of layout.h. Nothing here touches
 * one: each result is a run of words in the scope's arena. */
#ifndef TKS_GPU_IMAGE_H
#define TKS_GPU_IMAGE_H

#include "base/map.h"
#include "gpu/layout.h"
#include "grammar/grammar.h"

/* Appends bytes, padded to whole quads, at the start of a quad. Returns their offset in words. */
uint32_t tks_image_append(tks_scope *scope, tks_words *words, const void *bytes, size_t length);

/* A vocabulary's words, and where its parts lie. */
typedef struct tks_vocab_image {
    tks_words words;
    uint32_t nodes[TKS_TRIE_COUNT], items[TKS_TRIE_COUNT], labels[TKS_TRIE_COUNT];
    uint32_t heads, bytes, mask_offsets, eos_ids;
} tks_vocab_image;

/* Masks are `mask_words` long, which is at least the vocabulary's own. */
tks_vocab_image tks_vocab_image_of(tks_scope *scope, const tks_vocab *vocab, uint32_t mask_words);

/* The image's parts, once its words are at `base`. */
tks_device_vocab tks_vocab_image_at(const tks_vocab_image *image, const tks_vocab *vocab,
                                    const uint32_t *base);

/* All that a pack depends on. It has no padding. */
typedef struct tks_pack_key {
    tks_slice_key slices; /* what they have in common */
    tks_automaton *automaton;
} tks_pack_key;

/* An automaton, with the slices of as many of its wide states as a pack's limits allow. */
tks_words tks_pack_of(tks_scope *scope, const tks_vocab *vocab, const tks_pack_key *key,
                      uint32_t mask_words);

typedef struct tks_grammar_image {
    tks_words words; /* which start with room for each pack's address */
    TKS_VEC(tks_pack_key) packs;
    uint32_t program;    /* its offset */
    uint32_t signatures; /* that of their table, which is still zeros; or 0 */
    uint32_t cost_words;
} tks_grammar_image;

/* Fails with TKS_ERROR_UNSUPPORTED if the grammar needs its parser, or more room than a device has.
 */
tks_grammar_image tks_grammar_image_of(tks_scope *scope, const tks_grammar *grammar,
                                       bool has_costs);

/* Appends to a program the tks_continuation_record of every continuation that the parser can give
 * out, the start's first. With `costs`, returns the `rules_bound` of tks_image_costs. */
uint32_t tks_append_continuations(tks_scope *scope, const tks_grammar *grammar,
                                  const tks_costs *costs, tks_words *program);

/* Fails with TKS_ERROR_UNSUPPORTED if a position might not fit a device. `program` and `start` are
 * those of the grammar's image, before its lexemes name packs. */
void tks_check_position_size(tks_scope *scope, const tks_grammar *grammar, const uint32_t *program,
                             uint32_t start);

#endif
