/* Writing an object's diagram into the program. Classes that have no value are left out. */
#include "compile/schema/lower/lower.h"
#include "machine/keys.h"

static tks_level_record write_level(tks_lowerer *l, const tks_planned_level *level, tks_bytes key,
                                    bool styled) {
    tks_words values = {0};
    tks_words edges = {0};
    for (uint32_t i = 0; i < level->classes.count; i++)
        if (level->classes.items[i]->has_value)
            TKS_PUSH(l->scope, values, tks_member_for(l, level->classes.items[i], key, styled));
    for (uint32_t i = 0; i < level->edges.count; i++) {
        uint32_t edge = i % (level->classes.count + 1);
        if (!edge || level->classes.items[edge - 1]->has_value)
            TKS_PUSH(l->scope, edges, level->edges.items[i]);
    }
    tks_level_record record = {.first_node = level->first_node, .node_count = level->node_count};
    record.class_count = values.count;
    record.values = tks_append_words(l, values);
    record.edges = tks_append_words(l, edges);
    return record;
}

uint32_t tks_write_diagram(tks_lowerer *l, const tks_object_plan *plan,
                           const tks_object_record *object, const tks_table_entry *entries) {
    const tks_diagram *diagram = plan->diagram;
    uint32_t move_count = TKS_MOVE_DECLARED + object->ordered_count + object->floating_count;
    if (diagram->levels.count + move_count / 16 + sizeof(tks_frame) > TKS_CELL_MAX_WORDS)
        tks_fail(l->scope, TKS_ERROR_LIMIT, "an object with conditions has too many keys");
    tks_diagram_record record = {.level_count = diagram->levels.count,
                                 .node_count = diagram->node_count,
                                 .edge_count = diagram->edge_count,
                                 .roots = tks_append_words(l, diagram->roots),
                                 .root_count = diagram->roots.count};
    record.levels_by_move = tks_builder_reserve(l->builder, move_count);
    tks_level_record *levels = TKS_NEW(l->scope, tks_level_record, record.level_count);
    for (uint32_t i = 0; i < record.level_count; i++) {
        const tks_planned_level *level = &diagram->levels.items[i];
        levels[i] = write_level(l, level, plan->keys[level->key].name, object->marks.first);
    }
    for (uint32_t i = 0; i < *tks_words_at(l, object->keys); i++) {
        const tks_literal *key = &entries[i].literal;
        if (!(key->flags & TKS_KEY_IN_DIAGRAM))
            continue;
        uint32_t level = entries[i].level - 1;
        levels[level].key = i;
        levels[level].move = tks_move_of(object, key->flags, key->rank);
        *tks_words_at(l, record.levels_by_move + levels[level].move) = level;
    }
    l->builder->features |= TKS_FEATURE_DIAGRAMS;
    return tks_builder_add_record(l->builder, &record, sizeof record, (const uint32_t *)levels,
                                  record.level_count * sizeof *levels / 4);
}
