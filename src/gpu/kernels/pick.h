/* Choosing a row's token from its groups' summaries, as src/sample/scalar.c specifies. */
#ifndef TKS_GPU_KERNELS_PICK_H
#define TKS_GPU_KERNELS_PICK_H

#include "gpu/kernels/filters.h"
#include "gpu/kernels/scan.h"
#ifndef TKS_NO_DOUBLES
#include "gpu/kernels/logprobs.h"
#endif

/* Summarizes the EOS ids' groups again without holding those back, as nothing else is left. */
TKS_DEVICE void tks_release_eos(THREAD tks_device_view *view,
                                const DEVICE tks_row_settings *settings) {
    view->holds_eos = false;
    for (uint32_t i = 0; tks_warp() == 0 && i < settings->eos_count; i++) {
        uint32_t group = (uint32_t)settings->eos_ids[i] / TKS_GROUP;
        tks_summarize_groups(view, group, group + 1, tks_summary_kind_of(&settings->rules));
    }
    tks_barrier();
}

/* Draws a group by its mass, then a token of it by its local weight. Only warp 0 learns which. */
TKS_DEVICE uint32_t tks_draw_from_row(const THREAD tks_selection *row, tks_scale scale,
                                      tks_random random, DEVICE tks_select_memory *shared) {
    tks_group_run run = tks_weigh_groups(row, scale, shared);
    uint64_t goal = tks_target(run.prefix.total, random) + 1;
    if (tks_reaches(run.prefix.before, run.mass, goal)) {
        uint32_t group = run.first;
        for (uint64_t sum = run.prefix.before; group + 1 < run.end; group++)
            if ((sum += tks_group_mass(row, group, scale)) >= goal)
                break;
        shared->found = group;
    }
    tks_barrier();
    if (tks_warp() != 0)
        return 0;
    uint32_t group = (uint32_t)shared->found;
    tks_group_summary summary = row->view.summaries[group];
    tks_lane_logits logits = tks_read_logits(&row->view, tks_first_id(group));
    uint32_t weights[TKS_PER_LANE];
    uint32_t sum = tks_lanes_before(tks_weigh_logits(&logits, summary.top, scale, weights));
    uint32_t target = tks_local_target(summary.sum, random);
    uint32_t passed = 0;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_PER_LANE; i++)
        passed += (sum += weights[i]) <= target;
    return group * TKS_GROUP + tks_lanes_sum(passed);
}

/* Thread 0 gets a token, minus a status, or TKS_NOT_THIS_BLOCK. Which of the three, all learn. */
TKS_DEVICE int32_t tks_choose_token(const DEVICE tks_call *call, THREAD tks_selection *row,
                                    bool has_logprobs, DEVICE tks_select_memory *shared) {
    const DEVICE tks_row_record *record = &call->memory.rows[row->view.slot.row];
    const DEVICE tks_rules *rules = &record->settings.rules;
    uint32_t blocks = call->pick_blocks;
    uint32_t best = tks_find_top(row, shared);
    if (row->top == TKS_NO_KEY && tks_block_x() != 0)
        return TKS_NOT_THIS_BLOCK;
    if (row->top == TKS_NO_KEY && row->view.holds_eos) {
        tks_release_eos(&row->view, &record->settings);
        best = tks_find_top(row, shared);
        blocks = 1;
    }
    if (row->top == TKS_NO_KEY)
        return -TKS_ERROR_NO_CHOICE;
    if (rules->greedy)
        return (int32_t)best;
    if (tks_has_filters(rules))
        return (int32_t)tks_draw_filtered(call, row, blocks, has_logprobs, shared);
    tks_random random = tks_slot_random(record, row->view.slot.draft);
    return (int32_t)tks_draw_from_row(row, rules->draw_scale, random, shared);
}

/* Chooses the token of the slot tks_block_y, and without drafts commits it. Only thread 0 finds out
 * whether the row takes one, and only at the end, so the block chooses one in any case.
 *
 * A slot's first block may commit while the others still find out that it does not need them. So
 * until then, what a commit changes may steer them only through a vote of the whole block. */
TKS_DEVICE void tks_pick(const DEVICE tks_call *call, bool has_logprobs,
                         DEVICE tks_select_memory *shared) {
    const DEVICE tks_device_memory *memory = &call->memory;
    tks_selection row = tks_selection_of(call, tks_block_y());
    tks_slot_ref slot = row.view.slot;
    const DEVICE tks_row_record *record = &memory->rows[slot.row];
    tks_admit_next();
    tks_await_previous();
    tks_prefetch(&row.view.summaries[tks_min(tks_thread(), row.groups - 1)]);
    if (tks_block_x() != 0 && !tks_has_filters(&record->settings.rules))
        return;
    tks_row_inputs inputs = {0, 0, 0};
    if (tks_thread() == 0)
        inputs = tks_load_inputs(memory, slot.row);
    tks_view_settings(&row.view);

    int32_t choice = tks_block_x() == 0 ? -TKS_ERROR_ARGUMENT : TKS_NOT_THIS_BLOCK;
    if (!tks_is_idle(memory, slot.row))
        choice = tks_choose_token(call, &row, has_logprobs, shared);
    if (choice == TKS_NOT_THIS_BLOCK)
        return;
#ifndef TKS_NO_DOUBLES
    if (has_logprobs && record->settings.logprobs && choice >= 0)
        tks_write_logprobs(call, (uint32_t)choice, row.view.holds_eos, shared);
#endif
    if (tks_thread() != 0)
        return;
    tks_row_state state = tks_row_state_from(memory, slot.row, inputs);
    if (row.view.edited)
        tks_keep_edits(call, slot, tks_takes_token(state));
    if (call->slots == 1)
        tks_commit_choice(memory, slot.row, state, choice);
    else
        memory->choices[slot.index] = choice;
}

TKS_DEVICE void tks_pick_kernel(const DEVICE tks_call *call, DEVICE tks_select_memory *shared) {
    tks_pick(call, false, shared);
}

/* A kernel of its own, so that `pick` stays small. */
TKS_DEVICE void tks_pick_logprobs_kernel(const DEVICE tks_call *call,
                                         DEVICE tks_select_memory *shared) {
#ifndef TKS_NO_DOUBLES
    tks_pick(call, true, shared);
#endif
}

#endif
