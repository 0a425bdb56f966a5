/* The costs that depend on a grammar alone. */
#include "match/costs.h"

#include "grammar/spelling.h"
#include "machine/container.h"
#include "machine/reach.h"
#include <stdlib.h>
#include <string.h>

enum { MAX_COST_WORK = 200000000, LONGEST_SPELLING = 6 };

uint32_t tks_spelled_length(const tks_lexeme_record *lexeme, uint32_t code_point) {
    uint8_t spelling[LONGEST_SPELLING];
    return code_point < 0x80 && !(lexeme->flags & TKS_LEXEME_QUOTED)
               ? 1
               : tks_spell(code_point, spelling);
}

uint32_t tks_steps_to_finish(const tks_lexeme_record *lexeme, const tks_dfa *dfa, uint32_t state,
                             uint32_t length) {
    uint32_t needed = lexeme->min_length > length ? lexeme->min_length - length : 0;
    uint32_t shortest = tks_dfa_shortest(dfa, state);
    if (needed <= shortest)
        return shortest;
    return dfa->flags & TKS_DFA_GAPLESS ? needed : needed + dfa->state_count;
}

uint32_t tks_pad_length(const uint32_t *program, uint32_t pad) {
    return pad ? (uint32_t)strlen((const char *)tks_program_text(program, pad)) : 0;
}

/* The cost of a key that is neither required nor used up, with its value. */
static uint64_t optional_cost(const tks_costs *costs, const tks_frame *frame,
                              const tks_literal *key) {
    bool gone = key->flags & TKS_KEY_FLOATING ? tks_key_has_come(frame, key->rank)
                                              : key->rank < frame->next;
    return !key->value || gone ? TKS_NEVER : (uint64_t)key->length + costs->of[key->value];
}

/* The cheapest `count` optional members, found one distinct cost at a time. */
static uint64_t filler_cost(const tks_costs *costs, const uint32_t *program, const tks_frame *frame,
                            uint64_t count, uint64_t undeclared) {
    uint32_t table = TKS_RECORD(tks_object_record, program, frame->record)->keys;
    const tks_literal *keys = tks_table_literals(program, table);
    uint64_t total = 0;
    for (uint64_t floor = 0; count;) {
        uint64_t least = undeclared;
        uint64_t alike = count;
        for (uint32_t i = 0; i < program[table]; i++) {
            uint64_t cost = keys[i].flags & TKS_KEY_REQUIRED
                                ? TKS_NEVER
                                : optional_cost(costs, frame, &keys[i]);
            if (cost > floor && cost <= least)
                alike = cost < least ? 1 : alike + 1;
            least = cost > floor && cost < least ? cost : least;
        }
        alike = tks_cheaper(alike, count);
        total += alike * least;
        count -= alike;
        floor = least;
    }
    return tks_capped_cost(total);
}

static uint64_t missing_members(const tks_costs *costs, const uint32_t *program,
                                const tks_frame *frame) {
    const tks_object_record *object = TKS_RECORD(tks_object_record, program, frame->record);
    const tks_literal *keys = tks_table_literals(program, object->keys);
    uint64_t members = frame->count + frame->missing < object->min_count
                           ? object->min_count - frame->count
                           : frame->missing;
    uint64_t total = 0;
    uint64_t undeclared = TKS_NEVER;
    if (!members)
        return 0;
    for (uint32_t i = 0; frame->missing && i < program[object->keys]; i++) {
        bool gone = keys[i].flags & TKS_KEY_FLOATING ? tks_key_has_come(frame, keys[i].rank)
                                                     : keys[i].rank < frame->next;
        if ((keys[i].flags & TKS_KEY_REQUIRED) && !gone)
            total += (uint64_t)keys[i].length + costs->of[keys[i].value];
    }
    for (uint32_t i = 0; i < object->lexeme_count; i++) {
        uint32_t record = TKS_AFTER(uint32_t, object)[i];
        const tks_lexeme_record *key = TKS_RECORD(tks_lexeme_record, program, record);
        uint64_t cost = (uint64_t)costs->of[record + 1] + costs->of[key->value];
        if (!(key->flags & TKS_LEXEME_WITNESS))
            undeclared = tks_cheaper(undeclared, cost);
        else if (!tks_key_has_come(frame, object->floating_count))
            total += cost;
    }
    uint64_t marks = 2 + (uint64_t)tks_pad_length(program, object->comma_pad) +
                     tks_pad_length(program, object->colon_pad);
    return tks_capped_cost(
        total + members * marks +
        filler_cost(costs, program, frame, members - frame->missing, undeclared));
}

/* Takes hits as early as they are needed and allowed, and misses where those are cheaper and leave
 * a way to finish. Each item's choice depends only on the counts, so it is the same when asked
 * again later. */
static uint64_t missing_items(const tks_costs *costs, const uint32_t *program,
                              const tks_frame *frame) {
    const tks_array_record *array = TKS_RECORD(tks_array_record, program, frame->record);
    uint64_t comma = 1 + (uint64_t)tks_pad_length(program, array->comma_pad);
    uint64_t total = 0;
    for (uint32_t count = frame->count, hits = frame->next;
         count < array->min_count || hits < array->min_hits;) {
        tks_slot slot =
            TKS_AFTER(tks_slot, array)[count < array->prefix_count ? count : array->prefix_count];
        bool may_hit = slot.hit && tks_array_can_finish(array, count + 1, hits + 1);
        bool hit = may_hit && (hits < array->min_hits || !slot.miss ||
                               !tks_array_can_finish(array, count + 1, hits));
        uint64_t cost = costs->of[frame->record] ? costs->of[frame->record]
                                                 : costs->of[hit ? slot.hit : slot.miss];
        uint32_t alike = count < array->prefix_count     ? 1
                         : hit && hits < array->min_hits ? array->min_hits - hits
                                                         : array->min_count - count;
        total = tks_capped_cost(total + alike * (uint64_t)tks_capped_cost(comma + cost));
        count += alike;
        hits += hit ? alike : 0;
    }
    return total;
}

uint64_t tks_missing_cost(const tks_costs *costs, const uint32_t *program, const tks_frame *frame) {
    return (program[frame->record] == TKS_RECORD_OBJECT ? missing_members
                                                        : missing_items)(costs, program, frame);
}

typedef struct pricing {
    tks_scope *scope;
    const tks_grammar *grammar;
    const uint32_t *program;
    tks_costs *costs;
    tks_frame *empty; /* zeros, with room for any object's bits */
} pricing;

static uint32_t price_of(const pricing *p, const tks_lexeme_record *lexeme) {
    const tks_dfa *dfa = p->grammar->dfas[lexeme->automaton];
    uint32_t *cheapest = TKS_NEW(p->scope, uint32_t, dfa->class_count);
    for (uint32_t at = 0; at < TKS_NO_CODE_POINT; at = tks_last_alike(dfa, at) + 1) {
        uint32_t *own = &cheapest[tks_dfa_class(dfa, at)];
        uint32_t length = tks_spelled_length(lexeme, at);
        *own = *own && *own < length ? *own : length;
    }
    /* Only a step that some state cannot make as well, or better, with a cheaper class counts. */
    uint32_t price = 1;
    tks_spend(p->scope, (uint64_t)dfa->state_count * dfa->class_count);
    for (uint32_t state = 1; state < dfa->state_count; state++) {
        uint32_t least = lexeme->min_length || tks_dfa_accepts(dfa, state) ? 0 : LONGEST_SPELLING;
        for (uint32_t group = 0; group < dfa->class_count; group++) {
            uint32_t next = tks_dfa_row(dfa, state)[group];
            if (next && (lexeme->min_length
                             ? cheapest[group] > least
                             : cheapest[group] < least &&
                                   tks_dfa_shortest(dfa, next) < tks_dfa_shortest(dfa, state)))
                least = cheapest[group];
        }
        price = least > price ? least : price;
    }
    return price;
}

/* A bound on a text of the lexeme that is none of `taken` others. */
static uint64_t new_text_cost(const pricing *p, uint32_t record, uint64_t taken) {
    const tks_lexeme_record *lexeme = TKS_RECORD(tks_lexeme_record, p->program, record);
    const tks_dfa *dfa = p->grammar->dfas[lexeme->automaton];
    uint64_t quotes = lexeme->flags & TKS_LEXEME_QUOTED ? 2 : 0;
    uint64_t price = p->costs->of[record];
    if (!taken)
        return quotes + price * tks_steps_to_finish(lexeme, dfa, dfa->start, 0);
    uint64_t ways = 0;
    uint64_t most_steps = 0;
    for (uint32_t first = 0; first < 0x80; first++) {
        uint32_t state = tks_dfa_next(dfa, dfa->start, first);
        if (tks_spelled_length(lexeme, first) == 1 && tks_lexeme_is_live(lexeme, dfa, state, 1)) {
            uint64_t steps = tks_steps_to_finish(lexeme, dfa, state, 1);
            most_steps = steps > most_steps ? steps : most_steps;
            ways++;
        }
    }
    if (ways > taken)
        return quotes + price * (1 + most_steps);
    /* By pumping, each further text is longer than the last by at most the number of states. */
    return quotes + LONGEST_SPELLING * (lexeme->min_length + (uint64_t)dfa->state_count +
                                        tks_cheaper(dfa->state_count * (taken + 1),
                                                    tks_dfa_longest(dfa, dfa->start)));
}

static void price_lexeme(const pricing *p, uint32_t record, uint64_t taken) {
    p->costs->of[record] = price_of(p, TKS_RECORD(tks_lexeme_record, p->program, record));
    p->costs->of[record + 1] = tks_capped_cost(new_text_cost(p, record, taken));
}

static void price_keys(const pricing *p, const tks_object_record *object) {
    if (object->flags & TKS_OBJECT_DISTINCT)
        tks_fail(p->scope, TKS_ERROR_UNSUPPORTED,
                 "max_tokens is not supported where an object must have an undeclared key with a "
                 "particular value");
    for (uint32_t i = 0; i < object->lexeme_count; i++)
        price_lexeme(p, TKS_AFTER(uint32_t, object)[i],
                     (uint64_t)p->program[object->keys] + (object->flags ? object->min_count : 0));
}

/* Any lexeme of the items may be the only one with texts left. */
static void price_distinct_items(const pricing *p, uint32_t record) {
    const tks_array_record *array = TKS_RECORD(tks_array_record, p->program, record);
    uint32_t items = TKS_AFTER(tks_slot, array)->miss;
    const tks_value_record *value = TKS_RECORD(tks_value_record, p->program, items);
    for (uint32_t i = 0;
         items && value->distinct && array->min_count > 1 && i < value->choice_count; i++) {
        uint32_t lexeme = TKS_AFTER(uint32_t, value)[i];
        price_lexeme(p, lexeme, 0);
        uint32_t cost = tks_capped_cost(new_text_cost(p, lexeme, 2 * (uint64_t)array->min_count));
        p->costs->of[record] = cost > p->costs->of[record] ? cost : p->costs->of[record];
    }
}

/* Prices a value's lexemes, and returns its cost without objects and arrays. */
static uint64_t price_scalars(const pricing *p, const tks_value_record *value) {
    uint64_t least = TKS_NEVER;
    for (uint32_t i = 0; value->literals && i < p->program[value->literals]; i++)
        least = tks_cheaper(least, tks_table_literals(p->program, value->literals)[i].length);
    for (uint32_t i = 0; i < value->choice_count; i++) {
        uint32_t record = TKS_AFTER(uint32_t, value)[i];
        if (p->program[record] == TKS_RECORD_OBJECT) {
            price_keys(p, TKS_RECORD(tks_object_record, p->program, record));
        } else if (p->program[record] == TKS_RECORD_ARRAY) {
            price_distinct_items(p, record);
        } else {
            price_lexeme(p, record, 0);
            least = tks_cheaper(least, p->costs->of[record + 1]);
        }
    }
    return least;
}

static uint64_t container_cost(const pricing *p, uint32_t record) {
    const tks_object_record *object = TKS_RECORD(tks_object_record, p->program, record);
    bool is_object = p->program[record] == TKS_RECORD_OBJECT;
    *p->empty = (tks_frame){.record = record, .missing = is_object ? object->required_count : 0};
    tks_spend(p->scope, is_object ? p->program[object->keys]
                                  : TKS_RECORD(tks_array_record, p->program, record)->prefix_count);
    uint64_t missing = tks_missing_cost(p->costs, p->program, p->empty);
    uint32_t pad =
        is_object ? object->comma_pad : TKS_RECORD(tks_array_record, p->program, record)->comma_pad;
    /* The first has no comma. */
    return missing == TKS_NEVER ? TKS_NEVER
           : missing            ? missing + 1 - tks_pad_length(p->program, pad)
                                : 2;
}

static void price_values(pricing *p) {
    const uint32_t *values = p->program + p->grammar->values;
    uint32_t count = 0;
    p->empty = tks_alloc(p->scope, 1, sizeof *p->empty + p->grammar->program_words);
    for (; values[count]; count++)
        p->costs->of[values[count]] = tks_capped_cost(
            price_scalars(p, TKS_RECORD(tks_value_record, p->program, values[count])));
    for (bool changed = true; changed;) {
        changed = false;
        tks_spend(p->scope, count);
        for (uint32_t i = count; i--;) {
            const tks_value_record *value = TKS_RECORD(tks_value_record, p->program, values[i]);
            for (uint32_t j = 0; j < value->choice_count; j++) {
                uint32_t record = TKS_AFTER(uint32_t, value)[j];
                uint64_t cost =
                    p->program[record] == TKS_RECORD_LEXEME ? TKS_NEVER : container_cost(p, record);
                changed |= cost < p->costs->of[values[i]];
                p->costs->of[values[i]] = (uint32_t)tks_cheaper(cost, p->costs->of[values[i]]);
            }
        }
    }
}

static void allocate(pricing *p, size_t entries) {
    tks_spend(p->scope, entries);
    p->costs = calloc(1, sizeof *p->costs + entries * sizeof *p->costs->of);
    if (!p->costs)
        tks_fail_no_memory(p->scope);
}

/* Past every threshold, a stack can always be lowered at full speed. Below, the table is exact for
 * the ways that stay inside it. */
static void price_depths(pricing *p, const tks_stack_record *table) {
    const uint32_t *min_depths = TKS_AFTER(uint32_t, table);
    const int32_t *changes = TKS_AFTER(int32_t, table) + table->count;
    int64_t threshold = table->final_depth;
    int64_t drop = 0;
    int64_t rise = 0;
    for (uint32_t token = 0; token < table->count; token++) {
        if (min_depths[token] == TKS_UNBOUNDED)
            continue;
        threshold = min_depths[token] > threshold ? min_depths[token] : threshold;
        drop = -changes[token] > drop ? -changes[token] : drop;
        rise = changes[token] > rise ? changes[token] : rise;
    }
    int64_t depths = threshold + drop + rise + 1;
    allocate(p, (size_t)depths);
    uint32_t *of = memset(p->costs->of, 0xFF, (size_t)depths * sizeof *of);
    p->costs->depths = (uint32_t)depths;
    p->costs->drop = (uint32_t)drop;
    of[table->final_depth] = 0;
    for (bool changed = true; changed;) {
        changed = false;
        tks_spend(p->scope, (uint64_t)depths * table->count);
        for (int64_t depth = 0; depth < depths; depth++) {
            for (uint32_t token = 0; token < table->count; token++) {
                int64_t next = depth + changes[token] < 0 ? 0 : depth + changes[token];
                if (depth >= min_depths[token] && next < depths &&
                    of[next] + (uint64_t)1 < of[depth]) {
                    of[depth] = of[next] + 1;
                    changed = true;
                }
            }
        }
    }
}

static void make_costs(tks_scope *scope, void *argument) {
    pricing *p = argument;
    const tks_grammar *grammar = p->grammar;
    p->scope = scope;
    if (grammar->rules)
        tks_fail(scope, TKS_ERROR_UNSUPPORTED,
                 "max_tokens is not supported for GBNF, Lark or structural tags");
    if (p->program[grammar->root] == TKS_RECORD_STACK_MACHINE) {
        const tks_stack_record *table = TKS_RECORD(tks_stack_record, p->program, grammar->root);
        if (table->final_depth == TKS_UNBOUNDED)
            allocate(p, 0);
        else
            price_depths(p, table);
        return;
    }
    const tks_trie *trie = grammar->vocab->index->whole;
    for (uint8_t byte = ' '; byte <= '~'; byte++) {
        uint32_t node = tks_trie_child(trie, 0, byte);
        if (!node || trie->nodes[node].first_item == trie->nodes[node + 1].first_item)
            tks_fail(scope, TKS_ERROR_UNSUPPORTED,
                     "max_tokens needs a token for each printable ASCII character, but there is "
                     "none for '%c'",
                     byte);
    }
    allocate(p, grammar->program_words);
    if (p->program[grammar->root] == TKS_RECORD_LEXEME)
        price_lexeme(p, grammar->root, 0);
    price_values(p);
}

tks_status tks_costs_of(const tks_grammar *grammar, const tks_costs **costs, tks_error *error) {
    _Atomic(tks_costs *) *place = &((tks_grammar *)grammar)->costs;
    tks_costs *known = atomic_load(place);
    tks_status status = TKS_OK;
    if (!known) {
        pricing p = {.grammar = grammar, .program = grammar->program};
        status = tks_scope_run(MAX_COST_WORK, make_costs, &p, error);
        if (status == TKS_ERROR_LIMIT)
            tks_report(error, status,
                       "pricing the grammar for max_tokens passes the limit of %d steps",
                       MAX_COST_WORK);
        if (status || !atomic_compare_exchange_strong(place, &known, p.costs))
            free(p.costs);
    }
    *costs = status ? NULL : atomic_load(place);
    return status;
}
