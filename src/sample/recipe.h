/* The arithmetic that decides a token, compiled alike for the CPU and the GPUs. Seeds keep their
 * tokens for ever, so no result may change. docs/reference/sampling.md explains it; scalar.c shows
 * the pieces in order.
 *
 * Every sum is of integers, so its order does not matter. The few float operations give the same
 * token whether or not a compiler fuses them or a device flushes subnormals to zero. */
#ifndef TKS_SAMPLE_RECIPE_H
#define TKS_SAMPLE_RECIPE_H

#include "base/portable.h"
#include <toksieve/toksieve.h>

/* ---- Logits, as the bits of an f32 ---- */

#define TKS_SIGN_BIT 0x80000000U
#define TKS_PLUS_INFINITY 0x7F800000U
#define TKS_MINUS_INFINITY 0xFF800000U

typedef union tks_float_bits {
    uint32_t bits;
    float value;
} tks_float_bits;

TKS_PORTABLE float tks_float_of(uint32_t bits) {
    tks_float_bits both = {bits};
    return both.value;
}

TKS_PORTABLE uint32_t tks_bits_of(float value) {
    tks_float_bits both;
    both.value = value;
    return both.bits;
}

TKS_PORTABLE uint32_t tks_dtype_size(uint32_t dtype) {
    return dtype == TKS_DTYPE_F32 ? 4 : 2;
}

TKS_PORTABLE uint32_t tks_widen_bf16(uint32_t code) {
    return code << 16;
}

TKS_PORTABLE uint32_t tks_widen_f16(uint32_t code) {
    uint32_t sign = (code & 0x8000U) << 16;
    uint32_t size = code & 0x7FFFU;
    if (size >= 0x7C00U)
        return sign | TKS_PLUS_INFINITY | size << 13;
    if (size >= 0x0400U)
        return sign | ((size << 13) + (112U << 23));
    return sign | tks_bits_of((float)size * (1.0F / 16777216.0F));
}

/* ---- Keys: integers in the order of the logits ---- */

/* Tokens rank by falling key, then rising id. -0 has the key of 0. */
#define TKS_NO_KEY 0U              /* masked, NaN or -inf: never chosen */
#define TKS_LOWEST_KEY 0x00800000U /* the lowest finite logit */
#define TKS_INFINITE_KEY 0xFF800000U

TKS_PORTABLE uint32_t tks_key(uint32_t logit) {
    uint32_t key = logit > TKS_SIGN_BIT ? ~logit : logit | TKS_SIGN_BIT;
    return key - TKS_LOWEST_KEY <= TKS_INFINITE_KEY - TKS_LOWEST_KEY ? key : TKS_NO_KEY;
}

/* The logit of any key but TKS_NO_KEY. */
TKS_PORTABLE float tks_key_logit(uint32_t key) {
    return tks_float_of(key ^ (((key >> 31) - 1) | TKS_SIGN_BIT));
}

/* ---- Bias and penalties ---- */

/* Makes what is below 2^-100 zero, and an overflow the largest float. Since each operation passes
 * through here as bits, none can be fused with the next, and none sees a subnormal. */
TKS_PORTABLE float tks_flush_and_clamp(float value) {
    uint32_t bits = tks_bits_of(value);
    uint32_t size = bits & ~TKS_SIGN_BIT;
    if (size < 27U << 23)
        return 0.0F;
    return tks_float_of(size < TKS_PLUS_INFINITY ? bits
                                                 : (bits & TKS_SIGN_BIT) | (TKS_PLUS_INFINITY - 1));
}

TKS_PORTABLE bool tks_is_finite(uint32_t logit) {
    return (logit & TKS_PLUS_INFINITY) != TKS_PLUS_INFINITY;
}

/* A bias of -inf bans the token. Any other leaves NaN and the infinities as they are. */
TKS_PORTABLE uint32_t tks_add_bias(uint32_t logit, float bias) {
    if (tks_bits_of(bias) == TKS_MINUS_INFINITY)
        return TKS_MINUS_INFINITY;
    if (!tks_is_finite(logit))
        return logit;
    return tks_bits_of(
        tks_flush_and_clamp(tks_flush_and_clamp(tks_float_of(logit)) + tks_flush_and_clamp(bias)));
}

/* Each has been through tks_flush_and_clamp. */
typedef struct tks_penalties {
    float repetition, inverse_repetition;
    float frequency, presence;
} tks_penalties;

/* For a token that occurs in the window. `count` is the number of its occurrences that frequency
 * and presence see. */
TKS_PORTABLE uint32_t tks_penalize(uint32_t logit, uint32_t count, tks_penalties penalties) {
    if (!tks_is_finite(logit))
        return logit;
    float value = tks_flush_and_clamp(tks_float_of(logit));
    value = tks_flush_and_clamp(value *
                                (value > 0 ? penalties.inverse_repetition : penalties.repetition));
    if (count > 0) {
        float times = (float)(count < 1U << 24 ? count : 1U << 24);
        value = tks_flush_and_clamp(value - tks_flush_and_clamp(times * penalties.frequency));
        value = tks_flush_and_clamp(value - penalties.presence);
    }
    return tks_bits_of(value);
}

/* ---- Distances: how many times a probability halves below another, in 16.16 fixed point ---- */

#define TKS_OCTAVE 0x10000U
#define TKS_FAR 0x40000000U /* where distances stop growing, give or take a rounding */

/* A temperature, in the form that devices take. The host makes it with tks_scale_of. */
typedef struct tks_scale {
    float factor;  /* 2 * 65536 * log2(e) / temperature, at most 2^98 */
    float max_gap; /* TKS_FAR / factor, at most the largest float */
} tks_scale;

/* For finite logits, `top` being the larger. Halving is exact, and keeps the gap finite. NaN and
 * -inf get the cap, but at a huge temperature that falls short of TKS_FAR, and they would weigh. */
TKS_PORTABLE uint32_t tks_finite_distance(float logit, float top, tks_scale scale) {
    float gap = top * 0.5F - logit * 0.5F;
#ifdef __CUDA_ARCH__ /* the same in one instruction */
    gap = fminf(gap, scale.max_gap);
#else
    gap = gap < scale.max_gap ? gap : scale.max_gap;
#endif
    return (uint32_t)(int32_t)(gap * scale.factor);
}

/* For keys, `top` being the larger. It never falls as `key` falls. */
TKS_PORTABLE uint32_t tks_distance(uint32_t key, uint32_t top, tks_scale scale) {
    if (key == TKS_NO_KEY || top == TKS_INFINITE_KEY)
        return key == TKS_INFINITE_KEY ? 0 : TKS_FAR;
    return tks_finite_distance(tks_key_logit(key), tks_key_logit(top), scale);
}

/* ---- Weights: two to the power of minus a distance ---- */

/* A row is cut into groups of this many ids. The size is part of the recipe, not a tuning knob: a
 * group is weighed against its own largest logit, so that one pass can weigh a whole row. */
#define TKS_GROUP 256U
#define TKS_GROUP_WORDS (TKS_GROUP / 32) /* of a mask */

#define TKS_LOCAL_ONE 0x800000U /* 2^23: the local weight of a group's largest logit */
#define TKS_WEIGHT_BITS 38      /* the weight of a row's largest logit is 2^38 */

/* A cubic for (1 - 2^-f) / f, fitted with the rounding of tks_mantissa. */
#define TKS_POWER_C0 22711
#define TKS_POWER_C1 (-7866)
#define TKS_POWER_C2 1838
#define TKS_POWER_C3 (-331)

/* The whole number nearest to a distance. */
TKS_PORTABLE uint32_t tks_octaves(uint32_t distance) {
    return (distance + TKS_OCTAVE / 2) >> 16;
}

/* 2^(31 - f) for the rest f of a distance, from -1/2 to 1/2: exact at 0, else within 2.4e-5. */
TKS_PORTABLE uint32_t tks_mantissa(uint32_t distance) {
    int32_t rest = (int32_t)(distance << 16) >> 16;
    int32_t slope = TKS_POWER_C2 + (TKS_POWER_C3 * rest >> 16);
    slope = TKS_POWER_C1 + (slope * rest >> 16);
    slope = TKS_POWER_C0 + (slope * rest >> 16);
    return 0x80000000U - (uint32_t)(slope * rest);
}

/* A token's weight at this distance from its group's largest logit. A group's sum fits 32 bits. */
TKS_PORTABLE uint32_t tks_local_weight(uint32_t distance) {
    uint32_t shift = tks_octaves(distance) + 8;
#ifdef __CUDA_ARCH__ /* the same, where nvcc would branch at every logit */
    return __funnelshift_rc(tks_mantissa(distance), 0, shift);
#else
    return shift < 32 ? tks_mantissa(distance) >> shift : 0;
#endif
}

/* A group's mass, from the sum of its local weights and the distance of its largest logit from
 * the row's. */
TKS_PORTABLE uint64_t tks_mass(uint32_t local_sum, uint32_t distance) {
    uint32_t shift = tks_octaves(distance) + 16;
    return shift < 64 ? (uint64_t)local_sum * tks_mantissa(distance) >> shift : 0;
}

/* A token's weight at this distance from the row's largest logit, in the unit of tks_mass. */
TKS_PORTABLE uint64_t tks_weight(uint32_t distance) {
    return tks_mass(TKS_LOCAL_ONE, distance);
}

/* From here on tks_weight is 0. */
#define TKS_WEIGHTLESS (39 * TKS_OCTAVE)

/* The base-2 logarithm of a number above 0, in 8.24 fixed point. */
TKS_PORTABLE uint32_t tks_log2(uint64_t number) {
    uint32_t result = 63;
    for (uint32_t shift = 32; shift > 0; shift >>= 1) {
        if (number >> (64 - shift) == 0) {
            number <<= shift;
            result -= shift;
        }
    }
    uint32_t mantissa = (uint32_t)(number >> 32);
    for (int bit = 0; bit < 24; bit++) {
        uint64_t square = (uint64_t)mantissa * mantissa;
        uint32_t doubled = (uint32_t)(square >> 63);
        mantissa = (uint32_t)(square >> (31 + doubled));
        result = result << 1 | doubled;
    }
    return result;
}

/* -log2 of the largest logit's probability, in 16.16 fixed point, where `total` is the mass of
 * all. Adding a token's distance gives its own surprise, which is a beam's score. */
TKS_PORTABLE uint32_t tks_top_surprise(uint64_t total) {
    return (tks_log2(total) - ((uint32_t)TKS_WEIGHT_BITS << 24) + 128) >> 8;
}

/* ---- Filters ---- */

/* The settings that every device takes. The host makes them in settings.c. */
typedef struct tks_rules {
    uint32_t seed_low, seed_high;
    uint32_t greedy;
    tks_scale filter_scale; /* for top-p and min-p: draw_scale, unless temperature is last */
    tks_scale draw_scale;
    uint32_t top_k;        /* 0 is off; see tks_top_k */
    uint32_t top_p;        /* a share of 2^32; 0 is off */
    uint32_t max_distance; /* min-p keeps distances up to this; TKS_UNBOUNDED is off */
    tks_penalties penalties;
} tks_rules;

/* A top-k that cannot drop anything from a row of this width is off. */
TKS_PORTABLE uint32_t tks_top_k(uint32_t top_k, uint32_t width) {
    return top_k < width ? top_k : 0;
}

/* `share` 2^32nds of `total`, rounded down. Top-p keeps a token if the weights of those that rank
 * before it add up to less than its share of all. */
TKS_PORTABLE uint64_t tks_share_of(uint64_t total, uint32_t share) {
    return (total >> 32) * share + ((total & 0xFFFFFFFFU) * share >> 32);
}

/* ---- Random numbers: Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) ---- */

typedef struct tks_random {
    uint32_t x, y, z, w;
} tks_random;

#define TKS_STREAM_DRAW 0U
#define TKS_STREAM_XTC 1U
#define TKS_STREAM_DRAFT 2U /* x and y draw from the residual; z and w test the draft */

TKS_PORTABLE tks_random tks_philox(tks_random counter, uint32_t key_low, uint32_t key_high) {
    for (int turn = 0; turn < 10; turn++) {
        uint64_t first = (uint64_t)counter.x * 0xD2511F53U;
        uint64_t second = (uint64_t)counter.z * 0xCD9E8D57U;
        counter.x = (uint32_t)(second >> 32) ^ counter.y ^ key_low;
        counter.y = (uint32_t)second;
        counter.z = (uint32_t)(first >> 32) ^ counter.w ^ key_high;
        counter.w = (uint32_t)first;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    return counter;
}

TKS_PORTABLE tks_random tks_random_at(uint32_t seed_low, uint32_t seed_high, uint64_t step,
                                      uint32_t stream) {
    tks_random counter = {(uint32_t)step, (uint32_t)(step >> 32), stream, 0};
    return tks_philox(counter, seed_low, seed_high);
}

/* ---- The draw: the first entry, in id order, at which the running sum passes a target ---- */

/* `total` times the fraction high / 2^32 + low / 2^64, to within 2 below. It is less than a total
 * that is above 0, and never falls as the total grows. */
TKS_PORTABLE uint64_t tks_fraction_of(uint64_t total, uint32_t high, uint32_t low) {
    return tks_share_of(total, high) + (tks_share_of(total, low) >> 32);
}

/* Among kept tokens' weights, or groups' masses. */
TKS_PORTABLE uint64_t tks_target(uint64_t total, tks_random random) {
    return tks_fraction_of(total, random.x, random.y);
}

/* Among the local weights of the group that was drawn. */
TKS_PORTABLE uint32_t tks_local_target(uint32_t local_sum, tks_random random) {
    return (uint32_t)((uint64_t)local_sum * random.z >> 32);
}

/* ---- Drafts with probabilities ---- */

/* A draft's probability, from 0 to 1, in the unit of weights that add up to `total`. */
TKS_PORTABLE uint64_t tks_draft_weight(float probability, uint64_t total) {
    uint32_t bits = tks_bits_of(probability) & ~TKS_SIGN_BIT;
    uint32_t exponent = bits >> 23;
    if (exponent >= 127)
        return total;
    if (exponent <= 62)
        return 0;
    uint64_t fraction = (uint64_t)(bits << 8 | TKS_SIGN_BIT) << 32 >> (126 - exponent);
    return tks_fraction_of(total, (uint32_t)(fraction >> 32), (uint32_t)fraction);
}

/* True with probability min(1, weight / draft_weight). */
TKS_PORTABLE bool tks_draft_passes(uint64_t weight, uint64_t draft_weight, tks_random random) {
    return tks_fraction_of(draft_weight, random.z, random.w) < weight;
}

/* A token's weight in the draw that follows a rejection. */
TKS_PORTABLE uint64_t tks_residual(uint64_t weight, uint64_t draft_weight) {
    return weight > draft_weight ? weight - draft_weight : 0;
}

#endif
