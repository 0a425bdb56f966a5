/* Finding the token at which a running sum reaches a goal, without sorting. Top-k, top-p and the
 * draw all ask this.
 *
 * A histogram of the candidates finds the bin in which the sum reaches the goal, and so on inside
 * that bin, until so few are left that each can add up those before it.
 * If the candidates overflow the list, they pass through it a part of the row at a time. */
#ifndef TKS_GPU_KERNELS_SELECT_H
#define TKS_GPU_KERNELS_SELECT_H

#include "gpu/kernels/candidates.h"

/* The groups that hold the tokens with these orders. */
TKS_DEVICE tks_range tks_groups_of(const THREAD tks_selection *row, tks_orders orders) {
    tks_range range = {0, row->groups};
    if (tks_key_in(orders.low) == tks_key_in(orders.high)) {
        range.first = tks_id_in(orders.high) / TKS_GROUP;
        range.end = tks_min(row->groups, tks_id_in(orders.low) / TKS_GROUP + 1);
    }
    return range;
}

/* A band that holds the candidates with these orders. */
TKS_DEVICE tks_band tks_band_of(const THREAD tks_selection *row, bool by_id, tks_orders orders) {
    tks_band band = {orders.low, tks_ceiling_over(orders.high)};
    return by_id ? row->band : band;
}

/* Adds the candidates with these orders to the histogram, or else puts them among the few. Returns
 * the orders that this thread met. */
TKS_DEVICE tks_orders tks_measure_candidates(const THREAD tks_selection *row, tks_query query,
                                             tks_orders orders, bool to_bins,
                                             DEVICE tks_select_memory *shared) {
    bool by_id = query.kind == TKS_BY_ID_AND_WEIGHT;
    bool in_parts = row->listed > TKS_LIST_SIZE;
    uint32_t shift = tks_bin_shift(orders);
    tks_orders met = {orders.high, orders.low};
    tks_range range = tks_groups_of(row, orders);
    bool adds_above = by_id && !tks_reaches_top(row, row->band);
    tks_set_bin(&shared->bins, tks_thread(),
                adds_above ? tks_bin(&shared->list.above, tks_thread()) : 0);
    if (tks_thread() == 0)
        shared->few_count = 0;
    tks_barrier();
    do {
        tks_range part = {range.first, tks_min(range.end, range.first + TKS_LIST_SIZE / TKS_GROUP)};
        range.first = part.end;
        uint32_t count = in_parts ? tks_list_band(row, tks_band_of(row, by_id, orders), part, NULL,
                                                  &shared->list)
                                  : row->listed;
        TKS_PARALLEL_FOR(at, count, TKS_PICK_THREADS) {
            uint64_t rank = tks_rank_of(shared->list.tokens[at]);
            tks_measured_token token = {by_id ? (uint32_t)rank : rank, 1};
            if (rank < row->band.low || token.order < orders.low || token.order > orders.high)
                continue;
            met.low = tks_min64(met.low, token.order);
            met.high = tks_max64(met.high, token.order);
            if (query.kind != TKS_BY_RANK_AND_COUNT)
                token.measure = tks_weight(tks_distance(tks_key_in(rank), row->top, query.scale));
            if (to_bins) {
                tks_add_to_bin(&shared->bins, (uint32_t)((orders.high - token.order) >> shift),
                               token.measure);
                continue;
            }
            uint32_t index = tks_atomic_add(&shared->few_count, 1);
            if (index < TKS_FEW)
                shared->few[index] = token;
        }
        tks_barrier();
    } while (in_parts && range.first < range.end);
    return met;
}

/* The goal, once the candidates' total is known. It is 0 if the tokens above the band reach it. */
TKS_DEVICE uint64_t tks_goal_of(tks_query query, uint64_t total, DEVICE tks_select_memory *shared) {
    if (query.goal)
        return query.goal;
    bool draws = query.kind == TKS_BY_ID_AND_WEIGHT;
    uint64_t above = draws ? 0 : tks_bin(&shared->list.above, TKS_ABOVE_WEIGHT);
    if (tks_thread() == 0)
        shared->total = above + total;
    uint64_t goal =
        tks_fraction_of(above + total, (uint32_t)(query.share >> 32), (uint32_t)query.share);
    /* A draw must pass its target, not just reach it. */
    return tks_max64(goal + draws, above) - above;
}

TKS_DEVICE bool tks_reaches(uint64_t before, uint64_t measure, uint64_t goal) {
    return before < goal && goal - before <= measure;
}

/* Narrows the orders to the bin in which the goal is reached, and the goal to what is left of it
 * there. Says whether there is such a bin. */
TKS_DEVICE bool tks_enter_bin(THREAD tks_query *query, THREAD tks_orders *orders,
                              DEVICE tks_select_memory *shared) {
    uint64_t measure = tks_bin(&shared->bins, tks_thread());
    tks_prefix prefix = tks_block_prefix(measure, shared->prefixes);
    uint64_t goal = tks_goal_of(*query, prefix.total, shared);
    if (tks_reaches(prefix.before, measure, goal)) {
        shared->found = tks_thread();
        shared->rest = goal - prefix.before;
    }
    tks_barrier();
    uint32_t shift = tks_bin_shift(*orders);
    uint64_t span = ((uint64_t)1 << shift) - 1;
    orders->high -= shared->found << shift;
    orders->low = orders->high - tks_min64(orders->high - orders->low, span);
    query->goal = shared->rest;
    return tks_reaches(0, prefix.total, goal);
}

/* The sum of the measures of the few that come before `order`, for a whole warp. */
TKS_DEVICE uint64_t tks_sum_before(uint64_t order, uint32_t count,
                                   const DEVICE tks_select_memory *shared) {
    uint64_t sum = 0;
    for (uint32_t at = tks_lane(); at < count; at += TKS_LANES)
        sum += shared->few[at].order > order ? shared->few[at].measure : 0;
    return tks_lanes_sum_wide(sum);
}

TKS_DEVICE uint64_t tks_find_among_few(tks_query query, DEVICE tks_select_memory *shared) {
    uint32_t count = shared->few_count;
    uint64_t total = tks_sum_before(0, count, shared);
    uint64_t goal = tks_goal_of(query, total, shared);
    for (uint32_t at = tks_warp(); at < count; at += TKS_PICK_WARPS) {
        tks_measured_token token = shared->few[at];
        if (tks_reaches(tks_sum_before(token.order, count, shared), token.measure, goal) &&
            tks_lane() == 0)
            shared->found = token.order;
    }
    tks_barrier();
    return tks_reaches(0, total, goal) ? shared->found : 0;
}

/* The order of the candidate at which the sum reaches the goal, or 0 if it never does. A goal for a
 * query by rank leaves out the tokens above the band, but a share counts them. */
TKS_DEVICE uint64_t tks_find(THREAD tks_selection *row, tks_query query,
                             DEVICE tks_select_memory *shared) {
    bool by_id = query.kind == TKS_BY_ID_AND_WEIGHT;
    tks_orders orders = {row->band.low, row->band.ceiling - 1};
    if (by_id)
        orders = tks_id_orders(row);
    for (bool to_bins = row->expected > TKS_FEW;;) {
        bool adds_above = by_id && !tks_reaches_top(row, row->band);
        bool lists_again = adds_above || row->listed > TKS_LIST_SIZE;
        to_bins |= lists_again;
        tks_orders met = tks_measure_candidates(row, query, orders, to_bins, shared);
        if (!to_bins && shared->few_count <= TKS_FEW)
            return tks_find_among_few(query, shared);
        if (to_bins && !tks_enter_bin(&query, &orders, shared))
            return 0;
        if (adds_above) {
            row->band = tks_band_from(row, row->band.low);
        } else if (lists_again || !to_bins) {
            /* Ties crowd into one bin, unless the bins span only the orders that occur. */
            orders.low = tks_max64(orders.low, ~tks_block_max(~met.low, shared->maxima));
            orders.high = tks_min64(orders.high, tks_block_max(met.high, shared->sums));
        }
        if (lists_again)
            row->listed = tks_list_band(row, tks_band_of(row, by_id, orders),
                                        tks_groups_of(row, orders), NULL, &shared->list);
        to_bins = lists_again ? row->listed > TKS_FEW : !to_bins;
    }
}

/* ---- The best tokens ---- */

/* Lists the best `count` tokens, and a few more. `count` is at most TKS_GROUP. */
TKS_DEVICE void tks_list_best(THREAD tks_selection *row, uint32_t count,
                              DEVICE tks_select_memory *shared) {
    tks_query query = {TKS_BY_RANK_AND_COUNT, {0, 0}, count, 0};
    tks_range all = {0, row->groups};
    row->band = tks_band_from(row, tks_rank_for_count(row, count, shared));
    for (bool is_cut = false;; is_cut = true) {
        row->listed = row->expected = tks_list_band(row, row->band, all, NULL, &shared->list);
        if (is_cut || row->listed <= tks_min(4 * count, TKS_LIST_SIZE))
            return;
        row->band.low = tks_find(row, query, shared);
    }
}

/* How many listed tokens come before this rank. */
TKS_DEVICE uint32_t tks_count_before(const THREAD tks_selection *row, uint64_t rank,
                                     const DEVICE tks_select_memory *shared) {
    uint32_t count = 0;
    for (uint32_t at = 0; at < row->listed; at++)
        count += tks_rank_of(shared->list.tokens[at]) > rank;
    return count;
}

#endif
