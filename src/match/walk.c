#include "match/walk.h"

#include "match/matcher.h"
#include "match/unique/search.h"

enum {
    HINT_CHILDREN = 3,
    SLICE_CHILDREN = 8, /* under a node with fewer, stepping is as quick as a slice */
    SEEK_CHILDREN = 32  /* among as many, a few bytes are found faster than all are tested */
};

bool tks_token_fits(tks_mask_walk *walk, uint32_t token) {
    tks_rejected_tokens *rejected = walk->rejected;
    uint32_t *slot = &rejected->tokens[token % TKS_REJECTED_SLOTS];
    uint32_t cursors = tks_matcher_now(walk->matcher).count;
    bool known = rejected->cleared && *slot == token + 1;
    if (!tks_reader_spend(walk->reader, known ? 1 : cursors) || known)
        return false;
    uint32_t heap_used = walk->machine->heap.used;
    tks_position after = tks_matcher_read_token(walk->matcher, token);
    walk->machine->count = after.first;
    walk->machine->heap.used = heap_used;
    bool fits = tks_position_is_live(after);
    if (!fits && cursors > 1) {
        if (!rejected->cleared)
            *rejected = (tks_rejected_tokens){.cleared = true};
        *slot = token + 1;
    }
    return fits;
}

static inline void allow_items(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node) {
    const tks_trie_item *item = view->trie->items + view->trie->nodes[node].first_item;
    const tks_trie_item *end = view->trie->items + view->trie->nodes[node + 1].first_item;
    if (item == end)
        return;
    uint32_t *mask = tks_mask_bits(&walk->mask);
    tks_window skipped = view->filter.skipped;
    for (bool plain = !view->filter.has_doubts; plain && item < end; item++)
        mask[item->token / 32] |= (uint32_t)tks_is_within(skipped, *item) << item->token % 32;
    for (; item < end; item++)
        if (tks_is_within(skipped, *item) &&
            (!tks_is_doubtful(&view->filter, *item) ||
             (!tks_bit_test(mask, item->token) && tks_token_fits(walk, item->token))))
            tks_bit_set(mask, item->token);
}

bool tks_lacks_items(tks_mask_walk *walk, const tks_trie *trie, uint32_t node) {
    for (uint32_t i = trie->nodes[node].first_item; i < trie->nodes[node + 1].first_item; i++)
        if (!tks_bit_test(tks_mask_bits(&walk->mask), trie->items[i].token))
            return true;
    return false;
}

/* Whether a step or a budget's test has lacked a text since this was last asked. */
static inline bool has_just_lacked_text(tks_machine *m) {
    if (!TKS_UNLIKELY(m->lacked_text))
        return false;
    m->lacked_text = false;
    return true;
}

/* Allows the tokens of a node that the cursors have reached. Both walks come through here. */
static inline void arrive(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                          const tks_cursor *cursors, uint32_t count) {
    bool affordable = !walk->costs;
    if (!affordable && !tks_lacks_items(walk, view->trie, node))
        return;
    while (count && !affordable)
        affordable = tks_walk_affords(walk, &cursors[--count]);
    const tks_trie_node *at = view->trie->nodes + node;
    if (walk->costs && has_just_lacked_text(walk->machine))
        tks_read_items(walk, view->trie, at[0].first_item, at[1].first_item, NULL);
    else if (affordable)
        allow_items(walk, view, node);
}

void tks_read_items(tks_mask_walk *walk, const tks_trie *trie, uint32_t first, uint32_t end,
                    const uint32_t *leads) {
    uint32_t *mask = tks_mask_bits(&walk->mask);
    for (const tks_trie_item *item = trie->items + first; item < trie->items + end; item++)
        if ((!leads || tks_bit_test(leads, item->lead)) && !tks_bit_test(mask, item->token) &&
            tks_token_fits(walk, item->token))
            tks_bit_set(mask, item->token);
}

TKS_NOINLINE static void read_subtree(tks_mask_walk *walk, const tks_trie *trie, uint32_t node) {
    for (uint32_t first = node, end = node + 1; first < end;
         first = trie->nodes[first].first_child, end = trie->nodes[end].first_child)
        tks_read_items(walk, trie, trie->nodes[first].first_item, trie->nodes[end].first_item,
                       NULL);
}

static inline uint32_t count_children(const tks_trie *trie, uint32_t node) {
    return trie->nodes[node + 1].first_child - trie->nodes[node].first_child;
}

/* Puts the cursors from `first` up at the node, unless making them has lacked a text. */
static inline void note_entries(tks_mask_walk *walk, const tks_trie *trie, uint32_t first,
                                uint32_t node, bool arrived) {
    if (has_just_lacked_text(walk->machine)) {
        walk->machine->count = first;
        read_subtree(walk, trie, node);
    }
    for (uint32_t i = first; i < walk->machine->count; i++)
        walk->reader->entries[i] =
            (tks_walk_entry){node, walk->machine->heap.used & INT32_MAX, arrived};
}

/* Not inlined, so that the loops around it stay small and there is one copy of the machine. */
TKS_NOINLINE TKS_FLATTEN static void step_to(tks_mask_walk *walk, const tks_trie *trie,
                                             const tks_cursor *cursor, uint8_t byte,
                                             uint32_t child) {
    uint32_t first = walk->machine->count;
    tks_step(walk->machine, cursor, byte);
    note_entries(walk, trie, first, child, true);
}

/* Pushes what the cursor becomes at each child of the node. */
static void step_children(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                          const tks_cursor *cursor) {
    const uint8_t *labels = view->trie->labels;
    uint32_t child = view->trie->nodes[node].first_child;
    uint32_t end = view->trie->nodes[node + 1].first_child;
    uint32_t hint[TKS_BYTE_SET_WORDS] = {0};
    bool hinted = end - child >= HINT_CHILDREN && cursor->mode != TKS_MODE_LEXEME;
    if (hinted)
        tks_hint(walk->machine, cursor, hint);
    if (!hinted || end - child < SEEK_CHILDREN) {
        for (; child < end; child++)
            if (!hinted || tks_bit_test(hint, labels[child]))
                step_to(walk, view->trie, cursor, labels[child], child);
        return;
    }
    for (uint32_t word = 0; word < TKS_BYTE_SET_WORDS; word++) {
        for (uint32_t bits = hint[word]; bits; bits &= bits - 1) {
            uint8_t byte = (uint8_t)(word * 32 + tks_ctz32(bits));
            const uint8_t *found = memchr(labels + child, byte, end - child);
            if (found)
                step_to(walk, view->trie, cursor, byte, (uint32_t)(found - labels));
        }
    }
}

/* Tries a slice for the tokens below `node`, and says whether the cursor, which may change, still
 * has some to step to. */
static inline bool is_left_to_step(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                                   tks_cursor *cursor) {
    if (cursor->mode != TKS_MODE_LEXEME || count_children(view->trie, node) < SLICE_CHILDREN ||
        !tks_use_slice(walk, view, node, cursor))
        return tks_takes_bytes(cursor);
    /* A slice leaves out the tokens that a number stops before. At the top, the caller has a
     * quicker way to them. */
    tks_cursor number = *cursor;
    return (view->is_tails || node) && tks_stop_inside(walk->machine, &number, cursor) &&
           tks_avoids_repeats(walk->reader, cursor);
}

/* Begins the key at this node, where it can take a slice, and not at each child. */
static void begin_bare_key(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                           const tks_cursor *cursor) {
    uint32_t first = walk->machine->count;
    tks_finish_mark(walk->machine, cursor->frame, cursor->record);
    tks_drop_repeats(walk->machine, NULL, first);
    note_entries(walk, view->trie, first, node, false);
    for (const char *space = " \t\n\r"; *space && cursor->spaces < cursor->spacing; space++) {
        uint32_t child = tks_trie_child(view->trie, node, (uint8_t)*space);
        if (child)
            step_to(walk, view->trie, cursor, (uint8_t)*space, child);
    }
}

/* Inside one terminal, cursors seldom fork, so each goes its own way. */
void tks_walk_cursor(tks_mask_walk *walk, const tks_trie_view *view, uint32_t start,
                     const tks_cursor *first, bool arrived) {
    tks_machine *m = walk->machine;
    uint32_t base = m->count;
    tks_emit(m, first);
    note_entries(walk, view->trie, base, start, arrived);
    while (m->count > base && tks_reader_spend(walk->reader, 1)) {
        tks_cursor cursor = m->cursors[--m->count];
        tks_walk_entry entry = walk->reader->entries[m->count];
        m->heap.used = entry.heap_used; /* later cells belonged to finished branches */
        if (view->omits_compared_text && tks_may_repeat(m, &cursor)) {
            read_subtree(walk, view->trie, entry.node);
            continue;
        }
        if (entry.arrived)
            arrive(walk, view, entry.node, &cursor, 1);
        if (!count_children(view->trie, entry.node))
            continue;
        if (walk->reader->parsing && entry.arrived && tks_ends_terminal(m, &cursor)) {
            tks_cursor ended = tks_cursor_at(TKS_MODE_END, 0, cursor.frame, 0);
            tks_walk_cursor_set(walk, view, entry.node, &ended, 1);
        }
        if (tks_is_before_bare_key(m, &cursor))
            begin_bare_key(walk, view, entry.node, &cursor);
        else if (is_left_to_step(walk, view, entry.node, &cursor))
            step_children(walk, view, entry.node, &cursor);
    }
    m->count = base;
}

/* Replaces the cursors from `first` up with what they become at the node's children. */
static void step_set(tks_mask_walk *walk, const tks_trie *trie, uint32_t node, uint32_t first) {
    tks_machine *m = walk->machine;
    tks_reader_unshare(walk->reader);
    tks_predict(m, first, TKS_START_ANY, TKS_NO_BYTE);
    uint32_t end = m->count;
    for (uint32_t child = trie->nodes[node].first_child;
         child < trie->nodes[node + 1].first_child && tks_reader_spend(walk->reader, end - first);
         child++) {
        uint32_t own = m->count;
        for (uint32_t i = first; i < end; i++)
            tks_step(m, &m->cursors[i], trie->labels[child]);
        if (m->count - own > 1)
            tks_reader_merge(walk->reader, own);
        note_entries(walk, trie, own, child, true);
    }
    for (uint32_t i = end; i < m->count; i++)
        walk->reader->entries[first + i - end] = walk->reader->entries[i];
    tks_remove_cursors(m, first, end);
}

/* Terminals can end anywhere in a token, so the ways to read it multiply unless the cursors at a
 * node move as one set, as they do when a token is accepted. */
void tks_walk_cursor_set(tks_mask_walk *walk, const tks_trie_view *view, uint32_t start,
                         const tks_cursor *cursors, uint32_t count) {
    tks_machine *m = walk->machine;
    uint32_t base = tks_reader_load(walk->reader, cursors, (tks_position){.count = count}).first;
    const struct tks_costs *costs = walk->costs;
    walk->costs = walk->matcher->costs; /* enough for one terminal may not be for the next */
    step_set(walk, view->trie, start, base);
    while (m->count > base && !tks_reader_failed(walk->reader)) {
        uint32_t node = walk->reader->entries[m->count - 1].node;
        uint32_t first = m->count;
        while (first > base && walk->reader->entries[first - 1].node == node)
            first--;
        arrive(walk, view, node, m->cursors + first, m->count - first);
        if (count_children(view->trie, node))
            step_set(walk, view->trie, node, first);
        else
            m->count = first;
    }
    walk->costs = costs;
    m->count = base;
}
