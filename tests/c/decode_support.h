/* What the C tests of the decoding layer share: a vocabulary of bytes and pairs, a grammar of each
 * kind, and a group of rows that decodes from fixed logits. */
#ifndef TKS_TESTS_DECODE_SUPPORT_H
#define TKS_TESTS_DECODE_SUPPORT_H

#include <toksieve/toksieve.h>

enum { DECODE_WIDTH = 512, DECODE_EOS = 511, DECODE_WORDS = DECODE_WIDTH / 32 };
enum { DECODE_SOURCES = 4, DECODE_ROWS = 12, DECODE_DRAFTS = 2, DECODE_STEPS = 40 };
enum { DECODE_POSITIONS = DECODE_ROWS * (DECODE_DRAFTS + 1) };

typedef struct decode_source {
    tks_grammar_kind kind;
    const char *text;
} decode_source;

extern const decode_source decode_sources[DECODE_SOURCES];

/* Token b is the byte b for b below 256. */
tks_vocab *decode_vocab_new(size_t cache_bytes);

/* `rows` rows, which depend only on `step`. */
tks_logit_rows decode_logits(size_t step, size_t rows);

typedef struct decode_group {
    tks_matcher *matchers[DECODE_ROWS];
    tks_sampler *samplers[DECODE_ROWS];
} decode_group;

/* The rows take turns at the compiler's grammars. Free the group whatever the status. */
tks_status decode_group_init(decode_group *group, tks_compiler *compiler);
void decode_group_free(decode_group *group);

/* Resets the rows and runs DECODE_STEPS steps, with the forced tokens as drafts and early masks in
 * every other step. Gives a hash of all the tokens, or the first error of a call or a row. */
tks_status decode_group_run(decode_group *group, tks_batch *batch, uint64_t *hash);

#endif
