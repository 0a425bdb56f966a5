/* Exact decimals, and the automata of sets of numbers. */
#include "regex_support.h"

#include "regex/number.h"
#include <stdio.h>
#include <stdlib.h>

static tks_decimal decimal(tks_scope *scope, const char *text) {
    return tks_decimal_parse(scope, bytes_of(text));
}

SCOPED_TEST(decimals_are_spelled_and_ordered_exactly) {
    static const char *const rising[][2] = {
        {"-1.2e3", "-1200"},
        {"-119.50", "-119.5"},
        {"-5E-2", "-0.05"},
        {"-0.0e999999999999999999999", "0"},
        {"0.000100", "0.0001"},
        {"0.1", "0.1"},
        {"0.10000000000000000001", "0.10000000000000000001"},
        {"100e-2", "1"},
        {"0.0102e+3", "10.2"},
        {"9007199254740992", "9007199254740992"},
        {"9007199254740993", "9007199254740993"},
    };
    for (int i = 0; i < (int)COUNT_OF(rising); i++) {
        tks_decimal value = decimal(scope, rising[i][0]);
        assert_string_equal(tks_decimal_spell(scope, value).data, rising[i][1]);
        for (int j = 0; j < (int)COUNT_OF(rising); j++)
            assert_int_equal(tks_decimal_compare(value, decimal(scope, rising[j][1])),
                             (i > j) - (i < j));
    }
}

SCOPED_TEST(multiples_are_exact) {
    static const struct {
        const char *value, *step;
        bool multiple;
    } cases[] = {
        {"0", "7e5", true},         {"0.3", "0.1", true},
        {"-19.99", "0.01", true},   {"0.075", "0.01", false},
        {"1e308", "0.5", true},     {"1e308", "0.123456789", false},
        {"30", "20", false},        {"1e10", "1024", true},
        {"1e9", "1024", false},     {"5", "2.5", true},
        {"1e-999", "1e-999", true}, {"1999999999999999998", "999999999999999999", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(tks_decimal_is_multiple(scope, decimal(scope, cases[i].value),
                                                 decimal(scope, cases[i].step)),
                         cases[i].multiple);
}

enum { INTEGER = 1, CANONICAL = 2 };

/* A bound after '~' is open. A step after '~' must not divide. */
typedef struct number_case {
    const char *low, *high, *steps[2];
    unsigned options;
    const char *accepted, *refused;
} number_case;

static tks_bound bound(tks_scope *scope, const char *text) {
    if (!text)
        return (tks_bound){0};
    bool open = *text == '~';
    return (tks_bound){open ? TKS_BOUND_OPEN : TKS_BOUND_CLOSED, decimal(scope, text + open)};
}

static tks_language language_of(tks_scope *scope, const number_case *given) {
    tks_divisor divisors[2];
    tks_number_set set = {bound(scope, given->low), bound(scope, given->high), divisors, 0,
                          given->options & INTEGER};
    for (; set.divisor_count < 2 && given->steps[set.divisor_count]; set.divisor_count++) {
        tks_bound step = bound(scope, given->steps[set.divisor_count]);
        divisors[set.divisor_count] = (tks_divisor){step.value, step.kind == TKS_BOUND_CLOSED};
    }
    return unbounded(tks_number_dfa(scope, &set, given->options & CANONICAL));
}

SCOPED_TEST(sets_have_their_documented_spellings) {
    static const number_case cases[] = {
        {0, 0, {0}, 0, "0;-0;1.50;1e5;-0.1E-07;", ";-;01;1.;.5;+1;1e;"},
        {0, 0, {0}, INTEGER, "0;-0;-120;", "1.0;1e2;00;"},
        {0, 0, {0}, CANONICAL, "0;0.0;-1.0;1.05;-0.001;", "-0;-0.0;1.00;1.50;1e2;"},
        {"0", "100", {0}, 0, "0;0.000;100.00;99.999;", "-0;100.001;101;1e1;"},
        {"-1", "0", {0}, 0, "-0;-0.00;0;-1.0;", "0.01;-1.01;"},
        {"-0.5", "3", {0}, INTEGER, "0;3;", "-0;4;"},
        {"~0", "~0.1", {0}, 0, "0.0000001;0.0999;", "0;0.000;0.1;0.10;-0;"},
        {"5", "4", {0}, 0, "", "4;4.5;5;"},
        {"~9007199254740992",
         "9223372036854775807",
         {0},
         INTEGER,
         "9007199254740993;9223372036854775807;",
         "9007199254740992;9223372036854775808;"},
        {"-1e308", "1.5e308", {0}, 0, "0;-123456789012345678901234567890.5;", "1e2;"},
        {0, 0, {"1e-8"}, 0, "0.00000001;3.123456780;", "0.000000001;"},
        {0, 0, {"1024"}, 0, "0;-2048;1024.00;10000000000;", "1000;1024.5;1000000000;"},
        {0, 0, {"1e17"}, INTEGER, "0;300000000000000000;", "30000000000000000;"},
        {0, 0, {"~1"}, 0, "0.5;-1.0001;", "1;1.000;0;"},
        {"1", "4e6", {"1000003"}, 0, "1000003;3000009.0;", "0;4000012;1000004;"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tks_language language = language_of(scope, &cases[i]);
        check_texts(cases[i].accepted, language, cases[i].accepted, true);
        check_texts(cases[i].accepted, language, cases[i].refused, false);
    }
}

/* The bound or step in thousandths, where it is a whole number. */
static long thousandths(const char *text) {
    double value = strtod(text + (*text == '~'), NULL) * 1000;
    return (long)(value < 0 ? value - 0.5 : value + 0.5);
}

static bool holds(const number_case *set, long value) {
    bool inside = (!set->low || value >= thousandths(set->low) + (*set->low == '~')) &&
                  (!set->high || value <= thousandths(set->high) - (*set->high == '~'));
    for (size_t i = 0; i < 2 && set->steps[i]; i++)
        inside &= (value % thousandths(set->steps[i]) == 0) == (*set->steps[i] != '~');
    return inside;
}

/* Checks each spelling with up to four places. */
static void check_value(const number_case *set, tks_language language, long value) {
    char text[48];
    int length = snprintf(text, sizeof text, "%s%ld.%03ld0", value < 0 ? "-" : "",
                          labs(value) / 1000, labs(value) % 1000);
    bool expected = holds(set, value);
    for (char dropped = '0'; dropped == '0' || dropped == '.'; dropped = text[--length]) {
        bool spelled = text[length - 1] != '.';
        if (tks_language_contains(language, (tks_bytes){text, (size_t)length}) !=
            (expected && spelled))
            fail_msg("%.*s in [%s, %s] by %s", length, text, set->low, set->high, set->steps[0]);
        if (dropped == '.')
            break;
    }
}

SCOPED_TEST(sets_agree_with_integer_arithmetic) {
    static const char *const bounds[] = {NULL,  "-120",   "~-9.95", "-0.05", "0",     "~0",
                                         "0.5", "~1.005", "10",     "~99",   "100.25"};
    static const char *const steps[][2] = {{0},    {"0.01"},     {"0.25"},          {"2.5"},
                                           {"12"}, {"20", "~3"}, {"~0.1", "0.007"}, {"~1"}};
    static const long strides[] = {1, 5, 50, 1000};
    const size_t count = COUNT_OF(bounds);
    for (size_t i = 0; i < count * count * 2; i++) {
        const char *const *by = steps[i % COUNT_OF(steps)];
        number_case set = {
            .low = bounds[i % count], .high = bounds[i / count % count], .steps = {by[0], by[1]}};
        tks_language language = language_of(scope, &set);
        long centres[] = {set.low ? thousandths(set.low) : 0, set.high ? thousandths(set.high) : 0};
        for (size_t j = 0; j < 2 * COUNT_OF(strides); j++) {
            long stride = strides[j / 2];
            for (long offset = -125; offset <= 125; offset++)
                check_value(&set, language, (centres[j % 2] / stride + offset) * stride);
        }
    }
}

static void build(tks_scope *scope, void *argument) {
    language_of(scope, argument);
}

static void numbers_past_a_limit_are_refused_by_name(void **state) {
    (void)state;
    static const struct {
        const char *low, *step;
        tks_status status;
        const char *cause;
    } cases[] = {
        {"1e999999999", NULL, TKS_ERROR_LIMIT, "TKS_DECIMAL_MAX_DIGITS"},
        {"1e1000", NULL, TKS_ERROR_LIMIT, "TKS_DECIMAL_MAX_DIGITS"},
        {"-1e-99999999999999999999999", NULL, TKS_ERROR_LIMIT, "TKS_DECIMAL_MAX_DIGITS"},
        {NULL, "0.123456789", TKS_ERROR_LIMIT, "max_states"},
        {NULL, "1.000000000000000001", TKS_ERROR_UNSUPPORTED, "18 digits"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        number_case set = {.low = cases[i].low, .steps = {cases[i].step}};
        tks_error error;
        assert_int_equal(tks_scope_run(DEFAULT_WORK, build, &set, &error), cases[i].status);
        assert_non_null(strstr(error.message, cases[i].cause));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_are_spelled_and_ordered_exactly),
        cmocka_unit_test(multiples_are_exact),
        cmocka_unit_test(sets_have_their_documented_spellings),
        cmocka_unit_test(sets_agree_with_integer_arithmetic),
        cmocka_unit_test(numbers_past_a_limit_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
