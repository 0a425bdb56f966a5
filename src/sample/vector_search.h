/* The vector kernels that find things: the groups' maxima, and the tokens between two keys. */
#ifndef TKS_SAMPLE_VECTOR_SEARCH_H
#define TKS_SAMPLE_VECTOR_SEARCH_H

#include "sample/vector_read.h"
#include <float.h>
#include <math.h>

/* A host program may have told the processor to read subnormals as zero. Vectors of floats then
 * cannot order the logits that are zero or subnormal, so scalar code does that by their keys. */
static bool host_flushes_subnormals(void) {
    volatile float least = FLT_TRUE_MIN;
    return least == 0;
}

static bool is_zero_or_subnormal(uint32_t key) {
    return key != TKS_NO_KEY && (tks_bits_of(tks_key_logit(key)) & TKS_PLUS_INFINITY) == 0;
}

/* ---- Maxima ---- */

/* Without a branch on the mask, since a narrow one is unpredictable. */
KERNEL uint32_t list_open_groups(const tks_view *view, uint32_t *groups) {
    const uint32_t *mask = view->row.mask;
    uint32_t end = view->group_count;
    uint32_t whole = mask ? view->width / TKS_GROUP : 0;
    uint32_t count = 0;
    for (uint32_t group = 0; group < whole; group++, mask += TKS_GROUP_WORDS) {
        groups[count] = group;
        count += words_equal(mask, 0) != ALL_WORDS;
    }
    for (uint32_t group = whole; group < end; group += LANES)
        store(groups + count + group - whole, group + lane_numbers());
    return count + end - whole;
}

INLINE void raise_to_word(tks_group group, uint32_t word, floats best[PARTS]) {
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++)
        best[part] = larger(load_logits(group, word, part), best[part]);
}

INLINE uint32_t maximum_of_floats(tks_group group, floats lowest) {
    floats best[PARTS];
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++)
        best[part] = lowest;
    FOR_OPEN_WORDS(word, group, raise_to_word(group, word, best));
#pragma GCC unroll 8
    for (int part = 1; part < PARTS; part++)
        best[0] = larger(best[part], best[0]);
    return reduce(LARGEST_FLOAT, (uints)best[0]);
}

/* Compares twice as many 16-bit logits at once, as integers. The largest has the greatest signed
 * code, or the least code if all are negative. It may give a NaN instead. */
INLINE uint32_t maximum_of_codes(const uint16_t *codes) {
    shorts greatest = (shorts)load(codes);
    shorts least = greatest;
#pragma GCC unroll 16
    for (size_t at = 2 * (size_t)LANES; at < TKS_GROUP; at += 2 * (size_t)LANES) {
        greatest = larger_shorts((shorts)load(codes + at), greatest);
        least = smaller_shorts((shorts)load(codes + at), least);
    }
    /* With its other bits flipped, a negative code orders as its logit does. */
    uints ordered =
        blend((ints)((signed_shorts)greatest >> 15), (uints)(least ^ 0x7FFF), (uints)greatest);
    uint32_t pair = reduce(LARGEST_SHORTS, ordered);
    int32_t best = (int16_t)pair > (int16_t)(pair >> 16) ? (int16_t)pair : (int16_t)(pair >> 16);
    return (uint16_t)(best ^ (best >> 15 & 0x7FFF));
}

/* The bits of a group's largest logit, or of -inf. */
INLINE uint32_t maximum_of(tks_group group, floats lowest) {
    if (!group.mask && group.dtype != TKS_DTYPE_F32) {
        uint32_t code = maximum_of_codes(group.logits);
        if ((code & 0x7FFF) <= (group.dtype == TKS_DTYPE_F16 ? 0x7C00U : 0x7F80U))
            return group.dtype == TKS_DTYPE_F16 ? tks_widen_f16(code) : tks_widen_bf16(code);
    }
    return maximum_of_floats(group, lowest);
}

/* A tighter loop for a row without a mask. It returns the place of the next group with a patch. */
INLINE uint32_t write_plain_maxima(tks_group first, const uint32_t *patch_of, tks_list groups,
                                   uint32_t at) {
    for (; at < groups.count && !patch_of[groups.ids[at]]; at++) {
        size_t offset = (size_t)groups.ids[at] * TKS_GROUP * tks_dtype_size(first.dtype);
        groups.keys[at] =
            maximum_of((tks_group){(const char *)first.logits + offset, NULL, first.dtype},
                       splat_float(-INFINITY));
    }
    return at;
}

KERNEL uint32_t find_maxima(const tks_view *shared, const tks_list *list) {
    const tks_view view = *shared;
    const tks_list groups = *list;
    for (uint32_t at = 0; at < groups.count; at++) {
        if (!view.row.mask)
            at = BY_DTYPE(write_plain_maxima, tks_row_group(&view.row, 0), NULL, view.patch_of,
                          groups, at);
        if (at == groups.count)
            break;
        tks_group group = tks_view_group(&view, groups.ids[at]);
        groups.keys[at] = SPECIALIZE(maximum_of, group, splat_float(-INFINITY));
    }
    store(groups.keys + groups.count, splat(TKS_MINUS_INFINITY));
    ints tops = (ints)splat(TKS_SIGN_BIT); /* keys with the sign flipped order as signed numbers */
    for (uint32_t at = 0; at < groups.count; at += LANES) {
        uints keys = keys_of((floats)load(groups.keys + at));
        keys &= (uints)(keys != TKS_LOWEST_KEY - 1);
        store(groups.keys + at, keys);
        tops = larger_ints(tops, (ints)(keys ^ TKS_SIGN_BIT));
    }
    if (!host_flushes_subnormals())
        return reduce(LARGEST_INT, (uints)tops) ^ TKS_SIGN_BIT;
    for (uint32_t at = 0; at < groups.count; at++)
        if (is_zero_or_subnormal(groups.keys[at]))
            groups.keys[at] = tks_view_group_top(shared, groups.ids[at]);
    return tks_largest_key(groups.keys, groups.count);
}

/* ---- Lists ---- */

KERNEL uint32_t keep_within(const uint32_t *keys, const uint32_t *values, uint32_t count,
                            uint32_t floor, uint32_t ceiling, uint32_t *kept) {
    uint32_t within = 0;
    uints indexes = lane_numbers();
    for (uint32_t at = 0; at < count; at += LANES, indexes += LANES) {
        uint32_t bits = bits_at_most(load(keys + at) - floor, splat(ceiling - floor));
        bits &= count - at < LANES ? (1U << (count - at)) - 1 : ~0U;
        within += store_chosen(kept + within, values ? load(values + at) : indexes, bits);
    }
    return within;
}

/* Counted from the floor, with wrapping, the least key that reaches it comes first and the greatest
 * below it last. An offset of 2^31 lets signed maxima find both. */
KERNEL tks_sides split(const tks_list *shared, uint32_t floor) {
    const tks_list list = *shared;
    uint32_t origin = floor ^ TKS_SIGN_BIT;
    ints inverse_first = (ints)splat(TKS_SIGN_BIT);
    ints last = inverse_first;
    uints counts = {0};
    longs weights = {0};
    for (uint32_t at = 0; at < list.count; at += LANES) {
        uints keys = load_keys(list.keys, at, list.count);
        inverse_first = larger_ints(inverse_first, (ints)(origin - 1 - keys));
        last = larger_ints(last, (ints)(keys - origin));
        uints reaches = -(uints)(keys >= floor); /* 1 or 0 */
        counts += reaches;
        if (list.weights)
            weights += ((longs)load(list.weights + at) & -widen(0, reaches)) +
                       ((longs)load(list.weights + at + LANES / 2) & -widen(1, reaches));
    }
    return (tks_sides){list.weights ? sum_of_longs(weights) : reduce(ADD, counts),
                       origin - 1 - reduce(LARGEST_INT, (uints)inverse_first),
                       origin + reduce(LARGEST_INT, (uints)last)};
}

/* ---- Gathering ---- */

/* A bit for each of a word's allowed tokens whose key is from `floor` to `ceiling`. */
INLINE uint32_t hits_in_word(tks_group group, uint32_t word, uint32_t floor, uint32_t ceiling) {
    floats logits[PARTS];
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++)
        logits[part] = load_unmasked(group, word, part);
    uint32_t hits = bits_reaching(logits, logits_of(splat(floor)));
    if (ceiling != TKS_UNBOUNDED)
        hits &= ~bits_reaching(logits, logits_of(splat(ceiling + 1)));
    return group.mask ? hits & group.mask[word] : hits;
}

INLINE void write_hits_as(tks_group group, uint32_t floor, uint32_t ceiling, uint32_t *hits) {
    if (group.mask)
        memset(hits, 0, TKS_GROUP_WORDS * sizeof *hits);
    FOR_OPEN_WORDS(word, group, hits[word] = hits_in_word(group, word, floor, ceiling));
}

/* Writes a mask of those tokens for each of these groups. */
KERNEL void write_hits(const tks_view *shared, const uint32_t *groups, uint32_t count,
                       uint32_t floor, uint32_t ceiling, uint32_t *hits) {
    const tks_view view = *shared;
    for (uint32_t i = 0; i < count; i++, hits += TKS_GROUP_WORDS) {
        tks_group group = tks_view_group(&view, groups[i]);
        SPECIALIZE(write_hits_as, group, floor, ceiling, hits);
    }
}

/* The next two append logits, which become keys at the end. */

/* Appends up to four hits of a word, with no branch on how many there are. */
INLINE void append_few(tks_group group, uint32_t first_id, uint32_t hits, tks_list list) {
    uint32_t *ids = list.ids + list.count;
    uint32_t *logits = list.keys + list.count;
    shorts codes = {0};
#pragma GCC unroll 4
    for (uint32_t i = 0; i < 4; i++, hits &= hits - 1) {
        uint32_t id = ids[i] = first_id + tks_ctz32(hits | 1U << 31);
        if (group.dtype == TKS_DTYPE_F16)
            codes[i] =
                (uint16_t)(tks_load_logit(group.logits, TKS_DTYPE_BF16, id % TKS_GROUP) >> 16);
        else
            logits[i] = tks_load_logit(group.logits, group.dtype, id % TKS_GROUP);
    }
    if (group.dtype == TKS_DTYPE_F16) {
        floats wide = load_f16((const uint16_t *)&codes);
        memcpy(logits, &wide, 4 * sizeof *logits);
    }
}

/* Appends a word's hits, and returns the list's new count. */
INLINE uint32_t append_word(tks_group group, uint32_t first_id, uint32_t hits, tks_list list) {
    if (tks_popcount64(hits) <= 4) {
        append_few(group, first_id, hits, list);
        return list.count + tks_popcount64(hits);
    }
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++, hits >>= LANES) {
        uints logits = (uints)load_unmasked(group, first_id % TKS_GROUP / 32, part);
        store_chosen(list.ids + list.count, first_id + (uint32_t)part * LANES + lane_numbers(),
                     hits);
        list.count += store_chosen(list.keys + list.count, logits, hits);
    }
    return list.count;
}

/* Finding hits takes no branch on the logits, so the reads of a batch of groups overlap. */
KERNEL void gather(const tks_view *shared, const uint32_t *groups, uint32_t group_count,
                   uint32_t floor, uint32_t ceiling, tks_list *list) {
    enum { BATCH = 24, WORDS = BATCH * TKS_GROUP_WORDS };
    if ((is_zero_or_subnormal(floor) || is_zero_or_subnormal(ceiling + 1)) &&
        host_flushes_subnormals()) {
        tks_scalar_kernels.gather(shared, groups, group_count, floor, ceiling, list);
        return;
    }
    const tks_view view = *shared;
    tks_list found = *list;
    for (uint32_t first = 0; first < group_count; first += BATCH) {
        uint32_t hits[WORDS];
        uint32_t words[WORDS];
        uint32_t count = group_count - first < BATCH ? group_count - first : BATCH;
        write_hits(shared, groups + first, count, floor, ceiling, hits);
        count = keep_within(hits, NULL, count * TKS_GROUP_WORDS, 1, UINT32_MAX, words);
        for (const uint32_t *word = words; word < words + count; word++) {
            uint32_t number = groups[first + *word / TKS_GROUP_WORDS];
            uint32_t first_id = number * TKS_GROUP + *word % TKS_GROUP_WORDS * 32;
            tks_group group = tks_view_group(&view, number);
            found.count = BY_DTYPE(append_word, group, NULL, first_id, hits[*word], found);
        }
    }
    for (uint32_t at = list->count; at < found.count; at += LANES)
        store(found.keys + at, keys_of((floats)load(found.keys + at)));
    list->count = found.count;
}

#endif
