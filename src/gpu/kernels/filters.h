/* Top-k, top-p and min-p, and the draw among the tokens that they keep.
 *
 * Each filter keeps the tokens from some rank up, its *cut*. The work is in finding few candidates
 * that hold the cut: first by a guess from the groups' summaries, then by a sample of the row, and
 * if both miss, by taking the whole row. The token is the same whichever serves.
 *
 * A slot may have several blocks, which all make the same plan. If it is *wide*, so that much of
 * the row must be read, they share that, and the last to finish goes on. Otherwise the first does.
 */
#ifndef TKS_GPU_KERNELS_FILTERS_H
#define TKS_GPU_KERNELS_FILTERS_H

#include "gpu/kernels/estimate.h"

TKS_DEVICE tks_random tks_slot_random(const DEVICE tks_row_record *record, uint32_t draft) {
    const DEVICE tks_row_settings *settings = &record->settings;
    uint64_t step = settings->first_step + (record->length - settings->prompt_length) + draft;
    return tks_random_at(settings->rules.seed_low, settings->rules.seed_high, step,
                         TKS_STREAM_DRAW);
}

/* A key at or below every key that is within `distance` of the top. */
TKS_DEVICE uint32_t tks_key_beyond(uint32_t top, uint32_t distance, tks_scale scale) {
    if (top == TKS_INFINITE_KEY)
        return top;
    /* The factor is for half a gap, and a thousandth more covers the roundings. */
    float gap = 2.002F * ((float)distance + 1) / scale.factor;
    return tks_max(tks_key_of(tks_key_logit(top) - gap), TKS_LOWEST_KEY + 1) - 1;
}

/* The lowest key that min-p keeps. A warp tries as many keys at once as it has lanes. */
TKS_DEVICE uint32_t tks_min_p_key(uint32_t top, const DEVICE tks_rules *rules) {
    if (rules->max_distance == TKS_UNBOUNDED)
        return TKS_LOWEST_KEY;
    uint32_t low = tks_key_beyond(top, rules->max_distance, rules->filter_scale);
    for (uint32_t span = top - low; span;) {
        uint32_t step = span / TKS_LANES + 1;
        uint32_t key = low + tks_min((tks_lane() + 1) * step - 1, span);
        low +=
            step * tks_lanes_sum(tks_distance(key, top, rules->filter_scale) > rules->max_distance);
        span = tks_min(step - 1, top - low);
    }
    return low;
}

/* Tokens below this key weigh nothing, to the filters or in the draw. */
TKS_DEVICE uint32_t tks_weightless_key(uint32_t top, const DEVICE tks_rules *rules) {
    bool is_flatter = rules->filter_scale.factor < rules->draw_scale.factor;
    return tks_key_beyond(top, TKS_WEIGHTLESS,
                          *(is_flatter ? &rules->filter_scale : &rules->draw_scale));
}

/* ---- Planning ---- */

/* Where to look for a cut. After a sample's band has missed, the next lies above or below it. */
enum { TKS_TRY_GUESS, TKS_TRY_ABOVE, TKS_TRY_SAMPLE, TKS_TRY_BELOW, TKS_TRY_ALL };

/* Top-p guesses that its cut lies where 2^8 tokens would outweigh all that it drops. */
#define TKS_GUESS_OCTAVES 8U

typedef struct tks_filter_plan {
    uint32_t kind, attempt;
    bool is_wide;
    uint64_t least; /* the lowest rank that can matter */
    uint64_t goal;
} tks_filter_plan;

/* Whether many groups reach the guess, or those that do not have more mass than `dropped`. */
TKS_DEVICE bool tks_is_wide(const THREAD tks_selection *row, tks_scale scale, uint64_t dropped,
                            DEVICE tks_select_memory *shared) {
    enum { MASS_SHIFT = 20, COUNT_SHIFT = 44 };
    uint64_t sum = 0;
    TKS_PARALLEL_FOR(group, row->groups, TKS_PICK_THREADS)
        sum += tks_rank_of_group(row, group) >= row->band.low ? (uint64_t)1 << COUNT_SHIFT
               : dropped ? tks_group_mass(row, group, scale) >> MASS_SHIFT
                         : 0;
    sum = tks_block_prefix(sum, shared->sums).total;
    return sum >> COUNT_SHIFT > tks_max(row->groups / 4, TKS_LIST_SIZE / TKS_GROUP) ||
           sum % ((uint64_t)1 << COUNT_SHIFT) > dropped >> MASS_SHIFT;
}

/* Plans a row's first query, and makes the row's band a guess at what it keeps. */
TKS_DEVICE tks_filter_plan tks_plan_filters(THREAD tks_selection *row,
                                            const DEVICE tks_rules *rules,
                                            DEVICE tks_select_memory *shared) {
    tks_scale scale = rules->filter_scale;
    uint32_t min_p_key = tks_min_p_key(row->top, rules);
    /* Top-p measures against all that top-k keeps, even what min-p will drop. */
    uint32_t least =
        tks_max(tks_weightless_key(row->top, rules), rules->top_k && rules->top_p ? 0 : min_p_key);
    uint32_t guess = least;
    uint64_t dropped = 0;
    tks_filter_plan plan = {TKS_BY_ID_AND_WEIGHT, TKS_TRY_GUESS, false, 0, rules->top_k};
    if (rules->top_k) {
        plan.kind = TKS_BY_RANK_AND_COUNT;
    } else if (rules->top_p) {
        uint64_t total = tks_weigh_groups(row, scale, shared).prefix.total;
        plan.kind = TKS_BY_RANK_AND_WEIGHT;
        plan.goal = tks_share_of(total, rules->top_p);
        dropped = total - plan.goal;
        least = plan.goal <= tks_weight(0) ? row->top : least;
        uint32_t bits = tks_bit_length(dropped);
        uint32_t octaves = tks_max(TKS_WEIGHT_BITS + 1 + TKS_GUESS_OCTAVES, bits) - bits;
        guess = tks_max(least, tks_key_beyond(row->top, octaves * TKS_OCTAVE, scale));
    }
    if (tks_thread() == 0) {
        shared->cut = 0;
        shared->dropped = dropped;
        shared->min_p_key = min_p_key;
    }
    plan.least = tks_rank_from(least);
    row->band = tks_band_from(row, tks_rank_from(guess));
    if (rules->top_k && rules->top_k <= tks_min(row->groups, TKS_PICK_THREADS) / 2)
        row->band.low = tks_rank_for_count(row, rules->top_k, shared);
    else
        plan.is_wide = tks_is_wide(row, scale, guess > least ? dropped : 0, shared);
    if (plan.is_wide && plan.kind != TKS_BY_ID_AND_WEIGHT)
        plan.attempt = TKS_TRY_SAMPLE;
    return plan;
}

/* The band that the plan's attempt calls for. A draw among many tokens only sums them. */
TKS_DEVICE tks_band tks_plan_band(const THREAD tks_selection *row, const DEVICE tks_rules *rules,
                                  tks_filter_plan plan, tks_query query,
                                  DEVICE tks_select_memory *shared) {
    tks_band band = tks_band_from(row, plan.attempt == TKS_TRY_GUESS ? row->band.low : 0);
    if (plan.attempt != TKS_TRY_GUESS && plan.attempt != TKS_TRY_ALL)
        band = tks_estimate_band(
            row, query, tks_max64(shared->cut, tks_rank_from(tks_weightless_key(row->top, rules))),
            tks_key_in(plan.least), (int32_t)plan.attempt - TKS_TRY_SAMPLE, shared);
    band.low = tks_max64(band.low, plan.least);
    if (band.ceiling <= band.low || (plan.is_wide && plan.kind == TKS_BY_ID_AND_WEIGHT))
        band.ceiling = tks_ceiling_over(band.low);
    return band;
}

/* After a band that did not hold the cut, or did not fit. */
TKS_DEVICE void tks_plan_retry(THREAD tks_filter_plan *plan, bool is_above,
                               const DEVICE tks_rules *rules, DEVICE tks_select_memory *shared) {
    if (plan->kind == TKS_BY_ID_AND_WEIGHT)
        plan->is_wide = true;
    else if (plan->attempt == TKS_TRY_GUESS)
        plan->attempt = TKS_TRY_SAMPLE;
    else if (plan->attempt == TKS_TRY_SAMPLE)
        plan->attempt = is_above ? TKS_TRY_ABOVE : TKS_TRY_BELOW;
    else
        plan->attempt = TKS_TRY_ALL;
    if (plan->kind == TKS_BY_RANK_AND_WEIGHT && !plan->goal && plan->attempt == TKS_TRY_SAMPLE) {
        plan->goal = tks_share_of(shared->total, rules->top_p);
        if (tks_thread() == 0)
            shared->dropped = shared->total - plan->goal;
    }
}

/* ---- The filters and the draw ---- */

/* In place of a token, for a block that leaves its slot to another. */
#define TKS_NOT_THIS_BLOCK INT32_MAX

/* Lists the row's band, as one of `blocks`, and says whether this block goes on. */
TKS_DEVICE bool tks_list_candidates(const DEVICE tks_call *call, THREAD tks_selection *row,
                                    const DEVICE tks_rules *rules, uint32_t blocks,
                                    DEVICE tks_select_memory *shared) {
    uint32_t each = (row->groups - 1) / blocks + 1;
    uint32_t first = blocks > 1 ? tks_block_x() * each : 0;
    tks_range range = {first, tks_min(first + each, row->groups)};
    tks_list_band(row, row->band, range, rules, &shared->list);
    if (blocks > 1 && !tks_join_lists(call, shared))
        return false;
    row->listed = row->expected = shared->list.count;
    return true;
}

/* Returns the token, or TKS_NOT_THIS_BLOCK. If `needs_cut`, it leaves the filters' cut and the kept
 * tokens' total weight in shared memory. One loop runs the query of each filter and then the
 * draw's, so that the code is fetched once. */
TKS_DEVICE uint32_t tks_draw_filtered(const DEVICE tks_call *call, THREAD tks_selection *row,
                                      uint32_t blocks, bool needs_cut,
                                      DEVICE tks_select_memory *shared) {
    const DEVICE tks_row_record *record = &call->memory.rows[row->view.slot.row];
    const DEVICE tks_rules *rules = &record->settings.rules;
    tks_filter_plan plan = tks_plan_filters(row, rules, shared);
    if (!plan.is_wide && tks_block_x() != 0)
        return TKS_NOT_THIS_BLOCK;
    blocks = plan.is_wide ? blocks : 1;
    plan.is_wide = blocks > 1; /* alone, a block first tries to list a draw's tokens */
    for (bool is_listed = false;; blocks = 1) {
        bool counts = plan.kind == TKS_BY_RANK_AND_COUNT;
        bool draws = plan.kind == TKS_BY_ID_AND_WEIGHT;
        tks_query query = {plan.kind, *(draws ? &rules->draw_scale : &rules->filter_scale),
                           plan.goal, (uint64_t)rules->top_p << 32};
        if (!is_listed) {
            tks_barrier();
            row->band = tks_plan_band(row, rules, plan, query, shared);
            if (!tks_list_candidates(call, row, rules, blocks, shared))
                return TKS_NOT_THIS_BLOCK;
        }
        bool overflows = row->listed > TKS_LIST_SIZE;
        bool has_head = tks_reaches_top(row, row->band);
        bool has_tail = row->band.low <= plan.least;
        if (has_head && has_tail && row->listed == 1 && !needs_cut)
            return shared->list.tokens[0].id;
        if (draws) {
            tks_random random = tks_slot_random(record, row->view.slot.draft);
            query.share = (uint64_t)random.x << 32 | random.y;
        }

        /* The tokens above the band come first, and may reach the goal by themselves. */
        uint64_t above =
            query.goal ? tks_bin(&shared->list.above, counts ? TKS_ABOVE_COUNT : TKS_ABOVE_WEIGHT)
                       : 0;
        bool is_above = above && query.goal <= above;
        bool keeps_all = counts && has_tail && !overflows && above + row->listed <= query.goal;
        bool is_poor = overflows && plan.attempt == TKS_TRY_GUESS && (draws || query.goal);
        query.goal -= above;
        uint64_t found = is_above || keeps_all || is_poor ? 0 : tks_find(row, query, shared);
        is_above |= !found && !plan.goal && !draws; /* a share is always reached */
        if (is_poor || (!found && (is_above || !has_tail))) {
            tks_plan_retry(&plan, is_above, rules, shared);
            is_listed = false;
            continue;
        }
        if (draws) {
            if (tks_thread() == 0)
                shared->cut = tks_max64(shared->cut, tks_rank_from(shared->min_p_key));
            return tks_id_in(found);
        }

        /* The next query takes what is left, which the list and the sums above it mostly hold. */
        if (tks_thread() == 0)
            shared->cut = tks_max64(shared->cut, found);
        plan.kind = counts && rules->top_p ? TKS_BY_RANK_AND_WEIGHT : TKS_BY_ID_AND_WEIGHT;
        if (plan.kind == TKS_BY_ID_AND_WEIGHT)
            found = tks_max64(found, tks_rank_from(shared->min_p_key));
        row->band.low = plan.least = tks_max64(row->band.low, found);
        row->expected = counts                          ? tks_min(row->listed, rules->top_k)
                        : plan.attempt == TKS_TRY_GUESS ? 0
                                                        : row->listed;
        is_listed = !overflows && row->band.low < row->band.ceiling;
        plan.is_wide = overflows;
        plan.attempt = TKS_TRY_GUESS;
        plan.goal = 0;
    }
}

#endif
