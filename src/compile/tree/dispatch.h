/* Free text, or free tokens, that a trigger interrupts. */
#ifndef TKS_COMPILE_TREE_DISPATCH_H
#define TKS_COMPILE_TREE_DISPATCH_H

#include "compile/tree/tree.h"

/* A pattern that stays a terminal of its own. Joined to its neighbours it would be a new automaton,
 * with new masks to cache, in each place. */
tks_node *tks_lone_pattern(tks_tree *tree, tks_expr expr);

/* Any text in which none of `stops`, which are not empty, occurs. */
tks_node *tks_free_text(tks_tree *tree, const tks_bytes_vec *stops);

/* Such a text and then a control token, any number of times, if the options allow those. */
tks_node *tks_texts_with_controls(tks_tree *tree, tks_node *free_text, const tks_bytes_vec *stops);

/* Free text up to the first trigger, where that trigger's branch takes over; then, if it `loops`,
 * the same again. It may end in free text. Each branch starts with its own trigger. */
typedef struct tks_trigger_set {
    bool by_token, loops;
    tks_bytes_vec stops;   /* if not by token: a trigger for each branch, then the excluded texts */
    tks_words stop_tokens; /* if it is: the triggers and the excluded tokens */
    tks_nodes branches;
} tks_trigger_set;

tks_node *tks_node_dispatch(tks_tree *tree, const tks_trigger_set *dispatch);

#endif
