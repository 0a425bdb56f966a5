/* The masks of positions that any row has met, in a table that all blocks share without waiting.
 * A key is a position or its signature key, and starts with its length. It has one place, where it
 * replaces what was there. A reader checks afterwards that the entry's stamp did not change, and a
 * writer that finds it being written gives up. */
#ifndef TKS_GPU_KERNELS_CACHE_H
#define TKS_GPU_KERNELS_CACHE_H

#include "gpu/kernels/position.h"

typedef struct tks_cache_key {
    DEVICE tks_cache_head *entry; /* NULL if the position is not to be cached */
    const DEVICE uint32_t *words;
    uint32_t serial, hash;
    uint32_t enough; /* see tks_cache_head; a reader's is the most that serves it */
} tks_cache_key;

TKS_DEVICE uint32_t tks_scramble(uint32_t word, uint32_t salt) {
    word = (word + salt * 0x9E3779B9U) * 0x85EBCA6BU;
    word = (word ^ word >> 15) * 0xC2B2AE35U;
    return word ^ word >> 16;
}

TKS_DEVICE tks_cache_key tks_cache_key_of(const DEVICE tks_device_memory *memory, uint32_t serial,
                                          const DEVICE uint32_t *words) {
    tks_cache_key key = {NULL, words, serial, 0, TKS_UNBOUNDED};
    if (words[0] > TKS_CACHE_KEY_WORDS || !memory->cache_entries)
        return key;
    for (uint32_t at = tks_lane(); at < words[0]; at += TKS_LANES)
        key.hash += tks_scramble(words[at], at + 1);
    key.hash = tks_scramble(tks_lanes_sum(key.hash), serial);
    size_t index = (size_t)((uint64_t)key.hash * memory->cache_entries >> 32);
    key.entry = (DEVICE tks_cache_head *)(memory->cache + index * (sizeof(tks_cache_head) / 4 +
                                                                   tks_mask_stride(memory)));
    return key;
}

TKS_DEVICE bool tks_key_differs(const THREAD tks_cache_key *key) {
    bool differs = false;
    TKS_PARALLEL_FOR(at, key->words[0], TKS_THREADS)
        differs |= ((volatile const DEVICE uint32_t *)key->entry->key)[at] != key->words[at];
    differs |= *(volatile const DEVICE uint32_t *)&key->entry->serial != key->serial;
    differs |= *(volatile const DEVICE uint32_t *)&key->entry->enough > key->enough;
    return differs;
}

/* Copies the position's mask if the cache has it. Otherwise `mask` may hold anything. */
TKS_DEVICE bool tks_cache_read(const THREAD tks_cache_key *key, DEVICE uint32_t *mask,
                               uint32_t words, DEVICE uint64_t *stamp) {
    if (!key->entry)
        return false;
    if (tks_thread() == 0)
        *stamp = tks_acquire(&key->entry->stamp);
    tks_barrier();
    if (*stamp >> 32 != key->hash || *stamp & 1)
        return false;
    bool differs = tks_key_differs(key);
    tks_copy_fresh_words(mask, (const DEVICE uint32_t *)(key->entry + 1), words);
    if (tks_barrier_any(differs))
        return false;
    if (tks_thread() == 0)
        tks_fence(); /* an acquire orders only the loads that follow it */
    return !tks_barrier_any(tks_thread() == 0 && tks_acquire(&key->entry->stamp) != *stamp);
}

/* Keeps a mask, unless it is empty, which is what this returns. `stamp` is what the read saw. */
TKS_DEVICE bool tks_cache_write(const THREAD tks_cache_key *key, const DEVICE uint32_t *mask,
                                uint32_t words, uint64_t stamp) {
    bool writes = tks_barrier_any(tks_thread() == 0 && key->entry && !(stamp & 1) &&
                                  tks_atomic_swap_if(&key->entry->stamp, stamp, stamp + 1));
    if (writes) {
        tks_fence();
        TKS_PARALLEL_FOR(at, key->words[0], TKS_THREADS)
            key->entry->key[at] = key->words[at];
    }
    bool empty = !tks_barrier_any(
        tks_copy_fresh_words(writes ? (DEVICE uint32_t *)(key->entry + 1) : NULL, mask, words));
    if (writes && tks_thread() == 0) {
        key->entry->serial = empty ? 0 : key->serial;
        key->entry->enough = key->enough;
        tks_release(&key->entry->stamp, (uint64_t)key->hash << 32 | (uint32_t)(stamp + 2));
    }
    return empty;
}

/* ---- A position's key made of signatures (gpu/signatures.c) in place of records ---- */

#define TKS_SIGNATURE_KEY_WORDS 64U

/* Adds the frames that a token can get to, and returns the key's new length. 0 if one has no
 * signature. */
TKS_DEVICE uint32_t tks_add_frames(const THREAD tks_machine *m, const DEVICE uint32_t *signatures,
                                   uint32_t cell, uint32_t most_brackets, DEVICE uint32_t *key,
                                   uint32_t used) {
    for (uint32_t closed = 0; closed <= most_brackets; closed++) {
        const DEVICE tks_frame *frame = tks_frame_at(m, cell);
        if (used + 4 > TKS_SIGNATURE_KEY_WORDS)
            return 0;
        if (frame->record == TKS_FRAME_ROOT && !m->has_rules)
            break;
        uint32_t signature = signatures[frame->record / TKS_WORDS_PER_SIGNATURE];
        if (frame->record < TKS_PROGRAM_FIRST_RECORD || !signature || frame->seen)
            return 0;
        key[used++] = signature;
        if (!tks_frame_is_object(m, frame)) {
            key[used++] = frame->count;
            key[used++] = frame->hits;
        } else if (!((key[used++] = tks_object_outlook(m, frame)) & 1)) {
            break; /* it cannot close before a declared key */
        }
        cell = frame->parent;
    }
    key[used] = 0;
    return used + 1;
}

/* Takes a cursor out of its object's table of keys, where all that is left of that is a closing
 * quote: a declared key then stands for its value, and an undeclared one keeps only `high`, as 1.
 * False for a cursor that still depends on a table. */
TKS_DEVICE bool tks_leave_table(THREAD tks_machine *m, THREAD tks_cursor *cursor) {
    if (cursor->low == cursor->high)
        return true;
    if (cursor->mode == TKS_MODE_LITERAL || cursor->high - cursor->low != 1)
        return false;
    const DEVICE tks_literal *key =
        tks_table_literals(m->program, tks_declared_keys(m, cursor)) + cursor->low;
    cursor->high = 1;
    if (key->length != cursor->matched + 1)
        return false;
    if (cursor->mode == TKS_MODE_NAME) {
        cursor->frame = tks_frame_with_name(m, cursor->frame, key);
        cursor->record = key->value;
    }
    return cursor->frame != 0;
}

/* For one thread. The key starts with its length, which is 0 if the position has none. The position
 * starts a heap of `capacity` words. */
TKS_DEVICE void tks_write_signature_key(const DEVICE uint32_t *program, DEVICE uint32_t *position,
                                        uint32_t capacity, uint32_t most_brackets,
                                        DEVICE uint32_t *key) {
    enum { OTHER_MODES = 1 << TKS_MODE_KEY | 1 << TKS_MODE_PAD | 1 << TKS_MODE_TOKENS };
    tks_machine m = tks_machine_for(program, position);
    m.heap.used = tks_head_of(position)->words;
    m.heap.capacity = capacity;
    const DEVICE uint32_t *signatures = program + tks_program_head_of(program)->signatures;
    uint32_t used = signatures == program ? 0 : 2;
    key[1] = tks_head_of(position)->flags;
    for (uint32_t i = 0; used && i < tks_head_of(position)->count; i++) {
        tks_cursor cursor = tks_cursors_of(position)[i];
        bool may_have = !(OTHER_MODES >> cursor.mode & 1) && !cursor.prefix &&
                        used + 5 <= TKS_SIGNATURE_KEY_WORDS && tks_leave_table(&m, &cursor);
        uint32_t signature =
            cursor.record ? signatures[cursor.record / TKS_WORDS_PER_SIGNATURE] : 1;
        if (!may_have || !signature) {
            used = 0;
            break;
        }
        key[used++] = (uint32_t)cursor.spacing << 16 | cursor.high << 8 | cursor.mode;
        key[used++] = signature;
        key[used++] = cursor.state;
        key[used++] = cursor.length;
        key[used++] = cursor.pending;
        used = tks_add_frames(&m, signatures, cursor.frame, most_brackets, key, used);
    }
    key[0] = used;
}

#endif
