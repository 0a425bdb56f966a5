/* The whole words that may come at a position. */
#include "debug/explain/explainer.h"
#include "match/matcher.h"

enum {
    MOST_WORDS = 256,
    MOST_TOKENS = 8,   /* a larger set of tokens is not listed */
    LONGEST_WORD = 64, /* that a search finds */
    MOST_BRANCHES = 20,
    MOST_TRIES = 512 /* for the words that start with one byte */
};

static uint32_t count_in(const bool bytes[256], bool (*test)(int)) {
    uint32_t count = 0;
    for (uint32_t byte = 0; byte < 256; byte++)
        count += bytes[byte] && (!test || test((uint8_t)byte));
    return count;
}

/* Whether `text` may come. If so, explainer->trial stands after it. */
static bool try_text(tks_explainer *explainer, tks_bytes text) {
    tks_scope *scope = explainer->scope;
    tks_spend(scope, 256 + tks_matcher_state_bytes(explainer->matcher) / 64);
    tks_check(scope, tks_matcher_assign(explainer->trial, explainer->matcher, scope->error));
    return !text.length || tks_takes_text(scope, explainer->trial, text);
}

bool tks_offer_word(tks_explainer *explainer, tks_bytes word, size_t begun) {
    if (begun >= word.length || explainer->words.count >= MOST_WORDS ||
        !explainer->next[(uint8_t)word.data[begun]] ||
        !try_text(explainer, tks_bytes_from(word, begun)))
        return false;
    tks_add_distinct(explainer->scope, &explainer->words, word);
    return explainer->explained[(uint8_t)word.data[begun]] = true;
}

void tks_offer_rest(tks_explainer *explainer, size_t begun, tks_bytes rest) {
    tks_bytes start = tks_bytes_from(explainer->text, explainer->text.length - begun);
    tks_offer_word(explainer, tks_join_texts(explainer->scope, start, rest), begun);
}

/* ---- What the program names ---- */

typedef TKS_VEC(const tks_cursor) cursor_list;

static cursor_list cursors_of(tks_scope *scope, const tks_matcher *matcher) {
    tks_position now = tks_matcher_now(matcher);
    tks_cursor *copy = tks_clone(scope, matcher->cursors + now.first, now.count, sizeof *copy);
    return (cursor_list){copy, now.count, now.count};
}

void tks_add_description(tks_explainer *explainer, const char *description) {
    tks_add_distinct(explainer->scope, &explainer->descriptions, tks_bytes_of(description));
}

/* `ahead` is how many bytes the cursor has read past the position. */
static void offer_literals(tks_explainer *explainer, const tks_cursor *cursor, uint32_t ahead) {
    const uint32_t *program = explainer->matcher->grammar->program;
    if ((cursor->mode != TKS_MODE_LITERAL && cursor->mode != TKS_MODE_NAME) ||
        cursor->matched < ahead)
        return;
    for (uint32_t i = cursor->low; i < cursor->high; i++) {
        const tks_literal *literal = &tks_table_literals(program, cursor->record)[i];
        tks_bytes word = {(const char *)tks_program_text(program, literal->text), literal->length};
        tks_offer_word(explainer, word, cursor->matched - ahead);
    }
}

static uint32_t lexeme_flags(const tks_explainer *explainer, const tks_cursor *cursor) {
    const uint32_t *program = explainer->matcher->grammar->program;
    return cursor->mode == TKS_MODE_LEXEME
               ? TKS_RECORD(tks_lexeme_record, program, cursor->record)->flags
               : 0;
}

/* Control tokens, or where no byte may come, any tokens. */
static void find_tokens(tks_explainer *explainer) {
    tks_scope *scope = explainer->scope;
    const tks_vocab *vocab = explainer->matcher->grammar->vocab;
    tks_bytes_vec pieces = {0};
    try_text(explainer, (tks_bytes){0});
    size_t words = tks_mask_words(vocab->width);
    uint32_t *mask = TKS_NEW(scope, uint32_t, words);
    tks_status status = tks_matcher_fill(explainer->trial, mask, words, NULL, scope->error);
    if (status == TKS_ERROR_DEAD_END || !tks_accepted(scope, status))
        return;
    size_t eos_count;
    const int32_t *eos = tks_vocab_eos_ids(vocab, &eos_count);
    for (size_t i = 0; i < eos_count && tks_matcher_is_complete(explainer->matcher); i++)
        if ((size_t)eos[i] < vocab->width)
            tks_bit_clear(mask, (uint32_t)eos[i]);
    bool takes_text = memchr(explainer->next, true, sizeof explainer->next);
    for (uint32_t token = 0; token < vocab->width; token++)
        if (tks_bit_test(mask, token) &&
            (!takes_text || tks_vocab_is_control(vocab, (int32_t)token)))
            TKS_PUSH(scope, pieces, tks_vocab_piece(vocab, (int32_t)token));
    if (pieces.count > MOST_TOKENS)
        tks_add_description(explainer, "a token that the grammar names");
    for (uint32_t i = 0; i < pieces.count && pieces.count <= MOST_TOKENS; i++)
        tks_add_distinct(scope, &explainer->words, pieces.items[i]);
}

void tks_find_literals(tks_explainer *explainer) {
    cursor_list now = cursors_of(explainer->scope, explainer->matcher);
    for (uint32_t i = 0; i < now.count; i++) {
        offer_literals(explainer, &now.items[i], 0);
        uint32_t flags = lexeme_flags(explainer, &now.items[i]);
        explainer->in_string |= (flags & TKS_LEXEME_QUOTED) != 0;
        if (flags & TKS_LEXEME_KEY) {
            tks_add_description(explainer, "an undeclared key");
            memset(explainer->explained, true, sizeof explainer->explained);
        }
    }
    /* In a string that is not free text, a backslash mostly spells the other characters anew. */
    explainer->explained['\\'] |=
        explainer->in_string && !explainer->next['['] && count_in(explainer->next, NULL) > 1;
    for (char byte = 1; byte < 0x7F && !explainer->in_string; byte++) {
        if (!explainer->next[(size_t)byte] || !try_text(explainer, (tks_bytes){&byte, 1}))
            continue;
        cursor_list after = cursors_of(explainer->scope, explainer->trial);
        bool starts_lexeme = false;
        for (uint32_t i = 0; i < after.count; i++) {
            offer_literals(explainer, &after.items[i], 1);
            uint32_t flags = lexeme_flags(explainer, &after.items[i]);
            bool is_string = byte == '"' && (flags & TKS_LEXEME_QUOTED);
            if (is_string)
                tks_add_description(explainer,
                                    flags & TKS_LEXEME_KEY ? "an undeclared key" : "a string");
            explainer->explained[(size_t)byte] |= is_string;
            starts_lexeme |= !is_string && after.items[i].mode == TKS_MODE_LEXEME;
        }
        if (starts_lexeme)
            explainer->explained[(size_t)byte] = false;
    }
    if (!tks_matcher_is_terminated(explainer->matcher))
        find_tokens(explainer);
}

/* ---- Searching ---- */

typedef struct search {
    tks_explainer *explainer;
    char word[LONGEST_WORD];
    uint32_t tries;
    tks_bytes_vec words;
} search;

static bool is_letter(int byte) {
    return tks_is_letter(byte) || byte == '_' || byte >= 0x80;
}

static bool is_in_word(int byte) {
    return is_letter(byte) || tks_is_digit(byte);
}

/* Where case is ignored, one spelling of a word is enough. Unicode has a third `s` and `k`. */
static void keep_one_case(bool bytes[256]) {
    bytes[0xC5] &= !(bytes['s'] && bytes['S']);
    bytes[0xE2] &= !(bytes['k'] && bytes['K']);
    for (size_t byte = 'A'; byte <= 'Z'; byte++)
        bytes[byte] &= !bytes[byte + 0x20];
}

/* Adds each word that starts with the first `length` bytes. False if there are too many. A word
 * runs on through whatever is forced. */
static bool extend(search *self, size_t length) {
    tks_explainer *explainer = self->explainer;
    tks_scope *scope = explainer->scope;
    bool next[256];
    if (++self->tries > MOST_TRIES || !try_text(explainer, (tks_bytes){self->word, length}))
        return false;
    tks_check(scope, tks_matcher_next_bytes(explainer->trial, next, scope->error));
    bool may_end = tks_matcher_is_complete(explainer->trial);
    if (explainer->in_string) {
        may_end |= next['"'];
        next['"'] = next['\\'] = false;
    }
    if (!is_in_word((uint8_t)self->word[length - 1])) {
        if (may_end || count_in(next, NULL) > 1)
            memset(next, false, sizeof next);
    } else if (count_in(next, tks_is_digit) > 1 || count_in(next, is_letter) >= MOST_BRANCHES) {
        return false;
    }
    keep_one_case(next);
    bool forced = !may_end && count_in(next, NULL) == 1;
    uint32_t onward = forced ? 1 : count_in(next, is_in_word);
    if (may_end || !onward || onward < count_in(next, NULL) || length == LONGEST_WORD)
        TKS_PUSH(scope, self->words, tks_copy_text(scope, (tks_bytes){self->word, length}));
    for (uint32_t byte = 0; byte < 256 && length < LONGEST_WORD; byte++) {
        self->word[length] = (char)byte;
        if (next[byte] && (forced || is_in_word((uint8_t)byte)) && !extend(self, length + 1))
            return false;
    }
    return length < LONGEST_WORD || forced;
}

/* How many letters end the text, as the start of a word that goes on. */
static size_t letters_so_far(tks_bytes text) {
    size_t count = 0;
    while (count < text.length && is_letter((uint8_t)text.data[text.length - 1 - count]))
        count++;
    return count <= LONGEST_WORD ? count : 0;
}

static bool says_more_than_a_byte(tks_bytes word) {
    return word.length > 2 || (word.length == 2 && word.data[1] != '"');
}

void tks_search_words(tks_explainer *explainer) {
    enum { MOST_FOR_A_BYTE = 24 };
    bool open[256];
    for (size_t byte = 0; byte < 256; byte++)
        open[byte] = explainer->next[byte] && !explainer->explained[byte];
    if (explainer->in_string)
        open['"'] = open['\\'] = false;
    bool many_digits = count_in(open, tks_is_digit) > 1;
    bool many_letters = count_in(open, is_letter) >= 26;
    size_t begun = many_letters ? 0 : letters_so_far(explainer->text);
    keep_one_case(open);
    for (int byte = 0; byte < 256; byte++) {
        search self = {explainer, {(char)byte}, 0, {0}};
        if (!open[byte] || (many_digits && tks_is_digit(byte)) ||
            (many_letters && is_letter(byte)) || !extend(&self, 1) ||
            self.words.count > MOST_FOR_A_BYTE)
            continue;
        size_t before = is_letter(byte) ? begun : 0;
        if (self.words.count == 1 && !says_more_than_a_byte(self.words.items[0]) &&
            (!before || count_in(open, is_letter) > 2))
            continue;
        for (uint32_t i = 0; i < self.words.count; i++)
            tks_offer_rest(explainer, before, self.words.items[i]);
        tks_explain_other_case(explainer, (uint8_t)byte);
    }
}

void tks_explain_other_case(tks_explainer *explainer, uint8_t byte) {
    uint8_t lower = byte | 0x20;
    if (lower < 'a' || lower > 'z' || !explainer->next[lower] || !explainer->next[lower - 0x20])
        return;
    explainer->explained[lower] = explainer->explained[lower - 0x20] = true;
    explainer->explained[0xC5] |= lower == 's';
    explainer->explained[0xE2] |= lower == 'k';
}
