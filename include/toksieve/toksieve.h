/* toksieve: logits in, the next token out, always inside a grammar.
 *
 *   tokenizer -> tks_vocab -> tks_grammar -> tks_matcher -> mask -> sampler -> token
 *
 * Conventions
 * - A function that can fail returns a tks_status and describes the failure in its last argument,
 *   which may be NULL. A failed call leaves every object as it was.
 * - Inputs are not retained after a call returns. Handles can be freed in any order, and freeing
 *   NULL does nothing.
 * - Vocabularies and grammars can be shared between threads. Any other handle belongs to one
 *   thread at a time.
 * - An options struct starts with its own size, so that it can grow. Fill it with its _init
 *   function, passing sizeof, then change what you need. NULL stands for the defaults.
 * - A mask is tks_mask_words(width) 32-bit words. Token t is bit t % 32 of word t / 32, and 1
 *   means allowed. */
#ifndef TOKSIEVE_H
#define TOKSIEVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TKS_API __attribute__((visibility("default")))
#define TKS_VERSION "0.1.0"

/* The version of the library that is linked, which may be newer than TKS_VERSION. */
TKS_API const char *tks_version(void);

/* ---- Errors ---- */

/* The numbers never change. */
typedef enum tks_status {
    TKS_OK = 0,
    TKS_ERROR_ARGUMENT = 1,      /* a value, size or pointer that the call cannot take */
    TKS_ERROR_MEMORY = 2,        /* an allocation failed */
    TKS_ERROR_IO = 3,            /* a file could not be read */
    TKS_ERROR_TOKENIZER = 4,     /* a tokenizer file is broken or of an unknown kind */
    TKS_ERROR_SYNTAX = 5,        /* a grammar is malformed */
    TKS_ERROR_UNSUPPORTED = 6,   /* a grammar has a construct that cannot be enforced */
    TKS_ERROR_UNSATISFIABLE = 7, /* no text fits a grammar */
    TKS_ERROR_LIMIT = 8,         /* a named limit was passed */
    TKS_ERROR_REFUSED = 9,       /* a token or text is outside the grammar */
    TKS_ERROR_DEAD_END = 10,     /* no token of this vocabulary continues the text */
    TKS_ERROR_NO_CHOICE = 11,    /* every logit of a row is masked, NaN or -inf */
    TKS_ERROR_BACKEND = 12,      /* a back end is missing, or its device failed */
    TKS_ERROR_BUDGET = 13        /* max_tokens is too small to finish a text */
} tks_status;

typedef struct tks_error {
    tks_status status;
    uint32_t line;     /* from 1; 0 when the fault has no place in a source text */
    uint32_t column;   /* from 1, in code points */
    uint32_t offset;   /* from 0, in bytes */
    char pointer[256]; /* the JSON Pointer of the fault in a JSON source, or "" */
    char message[752]; /* UTF-8: the cause and the place, ready to show */
} tks_error;

/* A short name such as "dead_end". */
TKS_API const char *tks_status_name(tks_status status);

/* Bytes that need not end in NUL. */
typedef struct tks_bytes {
    const char *data;
    size_t length;
} tks_bytes;

/* ---- Vocabularies ---- */

typedef struct tks_vocab tks_vocab;

typedef enum tks_leading_space {
    TKS_LEADING_SPACE_AUTO = 0, /* as the tokenizer decodes; kept for pieces given in memory */
    TKS_LEADING_SPACE_KEEP = 1,
    TKS_LEADING_SPACE_DROP = 2 /* a space that starts the first token is not part of the text */
} tks_leading_space;

typedef struct tks_vocab_options {
    size_t size;
    const int32_t *eos_ids; /* at least one, unless the file or folder names them */
    size_t eos_count;
    const int32_t *control_ids; /* never allowed as text; added to those that a file marks */
    size_t control_count;
    size_t width;       /* the model's logits width; 0 for the number of tokens */
    size_t cache_bytes; /* for automata and their masks, shared by all grammars; default 64 MiB */
    tks_leading_space leading_space;
} tks_vocab_options;

TKS_API void tks_vocab_options_init(tks_vocab_options *options, size_t size);

/* pieces[id] is the text of token id, or the spelling of a control token. */
TKS_API tks_status tks_vocab_new(const tks_bytes *pieces, size_t count,
                                 const tks_vocab_options *options, tks_vocab **vocab,
                                 tks_error *error);

/* Reads a tokenizer.json, a tiktoken file, a GGUF model or a model's folder. */
TKS_API tks_status tks_vocab_from_file(const char *path, const tks_vocab_options *options,
                                       tks_vocab **vocab, tks_error *error);

/* Reads the contents of a tokenizer.json, a tiktoken file or a GGUF model. */
TKS_API tks_status tks_vocab_from_memory(const char *data, size_t length,
                                         const tks_vocab_options *options, tks_vocab **vocab,
                                         tks_error *error);

TKS_API void tks_vocab_free(tks_vocab *vocab);

TKS_API size_t tks_vocab_token_count(const tks_vocab *vocab);
TKS_API size_t tks_vocab_width(const tks_vocab *vocab);
TKS_API bool tks_vocab_drops_leading_space(const tks_vocab *vocab);

/* Valid while the vocabulary lives. Empty for an id that has no token. */
TKS_API tks_bytes tks_vocab_piece(const tks_vocab *vocab, int32_t token);
TKS_API bool tks_vocab_is_control(const tks_vocab *vocab, int32_t token);
TKS_API const int32_t *tks_vocab_eos_ids(const tks_vocab *vocab, size_t *count);

/* The words in a mask over `width` logits. */
TKS_API size_t tks_mask_words(size_t width);

/* ---- Grammars ---- */

typedef struct tks_grammar tks_grammar;

typedef enum tks_grammar_kind {
    TKS_GRAMMAR_JSON_SCHEMA = 0,
    TKS_GRAMMAR_REGEX = 1, /* matches the whole text */
    TKS_GRAMMAR_GBNF = 2,
    TKS_GRAMMAR_LARK = 3,
    TKS_GRAMMAR_STRUCTURAL_TAG = 4,
    TKS_GRAMMAR_CHOICE = 5 /* a JSON array of strings, of which the text is one */
} tks_grammar_kind;

typedef enum tks_key_order { TKS_KEY_ORDER_SCHEMA = 0, TKS_KEY_ORDER_ANY = 1 } tks_key_order;

/* A schema that a $ref may name. References never touch the network or the disk. */
typedef struct tks_document {
    tks_bytes uri;
    tks_bytes text;
} tks_document;

typedef struct tks_grammar_options {
    size_t size;
    uint64_t max_work; /* steps that one compilation may take; default 50 million */

    /* The rest apply to JSON Schema, alone or inside another grammar. */
    tks_key_order key_order;
    uint32_t max_whitespace; /* the longest run inside the text; default 64, and 0 for compact */
    /* Fixed separators, such as ", " and ": ": the mark, then whitespace. With these the text has
     * no other whitespace. Give both or neither. */
    const char *item_separator;
    const char *key_separator;
    const tks_document *documents;
    size_t document_count;
    bool closed;  /* objects that don't say otherwise take no undeclared keys */
    bool lenient; /* drop what cannot be enforced, and list it in tks_grammar_drop */
} tks_grammar_options;

TKS_API void tks_grammar_options_init(tks_grammar_options *options, size_t size);

/* `source` is UTF-8. */
TKS_API tks_status tks_grammar_compile(const tks_vocab *vocab, tks_grammar_kind kind,
                                       const char *source, size_t length,
                                       const tks_grammar_options *options, tks_grammar **grammar,
                                       tks_error *error);

/* A grammar over tokens for postfix languages, from three tables of `count` entries, one for each
 * token. A token is allowed when depth >= min_depth, and then sets depth to
 * max(depth + pushes - pops, 0). EOS needs `final_depth`, or any depth if that is negative. */
TKS_API tks_status tks_grammar_stack_machine(const tks_vocab *vocab, const int32_t *pops,
                                             const int32_t *pushes, const int32_t *min_depth,
                                             size_t count, int32_t final_depth,
                                             tks_grammar **grammar, tks_error *error);

TKS_API void tks_grammar_free(tks_grammar *grammar);

/* Valid while the grammar lives. */
TKS_API const tks_vocab *tks_grammar_vocab(const tks_grammar *grammar);

/* What `lenient` dropped: each keyword's JSON Pointer and the reason. NULL past the last. */
TKS_API const char *tks_grammar_drop(const tks_grammar *grammar, size_t index);

/* The smallest max_tokens that a matcher takes for this grammar. */
TKS_API tks_status tks_grammar_min_tokens(const tks_grammar *grammar, uint32_t *tokens,
                                          tks_error *error);

/* ---- Matchers: one sequence's position in a grammar ---- */

typedef struct tks_matcher tks_matcher;

typedef struct tks_matcher_options {
    size_t size;
    uint32_t max_rollback; /* tokens that can be undone; default 64 */
    uint32_t max_tokens;   /* if not 0, masks narrow so that EOS comes within this many tokens */
} tks_matcher_options;

TKS_API void tks_matcher_options_init(tks_matcher_options *options, size_t size);

TKS_API tks_status tks_matcher_new(const tks_grammar *grammar, const tks_matcher_options *options,
                                   tks_matcher **matcher, tks_error *error);

/* The copy has the same position, options and history. */
TKS_API tks_status tks_matcher_copy(const tks_matcher *matcher, tks_matcher **copy,
                                    tks_error *error);

TKS_API void tks_matcher_free(tks_matcher *matcher);

/* Valid while the matcher lives. */
TKS_API const tks_grammar *tks_matcher_grammar(const tks_matcher *matcher);

/* Writes the tokens that may come next into `words` words, which must cover the vocabulary's
 * width; further words are cleared. After EOS the mask is all ones, and `constrains`, which may be
 * NULL, is false. */
TKS_API tks_status tks_matcher_fill(tks_matcher *matcher, uint32_t *mask, size_t words,
                                    bool *constrains, tks_error *error);

/* Advances by one token, or returns TKS_ERROR_REFUSED. After EOS it does nothing. */
TKS_API tks_status tks_matcher_accept(tks_matcher *matcher, int32_t token, tks_error *error);

/* Advances by a text, which counts as one token for rollback. On TKS_ERROR_REFUSED the matcher
 * stays where it was, and the error's offset is that of the first byte that does not fit. */
TKS_API tks_status tks_matcher_accept_text(tks_matcher *matcher, const char *text, size_t length,
                                           tks_error *error);

/* Undoes `count` tokens, EOS included. */
TKS_API tks_status tks_matcher_rollback(tks_matcher *matcher, size_t count, tks_error *error);

TKS_API void tks_matcher_reset(tks_matcher *matcher);

/* Whether the text so far is a whole text of the grammar. */
TKS_API bool tks_matcher_is_complete(const tks_matcher *matcher);

/* Whether EOS was accepted. */
TKS_API bool tks_matcher_is_terminated(const tks_matcher *matcher);

/* Writes the bytes that every continuation starts with, up to `capacity` of them. */
TKS_API tks_status tks_matcher_forced_bytes(tks_matcher *matcher, char *bytes, size_t capacity,
                                            size_t *length, tks_error *error);

/* Sets allowed[b] for each byte b that may come next, and clears the others. */
TKS_API tks_status tks_matcher_next_bytes(tks_matcher *matcher, bool allowed[256],
                                          tks_error *error);

#ifdef __cplusplus
}
#endif

#endif
