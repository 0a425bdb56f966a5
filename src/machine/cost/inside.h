/* Which of a slice's inside tokens fit a token budget, as the CPU (match/budget/slice_filter.c) and
 * a device (gpu/kernels/inside.h) both decide it. Throughout, `budget` is what a token may
 * leave of the cost of the lexeme's text.
 *
 * A token's cost depends on the state that it ends in, and on its length. Most tokens follow one
 * *path* through the automaton, that of a run of letters. So masks decide those by their length,
 * and only the others are read. */
#ifndef TKS_MACHINE_COST_INSIDE_H
#define TKS_MACHINE_COST_INSIDE_H

#include "machine/cost/chars.h"
#include "machine/mask_rules.h"

enum { TKS_LONGEST_UTF8_ENDING = 3, TKS_LONGEST_PATH = 31 };

/* The most that a token can leave, if it ends at most `unfinished` bytes short of a character. */
TKS_PORTABLE uint64_t tks_most_inside_cost(const THREAD tks_machine *m,
                                           const THREAD tks_cursor *cursor, uint32_t unfinished) {
    if (unfinished && !tks_spells_every_ending(m->costs))
        return TKS_INFINITE_COST;
    return (uint64_t)unfinished +
           (cursor->length < tks_lexeme_of(m, cursor)->min_length
                ? TKS_COSTS(tks_lexeme_costs, m->costs, cursor->record)->max_text
                : tks_states_of(m->costs, cursor->record)->max_tokens);
}

/* Whether all such tokens fit. */
TKS_PORTABLE bool tks_all_inside_fit(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                     uint32_t unfinished, int64_t budget) {
    return budget >= (int64_t)tks_most_inside_cost(m, cursor, unfinished);
}

TKS_PORTABLE bool tks_fits_cost(const THREAD tks_machine *m, tks_cursor cursor,
                                const DEVICE uint8_t *bytes, uint32_t length, int64_t budget) {
    tks_charge(m, length);
    cursor = tks_after_inside(m, cursor, bytes, length);
    return tks_text_fits(m, &cursor, (uint64_t)budget);
}

/* Where the state goes with the first of some common letters that it takes, or 0. The choice
 * decides only how many tokens must be read. */
TKS_PORTABLE uint32_t tks_usual_target(const DEVICE tks_dfa *dfa, uint32_t state) {
    enum { CJK_ONE = 0x4E00, CYRILLIC_SMALL_O = 0x43E };
    uint32_t target = tks_dfa_next(dfa, state, 'e');
    target = target ? target : tks_dfa_next(dfa, state, 'E');
    target = target ? target : tks_dfa_next(dfa, state, CJK_ONE);
    return target ? target : tks_dfa_next(dfa, state, CYRILLIC_SMALL_O);
}

typedef struct tks_letter_path {
    uint32_t states[TKS_LONGEST_PATH + 1]; /* by a token's length in code points */
    uint32_t longest;
    uint32_t steps; /* from each state to the next; any later ones repeat the last */
    uint32_t fits;  /* a bit for each length */
} tks_letter_path;

/* The path of the tokens whose first code point leads to `state`. It is empty if that is 0. */
TKS_PORTABLE void tks_find_path(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                uint32_t state, int64_t budget, THREAD tks_letter_path *path) {
    const DEVICE tks_dfa *dfa = m->dfas[tks_lexeme_of(m, cursor)->automaton];
    bool stays = false;
    path->states[0] = cursor->state;
    path->longest = path->steps = path->fits = 0;
    TKS_GPU_NO_UNROLL
    for (uint32_t length = 1; state && length <= TKS_LONGEST_PATH; length++) {
        uint32_t cost = tks_lexeme_cost(m->costs, cursor->record, state, cursor->length + length);
        path->fits |= (uint32_t)(cost <= budget) << length;
        path->states[length] = state;
        path->longest = length;
        path->steps += !stays;
        stays = length > 1 && state == path->states[length - 1];
        state = stays ? state : tks_usual_target(dfa, state);
    }
}

/* Whether a class of code points leads to a live state off the path, at one of its steps from
 * `first` up to `end`. */
TKS_PORTABLE bool tks_leaves_path(const DEVICE tks_dfa *dfa, const THREAD tks_letter_path *path,
                                  uint32_t first, uint32_t end, uint32_t group) {
    bool leaves = false;
    for (uint32_t step = first; step < end; step++) {
        uint32_t target = tks_dfa_row(dfa, path->states[step])[group];
        leaves |= target && target != path->states[step + 1];
    }
    return leaves;
}

#endif
