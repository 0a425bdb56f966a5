/* Puts a grammar through every matcher call, for the tests and fuzzers that vary something else. */
#ifndef TKS_TESTS_EXERCISE_H
#define TKS_TESTS_EXERCISE_H

#include <toksieve/toksieve.h>

/* Returned when two calls contradict each other. No call of the library returns it. */
#define EXERCISE_CONTRADICTION ((tks_status)255)

/* Every byte, tokens that cross quotes and characters, the control token <c>, and EOS. */
tks_status exercise_vocab(size_t cache_bytes, tks_vocab **vocab, tks_error *error);

/* The same, but half of the longer tokens are cut from `text`, and the seed decides the others and
 * whether a leading space is dropped. */
tks_status exercise_vocab_from(tks_bytes text, uint64_t seed, tks_vocab **vocab, tks_error *error);

/* Makes `calls` seeded random calls, checking each mask against the naive one. Returns the first
 * error; as the vocabulary has every byte, a dead end is one. */
tks_status exercise_matcher(const tks_grammar *grammar, uint64_t seed, uint32_t calls,
                            tks_error *error);

#endif
