/* A position on a device: reading a token from one, and writing the next. One thread does this. */
#ifndef TKS_GPU_KERNELS_POSITION_H
#define TKS_GPU_KERNELS_POSITION_H

#include "gpu/kernels/block.h"
#include "machine/mask_rules.h"
#include "machine/read.h"

#define TKS_HEAD_WORDS ((uint32_t)sizeof(tks_position_head) / 4)
#define TKS_CURSOR_WORDS ((uint32_t)sizeof(tks_cursor) / 4)

/* Room for a position's cursors and what they become. */
#define TKS_WORKING_CURSORS (3 * TKS_POSITION_CURSORS)

TKS_DEVICE const DEVICE tks_program_head *tks_program_head_of(const DEVICE uint32_t *program) {
    return (const DEVICE tks_program_head *)program - 1;
}

/* A machine for an image's program, with no room yet for cells or cursors. */
TKS_DEVICE tks_machine tks_machine_for(const DEVICE uint32_t *program, DEVICE uint32_t *heap) {
    const DEVICE tks_program_head *head = tks_program_head_of(program);
    tks_machine m;
    m.program = program;
    m.dfas = (const DEVICE tks_dfa *const DEVICE *)(program - head->offset);
    m.heap.words = heap;
    m.costs = NULL;
    m.cursors = NULL;
    m.scratch = NULL;
    m.heap.used = m.heap.capacity = m.count = m.capacity = 0;
    m.heap.full = m.cursors_full = m.too_long = m.lacked_text = m.compares = false;
    m.has_rules = head->has_rules != 0;
    m.names_tokens = head->names_tokens != 0;
    m.styled = head->styled != 0;
    m.markers = head->markers;
    m.marker_count = head->marker_count;
    return m;
}

TKS_DEVICE const DEVICE tks_position_head *tks_head_of(const DEVICE uint32_t *position) {
    return (const DEVICE tks_position_head *)position;
}

TKS_DEVICE const DEVICE tks_cursor *tks_cursors_of(const DEVICE uint32_t *position) {
    return (const DEVICE tks_cursor *)(position + tks_head_of(position)->cursors);
}

TKS_DEVICE bool tks_drops_space(const DEVICE tks_device_vocab *vocab,
                                const DEVICE uint32_t *position) {
    return vocab->drops_leading_space && (tks_head_of(position)->flags & TKS_POSITION_FIRST);
}

/* A short token's bytes are in its head, which saves a load. */
TKS_DEVICE tks_token tks_token_at(const DEVICE tks_device_vocab *vocab,
                                  const DEVICE uint32_t *position, uint32_t id) {
    const DEVICE tks_token_head *head = &vocab->heads[id];
    tks_token token = {head->length <= TKS_HEAD_BYTES ? (const DEVICE uint8_t *)&head->bytes
                                                      : vocab->bytes + head->start,
                       head->length, id, head->is_text != 0, tks_drops_space(vocab, position)};
    return token;
}

/* The kernel's one copy of reading a token, from the position that the machine's heap starts with.
 * With `has_bytes`, the machine's cursors are those after its bytes already. */
TKS_OUT_OF_LINE tks_machine tks_after_token(tks_machine m, tks_token token, bool has_bytes) {
    const DEVICE tks_position_head *head = (const DEVICE tks_position_head *)m.heap.words;
    const DEVICE tks_cursor *before = (const DEVICE tks_cursor *)(m.heap.words + head->cursors);
    if (!has_bytes)
        tks_read_by_bytes(&m, before, head->count, token);
    tks_read_by_id(&m, 0, before, head->count, token);
    return m;
}

/* The machine with the first position's cursors. */
TKS_DEVICE tks_machine tks_at_start(tks_machine m) {
    uint32_t start = tks_program_head_of(m.program)->start;
    if (!m.has_rules) {
        tks_begin_terminal(&m, start, 0);
        return m;
    }
    uint32_t continuation = tks_continuation_cell(&m, start);
    tks_emit_at(&m, TKS_MODE_END, 0,
                tks_frame_new(&m, TKS_BARE_FRAME_WORDS, continuation, TKS_FRAME_ROOT), 0);
    return m;
}

/* Whether the machine's cursors are those of the position that its heap starts with. */
TKS_DEVICE bool tks_is_unmoved(const THREAD tks_machine *m, uint32_t flags) {
    const DEVICE tks_position_head *head = tks_head_of(m->heap.words);
    bool same = head->flags == flags && head->count == m->count;
    for (uint32_t i = 0; same && i < m->count; i++) {
        const DEVICE tks_cursor *before = &tks_cursors_of(m->heap.words)[i];
        same = before->frame == m->cursors[i].frame && before->length == m->cursors[i].length &&
               tks_agree_except_length(before, &m->cursors[i]);
    }
    return same;
}

/* Copies a cell the first time that it is reached, and leaves its new offset in its header. */
TKS_DEVICE uint32_t tks_move_cell(DEVICE uint32_t *from, uint32_t cell, DEVICE uint32_t *to,
                                  THREAD uint32_t *used) {
    if (!cell)
        return 0;
    uint32_t size = tks_cell_size(from[cell]);
    if (!size)
        return from[cell] >> 16;
    uint32_t place = *used;
    for (uint32_t i = 0; i < size; i++)
        to[place + i] = from[cell + i];
    from[cell] = place << 16;
    *used += size;
    return place;
}

/* Writes the machine's state as a position, and spoils its heap. Cells are laid out in the order
 * that they are reached, so the words do not depend on how the text came about. `to` has room for
 * the whole heap. False if the result is too large to keep. */
TKS_DEVICE bool tks_write_position(THREAD tks_machine *m, uint32_t flags, DEVICE uint32_t *to) {
    uint32_t used = TKS_HEAD_WORDS;
    for (uint32_t i = 0; i < m->count; i++) {
        m->cursors[i].frame = tks_move_cell(m->heap.words, m->cursors[i].frame, to, &used);
        m->cursors[i].prefix = tks_move_cell(m->heap.words, m->cursors[i].prefix, to, &used);
    }
    for (uint32_t cell = TKS_HEAD_WORDS; cell < used; cell += tks_cell_size(to[cell]))
        for (uint32_t link = tks_cell_links(to[cell]); link > 0; link--)
            to[cell + link] = tks_move_cell(m->heap.words, to[cell + link], to, &used);
    tks_position_head head = {used + m->count * TKS_CURSOR_WORDS, used, m->count, flags};
    if (head.count > TKS_POSITION_CURSORS || head.words > TKS_POSITION_WORDS)
        return false;
    *(DEVICE tks_position_head *)to = head;
    for (uint32_t i = 0; i < m->count; i++)
        ((DEVICE tks_cursor *)(to + used))[i] = m->cursors[i];
    return true;
}

#endif
