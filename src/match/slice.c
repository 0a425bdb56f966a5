#include "match/slice.h"

#include "machine/reach.h"
#include "match/run.h"
#include <stdlib.h>
#include <string.h>

enum { EXIT_CHILDREN = 32 };

/* The automaton at a trie node. */
typedef struct place {
    uint32_t node, state, pending;
    uint16_t length; /* whole code points */
    uint8_t lead;
    bool escaped;
    bool in_run; /* the first code point is one of the run's */
} place;

typedef struct slicer {
    tks_scope *scope;
    const tks_vocab *vocab;
    const tks_dfa *dfa;
    const tks_trie *trie;
    tks_slice draft;
    tks_run run;
    tks_symbols stops; /* a subtree with none of these has nothing that the run did not settle */
    uint32_t *mask;    /* the inside tokens, once they are kept as a mask */
    TKS_VEC(place) places;
    tks_words inside;
    TKS_VEC(tks_trie_item) escaped;
    TKS_VEC(tks_trie_key) tails;
    TKS_VEC(tks_exit) exits;
    tks_slice *result;
} slicer;

/* A subtree's nodes of one depth are neighbours, and so are their items. */
typedef struct level {
    uint32_t first, end;
} level;

static level level_below(const tks_trie *trie, level above) {
    return (level){trie->nodes[above.first].first_child, trie->nodes[above.end].first_child};
}

/* Notes the tokens at and below `node` as tails. At the node, `length` bytes are past the end. */
static void add_tails(slicer *s, uint32_t node, uint32_t length, uint16_t skipped, uint8_t lead) {
    const tks_trie *trie = s->trie;
    for (level at = {node, node + 1}; at.first < at.end; at = level_below(trie, at), length++) {
        for (uint32_t i = trie->nodes[at.first].first_item; i < trie->nodes[at.end].first_item;
             i++) {
            uint32_t token = trie->items[i].token;
            const uint8_t *end = (const uint8_t *)s->vocab->bytes + s->vocab->starts[token + 1];
            TKS_PUSH(s->scope, s->tails,
                     (tks_trie_key){end - length, length, {token, skipped, lead}});
        }
    }
}

static void note_lengths(tks_slice *slice, uint32_t least, uint32_t most, uint32_t shortest,
                         uint32_t longest) {
    if (shortest > slice->most_shortest)
        slice->most_shortest = shortest;
    if (most + shortest > slice->most_total)
        slice->most_total = most + shortest;
    if (longest != TKS_UNBOUNDED && least + longest < slice->least_total)
        slice->least_total = least + longest;
}

/* Notes the lengths for each state that an unfinished code point may lead to, if there is any. */
static bool note_pending(slicer *s, place at) {
    tks_span spans[2];
    bool live = false;
    tks_pending_spans(at.pending, spans);
    for (uint32_t i = 0; i < 2; i++) {
        for (uint32_t c = spans[i].first; c <= spans[i].last; c = tks_last_alike(s->dfa, c) + 1) {
            uint32_t next = tks_dfa_next(s->dfa, at.state, c);
            if (next)
                note_lengths(&s->draft, at.length + 1U, at.length + 1U,
                             tks_dfa_shortest(s->dfa, next), tks_dfa_longest(s->dfa, next));
            live |= next != 0;
        }
    }
    return live;
}

static void add_inside(slicer *s, place at) {
    const tks_trie_node *node = &s->trie->nodes[at.node];
    if (!at.pending && node[0].first_item < node[1].first_item)
        note_lengths(&s->draft, at.length, at.length, tks_dfa_shortest(s->dfa, at.state),
                     tks_dfa_longest(s->dfa, at.state));
    for (uint32_t i = node[0].first_item; i < node[1].first_item; i++) {
        uint32_t token = s->trie->items[i].token;
        if (s->mask)
            tks_bit_set(s->mask, token);
        else
            TKS_PUSH(s->scope, s->inside, token);
        if (at.escaped)
            TKS_PUSH(s->scope, s->escaped,
                     (tks_trie_item){token, (uint16_t)(at.length + (at.pending != 0)), 0});
    }
}

/* Whether the run has every first code point that begins with this byte. */
static bool starts_run(const tks_run *run, uint8_t byte) {
    if (byte < 0x80)
        return tks_symbols_has(run->firsts, tks_symbol_of(byte));
    bool may_be_space = byte == 0xC2 || (byte >= 0xE1 && byte <= 0xE3) || byte == 0xEF;
    return tks_symbols_has(run->firsts, TKS_SYMBOL_WIDE) &&
           (!may_be_space || tks_symbols_has(run->firsts, TKS_SYMBOL_WIDE_SPACE));
}

static bool is_settled(const slicer *s, uint32_t node) {
    const tks_index *index = s->vocab->index;
    const uint64_t *below = index->symbols_below[node].bits;
    const uint64_t *run = s->run.symbols.bits;
    bool plain = !((below[0] & s->stops.bits[0]) | (below[1] & s->stops.bits[1]));
    /* An inside token needs no tail, unless a length bound may forbid it. */
    bool inside = !s->draft.key.bounded && !((below[0] & ~run[0]) | (below[1] & ~run[1]));
    return (plain || inside) && index->longest_below[node] <= s->run.length;
}

/* Whether many children of an accepting place can only be tails. */
static bool is_exit(const slicer *s, place at) {
    const tks_trie_node *node = &s->trie->nodes[at.node];
    uint32_t count = 0;
    if (!s->draft.key.with_exits || node[1].first_child - node[0].first_child < EXIT_CHILDREN)
        return false;
    for (uint32_t child = node[0].first_child; child < node[1].first_child; child++) {
        uint8_t byte = s->trie->labels[child];
        count += byte < 0x80 && tks_bit_test(s->draft.key.follow, byte) &&
                 !tks_dfa_next(s->dfa, at.state, byte);
    }
    return count >= EXIT_CHILDREN;
}

static void visit_children(slicer *s, place at) {
    const tks_slice_key *key = &s->draft.key;
    bool first = at.node == key->node;
    /* An unquoted end before the first byte is the caller's: its tails are the whole subtree. */
    bool may_end = !at.pending && tks_dfa_accepts(s->dfa, at.state) && (key->quoted || !first);
    if (may_end && is_exit(s, at)) {
        TKS_PUSH(s->scope, s->exits, (tks_exit){at.node, at.length});
        may_end = false;
    }
    const tks_trie_node *node = &s->trie->nodes[at.node];
    s->draft.work += node[1].first_child - node[0].first_child;
    for (uint32_t child = node[0].first_child; child < node[1].first_child; child++) {
        uint8_t byte = s->trie->labels[child];
        bool in_run = !at.node ? starts_run(&s->run, byte) : at.in_run;
        if (in_run && is_settled(s, child))
            continue;
        uint32_t read = tks_read(at.pending, byte, key->quoted);
        place next = {child, at.state, 0, at.length, first ? byte : at.lead, at.escaped, in_run};
        if (may_end && (key->quoted ? read == TKS_READ_QUOTE : tks_bit_test(key->follow, byte)))
            add_tails(s, child, !key->quoted, at.length, next.lead);
        if (tks_is_code_point(read)) {
            next.state = tks_dfa_next(s->dfa, at.state, read);
            next.length++;
        } else {
            next.pending = read;
            next.escaped |= read == TKS_PENDING_BACKSLASH;
            if (!tks_is_pending(read) || !note_pending(s, next))
                continue;
        }
        if (next.state) {
            add_inside(s, next);
            TKS_PUSH(s->scope, s->places, next);
        }
    }
}

static void find_stops(slicer *s) {
    const tks_slice_key *key = &s->draft.key;
    for (uint32_t half = 0; half < 2; half++)
        s->stops.bits[half] = s->run.anywhere.bits[half] & ~s->run.symbols.bits[half];
    for (uint32_t byte = 0; byte < 256; byte++) {
        if (!(key->quoted ? byte == '"' || byte == '\\' : tks_bit_test(key->follow, byte)))
            continue;
        tks_symbols_add(&s->stops, byte < 0x80 ? tks_symbol_of(byte) : TKS_SYMBOL_WIDE);
        if (byte >= 0x80)
            tks_symbols_add(&s->stops, TKS_SYMBOL_WIDE_SPACE);
    }
}

static void remove_tokens(uint32_t *restrict mask, const uint32_t *restrict tokens, size_t words) {
    for (size_t word = 0; word < words; word++)
        mask[word] &= ~tokens[word];
}

/* Starts the inside tokens from those that lie within the run. */
static void start_from_run(slicer *s) {
    const tks_index *index = s->vocab->index;
    size_t words = s->vocab->words;
    tks_run *run = &s->run;
    if (run->length >= TKS_INDEX_LENGTHS && run->length < index->longest_below[0])
        run->length = TKS_INDEX_LENGTHS - 1;
    uint32_t *mask = tks_clone(
        s->scope, run->length < TKS_INDEX_LENGTHS ? index->within[run->length] : index->well_formed,
        words, sizeof *mask);
    for (size_t word = 0; s->draft.key.node && word < words; word++)
        mask[word] &= index->starts_with[' '][word];
    for (uint32_t symbol = 0; symbol < TKS_SYMBOL_COUNT; symbol++) {
        if (!s->draft.key.node && !tks_symbols_has(run->firsts, symbol))
            remove_tokens(mask, index->starts_with[symbol], words);
        if (!tks_symbols_has(run->symbols, symbol))
            remove_tokens(mask, index->goes_on_with[symbol], words);
    }
    const tks_trie_node *top = &s->trie->nodes[s->draft.key.node];
    for (uint32_t i = top[0].first_item; i < top[1].first_item; i++)
        tks_bit_clear(mask, s->trie->items[i].token);
    s->mask = mask;
    s->draft.work += (uint32_t)words;
    note_lengths(&s->draft, 1,
                 run->length < index->longest_below[0] ? run->length : index->longest_below[0],
                 run->most_shortest, run->least_longest);
    find_stops(s);
}

static void settle_lists(slicer *s) {
    const tks_slice_key *key = &s->draft.key;
    bool drops_tails = s->tails.count && !key->quoted && !key->bounded;
    s->draft.dense = s->mask || s->inside.count > s->vocab->words / 2;
    if (!s->mask && (s->draft.dense || drops_tails)) {
        s->mask = TKS_NEW(s->scope, uint32_t, s->vocab->words);
        for (uint32_t i = 0; i < s->inside.count; i++)
            tks_bit_set(s->mask, s->inside.items[i]);
    }
    if (!drops_tails)
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < s->tails.count; i++)
        if (!tks_bit_test(s->mask, s->tails.items[i].item.token))
            s->tails.items[kept++] = s->tails.items[i];
    s->tails.count = kept;
}

static void *place_array(char **free_space, const void *items, size_t bytes) {
    *free_space += bytes;
    return bytes ? memcpy(*free_space - bytes, items, bytes) : NULL;
}

static void pack(slicer *s) {
    tks_slice *draft = &s->draft;
    draft->inside_count = draft->dense ? s->vocab->words : s->inside.count;
    draft->escaped_count = s->escaped.count;
    draft->exit_count = s->exits.count;
    size_t inside_bytes = draft->inside_count * sizeof *draft->inside;
    size_t escaped_bytes = draft->escaped_count * sizeof *draft->escaped;
    size_t exit_bytes = draft->exit_count * sizeof *draft->exits;
    draft->bytes = sizeof *draft + inside_bytes + escaped_bytes + exit_bytes;
    tks_slice *slice = malloc(draft->bytes);
    if (s->tails.count)
        draft->tails =
            tks_trie_new(s->tails.items, s->tails.count, tks_index_serial(s->vocab->index));
    if (!slice || (s->tails.count && !draft->tails)) {
        free(slice);
        free(draft->tails);
        return;
    }
    char *free_space = (char *)(slice + 1);
    *slice = *draft;
    slice->bytes += slice->tails ? slice->tails->bytes : 0;
    slice->inside =
        place_array(&free_space, draft->dense ? s->mask : s->inside.items, inside_bytes);
    slice->escaped = place_array(&free_space, s->escaped.items, escaped_bytes);
    slice->exits = place_array(&free_space, s->exits.items, exit_bytes);
    s->result = slice;
}

static void make(tks_scope *scope, void *argument) {
    slicer *s = argument;
    const tks_slice_key *key = &s->draft.key;
    s->scope = scope;
    if (s->trie == s->vocab->index->whole && !key->pending &&
        (!key->node || key->node == tks_trie_child(s->trie, 0, ' ')))
        s->run = tks_run_find(scope, s->dfa, key->state, key->quoted, key->node);
    if (s->run.length)
        start_from_run(s);
    TKS_PUSH(scope, s->places,
             (place){key->node, key->state, key->pending, 0, 0, false, s->run.length});
    while (s->places.count)
        visit_children(s, s->places.items[--s->places.count]);
    s->draft.work += s->tails.count;
    settle_lists(s);
    pack(s);
}

tks_slice *tks_slice_new(const tks_vocab *vocab, const tks_dfa *dfa, const tks_trie *trie,
                         const tks_slice_key *key) {
    slicer s = {.vocab = vocab,
                .dfa = dfa,
                .trie = trie,
                .draft = {.key = *key, .least_total = TKS_UNBOUNDED}};
    (void)tks_scope_run(UINT64_MAX, make, &s, NULL);
    return s.result;
}
