/* Token weights for example texts, biased toward short, readable output. A class of tokens is drawn
 * first, so that one closing quote can compete with a thousand words, and then a token of it. */
#include "debug/examples/walk.h"
#include "vocab/vocab.h"

typedef enum {
    LOWER,
    UPPER,
    DIGIT,
    SPACE,
    LINE_END,
    QUOTE,
    OPENER,
    CLOSER,
    COMMA,
    SYMBOL,
    RARE,      /* escapes, and punctuation that is mere content */
    NON_ASCII, /* not printable ASCII */
    CONTROL,
    EOS,
    CLASS_COUNT
} token_class;

/* Only ratios matter, and only among the classes that the grammar allows. */
static const struct {
    double usual, in_free_text;
} class_weights[CLASS_COUNT] = {
    [LOWER] = {4, 10},     [UPPER] = {1.5, 0.1},     [DIGIT] = {1.3, 0.1},
    [SPACE] = {0.2, 0.7},  [LINE_END] = {0.05, 0.5}, [QUOTE] = {1.5, 0.6},
    [OPENER] = {0.9, 0.2}, [CLOSER] = {0.25, 0.5},   [COMMA] = {0.9, 0.5},
    [SYMBOL] = {0.4, 0.5}, [RARE] = {5e-4, 0.005},   [NON_ASCII] = {1e-5, 1e-5},
    [CONTROL] = {1, 0.5},  [EOS] = {0.3, 0.4},
};

typedef struct tks_token_traits {
    float weight;  /* among the tokens of its class */
    uint8_t group; /* a token_class */
    char lead;     /* its first character, past a space before a word */
} token_traits;

static bool is_among(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static token_class class_of(char byte) {
    static const char *const members[] = {
        [SPACE] = " ",     [LINE_END] = "\n", [QUOTE] = "\"'`", [OPENER] = "([{",
        [CLOSER] = ")]};", [COMMA] = ",",     [SYMBOL] = "",    [RARE] = "\\"};
    if (tks_is_letter(byte))
        return byte >= 'a' ? LOWER : UPPER;
    if (tks_is_digit(byte))
        return DIGIT;
    for (token_class each = SPACE; each <= RARE; each++)
        if (is_among(byte, members[each]))
            return each;
    return byte > ' ' && byte < 0x7F ? SYMBOL : NON_ASCII;
}

static token_traits traits_of(const tks_vocab *vocab, int32_t token) {
    tks_bytes piece = tks_vocab_piece(vocab, token);
    if ((uint32_t)token < vocab->count && vocab->roles[token] & TKS_TOKEN_EOS)
        return (token_traits){.weight = 1, .group = EOS};
    if (!piece.length || tks_vocab_is_control(vocab, token))
        return (token_traits){.weight = 1, .group = CONTROL};
    size_t at = piece.length > 1 && piece.data[0] == ' ' && class_of(piece.data[1]) == LOWER;
    token_traits traits = {1, (uint8_t)class_of(piece.data[at]), piece.data[at]};
    /* Whole words and numbers keep their weight. Other long tokens would make several choices at
     * once. */
    while (++at < piece.length) {
        token_class next = class_of(piece.data[at]);
        if (next == NON_ASCII)
            traits.group = NON_ASCII;
        if (next != (traits.group == DIGIT ? DIGIT : LOWER) || traits.group > DIGIT)
            traits.weight = 1e-5F;
    }
    return traits;
}

const token_traits *tks_token_traits_of(tks_scope *scope, const tks_vocab *vocab) {
    token_traits *traits = tks_reserve(scope, vocab->width, sizeof *traits);
    for (uint32_t token = 0; token < vocab->width; token++)
        traits[token] = traits_of(vocab, (int32_t)token);
    return traits;
}

static token_class class_here(const token_traits *token, const tks_random_walk *walk) {
    bool punctuation = token->group >= LINE_END && token->group <= SYMBOL;
    return walk->free_text && punctuation && !walk->is_syntax[(size_t)token->lead] ? RARE
                                                                                   : token->group;
}

static char last_byte(const tks_random_walk *walk) {
    return walk->text.count ? walk->text.items[walk->text.count - 1] : '\0';
}

/* Alternating vowels and consonants make words that can be read aloud. */
static double token_weight(const token_traits *token, char last) {
    bool alternates = token->group == LOWER && class_of(last) == LOWER &&
                      is_among(last, "aeiou") != is_among(token->lead, "aeiou");
    return alternates ? 30 * token->weight : token->weight;
}

/* Below 1 where one more token of this class would stretch a word, a number or a gap. */
static double run_factor(token_class chosen, const tks_random_walk *walk) {
    enum { LONGEST_RUN = 24 };
    token_class last = class_of(last_byte(walk));
    if (chosen == SPACE || chosen == LINE_END)
        return last == SPACE || last == LINE_END || !walk->text.count ? 0.02 : 1;
    size_t run = 0;
    while (chosen <= DIGIT && run < walk->text.count && run < LONGEST_RUN &&
           class_of(walk->text.items[walk->text.count - 1 - run]) <= DIGIT)
        run++;
    return 1 / (1 + (double)(run * run) / 16);
}

static double class_weight(token_class chosen, size_t members, const tks_random_walk *walk) {
    double weight =
        walk->free_text ? class_weights[chosen].in_free_text : class_weights[chosen].usual;
    double closing_factor = 1 + 8 * walk->urgency * walk->urgency;
    if (chosen <= UPPER) {
        weight *= (double)members / ((double)members + 4);
        if (members == 1 && class_of(last_byte(walk)) == DIGIT) /* as for an exponent */
            weight *= 0.03;
    }
    if (chosen == EOS || chosen == CLOSER || (walk->free_text && chosen > SPACE && chosen < RARE))
        weight *= closing_factor;
    else if (chosen == OPENER || chosen == COMMA)
        weight /= closing_factor;
    /* In free text, an empty string or a bare space says little. */
    if (walk->free_text && chosen >= SPACE && class_of(last_byte(walk)) > DIGIT)
        weight *= 0.2;
    return weight * run_factor(chosen, walk);
}

/* Draws one of a stream of choices by its weight: whether this one replaces those before it. */
static bool is_drawn(tks_random_walk *walk, double weight, double *total) {
    *total += weight;
    return tks_random_share(&walk->random) * *total < weight;
}

static token_class choose_class(tks_random_walk *walk) {
    size_t members[CLASS_COUNT] = {0};
    for (uint32_t token = 0; token < walk->vocab->width; token++)
        if (tks_bit_test(walk->mask, token))
            members[class_here(&walk->traits[token], walk)]++;
    token_class chosen = EOS;
    double total = 0;
    for (token_class each = LOWER; each < CLASS_COUNT; each++)
        if (members[each] && is_drawn(walk, class_weight(each, members[each], walk), &total))
            chosen = each;
    return chosen;
}

int32_t tks_choose_token(tks_random_walk *walk) {
    token_class wanted = choose_class(walk);
    uint32_t chosen = 0;
    double total = 0;
    for (uint32_t token = 0; token < walk->vocab->width; token++)
        if (tks_bit_test(walk->mask, token) && class_here(&walk->traits[token], walk) == wanted &&
            is_drawn(walk, token_weight(&walk->traits[token], last_byte(walk)), &total))
            chosen = token;
    return (int32_t)chosen;
}
