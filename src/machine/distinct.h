/* Keeping items or keys distinct: a lexeme's text must differ from those in a frame's `seen`.
 *
 * A cursor's `prefix` is a list of code points, each of which knows its `matches`, the subtree of
 * seen texts that start the same way. Once there are none, the text is new whatever follows.
 *
 * Whether a prefix can still become a new text is worked out when a text is added, and kept in the
 * tree. So no step looks at more of the set than one path and its nearest neighbours. */
#ifndef TKS_MACHINE_DISTINCT_H
#define TKS_MACHINE_DISTINCT_H

#include "machine/seen.h"

typedef struct tks_text_prefix {
    uint32_t header, previous, matches;
#ifndef TKS_NO_HOST_FEATURES
    uint32_t earlier; /* as `matches`, among the texts that identity.h keeps */
#endif
    uint32_t code_point, length;
} tks_text_prefix;

TKS_PORTABLE const DEVICE tks_text_prefix *tks_prefix_at(const THREAD tks_machine *m,
                                                         uint32_t cell) {
    return (const DEVICE tks_text_prefix *)(m->heap.words + cell);
}

/* Of the matches of a text of `length`, those that go on with `code_point`, or that end there if it
 * is TKS_NO_CODE_POINT. 0 for none. */
TKS_PORTABLE uint32_t tks_matches_with(const THREAD tks_machine *m, uint32_t matches,
                                       uint32_t length, uint32_t code_point) {
    return tks_seen_narrow(m, matches, length + 1, code_point);
}

/* Whether the text is a seen one as it stands. */
TKS_PORTABLE bool tks_was_seen(const THREAD tks_machine *m, uint32_t cell) {
    const DEVICE tks_text_prefix *prefix = tks_prefix_at(m, cell);
    return cell && tks_matches_with(m, prefix->matches, prefix->length, TKS_NO_CODE_POINT);
}

/* The length of a number's text up to and with its point, or 0 if it has none. */
TKS_PORTABLE uint32_t tks_point_of(const THREAD tks_machine *m, uint32_t cell) {
    const DEVICE tks_text_prefix *link = tks_prefix_at(m, cell);
    while (link->length && link->code_point != '.')
        link = tks_prefix_at(m, link->previous);
    return link->length;
}

/* Whether a live text of `length` with these matches can finish as one that was not seen. */
TKS_PORTABLE bool tks_can_differ(const THREAD tks_machine *m, uint32_t matches, uint32_t length) {
    return !matches || length < tks_exhausted_at(m, matches);
}

/* Whether the text can go on in some way after which it could only finish as a seen one. If not,
 * the seen texts rule out no token that stays inside the lexeme. */
TKS_PORTABLE bool tks_may_exhaust(const THREAD tks_machine *m, uint32_t prefix) {
    uint32_t matches = prefix ? tks_prefix_at(m, prefix)->matches : 0;
    return matches && tks_exhausted_at(m, matches) != TKS_UNBOUNDED;
}

/* A link for a live text, or 0 if it can no longer differ. */
TKS_PORTABLE uint32_t tks_prefix_new(THREAD tks_machine *m, uint32_t previous, uint32_t matches,
                                     uint32_t code_point, uint32_t length) {
    enum { WORDS = sizeof(tks_text_prefix) / 4 };
    uint32_t cell =
        tks_can_differ(m, matches, length) ? tks_heap_cell(&m->heap, WORDS, WORDS - 3) : 0;
    if (!cell)
        return 0;
    DEVICE tks_text_prefix *prefix = (DEVICE tks_text_prefix *)(m->heap.words + cell);
    prefix->previous = previous;
    prefix->matches = matches;
    prefix->code_point = code_point;
    prefix->length = length;
#ifndef TKS_NO_HOST_FEATURES
    prefix->earlier =
        previous ? tks_seen_narrow(m, tks_prefix_at(m, previous)->earlier, length, code_point) : 0;
#endif
    return cell;
}

TKS_PORTABLE uint32_t tks_prefix_extend(THREAD tks_machine *m, uint32_t cell, uint32_t code_point) {
    const DEVICE tks_text_prefix *last = tks_prefix_at(m, cell);
    return tks_prefix_new(m, cell, tks_matches_with(m, last->matches, last->length, code_point),
                          code_point, last->length + 1);
}

/* A leaf for the prefix's text, cut or padded with ".0" to `length`. 0 on failure. */
TKS_PORTABLE uint32_t tks_text_new(THREAD tks_machine *m, uint32_t cell, uint32_t length,
                                   uint32_t record) {
    uint32_t leaf = tks_leaf_new(m, length, record);
    if (!leaf)
        return 0;
    DEVICE uint32_t *code_points = (DEVICE uint32_t *)(tks_text_at(m, leaf) + 1);
    const DEVICE tks_text_prefix *link = tks_prefix_at(m, cell);
    if (length > link->length) {
        code_points[length - 2] = '.';
        code_points[length - 1] = '0';
    }
    for (; link->length; link = tks_prefix_at(m, link->previous))
        if (link->length <= length)
            code_points[link->length - 1] = link->code_point;
    return leaf;
}

/* ---- Adding a finished text ---- */

/* Whether a live text can finish as a new one, with a next symbol other than `taken`. */
TKS_PORTABLE bool tks_can_diverge(const THREAD tks_machine *m,
                                  const DEVICE tks_lexeme_record *lexeme, uint32_t state,
                                  uint32_t length, uint32_t matches, uint32_t taken) {
    const DEVICE tks_dfa *dfa = m->dfas[lexeme->automaton];
    if (taken != TKS_NO_CODE_POINT && tks_lexeme_accepts(lexeme, dfa, state, length) &&
        !tks_matches_with(m, matches, length, TKS_NO_CODE_POINT))
        return true;
    if (length == lexeme->max_length || !tks_dfa_longest(dfa, state))
        return false;
    for (uint32_t at = 0;; at++) {
        tks_charge(m, 2);
        at = tks_first_live(lexeme, dfa, state, length, at, TKS_NO_CODE_POINT - 1);
        if (at == TKS_NO_CODE_POINT)
            return false;
        if (at != taken && tks_can_differ(m, tks_matches_with(m, matches, length, at), length + 1))
            return true;
    }
}

/* Sets `exhausted_at` for a leaf that is about to join `set`. False if the leaf's lexeme
 * refuses its text. The longest prefix that can still diverge from the text is nearly always among
 * the last few, so each pass looks a little further back. */
TKS_PORTABLE bool tks_find_exhausted_at(const THREAD tks_machine *m, uint32_t set, uint32_t leaf) {
    DEVICE tks_seen_text *text = tks_text_at(m, leaf);
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_at(m, text->lexeme);
    const DEVICE tks_dfa *dfa = m->dfas[lexeme->automaton];
    text->exhausted_at = 0;
    for (uint32_t first = text->length, end = first + 1, span = 1; end && !text->exhausted_at;
         end = first, first = first > span ? first - span : 0, span *= 4) {
        uint32_t state = dfa->start;
        uint32_t matches = tks_seen_narrow(m, set, 0, text->lexeme);
        tks_charge(m, end);
        for (uint32_t length = 0; length < end; length++) {
            uint32_t symbol = tks_key_symbol(m, leaf, length + 1);
            bool ends = length == text->length;
            if (!tks_lexeme_is_live(lexeme, dfa, state, length) ||
                (ends && !tks_lexeme_accepts(lexeme, dfa, state, length)))
                return false;
            if (length >= first && tks_can_diverge(m, lexeme, state, length, matches, symbol))
                text->exhausted_at = ends ? TKS_UNBOUNDED : length + 1;
            state = ends ? state : tks_dfa_next(dfa, state, symbol);
            matches = tks_matches_with(m, matches, length, symbol);
        }
    }
    return true;
}

/* A whole number has two spellings, with and without ".0". The length of the other one, or 0. */
TKS_PORTABLE uint32_t tks_other_spelling(const THREAD tks_machine *m, uint32_t cell) {
    const DEVICE tks_text_prefix *last = tks_prefix_at(m, cell);
    uint32_t point = tks_point_of(m, cell);
    if (!point)
        return last->code_point <= '9' ? last->length + 2 : 0;
    return point + 1 == last->length && last->code_point == '0' ? last->length - 2 : 0;
}

/* The frame's `set` with the prefix's finished text in it, under each lexeme of the frame's keys or
 * items that has it. 0 if it was there already. */
TKS_OUT_OF_LINE uint32_t tks_remember(THREAD tks_machine *m, uint32_t cell, bool is_string,
                                      const DEVICE tks_frame *frame, uint32_t set) {
    if (tks_was_seen(m, cell))
        return 0;
    const DEVICE uint32_t *records;
    uint32_t count;
    if (tks_frame_is_object(m, frame)) {
        records = TKS_AFTER(uint32_t, tks_object_of(m, frame));
        count = tks_object_of(m, frame)->lexeme_count;
    } else {
        uint32_t item = TKS_AFTER(tks_slot, tks_array_of(m, frame))->miss;
        uint32_t parts = tks_value_at(m, item)->parts;
        records = m->program + parts + 1;
        count = m->program[parts];
    }
    uint32_t length = tks_prefix_at(m, cell)->length;
    uint32_t other_length = is_string ? 0 : tks_other_spelling(m, cell);
    for (uint32_t i = 0; i < 2 * count; i++) {
        if (tks_is_string(tks_lexeme_at(m, records[i / 2])) != is_string ||
            (i % 2 && !other_length))
            continue;
        uint32_t leaf = tks_text_new(m, cell, i % 2 ? other_length : length, records[i / 2]);
        if (!leaf)
            return 0;
        if (!tks_find_exhausted_at(m, set, leaf))
            m->heap.used = leaf;
        else if (!(set = tks_seen_add(m, set, leaf)))
            return 0;
    }
    return set;
}

#endif
