#include "match/reader_memory.h"

#include "base/memory.h"
#include <inttypes.h>

enum { GROWTH = 4 };

static size_t most_cursors(const tks_reader *reader) {
    return tks_reader_share(reader, 8, sizeof(tks_cursor) + sizeof(tks_walk_entry));
}

bool tks_reader_grow_stack(tks_reader *reader, size_t cursors) {
    uint32_t capacity = reader->machine.capacity;
    size_t most = most_cursors(reader);
    size_t needed = cursors < most ? cursors : most;
    return tks_grow_within(&reader->entries, &capacity, needed, most, sizeof *reader->entries) &&
           tks_grow_within(&reader->machine.cursors, &reader->machine.capacity, needed, most,
                           sizeof(tks_cursor));
}

bool tks_reader_grow_heap(tks_reader *reader, size_t words) {
    tks_heap *heap = &reader->machine.heap;
    size_t most = tks_reader_most_words(reader);
    return tks_grow_within(&heap->words, &heap->capacity, words < most ? words : most, most,
                           sizeof *heap->words);
}

tks_status tks_report_no_work(const tks_grammar *grammar, tks_error *error) {
    return tks_report(error, TKS_ERROR_LIMIT,
                      "matching takes more steps than the limit max_step_work (%" PRId64 ")",
                      grammar->limits.step_work);
}

tks_status tks_report_no_room(const tks_grammar *grammar, tks_error *error) {
    return tks_report(
        error, TKS_ERROR_LIMIT,
        "the text is so deep or ambiguous that it passes the limit max_matcher_memory (%zu)",
        grammar->limits.memory);
}

void tks_reader_fail_no_work(tks_reader *reader) {
    reader->work_left = 0;
    if (!tks_reader_failed(reader))
        reader->status = tks_report_no_work(reader->grammar, reader->error);
}

tks_status tks_reader_fail_no_room(tks_reader *reader) {
    reader->collect_at = 0; /* so that a rollback makes room at once */
    return reader->status = tks_report_no_room(reader->grammar, reader->error);
}

void tks_reader_begin(tks_reader *reader, tks_error *error) {
    tks_machine *m = &reader->machine;
    reader->status = TKS_OK;
    reader->error = error;
    reader->work_left = reader->grammar->limits.step_work * TKS_COMPARISONS_PER_STEP;
    reader->heap_mark = m->heap.used;
    m->count = 0;
    m->cursors_full = m->too_long = m->lacked_text = m->heap.full = false;
}

bool tks_reader_retry(tks_reader *reader) {
    tks_machine *m = &reader->machine;
    if (m->too_long)
        reader->status =
            tks_report(reader->error, TKS_ERROR_LIMIT,
                       "a text that must be unique passes the limit of 65,531 code points");
    if (!tks_reader_failed(reader))
        return false;
    tks_reader_discard(reader);
    if (reader->status)
        return false;
    if ((m->heap.full && m->heap.capacity >= tks_reader_most_words(reader)) ||
        (m->cursors_full && m->capacity >= most_cursors(reader)))
        tks_reader_fail_no_room(reader);
    else if ((m->heap.full && !tks_reader_grow_heap(reader, (size_t)m->heap.capacity * GROWTH)) ||
             (m->cursors_full && !tks_reader_grow_stack(reader, (size_t)m->capacity * GROWTH)))
        reader->status = tks_report_no_memory(reader->error);
    else
        tks_reader_begin(reader, reader->error);
    return !reader->status;
}
