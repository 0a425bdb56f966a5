/* llguidance's parametric rules. A body is read once, with a *stand-in* node for each call and
 * condition. Each value that a rule is called with then makes an *instance* of it, which is an
 * ordinary rule, unless there are many and the rules are a loop: see grammar/parameter.h. */
#include "compile/lark/lark.h"

void tks_lark_check_arguments(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    for (uint32_t i = 0; i < lark->parametric_calls.count; i++) {
        const tks_stand_in *call = lark->parametric_calls.items[i]->stand_in;
        if (!call->callee->has_parameter && call->callee->body)
            TKS_SYNTAX(scanner, call->offset, "'%.*s' has no parameter",
                       TKS_SHOW(call->callee->name));
    }
    for (uint32_t i = 0; i < scanner->definitions.count; i++) {
        const tks_definition *rule = scanner->definitions.items[i];
        if (rule->has_parameter && rule->plain_use)
            TKS_SYNTAX(scanner, rule->plain_use, "'%.*s' needs an argument, as in '%.*s::0'",
                       TKS_SHOW(rule->name), TKS_SHOW(rule->name));
        if (rule->has_parameter && tks_bytes_is(rule->name, "start"))
            TKS_SYNTAX(scanner, rule->offset, "'start' cannot have a parameter");
    }
}

typedef struct instance {
    tks_node *rule, *body;
    uint64_t value;
} instance;

typedef struct expander {
    tks_lark *lark;
    tks_tree *tree;
    tks_map rules; /* by callee and value */
    TKS_VEC(instance) instances;
    uint32_t calls;
} expander;

static tks_node *instance_for(expander *self, const tks_stand_in *call, uint64_t value) {
    tks_scope *scope = self->tree->scope;
    const tks_definition *callee = call->callee;
    uint64_t key[] = {callee->index, tks_updated(&call->update, value)};
    uint32_t most = self->tree->options->max_states / 4;
    if (++self->calls > most)
        tks_fail_at(
            scope, TKS_ERROR_LIMIT, self->lark->scanner.source, callee->offset,
            "the values of '%.*s' need more calls than a quarter of the limit max_states (%u)",
            TKS_SHOW(callee->name), self->tree->options->max_states);
    tks_map_entry *known = tks_map_add(scope, &self->rules, key, sizeof key);
    if (!known->pointer) {
        tks_node *rule = known->pointer = tks_node_rule(self->tree);
        rule->name = callee->name;
        TKS_PUSH(scope, self->instances, (instance){rule, callee->body, key[1]});
    }
    return known->pointer;
}

/* A part of a rule's body, for one value. */
static tks_node *filled_in(expander *self, tks_node *node, uint64_t value) {
    tks_tree *tree = self->tree;
    tks_spend(tree->scope, 4);
    tks_check_stack(tree->scope);
    const tks_stand_in *stand_in = tks_stand_in_of(node);
    if (stand_in && !stand_in->alternative)
        return instance_for(self, stand_in, value);
    if (stand_in)
        return tks_test_holds(self->lark->tests.items, stand_in->test, value)
                   ? filled_in(self, stand_in->alternative, value)
                   : tree->nothing;
    if (node->kind == TKS_NODE_RULE || node->is[TKS_REGULAR] || tks_node_is_leaf(node))
        return node;
    tks_node **parts = tks_reserve(tree->scope, node->count, sizeof(tks_node *));
    bool differs = false;
    for (uint32_t i = 0; i < node->count; i++) {
        parts[i] = filled_in(self, node->children[i], value);
        differs |= parts[i] != node->children[i];
    }
    return differs ? tks_node_like(tree, node, parts) : node;
}

void tks_lark_attach_calls(tks_lark *lark) {
    tks_tree *tree = lark->scanner.tree;
    expander job = {.lark = lark, .tree = tree};
    for (uint32_t i = 0, done = 0; i < lark->parametric_calls.count; i++) {
        tks_node *call = lark->parametric_calls.items[i];
        if (!call->stand_in->is_outside ||
            (!lark->needs_context && tks_lark_attach_loop(lark, call)))
            continue;
        tks_rule_attach(tree, call, instance_for(&job, call->stand_in, 0));
        /* Opaque, as each would otherwise have an automaton for all the ways on from it. */
        for (; done < job.instances.count; done++) {
            instance made = job.instances.items[done];
            tks_rule_attach_opaque(tree, made.rule, filled_in(&job, made.body, made.value));
        }
    }
    tks_lark_finish_loops(lark);
}
