/* Counting and listing a language's texts, to know how many distinct items or keys there can be. */
#include "base/text.h"
#include "compile/schema/plan/plan.h"
#include "machine/reach.h"

#define COUNT_CAP ((uint64_t)INT32_MAX)

enum { CLASSES_PER_STEP = 6 };

uint32_t tks_count_texts(tks_scope *scope, tks_language language) {
    const tks_dfa *dfa = language.dfa;
    uint32_t last = tks_min(language.max_length, tks_dfa_longest(dfa, dfa->start));
    if (last == TKS_UNBOUNDED)
        return TKS_UNBOUNDED;
    uint64_t *class_sizes = TKS_NEW(scope, uint64_t, dfa->class_count);
    for (uint32_t at = 0; at < TKS_NO_CODE_POINT; at = tks_last_alike(dfa, at) + 1)
        class_sizes[tks_dfa_class(dfa, at)] += tks_last_alike(dfa, at) - at + 1;
    /* The ways to reach each state with texts of the current length, then of the next. */
    uint64_t *ways = TKS_NEW(scope, uint64_t, 2 * (size_t)dfa->state_count);
    uint64_t *next = ways + dfa->state_count;
    uint64_t total = 0;
    ways[dfa->start] = 1;
    for (uint32_t length = 0; length <= last && total < COUNT_CAP; length++) {
        tks_spend(scope, dfa->state_count);
        for (uint32_t state = 1; state < dfa->state_count; state++) {
            if (ways[state])
                tks_spend(scope, dfa->class_count / CLASSES_PER_STEP);
            if (length >= language.min_length && tks_dfa_accepts(dfa, state))
                total += ways[state];
            for (uint32_t group = 0; ways[state] && group < dfa->class_count; group++) {
                uint32_t target = tks_dfa_row(dfa, state)[group];
                uint64_t sum = next[target] + ways[state] * class_sizes[group];
                next[target] = sum < COUNT_CAP ? sum : COUNT_CAP;
            }
        }
        memcpy(ways, next, dfa->state_count * sizeof *ways);
        memset(next, 0, dfa->state_count * sizeof *ways);
    }
    return total < COUNT_CAP ? (uint32_t)total : TKS_UNBOUNDED;
}

/* A prefix of the text at hand, and the code point to try after it. */
typedef struct prefix {
    uint32_t state, bytes, next;
} prefix;

tks_bytes *tks_list_texts(tks_scope *scope, tks_language language, uint32_t count) {
    const tks_dfa *dfa = language.dfa;
    tks_lexeme_record bounds = {.min_length = language.min_length,
                                .max_length = language.max_length};
    tks_bytes *texts = TKS_NEW(scope, tks_bytes, count);
    TKS_VEC(prefix) path = {0};
    tks_text text = {0};
    TKS_ROOM(scope, text, 4U);
    TKS_PUSH(scope, path, (prefix){dfa->start, 0, 0});
    for (uint32_t found = 0; found < count;) {
        uint32_t length = path.count - 1;
        prefix *last = &path.items[length];
        text.count = last->bytes;
        if (!last->next && tks_lexeme_accepts(&bounds, dfa, last->state, length))
            texts[found++] = (tks_bytes){tks_clone(scope, text.items, text.count, 1), text.count};
        tks_spend(scope, 128 + dfa->range_count);
        uint32_t at =
            tks_first_live(&bounds, dfa, last->state, length, last->next, TKS_NO_CODE_POINT - 1);
        if (at == TKS_NO_CODE_POINT) {
            path.count--;
            continue;
        }
        last->next = at + 1;
        tks_text_add_char(scope, &text, at);
        TKS_PUSH(scope, path, (prefix){tks_dfa_next(dfa, last->state, at), text.count, 0});
    }
    return texts;
}
