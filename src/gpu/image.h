/* Laying the parts of a grammar out for a device, in the forms of layout.h. Each result is a run of
 * words in the scope's arena. */
#ifndef TKS_GPU_IMAGE_H
#define TKS_GPU_IMAGE_H

#include "base/flat_map.h"
#include "gpu/layout.h"
#include "grammar/grammar.h"

/* Appends bytes, padded to whole quads, at the start of a quad. Returns their offset in words. */
static inline uint32_t tks_image_append(tks_scope *scope, tks_words *words, const void *bytes,
                                        size_t length) {
    size_t count = (length + 15) / 16 * 4;
    uint32_t offset = words->count;
    TKS_ROOM(scope, *words, count + 1);
    memset(words->items + offset, 0, count * sizeof *words->items);
    if (bytes)
        memcpy(words->items + offset, bytes, length);
    words->count += (uint32_t)count;
    return offset;
}

/* All that a pack depends on. It has no padding. */
typedef struct tks_pack_key {
    tks_slice_key slices; /* what they have in common */
    tks_automaton *automaton;
} tks_pack_key;

/* An automaton, with the slices of as many of its wide states as a pack's limits allow. */
tks_words tks_pack_of(tks_scope *scope, const tks_vocab *vocab, const tks_pack_key *key,
                      uint32_t mask_words);

/* Appends to a program the tks_continuation_record of every continuation that the parser can give
 * out, the start's first. With `costs`, returns the `rules_bound` of tks_image_costs. */
uint32_t tks_append_continuations(tks_scope *scope, const tks_grammar *grammar,
                                  const tks_costs *costs, tks_words *program);

/* Fails with TKS_ERROR_UNSUPPORTED if a position might not fit a device. `program` and `start` are
 * those of the grammar's image, before its lexemes name packs. */
void tks_check_position_size(tks_scope *scope, const tks_grammar *grammar, const uint32_t *program,
                             uint32_t start);

/* A batch's signatures (see signatures.c). All zeros is empty. */
typedef struct tks_signatures {
    tks_flat_map known; /* from a description to its signature */
    uint32_t last;
    uint32_t key_starts[TKS_BYTE_SET_WORDS]; /* bytes of keys that a token reaches from outside */
    uint32_t most_brackets;                  /* in one token */
} tks_signatures;

void tks_signatures_init(tks_signatures *signatures, const tks_vocab *vocab);

/* Fills the table of an image's program. `serial` names the grammar, and `packs` each automaton. */
void tks_find_signatures(tks_scope *scope, tks_signatures *signatures, const uint32_t *program,
                         uint32_t values, uint32_t serial, const uint32_t *packs, uint32_t *table);

#endif
