/* The ways in which tokenizer files encode a token's bytes as printable text. */
#ifndef TKS_VOCAB_FILES_TOKEN_ENCODING_H
#define TKS_VOCAB_FILES_TOKEN_ENCODING_H

#include "base/bytes.h"
#include "base/scope.h"

#define TKS_SPACE_MARK TKS_LITERAL("\xE2\x96\x81")

/* All zeros leaves each token as it is. */
typedef struct tks_token_encoding {
    bool byte_level;      /* one character for each byte, in GPT-2's alphabet */
    bool byte_fallback;   /* a token such as <0x0A> is that byte */
    tks_bytes space_mark; /* stands for a space, as TKS_SPACE_MARK does in SentencePiece */
} tks_token_encoding;

/* The token's bytes. One that has a character outside a byte-level alphabet is `text` itself, as in
 * the tokenizers library. */
tks_bytes tks_decode_token(tks_scope *scope, const tks_token_encoding *encoding, tks_bytes text);

/* tiktoken's and Mistral's files write a token's bytes in base64, with its padding. The data is
 * NULL for any other text. */
tks_bytes tks_base64_decode(tks_scope *scope, tks_bytes text);

#endif
