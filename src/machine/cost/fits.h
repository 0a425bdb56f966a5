/* Whether a cursor can finish its text within so many tokens: the test behind token budgets, on the
 * host and on GPUs. The machine has the grammar's cost tables (grammar/costs.h).
 *
 * Most cursors are judged by a few look-ups. Where there are several ways on, such as the kinds of
 * undeclared key, those wait on a stack in the heap, and the first that fits ends the search. */
#ifndef TKS_MACHINE_COST_FITS_H
#define TKS_MACHINE_COST_FITS_H

#include "machine/cost/chars.h"
#include "machine/step.h"

/* A cell of that stack. */
typedef struct tks_waiting_cursor {
    uint32_t header, below, budget;
    tks_cursor cursor;
} tks_waiting_cursor;

TKS_PORTABLE void tks_try_later(THREAD tks_machine *m, THREAD uint32_t *top, tks_cursor cursor,
                                int64_t budget) {
    uint32_t cell = budget < 0 ? 0 : tks_heap_cell(&m->heap, sizeof(tks_waiting_cursor) / 4, 0);
    if (!cell)
        return;
    tks_waiting_cursor waiting = {m->heap.words[cell], *top, (uint32_t)budget, cursor};
    *(DEVICE tks_waiting_cursor *)(m->heap.words + cell) = waiting;
    *top = cell;
}

/* What is left of `budget` after `cost`. Negative if that does not fit. */
TKS_PORTABLE int64_t tks_after_paying(int64_t budget, uint64_t cost) {
    return budget - tks_saturate(cost);
}

/* ---- Lexemes ---- */

/* The cost of what follows the cursor's lexeme, its later parts and closing quote included. */
TKS_PORTABLE uint64_t tks_cost_after_lexeme(THREAD tks_machine *m,
                                            const THREAD tks_cursor *cursor) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    uint64_t cost = (uint64_t)TKS_COSTS(tks_lexeme_costs, m->costs, cursor->record)->rest +
                    (lexeme->flags & TKS_LEXEME_QUOTED);
    uint32_t heap_used = m->heap.used;
    uint32_t cell = cursor->frame;
    if (lexeme->flags & TKS_LEXEME_KEY) {
        cost += m->costs->lists[tks_container_costs_of(m, tks_frame_at(m, cell))->colon] +
                tks_terminal_cost(m->costs, lexeme->value);
        cell = tks_frame_with_undeclared(m, cell, lexeme);
    }
    cost += cell ? tks_cost_after_value(m, cell) : TKS_INFINITE_COST;
    m->heap.used = heap_used;
    return cost;
}

/* A text that begins one that it must avoid costs a token a byte until it differs from them all,
 * and at no point less than it would with nothing to avoid. So slices, which know of no such texts,
 * never refuse a token that fits. */
TKS_PORTABLE bool tks_lexeme_fits(THREAD tks_machine *m, THREAD uint32_t *top,
                                  const THREAD tks_cursor *cursor, int64_t budget) {
    int64_t for_text = tks_after_paying(budget, tks_cost_after_lexeme(m, cursor));
    if (for_text < 0 || !tks_text_fits(m, cursor, (uint64_t)for_text))
        return false;
    if (!tks_is_prefix_of_forbidden(m, cursor))
        return true;
    if (tks_lexeme_may_end(m, cursor) && !tks_is_declared_key(m, cursor) &&
        !tks_was_seen(m, cursor->prefix))
        return true;
    tks_char_run run = tks_before_runs(cursor);
    while (for_text && tks_spend_step(m) && tks_next_run(m, m->costs, cursor, &run)) {
        tks_cursor next = *cursor;
        if (run.cost > (uint64_t)for_text)
            continue;
        tks_split_run(&run);
        if (!tks_lexeme_take(m, &next, run.code_point))
            continue;
        if (!tks_is_prefix_of_forbidden(m, &next))
            return true;
        tks_try_later(m, top, next, budget - run.bytes);
    }
    return false;
}

TKS_PORTABLE void tks_try_lexeme_later(THREAD tks_machine *m, THREAD uint32_t *top, uint32_t cell,
                                       uint32_t record, int64_t budget) {
    tks_cursor begun;
    if (tks_lexeme_begin(m, 0, cell, record, &begun))
        tks_try_later(m, top, begun,
                      budget - (tks_lexeme_of(m, &begun)->flags & TKS_LEXEME_QUOTED));
}

/* ---- Keys ---- */

/* For a cursor before a key or in a declared one: the bytes of the key's segment that are behind
 * it. A brace counts as the comma and its fixed whitespace. */
TKS_PORTABLE uint32_t tks_segment_bytes(const THREAD tks_machine *m,
                                        const THREAD tks_cursor *cursor) {
    const DEVICE tks_object_record *object = tks_object_of(m, tks_frame_at(m, cursor->frame));
    if (cursor->mode == TKS_MODE_PAD)
        return 1 + cursor->pad_at - object->comma_pad;
    uint32_t pad = 0;
    while (object->comma_pad && tks_program_text(m->program, object->comma_pad)[pad])
        pad++;
    return (object->marks.first ? 0 : 1 + pad) + cursor->matched;
}

/* Whether the key's value and all after it fit, where the key changes what else must come. */
TKS_PORTABLE bool tks_member_fits(THREAD tks_machine *m, uint32_t cell,
                                  const DEVICE tks_literal *key, int64_t budget) {
    uint32_t heap_used = m->heap.used;
    uint64_t least = TKS_INFINITE_COST;
#ifndef TKS_NO_HOST_FEATURES
    if (tks_object_of(m, tks_frame_at(m, cell))->diagram) {
        uint32_t base = m->count;
        tks_emit_classes(m, 0, cell, key, false);
        for (uint32_t i = base; i < m->count && tks_after_paying(budget, least) < 0; i++)
            least = tks_terminal_cost(m->costs, m->cursors[i].record) +
                    tks_cost_after_value(m, m->cursors[i].frame);
        m->count = base;
    } else
#endif
        if ((cell = tks_frame_with_name(m, cell, key)))
        least = tks_terminal_cost(m->costs, key->value) + tks_cost_after_value(m, cell);
    m->heap.used = heap_used;
    return tks_after_paying(budget, least) >= 0;
}

/* For one of the cursor's declared keys, with `read` bytes of its segment behind. */
TKS_PORTABLE bool tks_name_fits(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                uint32_t read, int64_t budget) {
    const DEVICE tks_frame *frame = tks_frame_at(m, cursor->frame);
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    const DEVICE tks_literal *keys = tks_table_literals(m->program, cursor->record);
    uint64_t before = tks_cost_after_value(m, cursor->frame);
    int64_t spare = tks_after_paying(budget, before);
    if (before >= TKS_INFINITE_COST ||
        spare + m->costs->lists[tks_container_costs_of(m, frame)->saved + read] < 0)
        return false;
    /* Otherwise even a required key may pass over optional ones that `before` counts. */
    bool independent = !object->diagram && !tks_optional_keys_needed(object, frame);
    for (uint32_t i = cursor->low; (i = tks_first_open_name(m, cursor, i)) < cursor->high; i++) {
        const DEVICE uint32_t *suffixes = tks_suffixes(m->costs, &keys[i]);
        tks_charge(m, 2);
        /* Exact if `before` counts this member, and too hopeful otherwise. */
        if (spare + suffixes[0] < suffixes[read])
            continue;
        if (independent ? (keys[i].flags & TKS_KEY_REQUIRED) ||
                              tks_after_paying(spare - suffixes[read],
                                               tks_terminal_cost(m->costs, keys[i].value)) >= 0
                        : tks_spend_step(m) &&
                              tks_member_fits(m, cursor->frame, &keys[i], budget - suffixes[read]))
            return true;
    }
    return false;
}

TKS_PORTABLE bool tks_key_fits(THREAD tks_machine *m, THREAD uint32_t *top,
                               const THREAD tks_cursor *cursor, int64_t budget) {
    const DEVICE tks_frame *frame = tks_frame_at(m, cursor->frame);
    const DEVICE tks_object_record *object = tks_object_of(m, frame);
    uint32_t read = tks_segment_bytes(m, cursor);
    bool begun = cursor->mode == TKS_MODE_NAME;
    tks_cursor names = *cursor;
    if (!begun)
        names = tks_before_names(m, 0, cursor->frame);
    if (tks_name_fits(m, &names, read, budget))
        return true;
    for (uint32_t i = 0; i < object->lexeme_count && !begun; i++)
        if (tks_undeclared_may_come(m, frame, i))
            tks_try_lexeme_later(
                m, top, cursor->frame, TKS_AFTER(uint32_t, object)[i],
                budget - m->costs->lists[tks_container_costs_of(m, frame)->comma + read]);
    return false;
}

/* ---- Values ---- */

/* For a cursor before a value: what is left of the colon or comma, and its fixed whitespace. */
TKS_PORTABLE uint32_t tks_punctuation_cost(const THREAD tks_machine *m,
                                           const THREAD tks_cursor *cursor) {
    if (cursor->mode == TKS_MODE_VALUE)
        return 0;
    const DEVICE tks_frame *frame = tks_frame_at(m, cursor->frame);
    const DEVICE tks_container_costs *own = tks_container_costs_of(m, frame);
    bool is_object = tks_frame_is_object(m, frame);
    uint32_t pad =
        is_object ? tks_object_of(m, frame)->colon_pad : tks_array_of(m, frame)->comma_pad;
    uint32_t read = cursor->mode == TKS_MODE_PAD ? 1 + cursor->pad_at - pad : 0;
    return m->costs->lists[(is_object ? own->colon : own->comma) + read];
}

TKS_PORTABLE bool tks_value_fits(THREAD tks_machine *m, THREAD uint32_t *top,
                                 const THREAD tks_cursor *cursor, int64_t budget) {
    const DEVICE tks_value_record *value = tks_value_at(m, cursor->record);
    budget -= tks_punctuation_cost(m, cursor);
    if (!value->distinct)
        return tks_after_paying(budget, tks_terminal_cost(m->costs, cursor->record) +
                                            tks_cost_after_value(m, cursor->frame)) >= 0;
    if (value->marks)
        tks_try_later(m, top, tks_mark_cursor(m, cursor->frame, value->marks), budget);
    for (uint32_t i = 0; i < value->choice_count; i++)
        tks_try_lexeme_later(m, top, cursor->frame, TKS_AFTER(uint32_t, value)[i], budget);
    return false;
}

/* `budget` is what is left after the cost of what follows the value. */
TKS_PORTABLE bool tks_literal_fits(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                   int64_t budget) {
    const DEVICE tks_literal *literals = tks_table_literals(m->program, cursor->record);
    budget = tks_after_paying(budget, tks_closer_cost(m->costs, literals->value));
    /* Only the first can be whole already. */
    uint32_t end = budget > 0 ? cursor->high : cursor->low + !budget;
    for (uint32_t i = cursor->low; i < end; i++) {
        tks_charge(m, 1);
        if (tks_suffixes(m->costs, &literals[i])[cursor->matched] <= budget)
            return true;
    }
    return false;
}

/* What is left of the cursor's mark. */
TKS_PORTABLE uint32_t tks_mark_cost(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    bool repeats_key = tks_mark_at(m, cursor->record)->flags & TKS_MARK_REPEATS_KEY;
    uint8_t next;
    /* The key counts only once it is begun, since a slice's tails do not know it. */
    uint32_t key_bytes = repeats_key && cursor->matched ? tks_repeated_key(m, cursor, &next) : 0;
    uint32_t suffixes = TKS_COSTS(tks_mark_costs, m->costs, cursor->record)->suffixes;
    return key_bytes ? key_bytes - cursor->matched : m->costs->lists[suffixes + cursor->matched];
}

TKS_PORTABLE void tks_try_past_mark(THREAD tks_machine *m, THREAD uint32_t *top,
                                    const THREAD tks_cursor *cursor, int64_t budget) {
    uint32_t base = m->count;
    budget -= tks_mark_cost(m, cursor);
    if (budget >= 0)
        tks_finish_mark(m, cursor->frame, cursor->record);
    while (m->count > base)
        tks_try_later(m, top, m->cursors[--m->count], budget);
}

/* Past the table, a stack can always be lowered at full speed. */
TKS_PORTABLE uint64_t tks_depth_cost(const DEVICE tks_costs *costs, uint32_t depth) {
    if (!costs->depths)
        return 0;
    if (depth < costs->depths)
        return costs->lists[depth];
    if (!costs->drop)
        return TKS_INFINITE_COST;
    uint32_t drops = (depth - costs->depths) / costs->drop + 1;
    return (uint64_t)drops + costs->lists[depth - drops * costs->drop];
}

/* ---- Any cursor ---- */

/* False also where it has left ways to try later. */
TKS_PORTABLE bool tks_fits_at_once(THREAD tks_machine *m, THREAD uint32_t *top,
                                   const THREAD tks_cursor *cursor, int64_t budget) {
    if (cursor->mode == TKS_MODE_NAME || tks_is_before_key(cursor))
        return tks_key_fits(m, top, cursor, budget);
    switch (cursor->mode) {
    case TKS_MODE_VALUE:
    case TKS_MODE_COLON:
    case TKS_MODE_PAD:
        return tks_value_fits(m, top, cursor, budget);
    case TKS_MODE_LEXEME:
        return tks_lexeme_fits(m, top, cursor, budget);
    case TKS_MODE_STACK:
        return tks_after_paying(budget, tks_depth_cost(m->costs, cursor->stack_depth)) >= 0;
    case TKS_MODE_BEFORE_MARK:
    case TKS_MODE_MARK:
        tks_try_past_mark(m, top, cursor, budget);
        return false;
    default:
        budget = tks_after_paying(budget, tks_cost_after_value(m, cursor->frame));
        return cursor->mode == TKS_MODE_LITERAL ? tks_literal_fits(m, cursor, budget)
                                                : budget >= (cursor->mode == TKS_MODE_TOKENS);
    }
}

/* Whether the cursor can finish within `budget`, as if no compared item (identity.h) that it is in
 * could repeat an earlier one. It leaves the heap as it was. */
TKS_PORTABLE bool tks_cursor_fits(THREAD tks_machine *m, tks_cursor cursor, int64_t budget) {
    uint32_t heap_used = m->heap.used;
    uint32_t top = 0;
    bool fits;
    while (!(fits = tks_fits_at_once(m, &top, &cursor, budget)) && top && tks_spend_step(m)) {
        tks_waiting_cursor next = *TKS_RECORD(tks_waiting_cursor, m->heap.words, top);
        m->heap.used = top; /* later cells belonged to ways that have failed */
        top = next.below;
        cursor = next.cursor;
        budget = next.budget;
    }
    m->heap.used = heap_used;
    return fits;
}

#endif
