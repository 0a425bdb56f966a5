/* Merging cursors, which keeps an ambiguous schema's cursors from multiplying with its depth. */
#ifndef TKS_MACHINE_MERGE_H
#define TKS_MACHINE_MERGE_H

#include "machine/identity.h"
#include "machine/seen.h"

/* Compares two cells from their word `from` on. */
TKS_PORTABLE bool tks_cells_agree(const THREAD tks_machine *m, uint32_t a, uint32_t b,
                                  uint32_t from) {
    const DEVICE uint32_t *words = m->heap.words;
    if (a == b)
        return true;
    if (!a || !b || words[a] != words[b])
        return false;
    while (from < tks_cell_size(words[a]) && words[a + from] == words[b + from])
        from++;
    return from == tks_cell_size(words[a]);
}

/* For frames that are no forks. Roots are alike if their continuations are. Two cursors that read
 * the same item each build their own copy of the set, so sets are compared by content. */
TKS_GPU_OUT_OF_LINE bool tks_frames_agree(const THREAD tks_machine *m, uint32_t a, uint32_t b) {
    const DEVICE tks_frame *left = tks_frame_at(m, a);
    const DEVICE tks_frame *right = tks_frame_at(m, b);
    if (left->record == TKS_FRAME_ROOT && right->record == TKS_FRAME_ROOT)
        return tks_cells_agree(m, left->continuation, right->continuation, 1);
    if (left->parent != right->parent || !tks_cells_agree(m, a, b, 1 + TKS_FRAME_LINKS))
        return false;
#ifndef TKS_NO_HOST_FEATURES
    if (tks_identity_of(m, left)) /* its fingerprints stand for its sets */
        return tks_cells_agree(m, left->seen, right->seen, 1 + TKS_IDENTITY_LINKS);
#endif
    return left->seen == right->seen || tks_seen_agree(m, left->seen, right->seen);
}

/* Whether the frames that `all` stands for begin with those of `some`. Each reading of a compared
 * value makes its own copy of a fork, so forks too are compared by content. */
TKS_PORTABLE bool tks_frames_begin_with(const THREAD tks_machine *m, uint32_t all, uint32_t some) {
    while (some && some != all)
        if (!all || !tks_frames_agree(m, tks_next_frame(m, &all), tks_next_frame(m, &some)))
            return false;
    return true;
}

TKS_PORTABLE bool tks_agree_except_length(const DEVICE tks_cursor *a, const DEVICE tks_cursor *b) {
    return a->record == b->record && a->mode == b->mode && a->state == b->state &&
           a->pending == b->pending && a->prefix == b->prefix && a->low == b->low &&
           a->high == b->high && a->matched == b->matched && a->spacing == b->spacing;
}

/* Makes `kept` stand for `other` too, if it can. Cursors that are about to read one value for
 * different frames become one, which returns to all those frames after the value. */
TKS_GPU_OUT_OF_LINE bool tks_absorb(THREAD tks_machine *m, DEVICE tks_cursor *kept,
                                    const DEVICE tks_cursor *other) {
    tks_charge(m, 1);
    if (!tks_agree_except_length(kept, other))
        return false;
    if (kept->length != other->length) {
        /* The shorter text takes all that the longer does, once it is long enough itself. */
        uint32_t length = kept->length < other->length ? kept->length : other->length;
        bool covers = kept->mode == TKS_MODE_LEXEME &&
                      length >= tks_lexeme_at(m, kept->record)->min_length &&
                      tks_frames_begin_with(m, kept->frame, other->frame) &&
                      tks_frames_begin_with(m, other->frame, kept->frame);
        kept->length = covers ? length : kept->length;
        return covers;
    }
    for (uint32_t rest = kept->frame; rest; tks_next_frame(m, &rest)) {
        tks_charge(m, 1);
        if (tks_frames_begin_with(m, rest, other->frame))
            return true;
    }
    if (kept->mode != TKS_MODE_VALUE || tks_frame_is_root(m, kept->frame) ||
        tks_frame_at(m, other->frame)->record < TKS_PROGRAM_FIRST_RECORD ||
        tks_value_at(m, kept->record)->distinct)
        return false;
#ifndef TKS_NO_HOST_FEATURES
    if (tks_value_at(m, kept->record)->compared &&
        !tks_identities_can_fork(m, kept->frame, other->frame))
        return false;
#endif
    uint32_t fork = tks_fork_new(m, other->frame, kept->frame);
    kept->frame = fork ? fork : kept->frame;
    return true;
}

/* Merges the cursors from `first` up. */
TKS_PORTABLE void tks_merge_cursors(THREAD tks_machine *m, uint32_t first) {
    uint32_t kept = first;
    for (uint32_t i = first; i < m->count; i++) {
        uint32_t twin = first;
        while (twin < kept && !tks_absorb(m, &m->cursors[twin], &m->cursors[i]))
            twin++;
        if (twin == kept)
            m->cursors[kept++] = m->cursors[i];
    }
    m->count = kept;
}

/* Equal for cursors that can merge, but for a fork and one of its own frames. Those stay apart
 * until their value ends, which costs a little time and changes no mask. */
TKS_PORTABLE uint32_t tks_cursor_hash(const THREAD tks_machine *m, tks_cursor cursor) {
    uint32_t container = cursor.mode == TKS_MODE_VALUE ? 0 : tks_frame_at(m, cursor.frame)->record;
    /* Of the texts that are long enough, the shortest stands for all. */
    bool long_enough =
        cursor.mode == TKS_MODE_LEXEME && cursor.length >= tks_lexeme_of(m, &cursor)->min_length;
    uint32_t hash = (cursor.record ^ (uint32_t)cursor.mode << 27) * 0x9E3779B1U + container;
    hash = (hash ^ hash >> 15) * 0x85EBCA6BU + cursor.state;
    hash =
        (hash ^ hash >> 15) * 0xC2B2AE35U + ((long_enough ? 0 : cursor.length) ^ cursor.low << 16);
    return (hash ^ hash >> 15) * 0x9E3779B1U;
}

/* The same for many, as a wide union has: each is compared only with those of its hash. `buckets`
 * is scratch space of two words for each cursor. */
TKS_OUT_OF_LINE void tks_merge_by_hash(THREAD tks_machine *m, uint32_t first,
                                       DEVICE uint32_t *buckets) {
    DEVICE tks_cursor *cursors = m->cursors + first;
    uint32_t count = m->count - first;
    DEVICE uint32_t *next = buckets + count; /* both hold 1 more than an index, or 0 */
    for (uint32_t i = 0; i < count; i++)
        buckets[i] = next[i] = 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count && tks_spend_step(m); i++) {
        DEVICE uint32_t *link = &buckets[(uint64_t)tks_cursor_hash(m, cursors[i]) * count >> 32];
        while (*link && !tks_absorb(m, &cursors[*link - 1], &cursors[i]))
            link = &next[*link - 1];
        if (!*link) {
            cursors[kept++] = cursors[i];
            *link = kept;
        }
    }
    m->count = first + kept;
}

#endif
