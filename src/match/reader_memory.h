/* A *reader* is the machine as the CPU runs it. This file has its memory and its limits.
 *
 * The machine's array of cursors is used as a stack. Nothing grows during a call, so pointers stay
 * valid: an attempt that runs out of room is abandoned, and tks_reader_retry makes room and says to
 * do it again. */
#ifndef TKS_MATCH_READER_MEMORY_H
#define TKS_MATCH_READER_MEMORY_H

#include "grammar/grammar.h"
#include "machine/hint.h"
#include "match/parser/earley.h"
#include <string.h>

/* What a walk keeps beside each cursor on the stack. */
typedef struct tks_walk_entry {
    uint32_t node;
    uint32_t heap_used : 31;
    uint32_t arrived : 1; /* the cursor read the node's byte, so the node's items fit */
} tks_walk_entry;

typedef struct tks_reader {
    tks_machine machine;     /* first, so that its calls to the host can find the reader */
    int64_t work_left;       /* for this attempt at the call, in comparisons */
    tks_walk_entry *entries; /* one for each cursor */
    const tks_grammar *grammar;
    tks_earley *parsing; /* NULL for a grammar without rules */
    tks_cells *cells;    /* the parser's */
    uint32_t *words;     /* its scratch space for continuations or frames, and for configs */
    tks_config *configs;
    uint32_t word_capacity, config_capacity;
    struct tks_exhausted_entry *exhausted; /* see unique/search.h; NULL until it is needed */
    tks_status status;
    tks_error *error;     /* the current call's */
    uint32_t heap_mark;   /* where the heap stood when the call began */
    uint32_t collect_at;  /* the size of heap at which to look for garbage */
    uint64_t heap_serial; /* unique while the cells below heap_mark stay put; 0 until needed */
} tks_reader;

/* Begins a call, with an empty stack. */
void tks_reader_begin(tks_reader *reader, tks_error *error);

static inline bool tks_reader_failed(const tks_reader *reader) {
    return reader->status || reader->machine.cursors_full || reader->machine.heap.full;
}

TKS_COLD tks_status tks_report_no_work(const tks_grammar *grammar, tks_error *error);
TKS_COLD tks_status tks_report_no_room(const tks_grammar *grammar, tks_error *error);
TKS_COLD void tks_reader_fail_no_work(tks_reader *reader);
TKS_COLD tks_status tks_reader_fail_no_room(tks_reader *reader);

/* Charges for work, at 10 to 30 ns a step. False if the attempt has failed. */
static inline bool tks_reader_spend(tks_reader *reader, uint64_t steps) {
    if ((reader->work_left -= (int64_t)steps * TKS_COMPARISONS_PER_STEP) < 0)
        tks_reader_fail_no_work(reader);
    return !tks_reader_failed(reader);
}

/* How many items of `size` bytes fit one of `parts` equal parts of the matcher's memory. The heap,
 * the collector's scratch and the history have a quarter each, and the stack an
 * eighth. So what passes the limit does not depend on how the arrays happened to grow. */
static inline size_t tks_reader_share(const tks_reader *reader, size_t parts, size_t size) {
    size_t items = reader->grammar->limits.memory / parts / size;
    return items < 1 ? 1 : items < INT32_MAX ? items : INT32_MAX;
}

static inline size_t tks_reader_most_words(const tks_reader *reader) {
    return tks_reader_share(reader, 4, sizeof(uint32_t));
}

/* These make room for that many, or for as many as the limit allows. False when memory runs out. */
bool tks_reader_grow_heap(tks_reader *reader, size_t words);
bool tks_reader_grow_stack(tks_reader *reader, size_t cursors);

/* Makes the room that an attempt lacked, and says whether to try again. If not, the outcome is in
 * reader->status. */
bool tks_reader_retry(tks_reader *reader);

/* Makes the parser forget the cells of this call, which it would otherwise share with equal ones.
 * A mask walk frees cells as it goes, so they may be gone. */
static inline void tks_reader_unshare(tks_reader *reader) {
    if (reader->parsing)
        tks_cell_table_forget(&reader->cells->table, reader->heap_mark);
}

/* Drops the cells made since the call began. */
static inline void tks_reader_discard(tks_reader *reader) {
    tks_reader_unshare(reader);
    reader->machine.heap.used = reader->heap_mark;
}

#endif
