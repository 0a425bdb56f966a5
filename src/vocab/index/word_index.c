#include "vocab/index/word_index.h"

#include "base/bits.h"
#include "base/text.h"
#include "base/utf8.h"
#include "regex/expr/charset.h"
#include "vocab/builder.h"

enum { BLOCK_RANKS = 64 * TKS_RANK_BLOCK_WORDS };

/* Kinds follow what grammars commonly tell apart. They affect speed, never a mask. Each script has
 * two: for words of letters, and for words with something else in them. */
enum { LOWER_CASE, CAPITALIZED, UPPER_CASE, MIXED_CASE, DIGITS, WITH_SPACE, FIRST_SCRIPT };

/* The ends of Latin, Greek with Cyrillic, the Middle East, South Asia, and Chinese with Japanese */
static const uint32_t script_ends[] = {0x370, 0x590, 0x900, 0x1E00, 0xA000};

_Static_assert(FIRST_SCRIPT + 2 * (TKS_COUNT_OF(script_ends) + 1) == TKS_WORD_KINDS,
               "a kind for each script");

typedef struct builder {
    tks_scope *scope;
    const tks_vocab *vocab;
    tks_word_index *index;
    tks_charset letters;
    TKS_VEC(uint64_t) uses; /* by code point, a bit for each part of each kind that it is in */
    tks_words alphabets[TKS_WORD_KINDS][TKS_WORD_PARTS];
    uint32_t letter_count; /* in all the words */
    uint32_t group_count, node_count, bound_count;
} builder;

/* ---- Splitting a token ---- */

typedef struct word {
    uint32_t code_points[TKS_WORD_LENGTHS];
    uint32_t length;
} word;

/* `text` is valid UTF-8. */
static void decode(tks_bytes text, size_t at, word *out) {
    for (out->length = 0; at < text.length; out->length++)
        out->code_points[out->length] = tks_utf8_next(text, &at);
}

/* A word is made of ASCII letters and of anything past ASCII, or else of digits. */
static size_t head_length(tks_bytes piece) {
    size_t at = piece.length;
    if (tks_utf8_valid_length(piece) < at)
        return at;
    bool digits = tks_is_digit((uint8_t)piece.data[at - 1]);
    for (uint32_t length = 0; at && length < TKS_WORD_LENGTHS; at--) {
        uint8_t byte = (uint8_t)piece.data[at - 1];
        if (digits ? !tks_is_digit(byte) : byte < 0x80 && !tks_is_letter(byte))
            break;
        length += !tks_utf8_continues(byte);
    }
    return at;
}

/* Those past ASCII, which `\S` leaves out. */
static bool is_wide_space(uint32_t c) {
    return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
           c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000 || c == 0xFEFF;
}

/* `telling` gets a code point that makes the word one of its kind: see TKS_WORD_NEEDED. */
static uint32_t kind_of(const builder *b, const word *w, uint32_t *telling) {
    uint32_t highest = 0;
    uint32_t other = 0;
    uint32_t capitals = 0;
    bool has_ascii = false;
    for (uint32_t i = 0; i < w->length; i++) {
        uint32_t c = *telling = w->code_points[i];
        if (tks_is_digit((int)c) || is_wide_space(c))
            return tks_is_digit((int)c) ? DIGITS : WITH_SPACE;
        highest = c > highest ? c : highest;
        other = c < 0x80 || tks_charset_has(&b->letters, c) ? other : c;
        capitals += c < 'a';
        has_ascii |= c < 0x80;
    }
    *telling = other ? other : highest;
    if (highest < 0x80)
        return !capitals                                   ? LOWER_CASE
               : capitals == w->length                     ? UPPER_CASE
               : capitals == 1 && w->code_points[0] <= 'Z' ? CAPITALIZED
                                                           : MIXED_CASE;
    uint32_t kind = FIRST_SCRIPT + (other != 0);
    for (size_t i = 0; !has_ascii && i < TKS_COUNT_OF(script_ends); i++)
        kind += highest >= script_ends[i] ? 2 : 0;
    return kind;
}

static void note_use(builder *b, uint32_t kind, tks_word_part part, uint32_t code_point) {
    uint64_t bit = (uint64_t)1 << (kind * TKS_WORD_PARTS + part);
    while (b->uses.count <= code_point)
        TKS_PUSH(b->scope, b->uses, 0);
    if (!(b->uses.items[code_point] & bit))
        TKS_PUSH(b->scope, b->alphabets[kind][part], code_point);
    b->uses.items[code_point] |= bit;
}

/* The key is the head. Its item has the head's length in `skipped`, and the kind in `lead`. */
static tks_trie_key split_token(builder *b, uint32_t token) {
    tks_bytes piece = tks_piece(b->vocab, token);
    uint16_t head = (uint16_t)head_length(piece);
    uint32_t kind = TKS_WORD_KINDS;
    uint32_t telling = 0;
    word w;
    decode(piece, head, &w);
    if (w.length) {
        kind = kind_of(b, &w, &telling);
        note_use(b, kind, TKS_WORD_NEEDED, telling);
    }
    for (uint32_t i = 0; i < w.length; i++)
        note_use(b, kind, i ? TKS_WORD_REST : TKS_WORD_FIRST, w.code_points[i]);
    b->letter_count += w.length;
    b->index->longest_head = tks_max(b->index->longest_head, head);
    return (tks_trie_key){(const uint8_t *)piece.data, head, {token, head, (uint16_t)kind}};
}

/* ---- Laying out the tries ---- */

typedef struct place {
    uint32_t node, depth;
} place;

/* The trie's nodes in depth-first order. The end of the array is the stack of those that wait. */
static const place *list_depth_first(tks_scope *scope, const tks_trie *trie) {
    place *places = tks_reserve(scope, trie->node_count, sizeof *places);
    place *waiting = places + trie->node_count;
    *--waiting = (place){0, 0};
    for (uint32_t i = 0; i < trie->node_count; i++) {
        place at = places[i] = *waiting++;
        for (uint32_t child = trie->nodes[at.node + 1].first_child;
             child > trie->nodes[at.node].first_child;)
            *--waiting = (place){--child, at.depth + 1};
    }
    return places;
}

/* The trie's sort is stable, so the words under each head stay in the order of their bytes. */
static const tks_trie *sort_by_head(builder *b, const tks_trie *whole, tks_trie_key *keys) {
    const place *places = list_depth_first(b->scope, whole);
    uint32_t count = 0;
    for (const place *at = places; at < places + whole->node_count; at++)
        for (uint32_t i = whole->nodes[at->node].first_item;
             i < whole->nodes[at->node + 1].first_item; i++)
            keys[count++] = split_token(b, whole->items[i].token);
    tks_trie *trie = tks_or_fail(b->scope, tks_trie_new(keys, count, 0));
    tks_defer(b->scope, tks_free, trie);
    return trie;
}

/* `path` has the nodes of the word before, by length. Returns the new word's last node. */
static tks_word_node *add_word(builder *b, const word *w, uint32_t *path, uint32_t path_length) {
    tks_word_node *nodes = b->index->nodes;
    uint32_t shared = 0;
    while (shared < path_length && shared + 1 < w->length &&
           nodes[path[shared]].code_point == w->code_points[shared])
        shared++;
    for (uint32_t i = shared; i < w->length; i++)
        nodes[path[i] = b->node_count++] =
            (tks_word_node){w->code_points[i] & 0x1FFFFF, (i + 1) & 63, 0, 0, TKS_NO_RANK};
    for (uint32_t i = 0; i < w->length; i++) {
        nodes[path[i]].skip = b->node_count;
        if (w->length > nodes[path[i]].longest)
            nodes[path[i]].longest = (w->length - 1) & 31;
    }
    return &nodes[b->node_count - 1];
}

static void add_group(builder *b, const tks_trie_item *first, const tks_trie_item *end,
                      uint32_t kind) {
    tks_word_index *index = b->index;
    tks_word_group group = {kind, 0, b->node_count, b->bound_count};
    uint32_t next_ranks[TKS_WORD_LENGTHS + 1] = {0};
    uint32_t path[TKS_WORD_LENGTHS];
    word w = {.length = 0};
    for (const tks_trie_item *item = first; item < end; item++) {
        if (item->lead != kind)
            continue;
        uint32_t path_length = w.length;
        decode(tks_piece(b->vocab, item->token), item->skipped, &w);
        add_word(b, &w, path, path_length)->rank = item->token; /* until the lengths are counted */
        next_ranks[w.length]++;
    }
    for (uint32_t length = 1; length <= TKS_WORD_LENGTHS; length++) {
        uint32_t count = next_ranks[length];
        if (!count)
            continue;
        group.lengths |= 1U << (length - 1);
        index->bounds[b->bound_count++] = next_ranks[length] = index->token_count;
        index->token_count += count;
    }
    index->bounds[b->bound_count++] = index->token_count;
    for (tks_word_node *node = index->nodes + group.first_node; node < index->nodes + b->node_count;
         node++) {
        if (node->rank != TKS_NO_RANK) {
            index->tokens[next_ranks[node->length]] = node->rank;
            node->rank = next_ranks[node->length]++;
        }
    }
    index->groups[b->group_count++] = group;
}

static void add_head(builder *b, const tks_trie *trie, place at) {
    tks_word_index *index = b->index;
    const tks_trie_item *first = trie->items + trie->nodes[at.node].first_item;
    const tks_trie_item *end = trie->items + trie->nodes[at.node + 1].first_item;
    tks_head_node head = {trie->labels[at.node], false,         (uint16_t)at.depth, 0,
                          index->token_count,    b->group_count};
    uint32_t kinds = 0;
    for (const tks_trie_item *item = first; item < end; item++) {
        kinds |= 1U << item->lead;
        if (item->lead != TKS_WORD_KINDS)
            continue;
        if (head.is_token)
            index->heads[index->head_count++] = head;
        head.is_token = true;
        head.rank = index->token_count++;
        index->tokens[head.rank] = item->token;
    }
    index->heads[index->head_count++] = head;
    for (uint32_t kind = 0; kind < TKS_WORD_KINDS; kind++)
        if (kinds >> kind & 1)
            add_group(b, first, end, kind);
}

static void add_heads(builder *b, const tks_trie *trie) {
    tks_word_index *index = b->index;
    tks_head_node *heads = index->heads;
    const place *places = list_depth_first(b->scope, trie);
    for (uint32_t i = 0; i < trie->node_count; i++)
        add_head(b, trie, places[i]);
    heads[index->head_count] =
        (tks_head_node){.rank = index->token_count, .first_group = b->group_count};
    index->groups[b->group_count] =
        (tks_word_group){.first_node = b->node_count, .first_bound = b->bound_count};
    for (uint32_t i = index->head_count; i--;)
        for (heads[i].skip = i + 1; heads[heads[i].skip].depth > heads[i].depth;)
            heads[i].skip = heads[heads[i].skip].skip;
}

/* ---- The whole ---- */

static void add_cumulative_masks(tks_word_index *index, tks_vocab_builder *memory) {
    size_t bytes = index->mask_words * sizeof(uint32_t);
    index->block_count = index->token_count / BLOCK_RANKS + 1;
    uint32_t *mask = index->cumulative = tks_vocab_alloc(memory, index->block_count, bytes);
    for (uint32_t rank = 0; rank < index->token_count; rank++) {
        tks_bit_set(mask, index->tokens[rank]);
        if ((rank + 1) % BLOCK_RANKS == 0)
            mask = memcpy(mask + index->mask_words, mask, bytes);
    }
}

static void *keep(tks_vocab_builder *memory, const void *items, size_t count, size_t size) {
    void *kept = tks_vocab_alloc(memory, count, size);
    return count ? memcpy(kept, items, count * size) : kept;
}

tks_word_index *tks_word_index_new(tks_vocab_builder *memory, const tks_trie *whole,
                                   tks_trie_key *keys) {
    tks_word_index *index = tks_vocab_alloc(memory, 1, sizeof *index);
    builder b = {.scope = memory->scope, .vocab = memory->vocab, .index = index};
    tks_unicode_add_property(b.scope, &b.letters, TKS_LITERAL("L"), false);
    tks_charset_tidy(b.scope, &b.letters);
    const tks_trie *heads = sort_by_head(&b, whole, keys);
    /* Scratch for the worst case, of which only what is used is kept. */
    size_t tokens = whole->item_count;
    index->heads = tks_reserve(b.scope, heads->node_count + tokens + 1, sizeof *index->heads);
    index->groups = tks_reserve(b.scope, tokens + 1, sizeof *index->groups);
    index->nodes = tks_reserve(b.scope, b.letter_count, sizeof *index->nodes);
    index->bounds = tks_vocab_alloc(memory, 2 * tokens, sizeof *index->bounds);
    index->tokens = tks_vocab_alloc(memory, tokens, sizeof *index->tokens);
    index->mask_words = b.vocab->words;
    add_heads(&b, heads);
    index->heads = keep(memory, index->heads, index->head_count + 1, sizeof *index->heads);
    index->groups = keep(memory, index->groups, b.group_count + 1, sizeof *index->groups);
    index->nodes = keep(memory, index->nodes, b.node_count, sizeof *index->nodes);
    add_cumulative_masks(index, memory);
    for (uint32_t kind = 0; kind < TKS_WORD_KINDS; kind++) {
        for (uint32_t part = 0; part < TKS_WORD_PARTS; part++) {
            tks_words list = b.alphabets[kind][part];
            uint32_t *rising = keep(memory, list.items, list.count, sizeof *rising);
            index->alphabets[kind][part] =
                (tks_code_points){rising, tks_sort_unique(b.scope, rising, list.count)};
        }
    }
    return index;
}

/* ---- From ranks to a mask ---- */

/* A run of blocks that are mostly in the set is the difference of two cumulative masks. The
 * exceptions are then flipped one by one. */
void tks_mask_of_ranks(const tks_word_index *index, const uint64_t *ranks,
                       uint32_t *restrict mask) {
    size_t words = index->mask_words;
    bool next_is_full = false;
    memset(mask, 0, words * sizeof *mask);
    for (uint32_t block = index->block_count; block--;) {
        const uint64_t *set = ranks + (size_t)block * TKS_RANK_BLOCK_WORDS;
        uint32_t count = 0;
        for (uint32_t i = 0; i < TKS_RANK_BLOCK_WORDS; i++)
            count += set[i] == UINT64_MAX ? 64 : set[i] ? tks_popcount64(set[i]) : 0;
        bool full = count > BLOCK_RANKS / 2;
        const uint32_t *cumulative = index->cumulative + block * words;
        for (size_t i = 0; full != next_is_full && i < words; i++)
            mask[i] ^= cumulative[i];
        next_is_full = full;
        for (uint32_t i = 0; i < TKS_RANK_BLOCK_WORDS; i++) {
            for (uint64_t bits = full ? ~set[i] : set[i]; bits; bits &= bits - 1) {
                uint32_t rank = block * BLOCK_RANKS + i * 64 + tks_ctz64(bits);
                if (rank < index->token_count)
                    mask[index->tokens[rank] / 32] ^= 1U << index->tokens[rank] % 32;
            }
        }
    }
}
