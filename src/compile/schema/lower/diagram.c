/* Writing an object's diagram into the program. Classes that have no value are left out. */
#include "compile/schema/plan/diagram.h"
#include "compile/schema/lower/lower.h"
#include "machine/keys.h"

tks_plan *tks_first_class(const tks_object_plan *object, const tks_planned_key *key) {
    const tks_planned_level *level = &object->diagram->levels.items[key->level - 1];
    for (uint32_t i = 0; i < level->classes.count; i++)
        if (level->classes.items[i]->has_value)
            return level->classes.items[i];
    return NULL;
}

static tks_level_record write_level(tks_lowerer *l, const tks_planned_level *level,
                                    const tks_table_entry *key, bool styled) {
    tks_level_record record = {.first_node = level->first_node, .node_count = level->node_count};
    tks_words values = {0};
    tks_words edges = {0};
    for (uint32_t i = 0; i < level->classes.count; i++)
        if (level->classes.items[i]->has_value)
            TKS_PUSH(l->scope, values,
                     tks_value_for_key(l, level->classes.items[i], key->text, styled));
    for (uint32_t i = 0; i < level->edges.count; i++) {
        uint32_t edge = i % (level->classes.count + 1);
        if (!edge || level->classes.items[edge - 1]->has_value)
            TKS_PUSH(l->scope, edges, level->edges.items[i]);
    }
    record.class_count = values.count;
    record.values = tks_builder_append(l->builder, values.items, values.count * sizeof(uint32_t));
    record.edges = tks_builder_append(l->builder, edges.items, edges.count * sizeof(uint32_t));
    return record;
}

uint32_t tks_write_diagram(tks_lowerer *l, const tks_diagram *diagram,
                           const tks_object_record *object, const tks_table_entry *keys) {
    uint32_t move_count = TKS_MOVE_DECLARED + object->ordered_count + object->floating_count;
    if (diagram->levels.count + move_count / 16 + sizeof(tks_frame) > TKS_CELL_MAX_WORDS)
        tks_fail(l->scope, TKS_ERROR_LIMIT, "an object with conditions has too many keys");
    uint32_t *index_of = TKS_NEW(l->scope, uint32_t, move_count); /* in the table */
    for (uint32_t i = 0; i < *tks_words_at(l, object->keys); i++) {
        const tks_literal *key = tks_table_literals(tks_words_at(l, 0), object->keys) + i;
        if (key->value)
            index_of[tks_move_of(object, key->flags, key->rank)] = i;
    }
    tks_diagram_record record = {.level_count = diagram->levels.count,
                                 .node_count = diagram->node_count,
                                 .edge_count = diagram->edge_count,
                                 .roots =
                                     tks_builder_append(l->builder, diagram->roots.items,
                                                        diagram->roots.count * sizeof(uint32_t)),
                                 .root_count = diagram->roots.count};
    record.levels_by_move = tks_builder_reserve(l->builder, move_count);
    uint32_t offset = tks_builder_add_record(l->builder, &record, sizeof record, NULL,
                                             record.level_count * sizeof(tks_level_record) / 4);
    for (uint32_t i = 0; i < record.level_count; i++) {
        const tks_table_entry *key = &keys[diagram->levels.items[i].key];
        tks_level_record level =
            write_level(l, &diagram->levels.items[i], key, object->marks.first);
        if (level.class_count) {
            level.move = tks_move_of(object, key->literal.flags, key->literal.rank);
            level.key = index_of[level.move];
            *tks_words_at(l, record.levels_by_move + level.move) = i;
        }
        ((tks_level_record *)tks_words_at(l, offset + sizeof record / 4))[i] = level;
    }
    l->builder->features |= TKS_FEATURE_DIAGRAMS;
    return offset;
}
