/* Sorting values into disjoint classes by some tests, so that reading a value decides them all. */
#include "compile/schema/plan/plan.h"

static void add_class(tks_schema_ctx *c, tks_value_classes *out, tks_value_class class) {
    if (out->count >= c->options->max_alternatives)
        tks_fail_too_many_shapes(c);
    TKS_PUSH(c->scope, *out, class);
}

tks_value_classes tks_classify_values(tks_schema_ctx *c, tks_formula *values,
                                      tks_formula *const *tests, uint32_t test_count) {
    tks_value_classes classes = {0};
    if (!tks_known_empty(c, values))
        add_class(c, &classes, (tks_value_class){values, TKS_NEW(c->scope, bool, test_count)});
    for (uint32_t test = 0; test < test_count; test++) {
        for (uint32_t i = 0, count = classes.count; i < count; i++) {
            tks_value_class *class = &classes.items[i];
            tks_formula *passing = tks_formula_and(c, class->values, tests[test]);
            if (tks_known_empty(c, passing))
                continue;
            tks_value_class failing = {
                tks_formula_without(c, class->values, tests[test]),
                tks_clone(c->scope, class->passes, test_count, sizeof(bool))};
            class->values = passing;
            class->passes[test] = true;
            if (!tks_known_empty(c, failing.values))
                add_class(c, &classes, failing);
        }
    }
    return classes;
}
