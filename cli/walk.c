#include "walk.h"

#include "random.h"
#include "taste.h"
#include <stdlib.h>
#include <string.h>

struct walker {
    job *job;
    taste *taste;
    uint64_t random;
    uint32_t *mask;
    char *text;
    size_t length, capacity;
    size_t tokens;
    size_t choices; /* steps at which the grammar forced nothing */
};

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
static situation survey(walker *self, const walk_plan *plan, const outlook *now) {
    static const char punctuation[] = "\n!\"#$%&'()*+,-./:;<=>?@[]^_`{|}~";
    situation here = {.text = {self->text, self->length}, .urge = urge_to_finish(self, plan)};
    outlook seen;
    outlook after_letter;
    here.free_text =
        is_free_text(now) && look_past(self, plan->judge, (tks_bytes){"q", 1}, &after_letter);
    for (const char *byte = punctuation; here.free_text && *byte; byte++)
        here.acts[(size_t)*byte] = look_past(self, plan->judge, (tks_bytes){byte, 1}, &seen) &&
                                   memcmp(&seen, &after_letter, sizeof seen) != 0;
    return here;
}

/* Now and then, where there is much to choose from and no closing quote among it. */
static bool wants_way_out(walker *self, const situation *here, const outlook *now) {
    enum { MANY = 10 };
    bool adrift =
        here->free_text ? !here->acts['"'] : !now->next['"'] && count_printable(now) >= MANY;
    return adrift &&
           random_share(&self->random) < (here->free_text ? 0.08 : 0.02) + 0.1 * here->urge;
}

/* A phrase that completes the text, lets a string close or leads out of free text. NULL if none is
 * found. */
static const tks_bytes *find_way_out(walker *self, const walk_plan *plan, const outlook *now) {
    enum { MAX_TRIES = 256 };
    size_t count = plan->phrases->count;
    size_t first = count ? random_below(&self->random, count) : 0;
    for (size_t i = 0; i < count && i < MAX_TRIES; i++) {
        const tks_bytes *tried = &plan->phrases->items[(first + i) % count];
        outlook seen;
        if (look_past(self, plan->judge, *tried, &seen) &&
            (seen.complete > now->complete || seen.next['"'] > now->next['"'] ||
             is_free_text(&seen) < is_free_text(now)))
            return tried;
    }
    return NULL;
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

static bool take_phrase(walker *self, const walk_plan *plan, tks_bytes phrase) {
    if (tks_matcher_accept_text(plan->guide, phrase.data, phrase.length, NULL) ||
        tks_matcher_accept_text(plan->judge, phrase.data, phrase.length, NULL))
        return false;
    append(self, phrase);
    self->tokens += phrase.length; /* no spelling of it takes more */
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
    if (!job_accepted(owner, tks_matcher_accept(plan->judge, token, &owner->error)))
        return false;
    tks_bytes piece = tks_vocab_piece(owner->vocab, token);
    bool drops_space = !self->tokens && tks_vocab_drops_leading_space(owner->vocab) &&
                       piece.length && piece.data[0] == ' ';
    if (!tks_matcher_is_terminated(plan->judge))
        append(self, (tks_bytes){piece.data + drops_space, piece.length - drops_space});
    self->tokens++;
    return true;
}

bool walker_walk(walker *self, const walk_plan *plan, tks_bytes *text) {
    tks_matcher_reset(plan->guide);
    tks_matcher_reset(plan->judge);
    self->length = self->tokens = self->choices = 0;
    while (!tks_matcher_is_terminated(plan->judge)) {
        outlook now = look(self, plan->judge);
        self->choices += count_printable(&now) > 1;
        if (self->tokens >= plan->max_tokens || self->choices > plan->max_choices)
            return false;
        situation here = survey(self, plan, &now);
        const tks_bytes *way_out =
            wants_way_out(self, &here, &now) ? find_way_out(self, plan, &now) : NULL;
        if (!(way_out ? take_phrase(self, plan, *way_out) : take_token(self, plan, &here)))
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
    return self;
}

void walker_free(walker *self) {
    taste_free(self->taste);
    free(self->mask);

    free(self->text);
    free(self);
}
