/* A deterministic automaton over code points, as one block of words with no pointer in it.
 *
 * State 0 is dead, and every other state can reach an accepting one, so "not 0" is an exact test
 * for "can still finish". Surrogates lead to state 0 from everywhere. */
#ifndef TKS_REGEX_DFA_H
#define TKS_REGEX_DFA_H

#include "base/bits.h"

enum {
    /* From every live state, every length from its shortest to its longest finishes some text. */
    TKS_DFA_GAPLESS = 1,
    /* Every live state has endlessly many ways to finish. */
    TKS_DFA_ENDLESS = 2
};

/* The header is followed by these arrays of words:
 *   next[state_count][class_count]
 *   shortest[state_count]     code points to the nearest end; 0 accepts; TKS_UNBOUNDED if dead
 *   longest[state_count]      to the farthest end, or TKS_UNBOUNDED; 0 if dead
 *   range_first[range_count]  rising from 0x80; a range runs up to the next, the last to U+10FFFF
 *   range_class[range_count] */
typedef struct tks_dfa {
    uint32_t size;  /* in bytes, header included */
    uint32_t start; /* 0 for the empty language */
    uint32_t state_count, class_count, range_count, flags;
    uint8_t ascii_class[128]; /* classes are numbered by their first code point */
} tks_dfa;

TKS_PORTABLE const DEVICE uint32_t *tks_dfa_row(const DEVICE tks_dfa *dfa, uint32_t state) {
    return (const DEVICE uint32_t *)(dfa + 1) + (uint64_t)state * dfa->class_count;
}

TKS_PORTABLE uint32_t tks_dfa_shortest(const DEVICE tks_dfa *dfa, uint32_t state) {
    return tks_dfa_row(dfa, dfa->state_count)[state];
}

TKS_PORTABLE uint32_t tks_dfa_longest(const DEVICE tks_dfa *dfa, uint32_t state) {
    return tks_dfa_row(dfa, dfa->state_count)[dfa->state_count + state];
}

TKS_PORTABLE bool tks_dfa_accepts(const DEVICE tks_dfa *dfa, uint32_t state) {
    return tks_dfa_shortest(dfa, state) == 0;
}

TKS_PORTABLE const DEVICE uint32_t *tks_dfa_range_firsts(const DEVICE tks_dfa *dfa) {
    return tks_dfa_row(dfa, dfa->state_count) + (uint64_t)2 * dfa->state_count;
}

TKS_PORTABLE uint32_t tks_dfa_range_class(const DEVICE tks_dfa *dfa, uint32_t range) {
    return tks_dfa_range_firsts(dfa)[dfa->range_count + range];
}

/* The range that holds a code point of 0x80 or more. */
TKS_PORTABLE uint32_t tks_dfa_range_of(const DEVICE tks_dfa *dfa, uint32_t code_point) {
    return tks_last_at_most(tks_dfa_range_firsts(dfa), dfa->range_count, code_point);
}

TKS_PORTABLE uint32_t tks_dfa_class(const DEVICE tks_dfa *dfa, uint32_t code_point) {
    return code_point < 0x80 ? dfa->ascii_class[code_point]
                             : tks_dfa_range_class(dfa, tks_dfa_range_of(dfa, code_point));
}

TKS_PORTABLE uint32_t tks_dfa_next(const DEVICE tks_dfa *dfa, uint32_t state, uint32_t code_point) {
    return tks_dfa_row(dfa, state)[tks_dfa_class(dfa, code_point)];
}

#endif
