/* The tokens that spell a fixed text, and those that finish a text from each state of an automaton.
 * An automaton keeps its table, for all the grammars that share it. */
#include "base/memory.h"
#include "base/order.h"
#include "match/cost_tables/builder.h"

enum {
    LONGEST_TOKEN = 64, /* longer ones are left out, which keeps the work linear */
    MOST_TRIES = 4      /* first steps compared for a state */
};

static bool is_token(const tks_trie *trie, uint32_t node) {
    return trie->nodes[node].first_item < trie->nodes[node + 1].first_item;
}

uint32_t tks_text_cost(const tks_trie *trie, const uint8_t *text, uint32_t length,
                       const uint32_t *rest) {
    uint64_t least = TKS_INFINITE_COST;
    for (uint32_t at = 0, node = 0; at < length && at < LONGEST_TOKEN; at++) {
        node = tks_trie_child(trie, node, text[at]);
        if (!node)
            break;
        if (is_token(trie, node))
            least = tks_min64(least, rest[at + 1] + (uint64_t)1);
    }
    return (uint32_t)least;
}

uint32_t tks_list_suffix_costs(tks_cost_builder *b, const void *text, uint32_t length) {
    uint32_t list = tks_new_cost_list(b, length + (size_t)1);
    uint32_t *suffixes = b->lists.items + list;
    for (uint32_t at = length; at--;)
        suffixes[at] =
            tks_text_cost(b->trie, (const uint8_t *)text + at, length - at, suffixes + at);
    return list;
}

/* The code point that stands for one of the automaton's classes. */
typedef struct letter {
    uint32_t group;
    uint32_t bytewise; /* its cost at a token a byte */
    uint32_t repeats;  /* 1 to this many of it make a token */
    uint32_t length;
    uint8_t bytes[6];
} letter;

typedef struct state_table {
    const tks_trie *trie;
    const tks_costs *costs;
    const tks_dfa *dfa;
    bool quoted;
    letter *letters; /* of the classes that some state takes, best first */
    uint32_t letter_count;
    const letter **firsts; /* of each state's chosen text */
    bool *loops;           /* whether each state pads with a loop of its own */
    tks_state_cost *of;
} state_table;

static int compare_letters(const void *first, const void *second) {
    const letter *a = first;
    const letter *b = second;
    return a->bytewise != b->bytewise ? (a->bytewise < b->bytewise ? -1 : 1)
           : a->repeats != b->repeats ? (a->repeats > b->repeats ? -1 : 1)
                                      : tks_order(a->group, b->group);
}

static letter letter_of(const state_table *t, uint32_t first, uint32_t last) {
    uint32_t spellable = tks_first_spellable(t->costs, 0, (tks_span){first, last});
    bool escaped = t->quoted && tks_needs_escape(first);
    letter l = {.group = tks_dfa_class(t->dfa, first)};
    l.length = tks_spell_in(t->quoted, spellable <= last ? spellable : first, l.bytes);
    l.bytewise = spellable <= last || escaped ? l.length : (uint32_t)TKS_INFINITE_COST;
    for (uint32_t node = tks_trie_descend(t->trie, 0, l.bytes, l.length);
         node && is_token(t->trie, node) && l.repeats < LONGEST_TOKEN; l.repeats++)
        node = tks_trie_descend(t->trie, node, l.bytes, l.length);
    return l;
}

static void choose_letters(tks_scope *scope, state_table *t) {
    const tks_dfa *dfa = t->dfa;
    uint32_t *taken = TKS_NEW(scope, uint32_t, dfa->class_count);
    for (uint32_t state = 1; state < dfa->state_count; state++)
        for (uint32_t group = 0; group < dfa->class_count; group++)
            taken[group] |= tks_dfa_row(dfa, state)[group];
    t->letters = TKS_NEW(scope, letter, dfa->class_count);
    for (uint32_t at = 0; at < TKS_NO_CODE_POINT; at = tks_last_alike(dfa, at) + 1) {
        uint32_t group = tks_dfa_class(dfa, at);
        letter *best = &t->letters[group];
        if (!taken[group] || (at >= 0x80 && best->bytewise == 1))
            continue;
        letter l = letter_of(t, at, tks_last_alike(dfa, at));
        if (!best->length || compare_letters(&l, best) < 0)
            *best = l;
    }
    for (uint32_t group = 0; group < dfa->class_count; group++)
        if (taken[group])
            t->letters[t->letter_count++] = t->letters[group];
    qsort(t->letters, t->letter_count, sizeof *t->letters, compare_letters);
}

/* The live states, nearest to an end first. */
static uint32_t *order_states(tks_scope *scope, const tks_dfa *dfa) {
    uint32_t *starts = TKS_NEW(scope, uint32_t, dfa->state_count + (size_t)1);
    uint32_t *order = TKS_NEW(scope, uint32_t, dfa->state_count);
    for (uint32_t state = 1; state < dfa->state_count; state++)
        starts[tks_dfa_shortest(dfa, state) + 1]++;
    for (uint32_t i = 1; i < dfa->state_count; i++)
        starts[i] += starts[i - 1];
    for (uint32_t state = 1; state < dfa->state_count; state++)
        order[starts[tks_dfa_shortest(dfa, state)]++] = state;
    return order;
}

static uint64_t cost_from(const state_table *t, uint32_t state, bool padded) {
    return padded ? t->of[state].tokens_if_padded : t->of[state].tokens;
}

/* The cost of the letter, followed by the chosen text of the state that it leads to. */
static uint32_t cost_through(const state_table *t, uint32_t state, const letter *l, bool padded) {
    state = tks_dfa_row(t->dfa, state)[l->group];
    uint64_t least = l->bytewise + cost_from(t, state, padded);
    uint32_t node = tks_trie_descend(t->trie, 0, l->bytes, l->length);
    for (uint32_t length = 1; node && length <= LONGEST_TOKEN; length++) {
        if (is_token(t->trie, node))
            least = tks_min64(least, 1 + cost_from(t, state, padded));
        l = t->firsts[state];
        if (!l || (padded && t->loops[state]))
            break;
        node = tks_trie_descend(t->trie, node, l->bytes, l->length);
        state = tks_dfa_row(t->dfa, state)[l->group];
    }
    return tks_saturate(least);
}

static void set_state_cost(const state_table *t, uint32_t state) {
    const uint32_t *row = tks_dfa_row(t->dfa, state);
    tks_state_cost *own = &t->of[state];
    uint32_t tries = 0;
    for (const letter *l = t->letters; l < t->letters + t->letter_count; l++) {
        uint32_t next = row[l->group];
        if (next == state && l->repeats > own->padding)
            own->padding = l->repeats;
        if (tries == MOST_TRIES ||
            tks_dfa_shortest(t->dfa, next) >= tks_dfa_shortest(t->dfa, state))
            continue;
        uint32_t cost = cost_through(t, state, l, false);
        if (!tries++ || cost < own->tokens) {
            own->tokens = cost;
            t->firsts[state] = l;
        }
    }
    t->loops[state] = own->padding != 0;
    own->tokens_if_padded = own->padding ? own->tokens : (uint32_t)TKS_INFINITE_COST;
    if (!own->padding && t->firsts[state]) {
        own->padding = t->of[row[t->firsts[state]->group]].padding;
        if (own->padding)
            own->tokens_if_padded = cost_through(t, state, t->firsts[state], true);
    }
}

static tks_state_costs *make_state_costs(tks_scope *scope, state_table *t, size_t bytes) {
    const tks_dfa *dfa = t->dfa;
    choose_letters(scope, t);
    const uint32_t *order = order_states(scope, dfa);
    t->firsts = TKS_NEW(scope, const letter *, dfa->state_count);
    t->loops = TKS_NEW(scope, bool, dfa->state_count);
    tks_state_costs *costs = tks_or_fail(scope, tks_calloc(1, bytes));
    t->of = (tks_state_cost *)(costs + 1);
    costs->step_bytes = t->letter_count ? t->letters[t->letter_count - 1].bytewise : 1;
    costs->min_padding = LONGEST_TOKEN;
    for (uint32_t i = 0; i + 1 < dfa->state_count; i++) {
        set_state_cost(t, order[i]);
        tks_state_cost own = t->of[order[i]];
        costs->max_tokens = tks_max(costs->max_tokens, own.tokens);
        costs->max_tokens_if_padded = tks_max(costs->max_tokens_if_padded, own.tokens_if_padded);
        costs->min_padding = tks_min(costs->min_padding, own.padding);
    }
    return costs;
}

uint32_t tks_list_state_costs(tks_cost_builder *b, const tks_lexeme_record *lexeme) {
    bool quoted = lexeme->flags & TKS_LEXEME_QUOTED;
    uint32_t *list = &b->state_lists[2 * (size_t)lexeme->automaton + quoted];
    if (*list)
        return *list - 1;
    tks_automaton *automaton = b->grammar->automata[lexeme->automaton];
    tks_state_costs *known = atomic_load(&automaton->costs[quoted]);
    size_t bytes = sizeof *known + automaton->dfa->state_count * sizeof(tks_state_cost);
    if (!known) {
        /* The limit on states bounds this work. Charging it would tie the outcome to the cache. */
        uint64_t work_left = b->scope->work_left;
        b->scope->work_left = UINT64_MAX;
        state_table table = {
            .trie = b->trie, .costs = b->costs, .dfa = automaton->dfa, .quoted = quoted};
        tks_state_costs *made = make_state_costs(b->scope, &table, bytes);
        b->scope->work_left = work_left;
        if (atomic_compare_exchange_strong(&automaton->costs[quoted], &known, made)) {
            tks_automaton_charge(automaton, b->grammar->vocab, bytes);
            known = made;
        } else {
            tks_free(made);
        }
    }
    *list = 1 + tks_new_cost_list(b, bytes / sizeof(uint32_t));
    memcpy(b->lists.items + *list - 1, known, bytes);
    return *list - 1;
}
