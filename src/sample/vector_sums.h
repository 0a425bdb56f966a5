/* The vector kernels that add things up: exact weights, estimates of them, and moments. */
#ifndef TKS_SAMPLE_VECTOR_SUMS_H
#define TKS_SAMPLE_VECTOR_SUMS_H

#include "sample/vector_search.h"

/* ---- Weights ---- */

/* tks_finite_distance, but without its cap: what is past the cap weighs nothing either way. */
INLINE uints distances_of(floats logits, uint32_t top, tks_scale scale) {
    floats half_top = splat_float(tks_key_logit(top) * 0.5F);
    return to_integers(multiply_add(logits, splat_float(-0.5F), half_top) * scale.factor);
}

INLINE uints octaves_plus(uints distances, uint32_t extra) {
    return (distances + (TKS_OCTAVE / 2 + extra * TKS_OCTAVE)) >> 16;
}

INLINE uints *write_word_distances(tks_group group, uint32_t word, uint32_t top, tks_scale scale,
                                   uints *distances) {
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++)
        *distances++ = distances_of(load_logits(group, word, part), top, scale);
    return distances;
}

/* Writes the distances of the words that allow a token, and returns where they end. */
INLINE uints *write_distances(tks_group group, uint32_t top, tks_scale scale, uints *distances) {
    FOR_OPEN_WORDS(word, group,
                   distances = write_word_distances(group, word, top, scale, distances));
    return distances;
}

INLINE void decode_as(tks_group group, uint32_t *logits) {
    for (uint32_t word = 0; word < TKS_GROUP_WORDS; word++)
#pragma GCC unroll 8
        for (int part = 0; part < PARTS; part++, logits += LANES)
            store(logits, (uints)load_logits(group, word, part));
}

KERNEL void decode(tks_group group, uint32_t *logits) {
    SPECIALIZE(decode_as, group, logits);
}

INLINE uints local_weights_of(uints mantissas, uints distances) {
    return shift_right(mantissas, octaves_plus(distances, 8));
}

/* tks_weight takes 38 bits. The high ones are the local weight, and these are the rest. */
#define LOW_BITS 15

INLINE uints low_bits_of(uints mantissas, uints distances) {
    return low_weight_bits(mantissas, octaves_plus(distances, 8) - 8) & ((1U << LOW_BITS) - 1);
}

/* Returns lanes that add up to the weights. */
INLINE longs store_weights(uint64_t *weights, uints high, uints low) {
    longs first = (widen(0, high) << LOW_BITS) + widen(0, low);
    longs second = (widen(1, high) << LOW_BITS) + widen(1, low);
    store(weights, (uints)first);
    store(weights + LANES / 2, (uints)second);
    return first + second;
}

KERNEL uint64_t weigh_keys(const uint32_t *keys, uint32_t count, uint32_t top, tks_scale scale,
                           uint64_t *weights) {
    longs sums = {0};
    for (uint32_t at = 0; at < count; at += 2 * LANES) {
        uints distances[2];
        uints mantissas[2];
#pragma GCC unroll 8
        for (uint32_t i = 0; i < 2; i++)
            distances[i] =
                distances_of(logits_of(load_keys(keys, at + i * LANES, count)), top, scale);
        mantissas_of(distances, mantissas);
#pragma GCC unroll 8
        for (uint32_t i = 0; i < 2; i++) {
            uints high = local_weights_of(mantissas[i], distances[i]);
            sums += store_weights(weights + at + i * LANES, high,
                                  low_bits_of(mantissas[i], distances[i]));
        }
    }
    return sum_of_longs(sums);
}

/* Lanes that add up to a group's weights, and to each times its distance. */
typedef struct lane_weights {
    uints highs, lows;
    longs high_distances, low_distances;
} lane_weights;

INLINE lane_weights sum_weights(tks_weighing_kind kind, const uints *distances, const uints *end,
                                const tks_weighing *how) {
    lane_weights sums = {0};
    uint32_t max_distance = how->max_distance < TKS_WEIGHTLESS ? how->max_distance : TKS_WEIGHTLESS;
#pragma GCC unroll 2
    for (; distances < end; distances += 2) {
        uints mantissas[2];
        mantissas_of(distances, mantissas);
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++) {
            uints moved = distances[i];
            if (kind == TKS_SUM_WEIGHTS) /* a negative difference makes the token weightless */
                moved |= (max_distance - moved) & TKS_FAR;
            uints high = local_weights_of(mantissas[i], moved);
            uints low = low_bits_of(mantissas[i], moved);
            sums.highs += high;
            sums.lows += kind >= TKS_SUM_WEIGHTS ? low : splat(0);
            if (kind == TKS_WRITE_LOCAL_WEIGHTS)
                store(how->local_weights + TKS_GROUP - (end - distances - i) * LANES, high);
            if (kind == TKS_SUM_WITH_DISTANCES) {
                sums.high_distances = add_products(sums.high_distances, high, distances[i]);
                sums.low_distances = add_products(sums.low_distances, low, distances[i]);
            }
        }
    }
    return sums;
}

/* Two short loops overlap better in the processor than one long chain of dependent steps. */
INLINE lane_weights weigh_group(tks_group group, uint32_t top, const tks_weighing *how) {
    uints distances[TKS_GROUP / LANES];
    if (how->kind == TKS_WRITE_LOCAL_WEIGHTS) { /* so that no word is skipped */
        decode(group, how->local_weights);
        group = (tks_group){how->local_weights, NULL, TKS_DTYPE_F32};
    }
    const uints *end = SPECIALIZE(write_distances, group, top, how->scale, distances);
    switch (how->kind) {
    case TKS_SUM_LOCAL_WEIGHTS:
        return sum_weights(TKS_SUM_LOCAL_WEIGHTS, distances, end, how);
    case TKS_WRITE_LOCAL_WEIGHTS:
        return sum_weights(TKS_WRITE_LOCAL_WEIGHTS, distances, end, how);
    case TKS_SUM_WEIGHTS:
        return sum_weights(TKS_SUM_WEIGHTS, distances, end, how);
    default:
        return sum_weights(TKS_SUM_WITH_DISTANCES, distances, end, how);
    }
}

KERNEL void weigh_groups(const tks_view *shared, const tks_list *list, tks_weighing *weighing) {
    const tks_view view = *shared;
    const tks_list groups = *list;
    const tks_weighing how = *weighing;
    for (uint32_t at = 0; at < groups.count; at++) {
        bool is_local = how.kind < TKS_SUM_WEIGHTS;
        lane_weights sums = weigh_group(tks_view_group(&view, groups.ids[at]),
                                        is_local ? groups.keys[at] : how.top, &how);
        uint64_t highs = reduce(ADD, sums.highs);
        groups.weights[at] = is_local ? highs : (highs << LOW_BITS) + reduce(ADD, sums.lows);
        if (how.kind == TKS_SUM_WITH_DISTANCES)
            weighing->distances += (double)(int64_t)sum_of_longs((sums.high_distances << LOW_BITS) +
                                                                 sums.low_distances);
    }
}

/* ---- Estimates ---- */

/* Some processors add and convert on other units than they multiply on. A loop is faster if it
 * gives some of its additions to the multipliers. */
INLINE floats add_on(bool multiplier, floats a, floats b) {
    return multiplier && LANES >= 8 ? multiply_add(a, splat_float(1), b) : a + b;
}

/* An integer written over a float's exponent and fraction reads as nearly two to its power: the
 * fraction makes a straight line between whole powers (Schraudolph, 1999). That is the rough
 * estimate. The fine one takes the float apart as e * m, with e a power of two and m from 1 to 2,
 * and gives e * (A * m * (m * m + B) + C), which is within 1e-4 of e * 2^(m - 1).
 *
 * The integers count up from -2^31, which reads as -0. So all powers are negative, and a logit that
 * is too low or NaN adds nothing, with no step to clamp it. */
#define FINE_A 0.07629463F
#define FINE_B 6.1039574F
#define FINE_C 0.45805415F

#define PER_OCTAVE 0x800000

/* Adds to sums[0] what is multiplied by A, and to sums[1] what is multiplied by C. */
INLINE void add_powers(tks_group group, uint32_t word, tks_precision precision, floats slope,
                       floats offset, floats sums[2][PARTS]) {
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++) {
        floats exponents = multiply_add(load_unmasked(group, word, part), slope, offset);
        uints powers = to_negative_integers(exponents);
        if (group.mask)
            powers = choose(4, group.mask + word, part, powers, splat(0));
        floats m = (floats)((powers & (PER_OCTAVE - 1)) | tks_bits_of(1));
        if (precision == TKS_ROUGH) {
            sums[0][part] =
                add_on(part % 2 || group.dtype == TKS_DTYPE_F16, sums[0][part], (floats)powers);
        } else {
            sums[0][part] = multiply_add((floats)powers, multiply_add(m, m, splat_float(FINE_B)),
                                         sums[0][part]);
            sums[1][part] += (floats)(powers & TKS_MINUS_INFINITY);
        }
    }
}

INLINE floats total_of_parts(const floats sums[PARTS]) {
    floats total = sums[0];
#pragma GCC unroll 8
    for (int part = 1; part < PARTS; part++)
        total += sums[part];
    return total;
}

INLINE floats sum_powers(tks_group group, tks_precision precision, floats slope, floats offset) {
    floats sums[2][PARTS] = {0};
    FOR_OPEN_WORDS(word, group, add_powers(group, word, precision, slope, offset, sums));
    if (precision == TKS_ROUGH)
        return total_of_parts(sums[0]);
    return total_of_parts(sums[0]) * FINE_A + total_of_parts(sums[1]) * FINE_C;
}

KERNEL void estimate_groups(const tks_view *shared, const uint32_t *groups, uint32_t group_count,
                            uint32_t top, tks_scale scale, tks_precision precision,
                            float *estimates) {
    const tks_view view = *shared;
    floats slope = splat_float(scale.factor * ((float)PER_OCTAVE / TKS_OCTAVE / 2));
    floats offset = (127 + TKS_WEIGHT_BITS - 256) * (float)PER_OCTAVE - tks_key_logit(top) * slope;
    for (uint32_t at = 0; at < group_count; at++) {
        tks_group group = tks_view_group(&view, groups[at]);
        floats sums = precision == TKS_ROUGH
                          ? SPECIALIZE(sum_powers, group, TKS_ROUGH, slope, offset)
                          : SPECIALIZE(sum_powers, group, TKS_FINE, slope, offset);
        estimates[at] = tks_float_of(reduce(ADD_FLOATS, (uints)sums) & ~TKS_SIGN_BIT);
    }
}

/* ---- Moments ---- */

typedef struct lane_moments {
    floats sums, squares;
} lane_moments;

INLINE void add_word_moments(tks_group group, uint32_t word, floats center, floats sums[PARTS],
                             floats squares[PARTS]) {
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++) {
        floats offsets = load_unmasked(group, word, part) - center;
        if (group.mask)
            offsets = (floats)choose(4, group.mask + word, part, (uints)offsets, splat(0));
        sums[part] = add_on(group.dtype == TKS_DTYPE_F16, sums[part], offsets);
        squares[part] = multiply_add(offsets, offsets, squares[part]);
    }
}

INLINE lane_moments moments_of(tks_group group, floats center) {
    floats sums[PARTS] = {0};
    floats squares[PARTS] = {0};
    FOR_OPEN_WORDS(word, group, add_word_moments(group, word, center, sums, squares));
    return (lane_moments){total_of_parts(sums), total_of_parts(squares)};
}

/* A term meets at most 40 roundings before it reaches a double: over 8 words, 8 parts, 16 groups
 * and the lanes. A variance has three times that error, which TKS_MOMENTS_ERROR covers. */
KERNEL tks_moments sum_moments(const tks_view *shared, const uint32_t *groups, uint32_t group_count,
                               float center) {
    const tks_view view = *shared;
    tks_moments total = {0};
    lane_moments lanes = {0};
    for (uint32_t at = 0; at < group_count; at++) {
        tks_group group = tks_view_group(&view, groups[at]);
        lane_moments own = SPECIALIZE(moments_of, group, splat_float(center));
        uint32_t finite[TKS_GROUP_WORDS];
        if (bits_at_most(splat(TKS_PLUS_INFINITY), (uints)own.squares)) { /* it met NaN or -inf */
            write_hits(shared, groups + at, 1, TKS_LOWEST_KEY, TKS_UNBOUNDED, finite);
            group.mask = finite;
            own = BY_DTYPE(moments_of, group, finite, splat_float(center));
        }
        uint32_t count = group.mask ? 0 : TKS_GROUP;
        for (uint32_t word = 0; group.mask && word < TKS_GROUP_WORDS; word += 2)
            count += tks_popcount64(group.mask[word] | (uint64_t)group.mask[word + 1] << 32);
        total.count += count;
        lanes = (lane_moments){lanes.sums + own.sums, lanes.squares + own.squares};
        if (at % 16 == 15 || at + 1 == group_count) {
            total.sum += tks_float_of(reduce(ADD_FLOATS, (uints)lanes.sums));
            total.squares += tks_float_of(reduce(ADD_FLOATS, (uints)lanes.squares));
            lanes = (lane_moments){0};
        }
    }
    return total;
}

#endif
