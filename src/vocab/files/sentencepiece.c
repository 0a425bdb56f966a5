/* SentencePiece's .model: a protocol buffer, of which decoding depends on only a few fields. */
#include "vocab/files/readers.h"

/* The numbers of sentencepiece_model.proto's fields, by message. */
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3, MODEL_DENORMALIZER = 5 };
enum { PIECE_TEXT = 1, PIECE_KIND = 3 };
enum { TRAINER_EOS_PIECE = 47 };
enum { NORMALIZER_RULES = 2, NORMALIZER_ADDS_SPACE = 3, NORMALIZER_TRIMS_SPACES = 4 };

/* ---- Protocol buffers ---- */

enum { WIRE_NUMBER = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

/* What is left of a message. */
typedef struct {
    tks_scope *scope;
    const char *file; /* its first byte, for the place of a fault */
    tks_bytes rest;
} message;

typedef struct {
    uint64_t id, wire_type;
    uint64_t number;
    message content;
} field;

static _Noreturn void fail_damaged(const message *in) {
    tks_fail(in->scope, TKS_ERROR_TOKENIZER,
             "the SentencePiece model is cut short or damaged at byte %td",
             in->rest.data - in->file);
}

static tks_bytes take(message *in, uint64_t length) {
    if (length > in->rest.length)
        fail_damaged(in);
    tks_bytes bytes = {in->rest.data, (size_t)length};
    in->rest = (tks_bytes){bytes.data + length, in->rest.length - bytes.length};
    return bytes;
}

static uint64_t take_number(message *in) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*take(in, 1).data;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    fail_damaged(in);
}

/* False at the end of the message. */
static bool next_field(message *in, field *out) {
    if (!in->rest.length)
        return false;
    uint64_t tag = take_number(in);
    *out = (field){.id = tag >> 3, .wire_type = tag & 7, .content = *in};
    if (!out->id)
        fail_damaged(in);
    if (out->wire_type == WIRE_NUMBER)
        out->number = take_number(in);
    else if (out->wire_type == WIRE_BYTES)
        out->content.rest = take(in, take_number(in));
    else if (out->wire_type == WIRE_32_BITS || out->wire_type == WIRE_64_BITS)
        take(in, out->wire_type == WIRE_32_BITS ? 4 : 8);
    else
        fail_damaged(in);
    return true;
}

static bool is_field(const field *found, uint64_t id, uint64_t wire_type) {
    return found->id == id && found->wire_type == wire_type;
}

/* Overwrites each wanted field that the message has. The others keep their defaults. */
static void read_fields(message *in, field *wanted, size_t count) {
    for (field found; next_field(in, &found);)
        for (size_t i = 0; i < count; i++)
            if (is_field(&found, wanted[i].id, wanted[i].wire_type))
                wanted[i] = found;
}

/* ---- The model ---- */

bool tks_starts_like_sentencepiece(tks_bytes start) {
    /* The first field is a piece, whose own first field is its text. */
    const uint8_t *bytes = (const uint8_t *)start.data;
    return start.length > 4 && bytes[0] == (MODEL_PIECE << 3 | WIRE_BYTES) &&
           bytes[2] == (PIECE_TEXT << 3 | WIRE_BYTES) && bytes[3] < bytes[1];
}

static void read_piece(message *piece, tks_listing *listing) {
    field fields[] = {{.id = PIECE_TEXT, .wire_type = WIRE_BYTES},
                      {.id = PIECE_KIND, .wire_type = WIRE_NUMBER, .number = TKS_PIECE_NORMAL}};
    read_fields(piece, fields, TKS_COUNT_OF(fields));
    tks_bytes text = fields[0].content.rest;
    uint64_t kind = fields[1].number;
    if (!text.length)
        fail_damaged(piece);
    /* Unlike llama.cpp, sentencepiece decodes user-defined pieces too. */
    tks_listing_add_piece(piece->scope, listing, text,
                          kind == TKS_PIECE_USER_DEFINED ? TKS_PIECE_NORMAL : kind);
}

void tks_read_sentencepiece(tks_scope *scope, tks_bytes source, tks_listing *listing) {
    message in = {scope, source.data, source};
    field eos_piece = {.id = TRAINER_EOS_PIECE, .wire_type = WIRE_BYTES};
    field rules = {.id = NORMALIZER_RULES, .wire_type = WIRE_BYTES};
    field spaces[] = {{.id = NORMALIZER_ADDS_SPACE, .wire_type = WIRE_NUMBER, .number = true},
                      {.id = NORMALIZER_TRIMS_SPACES, .wire_type = WIRE_NUMBER, .number = true}};
    bool has_normalizer = false;
    listing->encoding.space_mark = TKS_SPACE_MARK;
    listing->config_overrides = true;
    for (field found; next_field(&in, &found);) {
        has_normalizer |= is_field(&found, MODEL_NORMALIZER, WIRE_BYTES);
        if (is_field(&found, MODEL_PIECE, WIRE_BYTES))
            read_piece(&found.content, listing);
        else if (is_field(&found, MODEL_TRAINER, WIRE_BYTES))
            read_fields(&found.content, &eos_piece, 1);
        else if (is_field(&found, MODEL_NORMALIZER, WIRE_BYTES))
            read_fields(&found.content, spaces, TKS_COUNT_OF(spaces));
        else if (is_field(&found, MODEL_DENORMALIZER, WIRE_BYTES))
            read_fields(&found.content, &rules, 1);
    }
    if (rules.content.rest.length)
        tks_fail(scope, TKS_ERROR_TOKENIZER,
                 "a SentencePiece model with denormalization rules is not supported: a text "
                 "must be its tokens' bytes, joined");
    /* The format has no end mark, but every trained model has this after its pieces. */
    if (!has_normalizer)
        fail_damaged(&in);
    listing->drops_leading_space = spaces[0].number || spaces[1].number;
    tks_bytes eos_text = eos_piece.content.rest;
    int32_t eos = tks_listing_find(listing, eos_text.length ? eos_text : TKS_LITERAL("</s>"));
    if (eos >= 0 && listing->tokens.items[eos].control)
        TKS_PUSH(scope, listing->eos_ids, eos);
}
