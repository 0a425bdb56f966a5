/* The tokens that pass from one part of a split string to the next: see TKS_LEXEME_PART. */
#include "machine/reach.h"
#include "match/slice/slice.h"
#include "match/slice/slicer.h"

enum {
    NODE_WORK = 8,
    FEW_STATES = 64,   /* for which the needed bytes are quick to find */
    MANY_CHILDREN = 48 /* a crossing with as many is always walked, which takes one cached slice */
};

/* The automaton at a trie node. */
typedef struct place {
    uint32_t node, state, pending, length;
    uint32_t crossing; /* the nearest one at or above it whose room is not known yet, from 1 */
} place;

typedef struct search {
    tks_scope *scope;
    const tks_dfa *dfa;
    const tks_trie *trie;
    const uint32_t *bytes_below, *needed; /* or NULL */
    const tks_slice_key *key;
    TKS_VEC(place) places;
    TKS_VEC(tks_crossing) found;
    tks_words above; /* for each that is found, the one before it on its path, from 1 */
} search;

static bool may_cross(const search *s, const place *at) {
    const tks_trie_node *node = &s->trie->nodes[at->node];
    if (at->pending || !tks_dfa_accepts(s->dfa, at->state))
        return false;
    for (uint32_t child = node[0].first_child; child < node[1].first_child; child++)
        if (tks_bit_test(s->key->follow, s->trie->labels[child]))
            return true;
    return false;
}

/* Notes that a token below the crossing, and so below those above it, needs this much room. */
static void need_room(search *s, uint32_t crossing, uint32_t room) {
    for (; crossing && s->found.items[crossing - 1].room < room;
         crossing = s->above.items[crossing - 1])
        s->found.items[crossing - 1].room = room;
}

/* By state, the rough set of the bytes that every way to the part's end has: a greatest fixed
 * point. States are numbered from the start, so going backward takes few rounds. */
static const uint32_t *find_needed_bytes(tks_scope *scope, const tks_dfa *dfa) {
    uint32_t *needed = TKS_NEW(scope, uint32_t, dfa->state_count);
    for (uint32_t state = 0; state < dfa->state_count; state++)
        needed[state] = tks_dfa_accepts(dfa, state) ? 0 : UINT32_MAX;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t state = dfa->state_count; --state > 0;) {
            uint32_t before = needed[state];
            for (uint32_t at = 0; at < TKS_NO_CODE_POINT; at = tks_last_alike(dfa, at) + 1)
                needed[state] &= needed[tks_dfa_next(dfa, state, at)] |
                                 (at < 0x80 ? tks_rough_bit((uint8_t)at) : 0);
            changed |= needed[state] != before;
        }
    }
    return needed;
}

/* Whether the tokens below the node lack a byte that it takes to reach the part's end. */
static bool cannot_end(const search *s, const place *at) {
    bool in_escape = at->pending >= TKS_PENDING_BACKSLASH;
    return s->needed && !in_escape && (s->needed[at->state] & ~s->bytes_below[at->node]);
}

/* `at` is the place of the node's parent. */
static void visit(search *s, place at, uint32_t node) {
    uint32_t read = tks_read(at.pending, s->trie->labels[node], true);
    at.node = node;
    at.pending = tks_is_pending(read) ? read : 0;
    at.length += !at.pending;
    if (!at.pending)
        at.state = tks_is_code_point(read) ? tks_dfa_next(s->dfa, at.state, read) : 0;
    if (!at.state)
        need_room(s, at.crossing, TKS_UNBOUNDED);
    if (!at.state || (!at.crossing && cannot_end(s, &at)))
        return;
    const tks_trie_node *own = &s->trie->nodes[node];
    if (may_cross(s, &at)) {
        TKS_PUSH(s->scope, s->found, (tks_crossing){node, at.length, 0});
        TKS_PUSH(s->scope, s->above, at.crossing);
        at.crossing = s->found.count;
        if (own[1].first_child - own[0].first_child >= MANY_CHILDREN) {
            need_room(s, at.crossing, TKS_UNBOUNDED);
            at.crossing = 0;
        }
    }
    /* An unfinished code point may yet turn out to belong to the next part alone. */
    if (own[0].first_item < own[1].first_item)
        need_room(s, at.crossing,
                  at.pending ? TKS_UNBOUNDED : at.length + tks_dfa_shortest(s->dfa, at.state));
    if (own[0].first_child < own[1].first_child)
        TKS_PUSH(s->scope, s->places, at);
}

/* A counting sort, as there may be a crossing for most nodes. Large rooms count as unbounded. */
static void sort_by_room(const search *s, tks_crossing *sorted) {
    enum { ROOMS = 1024 };
    uint32_t starts[ROOMS + 2] = {0};
    for (uint32_t i = 0; i < s->found.count; i++) {
        tks_crossing *at = &s->found.items[i];
        at->room = at->room < ROOMS ? at->room : TKS_UNBOUNDED;
        starts[1 + ROOMS - tks_min64(at->room, ROOMS)]++;
    }
    for (uint32_t rank = 1; rank <= ROOMS; rank++)
        starts[rank] += starts[rank - 1];
    for (uint32_t i = 0; i < s->found.count; i++)
        sorted[starts[ROOMS - tks_min64(s->found.items[i].room, ROOMS)]++] = s->found.items[i];
}

tks_words tks_slice_crossings(tks_slicer *slicer, const tks_trie *trie) {
    const tks_slice_key *key = &slicer->key;
    search s = {.scope = slicer->scope, .dfa = slicer->dfa, .trie = trie, .key = key};
    if (trie == slicer->vocab->index->whole && s.dfa->state_count <= FEW_STATES) {
        s.bytes_below = slicer->vocab->index->bytes_below;
        s.needed = find_needed_bytes(s.scope, s.dfa);
    }
    TKS_PUSH(s.scope, s.places, (place){key->node, key->state, key->pending, 0, 0});
    while (s.places.count) {
        place at = s.places.items[--s.places.count];
        const tks_trie_node *node = &trie->nodes[at.node];
        slicer->work += NODE_WORK * (uint64_t)(node[1].first_child - node[0].first_child);
        for (uint32_t child = node[0].first_child; child < node[1].first_child; child++)
            visit(&s, at, child);
    }
    uint32_t *sorted = tks_reserve(s.scope, s.found.count, sizeof(tks_crossing));
    sort_by_room(&s, (tks_crossing *)sorted);
    return (tks_words){sorted, s.found.count * TKS_CROSSING_WORDS, 0};
}
