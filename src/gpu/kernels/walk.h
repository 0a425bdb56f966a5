/* Walking tries with a whole block. The work is a stack of tasks, each a cursor and some children
 * to step it over. A round deals the threads out among the topmost tasks, a child to a thread, so
 * a narrow mask takes about a round for each byte at which its longest token has a choice. */
#ifndef TKS_GPU_KERNELS_WALK_H
#define TKS_GPU_KERNELS_WALK_H

#include "gpu/kernels/budget.h"

#define TKS_SHARED_TASKS 384U
#define TKS_ALL_TASKS (TKS_SHARED_TASKS + TKS_SPILLED_TASKS)
#define TKS_WALK_HEAP_WORDS 11776U
#define TKS_MAX_JOBS 32U

/* A trie to walk, and which of its items count. Views lie in the heap. */
typedef struct tks_walk_view {
    tks_device_trie trie;
    tks_item_filter filter;
    uint32_t origin; /* the position's cursor that the walk began with */
} tks_walk_view;

enum {
    TKS_TASK_CHILDREN, /* allow the items, and step over the children */
    TKS_TASK_INSIDE,   /* the same, but for those that a number stops before */
    TKS_TASK_SPACES,   /* the same, only for whitespace */
    /* These read no byte. The cursors that they make go on with the same children, or with no view,
       start at the root. */
    TKS_TASK_ARRIVE,    /* the cursor stays as it is */
    TKS_TASK_STOP,      /* its text stops */
    TKS_TASK_PAST_MARK, /* what follows a mark with no text begins */
    /* These have a thread for each of a list: */
    TKS_TASK_NEXT_TERMINAL, /* the terminals that may follow take over the children */
    TKS_TASK_MARKERS        /* the control tokens that marks may spell are read */
};

/* What lies below a trie node. With no view, the children are the rest of one token's bytes. */
typedef struct tks_child_range {
    uint32_t child, child_end;
    uint32_t item, item_end; /* with no view, `item` is the token, or at the root, the origin */
} tks_child_range;

typedef struct tks_task {
    tks_cursor cursor;
    tks_child_range below; /* for a list, `item_end` counts those that are done */
    uint32_t view, kind;
} tks_task;

/* A slice whose inside tokens are still to be allowed. */
typedef struct tks_inside_job {
    const DEVICE uint32_t *pack;
    tks_cursor cursor;
    uint32_t slice, origin;
    uint32_t opens; /* for an opening, the byte that its text comes after; else 0 */
} tks_inside_job;

typedef struct tks_walk_memory {
    uint32_t heap[TKS_WALK_HEAP_WORDS]; /* the position, and then what the walk allocates */
    tks_task tasks[TKS_SHARED_TASKS];
    tks_inside_job jobs[TKS_MAX_JOBS];
    tks_block_budget budget;
    const DEVICE tks_cursor *origins; /* the position's cursors, then the terminals after them */
    uint32_t pushed[2];               /* by alternate rounds */
    uint32_t origin_count, heap_start, heap_used, job_count, failed;
    uint32_t listed; /* see inside.h */
} tks_walk_memory;

/* Each thread has its own. */
typedef struct tks_walker {
    tks_machine machine; /* its heap is the thread's own piece of the block's */
    const DEVICE tks_device_vocab *vocab;
    DEVICE tks_walk_memory *shared;
    DEVICE tks_task *spilled;
    DEVICE uint32_t *mask, *scratch; /* the latter is a mask, then a list of as many words */
    uint32_t words;                  /* of a mask */
    uint32_t base;                   /* tasks below those that this round pushes */
    uint32_t round;
    uint32_t workers; /* the most threads that run tasks */
    /* Of the tokens that must be read in full, this walk takes those whose id is `part` modulo
     * `parts`. */
    uint32_t part, parts;
} tks_walker;

TKS_DEVICE DEVICE tks_task *tks_task_at(const THREAD tks_walker *walker, uint32_t index) {
    return index < TKS_SHARED_TASKS ? &walker->shared->tasks[index]
                                    : &walker->spilled[index - TKS_SHARED_TASKS];
}

/* For lack of memory. Several threads may say so at once. */
TKS_DEVICE void tks_fail_walk(const THREAD tks_walker *walker) {
    tks_atomic_or(&walker->shared->failed, 1);
}

TKS_DEVICE void tks_push(THREAD tks_walker *walker, uint32_t kind, uint32_t view,
                         const THREAD tks_cursor *cursor, tks_child_range below) {
    uint32_t index = walker->base + tks_atomic_add(&walker->shared->pushed[walker->round & 1], 1);
    tks_task task = {*cursor, below, view, kind};
    if (index < TKS_ALL_TASKS)
        *tks_task_at(walker, index) = task;
    else
        tks_fail_walk(walker);
}

/* An even number of words, or 0. */
TKS_DEVICE uint32_t tks_allocate(THREAD tks_walker *walker, uint32_t words) {
    uint32_t first = tks_atomic_add(&walker->shared->heap_used, words);
    if (first + words <= TKS_WALK_HEAP_WORDS)
        return first;
    tks_fail_walk(walker);
    return 0;
}

/* Gives one of the thread's machines more room for cursors, or else `words` for cells. Most steps
 * need neither, so a thread takes memory only when one has failed for lack of it. */
TKS_DEVICE bool tks_make_room(THREAD tks_walker *walker, THREAD tks_machine *m, bool for_cursors,
                              uint32_t words) {
    uint32_t capacity = 2 * m->capacity + 4;
    uint32_t first = tks_allocate(walker, for_cursors ? capacity * TKS_CURSOR_WORDS : words);
    if (first && for_cursors) {
        m->cursors = (DEVICE tks_cursor *)(m->heap.words + first);
        m->count = 0;
        m->capacity = capacity;
    } else if (first) {
        m->heap.used = first;
        m->heap.capacity = first + words;
    }
    return first != 0;
}

/* Where a token budget enters the walk: whether a token may lead to the cursor. It is tested with
 * what has been enough so far, which each failure raises halfway to the real allowance. */
TKS_DEVICE bool tks_fits_budget(THREAD tks_walker *walker, const THREAD tks_cursor *cursor) {
    if (!walker->machine.costs)
        return true;
    tks_machine m = walker->machine; /* whose cursors the caller may still be going through */
    DEVICE tks_block_budget *budget = &walker->shared->budget;
    for (uint32_t words = 5;;) {
        int64_t tried = budget->allowance < 0 ? -1 : (int64_t)tks_atomic_add(&budget->enough, 0);
        uint32_t outcome = tks_test_budget(m, *cursor, tried);
        walker->machine.lacked_text |= outcome == TKS_NEEDS_TEXT;
        if (outcome == TKS_WITHIN_BUDGET || outcome == TKS_NEEDS_TEXT)
            return outcome == TKS_WITHIN_BUDGET;
        words *= outcome == TKS_NEEDS_HEAP ? 4 : 1;
        if (outcome == TKS_OVER_BUDGET
                ? !tks_cost_fits(budget, (uint64_t)(tried + 1 + (budget->allowance - tried) / 2))
                : !tks_make_room(walker, &m, outcome == TKS_NEEDS_CURSORS, words))
            return false;
        walker->machine.heap = m.heap;
    }
}

TKS_DEVICE DEVICE tks_walk_view *tks_view_at(const THREAD tks_walker *walker, uint32_t view) {
    return (DEVICE tks_walk_view *)(walker->shared->heap + view);
}

/* A view with no doubts, or 0. */
TKS_DEVICE uint32_t tks_view_new(THREAD tks_walker *walker, tks_device_trie trie,
                                 tks_window skipped, uint32_t origin) {
    uint32_t view = tks_allocate(walker, sizeof(tks_walk_view) / 4);
    if (skipped.most < trie.most_skipped) /* a slice would have more tokens than the view */
        trie.openings[0] = trie.openings[1] = 0;
    tks_walk_view made = {trie, {skipped, false, {0}}, origin};
    if (view)
        *tks_view_at(walker, view) = made;
    return view;
}

TKS_DEVICE tks_child_range tks_range_below(const DEVICE tks_trie_node *nodes, uint32_t node) {
    tks_child_range below = {nodes[node].first_child, nodes[node + 1].first_child,
                             nodes[node].first_item, nodes[node + 1].first_item};
    return below;
}

/* Has one of the position's cursors read a token in full, but for a space that is dropped. */
TKS_GPU_OUT_OF_LINE void tks_push_token(THREAD tks_walker *walker, uint32_t origin,
                                        uint32_t token) {
    if ((token & (walker->parts - 1)) != walker->part)
        return;
    tks_token_head head = walker->vocab->heads[token];
    uint32_t dropped = head.length > 1 && (uint8_t)head.bytes == ' ' &&
                       tks_drops_space(walker->vocab, walker->shared->heap);
    tks_child_range bytes = {head.start + dropped, head.start + head.length, token, 0};
    tks_cursor cursor = walker->shared->origins[origin];
    tks_push(walker, TKS_TASK_CHILDREN, 0, &cursor, bytes);
}

/* ---- Slices ---- */

TKS_DEVICE const DEVICE uint32_t *tks_vocab_mask(const THREAD tks_walker *walker, uint32_t which) {
    return walker->vocab->mask_offsets + walker->vocab->mask_offsets[which];
}

/* Deals with all the tokens below a node through the lexeme's slice, unless it returns false. */
TKS_GPU_OUT_OF_LINE bool tks_use_slice(THREAD tks_walker *walker, const THREAD tks_cursor *cursor,
                                       uint32_t slot, uint32_t origin) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(&walker->machine, cursor);
    const DEVICE tks_dfa *dfa = walker->machine.dfas[lexeme->automaton];
    const DEVICE uint32_t *pack = (const DEVICE uint32_t *)dfa;
    uint32_t offset = pack[dfa->size / 4 + slot];
    uint32_t index = offset ? tks_atomic_add(&walker->shared->job_count, 1) : TKS_MAX_JOBS;
    uint32_t opens = slot >= TKS_TRIE_COUNT ? 0 : lexeme->flags & TKS_LEXEME_QUOTED ? '"' : ' ';
    /* Only the tokens after a quote are few enough to walk for lack of a job. */
    if (index >= TKS_MAX_JOBS && offset && opens != '"')
        tks_fail_walk(walker);
    if (index >= TKS_MAX_JOBS)
        return false;
    tks_inside_job job = {pack, *cursor, offset, origin, opens};
    walker->shared->jobs[index] = job;
    const DEVICE tks_device_slice *slice = (const DEVICE tks_device_slice *)(pack + offset);
    if (!slice->nodes)
        return true;
    tks_device_trie tails = {TKS_RECORD(tks_trie_node, pack, slice->nodes),
                             TKS_RECORD(tks_trie_item, pack, slice->items),
                             TKS_RECORD(uint8_t, pack, slice->labels),
                             0,
                             0,
                             {0, 0}};
    uint32_t view = tks_view_new(walker, tails, tks_window_of(lexeme, cursor->length), origin);
    if (!view)
        return true;
    tks_find_doubts(&walker->machine, cursor, slice->has_unusual_escapes,
                    &tks_view_at(walker, view)->filter);
    tks_cursor text = tks_as_new_text(*cursor);
    tks_push(walker, TKS_TASK_STOP, view, &text, tks_range_below(tails.nodes, 0));
    return true;
}

/* Whether an unquoted text may stop inside its container. A slice leaves that to the caller. */
TKS_DEVICE bool tks_stops(const THREAD tks_machine *m, const THREAD tks_cursor *cursor) {
    return tks_may_stop(m, cursor) && !tks_frame_is_root(m, cursor->frame);
}

/* Deals with the children through a lexeme's opening, unless it returns false. */
TKS_DEVICE bool tks_use_opening(THREAD tks_walker *walker, uint32_t view,
                                const THREAD tks_cursor *cursor, tks_child_range below) {
    const THREAD tks_machine *m = &walker->machine;
    const DEVICE tks_walk_view *walked = tks_view_at(walker, view);
    if (cursor->mode != TKS_MODE_LEXEME || cursor->pending)
        return false;
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    if (below.child != walked->trie.openings[lexeme->flags & TKS_LEXEME_QUOTED] ||
        cursor->state != m->dfas[lexeme->automaton]->start ||
        !tks_use_slice(walker, cursor, walked->trie.slot, walked->origin))
        return false;
    below.item = below.item_end;
    if (tks_stops(m, cursor))
        tks_push(walker, TKS_TASK_STOP, view, cursor, below);
    return true;
}

/* ---- Starting at a root ---- */

/* Starts the walk of one of the position's cursors, or of one that it becomes with no byte read. */
TKS_GPU_OUT_OF_LINE void tks_start_cursor(THREAD tks_walker *walker, tks_cursor cursor,
                                          uint32_t origin) {
    const THREAD tks_machine *m = &walker->machine;
    if (!tks_takes_bytes(&cursor))
        return;
    /* A key with no mark before it begins here, where it has a slice, and not at each child. */
    bool bare = tks_is_before_bare_key(m, &cursor);
    bool stops = tks_stops(m, &cursor);
    tks_child_range none = {0, 0, origin, 0};
    if (stops || bare)
        tks_push(walker, bare ? TKS_TASK_PAST_MARK : TKS_TASK_STOP, 0, &cursor, none);
    if (tks_may_have_slice(&cursor) &&
        tks_use_slice(walker, &cursor, TKS_SLICE_SLOT(cursor.state, cursor.pending != 0), origin))
        return;
    tks_window spaces = {0, bare ? 0 : tks_skip_spaces(&cursor)};
    tks_device_trie trie = walker->vocab->tries[spaces.most ? TKS_TRIE_STRIPPED : TKS_TRIE_WHOLE];
    uint32_t view = tks_view_new(walker, trie, spaces, origin);
    tks_child_range root = tks_range_below(trie.nodes, 0);
    if (spaces.most && !tks_fits_budget(walker, &cursor))
        root.item = root.item_end;
    bool is_raw = cursor.mode == TKS_MODE_LEXEME && tks_is_string(tks_lexeme_of(m, &cursor));
    uint32_t kind = stops && !is_raw ? TKS_TASK_INSIDE : TKS_TASK_CHILDREN;
    if (view)
        tks_push(walker, bare ? (uint32_t)TKS_TASK_SPACES : kind, view, &cursor, root);
}

/* ---- Arriving at a node ---- */

TKS_DEVICE void tks_allow_items(THREAD tks_walker *walker, const DEVICE tks_walk_view *view,
                                tks_child_range below, uint32_t lane, uint32_t lanes) {
    for (uint32_t at = below.item + lane; at < below.item_end; at += lanes) {
        tks_trie_item item = view->trie.items[at];
        if (!tks_is_within(view->filter.skipped, item))
            continue;
        if (tks_is_doubtful(&view->filter, item))
            tks_push_token(walker, view->origin, item.token);
        else
            tks_allow(walker->mask, item.token);
    }
}

/* Has all the tokens at and below a node read in full. */
TKS_DEVICE void tks_read_subtree(THREAD tks_walker *walker, const DEVICE tks_walk_view *view,
                                 tks_child_range level) {
    for (;;) {
        for (uint32_t at = level.item; at < level.item_end; at++)
            tks_push_token(walker, view->origin, view->trie.items[at].token);
        if (level.child == level.child_end)
            return;
        tks_trie_node first = view->trie.nodes[level.child];
        tks_trie_node end = view->trie.nodes[level.child_end];
        tks_child_range next = {first.first_child, end.first_child, first.first_item,
                                end.first_item};
        level = next;
    }
}

/* Deals with a node's tokens, or with no view, with the token if it ends here. Returns what is
 * left. */
TKS_DEVICE tks_child_range tks_allow_node(THREAD tks_walker *walker, uint32_t view,
                                          const THREAD tks_cursor *cursor, tks_child_range below) {
    if (view ? below.item == below.item_end : below.child < below.child_end)
        return below;
    bool fits = tks_fits_budget(walker, cursor);
    if (fits && !view)
        tks_allow(walker->mask, below.item);
    else if (fits && below.item_end - below.item > 1)
        return below;
    else if (fits)
        tks_allow_items(walker, tks_view_at(walker, view), below, 0, 1);
    below.item_end = below.item;
    return below;
}

/* Goes on with a cursor at a node, or with no view, at a byte of a token. While there is one way
 * on, which a step in place can take, the thread follows it at once and saves a round. */
TKS_DEVICE void tks_arrive(THREAD tks_walker *walker, uint32_t view, tks_cursor cursor,
                           tks_child_range below) {
    THREAD tks_machine *m = &walker->machine;
    const DEVICE tks_walk_view *walked = tks_view_at(walker, view);
    uint32_t kind = TKS_TASK_CHILDREN;
    /* A text that is sure to be new is left out too, since each of its bytes would take a cell. */
    if (view && cursor.prefix && !tks_is_prefix_of_forbidden(m, &cursor))
        cursor.prefix = 0;
    for (;;) {
        below = tks_allow_node(walker, view, &cursor, below);
        if (view && m->lacked_text)
            return;
        if (below.child == below.child_end)
            break;
        tks_child_range children = {below.child, below.child_end, below.item, 0};
        if (m->has_rules && tks_ends_terminal(m, &cursor))
            tks_push(walker, TKS_TASK_NEXT_TERMINAL, view, &cursor, children);
        if (!tks_takes_bytes(&cursor) || (view && tks_use_opening(walker, view, &cursor, below))) {
            below.child_end = below.child;
            break;
        }
        if (view && below.child == walked->trie.openings[0] && tks_is_before_bare_key(m, &cursor)) {
            children.item = 0;
            tks_push(walker, TKS_TASK_PAST_MARK, view, &cursor, children);
            kind = TKS_TASK_SPACES;
            break;
        }
        uint8_t byte = view ? tks_only_byte(m, &cursor) : walker->vocab->bytes[below.child];
        if (view && byte) {
            below.child = tks_find_label(walked->trie.labels, below.child, below.child_end, byte);
            below.child_end = below.child + (below.child != 0);
        }
        /* A lexeme has many such ways, and each would keep a round waiting. */
        if (view && (below.child_end - below.child != 1 || below.item < below.item_end ||
                     cursor.mode == TKS_MODE_LEXEME))
            break;
        uint32_t outcome =
            tks_step_in_place(m, &cursor, view ? walked->trie.labels[below.child] : byte);
        if (outcome == TKS_BYTE_REFUSED)
            return;
        if (outcome == TKS_BYTE_NEEDS_STEP)
            break;
        if (view)
            below = tks_range_below(walked->trie.nodes, below.child);
        else
            below.child++;
    }
    if (below.child < below.child_end || (view && below.item < below.item_end))
        tks_push(walker, kind, view, &cursor, below);
}

/* ---- Running tasks ---- */

/* `unit` is a byte, a place in the list of expected terminals, or a marker. */
TKS_DEVICE void tks_apply(THREAD tks_walker *walker, const THREAD tks_task *task, uint32_t unit) {
    THREAD tks_machine *m = &walker->machine;
    tks_cursor cursor = task->cursor;
    tks_cursor after;
    if (task->kind <= TKS_TASK_SPACES) {
        tks_step(m, &cursor, (uint8_t)unit);
    } else if (task->kind == TKS_TASK_NEXT_TERMINAL) {
        tks_begin_expected(m,
                           TKS_AFTER(tks_expected_record, tks_continuation_of(m, &cursor))[unit]);
    } else if (task->kind == TKS_TASK_MARKERS) {
        tks_step_marker(m, cursor, tks_token_at(walker->vocab, m->heap.words, unit));
    } else if (task->kind == TKS_TASK_PAST_MARK) {
        tks_finish_mark(m, cursor.frame, cursor.record);
    } else if (task->kind == TKS_TASK_ARRIVE) {
        tks_emit(m, &cursor);
    } else if (cursor.mode == TKS_MODE_LITERAL) {
        tks_emit_at(m, TKS_MODE_AFTER, cursor.spacing, cursor.frame, 0);
    } else if (tks_lexeme_end(m, &cursor, &after)) {
        tks_emit(m, &after);
    }
}

/* Leaves the results in the machine, or none if memory has run out. */
TKS_DEVICE void tks_apply_with_room(THREAD tks_walker *walker, const THREAD tks_task *task,
                                    uint32_t unit) {
    THREAD tks_machine *m = &walker->machine;
    /* A quote may add a text to those seen, which copies a path of their tree. */
    for (uint32_t words = task->cursor.prefix && unit == '"' ? 120 : 20;;) {
        m->count = 0;
        m->heap.full = m->cursors_full = m->too_long = m->lacked_text = false;
        tks_apply(walker, task, unit);
        if (!tks_machine_failed(m))
            return;
        m->count = 0;
        if (!tks_make_room(walker, m, m->cursors_full, words))
            return;
        words *= m->cursors_full ? 1 : 4;
    }
}

/* Does the part of a task that falls to one of its lanes, and leaves what none has for later. */
TKS_DEVICE void tks_run_task(THREAD tks_walker *walker, tks_task task, uint32_t lane,
                             uint32_t lanes) {
    THREAD tks_machine *m = &walker->machine;
    const DEVICE tks_walk_view *view = tks_view_at(walker, task.view);
    tks_child_range below = task.below;
    tks_child_range rest = below;
    uint32_t unit = 0;
    bool acts = lane == 0;
    bool remains = false;
    if (task.kind <= TKS_TASK_SPACES && task.view) {
        acts = below.child + lane < below.child_end;
        if (acts) {
            unit = view->trie.labels[below.child + lane];
            below = tks_range_below(view->trie.nodes, below.child + lane);
        }
        tks_allow_items(walker, view, task.below, lane, lanes);
        if (task.kind != TKS_TASK_CHILDREN)
            acts &= task.kind == TKS_TASK_SPACES ? tks_is_json_space((uint8_t)unit)
                                                 : !tks_may_follow_value((uint8_t)unit);
        rest.child += lanes;
        rest.item = rest.item_end;
        remains = rest.child < rest.child_end;
    } else if (task.kind <= TKS_TASK_SPACES) {
        unit = walker->vocab->bytes[below.child++];
    } else if (task.kind >= TKS_TASK_NEXT_TERMINAL) {
        bool markers = task.kind == TKS_TASK_MARKERS;
        uint32_t count = markers ? m->marker_count : tks_continuation_of(m, &task.cursor)->count;
        unit = below.item_end + lane;
        acts = unit < count;
        if (acts && markers)
            below.item = unit = m->program[m->markers + unit];
        rest.item_end += lanes;
        remains = rest.item_end < count;
        below.item_end = below.item;
    }
    if (remains && lane == 0)
        tks_push(walker, task.kind, task.view, &task.cursor, rest);
    if (!acts)
        return;
    tks_apply_with_room(walker, &task, unit);
    bool starts = !task.view && (task.kind == TKS_TASK_STOP || task.kind == TKS_TASK_PAST_MARK);
    for (uint32_t i = 0; i < m->count; i++) {
        if (starts)
            tks_start_cursor(walker, m->cursors[i], below.item);
        else
            tks_arrive(walker, task.view, m->cursors[i], below);
    }
    if (m->lacked_text && task.view)
        tks_read_subtree(walker, view, below);
}

/* Runs rounds until no task is left, or returns false once memory has run out. */
TKS_DEVICE bool tks_run_tasks(THREAD tks_walker *walker) {
    for (;;) {
        tks_barrier();
        bool failed = walker->shared->failed;
        uint32_t count = failed ? 0 : walker->base + walker->shared->pushed[walker->round & 1];
        /* Fewer threads work as the stack fills, down to one, which goes depth first. */
        uint32_t workers = tks_min(walker->workers, (TKS_ALL_TASKS - count) / 4 + 1);
        uint32_t taken = tks_min(count, workers);
        uint32_t shift = tks_bit_length(workers) - 1;
        shift -= tks_min(shift, tks_bit_length(tks_max(taken, 1) - 1));
        uint32_t index = tks_thread() >> shift;
        tks_task task = *tks_task_at(walker, index < taken ? count - 1 - index : 0);
        walker->round++;
        walker->base = count - taken;
        if (tks_thread() == 0)
            walker->shared->pushed[walker->round & 1] = 0;
        tks_barrier();
        if (!count)
            return !failed;
        if (index < taken)
            tks_run_task(walker, task, tks_thread() - (index << shift), 1U << shift);
    }
}

#endif
