/* What the tests of patterns, languages, numbers and formats share. */
#ifndef TKS_TESTS_REGEX_SUPPORT_H
#define TKS_TESTS_REGEX_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/bytes.h"
#include "regex/regex.h"
#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define DEFAULT_WORK 50000000

/* Opens a cmocka test whose body has a `scope`, and must not fail in it. */
#define SCOPED_TEST(name)                                                                          \
    static void name##_body(tks_scope *scope, void *argument);                                     \
    static void name(void **state) {                                                               \
        tks_error error;                                                                           \
        if (tks_scope_run(UINT64_MAX, name##_body, state, &error))                                 \
            fail_msg("%s", error.message);                                                         \
    }                                                                                              \
    static void name##_body(tks_scope *scope, __attribute__((unused)) void *argument)

static inline tks_bytes bytes_of(const char *text) {
    return (tks_bytes){text, strlen(text)};
}

static inline tks_language unbounded(const tks_dfa *dfa) {
    return (tks_language){dfa, 0, TKS_UNBOUNDED};
}

/* Checks that the language has, or lacks, each text of a list in which each ends with ';'. */
static inline void check_texts(const char *label, tks_language language, const char *texts,
                               bool expected) {
    for (const char *end; (end = strchr(texts, ';')); texts = end + 1) {
        tks_bytes text = {texts, (size_t)(end - texts)};
        if (tks_language_contains(language, text) != expected)
            fail_msg("%s should %s '%.*s'", label, expected ? "accept" : "refuse", TKS_SHOW(text));
    }
    assert_string_equal(texts, "");
}

static inline bool same_dfa(const tks_dfa *a, const tks_dfa *b) {
    return a->size == b->size && memcmp(a, b, a->size) == 0;
}

#endif
