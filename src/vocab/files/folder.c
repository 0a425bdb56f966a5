/* A Hugging Face model's folder: its tokenizer, and what the config files beside it add. */
#include "base/json_reader.h"
#include "vocab/files/readers.h"

typedef struct {
    tks_scope *scope;
    const char *path;
    const char **current_path;
    tks_listing *listing;
    tks_json_source config; /* the latest to be read */
} folder;

#define FAIL_AT(self, ...) tks_json_fail(TKS_ERROR_TOKENIZER, &(self)->config, __VA_ARGS__)

/* NULL if the folder has no such file. */
static tks_file *open_file(folder *self, const char *name) {
    char last = self->path[strlen(self->path) - 1];
    const char *slash = last == '/' || last == *TKS_PATH_SEPARATOR ? "" : TKS_PATH_SEPARATOR;
    const char *path = tks_format(self->scope, "%s%s%s", self->path, slash, name).data;
    if (!tks_path_exists(path))
        return NULL;
    *self->current_path = path;
    return tks_file_open(self->scope, path);
}

static tks_file *open_tokenizer(folder *self) {
    static const char names[][24] = {
        "tokenizer.json",       "tiktoken.model",     "tekken.json",        "tokenizer.model",
        "tokenizer.model.v7m1", "tokenizer.model.v7", "tokenizer.model.v3", "tokenizer.model.v2",
        "tokenizer.model.v1",   "spiece.model"};
    for (size_t i = 0; i < TKS_COUNT_OF(names); i++) {
        tks_file *file = open_file(self, names[i]);
        if (file)
            return file;
    }
    tks_fail(self->scope, TKS_ERROR_IO,
             "the folder has no tokenizer.json, tekken.json, tokenizer.model, tiktoken.model or "
             "spiece.model");
}

/* A missing file gives NULL, and so says nothing. */
static const tks_json *read_config(folder *self, const char *name) {
    tks_file *file = open_file(self, name);
    if (!file)
        return NULL;
    self->config = tks_json_source_of(self->scope, tks_read_whole(self->scope, file));
    return self->config.root;
}

/* A token is written as a string, or as an object with "content". NULL if it is neither. */
static const tks_json *content_of(const tks_json *token) {
    bool is_string = token && token->kind == TKS_JSON_STRING;
    return is_string ? token : tks_json_get_if(token, "content", TKS_JSON_STRING);
}

static tks_bytes token_content(const folder *self, const tks_json *token) {
    if (!content_of(token))
        FAIL_AT(self, token, "expected a string, or an object with \"content\"");
    return tks_json_text(content_of(token));
}

static uint32_t token_id(const folder *self, const tks_json *value) {
    uint32_t id;
    if (!tks_json_token_id(value, &id))
        FAIL_AT(self, value, TKS_BAD_TOKEN_ID);
    return id;
}

/* Lists a tokenizer_config.json's added tokens that lie past the last id. A listing that the config
 * overrides takes the others too: it has each token at its id, and its control tokens stay so. */
static void read_config_tokens(folder *self, const tks_json *config) {
    tks_listing *listing = self->listing;
    const tks_json *added = tks_json_get_if(config, "added_tokens_decoder", TKS_JSON_OBJECT);
    uint32_t known = tks_listing_id_count(listing);
    for (uint32_t i = 0, id; added && i < added->count; i++) {
        const tks_json *token = &added->items[i];
        if (!tks_parse_token_id(tks_json_key(token), &id))
            FAIL_AT(self, token, TKS_BAD_TOKEN_ID);
        bool is_special = tks_json_get_if(token, "special", TKS_JSON_TRUE);
        if (id >= known ||
            (listing->config_overrides && (is_special || !listing->tokens.items[id].control)))
            tks_listing_add(self->scope, listing, id, token_content(self, token), is_special);
    }
}

/* An added_tokens.json marks none as special, so all become control tokens. */
static void read_added_tokens(folder *self, const tks_json *added) {
    uint32_t known = tks_listing_id_count(self->listing);
    for (uint32_t i = 0; added && added->kind == TKS_JSON_OBJECT && i < added->count; i++) {
        uint32_t id = token_id(self, &added->items[i]);
        if (id >= known)
            tks_listing_add(self->scope, self->listing, id, tks_json_key(&added->items[i]), true);
    }
}

/* The EOS ids that a config file names, if any. */
static tks_token_ids config_eos(folder *self, const tks_json *config) {
    tks_token_ids found = {0};
    const tks_json *token = tks_json_given(config, "eos_token");
    const tks_json *given = tks_json_given(config, "eos_token_id");
    if (!given) /* a multimodal model keeps its language model's settings apart */
        given = tks_json_given(tks_json_given(config, "text_config"), "eos_token_id");
    if (given) {
        tks_json ids = tks_json_as_list(given);
        uint32_t known = tks_listing_id_count(self->listing);
        for (uint32_t i = 0; i < ids.count; i++) {
            uint32_t id = token_id(self, &ids.items[i]);
            if (id >= known && !self->listing->omits_special_tokens)
                FAIL_AT(self, &ids.items[i], "the tokenizer has no token for EOS id %u", id);
            TKS_PUSH(self->scope, found, (int32_t)id);
        }
    } else if (token) {
        TKS_PUSH(self->scope, found, tks_listing_find(self->listing, token_content(self, token)));
        if (found.items[0] < 0)
            FAIL_AT(self, token, "the tokenizer has no such EOS token");
    }
    return found;
}

static void read_eos(folder *self, const tks_json *tokenizer_config, size_t width) {
    /* The first file that names any wins. An EOS that the engine does not stop at would let the
     * model write on, outside the grammar. */
    static const char names[][24] = {"generation_config.json", "config.json",
                                     "tokenizer_config.json", "special_tokens_map.json"};
    tks_token_ids found = {0};
    for (size_t i = 0; i < TKS_COUNT_OF(names) && !found.count; i++)
        found = config_eos(self, read_config(self, names[i]));
    if (found.count)
        self->listing->eos_ids = found;
    /* A chat model often keeps its base model's configs, and names a turn's end only here. */
    const tks_json *text = content_of(tks_json_given(tokenizer_config, "eos_token"));
    int32_t id = text && text->count ? tks_listing_find(self->listing, tks_json_text(text)) : -1;
    if (id >= 0 && (!width || (size_t)id < width))
        TKS_PUSH(self->scope, self->listing->eos_ids, id);
}

void tks_read_folder(tks_scope *scope, const char *path, const tks_vocab_options *options,
                     tks_listing *listing, const char **current_path) {
    folder self = {.scope = scope, .path = path, .current_path = current_path, .listing = listing};
    tks_read_tokenizer(scope, open_tokenizer(&self), listing);
    const tks_json *config = read_config(&self, "tokenizer_config.json");
    read_config_tokens(&self, config);
    if (listing->config_overrides)
        read_added_tokens(&self, read_config(&self, "added_tokens.json"));
    if (!options->eos_count)
        read_eos(&self, config, options->width);
    *current_path = path;
}
