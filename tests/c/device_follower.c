#include "device_follower.h"

#include "base/bits.h"
#include "base/bytes.h"
#include "base/order.h"
#include "base/text.h"
#include "gpu/batch.h"
#include "shim.h"
#include "vocab/vocab.h"
#include <stdlib.h>

enum { MOST_TOKENS = 400, MOST_RANDOM_TOKENS = 12 };

void figures_add(figures *list, size_t figure) {
    if (list->count % 1024 == 0) {
        uint32_t *items = realloc(list->items, (list->count + 1024) * sizeof *items);
        assert_non_null(items);
        list->items = items;
    }
    list->items[list->count++] = (uint32_t)figure;
}

uint32_t figures_mean(figures list) {
    uint64_t sum = 0;
    for (size_t i = 0; i < list.count; i++)
        sum += list.items[i];
    return (uint32_t)(sum / (list.count + !list.count));
}

uint32_t figures_percentile(figures list, uint32_t percent) {
    qsort(list.items, list.count, sizeof *list.items, tks_compare_u32);
    return list.items[(list.count - 1) * percent / 100];
}

follower follower_open(const tks_vocab *vocab, size_t mask_cache_bytes) {
    size_t bytes = vocab->words * sizeof(uint32_t);
    tks_device_batch_options options = rig_options(1, 0);
    options.mask_cache_bytes = mask_cache_bytes;
    return (follower){.rig = rig_open(vocab, options, 1 << 20),
                      .vocab = vocab,
                      .mask = malloc(bytes),
                      .expected = malloc(bytes),
                      .device_mask = rig_new(NULL, bytes),
                      .device_token = rig_new(NULL, sizeof(int32_t))};
}

void follower_close(follower *f) {
    rig_close(&f->rig);
    rig_free(f->device_mask);
    rig_free(f->device_token);
    free(f->mask);
    free(f->expected);
    free(f->steps.items);
}

bool follower_start(follower *f, const tks_grammar *grammar) {
    tks_device_row row = rig_row(grammar, NULL);
    row.max_tokens = f->max_tokens;
    tks_shim_take_work(TKS_KERNEL_advance);
    rig_ok(tks_device_set_row(f->rig.batch, 0, &row, NULL, &error));
    return f->rig.batch->host_rows[0].grammar->device.kind == TKS_RESIDENT_GRAMMAR;
}

static void check_mask(follower *f, tks_matcher *matcher, tks_bytes text, tks_bytes name) {
    size_t words = f->vocab->words;
    rig_ok(tks_matcher_fill(matcher, f->expected, words, NULL, &error));
    rig_ok(tks_device_fill(f->rig.batch, 1, NULL, f->device_mask, words, NULL, &error));
    rig_read(f->mask, f->device_mask, words * sizeof *f->mask);
    for (uint32_t word = 0; word < words; word++) {
        if (f->mask[word] == f->expected[word])
            continue;
        uint32_t token = 32 * word + tks_ctz32(f->mask[word] ^ f->expected[word]);
        fail_msg("the device %s `%.*s` before `%.*s`, with status %d and max_tokens %u, in %.*s",
                 tks_bit_test(f->mask, token) ? "allows" : "forbids",
                 TKS_SHOW(tks_vocab_piece(f->vocab, (int32_t)token)), TKS_SHOW(text),
                 rig_int(f->rig.buffers.statuses), f->max_tokens, TKS_SHOW(name));
    }
    figures_add(&f->steps, tks_shim_take_work(TKS_KERNEL_advance).steps);
    f->walks += rig_int((const int32_t *)&f->rig.batch->memory.rows->took_walk) != 0;
}

/* The longest allowed token that starts the text, or at times a shorter one. -1 for none. */
static int32_t next_token(const follower *f, tks_bytes text) {
    const tks_trie *trie = f->vocab->index->whole;
    int32_t found = -1;
    for (uint32_t id = 1; id < f->vocab->count && !(f->vocab->roles[id] & TKS_TOKEN_TEXT); id++) {
        tks_bytes control = tks_piece(f->vocab, id);
        if (control.length <= text.length && !memcmp(control.data, text.data, control.length) &&
            tks_bit_test(f->mask, id))
            return (int32_t)id;
    }
    for (uint32_t at = 0, node = 0; at < text.length; at++) {
        if (!(node = tks_trie_child(trie, node, (uint8_t)text.data[at])) ||
            (found >= 0 && f->shortens && !rig_below(f->shortens)))
            break;
        const tks_trie_item *item = &trie->items[trie->nodes[node].first_item];
        if (trie->nodes[node].first_item < trie->nodes[node + 1].first_item &&
            tks_bit_test(f->mask, item->token))
            found = (int32_t)item->token;
    }
    return found;
}

static int32_t random_token(const follower *f) {
    uint32_t token = rig_below(f->vocab->width);
    while (!tks_bit_test(f->mask, token))
        token = (token + 1) % f->vocab->width;
    return (int32_t)token;
}

void follower_read(follower *f, const tks_grammar *grammar, tks_bytes text, tks_bytes name) {
    tks_matcher *matcher;
    tks_matcher_options options = {.size = sizeof options, .max_tokens = f->max_tokens};
    rig_ok(tks_matcher_new(grammar, &options, &matcher, &error));
    size_t most_random = f->max_tokens ? MOST_TOKENS : f->strays ? MOST_RANDOM_TOKENS : 0;
    for (size_t i = 0; i < MOST_TOKENS && !tks_matcher_is_terminated(matcher); i++) {
        check_mask(f, matcher, text, name);
        int32_t token = next_token(f, text);
        if (token < 0 && !most_random--)
            break;
        if (token < 0 || (f->strays && !rig_below(f->strays)))
            token = random_token(f);
        else
            text = tks_bytes_from(text, tks_piece(f->vocab, (uint32_t)token).length);
        rig_ok(tks_matcher_accept(matcher, token, &error));
        rig_write(f->device_token, &token, sizeof token);
        rig_ok(tks_device_accept(f->rig.batch, 1, f->device_token, NULL, &error));
    }
    bool forced = tks_matcher_forced_by_budget(matcher);
    if (tks_matcher_is_terminated(matcher))
        assert_int_equal(rig_int(f->rig.buffers.statuses),
                         forced ? TKS_ROW_FORCED_BY_BUDGET : TKS_ROW_FINISHED);
    f->narrowed += forced;
    tks_matcher_free(matcher);
}

uint32_t follower_misses(const follower *f) {
    return (uint32_t)(100 * f->walks / (f->steps.count + !f->steps.count));
}

/* The first tag that starts in the text, or nothing. */
static tks_bytes first_tag(tks_bytes text) {
    enum { LONGEST = 40 };
    const char *open = memchr(text.data, '<', text.length);
    const char *close = open ? memchr(open, '>', (size_t)(text.data + text.length - open)) : NULL;
    return (tks_bytes){open, close && close - open < LONGEST ? (size_t)(close - open + 1) : 0};
}

tks_vocab *follower_vocab(const tks_bytes *texts, size_t text_count, size_t count, size_t controls,
                          tks_leading_space leading_space) {
    enum { LONGEST = 14 };
    tks_bytes *pieces = calloc(count, sizeof *pieces);
    int32_t *control_ids = calloc(controls + 1, sizeof *control_ids);
    char bytes[256];
    size_t made = 1;
    pieces[0] = tks_bytes_of("[EOS]");
    for (size_t tries = 0; tries < 8 * controls && made <= controls; tries++) {
        tks_bytes text = texts[rig_below(text_count)];
        tks_bytes tag = first_tag(tks_bytes_from(text, rig_below(text.length)));
        for (size_t id = 1; id < made && tag.length; id++)
            tag.length *= !tks_bytes_equal(pieces[id], tag);
        control_ids[made - 1] = (int32_t)made;
        pieces[made] = tag;
        made += tag.length > 0;
    }
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = (const int32_t[]){0};
    options.eos_count = 1;
    options.control_ids = control_ids;
    options.control_count = made - 1;
    options.leading_space = leading_space;
    for (size_t byte = 0; byte < sizeof bytes; byte++) {
        bytes[byte] = (char)byte;
        pieces[made++] = (tks_bytes){bytes + byte, 1};
    }
    /* As a first token, each of these loses its space and begins the first text. */
    char spaced[LONGEST + 1] = " ";
    size_t longest = tks_min64(texts->length, LONGEST);
    memcpy(spaced + 1, texts->data, longest);
    for (size_t length = 1;
         leading_space == TKS_LEADING_SPACE_DROP && length <= longest && made < count; length++)
        pieces[made++] = (tks_bytes){spaced, 1 + length};
    while (made < count) {
        tks_bytes text = texts[rig_below(text_count)];
        tks_bytes piece = tks_bytes_from(text, rig_below(text.length));
        size_t length = 2 + rig_below(1 + rig_below(LONGEST));
        pieces[made] = (tks_bytes){piece.data, length};
        made += length <= piece.length;
    }
    tks_vocab *vocab;
    rig_ok(tks_vocab_new(pieces, count, &options, &vocab, &error));
    free(control_ids);
    free(pieces);
    return vocab;
}
