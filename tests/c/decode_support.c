#include "decode_support.h"

#include "sample/recipe.h"
#include <string.h>

const decode_source decode_sources[DECODE_SOURCES] = {
    {TKS_GRAMMAR_JSON_SCHEMA,
     "{\"type\": \"object\", \"required\": [\"name\", \"date\", \"tags\"], \"properties\": {"
     "\"name\": {\"type\": \"string\", \"maxLength\": 8}, \"date\": {\"type\": \"string\", "
     "\"format\": \"date\"}, \"tags\": {\"type\": \"array\", \"items\": {\"type\": "
     "\"integer\"}}}}"},
    {TKS_GRAMMAR_JSON_SCHEMA, "{\"type\": \"array\", \"items\": {\"pattern\": \"^[a-e]+$\"}}"},
    {TKS_GRAMMAR_REGEX, "([a-z]{1,6}@(cat|dog)\\.com, )+"},
    {TKS_GRAMMAR_GBNF, "root ::= root \"+\" term | term\nterm ::= [0-9]+ | \"(\" root \")\""}};

static float table[DECODE_STEPS + DECODE_POSITIONS][DECODE_WIDTH];

__attribute__((constructor)) static void fill_table(void) {
    for (uint32_t row = 0; row < DECODE_STEPS + DECODE_POSITIONS; row++)
        for (uint32_t id = 0; id < DECODE_WIDTH; id++)
            table[row][id] = (float)(tks_random_at(row, 0, id, 0).x >> 24) / 64;
}

tks_logit_rows decode_logits(size_t step, size_t rows) {
    return (tks_logit_rows){table[step], TKS_DTYPE_F32, rows, DECODE_WIDTH, DECODE_WIDTH};
}

tks_vocab *decode_vocab_new(size_t cache_bytes) {
    static const char common[] = "\"{}[]:, 01acdem-";
    char bytes[DECODE_WIDTH][2];
    tks_bytes pieces[DECODE_WIDTH];
    for (size_t id = 0; id < DECODE_WIDTH; id++) {
        memcpy(bytes[id],
               id < 256 ? (char[]){(char)id, 0} : (char[]){common[id / 16 % 16], common[id % 16]},
               2);
        pieces[id] = (tks_bytes){bytes[id], id < 256 ? 1 : 2};
    }
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = &(int32_t){DECODE_EOS};
    options.eos_count = 1;
    options.cache_bytes = cache_bytes;
    tks_vocab *vocab = NULL;
    (void)tks_vocab_new(pieces, DECODE_WIDTH, &options, &vocab, NULL);
    return vocab;
}

static tks_status new_matcher(tks_compiler *compiler, size_t row, tks_matcher **matcher) {
    const decode_source *source = &decode_sources[row % DECODE_SOURCES];
    tks_compilation *compilation = NULL;
    tks_grammar *grammar = NULL;
    tks_matcher_options options;
    tks_matcher_options_init(&options, sizeof options);
    options.max_tokens = row == 4 ? 70 : 0;
    tks_status status = tks_compiler_submit(compiler, source->kind, source->text,
                                            strlen(source->text), NULL, &compilation, NULL);
    if (!status)
        status = tks_compilation_wait(compilation, &grammar, NULL);
    if (!status)
        status = tks_matcher_new(grammar, &options, matcher, NULL);
    tks_compilation_free(compilation);
    tks_grammar_free(grammar);
    return status;
}

tks_status decode_group_init(decode_group *group, tks_compiler *compiler) {
    tks_status status = TKS_OK;
    *group = (decode_group){0};
    for (size_t row = 0; row < DECODE_ROWS && !status; row++) {
        tks_sampler_options options;
        tks_sampler_options_init(&options, sizeof options);
        options.seed = row;
        options.has_seed = true;
        options.top_p = row % 2 ? 0.9F : 1;
        options.repetition_penalty = row == 1 ? 1.2F : 1;
        options.dry_multiplier = row == 2 ? 0.8F : 0;
        options.logprobs = TKS_LOGPROBS_RAW;
        status = tks_sampler_new(&options, &group->samplers[row], NULL);
        if (!status && row < DECODE_ROWS - 1)
            status = new_matcher(compiler, row, &group->matchers[row]);
    }
    return status;
}

void decode_group_free(decode_group *group) {
    for (size_t row = 0; row < DECODE_ROWS; row++) {
        tks_matcher_free(group->matchers[row]);
        tks_sampler_free(group->samplers[row]);
    }
}

static tks_status first_error(tks_status call, const tks_status *rows) {
    for (size_t row = 0; !call && row < DECODE_ROWS; row++)
        call = rows[row];
    return call;
}

static tks_status step(decode_group *group, tks_batch *batch, size_t index, uint64_t *hash) {
    int32_t drafts[DECODE_ROWS][DECODE_DRAFTS] = {0}, tokens[DECODE_POSITIONS];
    uint32_t counts[DECODE_ROWS], masks[DECODE_POSITIONS][DECODE_WORDS];
    tks_status statuses[DECODE_ROWS], status = TKS_OK;
    for (size_t row = 0; row < DECODE_ROWS && !status; row++) {
        size_t count = 0;
        if (group->matchers[row])
            status = tks_matcher_forced_tokens(group->matchers[row], drafts[row], DECODE_DRAFTS,
                                               &count, NULL);
        counts[row] = (uint32_t)count;
    }
    tks_sequences rows = {.size = sizeof rows,
                          .count = DECODE_ROWS,
                          .matchers = group->matchers,
                          .samplers = group->samplers,
                          .max_drafts = DECODE_DRAFTS,
                          .drafts = drafts[0],
                          .draft_counts = counts};
    tks_results results = {.size = sizeof results, .statuses = statuses, .tokens = tokens};
    tks_logit_rows logits = decode_logits(index, DECODE_POSITIONS);
    const tks_mask_rows *early =
        index % 2 ? &(tks_mask_rows){masks[0], DECODE_WORDS, DECODE_WORDS} : NULL;
    if (!status && early)
        status = first_error(tks_batch_fill(batch, &rows, masks[0], DECODE_WORDS, &results, NULL),
                             statuses);
    if (!status)
        status =
            first_error(tks_batch_step(batch, &rows, &logits, early, &results, NULL), statuses);
    for (size_t i = 0; !status && i < DECODE_POSITIONS; i++)
        *hash = *hash * 1000003 + (uint32_t)tokens[i];
    return status;
}

tks_status decode_group_run(decode_group *group, tks_batch *batch, uint64_t *hash) {
    tks_status status = TKS_OK;
    *hash = 0;
    for (size_t row = 0; row < DECODE_ROWS; row++) {
        tks_matcher_reset(group->matchers[row]);
        tks_sampler_reset(group->samplers[row]);
    }
    for (size_t index = 0; index < DECODE_STEPS && !status; index++)
        status = step(group, batch, index, hash);
    return status;
}
