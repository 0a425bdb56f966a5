/* The set of texts that an array or object has had: a crit-bit tree in the heap.
 *
 * A text is filed under a lexeme whose language has it. Its key is a row of symbols: the lexeme's
 * record, the code points, and then TKS_NO_CODE_POINT. The keys with a given prefix form one
 * subtree. Adding a text copies one path and shares the rest, so older frames keep their sets. */
#ifndef TKS_MACHINE_SEEN_H
#define TKS_MACHINE_SEEN_H

#include "machine/machine.h"
#include "machine/reach.h"

/* A leaf. Its code points follow. */
typedef struct tks_seen_text {
    uint32_t header;
    /* The length of its shortest prefix whose every completion was seen once it was added, or
     * TKS_UNBOUNDED. */
    uint32_t exhausted_at;
    uint32_t length, lexeme;
} tks_seen_text;

typedef struct tks_seen_branch {
    uint32_t header;
    uint32_t children[2];
    uint32_t sample;       /* any leaf below */
    uint32_t exhausted_at; /* the least below */
    uint32_t position; /* where the children's keys first differ: 32 bits a symbol, high first */
} tks_seen_branch;

enum { TKS_BRANCH_LINKS = 3, TKS_BRANCH_WORDS = 6 };

TKS_PORTABLE bool tks_is_branch(const THREAD tks_machine *m, uint32_t node) {
    return tks_cell_links(m->heap.words[node]) != 0;
}

TKS_PORTABLE DEVICE tks_seen_branch *tks_branch_at(const THREAD tks_machine *m, uint32_t node) {
    return (DEVICE tks_seen_branch *)(m->heap.words + node);
}

TKS_PORTABLE DEVICE tks_seen_text *tks_text_at(const THREAD tks_machine *m, uint32_t leaf) {
    return (DEVICE tks_seen_text *)(m->heap.words + leaf);
}

/* A leaf whose code points are still to be written, or 0. */
TKS_PORTABLE uint32_t tks_leaf_new(THREAD tks_machine *m, uint32_t length, uint32_t lexeme) {
    uint32_t words = (uint32_t)sizeof(tks_seen_text) / 4 + length;
    if (words > TKS_CELL_MAX_WORDS) {
        m->too_long = true;
        return 0;
    }
    uint32_t leaf = tks_heap_cell(&m->heap, words, 0);
    if (leaf) {
        tks_text_at(m, leaf)->exhausted_at = TKS_UNBOUNDED;
        tks_text_at(m, leaf)->length = length;
        tks_text_at(m, leaf)->lexeme = lexeme;
    }
    return leaf;
}

/* A leaf of the subtree. For a whole set, it is the latest text. */
TKS_PORTABLE uint32_t tks_sample_of(const THREAD tks_machine *m, uint32_t node) {
    return tks_is_branch(m, node) ? tks_branch_at(m, node)->sample : node;
}

/* Whether a mask walk has left out the set's latest text. It is then one leaf, of lexeme 0. */
TKS_PORTABLE bool tks_set_is_unknown(const THREAD tks_machine *m, uint32_t set) {
    return set && !tks_text_at(m, tks_sample_of(m, set))->lexeme;
}

TKS_PORTABLE uint32_t tks_exhausted_at(const THREAD tks_machine *m, uint32_t node) {
    return tks_is_branch(m, node) ? tks_branch_at(m, node)->exhausted_at
                                  : tks_text_at(m, node)->exhausted_at;
}

TKS_PORTABLE uint32_t tks_key_symbol(const THREAD tks_machine *m, uint32_t leaf, uint32_t index) {
    const DEVICE tks_seen_text *text = tks_text_at(m, leaf);
    if (index > text->length)
        return TKS_NO_CODE_POINT;
    return index ? TKS_AFTER(uint32_t, text)[index - 1] : text->lexeme;
}

TKS_PORTABLE uint32_t tks_side_of(uint32_t symbol, uint32_t position) {
    return symbol >> (31 - position % 32) & 1;
}

TKS_PORTABLE uint32_t tks_side_of_leaf(const THREAD tks_machine *m, uint32_t leaf,
                                       uint32_t position) {
    return tks_side_of(tks_key_symbol(m, leaf, position / 32), position);
}

/* Among keys that agree before `index`, the subtree of those with `symbol` there, or 0. */
TKS_PORTABLE uint32_t tks_seen_narrow(const THREAD tks_machine *m, uint32_t node, uint32_t index,
                                      uint32_t symbol) {
    if (!node)
        return 0;
    while (tks_is_branch(m, node) && tks_branch_at(m, node)->position / 32 == index) {
        const DEVICE tks_seen_branch *branch = tks_branch_at(m, node);
        tks_charge(m, 1);
        node = branch->children[tks_side_of(symbol, branch->position)];
    }
    return tks_key_symbol(m, tks_sample_of(m, node), index) == symbol ? node : 0;
}

/* The first position at which a leaf's key differs from all those in a set, or TKS_UNBOUNDED. */
TKS_PORTABLE uint32_t tks_first_difference(const THREAD tks_machine *m, uint32_t set,
                                           uint32_t leaf) {
    while (tks_is_branch(m, set)) {
        const DEVICE tks_seen_branch *branch = tks_branch_at(m, set);
        tks_charge(m, 4);
        set = branch->children[tks_side_of_leaf(m, leaf, branch->position)];
    }
    for (uint32_t index = 0;
         index <= tks_text_at(m, leaf)->length || index <= tks_text_at(m, set)->length; index++) {
        uint32_t bits = tks_key_symbol(m, set, index) ^ tks_key_symbol(m, leaf, index);
        if (!bits)
            continue;
        uint32_t position = 32 * index + 31;
        while (bits >>= 1)
            position--;
        return position;
    }
    return TKS_UNBOUNDED;
}

/* The set with one more leaf, or 0 if the heap is full. */
TKS_PORTABLE uint32_t tks_seen_add(THREAD tks_machine *m, uint32_t set, uint32_t leaf) {
    if (!set)
        return leaf;
    uint32_t position = tks_first_difference(m, set, leaf);
    if (position == TKS_UNBOUNDED)
        return set;
    /* Links lead to older cells, so all the copies are made first and the last becomes the root. */
    uint32_t root = tks_heap_cell(&m->heap, TKS_BRANCH_WORDS, TKS_BRANCH_LINKS);
    uint32_t lowest = root;
    for (uint32_t node = set;
         root && tks_is_branch(m, node) && tks_branch_at(m, node)->position < position;) {
        const DEVICE tks_seen_branch *branch = tks_branch_at(m, node);
        node = branch->children[tks_side_of_leaf(m, leaf, branch->position)];
        root = tks_heap_cell(&m->heap, TKS_BRANCH_WORDS, TKS_BRANCH_LINKS);
    }
    uint32_t exhausted_at = tks_exhausted_at(m, leaf);
    for (uint32_t cell = root, node = set; root && cell >= lowest; cell -= TKS_BRANCH_WORDS) {
        DEVICE tks_seen_branch *made = tks_branch_at(m, cell);
        made->exhausted_at = tks_min(tks_exhausted_at(m, node), exhausted_at);
        made->sample = leaf;
        made->position = cell == lowest ? position : tks_branch_at(m, node)->position;
        uint32_t side = tks_side_of_leaf(m, leaf, made->position);
        if (cell == lowest) {
            made->children[side] = leaf;
            made->children[1 - side] = node;
            break;
        }
        made->children[side] = cell - TKS_BRANCH_WORDS;
        made->children[1 - side] = tks_branch_at(m, node)->children[1 - side];
        node = tks_branch_at(m, node)->children[side];
    }
    return root;
}

/* Whether two sets are known to be equal. Equal sets have the same shape, so this compares the
 * cells that they do not share. It gives up on sets that were built too far apart. */
TKS_PORTABLE bool tks_seen_agree(const THREAD tks_machine *m, uint32_t a, uint32_t b) {
    enum { MOST_WAITING = 32 };
    uint32_t waiting[MOST_WAITING];
    for (uint32_t count = 0;;) {
        if (a != b && (!a || !b || m->heap.words[a] != m->heap.words[b]))
            return false;
        if (a != b && tks_is_branch(m, a)) {
            const DEVICE tks_seen_branch *left = tks_branch_at(m, a);
            const DEVICE tks_seen_branch *right = tks_branch_at(m, b);
            if (left->position != right->position || count == MOST_WAITING)
                return false;
            uint32_t side = left->children[0] == right->children[0];
            if (!side && left->children[1] != right->children[1]) {
                waiting[count++] = left->children[1];
                waiting[count++] = right->children[1];
            }
            a = left->children[side];
            b = right->children[side];
            continue;
        }
        for (uint32_t i = 0; a != b && i <= tks_text_at(m, a)->length; i++)
            if (tks_key_symbol(m, a, i) != tks_key_symbol(m, b, i))
                return false;
        if (!count)
            return true;
        b = waiting[--count];
        a = waiting[--count];
    }
}

#endif
