/* The inside of the expression store. A node is made after its children, and never changes but
 * for its scratch fields; only a state is defined later. Making a node moves the others, so hold
 * numbers or copies, not pointers. */
#ifndef TKS_REGEX_EXPR_STORE_H
#define TKS_REGEX_EXPR_STORE_H

#include "base/map.h"
#include "regex/regex.h"

typedef enum tks_expr_kind {
    TKS_EXPR_LEAF,   /* TKS_NOTHING or TKS_EMPTY_TEXT */
    TKS_EXPR_CHARS,  /* a list of first and last code points: sorted, disjoint, with no surrogate */
    TKS_EXPR_OR,     /* a sorted list */
    TKS_EXPR_AND,    /* a sorted list */
    TKS_EXPR_CONCAT, /* `left`, then `right` */
    TKS_EXPR_REPEAT, /* `body`, from `min` to `max` times */
    TKS_EXPR_NOT,    /* all but `body` */
    TKS_EXPR_STATE,  /* `body`, which may end in states again, and so makes loops */
    TKS_EXPR_AHEAD,  /* asserts that `body` matches all the text that follows */
    TKS_EXPR_BEHIND, /* asserts that `body` matches all the text that came before */
    TKS_EXPR_ISOLATED, /* `body`, whose assertions see only its own text; it has a `history` */
    /* These arise only while an automaton is built. */
    TKS_EXPR_GUARDED, /* `term`, while an unfinished lookahead needs the text to match `guard` */
    TKS_EXPR_HISTORY, /* a list cell: the text so far has left `derived` of `lookbehind` */
    TKS_EXPR_PAIR     /* `left` and `right` under one number, for use as a key */
} tks_expr_kind;

/* The first four expressions of every store. TKS_NOTHING matches no text. */
enum { TKS_NOTHING, TKS_EMPTY_TEXT, TKS_ANY_CHAR, TKS_ANY_TEXT };

enum {
    TKS_EXPR_LOOKS_AHEAD = 1,
    TKS_EXPR_LOOKS_BEHIND = 2,
    TKS_EXPR_LOOKS = TKS_EXPR_LOOKS_AHEAD | TKS_EXPR_LOOKS_BEHIND,
    TKS_EXPR_HAS_ISOLATED = 4,
    TKS_EXPR_HAS_COUNT = 8, /* holds a repeat that counts to TKS_LONG_COUNT or more */
    TKS_EXPR_NULLABLE = 16  /* matches when the whole text is empty */
};

/* From here up, a count is worth keeping out of the automaton. */
enum { TKS_LONG_COUNT = 8 };

typedef struct tks_expr_node {
    uint8_t kind, flags;
    /* Three operands. Code for one kind uses its names, and code for any kind uses a, b and c. A
     * list is `item_count` words of the pool, from `first_item` on. */
    union {
        uint32_t a, first_item;
        tks_expr body, left, guard, lookbehind;
    };
    union {
        uint32_t b, item_count, min;
        tks_expr right, history, term, derived;
    };
    union {
        uint32_t c, max;
        uint32_t state_count; /* for a state: of the DFA that it came from, or 0 */
        tks_expr next_cell;
        tks_expr same_past_ascii; /* for a set of characters: see alphabet.c */
    };
    uint32_t hash;
    uint32_t shape; /* a hash that ignores the counts of its repeated factors; 0 if it has none */
    uint32_t shortest, longest; /* no match is shorter, or longer */
    /* Scratch for walks and for derive.c. */
    uint32_t visit, state, memo;
    union {
        tks_expr unfolded;   /* what a branch becomes before it reads, once that is known */
        uint32_t class_list; /* for a set of characters: see tks_expr_classes */
    };
} tks_expr_node;

struct tks_exprs {
    tks_scope *scope;
    TKS_VEC(tks_expr_node) nodes;
    tks_words pool;
    tks_words stack;    /* shared scratch: a user pops what it pushed */
    tks_charset ranges; /* scratch of tks_expr_chars */
    uint32_t *slots;    /* a hash table of node numbers */
    uint32_t slot_mask;
    uint32_t visit;                   /* the latest walk's stamp */
    tks_expr ascii[128];              /* single characters, once made */
    tks_expr shorthands[3][6];        /* \d, \s, \w and their capitals in each dialect, once made */
    tks_map automata;                 /* the expression of each, by its bytes */
    tks_map wide_parts, wide_classes; /* see alphabet.c */
    tks_map canonical;                /* see context_dfa.c */
};

static inline tks_expr_node *tks_expr_at(const tks_exprs *exprs, tks_expr expr) {
    return &exprs->nodes.items[expr];
}

static inline tks_expr tks_list_item(const tks_exprs *exprs, tks_expr list, uint32_t index) {
    return exprs->pool.items[tks_expr_at(exprs, list)->first_item + index];
}

/* The ranges of a set of characters, to be read before another node is made. */
static inline tks_charset tks_expr_ranges(const tks_exprs *exprs, tks_expr set) {
    const tks_expr_node *node = tks_expr_at(exprs, set);
    return (tks_charset){(tks_span *)(exprs->pool.items + node->first_item), node->item_count / 2,
                         0};
}

static inline void tks_exprs_push(tks_exprs *exprs, tks_expr expr) {
    TKS_PUSH(exprs->scope, exprs->stack, expr);
}

static inline tks_expr tks_exprs_pop(tks_exprs *exprs) {
    return exprs->stack.items[--exprs->stack.count];
}

/* The node with just these fields, of a kind that is no list. */
tks_expr tks_expr_make(tks_exprs *exprs, tks_expr_kind kind, uint32_t a, uint32_t b, uint32_t c);

tks_expr tks_expr_char(tks_exprs *exprs, uint32_t code_point, unsigned flags);

/* These three pop the stack down to `base`. The first only sorts and flattens an OR or an AND. */
tks_expr tks_expr_pop_list(tks_exprs *exprs, tks_expr_kind kind, uint32_t base);
tks_expr tks_expr_pop_choices(tks_exprs *exprs, uint32_t base);
tks_expr tks_expr_pop_sequence(tks_exprs *exprs, uint32_t base, tks_expr tail);

/* Pushes the factors of a concatenation, however it nests, from left to right. */
void tks_expr_push_factors(tks_exprs *exprs, tks_expr expr);

/* A list in the arena: the factors of a CONCAT, the items of an OR or an AND, or else the body. */
tks_words tks_expr_parts(tks_exprs *exprs, tks_expr expr);

/* A concatenation that nests to the right only, if `tail` does. */
tks_expr tks_expr_chain(tks_exprs *exprs, tks_expr expr, tks_expr tail);

/* Appends each distinct node of `kind` below `root`, and looks inside isolated expressions only if
 * asked to. */
void tks_expr_collect(tks_exprs *exprs, tks_expr root, tks_expr_kind kind, bool enters_isolated,
                      tks_words *found);

#endif
