/* Putting a slice to use in a walk: its inside tokens go into the mask at once, and its tails are
 * walked with the cursor after the lexeme. tks_use_slice, at the end, is the outline. */
#include "match/slice/slice.h"
#include "match/unique/masks.h"
#include "match/unique/search.h"
#include "match/walk.h"

/* ---- Tails: see machine/mask_rules.h ---- */

static bool has_lead_among(const tks_slice *slice, const uint32_t *leads) {
    uint32_t any = 0;
    for (uint32_t word = 0; word < TKS_BYTE_SET_WORDS; word++)
        any |= leads[word] & slice->leads[word];
    return any;
}

/* A compared lexeme's text may also turn out to be that of an earlier item. */
static void doubt_earlier_texts(tks_mask_walk *walk, tks_trie_view *tails,
                                const tks_cursor *cursor) {
    tks_machine *m = walk->machine;
    const tks_text_prefix *prefix = tks_prefix_at(m, cursor->prefix);
    if (cursor->pending) {
        tks_hint_any(tails->filter.leads);
        return;
    }
    tks_hint_earlier(m, cursor, tails->filter.leads);
    if (tails->filter.skipped.least || !(tks_lexeme_of(m, cursor)->flags & TKS_LEXEME_QUOTED) ||
        !tks_matches_with(m, prefix->earlier, prefix->length, TKS_NO_CODE_POINT))
        return;
    /* It is one as it stands, so the tokens that end it at once have a walk of their own. */
    tks_trie_view as_it_stands = {.trie = tails->trie, .is_tails = true};
    tks_cursor after;
    if (tks_lexeme_may_end(m, cursor) && tks_lexeme_end(m, cursor, &after) &&
        tks_avoids_repeats(walk->reader, &after))
        tks_walk_cursor(walk, &as_it_stands, 0, &after, true);
    tails->filter.skipped.least = 1;
}

static void walk_tails(tks_mask_walk *walk, const tks_cursor *cursor, const tks_slice *slice) {
    tks_machine *m = walk->machine;
    const tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    tks_trie_view tails = {.trie = slice->tails,
                           .filter.skipped = tks_window_of(lexeme, cursor->length),
                           .is_tails = true,
                           .omits_compared_text = lexeme->flags & TKS_LEXEME_COMPARED};
    tks_find_doubts(m, cursor, slice->has_unusual_escapes, &tails.filter);
    bool may_be_earlier =
        tails.omits_compared_text && tks_may_end_as_earlier(m, cursor, tails.trie);
    if (may_be_earlier)
        doubt_earlier_texts(walk, &tails, cursor);
    if (may_be_earlier || tails.filter.has_doubts)
        tails.filter.has_doubts = has_lead_among(slice, tails.filter.leads);
    tks_cursor text = tks_as_new_text(*cursor);
    tks_cursor after;
    if (tks_lexeme_end(m, &text, &after))
        tks_walk_cursor(walk, &tails, 0, &after, true);
    /* The way on from an earlier text can be cheaper than the bound for a new one. */
    if (walk->costs && may_be_earlier && tails.filter.has_doubts)
        tks_read_items(walk, tails.trie, 0, tails.trie->item_count, tails.filter.leads);
}

/* ---- Getting a slice ---- */

/* Hands a slice to its automaton, unless the grammar holds too many already. */
static bool keep(const tks_mask_walk *walk, tks_automaton *automaton, tks_slice *slice) {
    tks_grammar *grammar = walk->matcher->grammar;
    if (atomic_load(&grammar->slice_bytes) + slice->bytes > grammar->limits.slice_memory ||
        !tks_automaton_keep(automaton, walk->vocab, slice))
        return false;
    atomic_fetch_add(&grammar->slice_bytes, slice->bytes);
    return true;
}

/* A slice in use, which is freed afterwards if the automaton did not take it. */
typedef struct held_slice {
    const tks_slice *slice;
    tks_slice *own;
} held_slice;

/* The slice is NULL if memory has run out, or the attempt has failed. */
static inline held_slice hold(tks_mask_walk *walk, const tks_cursor *cursor, const tks_trie *trie,
                              const tks_slice_key *key) {
    tks_automaton *automaton =
        walk->reader->grammar->automata[tks_lexeme_of(walk->machine, cursor)->automaton];
    held_slice held = {tks_automaton_find(automaton, key), NULL};
    if (!held.slice && !tks_reader_failed(walk->reader)) {
        held.slice = held.own = tks_slice_new(walk->vocab, automaton->dfa, trie, key);
        if (held.own && keep(walk, automaton, held.own))
            held.own = NULL;
    }
    /* A cached slice costs what making it would, so the outcome does not depend on the cache. */
    if (held.slice)
        tks_reader_spend(walk->reader, held.slice->work);
    return held;
}

static void release(tks_mask_walk *walk, held_slice held) {
    if (held.own) {
        walk->mask.last_added = NULL;
        tks_slice_free(held.own);
    }
}

/* ---- Inside tokens ---- */

/* Where the lexeme's length bounds cut into the slice in no simple way, this takes one that is made
 * for them. False if that cannot be had. */
static bool allow_within_length(tks_mask_walk *walk, tks_mask_builder *mask, const tks_trie *trie,
                                const tks_cursor *cursor, const tks_slice *slice) {
    if (tks_allow_inside(mask, walk->vocab, walk->machine, cursor, slice))
        return true;
    tks_window window = tks_window_of(tks_lexeme_of(walk->machine, cursor), cursor->length);
    tks_slice_key key = slice->key;
    key.window.least = window.least > slice->lengths.least_total ? window.least : 0;
    key.window.most = window.most < slice->lengths.most_total ? window.most : TKS_UNBOUNDED;
    held_slice held = hold(walk, cursor, trie, &key);
    if (held.slice)
        tks_mask_add_tokens(mask, held.slice->inside, held.slice->inside_count, held.slice->dense);
    release(walk, held);
    return held.slice;
}

/* The same within any token budget. Returns false if a walk is to decide. */
static bool allow_inside(tks_mask_walk *walk, const tks_trie_view *view, const tks_cursor *cursor,
                         const tks_slice *slice) {
    bool all = tks_affords_all_inside(walk, cursor);
    if (!walk->costs || (all && !tks_is_prefix_of_forbidden(walk->machine, cursor)))
        return allow_within_length(walk, &walk->mask, view->trie, cursor, slice);
    int64_t budget = tks_budget_for_lexeme(walk->matcher, cursor);
    walk->matcher->over_budget |= !all;
    /* In the other tries, a lexeme has few tokens. */
    if (budget < 0 || (!all && view->trie != walk->vocab->index->whole))
        return budget < 0;
    tks_mask_builder inside = {.mask = tks_budget_scratch(walk->matcher, TKS_SCRATCH_INSIDE),
                               .words = walk->mask.words};
    if (!inside.mask || !allow_within_length(walk, &inside, view->trie, cursor, slice))
        return false;
    tks_allow_inside_that_fit(walk, view, slice->key.node, cursor, budget, tks_mask_bits(&inside));
    return true;
}

/* ---- The whole ---- */

/* Walks the later parts of a string from each node at which the cursor's part may end. */
static void walk_crossings(tks_mask_walk *walk, const tks_trie_view *view, const tks_cursor *cursor,
                           tks_slice_key key) {
    tks_machine *m = walk->machine;
    tks_window window = tks_window_of(tks_lexeme_of(m, cursor), cursor->length);
    /* Crossings that need no more room than this lead only to tokens that are allowed already. */
    uint64_t ample =
        tks_affords_all_inside(walk, cursor) ? tks_min64(window.most, TKS_UNBOUNDED - 1) : 0;
    key.crossings = true;
    held_slice held = hold(walk, cursor, view->trie, &key);
    if (!held.slice && !tks_reader_failed(walk->reader))
        walk->reader->status = tks_report_no_memory(walk->reader->error);
    for (uint32_t i = 0; !tks_reader_failed(walk->reader) && i < held.slice->inside_count;
         i += TKS_CROSSING_WORDS) {
        tks_crossing crossing = *(const tks_crossing *)(held.slice->inside + i);
        if (crossing.room <= ample)
            break;
        tks_cursor next = *cursor;
        for (bool ends = crossing.length >= window.least && crossing.length <= window.most; ends;
             ends = tks_part_may_end(m, &next)) {
            tks_begin_next_part(m, &next);
            tks_walk_cursor(walk, view, crossing.node, &next, false);
        }
    }
    release(walk, held);
}

bool tks_use_slice(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                   const tks_cursor *cursor) {
    /* A slice has all the tokens below the node. Tails are too few to be worth slices. */
    if (!tks_may_have_slice(cursor) || view->is_tails ||
        view->filter.skipped.most < view->trie->most_skipped)
        return false;
    const tks_lexeme_record *lexeme = tks_lexeme_of(walk->machine, cursor);
    tks_slice_key key = tks_slice_key_of(lexeme, walk->costs);
    key.trie = view->trie->serial;
    key.node = node;
    key.state = cursor->state;
    key.pending = cursor->pending;
    held_slice held = hold(walk, cursor, view->trie, &key);
    const tks_slice *slice = held.slice;
    bool used =
        slice && !tks_reader_failed(walk->reader) && allow_inside(walk, view, cursor, slice);
    if (used && cursor->prefix)
        tks_refuse_repeats(walk, view->trie, node, cursor);
    if (used && (lexeme->flags & TKS_LEXEME_PART))
        walk_crossings(walk, view, cursor, key);
    else if (used && slice->tails)
        walk_tails(walk, cursor, slice);
    release(walk, held);
    return used || tks_reader_failed(walk->reader);
}
