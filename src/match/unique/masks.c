#include "match/unique/masks.h"

#include "match/unique/search.h"

enum { MOST_STATES_LOOKED_AT = 64 };

/* Takes back tokens that one cursor has refused. Another may have allowed them, so each is read in
 * full. */
static void recheck_items(tks_mask_walk *walk, const tks_trie *trie, uint32_t first, uint32_t end) {
    uint32_t *mask = tks_mask_bits(&walk->mask);
    tks_reader_spend(walk->reader, 1 + (end - first) / 8);
    for (const tks_trie_item *item = trie->items + first; item < trie->items + end; item++)
        if (tks_bit_test(mask, item->token) && !tks_token_fits(walk, item->token))
            tks_bit_clear(mask, item->token);
}

static void recheck_subtree(tks_mask_walk *walk, const tks_trie *trie, uint32_t node) {
    for (uint32_t first = node, end = node + 1; first < end;
         first = trie->nodes[first].first_child, end = trie->nodes[end].first_child)
        recheck_items(walk, trie, trie->nodes[first].first_item, trie->nodes[end].first_item);
}

/* Pushes what the cursor becomes at each child that `visit` wants to go below. */
static void follow_children(tks_mask_walk *walk, const tks_trie *trie, uint32_t node,
                            const tks_cursor *c, tks_text_hint *hint, tks_text_visit *visit) {
    tks_machine *m = walk->machine;
    bool quoted = tks_lexeme_of(m, c)->flags & TKS_LEXEME_QUOTED;
    uint32_t bytes[TKS_BYTE_SET_WORDS] = {0};
    if (!c->pending)
        hint(m, c, bytes);
    for (uint32_t child = trie->nodes[node].first_child; child < trie->nodes[node + 1].first_child;
         child++) {
        uint8_t byte = trie->labels[child];
        if (!c->pending && !tks_bit_test(bytes, byte))
            continue;
        uint32_t read = tks_read(c->pending, byte, quoted);
        if (!tks_is_code_point(read) && !tks_is_pending(read))
            continue;
        uint32_t top = m->count;
        tks_step_lexeme(m, c, byte);
        bool goes_on = visit(walk, trie, child, m->count > top ? &m->cursors[top] : NULL);
        m->count = top + goes_on;
        if (goes_on)
            walk->reader->entries[top] =
                (tks_walk_entry){.node = child, .heap_used = m->heap.used & INT32_MAX};
    }
}

void tks_follow_texts(tks_mask_walk *walk, const tks_trie *trie, uint32_t start,
                      const tks_cursor *cursor, tks_text_hint *hint, tks_text_visit *visit) {
    tks_machine *m = walk->machine;
    uint32_t base = m->count;
    uint32_t heap_used = m->heap.used;
    walk->mask.last_added = NULL;
    follow_children(walk, trie, start, cursor, hint, visit);
    while (m->count > base && tks_reader_spend(walk->reader, 4)) {
        tks_cursor c = m->cursors[--m->count];
        tks_walk_entry entry = walk->reader->entries[m->count];
        m->heap.used = entry.heap_used; /* later cells belonged to finished branches */
        follow_children(walk, trie, entry.node, &c, hint, visit);
    }
    m->count = base;
    m->heap.used = heap_used;
}

/* ---- Distinct scalars and keys ---- */

static bool check_exhausted(tks_mask_walk *walk, const tks_trie *trie, uint32_t node,
                            const tks_cursor *c) {
    if (!c)
        recheck_subtree(walk, trie, node);
    return c && tks_may_exhaust(walk->machine, c->prefix);
}

/* ---- Compared values ---- */

void tks_hint_earlier(const tks_machine *m, const tks_cursor *c, uint32_t *set) {
    const tks_text_prefix *prefix = tks_prefix_at(m, c->prefix);
    if (!prefix->earlier)
        return;
    tks_hint_seen(m, prefix->earlier, prefix->length, set);
    if (!tks_is_string(tks_lexeme_of(m, c)))
        tks_bit_set(set, '0'); /* which is filed as the end of a text */
}

bool tks_may_end_as_earlier(const tks_machine *m, const tks_cursor *c, const tks_trie *tails) {
    const tks_text_prefix *prefix = tks_prefix_at(m, c->prefix);
    uint32_t texts = prefix->earlier;
    if (!texts || c->pending || !(tks_lexeme_of(m, c)->flags & TKS_LEXEME_QUOTED))
        return texts;
    /* The texts agree up to their first branch, so none ends before it. */
    uint32_t shortest = tks_is_branch(m, texts) ? tks_branch_at(m, texts)->position / 32 - 1
                                                : tks_text_at(m, texts)->length;
    uint32_t needed = shortest - prefix->length;
    bool may = needed <= tails->most_skipped;
    for (uint32_t i = 0; !may && i < tails->nodes[1].first_item; i++)
        may = needed <= tails->items[i].skipped;
    return may;
}

/* Whether a number can take a digit other than 0 here, after any `more` - 1 further symbols, and
 * after any zeros that then pad its fraction. */
static bool takes_more_digits(const tks_dfa *dfa, uint32_t state, bool in_fraction, uint32_t more,
                              uint32_t *looks) {
    bool takes = false;
    uint32_t last = 0;
    if (!more)
        return true;
    if (++*looks > MOST_STATES_LOOKED_AT)
        return false;
    for (uint32_t symbol = '-'; symbol <= 'z'; symbol++) {
        uint32_t next = tks_dfa_next(dfa, state, symbol);
        uint32_t later = in_fraction && symbol == '0' && more == 1 ? 1 : more - 1;
        takes |= next && symbol >= '1' && symbol <= '9';
        if (next && next != state && next != last &&
            !takes_more_digits(dfa, next, in_fraction || symbol == '.', later, looks))
            return false;
        last = next ? next : last;
    }
    return takes;
}

/* Whether the text, however it goes on, can become longer than every earlier one, and so new. */
static bool can_outgrow(const tks_mask_walk *walk, const tks_cursor *c) {
    const tks_lexeme_record *lexeme = tks_lexeme_of(walk->machine, c);
    const tks_dfa *dfa = walk->machine->dfas[lexeme->automaton];
    const tks_text_prefix *prefix = tks_prefix_at(walk->machine, c->prefix);
    uint32_t longest = tks_longest_text(walk->machine, prefix->earlier);
    uint32_t more = 1 + (longest > prefix->length ? longest - prefix->length : 0);
    uint32_t looks = 0;
    bool can = tks_is_string(lexeme)
                   ? (dfa->flags & TKS_DFA_ENDLESS) &&
                         (uint64_t)longest + dfa->state_count <= lexeme->max_length
                   : takes_more_digits(dfa, c->state, tks_point_of(walk->machine, c->prefix), more,
                                       &looks);
    tks_charge(walk->machine, 16 * (int64_t)looks);
    if (!can || !walk->costs)
        return can;
    uint64_t cost = (uint64_t)TKS_LONGEST_SPELLING * more + TKS_LONGEST_CODE_POINT +
                    TKS_COSTS(tks_lexeme_costs, walk->costs, c->record)->max_text;
    return c->low == c->high && tks_spells_every_ending(walk->costs) &&
           tks_states_of(walk->costs, c->record)->step_bytes != TKS_INFINITE_COST &&
           tks_budget_for_lexeme(walk->matcher, c) >= (int64_t)cost;
}

static bool is_in_doubt(const tks_mask_walk *walk, const tks_cursor *c) {
    return tks_may_repeat(walk->machine, c) && !can_outgrow(walk, c);
}

/* Takes back the node's tokens unless the cursor there fits. */
static bool check_repeat(tks_mask_walk *walk, const tks_trie *trie, uint32_t node,
                         const tks_cursor *c) {
    uint32_t first = trie->nodes[node].first_item;
    uint32_t end = trie->nodes[node + 1].first_item;
    if (!c || !is_in_doubt(walk, c))
        return false;
    if (first == end || (walk->costs && tks_budget_allows_cursor(walk->matcher, c)))
        return true;
    if (!tks_avoids_repeats(walk->reader, c)) {
        recheck_subtree(walk, trie, node);
        return false;
    }
    if (walk->costs)
        recheck_items(walk, trie, first, end);
    return true;
}

void tks_refuse_repeats(tks_mask_walk *walk, const tks_trie *trie, uint32_t start,
                        const tks_cursor *cursor) {
    if (tks_may_exhaust(walk->machine, cursor->prefix))
        tks_follow_texts(walk, trie, start, cursor, tks_hint_seen_texts, check_exhausted);
    if (is_in_doubt(walk, cursor))
        tks_follow_texts(walk, trie, start, cursor, tks_hint_earlier, check_repeat);
}
