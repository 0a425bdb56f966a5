#include "match/lazy_dfa/mask.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "machine/cost/chars.h"

enum {
    MANY_WORDS = 24,  /* in a group or a subtree, these are worth a summary */
    LONG_WALK = 1024, /* in work */
    RECENT_SUMMARIES = 64,
    WORK_PER_GROUP = 4,
    WORK_PER_TRIE_KEY = 16
};

/* Thousands of groups need the same few summaries. */
typedef struct recent_summary {
    uint64_t key;
    tks_word_summary summary;
} recent_summary;

typedef struct walker {
    tks_lazy *lazy;
    const tks_word_index *index;
    const tks_classes *classes;
    tks_mask_key key;
    tks_rank_sets found;
    tks_lazy_state previous; /* that of the latest long walk, if its result may be copied */
    uint32_t most_cost;
    const tks_range *wanted; /* the first range of ranks that counts and is not yet passed */
    uint64_t work;
    recent_summary recent[RECENT_SUMMARIES];
} walker;

/* `first` never falls from one call to the next. */
static inline bool wants(walker *w, uint32_t first, uint32_t end) {
    while (w->wanted->end <= first)
        w->wanted++;
    return w->wanted->first < end;
}

/* For a token that leads to a live state. */
static inline void add_token(walker *w, uint32_t rank, tks_lazy_state state, uint32_t cost) {
    if (cost <= w->key.limit) {
        tks_add_rank(&w->found, TKS_ALLOWED, rank);
        w->most_cost = tks_max(w->most_cost, cost);
    } else if (state & TKS_STATE_UNKNOWN) {
        tks_add_rank(&w->found, TKS_UNDECIDED, rank);
    }
}

/* ---- Words ---- */

static void add_words_below(walker *w, tks_rank_set set, uint32_t node) {
    const tks_word_node *nodes = w->index->nodes;
    for (uint32_t i = node; i < nodes[node].skip; i++)
        if (nodes[i].rank != TKS_NO_RANK)
            tks_add_rank(&w->found, set, nodes[i].rank);
    w->work += (nodes[node].skip - node) / 2;
}

/* Walks the group's words of these lengths. Only a last mask lists the undecided ones; for another,
 * this says whether there are any. */
static bool walk_words(walker *w, const tks_word_group *group, tks_lazy_state start,
                       tks_word_lengths lengths) {
    tks_lazy *lazy = w->lazy;
    const tks_word_node *nodes = w->index->nodes;
    tks_lazy_state path[TKS_WORD_LENGTHS + 1];
    uint32_t rest = w->classes->alphabets[group->kind].rest;
    bool unlisted = false;
    path[0] = start;
    for (uint32_t i = group[0].first_node, end = group[1].first_node; i < end; w->work++) {
        tks_word_node node = nodes[i];
        if (!((lengths & UINT32_MAX >> (31 - node.longest)) >> (node.length - 1))) {
            i = node.skip;
            continue;
        }
        tks_lazy_state state = path[node.length] =
            tks_lazy_next(lazy, path[node.length - 1], tks_class_of(w->classes, node.code_point));
        if (!(state & TKS_STATE_LIVE)) {
            if ((state & TKS_STATE_UNKNOWN) && w->key.last)
                add_words_below(w, TKS_UNDECIDED, i);
            unlisted |= state & TKS_STATE_UNKNOWN;
            i = node.skip;
        } else if (node.skip - i >= MANY_WORDS &&
                   tks_allows_all_endings(lazy, state, rest, w->key.limit, &w->most_cost)) {
            add_words_below(w, TKS_ALLOWED, i);
            i = node.skip;
        } else {
            if (node.rank != TKS_NO_RANK)
                add_token(w, node.rank, state, tks_lazy_cost(lazy, state));
            i++;
        }
    }
    return unlisted && !w->key.last;
}

static void add_lengths(walker *w, tks_rank_set set, const tks_word_group *group,
                        tks_word_lengths lengths) {
    const uint32_t *bound = w->index->bounds + group->first_bound;
    if (!(group->lengths & ~lengths)) {
        tks_add_ranks(&w->found, set,
                      (tks_range){bound[0], w->index->bounds[group[1].first_bound - 1]});
        return;
    }
    for (tks_word_lengths left = group->lengths; left & lengths; left &= left - 1, bound++)
        if (left & -left & lengths)
            tks_add_ranks(&w->found, set, (tks_range){bound[0], bound[1]});
}

static tks_word_summary summary_for(walker *w, tks_lazy_state state, uint32_t kind, bool thorough) {
    uint64_t key = (uint64_t)state << 32 | kind << 1 | thorough;
    recent_summary *recent = &w->recent[tks_hash_mix(0, key) % RECENT_SUMMARIES];
    if (recent->key != key)
        *recent =
            (recent_summary){key, tks_summarize_words(w->lazy, state, w->classes->alphabets[kind],
                                                      w->key.limit, thorough)};
    return recent->summary;
}

TKS_NOINLINE static void add_group(walker *w, const tks_word_group *group, tks_lazy_state state) {
    uint32_t first = w->index->bounds[group[0].first_bound];
    uint32_t end = w->index->bounds[group[1].first_bound - 1];
    if (!wants(w, first, end))
        return;
    tks_word_summary summary = summary_for(w, state, group->kind, end - first >= MANY_WORDS);
    tks_word_lengths undecided = summary.none & summary.unknown;
    tks_word_lengths left =
        group->lengths & ~summary.all & (~summary.none | (w->key.last ? undecided : 0));
    w->work += WORK_PER_GROUP;
    if (group->lengths & summary.all) {
        add_lengths(w, TKS_ALLOWED, group, summary.all);
        w->most_cost = tks_max(w->most_cost, summary.most_cost);
    }
    if (left && walk_words(w, group, state, left))
        undecided |= left;
    if (!w->key.last && (undecided & group->lengths))
        add_lengths(w, TKS_UNDECIDED, group, undecided);
}

/* ---- Heads ---- */

/* Whether the vocabulary can finish the begun character as one that is in both span and range. */
static bool is_spellable(const walker *w, uint32_t pending, tks_span span, uint32_t range) {
    const uint32_t *firsts = w->classes->range_firsts + range;
    span.first = tks_max(span.first, firsts[0]);
    span.last = tks_min(span.last, firsts[1] - 1);
    return tks_spells_every_ending(w->lazy->costs) ||
           tks_first_spellable(w->lazy->costs, pending, span) <= span.last;
}

/* The flags of the states that a begun character may lead to, and the least cost from there. */
static tks_lazy_state step_pending(walker *w, tks_head_place at, uint32_t *cost) {
    const tks_classes *classes = w->classes;
    tks_span spans[2];
    tks_lazy_state flags = 0;
    uint64_t least = TKS_INFINITE_COST;
    tks_pending_spans(at.pending, spans);
    for (uint32_t range = tks_range_of(classes, spans[0].first);
         spans[0].first <= spans[0].last && classes->range_firsts[range] <= spans[0].last;
         range++, w->work++) {
        tks_lazy_state next = tks_lazy_next(w->lazy, at.state, classes->range_classes[range]);
        flags |= next & (TKS_STATE_LIVE | TKS_STATE_UNKNOWN);
        if ((next & TKS_STATE_LIVE) && !w->lazy->costs)
            return *cost = 0, flags;
        if ((next & TKS_STATE_LIVE) && is_spellable(w, at.pending, spans[0], range))
            least = tks_min64(least, tks_lazy_cost(w->lazy, next));
    }
    *cost = tks_saturate(least + (at.pending >> 24 & 15));
    return flags;
}

/* Whether each code point past ASCII leads where it does from `previous`; for 0, nowhere. */
static bool steps_alike_past_ascii(const walker *w, tks_lazy_state state, tks_lazy_state previous) {
    uint32_t index = w->classes->range_classes[0];
    while (index < w->classes->count &&
           tks_lazy_next(w->lazy, state, index) ==
               (previous ? tks_lazy_next(w->lazy, previous, index) : TKS_STATE_DEAD))
        index++;
    return index == w->classes->count;
}

/* Copies the latest long walk's result for the heads from `first`, a child of the root, as far as
 * it holds here too. Returns where that ends. */
static uint32_t copy_from_previous(walker *w, uint32_t first) {
    const tks_head_node *heads = w->index->heads;
    uint32_t end = heads[first].skip;
    if (heads[first].byte >= 0x80) {
        end = steps_alike_past_ascii(w, w->key.state, w->previous) ? w->index->head_count : first;
        w->previous = 0;
    } else {
        uint32_t index = w->classes->of_ascii[heads[first].byte];
        tks_lazy_state next = tks_lazy_next(w->lazy, w->key.state, index);
        if (!(next & TKS_STATE_LIVE) || next != tks_lazy_next(w->lazy, w->previous, index))
            return first;
    }
    if (end > first) {
        tks_copy_ranks(&w->found, &w->lazy->latest.found,
                       (tks_range){heads[first].rank, heads[end].rank});
        w->most_cost = tks_max(w->most_cost, w->lazy->latest.most_cost);
    }
    return end;
}

/* The step for a child of the root, or for a byte that is no ASCII character. It may instead settle
 * some nodes itself, and then moves *next past them and returns a dead state. */
TKS_NOINLINE static tks_lazy_state step_slowly(walker *w, uint32_t index, tks_head_place *at,
                                               uint32_t *cost, uint32_t *next) {
    const tks_head_node *head = &w->index->heads[index];
    uint32_t settled = index;
    if (head->byte >= 0x80 && !at->pending && steps_alike_past_ascii(w, at->state, 0))
        settled = at->end;
    else if (w->previous && head->depth == 1)
        settled = copy_from_previous(w, index);
    if (settled > index) {
        *next = settled;
        return TKS_STATE_DEAD;
    }
    uint32_t read =
        head->byte < 0x80 && !at->pending ? head->byte : tks_read(at->pending, head->byte, false);
    if (tks_is_pending(read)) {
        at->pending = read;
        return step_pending(w, *at, cost);
    }
    if (!tks_is_code_point(read))
        return TKS_STATE_DEAD;
    at->pending = 0;
    if (read != ' ' || head->depth > 1 || !w->key.drops_space)
        at->state = tks_lazy_next(w->lazy, at->state, tks_class_of(w->classes, read));
    if (at->state & TKS_STATE_LIVE)
        *cost = tks_lazy_cost(w->lazy, at->state);
    return at->state;
}

static void walk_heads(walker *w) {
    tks_lazy *lazy = w->lazy;
    const tks_head_node *heads = w->index->heads;
    const uint8_t *ascii_classes = w->classes->of_ascii;
    tks_head_place *path = lazy->path;
    uint32_t count = w->index->head_count;
    uint32_t visits = 0;
    bool restricted = w->key.earlier;
    bool has_costs = lazy->costs;
    path[0] = (tks_head_place){w->key.state, w->key.pending, count};
    for (uint32_t i = 0; i < heads[1].first_group && !w->key.pending; i++)
        add_group(w, &w->index->groups[i], w->key.state);
    for (uint32_t i = 1; i < count; visits++) {
        const tks_head_node *head = &heads[i];
        tks_head_place *at = &path[head->depth];
        uint32_t skip = head->skip;
        uint32_t cost = 0;
        tks_lazy_state state;
        if (restricted && !wants(w, head->rank, heads[skip].rank)) {
            i = w->wanted->first < heads[at[-1].end].rank ? skip : at[-1].end;
            continue;
        }
        if (head->byte < 0x80 && head->depth > 1 && !at[-1].pending) {
            state = tks_lazy_next(lazy, at[-1].state, ascii_classes[head->byte]);
            *at = (tks_head_place){state, 0, skip};
            cost = has_costs && (state & TKS_STATE_LIVE) ? tks_lazy_cost(lazy, state) : 0;
        } else {
            uint32_t own_cost = 0, next = skip; /* apart, so that the others stay in registers */
            *at = at[-1];
            state = step_slowly(w, i, at, &own_cost, &next);
            at->end = skip = next;
            cost = own_cost;
        }
        if (!(state & TKS_STATE_LIVE)) {
            if (state & TKS_STATE_UNKNOWN)
                tks_add_ranks(&w->found, TKS_UNDECIDED, (tks_range){head->rank, heads[skip].rank});
            i = skip;
            continue;
        }
        if (head->is_token && !has_costs)
            tks_add_rank(&w->found, TKS_ALLOWED, head->rank);
        else if (head->is_token)
            add_token(w, head->rank, state, cost);
        for (uint32_t group = head[0].first_group; group < head[1].first_group && !at->pending;)
            add_group(w, &w->index->groups[group++], state);
        i++;
    }
    w->work += visits;
}

/* ---- Keeping the result ---- */

static uint32_t add_trie(walker *w, tks_rank_ranges ranges) {
    tks_lazy *lazy = w->lazy;
    TKS_VEC(tks_trie_key) keys = {0};
    for (const tks_range *range = ranges.items; range < ranges.items + ranges.count; range++) {
        tks_lazy_spend(lazy, (uint64_t)WORK_PER_TRIE_KEY * (range->end - range->first));
        for (uint32_t rank = range->first; rank < range->end; rank++) {
            uint32_t token = w->index->tokens[rank];
            tks_bytes piece = tks_piece(lazy->grammar->vocab, token);
            uint32_t dropped = w->key.drops_space && piece.data[0] == ' ';
            TKS_PUSH(lazy->scope, keys,
                     (tks_trie_key){(const uint8_t *)piece.data + dropped,
                                    (uint32_t)piece.length - dropped,
                                    {token, 0, 0}});
        }
    }
    tks_check_memory(lazy->scope, tks_grow_array((void *)&lazy->tries, &lazy->trie_capacity,
                                                 lazy->trie_count + (size_t)1, sizeof(tks_trie *)));
    lazy->tries[lazy->trie_count] =
        tks_or_fail(lazy->scope, tks_trie_new(keys.items, keys.count, 0));
    lazy->trie_bytes += lazy->tries[lazy->trie_count]->bytes;
    return ++lazy->trie_count;
}

static uint32_t add_mask(walker *w, const tks_range *wanted) {
    tks_lazy *lazy = w->lazy;
    tks_rank_ranges undecided = {0};
    uint32_t allowed = tks_restrict_ranks(lazy->scope, &w->found, wanted, &undecided);
    tks_lazy_mask mask = {.dense = allowed > w->index->mask_words / 4,
                          .range_count = undecided.count,
                          .most_cost = w->most_cost,
                          .trie = w->key.last && undecided.count ? add_trie(w, undecided) : 0};
    mask.allowed_words = mask.dense ? w->index->mask_words : allowed;
    if (undecided.count)
        TKS_PUSH(lazy->scope, undecided, TKS_PAST_ALL_RANKS);
    size_t range_words = (size_t)undecided.count * TKS_WORDS_OF(tks_range);
    tks_lazy_spend(lazy, w->work + undecided.count);
    uint32_t offset =
        tks_lazy_add(lazy, &lazy->records, (const uint32_t *)&w->key, TKS_WORDS_OF(w->key),
                     TKS_WORDS_OF(mask) + (size_t)mask.allowed_words + range_words);
    uint32_t *words = lazy->records.words + offset + TKS_WORDS_OF(mask);
    *TKS_LAZY_RECORD(tks_lazy_mask, lazy, offset) = mask;
    if (mask.dense)
        tks_mask_of_ranks(w->index, w->found.of[TKS_ALLOWED], words);
    else
        tks_list_allowed(&w->found, w->index->tokens, words);
    if (range_words)
        memcpy(words + mask.allowed_words, undecided.items, range_words * sizeof *words);
    return offset;
}

TKS_NOINLINE static uint32_t make_mask(tks_lazy *lazy, const tks_mask_key *key) {
    const tks_range all[] = {{0, lazy->index->token_count}, TKS_PAST_ALL_RANKS};
    const tks_lazy_mask *earlier = TKS_LAZY_RECORD(tks_lazy_mask, lazy, key->earlier);
    /* A copy, since records move. */
    const tks_range *wanted = key->earlier ? tks_clone(lazy->scope, tks_undecided_of(earlier),
                                                       earlier->range_count + 1, sizeof *all)
                                           : all;
    bool takes_all = !key->earlier && !key->pending && !key->drops_space;
    walker w = {.lazy = lazy,
                .index = lazy->index,
                .classes = &lazy->classes,
                .key = *key,
                .found = lazy->found,
                .wanted = wanted,
                .previous = takes_all && lazy->latest.limit == key->limit ? lazy->latest.state : 0};
    walk_heads(&w);
    uint32_t offset = add_mask(&w, wanted);
    if (takes_all && w.work > LONG_WALK) {
        lazy->found = lazy->latest.found;
        lazy->latest = (tks_long_walk){w.found, key->state, key->limit, w.most_cost};
    }
    tks_rank_sets_clear(&lazy->found);
    return offset;
}

uint32_t tks_lazy_mask_for(tks_lazy *lazy, const tks_mask_key *key) {
    uint32_t offset = tks_flat_map_find(&lazy->records, (const uint32_t *)key, TKS_WORDS_OF(*key));
    return offset ? offset : make_mask(lazy, key);
}
