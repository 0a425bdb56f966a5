/* Keeping items or keys distinct.
 *
 * A frame's `seen` lists the decoded texts that it has had. A lexeme that must differ from them
 * has a guard: a chain of its code points, each link of which knows the first seen text that starts
 * the same way. Once there is none, the lexeme is new whatever follows. */
#ifndef TKS_MACHINE_DISTINCT_H
#define TKS_MACHINE_DISTINCT_H

#include "machine/machine.h"
#include "machine/reach.h"

/* A host defines this first, to count work: see match/tally.h. */
#ifndef TKS_TALLY
#define TKS_TALLY(m, comparisons)
#endif

/* Its code points follow. */
typedef struct tks_seen {
    uint32_t header, next;
    uint32_t quoted, length;
} tks_seen;

typedef struct tks_guard {
    uint32_t header, previous, rival;
    uint32_t code_point, length;
} tks_guard;

TKS_PORTABLE tks_seen *tks_seen_at(const tks_machine *m, uint32_t cell) {
    return (tks_seen *)(m->heap.words + cell);
}

TKS_PORTABLE const tks_guard *tks_guard_at(const tks_machine *m, uint32_t cell) {
    return (const tks_guard *)(m->heap.words + cell);
}

/* The next seen text that shares its first `length` code points with `rival`, or 0. */
TKS_PORTABLE uint32_t tks_next_rival(const tks_machine *m, uint32_t rival, uint32_t length) {
    const tks_seen *model = tks_seen_at(m, rival);
    for (uint32_t cell = model->next; cell; cell = tks_seen_at(m, cell)->next) {
        const tks_seen *other = tks_seen_at(m, cell);
        TKS_TALLY(m, 2 + length / 4);
        if (other->quoted != model->quoted || other->length < length)
            continue;
        uint32_t same = 0;
        while (same < length &&
               TKS_AFTER(uint32_t, other)[same] == TKS_AFTER(uint32_t, model)[same])
            same++;
        if (same == length)
            return cell;
    }
    return 0;
}

/* The first rival that goes on with `code_point`, or ends there if that is TKS_NO_CODE_POINT. */
TKS_PORTABLE uint32_t tks_rival_with(const tks_machine *m, uint32_t rival, uint32_t length,
                                     uint32_t code_point) {
    for (; rival; rival = tks_next_rival(m, rival, length)) {
        const tks_seen *seen = tks_seen_at(m, rival);
        if ((seen->length > length ? TKS_AFTER(uint32_t, seen)[length] : TKS_NO_CODE_POINT) ==
            code_point)
            break;
    }
    return rival;
}

/* Whether the text can end here, or leave all its rivals with the next code point. */
TKS_PORTABLE bool tks_can_part(const tks_machine *m, const tks_lexeme_record *lexeme,
                               uint32_t state, uint32_t length, uint32_t rival) {
    const tks_dfa *dfa = m->dfas[lexeme->automaton];
    uint64_t low = 0, high = 0; /* the ASCII that some rival goes on with */
    bool may_end = tks_lexeme_accepts(lexeme, dfa, state, length);
    for (uint32_t cell = rival; cell; cell = tks_next_rival(m, cell, length)) {
        const tks_seen *seen = tks_seen_at(m, cell);
        const uint32_t *next = TKS_AFTER(uint32_t, seen) + length;
        if (seen->length == length)
            may_end = false;
        else if (*next < 0x40)
            low |= (uint64_t)1 << *next;
        else if (*next < 0x80)
            high |= (uint64_t)1 << (*next - 0x40);
    }
    for (uint32_t at = 0; !may_end; at++) {
        at = tks_first_live(lexeme, dfa, state, length, at, TKS_NO_CODE_POINT - 1);
        if (at == TKS_NO_CODE_POINT)
            return false;
        if (at < 0x80 ? !((at < 0x40 ? low : high) >> at % 64 & 1)
                      : !tks_rival_with(m, rival, length, at))
            break;
    }
    return true;
}

/* Whether every live text has more ways to finish than could ever be seen. */
TKS_PORTABLE bool tks_always_differs(const tks_machine *m, const tks_lexeme_record *lexeme) {
    return (m->dfas[lexeme->automaton]->flags & TKS_DFA_ENDLESS) &&
           lexeme->max_length == TKS_UNBOUNDED;
}

/* Whether a live text can finish as one that was not seen. If it can, it parts from its rivals
 * somewhere along one of them. */
TKS_PORTABLE bool tks_can_differ(const tks_machine *m, const tks_lexeme_record *lexeme,
                                 uint32_t state, uint32_t length, uint32_t first_rival) {
    const tks_dfa *dfa = m->dfas[lexeme->automaton];
    if (!first_rival || tks_always_differs(m, lexeme))
        return true;
    for (uint32_t path = first_rival; path; path = tks_next_rival(m, path, length)) {
        const tks_seen *seen = tks_seen_at(m, path);
        uint32_t at_state = state;
        uint32_t rival = first_rival;
        for (uint32_t at = length; tks_lexeme_is_live(lexeme, dfa, at_state, at); at++) {
            if (tks_can_part(m, lexeme, at_state, at, rival))
                return true;
            if (at == seen->length)
                break;
            at_state = tks_dfa_next(dfa, at_state, TKS_AFTER(uint32_t, seen)[at]);
            rival = tks_rival_with(m, rival, at, TKS_AFTER(uint32_t, seen)[at]);
        }
    }
    return false;
}

/* A link for a text that is now in `state`, or 0 if it can no longer differ. */
TKS_PORTABLE uint32_t tks_guard_new(tks_machine *m, const tks_lexeme_record *lexeme, uint32_t state,
                                    tks_guard guard) {
    if (!tks_can_differ(m, lexeme, state, guard.length, guard.rival))
        return 0;
    uint32_t cell = tks_heap_cell(&m->heap, sizeof guard / 4, 2);
    if (cell) {
        guard.header = m->heap.words[cell];
        *(tks_guard *)(m->heap.words + cell) = guard;
    }
    return cell;
}

TKS_PORTABLE uint32_t tks_guard_start(tks_machine *m, const tks_lexeme_record *lexeme,
                                      uint32_t seen) {
    while (seen && tks_seen_at(m, seen)->quoted != (lexeme->flags & TKS_LEXEME_QUOTED))
        seen = tks_seen_at(m, seen)->next;
    tks_guard guard = {0, 0, seen, 0, 0};
    return tks_guard_new(m, lexeme, m->dfas[lexeme->automaton]->start, guard);
}

TKS_PORTABLE uint32_t tks_guard_extend(tks_machine *m, const tks_lexeme_record *lexeme,
                                       uint32_t state, uint32_t cell, uint32_t code_point) {
    const tks_guard *last = tks_guard_at(m, cell);
    tks_guard guard = {0, cell, tks_rival_with(m, last->rival, last->length, code_point),
                       code_point, last->length + 1};
    return tks_guard_new(m, lexeme, state, guard);
}

/* Lists the guard's text before `next`, cut or padded with ".0" to `length`. 0 on failure. */
TKS_PORTABLE uint32_t tks_seen_new(tks_machine *m, uint32_t cell, uint32_t length, uint32_t quoted,
                                   uint32_t next) {
    uint32_t words = (uint32_t)sizeof(tks_seen) / 4 + length;
    if (words > TKS_CELL_MAX_WORDS) {
        m->too_long = true;
        return 0;
    }
    uint32_t added = tks_heap_cell(&m->heap, words, 1);
    if (!added)
        return 0;
    tks_seen *seen = tks_seen_at(m, added);
    uint32_t *text = (uint32_t *)(seen + 1);
    seen->next = next;
    seen->quoted = quoted;
    seen->length = length;
    const tks_guard *link = tks_guard_at(m, cell);
    if (length > link->length) {
        text[length - 2] = '.';
        text[length - 1] = '0';
    }
    for (; link->length; link = tks_guard_at(m, link->previous))
        if (link->length <= length)
            text[link->length - 1] = link->code_point;
    return added;
}

/* The list with the guard's finished text in it, or 0 if it was there already. A whole number goes
 * in under both its spellings, with and without ".0". */
TKS_PORTABLE uint32_t tks_remember(tks_machine *m, uint32_t cell, uint32_t quoted, uint32_t list) {
    const tks_guard *guard = tks_guard_at(m, cell);
    uint32_t length = guard->length;
    if (tks_rival_with(m, guard->rival, length, TKS_NO_CODE_POINT))
        return 0;
    list = tks_seen_new(m, cell, length, quoted, list);
    if (!list || quoted || guard->code_point > '9')
        return list;
    const uint32_t *text = TKS_AFTER(uint32_t, tks_seen_at(m, list));
    uint32_t point = 0;
    while (point < length && text[point] != '.')
        point++;
    if (point == length)
        return tks_seen_new(m, cell, length + 2, 0, list);
    return point + 2 == length && guard->code_point == '0' ? tks_seen_new(m, cell, point, 0, list)
                                                           : list;
}

#endif
