#include "compile/tree/tokens.h"

#include "base/utf8.h"

typedef struct control {
    tks_words tokens;        /* spellings may repeat */
    tks_node *text_or_token; /* the spelling as text, or a token */
    bool in_marker;
} control;

/* The control and EOS tokens, indexed when a grammar first needs them. */
struct tks_spellings {
    tks_map controls;
    tks_map others;        /* ids of the text tokens that were looked up, plus 1 */
    uint32_t longest[256]; /* by first byte */
    tks_words all;         /* the control tokens that are not EOS */
};

static void add_control(tks_tree *tree, uint32_t token) {
    struct tks_spellings *index = tree->spellings;
    tks_bytes piece = tks_piece(tree->builder->vocab, token);
    if (tree->options->allow_control_tokens && piece.length &&
        !(tree->builder->vocab->roles[token] & TKS_TOKEN_EOS))
        TKS_PUSH(tree->scope, index->all, token);
    if (!piece.length || tks_utf8_valid_length(piece) < piece.length)
        return;
    tks_map_entry *entry = tks_map_add(tree->scope, &index->controls, piece.data, piece.length);
    if (!entry->pointer)
        entry->pointer = TKS_NEW(tree->scope, control, 1);
    TKS_PUSH(tree->scope, ((control *)entry->pointer)->tokens, token);
    uint32_t *longest = &index->longest[(uint8_t)piece.data[0]];
    *longest = piece.length > *longest ? (uint32_t)piece.length : *longest;
}

static struct tks_spellings *spellings_of(tks_tree *tree) {
    if (tree->spellings)
        return tree->spellings;
    tree->spellings = TKS_NEW(tree->scope, struct tks_spellings, 1);
    const uint8_t *roles = tree->builder->vocab->roles;
    const uint64_t named = TKS_TOKEN_CONTROL | TKS_TOKEN_EOS;
    uint32_t limit = tree->builder->vocab->usable;
    for (uint32_t token = 0; token < limit; token++) {
        for (uint64_t eight; token + 8 < limit; token += 8) {
            memcpy(&eight, roles + token, sizeof eight);
            if (eight & named * 0x0101010101010101U)
                break;
        }
        if (roles[token] & named)
            add_control(tree, token);
    }
    return tree->spellings;
}

static control *control_spelled(tks_tree *tree, tks_bytes spelling) {
    const tks_map_entry *entry =
        tks_map_find(&spellings_of(tree)->controls, spelling.data, spelling.length);
    return entry ? entry->pointer : NULL;
}

uint32_t tks_token_named(tks_tree *tree, tks_bytes spelling) {
    const control *known = control_spelled(tree, spelling);
    if (known)
        return known->tokens.items[0];
    if (!spelling.length)
        return TKS_NO_TOKEN;
    tks_map_entry *entry =
        tks_map_add(tree->scope, &tree->spellings->others, spelling.data, spelling.length);
    uint32_t limit = tree->builder->vocab->usable;
    if (!entry->number)
        tks_spend(tree->scope, limit / 2);
    /* From the top, where added tokens are. */
    for (uint32_t token = limit; !entry->number && token-- > 0;)
        if (tks_bytes_equal(tks_piece(tree->builder->vocab, token), spelling))
            entry->number = token + 1;
    return (uint32_t)entry->number - 1;
}

tks_node *tks_node_tokens(tks_tree *tree, const tks_words *tokens, bool outside) {
    uint32_t record = tks_builder_add_tokens(tree->builder, tokens->items, tokens->count, outside);
    tks_node *node = tks_node_record(tree, TKS_NODE_TOKENS, record);
    if (!outside || !tree->options->allow_control_tokens)
        return node;
    const tks_words *all = &spellings_of(tree)->all;
    tks_words controls = {0};
    tks_map listed = {0};
    tks_spend(tree->scope, (uint64_t)4 * all->count);
    for (uint32_t i = 0; i < tokens->count; i++)
        tks_map_add(tree->scope, &listed, &tokens->items[i], sizeof(uint32_t));
    for (uint32_t i = 0; i < all->count; i++)
        if (!tks_map_find(&listed, &all->items[i], sizeof(uint32_t)))
            TKS_PUSH(tree->scope, controls, all->items[i]);
    return tks_node_or(tree, node, tks_node_tokens(tree, &controls, false));
}

/* Whether some text holds both, and they share a byte of it. `second` starts no earlier. */
static bool may_overlap(tks_bytes first, tks_bytes second) {
    for (size_t at = 0; at < first.length; at++) {
        size_t shared = first.length - at < second.length ? first.length - at : second.length;
        if (first.data[at] == second.data[0] && memcmp(first.data + at, second.data, shared) == 0)
            return true;
    }
    return false;
}

tks_node *tks_node_free_controls(tks_tree *tree, const tks_bytes *texts, size_t count) {
    if (!tree->options->allow_control_tokens)
        return tree->nothing;
    const tks_words *all = &spellings_of(tree)->all;
    tks_words controls = {0};
    for (uint32_t i = 0; i < all->count; i++) {
        tks_bytes piece = tks_piece(tree->builder->vocab, all->items[i]);
        size_t apart = 0;
        for (; apart < count; apart++) {
            tks_spend(tree->scope, 1 + (piece.length + texts[apart].length) / 4);
            if (may_overlap(piece, texts[apart]) || may_overlap(texts[apart], piece))
                break;
        }
        if (apart == count)
            TKS_PUSH(tree->scope, controls, all->items[i]);
    }
    return tks_node_tokens(tree, &controls, false);
}

tks_node *tks_node_token(tks_tree *tree, uint32_t token) {
    return tks_node_tokens(tree, &(tks_words){&token, 1, 1}, false);
}

/* The longest control spelling that starts `text`, or NULL. */
static control *leading_control(tks_tree *tree, tks_bytes text, size_t *length) {
    size_t longest = spellings_of(tree)->longest[(uint8_t)text.data[0]];
    for (*length = longest < text.length ? longest : text.length; *length; --*length) {
        tks_bytes spelling = {text.data, *length};
        tks_spend(tree->scope, 2 + *length / 8);
        control *found = control_spelled(tree, spelling);
        if (found)
            return found;
    }
    return NULL;
}

/* The tokens count as regular, with no text of their own, so what takes an expression from the
 * choice sees only the text that is spelled out. */
static tks_node *text_or_token(tks_tree *tree, tks_bytes spelling, const tks_words *tokens) {
    tks_node *token = tks_node_tokens(tree, tokens, false);
    token->is[TKS_REGULAR] = token->traits.has_tokens = token->has_expr = true;
    token->expr = TKS_NOTHING;
    token->text = spelling;
    return tks_node_or(tree, tks_node_text(tree, spelling), token);
}

tks_node *tks_node_spelled(tks_tree *tree, tks_bytes text) {
    tks_nodes parts = {0};
    size_t plain = 0;
    for (size_t at = 0, length; at < text.length; at += length ? length : 1) {
        control *found = leading_control(tree, tks_bytes_from(text, at), &length);
        if (!found)
            continue;
        if (!found->text_or_token)
            found->text_or_token =
                text_or_token(tree, (tks_bytes){text.data + at, length}, &found->tokens);
        TKS_PUSH(tree->scope, parts,
                 tks_node_text(tree, (tks_bytes){text.data + plain, at - plain}));
        TKS_PUSH(tree->scope, parts, found->text_or_token);
        plain = at + length;
    }
    if (!plain)
        return tks_node_text(tree, text);
    TKS_PUSH(tree->scope, parts, tks_node_text(tree, tks_bytes_from(text, plain)));
    return tks_node_sequence(tree, parts);
}

tks_node *tks_node_source_literal(tks_tree *tree, tks_bytes text, bool spells_tokens) {
    size_t cut = text.length;
    while (cut && (text.data[cut - 1] == ' ' || text.data[cut - 1] == '\t'))
        cut--;
    return tks_node_then(
        tree, (spells_tokens ? tks_node_spelled : tks_node_text)(tree, (tks_bytes){text.data, cut}),
        tks_node_text(tree, tks_bytes_from(text, cut)));
}

/* ---- Spellings in a regex. These give NULL for an expression that has none. ---- */

static tks_node *spelled_expr(tks_tree *tree, tks_expr expr);

/* Gives each part without spellings its plain node. */
static tks_node *parent_if_spelled(tks_tree *tree, tks_node_kind kind, tks_nodes nodes,
                                   const tks_words *parts) {
    bool any = false;
    for (uint32_t i = 0; i < nodes.count; i++)
        any |= nodes.items[i] != NULL;
    for (uint32_t i = 0; any && i < nodes.count; i++)
        if (!nodes.items[i])
            nodes.items[i] = tks_node_regex(tree, parts->items[i]);
    return any ? tks_node_of(tree, kind, nodes.items, nodes.count) : NULL;
}

/* The text of the single characters that start some factors, and how many they are. */
static uint32_t leading_text(tks_tree *tree, const tks_expr *factors, uint32_t count,
                             tks_text *text) {
    const tks_exprs *exprs = tree->exprs;
    uint32_t taken = 0;
    for (; taken < count; taken++) {
        const tks_expr_node *node = tks_expr_at(exprs, factors[taken]);
        if (node->kind != TKS_EXPR_CHARS || node->b != 2 ||
            tks_list_item(exprs, factors[taken], 0) != tks_list_item(exprs, factors[taken], 1))
            break;
        tks_text_add_char(tree->scope, text, tks_list_item(exprs, factors[taken], 0));
    }
    return taken;
}

static tks_node *spelled_sequence(tks_tree *tree, tks_expr expr) {
    tks_exprs *exprs = tree->exprs;
    tks_words factors = tks_expr_parts(exprs, expr);
    tks_nodes nodes = {0};
    tks_words parts = {0};
    for (uint32_t at = 0; at < factors.count;) {
        tks_text text = {0};
        uint32_t length = leading_text(tree, factors.items + at, factors.count - at, &text);
        tks_node *node = length ? tks_node_spelled(tree, tks_text_bytes(text))
                                : spelled_expr(tree, factors.items[at]);
        node = node && node->traits.has_tokens ? node : NULL;
        if (node || !nodes.count || nodes.items[nodes.count - 1]) {
            TKS_PUSH(tree->scope, nodes, node);
            TKS_PUSH(tree->scope, parts, TKS_EMPTY_TEXT);
        }
        for (uint32_t end = at + (length ? length : 1); at < end; at++)
            parts.items[parts.count - 1] =
                tks_expr_concat(exprs, parts.items[parts.count - 1], factors.items[at]);
    }
    return parent_if_spelled(tree, TKS_NODE_SEQUENCE, nodes, &parts);
}

static tks_node *spelled_expr(tks_tree *tree, tks_expr expr) {
    tks_expr_node node = *tks_expr_at(tree->exprs, expr);
    tks_check_stack(tree->scope);
    if (node.kind == TKS_EXPR_CONCAT)
        return spelled_sequence(tree, expr);
    if (node.kind == TKS_EXPR_REPEAT) {
        tks_node *copy = spelled_expr(tree, node.a);
        return copy ? tks_node_repeat(tree, copy, node.b, node.c) : NULL;
    }
    tks_nodes nodes = {0};
    tks_words parts = node.kind == TKS_EXPR_OR ? tks_expr_parts(tree->exprs, expr) : (tks_words){0};
    for (uint32_t i = 0; i < parts.count; i++)
        TKS_PUSH(tree->scope, nodes, spelled_expr(tree, parts.items[i]));
    return parent_if_spelled(tree, TKS_NODE_CHOICE, nodes, &parts);
}

tks_node *tks_node_spelled_regex(tks_tree *tree, tks_expr expr) {
    tks_node *node = spelled_expr(tree, expr);
    return node ? node : tks_node_regex(tree, expr);
}

void tks_note_marker(tks_tree *tree, tks_bytes marker) {
    for (size_t at = 0, length; at < marker.length; at += length ? length : 1) {
        control *found = leading_control(tree, tks_bytes_from(marker, at), &length);
        if (found && !found->in_marker)
            TKS_PUSH_ALL(tree->scope, tree->builder->marker_tokens, found->tokens);
        if (found)
            found->in_marker = true;
    }
}
