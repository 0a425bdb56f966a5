/* The exits of a terminal, and the rules for lazy terminals, which are llguidance's:
 *
 * - Where a lazy rule could begin, no other parse goes on past its first match from there.
 * - Of two lazy rules, the one that matches first wins.
 *
 * Our terminals are not greedy, so a third is needed. Where free text comes before a lazy rule that
 * could also have matched it, the rule's first match counts from the start of the free text. */
#include "compile/context/visits.h"

#include "base/bits.h"
#include "base/utf8.h"
#include "compile/tree/tokens.h"

enum {
    MAX_SIZE = 16384,
    MAX_STATES = 4096,
    MAX_EXITS = 64 /* past these, what lazy rules ask is not passed on */
};

/* ---- Boundaries and contexts ---- */

void tks_add_exits(tks_scope *scope, tks_words *into, const tks_words *more) {
    tks_spend(scope, 1 + (into->count + more->count) / 2);
    for (uint32_t i = 0, at = 0; i < more->count; i++) {
        while (at < into->count && into->items[at] < more->items[i])
            at++;
        if (at < into->count && into->items[at] == more->items[i])
            continue;
        TKS_ROOM(scope, *into, 1U);
        memmove(into->items + at + 1, into->items + at, (into->count++ - at) * sizeof(uint32_t));
        into->items[at] = more->items[i];
    }
}

uint32_t tks_boundary_number(tks_visitor *visitor, tks_boundary boundary) {
    uint32_t number = tks_map_number(visitor->scope, &visitor->boundary_numbers, &boundary,
                                     sizeof boundary, visitor->boundaries.count);
    if (number == visitor->boundaries.count)
        TKS_PUSH(visitor->scope, visitor->boundaries, boundary);
    return number;
}

static tks_boundary entry_of(const tks_visitor *visitor, const tks_visit *visit) {
    return visitor->boundaries.items[visit->entry];
}

static const tks_context_dfa *dfa_in_context(tks_visitor *visitor, tks_expr expr,
                                             tks_regex_context from) {
    tks_expr key[] = {expr, from.ahead, from.allowed, from.behind, from.watched};
    tks_map_entry *known = tks_map_add(visitor->scope, &visitor->dfas, key, sizeof key);
    if (!known->pointer) {
        tks_context_dfa made = tks_context_dfa_of(visitor->tree->exprs, expr, from);
        known->pointer = tks_clone(visitor->scope, &made, 1, sizeof made);
    }
    return known->pointer;
}

/* The texts from a boundary that would end a lazy rule: one that begins there, or one that the free
 * text before it has begun. */
static tks_expr lazy_matches_at(tks_tree *tree, tks_boundary boundary) {
    tks_exprs *exprs = tree->exprs;
    tks_expr begun = boundary.context.watched;
    if (begun != TKS_NOTHING && tks_expr_matches_empty(exprs, begun))
        begun = tks_expr_and(exprs, begun, tks_starting_with(tree, TKS_EMPTY_TEXT, 1));
    return boundary.expected == TKS_NOTHING ? TKS_NOTHING
                                            : tks_expr_either(exprs, boundary.expected, begun);
}

/* The texts of `allowed` that start with no text of `starts`, in canonical form. */
static tks_expr allowed_without(tks_tree *tree, tks_expr allowed, tks_expr starts) {
    allowed = tks_except(tree, allowed, tks_starting_with(tree, starts, 0));
    return tks_expr_canonical(tree->exprs, allowed, TKS_NOTHING);
}

/* The context in which a terminal that is not lazy reads its text. */
static tks_regex_context context_for_text(tks_visitor *visitor, tks_boundary entry) {
    tks_tree *tree = visitor->tree;
    tks_regex_context context = entry.context;
    context.allowed = allowed_without(tree, context.allowed, lazy_matches_at(tree, entry));
    context.watched = TKS_NOTHING;
    if (visitor->lookbehind_reach && context.behind == TKS_NOTHING)
        context.behind = visitor->lookbehinds;
    return context;
}

/* The boundary after a terminal's text, of which there are at least `length` code points. */
static uint32_t exit_with(tks_visitor *visitor, const tks_visit *visit, tks_regex_context context,
                          uint32_t length) {
    const tks_node *node = visit->node;
    bool unknown = entry_of(visitor, visit).context.behind == TKS_NOTHING &&
                   length < visitor->lookbehind_reach;
    if (!visitor->lookbehind_reach || unknown)
        context.behind = TKS_NOTHING;
    bool stopped = node->kind == TKS_NODE_LAZY && node->stop_text.length;
    return tks_boundary_number(visitor,
                               (tks_boundary){context, visit->follow, stopped ? node->number : 0});
}

/* ---- Literals ---- */

/* `ahead` is TKS_NOTHING if the context rules the code point out. */
static tks_regex_context after_char(tks_visitor *visitor, tks_regex_context context,
                                    uint32_t code_point) {
    const tks_context_dfa *dfa =
        dfa_in_context(visitor, tks_expr_char(visitor->tree->exprs, code_point, 0), context);
    return tks_table_state_count(&dfa->table) > 2 ? dfa->endings[2] : (tks_regex_context){0};
}

static bool asks_nothing(tks_regex_context context) {
    return context.ahead == TKS_ANY_TEXT && context.allowed == TKS_ANY_TEXT &&
           context.behind == TKS_NOTHING;
}

static void visit_text(tks_visitor *visitor, tks_visit *visit, tks_bytes text) {
    tks_regex_context context = context_for_text(visitor, entry_of(visitor, visit));
    for (size_t at = 0; at < text.length && context.ahead != TKS_NOTHING && !asks_nothing(context);)
        context = after_char(visitor, context, tks_utf8_next(text, &at));
    visit->narrows |= context.ahead == TKS_NOTHING;
    if (context.ahead != TKS_NOTHING)
        TKS_PUSH(visitor->scope, visit->exits,
                 exit_with(visitor, visit, context, (uint32_t)tks_utf8_count(text)));
}

uint32_t tks_equal_entry(tks_visitor *visitor, const tks_node *node, uint32_t entry) {
    tks_boundary boundary = visitor->boundaries.items[entry];
    const tks_node *first = node;
    for (unsigned depth = 0; depth < TKS_MAX_NODE_DEPTH && first->count &&
                             (first->kind == TKS_NODE_RULE || first->kind == TKS_NODE_SEQUENCE);
         depth++)
        first = first->children[0];
    if (first->kind != TKS_NODE_TEXT || boundary.stopped || visitor->lookbehind_reach)
        return entry;
    uint32_t code_point = tks_utf8_next(first->text, &(size_t){0});
    tks_regex_context next = after_char(visitor, context_for_text(visitor, boundary), code_point);
    uint32_t key[] = {code_point, next.ahead, next.allowed};
    return tks_map_number(visitor->scope, &visitor->equal_entries, key, sizeof key, entry);
}

/* A literal that repeats the stop text just before it does not ask for it a second time. */
static bool visit_repeated_stop(tks_visitor *visitor, tks_visit *visit) {
    tks_tree *tree = visitor->tree;
    uint32_t stopped = entry_of(visitor, visit).stopped;
    tks_text own = {0};
    if (!stopped || !tks_node_literal(tree, visit->node, &own))
        return false;
    const tks_node *lazy = tree->nodes.items[stopped];
    if (!tks_bytes_start_with(tks_text_bytes(own), lazy->stop_text))
        return false;
    size_t written = lazy->stop_state == TKS_STOP_WRITTEN ? lazy->stop_text.length : 0;
    tks_bytes rest = {own.items + written, own.count - written};
    visit->body = tks_node_source_literal(tree, rest, false);
    visit->narrows = true;
    /* Where that is unknown, the variant of the rule that owes the stop leads here. */
    if (lazy->stop_state != TKS_STOP_UNKNOWN)
        visit_text(visitor, visit, rest);
    return true;
}

/* Until a literal writes the stop text that is owed, any other terminal can only be empty. */
static bool visit_before_owed_stop(tks_visitor *visitor, tks_visit *visit) {
    const tks_node *node = visit->node;
    if (!tks_owes_stop(visitor->tree, entry_of(visitor, visit)) ||
        !(tks_node_is_leaf(node) || (node->is_terminal && tks_node_is_plain(node))))
        return false;
    visit->body = visitor->tree->empty;
    visit->narrows = true;
    if (node->is[TKS_NULLABLE] && node->kind != TKS_NODE_LOOKAROUND)
        TKS_PUSH(visitor->scope, visit->exits, visit->entry);
    return true;
}

/* ---- Terminals whose text is not followed ---- */

static void drop_lookaround(tks_visitor *visitor, const tks_node *node) {
    tks_report(visitor->scope->error, TKS_ERROR_UNSUPPORTED,
               "a lookaround cannot see into %%json, a rule with max_tokens or a large parametric "
               "rule; put required text between them");
    tks_error_locate(visitor->scope->error, visitor->filter->source, node->offset);
    tks_tree_drop(visitor->tree);
}

/* Whether the text after a place fits its lookaheads, if it is the record's. */
static bool fits_record(tks_visitor *visitor, const tks_node *node, tks_regex_context context) {
    const uint32_t *program = visitor->tree->builder->words.items;
    const tks_value_record *value = TKS_RECORD(tks_value_record, program, node->record);
    tks_regex_context from = {.ahead = context.ahead, .allowed = TKS_ANY_TEXT};
    bool fits = false;
    bool fails = false;
    bool unknown = !node->record || value->kind != TKS_RECORD_VALUE;
    for (uint32_t byte = 0; byte < 0x80 && !unknown; byte++) {
        if (!tks_bit_test(value->first_bytes, byte))
            continue;
        tks_expr ahead = after_char(visitor, from, byte).ahead;
        fits |= ahead == TKS_ANY_TEXT;
        fails |= ahead == TKS_NOTHING;
        unknown = fits == fails || (ahead != TKS_ANY_TEXT && ahead != TKS_NOTHING);
    }
    if (unknown)
        drop_lookaround(visitor, node);
    return fits || unknown;
}

/* What the caller asks of the rest of the text, whatever text the leaf has had. */
static tks_expr allowed_after(tks_visitor *visitor, const tks_node *leaf, tks_expr allowed) {
    tks_exprs *exprs = visitor->tree->exprs;
    if (visitor->filter->allowed == TKS_ANY_TEXT)
        return TKS_ANY_TEXT;
    tks_regex_context from = {.ahead = TKS_ANY_TEXT,
                              .allowed = tks_expr_canonical(exprs, allowed, TKS_NOTHING)};
    const tks_context_dfa *dfa =
        dfa_in_context(visitor, tks_leaf_superset(visitor->tree, leaf), from);
    visitor->filter->unenforced |= dfa->narrows;
    allowed = TKS_ANY_TEXT;
    for (uint32_t state = 1; state < tks_table_state_count(&dfa->table); state++)
        if (dfa->endings[state].ahead != TKS_NOTHING && !visitor->filter->unenforced)
            allowed = tks_expr_and(exprs, allowed, dfa->endings[state].allowed);
    return tks_expr_canonical(exprs, allowed, TKS_NOTHING);
}

/* To a lookaround, a token is an end of the text. */
static void visit_opaque_leaf(tks_visitor *visitor, tks_visit *visit) {
    const tks_node *node = visit->body;
    tks_regex_context context = entry_of(visitor, visit).context;
    while (node->kind == TKS_NODE_CHOICE && node->count) /* a lazy rule's limit in tokens */
        node = node->children[0];
    bool is_token = node->kind == TKS_NODE_TOKENS;
    bool fits = context.ahead == TKS_ANY_TEXT ||
                (is_token ? tks_expr_matches_empty(visitor->tree->exprs, context.ahead)
                          : fits_record(visitor, node, context));
    visit->narrows |= !fits;
    context = (tks_regex_context){.ahead = TKS_ANY_TEXT,
                                  .allowed = allowed_after(visitor, node, context.allowed),
                                  .behind = is_token ? visitor->lookbehinds : TKS_NOTHING};
    if (fits)
        TKS_PUSH(visitor->scope, visit->exits, exit_with(visitor, visit, context, TKS_UNBOUNDED));
}

/* ---- Patterns ---- */

static bool has_too_many_exits(tks_visitor *visitor, const tks_context_dfa *dfa) {
    tks_map seen = {0};
    uint32_t count = tks_table_state_count(&dfa->table);
    for (uint32_t state = 1; count > MAX_EXITS && state < count && seen.count <= MAX_EXITS;
         state++) {
        tks_expr key[] = {dfa->endings[state].allowed, dfa->endings[state].watched};
        tks_map_add(visitor->scope, &seen, key, sizeof key);
    }
    return seen.count > MAX_EXITS;
}

/* One of only a few contexts. A closer that has been begun is not forgotten. */
static tks_expr coarser(tks_visitor *visitor, tks_expr allowed) {
    tks_exprs *exprs = visitor->tree->exprs;
    if (visitor->filter->allowed == TKS_ANY_TEXT)
        return TKS_ANY_TEXT;
    return tks_expr_canonical(exprs, tks_expr_and(exprs, allowed, visitor->filter->stricter),
                              TKS_NOTHING);
}

static bool rules_out_a_tail(tks_visitor *visitor, tks_expr allowed) {
    tks_expr ruled_out = tks_except(visitor->tree, visitor->filter->tails, allowed);
    return tks_expr_canonical(visitor->tree->exprs, ruled_out, TKS_NOTHING) != TKS_NOTHING;
}

static void visit_dfa(tks_visitor *visitor, tks_visit *visit, tks_regex_context from,
                      bool nullable) {
    tks_scope *scope = visitor->scope;
    const tks_context_dfa *dfa = dfa_in_context(visitor, visit->texts, from);
    uint32_t count = tks_table_state_count(&dfa->table);
    bool forgets = has_too_many_exits(visitor, dfa);
    uint32_t length = tks_expr_at(visitor->tree->exprs, visit->texts)->shortest;
    bool is_free_text = dfa->narrows && visit->node->traits.loops;
    visitor->splits_closer |= is_free_text && rules_out_a_tail(visitor, from.allowed);
    visit->kind = TKS_VISIT_PATTERN;
    visit->dfa = *dfa;
    visit->narrows |= dfa->narrows;
    visit->exit_of_state = tks_reserve(scope, count, sizeof(uint32_t));
    for (uint32_t state = 0; state < count; state++) {
        tks_regex_context ending = dfa->endings[state];
        uint32_t *exit = &visit->exit_of_state[state];
        *exit = TKS_NO_EXIT;
        if (ending.ahead == TKS_NOTHING || (state == 1 && !nullable))
            continue;
        tks_boundary unmoved = entry_of(visitor, visit);
        unmoved.context.ahead = ending.ahead;
        if (forgets) {
            ending.allowed = coarser(visitor, ending.allowed);
            ending.watched = TKS_NOTHING;
        }
        if (is_free_text && visitor->merges_tails && rules_out_a_tail(visitor, ending.allowed))
            ending.allowed = allowed_without(visitor->tree, ending.allowed, visitor->filter->tails);
        *exit = state == 1 ? tks_boundary_number(visitor, unmoved)
                           : exit_with(visitor, visit, ending, length ? length : 1);
        tks_add_exits(scope, &visit->exits, &(tks_words){exit, 1, 1});
    }
}

/* The automaton is followed without its bounds on length, which are put back afterwards. */
static void visit_language(tks_visitor *visitor, tks_visit *visit, const tks_language *language,
                           tks_regex_context from) {
    tks_exprs *exprs = visitor->tree->exprs;
    visit->texts = tks_expr_of_dfa(exprs, language->dfa);
    visit->lengths =
        tks_expr_repeat(exprs, TKS_ANY_CHAR, language->min_length, language->max_length);
    visit_dfa(visitor, visit, from, !language->min_length);
}

/* Whether the lazy rules also match from the start of any text that comes before them. */
static bool could_absorb(tks_tree *tree, tks_expr lazy, tks_expr text) {
    tks_expr both = tks_expr_concat(tree->exprs, text, lazy);
    return tks_has_no_text(tree, tks_except(tree, both, tks_starting_with(tree, lazy, 0)),
                           MAX_STATES);
}

static void visit_pattern(tks_visitor *visitor, tks_visit *visit, const tks_language *language) {
    tks_exprs *exprs = visitor->tree->exprs;
    tks_regex_context from = context_for_text(visitor, entry_of(visitor, visit));
    if (visit->follow != TKS_NOTHING && visit->node->traits.loops &&
        could_absorb(visitor->tree, visit->follow, tks_expr_of_dfa(exprs, language->dfa)))
        from.watched = tks_expr_canonical(exprs, visit->follow, TKS_NOTHING);
    visit_language(visitor, visit, language, from);
}

static void visit_lazy(tks_visitor *visitor, tks_visit *visit) {
    tks_tree *tree = visitor->tree;
    tks_boundary entry = entry_of(visitor, visit);
    tks_expr others = lazy_matches_at(tree, entry);
    others = others == visit->node->expr ? TKS_NOTHING : others;
    tks_expr outrun =
        tks_expr_canonical(tree->exprs, tks_starting_with(tree, others, 1), TKS_NOTHING);
    tks_expr own = tks_except(tree, tks_node_expr(tree, visit->body), outrun);
    entry.expected = TKS_NOTHING;
    visit_language(visitor, visit, tks_tree_language(tree, own, TKS_ANY_STATES),
                   context_for_text(visitor, entry));
}

static void visit_lookaround(tks_visitor *visitor, tks_visit *visit) {
    tks_boundary entry = entry_of(visitor, visit);
    tks_regex_context from = context_for_text(visitor, entry);
    if (visitor->infos.items[visit->node->number].looks_behind &&
        entry.context.behind == TKS_NOTHING)
        drop_lookaround(visitor, visit->node);
    from.behind = visitor->lookbehind_reach ? from.behind : visitor->lookbehinds;
    visit->texts = visit->node->expr;
    visit->lengths = TKS_ANY_TEXT;
    visit_dfa(visitor, visit, from, true);
}

/* The language of a node that is best followed as one automaton, or NULL. */
static const tks_language *language_of_whole(tks_tree *tree, const tks_visit *visit) {
    tks_node *node = visit->node;
    if (node->kind == TKS_NODE_PATTERN)
        return tks_tree_language(tree, node->expr, TKS_ANY_STATES);
    /* A lazy rule after a repeat is expected as soon as it has enough copies. */
    bool is_loop = node->kind == TKS_NODE_REPEAT && node->max > 1 &&
                   (!node->min || visit->follow == TKS_NOTHING || node->is_terminal);
    if (!tks_node_is_plain(node) || !(is_loop || node->is_terminal) ||
        !tks_node_fits(node,
                       is_loop && node->children[0]->traits.size == 1 ? UINT32_MAX : MAX_SIZE))
        return NULL;
    return tks_tree_language(tree, tks_node_expr(tree, node), MAX_STATES);
}

bool tks_visit_terminal(tks_visitor *visitor, tks_visit *visit) {
    tks_node *node = visit->node;
    const tks_language *language;
    visit->narrows = node->kind == TKS_NODE_LAZY || node->kind == TKS_NODE_LOOKAROUND;
    visit->body = node->kind == TKS_NODE_LAZY ? node->terminal : node;
    if (visit_repeated_stop(visitor, visit) || visit_before_owed_stop(visitor, visit))
        return true;
    if (node->kind == TKS_NODE_LOOKAROUND)
        visit_lookaround(visitor, visit);
    else if (node->kind == TKS_NODE_LAZY && visit->body->is[TKS_REGULAR])
        visit_lazy(visitor, visit);
    else if (node->kind == TKS_NODE_TEXT || (node->kind == TKS_NODE_TOKENS && node->text.length))
        visit_text(visitor, visit, node->text);
    else if (!tks_owes_stop(visitor->tree, entry_of(visitor, visit)) &&
             (language = language_of_whole(visitor->tree, visit)))
        visit_pattern(visitor, visit, language);
    else if (tks_node_is_leaf(node))
        visit_opaque_leaf(visitor, visit);
    else
        return false;
    return true;
}
