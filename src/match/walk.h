/* Walking cursors over a trie of tokens, to allow those that they take. A lexeme that stands above
 * many tokens takes a cached slice instead, so that only what comes after the lexeme is walked. */
#ifndef TKS_MATCH_WALK_H
#define TKS_MATCH_WALK_H

#include "machine/cost/inside.h"
#include "match/budget/budget.h"
#include "match/mask_builder.h"

/* Tokens that were read in full and refused, each as its id plus 1. Without this, every cursor
 * would have all the cursors read the same doubtful tokens again. */
enum { TKS_REJECTED_SLOTS = 4096 };
typedef struct tks_rejected_tokens {
    bool cleared;
    uint32_t tokens[TKS_REJECTED_SLOTS];
} tks_rejected_tokens;

/* One mask in the making. */
typedef struct tks_mask_walk {
    tks_matcher *matcher;
    tks_reader *reader;
    tks_machine *machine;
    const tks_vocab *vocab;
    const struct tks_costs *costs; /* NULL while a token budget can refuse nothing */
    tks_mask_builder mask;
    uint32_t spaces_done; /* the whitespace tokens up to this length are in the mask */
    tks_rejected_tokens *rejected;
} tks_mask_walk;

/* Where a token budget enters the walk: whether a token may lead to the cursor. */
static inline bool tks_walk_affords(const tks_mask_walk *walk, const tks_cursor *cursor) {
    return !walk->costs || tks_budget_allows_cursor(walk->matcher, cursor);
}

/* The same for a slice's inside tokens, which have no cursors. If not all, budget/slice_filter.c
 * finds which. */
static inline bool tks_affords_all_inside(const tks_mask_walk *walk, const tks_cursor *cursor) {
    return !walk->costs || tks_all_inside_fit(walk->machine, cursor, TKS_LONGEST_CODE_POINT,
                                              tks_budget_for_lexeme(walk->matcher, cursor));
}

/* A trie to walk, and which of its items count. */
typedef struct tks_trie_view {
    const tks_trie *trie;
    tks_item_filter filter;
    bool is_tails; /* of a slice */
    /* For the tails of a compared lexeme. A token that gets to another item is read in full. */
    bool omits_compared_text;
} tks_trie_view;

/* Allows the tokens below `start` that `first` takes, and if it has `arrived`, those at it. */
void tks_walk_cursor(tks_mask_walk *walk, const tks_trie_view *view, uint32_t start,
                     const tks_cursor *first, bool arrived);

/* In a grammar with rules: allows the tokens below `start` that the cursors take, in any terminals.
 * It uses no cache, so it is for few tokens. */
void tks_walk_cursor_set(tks_mask_walk *walk, const tks_trie_view *view, uint32_t start,
                         const tks_cursor *cursors, uint32_t count);

/* Whether the node has a token that is not in the mask yet. If not, a budget need not judge it. */
bool tks_lacks_items(tks_mask_walk *walk, const tks_trie *trie, uint32_t node);

/* Allows the items from `first` up to `end` that fit when read in full. If `leads` is not NULL, it
 * reads only the tokens with such a first byte. */
void tks_read_items(tks_mask_walk *walk, const tks_trie *trie, uint32_t first, uint32_t end,
                    const uint32_t *leads);

/* The slow, sure way: reads the whole token from the matcher's position. */
bool tks_token_fits(tks_mask_walk *walk, uint32_t token);

/* In use_slice.c: deals at once with all the tokens below `node` that go on with the cursor's
 * lexeme, unless it returns false. */
bool tks_use_slice(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                   const tks_cursor *cursor);

/* In lazy_dfa/fill.c: allows the tokens that start in the cursors' plain lexemes, or in those that
 * follow their ends. */
void tks_fill_from_lazy_dfa(tks_mask_walk *walk, const tks_cursor *cursors, uint32_t count);

/* In budget/slice_filter.c: allows those that fit a budget of the tokens `inside`, which stay in
 * the cursor's lexeme below `node`. Unless all of them fit, the trie is that of whole tokens.
 * Overwrites `inside`, which is TKS_SCRATCH_INSIDE. */
void tks_allow_inside_that_fit(tks_mask_walk *walk, const tks_trie_view *view, uint32_t node,
                               const tks_cursor *cursor, int64_t budget, uint32_t *inside);

#endif
