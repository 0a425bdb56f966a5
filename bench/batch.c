/* Times whole batch steps (mask, sample and commit) on one thread and on several. Each row writes
 * JSON from logits of its own, so a large batch reads them from memory. A run makes the same steps
 * each time, and a figure is the mean over the steps of each one's best time. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <toksieve/toksieve.h>

#include "match/matcher.h"
#include "sample/recipe.h"

#define TRY(call)                                                                                  \
    ((call) ? ((void)fprintf(stderr, "batch: %s\n", error.message), exit(1)) : (void)0)

enum { MOST_ROWS = 256, STEPS = 24, RUNS = 7, STRONG_TOKENS = 40 };

static const char schema[] =
    "{\"type\": \"array\", \"minItems\": 50, \"items\": {\"type\": \"object\", \"properties\": {"
    "\"name\": {\"type\": \"string\", \"maxLength\": 40}, \"age\": {\"type\": \"integer\", "
    "\"minimum\": 0, \"maximum\": 120}, \"job\": {\"enum\": [\"doctor\", \"engineer\"]}, \"bio\": "
    "{\"type\": \"string\", \"maxLength\": 200}}, \"required\": [\"name\", \"age\", \"job\", "
    "\"bio\"], "
    "\"additionalProperties\": false}}";

typedef struct workload {
    tks_matcher *matchers[MOST_ROWS];
    tks_sampler *samplers[MOST_ROWS];
    tks_logit_rows logits;
    size_t largest_state;
} workload;

static tks_error error;

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* A few strong tokens over a bell-shaped tail. */
static tks_logit_rows invent_logits(size_t width) {
    float *all = malloc(MOST_ROWS * width * sizeof *all);
    TRY(!all && strcpy(error.message, "out of memory"));
    for (uint32_t row = 0; row < MOST_ROWS; row++) {
        for (size_t id = 0; id < width; id++) {
            tks_random r = tks_random_at(row, 0, id, 0);
            all[row * width + id] = (float)((((double)r.x + r.y + r.z + r.w) / 0x1p32 - 2) * 3.8);
        }
        for (uint32_t rank = 0; rank < STRONG_TOKENS; rank++)
            all[row * width + tks_random_at(row, 1, rank, 0).x % width] =
                19 - 2.5F * log1pf((float)rank);
    }
    return (tks_logit_rows){all, TKS_DTYPE_F32, MOST_ROWS, width, (ptrdiff_t)width};
}

static void set_up(workload *w, const tks_vocab *vocab) {
    tks_grammar_options spaced;
    tks_grammar_options_init(&spaced, sizeof spaced);
    spaced.item_separator = ", ";
    spaced.key_separator = ": ";
    tks_grammar *grammar;
    TRY(tks_grammar_compile(vocab, TKS_GRAMMAR_JSON_SCHEMA, schema, strlen(schema), &spaced,
                            &grammar, &error));
    for (size_t row = 0; row < MOST_ROWS; row++) {
        tks_sampler_options options;
        tks_sampler_options_init(&options, sizeof options);
        options.seed = row;
        options.has_seed = true;
        options.temperature = 0.8F;
        options.top_p = 0.95F;
        TRY(tks_sampler_new(&options, &w->samplers[row], &error));
        TRY(tks_matcher_new(grammar, NULL, &w->matchers[row], &error));
    }
    tks_grammar_free(grammar);
    w->logits = invent_logits(tks_vocab_width(vocab));
}

/* Lowers each step's best time. */
static void run(workload *w, tks_batch *batch, size_t count, double best[STEPS]) {
    tks_status statuses[MOST_ROWS];
    int32_t tokens[MOST_ROWS];
    tks_sequences rows = {
        .size = sizeof rows, .count = count, .matchers = w->matchers, .samplers = w->samplers};
    tks_results results = {.size = sizeof results, .statuses = statuses, .tokens = tokens};
    w->logits.rows = count;
    for (size_t row = 0; row < count; row++) {
        tks_matcher_reset(w->matchers[row]);
        tks_sampler_reset(w->samplers[row]);
    }
    for (size_t step = 0; step < STEPS; step++) {
        double start = microseconds();
        TRY(tks_batch_step(batch, &rows, &w->logits, NULL, &results, &error));
        best[step] = fmin(best[step], microseconds() - start);
        for (size_t row = 0; row < count; row++) {
            TRY(statuses[row] && (error = *tks_batch_error(batch, row), true));
            size_t state = tks_matcher_state_bytes(w->matchers[row]);
            w->largest_state = state > w->largest_state ? state : w->largest_state;
        }
    }
}

static void compare(workload *w, tks_batch *const batches[2], size_t count) {
    double best[2][STEPS], means[2] = {0};
    for (size_t step = 0; step < STEPS; step++)
        best[0][step] = best[1][step] = INFINITY;
    for (size_t turn = 0; turn < 2 * (size_t)RUNS; turn++)
        run(w, batches[turn % 2], count, best[turn % 2]);
    for (size_t i = 0; i < 2 * (size_t)STEPS; i++)
        means[i % 2] += best[i % 2][i / 2] / STEPS;
    printf("| %zu | %.1f | %.1f | %.2f |\n", count, means[0], means[1], means[0] / means[1]);
}

int main(int argc, char **argv) {
    TRY((argc < 3 || argc > 4) && strcpy(error.message, "usage: batch TOKENIZER EOS_ID [THREADS]"));
    tks_vocab_options ends;
    tks_vocab_options_init(&ends, sizeof ends);
    ends.eos_ids = &(int32_t){(int32_t)strtol(argv[2], NULL, 10)};
    ends.eos_count = 1;
    tks_batch_options several;
    tks_batch_options_init(&several, sizeof several);
    several.threads = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : 2;
    tks_vocab *vocab;
    tks_batch *batches[2];
    static workload w;
    TRY(tks_vocab_from_file(argv[1], &ends, &vocab, &error));
    TRY(tks_batch_new(NULL, &batches[0], &error));
    TRY(tks_batch_new(&several, &batches[1], &error));
    set_up(&w, vocab);
    printf("Microseconds a step, for %zu f32 logits at temperature 0.8 and top-p 0.95\n\n",
           w.logits.width);
    printf("| Rows | 1 thread | %u threads | Speed-up |\n|--:|--:|--:|--:|\n", several.threads);
    for (size_t count = 1; count <= MOST_ROWS; count *= 4)
        compare(&w, batches, count);
    printf("\nThe largest state of a matcher: %zu bytes\n", w.largest_state);
    tks_batch_free(batches[0]);
    tks_batch_free(batches[1]);
    tks_vocab_free(vocab);
    return 0;
}
