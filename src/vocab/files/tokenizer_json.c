/* Hugging Face's tokenizer.json, versions 1.0 and 2.0. Its decoder says what a token's bytes are.
 * The vocabulary and the merges are most of the file, and get no tree. */
#include "base/json_reader.h"
#include "base/map.h"
#include "base/utf8.h"
#include "vocab/files/readers.h"

#define NO_FIXED_BYTES "its tokens have no fixed bytes"

typedef struct {
    tks_json_reader reader;
    tks_listing *listing;
    tks_json root, model; /* without the members that are streamed */
    bool has_vocab;
    bool fused; /* the decoder's steps so far have joined the tokens into one text */
} tokenizer;

#define FAIL_AT(self, offset, ...)                                                                 \
    tks_fail_at((self)->reader.scope, TKS_ERROR_TOKENIZER, (self)->reader.source, offset,          \
                __VA_ARGS__)

/* The member, or NULL if it is absent or null. Any other kind than `kind` is a fault. */
static const tks_json *optional(const tokenizer *self, const tks_json *object, const char *key,
                                tks_json_kind kind) {
    const tks_json *member = tks_json_given(object, key);
    if (member && member->kind != kind)
        FAIL_AT(self, member->offset, "\"%s\" must be %s, not %s", key, tks_json_kind_name(kind),
                tks_json_kind_name(member->kind));
    return member;
}

static const tks_json *required(const tokenizer *self, const tks_json *object, const char *key,
                                tks_json_kind kind) {
    const tks_json *member = optional(self, object, key, kind);
    if (!member)
        FAIL_AT(self, object->offset, "expected an object with \"%s\"", key);
    return member;
}

/* Whether the member is this string or number. */
static bool member_is(const tks_json *object, const char *key, const char *text) {
    const tks_json *member = tks_json_get(object, key);
    return member && (member->kind == TKS_JSON_STRING || member->kind == TKS_JSON_NUMBER) &&
           tks_bytes_is(tks_json_text(member), text);
}

static uint32_t token_id(const tokenizer *self, const tks_json *value) {
    uint32_t id;
    if (!tks_json_token_id(value, &id))
        FAIL_AT(self, value->offset, TKS_BAD_TOKEN_ID);
    return id;
}

/* ---- The pass over the file ---- */

/* BPE maps each token to its id. Unigram lists [token, score] pairs in the order of their ids. */
static void stream_vocab(tokenizer *self) {
    tks_json_reader *reader = &self->reader;
    tks_json_walk walk;
    if (!tks_json_enter(reader, TKS_JSON_OBJECT, &walk) &&
        !tks_json_enter(reader, TKS_JSON_ARRAY, &walk))
        FAIL_AT(self, tks_json_offset(reader), "\"vocab\" must be an object or an array");
    self->has_vocab = true;
    self->listing->tokens.count = 0;
    while (tks_json_next(reader, &walk)) {
        tks_json entry = tks_json_read(reader);
        tks_listed_token token = {.piece = walk.key, .id = self->listing->tokens.count};
        if (walk.kind == TKS_JSON_OBJECT)
            token.id = token_id(self, &entry);
        else if (entry.kind == TKS_JSON_ARRAY && entry.count == 2 &&
                 entry.items[0].kind == TKS_JSON_STRING)
            token.piece = tks_json_text(&entry.items[0]);
        else
            FAIL_AT(self, entry.offset, "expected a pair of a token and its score");
        TKS_PUSH(reader->scope, self->listing->tokens, token);
    }
}

/* Reads the root or the model into a tree, but for the members that are streamed. */
static tks_json stream_object(tokenizer *self, bool is_model) {
    tks_json_reader *reader = &self->reader;
    uint32_t offset = (uint32_t)tks_json_offset(reader);
    tks_json_walk walk;
    if (!tks_json_enter(reader, TKS_JSON_OBJECT, &walk))
        FAIL_AT(self, offset, "a tokenizer.json must be an object");
    TKS_VEC(tks_json) kept = {0};
    while (tks_json_next(reader, &walk)) {
        if (is_model && tks_bytes_is(walk.key, "vocab")) {
            stream_vocab(self);
        } else if (is_model && tks_bytes_is(walk.key, "merges")) {
            tks_json_skip(reader);
        } else if (!is_model && tks_bytes_is(walk.key, "model") &&
                   tks_json_is_at(reader, TKS_JSON_OBJECT)) { /* in a vocab.json, it is a token */
            self->model = stream_object(self, true);
        } else {
            tks_json member = tks_json_read(reader);
            member.key = walk.key.data;
            member.key_length = (uint32_t)walk.key.length;
            TKS_PUSH(reader->scope, kept, member);
        }
    }
    return (tks_json){
        .items = kept.items, .count = kept.count, .offset = offset, .kind = TKS_JSON_OBJECT};
}

/* ---- What the tokens mean ---- */

static void check_model(const tokenizer *self) {
    const tks_json *model = &self->model;
    if (!self->has_vocab)
        tks_fail(self->reader.scope, TKS_ERROR_TOKENIZER,
                 "this JSON is not a tokenizer.json, as it has no \"model\" with a \"vocab\"");
    const tks_json *type = optional(self, model, "type", TKS_JSON_STRING);
    if (member_is(model, "type", "WordPiece"))
        FAIL_AT(self, type->offset, "a WordPiece model is not supported: " NO_FIXED_BYTES);
    if (type && !tks_json_is_among(type, "BPE Unigram WordLevel"))
        FAIL_AT(self, type->offset, "unknown model type \"%.*s\"", TKS_SHOW(tks_json_text(type)));
    static const char affixes[][32] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < TKS_COUNT_OF(affixes); i++) {
        const tks_json *affix = optional(self, model, affixes[i], TKS_JSON_STRING);
        if (affix && affix->count)
            FAIL_AT(self, affix->offset, "a model with \"%s\" is not supported: " NO_FIXED_BYTES,
                    affixes[i]);
    }
}

static bool set_space_mark(tokenizer *self, const tks_json *mark) {
    tks_token_encoding *encoding = &self->listing->encoding;
    if (!mark || tks_utf8_count(tks_json_text(mark)) != 1 || encoding->byte_level ||
        encoding->space_mark.length)
        return false;
    encoding->space_mark = tks_json_text(mark);
    return true;
}

/* Before the tokens are fused, Strip would act on each of them. */
static bool apply_strip(tokenizer *self, const tks_json *step) {
    if (!member_is(step, "stop", "0"))
        return false;
    if (member_is(step, "start", "0"))
        return true;
    if (!self->fused || self->listing->drops_leading_space || !member_is(step, "start", "1") ||
        !member_is(step, "content", " "))
        return false;
    self->listing->drops_leading_space = true;
    return true;
}

/* False for a step that would not leave each token with fixed bytes. */
static bool apply_decoder_step(tokenizer *self, const tks_json *step, tks_bytes type) {
    tks_token_encoding *encoding = &self->listing->encoding;
    if (tks_bytes_is(type, "Strip"))
        return apply_strip(self, step);
    if (tks_bytes_is(type, "Replace")) {
        const tks_json *pattern = required(self, step, "pattern", TKS_JSON_OBJECT);
        return member_is(step, "content", " ") &&
               set_space_mark(self, optional(self, pattern, "String", TKS_JSON_STRING));
    }
    if (tks_bytes_is(type, "Fuse")) {
        self->fused = true;
        return true;
    }
    if (self->fused)
        return false;
    if (tks_bytes_is(type, "Metaspace")) {
        self->listing->drops_leading_space =
            !member_is(step, "prepend_scheme", "never") &&
            !tks_json_get_if(step, "add_prefix_space", TKS_JSON_FALSE);
        return set_space_mark(self, required(self, step, "replacement", TKS_JSON_STRING));
    }
    if (tks_bytes_is(type, "ByteFallback")) {
        encoding->byte_fallback = true;
        return true;
    }
    if (tks_bytes_is(type, "ByteLevel")) {
        encoding->byte_level = self->fused = true;
        return !encoding->space_mark.length;
    }
    return false;
}

/* Sequences nest no deeper than half of TKS_JSON_MAX_DEPTH. */
// NOLINTNEXTLINE(misc-no-recursion)
static void apply_decoder(tokenizer *self, const tks_json *decoder) {
    const tks_json *type = required(self, decoder, "type", TKS_JSON_STRING);
    if (tks_bytes_is(tks_json_text(type), "Sequence")) {
        const tks_json *steps = required(self, decoder, "decoders", TKS_JSON_ARRAY);
        for (uint32_t i = 0; i < steps->count; i++)
            apply_decoder(self, &steps->items[i]);
    } else if (!apply_decoder_step(self, decoder, tks_json_text(type))) {
        FAIL_AT(self, decoder->offset,
                "this %.*s decoder is not supported: a text must be its tokens' bytes, joined",
                TKS_SHOW(tks_json_text(type)));
    }
}

static bool encodes_byte_level(const tokenizer *self) {
    const tks_json *splitter = optional(self, &self->root, "pre_tokenizer", TKS_JSON_OBJECT);
    const tks_json *steps = optional(self, splitter, "pretokenizers", TKS_JSON_ARRAY);
    for (uint32_t i = 0; steps && i < steps->count; i++)
        if (member_is(&steps->items[i], "type", "ByteLevel"))
            return true;
    return member_is(splitter, "type", "ByteLevel") ||
           tks_json_get_if(&self->model, "byte_level", TKS_JSON_TRUE);
}

static void read_encoding(tokenizer *self) {
    const tks_json *decoder = optional(self, &self->root, "decoder", TKS_JSON_OBJECT);
    if (decoder)
        apply_decoder(self, decoder);
    else if (encodes_byte_level(self))
        self->listing->encoding.byte_level = true;
    else
        tks_fail(self->reader.scope, TKS_ERROR_TOKENIZER,
                 "a tokenizer with no \"decoder\" is not supported, as it puts spaces between "
                 "tokens: " NO_FIXED_BYTES);
    /* The library sent added tokens through ByteLevel until its release 1.0, which writes
     * version 2.0. */
    self->listing->adds_plain_text =
        self->listing->encoding.byte_level && member_is(&self->root, "version", "2.0");
}

/* ---- Added tokens ---- */

static tks_bytes added_content(const tokenizer *self, const tks_json *token) {
    return tks_json_text(required(self, token, "content", TKS_JSON_STRING));
}

/* Maps each added token's content to the id, plus one, of the model's token that is alike. */
static tks_map find_in_model(const tokenizer *self, const tks_json *added) {
    tks_map ids = {0};
    for (uint32_t i = 0; i < added->count; i++) {
        tks_bytes content = added_content(self, &added->items[i]);
        tks_map_add(self->reader.scope, &ids, content.data, content.length);
    }
    for (uint32_t i = 0; i < self->listing->tokens.count; i++) {
        const tks_listed_token *token = &self->listing->tokens.items[i];
        tks_map_entry *entry = tks_map_find(&ids, token->piece.data, token->piece.length);
        if (entry)
            entry->number = token->id + 1;
    }
    return ids;
}

/* The tokenizers library, which will decode the text, ignores the ids that the file gives added
 * tokens. One that is spelled like an earlier token is that token, and a new one takes the next id.
 * Only where the model skips ids, so that the next one is unclear, does the file's id count. */
static void add_tokens(const tokenizer *self, const tks_json *added) {
    tks_listing *listing = self->listing;
    tks_map ids = find_in_model(self, added);
    uint32_t next_id = tks_listing_id_count(listing);
    bool skips_ids = next_id != listing->tokens.count;
    for (uint32_t i = 0; i < added->count; i++) {
        const tks_json *token = &added->items[i];
        tks_bytes content = added_content(self, token);
        tks_map_entry *entry = tks_map_find(&ids, content.data, content.length);
        bool special = tks_json_get_if(token, "special", TKS_JSON_TRUE);
        if (entry->number && !special)
            continue;
        if (!entry->number)
            entry->number =
                1 + (skips_ids ? token_id(self, required(self, token, "id", TKS_JSON_NUMBER))
                               : next_id++);
        tks_listing_add(self->reader.scope, listing, (uint32_t)entry->number - 1, content, special);
    }
}

/* ---- The whole ---- */

static void read_eos(const tokenizer *self) {
    const tks_json *roles = optional(self, &self->root, "role_to_token", TKS_JSON_OBJECT);
    const tks_json *eos = optional(self, roles, "eos_token", TKS_JSON_STRING);
    if (!eos)
        return;
    int32_t id = tks_listing_find(self->listing, tks_json_text(eos));
    if (id < 0)
        FAIL_AT(self, eos->offset, "eos_token is not one of the tokens");
    TKS_PUSH(self->reader.scope, self->listing->eos_ids, id);
}

void tks_read_tokenizer_json(tks_scope *scope, tks_bytes source, tks_listing *listing) {
    tokenizer self = {.reader = tks_json_open(scope, source), .listing = listing};
    self.root = stream_object(&self, false);
    tks_json_close(&self.reader);
    check_model(&self);
    read_encoding(&self);
    uint32_t model_tokens = listing->tokens.count;
    const tks_json *added = optional(&self, &self.root, "added_tokens", TKS_JSON_ARRAY);
    if (added)
        add_tokens(&self, added);
    for (uint32_t i = 0; i < model_tokens; i++) {
        tks_bytes *piece = &listing->tokens.items[i].piece;
        *piece = tks_decode_token(scope, &listing->encoding, *piece);
    }
    read_eos(&self);
}
