#include "match/slice/slice.h"

#include "base/memory.h"
#include "match/slice/slicer.h"
#include <string.h>

enum {
    CHILD_WORK = 5,
    TAIL_WORK = 60,
    WORK_PER_STEP = 16 /* of a matcher */
};

/* The automaton at a trie node. */
typedef struct place {
    uint32_t node, state, pending;
    uint16_t length; /* whole code points */
    uint8_t lead;
} place;

typedef struct slice_draft {
    tks_slicer slicer;
    const tks_trie *trie;
    bool wants_tails;
    TKS_VEC(place) places;
    tks_words inside; /* those that are not in the slicer's mask */
    TKS_VEC(tks_trie_key) tails;
    tks_slice *result;
} slice_draft;

/* Notes the tokens at and below `node` as tails. At the node, `length` bytes are past the end.
 * A subtree's nodes of one depth are neighbours, and so are their items. */
static void add_tails(slice_draft *draft, uint32_t node, uint32_t length, uint16_t skipped,
                      uint8_t lead) {
    const tks_trie_node *nodes = draft->trie->nodes;
    for (uint32_t end = node + 1; node < end;
         node = nodes[node].first_child, end = nodes[end].first_child, length++) {
        for (uint32_t i = nodes[node].first_item; i < nodes[end].first_item; i++) {
            uint32_t token = draft->trie->items[i].token;
            tks_bytes piece = tks_piece(draft->slicer.vocab, token);
            const uint8_t *tail = (const uint8_t *)piece.data + piece.length - length;
            TKS_PUSH(draft->slicer.scope, draft->tails,
                     (tks_trie_key){tail, length, {token, skipped, lead}});
        }
    }
}

/* Moves the listed tokens to the mask. */
static void list_to_mask(slice_draft *draft) {
    tks_slicer *slicer = &draft->slicer;
    if (!slicer->mask) {
        slicer->mask = TKS_NEW(slicer->scope, uint32_t, slicer->vocab->words + 1);
        slicer->work += slicer->vocab->words / 2;
    }
    uint32_t *mask = slicer->mask;
    for (uint32_t i = 0, count = draft->inside.count; i < count; i++)
        tks_bit_set(mask, draft->inside.items[i]);
    draft->inside.count = 0;
}

/* `words_row` is NULL, or keeps the walk to the words whose first code point it takes. */
static void visit_children(slice_draft *draft, place at, const uint32_t *words_row) {
    tks_slicer *slicer = &draft->slicer;
    const tks_slice_key *key = &slicer->key;
    const tks_trie trie = *draft->trie; /* a copy need not be loaded again after each store */
    const tks_dfa *dfa = slicer->dfa;
    const uint32_t *row = words_row && !at.length ? words_row : tks_dfa_row(dfa, at.state);
    bool first = at.node == key->node;
    bool quoted = key->quoted && !words_row;
    /* If an unquoted lexeme ends before the first byte, the caller walks on by itself. */
    bool may_end = draft->wants_tails && !words_row && !at.pending &&
                   tks_dfa_accepts(dfa, at.state) && (quoted || !first);
    uint32_t child = trie.nodes[at.node].first_child;
    uint32_t end = trie.nodes[at.node + 1].first_child;
    slicer->work += CHILD_WORK * (uint64_t)(end - child + 1);
    TKS_ROOM(slicer->scope, draft->inside,
             trie.nodes[end].first_item - trie.nodes[child].first_item);
    for (; child < end; child++) {
        uint8_t byte = trie.labels[child];
        if (words_row && byte < 0x80 &&
            (!row[dfa->ascii_class[byte]] ||
             (first ? tks_read_first(byte, key->quoted) != byte : !tks_is_letter(byte))))
            continue;
        uint32_t read = tks_read(at.pending, byte, quoted);
        place next = {child, at.state, 0, at.length, first ? byte : at.lead};
        if (may_end && (quoted ? read == TKS_READ_QUOTE : tks_bit_test(key->follow, byte)))
            add_tails(draft, child, !quoted, at.length, next.lead);
        if (tks_is_code_point(read)) {
            next.state = row[tks_dfa_class(dfa, read)];
            if (!tks_note_if_fits(slicer, next.state, ++next.length))
                continue;
        } else if (tks_is_pending(read) && tks_slice_pending(slicer, row, read, at.length + 1U)) {
            next.pending = read;
        } else {
            continue;
        }
        const tks_trie_node *node = &trie.nodes[child];
        for (uint32_t i = node[0].first_item; i < node[1].first_item; i++)
            draft->inside.items[draft->inside.count++] = trie.items[i].token;
        if (node[0].first_child < node[1].first_child)
            TKS_PUSH(slicer->scope, draft->places, next);
    }
}

static void walk_trie(slice_draft *draft, const uint32_t *words_row) {
    tks_slicer *slicer = &draft->slicer;
    TKS_PUSH(slicer->scope, draft->places,
             (place){slicer->key.node, slicer->key.state, slicer->key.pending, 0, 0});
    while (draft->places.count) {
        visit_children(draft, draft->places.items[--draft->places.count], words_row);
        /* So many tokens are quicker to allow as a mask than from a list. */
        if (slicer->mask || draft->inside.count > slicer->vocab->words / 4)
            list_to_mask(draft);
    }
}

/* An inside token needs no tail, unless a length bound may forbid it. */
static void drop_needless_tails(slice_draft *draft) {
    tks_slicer *slicer = &draft->slicer;
    if (!draft->tails.count || slicer->key.quoted || slicer->key.bounded)
        return;
    list_to_mask(draft);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < draft->tails.count; i++)
        if (!tks_bit_test(slicer->mask, draft->tails.items[i].item.token))
            draft->tails.items[kept++] = draft->tails.items[i];
    draft->tails.count = kept;
}

/* ---- The whole vocabulary, through its index ---- */

/* Notes each place in a token where an unquoted lexeme may end. */
static void add_tails_of(slice_draft *draft, uint32_t token) {
    tks_slicer *slicer = &draft->slicer;
    tks_bytes piece = tks_piece(slicer->vocab, token);
    const uint8_t *bytes = (const uint8_t *)piece.data;
    place at = {.state = slicer->key.state};
    for (uint32_t i = 0; i < piece.length && at.state; i++, slicer->work += CHILD_WORK) {
        if (i && !at.pending && tks_dfa_accepts(slicer->dfa, at.state) &&
            tks_bit_test(slicer->key.follow, bytes[i]))
            TKS_PUSH(slicer->scope, draft->tails,
                     (tks_trie_key){
                         bytes + i, (uint32_t)piece.length - i, {token, at.length, bytes[0]}});
        at.pending = tks_read(at.pending, bytes[i], false);
        if (tks_is_code_point(at.pending)) {
            at.state = tks_dfa_next(slicer->dfa, at.state, at.pending);
            at.pending = 0;
            at.length++;
        } else if (!tks_is_pending(at.pending) || !tks_pending_can_finish(at.pending)) {
            return;
        }
    }
}

static bool may_end_in_a_word(const tks_slice_key *key) {
    for (uint32_t byte = 'A'; byte <= UINT8_MAX; byte++)
        if (tks_bit_test(key->follow, byte) && (byte >= 0x80 || tks_is_letter((int)byte)))
            return true;
    return false;
}

static void add_unquoted_tails(slice_draft *draft) {
    tks_slicer *slicer = &draft->slicer;
    uint32_t words = may_end_in_a_word(&slicer->key) ? UINT32_MAX : 0;
    for (uint32_t word = 0; word < slicer->vocab->words; word++) {
        uint32_t bits =
            slicer->vocab->index->text[word] & (slicer->index->not_words[0][word] | words);
        for (bits &= slicer->key.bounded ? UINT32_MAX : ~slicer->mask[word]; bits; bits &= bits - 1)
            add_tails_of(draft, word * 32 + tks_ctz32(bits));
    }
}

/* The slice index serves whole tokens, and has the tails of strings only. Other tails take a look
 * at each token that may have one, which pays if a walk would be long. */
static bool can_use_slice_index(const slice_draft *draft) {
    const tks_slice_key *key = &draft->slicer.key;
    uint32_t letters = 0;
    for (uint32_t letter = 'a'; letter <= 'z'; letter++)
        letters += tks_dfa_next(draft->slicer.dfa, key->state, letter) != 0;
    return draft->trie == draft->slicer.vocab->index->whole && !key->node && !key->pending &&
           (!draft->wants_tails || key->quoted ||
            (letters >= TKS_MANY_LETTERS && !(key->bounded && may_end_in_a_word(key))));
}

/* Returns the heads after which a string may end, or NULL if it is no string. */
static const bool *use_slice_index(slice_draft *draft) {
    list_to_mask(draft);
    const uint32_t *words_row = tks_slice_words(&draft->slicer);
    if (words_row)
        walk_trie(draft, words_row);
    const bool *heads = tks_slice_other_tokens(&draft->slicer);
    if (draft->wants_tails && !draft->slicer.key.quoted)
        add_unquoted_tails(draft);
    return draft->wants_tails && draft->slicer.key.quoted ? heads : NULL;
}

/* ---- The result ---- */

/* Lists the mask's tokens in its place, unless that would take longer than the list saves. */
static void mask_to_list(slice_draft *draft) {
    tks_slicer *slicer = &draft->slicer;
    uint32_t most = slicer->vocab->words / 16;
    TKS_ROOM(slicer->scope, draft->inside, most);
    for (uint32_t word = 0, words = slicer->vocab->words; word < words; word++) {
        for (uint32_t bits = slicer->mask[word]; bits; bits &= bits - 1) {
            if (draft->inside.count == most)
                return;
            draft->inside.items[draft->inside.count++] = word * 32 + tks_ctz32(bits);
        }
    }
    slicer->mask = NULL;
}

/* They are those that the draft lists, or the vocabulary's with these heads. */
static void make_tails(slice_draft *draft, const bool *heads, tks_slice *slice) {
    tks_slicer *slicer = &draft->slicer;
    const tks_char_trie *all = &slicer->index->others[1];
    uint32_t count = 0;
    for (uint32_t head = 0; heads && head < all->head_count; head++)
        count += heads[head];
    if (count && count == all->head_count) {
        slice->tails = all->tails;
    } else if (count == 1 && heads[all->empty_head]) {
        slice->tails = all->bare_tails;
    } else if (count || draft->tails.count) {
        uint64_t serial = tks_index_serial(slicer->vocab->index);
        slice->tails = tks_or_fail(
            slicer->scope, count ? tks_trie_select(all->tails, all->heads, heads, serial)
                                 : tks_trie_new(draft->tails.items, draft->tails.count, serial));
        slice->owns_tails = true;
        slice->bytes += slice->tails->bytes;
        slicer->work += count ? CHILD_WORK * (uint64_t)all->tails->node_count
                              : TAIL_WORK * (uint64_t)draft->tails.count;
    }
}

static bool has_unusual_escape(tks_bytes piece) {
    return tks_bytes_contain(piece, TKS_LITERAL("\\u")) ||
           tks_bytes_contain(piece, TKS_LITERAL("\\/"));
}

static void note_leads(tks_slicer *slicer, tks_slice *slice) {
    const tks_trie *tails = slice->tails;
    bool has_lead[256] = {0};
    for (const tks_trie_item *item = tails->items; item < tails->items + tails->item_count;
         item++) {
        has_lead[item->lead] = true;
        if (item->lead == '\\')
            slice->has_unusual_escapes |= has_unusual_escape(tks_piece(slicer->vocab, item->token));
    }
    for (uint32_t byte = 0; byte < 256; byte++)
        slice->leads[byte / 32] |= (uint32_t)has_lead[byte] << byte % 32;
    slicer->work += tails->item_count;
}

static void make(tks_scope *scope, void *argument) {
    slice_draft *draft = argument;
    tks_slicer *slicer = &draft->slicer;
    const bool *heads = NULL;
    slicer->scope = scope;
    if (slicer->key.crossings) {
        draft->inside = tks_slice_crossings(slicer, draft->trie);
    } else if (can_use_slice_index(draft)) {
        heads = use_slice_index(draft);
    } else {
        walk_trie(draft, NULL);
        slicer->work += CHILD_WORK * (uint64_t)draft->tails.count;
        drop_needless_tails(draft);
    }
    if (slicer->mask)
        mask_to_list(draft);
    uint32_t count = slicer->mask ? slicer->vocab->words : draft->inside.count;
    size_t bytes = count * sizeof(uint32_t);
    tks_slice *slice = draft->result = tks_or_fail(scope, tks_malloc(sizeof *slice + bytes));
    *slice = (tks_slice){.key = slicer->key,
                         .inside_count = count,
                         .dense = slicer->mask,
                         .lengths = slicer->lengths,
                         .bytes = sizeof *slice + bytes};
    if (count)
        slice->inside = memcpy(slice + 1, slicer->mask ? slicer->mask : draft->inside.items, bytes);
    make_tails(draft, heads, slice);
    if (slice->tails)
        note_leads(slicer, slice);
    slice->work = tks_saturate(slicer->work / WORK_PER_STEP + 1);
}

tks_slice *tks_slice_new(const tks_vocab *vocab, const tks_dfa *dfa, const tks_trie *trie,
                         const tks_slice_key *key) {
    const uint32_t *shortest = tks_dfa_row(dfa, dfa->state_count);
    uint32_t can_end = key->quoted;
    for (uint32_t word = 0; word < TKS_BYTE_SET_WORDS; word++)
        can_end |= key->follow[word];
    slice_draft draft = {.slicer = {.vocab = vocab,
                                    .index = vocab->index->slice_index,
                                    .dfa = dfa,
                                    .shortest = shortest,
                                    .longest = shortest + dfa->state_count,
                                    .key = *key,
                                    .lengths.least_total = TKS_UNBOUNDED},
                         .trie = trie,
                         .wants_tails = can_end && tks_is_any_length(key->window)};
    if (!tks_scope_run(UINT64_MAX, make, &draft, NULL))
        return draft.result;
    tks_free(draft.result);
    return NULL;
}
