/* Compares the fast mask with the naive one along a random walk, for every kind of grammar. Each
 * input has a vocabulary of its own, with tokens cut from its source. */
#include "exercise.h"
#include "support.h"

enum { CALLS = 24 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tks_vocab *plain;
    tks_error error;
    fuzz_request request;
    if (!plain)
        REQUIRE(!exercise_vocab(1 << 20, &plain, NULL));
    /* Most inputs do not compile, and are not worth a vocabulary. */
    if (!fuzz_read_request((tks_bytes){(const char *)data, size}, "SRGLTC", &request) ||
        fuzz_run_request(plain, &request, 0, &error))
        return 0;
    tks_vocab *vocab;
    REQUIRE(!exercise_vocab_from(request.source, request.seed, &vocab, NULL));
    fuzz_run_request(vocab, &request, CALLS, &error);
    tks_vocab_free(vocab);
    return 0;
}
