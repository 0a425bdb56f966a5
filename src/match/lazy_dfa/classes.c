#include "match/lazy_dfa/classes.h"

#include "base/memory.h"
#include "machine/reach.h"
#include "regex/expr/charset.h"

/* ASCII has the classes of the table, and all else has one more. */
static tks_dfa_alphabet ascii_alphabet(const uint8_t *classes) {
    static const uint32_t first = 0x80, class_id = 2;
    return (tks_dfa_alphabet){classes, &first, &class_id, 1, 3};
}

static void split_by_lexeme(tks_scope *scope, const tks_grammar *grammar, uint32_t record,
                            bool *done, tks_dfa_alphabet *alphabet) {
    if (!tks_is_plain_lexeme(grammar->program, record))
        return;
    uint32_t automaton = TKS_RECORD(tks_lexeme_record, grammar->program, record)->automaton;
    if (!done[automaton])
        *alphabet =
            tks_shared_alphabet(scope, *alphabet, tks_alphabet_of(grammar->dfas[automaton]));
    done[automaton] = true;
}

/* A JSON terminal that has begun as a number is a plain lexeme from there on. */
static tks_dfa_alphabet find_alphabet(tks_scope *scope, const tks_grammar *grammar,
                                      const tks_cfg *cfg) {
    uint8_t bytes[0x80] = {0};
    tks_dfa_alphabet alphabet =
        tks_shared_alphabet(scope, ascii_alphabet(bytes), ascii_alphabet(bytes));
    bool *done = TKS_NEW(scope, bool, grammar->automaton_count);
    tks_map first_bytes = {0};
    for (uint32_t i = 0; i < cfg->tables->terminal_count; i++) {
        const tks_value_record *value =
            TKS_RECORD(tks_value_record, grammar->program, cfg->terminals[i]);
        split_by_lexeme(scope, grammar, cfg->terminals[i], done, &alphabet);
        if (value->kind != TKS_RECORD_VALUE)
            continue;
        if (!tks_map_add(scope, &first_bytes, value->first_bytes, sizeof value->first_bytes)
                 ->number++) {
            for (uint32_t byte = 0; byte < 0x80; byte++)
                bytes[byte] = tks_bit_test(value->first_bytes, byte);
            alphabet = tks_shared_alphabet(scope, alphabet, ascii_alphabet(bytes));
        }
        for (uint32_t choice = 0; choice < value->choice_count; choice++)
            split_by_lexeme(scope, grammar, TKS_AFTER(uint32_t, value)[choice], done, &alphabet);
    }
    return alphabet;
}

static void note_used(tks_scope *scope, tks_classes *classes, const tks_dfa *dfa) {
    bool *taken = TKS_NEW(scope, bool, dfa->class_count);
    for (uint32_t state = 1; state < dfa->state_count; state++)
        for (uint32_t own = 0; own < dfa->class_count; own++)
            taken[own] |= tks_dfa_row(dfa, state)[own] != 0;
    for (uint32_t i = 0; i < classes->count; i++)
        classes->used[i] |= taken[tks_dfa_class(dfa, classes->examples[i])];
}

/* Appends the classes of the code points to `lists`, unless an equal list is there. */
static uint32_t add_list(tks_scope *scope, const tks_classes *classes, tks_code_points set,
                         tks_words *lists, tks_map *offsets) {
    uint32_t offset = lists->count;
    TKS_PUSH(scope, *lists, 0);
    for (uint32_t i = 0; i < set.count; i++) {
        TKS_PUSH(scope, *lists, tks_class_of(classes, set.rising[i]));
        if (set.rising[i] >= 0x80)
            i = tks_last_at_most(set.rising, set.count,
                                 classes->range_firsts[tks_range_of(classes, set.rising[i]) + 1] -
                                     1);
    }
    uint32_t *list = lists->items + offset;
    list[0] = tks_sort_unique(scope, list + 1, lists->count - offset - 1);
    uint32_t kept =
        tks_map_number(scope, offsets, list, (list[0] + (size_t)1) * sizeof *list, offset);
    lists->count = kept == offset ? offset + 1 + list[0] : offset;
    return kept;
}

void tks_find_classes(tks_scope *scope, const tks_grammar *grammar, const tks_cfg *cfg,
                      tks_classes *classes) {
    tks_dfa_alphabet found = find_alphabet(scope, grammar, cfg);
    size_t ranges = classes->range_count = found.range_count;
    classes->count = found.class_count;
    classes->examples =
        tks_or_fail(scope, tks_calloc(2 * (classes->count + ranges) + 1, sizeof(uint32_t)));
    classes->range_classes =
        memcpy(classes->examples + classes->count, found.range_class, ranges * sizeof(uint32_t));
    classes->range_firsts =
        memcpy(classes->range_classes + ranges, found.range_first, ranges * sizeof(uint32_t));
    classes->range_firsts[ranges] = TKS_NO_CODE_POINT;
    classes->used = (bool *)(classes->range_firsts + ranges + 1);
    for (size_t range = 0; range < ranges; range++)
        classes->examples[found.range_class[range]] = found.range_first[range];
    for (uint32_t byte = 0; byte < 0x80; byte++)
        classes->examples[classes->of_ascii[byte] = found.ascii_class[byte]] = byte;

    if (grammar->program[grammar->values]) /* JSON may take anything */
        memset(classes->used, true, classes->count);
    else
        for (uint32_t i = 0; i < grammar->automaton_count; i++)
            note_used(scope, classes, grammar->dfas[i]);

    tks_words lists = {0};
    tks_map offsets = {0};
    for (uint32_t kind = 0; kind < TKS_WORD_KINDS; kind++) {
        const tks_code_points *parts = grammar->vocab->index->words->alphabets[kind];
        tks_word_alphabet *alphabet = &classes->alphabets[kind];
        alphabet->first = add_list(scope, classes, parts[TKS_WORD_FIRST], &lists, &offsets);
        alphabet->rest = add_list(scope, classes, parts[TKS_WORD_REST], &lists, &offsets);
        alphabet->needed = add_list(scope, classes, parts[TKS_WORD_NEEDED], &lists, &offsets);
    }
    size_t bytes = lists.count * sizeof *lists.items;
    classes->lists = memcpy(tks_or_fail(scope, tks_malloc(bytes)), lists.items, bytes);
}
