/* Following the decision diagram (see program.h) of an object whose keys depend on one another. A
 * frame's moves (keys.h) are worked out once, when a key is added. */
#include "machine/keys.h"

/* The node to start from, once `more` undeclared keys have come beside the extra keys. Or 0. */
static uint32_t root_of(const uint32_t *program, const tks_frame *frame, uint32_t more) {
    const tks_object_record *object = TKS_RECORD(tks_object_record, program, frame->record);
    const tks_diagram_record *diagram = tks_diagram_of(program, object);
    int64_t room = object->max_count;
    if (diagram->root_count > 1) {
        room -= (int64_t)frame->count + more;
        for (uint32_t i = 0; i < diagram->level_count; i++)
            room += tks_classes_of(object, frame)[i] != 0;
        for (uint32_t i = 0; i < object->extra_key_count; i++)
            room -= !tks_key_has_come(frame, object->floating_count + i);
    }
    uint32_t last = diagram->root_count - 1;
    return room < 0 ? 0 : program[diagram->roots + (room < last ? room : last)];
}

/* Room for a word a node, until the next cell is made. NULL if the heap is full. */
static uint32_t *node_scratch(tks_machine *m, const tks_diagram_record *diagram) {
    m->heap.full |= diagram->node_count > m->heap.capacity - m->heap.used;
    return m->heap.full ? 0 : m->heap.words + m->heap.used;
}

/* Of the moves from `first` up to `end`, those in the word that starts at the move `base`. */
static uint32_t moves_between(uint32_t base, uint32_t first, uint32_t end) {
    uint64_t low = first <= base ? 0 : first - base < 32 ? first - base : 32;
    uint64_t high = end <= base ? 0 : end - base < 32 ? end - base : 32;
    return (uint32_t)((((uint64_t)1 << high) - 1) & ~(((uint64_t)1 << low) - 1));
}

/* The moves after which a level's key cannot come. */
static uint32_t moves_that_lose(const tks_object_record *object, uint32_t move, uint32_t base) {
    uint32_t floating = TKS_MOVE_DECLARED + object->ordered_count;
    uint32_t moves = moves_between(base, TKS_MOVE_CLOSE, TKS_MOVE_CLOSE + 1);
    if (move >= floating)
        return moves;
    if (!(object->flags & TKS_OBJECT_UNDECLARED_FLOAT))
        moves |= moves_between(base, TKS_MOVE_UNDECLARED, TKS_MOVE_DECLARED);
    return moves | moves_between(base, move + 1, floating);
}

/* If a level's key has come, with the class `taken`, or no longer can as later ones have, its nodes
 * have one way on each. Then this gives them the values of the nodes there, and returns true. */
static bool follow_settled_level(const uint32_t *program, const tks_frame *frame,
                                 const tks_level_record *level, uint32_t taken, uint32_t *values) {
    if (!taken && level->move >= TKS_MOVE_DECLARED + frame->next_rank)
        return false;
    const uint32_t *edge = program + level->edges + taken;
    for (uint32_t node = 0; node < level->node_count; node++, edge += level->class_count + 1)
        values[level->first_node + node] = values[*edge];
    return true;
}

uint64_t tks_diagram_cost(tks_machine *m, const tks_frame *frame) {
    const uint32_t *program = m->program;
    const tks_object_record *object = tks_object_of(m, frame);
    const tks_diagram_record *diagram = tks_diagram_of(program, object);
    uint32_t *scratch = node_scratch(m, diagram);
    if (!scratch)
        return TKS_INFINITE_COST;
    tks_charge(m, diagram->edge_count / 2);
    scratch[TKS_NODE_DEAD] = (uint32_t)TKS_INFINITE_COST;
    scratch[TKS_NODE_END] = 0;
    for (uint32_t i = diagram->level_count; i--;) {
        const tks_level_record *level = TKS_AFTER(tks_level_record, diagram) + i;
        const tks_literal *key = tks_table_literals(program, object->keys) + level->key;
        uint32_t *own = scratch + level->first_node;
        uint32_t width = level->class_count + 1;
        if (follow_settled_level(program, frame, level, tks_classes_of(object, frame)[i], scratch))
            continue;
        for (uint32_t edge = 0; edge < width; edge++) {
            const uint32_t *targets = program + level->edges + edge;
            uint64_t member =
                edge ? tks_suffixes(m->costs, key)[0] +
                           tks_terminal_cost(m->costs, program[level->values + edge - 1])
                     : 0;
            for (uint32_t node = 0; node < level->node_count; node++, targets += width)
                own[node] = (uint32_t)tks_min64(edge ? own[node] : TKS_INFINITE_COST,
                                                member + scratch[*targets]);
        }
    }
    return scratch[root_of(program, frame, 0)];
}

/* For the 32 moves from `base`: sets a node's bit if, after that move, it has a path to the end. */
static void find_paths(const uint32_t *program, const tks_frame *frame, uint32_t base,
                       uint32_t *paths) {
    const tks_object_record *object = TKS_RECORD(tks_object_record, program, frame->record);
    const tks_diagram_record *diagram = tks_diagram_of(program, object);
    paths[TKS_NODE_DEAD] = 0;
    paths[TKS_NODE_END] = UINT32_MAX;
    for (uint32_t i = diagram->level_count; i--;) {
        const tks_level_record *level = TKS_AFTER(tks_level_record, diagram) + i;
        const uint32_t *edges = program + level->edges;
        uint32_t *own = paths + level->first_node;
        uint32_t width = level->class_count + 1;
        if (follow_settled_level(program, frame, level, tks_classes_of(object, frame)[i], paths))
            continue;
        uint32_t if_absent = ~moves_between(base, level->move, level->move + 1);
        uint32_t if_present = ~moves_that_lose(object, level->move, base);
        for (uint32_t node = 0; node < level->node_count; node++, edges += width) {
            uint32_t present = 0;
            for (uint32_t edge = 1; edge < width; edge++)
                present |= paths[edges[edge]];
            own[node] = (paths[edges[0]] & if_absent) | (present & if_present);
        }
    }
}

static bool takes_some_key(const tks_machine *m, const tks_frame *frame) {
    const tks_object_record *object = tks_object_of(m, frame);
    for (uint32_t i = 0; i < object->lexeme_count; i++)
        if (tks_undeclared_may_come(m, frame, i))
            return true;
    for (uint32_t i = 0; i < m->program[object->keys]; i++)
        if (tks_key_may_come(m, frame, tks_table_literals(m->program, object->keys) + i))
            return true;
    return false;
}

bool tks_find_moves(tks_machine *m, uint32_t cell) {
    const tks_frame *frame = tks_frame_at(m, cell);
    const tks_object_record *object = tks_object_of(m, frame);
    const tks_diagram_record *diagram = tks_diagram_of(m->program, object);
    uint32_t *moves = tks_classes_of(object, frame) + diagram->level_count;
    uint32_t *paths = node_scratch(m, diagram);
    uint32_t root = root_of(m->program, frame, 0);
    if (!paths || *m->work_left < 0)
        return false;
    for (uint32_t word = 0; word < tks_move_words(object); word++) {
        tks_charge(m, diagram->edge_count / 2);
        find_paths(m->program, frame, 32 * word, paths);
        moves[word] = paths[root];
        if (word)
            continue;
        /* No level restricts this move, so its bit says whether there is any path at all. */
        if (!tks_bit_test(moves, TKS_MOVE_ANY_KEY))
            return false;
        if (!(paths[root_of(m->program, frame, 1)] >> TKS_MOVE_UNDECLARED & 1))
            tks_bit_clear(moves, TKS_MOVE_UNDECLARED);
    }
    if (!takes_some_key(m, frame))
        tks_bit_clear(moves, TKS_MOVE_ANY_KEY);
    return true;
}

void tks_emit_classes(tks_machine *m, uint32_t spacing, uint32_t before, const tks_literal *key,
                      bool with_moves) {
    const tks_object_record *object = tks_object_of(m, tks_frame_at(m, before));
    const tks_diagram_record *diagram = tks_diagram_of(m->program, object);
    uint32_t index =
        m->program[diagram->levels_by_move + tks_move_of(object, key->flags, key->rank)];
    const tks_level_record *level = TKS_AFTER(tks_level_record, diagram) + index;
    bool has_level = key->flags & TKS_KEY_IN_DIAGRAM;
    const uint32_t *values = has_level ? m->program + level->values : &key->value;
    for (uint32_t i = 0; i < (has_level ? level->class_count : 1); i++) {
        uint32_t cell = tks_frame_with_name(m, before, key);
        if (!cell)
            return;
        if (has_level)
            tks_classes_of(object, tks_frame_at(m, cell))[index] = i + 1;
        if (!with_moves || tks_find_moves(m, cell))
            tks_emit_at(m, TKS_MODE_COLON, spacing, cell, values[i]);
    }
}
