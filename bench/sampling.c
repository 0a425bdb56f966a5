/* Times the sampler beside the floor (one vector pass that finds a row's maximum) and, if given its
 * library, llama.cpp's sampler chain. Every call finds its row in the cache, as after a model's
 * last layer. A figure is the mean over rows and steps of the best of three timings. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <toksieve/toksieve.h>

#include "sample/recipe.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define USAGE                                                                                      \
    "usage: sampling [--width N] [--logits FILE|peaked|flat] [--backend NAME] [--llama LIBRARY]\n" \
    "                [--only TEXT]\n"                                                              \
    "  FILE comes from record_logits.py, and LIBRARY is the path of libllama.\n"                   \
    "  --only times the settings whose names hold TEXT.\n"

enum { ROWS = 64, TIMINGS = 3, HISTORY = 1000 };

static _Noreturn void fail(const char *what, const char *detail) {
    (void)fprintf(stderr, "sampling: %s: %s\n", what, detail);
    exit(1);
}

static void *allocate(size_t bytes) {
    void *memory = aligned_alloc(64, (bytes + 63) / 64 * 64);
    if (!memory)
        fail("allocating", "out of memory");
    return memory;
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* ---- Rows and masks ---- */

static tks_random next_random(void) {
    static uint64_t count;
    return tks_random_at(0, 0, count++, 0);
}

static float normal(void) {
    tks_random random = next_random();
    return (float)(sqrt(-2 * log((random.x + 1.0) / 0x1p32)) * cos(2 * M_PI * random.y / 0x1p32));
}

/* A peaked row has 40 strong tokens over a broad tail. */
static void invent_row(float *row, size_t width, bool peaked) {
    for (size_t id = 0; id < width; id++)
        row[id] = normal() * (peaked ? 2.2F : 1);
    for (int rank = 0; peaked && rank < 40; rank++)
        row[next_random().x % width] = 19 - 2.5F * log1pf((float)rank) + 0.3F * normal();
}

static int falling(const void *a, const void *b) {
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

/* A row narrower than `width` is widened with repeats of its logits outside the top 1%. */
static void read_row(FILE *file, size_t recorded, float *row, size_t width) {
    float *logits = allocate(2 * recorded * sizeof *logits);
    if (fread(logits, sizeof *logits, recorded, file) != recorded)
        fail("reading logits", "the file has too few rows");
    float *sorted = memcpy(logits + recorded, logits, recorded * sizeof *logits);
    qsort(sorted, recorded, sizeof *sorted, falling);
    for (size_t id = 0, from = 0; id < width; from++)
        if (from < recorded || !(logits[from % recorded] > sorted[recorded / 100]))
            row[id++] = logits[from % recorded];
    free(logits);
}

static void make_rows(const char *source, float *rows, size_t width) {
    if (strcmp(source, "peaked") == 0 || strcmp(source, "flat") == 0) {
        for (size_t i = 0; i < ROWS; i++)
            invent_row(rows + i * width, width, strcmp(source, "peaked") == 0);
        return;
    }
    FILE *file = fopen(source, "rb");
    uint32_t recorded;
    if (!file || fread(&recorded, 4, 1, file) != 1 || recorded == 0 || recorded > TKS_MAX_WIDTH)
        fail(source, "not a readable file of logits");
    for (size_t i = 0; i < ROWS; i++)
        read_row(file, recorded, rows + i * width, width);
    (void)fclose(file);
}

/* Token 0 is always allowed. */
static uint32_t *make_mask(size_t width, double allowed_share) {
    uint32_t *mask = memset(allocate(width / 8 + 4), 0, width / 8 + 4);
    for (size_t id = 0; id < width; id++)
        mask[id / 32] |= (uint32_t)(id == 0 || next_random().x < allowed_share * 0x1p32) << id % 32;
    return mask;
}

/* ---- The floor ---- */

typedef float lanes __attribute__((vector_size(32)));

#ifdef __x86_64__
#define LARGER(a, b) _mm256_max_ps(a, b)
__attribute__((target("avx")))
#else
typedef int32_t lane_bits __attribute__((vector_size(32)));
#define LARGER(a, b) (lanes)((((a) > (b)) & (lane_bits)(a)) | (~((a) > (b)) & (lane_bits)(b)))
#endif
static float
row_maximum(const float *row, size_t width) {
    lanes best[4] = {{0}};
    for (size_t id = 0; id + 32 <= width; id += 32) {
        for (size_t i = 0; i < 4; i++) {
            lanes next;
            memcpy(&next, row + id + i * 8, sizeof next);
            best[i] = LARGER(next, best[i]);
        }
    }
    lanes top = LARGER(LARGER(best[0], best[1]), LARGER(best[2], best[3]));
    float result = 0;
    for (int lane = 0; lane < 8; lane++)
        result = top[lane] > result ? top[lane] : result;
    return result;
}

/* ---- Settings ---- */

typedef struct setting {
    const char *name;
    float temperature;
    int32_t top_k;
    float top_p, min_p, typical_p, top_n_sigma, xtc_probability, mirostat_tau;
    float repetition_penalty; /* over HISTORY tokens, or 0 */
} setting;

static const setting settings[] = {
    {"greedy", .temperature = 0},
    {"temperature 0.8", .temperature = 0.8F},
    {"top-p 0.95", .temperature = 1, .top_p = 0.95F},
    {"top-k 40, top-p 0.95", .temperature = 0.8F, .top_k = 40, .top_p = 0.95F},
    {"min-p 0.05", .temperature = 1, .min_p = 0.05F},
    {"top-k 40, penalty", .temperature = 1, .top_k = 40, .repetition_penalty = 1.1F},
    {"typical-p 0.9", .temperature = 1, .typical_p = 0.9F},
    {"top-n-sigma 1", .temperature = 1, .top_n_sigma = 1},
    {"XTC 0.5", .temperature = 1, .xtc_probability = 0.5F},
    {"Mirostat 5", .temperature = 1, .mirostat_tau = 5},
};

/* Low ids are the commonest, as in text. */
static int32_t past_token(uint32_t place) {
    return (int32_t)exp2(15 * (tks_random_at(1, 0, place, 0).x / 0x1p32));
}

static tks_sampler *make_sampler(const setting *wanted, const char *backend) {
    tks_sampler_options options;
    tks_sampler_options_init(&options, sizeof options);
    options.backend = backend;
    options.has_seed = true;
    options.temperature = wanted->temperature;
    options.top_k = wanted->top_k;
    options.top_p = wanted->top_p;
    options.min_p = wanted->min_p;
    options.typical_p = wanted->typical_p;
    options.top_n_sigma = wanted->top_n_sigma;
    options.xtc_probability = wanted->xtc_probability;
    options.mirostat_tau = wanted->mirostat_tau;
    options.repetition_penalty = fmaxf(wanted->repetition_penalty, 1);
    tks_sampler *sampler;
    tks_error error;
    if (tks_sampler_new(&options, &sampler, &error) != TKS_OK)
        fail(wanted->name, error.message);
    for (uint32_t place = 0; wanted->repetition_penalty > 0 && place < HISTORY; place++)
        if (tks_sampler_accept(sampler, past_token(place), &error) != TKS_OK)
            fail(wanted->name, error.message);
    return sampler;
}

/* ---- llama.cpp, loaded at run time so that nothing else needs it to build ---- */

typedef struct llama_candidate {
    int32_t id;
    float logit, p;
} llama_candidate;

typedef struct llama_candidates {
    llama_candidate *data;
    size_t size;
    int64_t selected;
    bool sorted;
} llama_candidates;

typedef struct llama_chain_options {
    bool no_perf;
} llama_chain_options;

static void *llama;

static void *llama_symbol(const char *name) {
    void *symbol = dlsym(llama, name);
    if (!symbol)
        fail("llama.cpp has no function", name);
    return symbol;
}

#define LLAMA(name, result, ...) ((result(*)(__VA_ARGS__))llama_symbol("llama_sampler_" #name))

static void *make_chain(const setting *wanted) {
    void *chain = LLAMA(chain_init, void *, llama_chain_options)((llama_chain_options){true});
    void (*add)(void *, void *) = LLAMA(chain_add, void, void *, void *);
    if (wanted->repetition_penalty > 0) {
        add(chain, LLAMA(init_penalties, void *, int32_t, float, float,
                         float)(HISTORY, wanted->repetition_penalty, 0, 0));
        for (uint32_t place = 0; place < HISTORY; place++)
            LLAMA(accept, void, void *, int32_t)(chain, past_token(place));
    }
    if (wanted->top_n_sigma > 0)
        add(chain, LLAMA(init_top_n_sigma, void *, float)(wanted->top_n_sigma));
    if (wanted->top_k > 0)
        add(chain, LLAMA(init_top_k, void *, int32_t)(wanted->top_k));
    if (wanted->top_p > 0)
        add(chain, LLAMA(init_top_p, void *, float, size_t)(wanted->top_p, 1));
    if (wanted->min_p > 0)
        add(chain, LLAMA(init_min_p, void *, float, size_t)(wanted->min_p, 1));
    if (wanted->typical_p > 0)
        add(chain, LLAMA(init_typical, void *, float, size_t)(wanted->typical_p, 1));
    if (wanted->xtc_probability > 0)
        add(chain, LLAMA(init_xtc, void *, float, float, size_t, uint32_t)(wanted->xtc_probability,
                                                                           0.1F, 1, 0));
    if (wanted->temperature != 0 && wanted->temperature != 1)
        add(chain, LLAMA(init_temp, void *, float)(wanted->temperature));
    if (wanted->temperature == 0)
        add(chain, LLAMA(init_greedy, void *, void)());
    else if (wanted->mirostat_tau > 0)
        add(chain,
            LLAMA(init_mirostat_v2, void *, uint32_t, float, float)(0, wanted->mirostat_tau, 0.1F));
    else
        add(chain, LLAMA(init_dist, void *, uint32_t)(0));
    return chain;
}

/* ---- Timing ---- */

/* With neither a sampler nor a chain, it is the floor. */
typedef struct contender {
    tks_sampler *sampler;
    const uint32_t *mask;
    void *chain;
    void (*apply)(void *, llama_candidates *);
    llama_candidate *candidates;
} contender;

static volatile float sink;

static void run(const contender *who, const float *logits, size_t width, uint64_t step) {
    if (who->sampler) {
        tks_row row = {logits, TKS_DTYPE_F32, width, who->mask, (width + 31) / 32};
        tks_error error;
        int32_t token;
        if (tks_sampler_sample(who->sampler, &row, step, &token, &error) != TKS_OK)
            fail("sampling", error.message);
    } else if (who->chain) {
        /* llama_sampler_sample makes these records at each step too. */
        for (size_t id = 0; id < width; id++)
            who->candidates[id] = (llama_candidate){(int32_t)id, logits[id], 0};
        who->apply(who->chain, &(llama_candidates){who->candidates, width, -1, false});
    } else {
        sink = row_maximum(logits, width);
    }
}

/* Rounds go over all the rows, so that the processor cannot learn one row's branches. */
static double time_contender(const contender *who, const float *rows, size_t width) {
    double best[ROWS];
    for (int round = 0; round < TIMINGS; round++) {
        for (size_t i = 0; i < ROWS; i++) {
            sink = row_maximum(rows + i * width, width);
            double began = microseconds();
            run(who, rows + i * width, width, i);
            best[i] = fmin(microseconds() - began, round > 0 ? best[i] : INFINITY);
        }
    }
    double sum = 0;
    for (size_t i = 0; i < ROWS; i++)
        sum += best[i];
    return sum / ROWS;
}

static void print_table(const float *rows, size_t width, const char *backend, const char *only) {
    uint32_t *masks[] = {NULL, make_mask(width, 0.95), make_mask(width, 50.0 / (double)width)};
    llama_candidate *candidates = allocate(width * sizeof *candidates);
    printf("%-22s%11s%11s%11s%11s%11s\n", "microseconds", "floor", "no mask", "wide", "narrow",
           llama ? "llama.cpp" : "");
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        if (!strstr(settings[i].name, only))
            continue;
        tks_sampler *sampler = make_sampler(&settings[i], backend);
        printf("%-22s%11.2f", settings[i].name, time_contender(&(contender){0}, rows, width));
        for (size_t mask = 0; mask < 3; mask++)
            printf("%11.2f", time_contender(&(contender){.sampler = sampler, .mask = masks[mask]},
                                            rows, width));
        if (llama) {
            contender peer = {.chain = make_chain(&settings[i]),
                              .apply = LLAMA(apply, void, void *, llama_candidates *),
                              .candidates = candidates};
            printf("%11.2f", time_contender(&peer, rows, width));
            LLAMA(free, void, void *)(peer.chain);
        }
        printf("\n");
        (void)fflush(stdout);
        tks_sampler_free(sampler);
    }
    free(candidates);
    free(masks[1]);
    free(masks[2]);
}

int main(int argc, char **argv) {
    const char *values[] = {"128256", "peaked", "auto", NULL, ""};
    const char *const flags[] = {"--width", "--logits", "--backend", "--llama", "--only"};
    const size_t flag_count = sizeof flags / sizeof *flags;
    for (int at = 1; at < argc; at += 2) {
        size_t flag = 0;
        while (flag < flag_count && strcmp(argv[at], flags[flag]) != 0)
            flag++;
        if (flag == flag_count || at + 1 == argc) {
            (void)fputs(USAGE, stderr);
            return 2;
        }
        values[flag] = argv[at + 1];
    }
    char *end;
    size_t width = strtoul(values[0], &end, 10);
    if (*end || width == 0 || width > TKS_MAX_WIDTH)
        fail("--width is out of range", values[0]);
    llama = values[3] ? dlopen(values[3], RTLD_NOW) : NULL;
    if (values[3] && !llama)
        fail("loading llama.cpp", dlerror());

    float *rows = allocate(ROWS * width * sizeof *rows);
    make_rows(values[1], rows, width);
    tks_sampler *sampler = make_sampler(&settings[0], values[2]);
    printf("%zu f32 logits (%s), back end %s\n", width, values[1], tks_sampler_backend(sampler));
    tks_sampler_free(sampler);
    print_table(rows, width, values[2], values[4]);
    free(rows);
    return 0;
}
