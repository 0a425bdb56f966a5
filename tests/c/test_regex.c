/* What patterns mean, which are refused, and how their counts become length bounds. */
#include "regex_support.h"

#include <pthread.h>

enum { SEARCH = TKS_REGEX_SEARCH };

static const struct {
    const char *pattern;
    unsigned flags;
    const char *accepted, *refused;
} meanings[] = {
    {"", 0, ";", "a;"},
    {"(un|re|)do(ne|)", 0, "do;undo;redone;", ";unre;undon;"},
    {"<.+?>()x{1,2}?", 0, "<a>x;<a>b>xx;", "<>x;<a>;<a>xxx;"},
    {"a{2}b{2,}c{0,1}d{,2}e{0}", 0, "aabb;aabbbcdd;", "abb;aab;aabbcc;aabbddd;aabbe;"},
    {"(a{2}){2,3}", 0, "aaaa;aaaaaa;", "aa;aaaaa;aaaaaaa;"},
    {"(a{2,3}){0,2}", 0, ";aa;aaaaa;aaaaaa;", "a;aaaaaaa;"},
    {"(?<year>\\d)(?P<day_1>\\d)(?#note)+", 0, "12;123;", "1;"},
    /* Characters and classes. */
    {".", 0, "a;é;😀;\t;", "\n;\r;\xE2\x80\xA8;\xE2\x80\xA9;;"},
    {"\\d\\w\\s", 0, "1_ ;0a\xC2\xA0;9Z\xEF\xBB\xBF;", "٣a ;1é ;1a\xC2\x85;1a\x1C;"},
    {"\\D\\W\\S", 0, "٣é\xC2\x85;", "1é.;aa.;a. ;"},
    {"\\t\\n\\v\\f\\r[\\b]\\cJ\\x41\\012[\\101]", 0, "\t\n\v\f\r\b\nA\nA;", ";"},
    {"\\u00e9\\u{1F600}\\uD83D\\uDE00\\U0001F600\\x{e9}", 0, "é😀😀😀é;", ";"},
    {"[\\uD83D\\uDE00-\\uD83D\\uDE02]|\\uD83D", 0, "😀;😂;", "😃;;"},
    {"[^]|[]a", 0, "\n;😀;", "aa;;"},
    {"[^]]+[]a]", 0, "xy];xa;", "]];x;"},
    {"[a-c-e][\\w-x][--/][a-]", 0, "--.a;e_--;", "d_.a;a+.a;"},
    /* Annex B. */
    {"\\-\\_\\ \\é\\y\\x4\\u12\\c1", 0, "-_ éyx4u12\\c1;", ";"},
    {"{a}]x{1,y}{,}", 0, "{a}]x{1,y}{,};", ";"},
    /* Unicode properties. */
    {"\\p{Lu}\\p{Letter}\\P{L}\\pN", 0, "É東1½;", "é東11;É111;Éaa1;"},
    {"\\p{Script=Greek}\\p{sc=Cyrl}\\p{Han}", 0, "αж東;", "aж東;"},
    {"\\p{scx=Hira}\\P{sc=Hira}", 0, "ーー;あa;", "aa;ああ;"},
    {"[^\\p{White_Space}\\P{ASCII}]\\p{Emoji}\\p{gc=Cn}", 0, "a😀\xCD\xB8;", " 😀\xCD\xB8;a😀a;"},
    /* Flags. */
    {"(?i:maß) k", 0, "MAß k;maẞ k;", "mass k;maß K;"},
    {"(?i)[k-s]σ", 0, "Kς;\xE2\x84\xAAΣ;ſσ;", "tσ;"},
    {"[^a]\\w", TKS_REGEX_IGNORE_CASE, "bA;", "Aa;bſ;"},
    {"(?i)a(?-i:b)(c(?-i)d)e", 0, "AbCdE;", "aBcde;abcDe;"},
    {"(?s:.).", 0, "\na;", "a\n;"},
    {"(?x) a + # many\n [ ] \\  b", 0, "aa  b;", "a a  b;"},
    {"(?m)^b$", SEARCH, "a\nb\nc;b;a\rb;", "ab;bc;"},
    {"(?m)\\Ab\\Z", SEARCH, "b;", "a\nb;b\n;"},
    /* Searching, and anchors anywhere. */
    {"b+c", SEARCH, "abbcd;\nbc\n;", "b c;"},
    {"^ebb$|^slack-|tide$", SEARCH, "ebb;slack-x;a tide;", "ebbs;ebb\n;a slack-;tides;"},
    {"(^|,)a(,|$)", SEARCH, "a;b,a;a,b;", "ba;,ab;"},
    {"(^a|b)+($|c)*", 0, "a;abb;bcc;", "ba;aa;"},
    {"a^b|c$d", SEARCH, "", "ab;cd;;"},
    {"\\bcat\\b", SEARCH, "cat;a cat.;écat;", "cats;_cat;"},
    {"\\Ba\\B|^\\B$", SEARCH, "bab;;", "a;ab;ba;"},
    /* Lookarounds. */
    {"^(?=.*\\d)(?=.*[A-Z])(?!.* ).{8,}$", SEARCH, "Passw0rd;", "Passw0r;passw0rd;Pass w0rd;"},
    {"((?!--).)*", 0, ";a-b-;", "a--b;"},
    {"a(?=b(?!c))", SEARCH, "ab;abcabd;", "abc;a;"},
    {"((?=a))*b|(?=c){2000000000}c", 0, "b;c;", "ab;"},
    {"(?<=ab+)c", SEARCH, "abbc;", "ac;bc;"},
    {"(?<!^|a(?<!ba))c", SEARCH, "bac;xc;", "c;ac;"},
    {"\\w+(?=\\b(?<=s))", SEARCH, "cats dog;", "list;"},
    /* Counts that are under way at once. */
    {"a[ab]{30}", SEARCH, "babbbbbbbbbbbbbbbbbbbbbbbbbbbbbb;", "babbbbbbbbbbbbbbbbbbbbbbbbbbbbb;"},
    {"(a{1,3}b?){2,3}", 0, "aa;aaabaaaa;aaaaaaaaa;", "a;ababaaaa;aaaaaaaaaa;"},
    {"ab|ac|ad|abc|b|bc|cd|dd+|", 0, ";ab;abc;ad;b;ddd;", "a;c;d;acd;"},
};

SCOPED_TEST(patterns_match_what_they_should) {
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        const char *pattern = meanings[i].pattern;
        tks_language language = tks_regex_compile(scope, bytes_of(pattern), meanings[i].flags);
        check_texts(pattern, language, meanings[i].accepted, true);
        check_texts(pattern, language, meanings[i].refused, false);
    }
}

SCOPED_TEST(nul_is_a_character_like_any_other) {
    tks_language language = tks_regex_compile(scope, TKS_LITERAL("\0\\0[^\0]\\\0"), 0);
    assert_true(tks_language_contains(language, TKS_LITERAL("\0\0a\0")));
    assert_false(tks_language_contains(language, TKS_LITERAL("\0\0\0\0")));
}

SCOPED_TEST(counts_become_length_bounds_where_that_is_exact) {
    static const struct {
        const char *pattern;
        uint32_t min_length, max_length, live_states;
    } cases[] = {
        {"^[a-z]{1,256}$", 1, 256, 1},
        {"^[a-z][a-z0-9]{0,62}$", 0, 63, 2},
        {"^.{0,100000}$", 0, 100000, 1},
        {"^[0-9a-f]{64}$", 64, 64, 1},
        {"^([0-9a-f]{2}){32}$", 64, 64, 1},
        {"^ID-\\d{3,40}$", 6, 43, 4},
        {"^\\w{12,}$", 12, TKS_UNBOUNDED, 1},
        {"^$|^\\w{1,50}$", 0, 50, 1},
        {"^a([a-]{0,61}a)?$", 0, 63, 3},
        {"^(ab){2,500}$", 0, 1000, 5},
        {"^(?=.{2,99}$)(?!.*b).{1,50}$", 2, 50, 1},
        {"^((a{1,100}){1,100}){1,100}$", 1, 1000000, 1},
        {".{0,100000}", 0, TKS_UNBOUNDED, 1},
        /* These keep their counts: too short, not alone in deciding, or costlier without. */
        {"^a{1,7}$", 0, TKS_UNBOUNDED, 8},
        {"^a{1,9}b{1,9}$", 0, TKS_UNBOUNDED, 19},
        {"^[ab]{40}a[ab]{5}$", 0, TKS_UNBOUNDED, 47},
        {"^(?=.{9,10}$)(aaa)*$", 0, 10, 10},
        {"^(?=.{9}$).{10}$", 0, TKS_UNBOUNDED, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tks_language found = tks_regex_compile(scope, bytes_of(cases[i].pattern), SEARCH);
        if (found.min_length != cases[i].min_length || found.max_length != cases[i].max_length ||
            found.dfa->state_count - 1 != cases[i].live_states || !tks_language_is_exact(found))
            fail_msg("%s has lengths %u to %u and %u live states", cases[i].pattern,
                     found.min_length, found.max_length, found.dfa->state_count - 1);
    }
}

typedef struct job {
    tks_bytes pattern;
    tks_status status;
    tks_error error;
} job;

static void compile_body(tks_scope *scope, void *argument) {
    tks_regex_compile(scope, ((job *)argument)->pattern, 0);
}

static void *compile(void *argument) {
    job *self = argument;
    self->status = tks_scope_run(DEFAULT_WORK, compile_body, self, &self->error);
    return NULL;
}

static void faults_name_their_cause_and_place(void **state) {
    (void)state;
    static const struct {
        const char *pattern;
        tks_status status;
        uint32_t line, column;
        const char *cause;
    } cases[] = {
        {"é(a", TKS_ERROR_SYNTAX, 1, 2, "no closing ')'"},
        {"a)", TKS_ERROR_SYNTAX, 1, 2, "no opening '('"},
        {"(?x)a\n  [b-", TKS_ERROR_SYNTAX, 2, 3, "no closing ']'"},
        {"a(?#", TKS_ERROR_SYNTAX, 1, 2, "comment"},
        {"a|*", TKS_ERROR_SYNTAX, 1, 3, "nothing to repeat"},
        {"a{2}{3}", TKS_ERROR_SYNTAX, 1, 5, "nothing to repeat"},
        {"a{3,2}", TKS_ERROR_SYNTAX, 1, 2, "minimum"},
        {"[z-a]", TKS_ERROR_SYNTAX, 1, 2, "backwards"},
        {"a\\", TKS_ERROR_SYNTAX, 1, 2, "backslash"},
        {"\\u{110000}", TKS_ERROR_SYNTAX, 1, 1, "10FFFF"},
        {"\\U00110000", TKS_ERROR_SYNTAX, 1, 1, "10FFFF"},
        {"\\p{L", TKS_ERROR_SYNTAX, 1, 1, "no closing '}'"},
        {"(?<1>a)", TKS_ERROR_SYNTAX, 1, 4, "name"},
        {"(?q)", TKS_ERROR_SYNTAX, 1, 3, "unknown"},
        {"(?)", TKS_ERROR_SYNTAX, 1, 1, "neither"},
        {"a\xFF", TKS_ERROR_SYNTAX, 1, 2, "UTF-8"},
        {"(a)\\1", TKS_ERROR_UNSUPPORTED, 1, 4, "back-reference"},
        {"(?<n>a)\\k<n>", TKS_ERROR_UNSUPPORTED, 1, 8, "back-reference"},
        {"(?P<n>a)(?P=n)", TKS_ERROR_UNSUPPORTED, 1, 9, "back-reference"},
        {"a*+", TKS_ERROR_UNSUPPORTED, 1, 2, "possessive"},
        {"(?>a)", TKS_ERROR_UNSUPPORTED, 1, 1, "atomic"},
        {"(a)(?(1)b)", TKS_ERROR_UNSUPPORTED, 1, 4, "conditional"},
        {"(?|a)", TKS_ERROR_UNSUPPORTED, 1, 1, "branch reset"},
        {"a(?R)", TKS_ERROR_UNSUPPORTED, 1, 2, "recursion"},
        {"a(?<=a\\b)", TKS_ERROR_UNSUPPORTED, 1, 2, "lookbehind"},
        {"[[:alpha:]]", TKS_ERROR_UNSUPPORTED, 1, 2, "POSIX"},
        {"a\\h", TKS_ERROR_UNSUPPORTED, 1, 2, "\\h"},
        {"(?iL)", TKS_ERROR_UNSUPPORTED, 1, 4, "'L'"},
        {"a\\p{Klingon}", TKS_ERROR_UNSUPPORTED, 1, 2, "'Klingon'"},
        {"\\p{sc=Lu}", TKS_ERROR_UNSUPPORTED, 1, 1, "'sc=Lu'"},
        {"a{99999999999999999999}", TKS_ERROR_LIMIT, 1, 2, "TKS_REGEX_MAX_COUNT"},
        {"(a|b)*a(a|b){30}", TKS_ERROR_LIMIT, 0, 0, "max_states"},
        {"((a{1,100}b){1,100}c){1,100}", TKS_ERROR_LIMIT, 0, 0, "max_states"},
        {"(a?b?){30000}", TKS_ERROR_LIMIT, 0, 0, "max_work"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        job run = {.pattern = bytes_of(cases[i].pattern)};
        compile(&run);
        if (run.status != cases[i].status || !strstr(run.error.message, cases[i].cause) ||
            run.error.line != cases[i].line || run.error.column != cases[i].column)
            fail_msg("%s gives status %d: %s", cases[i].pattern, run.status, run.error.message);
    }
}

/* `open` and `close` each `count` times, around "a". A %d in `open` counts up. */
static tks_bytes nest(tks_scope *scope, const char *open, const char *close, int count) {
    tks_text text = {0};
    for (int i = 0; i < count; i++) {
        tks_bytes part = tks_format(scope, open, i);
        tks_text_append(scope, &text, part.data, part.length);
    }
    tks_text_append(scope, &text, "a", 1);
    for (int i = 0; i < count; i++)
        tks_text_append(scope, &text, close, strlen(close));
    return (tks_bytes){text.items, text.count};
}

SCOPED_TEST(large_patterns_work_or_name_a_limit_on_a_small_stack) {
    static const struct {
        const char *open, *close;
        int count;
        const char *limit;
    } cases[] = {
        {"(", ")*b", TKS_DEFAULT_MAX_NESTING, NULL},
        {"(^b|", "$)", TKS_DEFAULT_MAX_NESTING, NULL},
        {"(", ")", 100000, "max_nesting"},
        {"(?=", ")", 90, NULL},
        {"(?=", ")", TKS_DEFAULT_MAX_NESTING, "TKS_REGEX_MAX_LOGIC_DEPTH"},
        {"(?<!", ")", 45, NULL},
        {"(?<!%d)", "", 100, "TKS_REGEX_MAX_LOOKBEHINDS"},
        {"b", "", 50000, NULL},
        {"%d|", "", 10000, NULL},
        {"(\\w+\\s?){1,500}", "", 1, NULL},
    };
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    assert_int_equal(pthread_attr_setstacksize(&small_stack, 256 << 10), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        job run = {.pattern = nest(scope, cases[i].open, cases[i].close, cases[i].count)};
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, &small_stack, compile, &run), 0);
        pthread_join(thread, NULL);
        if (cases[i].limit ? !strstr(run.error.message, cases[i].limit) : run.status != TKS_OK)
            fail_msg("%s gives status %d: %s", cases[i].open, run.status, run.error.message);
    }
    pthread_attr_destroy(&small_stack);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_what_they_should),
        cmocka_unit_test(nul_is_a_character_like_any_other),
        cmocka_unit_test(counts_become_length_bounds_where_that_is_exact),
        cmocka_unit_test(faults_name_their_cause_and_place),
        cmocka_unit_test(large_patterns_work_or_name_a_limit_on_a_small_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
