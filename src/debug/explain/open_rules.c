/* The rules that are open at the end of a text, and the literals and terminals that they expect. */
#include "base/order.h"
#include "compile/compile.h"
#include "compile/schema/schema.h"
#include "debug/explain/explainer.h"
#include "match/matcher.h"

/* Lark writes a terminal's name in capitals. */
static bool is_terminal(const tks_parse *parse) {
    tks_bytes name = parse->node->name;
    for (size_t i = 0; i < name.length; i++)
        if (name.data[i] >= 'a' && name.data[i] <= 'z')
            return false;
    return true;
}

/* The named rule that stands for a leaf: the innermost, or the whole of a terminal. */
static const tks_parse *owner_of(const tks_parse *leaf) {
    const tks_parse *owner = tks_named_parse(leaf);
    while (owner && owner->outer && is_terminal(owner->outer) &&
           owner->outer->node->is[TKS_REGULAR])
        owner = owner->outer;
    return owner;
}

/* False if the matcher takes none of the leaf's bytes. */
static bool explain_bytes(tks_explainer *explainer, const tks_open_leaf *leaf) {
    bool any = false;
    for (size_t byte = 0; byte < 256; byte++) {
        any |= leaf->next[byte] && explainer->next[byte];
        explainer->explained[byte] |= leaf->next[byte];
    }
    return any;
}

/* False for a pattern with no name, which is shown as a list of bytes. */
static bool offer_leaf(tks_explainer *explainer, const tks_open_leaf *leaf) {
    tks_scope *scope = explainer->scope;
    const tks_node *node = leaf->parse->node;
    const tks_parse *owner = owner_of(leaf->parse);
    size_t begun = explainer->text.length - leaf->parse->start;
    /* Naming the start rule, or one with parts of every kind, would say too little. */
    bool has_name = owner && owner->outer && (owner->node->is[TKS_REGULAR] || is_terminal(owner));
    bool starts = has_name && owner->start == explainer->text.length;
    if (node->kind == TKS_NODE_RECORD || node->kind == TKS_NODE_TOKENS)
        return true;
    if (node->traits.blank && !(starts && is_terminal(owner))) {
        if (node->kind != TKS_NODE_TEXT && leaf->next[' '] && explain_bytes(explainer, leaf))
            tks_add_description(explainer, "whitespace");
    } else if (node->text.length &&
               !(has_name && is_terminal(owner) && owner->node->traits.loops)) {
        if (tks_offer_word(explainer, node->text, begun) && node->kind != TKS_NODE_TEXT)
            tks_explain_other_case(explainer, (uint8_t)node->text.data[begun]);
    } else if (starts) {
        if (explain_bytes(explainer, leaf))
            tks_add_distinct(scope, &explainer->names, owner->node->name);
    } else if (leaf->rests.count) {
        for (uint32_t i = 0; i < leaf->rests.count; i++)
            if (leaf->next[(uint8_t)leaf->rests.items[i].data[0]])
                tks_offer_rest(explainer, begun, leaf->rests.items[i]);
    } else if (!has_name || !owner->is_whole) {
        return false;
    } else if (explain_bytes(explainer, leaf)) {
        tks_add_description(explainer,
                            tks_format(scope, "more of %.*s", TKS_SHOW(owner->node->name)).data);
    }
    return true;
}

static void offer_leaves(tks_explainer *explainer, tks_open_leaves open) {
    bool unnamed[256] = {0};
    for (uint32_t i = 0; i < open.count; i++)
        if (!offer_leaf(explainer, &open.items[i]))
            for (size_t byte = 0; byte < 256; byte++)
                unnamed[byte] |= open.items[i].next[byte];
    for (size_t byte = 0; byte < 256; byte++)
        explainer->explained[byte] &= !unnamed[byte];
}

/* Around each leaf, takes the innermost named rule that has begun and cannot end here, or else the
 * outermost. The deepest of them is listed. */
static void list_rules(tks_explainer *explainer, tks_open_leaves open) {
    const tks_parse *deepest = NULL;
    for (uint32_t i = 0; i < open.count; i++) {
        const tks_parse *rule = tks_named_parse(open.items[i].parse);
        tks_spend(explainer->scope, 8 * (uint64_t)open.items[i].parse->depth);
        while (rule && rule->outer && (rule->start == explainer->text.length || rule->is_whole))
            rule = rule->outer;
        if (rule && (!deepest || rule->depth > deepest->depth))
            deepest = rule;
    }
    uint32_t count = deepest ? deepest->depth + 1 : 0;
    tks_bytes_vec rules = {TKS_NEW(explainer->scope, tks_bytes, count), count, count};
    for (; deepest; deepest = deepest->outer)
        rules.items[deepest->depth] = tks_copy_text(explainer->scope, deepest->node->name);
    explainer->rules = rules;
}

/* Inside a schema, or failing that just before one. In a style, only the schema itself is named. */
static void find_schemas(tks_explainer *explainer, tks_open_leaves open,
                         const tks_schema_origins *origins) {
    for (int pass = 0; pass < 2 && !explainer->schemas.count; pass++) {
        for (uint32_t i = 0; i < open.count; i++) {
            const tks_parse *parse = open.items[i].parse;
            tks_bytes text = tks_bytes_from(explainer->text, parse->start);
            if (parse->node->kind != TKS_NODE_RECORD || (!pass && !text.length))
                continue;
            for (uint32_t j = 0; j < origins->list.count; j++) {
                const tks_schema_origin *origin = &origins->list.items[j];
                if (origin->record == parse->node->record)
                    tks_find_schemas(explainer, &origin->source, origin->schema, &origin->options,
                                     origin->is_json ? text : TKS_LITERAL(""));
            }
        }
    }
}

static int compare_leaves(const void *left, const void *right) {
    const tks_parse *a = ((const tks_open_leaf *)left)->parse;
    const tks_parse *b = ((const tks_open_leaf *)right)->parse;
    return a->node != b->node ? tks_order(a->node->number, b->node->number)
                              : tks_order(a->start, b->start);
}

void tks_find_rules(tks_explainer *explainer, tks_grammar_kind kind, tks_bytes source,
                    const tks_grammar_options *options) {
    tks_scope *scope = explainer->scope;
    tks_schema_origins origins = {0};
    tks_builder builder = {
        .scope = scope, .vocab = explainer->matcher->grammar->vocab, .origins = &origins};
    tks_tree *tree = tks_read_tree(&builder, kind, source, options);
    tks_open_leaves open = tks_parse_prefix(
        tree, kind == TKS_GRAMMAR_LARK ? tree->as_written : tree->root, explainer->text);
    if (open.count) /* in the order of the source */
        qsort(open.items, open.count, sizeof *open.items, compare_leaves);
    offer_leaves(explainer, open);
    list_rules(explainer, open);
    find_schemas(explainer, open, &origins);
}
