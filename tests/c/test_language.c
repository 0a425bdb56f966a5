/* The algebra of expressions and automata, and what each automaton promises about itself. Random
 * expressions are checked against sets of short texts that are worked out directly. */
#include "regex_support.h"

#include "regex/automata/derive.h"

static const tks_dfa *dfa_of(tks_scope *scope, const char *pattern) {
    tks_exprs *exprs = tks_exprs_new(scope);
    return tks_expr_dfa(exprs, tks_expr_parse(exprs, bytes_of(pattern), 0), TKS_ANY_STATES);
}

SCOPED_TEST(an_automaton_leaves_no_scratch_in_the_arena) {
    tks_exprs *exprs = tks_exprs_new(scope);
    tks_expr expr = tks_expr_parse(exprs, bytes_of("get_weather"), 0);
    const tks_dfa *first = tks_expr_dfa(exprs, expr, TKS_ANY_STATES);
    unsigned adjacent = 0;
    for (unsigned i = 0; i < 20; i++) {
        const char *free_space = scope->free_space;
        const tks_dfa *again = tks_expr_dfa(exprs, expr, TKS_ANY_STATES);
        assert_true(same_dfa(first, again));
        adjacent += (const char *)again == free_space;
    }
    assert_true(adjacent >= 15); /* the others began a chunk */
}

SCOPED_TEST(equal_languages_have_equal_bytes) {
    const tks_dfa *any = tks_dfa_any(scope);
    const tks_dfa *words = dfa_of(scope, "[a-zé]+");
    const tks_bytes texts[] = {TKS_LITERAL("né"), TKS_LITERAL(""), TKS_LITERAL("no"),
                               TKS_LITERAL("no")};
    const struct {
        const tks_dfa *dfa;
        const char *pattern;
    } cases[] = {
        {any, "[^]*"},
        {any, "(a|[^a]b?)*"},
        {dfa_of(scope, "(a*b*)*"), "[ab]*"},
        {tks_dfa_complement(scope, any), "[]"},
        {tks_dfa_complement(scope, dfa_of(scope, "a^")), "[^]*"},
        {tks_dfa_complement(scope, words), "|[^]*[^a-zé][^]*"},
        {tks_dfa_intersect(scope, words, any), "[a-zé][a-zé]*"},
        {tks_dfa_intersect(scope, any, words), "[a-zé]*[a-zé]"},
        {tks_dfa_intersect(scope, words, dfa_of(scope, "[^é]*")), "[a-z]+"},
        {tks_dfa_intersect(scope, words, dfa_of(scope, "\\d")), "[]"},
        {tks_dfa_intersect(scope, dfa_of(scope, "(a{70})*"), dfa_of(scope, "(a{105})*")),
         "(a{210})*"},
        {tks_dfa_of_texts(scope, texts, COUNT_OF(texts)), "(n[oé])?"},
        {tks_dfa_of_texts(scope, NULL, 0), "[]"},
        {tks_dfa_at_least(scope, dfa_of(scope, "(ab)*"), 5, TKS_ANY_STATES), "(ab){3,}"},
        {tks_dfa_at_least(scope, dfa_of(scope, "ab?"), 3, TKS_ANY_STATES), "[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!same_dfa(cases[i].dfa, dfa_of(scope, cases[i].pattern)))
            fail_msg("case %zu differs from %s", i, cases[i].pattern);
}

SCOPED_TEST(surrogates_lead_nowhere) {
    tks_exprs *exprs = tks_exprs_new(scope);
    const tks_span everything = {0, TKS_UNBOUNDED};
    const tks_dfa *dfas[] = {
        tks_dfa_any(scope), tks_dfa_complement(scope, dfa_of(scope, "a")),
        tks_expr_dfa(exprs, tks_expr_not(exprs, tks_expr_text(exprs, bytes_of("a"), 0)), 9),
        tks_expr_dfa(exprs, tks_expr_chars(exprs, &everything, 1, false), 9)};
    for (size_t i = 0; i < COUNT_OF(dfas); i++) {
        static const uint32_t edges[] = {0x80, 0xD7FF, 0xD800, 0xDFFF, 0xE000, 0x10FFFF};
        for (size_t j = 0; j < COUNT_OF(edges); j++)
            assert_int_equal(!tks_dfa_next(dfas[i], 1, edges[j]), j == 2 || j == 3);
    }
}

SCOPED_TEST(assertions_see_only_their_own_pattern) {
    tks_exprs *exprs = tks_exprs_new(scope);
    tks_expr word = tks_expr_parse(exprs, bytes_of("\\b(?<!x)\\w\\b(?!x)"), 0);
    tks_expr x = tks_expr_text(exprs, bytes_of("X"), TKS_REGEX_IGNORE_CASE);
    tks_expr joined = tks_expr_concat(exprs, x, tks_expr_repeat(exprs, word, 2, 2));
    tks_language language = tks_expr_language(exprs, joined, 99);
    check_texts("joined", language, "xax;Xxx;", true);
    check_texts("joined", language, "xa;x a;", false);
}

static void build_within_three_states(tks_scope *scope, void *exprs) {
    (void)scope;
    tks_expr_language(exprs, tks_expr_parse(exprs, bytes_of("(ab|cd)+e"), 0), 3);
}

SCOPED_TEST(a_store_outlives_a_build_that_was_too_large) {
    tks_exprs *exprs = tks_exprs_new(scope);
    assert_int_equal(tks_try(scope, build_within_three_states, exprs), TKS_ERROR_LIMIT);
    tks_expr expr = tks_expr_parse(exprs, bytes_of("0(ab|cd)+e"), 0);
    assert_true(same_dfa(tks_expr_language(exprs, expr, 99).dfa, dfa_of(scope, "0(ab|cd)+e")));
}

/* A text of up to LONGEST letters a and b is numbered by its bits, under a leading 1. */
enum { LONGEST = 10, TEXT_COUNT = 2 << LONGEST };

typedef struct model {
    tks_expr expr;
    bool has[TEXT_COUNT];
} model;

static uint32_t draw(uint64_t *seed, uint32_t count) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % count;
}

static bool splits(const bool *first, const bool *second, uint32_t text) {
    for (uint32_t bits = 0; text >> bits; bits++)
        if (first[text >> bits] && second[(text & ((1U << bits) - 1)) | 1U << bits])
            return true;
    return false;
}

static void repeat_model(model *result, const model *body, uint32_t min, uint32_t max) {
    bool turns[TEXT_COUNT] = {[1] = true};
    for (uint32_t count = 0; count <= max && count <= min + LONGEST; count++) {
        for (uint32_t text = TEXT_COUNT; text-- > 1;) {
            result->has[text] |= count >= min && turns[text];
            turns[text] = splits(turns, body->has, text);
        }
    }
}

static model random_model(tks_exprs *exprs, uint64_t *seed, int depth) {
    model result = {0};
    if (!depth) {
        static const char *const leaves[] = {"a", "b", "[ab]", ""};
        uint32_t leaf = draw(seed, 7) / 2;
        result.expr = tks_expr_parse(exprs, bytes_of(leaves[leaf]), 0);
        result.has[1] = leaf == 3;
        result.has[2] = leaf == 0 || leaf == 2;
        result.has[3] = leaf == 1 || leaf == 2;
        return result;
    }
    model a = random_model(exprs, seed, depth - 1);
    uint32_t kind = draw(seed, 10);
    if (kind < 3) {
        static const uint32_t counts[][2] = {{0, 1}, {0, TKS_UNBOUNDED}, {2, 3},
                                             {8, 8}, {8, TKS_UNBOUNDED}, {1, 9}};
        const uint32_t *count = counts[draw(seed, COUNT_OF(counts))];
        result.expr = tks_expr_repeat(exprs, a.expr, count[0], count[1]);
        repeat_model(&result, &a, count[0], count[1]);
        return result;
    }
    model b = random_model(exprs, seed, (int)draw(seed, (uint32_t)depth));
    result.expr = kind < 6   ? tks_expr_concat(exprs, a.expr, b.expr)
                  : kind < 8 ? tks_expr_or(exprs, (tks_expr[]){a.expr, b.expr}, 2)
                  : kind < 9 ? tks_expr_and(exprs, a.expr, b.expr)
                             : tks_expr_not(exprs, a.expr);
    for (uint32_t text = 1; text < TEXT_COUNT; text++)
        result.has[text] = kind < 6   ? splits(a.has, b.has, text)
                           : kind < 8 ? a.has[text] || b.has[text]
                           : kind < 9 ? a.has[text] && b.has[text]
                                      : !a.has[text];
    return result;
}

static void check_model(const model *expected, tks_language language) {
    for (uint32_t text = 1; text < TEXT_COUNT; text++) {
        char letters[LONGEST];
        size_t at = LONGEST;
        for (uint32_t bits = text; bits > 1; bits >>= 1)
            letters[--at] = bits & 1 ? 'b' : 'a';
        assert_int_equal(tks_language_contains(language, (tks_bytes){letters + at, LONGEST - at}),
                         expected->has[text]);
    }
}

/* For automata of few states, whose lengths all show within 64 steps. */
static void check_lengths_and_flags(const tks_dfa *dfa) {
    uint64_t lengths[8] = {0};
    if (dfa->state_count > COUNT_OF(lengths))
        return;
    for (int round = 0; round <= 64; round++) {
        for (uint32_t state = 1; state < dfa->state_count; state++) {
            lengths[state] |= tks_dfa_accepts(dfa, state);
            for (uint32_t i = 0; i < dfa->class_count; i++)
                lengths[state] |= lengths[tks_dfa_row(dfa, state)[i]] << 1;
        }
    }
    uint32_t flags = dfa->start ? TKS_DFA_GAPLESS | TKS_DFA_ENDLESS : TKS_DFA_GAPLESS;
    for (uint32_t state = 1; state < dfa->state_count; state++) {
        assert_int_not_equal(lengths[state], 0);
        uint32_t shortest = (uint32_t)__builtin_ctzll(lengths[state]);
        uint32_t longest = 63 - (uint32_t)__builtin_clzll(lengths[state]);
        bool endless = longest >= dfa->state_count;
        assert_int_equal(tks_dfa_shortest(dfa, state), shortest);
        assert_int_equal(tks_dfa_longest(dfa, state), endless ? TKS_UNBOUNDED : longest);
        if ((uint32_t)__builtin_popcountll(lengths[state]) != longest - shortest + 1)
            flags &= ~(uint32_t)TKS_DFA_GAPLESS;
        if (!endless)
            flags &= ~(uint32_t)TKS_DFA_ENDLESS;
    }
    assert_int_equal(dfa->flags, flags);
}

SCOPED_TEST(random_expressions_agree_with_their_sets_of_texts) {
    tks_exprs *exprs = tks_exprs_new(scope);
    uint64_t seed = 1;
    for (int round = 0; round < 600; round++) {
        model a = random_model(exprs, &seed, 1 + round % 3);
        tks_language language = tks_expr_language(exprs, a.expr, TKS_ANY_STATES);
        check_model(&a, language);
        assert_true(tks_language_is_exact(language));
        assert_int_equal(tks_expr_matches_empty(exprs, a.expr), a.has[1]);
        check_lengths_and_flags(language.dfa);

        /* Two roads to one language give the same bytes only if both ends are minimal. */
        tks_expr b = random_model(exprs, &seed, 2).expr;
        tks_expr difference = tks_expr_and(exprs, a.expr, tks_expr_not(exprs, b));
        const tks_dfa *outside = tks_dfa_complement(scope, tks_expr_dfa(exprs, b, TKS_UNBOUNDED));
        assert_true(same_dfa(
            tks_expr_dfa(exprs, difference, TKS_UNBOUNDED),
            tks_dfa_intersect(scope, tks_expr_dfa(exprs, a.expr, TKS_UNBOUNDED), outside)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_automaton_leaves_no_scratch_in_the_arena),
        cmocka_unit_test(equal_languages_have_equal_bytes),
        cmocka_unit_test(surrogates_lead_nowhere),
        cmocka_unit_test(assertions_see_only_their_own_pattern),
        cmocka_unit_test(a_store_outlives_a_build_that_was_too_large),
        cmocka_unit_test(random_expressions_agree_with_their_sets_of_texts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
