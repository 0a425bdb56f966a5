/* A row's *candidates*: its tokens from some rank up, which a block lists in shared memory. The
 * tops of the groups, and of their lanes, say which logits need reading. Where the candidates are
 * too many, only a band of them is listed, and those above it are summed. */
#ifndef TKS_GPU_KERNELS_CANDIDATES_H
#define TKS_GPU_KERNELS_CANDIDATES_H

#include "gpu/kernels/logits.h"

#define TKS_BINS TKS_PICK_THREADS
#define TKS_LIST_SIZE (16 * TKS_PICK_THREADS)
#define TKS_FEW (TKS_PICK_THREADS / 8)

/* A token's *rank* is its key, then its inverted id, so the higher rank comes first. Its *order* is
 * what a query goes by: its rank, or for a draw just the inverted id. */
TKS_DEVICE uint64_t tks_rank(uint32_t key, uint32_t id) {
    return (uint64_t)key << 32 | ~id;
}

TKS_DEVICE uint32_t tks_key_in(uint64_t rank) {
    return (uint32_t)(rank >> 32);
}

TKS_DEVICE uint32_t tks_id_in(uint64_t order) {
    return ~(uint32_t)order;
}

/* The lowest rank that a key has. */
TKS_DEVICE uint64_t tks_rank_from(uint32_t key) {
    return (uint64_t)key << 32;
}

typedef struct tks_candidate {
    uint32_t logit, id;
} tks_candidate;

TKS_DEVICE uint64_t tks_rank_of(tks_candidate candidate) {
    return tks_rank(tks_key(candidate.logit), candidate.id);
}

/* A token's order, and its *measure*: what it adds to the running sum. */
typedef struct tks_measured_token {
    uint64_t order, measure;
} tks_measured_token;

/* Sums of 64 bits in two halves, since not every device has wider atomics. Two more follow the
 * bins, for the totals of the tokens above a band. */
enum { TKS_ABOVE_COUNT = TKS_BINS, TKS_ABOVE_WEIGHT };
typedef struct tks_histogram {
    uint32_t low[TKS_BINS + 2], high[TKS_BINS + 2];
} tks_histogram;

typedef struct tks_candidate_list {
    uint32_t count;   /* above TKS_LIST_SIZE if they do not fit */
    uint32_t arrived; /* the blocks that have added theirs to a joint list */
    uint32_t unused[2];
    tks_histogram above; /* the draw's weights of the tokens above the band, in its first bins */
    tks_candidate tokens[TKS_LIST_SIZE];
} tks_candidate_list;

typedef char tks_joint_list_fits[sizeof(tks_candidate_list) <= 4 * TKS_JOINT_LIST_WORDS ? 1 : -1];

typedef struct tks_select_memory {
    tks_measured_token few[TKS_FEW];
    tks_candidate_list list;
    /* For block-wide reductions: */
    uint64_t prefixes[TKS_PICK_WARPS], sums[TKS_PICK_WARPS], maxima[TKS_PICK_WARPS];
    uint64_t found, rest; /* from one thread to the others */
    /* Thread 0 keeps these, to spare registers: */
    uint64_t total;   /* of the latest query for a share */
    uint64_t cut;     /* the lowest rank that the filters so far keep */
    uint64_t dropped; /* the weight that top-p drops */
    uint32_t min_p_key;

    uint32_t few_count;
    tks_histogram bins;
} tks_select_memory;

/* The ranks from `low` up to just below `ceiling`, which must come from tks_ceiling_over. */
typedef struct tks_band {
    uint64_t low, ceiling;
} tks_band;

/* A row and its candidates. It is the same in every thread. */
typedef struct tks_selection {
    tks_device_view view;
    uint32_t groups;
    uint32_t top;      /* the row's largest key */
    tks_band band;     /* whose `low` may have risen since it was listed */
    uint32_t listed;   /* above TKS_LIST_SIZE if they do not fit */
    uint32_t expected; /* a guess at how many of those are still in the band */
} tks_selection;

/* The lowest ceiling above a rank. It never parts one lane's ties, which keeps reading cheap. */
TKS_DEVICE uint64_t tks_ceiling_over(uint64_t rank) {
    return (rank | (TKS_PER_LANE - 1)) + 1;
}

TKS_DEVICE tks_band tks_band_from(const THREAD tks_selection *row, uint64_t low) {
    tks_band band = {low, tks_rank_from(row->top + 1)};
    return band;
}

TKS_DEVICE bool tks_reaches_top(const THREAD tks_selection *row, tks_band band) {
    return tks_key_in(band.ceiling) > row->top;
}

enum { TKS_BY_RANK_AND_COUNT, TKS_BY_RANK_AND_WEIGHT, TKS_BY_ID_AND_WEIGHT };

typedef struct tks_query {
    uint32_t kind;
    tks_scale scale; /* of the weights */
    uint64_t goal;   /* 0 if it is yet to be worked out from `share` */
    uint64_t share;  /* of the candidates' total, in 2^64ths */
} tks_query;

/* Orders from `low` to `high`, both included. */
typedef struct tks_orders {
    uint64_t low, high;
} tks_orders;

/* ---- Histograms ---- */

TKS_DEVICE uint64_t tks_bin(const DEVICE tks_histogram *bins, uint32_t bin) {
    return (uint64_t)bins->high[bin] << 32 | bins->low[bin];
}

TKS_DEVICE void tks_set_bin(DEVICE tks_histogram *bins, uint32_t bin, uint64_t sum) {
    bins->low[bin] = (uint32_t)sum;
    bins->high[bin] = (uint32_t)(sum >> 32);
}

TKS_DEVICE void tks_add_to_bin(DEVICE tks_histogram *bins, uint32_t bin, uint64_t measure) {
    uint32_t low = (uint32_t)measure;
    uint32_t high = (uint32_t)(measure >> 32) + (tks_atomic_add(&bins->low[bin], low) > ~low);
    if (high)
        tks_atomic_add(&bins->high[bin], high);
}

/* A bin is 2^shift orders, from the highest down. */
TKS_DEVICE uint32_t tks_bin_shift(tks_orders orders) {
    return tks_bit_length((orders.high - orders.low) / TKS_BINS);
}

/* A draw's orders. They are at least so many that a group lies in one bin. */
TKS_DEVICE tks_orders tks_id_orders(const THREAD tks_selection *row) {
    tks_orders orders = {tks_rank(0, tks_max(row->groups, TKS_BINS) * TKS_GROUP - 1),
                         tks_rank(0, 0)};
    return orders;
}

/* ---- What the groups' summaries tell ---- */

TKS_DEVICE tks_selection tks_selection_of(const DEVICE tks_call *call, uint32_t index) {
    tks_selection row = {
        tks_view_of(call, index, call->logits.dtype), call->memory.groups, 0, {0, 0}, 0, 0};
    return row;
}

/* Sets the row's top. If the summaries are a greedy row's, returns its id. */
TKS_DEVICE uint32_t tks_find_top(THREAD tks_selection *row, DEVICE tks_select_memory *shared) {
    tks_group_summary best = {TKS_NO_KEY, 0};
    TKS_PARALLEL_FOR(group, row->groups, TKS_PICK_THREADS) {
        tks_group_summary summary = row->view.summaries[group];
        best = summary.top > best.top ? summary : best;
    }
    uint64_t rank = tks_block_max(tks_rank(best.top, best.sum), shared->maxima);
    row->top = tks_key_in(rank);
    return tks_id_in(rank);
}

/* Each thread weighs a run of groups, so that the runs are in id order. */
typedef struct tks_group_run {
    uint32_t first, end;
    uint64_t mass;
    tks_prefix prefix;
} tks_group_run;

TKS_DEVICE uint64_t tks_group_mass(const THREAD tks_selection *row, uint32_t group,
                                   tks_scale scale) {
    tks_group_summary summary = row->view.summaries[group];
    return tks_mass(summary.sum, tks_distance(summary.top, row->top, scale));
}

TKS_DEVICE tks_group_run tks_weigh_groups(const THREAD tks_selection *row, tks_scale scale,
                                          DEVICE tks_select_memory *shared) {
    uint32_t each = (row->groups + TKS_PICK_THREADS - 1) / TKS_PICK_THREADS;
    tks_group_run run = {tks_thread() * each, 0, 0, {0, 0}};
    run.end = tks_min(run.first + each, row->groups);
    for (uint32_t group = run.first; group < run.end; group++)
        run.mass += tks_group_mass(row, group, scale);
    run.prefix = tks_block_prefix(run.mass, shared->prefixes);
    return run;
}

/* A rank that a group's top surely reaches. */
TKS_DEVICE uint64_t tks_rank_of_group(const THREAD tks_selection *row, uint32_t group) {
    return tks_rank(row->view.summaries[group].top, (group + 1) * TKS_GROUP - 1);
}

/* For a whole warp. */
TKS_DEVICE uint32_t tks_groups_reaching(const THREAD tks_selection *row, uint64_t rank) {
    uint32_t count = 0;
    for (uint32_t group = tks_lane(); group < row->groups; group += TKS_LANES)
        count += tks_rank_of_group(row, group) >= rank;
    return tks_lanes_sum(count);
}

/* A rank that at least `count` tokens reach, or else the lowest. Each warp proposes the rank that
 * its share of the groups would reach, and the highest that enough groups do reach wins. */
TKS_DEVICE uint64_t tks_rank_for_count(const THREAD tks_selection *row, uint32_t count,
                                       DEVICE tks_select_memory *shared) {
    uint32_t group = tks_warp() + tks_lane() * TKS_PICK_WARPS;
    uint64_t own = group < row->groups ? tks_rank_of_group(row, group) : 0;
    uint64_t rank = ~(uint64_t)0;
    for (uint32_t taken = 0; taken < count && rank; taken += TKS_PICK_WARPS)
        rank = tks_lanes_max_wide(own < rank ? own : 0);
    rank = tks_block_max(tks_groups_reaching(row, rank) >= count ? rank : 0, shared->sums);
    return tks_key_in(rank) == TKS_NO_KEY ? tks_rank_from(TKS_LOWEST_KEY) : rank;
}

/* ---- Listing ---- */

/* Lists this lane's logits that have a bit in `chosen`, and says whether they fit. */
TKS_DEVICE bool tks_list_logits(const THREAD tks_lane_logits *logits, uint32_t first,
                                uint32_t chosen, DEVICE tks_candidate_list *list) {
    uint32_t count = tks_bit_count(chosen);
    uint32_t at = tks_atomic_add(&list->count, count);
    if (at + count > TKS_LIST_SIZE)
        return false;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_PER_LANE; i++) {
        tks_candidate candidate = {tks_bits_of(logits->values[i]), first + i};
        if (chosen >> i & 1)
            list->tokens[at++] = candidate;
    }
    return true;
}

/* A bit for each of a lane's logits that reaches a rank, or ties with one of them that does. */
TKS_DEVICE uint32_t tks_bits_from(const THREAD tks_selection *row,
                                  const THREAD tks_lane_logits *logits, uint32_t first,
                                  uint64_t rank) {
    uint32_t key = tks_key_in(rank) + (first > tks_id_in(rank));
    uint32_t bits = 0;
    if (key > row->top)
        return 0;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_PER_LANE; i++)
        bits |= (uint32_t)tks_at_least(logits->values[i], tks_key_logit(key)) << i;
    return bits;
}

/* The weight of a warp's logits that have a bit in `chosen`. The row's top is finite. */
TKS_DEVICE uint64_t tks_weigh_chosen(const THREAD tks_selection *row,
                                     const THREAD tks_lane_logits *logits, uint32_t chosen,
                                     tks_scale scale) {
    uint64_t sum = 0;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_PER_LANE; i++) {
        uint64_t weight =
            tks_weight(tks_finite_distance(logits->values[i], tks_key_logit(row->top), scale));
        sum += chosen >> i & 1 ? weight : 0;
    }
    return tks_lanes_sum_wide(sum);
}

/* Adds a warp's logits above the band to the sums that the filters and the draw need. */
TKS_DEVICE void tks_sum_above(const THREAD tks_selection *row, const DEVICE tks_rules *rules,
                              const THREAD tks_lane_logits *logits, uint32_t first, uint32_t above,
                              DEVICE tks_histogram *sums) {
    uint32_t count = tks_lanes_sum(tks_bit_count(above));
    uint64_t drawn = count * tks_weight(0);
    uint64_t filtered = drawn;
    if (count && row->top != TKS_INFINITE_KEY) {
        drawn = filtered = tks_weigh_chosen(row, logits, above, rules->draw_scale);
        if (rules->top_p && rules->filter_scale.factor != rules->draw_scale.factor)
            filtered = tks_weigh_chosen(row, logits, above, rules->filter_scale);
    }
    uint32_t bin = first >> tks_bin_shift(tks_id_orders(row));
    uint32_t lane = tks_lane();
    if (count && lane < 3)
        tks_add_to_bin(sums, lane == 2 ? bin : TKS_ABOVE_COUNT + lane,
                       lane == 2 ? drawn
                       : lane    ? filtered
                                 : count);
}

/* A warp has every TKS_PICK_WARPS-th group from `base`, since likely tokens tend to have low ids.
 * Of those that have a bit in `groups`, these are the ones in which this lane may reach a key. */
TKS_DEVICE uint64_t tks_lanes_groups(const THREAD tks_device_view *view, uint32_t base,
                                     uint64_t groups, uint32_t key) {
    const DEVICE uint16_t *tops = view->lane_tops + (base * TKS_LANES + tks_lane());
    uint64_t own = 0;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_LANES; i++) {
        uint32_t top = groups >> i & 1 ? tops[(size_t)i * TKS_PICK_THREADS] : 0;
        own |= (uint64_t)(top >= key >> 16) << i;
    }
    return own;
}

/* Lists a band's tokens in some groups, and maybe some ties just below it. Returns the count, or
 * some number above TKS_LIST_SIZE. With `rules`, it also sums the tokens above the band. A barrier
 * must have come since the last call. */
TKS_DEVICE uint32_t tks_list_band(const THREAD tks_selection *row, tks_band band, tks_range range,
                                  const DEVICE tks_rules *rules, DEVICE tks_candidate_list *list) {
    bool sums = rules && !tks_reaches_top(row, band);
    TKS_PARALLEL_FOR(bin, rules ? TKS_BINS + 2 : 0, TKS_PICK_THREADS)
        tks_set_bin(&list->above, bin, 0);
    if (tks_thread() == 0)
        list->count = 0;
    tks_barrier();
    for (uint32_t base = range.first + tks_warp(); base < range.end; base += TKS_PICK_THREADS) {
        uint32_t own = base + tks_lane() * TKS_PICK_WARPS;
        uint64_t groups = tks_lanes_ballot(
            own < range.end && tks_rank(row->view.summaries[own].top, own * TKS_GROUP) >= band.low);
        /* Past two groups, it pays for a lane to read only what it needs. Sums take whole warps. */
        uint64_t later = groups & (groups - 1);
        if (later & (later - 1) && row->view.lane_tops && !sums)
            groups = tks_lanes_groups(&row->view, base, groups, tks_key_in(band.low));
        while (groups) {
            uint32_t first = tks_first_id(base + tks_lowest_bit(groups) * TKS_PICK_WARPS);
            if ((groups &= groups - 1))
                tks_prefetch_logits(&row->view,
                                    tks_first_id(base + tks_lowest_bit(groups) * TKS_PICK_WARPS));
            tks_lane_logits logits = tks_read_logits(&row->view, first);
            uint32_t above = tks_bits_from(row, &logits, first, band.ceiling);
            uint32_t chosen = tks_bits_from(row, &logits, first, band.low) & ~above;
            if (chosen && !tks_list_logits(&logits, first, chosen, list) && !sums)
                break;
            if (sums)
                tks_sum_above(row, rules, &logits, first, above, &list->above);
        }
    }
    tks_barrier();
    return list->count;
}

/* ---- Listing with several blocks, each in a part of the row ---- */

TKS_DEVICE DEVICE tks_candidate_list *tks_joint_list(const DEVICE tks_call *call) {
    return (DEVICE tks_candidate_list *)(call->memory.joint_lists +
                                         (size_t)tks_block_y() * TKS_JOINT_LIST_WORDS);
}

/* For a block of `scan`. */
TKS_DEVICE void tks_clear_joint_list(const DEVICE tks_call *call) {
    tks_fill_words((DEVICE uint32_t *)tks_joint_list(call), 0, 4 + sizeof(tks_histogram) / 4);
}

/* Adds this block's list to the slot's. The block that does so last gets the whole in return, and
 * true. None waits for another. */
TKS_DEVICE bool tks_join_lists(const DEVICE tks_call *call, DEVICE tks_select_memory *shared) {
    DEVICE tks_candidate_list *own = &shared->list;
    DEVICE tks_candidate_list *joint = tks_joint_list(call);
    if (tks_thread() == 0)
        shared->found = tks_atomic_add(&joint->count, own->count);
    TKS_PARALLEL_FOR(bin, TKS_BINS + 2, TKS_PICK_THREADS)
        if (tks_bin(&own->above, bin))
            tks_add_to_bin(&joint->above, bin, tks_bin(&own->above, bin));
    tks_barrier();
    uint32_t start = (uint32_t)shared->found;
    TKS_PARALLEL_FOR(at, start + own->count <= TKS_LIST_SIZE ? own->count : 0, TKS_PICK_THREADS)
        joint->tokens[start + at] = own->tokens[at];
    tks_barrier();
    bool is_last = false;
    if (tks_thread() == 0) {
        tks_fence();
        is_last = tks_atomic_add(&joint->arrived, 1) == call->pick_blocks - 1;
        tks_fence();
    }
    if (!tks_barrier_any(is_last))
        return false;
    uint32_t count = joint->count;
    if (tks_thread() == 0)
        own->count = count;
    TKS_PARALLEL_FOR(bin, TKS_BINS + 2, TKS_PICK_THREADS)
        tks_set_bin(&own->above, bin, tks_bin(&joint->above, bin));
    TKS_PARALLEL_FOR(at, count <= TKS_LIST_SIZE ? count : 0, TKS_PICK_THREADS)
        own->tokens[at] = joint->tokens[at];
    tks_barrier();
    return true;
}

#endif
