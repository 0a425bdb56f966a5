/* Each format's valid, left-out and invalid values. */
#include "regex_support.h"

#include "regex/regex.h"

#define TEN "abcdefghij"
#define LABEL_63 TEN TEN TEN TEN TEN TEN "abc"
#define NAME_253 LABEL_63 "." LABEL_63 "." LABEL_63 "." TEN TEN TEN TEN TEN TEN "a"

/* Each value ends in a semicolon. */
static const struct {
    const char *name, *valid;
    const char *left_out; /* NULL for an exact format */
    const char *invalid;
} cases[] = {
    {"date", "2024-02-29;2000-02-29;0001-12-31;", "0000-01-01;0000-02-29;",
     "2023-02-29;1900-02-29;2024-04-31;2024-13-01;2024-1-01;2024-01-00;"},
    {"time", "23:59:59Z;00:00:00.000001-23:59;08:30:06z;", "23:59:60Z;",
     "24:00:00Z;12:00:00;12:60:00Z;12:00:00.Z;12:00:00+01;"},
    {"date-time", "2031-11-30T08:15:00+05:30;2031-11-30t08:15:00.5z;", "2016-12-31T23:59:60Z;",
     "2031-11-30 08:15:00Z;2031-11-31T08:15:00Z;2031-11-30;"},
    {"duration", "P1Y2M3DT4H5M6S;PT36H;P2W;P0D;", "p1d;", "P;PT;P1DT;P1H;P1Y2W;P1Y2D;PT0.5S;"},
    {"email", "ada@example.com;a+b.c@x;\"a b\\\"\"@x-y.z;a@[10.0.0.1];", "a@[IPv6:::1];",
     "a;@x;a@;.a@x;a..b@x;a@x.;a@-x;a@[10.0.0.256];é@x;a b@x;"},
    {"idn-email", "ada@example.com;é@bücher.example;用户@例子.测试;", "a@مثال.example;",
     "a;a@Ü.x;a@ü-.x;"},
    {"hostname", "x;1a.B-c.d;a--b.c;" LABEL_63 ";" NAME_253 ";", "example.com.;",
     ";.;a..b;-a;a-;a_b;é;" LABEL_63 "a;" NAME_253 "a;"},
    {"idn-hostname", "Example.com;bücher.example;пример.рф;실례.테스트;", "مثال.example;xn--p1ai;",
     ";-ü;Ü.x;ab--c;a·b;"},
    {"ipv4", "0.0.0.0;255.249.199.99;", NULL, "1.2.3;1.2.3.4.5;256.0.0.0;01.2.3.4;"},
    {"ipv6", "::;::1;1::;1:2:3:4:5:6:7:8;1:2:3:4:5:6:7::;Ab::cD:1.2.3.4;", NULL,
     ":;1:2:3:4:5:6:7;1::2::3;12345::;1:2:3:4::5:6:7:8;::1.2.3;fe80::1%eth0;"},
    {"uri", "https://u:p@example.com:80/a%20b?q=/?#f;urn:x:1;a:;file:///x;x://[::1];x://[v1.a];",
     NULL, "/a;a;1a:b;x://a b;x:%zz;x://h:p;x://[1];x:#a#b;x:é;"},
    {"uri-reference", ";a/b:c;//h;../x?y#z;x:y;", NULL, "1:b;//a@b@c;a\\b;"},
    {"iri", "https://例え.jp/é?\xEE\x80\x80;", NULL, "é:x;x:\xEE\x80\x80;x:\xC2\x80;"},
    {"iri-reference", "é/ü#ö;", NULL, "é ü;é:x;"},
    {"uri-template", ";/a/{b}{?c,d.e:30,f*}'é;", "{=a};", "{;};{};{a:0};{a..b};a b;"},
    {"uuid", "3F2B8C1E-7a4d-4e90-b1c5-0d9e8f7a6b5c;", NULL,
     "3f2b8c1e-7a4d-4e90-b1c5-0d9e8f7a6b5;3f2b8c1e-7a4d-4e90-b1c5-0d9e8f7a6b5cc;"
     "3f2b8c1e7a4d4e90b1c50d9e8f7a6b5c;"},
    {"json-pointer", ";/;/a~0~1//é\n;", NULL, "a;/~;/~2;#/a;"},
    {"relative-json-pointer", "0;10/a;1#;", "0+1/a;", ";01;-1;1#/a;/a;"},
    {"regex", ";^(?=.*\\d)[^a-z0-9-_]{2,10}?(a|(?:b(c)))*\\.$;", "((((a))));(a)\\1;[c-f];",
     "(;a);[a;*;a**;a{3,2};[z-a];\\;(?=a)*;"},
};

SCOPED_TEST(formats_take_valid_values_only) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tks_language language = tks_format_language(scope, bytes_of(cases[i].name), false);
        assert_true(tks_language_is_exact(language));
        check_texts(cases[i].name, language, cases[i].valid, true);
        check_texts(cases[i].name, language, cases[i].left_out ? cases[i].left_out : "", false);
        check_texts(cases[i].name, language, cases[i].invalid, false);
    }
}

SCOPED_TEST(supersets_hold_their_formats_and_what_those_leave_out) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tks_bytes name = bytes_of(cases[i].name);
        tks_language language = tks_format_language(scope, name, false);
        tks_language cover = tks_format_language(scope, name, true);
        assert_int_equal(tks_format_support_of(name),
                         cases[i].left_out ? TKS_FORMAT_SUBSET : TKS_FORMAT_EXACT);
        assert_true(same_dfa(tks_dfa_intersect(scope, language.dfa, cover.dfa), language.dfa));
        assert_true(cover.min_length <= language.min_length);
        assert_true(cover.max_length >= language.max_length);
        if (cases[i].left_out)
            check_texts(cases[i].name, cover, cases[i].left_out, true);
        else
            check_texts(cases[i].name, cover, cases[i].invalid, false);
    }
}

static void other_names_are_unknown(void **state) {
    (void)state;
    static const char *const names[] = {"", "url", "int32", "Date", "date-"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(tks_format_support_of(bytes_of(names[i])), TKS_FORMAT_UNKNOWN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_take_valid_values_only),
        cmocka_unit_test(supersets_hold_their_formats_and_what_those_leave_out),
        cmocka_unit_test(other_names_are_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
