/* A grammar's cost tables, from which a token budget learns what it takes to finish a text.
 * match/cost_tables makes them once for a grammar, and machine/cost reads them for each token.
 *
 * A *cost* is a number of tokens that surely finishes the text, and that some next token always
 * lowers. So a text whose cost fits the budget can always be closed in time.
 *
 * A JSON text is counted in *segments*: `,"key":`, a literal, a quote, a lexeme's text, a bracket.
 * Each takes the fewest of the vocabulary's tokens, and no token is counted across two. */
#ifndef TKS_GRAMMAR_COSTS_H
#define TKS_GRAMMAR_COSTS_H

#include "grammar/program.h"
#include "regex/dfa.h"

/* The cost of what the vocabulary cannot spell. Sums saturate here, and no budget is as large. */
#define TKS_INFINITE_COST ((uint64_t)TKS_UNBOUNDED)

typedef struct tks_costs {
    const DEVICE uint32_t *program;
    const DEVICE tks_dfa *const DEVICE *dfas;
    /* Parallel to the program. At a record's offset is one of the structs below. At a literal's is
     * the list of its suffixes' costs, which for a key are those of its segment. At a table's is
     * the greatest of those costs. */
    DEVICE uint32_t *of;
    DEVICE uint32_t *lists; /* a *list* is an offset into these; they come right after `of` */
    uint32_t words;         /* of both */
    uint32_t byte_tokens[TKS_BYTE_SET_WORDS]; /* the bytes that are tokens */
    uint32_t longest_token;                   /* in bytes */
    /* A stack machine has only one list: the cost at each depth below `depths`. */
    uint32_t depths, max_at_depth;
    uint32_t drop, rise; /* the most that one token lowers a stack, and raises it */
} tks_costs;

#define TKS_COSTS(type, costs, record) ((DEVICE type *)((costs)->of + (record)))

/* Each `bound` and `max_missing` is for machine/cost/bound.h. */
typedef struct tks_value_costs {
    uint32_t least;
    uint32_t bound; /* from anywhere in it that one token reaches */
} tks_value_costs;

typedef struct tks_lexeme_costs {
    uint32_t states;   /* a list: its automaton's tks_state_costs */
    uint32_t new_text; /* of a whole one that differs from those it must, with quotes and `rest` */
    uint32_t max_text; /* to finish one from between any two characters, with nothing to avoid */
    uint32_t rest;     /* the later parts of its string, or the mark after it */
    uint32_t among_keys; /* for a distinct extra key, a list: `new_text` after 16, 256, ... keys */
    uint32_t bound;      /* from anywhere in it */
} tks_lexeme_costs;

enum { TKS_KEY_COUNT_STEPS = 8 }; /* the length of `among_keys` */

typedef struct tks_container_costs {
    uint32_t comma, colon; /* lists: the suffixes of each, with its fixed whitespace */
    uint32_t close;        /* its closing bracket, or marks */
    uint32_t required;     /* an object's members for which tks_is_fixed_member holds */
    uint32_t saved;        /* a list: the most that n bytes of a key's segment lower its cost */
    uint32_t item;         /* a new item, if an array's must differ; else 0 */
    uint32_t states;       /* a list: for each of an array's states, the items that finish it */
    uint32_t needed;       /* a list: for each slot, an item that must differ from earlier ones */
    uint32_t max_missing;  /* the most that it can ever cost to finish, between members */
    uint32_t bound;        /* the greatest among its values */
} tks_container_costs;

typedef struct tks_mark_costs {
    uint32_t suffixes; /* a list */
    uint32_t literals; /* the cheapest of its literals, with the mark after that */
    uint32_t is_done;
} tks_mark_costs;

/* Each state of an automaton has one chosen text that finishes it in the fewest code points, so
 * that no maximum length stands in the way. The text goes on as that of the next state does. */
typedef struct tks_state_cost {
    uint32_t tokens; /* that spell the chosen text */
    /* To reach a minimum length, the text is padded at its first state that has a loop. */
    uint32_t tokens_if_padded; /* with no token across that state, and without the padding */
    uint32_t padding;          /* one token spells up to this many code points; 0 if no loop */
} tks_state_cost;

/* A tks_state_cost for each state follows. */
typedef struct tks_state_costs {
    uint32_t step_bytes; /* enough to spell a code point for any one transition */
    uint32_t max_tokens, max_tokens_if_padded, min_padding; /* over the live states */
} tks_state_costs;

enum {
    TKS_LONGEST_SPELLING = 6,   /* the usual one of a code point, in bytes */
    TKS_LONGEST_CODE_POINT = 12 /* a surrogate pair, escaped */
};

/* Whether each byte that can continue a character, 0x80 to 0xBF, is a token. */
TKS_PORTABLE bool tks_spells_every_ending(const DEVICE tks_costs *costs) {
    return (costs->byte_tokens[0x80 / 32] & costs->byte_tokens[0xBF / 32]) == ~0U;
}

/* A whole new JSON value, lexeme or token. */
TKS_PORTABLE uint64_t tks_terminal_cost(const DEVICE tks_costs *costs, uint32_t record) {
    if (costs->program[record] == TKS_RECORD_VALUE)
        return TKS_COSTS(tks_value_costs, costs, record)->least;
    return costs->program[record] == TKS_RECORD_LEXEME
               ? TKS_COSTS(tks_lexeme_costs, costs, record)->new_text
               : 1;
}

TKS_PORTABLE const DEVICE tks_state_costs *tks_states_of(const DEVICE tks_costs *costs,
                                                         uint32_t lexeme) {
    return TKS_RECORD(tks_state_costs, costs->lists,
                      TKS_COSTS(tks_lexeme_costs, costs, lexeme)->states);
}

/* A bound on `needed` more code points, at a token a byte. */
TKS_PORTABLE uint64_t tks_bytewise_cost(const DEVICE tks_state_costs *states,
                                        const DEVICE tks_dfa *dfa, uint64_t needed) {
    uint64_t detour = dfa->flags & TKS_DFA_GAPLESS ? 0 : dfa->state_count;
    return (uint64_t)states->step_bytes * tks_saturate(needed + detour);
}

/* The cost of finishing a live lexeme that is between characters and need not avoid any text,
 * without a closing quote. It never rises with the length. */
TKS_GPU_OUT_OF_LINE uint32_t tks_lexeme_cost(const DEVICE tks_costs *costs, uint32_t record,
                                             uint32_t state, uint32_t length) {
    const DEVICE tks_lexeme_record *lexeme = TKS_RECORD(tks_lexeme_record, costs->program, record);
    const DEVICE tks_state_costs *states = tks_states_of(costs, record);
    const DEVICE tks_state_cost *own = TKS_AFTER(tks_state_cost, states) + state;
    if (length >= lexeme->min_length)
        return own->tokens;
    const DEVICE tks_dfa *dfa = costs->dfas[lexeme->automaton];
    uint64_t needed = lexeme->min_length - length;
    uint32_t shortest = tks_dfa_shortest(dfa, state);
    if (needed <= shortest)
        return own->tokens;
    uint64_t padded = own->padding
                          ? own->tokens_if_padded + (needed - shortest - 1) / own->padding + 1
                          : TKS_INFINITE_COST;
    return tks_saturate(tks_min64(padded, tks_bytewise_cost(states, dfa, needed)));
}

/* The costs of a literal, or of a key's segment, from each byte on. Only the last is 0. */
TKS_PORTABLE const DEVICE uint32_t *tks_suffixes(const DEVICE tks_costs *costs,
                                                 const DEVICE tks_literal *literal) {
    return costs->lists + costs->of[(const DEVICE uint32_t *)literal - costs->program];
}

/* A mark that ends a value or comes between members, with the marks after it. 0 for none. */
TKS_PORTABLE uint64_t tks_closer_cost(const DEVICE tks_costs *costs, uint32_t record) {
    uint64_t total = 0;
    while (record) {
        const DEVICE tks_mark_record *mark = TKS_RECORD(tks_mark_record, costs->program, record);
        total += costs->lists[TKS_COSTS(tks_mark_costs, costs, record)->suffixes];
        record = mark->next_count ? *TKS_AFTER(uint32_t, mark) : 0;
    }
    return total;
}

/* Whether a declared key must come, whatever other keys do. */
TKS_PORTABLE bool tks_is_fixed_member(const DEVICE tks_literal *key) {
    return (key->flags & (TKS_KEY_REQUIRED | TKS_KEY_IN_DIAGRAM)) == TKS_KEY_REQUIRED;
}

/* A declared key's segment, and its value. */
TKS_PORTABLE uint32_t tks_member_cost(const DEVICE tks_costs *costs,
                                      const DEVICE tks_literal *key) {
    return tks_saturate((uint64_t)tks_suffixes(costs, key)[0] +
                        TKS_COSTS(tks_value_costs, costs, key->value)->least);
}

/* The same for an undeclared key of an object. */
TKS_PORTABLE uint32_t tks_undeclared_cost(const DEVICE tks_costs *costs, uint32_t object,
                                          uint32_t key) {
    const DEVICE tks_container_costs *own = TKS_COSTS(tks_container_costs, costs, object);
    uint32_t value = TKS_RECORD(tks_lexeme_record, costs->program, key)->value;
    return tks_saturate(costs->lists[own->comma] + tks_terminal_cost(costs, key) +
                        costs->lists[own->colon] + tks_terminal_cost(costs, value));
}

#endif
