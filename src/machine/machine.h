/* The machine that runs a program, a byte at a time. The headers in this folder are written for the
 * host and GPUs alike. Throughout, `m` is the machine.
 *
 * A *cursor* is one way to read the text so far: a few registers, and a stack of *frames* in the
 * heap, one for each open object or array. A step turns one cursor into none, one or several, and
 * every cursor that it makes can still finish a text. */
#ifndef TKS_MACHINE_MACHINE_H
#define TKS_MACHINE_MACHINE_H

#include "base/bits.h"
#include "grammar/costs.h"
#include "grammar/heap.h"
#include <stddef.h>

/* Where a cursor stands. Those up to COLON take whitespace. */
enum {
    TKS_MODE_VALUE,       /* before the value `record` */
    TKS_MODE_AFTER,       /* after a member or item of the frame */
    TKS_MODE_CLOSE,       /* in a container that stays empty */
    TKS_MODE_KEY,         /* before a key */
    TKS_MODE_BEFORE_MARK, /* where whitespace may come before the mark `record` */
    TKS_MODE_COLON,       /* after a key, whose value is `record` */
    TKS_MODE_LEXEME,      /* in the lexeme `record` */
    TKS_MODE_LITERAL,     /* in a literal of the table `record` */
    TKS_MODE_NAME,        /* in a declared key of the table `record` */
    TKS_MODE_PAD,         /* in fixed whitespace */
    TKS_MODE_MARK,        /* in the mark `record` */
    TKS_MODE_END,         /* after a whole terminal */
    TKS_MODE_TOKENS,      /* before one of the tokens `record` */
    TKS_MODE_STACK        /* in the stack machine `record` */
};

/* Which name of a register holds depends on the mode. Unused registers are 0, so equal cursors
 * have equal bytes. */
typedef struct tks_cursor {
    uint16_t mode;
    uint16_t spacing; /* the longest run of whitespace */
    uint32_t frame, record;
    union {
        uint32_t state;  /* of a lexeme's automaton */
        uint32_t pad_at; /* the next byte of fixed whitespace, as an offset in the program */
    };
    union {
        uint32_t length; /* a lexeme's code points, as far as its bounds need them counted */
        uint32_t spaces; /* the run of whitespace so far */
        uint32_t stack_depth;
    };
    uint32_t pending; /* a lexeme's unfinished code point: see base/chars.h */
    uint32_t prefix;  /* a lexeme's text, if it must be remembered: see distinct.h */
    union {
        uint32_t low; /* up to `high`, the literals or declared keys that start with the text */
        uint32_t mode_after_pad;
    };
    uint32_t high;
    union {
        uint32_t matched; /* the bytes read of those, or of a mark */
        uint32_t tokens;  /* begun in a lexeme that has `max_tokens` */
    };
} tks_cursor;

/* Whether the cursor is between the parts of a value, where it counts `spaces`. */
TKS_PORTABLE bool tks_takes_whitespace(const THREAD tks_cursor *cursor) {
    return cursor->mode <= TKS_MODE_COLON;
}

TKS_PORTABLE bool tks_is_before_key(const THREAD tks_cursor *cursor) {
    return (cursor->mode == TKS_MODE_PAD ? cursor->mode_after_pad : cursor->mode) == TKS_MODE_KEY;
}

/* Whether it takes tokens by their ids, and not by their bytes. */
TKS_PORTABLE bool tks_takes_ids(const THREAD tks_cursor *cursor) {
    return cursor->mode == TKS_MODE_TOKENS || cursor->mode == TKS_MODE_STACK;
}

TKS_PORTABLE bool tks_takes_bytes(const THREAD tks_cursor *cursor) {
    return cursor->mode != TKS_MODE_END && !tks_takes_ids(cursor);
}

/* What a frame's `record` holds when it is not an object or array. */
enum {
    TKS_FRAME_ROOT, /* the bottom of the stack, under a whole terminal */
    TKS_FRAME_FORK  /* a list of frames, all of which are reading the same value */
};

/* A stack frame. It never changes once a cursor can reach it. */
typedef struct tks_frame {
    uint32_t header;
    union {
        uint32_t parent;
        uint32_t continuation; /* of a root: what the parser expects after the terminal, or 0 */
        uint32_t fork_first;
    };
    union {
        uint32_t seen; /* the keys or items that later ones must differ from: see distinct.h */
        uint32_t fork_rest;
    };
    uint32_t record;
    /* Roots and forks end here. */
    uint32_t count; /* members or items begun; it stops rising once that changes nothing */
    union {
        uint32_t next_rank; /* of the first ordered key that may still come */
        uint32_t hits;      /* the items that count toward `contains` */
        uint32_t array_state;
    };
    uint32_t fixed_cost; /* under a token budget: see frame_cost.h */
    /* Arrays end here. */
    uint32_t missing; /* required keys that have not come */
    uint32_t unused;  /* floating keys that have not come */
    /* A bit follows for each floating key, and one for each extra key. See also keys.h. */
} tks_frame;

enum { TKS_FRAME_LINKS = 2, TKS_BARE_FRAME_WORDS = 4, TKS_ARRAY_FRAME_WORDS = 7 };

typedef struct tks_machine {
    const DEVICE uint32_t *program;
    const DEVICE tks_dfa *const DEVICE *dfas;
    const DEVICE tks_costs *costs; /* NULL without a token budget */
    tks_heap heap;
    DEVICE tks_cursor *cursors; /* steps append their results here */
    uint32_t count, capacity;

    bool cursors_full; /* a result did not fit; like heap.full, this voids the call */
    bool too_long;     /* a text that must be remembered is larger than a cell */
    bool lacked_text;  /* a step needed a text that a mask walk has left out: see mask_rules.h */

    /* What the program has: */
    bool styled;                    /* marks */
    bool compares;                  /* compared values */
    bool has_rules;                 /* several terminals, between which the parser leads */
    bool names_tokens;              /* terminals that take ids */
    uint32_t markers, marker_count; /* a list of the control tokens that marks may spell */

#ifndef TKS_NO_HOST_FEATURES
    /* The CPU's own versions of tks_predict and tks_merge_set: see read.h. */
    bool (*predict)(struct tks_machine *m, uint32_t first, uint32_t start, uint32_t byte);
    void (*merge)(struct tks_machine *m, uint32_t first);
    /* Drops the cursors from `first` up, which `before` became, whose items can only end as earlier
     * ones. `before` may be NULL. */
    void (*drop_repeats)(struct tks_machine *m, const tks_cursor *before, uint32_t first);
    int64_t *work_left; /* in comparisons */
#else
    DEVICE uint32_t *scratch; /* while a token is read, as large as the heap: see read.h */
#endif
} tks_machine;

enum { TKS_COMPARISONS_PER_STEP = 4 };

/* Counts work that grows with the text or the grammar toward the limit max_step_work. All such
 * work passes through here. A device has fixed memory in place of that limit. */
TKS_PORTABLE void tks_charge(const THREAD tks_machine *m, int64_t comparisons) {
#ifndef TKS_NO_HOST_FEATURES
    *m->work_left -= comparisons;
#endif
    (void)m, (void)comparisons;
}

TKS_PORTABLE bool tks_machine_failed(const THREAD tks_machine *m) {
    return m->heap.full || m->cursors_full || m->too_long;
}

/* Charges for a byte step, and says whether the call can go on. */
TKS_PORTABLE bool tks_spend_step(const THREAD tks_machine *m) {
    tks_charge(m, TKS_COMPARISONS_PER_STEP);
#ifndef TKS_NO_HOST_FEATURES
    if (*m->work_left < 0)
        return false;
#endif
    return !tks_machine_failed(m);
}

TKS_PORTABLE void tks_emit(THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    if (m->count < m->capacity)
        m->cursors[m->count++] = *cursor;
    else
        m->cursors_full = true;
}

TKS_PORTABLE void tks_emit_all(THREAD tks_machine *m, const DEVICE tks_cursor *cursors,
                               uint32_t count) {
    if (count > m->capacity - m->count) {
        m->cursors_full = true;
        return;
    }
    DEVICE tks_cursor *room = m->cursors + m->count;
    m->count += count;
    TKS_GPU_NO_UNROLL
    for (uint32_t i = 0; i < count; i++)
        room[i] = cursors[i];
}

/* Takes the cursors from `first` up to `end` out of the array, and moves the later ones down. */
TKS_PORTABLE void tks_remove_cursors(THREAD tks_machine *m, uint32_t first, uint32_t end) {
    TKS_GPU_NO_UNROLL
    for (uint32_t count = m->count; end < count; end++)
        m->cursors[first++] = m->cursors[end];
    m->count = first;
}

TKS_PORTABLE tks_cursor tks_cursor_at(uint32_t mode, uint32_t spacing, uint32_t frame,
                                      uint32_t record) {
    tks_cursor cursor = {
        (uint16_t)mode, (uint16_t)spacing, frame, record, {0}, {0}, 0, 0, {0}, 0, {0}};
    return cursor;
}

TKS_PORTABLE void tks_emit_at(THREAD tks_machine *m, uint32_t mode, uint32_t spacing,
                              uint32_t frame, uint32_t record) {
    tks_cursor cursor = tks_cursor_at(mode, spacing, frame, record);
    tks_emit(m, &cursor);
}

TKS_PORTABLE DEVICE tks_frame *tks_frame_at(const THREAD tks_machine *m, uint32_t cell) {
    return (DEVICE tks_frame *)(m->heap.words + cell);
}

TKS_PORTABLE bool tks_frame_is_root(const THREAD tks_machine *m, uint32_t cell) {
    return tks_frame_at(m, cell)->record == TKS_FRAME_ROOT;
}

TKS_PORTABLE const DEVICE tks_object_record *tks_object_of(const THREAD tks_machine *m,
                                                           const DEVICE tks_frame *frame) {
    return TKS_RECORD(tks_object_record, m->program, frame->record);
}

TKS_PORTABLE const DEVICE tks_array_record *tks_array_of(const THREAD tks_machine *m,
                                                         const DEVICE tks_frame *frame) {
    return TKS_RECORD(tks_array_record, m->program, frame->record);
}

TKS_PORTABLE const DEVICE tks_container_record *tks_container_of(const THREAD tks_machine *m,
                                                                 const DEVICE tks_frame *frame) {
    return TKS_RECORD(tks_container_record, m->program, frame->record);
}

TKS_PORTABLE const DEVICE tks_value_record *tks_value_at(const THREAD tks_machine *m,
                                                         uint32_t record) {
    return TKS_RECORD(tks_value_record, m->program, record);
}

TKS_PORTABLE const DEVICE tks_mark_record *tks_mark_at(const THREAD tks_machine *m,
                                                       uint32_t record) {
    return TKS_RECORD(tks_mark_record, m->program, record);
}

TKS_PORTABLE const DEVICE tks_lexeme_record *tks_lexeme_at(const THREAD tks_machine *m,
                                                           uint32_t record) {
    return TKS_RECORD(tks_lexeme_record, m->program, record);
}

TKS_PORTABLE const DEVICE tks_lexeme_record *tks_lexeme_of(const THREAD tks_machine *m,
                                                           const THREAD tks_cursor *cursor) {
    return tks_lexeme_at(m, cursor->record);
}

TKS_PORTABLE bool tks_is_string(const DEVICE tks_lexeme_record *lexeme) {
    return (lexeme->flags & (TKS_LEXEME_QUOTED | TKS_LEXEME_RAW)) != 0;
}

TKS_PORTABLE bool tks_frame_is_object(const THREAD tks_machine *m, const DEVICE tks_frame *frame) {
    return m->program[frame->record] == TKS_RECORD_OBJECT;
}

/* Floating keys have the bits from 0, and the extra keys those after them. */
TKS_PORTABLE uint32_t tks_extra_key_bit(const DEVICE tks_object_record *object,
                                        const DEVICE tks_lexeme_record *key) {
    return object->floating_count + (key->flags >> TKS_LEXEME_EXTRA_KEY_SHIFT);
}

TKS_PORTABLE bool tks_key_has_come(const DEVICE tks_frame *frame, uint32_t bit) {
    return tks_bit_test(TKS_AFTER(uint32_t, frame), bit);
}

/* A frame with its other words zeroed, or 0 if the heap is full. */
TKS_PORTABLE uint32_t tks_frame_new(THREAD tks_machine *m, uint32_t words, uint32_t parent,
                                    uint32_t record) {
    uint32_t cell = tks_heap_cell(&m->heap, words, TKS_FRAME_LINKS);
    if (!cell)
        return 0;
    TKS_GPU_NO_UNROLL
    for (uint32_t i = 1; i < words; i++)
        m->heap.words[cell + i] = 0;
    tks_frame_at(m, cell)->parent = parent;
    tks_frame_at(m, cell)->record = record;
    return cell;
}

/* A copy to change, or 0 if the heap is full. */
TKS_PORTABLE uint32_t tks_frame_copy(THREAD tks_machine *m, uint32_t original) {
    uint32_t words = tks_cell_size(m->heap.words[original]);
    uint32_t cell = tks_heap_cell(&m->heap, words, TKS_FRAME_LINKS);
    for (uint32_t i = 1; cell && i < words; i++)
        m->heap.words[cell + i] = m->heap.words[original + i];
    return cell;
}

/* A fork of the frame `first` and the frames that `rest` stands for, or 0 if the heap is full. */
TKS_PORTABLE uint32_t tks_fork_new(THREAD tks_machine *m, uint32_t first, uint32_t rest) {
    uint32_t cell = tks_frame_new(m, TKS_BARE_FRAME_WORDS, first, TKS_FRAME_FORK);
    if (cell)
        tks_frame_at(m, cell)->fork_rest = rest;
    return cell;
}

/* Takes the first of the frames that *rest stands for, and leaves the others there, or 0. */
TKS_PORTABLE uint32_t tks_next_frame(const THREAD tks_machine *m, THREAD uint32_t *rest) {
    uint32_t cell = *rest;
    const DEVICE tks_frame *frame = tks_frame_at(m, cell);
    *rest = frame->record == TKS_FRAME_FORK ? frame->fork_rest : 0;
    return frame->record == TKS_FRAME_FORK ? frame->fork_first : cell;
}

/* Where a value that belongs to `frame` leaves off. */
TKS_PORTABLE tks_cursor tks_after_value(const THREAD tks_machine *m, uint32_t spacing,
                                        uint32_t frame) {
    uint32_t mode = tks_frame_is_root(m, frame) ? TKS_MODE_END : TKS_MODE_AFTER;
    return tks_cursor_at(mode, spacing, frame, 0);
}

#endif
