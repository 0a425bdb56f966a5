/* Making a diagram, from the top down. A node stands for the alternatives that still hold, so
 * conditions that are met, or not begun, make no difference to a level's width. */
#include "compile/schema/plan/plan.h"

typedef struct planning {
    tks_schema_ctx *ctx;
    const tks_object_shape *shape;
    tks_diagram *diagram;
    tks_planned_level *by_key; /* with their tests alone */
    tks_words *keys;           /* that each condition tests */
} planning;

static bool is_tested(const tks_schema_ctx *c, const tks_property *property) {
    return property->required || property->info.value != c->any;
}

static bool always_holds(const tks_schema_ctx *c, tks_shapes alternatives) {
    for (uint32_t i = 0; i < alternatives.count; i++) {
        const tks_object_shape *object = &alternatives.items[i]->object;
        uint32_t at = 0;
        while (at < object->properties.count && !is_tested(c, &object->properties.items[at]))
            at++;
        if (at == object->properties.count)
            return true;
    }
    return false;
}

static void add_tests(planning *p, tks_shapes alternatives) {
    tks_schema_ctx *c = p->ctx;
    tks_words *firsts = &p->diagram->first_alternatives;
    uint32_t condition = firsts->count - 1;
    for (uint32_t i = 0; i < alternatives.count; i++) {
        const tks_object_shape *object = &alternatives.items[i]->object;
        for (uint32_t j = 0; j < object->properties.count; j++) {
            const tks_property *property = &object->properties.items[j];
            if (!is_tested(c, property))
                continue;
            uint32_t key =
                (uint32_t)(tks_object_find(c, p->shape, property) - p->shape->properties.items);
            tks_planned_level *level = &p->by_key[key];
            if (!level->tests.count ||
                level->tests.items[level->tests.count - 1].condition != condition)
                TKS_PUSH(c->scope, p->keys[condition], key);
            TKS_PUSH(c->scope, level->tests,
                     (tks_key_test){condition, firsts->items[condition] + i, property, 0, false});
        }
    }
    TKS_PUSH(c->scope, *firsts, firsts->items[condition] + alternatives.count);
}

/* Of the conditions with keys to place, the first that is nearest its end among those begun. That
 * keeps few open at a time. `count` if there is none. */
static uint32_t next_condition(const planning *p, const uint32_t *placed, uint32_t count) {
    uint32_t best = count;
    uint32_t fewest = TKS_UNBOUNDED;
    tks_spend(p->ctx->scope, count / 4);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t left = placed[i] ? p->keys[i].count - placed[i] : TKS_UNBOUNDED - 1;
        if (left && left < fewest) {
            best = i;
            fewest = left;
        }
    }
    return best;
}

static void order_levels(planning *p) {
    tks_scope *scope = p->ctx->scope;
    uint32_t count = p->diagram->first_alternatives.count - 1;
    uint32_t *placed = TKS_NEW(scope, uint32_t, count); /* keys of each condition */
    for (uint32_t next; (next = next_condition(p, placed, count)) < count;) {
        for (uint32_t i = 0; i < p->keys[next].count; i++) {
            tks_planned_level level = p->by_key[p->keys[next].items[i]];
            level.key = p->keys[next].items[i];
            p->by_key[level.key].tests.count = 0;
            const tks_key_test *tests = level.tests.items;
            for (uint32_t j = 0; j < level.tests.count; j++)
                placed[tests[j].condition] += !j || tests[j - 1].condition != tests[j].condition;
            if (level.tests.count)
                TKS_PUSH(scope, p->diagram->levels, level);
        }
    }
}

static void plan_classes(tks_schema_ctx *c, tks_planned_level *level, tks_formula *values) {
    tks_formulas formulas = {0};
    for (uint32_t i = 0; i < level->tests.count; i++) {
        tks_key_test *test = &level->tests.items[i];
        tks_formula *formula = test->property->info.value;
        while (test->formula < formulas.count && formulas.items[test->formula] != formula)
            test->formula++;
        tks_spend(c->scope, test->formula / 4);
        if (test->formula == formulas.count)
            TKS_PUSH(c->scope, formulas, formula);
    }
    tks_value_classes classes = tks_classify_values(c, values, formulas.items, formulas.count);
    level->results = classes.items;
    for (uint32_t i = 0; i < classes.count; i++)
        TKS_PUSH(c->scope, level->classes, tks_plan_for(c, classes.items[i].values));
}

tks_diagram *tks_plan_diagram(tks_schema_ctx *c, const tks_object_shape *shape,
                              const tks_planned_key *keys) {
    tks_diagram *diagram = TKS_NEW(c->scope, tks_diagram, 1);
    planning p = {c, shape, diagram, TKS_NEW(c->scope, tks_planned_level, shape->properties.count),
                  TKS_NEW(c->scope, tks_words, shape->conditions.count)};
    c->site = diagram->site = shape->conditions.items[shape->conditions.count - 1].site;
    TKS_PUSH(c->scope, diagram->first_alternatives, 0);
    for (uint32_t i = 0; i < shape->conditions.count; i++)
        if (!always_holds(c, shape->conditions.items[i].alternatives))
            add_tests(&p, shape->conditions.items[i].alternatives);
    order_levels(&p);
    const tks_words *firsts = &diagram->first_alternatives;
    bool *has_later = TKS_NEW(c->scope, bool, firsts->items[firsts->count - 1]);
    tks_bytes outer_key = c->tested_key;
    for (uint32_t i = diagram->tested_count = diagram->levels.count; i--;) {
        tks_planned_level *level = &diagram->levels.items[i];
        c->tested_key = keys[level->key].name;
        plan_classes(c, level, keys[level->key].formula);
        for (uint32_t at = 0; at < level->tests.count; at++) {
            tks_key_test *test = &level->tests.items[at];
            test->is_last = !has_later[test->alternative];
            has_later[test->alternative] = true;
        }
    }
    c->tested_key = outer_key;
    return diagram->levels.count ? diagram : NULL;
}

/* ---- Nodes ---- */

/* A node's words: the keys that must still come, those that still may, and a bit for each
 * alternative that holds so far. A condition that is met has none of its bits. */
enum { LEAST, MOST, BITS };

typedef struct building {
    tks_schema_ctx *ctx;
    tks_diagram *diagram;
    size_t bytes;                    /* of a node */
    tks_map known;                   /* the nodes of the next level */
    TKS_VEC(const uint32_t *) nodes; /* all of them, in order */
} building;

static uint32_t node_for(building *b, uint32_t *node, uint32_t levels_left) {
    if (node[LEAST] > levels_left)
        return TKS_NODE_DEAD;
    if (!levels_left)
        return TKS_NODE_END;
    node[MOST] = tks_min(node[MOST], levels_left);
    tks_map_entry *entry = tks_map_add(b->ctx->scope, &b->known, node, b->bytes);
    if (!entry->number) {
        entry->number = TKS_FIRST_NODE + b->nodes.count;
        TKS_PUSH(b->ctx->scope, b->nodes, (const uint32_t *)entry->key);
    }
    return (uint32_t)entry->number;
}

/* Applies the level's tests to the bits. False if some condition fails. */
static bool apply_tests(const building *b, const tks_planned_level *level, uint32_t edge,
                        uint32_t *bits) {
    const tks_key_test *test = level->tests.items;
    for (uint32_t left = level->tests.count; left;) {
        uint32_t condition = test->condition;
        const uint32_t *range = b->diagram->first_alternatives.items + condition;
        bool is_met = false;
        bool has_lost = false;
        bool holds = false;
        for (; left && test->condition == condition; left--, test++) {
            if (!tks_bit_test(bits, test->alternative))
                continue;
            bool passes =
                edge ? level->results[edge - 1].passes[test->formula] : !test->property->required;
            is_met |= passes && test->is_last;
            has_lost |= !passes;
            if (!passes)
                tks_bit_clear(bits, test->alternative);
        }
        tks_spend(b->ctx->scope, range[1] - range[0]);
        for (uint32_t alternative = range[0]; alternative < range[1]; alternative++) {
            holds |= tks_bit_test(bits, alternative);
            if (is_met)
                tks_bit_clear(bits, alternative);
        }
        if (has_lost && !holds)
            return false;
    }
    return true;
}

static void add_edges(building *b, tks_planned_level *level, bool required, uint32_t levels_left) {
    tks_schema_ctx *c = b->ctx;
    uint32_t *next = tks_reserve(c->scope, 1, b->bytes);
    b->known = (tks_map){0};
    level->edges = (tks_words){0};
    for (uint32_t node = 0; node < level->node_count; node++) {
        for (uint32_t edge = 0; edge <= level->classes.count; edge++) {
            memcpy(next, b->nodes.items[level->first_node - TKS_FIRST_NODE + node], b->bytes);
            tks_spend(c->scope, 4 + b->bytes / 16);
            bool allowed = edge ? next[MOST]-- > 0 : !required;
            next[LEAST] -= edge && next[LEAST];
            TKS_PUSH(c->scope, level->edges,
                     allowed && apply_tests(b, level, edge, next + BITS)
                         ? node_for(b, next, levels_left)
                         : TKS_NODE_DEAD);
            if (++b->diagram->edge_count > c->options->max_states)
                TKS_FAIL_AT_KEYWORD(
                    c, b->diagram->site, TKS_ERROR_LIMIT,
                    "the conditions on the object's keys need more states than the limit "
                    "max_states (%u)",
                    c->options->max_states);
        }
    }
}

/* The bounds on the number of keys that the machine cannot keep to without the diagram. */
static tks_key_counts counts_of(const tks_object_plan *object) {
    bool is_open = tks_available_keys(object);
    uint32_t most = is_open || object->max < object->key_count ? object->max : TKS_UNBOUNDED;
    return (tks_key_counts){is_open || object->min <= object->required_count ? 0 : object->min,
                            most, is_open && most != TKS_UNBOUNDED};
}

/* To be counted, every key needs a level. */
static void choose_levels(tks_schema_ctx *c, tks_object_plan *object) {
    tks_diagram *diagram = object->diagram;
    bool counts = diagram->counts.least || diagram->counts.most != TKS_UNBOUNDED;
    diagram->levels.count = diagram->tested_count;
    for (uint32_t i = 0; i < object->key_count; i++)
        object->keys[i].level = 0;
    for (uint32_t i = 0; i < diagram->levels.count; i++)
        object->keys[diagram->levels.items[i].key].level = i + 1;
    for (uint32_t i = 0; counts && i < object->key_count; i++) {
        if (object->keys[i].level)
            continue;
        TKS_PUSH(c->scope, diagram->levels,
                 (tks_planned_level){.key = i, .classes = {&object->keys[i].value, 1, 1}});
        object->keys[i].level = diagram->levels.count;
    }
}

static void build(tks_schema_ctx *c, tks_object_plan *object) {
    tks_diagram *diagram = object->diagram;
    tks_key_counts counts = counts_of(object);
    if (diagram->roots.count && counts.least == diagram->counts.least &&
        counts.most == diagram->counts.most && counts.has_others == diagram->counts.has_others)
        return;
    diagram->counts = counts;
    diagram->roots.count = diagram->edge_count = 0;
    choose_levels(c, object);
    uint32_t level_count = diagram->levels.count;
    uint32_t alternatives =
        diagram->first_alternatives.items[diagram->first_alternatives.count - 1];
    building b = {
        .ctx = c, .diagram = diagram, .bytes = (BITS + alternatives / 32 + (size_t)1) * 4};
    uint32_t *root = memset(tks_reserve(c->scope, 1, b.bytes), 0xFF, b.bytes);
    uint32_t most = tks_min(counts.most, level_count);
    for (uint32_t room = counts.has_others ? 0 : most; room <= most; room++) {
        root[LEAST] = counts.least;
        root[MOST] = room;
        TKS_PUSH(c->scope, diagram->roots, node_for(&b, root, level_count));
    }
    for (uint32_t i = 0, done = 0; i < level_count; i++) {
        tks_planned_level *level = &diagram->levels.items[i];
        level->first_node = TKS_FIRST_NODE + done;
        level->node_count = b.nodes.count - done;
        done = b.nodes.count;
        add_edges(&b, level, object->keys[level->key].required, level_count - 1 - i);
    }
    diagram->node_count = TKS_FIRST_NODE + b.nodes.count;
}

tks_count tks_count_paths(tks_schema_ctx *c, tks_object_plan *object) {
    build(c, object);
    const tks_diagram *diagram = object->diagram;
    tks_count *paths = TKS_NEW(c->scope, tks_count, diagram->node_count);
    paths[TKS_NODE_END].count = 1;
    tks_spend(c->scope, diagram->edge_count);
    for (uint32_t i = diagram->levels.count; i--;) {
        const tks_planned_level *level = &diagram->levels.items[i];
        const uint32_t *edge = level->edges.items;
        for (uint32_t node = 0; node < level->node_count; node++) {
            tks_count total = paths[*edge++];
            for (uint32_t j = 0; j < level->classes.count; j++)
                total =
                    tks_count_add(total, tks_count_multiply(paths[*edge++],
                                                            tks_count_of(level->classes.items[j])));
            paths[level->first_node + node] = total;
        }
    }
    /* Of the undeclared keys, only the extra ones have to take room. */
    uint32_t room = diagram->counts.most - tks_min(object->extras.count, diagram->counts.most);
    return paths[diagram->roots.items[tks_min(room, diagram->roots.count - 1)]];
}
