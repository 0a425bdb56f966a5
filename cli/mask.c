/* toksieve mask: the tokens that may come after the start of a text. */
#include "commands.h"
#include "show.h"
#include "stop.h"
#include <stdlib.h>

static void show_token_in_json(const tks_vocab *vocab, int32_t token) {
    tks_bytes piece = tks_vocab_piece(vocab, token);
    printf("{\"id\": %d, \"text\": ", token);
    show_json_string(piece);
    printf(", \"hex\": \"");
    for (size_t at = 0; at < piece.length; at++)
        printf("%02x", (uint8_t)piece.data[at]);
    printf("\", \"control\": %s, \"eos\": %s}", json_boolean(tks_vocab_is_control(vocab, token)),
           json_boolean(is_eos(vocab, token)));
}

static void show_token_in_words(const tks_vocab *vocab, int32_t token) {
    printf("%7d  ", token);
    show_quoted(stdout, tks_vocab_piece(vocab, token));
    if (is_eos(vocab, token))
        printf("  (EOS)");
    else if (tks_vocab_is_control(vocab, token))
        printf("  (control)");
    putchar('\n');
}

static void show_in_json(const job *self, const id_list *allowed, size_t shown) {
    job_begin_json(self, true);
    printf(", \"allowed\": %zu, \"width\": %zu, \"complete\": %s, \"tokens\": [", allowed->count,
           tks_vocab_width(self->vocab), json_boolean(tks_matcher_is_complete(self->matcher)));
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? ", " : "", stdout);
        show_token_in_json(self->vocab, allowed->items[i]);
    }
    puts("]}");
}

static void show_in_words(const job *self, const id_list *allowed, size_t shown) {
    printf("%zu of %zu tokens allowed%s\n", allowed->count, tks_vocab_width(self->vocab),
           tks_matcher_is_complete(self->matcher) ? "; the text is complete" : "");
    for (size_t i = 0; i < shown; i++)
        show_token_in_words(self->vocab, allowed->items[i]);
    if (shown < allowed->count)
        printf("and %zu more; --limit 0 lists them all\n", allowed->count - shown);
}

static void show_mask(const job *self, const uint32_t *mask) {
    size_t width = tks_vocab_width(self->vocab);
    id_list allowed = {resize(NULL, width, sizeof *allowed.items), 0};
    for (size_t token = 0; token < width; token++)
        if (mask_allows(mask, token))
            allowed.items[allowed.count++] = (int32_t)token;
    size_t limit = (size_t)self->args.limit;
    size_t shown = limit && limit < allowed.count ? limit : allowed.count;
    if (self->args.json)
        show_in_json(self, &allowed, shown);
    else
        show_in_words(self, &allowed, shown);
    free(allowed.items);
}

int run_mask(job *self) {
    tks_matcher *matcher = self->matcher;
    tks_error *error = &self->error;
    tks_bytes text = self->text;
    if (text.length &&
        !job_accepted(self, tks_matcher_accept_text(matcher, text.data, text.length, error))) {
        report_stop(self, error->offset);
        return EXIT_NO;
    }
    tks_status status = TKS_OK;
    for (size_t i = 0; !status && i < self->args.tokens.count; i++)
        status = tks_matcher_accept(matcher, self->args.tokens.items[i], error);
    size_t words = tks_mask_words(tks_vocab_width(self->vocab));
    uint32_t *mask = resize(NULL, words, sizeof *mask);
    if (!status)
        status = tks_matcher_fill(matcher, mask, words, NULL, error);
    if (!status)
        show_mask(self, mask);
    free(mask);
    if (!status)
        return EXIT_YES;
    report_error(self->args.json, error);
    return status == TKS_ERROR_REFUSED || status == TKS_ERROR_DEAD_END ? EXIT_NO : EXIT_TROUBLE;
}
