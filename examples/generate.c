/* Writes JSON that fits a schema, one token at a time: generate TOKENIZER EOS_ID */
#include <stdio.h>
#include <stdlib.h>
#include <toksieve/toksieve.h>

#define TRY(call) ((call) ? (fprintf(stderr, "%s\n", error.message), exit(1)) : (void)0)

static const char schema[] = "{\"type\": \"array\", \"minItems\": 2, \"maxItems\": 5, \"items\": "
                             "{\"enum\": [\"red\", \"green\", {\"grey\": 0.5}]}}";

int main(int argc, char **argv) {
    tks_error error = {.message = "usage: generate TOKENIZER EOS_ID"};
    TRY(argc != 3);
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = &(int32_t){(int32_t)strtol(argv[2], NULL, 10)};
    options.eos_count = 1;
    tks_grammar_options compact;
    tks_grammar_options_init(&compact, sizeof compact);
    compact.max_whitespace = 0;
    tks_vocab *vocab;
    tks_grammar *grammar;
    tks_matcher *matcher;
    tks_sampler *sampler;
    TRY(tks_vocab_from_file(argv[1], &options, &vocab, &error));
    TRY(tks_grammar_compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, schema, sizeof schema - 1, &compact,
                            &grammar, &error));
    TRY(tks_matcher_new(grammar, NULL, &matcher, &error));
    TRY(tks_sampler_new(NULL, &sampler, &error));
    size_t width = tks_vocab_width(vocab), words = tks_mask_words(width);
    float *logits = calloc(width, sizeof *logits); /* a model would write these at each step */
    uint32_t *mask = calloc(words, sizeof *mask);
    const tks_row row = {logits, TKS_DTYPE_F32, width, mask, words};
    for (int32_t token; !tks_matcher_is_terminated(matcher);) {
        TRY(tks_matcher_fill(matcher, mask, words, NULL, &error));
        TRY(tks_sampler_sample(sampler, &row, TKS_NEXT_STEP, &token, &error));
        TRY(tks_matcher_accept(matcher, token, &error));
        tks_bytes piece = tks_vocab_piece(vocab, token);
        fwrite(piece.data, 1, tks_matcher_is_terminated(matcher) ? 0 : piece.length, stdout);
    }
    free(logits);
    free(mask);
    tks_sampler_free(sampler);
    tks_matcher_free(matcher);
    tks_grammar_free(grammar);
    tks_vocab_free(vocab);
    putchar('\n');
}
