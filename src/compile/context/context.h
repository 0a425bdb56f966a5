/* Terminals that constrain the text beside them: lookarounds that see past their terminal, and lazy
 * rules, whose first match ends all competing parses.
 *
 * Such constraints are regular, so the grammar is rewritten without them. A *context* says what the
 * text before a place was, and what the text after it may be. visits.h finds the contexts in which
 * each node can begin and end. variants.c then makes a copy of the node for each that matters, and
 * drops what cannot finish. The parser needs to know nothing of this, and masks stay exact. */
#ifndef TKS_COMPILE_CONTEXT_CONTEXT_H
#define TKS_COMPILE_CONTEXT_CONTEXT_H

#include "compile/tree/tree.h"

/* What the caller asks of the whole text, beside what the tree's own terminals ask. */
typedef struct tks_text_filter {
    tks_expr whole;    /* the text must match this */
    tks_expr allowed;  /* and this, which has every prefix of its texts */
    tks_expr stricter; /* is asked as well where `allowed` would give too many contexts */
    tks_expr tails;    /* suffixes of a closing marker, which one context may rule out together */
    bool unenforced;   /* is set if the text of a schema, a token or the like may break `allowed` */
    tks_bytes source;  /* for faults; needed only if there are lookarounds */
} tks_text_filter;

#define TKS_NO_FILTER                                                                              \
    ((tks_text_filter){.whole = TKS_ANY_TEXT, .allowed = TKS_ANY_TEXT, .stricter = TKS_ANY_TEXT})

/* A root with no node of the kinds TKS_NODE_LOOKAROUND and TKS_NODE_LAZY below it. Its rules all
 * have their bodies. The result may have no text, and is of no use if `unenforced` gets set. */
tks_node *tks_apply_context(tks_tree *tree, tks_node *root, tks_text_filter *filter);

/* Drops the texts that go on with `closer` where the grammar is already complete, since a parser
 * would end them there. A recursive or large grammar may lose others that hold the closer too.
 * NULL if such a text may run through a schema, a token or the like, which cannot be narrowed. */
tks_node *tks_up_to_closer(tks_tree *tree, tks_node *node, tks_bytes closer);

/* All the texts of a schema, a token or the like, and others too. At worst, any text. */
tks_expr tks_leaf_superset(tks_tree *tree, const tks_node *leaf);

#endif
