/* Making a position's mask with a whole block, as src/match/fill.c does on the CPU. */
#ifndef TKS_GPU_KERNELS_FILL_H
#define TKS_GPU_KERNELS_FILL_H

#include "gpu/kernels/inside.h"

/* A thread's own array, for DEVICE pointers. A back end may keep it in device memory. */
#ifndef TKS_DEVICE_ARRAY
#define TKS_DEVICE_ARRAY(type, name, count) type name[count]
#endif

/* The text tokens are found in stages. Each takes its units a batch at a time, and halves a batch
 * that runs out of memory. */
enum {
    TKS_STAGE_TRIES, /* a unit is a cursor */
    TKS_STAGE_SPACE, /* a first token's leading space is not text: such tokens start over */
    TKS_STAGE_TOKENS /* if even one cursor is too much: a unit is a token */
};

TKS_DEVICE void tks_start_origin(THREAD tks_walker *walker, uint32_t stage, uint32_t origin) {
    tks_cursor cursor = walker->shared->origins[origin];
    tks_child_range none = {0, 0, 0, 0};
    if (walker->machine.marker_count && cursor.mode != TKS_MODE_END)
        tks_push(walker, TKS_TASK_MARKERS, 0, &cursor, none);
    if (stage == TKS_STAGE_TRIES) {
        tks_start_cursor(walker, cursor, origin);
        return;
    }
    tks_device_trie trie = walker->vocab->tries[TKS_TRIE_WHOLE];
    tks_window no_spaces = {0, 0};
    uint32_t view = tks_view_new(walker, trie, no_spaces, origin);
    if (view)
        tks_push(walker, TKS_TASK_ARRIVE, view, &cursor,
                 tks_range_below(trie.nodes, walker->vocab->space));
}

TKS_DEVICE void tks_start_token(THREAD tks_walker *walker, uint32_t id) {
    tks_token token = tks_token_at(walker->vocab, walker->shared->heap, id);
    uint32_t dropped = token.is_text && token.drops_space && token.bytes[0] == ' ';
    if (tks_is_marker(&walker->machine, id) || (token.is_text && token.length == dropped))
        tks_fail_walk(walker); /* which leaves it to tks_read_alone */
    else if (token.is_text)
        for (uint32_t origin = 0; origin < walker->shared->origin_count; origin++)
            tks_push_token(walker, origin, id);
}

/* False if memory runs out. What it has allowed by then is right. */
TKS_DEVICE bool tks_walk_batch(THREAD tks_walker *walker, uint32_t stage, uint32_t first,
                               uint32_t count) {
    enum { OWN_CURSORS = 4 };
    TKS_DEVICE_ARRAY(tks_cursor, own, OWN_CURSORS);
    DEVICE tks_walk_memory *shared = walker->shared;
    walker->machine.cursors = own;
    walker->machine.capacity = OWN_CURSORS;
    walker->machine.count = walker->machine.heap.used = walker->machine.heap.capacity = 0;
    if (tks_thread() == 0) {
        shared->heap_used = shared->heap_start;
        shared->pushed[walker->round & 1] = shared->job_count = shared->failed = 0;
    }
    tks_barrier();
    /* Units go to different warps first, where they do not wait for each other. */
    for (uint32_t i = tks_lane() * TKS_BLOCK_WARPS + tks_warp(); i < count; i += TKS_THREADS) {
        if (stage == TKS_STAGE_TOKENS)
            tks_start_token(walker, first + i);
        else
            tks_start_origin(walker, stage, first + i);
    }
    /* The tasks leave jobs, which may leave tokens to be read as tasks. */
    for (bool ran_jobs = false;; ran_jobs = true) {
        bool done = tks_run_tasks(walker);
        if (!tks_barrier_any(done && !ran_jobs && shared->job_count))
            return done;
        for (uint32_t i = 0; i < tks_min(shared->job_count, TKS_MAX_JOBS); i++)
            tks_run_job(walker, &shared->jobs[i]);
    }
}

/* If a batch of one cursor is too much, it is walked by fewer threads, since each takes a piece of
 * the heap. Then it is walked several times, for a part each of the tokens to be read in full. */
TKS_DEVICE bool tks_walk_in_parts(THREAD tks_walker *walker, uint32_t stage, uint32_t first,
                                  uint32_t count) {
    walker->workers = TKS_THREADS;
    walker->parts = 1;
    walker->part = 0;
    if (tks_walk_batch(walker, stage, first, count))
        return true;
    uint32_t most_parts = count == 1 && stage != TKS_STAGE_TOKENS ? 256 : 0;
    for (walker->workers /= 4; walker->parts <= most_parts; walker->parts *= 4)
        for (walker->part = 0; tks_walk_batch(walker, stage, first, count);)
            if (++walker->part == walker->parts)
                return true;
    return false;
}

/* For one thread: the last resort, which has the room that accepting the token would have. Unlike a
 * walk, it merges the cursors after each byte. False if that is not enough. */
TKS_DEVICE bool tks_read_alone(THREAD tks_walker *walker, uint32_t token) {
    DEVICE tks_walk_memory *shared = walker->shared;
    tks_machine m = tks_machine_for(walker->machine.program, shared->heap);
    m.costs = walker->machine.costs;
    m.heap.used = shared->heap_start;
    m.heap.capacity = TKS_WALK_HEAP_WORDS;
    m.scratch = (DEVICE uint32_t *)walker->spilled;
    m.cursors = (DEVICE tks_cursor *)shared->tasks;
    m.capacity = TKS_WORKING_CURSORS;
    m = tks_after_token(m, tks_token_at(walker->vocab, shared->heap, token), false);
    if (m.costs) {
        shared->budget.refused = 1; /* this finds no lower allowance that is enough */
        tks_keep_if_any_fits(&m, shared->budget.allowance);
    }
    if (m.count)
        tks_allow(walker->mask, token);
    return !tks_machine_failed(&m);
}

/* False if one unit takes more memory than there is. */
TKS_GPU_OUT_OF_LINE bool tks_run_stage(THREAD tks_walker *walker, uint32_t stage, uint32_t units) {
    enum { MOST_AT_ONCE = 512 };
    for (uint32_t first = 0, count = MOST_AT_ONCE; first < units;) {
        count = tks_min(count, units - first);
        bool done = tks_walk_in_parts(walker, stage, first, count);
        if (!done && count == 1 && stage == TKS_STAGE_TOKENS)
            done = tks_barrier_any(tks_thread() == 0 && tks_read_alone(walker, first));
        if (!done && count == 1)
            return false;
        first += done ? count : 0;
        count = done ? tks_min(count + count / 8 + 1, MOST_AT_ONCE) : count / 2;
    }
    return true;
}

TKS_DEVICE bool tks_fill_text(THREAD tks_walker *walker, uint32_t width) {
    uint32_t origins = walker->shared->origin_count;
    bool done = tks_run_stage(walker, TKS_STAGE_TRIES, origins);
    if (done && tks_drops_space(walker->vocab, walker->shared->heap) && walker->vocab->space) {
        TKS_PARALLEL_FOR(word, walker->words, TKS_THREADS)
            tks_atomic_and(&walker->mask[word],
                           ~tks_vocab_mask(walker, TKS_MASK_LEADING_SPACE)[word]);
        done = tks_run_stage(walker, TKS_STAGE_SPACE, origins);
    }
    if (!done)
        tks_fill_words(walker->mask, 0, walker->words);
    return done || tks_run_stage(walker, TKS_STAGE_TOKENS, width);
}

/* For a cursor that takes ids. */
TKS_DEVICE void tks_fill_ids(THREAD tks_walker *walker, tks_cursor cursor) {
    const THREAD tks_machine *m = &walker->machine;
    DEVICE tks_block_budget *budget = &walker->shared->budget;
    const DEVICE tks_tokens_record *set = TKS_RECORD(tks_tokens_record, m->program, cursor.record);
    const DEVICE tks_stack_record *table = TKS_RECORD(tks_stack_record, m->program, cursor.record);
    bool is_stack = cursor.mode == TKS_MODE_STACK;
    bool is_list = !is_stack && !set->outside;
    if (m->costs && !tks_cost_fits(budget, tks_continuation_cost(m, cursor.frame)))
        return;
    TKS_PARALLEL_FOR(i, is_list ? set->count : 0, TKS_THREADS)
        tks_allow(walker->mask, TKS_AFTER(uint32_t, set)[i]);
    uint32_t next = 0;
    TKS_PARALLEL_FOR(word, is_list ? 0 : walker->words, TKS_THREADS) {
        uint32_t bits =
            tks_ids_in_word(m, &cursor, tks_vocab_mask(walker, TKS_MASK_TEXT), word, &next);
        for (uint32_t rest = m->costs && is_stack ? bits : 0; rest; rest &= rest - 1) {
            uint32_t bit = tks_lowest_bit(rest);
            uint32_t depth = tks_depth_after(table, cursor.stack_depth, 32 * word + bit);
            bits ^= (uint32_t)!tks_cost_fits(budget, tks_depth_cost(m->costs, depth)) << bit;
        }
        tks_atomic_or(&walker->mask[word], bits);
    }
}

/* For one thread. With rules, the origins are made where the tasks will be, and then moved to just
 * after their cells, which leaves the rest of the heap to the walk. */
TKS_DEVICE void tks_find_origins(tks_machine m, DEVICE tks_walk_memory *shared) {
    shared->origins = tks_cursors_of(shared->heap);
    shared->origin_count = tks_head_of(shared->heap)->count;
    m.heap.used = tks_head_of(shared->heap)->words;
    if (m.has_rules) {
        m.cursors = (DEVICE tks_cursor *)shared->tasks;
        m.capacity = TKS_POSITION_CURSORS;
        m.heap.capacity = TKS_WALK_HEAP_WORDS - m.capacity * TKS_CURSOR_WORDS;
        tks_emit_all(&m, shared->origins, shared->origin_count);
        tks_predict(&m, 0, TKS_START_ANY, TKS_NO_BYTE);
        DEVICE tks_cursor *origins = (DEVICE tks_cursor *)(shared->heap + m.heap.used);
        for (uint32_t i = 0; i < m.count; i++)
            origins[i] = m.cursors[i];
        shared->origins = origins;
        shared->origin_count = tks_machine_failed(&m) ? 0 : m.count;
        m.heap.used += m.count * TKS_CURSOR_WORDS;
    }
    shared->heap_start = (m.heap.used + 1) & ~1U;
}

TKS_DEVICE DEVICE uint32_t *tks_slot_scratch(const DEVICE tks_device_memory *memory, size_t slot) {
    return memory->scratch_masks + TKS_SCRATCH_MASKS * slot * tks_mask_stride(memory);
}

/* Writes the mask of the position at the start of the heap, or returns false for lack of memory. */
TKS_GPU_OUT_OF_LINE bool tks_fill_mask(const DEVICE tks_device_memory *memory,
                                       const DEVICE uint32_t *program, size_t slot, bool tight,
                                       DEVICE uint32_t *mask, DEVICE tks_walk_memory *shared) {
    DEVICE tks_block_budget *budget = &shared->budget;
    tks_walker walker;
    walker.machine = tks_machine_for(program, shared->heap);
    walker.machine.costs = tight ? &budget->costs : NULL;
    walker.vocab = &memory->vocab;
    walker.shared = shared;
    walker.spilled = (DEVICE tks_task *)memory->tasks + slot * TKS_SPILLED_TASKS;
    walker.mask = mask;
    walker.words = tks_mask_stride(memory);
    walker.scratch = tks_slot_scratch(memory, slot) + walker.words;
    walker.base = walker.round = 0;
    tks_fill_words(mask, 0, walker.words);
    if (tks_thread() == 0)
        tks_find_origins(walker.machine, shared);
    if (tight && tks_thread() == 0) {
        budget->enough = budget->allowance > 0 ? (uint32_t)budget->allowance / 2 : 0;
        budget->refused = 0;
    }
    tks_barrier();
    bool filled = shared->origin_count && (shared->origins->mode == TKS_MODE_STACK ||
                                           tks_fill_text(&walker, memory->width));
    for (uint32_t i = 0; i < shared->origin_count; i++) {
        tks_cursor cursor = shared->origins[i];
        if (tks_takes_ids(&cursor))
            tks_fill_ids(&walker, cursor);
    }
    bool complete = tks_head_of(shared->heap)->flags & TKS_POSITION_COMPLETE;
    TKS_PARALLEL_FOR(i, complete ? memory->vocab.eos_count : 0, TKS_THREADS)
        tks_allow(mask, (uint32_t)memory->vocab.eos_ids[i]);
    tks_barrier();
    return filled;
}

#endif
