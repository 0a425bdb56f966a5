/* Making a slice: one walk of an automaton over a trie, whose result every grammar can reuse. */
#ifndef TKS_MATCH_SLICE_SLICE_H
#define TKS_MATCH_SLICE_SLICE_H

#include "grammar/automaton.h"
#include "machine/mask_rules.h"
#include "match/mask_builder.h"

/* For tks_slice_free. NULL when memory runs out. */
tks_slice *tks_slice_new(const tks_vocab *vocab, const tks_dfa *dfa, const tks_trie *trie,
                         const tks_slice_key *key);

/* A trie node at which a part of a string may end, with a child that may begin the rest. For a key
 * with `crossings` set, a slice's `inside` has these in place of tokens, by falling `room`. */
typedef struct tks_crossing {
    uint32_t node;
    uint32_t length; /* in code points, from the key's node */
    /* With room for this many more code points, all the tokens below stay inside the part anyway.
     * TKS_UNBOUNDED if some never do. */
    uint32_t room;
} tks_crossing;

enum { TKS_CROSSING_WORDS = sizeof(tks_crossing) / sizeof(uint32_t) };

/* Allows a slice's inside tokens, as far as the lexeme's length bounds let them through. Returns
 * false, perhaps having allowed some, if it takes a slice for the cursor's window. */
bool tks_allow_inside(tks_mask_builder *builder, const tks_vocab *vocab, tks_machine *m,
                      const tks_cursor *cursor, const tks_slice *slice);

#endif
