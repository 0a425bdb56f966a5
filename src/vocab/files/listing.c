#include "vocab/files/listing.h"

bool tks_parse_token_id(tks_bytes digits, uint32_t *id) {
    uint64_t value;
    size_t count = tks_read_digits(digits, 0, 10, SIZE_MAX, &value);
    *id = (uint32_t)value;
    return count && count == digits.length && value < TKS_MAX_TOKENS;
}

bool tks_listing_add_piece(tks_scope *scope, tks_listing *listing, tks_bytes text, uint64_t kind) {
    tks_listed_token token = {
        .piece = text, .id = listing->tokens.count, .control = kind != TKS_PIECE_USER_DEFINED};
    if (kind == TKS_PIECE_NORMAL || kind == TKS_PIECE_BYTE) {
        tks_token_encoding encoding = listing->encoding;
        encoding.byte_fallback = kind == TKS_PIECE_BYTE;
        token.piece = tks_decode_token(scope, &encoding, text);
        token.control =
            kind == TKS_PIECE_NORMAL && encoding.byte_level && token.piece.data == text.data;
    }
    TKS_PUSH(scope, listing->tokens, token);
    return token.control;
}

void tks_listing_add(tks_scope *scope, tks_listing *listing, uint32_t id, tks_bytes content,
                     bool special) {
    if (!special && !listing->adds_plain_text)
        content = tks_decode_token(scope, &listing->encoding, content);
    TKS_PUSH(scope, listing->tokens,
             (tks_listed_token){.piece = content, .id = id, .control = special, .added = true});
}

uint32_t tks_listing_id_count(const tks_listing *listing) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < listing->tokens.count; i++)
        count = tks_max(count, listing->tokens.items[i].id + 1);
    return count;
}

int32_t tks_listing_find(const tks_listing *listing, tks_bytes piece) {
    /* Added tokens come last, and win over an ordinary token with the same bytes. */
    for (uint32_t i = listing->tokens.count; i-- > 0;)
        if (tks_bytes_equal(listing->tokens.items[i].piece, piece))
            return (int32_t)listing->tokens.items[i].id;
    return -1;
}

tks_bytes_vec tks_listing_pieces(tks_scope *scope, const tks_listing *listing,
                                 tks_token_ids *control_ids) {
    uint32_t count = tks_listing_id_count(listing);
    if (!count)
        tks_fail(scope, TKS_ERROR_TOKENIZER, "the tokenizer has no tokens");
    if (count > listing->tokens.count + TKS_MAX_UNUSED_IDS)
        tks_fail(scope, TKS_ERROR_LIMIT,
                 "id %u leaves more ids without a token than the limit TKS_MAX_UNUSED_IDS (%u)",
                 count - 1, TKS_MAX_UNUSED_IDS);
    tks_bytes *pieces = TKS_NEW(scope, tks_bytes, count);
    bool *is_control = TKS_NEW(scope, bool, count);
    for (uint32_t i = 0; i < listing->tokens.count; i++) {
        const tks_listed_token *token = &listing->tokens.items[i];
        if (pieces[token->id].data && !token->added)
            tks_fail(scope, TKS_ERROR_TOKENIZER, "two tokens have the id %u", token->id);
        pieces[token->id] = token->piece;
        is_control[token->id] = token->control;
    }
    for (uint32_t id = 0; id < count; id++)
        if (is_control[id])
            TKS_PUSH(scope, *control_ids, (int32_t)id);
    return (tks_bytes_vec){pieces, count, count};
}
