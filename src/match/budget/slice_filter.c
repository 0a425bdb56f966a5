/* See machine/cost/inside.h. Here the tokens that may follow a path are the words of
 * vocab/index/slice_index.h, whose index by letter finds those that leave it. */
/* Which of a slice's inside tokens leave a cost that fits a token budget. */
#include "match/walk.h"

#include "base/bytes.h"
#include "match/unique/masks.h"

enum { FEW_TOKENS = 512 };

typedef struct slice_filter {
    const tks_machine *machine;
    const tks_index *index;
    const tks_dfa *dfa;
    tks_cursor cursor;
    bool quoted;
    int64_t budget;
    size_t words;
    uint32_t *undecided, *mask;
    uint32_t *left_out; /* of the group of words at hand */
} slice_filter;

typedef struct path_steps {
    const tks_dfa *dfa;
    const tks_letter_path *path;
    uint32_t first, end;
} path_steps;

static bool leaves_path(const void *context, uint32_t class_id) {
    const path_steps *steps = context;
    return tks_leaves_path(steps->dfa, steps->path, steps->first, steps->end, class_id);
}

/* Leaves out the words with a code point, first or later as the postings have it, that leaves the
 * path at one of these steps. */
static void leave_out_off_path(const slice_filter *filter, const tks_postings *postings,
                               const tks_letter_path *path, uint32_t first, uint32_t end) {
    const tks_dfa *dfa = filter->dfa;
    uint32_t work = tks_add_postings(filter->index->slice_index, postings, dfa, leaves_path,
                                     &(path_steps){dfa, path, first, end}, filter->left_out);
    tks_charge(filter->machine, work / 4 + (int64_t)(0x80 + dfa->range_count) * (end - first) / 2);
}

/* Takes the words that are not left out, of more than `shorter` and at most `longest` code points,
 * from the undecided tokens. */
static void decide(const slice_filter *filter, uint32_t shorter, uint32_t longest, bool fit) {
    const uint32_t *restrict below = filter->index->within[shorter];
    const uint32_t *restrict within = filter->index->within[longest];
    const uint32_t *restrict left_out = filter->left_out;
    uint32_t *restrict undecided = filter->undecided;
    uint32_t *restrict mask = filter->mask;
    uint32_t allowed = fit ? UINT32_MAX : 0;
    tks_charge(filter->machine, (int64_t)filter->words / 2);
    for (size_t word = 0, words = filter->words; word < words; word++) {
        uint32_t bits = undecided[word] & within[word] & ~below[word] & ~left_out[word];
        undecided[word] &= ~bits;
        mask[word] |= bits & allowed;
    }
}

/* Decides the words whose first code point leads to `state`, and whose letters then go the usual
 * way. After a space, that code point is behind the cursor. */
static void decide_group(const slice_filter *filter, uint32_t state, bool after_space) {
    const tks_slice_index *partition = filter->index->slice_index;
    tks_cursor start = filter->cursor;
    tks_letter_path path;
    start.length -= after_space;
    tks_find_path(filter->machine, &start, state, filter->budget, &path);
    memcpy(filter->left_out, partition->not_words[filter->quoted],
           filter->words * sizeof *filter->left_out);
    if (!after_space)
        leave_out_off_path(filter, &partition->by_first, &path, 0, 1);
    leave_out_off_path(filter, &partition->by_later, &path, 1, path.steps);
    for (uint32_t length = 1, shorter = 0; length <= path.longest; length++) {
        if (length == path.longest || (path.fits ^ path.fits >> 1) >> length & 1) {
            decide(filter, shorter, length, path.fits >> length & 1);
            shorter = length;
        }
    }
}

static bool has_many_words(const slice_filter *filter) {
    const uint32_t *not_words = filter->index->slice_index->not_words[filter->quoted];
    uint32_t count = 0;
    for (size_t word = 0; word < filter->words && count <= FEW_TOKENS; word++)
        for (uint32_t bits = filter->undecided[word] & ~not_words[word]; bits; bits &= bits - 1)
            count++;
    return count > FEW_TOKENS;
}

static void decide_words(const slice_filter *filter) {
    /* Most words begin with a code point that moves an automaton as one of these does. */
    static const uint32_t common[] = {' ', 'e', 'E', 0x4E00, 0x43E, '_', '.', '-', '('};
    uint32_t states[TKS_COUNT_OF(common)];
    for (size_t i = 0; i < TKS_COUNT_OF(common); i++) {
        size_t first = 0;
        states[i] = tks_dfa_next(filter->dfa, filter->cursor.state, common[i]);
        while (states[first] != states[i])
            first++;
        if (first == i && states[i] && has_many_words(filter))
            decide_group(filter, states[i], false);
    }
}

/* Where every whole text fits, only a token that may end in mid-character needs reading. */
static void decide_whole(const slice_filter *filter) {
    for (size_t word = 0; word < filter->words; word++)
        filter->left_out[word] = filter->index->cut_short[word] |
                                 (filter->quoted ? filter->index->with_backslash[word] : 0);
    decide(filter, 0, TKS_INDEX_LENGTHS - 1, true);
}

static void hint_forbidden_texts(const tks_machine *m, const tks_cursor *c, uint32_t *bytes) {
    if (c->low < c->high) {
        tks_hint_table(m, c, tks_declared_keys(m, c), bytes);
        tks_bit_set(bytes, '\\');
    }
    tks_hint_seen_texts(m, c, bytes);
}

/* A text that begins a declared key or a seen text may cost more to finish than its state says. */
static bool check_forbidden_prefix(tks_mask_walk *walk, const tks_trie *trie, uint32_t node,
                                   const tks_cursor *c) {
    if (!c || !tks_is_prefix_of_forbidden(walk->machine, c))
        return false;
    if (tks_lacks_items(walk, trie, node) && !tks_budget_allows_cursor(walk->matcher, c))
        for (uint32_t i = trie->nodes[node].first_item; i < trie->nodes[node + 1].first_item; i++)
            tks_bit_clear(tks_budget_scratch(walk->matcher, TKS_SCRATCH_INSIDE),
                          trie->items[i].token);
    return true;
}

static uint32_t depth_of(const tks_trie *trie, uint32_t node) {
    uint32_t depth = 0;
    for (uint32_t first = 0; (first = trie->nodes[first].first_child) <= node;)
        depth++;
    return depth;
}

void tks_allow_inside_that_fit(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                               const tks_cursor *c, int64_t budget, uint32_t *inside) {
    const tks_machine *m = walk->machine;
    if (tks_is_prefix_of_forbidden(m, c))
        tks_follow_texts(walk, view->trie, node, c, hint_forbidden_texts, check_forbidden_prefix);
    if (tks_all_inside_fit(m, c, TKS_LONGEST_CODE_POINT, budget)) {
        tks_mask_add(&walk->mask, inside, inside);
        walk->mask.last_added = NULL; /* its words will change */
        return;
    }
    slice_filter filter = {.machine = m,
                           .index = walk->vocab->index,
                           .dfa = m->dfas[tks_lexeme_of(m, c)->automaton],
                           .cursor = *c,
                           .quoted = tks_lexeme_of(m, c)->flags & TKS_LEXEME_QUOTED,
                           .budget = budget,
                           .words = walk->vocab->words,
                           .undecided = inside,
                           .mask = tks_mask_bits(&walk->mask),
                           .left_out = tks_budget_scratch(walk->matcher, TKS_SCRATCH_LEFT_OUT)};
    if (!c->pending && tks_all_inside_fit(m, c, 0, budget))
        decide_whole(&filter);
    else if (!c->pending && !node)
        decide_words(&filter);
    else if (!c->pending && node == tks_trie_child(view->trie, 0, ' ') && has_many_words(&filter))
        decide_group(&filter, c->state, true);
    uint32_t skipped = depth_of(view->trie, node);
    for (uint32_t word = 0; word < filter.words; word++) {
        for (uint32_t bits = inside[word] & ~filter.mask[word]; bits; bits &= bits - 1) {
            tks_bytes piece = tks_piece(walk->vocab, word * 32 + tks_ctz32(bits));
            if (tks_fits_cost(m, *c, (const uint8_t *)piece.data + skipped,
                              (uint32_t)piece.length - skipped, budget))
                filter.mask[word] |= bits & -bits;
        }
    }
}
