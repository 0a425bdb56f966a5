/* The tokens that a walk has allowed and left undecided, by rank. Most walks find few, so the words
 * that have been written are noted, and only those are read and cleared. */
#ifndef TKS_MATCH_LAZY_DFA_RANK_SETS_H
#define TKS_MATCH_LAZY_DFA_RANK_SETS_H

#include "base/scope.h"
#include "vocab/index/word_index.h"

typedef TKS_VEC(tks_range) tks_rank_ranges;

/* Ends a list of rising ranges. */
#define TKS_PAST_ALL_RANKS ((tks_range){TKS_NO_RANK, UINT32_MAX})

typedef enum tks_rank_set { TKS_ALLOWED, TKS_UNDECIDED } tks_rank_set;

typedef struct tks_rank_sets {
    uint64_t *of[2];   /* by tks_rank_set; the first is a block, for tks_free() */
    uint64_t *written; /* a bit for each word of those */
    uint32_t words;
} tks_rank_sets;

tks_rank_sets tks_rank_sets_new(tks_scope *scope, const tks_word_index *index);
void tks_rank_sets_clear(tks_rank_sets *sets);

static inline void tks_add_rank_bits(tks_rank_sets *sets, tks_rank_set set, uint32_t word,
                                     uint64_t bits) {
    sets->of[set][word] |= bits;
    sets->written[word / 64] |= (uint64_t)1 << word % 64;
}

static inline void tks_add_rank(tks_rank_sets *sets, tks_rank_set set, uint32_t rank) {
    tks_add_rank_bits(sets, set, rank / 64, (uint64_t)1 << rank % 64);
}

void tks_add_ranks(tks_rank_sets *sets, tks_rank_set set, tks_range range);

/* Adds what both of the model's sets have in the range. */
void tks_copy_ranks(tks_rank_sets *sets, const tks_rank_sets *model, tks_range range);

/* Keeps as allowed only what lies in the `wanted` list, and returns how many that is. Appends the
 * ranges of the other wanted ranks that are undecided. */
uint32_t tks_restrict_ranks(tks_scope *scope, tks_rank_sets *sets, const tks_range *wanted,
                            tks_rank_ranges *undecided);

/* Lists the allowed ranks, each replaced by its item of `tokens`. */
void tks_list_allowed(const tks_rank_sets *sets, const uint32_t *tokens, uint32_t *list);

#endif
