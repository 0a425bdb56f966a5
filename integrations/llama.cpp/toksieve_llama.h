/* toksieve as a llama_sampler, in place of llama.cpp's grammar and sampler chain. Build
 * toksieve_llama.c with your program, against the llama.h that you use. */
#ifndef TOKSIEVE_LLAMA_H
#define TOKSIEVE_LLAMA_H

#include <llama.h>
#include <toksieve/toksieve.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The model's tokens, with the bytes that llama.cpp prints and every id at which it stops.
 * gpt-oss's markers are control tokens, though llama.cpp prints them. */
tks_status tks_llama_vocab_new(const struct llama_vocab *source, tks_vocab **vocab,
                               tks_error *error);

/* Makes a sampler from copies of `matcher` and `sampler`. Without a matcher it has no grammar.
 * Without a sampler it only masks, for the head of a chain. Accept only generated tokens: the
 * prompt goes to tks_sampler_set_prompt. Free it with llama_sampler_free, or with its chain.
 *
 * It refuses a grammar for another vocabulary, judging by the size, the EOS ids and about 256
 * pieces, and one that takes as text a token at which llama.cpp stops. */
tks_status tks_llama_sampler_new(const struct llama_vocab *source, const tks_matcher *matcher,
                                 const tks_sampler *sampler, struct llama_sampler **result,
                                 tks_error *error);

/* llama.cpp's calls cannot fail. So after a fault the sampler offers only EOS until it is reset,
 * and keeps the cause here: check it when a reply ends. NULL if all is well. */
const tks_error *tks_llama_sampler_error(const struct llama_sampler *sampler);

/* Gives the token that llama_sampler_sample would, and accepts it. It is faster, since it reads the
 * logits of output `index` where they lie. */
tks_status tks_llama_sample(struct llama_sampler *sampler, struct llama_context *context,
                            int32_t index, llama_token *token, tks_error *error);

#ifdef __cplusplus
}
#endif

#endif
