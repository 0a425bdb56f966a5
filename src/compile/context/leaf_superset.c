/* Regular supersets of the leaves that are not regular. */
#include "compile/context/context.h"

#include "base/bits.h"
#include "base/utf8.h"
#include "regex/automata/context_dfa.h"
#include "vocab/vocab.h"

enum { MAX_TOKENS = 64, MAX_SIZE = 4096, MAX_STATES = 4096 };

/* JSON whose brackets need not match. */
#define SPACE "[ \\t\\n\\r]*"
#define OPEN "[\\[{]" SPACE
#define CLOSE SPACE "[\\]}]"
#define SCALAR "(\"([^\"\\\\\\x00-\\x1F]|\\\\.)*\"|[-+.0-9A-Za-z]+)"
#define MEMBER "(" OPEN ")*(" SCALAR "|" OPEN CLOSE ")(" CLOSE ")*"
#define JSON SCALAR "|" OPEN "((" MEMBER SPACE "[,:]" SPACE ")*" MEMBER ")?" CLOSE

static tks_expr json_superset(tks_tree *tree, const tks_value_record *value) {
    tks_exprs *exprs = tree->exprs;
    tks_words firsts = {0};
    for (uint32_t byte = 0; byte < 0x80; byte++)
        if (tks_bit_test(value->first_bytes, byte))
            TKS_PUSH(tree->scope, firsts, tks_expr_char(exprs, byte, 0));
    tks_expr first = tks_expr_or(exprs, firsts.items, firsts.count);
    return tks_expr_and(exprs, tks_expr_parse(exprs, TKS_LITERAL(JSON), 0),
                        tks_expr_concat(exprs, first, TKS_ANY_TEXT));
}

static tks_expr tokens_superset(tks_tree *tree, const tks_tokens_record *tokens) {
    if (tokens->outside || tokens->count > MAX_TOKENS)
        return TKS_ANY_TEXT;
    tks_expr spellings[MAX_TOKENS];
    for (uint32_t i = 0; i < tokens->count; i++) {
        tks_bytes piece = tks_piece(tree->builder->vocab, TKS_AFTER(uint32_t, tokens)[i]);
        if (tks_utf8_valid_length(piece) < piece.length)
            return TKS_ANY_TEXT;
        spellings[i] = tks_expr_text(tree->exprs, piece, 0);
    }
    return tks_expr_or(tree->exprs, spellings, tokens->count);
}

/* A limit in tokens may cut the text anywhere. */
static tks_expr counted_text_superset(tks_tree *tree, tks_node *text) {
    const tks_dfa *dfa = tks_tree_language(tree, tks_node_expr(tree, text), TKS_ANY_STATES)->dfa;
    tks_context_dfa unrolled =
        tks_context_dfa_of(tree->exprs, tks_expr_of_dfa(tree->exprs, dfa), TKS_FREE_CONTEXT);
    uint32_t count = tks_table_state_count(&unrolled.table);
    bool *is_past_start = TKS_NEW(tree->scope, bool, count);
    for (uint32_t state = 2; state < count; state++)
        is_past_start[state] = true;
    return tks_context_dfa_texts(tree->exprs, &unrolled, is_past_start);
}

/* The items in any order. */
static tks_expr loop_superset(tks_tree *tree, const tks_node_loop *loop) {
    tks_node *item = tks_node_choice(tree, loop->items);
    if (!tks_node_fits(item, MAX_SIZE))
        return TKS_ANY_TEXT;
    return tks_expr_repeat(tree->exprs, tks_node_expr(tree, item), 0, TKS_UNBOUNDED);
}

static tks_expr superset_by_kind(tks_tree *tree, const tks_node *leaf) {
    const uint32_t *program = tree->builder->words.items;
    if (leaf->kind == TKS_NODE_TOKENS)
        return tokens_superset(tree, TKS_RECORD(tks_tokens_record, program, leaf->record));
    if (leaf->kind == TKS_NODE_PARAMETRIC)
        return loop_superset(tree, leaf->loop);
    if (leaf->is_json)
        return json_superset(tree, TKS_RECORD(tks_value_record, program, leaf->record));
    return leaf->terminal ? counted_text_superset(tree, leaf->terminal) : TKS_ANY_TEXT;
}

tks_expr tks_leaf_superset(tks_tree *tree, const tks_node *leaf) {
    const tks_language *language =
        tks_tree_language(tree, superset_by_kind(tree, leaf), MAX_STATES);
    return language ? tks_expr_of_dfa(tree->exprs, language->dfa) : TKS_ANY_TEXT;
}
