/* What the example and the benchmark share: a model with one sequence, and exits on failure. */
#ifndef TOKSIEVE_LLAMA_PROGRAM_H
#define TOKSIEVE_LLAMA_PROGRAM_H

#include "toksieve_llama.h"

_Noreturn void die(const char *message, const char *subject);

/* Exits with the message of `error`, which the caller declares, if the call fails. */
#define TRY(call) ((call) ? die(error.message, "") : (void)0)

/* The file's text, ending in NUL. The caller frees it. */
char *read_text(const char *path);

int count_in_environment(const char *name, int otherwise);

/* Loads a model. It runs on $THREADS threads, or llama.cpp's default. */
struct llama_context *open_model(const char *path);
void close_model(struct llama_context *context);
const struct llama_vocab *vocab_of(const struct llama_context *context);

/* Starts the sequence anew with a user's message, in the model's chat template if it has one. */
void feed_prompt(struct llama_context *context, const char *prompt);
void feed_token(struct llama_context *context, llama_token token);

#endif
