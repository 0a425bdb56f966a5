/* Telling whether two items of an array are equal, where they may be objects or arrays. Only the
 * host does this.
 *
 * Each value in such an array gets a 64-bit fingerprint, which does not depend on key order,
 * whitespace or spelling. The array keeps its items' fingerprints, and refuses a second equal one.
 * Equal values always have equal fingerprints, so a collision could only refuse a new item.
 *
 * An exact mask must also know, before an item ends, whether it can still differ. That takes a
 * search (match/unique/search.h), which most positions avoid: the outermost array keeps every key
 * and scalar that it has had, by path, and an item with any other is new whatever follows. */
#ifndef TKS_MACHINE_IDENTITY_H
#define TKS_MACHINE_IDENTITY_H

#include "machine/machine.h"

#ifndef TKS_NO_HOST_FEATURES
/* Whether an unfinished item that holds the container may turn out equal to an earlier one. */
enum {
    TKS_REPEAT_NO,
    TKS_REPEAT_MAYBE,
    TKS_REPEAT_ASSUMED /* for pricing: every text counts as one that the array has had */
};

/* It lies among the heap's words. */
typedef uint64_t TKS_ALIGNED(4) TKS_MAY_ALIAS tks_fingerprint;

/* In such an array, and in the containers inside it, a frame's `seen` names one of these. */
typedef struct tks_identity {
    uint32_t header;
    /* A set (seen.h). An object has its undeclared keys there. An array of unique items has their
     * fingerprints, and the complement of its `sum` after each item. */
    uint32_t own;
    uint32_t texts; /* a set: the keys and scalars, each filed under its path */
    uint32_t texts_checksum;
    uint32_t path;   /* a hash of the keys that lead here, which leaves out the indexes of items */
    uint32_t repeat; /* a TKS_REPEAT_ value */
    uint32_t values; /* finished so far */
    uint32_t first_key;  /* a search's lowest floating rank that may still come; else 0 */
    tks_fingerprint sum; /* the fingerprint of those values */
    tks_fingerprint key; /* that of the latest key */
} tks_identity;

enum { TKS_IDENTITY_LINKS = 2 };

/* SplitMix64's finalizer: each bit of either input changes about half of the result. */
static inline uint64_t tks_mix(uint64_t hash, uint64_t word) {
    hash = hash * 0xD1342543DE82EF95U + word + 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9U;
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EBU;
    return hash ^ hash >> 31;
}

/* The identity of a frame that is no fork, or NULL. No node of a set has as many links. */
static inline tks_identity *tks_identity_of(const tks_machine *m, const tks_frame *frame) {
    return frame->seen && tks_cell_links(m->heap.words[frame->seen]) == TKS_IDENTITY_LINKS
               ? (tks_identity *)(m->heap.words + frame->seen)
               : (tks_identity *)0;
}

/* Each of these returns a cell, or 0 if the heap is full or an item repeats. */

/* The identity for a container that opens in the frames `parent`. */
uint32_t tks_identity_open(tks_machine *m, uint32_t parent, uint32_t record);

/* The frames around a compared container, once it closes. */
uint32_t tks_identity_close(tks_machine *m, uint32_t cell);

/* The frame after a declared key. */
uint32_t tks_identity_add_name(tks_machine *m, uint32_t cell, const tks_literal *key);

/* The frames after the cursor's lexeme. Without a prefix, its text counts as some new one. For a
 * key, `keys` is the object's new set. */
uint32_t tks_identity_add_lexeme(tks_machine *m, const tks_cursor *cursor, uint32_t keys);

/* The subtree of texts that a lexeme which begins in these frames could repeat. 0 if there are
 * none, or its item is new already. */
uint32_t tks_earlier_texts(const tks_machine *m, uint32_t cell, uint32_t lexeme);

/* In code points, of a subtree of `texts`. */
uint32_t tks_longest_text(const tks_machine *m, uint32_t texts);

/* Whether the array began with the items whose `sum` is `items`. */
bool tks_began_with(const tks_machine *m, const tks_identity *array, uint64_t items);

/* For a frame with an identity: a hash of all that decides how it can finish, except its values. */
uint64_t tks_hash_schema_state(const tks_machine *m, const tks_frame *frame);

/* Whether a value would be read in the same way in both frames, so that they can form a fork. */
bool tks_identities_can_fork(const tks_machine *m, uint32_t a, uint32_t b);

/* Whether an item that the cursor is in, or about to begin, may still repeat an earlier one. If
 * not, the cursor can finish a text as any other does. */
bool tks_may_repeat(const tks_machine *m, const tks_cursor *cursor);
#endif

/* The set of distinct keys or items that a frame has had. */
TKS_PORTABLE uint32_t tks_own_set(const THREAD tks_machine *m, const DEVICE tks_frame *frame) {
#ifndef TKS_NO_HOST_FEATURES
    if (tks_identity_of(m, frame))
        return tks_identity_of(m, frame)->own;
#endif
    (void)m;
    return frame->seen;
}

#endif
