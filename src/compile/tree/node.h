/* A node of the grammar tree. Nodes share children, and have cycles only through rules. What is
 * known of a node is kept up to date as rules get their bodies. */
#ifndef TKS_COMPILE_TREE_NODE_H
#define TKS_COMPILE_TREE_NODE_H

#include "base/text.h"
#include "grammar/parameter.h"
#include "regex/expr/store.h"

typedef enum tks_node_kind {
    /* Leaves */
    TKS_NODE_TEXT,
    TKS_NODE_PATTERN,
    TKS_NODE_RECORD, /* a schema, or a text with a limit in tokens */
    TKS_NODE_TOKENS,
    TKS_NODE_PARAMETRIC, /* rules whose parameter the parser keeps */
    /* Leaves that constrain the text beside them, and last only until context.h has run */
    TKS_NODE_LOOKAROUND, /* a terminal whose lookarounds see past it; `expr` is not sealed */
    TKS_NODE_LAZY,       /* a lazy rule of Lark: where `expr` matches, all other parses end */
    /* Parents */
    TKS_NODE_SEQUENCE,
    TKS_NODE_CHOICE,
    TKS_NODE_REPEAT,
    TKS_NODE_RULE,
    /* Operators, which turn into patterns as soon as their children are known to be regular */
    TKS_NODE_INTERSECTION,
    TKS_NODE_COMPLEMENT,
    TKS_NODE_SHORTEST,
    TKS_NODE_TOKEN_LIMIT /* turns into a choice of a record and the empty text */
} tks_node_kind;

/* Whether a node has any text, has the empty one, and has no recursion or record below it. Each
 * starts false, and turns true for good once enough children have it. */
typedef enum tks_fact { TKS_FINISHES, TKS_NULLABLE, TKS_REGULAR, TKS_FACT_COUNT } tks_fact;

/* Estimates for a regular node, which decide how it is cut into terminals. */
typedef struct tks_node_traits {
    uint32_t size;    /* about the states of its automaton */
    uint32_t loops;   /* places that take almost any word: each costs a walk of the vocabulary */
    uint32_t depth;   /* of the tree below it */
    bool starts_word; /* almost any letter may come first */
    bool starts_line; /* a line break may come first */
    bool blank;       /* only whitespace, or ignored text */
    bool ends_blank;
    bool alone;         /* has a part that is best as a terminal of its own */
    bool needs_context; /* has a Lark regex with a lookaround or a lazy repeat */
    bool has_tokens;    /* a token may stand for part of its text, so it is no one terminal */
    bool starts_name, ends_name; /* of a leaf: any letter may come there, but no space */
} tks_node_traits;

/* What a lazy rule has done about its stop text when it ends. */
typedef enum tks_stop_state {
    TKS_STOP_WRITTEN,
    TKS_STOP_UNKNOWN, /* a limit in tokens may have cut the rule short */
    TKS_STOP_OWED     /* it is left to the literal after the rule */
} tks_stop_state;

typedef struct tks_node {
    tks_node_kind kind;
    uint32_t number; /* in order of creation */
    uint32_t index;  /* in the latest set that it joined */
    struct tks_node **children;
    uint32_t count;
    uint32_t min, max; /* of a repeat; `max` also of a limit in tokens */
    uint32_t record;   /* of a record or tokens, in the program */
    uint32_t offset;   /* in a Lark source, of a leaf that context.h may have to refuse */
    union {
        tks_bytes text;      /* of a literal, also one that ignores case, or a token's spelling */
        tks_bytes stop_text; /* of a lazy rule */
    };
    tks_bytes name; /* of a rule, in its source */
    union {
        struct tks_node *terminal;        /* of a lazy rule, or a record with a limit in tokens */
        const struct tks_node_loop *loop; /* of parametric rules */
        const struct tks_stand_in *stand_in; /* of a rule in Lark that depends on a parameter */
    };
    tks_expr expr;
    tks_expr part;      /* of a Lark regex, before it is joined with the rest of its terminal */
    uint8_t stop_state; /* of a lazy rule that has a stop text: a tks_stop_state */
    bool waits;         /* of a limit in tokens: see tks_node_within_tokens */
    bool has_expr;
    bool is_json;     /* of a record of Lark's %json */
    bool is_opaque;   /* see tks_rule_attach_opaque */
    bool is_terminal; /* one terminal to its author, whatever its parts */
    bool is[TKS_FACT_COUNT];
    uint32_t awaited[TKS_FACT_COUNT]; /* children that must still get each fact */
    struct tks_parent *parents;       /* a list, kept only until the node is regular */
    tks_node_traits traits;
} tks_node;

typedef TKS_VEC(tks_node *) tks_nodes;

/* A list without repeats, whose nodes know their places in it. So only one is in use at a time. */
typedef tks_nodes tks_node_set;

static inline bool tks_node_set_has(const tks_node_set *set, const tks_node *node) {
    return node->index < set->count && set->items[node->index] == node;
}

/* Returns the node's index. */
static inline uint32_t tks_node_set_add(tks_scope *scope, tks_node_set *set, tks_node *node) {
    if (!tks_node_set_has(set, node)) {
        node->index = set->count;
        TKS_PUSH(scope, *set, node);
    }
    return node->index;
}

struct tks_parent {
    struct tks_parent *next;
    tks_node *node;
};

/* A step that takes a loop's first text, and the place and the value after it. */
typedef struct tks_first_step {
    tks_node *item;
    uint32_t place;
    uint64_t value;
} tks_first_step;

/* A loop of parametric rules (grammar/parameter.h), with only the steps that can finish. */
typedef struct tks_node_loop {
    tks_loop tables;
    uint32_t test_count, place_count;
    tks_nodes items; /* by step */
    TKS_VEC(tks_first_step) firsts;
} tks_node_loop;

/* How far down a pass over the tree recurses. What lies deeper is put off, or called as a rule. */
enum { TKS_MAX_NODE_DEPTH = 48 };

static inline bool tks_node_is_leaf(const tks_node *node) {
    return node->kind <= TKS_NODE_LAZY;
}

/* Whether its expression is all that there is to it. */
static inline bool tks_node_is_plain(const tks_node *node) {
    return node->is[TKS_REGULAR] && !node->traits.has_tokens;
}

/* Whether it is regular, and small and shallow enough to make one automaton of. */
static inline bool tks_node_fits(const tks_node *node, uint32_t max_size) {
    return node->is[TKS_REGULAR] && node->traits.size <= max_size &&
           node->traits.depth <= TKS_MAX_NODE_DEPTH;
}

tks_node_traits tks_traits_of_text(tks_bytes text);
tks_node_traits tks_traits_of_chars(const tks_span *ranges, size_t count, bool outside);
tks_node_traits tks_traits_of_language(const tks_language *language);

/* Ignored text counts as blank, whatever it has. */
static inline tks_node_traits tks_traits_of_ignored(tks_node_traits own) {
    return (tks_node_traits){
        .size = own.size, .blank = true, .ends_blank = true, .alone = own.loops};
}

/* For a sequence, choice, repeat or rule whose children are all regular. */
tks_node_traits tks_traits_of_parent(const tks_node *node);

#endif
