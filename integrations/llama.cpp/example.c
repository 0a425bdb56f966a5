/* A GGUF model and a schema in, JSON out. */
#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t number(const char *text) {
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (end == text || *end || value > UINT32_MAX)
        die("not a whole number from 0 to 4294967295: ", text);
    return (uint32_t)value;
}

int main(int argc, char **argv) {
    if (argc < 4 || argc > 6)
        die("usage: llama-json MODEL.gguf SCHEMA.json PROMPT [MAX_TOKENS [SEED]]", "");
    tks_grammar_options spacing;
    tks_grammar_options_init(&spacing, sizeof spacing);
    spacing.item_separator = ", ";
    spacing.key_separator = ": ";
    tks_matcher_options budget;
    tks_matcher_options_init(&budget, sizeof budget);
    budget.max_tokens = argc > 4 ? number(argv[4]) : 256;
    tks_sampler_options settings;
    tks_sampler_options_init(&settings, sizeof settings);
    settings.temperature = 0.8f;
    settings.has_seed = argc > 5;
    settings.seed = settings.has_seed ? number(argv[5]) : 0;

    char *schema = read_text(argv[2]);
    struct llama_context *context = open_model(argv[1]);
    tks_error error;
    tks_vocab *vocab;
    tks_grammar *grammar;
    tks_matcher *matcher;
    tks_sampler *sampler;
    struct llama_sampler *sieve;
    TRY(tks_llama_vocab_new(vocab_of(context), &vocab, &error));
    TRY(tks_grammar_compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, schema, strlen(schema), &spacing,
                            &grammar, &error));
    TRY(tks_matcher_new(grammar, &budget, &matcher, &error));
    TRY(tks_sampler_new(&settings, &sampler, &error));
    TRY(tks_llama_sampler_new(vocab_of(context), matcher, sampler, &sieve, &error));

    feed_prompt(context, argv[3]);
    for (llama_token token;; feed_token(context, token)) {
        TRY(tks_llama_sample(sieve, context, -1, &token, &error));
        if (llama_vocab_is_eog(vocab_of(context), token))
            break;
        tks_bytes piece = tks_vocab_piece(vocab, token);
        fwrite(piece.data, 1, piece.length, stdout);
        fflush(stdout);
    }
    putchar('\n');

    llama_sampler_free(sieve);
    tks_sampler_free(sampler);
    tks_matcher_free(matcher);
    tks_grammar_free(grammar);
    tks_vocab_free(vocab);
    close_model(context);
    free(schema);
}
