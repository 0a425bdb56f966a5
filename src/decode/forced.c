/* Jump-forward: spelling the forced bytes in the tokens that the model is likely to choose.
 *
 * A vocabulary has no merge rules, but BPE trainers number tokens in the order of their merges. So
 * merging the neighbours that give the lowest id comes close to the model's own tokenizer. A wrong
 * guess is only a draft that fails. */
#include "base/error.h"
#include "base/utf8.h"
#include "match/matcher.h"

/* Longer runs are offered over several steps. */
enum { MAX_FORCED_BYTES = 256, NO_TOKEN = INT32_MAX };

typedef struct spelling {
    const tks_trie *trie;
    char bytes[MAX_FORCED_BYTES];
    uint32_t length;
    /* The text is cut into parts. These two are read at the offset where a part starts. */
    uint32_t end[MAX_FORCED_BYTES];
    int32_t merged[MAX_FORCED_BYTES]; /* the token for this part and the next together */
} spelling;

/* Of tokens with the same bytes, the last: SentencePiece puts its fallback bytes first. */
static int32_t token_at(const tks_trie *trie, uint32_t node) {
    int32_t token = NO_TOKEN;
    for (uint32_t i = trie->nodes[node].first_item; i < trie->nodes[node + 1].first_item; i++)
        if (token == NO_TOKEN || (int32_t)trie->items[i].token > token)
            token = (int32_t)trie->items[i].token;
    return token;
}

static int32_t token_for(const spelling *s, uint32_t start, uint32_t end) {
    uint32_t node = tks_trie_descend(s->trie, 0, (const uint8_t *)s->bytes + start, end - start);
    return node ? token_at(s->trie, node) : NO_TOKEN;
}

/* Into characters, or the bytes of those that have no token. */
static void cut(spelling *s) {
    for (uint32_t start = 0; start < s->length; start = s->end[start]) {
        uint32_t end = start + 1;
        while (end < s->length && tks_utf8_continues((uint8_t)s->bytes[end]))
            end++;
        s->end[start] = token_for(s, start, end) == NO_TOKEN ? start + 1 : end;
    }
}

static void look_up_merge(spelling *s, uint32_t start) {
    uint32_t next = s->end[start];
    s->merged[start] = next < s->length ? token_for(s, start, s->end[next]) : NO_TOKEN;
}

static bool merge_once(spelling *s) {
    uint32_t best = 0;
    uint32_t before_best = 0;
    for (uint32_t before = 0, start = 0; start < s->length; before = start, start = s->end[start])
        if (s->merged[start] < s->merged[best]) {
            best = start;
            before_best = before;
        }
    if (s->merged[best] == NO_TOKEN)
        return false;
    s->end[best] = s->end[s->end[best]];
    look_up_merge(s, best);
    look_up_merge(s, before_best);
    return true;
}

/* The longest token at `*start` that ends where a part does, or failing that anywhere. This finds
 * the tokens that no pair of others makes. */
static int32_t take_token(const spelling *s, uint32_t *start) {
    int32_t best = NO_TOKEN;
    bool best_is_aligned = false;
    uint32_t boundary = 0;
    uint32_t node = 0;
    for (uint32_t at = *start; at < s->length;) {
        node = tks_trie_child(s->trie, node, (uint8_t)s->bytes[at++]);
        if (!node)
            break;
        while (boundary < at)
            boundary = s->end[boundary];
        int32_t token = token_at(s->trie, node);
        if (token != NO_TOKEN && (boundary == at || !best_is_aligned)) {
            best = token;
            best_is_aligned = boundary == at;
            *start = at;
        }
    }
    return best;
}

/* Keeps to the tokens that the matcher takes, which a token budget can cut short. */
static tks_status offer(tks_matcher *matcher, const spelling *s, int32_t *tokens, size_t capacity,
                        size_t *count, tks_error *error) {
    tks_status status = TKS_OK;
    for (uint32_t start = 0; *count < capacity && !status;) {
        int32_t token = take_token(s, &start);
        status = token == NO_TOKEN ? TKS_ERROR_REFUSED : tks_matcher_probe(matcher, token, error);
        if (!status)
            tokens[(*count)++] = token;
    }
    tks_matcher_unprobe(matcher, *count);
    return status == TKS_ERROR_REFUSED ? TKS_OK : status;
}

tks_status tks_matcher_forced_tokens(tks_matcher *matcher, int32_t *tokens, size_t capacity,
                                     size_t *count, tks_error *error) {
    if (!matcher || !count || (capacity && !tokens))
        return tks_report(error, TKS_ERROR_ARGUMENT, "matcher, tokens and count must not be NULL");
    const tks_vocab *vocab = matcher->grammar->vocab;
    /* A tokenizer that drops a leading space also adds one. */
    size_t spaces = vocab->drops_leading_space && tks_matcher_now(matcher).tokens == 0;
    size_t forced = 0;
    spelling s = {.trie = vocab->index->whole, .bytes = " "};
    *count = 0;
    tks_status status = tks_matcher_forced_bytes(matcher, s.bytes + spaces,
                                                 MAX_FORCED_BYTES - spaces, &forced, error);
    if (status || forced == 0)
        return status;
    s.length = (uint32_t)(spaces + forced);
    cut(&s);
    for (uint32_t start = 0; start < s.length; start = s.end[start])
        look_up_merge(&s, start);
    while (merge_once(&s)) {
    }
    return offer(matcher, &s, tokens, capacity, count, error);
}
