/* Which of a slice's inside tokens fit a tight budget (budget.h), as machine/cost/inside.h has it.
 * The vocabulary's masks by kind of byte find the tokens that may leave a path. */
#ifndef TKS_GPU_KERNELS_BUDGET_MASK_H
#define TKS_GPU_KERNELS_BUDGET_MASK_H

#include "gpu/kernels/walk.h"
#include "machine/cost/inside.h"

/* For the tokens of up to `longest` code points that stay on a path. Bit n of `changes` is set if
 * those of n fit and those of n + 1 do not, or the other way around. */
typedef struct tks_path_lengths {
    uint32_t longest, changes;
} tks_path_lengths;

/* Follows the path of the tokens that start with a space, or of the others, and notes in the
 * budget's `off_path` the bytes that can leave it. */
TKS_DEVICE tks_path_lengths tks_follow_path(THREAD tks_walker *walker,
                                            const THREAD tks_cursor *cursor, uint32_t spaced) {
    const THREAD tks_machine *m = &walker->machine;
    DEVICE tks_block_budget *budget = &walker->shared->budget;
    const DEVICE tks_dfa *dfa = m->dfas[tks_lexeme_of(m, cursor)->automaton];
    tks_letter_path path;
    tks_find_path(m, cursor,
                  spaced ? tks_dfa_next(dfa, cursor->state, ' ')
                         : tks_usual_target(dfa, cursor->state),
                  budget->for_text, &path);
    TKS_PARALLEL_FOR(i, 0x80 + dfa->range_count, TKS_THREADS) {
        uint32_t group = i < 0x80 ? dfa->ascii_class[i] : tks_dfa_range_class(dfa, i - 0x80);
        uint32_t kind = tks_byte_kind(i);
        if (tks_leaves_path(dfa, &path, spaced, path.steps, group))
            tks_atomic_or(&budget->off_path[spaced][kind / 32], 1U << kind % 32);
    }
    tks_path_lengths lengths = {path.longest, (path.fits ^ path.fits >> 1) & ~1U};
    return lengths;
}

/* Of the tokens `group` in one word of a mask, returns those on the path that fit. It takes those
 * that do not out of *open. */
TKS_DEVICE uint32_t tks_decide_by_path(const THREAD tks_walker *walker, tks_path_lengths path,
                                       uint32_t spaced, uint32_t word, uint32_t group,
                                       THREAD uint32_t *open) {
    uint32_t fit = 0;
    group &= tks_vocab_mask(walker, path.longest)[word];
    for (uint32_t i = 0; group && i < TKS_BYTE_SET_WORDS / 2; i++)
        for (uint32_t kinds = walker->shared->budget.off_path[spaced][i]; kinds; kinds &= kinds - 1)
            group &= ~tks_vocab_mask(walker, TKS_MASK_WITH + 32 * i + tks_lowest_bit(kinds))[word];
    for (uint32_t lengths = group ? path.changes : 0; lengths; lengths &= lengths - 1)
        fit ^= tks_vocab_mask(walker, tks_lowest_bit(lengths))[word];
    *open &= ~group | fit;
    return group & fit;
}

/* Goes from a node to the child for `byte`, or 0, and adds its tokens to the scratch mask. */
TKS_DEVICE uint32_t tks_mark_child(THREAD tks_walker *walker, const DEVICE tks_device_trie *trie,
                                   uint32_t node, uint8_t byte) {
    uint32_t child = tks_find_label(trie->labels, trie->nodes[node].first_child,
                                    trie->nodes[node + 1].first_child, byte);
    tks_child_range below = tks_range_below(trie->nodes, child);
    for (; child && below.item < below.item_end; below.item++)
        tks_allow(walker->scratch, trie->items[below.item].token);
    return child;
}

/* Marks the tokens along each declared key or seen text that the job's text begins, a thread to
 * each. Such a text costs at most a token for each byte that is left of it, so one that has no more
 * than `spare` is left out. */
TKS_DEVICE void tks_follow_forbidden_texts(THREAD tks_walker *walker,
                                           const DEVICE tks_inside_job *job, int64_t spare) {
    const THREAD tks_machine *m = &walker->machine;
    tks_cursor cursor = job->cursor;
    const DEVICE tks_device_trie *trie =
        &walker->vocab->tries[job->opens == '"' ? TKS_TRIE_STRIPPED : TKS_TRIE_WHOLE];
    uint32_t start = job->opens == '"' ? walker->vocab->quote
                     : job->opens      ? walker->vocab->space
                                       : 0;
    TKS_PARALLEL_FOR(i, cursor.high - cursor.low, TKS_THREADS) {
        tks_literal key =
            tks_table_literals(m->program, tks_declared_keys(m, &cursor))[cursor.low + i];
        bool follows = key.length - cursor.matched > spare;
        for (uint32_t node = start, at = cursor.matched; follows && at < key.length; at++)
            follows = (node = tks_mark_child(walker, trie, node,
                                             tks_program_text(m->program, key.text)[at]));
    }
    uint32_t matches = cursor.prefix ? tks_prefix_at(m, cursor.prefix)->matches : 0;
    if (!matches)
        return;
    bool quoted = tks_lexeme_of(m, &cursor)->flags & TKS_LEXEME_QUOTED;
    uint32_t so_far = tks_prefix_at(m, cursor.prefix)->length;
    uint32_t sample = tks_sample_of(m, matches);
    uint32_t end = tks_head_of(m->heap.words)->cursors;
    for (uint32_t cell = TKS_HEAD_WORDS, index = 0; cell < end;
         cell += tks_cell_size(m->heap.words[cell]), index++) {
        /* This looks for the seen texts that are longer than the cursor's. They are the cells that
         * point to no others, apart from continuations, which are too small to pass for one. */
        if (index % TKS_THREADS != tks_thread() || tks_cell_links(m->heap.words[cell]) ||
            tks_cell_size(m->heap.words[cell]) <= sizeof(tks_seen_text) / 4 + so_far)
            continue;
        uint32_t length = tks_text_at(m, cell)->length;
        uint32_t at = 0;
        while (at <= so_far && tks_key_symbol(m, cell, at) == tks_key_symbol(m, sample, at))
            at++;
        bool follows = at > so_far && (int64_t)TKS_LONGEST_SPELLING * (length - so_far) > spare;
        for (uint32_t node = start; follows && at <= length; at++) {
            uint8_t bytes[6];
            uint32_t count = tks_spell_in(quoted, tks_key_symbol(m, cell, at), bytes);
            for (uint32_t i = 0; follows && i < count; i++)
                follows = (node = tks_mark_child(walker, trie, node, bytes[i]));
        }
    }
}

/* For one thread. No inside token leaves more of the lexeme's text to pay than `most`. If that
 * fits, the job goes by a lower allowance, so that its mask serves later steps too. */
TKS_DEVICE void tks_find_text_allowance(THREAD tks_walker *walker, tks_cursor cursor,
                                        uint64_t most) {
    DEVICE tks_block_budget *budget = &walker->shared->budget;
    tks_machine m = walker->machine;
    uint32_t words = (tks_cell_size(m.heap.words[cursor.frame]) + 1) & ~1U; /* for a key's frame */
    m.heap.used = tks_allocate(walker, words);
    m.heap.capacity = m.heap.used ? m.heap.used + words : 0;
    uint64_t after = tks_cost_after_lexeme(&m, &cursor);
    int64_t allowance = tks_cost_fits(budget, after + most) ? budget->enough : budget->allowance;
    budget->for_text = tks_after_paying(allowance, after);
    for (uint32_t i = 0; i < TKS_BYTE_SET_WORDS / 2; i++)
        budget->off_path[0][i] = budget->off_path[1][i] = 0;
}

#endif
