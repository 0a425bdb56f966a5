/* Formulas over subschemas. Each is made only once, and is expanded into a set on demand. */
#include "compile/schema/sets/model.h"

/* How many levels into a value a probe looks. */
enum { MAX_PROBE_DEPTH = 8 };

static tks_formula *fixed_formula(tks_schema_ctx *c, unsigned types) {
    tks_formula formula = {.probed = true, .known_empty = !types, .set = tks_set_plain(c, types)};
    return tks_clone(c->scope, &formula, 1, sizeof formula);
}

void tks_formulas_init(tks_schema_ctx *c) {
    tks_any_shape *full = TKS_NEW(c->scope, tks_any_shape, TKS_TYPE_COUNT);
    tks_key_rule *rule = TKS_NEW(c->scope, tks_key_rule, 1);
    for (unsigned type = 0; type < TKS_TYPE_COUNT; type++) {
        full[type].full = true;
        c->full[type] = &full[type];
    }
    c->any = fixed_formula(c, TKS_ALL_TYPES);
    c->none = fixed_formula(c, 0);
    c->any->negation = c->none;
    c->none->negation = c->any;
    *rule = (tks_key_rule){TKS_ALL_TEXTS, {.value = c->any}};
    full[TKS_JSON_STRING].string =
        (tks_string_shape){.subset = TKS_ALL_TEXTS, .superset = TKS_ALL_TEXTS};
    full[TKS_JSON_ARRAY].array = (tks_array_shape){.items = &c->any, .max = TKS_UNBOUNDED};
    full[TKS_JSON_OBJECT].object = (tks_object_shape){.rules = {rule, 1, 1}, .max = TKS_UNBOUNDED};
}

static tks_formula *formula_for(tks_schema_ctx *c, const void *key, size_t size,
                                tks_formula *model) {
    tks_map_entry *entry = tks_map_add(c->scope, &c->formulas, key, size);
    model->site = c->site;
    if (!entry->pointer)
        entry->pointer = tks_clone(c->scope, model, 1, sizeof *model);
    return entry->pointer;
}

tks_formula *tks_formula_at(tks_schema_ctx *c, tks_schema_place place, bool annotated) {
    const tks_json *json = place.json;
    if (json->kind == TKS_JSON_TRUE || (json->kind == TKS_JSON_OBJECT && !json->count))
        return c->any;
    if (json->kind == TKS_JSON_FALSE)
        return c->none;
    /* The key is the address of the value, whose low bits say how it is read, and any dynamic
     * anchors. */
    uintptr_t key[] = {(uintptr_t)json | (uintptr_t)annotated << 1,
                       (uintptr_t)place.resource->bindings};
    return formula_for(
        c, key, key[1] ? sizeof key : sizeof *key,
        &(tks_formula){.kind = TKS_FORMULA_SCHEMA, .annotated = annotated, .place = place});
}

tks_formula *tks_formula_constant(tks_schema_ctx *c, const tks_json *value) {
    uintptr_t key = (uintptr_t)value | 1;
    return formula_for(c, &key, sizeof key,
                       &(tks_formula){.kind = TKS_FORMULA_CONSTANT, .place.json = value});
}

tks_formula *tks_formula_not(tks_schema_ctx *c, tks_formula *formula) {
    if (!formula->negation) {
        tks_formula negation = {.kind = TKS_FORMULA_NOT, .negation = formula, .site = c->site};
        formula->negation = tks_clone(c->scope, &negation, 1, sizeof negation);
    }
    return formula->negation;
}

/* Any other formula is an AND of itself alone. */
static tks_formulas operands_of(tks_formula **formula) {
    return (*formula)->kind == TKS_FORMULA_AND ? (*formula)->operands
                                               : (tks_formulas){formula, 1, 1};
}

tks_formula *tks_formula_and(tks_schema_ctx *c, tks_formula *a, tks_formula *b) {
    if (a == b || b == c->any || a == c->none)
        return a;
    if (a == c->any || b == c->none)
        return b;
    tks_formulas all = operands_of(&a);
    tks_formulas added = operands_of(&b);
    TKS_UNSHARE(c, all, added.count);
    tks_spend(c->scope, (uint64_t)all.count * added.count);
    for (uint32_t i = 0; i < added.count; i++) {
        bool is_new = true;
        for (uint32_t j = 0; j < all.count; j++) {
            if (all.items[j] == added.items[i]->negation)
                return c->none;
            is_new &= all.items[j] != added.items[i];
        }
        if (is_new)
            all.items[all.count++] = added.items[i];
    }
    return formula_for(c, all.items, all.count * sizeof(tks_formula *),
                       &(tks_formula){.kind = TKS_FORMULA_AND, .operands = all});
}

/* Negations go last: taking away from a small set makes far fewer shapes than a complement. */
static tks_set *expand_and(tks_schema_ctx *c, tks_formulas operands) {
    tks_set *set = c->any->set;
    for (uint32_t i = 0; i < operands.count; i++)
        if (operands.items[i]->kind != TKS_FORMULA_NOT)
            set = tks_set_intersect(c, set, tks_expand(c, operands.items[i]));
    for (uint32_t i = 0; i < operands.count; i++) {
        if (operands.items[i]->kind != TKS_FORMULA_NOT)
            continue;
        c->site = operands.items[i]->site;
        set = tks_set_subtract(c, set, tks_expand(c, operands.items[i]->negation));
    }
    return set;
}

tks_set *tks_expand(tks_schema_ctx *c, tks_formula *formula) {
    if (formula->set)
        return formula->set;
    if (formula->expanding)
        tks_fail(c->scope, TKS_ERROR_UNSUPPORTED,
                 "the schema applies itself to the same value, without end");
    if (c->expanding.count > c->options->max_ref_depth)
        tks_fail(c->scope, TKS_ERROR_LIMIT,
                 "schemas apply one another deeper than the limit max_ref_depth (%u)",
                 c->options->max_ref_depth);
    tks_check_stack(c->scope);
    tks_error_site outer = c->site;
    c->site = formula->site;
    TKS_PUSH(c->scope, c->expanding, formula);
    formula->expanding = true;
    if (formula->kind == TKS_FORMULA_SCHEMA)
        formula->set = c->read_schema(c, formula->place, formula->annotated);
    else if (formula->kind == TKS_FORMULA_CONSTANT)
        formula->set = tks_set_of_constants(c, formula->place.json, 1);
    else
        formula->set = expand_and(c, operands_of(&formula));
    formula->expanding = false;
    c->expanding.count--;
    c->site = outer;
    return formula->set;
}

typedef struct probe {
    tks_schema_ctx *ctx;
    tks_formula *formula;
} probe;

static void run_probe(tks_scope *scope, void *argument) {
    const probe *p = argument;
    const tks_set *set = tks_expand(p->ctx, p->formula);
    for (unsigned type = 0; type < TKS_TYPE_COUNT; type++) {
        for (uint32_t i = 0; i < set->of[type].count; i++) {
            tks_spend(scope, 1);
            if (!tks_shape_known_empty(p->ctx, type, set->of[type].items[i]))
                return;
        }
    }
    p->formula->known_empty = true;
}

/* A probe may run into a formula that is being expanded, or into a fault. Then it learns nothing:
 * if the formula matters, it is expanded again later, and a real fault is reported then. */
bool tks_known_empty(tks_schema_ctx *c, tks_formula *formula) {
    if (formula->probed || formula->expanding || c->probe_depth == MAX_PROBE_DEPTH)
        return formula->known_empty;
    tks_error_site site = c->site;
    uint32_t depth = c->expanding.count;
    formula->probed = true;
    c->probe_depth++;
    tks_status status = tks_try(c->scope, run_probe, &(probe){c, formula});
    c->probe_depth--;
    while (c->expanding.count > depth)
        c->expanding.items[--c->expanding.count]->expanding = false;
    c->site = site;
    if (status == TKS_ERROR_MEMORY || (status && !c->scope->work_left))
        tks_throw(c->scope);
    return formula->known_empty;
}
