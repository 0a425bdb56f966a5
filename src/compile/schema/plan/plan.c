/* Planning a whole schema: filling in every plan that the root reaches, and then finding which of
 * them have a value. */
#include "compile/schema/plan/plan.h"

tks_plan *tks_plan_for(tks_schema_ctx *c, tks_formula *formula) {
    tks_set *set = tks_expand(c, formula);
    tks_plan **link = &set->plan;
    while (*link && ((*link)->level != c->level || (*link)->compared != c->compares))
        link = &(*link)->sibling;
    if (!*link) {
        tks_plan plan = {.set = set,
                         .level = c->level,
                         .compared = c->compares,
                         .site = formula->site,
                         .tested_key = c->tested_key};
        TKS_PUSH(c->scope, c->plans, *link = tks_clone(c->scope, &plan, 1, sizeof plan));
    }
    return *link;
}

/* The level of a value's members and items. */
static tks_syntax_level level_below(const tks_style *style, tks_syntax_level level) {
    if (level == TKS_LEVEL_STYLED && tks_style_is_tagged(style) && !style->nested)
        return TKS_LEVEL_JSON;
    return level == TKS_LEVEL_JSON ? level : TKS_LEVEL_STYLED;
}

static void fill_in(tks_schema_ctx *c, tks_plan *plan) {
    c->site = plan->site;
    c->tested_key = plan->tested_key;
    c->level = level_below(c->spelling.style, plan->level);
    c->compares = plan->compared;
    plan->set = tks_writable_values(c, plan->set, plan->level);
    const tks_shapes *of = plan->set->of;
    for (unsigned type = 0; type <= TKS_JSON_NUMBER; type++)
        plan->has_value |= of[type].count > 0;
    for (uint32_t i = 0; i < of[TKS_JSON_STRING].count; i++) {
        const tks_any_shape *shape = of[TKS_JSON_STRING].items[i];
        if (shape->literals.count)
            plan->has_value = true;
        else
            tks_plan_string(c, plan, &shape->string);
    }
    for (uint32_t i = 0; i < of[TKS_JSON_ARRAY].count; i++)
        tks_plan_array(c, plan, of[TKS_JSON_ARRAY].items[i]);
    for (uint32_t i = 0; i < of[TKS_JSON_OBJECT].count; i++)
        tks_plan_object(c, plan, of[TKS_JSON_OBJECT].items[i]);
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
    tks_drop_impossible_objects(c, plan);
    plan->has_value = plan->objects.count > 0;
    return had_it;
}

static bool has_no_value(const tks_formula *formula) {
    return formula->set && formula->set->plan && !formula->set->plan->has_value;
}

/* A member or item that the set's only shape needs, and that has no value. */
static tks_formula *empty_child(const tks_set *set) {
    tks_shapes objects = set->of[TKS_JSON_OBJECT];
    tks_shapes arrays = set->of[TKS_JSON_ARRAY];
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
    for (uint32_t i = 0; i < c->plans.count; i++) {
        tks_drop_impossible_objects(c, c->plans.items[i]);
        tks_drop_impossible_arrays(c, c->plans.items[i]);
    }
    return root_plan;
}
