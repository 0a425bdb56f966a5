/* uniqueItems over objects and arrays. The machine refuses an item that closes as an earlier one
 * (machine/identity.h), but an exact mask must not let it get that far. So this folder asks, for
 * each token: can an item that so far agrees with earlier ones still differ from them all?
 *
 * The answer comes from a depth-first search over the ways to go on, a key, a bracket or a code
 * point at a time. It ends at the first cursor that can no longer repeat,
 * which for most items is a few steps away. Each value is tried once, so at worst the search meets
 * every earlier item that agrees with this one, and it remembers that (exhausted.c).
 *
 * Under a token budget, the cheapest such way defines the cursor's cost. masks.h applies the
 * answers to slices. */
#ifndef TKS_MATCH_UNIQUE_SEARCH_H
#define TKS_MATCH_UNIQUE_SEARCH_H

#include "match/reader_memory.h"

/* Whether the cursor can finish a text. The byte step makes sure of that for its own results. */
bool tks_avoids_repeats(tks_reader *reader, const tks_cursor *cursor);

/* The machine's `drop_repeats`, for a machine that belongs to a reader. */
void tks_drop_repeats(tks_machine *m, const tks_cursor *before, uint32_t first);

/* The fingerprints of the items that a search has found: a hash set of twice `wanted` slots. */
typedef struct tks_found_items {
    uint64_t *slots;
    uint32_t count, wanted;
} tks_found_items;

/* Whether a cursor that may repeat can finish within `budget`. With `items`, which starts empty, it
 * stands before an item of a root array with TKS_REPEAT_ASSUMED, and `wanted` different items must
 * each fit, whatever texts the array has had. */
bool tks_new_item_fits(tks_reader *reader, const tks_cursor *cursor, int64_t budget,
                       tks_found_items *items);

/* ---- exhausted.c ----
 *
 * A matcher's cache of *exhausted* places: those in an item from which every way leads to an
 * earlier item.
 *
 * Where items have few values and most are used, the search for a new one would meet them all
 * again at every step. A place stays exhausted as its array grows, so an entry holds for
 * any array that begins with the same items, and rollback and copying need no care. */

/* In code points. A search avoids reading a longer text again from its start. */
enum { TKS_SHORT_TEXT = 40 };

typedef struct tks_exhausted_entry {
    tks_fingerprint place;
    tks_fingerprint items; /* of the array that the item must be new in */
    uint32_t steps;        /* that it took to find the place exhausted, or 0 if that is not known */
} tks_exhausted_entry;

/* The entry for a cursor that may repeat. All zeros if its place is not worth one. */
tks_exhausted_entry tks_find_exhausted(const tks_reader *reader, const tks_cursor *c);

/* Without memory, this does nothing. */
void tks_note_exhausted(tks_reader *reader, tks_exhausted_entry entry);

/* Gives a reader that has no cache a copy of another's, if there is memory for it. */
void tks_copy_exhausted_cache(tks_reader *reader, const tks_reader *model);

#endif
