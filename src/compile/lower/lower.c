/* From a tree to a network: choosing which regular parts become terminals.
 *
 * Tokens inside a terminal are masked from a cache, and those that cross its end cost a parse. So
 * terminals are as large as stays cheap to compile and to cache. A third of a vocabulary is a space
 * and then a word, so where words can follow, trailing blanks become a *gap* of their own: those
 * tokens are then sorted once, and not once for each terminal that ends in a space. */
#include "compile/lower/network.h"
#include "compile/tree/rewrites.h"

enum {
    MAX_SIZE = 1024,         /* of a terminal made of several parts */
    MAX_REPEAT_SIZE = 16384, /* of a repeat, which is slow when it is not a terminal */
    MAX_LOOPS = 2,
    WIDE_CHOICE = 16 /* with this many alternatives, rules are opened to see how they start */
};

#define NO_TERMINAL UINT32_MAX

typedef struct lowering {
    tks_network *network;
    tks_tree *tree;
    tks_scope *scope;
    tks_nodes bodies;                                  /* by rule */
    tks_map terminal_numbers;                          /* from 1, by record or expression */
    tks_map rule_indexes, mixed_choices, opened_rules; /* by node number */
    bool splits_gaps;
    unsigned depth;
} lowering;

static void lower(lowering *job, tks_node *node, uint32_t from, uint32_t to);

/* ---- What may be one terminal ---- */

/* Regular, and small enough for one automaton. */
static bool is_compact(const tks_node *node) {
    return tks_node_is_plain(node) && tks_node_fits(node, MAX_SIZE);
}

/* It may share a terminal with its neighbours. */
static bool is_mergeable(const tks_node *node) {
    return is_compact(node) && !node->traits.alone && node->traits.loops <= MAX_LOOPS;
}

/* It need not be cut to split off a gap either. */
static bool is_whole(const lowering *job, const tks_node *node) {
    return is_mergeable(node) &&
           !(job->splits_gaps && node->traits.ends_blank && !node->traits.blank);
}

/* A character or the like, of which a run is best one terminal. */
static bool is_character(const lowering *job, const tks_node *node) {
    return is_compact(node) && !node->traits.loops &&
           (node->traits.starts_word || is_whole(job, node));
}

/* Such a run is worth a larger automaton. */
static bool is_run(const lowering *job, const tks_node *node) {
    return node->kind == TKS_NODE_REPEAT && node->max > 1 && is_character(job, node->children[0]) &&
           (node->children[0]->traits.size == 1 || node->traits.size <= MAX_REPEAT_SIZE);
}

/* Whether some terminal will start with almost any letter, other than by a cut in a long run. */
static bool has_words(const tks_tree *tree) {
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const tks_node *node = tree->nodes.items[i];
        if (is_mergeable(node) || node->kind == TKS_NODE_REPEAT || node->kind == TKS_NODE_RULE)
            continue;
        for (uint32_t at = 0; at < node->count; at++) {
            const tks_node *before =
                at && node->kind == TKS_NODE_SEQUENCE ? node->children[at - 1] : NULL;
            if (node->children[at]->traits.starts_word &&
                (!before || !tks_node_is_plain(before) || before->traits.ends_blank))
                return true;
        }
    }
    return false;
}

/* Looks through the rules that are not worth a call. `node` can finish. */
static tks_node *resolved(const lowering *job, tks_node *node) {
    while (node->kind == TKS_NODE_RULE) {
        tks_node *body = node->children[0];
        if (!is_compact(body) && !tks_node_is_leaf(body) && body->kind != TKS_NODE_RULE)
            break;
        tks_spend(job->scope, 1);
        node = body;
    }
    return node;
}

/* Lists the parts of a sequence or choice, with those of the same kind opened up. */
static void flatten(lowering *job, tks_node *node, tks_node_kind kind, tks_nodes *parts) {
    if (node->kind != kind || job->depth >= TKS_MAX_NODE_DEPTH + 2) {
        TKS_PUSH(job->scope, *parts, node);
        return;
    }
    job->depth++;
    for (uint32_t i = 0; i < node->count; i++) {
        if (!node->children[i]->is[TKS_FINISHES])
            continue;
        tks_node *child = resolved(job, node->children[i]);
        if (is_whole(job, child))
            TKS_PUSH(job->scope, *parts, child);
        else
            flatten(job, child, kind, parts);
    }
    job->depth--;
}

/* ---- Edges ---- */

static uint32_t add_state(lowering *job, tks_cfg_state state) {
    TKS_PUSH(job->scope, job->network->states, state);
    return job->network->states.count - 1;
}

static uint32_t new_state(lowering *job) {
    return add_state(job, (tks_cfg_state){0});
}

static void jump(lowering *job, uint32_t from, uint32_t to) {
    TKS_PUSH(job->scope, job->network->edges, (tks_edge){TKS_EDGE_JUMP, from, to, 0});
}

static uint32_t add_rule(lowering *job, tks_node *node) {
    TKS_PUSH(job->scope, job->bodies, node->kind == TKS_NODE_RULE ? node->children[0] : node);
    TKS_PUSH(job->scope, job->network->rules, (tks_cfg_goal){.start = new_state(job)});
    add_state(job, (tks_cfg_state){.ends = job->bodies.count});
    return job->bodies.count - 1;
}

static void call(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    tks_map_entry *entry =
        tks_map_add(job->scope, &job->rule_indexes, &node->number, sizeof node->number);
    if (!entry->number)
        entry->number = add_rule(job, node);
    TKS_PUSH(job->scope, job->network->edges,
             (tks_edge){TKS_EDGE_CALL, from, to, (uint32_t)entry->number});
    if (node->is[TKS_NULLABLE])
        jump(job, from, to);
}

static uint32_t max_states_of(const lowering *job, const tks_node *node) {
    uint32_t size = node->traits.size;
    if (tks_node_is_leaf(node))
        return TKS_ANY_STATES;
    if (node->kind == TKS_NODE_REPEAT && size > MAX_REPEAT_SIZE)
        size = MAX_SIZE; /* only length bounds can make it fit */
    return size < job->scope->limits.states / 4 ? 2 * size + 256 : TKS_ANY_STATES - 1;
}

/* A record for the node's texts but the empty one. NO_TERMINAL if it has no other text, and 0 if
 * its automaton blows up. */
static uint32_t add_text(lowering *job, const tks_node *node) {
    const tks_language *all = tks_tree_language(job->tree, node->expr, max_states_of(job, node));
    if (!all)
        return 0;
    tks_language texts = *all;
    if (!all->min_length && all->dfa->start && tks_dfa_accepts(all->dfa, all->dfa->start))
        texts.dfa = tks_dfa_at_least(job->scope, all->dfa, 1, TKS_ANY_STATES);
    if (tks_language_is_empty(texts))
        return NO_TERMINAL;
    uint32_t record = tks_builder_add_text(job->tree->builder, texts, false);
    if (!record)
        tks_fail(job->scope, TKS_ERROR_UNSATISFIABLE,
                 "no text fits both the pattern and the length of one of the terminals");
    return record;
}

/* False if the automaton blows up. */
static bool scan(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    uint32_t key[] = {node->record, node->record ? 0 : tks_node_expr(job->tree, node)};
    tks_map_entry *known = tks_map_add(job->scope, &job->terminal_numbers, key, sizeof key);
    if (!known->number) {
        uint32_t record = node->record ? node->record : add_text(job, node);
        if (!record)
            return false;
        if (record != NO_TERMINAL)
            TKS_PUSH(job->scope, job->network->terminals, record);
        known->number = record == NO_TERMINAL ? NO_TERMINAL : job->network->terminals.count;
    }
    if (known->number != NO_TERMINAL)
        TKS_PUSH(job->scope, job->network->edges,
                 (tks_edge){TKS_EDGE_SCAN, from, to, (uint32_t)known->number - 1});
    if (node->is[TKS_NULLABLE])
        jump(job, from, to);
    return true;
}

static bool scan_if_fit(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    return node->kind != TKS_NODE_PARAMETRIC &&
           (tks_node_is_leaf(node) || is_whole(job, node) || is_run(job, node)) &&
           scan(job, node, from, to);
}

/* ---- Sequences ---- */

static bool ends_in_gap(tks_node *const *parts, uint32_t count) {
    bool gap = false;
    bool blank = true;
    for (uint32_t i = 0; i < count; i++) {
        gap = parts[i]->traits.ends_blank || (gap && parts[i]->is[TKS_NULLABLE]);
        blank &= parts[i]->traits.blank;
    }
    return gap && !blank;
}

/* How many of the parts, at least one, go into the next terminal. */
static uint32_t run_length(const lowering *job, tks_node *const *parts, uint32_t count) {
    uint32_t length = 0;
    for (uint32_t size = 0, loops = 0; length < count && is_mergeable(parts[length]); length++) {
        size += parts[length]->traits.size + 1;
        loops += parts[length]->traits.loops;
        if (size > MAX_SIZE || loops > MAX_LOOPS) {
            /* Tokens often join a mark to the word after it. */
            length -= length > 1 && parts[length]->traits.starts_word;
            break;
        }
    }
    while (length > 1 && job->splits_gaps && ends_in_gap(parts, length)) {
        tks_spend(job->scope, length);
        length--;
    }
    return length ? length : 1;
}

static void lower_run(lowering *job, tks_node *const *parts, uint32_t count, uint32_t from,
                      uint32_t to) {
    if (count == 1) {
        lower(job, parts[0], from, to);
    } else if (!scan(job, tks_node_of(job->tree, TKS_NODE_SEQUENCE, parts, count), from, to)) {
        uint32_t middle = new_state(job);
        lower_run(job, parts, count / 2, from, middle);
        lower_run(job, parts + count / 2, count - count / 2, middle, to);
    }
}

static void lower_sequence(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    tks_nodes parts = {0};
    flatten(job, node, TKS_NODE_SEQUENCE, &parts);
    for (uint32_t at = 0, length; at < parts.count; at += length) {
        length = run_length(job, parts.items + at, parts.count - at);
        uint32_t next = at + length < parts.count ? new_state(job) : to;
        lower_run(job, parts.items + at, length, from, next);
        from = next;
    }
}

/* ---- Choices ---- */

/* Alternatives that become one terminal. */
typedef struct bundle {
    tks_nodes members;
    uint32_t loops;
} bundle;

static bool add_to_bundle(lowering *job, bundle *group, tks_node *node) {
    if (!is_whole(job, node) || group->loops + node->traits.loops > MAX_LOOPS)
        return false;
    group->loops += node->traits.loops;
    TKS_PUSH(job->scope, group->members, node);
    return true;
}

/* For a sequence that ends in the gap `*gap`, or in any gap if that is NULL, bundles the rest. */
static bool add_before_gap(lowering *job, bundle *group, tks_node *node, tks_node **gap) {
    if (node->kind != TKS_NODE_SEQUENCE || !node->count || !is_compact(node))
        return false;
    tks_tree *tree = job->tree;
    tks_node *last = node->children[node->count - 1];
    if (!last->traits.blank || (*gap && tks_node_expr(tree, *gap) != tks_node_expr(tree, last)))
        return false;
    if (!add_to_bundle(job, group,
                       tks_node_of(tree, TKS_NODE_SEQUENCE, node->children, node->count - 1)))
        return false;
    *gap = last;
    return true;
}

static void lower_each(lowering *job, tks_nodes nodes, uint32_t from, uint32_t to) {
    for (uint32_t i = 0; i < nodes.count; i++)
        lower(job, nodes.items[i], from, to);
}

static void lower_bundle(lowering *job, tks_nodes members, uint32_t from, uint32_t to) {
    if (members.count < 2 || !scan(job, tks_node_choice(job->tree, members), from, to))
        lower_each(job, members, from, to);
}

/* Lists an alternative's parts, with the first as small as it gets. Each rule is opened at most
 * once, which bounds the copies. */
static void open_start(lowering *job, tks_node *node, bool wide, unsigned depth, tks_nodes *parts) {
    node = resolved(job, node);
    if (wide && node->kind == TKS_NODE_RULE &&
        !tks_map_add(job->scope, &job->opened_rules, &node->number, sizeof node->number)->number++)
        node = node->children[0];
    if (node->kind != TKS_NODE_SEQUENCE || !node->count || depth == TKS_MAX_NODE_DEPTH ||
        (!wide && is_whole(job, node))) {
        TKS_PUSH(job->scope, *parts, node);
        return;
    }
    open_start(job, node->children[0], wide, depth + 1, parts);
    for (uint32_t i = 1; i < node->count; i++)
        TKS_PUSH(job->scope, *parts, node->children[i]);
}

static tks_nodes factored(lowering *job, tks_nodes alternatives) {
    if (alternatives.count < TKS_FACTOR_MIN)
        return alternatives;
    tks_nodes *lists = TKS_NEW(job->scope, tks_nodes, alternatives.count);
    for (uint32_t i = 0; i < alternatives.count; i++)
        open_start(job, alternatives.items[i], alternatives.count >= WIDE_CHOICE, 0, &lists[i]);
    return tks_factor_prefixes(job->tree, lists, alternatives.count);
}

static void lower_choice(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    tks_nodes alternatives = {0};
    tks_nodes others = {0};
    bundle plain = {0};
    bundle gapped = {0};
    tks_node *gap = NULL;
    flatten(job, node, TKS_NODE_CHOICE, &alternatives);
    for (uint32_t i = 0; i < alternatives.count; i++) {
        tks_node *alternative = alternatives.items[i];
        if (!add_to_bundle(job, &plain, alternative) &&
            !add_before_gap(job, &gapped, alternative, &gap))
            TKS_PUSH(job->scope, others, alternative);
    }
    lower_bundle(job, plain.members, from, to);
    if (gap) {
        uint32_t middle = new_state(job);
        lower_bundle(job, gapped.members, from, middle);
        lower(job, gap, middle, to);
    }
    lower_each(job, factored(job, others), from, to);
}

/* ---- Repeats ---- */

/* A choice between characters and other things, as in `([^<] | element)*`. */
typedef struct mixed_choice {
    tks_node *run; /* one or more of the characters; NULL for any other choice */
    tks_node *other;
} mixed_choice;

static const mixed_choice *mixed_choice_of(lowering *job, tks_node *node) {
    tks_map_entry *entry =
        tks_map_add(job->scope, &job->mixed_choices, &node->number, sizeof node->number);
    if (entry->pointer)
        return entry->pointer;
    mixed_choice *found = entry->pointer = TKS_NEW(job->scope, mixed_choice, 1);
    tks_nodes alternatives = {0};
    tks_nodes groups[2] = {0};
    flatten(job, node->kind == TKS_NODE_RULE ? node->children[0] : node, TKS_NODE_CHOICE,
            &alternatives);
    for (uint32_t i = 0; i < alternatives.count; i++)
        TKS_PUSH(job->scope, groups[is_character(job, alternatives.items[i])],
                 alternatives.items[i]);
    if (groups[0].count && groups[1].count) {
        tks_node *one = tks_node_choice(job->tree, groups[1]);
        found->run = tks_node_repeat(job->tree, one, 1, TKS_UNBOUNDED);
        found->other = tks_node_choice(job->tree, groups[0]);
    }
    return found;
}

/* One edge, for a node that is lowered more than once. */
static void lower_shared(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    node = resolved(job, node);
    if (!scan_if_fit(job, node, from, to))
        call(job, node, from, to);
}

/* The same without the empty text, whose jump comes last. */
static void lower_nonempty(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    lower_shared(job, node, from, to);
    job->network->edges.count -= node->is[TKS_NULLABLE];
}

/* One or more of `child`. */
static void lower_loop(lowering *job, tks_node *child, uint32_t from, uint32_t to) {
    const mixed_choice *mixed = mixed_choice_of(job, child);
    uint32_t before = new_state(job);
    uint32_t after = new_state(job);
    jump(job, from, before);
    jump(job, after, before);
    jump(job, after, to);
    if (!mixed->run) {
        lower(job, child, before, after);
        return;
    }
    uint32_t after_run = new_state(job);
    lower(job, mixed->run, before, after_run);
    lower_shared(job, mixed->other, before, after);
    lower_shared(job, mixed->other, after_run, after);
    jump(job, after_run, to);
}

/* One to `max` copies of `child`, and at least `min`. An empty copy counts for nothing. */
static void lower_counted(lowering *job, tks_node *child, uint32_t min, uint32_t max, uint32_t from,
                          uint32_t to) {
    uint32_t counted = add_state(
        job, (tks_cfg_state){.need = min - (min > 0), .room = max - (max != TKS_UNBOUNDED)});
    lower_nonempty(job, child, from, counted);
    lower_nonempty(job, child, counted, counted);
    jump(job, counted, to);
}

/* Whether a text of `inner` can be all of a text of `outer`, by the rules' structure alone. */
static bool may_derive_alone(lowering *job, tks_node *outer, const tks_node *inner) {
    tks_node_set found = {0};
    tks_node_set_add(job->scope, &found, outer);
    for (uint32_t at = 0; at < found.count && !tks_node_set_has(&found, inner); at++) {
        const tks_node *node = found.items[at];
        if (tks_node_is_plain(node) ||
            (node->kind == TKS_NODE_REPEAT && node->min > 1 && !node->is[TKS_NULLABLE]))
            continue;
        uint32_t required = 0; /* parts that cannot be empty */
        for (uint32_t i = 0; i < node->count; i++)
            required += node->kind == TKS_NODE_SEQUENCE && !node->children[i]->is[TKS_NULLABLE];
        tks_spend(job->scope, node->count);
        for (uint32_t i = 0; i < node->count && required <= 1; i++)
            if (!required || !node->children[i]->is[TKS_NULLABLE])
                tks_node_set_add(job->scope, &found, node->children[i]);
    }
    return tks_node_set_has(&found, inner);
}

static void lower_repeat(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    if (!node->children[0]->is[TKS_FINISHES]) {
        jump(job, from, to);
        return;
    }
    tks_node *child = resolved(job, node->children[0]);
    uint32_t min = child->is[TKS_NULLABLE] ? 0 : node->min;
    uint32_t max = node->max;
    /* If one copy can be the whole repeat, two can pass as one. Counting them would change nothing,
     * and every level of nesting would multiply the counts. */
    if (min <= 2 && max > 1 && max != TKS_UNBOUNDED && may_derive_alone(job, child, node))
        max = TKS_UNBOUNDED;
    if (!min)
        jump(job, from, to);
    if (max == 1)
        lower(job, child, from, to);
    else if (max == TKS_UNBOUNDED && min <= 1)
        lower_loop(job, child, from, to);
    else
        lower_counted(job, child, min, max, from, to);
}

/* ---- Loops of parametric rules ---- */

static uint32_t state_in_loop(lowering *job, tks_loop_state record) {
    uint32_t offset = tks_builder_append(job->tree->builder, &record, sizeof record);
    return add_state(job, (tks_cfg_state){.room = TKS_LOOP_ROOM, .loop = offset});
}

/* Adds the item's edges, and notes them in its step. */
static void lower_item(lowering *job, tks_node *item, uint32_t from, tks_loop_step *step) {
    tks_network *network = job->network;
    uint32_t first = network->edges.count;
    lower_shared(job, item, from, step->target);
    const tks_edge *edge = &network->edges.items[first];
    step->kind = edge->kind;
    step->symbol = edge->symbol;
    step->start = edge->kind == TKS_EDGE_CALL ? network->rules.items[edge->symbol].start : 0;
    step->nullable = item->is[TKS_NULLABLE];
}

static void lower_parametric(lowering *job, const tks_node_loop *loop, uint32_t from, uint32_t to) {
    tks_builder *builder = job->tree->builder;
    const tks_loop *tables = &loop->tables;
    size_t step_bytes = loop->items.count * sizeof *tables->steps;
    tks_loop_state record = {
        .tests =
            tks_builder_append(builder, tables->tests, loop->test_count * sizeof *tables->tests),
        .steps = tks_builder_append(builder, tables->steps, step_bytes),
        .first_steps = tks_builder_append(builder, tables->first_steps,
                                          (loop->place_count + 1) * sizeof(uint32_t)),
        .exit = new_state(job)};
    builder->features |= TKS_FEATURE_PARAMETERS;
    jump(job, record.exit, to);
    uint32_t first_place = job->network->states.count;
    for (; record.place < loop->place_count; record.place++)
        state_in_loop(job, record);
    for (uint32_t i = 0, place = 0; i < loop->items.count; i++) {
        tks_loop_step step = tables->steps[i];
        while (i == tables->first_steps[place + 1])
            place++;
        step.target = step.next == TKS_LOOP_EXIT ? record.exit : first_place + step.next;
        lower_item(job, loop->items.items[i], first_place + place, &step);
        ((tks_loop_step *)(builder->words.items + record.steps))[i] = step;
    }
    record.is_entry = true;
    for (uint32_t i = 0; i < loop->firsts.count; i++) {
        const tks_first_step *first = &loop->firsts.items[i];
        record.place = first->place;
        record.value = first->value;
        uint32_t state = state_in_loop(job, record);
        /* Where the item is empty, the step after it is among the first ones. */
        lower_nonempty(job, first->item, from, state);
        jump(job, state, first_place + first->place);
    }
}

/* Adds paths between two states for the node's texts. None enters `from` or leaves `to`. */
static void lower(lowering *job, tks_node *node, uint32_t from, uint32_t to) {
    if (!node->is[TKS_FINISHES])
        return;
    node = resolved(job, node);
    if (scan_if_fit(job, node, from, to))
        return;
    job->depth++;
    if (node->kind == TKS_NODE_RULE || job->depth > TKS_MAX_NODE_DEPTH)
        call(job, node, from, to);
    else if (node->kind == TKS_NODE_PARAMETRIC)
        lower_parametric(job, node->loop, from, to);
    else if (node->kind == TKS_NODE_SEQUENCE)
        lower_sequence(job, node, from, to);
    else if (node->kind == TKS_NODE_CHOICE)
        lower_choice(job, node, from, to);
    else
        lower_repeat(job, node, from, to);
    job->depth--;
}

tks_network tks_network_of(tks_tree *tree) {
    tks_network network = {.builder = tree->builder, .scope = tree->scope};
    lowering job = {.network = &network,
                    .tree = tree,
                    .scope = tree->scope,
                    .splits_gaps = !is_mergeable(tree->root) && has_words(tree)};
    add_rule(&job, tree->root);
    for (uint32_t i = 0; i < network.rules.count; i++)
        lower(&job, tks_without_precedence(tree, job.bodies.items[i]), network.rules.items[i].start,
              tks_rule_end(&network.rules.items[i]));
    return network;
}
