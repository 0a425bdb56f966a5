#include "support.h"

#include "base/bytes.h"
#include "base/utf8.h"
#include "exercise.h"
#include <stdio.h>
#include <stdlib.h>

void fuzz_fail(const char *what, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, what);
    abort();
}

void fuzz_check_error(tks_status status, const tks_error *error) {
    if (!status)
        return;
    tks_bytes message = {error->message, strnlen(error->message, sizeof error->message)};
    REQUIRE(error->status == status);
    REQUIRE(message.length && message.length < sizeof error->message);
    REQUIRE(tks_utf8_valid_length(message) == message.length);
    if (status == TKS_ERROR_MEMORY || (status == TKS_ERROR_LIMIT && !strstr(message.data, "limit")))
        fuzz_fail(message.data, __FILE__, __LINE__);
}

/* Bits 0 to 2 choose the limit, and bits 3 to 5 say how low it goes. */
static void lower_a_limit(tks_grammar_options *options, unsigned bits) {
    uint32_t level = bits >> 3 & 7;
    uint32_t *small[] = {&options->max_nesting, &options->max_ref_depth, &options->max_alternatives,
                         &options->max_stacks};
    if (!level)
        return;
    if ((bits & 7) < 4)
        *small[bits & 7] = level - 1;
    else if ((bits & 7) == 4)
        options->max_states = options->max_earley_items = 1U << level;
    else if ((bits & 7) == 5)
        options->max_memory = (size_t)2048 << level;
    else if ((bits & 7) == 6)
        options->max_step_work = (uint64_t)1 << 2 * level;
    else
        options->max_matcher_memory = (size_t)4 << 2 * level;
}

bool fuzz_read_request(tks_bytes input, const char *letters, fuzz_request *request) {
    static const char kinds[] = "SRGLTC";
    if (input.length < 3 || !input.data[0] || !strchr(letters, input.data[0]))
        return false;
    unsigned bits = (uint8_t)input.data[1];
    *request = (fuzz_request){.kind = (tks_grammar_kind)(strchr(kinds, input.data[0]) - kinds),
                              .source = {input.data + 3, input.length - 3},
                              .seed = tks_hash(input)};
    tks_grammar_options *options = &request->options;
    tks_grammar_options_init(options, sizeof *options);
    options->max_work = 300000;
    options->max_step_work = 100000;
    options->key_order = bits & 1 ? TKS_KEY_ORDER_ANY : TKS_KEY_ORDER_SCHEMA;
    options->closed = bits & 2;
    options->lenient = bits & 4;
    if (bits & 8) {
        options->item_separator = ", ";
        options->key_separator = ": ";
    }
    if (bits >> 4 & 3)
        options->max_whitespace = (bits >> 4 & 3) - 1;
    lower_a_limit(options, (uint8_t)input.data[2]);
    const char *end = input.data + input.length;
    const char *cut = memchr(request->source.data, 0, request->source.length);
    if (cut && request->kind == TKS_GRAMMAR_JSON_SCHEMA) {
        request->source.length = (size_t)(cut - request->source.data);
        request->document = (tks_document){TKS_LITERAL("d"), {cut + 1, (size_t)(end - cut - 1)}};
        options->documents = &request->document;
        options->document_count = 1;
    }
    return true;
}

tks_status fuzz_run_request(const tks_vocab *vocab, const fuzz_request *request, uint32_t calls,
                            tks_error *error) {
    tks_grammar *grammar;
    tks_status status =
        tks_grammar_compile(vocab, request->kind, request->source.data, request->source.length,
                            &request->options, &grammar, error);
    if (!status) {
        status = exercise_matcher(grammar, request->seed, calls, error);
        if (status && status != TKS_ERROR_LIMIT)
            fuzz_fail(error->message, __FILE__, __LINE__);
    }
    fuzz_check_error(status, error);
    tks_grammar_free(grammar);
    return status;
}

int fuzz_front_ends(tks_bytes input, const char *letters) {
    enum { CALLS = 2 };
    static tks_vocab *cached, *uncached;
    if (!cached)
        REQUIRE(!exercise_vocab(1 << 20, &cached, NULL) && !exercise_vocab(0, &uncached, NULL));
    fuzz_request request;
    if (!fuzz_read_request(input, letters, &request))
        return 0;
    tks_error warm, cold;
    tks_status status = fuzz_run_request(cached, &request, CALLS, &warm);
    if (request.seed >> 8 & 7)
        return 0;
    REQUIRE(fuzz_run_request(cached, &request, CALLS, &warm) == status);
    REQUIRE(fuzz_run_request(uncached, &request, CALLS, &cold) == status);
    REQUIRE(!status || strcmp(warm.message, cold.message) == 0);
    return 0;
}
