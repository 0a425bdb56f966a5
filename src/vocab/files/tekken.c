/* Mistral's tekken.json. The special tokens take the first ids, and the ranks of "vocab" follow
 * them, as far as the size in "config" reaches. */
#include "base/json_reader.h"
#include "base/text.h"
#include "vocab/files/readers.h"

/* Up to this version a file may leave its special tokens out, and then has these. */
enum { LAST_VERSION_WITH_DEFAULTS = 7 };
// clang-format off
static const char default_specials[][20] = {
    "<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]",
    "[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]",
    "[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]",
    "[TOOL_CONTENT]"};
// clang-format on

typedef struct {
    tks_json_reader reader;
    tks_json config; /* null if it is absent */
    tks_bytes_vec pieces, specials;
    bool lists_specials;
} tekken;

#define FAIL_AT(self, offset, ...)                                                                 \
    tks_fail_at((self)->reader.scope, TKS_ERROR_TOKENIZER, (self)->reader.source, offset,          \
                "broken tekken.json: " __VA_ARGS__)

bool tks_is_tekken(tks_scope *scope, tks_bytes source) {
    tks_json_reader reader = tks_json_open(scope, source);
    tks_json_walk walk;
    if (!tks_json_enter(&reader, TKS_JSON_OBJECT, &walk))
        return false;
    while (tks_json_next(&reader, &walk) && !tks_bytes_is(walk.key, "model")) {
        if (tks_bytes_is(walk.key, "vocab"))
            return tks_json_is_at(&reader, TKS_JSON_ARRAY);
        tks_json_skip(&reader);
    }
    return false;
}

/* ---- The pass over the file ---- */

/* Reads an object with this rank, and returns its string `key`. */
static tks_json read_entry(tekken *self, uint32_t rank, const char *key) {
    tks_json_reader *reader = &self->reader;
    size_t start = tks_json_offset(reader);
    tks_json text = {0}, number = {0};
    tks_json_walk walk;
    bool is_object = tks_json_enter(reader, TKS_JSON_OBJECT, &walk);
    while (is_object && tks_json_next(reader, &walk)) {
        if (tks_bytes_is(walk.key, key))
            text = tks_json_read(reader);
        else if (tks_bytes_is(walk.key, "rank"))
            number = tks_json_read(reader);
        else
            tks_json_skip(reader);
    }
    uint32_t given;
    if (text.kind != TKS_JSON_STRING || !tks_json_token_id(&number, &given) || given != rank)
        FAIL_AT(self, start, "expected an object with \"rank\": %u and the string \"%s\"", rank,
                key);
    return text;
}

static tks_bytes_vec read_entries(tekken *self, const char *key, bool in_base64) {
    tks_bytes_vec list = {0};
    tks_json_walk walk;
    if (!tks_json_enter(&self->reader, TKS_JSON_ARRAY, &walk))
        FAIL_AT(self, tks_json_offset(&self->reader), "\"vocab\" must be an array");
    while (tks_json_next(&self->reader, &walk)) {
        tks_json entry = read_entry(self, list.count, key);
        tks_bytes piece = tks_json_text(&entry);
        if (in_base64)
            piece = tks_base64_decode(self->reader.scope, piece);
        if (!piece.data)
            FAIL_AT(self, entry.offset, "a token must be in base64");
        TKS_PUSH(self->reader.scope, list, piece);
    }
    return list;
}

static void read_root(tekken *self) {
    tks_json_reader *reader = &self->reader;
    tks_json_walk walk;
    tks_json_enter(reader, TKS_JSON_OBJECT, &walk);
    while (tks_json_next(reader, &walk)) {
        if (tks_bytes_is(walk.key, "vocab")) {
            self->pieces = read_entries(self, "token_bytes", true);
        } else if (tks_bytes_is(walk.key, "special_tokens") &&
                   tks_json_is_at(reader, TKS_JSON_ARRAY)) {
            self->specials = read_entries(self, "token_str", false);
            self->lists_specials = true;
        } else if (tks_bytes_is(walk.key, "config")) {
            self->config = tks_json_read(reader);
        } else {
            tks_json_skip(reader);
        }
    }
    tks_json_close(reader);
}

/* ---- The ids ---- */

static uint32_t config_count(const tekken *self, const char *key) {
    uint32_t count;
    if (!tks_json_token_id(tks_json_get(&self->config, key), &count))
        FAIL_AT(self, self->config.offset,
                "\"config\" needs \"%s\", a whole number below the limit TKS_MAX_TOKENS", key);
    return count;
}

static void take_default_specials(tekken *self) {
    tks_bytes name = tks_json_text_of(&self->config, "version");
    uint32_t version;
    if (!name.length || name.data[0] != 'v' ||
        !tks_parse_token_id(tks_bytes_from(name, 1), &version) ||
        version > LAST_VERSION_WITH_DEFAULTS)
        FAIL_AT(self, self->config.offset,
                "it needs \"special_tokens\", unless its \"version\" is v%d or older",
                LAST_VERSION_WITH_DEFAULTS);
    for (size_t i = 0; i < TKS_COUNT_OF(default_specials); i++)
        TKS_PUSH(self->reader.scope, self->specials, tks_bytes_of(default_specials[i]));
}

void tks_read_tekken(tks_scope *scope, tks_bytes source, tks_listing *listing) {
    tekken self = {.reader = tks_json_open(scope, source)};
    read_root(&self);
    uint32_t count = config_count(&self, "default_vocab_size");
    uint32_t special_count = config_count(&self, "default_num_special_tokens");
    if (!self.lists_specials)
        take_default_specials(&self);
    if (self.specials.count > special_count || special_count > count ||
        count - special_count > self.pieces.count)
        FAIL_AT(&self, self.config.offset,
                "\"config\" asks for %u tokens, %u of them special, but there are %u ordinary and "
                "%u special ones",
                count, special_count, self.pieces.count, self.specials.count);
    if (special_count - self.specials.count > TKS_MAX_UNUSED_IDS)
        tks_fail(scope, TKS_ERROR_LIMIT,
                 "more special tokens are reserved than the limit TKS_MAX_UNUSED_IDS (%u)",
                 TKS_MAX_UNUSED_IDS);
    TKS_ROOM(scope, listing->tokens, count);
    for (uint32_t id = 0; id < count; id++) {
        tks_listed_token token = {.id = id, .control = id < special_count};
        token.piece = !token.control             ? self.pieces.items[id - special_count]
                      : id < self.specials.count ? self.specials.items[id]
                                                 : tks_format(scope, "<SPECIAL_%u>", id);
        if (token.control && tks_bytes_is(token.piece, "</s>"))
            TKS_PUSH(scope, listing->eos_ids, (int32_t)id);
        TKS_PUSH(scope, listing->tokens, token);
    }
}
