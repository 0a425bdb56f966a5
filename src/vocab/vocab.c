/* Making a vocabulary from its pieces, and reading it back. */
#include "vocab/vocab.h"

#include "vocab/builder.h"
#include <string.h>

void tks_vocab_options_init(tks_vocab_options *options, size_t size) {
    const tks_vocab_options defaults = {.cache_bytes = (size_t)64 << 20};
    tks_options_write(options, size, &defaults, sizeof defaults);
}

tks_status tks_vocab_options_read(tks_vocab_options *options, const tks_vocab_options *given,
                                  tks_error *error) {
    tks_vocab_options_init(options, sizeof *options);
    tks_status status = tks_options_read(options, sizeof *options, given, error);
    if (status)
        return status;
    if (options->eos_count && !options->eos_ids)
        return tks_report(error, TKS_ERROR_ARGUMENT, "eos_ids is NULL, but eos_count is not 0");
    if (options->control_count && !options->control_ids)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "control_ids is NULL, but control_count is not 0");
    if ((unsigned)options->leading_space > TKS_LEADING_SPACE_DROP)
        return tks_report(error, TKS_ERROR_ARGUMENT, "leading_space %d is not a tks_leading_space",
                          (int)options->leading_space);
    if (options->width > TKS_MAX_TOKENS)
        return tks_report(error, TKS_ERROR_LIMIT,
                          "a width of %zu is past the limit TKS_MAX_TOKENS (%u)", options->width,
                          TKS_MAX_TOKENS);
    return TKS_OK;
}

static size_t measure_pieces(tks_scope *scope, const tks_bytes *pieces, size_t count) {
    size_t total = 0;
    if (!count || !pieces)
        tks_fail(scope, TKS_ERROR_ARGUMENT, "a vocabulary needs at least one token");
    if (count > TKS_MAX_TOKENS)
        tks_fail(scope, TKS_ERROR_LIMIT, "%zu tokens are past the limit TKS_MAX_TOKENS (%u)", count,
                 TKS_MAX_TOKENS);
    for (size_t id = 0; id < count; id++) {
        tks_bytes piece = pieces[id];
        if (piece.length && !piece.data)
            tks_fail(scope, TKS_ERROR_ARGUMENT, "token %zu has a length but no data", id);
        if (piece.length > TKS_MAX_PIECE_BYTES)
            tks_fail(scope, TKS_ERROR_LIMIT,
                     "token %zu has %zu bytes, past the limit TKS_MAX_PIECE_BYTES (%u)", id,
                     piece.length, TKS_MAX_PIECE_BYTES);
        total += piece.length;
    }
    if (total > TKS_MAX_VOCAB_BYTES)
        tks_fail(scope, TKS_ERROR_LIMIT,
                 "the tokens have %zu bytes, past the limit TKS_MAX_VOCAB_BYTES (%u)", total,
                 TKS_MAX_VOCAB_BYTES);
    return total;
}

static void copy_pieces(tks_vocab_builder *builder, const tks_bytes *pieces, size_t count) {
    tks_vocab *vocab = builder->vocab;
    vocab->bytes = tks_vocab_alloc(builder, measure_pieces(builder->scope, pieces, count) + 1, 1);
    vocab->starts = tks_vocab_alloc(builder, count + 1, sizeof *vocab->starts);
    vocab->count = (uint32_t)count;
    for (size_t id = 0; id < count; id++) {
        if (pieces[id].length)
            memcpy(vocab->bytes + vocab->starts[id], pieces[id].data, pieces[id].length);
        vocab->starts[id + 1] = vocab->starts[id] + (uint32_t)pieces[id].length;
    }
}

static bool has_token(const tks_vocab *vocab, int32_t token) {
    return token >= 0 && (uint32_t)token < vocab->count;
}

static void check_id(const tks_vocab_builder *builder, const char *role, int32_t id) {
    if (!has_token(builder->vocab, id))
        tks_fail(builder->scope, TKS_ERROR_ARGUMENT,
                 "%s id %d is outside the vocabulary, whose ids are 0 to %u", role, id,
                 builder->vocab->count - 1);
}

static void mark_eos(tks_vocab_builder *builder, const int32_t *ids, size_t count) {
    tks_vocab *vocab = builder->vocab;
    if (!count)
        tks_fail(builder->scope, TKS_ERROR_ARGUMENT,
                 "a vocabulary needs an end-of-sequence (EOS) id: give it in eos_ids");
    vocab->eos_ids = tks_vocab_alloc(builder, count, sizeof *vocab->eos_ids);
    for (size_t i = 0; i < count; i++) {
        check_id(builder, "EOS", ids[i]);
        if ((uint32_t)ids[i] >= vocab->width)
            tks_fail(builder->scope, TKS_ERROR_ARGUMENT, "EOS id %d is outside the width of %u",
                     ids[i], vocab->width);
        if (!(vocab->roles[ids[i]] & TKS_TOKEN_EOS))
            vocab->eos_ids[vocab->eos_count++] = ids[i];
        vocab->roles[ids[i]] |= TKS_TOKEN_EOS;
    }
}

static void assign_roles(tks_vocab_builder *builder, const tks_vocab_options *options) {
    tks_vocab *vocab = builder->vocab;
    vocab->roles = tks_vocab_alloc(builder, vocab->count, 1);
    mark_eos(builder, options->eos_ids, options->eos_count);
    for (size_t i = 0; i < options->control_count; i++) {
        check_id(builder, "control", options->control_ids[i]);
        vocab->roles[options->control_ids[i]] |= TKS_TOKEN_CONTROL;
    }
    for (uint32_t id = 0; id < vocab->usable; id++)
        if (!vocab->roles[id] && tks_piece(vocab, id).length)
            vocab->roles[id] = TKS_TOKEN_TEXT;
}

typedef struct assembly {
    const tks_bytes *pieces;
    size_t count;
    tks_vocab_options options;
    tks_vocab *vocab;
} assembly;

static void assemble(tks_scope *scope, void *argument) {
    const assembly *job = argument;
    const tks_vocab_options *options = &job->options;
    tks_vocab *vocab = job->vocab;
    tks_vocab_builder builder = {.scope = scope, .vocab = vocab};
    copy_pieces(&builder, job->pieces, job->count);
    vocab->width = options->width ? (uint32_t)options->width : vocab->count;
    vocab->usable = vocab->count < vocab->width ? vocab->count : vocab->width;
    vocab->words = (uint32_t)tks_mask_words(vocab->width);
    vocab->drops_leading_space = options->leading_space == TKS_LEADING_SPACE_DROP;
    assign_roles(&builder, options);
    vocab->index = tks_index_new(&builder);
    vocab->cache = tks_or_fail(scope, tks_cache_new(options->cache_bytes, NULL));
}

tks_status tks_vocab_new(const tks_bytes *pieces, size_t count, const tks_vocab_options *options,
                         tks_vocab **vocab, tks_error *error) {
    if (!vocab)
        return tks_report(error, TKS_ERROR_ARGUMENT, "vocab is NULL");
    assembly job = {.pieces = pieces, .count = count};
    tks_status status = tks_vocab_options_read(&job.options, options, error);
    if (status)
        return status;
    job.vocab = tks_calloc(1, sizeof *job.vocab);
    if (!job.vocab)
        return tks_report_no_memory(error);
    atomic_init(&job.vocab->references, 1);
    status = tks_scope_run(UINT64_MAX, assemble, &job, error);
    if (status)
        tks_vocab_free(job.vocab);
    else
        *vocab = job.vocab;
    return status;
}

tks_vocab *tks_vocab_retain(const tks_vocab *vocab) {
    tks_vocab *shared = (tks_vocab *)vocab;
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void tks_vocab_free(tks_vocab *vocab) {
    if (!vocab || atomic_fetch_sub_explicit(&vocab->references, 1, memory_order_acq_rel) != 1)
        return;
    tks_cache_free(vocab->cache);
    for (uint32_t i = 0; i < vocab->block_count; i++)
        tks_free(vocab->blocks[i]);
    tks_free(vocab->blocks);
    tks_free(vocab);
}

void tks_vocab_clear_cache(const tks_vocab *vocab) {
    tks_cache_clear(vocab->cache);
}

size_t tks_vocab_token_count(const tks_vocab *vocab) {
    return vocab->count;
}

size_t tks_vocab_width(const tks_vocab *vocab) {
    return vocab->width;
}

bool tks_vocab_drops_leading_space(const tks_vocab *vocab) {
    return vocab->drops_leading_space;
}

tks_bytes tks_vocab_piece(const tks_vocab *vocab, int32_t token) {
    return has_token(vocab, token) ? tks_piece(vocab, (uint32_t)token) : (tks_bytes){"", 0};
}

bool tks_vocab_is_control(const tks_vocab *vocab, int32_t token) {
    return has_token(vocab, token) && (vocab->roles[token] & TKS_TOKEN_CONTROL);
}

const int32_t *tks_vocab_eos_ids(const tks_vocab *vocab, size_t *count) {
    if (count)
        *count = vocab->eos_count;
    return vocab->eos_ids;
}

size_t tks_mask_words(size_t width) {
    return width / 32 + (width % 32 != 0);
}
