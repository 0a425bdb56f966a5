/* What a matcher can tell about the next bytes, whatever the vocabulary. */
#include "match/matcher.h"

/* Pushes every terminal that can follow the cursors from `first` up. */
static void predict_all(tks_machine *m, uint32_t first) {
    if (m->has_rules)
        tks_predict(m, first, TKS_START_ANY, TKS_NO_BYTE);
}

/* Notes and counts the bytes that the cursors from `first` up take, stopping at `most` of them. */
static uint32_t find_next_bytes(tks_machine *m, uint32_t first, bool allowed[256], uint32_t most) {
    uint32_t hint[TKS_BYTE_SET_WORDS] = {0};
    uint32_t heap_used = m->heap.used;
    uint32_t top = m->count;
    uint32_t count = 0;
    memset(allowed, 0, 256 * sizeof *allowed);
    for (uint32_t i = first; i < top; i++)
        tks_hint(m, &m->cursors[i], hint);
    for (uint32_t byte = 0; byte < 256 && count < most; byte++) {
        if (!tks_bit_test(hint, byte))
            continue;
        for (uint32_t i = first; i < top && m->count == top; i++)
            tks_step(m, &m->cursors[i], (uint8_t)byte);
        allowed[byte] = m->count > top;
        count += allowed[byte];
        m->count = top;
        m->heap.used = heap_used;
    }
    return count;
}

static bool may_take_a_token(tks_reader *reader, tks_position position) {
    tks_machine *m = &reader->machine;
    uint32_t top = m->count;
    for (uint32_t i = 0; i < m->marker_count; i++)
        tks_reader_read_marker(reader, m->cursors + position.first, top - position.first, i);
    bool may = m->count > top;
    m->count = top;
    for (uint32_t i = position.first; i < top; i++)
        may |= tks_takes_ids(&m->cursors[i]);
    return may;
}

static size_t follow_forced(tks_matcher *matcher, char *bytes, size_t capacity) {
    tks_reader *reader = &matcher->reader;
    tks_position at = tks_reader_load(reader, matcher->cursors, tks_matcher_now(matcher));
    size_t length = 0;
    bool next[256];
    while (length < capacity && !at.complete && !tks_reader_failed(reader)) {
        predict_all(&reader->machine, at.first);
        if (may_take_a_token(reader, at) ||
            find_next_bytes(&reader->machine, at.first, next, 2) != 1)
            break;
        reader->machine.count = at.first + at.count;
        bytes[length] = (char)((const bool *)memchr(next, true, sizeof next) - next);
        tks_reader_read(reader, &at, (tks_bytes){bytes + length++, 1});
    }
    return length;
}

tks_status tks_matcher_forced_bytes(tks_matcher *matcher, char *bytes, size_t capacity,
                                    size_t *length, tks_error *error) {
    if (!matcher || !length || (capacity && !bytes))
        return tks_report(error, TKS_ERROR_ARGUMENT, "matcher, bytes and length must not be NULL");
    tks_reader_begin(&matcher->reader, error);
    do
        *length = follow_forced(matcher, bytes, capacity);
    while (tks_reader_retry(&matcher->reader));
    tks_reader_discard(&matcher->reader);
    return matcher->reader.status;
}

tks_status tks_matcher_next_bytes(tks_matcher *matcher, bool allowed[256], tks_error *error) {
    if (!matcher || !allowed)
        return tks_report(error, TKS_ERROR_ARGUMENT, "matcher and allowed must not be NULL");
    tks_reader *reader = &matcher->reader;
    tks_reader_begin(reader, error);
    do {
        tks_reader_load(reader, matcher->cursors, tks_matcher_now(matcher));
        predict_all(&reader->machine, 0);
        find_next_bytes(&reader->machine, 0, allowed, 256);
    } while (tks_reader_retry(reader));
    tks_reader_discard(reader);
    return reader->status;
}
