/* One reader for each kind of tokenizer file. Each is in the file of that name, and fills an empty
 * listing, whose pieces may point into its source. load.c chooses among them. */
#ifndef TKS_VOCAB_FILES_READERS_H
#define TKS_VOCAB_FILES_READERS_H

#include "base/file.h"
#include "vocab/files/listing.h"

/* The most that is read of one file. Of a GGUF model, only the metadata counts. */
#define TKS_MAX_TOKENIZER_BYTES (128U << 20)
/* Nesting in a tokenizer's JSON files. */
#define TKS_JSON_MAX_DEPTH 512

/* All of a file, which must be within the limit. */
tks_bytes tks_read_whole(tks_scope *scope, tks_file *file);

void tks_read_tokenizer_json(tks_scope *scope, tks_bytes source, tks_listing *listing);
void tks_read_tekken(tks_scope *scope, tks_bytes source, tks_listing *listing);
void tks_read_sentencepiece(tks_scope *scope, tks_bytes source, tks_listing *listing);
void tks_read_tiktoken(tks_scope *scope, tks_bytes source, tks_listing *listing);
void tks_read_gguf(tks_scope *scope, tks_file *file, tks_listing *listing);

/* The template for tools if it has one, else the usual one, else nothing. */
tks_bytes tks_read_gguf_chat_template(tks_scope *scope, tks_file *file);

/* Whether a file that starts like this is of that format. */
bool tks_starts_like_tiktoken(tks_scope *scope, tks_bytes start);
bool tks_starts_like_sentencepiece(tks_bytes start);

/* Whether a JSON text is a tekken.json, as far as it takes to tell. */
bool tks_is_tekken(tks_scope *scope, tks_bytes source);

/* Any one of those files. */
void tks_read_tokenizer(tks_scope *scope, tks_file *file, tks_listing *listing);

/* folder.c: a model's folder. `current_path` follows the file that is being read, for errors. */
void tks_read_folder(tks_scope *scope, const char *path, const tks_vocab_options *options,
                     tks_listing *listing, const char **current_path);

#endif
