/* The vocabulary in a GGUF model's metadata, with each token's bytes as llama.cpp prints them.
 * Tensors are never read, and no count is trusted before the file is seen to have room for it. */
#include "vocab/files/readers.h"

#include "base/map.h"
#include <inttypes.h>

enum { GGUF_MAX_ARRAY_DEPTH = 8 };

/* The format's numbers for the types of values. */
enum { TYPE_F32 = 6, TYPE_STRING = 8, TYPE_ARRAY = 9, TYPE_F64 = 12, TYPE_COUNT = 13 };

/* The fewest bytes of a value of each type, which for a number is its size. */
static const uint8_t least_bytes[TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

typedef struct {
    tks_scope *scope;
    tks_file *file;
    size_t at;
    tks_map places;  /* by each of the tokenizer's keys: where its type and value are */
    const char *key; /* of the value that is being read */
} gguf;

#define FAIL(in, ...) tks_fail((in)->scope, TKS_ERROR_TOKENIZER, __VA_ARGS__)

/* ---- Values ---- */

static _Noreturn void fail_truncated(const gguf *in) {
    FAIL(in, "the GGUF file is cut short or damaged: it ends inside what is declared at byte %zu",
         in->at);
}

static void check_room(const gguf *in, uint64_t count, size_t size) {
    if (count > (in->file->size - in->at) / size)
        fail_truncated(in);
    if (count > (TKS_MAX_TOKENIZER_BYTES - in->at) / size)
        tks_fail(in->scope, TKS_ERROR_LIMIT,
                 "the GGUF metadata is larger than the limit TKS_MAX_TOKENIZER_BYTES (%u)",
                 TKS_MAX_TOKENIZER_BYTES);
}

/* The bytes stay in place until more of the file is read. */
static tks_bytes take(gguf *in, uint64_t length) {
    check_room(in, length, 1);
    if (!tks_file_read_to(in->scope, in->file, in->at + (size_t)length))
        fail_truncated(in);
    tks_bytes bytes = {in->file->bytes.data + in->at, (size_t)length};
    in->at += bytes.length;
    return bytes;
}

static uint64_t take_number(gguf *in, size_t size) {
    tks_bytes bytes = take(in, size);
    uint64_t number = 0;
    while (size--)
        number = number << 8 | (uint8_t)bytes.data[size];
    return number;
}

static tks_bytes take_string(gguf *in) {
    return take(in, take_number(in, 8));
}

static size_t take_type(gguf *in) {
    uint64_t type = take_number(in, 4);
    if (type >= TYPE_COUNT)
        FAIL(in, "the GGUF file has the unknown value type %" PRIu64 " at byte %zu", type,
             in->at - 4);
    return (size_t)type;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void skip_values(gguf *in, size_t type, uint64_t count, int depth) {
    check_room(in, count, least_bytes[type]);
    if (type == TYPE_STRING) {
        while (count--)
            take_string(in);
    } else if (type == TYPE_ARRAY) {
        if (depth == GGUF_MAX_ARRAY_DEPTH)
            tks_fail(in->scope, TKS_ERROR_LIMIT,
                     "arrays nest deeper than the limit GGUF_MAX_ARRAY_DEPTH (%d)", depth);
        while (count--) {
            size_t item_type = take_type(in);
            skip_values(in, item_type, take_number(in, 8), depth + 1);
        }
    } else {
        take(in, count * least_bytes[type]);
    }
}

/* Reads all the metadata, so that its bytes move no more, and notes where the keys are. */
static void scan_metadata(gguf *in) {
    enum { LEAST_ENTRY_BYTES = 8 + 4 + 1 };
    take(in, 4); /* the magic */
    uint64_t version = take_number(in, 4);
    if (version && !(version & 0xFFFF))
        FAIL(in, "big-endian GGUF files are not supported");
    if (version != 2 && version != 3)
        FAIL(in, "GGUF version %" PRIu64 " is not supported, only 2 and 3", version);
    take(in, 8); /* the number of tensors */
    uint64_t count = take_number(in, 8);
    check_room(in, count, LEAST_ENTRY_BYTES);
    while (count--) {
        tks_bytes key = take_string(in);
        if (tks_bytes_start_with(key, TKS_LITERAL("tokenizer.")))
            tks_map_add(in->scope, &in->places, key.data, key.length)->number = in->at;
        skip_values(in, take_type(in), 1, 0);
    }
}

/* ---- The vocabulary ---- */

static void expect_type(gguf *in, size_t type, const char *description) {
    if (take_type(in) != type)
        FAIL(in, "%s must be %s", in->key, description);
}

/* Takes the type of an integer or a boolean, and returns its size. */
static size_t take_integer_type(gguf *in) {
    size_t type = take_type(in);
    if (type == TYPE_F32 || type == TYPE_F64 || type == TYPE_STRING || type == TYPE_ARRAY)
        FAIL(in, "%s must hold whole numbers", in->key);
    return least_bytes[type];
}

/* Moves to the key's value. False if the file has none. */
static bool seek(gguf *in, const char *key) {
    const tks_map_entry *place = tks_map_find(&in->places, key, strlen(key));
    in->key = key;
    in->at = place ? (size_t)place->number : 0;
    return place;
}

static void seek_required(gguf *in, const char *key) {
    if (!seek(in, key))
        FAIL(in, "the GGUF file has no %s; of a split model, only the first file has a vocabulary",
             key);
}

static uint64_t read_integer(gguf *in, const char *key, uint64_t otherwise) {
    return seek(in, key) ? take_number(in, take_integer_type(in)) : otherwise;
}

/* Empty if the key is absent. */
static tks_bytes read_string(gguf *in, const char *key) {
    if (!seek(in, key))
        return TKS_LITERAL("");
    expect_type(in, TYPE_STRING, "a string");
    return take_string(in);
}

/* The model "gpt2" stands for any BPE. Its pre-tokenizer says how tokens are encoded. */
static tks_token_encoding bpe_encoding(tks_bytes pre_tokenizer) {
    if (tks_is_among(pre_tokenizer,
                     "domyn-small gemma4 granite-embed-multi-311m mmbert sarvam-moe"))
        return (tks_token_encoding){.space_mark = TKS_SPACE_MARK};
    return (tks_token_encoding){.byte_level = !tks_bytes_is(pre_tokenizer, "soprano")};
}

static void read_model(gguf *in, tks_listing *listing) {
    seek_required(in, "tokenizer.ggml.model");
    tks_bytes model = read_string(in, in->key);
    bool is_bpe = tks_is_among(model, "gpt2 gemma4");
    if (!is_bpe && !tks_is_among(model, "llama t5"))
        FAIL(in,
             "the GGUF tokenizer model \"%.*s\" is not supported, only gpt2, llama, t5 and gemma4",
             TKS_SHOW(model));
    listing->encoding = tks_bytes_is(model, "gpt2")
                            ? bpe_encoding(read_string(in, "tokenizer.ggml.pre"))
                            : (tks_token_encoding){.space_mark = TKS_SPACE_MARK};
    listing->drops_leading_space =
        read_integer(in, "tokenizer.ggml.add_space_prefix", tks_bytes_is(model, "llama"));
    if (is_bpe && tks_bytes_is(read_string(in, "tokenizer.ggml.metaspace.prepend_scheme"), "first"))
        listing->drops_leading_space = true;
}

/* llama.cpp stops at these spellings, whatever kind the file gives them. As text, one would end a
 * reply in mid-string. */
static bool is_stop_text(tks_bytes text) {
    static const char stops[] =
        "</s> <EOT> <end_of_turn> <end_of_utterance> <eos> <turn|> <|call|> <|calls|> "
        "<|end_of_text|> <|endoftext|> <|end|> <|eom_id|> <|eot_id|> <|eot|> <|flush|> "
        "<|ifm|im_end|> <|im_end|> <|return|> <|tool_response> <｜end▁of▁sentence｜> [EOS] [EOT] "
        "[e~[ _<EOT>";
    return text.length >= 4 && memchr("<[_", text.data[0], 3) && tks_is_among(text, stops);
}

/* But it takes </s> for HTML's tag in Gemma 4 and Beam, which it knows by these tokens. */
static void mark_stops(tks_listing *listing) {
    bool has_html_tag = tks_listing_find(listing, TKS_LITERAL("<|tool_response>")) >= 0 ||
                        tks_listing_find(listing, TKS_LITERAL("<rfl:parameter name=\"")) >= 0;
    for (uint32_t id = 0; id < listing->tokens.count; id++) {
        tks_listed_token *token = &listing->tokens.items[id];
        token->control |=
            is_stop_text(token->piece) && !(has_html_tag && tks_bytes_is(token->piece, "</s>"));
    }
}

static void read_tokens(gguf *in, tks_listing *listing) {
    seek_required(in, "tokenizer.ggml.tokens");
    expect_type(in, TYPE_ARRAY, "an array");
    expect_type(in, TYPE_STRING, "an array of strings");
    uint64_t count = take_number(in, 8);
    gguf kinds = *in;
    size_t kind_size = 0;
    if (seek(&kinds, "tokenizer.ggml.token_type")) {
        expect_type(&kinds, TYPE_ARRAY, "an array");
        kind_size = take_integer_type(&kinds);
        if (take_number(&kinds, 8) != count)
            FAIL(in, "%s and %s differ in length", kinds.key, in->key);
    }
    TKS_ROOM(in->scope, listing->tokens, (size_t)count);
    uint64_t not_byte_level = 0;
    while (listing->tokens.count < count) {
        uint64_t kind = kind_size ? take_number(&kinds, kind_size) : TKS_PIECE_NORMAL;
        bool control = tks_listing_add_piece(in->scope, listing, take_string(in), kind);
        not_byte_level += control && kind == TKS_PIECE_NORMAL;
    }
    /* llama.cpp gains pre-tokenizers all the time, and a new one may not be byte-level. */
    if (not_byte_level >= 256 && not_byte_level > count / 8) {
        tks_bytes name = read_string(in, "tokenizer.ggml.pre");
        FAIL(in,
             "the GGUF pre-tokenizer \"%.*s\" is not supported: %" PRIu64
             " of its tokens are not byte-level",
             TKS_SHOW(name), not_byte_level);
    }
}

/* As in llama.cpp, an id outside the vocabulary stands for none. */
static void read_eos(gguf *in, tks_listing *listing, const char *key) {
    uint64_t id = read_integer(in, key, UINT64_MAX);
    if (id < listing->tokens.count)
        TKS_PUSH(in->scope, listing->eos_ids, (int32_t)id);
}

void tks_read_gguf(tks_scope *scope, tks_file *file, tks_listing *listing) {
    gguf in = {.scope = scope, .file = file};
    scan_metadata(&in);
    read_model(&in, listing);
    read_tokens(&in, listing);
    mark_stops(listing);
    read_eos(&in, listing, "tokenizer.ggml.eos_token_id");
    read_eos(&in, listing, "tokenizer.ggml.eot_token_id");
    read_eos(&in, listing, "tokenizer.ggml.eom_token_id");
}

tks_bytes tks_read_gguf_chat_template(tks_scope *scope, tks_file *file) {
    gguf in = {.scope = scope, .file = file};
    scan_metadata(&in);
    const char *for_tools = "tokenizer.chat_template.tool_use";
    return read_string(&in, seek(&in, for_tools) ? for_tools : "tokenizer.chat_template");
}
