/* Tokens as a tokenizer file lists them: in any order, and perhaps with unused ids between. */
#ifndef TKS_VOCAB_FILES_LISTING_H
#define TKS_VOCAB_FILES_LISTING_H

#include "base/json.h"
#include "base/text.h"
#include "vocab/files/token_encoding.h"
#include "vocab/vocab.h"

/* Keeps a few bytes of a file from asking for a table of millions of ids. */
#define TKS_MAX_UNUSED_IDS (1U << 20)

typedef struct tks_listed_token {
    tks_bytes piece;
    uint32_t id;
    bool control;
    bool added; /* takes the place of an earlier token with its id, which is otherwise a fault */
} tks_listed_token;

typedef TKS_VEC(int32_t) tks_token_ids;

typedef struct tks_listing {
    TKS_VEC(tks_listed_token) tokens;
    tks_token_ids eos_ids;
    tks_token_encoding encoding;
    bool drops_leading_space;
    bool omits_special_tokens; /* so EOS and control ids may lie past the last token */
    bool config_overrides;     /* a folder's config may rename its tokens, or make them special */
    bool adds_plain_text;      /* added tokens are not in the byte alphabet */
} tks_listing;

/* Reads decimal digits. False unless they are an id below TKS_MAX_TOKENS. */
bool tks_parse_token_id(tks_bytes digits, uint32_t *id);
#define TKS_BAD_TOKEN_ID "a token id must be a whole number from 0, below the limit TKS_MAX_TOKENS"

/* The same for a JSON value, which may be NULL. */
static inline bool tks_json_token_id(const tks_json *value, uint32_t *id) {
    return value && value->kind == TKS_JSON_NUMBER && tks_parse_token_id(tks_json_text(value), id);
}

/* SentencePiece's numbers for the kinds of pieces that are text, which GGUF has too. */
enum { TKS_PIECE_NORMAL = 1, TKS_PIECE_USER_DEFINED = 4, TKS_PIECE_BYTE = 6 };

/* Lists the next token, and returns whether it is a control token. Any other kind is one, as it is
 * no part of a text, and so is a normal piece outside the byte alphabet, for which llama.cpp prints
 * an error mark. A user-defined piece stays as it is written. */
bool tks_listing_add_piece(tks_scope *scope, tks_listing *listing, tks_bytes text, uint64_t kind);

/* Lists an added token, which Hugging Face's files describe by its content and `special`. */
void tks_listing_add(tks_scope *scope, tks_listing *listing, uint32_t id, tks_bytes content,
                     bool special);

/* One more than the largest id. */
uint32_t tks_listing_id_count(const tks_listing *listing);

/* The id of the token with this piece, or -1. */
int32_t tks_listing_find(const tks_listing *listing, tks_bytes piece);

/* The pieces by id, and the ids of the control tokens. An unused id gets an empty piece. */
tks_bytes_vec tks_listing_pieces(tks_scope *scope, const tks_listing *listing,
                                 tks_token_ids *control_ids);

#endif
