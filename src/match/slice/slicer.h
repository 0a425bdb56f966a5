/* A slice in the making. For the whole vocabulary, the work is split as its index splits the
 * tokens: words.c has the *words*, which are over nine in ten, and other_tokens.c the rest. */
#ifndef TKS_MATCH_SLICE_SLICER_H
#define TKS_MATCH_SLICE_SLICER_H

#include "base/text.h"
#include "grammar/automaton.h"

/* Of one case. With fewer, as with hexadecimal digits, a walk over the trie is short. */
enum { TKS_MANY_LETTERS = 10 };

typedef struct tks_slicer {
    tks_scope *scope;
    const tks_vocab *vocab;
    const tks_slice_index *index;
    const tks_dfa *dfa;
    const uint32_t *shortest, *longest; /* its arrays, which take a multiplication to find */
    tks_slice_key key;
    uint32_t *mask; /* the inside tokens, and one spare word */
    tks_slice_lengths lengths;
    uint64_t work; /* in units of about a nanosecond */
} tks_slicer;

/* Notes that inside tokens may have `least` to `most` code points, and then need `shortest` more
 * and allow `longest`. To note too much makes a slice slower to use, but never wrong. */
static inline void tks_note_bounds(tks_slice_lengths *lengths, uint32_t shortest, uint32_t longest,
                                   uint32_t least, uint32_t most) {
    lengths->most_shortest = tks_max(lengths->most_shortest, shortest);
    lengths->most_total = tks_max(lengths->most_total, most + shortest);
    lengths->least_total = (uint32_t)tks_min64(lengths->least_total, (uint64_t)least + longest);
}

/* Whether a text that is in `state` after `length` code points can finish within the window. If so,
 * notes its lengths. */
static inline bool tks_note_if_fits(tks_slicer *slicer, uint32_t state, uint32_t length) {
    if (!state)
        return false;
    uint32_t shortest = slicer->shortest[state];
    uint32_t longest = slicer->longest[state];
    if ((uint64_t)length + shortest > slicer->key.window.most ||
        (uint64_t)length + longest < slicer->key.window.least)
        return false;
    tks_note_bounds(&slicer->lengths, shortest, longest, length, length);
    return true;
}

/* The same for an unfinished code point, from the state that has this row. */
bool tks_slice_pending(tks_slicer *slicer, const uint32_t *row, uint32_t pending, uint32_t length);

/* Leaves the words for which a walk of the trie is quicker. Returns the row of the slice's state
 * with only the classes that those begin with, or NULL. */
const uint32_t *tks_slice_words(tks_slicer *slicer);

/* Allows those that fit of the words in a mask. The words of one code point are decided already. */
void tks_slice_read_words(tks_slicer *slicer, const uint32_t *undecided);

/* Returns, for each head of a token that closes a string, whether the string may end after it. */
const bool *tks_slice_other_tokens(tks_slicer *slicer);

/* Returns the words of the tks_crossings below the key's node. */
tks_words tks_slice_crossings(tks_slicer *slicer, const tks_trie *trie);

#endif
