/* A matcher's cache of *exhausted* places: those in an item from which every way leads to an
 * earlier item.
 *
 * Where items have few values and most are used, the search for a new one (search.h) would meet
 * them all again at every step. A place stays exhausted as its array grows, so an entry holds for
 * any array that begins with the same items, and rollback and copying need no care. */
#ifndef TKS_MATCH_UNIQUE_EXHAUSTED_H
#define TKS_MATCH_UNIQUE_EXHAUSTED_H

#include "match/reader_memory.h"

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
