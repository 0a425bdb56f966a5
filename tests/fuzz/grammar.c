/* Fuzzes one front end, chosen by FUZZ_KIND, and then the matcher on whatever compiles. */
#include "base/bytes.h"
#include "exercise.h"
#include <stdio.h>
#include <stdlib.h>

#ifndef FUZZ_KIND
#define FUZZ_KIND TKS_GRAMMAR_JSON_SCHEMA
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tks_vocab *vocab;
    tks_error error;
    if (!vocab && exercise_vocab(1 << 20, &vocab, &error))
        abort();
    tks_bytes source = {(const char *)data, size};
    uint64_t seed = tks_hash(source);
    tks_grammar_options options;
    tks_grammar_options_init(&options, sizeof options);
    options.max_work = 300000;
    options.key_order = seed >> 8 & 1 ? TKS_KEY_ORDER_ANY : TKS_KEY_ORDER_SCHEMA;
    options.closed = (seed >> 9 & 3) == 0;
    options.lenient = seed >> 11 & 1;
    options.max_whitespace = seed >> 12 & 3;
    if ((seed >> 14 & 3) == 0) {
        options.item_separator = ", ";
        options.key_separator = ": ";
    }
    tks_grammar *grammar;
    if (tks_grammar_compile(vocab, FUZZ_KIND, source.data, size, &options, &grammar, &error))
        return 0;
    tks_status status = exercise_matcher(grammar, seed, 10, &error);
    tks_grammar_free(grammar);
    if (status && status != TKS_ERROR_LIMIT) {
        (void)fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return 0;
}
