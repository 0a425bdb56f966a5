/* Fuzzes sequences of calls on matchers, batches and beams, with wrong arguments among them. Each
 * row keeps a log of what it has taken, and must stay equal to a new matcher that replays it. */
#include "base/bits.h"
#include "exercise.h"
#include "support.h"
#include <math.h>
#include <string.h>

enum {
    ROWS = 3,
    DRAFTS = 3,
    PLACES = DRAFTS + 1,
    WIDTH = 512,
    WORDS = WIDTH / 32,
    EOS = WIDTH - 1
};
enum { MOST_CALLS = 60, LOG = MOST_CALLS * PLACES, TEXT = 6, LOGIT_ROWS = 64 };

static const char *const requests[] = {
    "S@@{}",
    "SA@{\"type\":\"object\",\"required\":[\"a\",\"b\"],\"minProperties\":3,\"properties\":{\"a\":"
    "{\"enum\":[\"abc\",\"abd\",10]},\"b\":{\"type\":\"string\",\"maxLength\":4}}}",
    "SH@{\"type\":\"array\",\"uniqueItems\":true,\"items\":{\"type\":[\"string\",\"integer\"]}}",
    "S@@{\"anyOf\":[{\"type\":\"array\",\"items\":{\"$ref\":\"#\"}},{\"type\":\"array\","
    "\"minItems\":1,\"maxItems\":2},{\"const\":0}]}",
    "S@[{\"anyOf\":[{\"maxItems\":1},{\"minItems\":3},{\"items\":{\"pattern\":\"a\"}}]}",
    "S@f{}",
    "S@w{\"type\":\"array\"}",
    "R@@ ?(ab|\xC3\xA9){2,9}!?",
    "C@@[\"a\",\"ab\",\"abcdefg\"]",
    "G@@root ::= root root | \"a\" | \"[\" root \"]\" | <c>",
    "G@\\root ::= \"a\" root \"a\" | \"b\" root \"b\" | \"\"",
    "L@@start: (W | \"{\" start \"}\" | %json {\"type\":\"integer\"})+\nW: /[a-g]+/\n%ignore \" \"",
    "T@@{\"format\":{\"type\":\"tag\",\"begin\":\"a\",\"end\":\",\",\"content\":"
    "{\"type\":\"any_text\",\"max_tokens\":3}}}"};
enum { KINDS = sizeof requests / sizeof *requests + 1, GRAMMARS = 2 * KINDS };

/* A token, or a text if `length` is not 0. */
typedef struct entry {
    int32_t token;
    uint8_t length;
    char text[TEXT];
} entry;

typedef struct row {
    tks_matcher *matcher;
    tks_matcher_options options;
    entry log[LOG];
    size_t count;
} row;

static tks_grammar *grammars[GRAMMARS];
static tks_batch *batches[2];
static float logits[LOGIT_ROWS][WIDTH];

static struct {
    const uint8_t *next, *end;
    row rows[ROWS];
    tks_matcher *matchers[ROWS];
    tks_sampler *samplers[ROWS];
    tks_error error;
} run;

/* ---- Set-up ---- */

/* It lacks some bytes, so it has dead ends, and it drops a leading space. */
static tks_vocab *vocab_with_holes(const tks_vocab *whole) {
    tks_bytes pieces[WIDTH];
    for (int32_t token = 0; token < WIDTH; token++)
        pieces[token] =
            tks_vocab_piece(whole, token == 'b' || token == ':' || token == 0xA9 ? 'a' : token);
    tks_vocab_options options;
    tks_vocab_options_init(&options, sizeof options);
    options.eos_ids = (const int32_t[]){EOS};
    options.control_ids = (const int32_t[]){EOS - 1};
    options.eos_count = options.control_count = 1;
    options.leading_space = TKS_LEADING_SPACE_DROP;
    options.cache_bytes = 20000;
    tks_vocab *vocab;
    REQUIRE(!tks_vocab_new(pieces, WIDTH, &options, &vocab, NULL));
    return vocab;
}

static void compile_all(const tks_vocab *vocab, tks_grammar **out) {
    int32_t pops[WIDTH], pushes[WIDTH];
    for (int32_t token = 0; token < WIDTH; token++) {
        pops[token] = token % 3;
        pushes[token] = token % 5 % 3;
    }
    REQUIRE(!tks_grammar_stack_machine(vocab, pops, pushes, pops, WIDTH, 1, out++, NULL));
    for (size_t i = 0; i < KINDS - 1; i++) {
        fuzz_request r;
        REQUIRE(fuzz_read_request((tks_bytes){requests[i], strlen(requests[i])}, "SRGLTC", &r));
        REQUIRE(!tks_grammar_compile(vocab, r.kind, r.source.data, r.source.length, &r.options,
                                     out++, NULL));
    }
}

static void set_up(void) {
    tks_vocab *vocabs[2];
    REQUIRE(!exercise_vocab(1 << 20, &vocabs[0], NULL));
    vocabs[1] = vocab_with_holes(vocabs[0]);
    for (uint32_t i = 0; i < 2; i++) {
        compile_all(vocabs[i], &grammars[(size_t)i * KINDS]);
        tks_vocab_free(vocabs[i]);
        tks_batch_options options;
        tks_batch_options_init(&options, sizeof options);
        options.threads = 1 + i;
        options.spin_microseconds = 0;
        REQUIRE(!tks_batch_new(&options, &batches[i], NULL));
    }
    for (uint32_t at = 0; at < LOGIT_ROWS; at++)
        for (uint32_t token = 0; token < WIDTH; token++)
            logits[at][token] = (float)((at * 31 + token) * 2654435761U >> 29) +
                                (token < 128 && strchr("\"[]{},:ab1", (int)token) ? 6.0F : 0);
    logits[40]['a'] = INFINITY;
    for (uint32_t token = 0; token < WIDTH; token++)
        logits[50][token] = token % 2 ? NAN : -INFINITY;
}

/* ---- Arguments, from the input ---- */

static uint32_t take(uint32_t bound) {
    return run.next < run.end ? *run.next++ % bound : 0;
}

/* Mostly a token that may come next, but sometimes any number. */
static int32_t take_token(tks_matcher *matcher) {
    static const int32_t odd[] = {EOS, EOS - 1, -1, WIDTH, INT32_MAX, INT32_MIN};
    uint32_t style = take(16);
    uint32_t token = take(256) + (style & 1) * 256;
    uint32_t mask[WORDS];
    if (style == 15)
        return odd[token % (sizeof odd / sizeof *odd)];
    if (style < 10 && !tks_matcher_fill(matcher, mask, WORDS, NULL, NULL))
        while (!tks_bit_test(mask, token))
            token = (token + 1) % WIDTH;
    return (int32_t)token;
}

static tks_logit_rows take_logits(size_t rows) {
    return (tks_logit_rows){logits[take(LOGIT_ROWS - ROWS * PLACES)], TKS_DTYPE_F32, rows, WIDTH,
                            WIDTH};
}

static tks_status judged(tks_status status) {
    fuzz_check_error(status, &run.error);
    return status;
}

/* ---- The model ---- */

static void note(row *r, entry taken) {
    r->log[r->count++] = taken;
}

/* Near a limit, garbage and history can make one matcher fail where an equal one does not. */
static void compare_with_a_replay(row *r) {
    tks_matcher *twin;
    tks_status status = tks_matcher_new(tks_matcher_grammar(r->matcher), &r->options, &twin, NULL);
    for (const entry *e = r->log; !status && e < r->log + r->count; e++)
        status = e->length ? tks_matcher_accept_text(twin, e->text, e->length, NULL)
                           : tks_matcher_accept(twin, e->token, NULL);
    REQUIRE(!status || status == TKS_ERROR_LIMIT);
    if (!status) {
        uint32_t masks[2][WORDS];
        tks_status own = judged(tks_matcher_fill(r->matcher, masks[0], WORDS, NULL, &run.error));
        status = tks_matcher_fill(twin, masks[1], WORDS, NULL, NULL);
        REQUIRE(own == TKS_ERROR_LIMIT || status == TKS_ERROR_LIMIT ||
                (own == status && memcmp(masks[0], masks[1], sizeof *masks) == 0));
        REQUIRE(tks_matcher_is_complete(twin) == tks_matcher_is_complete(r->matcher));
        REQUIRE(tks_matcher_is_terminated(twin) == tks_matcher_is_terminated(r->matcher));
    }
    tks_matcher_free(twin);
}

/* ---- Calls on one matcher ---- */

static void renew(row *r) {
    tks_matcher_free(r->matcher);
    r->count = 0;
    tks_matcher_options_init(&r->options, sizeof r->options);
    r->options.max_rollback = take(8);
    r->options.max_tokens = take(3) == 2 ? take(40) : 0;
    if (judged(tks_matcher_new(grammars[take(GRAMMARS)], &r->options, &r->matcher, &run.error))) {
        r->options.max_tokens = 0;
        REQUIRE(!tks_matcher_new(grammars[1], &r->options, &r->matcher, NULL));
    }
}

static void copy(row *r) {
    row made = run.rows[take(ROWS)];
    REQUIRE(!tks_matcher_copy(made.matcher, &made.matcher, NULL));
    tks_matcher_free(r->matcher);
    *r = made;
}

static void reset(row *r) {
    tks_matcher_reset(r->matcher);
    r->count = 0;
}

static void roll_back(row *r) {
    size_t count = take(6);
    if (judged(tks_matcher_rollback(r->matcher, count, &run.error)))
        return;
    REQUIRE(count <= r->count && count <= r->options.max_rollback);
    r->count -= count;
}

static void accept(row *r) {
    int32_t token = take_token(r->matcher);
    uint32_t mask[WORDS];
    tks_status filled = tks_matcher_fill(r->matcher, mask, WORDS, NULL, NULL);
    bool over = tks_matcher_is_terminated(r->matcher);
    tks_status status = judged(tks_matcher_accept(r->matcher, token, &run.error));
    if (token >= 0 && token < WIDTH && filled != TKS_ERROR_LIMIT && status != TKS_ERROR_LIMIT)
        REQUIRE(tks_bit_test(mask, (uint32_t)token) == !status);
    if (!status && !over)
        note(r, (entry){.token = token});
}

static void accept_text(row *r) {
    entry e = {.length = (uint8_t)(1 + take(TEXT))};
    for (size_t at = 0; at < e.length; at++)
        e.text[at] = (char)take(256);
    if (!tks_matcher_is_terminated(r->matcher) &&
        !judged(tks_matcher_accept_text(r->matcher, e.text, e.length, &run.error)))
        note(r, e);
}

static void look_ahead(row *r) {
    bool allowed[256];
    char bytes[8];
    int32_t tokens[8];
    size_t length = 0;
    tks_status status = judged(tks_matcher_next_bytes(r->matcher, allowed, &run.error));
    if (!judged(tks_matcher_forced_bytes(r->matcher, bytes, take(9), &length, &run.error)))
        REQUIRE(status || !length || allowed[(uint8_t)bytes[0]]);
    judged(tks_matcher_forced_tokens(r->matcher, tokens, take(9), &length, &run.error));
}

static void search(row *r) {
    tks_beam_options options;
    tks_beam_options_init(&options, sizeof options);
    options.beams = take(5);
    options.n_best = take(4);
    options.max_tokens = take(8);
    options.renormalize = take(2);
    options.early_stopping = take(2);
    tks_beams *beams = NULL;
    tks_status status = judged(tks_beams_new(r->matcher, &options, &beams, &run.error));
    for (uint32_t steps = take(6); !status && steps--;) {
        int32_t tokens[4], parents[4];
        tks_beam beam;
        tks_logit_rows rows = take_logits(4);
        judged(tks_beams_step(beams, batches[take(2)], &rows, tokens, parents, &run.error));
        judged(tks_beams_live(beams, take(4), &beam, tokens, 4, &run.error));
        judged(tks_beams_finished(beams, take(4), &beam, tokens, 4, &run.error));
    }
    tks_beams_free(beams);
}

/* ---- Calls on a batch ---- */

typedef struct call {
    tks_sequences sequences;
    tks_results results;
    int32_t drafts[ROWS][DRAFTS], parents[ROWS][DRAFTS], tokens[ROWS][PLACES];
    uint32_t draft_counts[ROWS], counts[ROWS], masks[ROWS * PLACES][WORDS];
    tks_status statuses[ROWS];
    size_t places;
} call;

/* A matcher may be missing, or be in two rows, and drafts may be more than there is room for. */
static void take_call(call *c) {
    c->sequences = (tks_sequences){.size = sizeof c->sequences,
                                   .count = 1 + take(ROWS),
                                   .matchers = run.matchers,
                                   .samplers = run.samplers,
                                   .max_drafts = DRAFTS,
                                   .drafts = c->drafts[0],
                                   .draft_counts = c->draft_counts};
    c->sequences.draft_parents = take(2) ? c->parents[0] : NULL;
    c->sequences.packed = take(2);
    c->results = (tks_results){.size = sizeof c->results,
                               .statuses = c->statuses,
                               .counts = c->counts,
                               .tokens = c->tokens[0]};
    c->places = 0;
    for (size_t i = 0; i < c->sequences.count; i++) {
        uint32_t odd = take(32);
        run.matchers[i] = odd == 31 ? NULL : run.rows[odd == 30 ? 0 : i].matcher;
        c->draft_counts[i] = odd == 29 ? DRAFTS + 1 : take(DRAFTS + 1);
        c->places += c->sequences.packed ? c->draft_counts[i] + 1 : PLACES;
        for (uint32_t at = 0; at < DRAFTS; at++) {
            c->drafts[i][at] = at < c->draft_counts[i] ? take_token(NULL) : -1;
            c->parents[i][at] = odd == 28 ? 1 : (int32_t)take(at + 1) - 1;
        }
    }
}

static void note_committed(const call *c, const tks_batch *batch, const int32_t *tokens,
                           size_t stride) {
    for (size_t i = 0; i < c->sequences.count; i++) {
        fuzz_check_error(c->statuses[i], tks_batch_error(batch, i));
        for (size_t at = 0; run.matchers[i] && at < c->counts[i]; at++)
            note(&run.rows[run.matchers[i] == run.rows[0].matcher ? 0 : i],
                 (entry){.token = tokens[i * stride + at]});
    }
}

static bool fill_batch(call *c, tks_batch *batch) {
    if (judged(tks_batch_fill(batch, &c->sequences, c->masks[0], WORDS, &c->results, &run.error)))
        return false;
    for (size_t i = 0, place = 0; i < c->sequences.count; i++) {
        uint32_t masks[PLACES][WORDS];
        const int32_t *parents = c->sequences.draft_parents ? c->parents[i] : NULL;
        if (run.matchers[i] && !c->statuses[i] &&
            !judged(tks_matcher_fill_drafts(run.matchers[i], c->drafts[i], parents,
                                            c->draft_counts[i], masks[0], WORDS, &run.error)))
            REQUIRE(memcmp(masks, c->masks[place], (c->draft_counts[i] + 1) * sizeof *masks) == 0);
        place += c->sequences.packed ? c->draft_counts[i] + 1 : PLACES;
    }
    return true;
}

static void step_batch(row *r) {
    call c;
    tks_batch *batch = batches[r == run.rows];
    take_call(&c);
    tks_mask_rows masks = {c.masks[0], WORDS, WORDS};
    bool early = take(2) && fill_batch(&c, batch);
    tks_logit_rows rows = take_logits(c.places);
    if (!judged(tks_batch_step(batch, &c.sequences, &rows, early ? &masks : NULL, &c.results,
                               &run.error)))
        note_committed(&c, batch, c.tokens[0], PLACES);
}

static void accept_in_batch(row *r) {
    call c;
    tks_batch *batch = batches[r == run.rows];
    take_call(&c);
    if (!judged(tks_batch_accept(batch, &c.sequences, c.drafts[0], DRAFTS, &c.results, &run.error)))
        note_committed(&c, batch, c.drafts[0], DRAFTS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const calls[])(row *) = {
        accept, accept, accept, accept_text, roll_back,  look_ahead,      compare_with_a_replay,
        renew,  copy,   reset,  search,      step_batch, accept_in_batch, step_batch};
    if (!grammars[0])
        set_up();
    run.next = data;
    run.end = data + size;
    for (size_t i = 0; i < ROWS; i++) {
        tks_sampler_options options;
        tks_sampler_options_init(&options, sizeof options);
        options.has_seed = true;
        options.temperature = (float)take(3) / 2;
        options.top_k = (int32_t)take(4);
        options.top_p = (float)take(4) / 4;
        options.repetition_penalty = 1 + (float)take(2);
        REQUIRE(!tks_sampler_new(&options, &run.samplers[i], NULL));
        run.rows[i].matcher = NULL;
        renew(&run.rows[i]);
    }
    for (size_t made = 0; made < MOST_CALLS && run.next < run.end; made++) {
        row *r = &run.rows[take(ROWS)];
        calls[take(sizeof calls / sizeof *calls)](r);
    }
    for (size_t i = 0; i < ROWS; i++) {
        compare_with_a_replay(&run.rows[i]);
        tks_matcher_free(run.rows[i].matcher);
        tks_sampler_free(run.samplers[i]);
    }
    return 0;
}
