/* Estimating from a sample of a row where a filter's cut lies, after Floyd and Rivest. A bad
 * estimate costs time, but never changes a token. All of a row's blocks make the same one. */
#ifndef TKS_GPU_KERNELS_ESTIMATE_H
#define TKS_GPU_KERNELS_ESTIMATE_H

#include "gpu/kernels/select.h"

/* A thread samples this many neighbouring logits, once, or twice in a wide row. */
#define TKS_SAMPLE_RUN (TKS_PER_LANE < 8 ? TKS_PER_LANE : 8)

/* The sample's histogram has bins of equal width, from its *origin* down. The first and the last
 * also take all that lies beyond them. */
#define TKS_SAMPLE_BIN (16.0F / TKS_BINS)

/* In the sums over its bins, the count of tokens lies above a quarter of their weight. */
#define TKS_SAMPLE_COUNT_SHIFT 50
#define TKS_SAMPLE_WEIGHT_MASK (((uint64_t)1 << TKS_SAMPLE_COUNT_SHIFT) - 1)

typedef struct tks_sample {
    uint32_t size;
    uint32_t stride; /* the row's tokens for each of the sample's */
    float origin;
} tks_sample;

/* Lists a sample, in which only the tokens from `floor` up count, and chooses an origin that few
 * of them pass. Each warp's share is spread over the whole row. */
TKS_DEVICE tks_sample tks_list_sample(const THREAD tks_selection *row, uint64_t floor,
                                      DEVICE tks_select_memory *shared) {
    uint32_t rounds = row->groups > TKS_PICK_THREADS ? 2 : 1;
    uint32_t spacing = (row->groups - 1) / (rounds * TKS_PICK_WARPS) + 1;
    uint32_t largest = TKS_NO_KEY;
    for (uint32_t round = 0; round < rounds; round++) {
        uint32_t run = (tks_lane() * rounds + round) * TKS_PICK_WARPS + tks_warp();
        /* The offset varies, so that a pattern in the ids does not bias the sample. */
        uint32_t first = (run * spacing + run * 7 % spacing) * TKS_PER_LANE;
        bool is_inside = first < row->view.width;
        tks_lane_logits logits = tks_read_logits(&row->view, is_inside ? first : 0);
        TKS_UNROLL
        for (uint32_t i = 0; i < TKS_SAMPLE_RUN; i++) {
            tks_candidate token = {tks_bits_of(logits.values[i]), first + i};
            token.logit =
                is_inside && tks_rank_of(token) >= floor ? token.logit : TKS_MINUS_INFINITY;
            largest = tks_max(largest, tks_key(token.logit));
            shared->list.tokens[(round * TKS_SAMPLE_RUN + i) * TKS_PICK_THREADS + tks_thread()] =
                token;
        }
    }
    shared->bins.low[tks_thread()] = 0;
    /* The least of the warps' largest keys, among the warps that have any. */
    uint32_t key = 0U - (uint32_t)tks_block_max(0U - tks_lanes_max(largest), shared->maxima);
    /* The half puts the ties of 16-bit logits in the middle of their bins. */
    tks_sample sample = {rounds * TKS_SAMPLE_RUN * TKS_PICK_THREADS,
                         spacing * (TKS_PER_LANE / TKS_SAMPLE_RUN),
                         tks_key_logit(tks_max(key, TKS_LOWEST_KEY)) + (4 + TKS_SAMPLE_BIN / 2)};
    return sample;
}

/* The key that lies so many bins below the origin. */
TKS_DEVICE uint32_t tks_sample_key(tks_sample sample, float bins) {
    return tks_key_of(sample.origin - bins * TKS_SAMPLE_BIN);
}

/* Returns the count in this thread's bin. */
TKS_DEVICE uint32_t tks_bin_sample(tks_sample sample, DEVICE tks_select_memory *shared) {
    tks_scale to_bins = {2 / TKS_SAMPLE_BIN, (TKS_BINS - 1) * TKS_SAMPLE_BIN / 2};
    uint32_t origin = tks_key_of(sample.origin);
    TKS_PARALLEL_FOR(at, sample.size, TKS_PICK_THREADS) {
        uint32_t key = tks_key(shared->list.tokens[at].logit);
        uint32_t bin = tks_distance(tks_min(key, origin), origin, to_bins);
        if (key != TKS_NO_KEY)
            tks_atomic_add(&shared->bins.low[tks_min(bin, TKS_BINS - 1)], 1);
    }
    tks_barrier();
    return shared->bins.low[tks_thread()];
}

/* The sample's tokens, from the best: those before a thread's bin, in it, and in all. */
typedef struct tks_sample_counts {
    uint32_t before, own, total;
    uint32_t kept; /* by the filter, as far as the key `least` */
} tks_sample_counts;

/* Top-p goes by the weight that it drops, which a sample gives far better than that of the head. */
TKS_DEVICE tks_sample_counts tks_count_sample(const THREAD tks_selection *row, tks_sample sample,
                                              tks_query query, uint32_t least,
                                              DEVICE tks_select_memory *shared) {
    uint32_t own = tks_bin_sample(sample, shared);
    uint32_t middle = tks_min(tks_sample_key(sample, (float)tks_thread() + 0.5F), row->top);
    uint64_t weight = tks_weight(tks_distance(middle, row->top, query.scale)) / 4;
    tks_prefix prefix =
        tks_block_prefix(own * ((uint64_t)1 << TKS_SAMPLE_COUNT_SHIFT | weight), shared->prefixes);
    tks_sample_counts counts = {(uint32_t)(prefix.before >> TKS_SAMPLE_COUNT_SHIFT), own,
                                (uint32_t)(prefix.total >> TKS_SAMPLE_COUNT_SHIFT), 0};
    /* How many the filter would keep if all from here on were like this bin's. */
    float more = (float)query.goal / (float)sample.stride - (float)counts.before;
    if (query.kind == TKS_BY_RANK_AND_WEIGHT)
        more = ((float)((prefix.total - prefix.before) & TKS_SAMPLE_WEIGHT_MASK) -
                (float)shared->dropped / (float)(4 * sample.stride)) /
               (float)(weight + 1);
    bool keeps = more > 0 && tks_sample_key(sample, (float)tks_thread()) >= least;
    uint32_t kept = keeps ? counts.before + (more < (float)own ? (uint32_t)more : own) : 0;
    counts.kept = (uint32_t)tks_block_max(kept, shared->maxima);
    return counts;
}

/* The band from the sample's `first` best token to its `last`, where 0 means no bound. */
TKS_DEVICE tks_band tks_band_between(const THREAD tks_selection *row, tks_sample sample,
                                     uint32_t first, uint32_t last,
                                     DEVICE tks_select_memory *shared) {
    tks_selection listed = *row;
    listed.band = tks_band_from(row, tks_rank_from(TKS_LOWEST_KEY));
    listed.listed = listed.expected = tks_min(sample.size, TKS_LIST_SIZE);
    tks_band band = listed.band;
    for (uint32_t place = last ? last : first; place; place = place == first ? 0 : first) {
        tks_query query = {TKS_BY_RANK_AND_COUNT, {0, 0}, place, 0};
        uint64_t rank = tks_find(&listed, query, shared);
        if (place == last)
            band.low = rank;
        else
            band.ceiling = tks_ceiling_over(rank);
    }
    return band;
}

/* A band that should fit the list and hold a query's cut, or else the key `least`. If `side` is -1
 * or 1, it is the next such band above or below. The filter sees the tokens from `floor` up. */
TKS_DEVICE tks_band tks_estimate_band(const THREAD tks_selection *row, tks_query query,
                                      uint64_t floor, uint32_t least, int32_t side,
                                      DEVICE tks_select_memory *shared) {
    tks_sample sample = tks_list_sample(row, floor, shared);
    tks_sample_counts counts = tks_count_sample(row, sample, query, least, shared);

    /* These count the sample's tokens. The margin is about three standard deviations. */
    uint32_t room = TKS_LIST_SIZE / sample.stride;
    uint32_t widest = room / 3 + 1;
    uint32_t margin = tks_min(13 + counts.kept / 6, widest);
    uint32_t middle = counts.kept;
    if (side) {
        middle = side > 0 ? tks_min(middle + margin + widest, counts.total)
                          : middle - tks_min(middle, margin + widest);
        margin = widest;
    }
    /* Listing tokens is cheaper than summing them, as long as they fit. */
    uint32_t first = middle > tks_max(room / 2, margin) ? middle - margin : 0;
    uint32_t last = middle + margin <= counts.total ? middle + margin : 0;

    /* Each is a bin's edge, and above that the count of tokens before the edge. */
    if (tks_reaches(counts.before, counts.own, first))
        shared->rest = (uint64_t)counts.before << 32 | tks_thread();
    if (tks_reaches(counts.before, counts.own, last))
        shared->found = (uint64_t)(counts.before + counts.own) << 32 | (tks_thread() + 1);
    tks_barrier();
    uint64_t upper = first ? shared->rest : 0;
    uint64_t lower = last ? shared->found : (uint64_t)counts.total << 32 | TKS_BINS;
    /* Ties, or logits that lie very close, can crowd one bin. */
    if ((lower >> 32) - (upper >> 32) > room - room / 8)
        return tks_band_between(row, sample, first, last, shared);
    tks_band band = tks_band_from(row, 0);
    if ((uint32_t)lower < TKS_BINS)
        band.low = tks_rank_from(tks_sample_key(sample, (float)(uint32_t)lower));
    if ((uint32_t)upper)
        band.ceiling =
            tks_rank_from(tks_min(tks_sample_key(sample, (float)(uint32_t)upper), row->top) + 1);
    return band;
}

#endif
