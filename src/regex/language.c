/* The algebra of finished automata. Each operation walks the pairs of a state and something else:
 * a state of another automaton, or a count. */
#include "regex/language.h"

#include "base/utf8.h"
#include "regex/expr/charset.h"

typedef struct pair {
    uint32_t a, b;
} pair;

tks_dfa_alphabet tks_alphabet_of(const tks_dfa *dfa) {
    const uint32_t *firsts = tks_dfa_range_firsts(dfa);
    return (tks_dfa_alphabet){dfa->ascii_class, firsts, firsts + dfa->range_count, dfa->range_count,
                              dfa->class_count};
}

/* The classes that two automata both respect, each as its class in the two. */
typedef struct class_pairs {
    TKS_VEC(pair) pairs;
    tks_map numbers;
    uint32_t recent[64]; /* numbers by a quick hash, which saves most searches of the map */
} class_pairs;

static uint32_t class_for(tks_scope *scope, class_pairs *classes, pair key) {
    uint32_t *recent = &classes->recent[(8 * key.a + key.b) % TKS_COUNT_OF(classes->recent)];
    if (classes->pairs.count && !memcmp(&key, &classes->pairs.items[*recent], sizeof key))
        return *recent;
    *recent = tks_map_number(scope, &classes->numbers, &key, sizeof key, classes->pairs.count);
    if (*recent == classes->pairs.count)
        TKS_PUSH(scope, classes->pairs, key);
    return *recent;
}

static tks_dfa_alphabet shared_alphabet(tks_scope *scope, tks_dfa_alphabet a, tks_dfa_alphabet b,
                                        class_pairs *classes) {
    uint8_t *ascii = tks_reserve(scope, 0x80, 1);
    for (uint32_t i = 0; i < 0x80; i++)
        ascii[i] = (uint8_t)class_for(scope, classes, (pair){a.ascii_class[i], b.ascii_class[i]});
    uint32_t *range_first = tks_reserve(scope, a.range_count + b.range_count, sizeof(uint32_t));
    uint32_t *range_class = tks_reserve(scope, a.range_count + b.range_count, sizeof(uint32_t));
    uint32_t count = 0;
    for (uint32_t i = 0, j = 0; i < a.range_count || j < b.range_count; count++) {
        uint32_t next_a = i < a.range_count ? a.range_first[i] : TKS_UNBOUNDED;
        uint32_t next_b = j < b.range_count ? b.range_first[j] : TKS_UNBOUNDED;
        i += next_a <= next_b;
        j += next_b <= next_a;
        range_first[count] = next_a < next_b ? next_a : next_b;
        range_class[count] =
            class_for(scope, classes, (pair){a.range_class[i - 1], b.range_class[j - 1]});
    }
    return (tks_dfa_alphabet){ascii, range_first, range_class, count, classes->pairs.count};
}

tks_dfa_alphabet tks_shared_alphabet(tks_scope *scope, tks_dfa_alphabet a, tks_dfa_alphabet b) {
    return shared_alphabet(scope, a, b, &(class_pairs){0});
}

/* The texts of `a` that `b` accepts too or, with `subtract`, does not. */
static const tks_dfa *product(tks_scope *scope, const tks_dfa *a, const tks_dfa *b, bool subtract) {
    class_pairs classes = {0};
    tks_table table = tks_table_new(
        scope, shared_alphabet(scope, tks_alphabet_of(a), tks_alphabet_of(b), &classes),
        TKS_ANY_STATES, "a combination of patterns" TKS_TOO_MANY_STATES);
    tks_table_state_for(&table, &(pair){a->start, b->start}, sizeof(pair));
    for (uint32_t state = 1; state < tks_table_state_count(&table); state++) {
        const pair *from = tks_table_key(&table, state);
        const uint32_t *row_a = tks_dfa_row(a, from->a);
        const uint32_t *row_b = tks_dfa_row(b, from->b);
        table.accepts.items[state] =
            tks_dfa_accepts(a, from->a) && tks_dfa_accepts(b, from->b) != subtract;
        for (uint32_t i = 0; i < classes.pairs.count; i++) {
            pair to = {row_a[classes.pairs.items[i].a], row_b[classes.pairs.items[i].b]};
            if (to.a && (to.b || subtract))
                tks_table_link(&table, state, i, &to, sizeof to);
        }
    }
    return tks_table_finish(&table);
}

static const struct {
    tks_dfa header;
    uint32_t next[4], shortest[2], longest[2], range_first[3], range_class[3];
} any_text = {{sizeof any_text, 1, 2, 2, 3, TKS_DFA_GAPLESS | TKS_DFA_ENDLESS, {0}},
              {0, 0, 1, 0},
              {TKS_UNBOUNDED, 0},
              {0, TKS_UNBOUNDED},
              {0x80, TKS_FIRST_SURROGATE, TKS_LAST_SURROGATE + 1},
              {0, 1, 0}};

const tks_dfa *tks_dfa_any(tks_scope *scope) {
    return tks_clone(scope, &any_text, 1, sizeof any_text);
}

static bool is_any(const tks_dfa *dfa) {
    return dfa->size == sizeof any_text && memcmp(dfa, &any_text, sizeof any_text) == 0;
}

const tks_dfa *tks_dfa_intersect(tks_scope *scope, const tks_dfa *a, const tks_dfa *b) {
    if (a == b || is_any(b))
        return a;
    return is_any(a) ? b : product(scope, a, b, false);
}

const tks_dfa *tks_dfa_complement(tks_scope *scope, const tks_dfa *dfa) {
    return product(scope, tks_dfa_any(scope), dfa, true);
}

const tks_dfa *tks_dfa_before(tks_scope *scope, const tks_dfa *dfa, tks_bytes end) {
    if (!dfa->start)
        return dfa;
    tks_table table =
        tks_table_new(scope, tks_alphabet_of(dfa), TKS_ANY_STATES, "a pattern" TKS_TOO_MANY_STATES);
    while (tks_table_state_count(&table) < dfa->state_count) {
        uint32_t state = tks_table_add_state(&table);
        uint32_t last = state;
        tks_spend(scope, end.length);
        for (size_t at = 0; at < end.length && last;)
            last = tks_dfa_next(dfa, last, tks_utf8_next(end, &at));
        table.accepts.items[state] = tks_dfa_accepts(dfa, last);
        memcpy(tks_table_row(&table, state), tks_dfa_row(dfa, state),
               dfa->class_count * sizeof(uint32_t));
    }
    return tks_table_finish(&table);
}

const tks_dfa *tks_dfa_at_least(tks_scope *scope, const tks_dfa *dfa, uint32_t min_length,
                                uint32_t max_states) {
    if (tks_dfa_shortest(dfa, dfa->start) >= min_length)
        return dfa;
    tks_table table = tks_table_new(scope, tks_alphabet_of(dfa), max_states,
                                    "a pattern with a minimum length" TKS_TOO_MANY_STATES);
    tks_table_state_for(&table, &(pair){dfa->start, min_length}, sizeof(pair));
    for (uint32_t state = 1; state < tks_table_state_count(&table); state++) {
        const pair *from = tks_table_key(&table, state);
        uint32_t still_needed = from->b ? from->b - 1 : 0;
        table.accepts.items[state] = !from->b && tks_dfa_accepts(dfa, from->a);
        for (uint32_t i = 0; i < dfa->class_count; i++) {
            uint32_t next = tks_dfa_row(dfa, from->a)[i];
            pair to = {next, tks_dfa_shortest(dfa, next) < still_needed ? still_needed : 0};
            if (next && tks_dfa_longest(dfa, next) >= still_needed)
                tks_table_link(&table, state, i, &to, sizeof to);
        }
    }
    return tks_table_finish(&table);
}

bool tks_language_contains(tks_language language, tks_bytes text) {
    uint32_t state = language.dfa->start;
    size_t count = 0;
    for (size_t at = 0; at < text.length && state; count++) {
        uint32_t code_point;
        size_t length = tks_utf8_decode(text, at, &code_point);
        state = length ? tks_dfa_next(language.dfa, state, code_point) : 0;
        at += length;
    }
    return tks_dfa_accepts(language.dfa, state) && count >= language.min_length &&
           count <= language.max_length;
}

bool tks_language_is_empty(tks_language language) {
    const tks_dfa *dfa = language.dfa;
    return !dfa->start || language.min_length > language.max_length ||
           tks_dfa_shortest(dfa, dfa->start) > language.max_length ||
           tks_dfa_longest(dfa, dfa->start) < language.min_length;
}
