/* What a terminal becomes where a rule uses it: it gets the `%ignore`d text beside it, and its
 * rule's attributes `lazy`, `stop` and `max_tokens`. */
#include "compile/lark/lark.h"

#include "base/utf8.h"
#include "regex/expr/assertion.h"
#include "regex/parse/fragment.h"

static tks_expr starting_a_line(tks_tree *tree, tks_expr expr) {
    tks_exprs *exprs = tree->exprs;
    tks_expr line_end = tks_expr_parse(exprs, TKS_LITERAL("\\r?\\n"), 0);
    if (tks_fragment_needs_context(exprs, expr))
        return tks_expr_concat(exprs, tks_assert_lookaround(exprs, TKS_EXPR_AHEAD, line_end, false),
                               expr);
    return tks_expr_and(exprs, expr, tks_expr_concat(exprs, line_end, TKS_ANY_TEXT));
}

/* The node of an expression whose lookarounds, if it has any, see past it. */
static tks_node *node_of(tks_tree *tree, tks_expr expr) {
    if (!tks_fragment_needs_context(tree->exprs, expr))
        return tks_node_pattern(tree, expr);
    return tks_node_special(tree, TKS_NODE_LOOKAROUND, expr);
}

/* Whether every match goes on to take the rest of its line. */
static bool is_line_comment(tks_tree *tree, tks_node *node) {
    if (!node->traits.loops)
        return false;
    tks_exprs *exprs = tree->exprs;
    tks_expr expr = tks_node_expr(tree, node);
    tks_expr longer = tks_expr_concat(exprs, expr, tks_expr_parse(exprs, TKS_LITERAL("."), 0));
    return tks_has_no_text(tree, tks_except(tree, longer, expr), TKS_ANY_STATES);
}

typedef struct ignorables {
    tks_words closed, comments; /* expressions */
} ignorables;

static void sort_ignorable(tks_lark *lark, tks_node *node, size_t offset, ignorables *sorted) {
    tks_tree *tree = lark->scanner.tree;
    tks_spend(tree->scope, 4);
    tks_check_stack(tree->scope);
    if (!node->is[TKS_REGULAR])
        TKS_REFUSE(&lark->scanner, offset, "%%ignore is not supported for a recursive terminal");
    tks_node_expr(tree, node); /* refuses a depth that sorting could not take */
    if (node->kind == TKS_NODE_RULE || (node->kind == TKS_NODE_CHOICE && node->traits.loops)) {
        for (uint32_t i = 0; i < node->count; i++)
            sort_ignorable(lark, node->children[i], offset, sorted);
        return;
    }
    node = tks_lark_as_matched(lark, node, offset);
    if (node->kind == TKS_NODE_LOOKAROUND && tree->options->max_ignored != TKS_UNBOUNDED)
        TKS_REFUSE(
            &lark->scanner, offset,
            "max_ignored is not supported where ignored text looks past its own end or start");
    tks_words *list = is_line_comment(tree, node) ? &sorted->comments : &sorted->closed;
    TKS_PUSH(tree->scope, *list, tks_node_expr(tree, node));
}

/* ---- Runs of ignored text ---- */

/* The runs that are no longer than max_ignored. */
static tks_expr within_limit(tks_tree *tree, tks_expr runs) {
    tks_expr lengths = tks_expr_repeat(tree->exprs, TKS_ANY_CHAR, 0, tree->options->max_ignored);
    return tks_expr_and(tree->exprs, runs, lengths);
}

static tks_node *gap_node(tks_tree *tree, tks_expr runs) {
    tks_node *node = node_of(tree, within_limit(tree, runs));
    /* Joined to a terminal, a limit would cost a state for each length. */
    node->traits = tks_traits_of_ignored(node->traits);
    node->traits.alone |= tree->options->max_ignored != TKS_UNBOUNDED;
    return node;
}

/* A line comment is never cut short: after it comes a line's end, ignored or not, or the text's. */
typedef struct gaps {
    tks_node *gap;      /* a run that anything may follow */
    tks_node *comments; /* must be followed by a line's end that is not ignored, or the text's */
    /* A run may be a gap and then comments. To limit the two together, `comments` holds both, and
     * then a run has to go with the terminal after it. */
    bool come_first;
} gaps;

static gaps gaps_of(tks_lark *lark) {
    tks_tree *tree = lark->scanner.tree;
    tks_exprs *exprs = tree->exprs;
    gaps made = {tree->empty, tree->nothing, false};
    if (!lark->ignored.count)
        return made;
    ignorables sorted = {0};
    for (uint32_t i = 0; i < lark->ignored.count; i++)
        sort_ignorable(lark, lark->ignored.items[i].body, lark->ignored.items[i].offset, &sorted);
    tks_expr one = tks_expr_or(exprs, sorted.closed.items, sorted.closed.count);
    tks_expr comment = tks_expr_or(exprs, sorted.comments.items, sorted.comments.count);
    tks_expr comments = comment;
    if (sorted.comments.count) {
        tks_expr more = tks_expr_repeat(exprs, starting_a_line(tree, comment), 0, TKS_UNBOUNDED);
        comments = tks_expr_concat(exprs, comment, more);
        tks_expr ended = tks_expr_concat(exprs, comments, starting_a_line(tree, one));
        one = tks_expr_or(exprs, (tks_expr[]){one, ended}, 2);
    }
    tks_expr runs = tks_expr_repeat(exprs, one, 0, lark->ignore_once ? 1 : TKS_UNBOUNDED);
    made.gap = gap_node(tree, runs);
    if (!sorted.comments.count)
        return made;
    made.come_first = tree->options->max_ignored != TKS_UNBOUNDED;
    if (made.come_first && !lark->ignores_first)
        TKS_REFUSE(&lark->scanner, lark->ignored.items[0].offset,
                   "max_ignored with ignored comments needs the option allow_initial_skip here");
    if (made.come_first)
        comments = within_limit(tree, tks_expr_concat(exprs, runs, comments));
    made.comments = tks_node_pattern(tree, comments);
    made.comments->traits.alone = true;
    return made;
}

/* The node that stands for a lazy rule. `texts` are those of `terminal`. */
static tks_node *lazy_node(tks_lark *lark, const tks_lark_use *use, tks_node *texts,
                           tks_node *terminal) {
    tks_tree *tree = lark->scanner.tree;
    tks_expr expr = texts->expr;
    tks_simplify(tree, &expr, TKS_ANY_STATES);
    tks_node *node = tks_node_special(tree, TKS_NODE_LAZY, expr);
    tks_text stop = {0};
    if (use->attributes.stop && tks_node_literal(tree, use->attributes.stop, &stop))
        node->stop_text = tks_text_bytes(stop);
    node->terminal = terminal;
    texts->traits.alone = lark->needs_context = true;
    return node;
}

/* The texts under the rule's `max_tokens`, if it has one, as one terminal. */
static tks_node *within_tokens(tks_tree *tree, const tks_lark_use *use, tks_node *texts) {
    tks_node *node = texts;
    if (texts->is[TKS_REGULAR] && use->attributes.max_tokens != TKS_UNBOUNDED)
        node = tks_node_within_tokens(tree, texts, use->attributes.max_tokens, false);
    tks_node *inner = node != texts && node->count ? node->children[0] : node;
    while (inner->kind == TKS_NODE_RULE && inner->is[TKS_REGULAR])
        inner = inner->children[0];
    inner->is_terminal = true;
    if (inner->kind == TKS_NODE_RECORD)
        inner->offset = (uint32_t)use->offset;
    return node;
}

/* The pattern's texts, which all end in `stop`, without it. */
static tks_node *without_stop(tks_tree *tree, const tks_node *texts, tks_bytes stop) {
    tks_exprs *exprs = tree->exprs;
    tks_language language = *tks_tree_language(tree, texts->expr, TKS_ANY_STATES);
    uint32_t length = (uint32_t)tks_utf8_count(stop);
    uint32_t min = language.min_length > length ? language.min_length - length : 0;
    uint32_t max = language.max_length - (language.max_length == TKS_UNBOUNDED ? 0 : length);
    tks_expr starts = tks_expr_of_dfa(exprs, tks_dfa_before(tree->scope, language.dfa, stop));
    return tks_node_pattern(
        tree, tks_expr_and(exprs, starts, tks_expr_repeat(exprs, TKS_ANY_CHAR, min, max)));
}

/* A terminal's texts, as its rule's attributes have them. */
static tks_node *with_attributes(tks_lark *lark, const tks_lark_use *use, tks_node *texts) {
    tks_tree *tree = lark->scanner.tree;
    tks_node *node = within_tokens(tree, use, texts);
    if (!use->attributes.lazy || !texts->is[TKS_REGULAR] || !node->is[TKS_FINISHES] ||
        node->is[TKS_NULLABLE])
        return node;
    tks_node *lazy = lazy_node(lark, use, texts, node);
    if (!lazy->stop_text.length || use->attributes.max_tokens == TKS_UNBOUNDED)
        return lazy;
    /* The limit may leave the stop unwritten, so before a literal that repeats it, a variant of the
     * rule never writes it. */
    tks_node *owing = lazy_node(
        lark, use, texts, within_tokens(tree, use, without_stop(tree, texts, lazy->stop_text)));
    lazy->stop_state = TKS_STOP_UNKNOWN;
    owing->stop_state = TKS_STOP_OWED;
    return tks_node_or(tree, lazy, owing);
}

/* The terminal of a use, with the ignored text that goes with it. */
static tks_node *with_gap(tks_lark *lark, const gaps *around, tks_lark_use use) {
    tks_tree *tree = lark->scanner.tree;
    tks_node *texts = tks_lark_as_matched(lark, use.terminal, use.offset);
    bool optional = texts->is[TKS_NULLABLE] && lark->ignored.count &&
                    tree->options->max_ignored != TKS_UNBOUNDED;
    if (optional && !texts->is[TKS_REGULAR])
        TKS_REFUSE(&lark->scanner, use.offset,
                   "max_ignored is not supported with a terminal that may be empty, and is "
                   "recursive, a grammar, or looks past its own end or start");
    /* An empty terminal would join two runs into one that passes the limit. */
    if (optional)
        texts = tks_node_of_length(tree, texts, 1, TKS_UNBOUNDED);
    tks_node *terminal = with_attributes(lark, &use, texts);
    TKS_PUSH(tree->scope, lark->scanner.mentions, (tks_mention){use.rule, texts, use.offset});
    if (tree->builder->origins && texts != use.terminal) { /* an explanation needs its name */
        terminal = tks_node_shared(tree, terminal);
        terminal->name = use.terminal->name;
    }
    tks_node *node = around->come_first ? tks_node_then(tree, around->gap, terminal) : terminal;
    if (around->comments != tree->nothing &&
        (texts->traits.starts_line || texts->kind == TKS_NODE_LOOKAROUND)) {
        tks_node *next = node_of(tree, starting_a_line(tree, tks_node_expr(tree, texts)));
        next->offset = (uint32_t)use.offset;
        node = tks_node_or(
            tree, node, tks_node_then(tree, around->comments, with_attributes(lark, &use, next)));
    }
    if (!around->come_first)
        node = tks_node_then(tree, node, around->gap);
    return optional ? tks_node_repeat(tree, node, 0, 1) : node;
}

void tks_lark_attach_uses(tks_lark *lark) {
    tks_tree *tree = lark->scanner.tree;
    gaps around = gaps_of(lark);
    for (uint32_t i = 0; i < lark->uses.count; i++)
        tks_rule_attach(tree, lark->uses.items[i].rule,
                        with_gap(lark, &around, lark->uses.items[i]));
    lark->before = lark->ignores_first && !around.come_first ? around.gap : tree->empty;
    lark->after = around.come_first ? tks_node_or(tree, around.gap, around.comments)
                                    : tks_node_repeat(tree, around.comments, 0, 1);
}
