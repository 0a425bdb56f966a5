/* What the fuzzers share: reading a request from an input, and judging an outcome. */
#ifndef TKS_FUZZ_SUPPORT_H
#define TKS_FUZZ_SUPPORT_H

#include <toksieve/toksieve.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *what, const char *file, int line);
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

/* A failed call must have described its fault in UTF-8, and a limit must call itself one. */
void fuzz_check_error(tks_status status, const tks_error *error);

/* An input is a letter for the kind (Schema, Regex, Gbnf, Lark, Tag, Choice), two bytes for the
 * options, of which "@@" is the defaults, and the source. After a NUL may come the document "d". */
typedef struct fuzz_request {
    tks_grammar_kind kind;
    tks_bytes source;
    tks_grammar_options options;
    tks_document document;
    uint64_t seed;
} fuzz_request;

/* False unless the input starts with one of `letters`. */
bool fuzz_read_request(tks_bytes input, const char *letters, fuzz_request *request);

/* Compiles, makes `calls` random calls on the result, and returns the first fault. */
tks_status fuzz_run_request(const tks_vocab *vocab, const fuzz_request *request, uint32_t calls,
                            tks_error *error);

/* Fuzzes the front ends that `letters` name. Now and then it checks that a vocabulary without a
 * cache gives the same outcome. */
int fuzz_front_ends(tks_bytes input, const char *letters);

#endif
