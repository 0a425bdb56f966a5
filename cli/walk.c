#include "walk.h"

#include "random.h"
#include "taste.h"
#include <stdlib.h>
#include <string.h>

enum { MAX_PHRASE_BYTES = 48 };

/* A literal in the grammar's source. */
typedef struct {
    char bytes[MAX_PHRASE_BYTES];
    size_t length;
} phrase;

struct walker {
    job *job;
    taste *taste;
    uint64_t random;
    uint32_t *mask;
    phrase *phrases;
    size_t phrase_count;
    char *text;
    size_t length, capacity;
    size_t tokens;
    size_t choices; /* steps at which the grammar forced nothing */
};

/* ---- Phrases: free text that ends at a word such as </think> would never end by luck ---- */

/* Reads up to one of the `stops`, and returns its offset. */
static size_t read_phrase(tks_bytes source, size_t at, const char *stops, phrase *read) {
    for (read->length = 0; at < source.length && !strchr(stops, source.data[at]); at++) {
        char byte = source.data[at];
        if (byte == '\\' && at + 1 < source.length)
            byte = source.data[++at] == 'n' ? '\n' : source.data[at];
        if (read->length < MAX_PHRASE_BYTES)
            read->bytes[read->length++] = byte;
    }
    return at;
}

/* A regex has its literals between operators, and the other kinds have them between quotes. */
static void collect_phrases(walker *self) {
    tks_bytes source = self->job->source;
    bool is_regex = self->job->args.kind == TKS_GRAMMAR_REGEX;
    for (size_t at = 0, capacity = 0; at < source.length; at++) {
        if (!is_regex && source.data[at] != '"')
            continue;
        if (self->phrase_count == capacity) {
            capacity = 2 * capacity + 16;
            self->phrases = resize(self->phrases, capacity, sizeof *self->phrases);
        }
        phrase *read = &self->phrases[self->phrase_count];
        at = is_regex ? read_phrase(source, at, "()[]{}|?*+.^$", read)
                      : read_phrase(source, at + 1, "\"\n", read);
        self->phrase_count += read->length > 1;
    }
}

/* ---- Looking ahead ---- */

typedef struct {
    bool next[256];
    bool complete;
} outlook;

static outlook look(walker *self, tks_matcher *matcher) {
    outlook seen = {.complete = tks_matcher_is_complete(matcher)};
    job_require(self->job, tks_matcher_next_bytes(matcher, seen.next, &self->job->error));
    return seen;
}

/* False if the text is refused. Leaves the matcher as it was. */
static bool look_past(walker *self, tks_matcher *matcher, tks_bytes text, outlook *seen) {
    tks_error *error = &self->job->error;
    if (!job_accepted(self->job, tks_matcher_accept_text(matcher, text.data, text.length, error)))
        return false;
    *seen = look(self, matcher);
    job_require(self->job, tks_matcher_rollback(matcher, 1, error));
    return true;
}

static size_t count_printable(const outlook *seen) {
    size_t count = 0;
    for (size_t byte = ' '; byte < 0x7F; byte++)
        count += seen->next[byte];
    return count;
}

static bool is_free_text(const outlook *seen) {
    enum { MOST_OF_ASCII = 85 };
    return count_printable(seen) >= MOST_OF_ASCII;
}

/* Grows with the choices made, and steeply as the tokens run out. */
static double urge_to_finish(const walker *self, const walk_plan *plan) {
    return (double)self->choices / (double)plan->aim +
           (double)self->tokens / (double)(plan->max_tokens - self->tokens);
}

/* In free text, a character acts if it leaves the grammar in another state than a letter does. */
static situation survey(walker *self, const walk_plan *plan) {
    static const char punctuation[] = "\n!\"#$%&'()*+,-./:;<=>?@[]^_`{|}~";
    tks_matcher *matcher = self->job->matcher;
    situation here = {.text = {self->text, self->length}, .urge = urge_to_finish(self, plan)};
    outlook seen = look(self, matcher);
    self->choices += count_printable(&seen) > 1;
    outlook after_letter;
    here.free_text =
        is_free_text(&seen) && look_past(self, matcher, (tks_bytes){"q", 1}, &after_letter);
    for (const char *byte = punctuation; here.free_text && *byte; byte++)
        here.acts[(size_t)*byte] = look_past(self, matcher, (tks_bytes){byte, 1}, &seen) &&
                                   memcmp(&seen, &after_letter, sizeof seen) != 0;
    return here;
}

/* A phrase that leads out of free text, or that completes the text. NULL if none is found. */
static const phrase *find_way_out(walker *self) {
    enum { MAX_TRIES = 256 };
    tks_matcher *matcher = self->job->matcher;
    bool was_complete = tks_matcher_is_complete(matcher);
    size_t first = random_below(&self->random, self->phrase_count);
    for (size_t i = 0; i < self->phrase_count && i < MAX_TRIES; i++) {
        const phrase *tried = &self->phrases[(first + i) % self->phrase_count];
        outlook seen;
        if (look_past(self, matcher, (tks_bytes){tried->bytes, tried->length}, &seen) &&
            (!is_free_text(&seen) || (seen.complete && !was_complete)))
            return tried;
    }
    return NULL;
}

static bool wants_way_out(walker *self, const situation *here) {
    return here->free_text && self->phrase_count && !here->acts['"'] &&
           random_share(&self->random) < 0.08 + 0.1 * here->urge;
}

/* ---- Moving ---- */

static void append(walker *self, tks_bytes bytes) {
    if (self->length + bytes.length > self->capacity) {
        self->capacity = 2 * (self->length + bytes.length);
        self->text = resize(self->text, self->capacity, 1);
    }
    memcpy(self->text + self->length, bytes.data, bytes.length);
    self->length += bytes.length;
}

static bool take_phrase(walker *self, const walk_plan *plan, const phrase *taken) {
    job *owner = self->job;
    tks_matcher *matchers[] = {plan->guide, owner->matcher};
    for (size_t i = 0; i < 2; i++)
        if (tks_matcher_accept_text(matchers[i], taken->bytes, taken->length, NULL))
            return false;
    append(self, (tks_bytes){taken->bytes, taken->length});
    self->tokens += taken->length; /* no spelling of it takes more */
    return true;
}

static bool take_token(walker *self, const walk_plan *plan, const situation *here) {
    job *owner = self->job;
    size_t words = tks_mask_words(tks_vocab_width(owner->vocab));
    tks_status status = tks_matcher_fill(plan->guide, self->mask, words, NULL, &owner->error);
    if (status == TKS_ERROR_DEAD_END || status == TKS_ERROR_BUDGET)
        return false;
    job_require(owner, status);
    int32_t token = taste_choose(self->taste, self->mask, here, &self->random);
    job_require(owner, tks_matcher_accept(plan->guide, token, &owner->error));
    if (!job_accepted(owner, tks_matcher_accept(owner->matcher, token, &owner->error)))
        return false;
    tks_bytes piece = tks_vocab_piece(owner->vocab, token);
    bool drops_space = !self->tokens && tks_vocab_drops_leading_space(owner->vocab) &&
                       piece.length && piece.data[0] == ' ';
    if (!tks_matcher_is_terminated(owner->matcher))
        append(self, (tks_bytes){piece.data + drops_space, piece.length - drops_space});
    self->tokens++;
    return true;
}

bool walker_walk(walker *self, const walk_plan *plan, tks_bytes *text) {
    tks_matcher_reset(plan->guide);
    tks_matcher_reset(self->job->matcher);
    self->length = self->tokens = self->choices = 0;
    while (!tks_matcher_is_terminated(self->job->matcher)) {
        if (self->tokens >= plan->max_tokens)
            return false;
        situation here = survey(self, plan);
        const phrase *way_out = wants_way_out(self, &here) ? find_way_out(self) : NULL;
        if (!(way_out ? take_phrase(self, plan, way_out) : take_token(self, plan, &here)))
            return false;
    }
    *text = (tks_bytes){self->text, self->length};
    return true;
}

walker *walker_new(job *owner, uint64_t seed) {
    size_t words = tks_mask_words(tks_vocab_width(owner->vocab));
    walker *self = resize(NULL, 1, sizeof *self);
    *self = (walker){.job = owner,
                     .taste = taste_new(owner->vocab),
                     .random = seed,
                     .mask = resize(NULL, words, sizeof *self->mask),
                     .text = resize(NULL, 0, 1)};
    if (owner->args.kind != TKS_GRAMMAR_JSON_SCHEMA)
        collect_phrases(self);
    return self;
}

void walker_free(walker *self) {
    taste_free(self->taste);
    free(self->mask);
    free(self->phrases);
    free(self->text);
    free(self);
}
