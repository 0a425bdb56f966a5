/* The grammar tree, which the front ends of grammars with rules build, and which is then lowered to
 * the parser's tables. These functions make its nodes, and simplify the trivial ones. */
#ifndef TKS_COMPILE_TREE_TREE_H
#define TKS_COMPILE_TREE_TREE_H

#include "base/json.h"
#include "compile/tree/node.h"
#include "grammar/builder.h"
#include "regex/regex.h"

typedef struct tks_tree tks_tree;

/* Adds a source's nodes to a tree, and returns a root that can finish. */
typedef tks_node *tks_front_end(tks_tree *tree, tks_bytes source);

/* Kept while a part of a source is read, such as a regex. If a fault comes meanwhile, `amend` says
 * in its message which part that was, and gives it the part's place. */
typedef struct tks_fault_context {
    void (*amend)(tks_scope *scope, const struct tks_fault_context *context);
    const void *argument;
    tks_json_source source;
    size_t offset;
} tks_fault_context;

struct tks_tree {
    tks_scope *scope;
    tks_builder *builder;
    const tks_grammar_options *options;
    tks_exprs *exprs;
    tks_nodes nodes;
    tks_node *root, *empty, *nothing;
    tks_node *as_written; /* the root of the latest Lark grammar, before context.h rewrites it */
    tks_map languages;    /* by expression */
    struct tks_spellings *spellings;
    TKS_VEC(tks_fault_context) fault_contexts; /* the innermost last */
    tks_front_end *read_format; /* for GBNF, which holds structural tags as they hold it */
};

tks_tree *tks_tree_new(tks_builder *builder, const tks_grammar_options *options);

/* Ends the innermost fault context. */
static inline void tks_end_part(tks_tree *tree) {
    tree->fault_contexts.count--;
}

/* Fails with the fault in scope->error, which cannot be enforced, or with `lenient` lists it. */
void tks_tree_drop(tks_tree *tree);

/* `text` must outlive the tree. */
tks_node *tks_node_text(tks_tree *tree, tks_bytes text);
tks_node *tks_node_caseless(tks_tree *tree, tks_bytes text);
tks_node *tks_node_chars(tks_tree *tree, const tks_span *ranges, size_t count, bool outside);
tks_node *tks_node_pattern(tks_tree *tree, tks_expr expr);

/* A pattern, or else what tks_node_split makes of an expression that is too large for one. */
tks_node *tks_node_regex(tks_tree *tree, tks_expr expr);

/* A node over the expression's parts, of which it has some: see tks_expr_split. */
tks_node *tks_node_split(tks_tree *tree, tks_expr expr);

/* A terminal that is in the program already, or no text at all if `record` is 0. */
tks_node *tks_node_record(tks_tree *tree, tks_node_kind kind, uint32_t record);

/* A leaf of the kind PARAMETRIC, LOOKAROUND or LAZY. */
tks_node *tks_node_special(tks_tree *tree, tks_node_kind kind, tks_expr expr);

/* A sequence, a choice or an operator. */
tks_node *tks_node_of(tks_tree *tree, tks_node_kind kind, tks_node *const *children, size_t count);
tks_node *tks_node_then(tks_tree *tree, tks_node *first, tks_node *second);
tks_node *tks_node_or(tks_tree *tree, tks_node *first, tks_node *second);
tks_node *tks_node_repeat(tks_tree *tree, tks_node *child, uint32_t min, uint32_t max);

static inline tks_node *tks_node_sequence(tks_tree *tree, tks_nodes parts) {
    return tks_node_of(tree, TKS_NODE_SEQUENCE, parts.items, parts.count);
}

static inline tks_node *tks_node_choice(tks_tree *tree, tks_nodes alternatives) {
    return tks_node_of(tree, TKS_NODE_CHOICE, alternatives.items, alternatives.count);
}

static inline tks_node *tks_node_star(tks_tree *tree, tks_node *child) {
    return tks_node_repeat(tree, child, 0, TKS_UNBOUNDED);
}

/* A sequence, choice, repeat or operator like `model`, with other children. */
static inline tks_node *tks_node_like(tks_tree *tree, const tks_node *model,
                                      tks_node *const *children) {
    return model->kind == TKS_NODE_REPEAT ? tks_node_repeat(tree, *children, model->min, model->max)
                                          : tks_node_of(tree, model->kind, children, model->count);
}

/* The regular node's texts of `min` to `max` code points. */
tks_node *tks_node_of_length(tks_tree *tree, tks_node *node, uint32_t min, uint32_t max);

/* The regular node's texts, in at most `max` tokens. After the last, the text ends where it stands,
 * or with `waits` at the first end of a token where it is whole. */
tks_node *tks_node_within_tokens(tks_tree *tree, tks_node *node, uint32_t max, bool waits);

/* A rule has no texts until it is given its body, once. */
tks_node *tks_node_rule(tks_tree *tree);
void tks_rule_attach(tks_tree *tree, tks_node *rule, tks_node *body);

/* A rule with this body, so that several uses share one copy. */
tks_node *tks_node_shared(tks_tree *tree, tks_node *body);

/* Attaches a body, but the rule never counts as regular, so it is never merged into a terminal. */
void tks_rule_attach_opaque(tks_tree *tree, tks_node *rule, tks_node *body);

/* Whether the node is a literal, or rules and sequences of them. If so, appends its text. */
bool tks_node_literal(tks_tree *tree, const tks_node *node, tks_text *text);

/* The root and all below it, but for what lies below a node at which the descent `stops`. */
tks_node_set tks_nodes_below(tks_tree *tree, tks_node *root, bool (*stops)(const tks_node *));

/* The expression of a sequence, choice, repeat, rule or operator, given those of its children. */
tks_expr tks_expr_of_parts(tks_tree *tree, const tks_node *node, const tks_expr *parts);

/* `node` is regular. */
tks_expr tks_node_expr(tks_tree *tree, tks_node *node);

/* The language of an expression, made once. NULL if it takes more than `max_states`, or a fault if
 * that is TKS_ANY_STATES. */
const tks_language *tks_tree_language(tks_tree *tree, tks_expr expr, uint32_t max_states);

/* Replaces the expression by its automaton's, unless it has bounds on its length. False if that
 * takes more than `max_states`. */
bool tks_simplify(tks_tree *tree, tks_expr *expr, uint32_t max_states);

/* Whether an automaton of at most `max_states` shows that the expression has no text. */
bool tks_has_no_text(tks_tree *tree, tks_expr expr, uint32_t max_states);

/* The texts of `all` that are not among `others`. */
static inline tks_expr tks_except(tks_tree *tree, tks_expr all, tks_expr others) {
    return tks_expr_and(tree->exprs, all, tks_expr_not(tree->exprs, others));
}

/* A text of `start`, and then at least `more` code points. */
static inline tks_expr tks_starting_with(tks_tree *tree, tks_expr start, uint32_t more) {
    return tks_expr_concat(tree->exprs, start,
                           tks_expr_repeat(tree->exprs, TKS_ANY_CHAR, more, TKS_UNBOUNDED));
}

#endif
