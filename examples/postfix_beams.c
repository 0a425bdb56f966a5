/* Beam search over a postfix language of 140 tokens, with 32 beams. The model is random, and knows
 * nothing of the stack: the grammar alone sees that each program runs and leaves one value. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <toksieve/toksieve.h>

#define TRY(call) ((call) ? (fprintf(stderr, "%s\n", error.message), exit(1)) : (void)0)

enum { TOKENS = 140, BEAMS = 32, MAX_LENGTH = 16 };
enum { END, ADD, SUBTRACT, MULTIPLY, NEGATE, DUP, DROP, SWAP, OVER, ROT, FIRST_NUMBER };

static const struct word {
    const char *name;
    int32_t pops, pushes;
} words[FIRST_NUMBER] = {{"", 0, 0},       {"+", 2, 1},   {"-", 2, 1},    {"*", 2, 1},
                         {"negate", 1, 1}, {"dup", 1, 2}, {"drop", 1, 0}, {"swap", 2, 2},
                         {"over", 2, 3},   {"rot", 3, 3}};

/* A matcher whose budget makes every beam finish within MAX_LENGTH tokens. */
static tks_matcher *new_matcher(void) {
    char names[TOKENS][8];
    tks_bytes pieces[TOKENS];
    int32_t pops[TOKENS], pushes[TOKENS];
    for (int token = 0; token < TOKENS; token++) {
        bool is_word = token < FIRST_NUMBER;
        (void)snprintf(names[token], sizeof names[token], "%d", token - FIRST_NUMBER);
        const char *name = is_word ? words[token].name : names[token];
        pieces[token] = (tks_bytes){name, strlen(name)};
        pops[token] = is_word ? words[token].pops : 0;
        pushes[token] = is_word ? words[token].pushes : 1;
    }
    tks_vocab_options ends;
    tks_vocab_options_init(&ends, sizeof ends);
    ends.eos_ids = &(int32_t){END};
    ends.eos_count = 1;
    tks_matcher_options budget;
    tks_matcher_options_init(&budget, sizeof budget);
    budget.max_tokens = MAX_LENGTH;
    tks_error error;
    tks_vocab *vocab;
    tks_grammar *grammar;
    tks_matcher *matcher;
    TRY(tks_vocab_new(pieces, TOKENS, &ends, &vocab, &error));
    TRY(tks_grammar_stack_machine(vocab, pops, pushes, pops, TOKENS, 1, &grammar, &error));
    TRY(tks_matcher_new(grammar, &budget, &matcher, &error));
    tks_vocab_free(vocab);
    tks_grammar_free(grammar);
    return matcher;
}

/* The model's whole cache is a hash of a beam's tokens. */
static uint32_t remember(uint32_t cache, int32_t token) {
    uint32_t mixed = (cache + (uint32_t)token + 1) * 0x9E3779B1U;
    return (mixed ^ mixed >> 15) * 0x85EBCA6BU;
}

static void predict(uint32_t cache, float logits[TOKENS]) {
    for (int32_t token = 0; token < TOKENS; token++)
        logits[token] =
            (float)(remember(cache, token) >> 24) / 32 + (token < FIRST_NUMBER ? 2.0F : 0);
}

static void search(tks_beams *beams) {
    float logits[BEAMS][TOKENS];
    uint32_t caches[BEAMS] = {0}, old[BEAMS];
    int32_t tokens[BEAMS], parents[BEAMS];
    const tks_logit_rows rows = {logits, TKS_DTYPE_F32, BEAMS, TOKENS, TOKENS};
    tks_error error;
    while (tks_beams_live_count(beams) > 0) {
        for (size_t beam = 0; beam < tks_beams_live_count(beams); beam++)
            predict(caches[beam], logits[beam]);
        TRY(tks_beams_step(beams, NULL, &rows, tokens, parents, &error));
        memcpy(old, caches, sizeof old);
        for (size_t beam = 0; beam < tks_beams_live_count(beams); beam++)
            caches[beam] = remember(old[parents[beam]], tokens[beam]);
    }
}

/* Replaces a word's arguments, which start at `at`, with its results. */
static void perform(int32_t token, double *at) {
    double a = at[0], b = at[1], c = at[2];
    const double results[FIRST_NUMBER][3] = {
        [ADD] = {a + b}, [SUBTRACT] = {a - b}, [MULTIPLY] = {a * b}, [NEGATE] = {-a},
        [DUP] = {a, a},  [SWAP] = {b, a},      [OVER] = {a, b, a},   [ROT] = {b, c, a}};
    memcpy(at, results[token], sizeof results[token]);
}

/* Prints and runs a program. False if it underflows, or does not leave one value. */
static bool run(const int32_t *program) {
    double stack[MAX_LENGTH + 3] = {0};
    int32_t depth = 0;
    for (int32_t token = *program; token != END; token = *++program) {
        if (token >= FIRST_NUMBER) {
            printf(" %d", token - FIRST_NUMBER);
            stack[depth++] = token - FIRST_NUMBER;
            continue;
        }
        printf(" %s", words[token].name);
        depth -= words[token].pops;
        if (depth < 0)
            return false;
        perform(token, stack + depth);
        depth += words[token].pushes;
    }
    printf(" = %.15g\n", stack[0]);
    return depth == 1;
}

int main(void) {
    tks_beam_options options;
    tks_beam_options_init(&options, sizeof options);
    options.beams = options.n_best = BEAMS;
    tks_matcher *matcher = new_matcher();
    tks_beams *beams;
    tks_error error = {.message = "a program is broken"};
    TRY(tks_beams_new(matcher, &options, &beams, &error));
    search(beams);
    for (size_t index = 0; index < tks_beams_finished_count(beams); index++) {
        int32_t program[MAX_LENGTH];
        tks_beam beam;
        TRY(tks_beams_finished(beams, index, &beam, program, MAX_LENGTH, &error));
        printf("%7.3f ", beam.score);
        TRY(!run(program));
    }
    printf("%zu programs ran, and none underflowed.\n", tks_beams_finished_count(beams));
    tks_beams_free(beams);
    tks_matcher_free(matcher);
    return 0;
}
