#include "compile/tree/dispatch.h"

#include "compile/tree/tokens.h"

tks_node *tks_lone_pattern(tks_tree *tree, tks_expr expr) {
    tks_node *node = tks_node_pattern(tree, expr);
    node->traits.alone = true;
    return node;
}

static tks_expr ending_in(tks_tree *tree, const tks_bytes_vec *texts) {
    tks_expr *choices = tks_reserve(tree->scope, texts->count, sizeof *choices);
    for (uint32_t i = 0; i < texts->count; i++)
        choices[i] = tks_expr_text(tree->exprs, texts->items[i], 0);
    return tks_expr_concat(tree->exprs, TKS_ANY_TEXT,
                           tks_expr_or(tree->exprs, choices, texts->count));
}

/* Any text that does not start with one of these. */
static tks_node *text_without(tks_tree *tree, tks_expr starts) {
    return tks_lone_pattern(tree, tks_expr_not(tree->exprs, tks_starting_with(tree, starts, 0)));
}

tks_node *tks_free_text(tks_tree *tree, const tks_bytes_vec *stops) {
    return text_without(tree, ending_in(tree, stops));
}

tks_node *tks_texts_with_controls(tks_tree *tree, tks_node *free_text, const tks_bytes_vec *stops) {
    tks_node *control = tks_node_free_controls(tree, stops->items, stops->count);
    return tks_node_star(tree, tks_node_then(tree, free_text, control));
}

/* As in XGrammar, a trigger does not fire in the middle of a longer one. Lists the proper prefixes
 * of other triggers that end in this one, each without its last `less` bytes. */
static tks_bytes_vec hiding_prefixes(tks_tree *tree, const tks_trigger_set *all, uint32_t stop,
                                     size_t less) {
    tks_bytes own = all->stops.items[stop];
    tks_bytes_vec found = {0};
    for (uint32_t i = 0; stop < all->branches.count && i < all->branches.count; i++) {
        tks_bytes other = all->stops.items[i];
        tks_spend(tree->scope, 1);
        for (size_t end = own.length + 1; end < other.length; end++) {
            tks_spend(tree->scope, 1);
            if (memcmp(other.data + end - own.length, own.data, own.length) == 0)
                TKS_PUSH(tree->scope, found, (tks_bytes){other.data, end - less});
        }
    }
    return found;
}

/* Texts that end in one of some stops, or in the start of one. */
typedef struct endings {
    tks_bytes_vec plain;
    tks_words others; /* expressions */
} endings;

static void add_ending(tks_tree *tree, endings *found, const tks_trigger_set *all, uint32_t stop,
                       size_t less) {
    tks_bytes start = {all->stops.items[stop].data, all->stops.items[stop].length - less};
    tks_bytes_vec longer = hiding_prefixes(tree, all, stop, less);
    if (longer.count)
        TKS_PUSH(tree->scope, found->others,
                 tks_except(tree, ending_in(tree, &(tks_bytes_vec){&start, 1, 1}),
                            ending_in(tree, &longer)));
    else
        TKS_PUSH(tree->scope, found->plain, start);
}

static tks_expr expr_of(tks_tree *tree, endings found) {
    TKS_PUSH(tree->scope, found.others, ending_in(tree, &found.plain));
    return tks_expr_or(tree->exprs, found.others.items, found.others.count);
}

/* The free text that may come before a trigger: none whose end, with the trigger's start, would
 * spell a stop or hide the trigger. */
static tks_node *text_before(tks_tree *tree, tks_node *free_text, const tks_trigger_set *all,
                             uint32_t index) {
    tks_bytes trigger = all->stops.items[index];
    endings clashes = {.plain = hiding_prefixes(tree, all, index, trigger.length)};
    for (uint32_t i = 0; i < all->stops.count; i++) {
        tks_bytes stop = all->stops.items[i];
        tks_spend(tree->scope, 1 + stop.length / 4);
        for (size_t cut = 1; cut < stop.length; cut++) {
            size_t rest = stop.length - cut;
            if (stop.data[cut] != trigger.data[0] || rest > trigger.length)
                continue;
            tks_spend(tree->scope, 1 + rest / 16);
            if (!memcmp(stop.data + cut, trigger.data, rest))
                add_ending(tree, &clashes, all, i, rest);
        }
    }
    if (!clashes.plain.count && !clashes.others.count)
        return free_text;
    return tks_lone_pattern(tree, tks_except(tree, free_text->expr, expr_of(tree, clashes)));
}

static tks_node *repeat_rounds(tks_tree *tree, tks_node *round, tks_node *last, bool loop) {
    return loop ? tks_node_then(tree, tks_node_star(tree, round), last)
                : tks_node_or(tree, round, last);
}

static tks_node *text_dispatch(tks_tree *tree, const tks_trigger_set *dispatch) {
    tks_node *const *branches = dispatch->branches.items;
    endings firing = {0};
    for (uint32_t i = 0; i < dispatch->stops.count; i++)
        add_ending(tree, &firing, dispatch, i, 0);
    tks_node *free_text = text_without(tree, expr_of(tree, firing));
    tks_nodes usual = {0};
    tks_nodes rounds = {0};
    for (uint32_t i = 0; i < dispatch->branches.count; i++) {
        tks_node *before = text_before(tree, free_text, dispatch, i);
        if (before == free_text)
            TKS_PUSH(tree->scope, usual, branches[i]);
        else
            TKS_PUSH(tree->scope, rounds, tks_node_then(tree, before, branches[i]));
    }
    TKS_PUSH(tree->scope, rounds, tks_node_then(tree, free_text, tks_node_choice(tree, usual)));
    tks_node *round = tks_node_choice(tree, rounds);
    tks_node *lead = tks_texts_with_controls(tree, free_text, &dispatch->stops);
    return repeat_rounds(tree, tks_node_then(tree, lead, round),
                         tks_node_then(tree, lead, free_text), dispatch->loops);
}

tks_node *tks_node_dispatch(tks_tree *tree, const tks_trigger_set *dispatch) {
    if (!dispatch->by_token)
        return text_dispatch(tree, dispatch);
    tks_node *free_tokens =
        tks_node_star(tree, tks_node_tokens(tree, &dispatch->stop_tokens, true));
    tks_node *round = tks_node_then(tree, free_tokens, tks_node_choice(tree, dispatch->branches));
    return repeat_rounds(tree, round, free_tokens, dispatch->loops);
}
