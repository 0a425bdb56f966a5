/* The front end for Lark grammars, with llguidance's extensions, and what its files share. */
#ifndef TKS_COMPILE_LARK_LARK_H
#define TKS_COMPILE_LARK_LARK_H

#include "compile/syntax/scanner.h"

tks_front_end tks_lark_read;

/* A terminal where a rule uses it. What may stand around it is known only at the grammar's end. */
typedef struct tks_lark_use {
    tks_node *rule; /* stands in for it */
    tks_node *terminal;
    size_t offset;
    tks_attributes attributes; /* of its rule, if that is nothing but the terminal */
} tks_lark_use;

/* A rule with parameters. Its body is read again for each list of arguments. */
typedef struct tks_lark_template {
    TKS_VEC(tks_bytes) parameters;
    size_t body; /* its offset */
} tks_lark_template;

typedef struct tks_lark_call {
    tks_bytes name;
    tks_nodes arguments;
    tks_definition *instance;
    const tks_lark_template *callee; /* known once its body is being read */
    unsigned depth;                  /* of calls that led here */
} tks_lark_call;

/* A call of a parametric rule, or an alternative with a condition: see parametric.c. */
typedef struct tks_stand_in {
    size_t offset;
    bool is_outside; /* of any rule with a parameter */
    const tks_definition *callee;
    tks_update update;
    uint32_t test;
    tks_node *alternative; /* NULL for a call */
} tks_stand_in;

static inline const tks_stand_in *tks_stand_in_of(const tks_node *node) {
    return node->kind == TKS_NODE_RULE ? node->stand_in : NULL;
}

typedef struct tks_lark {
    tks_scanner scanner; /* first, so that what it calls can find the rest */
    TKS_VEC(tks_lark_use) uses;
    TKS_VEC(tks_definition) ignored;
    tks_node *before, *after; /* what may be ignored around the start rule */
    tks_map templates;
    TKS_VEC(tks_lark_call) calls;
    tks_lark_call current;   /* whose body is being read, if any */
    TKS_VEC(tks_test) tests; /* of the conditions */
    tks_nodes parametric_calls;
    TKS_VEC(struct tks_loop_entry *) loops;
    tks_map matched;      /* terminals with lookarounds or lazy repeats, by their joined parts */
    unsigned regex_flags; /* which say whose dialect it is */
    bool is_nested;
    bool ignore_once, ignores_first;
    bool needs_context; /* see context.h */
    bool in_terminal, in_parametric_rule;
    tks_bytes set_operator; /* `&` or `~`, if the definition being read has one */
} tks_lark;

/* At the opening slash. */
tks_node *tks_lark_read_regex(tks_lark *lark);

/* The terminal of `common` with this name. */
tks_node *tks_lark_common(tks_scanner *scanner, tks_bytes name, size_t offset);

/* Lark makes one regex of a terminal's parts, so lookarounds and lazy repeats see across them. The
 * result is of the kind TKS_NODE_LOOKAROUND if they see further. */
tks_node *tks_lark_as_matched(tks_lark *lark, tks_node *terminal, size_t offset);

/* Each reads the JSON after its directive, which stands at `start`. */
tks_node *tks_lark_read_schema(tks_scanner *scanner, size_t start);
tks_node *tks_lark_read_substrings(tks_scanner *scanner, size_t start);
void tks_lark_read_options(tks_lark *lark, size_t start);

/* These read what follows the `::` of a call, and the `%if` after an alternative. */
tks_node *tks_lark_read_argument(tks_lark *lark, const tks_definition *callee, size_t offset);
tks_node *tks_lark_read_if(tks_lark *lark, tks_node *alternative, size_t offset);

/* Checks that just the rules with a parameter are given an argument. */
void tks_lark_check_arguments(tks_lark *lark);

/* Once rules are attached, attaches each call of a parametric rule from an ordinary one. */
void tks_lark_attach_calls(tks_lark *lark);

/* Attaches such a call if it enters a loop that is not small. The loops get their nodes last. */
bool tks_lark_attach_loop(tks_lark *lark, tks_node *call);
void tks_lark_finish_loops(tks_lark *lark);

/* Once terminals are attached, attaches the uses, with ignored text beside each. */
void tks_lark_attach_uses(tks_lark *lark);

#endif
