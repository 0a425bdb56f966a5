/* Reading a row of logits, a group to a warp, as its masks and edits leave it. */
#ifndef TKS_GPU_KERNELS_LOGITS_H
#define TKS_GPU_KERNELS_LOGITS_H

#include "gpu/kernels/edits.h"

/* Each lane of a warp holds this many neighbouring logits of the group. */
#define TKS_PER_LANE (TKS_GROUP / TKS_LANES)
#define TKS_LANE_BITS (0xFFFFFFFFU >> (32 - TKS_PER_LANE))

#define TKS_NO_LOGIT tks_float_of(TKS_MINUS_INFINITY)

/* Where a row of logits, its masks and its summaries lie. */
typedef struct tks_device_view {
    const DEVICE char *logits;
    const DEVICE uint32_t *mask, *callers_mask; /* either may be NULL */
    const DEVICE uint32_t *edited;              /* NULL if nothing is */
    DEVICE tks_group_summary *summaries;
    DEVICE uint16_t *lane_tops; /* NULL unless a filter is on */
    uint32_t dtype, width, callers_words;
    /* For the edits: */
    const DEVICE tks_device_memory *memory;
    tks_slot_ref slot;
    bool holds_eos; /* min_tokens holds EOS back */
} tks_device_view;

/* A lane's share of a group, as it lies in memory. */
typedef struct tks_lane_words {
    uint32_t words[TKS_PER_LANE];
} tks_lane_words;

typedef struct tks_lane_logits {
    float values[TKS_PER_LANE]; /* TKS_NO_LOGIT where masked; a NaN stays */
} tks_lane_logits;

/* The view of the call's `index`th row of logits, before its settings have a say. */
TKS_DEVICE tks_device_view tks_view_of(const DEVICE tks_call *call, uint32_t index,
                                       uint32_t dtype) {
    const DEVICE tks_device_memory *memory = &call->memory;
    tks_device_view view;
    view.memory = memory;
    view.slot = tks_slot_at(call, index);
    view.logits = (const DEVICE char *)call->logits.data +
                  (ptrdiff_t)index * call->logits.stride * (ptrdiff_t)tks_dtype_size(dtype);
    view.mask = memory->masks ? tks_slot_mask(memory, view.slot.index) : NULL;
    view.callers_mask =
        call->masks.data ? call->masks.data + (ptrdiff_t)index * call->masks.stride : NULL;
    view.edited = NULL;
    view.lane_tops = NULL;
    view.holds_eos = false;
    view.summaries = memory->summaries + view.slot.index * memory->groups;
    view.dtype = dtype;
    view.width = memory->width;
    view.callers_words = (uint32_t)call->masks.words;
    return view;
}

TKS_DEVICE bool tks_has_filters(const DEVICE tks_rules *rules) {
    return !rules->greedy && (rules->top_k | rules->top_p | ~rules->max_distance) != 0;
}

TKS_DEVICE void tks_view_settings(THREAD tks_device_view *view) {
    const DEVICE tks_device_memory *memory = view->memory;
    const DEVICE tks_row_record *row = &memory->rows[view->slot.row];
    if (tks_has_filters(&row->settings.rules))
        view->lane_tops = memory->lane_tops + view->slot.index * memory->groups * TKS_LANES;
    uint32_t output = row->length - row->settings.prompt_length + view->slot.draft;
    view->holds_eos = output < row->settings.min_tokens;
    if (row->settings.penalizes | row->settings.bias_count | view->holds_eos)
        view->edited = tks_slot_edited(memory, view->slot.index);
}

/* Turns to the logits as the model gave them, which have summaries of their own. */
TKS_DEVICE void tks_view_raw(THREAD tks_device_view *view) {
    view->mask = view->callers_mask = view->edited = NULL;
    view->lane_tops = NULL;
    view->summaries = view->memory->raw_summaries + view->slot.index * view->memory->groups;
}

TKS_DEVICE uint32_t tks_first_id(uint32_t group) {
    return group * TKS_GROUP + tks_lane() * TKS_PER_LANE;
}

/* For each of `count` groups, a bit for each of a lane's ids, from `first` on, that the masks
 * allow. No load waits for another. */
TKS_DEVICE void tks_load_allowed(const THREAD tks_device_view *view, uint32_t first, uint32_t count,
                                 THREAD uint32_t allowed[]) {
    TKS_UNROLL
    for (uint32_t i = 0; i < count; i++)
        allowed[i] = view->mask ? (view->mask + first / 32)[i * TKS_GROUP_WORDS] : ~0U;
    if (view->callers_mask) {
        TKS_UNROLL
        for (uint32_t i = 0; i < count; i++)
            allowed[i] &= first / 32 + i * TKS_GROUP_WORDS < view->callers_words
                              ? (view->callers_mask + first / 32)[i * TKS_GROUP_WORDS]
                              : 0;
    }
    TKS_UNROLL
    for (uint32_t i = 0; i < count; i++)
        allowed[i] = allowed[i] >> first % 32 & TKS_LANE_BITS;
}

TKS_DEVICE uint32_t tks_logit_code(const THREAD tks_device_view *view, uint32_t id) {
    return view->dtype == TKS_DTYPE_F32 ? ((const DEVICE uint32_t *)view->logits)[id]
                                        : ((const DEVICE uint16_t *)view->logits)[id];
}

TKS_DEVICE float tks_widen(uint32_t dtype, uint32_t code) {
    if (dtype == TKS_DTYPE_F16)
        return tks_half(code);
    return tks_float_of(dtype == TKS_DTYPE_BF16 ? tks_widen_bf16(code) : code);
}

/* The bits of one logit, edited but not masked. */
TKS_DEVICE uint32_t tks_read_logit(const THREAD tks_device_view *view, uint32_t id) {
    uint32_t logit = tks_bits_of(tks_widen(view->dtype, tks_logit_code(view, id)));
    return view->edited ? tks_edit_logit(view->memory, view->slot, view->holds_eos, id, logit)
                        : logit;
}

/* Whether the ids below `end` can be read in quads. */
TKS_DEVICE bool tks_has_quads(const THREAD tks_device_view *view, uint32_t end) {
    return TKS_PER_LANE >= 8 && end <= view->width && (uintptr_t)view->logits % 16 == 0;
}

/* Only starts the loads, so that those of several groups can be in flight. They begin `later` ids
 * after `first`, which is apart so that compilers make it a constant offset. */
TKS_DEVICE void tks_load_quads(const THREAD tks_device_view *view, uint32_t first, uint32_t later,
                               THREAD tks_lane_words *raw) {
    uint32_t size = tks_dtype_size(view->dtype);
    const DEVICE char *address = view->logits + (size_t)first * size;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_PER_LANE; i += 4) {
        if (4 * i >= size * TKS_PER_LANE)
            break;
        tks_quad quad = tks_load_quad(address + (later * size + 4 * i));
        raw->words[i] = quad.x;
        raw->words[i + 1] = quad.y;
        raw->words[i + 2] = quad.z;
        raw->words[i + 3] = quad.w;
    }
}

/* Returns a bit for each of this lane's ids that the row has. */
TKS_DEVICE uint32_t tks_load_singly(const THREAD tks_device_view *view, uint32_t first,
                                    THREAD tks_lane_words *raw) {
    uint32_t inside = 0;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_PER_LANE; i++) {
        uint32_t code = first + i < view->width ? tks_logit_code(view, first + i) : 0;
        inside |= (uint32_t)(first + i < view->width) << i;
        if (view->dtype == TKS_DTYPE_F32)
            raw->words[i] = code;
        else
            raw->words[i / 2] = i % 2 ? raw->words[i / 2] | code << 16 : code;
    }
    return inside;
}

TKS_DEVICE tks_lane_logits tks_decode_logits(const THREAD tks_device_view *view, uint32_t first,
                                             uint32_t allowed, const THREAD tks_lane_words *raw) {
    tks_lane_logits logits;
    TKS_UNROLL
    for (uint32_t i = 0; i < TKS_PER_LANE; i++) {
        uint32_t code = raw->words[i / 2] >> 16 * (i % 2) & 0xFFFFU;
        logits.values[i] =
            tks_widen(view->dtype, view->dtype == TKS_DTYPE_F32 ? raw->words[i] : code);
    }
    if (allowed != TKS_LANE_BITS) {
        TKS_UNROLL
        for (uint32_t i = 0; i < TKS_PER_LANE; i++)
            logits.values[i] = allowed >> i & 1 ? logits.values[i] : TKS_NO_LOGIT;
    }
    uint32_t edited = view->edited ? view->edited[first / 32] >> first % 32 & allowed : 0;
    for (; edited; edited &= edited - 1) {
        uint32_t at = tks_lowest_bit(edited);
        float logit = tks_float_of(tks_read_logit(view, first + at));
        /* An index that varies would move the array out of the registers. */
        TKS_UNROLL
        for (uint32_t i = 0; i < TKS_PER_LANE; i++)
            logits.values[i] = i == at ? logit : logits.values[i];
    }
    return logits;
}

TKS_DEVICE void tks_prefetch_logits(const THREAD tks_device_view *view, uint32_t first) {
    if (first >= view->width)
        return;
    tks_prefetch(view->logits + (size_t)first * tks_dtype_size(view->dtype));
    if (view->mask)
        tks_prefetch(view->mask + first / 32);
}

/* A lane's logits, from the id `first` on. */
TKS_DEVICE tks_lane_logits tks_read_logits(const THREAD tks_device_view *view, uint32_t first) {
    tks_lane_words raw = {{0}};
    uint32_t inside = TKS_LANE_BITS;
    if (tks_has_quads(view, first + TKS_PER_LANE))
        tks_load_quads(view, first, 0, &raw);
    else
        inside = tks_load_singly(view, first, &raw);
    uint32_t allowed;
    tks_load_allowed(view, first, 1, &allowed);
    return tks_decode_logits(view, first, allowed & inside, &raw);
}

TKS_DEVICE uint32_t tks_key_of(float value) {
    return tks_key(tks_bits_of(value));
}

/* The local weights of a lane's logits, against a group's top that is not TKS_NO_KEY. Returns
 * their sum. */
TKS_DEVICE uint32_t tks_weigh_logits(const THREAD tks_lane_logits *logits, uint32_t top,
                                     tks_scale scale, THREAD uint32_t weights[TKS_PER_LANE]) {
    uint32_t sum = 0;
    /* Where the gap's cap is far enough to weigh nothing, -inf and NaN need no test. */
    if (top != TKS_INFINITE_KEY && scale.factor >= 1) {
        float logit = tks_key_logit(top);
        TKS_UNROLL
        for (uint32_t i = 0; i < TKS_PER_LANE; i++)
            sum += weights[i] =
                tks_local_weight(tks_finite_distance(logits->values[i], logit, scale));
    } else {
        TKS_UNROLL
        for (uint32_t i = 0; i < TKS_PER_LANE; i++)
            sum += weights[i] =
                tks_local_weight(tks_distance(tks_key_of(logits->values[i]), top, scale));
    }
    return sum;
}

#endif
