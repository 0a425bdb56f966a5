/* Planning an object: the languages of its undeclared keys, and the keys that meet its
 * requirements.
 *
 * A requirement (see tks_key_requirement) is met by a declared key, which then becomes required, or
 * by an *extra key*: an undeclared one that the object must have. Each way to meet them all is a
 * *variant*, and gets a plan of its own. */
#include "compile/schema/plan/plan.h"

enum {
    SPARE_KEYS = 64,        /* beyond those that an object needs, if all its keys must differ */
    MOST_LISTED_KEYS = 1024 /* of a pattern with too few, which then become declared keys */
};

/* An undeclared key that meets one or more requirements. Its value also fits its rule. */
typedef struct extra_key {
    tks_text_set keys;
    tks_formula *value;
    tks_formula *plain_value; /* what the rule alone asks */
    tks_error_site site;
} extra_key;

/* An object whose first `met_count` requirements are met, by declared keys or by extra ones. */
typedef struct object_variant {
    tks_object_shape shape;
    uint32_t met_count;
    TKS_VEC(extra_key) extras;
} object_variant;

/* What the variants of one shape share. */
typedef struct object_planner {
    tks_schema_ctx *ctx;
    tks_plan *plan;
    const tks_any_shape *shape;
    bool closed;
    TKS_VEC(object_variant) waiting;
    tks_planned_rule too_few; /* if `available` is not 0: keys to declare, and start again */
} object_planner;

/* The matcher keeps an undeclared key from ending as a declared one. That is exact if the key can
 * always go on instead; where it might not, the names are taken out of the language. */
static tks_language undeclared_keys(tks_schema_ctx *c, const tks_object_shape *shape,
                                    tks_text_set keys, tks_syntax_level level) {
    keys = tks_writable_keys(c, keys, level);
    if (keys.min > keys.max)
        return tks_texts_language(c, keys);
    bool endless = keys.max == TKS_UNBOUNDED &&
                   (!keys.cached || (tks_texts_language(c, keys).dfa->flags & TKS_DFA_ENDLESS));
    bool may_get_stuck = keys.cached && keys.cached != c->any_raw_key;
    tks_bytes_vec names = {0};
    for (uint32_t i = 0; !endless && i < shape->properties.count; i++) {
        tks_bytes name = shape->properties.items[i].name;
        if ((may_get_stuck || name.length >= keys.max) && tks_texts_contain(c, keys, name))
            TKS_PUSH(c->scope, names, name);
    }
    if (names.count)
        keys = tks_texts_intersect(c, keys, tks_texts_except(c, names.items, names.count));
    return tks_exact_language(c, keys);
}

/* A repeated key counts once, and its last value wins. False if some keys have to be declared. */
static bool keep_keys_distinct(object_planner *job, const object_variant *variant,
                               tks_object_plan *object) {
    tks_schema_ctx *c = job->ctx;
    if (object->min > object->required_count + 1) {
        object->flags = TKS_OBJECT_DISTINCT_TO_MIN;
        c->site = variant->shape.min_site;
    }
    if (job->plan->compared)
        object->flags = TKS_OBJECT_DISTINCT;
    for (uint32_t at = 0; at < variant->extras.count; at++) {
        const extra_key *key = &variant->extras.items[at];
        if (key->value != key->plain_value) {
            object->flags = TKS_OBJECT_DISTINCT;
            c->site = key->site;
        }
    }
    uint64_t needed = (uint64_t)object->key_count + object->min + object->extras.count +
                      (object->flags & TKS_OBJECT_DISTINCT ? SPARE_KEYS : 0);
    uint32_t rule_count = object->rules.count;
    for (uint32_t i = 0; object->flags && i < rule_count + object->extras.count; i++) {
        tks_planned_rule *rule =
            i < rule_count ? &object->rules.items[i] : &object->extras.items[i - rule_count];
        rule->available = tks_count_texts(c->scope, rule->keys);
        if (rule->available == TKS_UNBOUNDED || rule->available >= needed)
            continue;
        if (rule->available > MOST_LISTED_KEYS)
            tks_fail(c->scope, TKS_ERROR_UNSUPPORTED,
                     "it needs distinct keys from a pattern that has only %u", rule->available);
        job->too_few = *rule;
        return false;
    }
    return true;
}

static bool keeps_order(const tks_schema_ctx *c, const tks_property *property) {
    tks_key_order order = c->options->key_order;
    return property->ordered && (order == TKS_KEY_ORDER_SCHEMA ||
                                 (order == TKS_KEY_ORDER_REQUIRED && property->always_required));
}

static void plan_declared(object_planner *job, const tks_object_shape *shape,
                          tks_object_plan *object) {
    tks_schema_ctx *c = job->ctx;
    object->keys = tks_reserve(c->scope, shape->properties.count, sizeof *object->keys);
    for (uint32_t i = 0; i < shape->properties.count; i++) {
        const tks_property *property = &shape->properties.items[i];
        bool allowed = (!job->closed || property->info.mentioned) &&
                       tks_can_write_key(c, property->name, job->plan->level);
        tks_formula *value = allowed ? property->info.value : c->none;
        object->keys[i] = (tks_planned_key){property->name,         value,
                                            tks_plan_for(c, value), 0,
                                            property->required,     !keeps_order(c, property)};
        object->required_count += property->required;
    }
    if (shape->conditions.count)
        object->diagram = tks_plan_diagram(c, shape, object->keys);
}

static void plan_variant(object_planner *job, const object_variant *variant) {
    tks_schema_ctx *c = job->ctx;
    const tks_object_shape *shape = &variant->shape;
    tks_object_plan object = {.shape = job->shape,
                              .key_count = shape->properties.count,
                              .min = shape->min,
                              .max = shape->max};
    for (uint32_t i = 0; i < variant->extras.count; i++) {
        const extra_key *extra = &variant->extras.items[i];
        tks_language keys = undeclared_keys(c, shape, extra->keys, job->plan->level);
        if (tks_language_is_empty(keys))
            return;
        TKS_PUSH(c->scope, object.extras,
                 (tks_planned_rule){keys, tks_plan_for(c, extra->value), TKS_UNBOUNDED});
    }
    plan_declared(job, shape, &object);
    for (uint32_t i = 0; i < shape->rules.count; i++) {
        const tks_key_rule *rule = &shape->rules.items[i];
        if (rule->info.value == c->none || (job->closed && !rule->info.mentioned))
            continue;
        tks_language keys = undeclared_keys(c, shape, rule->keys, job->plan->level);
        if (!tks_language_is_empty(keys))
            TKS_PUSH(c->scope, object.rules,
                     (tks_planned_rule){keys, tks_plan_for(c, rule->info.value), TKS_UNBOUNDED});
    }
    if (!keep_keys_distinct(job, variant, &object))
        return;
    if (c->options->key_order == TKS_KEY_ORDER_REQUIRED)
        object.flags |= TKS_OBJECT_UNDECLARED_FLOAT;
    if (job->plan->compared)
        object.flags |= TKS_CONTAINER_COMPARED;
    TKS_PUSH(c->scope, job->plan->objects, object);
}

/* ---- Requirements ---- */

static void queue_variant(object_planner *job, object_variant variant) {
    variant.met_count++;
    TKS_PUSH(job->ctx->scope, job->waiting, variant);
}

/* Whether a key that the object has anyway meets the requirement. */
static bool is_met(tks_schema_ctx *c, const object_variant *variant,
                   const tks_key_requirement *requirement) {
    const tks_object_shape *shape = &variant->shape;
    for (uint32_t at = 0; at < variant->extras.count; at++) {
        const extra_key *key = &variant->extras.items[at];
        if (tks_texts_equal(tks_texts_intersect(c, key->keys, requirement->keys), key->keys) &&
            tks_known_empty(c, tks_formula_without(c, key->value, requirement->value)))
            return true;
    }
    for (uint32_t i = 0; i < shape->properties.count; i++) {
        const tks_property *property = &shape->properties.items[i];
        if (property->required && tks_name_can_meet(c, requirement, property) &&
            tks_known_empty(c, tks_formula_without(c, property->info.value, requirement->value)))
            return true;
    }
    return false;
}

static void meet_by_declared(object_planner *job, object_variant variant,
                             const tks_key_requirement *requirement) {
    tks_schema_ctx *c = job->ctx;
    for (uint32_t i = 0; i < variant.shape.properties.count; i++) {
        tks_property property = variant.shape.properties.items[i];
        if (!tks_name_can_meet(c, requirement, &property))
            continue;
        property.info.value = tks_formula_and(c, property.info.value, requirement->value);
        if (tks_known_empty(c, property.info.value))
            continue;
        object_variant chosen = variant;
        property.required = true;
        chosen.shape = tks_object_with(c, variant.shape, property);
        queue_variant(job, chosen);
    }
}

/* Queues the variant in which its `index`th extra key, which may be a new one, meets the
 * requirement. Returns that key, or NULL if there is none such. */
static const extra_key *meet_by_extra(object_planner *job, object_variant variant, uint32_t index,
                                      extra_key key, const tks_key_requirement *requirement) {
    tks_schema_ctx *c = job->ctx;
    tks_formula *value = tks_formula_and(c, key.value, requirement->value);
    if (tks_known_empty(c, value))
        return NULL;
    key.keys = tks_texts_intersect(c, key.keys, requirement->keys);
    if (tks_texts_are_empty(c, key.keys))
        return NULL;
    key.site = value == key.value && key.site.keyword ? key.site : requirement->site;
    key.value = value;
    TKS_UNSHARE(c, variant.extras, 1);
    variant.extras.items[index] = key;
    variant.extras.count += index == variant.extras.count;
    queue_variant(job, variant);
    return &variant.extras.items[index];
}

static void meet_by_undeclared(object_planner *job, object_variant variant,
                               const tks_key_requirement *requirement) {
    tks_schema_ctx *c = job->ctx;
    for (uint32_t i = 0; i < variant.extras.count; i++)
        meet_by_extra(job, variant, i, variant.extras.items[i], requirement);
    for (uint32_t at = 0; at < variant.shape.rules.count; at++) {
        const tks_key_rule *rule = &variant.shape.rules.items[at];
        if (job->closed && !rule->info.mentioned)
            continue;
        extra_key plain = {rule->keys, rule->info.value, rule->info.value, {0}};
        const extra_key *added =
            meet_by_extra(job, variant, variant.extras.count, plain, requirement);
        /* A second key is of no use if it would serve as well as the first. */
        for (uint32_t i = 0; added && i < variant.extras.count; i++) {
            if (variant.extras.items[i].value == plain.value &&
                tks_texts_equal(tks_texts_intersect(c, added->keys, variant.extras.items[i].keys),
                                added->keys)) {
                job->waiting.count--;
                break;
            }
        }
    }
}

/* Stops early if some keys have to be declared. */
static void plan_variants(object_planner *job, tks_object_shape shape) {
    tks_schema_ctx *c = job->ctx;
    for (object_variant variant = {.shape = shape};;
         variant = job->waiting.items[--job->waiting.count]) {
        if (variant.met_count == shape.requirements.count) {
            plan_variant(job, &variant);
        } else {
            const tks_key_requirement *requirement = &shape.requirements.items[variant.met_count];
            c->site = requirement->site;
            if (is_met(c, &variant, requirement)) {
                queue_variant(job, variant);
            } else {
                meet_by_declared(job, variant, requirement);
                meet_by_undeclared(job, variant, requirement);
            }
        }
        if (job->plan->objects.count + job->waiting.count > c->options->max_alternatives)
            tks_fail_too_many_shapes(c);
        if (!job->waiting.count || job->too_few.available)
            return;
    }
}

static bool declares_keys(const tks_object_shape *object) {
    for (uint32_t i = 0; i < object->properties.count; i++)
        if (object->properties.items[i].ordered)
            return true;
    for (uint32_t i = 0; i < object->conditions.count; i++)
        for (uint32_t j = 0; j < object->conditions.items[i].alternatives.count; j++)
            if (declares_keys(&object->conditions.items[i].alternatives.items[j]->object))
                return true;
    return false;
}

void tks_plan_object(tks_schema_ctx *c, tks_plan *plan, const tks_any_shape *shape) {
    tks_object_shape object = shape->object;
    bool closed = ((c->options->closed || c->options->closed_unless_bare) && !shape->full) ||
                  (c->spelling.closes_declared && declares_keys(&object));
    if (closed)
        object = tks_object_limit_uncovered(c, object, false, c->none);
    for (uint32_t first = plan->objects.count;; plan->objects.count = first) {
        object_planner job = {.ctx = c, .plan = plan, .shape = shape, .closed = closed};
        plan_variants(&job, object);
        if (!job.too_few.available)
            return;
        const tks_bytes *keys = tks_list_texts(c->scope, job.too_few.keys, job.too_few.available);
        TKS_UNSHARE(c, object.properties, job.too_few.available);
        for (uint32_t i = 0; i < job.too_few.available; i++)
            tks_object_declare(c, &object, keys[i]);
    }
}

/* ---- Once the members have plans ---- */

bool tks_object_has_value(tks_schema_ctx *c, tks_object_plan *object) {
    uint32_t available = 0;
    tks_spend(c->scope, object->key_count);
    for (uint32_t i = 0; i < object->key_count; i++) {
        if (object->keys[i].required && !object->keys[i].value->has_value)
            return false;
        available += object->keys[i].value->has_value;
    }
    for (uint32_t i = 0; i < object->extras.count; i++)
        if (!object->extras.items[i].value->has_value)
            return false;
    if (object->required_count + object->extras.count > object->max || object->min > object->max ||
        (available < object->min && !tks_available_keys(object)))
        return false;
    return !object->diagram || tks_count_paths(c, object).count;
}

void tks_drop_impossible_objects(tks_schema_ctx *c, tks_plan *plan) {
    uint32_t kept = 0;
    for (uint32_t at = 0; at < plan->objects.count; at++) {
        tks_object_plan *object = &plan->objects.items[at];
        /* With no more keys than this, some new key is always left, and one for each extra key. */
        uint32_t most = object->flags & TKS_OBJECT_DISTINCT ? tks_available_keys(object) : 0;
        for (uint32_t i = 0; i < object->extras.count; i++)
            most = tks_min(most, object->extras.items[i].available);
        if (most)
            object->max = tks_min(object->max, most);
        if (tks_object_has_value(c, object))
            plan->objects.items[kept++] = *object;
    }
    plan->objects.count = kept;
}
