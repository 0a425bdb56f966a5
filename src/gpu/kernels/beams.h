/* A step of beam search, in the order and the arithmetic of decode/beam_score.h. Each beam's row
 * offers its best tokens, one warp merges the offers, and `advance` goes on from each parent. */
#ifndef TKS_GPU_KERNELS_BEAMS_H
#define TKS_GPU_KERNELS_BEAMS_H

#include "gpu/kernels/pick.h"

/* Returns how many tokens the beam offers, or minus a status. */
TKS_DEVICE int32_t tks_make_offer(const DEVICE tks_beam_call *search, uint32_t beam,
                                  DEVICE tks_select_memory *shared) {
    const DEVICE tks_device_memory *memory = &search->call.memory;
    const DEVICE tks_row_settings *settings = &memory->rows[beam].settings;
    tks_scale scale = settings->rules.draw_scale;
    if (memory->faults[beam])
        return -memory->faults[beam];
    tks_selection row = tks_selection_of(&search->call, beam);
    tks_selection softmax = row;
    softmax.view.summaries = search->softmax + (size_t)beam * memory->groups;
    tks_find_top(&row, shared);
    if (row.top == TKS_NO_KEY)
        return -TKS_ERROR_NO_CHOICE;
    tks_list_best(&row, search->offer_size, shared);
    tks_find_top(&softmax, shared);
    uint64_t cost =
        tks_beam_lists_at(search->head, search->call.row_count, 0).live[beam].score.cost +
        tks_top_surprise(tks_weigh_groups(&softmax, scale, shared).prefix.total);
    TKS_PARALLEL_FOR(at, row.listed, TKS_PICK_THREADS) {
        uint64_t rank = tks_rank_of(shared->list.tokens[at]);
        uint32_t index = tks_count_before(&row, rank, shared);
        int32_t token = (int32_t)tks_id_in(rank);
        tks_beam_candidate offered = {cost + tks_distance(tks_key_in(rank), softmax.top, scale),
                                      token,
                                      tks_is_listed(settings->eos_ids, settings->eos_count, token)};
        if (index < search->offer_size)
            search->offers[beam * search->offer_size + index] = offered;
    }
    return (int32_t)tks_min(row.listed, search->offer_size);
}

TKS_DEVICE void tks_offer_kernel(const DEVICE tks_beam_call *search,
                                 DEVICE tks_select_memory *shared) {
    uint32_t beam = tks_block_x();
    if (beam >= search->head->live_count)
        return;
    int32_t count = tks_make_offer(search, beam, shared);
    if (tks_thread() == 0)
        search->offer_counts[beam] = count;
}

typedef struct tks_beam_memory {
    uint32_t taken[TKS_DEVICE_MAX_BEAMS];
} tks_beam_memory;

/* A beam that cannot go on just drops out, unless that would leave the search with nothing. */
TKS_DEVICE int32_t tks_check_offers(const DEVICE tks_beam_call *search, tks_search_head head) {
    bool has_result = head.finished_count > 0;
    for (uint32_t beam = 0; beam < head.live_count; beam++) {
        int32_t status = -search->offer_counts[beam];
        if (status > 0 && status != TKS_ERROR_DEAD_END && status != TKS_ERROR_NO_CHOICE)
            return status;
        has_result |= status < 0;
    }
    return has_result ? TKS_ROW_RUNNING : -search->offer_counts[0];
}

/* The parent of the best continuation that is left, or TKS_UNBOUNDED. A lane has its own parents,
 * and takes the continuation from the one that wins. */
TKS_DEVICE uint32_t tks_take_best(const DEVICE tks_beam_call *search, uint32_t parents,
                                  DEVICE uint32_t *taken, THREAD tks_beam_candidate *best) {
    uint64_t cost = ~(uint64_t)0;
    uint32_t own = TKS_UNBOUNDED;
    TKS_PARALLEL_FOR(parent, parents, TKS_LANES) {
        if ((int32_t)taken[parent] >= search->offer_counts[parent])
            continue;
        uint64_t offered = search->offers[parent * search->offer_size + taken[parent]].cost;
        if (tks_candidate_precedes(offered, parent, cost, own)) {
            cost = offered;
            own = parent;
        }
    }
    uint32_t parent = ~tks_lanes_max(tks_lanes_max_wide(~cost) == ~cost ? ~own : 0);
    if (parent == TKS_UNBOUNDED)
        return parent;
    uint32_t index = tks_lanes_max(parent == own ? taken[parent]++ : 0);
    *best = search->offers[parent * search->offer_size + index];
    return parent;
}

/* Replaces the live beams, whose costs the offers hold. Only lane 0's head is complete. */
TKS_DEVICE tks_search_head tks_next_generation(const DEVICE tks_beam_call *search,
                                               tks_beam_lists beams, tks_search_head head,
                                               DEVICE uint32_t *taken) {
    tks_beam_rules rules = search->rules;
    uint32_t parents = head.live_count;
    uint32_t most = search->call.row_count;
    TKS_PARALLEL_FOR(parent, parents, TKS_LANES)
        taken[parent] = 0;
    head.live_count = 0;
    head.length++;
    for (uint32_t rank = 0; head.live_count < most; rank++) {
        tks_beam_candidate best = {0, 0, 0};
        uint32_t parent = tks_take_best(search, parents, taken, &best);
        if (parent == TKS_UNBOUNDED)
            break;
        tks_hypothesis beam = {{0, best.cost}, {best.token, parent}, head.length, 0};
        if (tks_thread() == 0 && !best.ends)
            beams.live[head.live_count] = beam;
        else if (tks_thread() == 0 && rank < most)
            head.finished_count =
                tks_keep_finished(rules, beams.finished, head.finished_count, beam);
        head.live_count += !best.ends;
    }
    if (tks_thread() == 0 &&
        !(head.live_count &&
          tks_search_goes_on(rules, beams.live[0], beams.finished, head.finished_count)))
        head.status = TKS_ROW_FINISHED;
    return head;
}

TKS_DEVICE void tks_choose_beams_kernel(const DEVICE tks_beam_call *search,
                                        DEVICE tks_beam_memory *shared) {
    const DEVICE tks_device_memory *memory = &search->call.memory;
    uint32_t most = search->call.row_count;
    tks_beam_lists beams = tks_beam_lists_at(search->head, most, search->rules.n_best);
    tks_search_head head = *search->head;
    if (head.status == TKS_ROW_RUNNING)
        head.status = tks_check_offers(search, head);
    if (head.status == TKS_ROW_RUNNING)
        head = tks_next_generation(search, beams, head, shared->taken);
    tks_barrier();
    if (tks_thread() == 0) {
        head.live_count = head.status == TKS_ROW_FINISHED ? 0 : head.live_count;
        *search->head = head;
        *search->buffers.status = head.status;
    }
    tks_barrier();
    head = *search->head;
    TKS_PARALLEL_FOR(beam, most, TKS_LANES) {
        bool lives = head.status == TKS_ROW_RUNNING && beam < head.live_count;
        tks_beam_link link = {0, beam};
        if (lives) {
            link = beams.live[beam].last;
            beams.links[(size_t)(head.length - 1) * most + beam] = link;
            tks_row_tokens(memory, beam)[head.length - 1] = link.token;
            memory->rows[beam].length = head.length;
            memory->rows[beam].accepted = head.length - 1;
            memory->buffers.statuses[beam] = TKS_ROW_RUNNING;
        }
        search->buffers.next_tokens[beam] = link.token;
        search->buffers.parents[beam] = (int32_t)link.parent;
    }
}

#endif
