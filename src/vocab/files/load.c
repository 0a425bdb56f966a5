/* Loading a vocabulary: tells a file's format by its content, and names the file in errors. */
#include "base/text.h"
#include "base/utf8.h"
#include "vocab/files/readers.h"

/* The working memory of one load, beside its files and the vocabulary that it makes. */
#define TKS_MAX_LOAD_BYTES (256U << 20)

typedef struct {
    const char *path; /* NULL for `memory` */
    tks_bytes memory;
    const char *current_path; /* the file or folder that an error names */
    tks_vocab_options options;
    tks_listing listing;
    tks_vocab **vocab;
} loader;

/* ---- One file ---- */

tks_bytes tks_read_whole(tks_scope *scope, tks_file *file) {
    bool known_too_large = file->size > TKS_MAX_TOKENIZER_BYTES && file->size != UINT64_MAX;
    if (known_too_large || tks_file_read_to(scope, file, TKS_MAX_TOKENIZER_BYTES + 1))
        tks_fail(scope, TKS_ERROR_LIMIT,
                 "the file is larger than the limit TKS_MAX_TOKENIZER_BYTES (%u)",
                 TKS_MAX_TOKENIZER_BYTES);
    return file->bytes;
}

/* A comment counts, so that the JSON reader names it. */
static bool starts_like_json(tks_bytes start) {
    size_t at = tks_utf8_bom_length(start);
    while (at < start.length && tks_is_json_space((uint8_t)start.data[at]))
        at++;
    tks_bytes rest = tks_bytes_from(start, at);
    return tks_bytes_start_with(rest, TKS_LITERAL("{")) ||
           tks_bytes_start_with(rest, TKS_LITERAL("//")) ||
           tks_bytes_start_with(rest, TKS_LITERAL("/*"));
}

static const char *describe_unknown(tks_bytes start) {
    if (!start.length)
        return "the file is empty";
    /* Binary files have NULs too, so the second character must look like UTF-16 too. */
    if (tks_has_utf16_mark(start) || (tks_looks_like_utf16(start) && start.length > 2 &&
                                      tks_looks_like_utf16(tks_bytes_from(start, 2))))
        return "the file " TKS_SAVE_AS_UTF8;
    if (tks_bytes_start_with(start, TKS_LITERAL("version https://git-lfs")))
        return "this is a Git LFS pointer; fetch the real file with `git lfs pull`";
    return "this is not a tokenizer.json, a tiktoken file or a GGUF model, nor a tekken.json or a "
           "SentencePiece model";
}

static void read_json(tks_scope *scope, tks_bytes source, tks_listing *listing) {
    if (tks_is_tekken(scope, source))
        tks_read_tekken(scope, source, listing);
    else
        tks_read_tokenizer_json(scope, source, listing);
}

void tks_read_tokenizer(tks_scope *scope, tks_file *file, tks_listing *listing) {
    tks_file_read_to(scope, file, (size_t)2 * TKS_MAX_PIECE_BYTES);
    tks_bytes start = file->bytes;
    /* A tiktoken file may start with the letters GGUF too. */
    if (tks_starts_like_tiktoken(scope, start))
        tks_read_tiktoken(scope, tks_read_whole(scope, file), listing);
    else if (tks_bytes_start_with(start, TKS_LITERAL("GGUF")))
        tks_read_gguf(scope, file, listing);
    else if (starts_like_json(start))
        read_json(scope, tks_read_whole(scope, file), listing);
    else if (tks_starts_like_sentencepiece(start))
        tks_read_sentencepiece(scope, tks_read_whole(scope, file), listing);
    else
        tks_fail(scope, TKS_ERROR_TOKENIZER, "%s", describe_unknown(start));
}

/* ---- EOS and control ids ---- */

static void add_unlisted(tks_scope *scope, tks_listing *listing, uint32_t known, const int32_t *ids,
                         size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= (int32_t)known && ids[i] < (int32_t)TKS_MAX_TOKENS)
            tks_listing_add(scope, listing, (uint32_t)ids[i], TKS_LITERAL(""), true);
}

static void add_omitted_tokens(tks_scope *scope, loader *self) {
    tks_listing *listing = &self->listing;
    uint32_t known = tks_listing_id_count(listing);
    add_unlisted(scope, listing, known, listing->eos_ids.items, listing->eos_ids.count);
    add_unlisted(scope, listing, known, self->options.eos_ids, self->options.eos_count);
    add_unlisted(scope, listing, known, self->options.control_ids, self->options.control_count);
}

/* Which token ends a reply depends on the model, so likely ones are only suggested. */
static _Noreturn void fail_no_eos(tks_scope *scope, const tks_bytes *pieces,
                                  tks_token_ids control_ids) {
    enum { MAX_SUGGESTIONS = 4 };
    const char *usual = "</s> <eos> <end_of_turn> <|endoftext|> <|end_of_text|> <|eot_id|> "
                        "<|im_end|> <|end|> <|return|>";
    const char *hint = "";
    for (uint32_t i = 0, shown = 0; i < control_ids.count && shown < MAX_SUGGESTIONS; i++) {
        int32_t id = control_ids.items[i];
        if (tks_is_among(pieces[id], usual))
            hint = tks_format(scope, "%s%s %d for %.*s", hint, shown++ ? " or" : ", perhaps", id,
                              TKS_SHOW(pieces[id]))
                       .data;
    }
    tks_fail(scope, TKS_ERROR_ARGUMENT,
             "no end-of-sequence (EOS) id is named. Load a model's folder that has a "
             "generation_config.json, or give eos_ids (--eos on the command line)%s",
             hint);
}

/* ---- The whole ---- */

/* What the caller's options leave open comes from the listing. */
static void make_vocab(tks_scope *scope, const tks_listing *listing, tks_vocab_options options,
                       tks_vocab **vocab) {
    tks_token_ids control_ids = {0};
    tks_bytes_vec pieces = tks_listing_pieces(scope, listing, &control_ids);
    if (!options.eos_count) {
        options.eos_ids = listing->eos_ids.items;
        options.eos_count = listing->eos_ids.count;
    }
    if (!options.eos_count)
        fail_no_eos(scope, pieces.items, control_ids);
    for (size_t i = 0; i < options.control_count; i++)
        TKS_PUSH(scope, control_ids, options.control_ids[i]);
    options.control_ids = control_ids.items;
    options.control_count = control_ids.count;
    if (options.leading_space == TKS_LEADING_SPACE_AUTO && listing->drops_leading_space)
        options.leading_space = TKS_LEADING_SPACE_DROP;
    tks_check(scope, tks_vocab_new(pieces.items, pieces.count, &options, vocab, scope->error));
}

static void load(tks_scope *scope, void *argument) {
    loader *self = argument;
    if (!self->path) {
        tks_file file = tks_file_in_memory(self->memory);
        tks_read_tokenizer(scope, &file, &self->listing);
    } else if (tks_path_is_folder(self->path)) {
        tks_read_folder(scope, self->path, &self->options, &self->listing, &self->current_path);
    } else {
        tks_read_tokenizer(scope, tks_file_open(scope, self->path), &self->listing);
    }
    if (self->listing.omits_special_tokens)
        add_omitted_tokens(scope, self);
    make_vocab(scope, &self->listing, self->options, self->vocab);
}

/* Restates the faults of the layers below as a load's, with the file's name in front. */
static void load_and_explain(tks_scope *scope, void *argument) {
    enum { MAX_SHOWN_PATH = 256 };
    const loader *self = argument;
    tks_error *error = scope->error;
    scope->limits.nesting = TKS_JSON_MAX_DEPTH;
    scope->limits.nesting_name = "TKS_JSON_MAX_DEPTH";
    if (!tks_try(scope, load, argument))
        return;
    if (error->status == TKS_ERROR_SYNTAX)
        error->status = TKS_ERROR_TOKENIZER;
    if (!scope->work_left)
        tks_report(error, TKS_ERROR_LIMIT,
                   "loading takes more memory than the limit TKS_MAX_LOAD_BYTES (%u)",
                   TKS_MAX_LOAD_BYTES);
    if (self->current_path) {
        size_t length = strlen(self->current_path);
        size_t cut = length > MAX_SHOWN_PATH ? length - MAX_SHOWN_PATH : 0;
        tks_error named = *error;
        tks_error_wrap(&named, "%s%s", cut ? "..." : "", self->current_path + cut);
        memcpy(error->message, named.message, sizeof named.message);
    }
    tks_throw(scope);
}

static tks_status run(loader *self, const tks_vocab_options *options, tks_error *error) {
    if (!self->vocab)
        return tks_report(error, TKS_ERROR_ARGUMENT, "vocab is NULL");
    tks_status status = tks_vocab_options_read(&self->options, options, error);
    return status ? status : tks_scope_run(TKS_MAX_LOAD_BYTES / 8, load_and_explain, self, error);
}

tks_status tks_vocab_from_file(const char *path, const tks_vocab_options *options,
                               tks_vocab **vocab, tks_error *error) {
    if (!path)
        return tks_report(error, TKS_ERROR_ARGUMENT, "path is NULL");
    loader self = {.path = path, .current_path = path, .vocab = vocab};
    return run(&self, options, error);
}

tks_status tks_vocab_from_memory(const char *data, size_t length, const tks_vocab_options *options,
                                 tks_vocab **vocab, tks_error *error) {
    if (!data && length)
        return tks_report(error, TKS_ERROR_ARGUMENT, "data is NULL");
    loader self = {.memory = {data ? data : "", length}, .vocab = vocab};
    return run(&self, options, error);
}
