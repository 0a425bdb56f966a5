/* Tokens a second, and sampling time a token, in llama.cpp with each kind of sampler. Each kind
 * writes a reply of its own, and they take turns token by token, so all meet the same load. */
#include "program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NO_GRAMMAR, GRAMMAR_FIRST, GRAMMAR_ON_REFUSAL, SIEVE, SIEVE_DIRECT, KINDS };
enum { TOKENS = 256, REPLY_TOKENS = 64, SEED = 1, TOP_K = 40 };
static const float top_p = 0.95f, min_p = 0.05f, temperature = 0.8f; /* llama.cpp's defaults */

static const char *const names[KINDS] = {
    "llama.cpp, no grammar", "llama.cpp, grammar first", "llama.cpp, grammar on refusal",
    "toksieve, `llama_sampler_sample`", "toksieve, `tks_llama_sample`"};

typedef struct {
    int kind;
    struct llama_context *context;
    struct llama_sampler *sampler;
    struct llama_sampler *grammar; /* for GRAMMAR_ON_REFUSAL */
    llama_token_data *candidates;
    int reply_length; /* 0 if the next token starts a reply */
    double sampling_seconds, seconds;
} runner;

/* With $CPU_TIME, and one thread, the time that other programs take is left out. */
static double seconds_now(void) {
    struct timespec now;
    clock_gettime(getenv("CPU_TIME") ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct llama_sampler *own_grammar(const struct llama_vocab *source, const char *gbnf) {
    struct llama_sampler *grammar = llama_sampler_init_grammar(source, gbnf, "root");
    if (!grammar)
        die("llama.cpp refuses the grammar", "");
    return grammar;
}

static struct llama_sampler *own_chain(struct llama_sampler *head) {
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    if (head)
        llama_sampler_chain_add(chain, head);
    llama_sampler_chain_add(chain, llama_sampler_init_top_k(TOP_K));
    llama_sampler_chain_add(chain, llama_sampler_init_top_p(top_p, 1));
    llama_sampler_chain_add(chain, llama_sampler_init_min_p(min_p, 1));
    llama_sampler_chain_add(chain, llama_sampler_init_temp(temperature));
    llama_sampler_chain_add(chain, llama_sampler_init_dist(SEED));
    return chain;
}

static struct llama_sampler *new_sieve(const struct llama_vocab *source, const char *gbnf) {
    tks_sampler_options settings;
    tks_sampler_options_init(&settings, sizeof settings);
    settings.top_k = TOP_K;
    settings.top_p = top_p;
    settings.min_p = min_p;
    settings.temperature = temperature;
    settings.temperature_last = settings.has_seed = true;
    settings.seed = SEED;
    tks_error error;
    tks_vocab *vocab;
    tks_grammar *grammar;
    tks_matcher *matcher;
    tks_sampler *sampler;
    struct llama_sampler *sieve;
    TRY(tks_llama_vocab_new(source, &vocab, &error));
    TRY(tks_grammar_compile(vocab, TKS_GRAMMAR_GBNF, gbnf, strlen(gbnf), NULL, &grammar, &error));
    TRY(tks_matcher_new(grammar, NULL, &matcher, &error));
    TRY(tks_sampler_new(&settings, &sampler, &error));
    TRY(tks_llama_sampler_new(source, matcher, sampler, &sieve, &error));
    tks_sampler_free(sampler);
    tks_matcher_free(matcher);
    tks_grammar_free(grammar);
    tks_vocab_free(vocab);
    return sieve;
}

static runner new_runner(int kind, const char *model, const char *gbnf) {
    runner self = {.kind = kind, .context = open_model(model)};
    const struct llama_vocab *source = vocab_of(self.context);
    if (kind >= SIEVE)
        self.sampler = new_sieve(source, gbnf);
    else
        self.sampler = own_chain(kind == GRAMMAR_FIRST ? own_grammar(source, gbnf) : NULL);
    if (kind == GRAMMAR_ON_REFUSAL)
        self.grammar = own_grammar(source, gbnf);
    self.candidates = calloc((size_t)llama_vocab_n_tokens(source), sizeof *self.candidates);
    if (!self.candidates)
        die("out of memory", "");
    return self;
}

static llama_token draw(runner *self, bool with_grammar) {
    const float *logits = llama_get_logits_ith(self->context, -1);
    int32_t count = llama_vocab_n_tokens(vocab_of(self->context));
    for (llama_token id = 0; id < count; id++)
        self->candidates[id] = (llama_token_data){id, logits[id], 0};
    llama_token_data_array all = {self->candidates, (size_t)count, -1, false};
    if (with_grammar)
        llama_sampler_apply(self->grammar, &all);
    llama_sampler_apply(self->sampler, &all);
    return all.data[all.selected].id;
}

/* As llama.cpp's own programs do: draw freely, and mask only if the grammar refuses that token. */
static llama_token draw_and_check(runner *self) {
    llama_token_data drawn = {draw(self, false), 0, 0};
    llama_sampler_apply(self->grammar, &(llama_token_data_array){&drawn, 1, -1, false});
    llama_token token = isinf(drawn.logit) ? draw(self, true) : drawn.id;
    llama_sampler_accept(self->grammar, token);
    llama_sampler_accept(self->sampler, token);
    return token;
}

static llama_token sample(runner *self) {
    if (self->kind == GRAMMAR_ON_REFUSAL)
        return draw_and_check(self);
    if (self->kind != SIEVE_DIRECT)
        return llama_sampler_sample(self->sampler, self->context, -1);
    tks_error error;
    llama_token token;
    TRY(tks_llama_sample(self->sampler, self->context, -1, &token, &error));
    return token;
}

static void step(runner *self, const char *prompt) {
    if (!self->reply_length) {
        feed_prompt(self->context, prompt);
        llama_sampler_reset(self->sampler);
        if (self->grammar)
            llama_sampler_reset(self->grammar);
    }
    double start = seconds_now();
    llama_token token = sample(self);
    self->sampling_seconds += seconds_now() - start;
    feed_token(self->context, token);
    llama_synchronize(self->context);
    self->seconds += seconds_now() - start;
    if (self->kind >= SIEVE && tks_llama_sampler_error(self->sampler))
        die(tks_llama_sampler_error(self->sampler)->message, "");
    if (++self->reply_length == REPLY_TOKENS || llama_vocab_is_eog(vocab_of(self->context), token))
        self->reply_length = 0;
}

int main(int argc, char **argv) {
    if (argc != 4)
        die("usage: [TOKENS=256] [THREADS=1 [CPU_TIME=1]] ",
            "llama-bench-samplers MODEL.gguf GRAMMAR.gbnf PROMPT");
    int tokens = count_in_environment("TOKENS", TOKENS);
    char *gbnf = read_text(argv[2]);
    runner runners[KINDS];
    for (int kind = 0; kind < KINDS; kind++)
        runners[kind] = new_runner(kind, argv[1], gbnf);
    for (int token = 0; token < tokens; token++)
        for (int turn = 0; turn < KINDS; turn++)
            step(&runners[(token + turn) % KINDS], argv[3]);
    puts("| Sampler | Tokens a second | Sampling, µs a token |\n|---|---|---|");
    for (runner *each = runners; each < runners + KINDS; each++) {
        printf("| %s | %.1f | %.0f |\n", names[each->kind], tokens / each->seconds,
               each->sampling_seconds / tokens * 1e6);
        llama_sampler_free(each->sampler);
        llama_sampler_free(each->grammar);
        close_model(each->context);
        free(each->candidates);
    }
    free(gbnf);
}
