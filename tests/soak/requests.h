/* Invented traffic for the soak test: a vocabulary, and a new schema for each number. */
#ifndef TESTS_SOAK_REQUESTS_H
#define TESTS_SOAK_REQUESTS_H

#include <toksieve/toksieve.h>

/* Token b is the byte b, the last token is EOS, and the rest are words and bits of JSON. */
tks_status invent_vocab(size_t size, size_t cache_bytes, tks_vocab **vocab, tks_error *error);

/* A number below `bound`, from a state that may start anywhere. */
uint32_t random_below(uint64_t *state, uint32_t bound);

typedef struct schema {
    char text[16 << 10];
    size_t length;
    uint64_t random;
    bool refused; /* it has a keyword that cannot be enforced */
} schema;

/* No two numbers give the same schema, and most bring new automata too. */
void invent_schema(uint64_t number, schema *out);

#endif
