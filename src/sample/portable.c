/* The kernels in plain C, for any processor. They also serve the other back ends when a row's top
 * is +inf, so here `top` need not be finite. */
#include "sample/backend.h"

static bool is_forbidden(tks_group group) {
    uint32_t any = group.mask == NULL;
    for (uint32_t word = 0; group.mask && word < TKS_GROUP_WORDS; word++)
        any |= group.mask[word];
    return any == 0;
}

/* One loop for each dtype, so that compilers can vectorize them. */
static void decode(tks_group group, uint32_t *logits) {
    if (group.dtype == TKS_DTYPE_F32)
        memcpy(logits, group.logits, TKS_GROUP * sizeof *logits);
    else if (group.dtype == TKS_DTYPE_F16)
        for (uint32_t i = 0; i < TKS_GROUP; i++)
            logits[i] = tks_load_logit(group.logits, TKS_DTYPE_F16, i);
    else
        for (uint32_t i = 0; i < TKS_GROUP; i++)
            logits[i] = tks_load_logit(group.logits, TKS_DTYPE_BF16, i);
    for (uint32_t word = 0; group.mask && word < TKS_GROUP_WORDS; word++)
        tks_apply_mask_word(logits + word * 32, sizeof *logits, group.mask[word], 32,
                            TKS_MINUS_INFINITY, false);
}

static void find_keys(tks_group group, uint32_t keys[TKS_GROUP]) {
    decode(group, keys);
    for (uint32_t i = 0; i < TKS_GROUP; i++)
        keys[i] = tks_key(keys[i]);
}

static uint32_t group_top(tks_group group) {
    uint32_t keys[TKS_GROUP];
    if (is_forbidden(group))
        return TKS_NO_KEY;
    find_keys(group, keys);
    return tks_largest_key(keys, TKS_GROUP);
}

static uint32_t find_maxima(const tks_view *view, tks_list *groups) {
    uint32_t top = TKS_NO_KEY;
    groups->count = 0;
    for (uint32_t group = 0; group < view->group_count; group++) {
        uint32_t key = group_top(tks_view_group(view, group));
        groups->ids[groups->count] = group;
        groups->keys[groups->count] = key;
        groups->count += key != TKS_NO_KEY;
        top = key > top ? key : top;
    }
    return top;
}

static void gather(const tks_view *view, const uint32_t *groups, uint32_t group_count,
                   uint32_t floor, tks_list *list) {
    uint32_t count = list->count;
    for (uint32_t at = 0; at < group_count; at++) {
        uint32_t keys[TKS_GROUP];
        find_keys(tks_view_group(view, groups[at]), keys);
        for (uint32_t i = 0; i < TKS_GROUP; i++) {
            if (keys[i] >= floor) {
                list->ids[count] = groups[at] * TKS_GROUP + i;
                list->keys[count++] = keys[i];
            }
        }
    }
    list->count = count;
}

static uint32_t weigh_group(const tks_view *view, uint32_t group, uint32_t top, tks_scale scale,
                            uint32_t *weights) {
    uint32_t values[TKS_GROUP];
    uint32_t sum = 0;
    find_keys(tks_view_group(view, group), values);
    for (uint32_t i = 0; i < TKS_GROUP; i++)
        values[i] = tks_distance(values[i], top, scale);
    for (uint32_t i = 0; i < TKS_GROUP; i++)
        sum += values[i] = tks_local_weight(values[i]);
    if (weights)
        memcpy(weights, values, sizeof values);
    return sum;
}

static uint64_t weigh_keys(const uint32_t *keys, uint32_t count, uint32_t top, tks_scale scale,
                           uint64_t *weights) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += weights[i] = tks_weight(tks_distance(keys[i], top, scale));
    return total;
}

void tks_apply_mask_word(void *elements, size_t size, uint32_t word, size_t count, uint32_t fill,
                         bool additive) {
    uint16_t narrow_fill = (uint16_t)fill;
    uint32_t forbidden = count < 32 ? ~word & ((1U << count) - 1) : ~word;
    if (additive)
        memset(elements, 0, count * size);
    for (; forbidden != 0; forbidden &= forbidden - 1) {
        char *element = (char *)elements + (size_t)__builtin_ctz(forbidden) * size;
        if (size == sizeof fill)
            memcpy(element, &fill, sizeof fill);
        else
            memcpy(element, &narrow_fill, sizeof narrow_fill);
    }
}

static void apply_mask(void *elements, size_t size, const uint32_t *mask, size_t words,
                       uint32_t fill, bool additive) {
    for (size_t word = 0; word < words; word++)
        tks_apply_mask_word((char *)elements + word * 32 * size, size, mask[word], 32, fill,
                            additive);
}

const tks_kernels tks_portable_kernels = {
    find_maxima, tks_count_reaching, gather, weigh_group, weigh_keys, decode, apply_mask};
