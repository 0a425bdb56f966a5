/* Token budgets on a device, by the CPU's own tests (machine/cost).
 *
 * While a row's budget is above the bound of its position, its mask is the ordinary one. Below that
 * the budget is *tight*: the walk's machine gets the cost tables, and tests each cursor that would
 * allow a token. Bounds are high, so most such walks refuse nothing. They also find a lower
 * allowance that would have been enough, and the mask cache serves their mask down to that one. */
#ifndef TKS_GPU_KERNELS_BUDGET_H
#define TKS_GPU_KERNELS_BUDGET_H

#include "gpu/kernels/position.h"
#include "machine/cost/bound.h"
#include "machine/cost/fits.h"

typedef struct tks_block_budget {
    tks_costs costs;      /* with this block's addresses */
    int64_t allowance;    /* the cost that the next token may leave */
    int64_t for_text;     /* the part of that for the text of the lexeme at hand */
    uint32_t enough;      /* an allowance that covers all that the walk has allowed so far */
    uint32_t refused;     /* the walk may have left out a token */
    uint32_t rules_bound; /* see tks_image_costs */
    uint32_t is_set, reads_drafts;
    uint32_t off_path[2][TKS_BYTE_SET_WORDS / 2]; /* see inside.h */
} tks_block_budget;

/* Brings `forced_since` up to the row's output. Any new tokens came from its slots' masks, in
 * order. */
TKS_DEVICE void tks_note_forcing(DEVICE tks_row_record *row, const DEVICE uint32_t *narrowed) {
    uint32_t output = row->length - row->settings.prompt_length;
    uint32_t since = row->forced_since > output ? 0 : row->forced_since;
    for (uint32_t at = row->accepted; at < output && !since; at++)
        since = narrowed[at - row->accepted] ? at + 1 : 0;
    row->forced_since = since;
}

/* For one thread, before the block reads tokens. The row has had `tokens` by then. */
TKS_DEVICE void tks_begin_budget(DEVICE tks_block_budget *budget,
                                 const DEVICE tks_device_memory *memory, tks_slot_ref slot,
                                 const DEVICE uint32_t *program, int64_t tokens) {
    DEVICE tks_row_record *row = &memory->rows[slot.row];
    budget->is_set = row->grammar.cost_words != 0;
    budget->reads_drafts = slot.draft > 0;
    if (!budget->is_set)
        return;
    const DEVICE tks_image_costs *image =
        (const DEVICE tks_image_costs *)(row->grammar.image + row->grammar.words);
    budget->costs = image->costs;
    budget->costs.program = program;
    budget->costs.dfas = tks_machine_for(program, NULL).dfas;
    budget->costs.of = (DEVICE uint32_t *)(image + 1);
    budget->costs.lists = budget->costs.of + image->lists;
    budget->allowance = row->settings.max_tokens - tokens - 2; /* less the next token and EOS */
    budget->rules_bound = image->rules_bound;
    if (slot.draft == 0)
        tks_note_forcing(row, &memory->narrowed[slot.index]);
    memory->narrowed[slot.index] = false;
}

/* Whether a token may leave this cost. */
TKS_DEVICE bool tks_cost_fits(DEVICE tks_block_budget *budget, uint64_t cost) {
    bool fits = tks_after_paying(budget->allowance, cost) >= 0;
    tks_atomic_max(fits ? &budget->enough : &budget->refused, fits ? (uint32_t)cost : 1);
    return fits;
}

enum { TKS_OVER_BUDGET, TKS_WITHIN_BUDGET, TKS_NEEDS_TEXT, TKS_NEEDS_HEAP, TKS_NEEDS_CURSORS };

/* The kernel's one copy of the test. The machine comes by value, so that the caller's can stay in
 * registers. */
TKS_OUT_OF_LINE uint32_t tks_test_budget(tks_machine m, tks_cursor cursor, int64_t allowance) {
    m.heap.full = m.cursors_full = m.too_long = m.lacked_text = false;
    if (allowance >= 0 && tks_cursor_fits(&m, cursor, allowance))
        return TKS_WITHIN_BUDGET;
    if (m.lacked_text)
        return TKS_NEEDS_TEXT;
    return m.cursors_full ? TKS_NEEDS_CURSORS : m.heap.full ? TKS_NEEDS_HEAP : TKS_OVER_BUDGET;
}

/* Drops the machine's cursors if none fits. */
TKS_DEVICE void tks_keep_if_any_fits(THREAD tks_machine *m, int64_t allowance) {
    if (tks_machine_failed(m))
        return;
    uint32_t outcome = TKS_OVER_BUDGET;
    for (uint32_t i = 0; i < m->count && outcome == TKS_OVER_BUDGET; i++)
        outcome = tks_test_budget(*m, m->cursors[i], allowance);
    m->heap.full = outcome >= TKS_NEEDS_HEAP;
    m->count = outcome == TKS_WITHIN_BUDGET ? m->count : 0;
}

/* Counts a token that the machine has just read. One that has come through a mask fits the budget,
 * unless it is an EOS that the grammar also names. */
TKS_DEVICE void tks_spend_token(THREAD tks_machine *m, DEVICE tks_block_budget *budget,
                                bool is_eos) {
    int64_t allowance = budget->allowance--;
    if (budget->reads_drafts || is_eos)
        tks_keep_if_any_fits(m, allowance);
}

/* In code points: a bound on the position's texts that must be distinct. */
TKS_DEVICE uint32_t tks_longest_kept_text(const THREAD tks_machine *m) {
    const DEVICE tks_position_head *head = tks_head_of(m->heap.words);
    const DEVICE tks_cursor *cursors = tks_cursors_of(m->heap.words);
    uint32_t longest = 0;
    for (uint32_t at = TKS_HEAD_WORDS; at < head->cursors; at += tks_cell_size(m->heap.words[at]))
        longest = tks_max(longest, tks_cell_size(m->heap.words[at]));
    for (uint32_t i = 0; i < head->count; i++)
        if (cursors[i].prefix)
            longest = tks_max(longest, tks_prefix_at(m, cursors[i].prefix)->length);
    return longest;
}

/* Whether the budget may refuse some token at the position. */
TKS_GPU_OUT_OF_LINE bool tks_is_tight(const DEVICE tks_block_budget *budget,
                                      DEVICE uint32_t *position) {
    const DEVICE tks_position_head *head = tks_head_of(position);
    tks_machine m = tks_machine_for(budget->costs.program, position);
    m.costs = &budget->costs;
    /* No text is longer than the heap, and mostly that is all that needs knowing. */
    for (uint32_t longest = head->cursors, pass = 0; pass < 2; pass++) {
        uint64_t bound = budget->rules_bound;
        if (pass)
            longest = tks_longest_kept_text(&m);
        for (uint32_t i = 0; i < head->count; i++) {
            tks_cursor cursor = tks_cursors_of(position)[i];
            bound = tks_max64(bound, tks_cursor_bound(&m, &cursor, longest));
        }
        if (tks_after_paying(budget->allowance, bound) >= 0)
            return false;
    }
    return true;
}

#endif
