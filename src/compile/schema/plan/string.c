/* Planning a string: a lexeme, or a chain of them if its pattern is too large for one. */
#include "compile/schema/plan/plan.h"
#include "regex/expr/store.h"

/* A mask's walk goes one call deeper for each part that a token passes. */
enum { MAX_PARTS = 16 };

/* False unless the expression is a plain sequence of a few parts that each fit an automaton. */
static bool add_parts(tks_scope *scope, tks_exprs *exprs, tks_expr expr, tks_string_plan *string) {
    tks_expr_node node = *tks_expr_at(exprs, expr);
    tks_words parts = tks_expr_split(exprs, expr);
    bool repeats = node.kind == TKS_EXPR_REPEAT;
    if (node.kind == TKS_EXPR_OR || (repeats && node.min != node.max))
        return false;
    tks_check_stack(scope);
    for (uint32_t i = 0; i < (repeats ? node.max : parts.count); i++) {
        tks_expr part = repeats ? node.body : parts.items[i];
        tks_language language;
        if (tks_expr_whole_language(exprs, part, &language))
            TKS_PUSH(scope, string->parts, language);
        else if (!add_parts(scope, exprs, part, string))
            return false;
        if (string->parts.count > MAX_PARTS)
            return false;
    }
    return true;
}

static bool has_empty_part(const tks_string_plan *string) {
    for (uint32_t i = 0; i < string->parts.count; i++)
        if (tks_language_is_empty(string->parts.items[i]))
            return true;
    return false;
}

/* Whether the parts' lengths keep within the string's bounds, which nothing else would count. */
static bool keeps_bounds(const tks_string_plan *string) {
    uint64_t shortest = 0;
    uint64_t longest = 0;
    for (uint32_t i = 0; i < string->parts.count; i++) {
        tks_language part = string->parts.items[i];
        shortest += tks_max(part.min_length, tks_dfa_shortest(part.dfa, part.dfa->start));
        longest += tks_min(part.max_length, tks_dfa_longest(part.dfa, part.dfa->start));
    }
    return shortest >= string->texts.min &&
           (string->texts.max == TKS_UNBOUNDED || longest <= string->texts.max);
}

void tks_plan_string(tks_schema_ctx *c, tks_plan *plan, const tks_string_shape *shape) {
    const tks_cached_language *cached = shape->subset.cached;
    tks_string_plan string = {.texts = shape->subset};
    bool splits = cached && !cached->language.dfa;
    if (splits) {
        c->site = tks_pattern_site(c, cached);
        tks_exprs *exprs = tks_exprs_new(c->scope);
        splits = add_parts(c->scope, exprs, tks_expr_parse(exprs, cached->pattern, cached->flags),
                           &string);
    }
    if (!has_empty_part(&string) && !(splits && keeps_bounds(&string))) {
        c->site = shape->min_site.keyword ? shape->min_site : plan->site;
        string.parts.count = 0;
        TKS_PUSH(c->scope, string.parts, tks_exact_language(c, string.texts));
    }
    c->site = plan->site;
    if (has_empty_part(&string))
        return;
    TKS_PUSH(c->scope, plan->strings, string);
    plan->has_value = true;
    plan->has_split_string |= string.parts.count > 1;
}
