/* The part of a mask that comes from plain cursors, and from whatever follows a terminal's end. */
#include "match/budget/budget.h"
#include "match/lazy_dfa/mask.h"
#include "match/lazy_dfa/projection.h"
#include "match/parser/parsing.h"
#include "match/walk.h"

/* Up to this many configs each have masks of their own, which more positions share. */
enum { MOST_CONFIGS_APART = 16 };

/* Under a deep stack, up to this many undecided tokens are read one by one. */
enum { FEW_TOKENS = 2048 };

typedef struct job {
    tks_mask_walk *walk;
    const tks_cursor *cursors;
    uint32_t count;
    uint32_t allowance; /* the most that a token may leave to pay */
} job;

/* The last level copies whole stacks, so a mask from it would take longer as the text nests. */
static bool is_too_deep_to_project(const tks_machine *m, const tks_cursor *cursors, uint32_t count,
                                   const tks_lazy_mask *mask) {
    const tks_range *ranges = tks_undecided_of(mask);
    uint32_t undecided = 0;
    bool deep = false;
    for (const tks_cursor *c = cursors; c < cursors + count; c++)
        deep |=
            tks_cell_height(m->heap.words + tks_config_of(m, c).continuation) == TKS_MOST_HEIGHT;
    for (uint32_t i = 0; deep && i < mask->range_count; i++)
        undecided += ranges[i].end - ranges[i].first;
    return deep && undecided <= FEW_TOKENS;
}

/* Allows what the cursors take, level by level. With TKS_NO_LIMIT, it gives up and returns false
 * once the budget might refuse a token. */
static bool fill_levels(tks_lazy *lazy, const job *j, const tks_cursor *cursors, uint32_t count,
                        uint32_t limit) {
    tks_mask_walk *walk = j->walk;
    tks_mask_key key = {.tag = TKS_LAZY_MASK,
                        .pending = cursors->pending,
                        .limit = limit,
                        .drops_space = walk->vocab->drops_leading_space &&
                                       !tks_matcher_now(walk->matcher).tokens};
    uint32_t flags = key.pending                    ? TKS_STATE_MID_CHARACTER
                     : !lazy->cfg.tables->all_plain ? TKS_STATE_PLAIN_ONLY
                                                    : 0;
    for (uint32_t level = 0;;) {
        tks_projection projection = {.heap = &walk->machine->heap,
                                     .heap_serial = walk->reader->heap_serial,
                                     .level = level,
                                     .keeps_costs = limit != TKS_NO_LIMIT};
        for (uint32_t i = 0; i < count; i++)
            tks_lazy_push(
                lazy, tks_project(lazy, &projection, tks_config_of(walk->machine, &cursors[i])));
        key.state = tks_lazy_intern(lazy, level << TKS_LEVEL_SHIFT | flags);
        key.earlier = tks_lazy_mask_for(lazy, &key);
        const tks_lazy_mask *mask = TKS_LAZY_RECORD(tks_lazy_mask, lazy, key.earlier);
        if (lazy->costs && (uint64_t)mask->most_cost + projection.omitted.cost > j->allowance)
            return false;
        walk->mask.last_added = NULL; /* records move, so an address does not name one */
        tks_mask_add_tokens(&walk->mask, TKS_AFTER(uint32_t, mask), mask->allowed_words,
                            mask->dense);
        if (mask->trie)
            tks_walk_cursor_set(walk,
                                &(tks_trie_view){.trie = lazy->tries[mask->trie - 1],
                                                 .filter.skipped = TKS_ANY_LENGTH},
                                0, cursors, count);
        if (key.last || !mask->range_count)
            return true;
        /* With nothing left out here, only the depth inside a token can be lacking. */
        level = projection.omitted.any || level + 3 > TKS_LAST_LEVEL ? level + 1 : level + 3;
        key.last = level == TKS_LAST_LEVEL ||
                   (level == TKS_LAST_LEVEL - 1 &&
                    is_too_deep_to_project(walk->machine, cursors, count, mask));
    }
}

/* How many cursors from `first` up share one state. They must have begun the same character, which
 * is not so where a token was read both as text and as a token. */
static uint32_t count_together(const job *j, uint32_t first) {
    uint32_t end = first + 1;
    while (j->count > MOST_CONFIGS_APART && end < j->count &&
           j->cursors[end].pending == j->cursors[first].pending)
        end++;
    return end - first;
}

static void fill_from(tks_lazy *lazy, void *argument) {
    const job *j = argument;
    for (uint32_t i = 0, together; i < j->count; i += together) {
        together = count_together(j, i);
        if (!fill_levels(lazy, j, j->cursors + i, together, TKS_NO_LIMIT))
            j->walk->matcher->over_budget |=
                fill_levels(lazy, j, j->cursors + i, together, j->allowance);
    }
}

void tks_fill_from_lazy_dfa(tks_mask_walk *walk, const tks_cursor *cursors, uint32_t count) {
    tks_machine *m = walk->machine;
    tks_reader *reader = walk->reader;
    uint32_t base = m->count;
    for (const tks_cursor *c = cursors; c < cursors + count; c++) {
        if (tks_is_plain_cursor(m, c))
            tks_emit(m, c);
        else if (tks_ends_terminal(m, c))
            tks_emit_at(m, TKS_MODE_END, 0, c->frame, 0);
    }
    int64_t allowance = walk->matcher->costs ? tks_budget_allowance(walk->matcher) : 0;
    walk->matcher->over_budget |= allowance < 0;
    job j = {walk, m->cursors + base, m->count - base, (uint32_t)allowance};
    if (j.count && allowance >= 0 && !tks_reader_failed(reader)) {
        if (!reader->heap_serial)
            reader->heap_serial = tks_index_serial(walk->vocab->index);
        tks_status status = tks_lazy_run(walk->matcher->grammar, walk->matcher->costs, fill_from,
                                         &j, reader->error);
        reader->status = status ? status : reader->status;
    }
    walk->mask.last_added = NULL;
    m->count = base;
}
