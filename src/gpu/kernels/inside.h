/* Allowing a slice's inside tokens with the whole block, as far as the lexeme's length, the texts
 * that it must avoid and a budget let them through. Masks decide most, and the rest are read. */
#ifndef TKS_GPU_KERNELS_INSIDE_H
#define TKS_GPU_KERNELS_INSIDE_H

#include "gpu/kernels/walk.h"
#include "machine/cost/inside.h"

/* For the tokens of up to `longest` code points that stay on a path. Bit n of `changes` is set if
 * those of n fit and those of n + 1 do not, or the other way around. */
typedef struct tks_path_lengths {
    uint32_t longest, changes;
} tks_path_lengths;

typedef struct tks_inside_filter {
    const DEVICE uint32_t *inside;
    const DEVICE uint32_t *escaped;         /* which other masks may misjudge */
    const DEVICE uint32_t *sure, *possible; /* by length */
    const DEVICE uint32_t *doubtful;        /* which may still begin a text to avoid */
    /* NULL if all fit the budget. Else those that end in mid-character, if that may matter. */
    const DEVICE uint32_t *cut_short;
    bool whole_texts_fit, has_paths;
    tks_path_lengths paths[2];
} tks_inside_filter;

TKS_DEVICE tks_inside_filter tks_filter_by_length(const THREAD tks_walker *walker,
                                                  const DEVICE tks_inside_job *job) {
    tks_cursor cursor = job->cursor;
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(&walker->machine, &cursor);
    const DEVICE tks_device_slice *slice = TKS_RECORD(tks_device_slice, job->pack, job->slice);
    tks_window window = tks_window_of(lexeme, cursor.length);
    uint32_t sure = tks_sure_length(slice->lengths, window);
    /* The vocabulary's lengths count quotes and escapes in full, so they are never too low. */
    uint32_t possible = job->opens ? TKS_UNBOUNDED : window.most;
    uint32_t escaped = lexeme->flags & TKS_LEXEME_QUOTED ? TKS_MASK_BACKSLASH : TKS_MASK_NONE;
    tks_inside_filter filter = {
        job->pack + slice->inside,
        tks_vocab_mask(walker, cursor.pending ? (uint32_t)TKS_MASK_TEXT : escaped),
        tks_vocab_mask(walker, sure == TKS_UNBOUNDED ? (uint32_t)TKS_MASK_TEXT
                                                     : tks_min(sure, TKS_MASK_WELL_FORMED - 1)),
        tks_vocab_mask(walker, tks_min(possible, TKS_MASK_TEXT)),
        tks_vocab_mask(walker, TKS_MASK_NONE),
        NULL,
        false,
        false,
        {{0, 0}, {0, 0}}};
    return filter;
}

/* ---- Texts to avoid ---- */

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

/* A text that begins a declared key or a seen text may have no way left to differ, or may cost more
 * than its state says. An escape may spell one in any way. */
TKS_DEVICE void tks_filter_by_texts(THREAD tks_walker *walker, const DEVICE tks_inside_job *job,
                                    THREAD tks_inside_filter *filter) {
    const THREAD tks_machine *m = &walker->machine;
    tks_cursor cursor = job->cursor;
    int64_t spare = -1;
    if (!tks_may_exhaust(m, cursor.prefix)) {
        if (!m->costs || !tks_is_prefix_of_forbidden(m, &cursor))
            return;
        if (tks_states_of(m->costs, cursor.record)->step_bytes != TKS_INFINITE_COST)
            spare = tks_after_paying(walker->shared->budget.for_text,
                                     tks_most_inside_cost(m, &cursor, 2 * TKS_LONGEST_CODE_POINT));
    }
    tks_copy_words(walker->scratch, filter->escaped, walker->words);
    filter->doubtful = walker->scratch;
    tks_barrier();
    if (!cursor.pending)
        tks_follow_forbidden_texts(walker, job, spare);
}

/* ---- A tight budget (budget.h), as machine/cost/inside.h has it ---- */

/* Follows the path of the tokens that start with a space, or of the others, and notes in the
 * budget's `off_path` the bytes that can leave it. The vocabulary has a mask for each kind. */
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

/* False if no token fits. */
TKS_DEVICE bool tks_filter_by_budget(THREAD tks_walker *walker, const DEVICE tks_inside_job *job,
                                     THREAD tks_inside_filter *filter) {
    const THREAD tks_machine *m = &walker->machine;
    tks_cursor cursor = job->cursor;
    uint64_t most = tks_most_inside_cost(m, &cursor, TKS_LONGEST_CODE_POINT);
    tks_barrier();
    if (tks_thread() == 0)
        tks_find_text_allowance(walker, cursor, most);
    tks_barrier();
    int64_t budget = walker->shared->budget.for_text;
    if (budget < 0 || tks_after_paying(budget, most) >= 0)
        return budget >= 0;
    bool endings_fit = tks_all_inside_fit(m, &cursor, TKS_LONGEST_UTF8_ENDING, budget);
    filter->cut_short = tks_vocab_mask(walker, endings_fit ? TKS_MASK_NONE : TKS_MASK_CUT_SHORT);
    filter->whole_texts_fit = tks_all_inside_fit(m, &cursor, 0, budget);
    filter->has_paths = !filter->whole_texts_fit && !job->opens && !cursor.pending;
    for (uint32_t spaced = 0; filter->has_paths && spaced < 2; spaced++)
        filter->paths[spaced] = tks_follow_path(walker, &cursor, spaced);
    return true;
}

/* ---- Applying the filter ---- */

/* Allows the tokens of one word of the mask that surely fit, and returns those to be read. */
TKS_DEVICE uint32_t tks_filter_word(const THREAD tks_walker *walker,
                                    const THREAD tks_inside_filter *filter, uint32_t word) {
    uint32_t escaped = filter->escaped[word];
    uint32_t open = filter->inside[word] & ~walker->mask[word] & (filter->possible[word] | escaped);
    uint32_t sure = open & filter->sure[word] & ~filter->doubtful[word];
    if (filter->cut_short) {
        uint32_t whole = open & ~escaped & ~filter->cut_short[word];
        uint32_t spaced = tks_vocab_mask(walker, TKS_MASK_LEADING_SPACE)[word];
        if (filter->has_paths)
            sure &= tks_decide_by_path(walker, filter->paths[0], 0, word, whole & ~spaced, &open) |
                    tks_decide_by_path(walker, filter->paths[1], 1, word, whole & spaced, &open);
        else
            sure &= filter->whole_texts_fit ? whole : 0;
    }
    tks_atomic_or(&walker->mask[word], sure);
    return open & ~sure;
}

/* Whether the cursor's text, with these bytes after it, still begins a declared or seen one. */
TKS_DEVICE bool tks_stays_forbidden(THREAD tks_machine *m, tks_cursor cursor,
                                    const DEVICE uint8_t *bytes, uint32_t length) {
    bool quoted = tks_lexeme_of(m, &cursor)->flags & TKS_LEXEME_QUOTED;
    uint32_t matches = cursor.prefix ? tks_prefix_at(m, cursor.prefix)->matches : 0;
    uint32_t count = tks_prefix_at(m, cursor.prefix)->length;
    cursor.prefix = 0;
    for (uint32_t at = 0; at < length && (matches || cursor.low < cursor.high); at++) {
        cursor.pending = tks_read(cursor.pending, bytes[at], quoted);
        if (!tks_is_code_point(cursor.pending))
            continue;
        matches = tks_matches_with(m, matches, count++, cursor.pending);
        tks_lexeme_take(m, &cursor, cursor.pending);
    }
    return matches || cursor.low < cursor.high;
}

/* A token that may yet become a text to avoid goes back to the walk. */
TKS_DEVICE void tks_read_inside(THREAD tks_walker *walker, const DEVICE tks_inside_job *job,
                                const THREAD tks_inside_filter *filter, uint32_t id) {
    THREAD tks_machine *m = &walker->machine;
    tks_token token = tks_token_at(walker->vocab, m->heap.words, id);
    for (bool before_text = job->opens; before_text; token.length--)
        before_text = *token.bytes++ != job->opens;
    if ((!tks_bit_test(filter->sure, id) &&
         !tks_fits_length(m, job->cursor, token.bytes, token.length)) ||
        (filter->cut_short && !tks_fits_cost(m, job->cursor, token.bytes, token.length,
                                             walker->shared->budget.for_text)))
        return;
    if (tks_bit_test(filter->doubtful, id) &&
        tks_stays_forbidden(m, job->cursor, token.bytes, token.length))
        tks_push_token(walker, job->origin, id);
    else
        tks_allow(walker->mask, id);
}

/* The tokens that must be read lie close together, as a vocabulary's single bytes do, so they pass
 * through a list that deals them out evenly. */
TKS_DEVICE void tks_filter_inside(THREAD tks_walker *walker, const DEVICE tks_inside_job *job,
                                  const THREAD tks_inside_filter *filter) {
    DEVICE uint32_t *listed = &walker->shared->listed;
    uint32_t words = walker->words;
    DEVICE uint32_t *list = walker->scratch + words;
    uint32_t word = tks_thread();
    uint32_t undecided = 0;
    for (bool remains = true; remains;) {
        if (tks_thread() == 0)
            *listed = 0;
        tks_barrier();
        for (; word < words; word += TKS_THREADS) {
            undecided = undecided ? undecided : tks_filter_word(walker, filter, word);
            for (uint32_t at; undecided && (at = tks_atomic_add(listed, 1)) < words;) {
                list[at] = 32 * word + tks_lowest_bit(undecided);
                undecided &= undecided - 1;
            }
            if (undecided)
                break;
        }
        remains = tks_barrier_any(undecided);
        TKS_PARALLEL_FOR(i, remains ? words : *listed, TKS_THREADS)
            tks_read_inside(walker, job, filter, list[i]);
        tks_barrier();
    }
}

TKS_GPU_OUT_OF_LINE void tks_run_job(THREAD tks_walker *walker, const DEVICE tks_inside_job *job) {
    tks_inside_filter filter = tks_filter_by_length(walker, job);
    if (walker->machine.costs && !tks_filter_by_budget(walker, job, &filter))
        return;
    tks_filter_by_texts(walker, job, &filter);
    if (filter.cut_short || filter.sure != tks_vocab_mask(walker, TKS_MASK_TEXT) ||
        filter.doubtful != tks_vocab_mask(walker, TKS_MASK_NONE)) {
        tks_filter_inside(walker, job, &filter);
        return;
    }
    for (uint32_t at = 4 * tks_thread(); at < walker->words; at += 4 * TKS_THREADS) {
        tks_quad quad = tks_load_quad(filter.inside + at);
        uint32_t bits[4] = {quad.x, quad.y, quad.z, quad.w};
        TKS_UNROLL
        for (uint32_t i = 0; i < 4; i++)
            if (bits[i])
                tks_atomic_or(&walker->mask[at + i], bits[i]);
    }
}

#endif
