/* One walk. It looks ahead to tell free text from syntax, and to find literals that close it. */
#include "debug/examples/walk.h"

/* ---- Looking ahead ---- */

typedef struct {
    bool next[256];
    bool complete;
} lookahead;

static lookahead look(tks_random_walk *self) {
    lookahead seen = {.complete = tks_matcher_is_complete(self->validator)};
    tks_check(self->scope, tks_matcher_next_bytes(self->validator, seen.next, self->scope->error));
    return seen;
}

/* False if the text is refused. Leaves the validator as it was. */
static bool look_past(tks_random_walk *self, tks_bytes text, lookahead *seen) {
    if (!tks_takes_text(self->scope, self->validator, text))
        return false;
    *seen = look(self);
    tks_check(self->scope, tks_matcher_rollback(self->validator, 1, self->scope->error));
    return true;
}

static size_t count_printable(const lookahead *seen) {
    size_t count = 0;
    for (size_t byte = ' '; byte < 0x7F; byte++)
        count += seen->next[byte];
    return count;
}

static bool is_free_text(const lookahead *seen) {
    enum { MOST_OF_ASCII = 85 };
    return count_printable(seen) >= MOST_OF_ASCII;
}

/* Urgency grows with the choices made, and steeply as the tokens run out. In free text, a character
 * is syntax if it leaves the grammar in another state than a letter does. */
static void survey(tks_random_walk *self, const lookahead *now) {
    static const char punctuation[] = "\n!\"#$%&'()*+,-./:;<=>?@[]^_`{|}~";
    lookahead seen;
    lookahead after_letter;
    self->urgency = (double)self->choices / (double)self->plan.aim +
                    (double)self->tokens / (double)(self->plan.max_tokens - self->tokens);
    self->free_text = is_free_text(now) && look_past(self, (tks_bytes){"q", 1}, &after_letter);
    for (const char *byte = punctuation; self->free_text && *byte; byte++)
        self->is_syntax[(size_t)*byte] = look_past(self, (tks_bytes){byte, 1}, &seen) &&
                                         memcmp(&seen, &after_letter, sizeof seen) != 0;
}

/* True now and then, where many characters may come and no closing quote is among them. */
static bool wants_literal(tks_random_walk *self, const lookahead *now) {
    enum { MANY = 10 };
    bool is_open_ended =
        self->free_text ? !self->is_syntax['"'] : !now->next['"'] && count_printable(now) >= MANY;
    return is_open_ended &&
           tks_random_share(&self->random) < (self->free_text ? 0.08 : 0.02) + 0.1 * self->urgency;
}

/* A literal that completes the text, lets a string close or leads out of free text. NULL if none is
 * found. */
static const tks_bytes *find_closing_literal(tks_random_walk *self, const lookahead *now) {
    enum { MAX_TRIES = 256 };
    size_t count = self->plan.literals->count;
    size_t first = count ? (size_t)(tks_random_bits(&self->random) % count) : 0;
    for (size_t i = 0; i < count && i < MAX_TRIES; i++) {
        const tks_bytes *tried = &self->plan.literals->items[(first + i) % count];
        lookahead seen;
        if (look_past(self, *tried, &seen) &&
            (seen.complete > now->complete || seen.next['"'] > now->next['"'] ||
             is_free_text(&seen) < is_free_text(now)))
            return tried;
    }
    return NULL;
}

/* ---- Moving ---- */

static bool take_literal(tks_random_walk *self, tks_bytes literal) {
    if (!tks_takes_text(self->scope, self->proposer, literal) ||
        !tks_takes_text(self->scope, self->validator, literal))
        return false;
    tks_text_append(self->scope, &self->text, literal.data, literal.length);
    self->tokens += literal.length; /* no spelling of it takes more */
    return true;
}

static bool take_token(tks_random_walk *self) {
    tks_scope *scope = self->scope;
    size_t words = tks_mask_words(tks_vocab_width(self->vocab));
    tks_spend(scope, 4096 + 32 * words);
    tks_status status = tks_matcher_fill(self->proposer, self->mask, words, NULL, scope->error);
    if (status == TKS_ERROR_DEAD_END || status == TKS_ERROR_BUDGET)
        return false;
    tks_check(scope, status);
    int32_t token = tks_choose_token(self);
    tks_check(scope, tks_matcher_accept(self->proposer, token, scope->error));
    if (!tks_accepted(scope, tks_matcher_accept(self->validator, token, scope->error)))
        return false;
    tks_bytes piece = tks_vocab_piece(self->vocab, token);
    bool drops_space = !self->tokens && tks_vocab_drops_leading_space(self->vocab) &&
                       piece.length && piece.data[0] == ' ';
    if (!tks_matcher_is_terminated(self->validator))
        tks_text_append(scope, &self->text, piece.data + drops_space, piece.length - drops_space);
    self->tokens++;
    return true;
}

bool tks_random_walk_run(tks_random_walk *self, tks_walk_plan plan) {
    self->plan = plan;
    tks_matcher_reset(self->proposer);
    tks_matcher_reset(self->validator);
    self->text.count = 0;
    self->tokens = self->choices = 0;
    while (!tks_matcher_is_terminated(self->validator)) {
        lookahead now = look(self);
        self->choices += count_printable(&now) > 1;
        if (self->tokens >= self->plan.max_tokens || self->choices > self->plan.max_choices)
            return false;
        survey(self, &now);
        const tks_bytes *literal =
            wants_literal(self, &now) ? find_closing_literal(self, &now) : NULL;
        if (!(literal ? take_literal(self, *literal) : take_token(self)))
            return false;
    }
    return true;
}
