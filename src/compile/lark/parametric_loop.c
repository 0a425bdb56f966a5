/* Telling that parametric rules are a loop, and laying out its steps. */
#include "compile/lark/lark.h"

/* Up to this many pairs of a place and a value, instances are cheap, and quicker to run. */
enum { FEW_VALUES = 256 };

/* A step, with its item. */
typedef struct loop_part {
    tks_loop_step step;
    uint32_t place;
    tks_node *item;
    bool was_nullable, finished_early; /* before the loop itself had any text */
} loop_part;

/* A call from an ordinary rule that enters a loop. */
typedef struct tks_loop_entry {
    const tks_stand_in *call;
    tks_node_set places; /* in use only while the steps are added */
    TKS_VEC(loop_part) parts;
    TKS_VEC(tks_first_step) firsts;
    tks_node *rule;     /* gets the loop's node once that is known to have a text */
    tks_node_loop live; /* of the parts and first steps that are known to finish */
} tks_loop_entry;

static bool has_stand_in(tks_scope *scope, const tks_node *node) {
    tks_spend(scope, 2);
    tks_check_stack(scope);
    if (node->kind == TKS_NODE_RULE)
        return node->stand_in != NULL;
    for (uint32_t i = 0; !node->is[TKS_REGULAR] && i < node->count; i++)
        if (has_stand_in(scope, node->children[i]))
            return true;
    return false;
}

/* Adds the step for an alternative. False if the parameter matters anywhere but at its end. */
static bool add_step(tks_tree *tree, tks_loop_entry *entry, uint32_t place, tks_node *node) {
    loop_part part = {.step = {.test = TKS_NO_TEST, .next = TKS_LOOP_EXIT}, .place = place};
    const tks_stand_in *condition = tks_stand_in_of(node);
    if (condition && condition->alternative) {
        part.step.test = condition->test;
        node = condition->alternative;
    }
    part.item = node;
    if (has_stand_in(tree->scope, node)) {
        bool is_sequence = node->kind == TKS_NODE_SEQUENCE;
        tks_node *last = is_sequence ? node->children[node->count - 1] : node;
        part.item =
            tks_node_of(tree, TKS_NODE_SEQUENCE, node->children, is_sequence ? node->count - 1 : 0);
        if (has_stand_in(tree->scope, part.item) ||
            (last->kind == TKS_NODE_REPEAT && last->max > 1))
            return false;
        const tks_stand_in *call = tks_stand_in_of(last);
        if (call && !call->alternative) {
            part.step.update = call->update;
            last = call->callee->body;
        }
        part.step.next = tks_node_set_add(tree->scope, &entry->places, last);
    }
    part.was_nullable = part.item->is[TKS_NULLABLE];
    part.finished_early = part.item->is[TKS_FINISHES];
    TKS_PUSH(tree->scope, entry->parts, part);
    return entry->places.count <= TKS_MOST_PLACES;
}

static bool add_steps(tks_tree *tree, tks_loop_entry *entry, uint32_t place) {
    tks_node *node = entry->places.items[place];
    bool is_optional = node->kind == TKS_NODE_REPEAT && node->max == 1;
    if (!is_optional && node->kind != TKS_NODE_CHOICE)
        return add_step(tree, entry, place, node);
    bool fits = !is_optional || add_step(tree, entry, place, tree->empty);
    for (uint32_t i = 0; fits && i < node->count; i++)
        fits = add_step(tree, entry, place, node->children[i]);
    return fits;
}

/* Whether the value only grows or only shrinks, and soon comes to an end. */
static bool is_one_way(tks_scope *scope, const tks_loop_entry *entry) {
    uint64_t bits = 0;
    uint64_t counted = 0;
    uint64_t updates = 0;
    bool grows = false;
    bool shrinks = false;
    tks_map fields = {0};
    for (uint32_t i = 0; i < entry->parts.count; i++) {
        const tks_update *update = &entry->parts.items[i].step.update;
        uint64_t field = update->rising | update->falling;
        grows |= update->set || update->rising;
        shrinks |= update->cleared || update->falling;
        bits |= update->set | update->cleared;
        if (!field || tks_map_add(scope, &fields, &field, sizeof field)->number++)
            continue;
        if ((field & counted) || field >> tks_ctz64(field) > TKS_MOST_UPDATES)
            return false;
        counted |= field;
        updates += field >> tks_ctz64(field);
    }
    updates += (uint64_t)tks_popcount64(bits & ~counted);
    return !(grows && shrinks) && updates <= TKS_MOST_UPDATES;
}

typedef struct position {
    uint64_t place, value;
} position;

typedef TKS_VEC(position) positions;

static bool is_open(const tks_loop_entry *entry, const loop_part *part, position at) {
    return part->place == at.place &&
           tks_test_holds(entry->live.tables.tests, part->step.test, at.value);
}

/* The positions that the call leads to with no text, or else with any, until they are not few. */
static positions find_positions(tks_scope *scope, const tks_loop_entry *entry, bool no_text) {
    positions found = {0};
    tks_map seen = {0};
    TKS_PUSH(scope, found, (position){0, entry->call->update.set});
    tks_map_add(scope, &seen, found.items, sizeof(position))->number++;
    for (uint32_t at = 0; at < found.count && (no_text || found.count <= FEW_VALUES); at++) {
        tks_spend(scope, (uint64_t)4 * entry->parts.count);
        for (uint32_t i = 0; i < entry->parts.count; i++) {
            const loop_part *part = &entry->parts.items[i];
            position next = {part->step.next,
                             tks_updated(&part->step.update, found.items[at].value)};
            if (next.place != TKS_LOOP_EXIT && (!no_text || part->was_nullable) &&
                is_open(entry, part, found.items[at]) &&
                !tks_map_add(scope, &seen, &next, sizeof next)->number++)
                TKS_PUSH(scope, found, next);
        }
    }
    return found;
}

/* The parser keeps a value only after some text, so the steps up to there are taken here. Returns
 * the items that leave the loop at once. */
static tks_nodes take_first_steps(tks_scope *scope, tks_loop_entry *entry) {
    positions starts = find_positions(scope, entry, true);
    tks_nodes exits = {0};
    for (uint32_t at = 0; at < starts.count; at++) {
        for (uint32_t i = 0; i < entry->parts.count; i++) {
            const loop_part *part = &entry->parts.items[i];
            if (!is_open(entry, part, starts.items[at]))
                continue;
            uint64_t value = tks_updated(&part->step.update, starts.items[at].value);
            if (part->step.next == TKS_LOOP_EXIT)
                TKS_PUSH(scope, exits, part->item);
            else
                TKS_PUSH(scope, entry->firsts,
                         (tks_first_step){part->item, part->step.next, value});
        }
    }
    return exits;
}

bool tks_lark_attach_loop(tks_lark *lark, tks_node *call) {
    tks_tree *tree = lark->scanner.tree;
    tks_loop_entry entry = {call->stand_in, .live = {.tables.tests = lark->tests.items,
                                                     .test_count = lark->tests.count}};
    tks_node_set_add(tree->scope, &entry.places, entry.call->callee->body);
    for (; entry.live.place_count < entry.places.count; entry.live.place_count++)
        if (!add_steps(tree, &entry, entry.live.place_count))
            return false;
    if (!is_one_way(tree->scope, &entry) ||
        find_positions(tree->scope, &entry, false).count <= FEW_VALUES)
        return false;
    tks_nodes ways = take_first_steps(tree->scope, &entry);
    entry.rule = tks_node_rule(tree);
    TKS_PUSH(tree->scope, ways, entry.rule);
    TKS_PUSH(tree->scope, lark->loops, tks_clone(tree->scope, &entry, 1, sizeof entry));
    tks_rule_attach(tree, call, tks_node_choice(tree, ways));
    return true;
}

/* A place's exits come first, and last the items that may need the loop itself to finish. */
static int rank_of(const loop_part *part) {
    return part->step.next == TKS_LOOP_EXIT ? 0 : part->finished_early ? 1 : 2;
}

static void lay_out(tks_scope *scope, tks_loop_entry *entry) {
    tks_loop_step *steps = tks_reserve(scope, entry->parts.count, sizeof *steps);
    uint32_t *first_steps = TKS_NEW(scope, uint32_t, entry->live.place_count + 1);
    entry->live.items.count = 0;
    tks_spend(scope, (uint64_t)3 * entry->live.place_count * entry->parts.count);
    for (uint32_t place = 0; place < entry->live.place_count; place++) {
        for (int rank = 0; rank < 3; rank++) {
            for (uint32_t i = 0; i < entry->parts.count; i++) {
                const loop_part *part = &entry->parts.items[i];
                if (part->place != place || rank_of(part) != rank || !part->item->is[TKS_FINISHES])
                    continue;
                steps[entry->live.items.count] = part->step;
                TKS_PUSH(scope, entry->live.items, part->item);
            }
        }
        first_steps[place + 1] = entry->live.items.count;
    }
    entry->live.tables.steps = steps;
    entry->live.tables.first_steps = first_steps;
}

static void find_live_firsts(tks_scanner *scanner, tks_loop_entry *entry) {
    tks_scope *scope = scanner->scope;
    tks_way_finder finder = {.known = TKS_NEW(scope, tks_known_way, TKS_KNOWN_WAYS)};
    lay_out(scope, entry);
    entry->live.firsts.count = 0;
    for (uint32_t i = 0; i < entry->firsts.count; i++) {
        tks_first_step first = entry->firsts.items[i];
        if (first.item != scanner->tree->empty && first.item->is[TKS_FINISHES] &&
            tks_way_out(&finder, &entry->live.tables, first.place, first.value) != TKS_NO_WAY_OUT)
            TKS_PUSH(scope, entry->live.firsts, first);
    }
    if (finder.work > TKS_MOST_LOOP_WORK)
        tks_fail_at(scope, TKS_ERROR_LIMIT, scanner->source, entry->call->offset, TKS_LOOP_TOO_HARD,
                    TKS_MOST_LOOP_WORK);
    tks_spend(scope, finder.work);
}

static void check_items(tks_scanner *scanner, const tks_loop_entry *entry) {
    for (uint32_t i = 0; i < entry->parts.count; i++)
        if (entry->parts.items[i].item->is[TKS_NULLABLE] != entry->parts.items[i].was_nullable)
            TKS_REFUSE(scanner, entry->call->offset,
                       "a large parametric rule is not supported where another makes one of its "
                       "items empty");
}

void tks_lark_finish_loops(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    tks_loop_entry *const *entries = lark->loops.items;
    tks_tree *tree = scanner->tree;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 0; i < lark->loops.count; i++) {
            find_live_firsts(scanner, entries[i]);
            if (entries[i]->rule->count || !entries[i]->live.firsts.count)
                continue;
            tks_node *node = tks_node_special(tree, TKS_NODE_PARAMETRIC, TKS_NOTHING);
            node->loop = &entries[i]->live;
            node->offset = (uint32_t)entries[i]->call->offset;
            tks_rule_attach_opaque(tree, entries[i]->rule, node);
            changed = true;
        }
    }
    for (uint32_t i = 0; i < lark->loops.count; i++) {
        check_items(scanner, entries[i]);
        if (!entries[i]->rule->count)
            tks_rule_attach_opaque(tree, entries[i]->rule, tree->nothing);
    }
}
