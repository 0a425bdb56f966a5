/* Planning a whole schema: filling in every plan that the root reaches, and then finding which of
 * them have a value. */
#include "compile/schema/plan/plan.h"

tks_plan *tks_plan_for(tks_schema_ctx *c, tks_formula *formula) {
    tks_set *set = tks_expand(c, formula);
    tks_plan **link = &set->plan;
    while (*link && ((*link)->level != c->level || (*link)->compared != c->compares))
        link = &(*link)->sibling;
    if (!*link) {
        tks_error_site site = c->site;
        tks_plan *plan = TKS_NEW(c->scope, tks_plan, 1);
        plan->site = c->site = formula->site;
        plan->tested_key = c->tested_key;
        plan->level = c->level;
        plan->compared = c->compares;
        plan->set = tks_writable_values(c, set, plan->level);
        c->site = site;
        TKS_PUSH(c->scope, c->plans, *link = plan);
    }
    return *link;
}

static void fill_in(tks_schema_ctx *c, tks_plan *plan) {
    const tks_shapes *of = plan->set->of;
    c->site = plan->site;
    c->tested_key = plan->tested_key;
    c->level = tks_level_below(c, plan->level);
    c->compares = plan->compared;
    for (unsigned type = 0; type <= TKS_TYPE_NUMBER; type++)
        plan->has_value |= of[type].count > 0;
    for (uint32_t i = 0; i < of[TKS_TYPE_STRING].count; i++) {
        const tks_any_shape *shape = of[TKS_TYPE_STRING].items[i];
        plan->has_value |= shape->literals.count > 0;
        if (shape->literals.count || tks_plan_split_string(c, plan, shape->string.subset))
            continue;
        c->site = shape->string.min_site.keyword ? shape->string.min_site : plan->site;
        tks_language language = tks_exact_language(c, shape->string.subset);
        c->site = plan->site;
        if (!tks_language_is_empty(language)) {
            TKS_PUSH(c->scope, plan->strings, language);
            plan->has_value = true;
        }
    }
    for (uint32_t i = 0; i < of[TKS_TYPE_ARRAY].count; i++)
        tks_plan_array(c, plan, of[TKS_TYPE_ARRAY].items[i]);
    for (uint32_t i = 0; i < of[TKS_TYPE_OBJECT].count; i++)
        tks_plan_object(c, plan, of[TKS_TYPE_OBJECT].items[i]);
}

static bool has_container(tks_schema_ctx *c, const tks_plan *plan) {
    tks_spend(c->scope, 1);
    for (uint32_t i = 0; i < plan->objects.count; i++)
        if (tks_object_has_value(c, &plan->objects.items[i]))
            return true;
    for (uint32_t i = 0; i < plan->arrays.count; i++)
        if (tks_array_has_value(c, &plan->arrays.items[i]))
            return true;
    return false;
}

static void drop_empty_containers(tks_schema_ctx *c, tks_plan *plan) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < plan->objects.count; i++) {
        tks_limit_to_available_keys(&plan->objects.items[i]);
        if (tks_object_has_value(c, &plan->objects.items[i]))
            plan->objects.items[kept++] = plan->objects.items[i];
    }
    plan->objects.count = kept;
    kept = 0;
    for (uint32_t i = 0; i < plan->arrays.count; i++) {
        tks_check_item_counts(c, &plan->arrays.items[i]);
        if (tks_array_has_value(c, &plan->arrays.items[i]))
            plan->arrays.items[kept++] = plan->arrays.items[i];
    }
    plan->arrays.count = kept;
}

bool tks_drop_empty_object(tks_schema_ctx *c, tks_plan *plan) {
    bool had_it = false;
    for (uint32_t i = 0; i < plan->objects.count; i++) {
        tks_object_plan empty = plan->objects.items[i];
        empty.max = 0;
        if (tks_object_has_value(c, &empty)) {
            plan->objects.items[i].min = 1;
            had_it = true;
        }
    }
    drop_empty_containers(c, plan);
    plan->has_value = plan->objects.count > 0;
    return had_it;
}

static bool has_no_value(const tks_formula *formula) {
    return formula->set && formula->set->plan && !formula->set->plan->has_value;
}

/* A member or item that the set's only shape needs, and that has no value. */
static tks_formula *empty_child(const tks_set *set) {
    tks_shapes objects = set->of[TKS_TYPE_OBJECT];
    tks_shapes arrays = set->of[TKS_TYPE_ARRAY];
    if (objects.count + arrays.count != 1)
        return NULL;
    for (uint32_t i = 0; objects.count && i < objects.items[0]->object.properties.count; i++) {
        const tks_property *property = &objects.items[0]->object.properties.items[i];
        if (property->required && has_no_value(property->info.value))
            return property->info.value;
    }
    const tks_array_shape *array = arrays.count ? &arrays.items[0]->array : NULL;
    for (uint32_t i = 0; array && i < array->min && i <= array->prefix_count; i++)
        if (has_no_value(tks_array_item(array, i)))
            return tks_array_item(array, i);
    return NULL;
}

tks_schema_place tks_find_empty_part(tks_formula *formula) {
    tks_schema_place place = {0};
    for (; formula && !formula->expanding; formula = empty_child(formula->set)) {
        formula->expanding = true; /* a value that must contain itself ends the search */
        if (formula->kind == TKS_FORMULA_SCHEMA && formula->place.json)
            place = formula->place;
    }
    return place;
}

tks_plan *tks_plan_all(tks_schema_ctx *c, tks_formula *root) {
    c->level = c->spelling.style ? TKS_LEVEL_ARGUMENTS : TKS_LEVEL_JSON;
    tks_plan *root_plan = tks_plan_for(c, root);
    for (uint32_t i = 0; i < c->plans.count; i++)
        fill_in(c, c->plans.items[i]);
    c->tested_key = (tks_bytes){0};
    /* The least fixed point, so a value that must contain itself does not exist. Children mostly
     * come after their parents, so going backward takes few rounds. */
    for (bool changed = true; changed;) {
        changed = false;
        tks_spend(c->scope, c->plans.count);
        for (uint32_t i = c->plans.count; i--;) {
            tks_plan *plan = c->plans.items[i];
            if (!plan->has_value && has_container(c, plan))
                plan->has_value = changed = true;
            if (plan->compared && plan->has_value && c->most_needed > 1 &&
                plan->values.count < c->most_needed)
                changed |= tks_count_values(c, plan);
        }
    }
    for (uint32_t i = 0; i < c->plans.count; i++)
        drop_empty_containers(c, c->plans.items[i]);
    return root_plan;
}
