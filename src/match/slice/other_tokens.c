/* The tokens of a slice that are not words: a walk over their trie of code points. */
#include "match/slice/slicer.h"

#include "machine/reach.h"

enum { NODE_WORK = 5, KNOWN_RUNS = 16, FEW_STATES = 128 };

/* ---- Unfinished code points ---- */

static bool note_class(tks_slicer *slicer, const uint32_t *row, uint32_t class_id,
                       uint32_t length) {
    slicer->work += NODE_WORK;
    return tks_note_if_fits(slicer, row[class_id], length);
}

/* Whether a code point of the span fits. Notes the lengths of the first that does, or of all. */
static bool note_span(tks_slicer *slicer, const uint32_t *row, tks_span span, uint32_t length,
                      bool all) {
    const tks_dfa *dfa = slicer->dfa;
    bool fits = false;
    for (; span.first <= span.last && span.first < 0x80; span.first++)
        fits |= note_class(slicer, row, dfa->ascii_class[span.first], length);
    if (span.first > span.last)
        return fits;
    for (uint32_t range = tks_dfa_range_of(dfa, span.first);
         range < dfa->range_count && tks_dfa_range_firsts(dfa)[range] <= span.last &&
         (all || !fits);
         range++)
        fits |= note_class(slicer, row, tks_dfa_range_class(dfa, range), length);
    return fits;
}

bool tks_slice_pending(tks_slicer *slicer, const uint32_t *row, uint32_t pending, uint32_t length) {
    bool fits = false;
    if (pending == TKS_PENDING_BACKSLASH) {
        for (uint32_t i = 0; i < slicer->dfa->class_count; i++)
            fits |= note_class(slicer, row, i, length);
        return fits;
    }
    tks_span spans[2];
    tks_pending_spans(pending, spans);
    fits = note_span(slicer, row, spans[0], length, true);
    return note_span(slicer, row, spans[1], length, true) || fits;
}

/* The classes that have code points past ASCII. The surrogates do not count. */
static tks_words list_wide_classes(tks_slicer *slicer) {
    const tks_dfa *dfa = slicer->dfa;
    bool *listed = TKS_NEW(slicer->scope, bool, dfa->class_count);
    tks_words wide = {0};
    for (uint32_t range = 0; range < dfa->range_count; range++, slicer->work++) {
        uint32_t class_id = tks_dfa_range_class(dfa, range);
        uint32_t first = tks_dfa_range_firsts(dfa)[range];
        if (!listed[class_id] && (first < 0xD800 || tks_last_alike(dfa, first) > 0xDFFF)) {
            listed[class_id] = true;
            TKS_PUSH(slicer->scope, wide, class_id);
        }
    }
    return wide;
}

/* Allows those that fit among siblings that end in the middle of a UTF-8 sequence. Most states take
 * all such characters or none. */
static void add_cut_short(tks_slicer *slicer, tks_words wide, const tks_char_node *node,
                          const tks_char_node *end, const uint32_t *row) {
    uint32_t length = node->depth + 1U;
    uint32_t fitting = 0;
    for (uint32_t i = 0; i < wide.count; i++)
        fitting += note_class(slicer, row, wide.items[i], length);
    slicer->work += fitting ? (uint64_t)(end - node) : 0;
    for (; fitting && node < end; node++) {
        tks_span spans[2];
        if (fitting < wide.count)
            tks_pending_spans(node->label, spans);
        if (fitting == wide.count || note_span(slicer, row, spans[0], length, false))
            tks_bit_set(slicer->mask, node->value);
    }
}

/* ---- Whole subtrees ---- */

/* A *run* is a set of ASCII of which any text stays inside the lexeme, for some steps from a state,
 * as in a loop or a counted repeat. A subtree whose tokens keep to that set is allowed whole. */
typedef struct run {
    uint32_t state, steps;
    uint64_t ascii[2];
    tks_slice_lengths lengths; /* counted from the state; most_total is unused */
} run;

/* `strays` is by class. Those of ASCII come first. */
static void set_ascii(run *found, const tks_dfa *dfa, const bool *strays) {
    for (uint32_t c = 0; c < 0x80; c++)
        found->ascii[c / 64] |= (uint64_t)!strays[dfa->ascii_class[c]] << c % 64;
}

/* The run of what every state from the slice's on takes, as in a pattern that has no anchor. Other
 * states would loosen its lengths, and leave whole tokens to be read near a maximum length. */
static run find_common_run(tks_slicer *slicer) {
    const tks_dfa *dfa = slicer->dfa;
    run found = {.steps = TKS_UNBOUNDED, .lengths.least_total = TKS_UNBOUNDED};
    bool strays[0x80] = {0};
    if (dfa->state_count > FEW_STATES || dfa->class_count > 0x80)
        return found;
    uint32_t queue[FEW_STATES] = {slicer->key.state};
    bool queued[FEW_STATES] = {true}; /* the dead state */
    queued[slicer->key.state] = true;
    for (uint32_t at = 0, count = 1; at < count; at++) {
        uint32_t state = queue[at];
        tks_note_bounds(&found.lengths, slicer->shortest[state], slicer->longest[state], 0, 0);
        for (uint32_t i = 0; i < dfa->class_count; i++) {
            uint32_t next = tks_dfa_row(dfa, state)[i];
            strays[i] |= !next;
            if (!queued[next])
                queue[count++] = next;
            queued[next] = true;
        }
    }
    slicer->work += dfa->state_count * dfa->class_count / 2;
    set_ascii(&found, dfa, strays);
    return found;
}

/* The run along one row of states, which goes where most of the marks that the first takes go. */
static run find_run(tks_slicer *slicer, uint32_t state, uint32_t most_steps) {
    const tks_dfa *dfa = slicer->dfa;
    const uint32_t *row = tks_dfa_row(dfa, state);
    run found = {.state = state, .lengths.least_total = TKS_UNBOUNDED};
    uint8_t marks[0x80] = {0};
    bool strays[0x80] = {0};
    uint32_t classes = dfa->class_count < 0x80 ? dfa->class_count : 0x80;
    uint32_t guide = 0;
    for (int c = ' '; c < 0x80; c++) {
        uint32_t own = dfa->ascii_class[c];
        guide = row[own] && !tks_is_letter(c) && ++marks[own] > marks[guide] ? own : guide;
    }
    tks_note_bounds(&found.lengths, slicer->shortest[state], slicer->longest[state], 0, 0);
    while (row[guide] && found.steps < most_steps) {
        for (uint32_t i = 0; i < classes; i++)
            strays[i] |= row[i] != row[guide];
        slicer->work += 2 * (uint64_t)classes;
        found.steps = row[guide] == state ? most_steps : found.steps + 1;
        state = row[guide];
        row = tks_dfa_row(dfa, state);
        tks_note_bounds(&found.lengths, slicer->shortest[state], slicer->longest[state],
                        found.steps, 0);
    }
    set_ascii(&found, dfa, strays);
    return found;
}

typedef struct runs {
    run common, known[KNOWN_RUNS];
} runs;

static bool covers(const run *own, const tks_char_summary *summary) {
    return !((summary->ascii[0] & ~own->ascii[0]) | (summary->ascii[1] & ~own->ascii[1]));
}

/* Allows all the tokens of a subtree, if they keep to a run from the state at its top. */
static bool take_whole(tks_slicer *slicer, const tks_char_trie *trie, const tks_char_node *top,
                       uint32_t state, runs *all) {
    const tks_char_summary *summary = &trie->summaries[top->summary - 1];
    run *own = covers(&all->common, summary) ? &all->common : &all->known[state % KNOWN_RUNS];
    if (own != &all->common && own->state != state)
        *own = find_run(slicer, state, trie->most_depth);
    uint32_t length = top->depth + 1U;
    uint32_t shortest = own->lengths.most_shortest;
    if (!covers(own, summary) || summary->longest - length > own->steps ||
        (uint64_t)summary->longest + shortest > slicer->key.window.most ||
        (uint64_t)length + own->lengths.least_total < slicer->key.window.least)
        return false;
    tks_note_bounds(&slicer->lengths, shortest, own->lengths.least_total, length, summary->longest);
    uint32_t *restrict mask = slicer->mask;
    for (uint32_t i = summary->first, end = summary->end; i < end; i++)
        tks_bit_set(mask, trie->tokens[i]);
    slicer->work += summary->end - summary->first;
    return true;
}

/* ---- The walk ---- */

const bool *tks_slice_other_tokens(tks_slicer *slicer) {
    const tks_char_trie *trie = &slicer->index->others[slicer->key.quoted];
    const tks_dfa *dfa = slicer->dfa;
    tks_words wide = list_wide_classes(slicer);
    bool *may_end = TKS_NEW(slicer->scope, bool, trie->head_count + 1);
    /* By depth, the state on the path to the node at hand. */
    uint32_t *states = tks_reserve(slicer->scope, trie->most_depth + 1, sizeof *states);
    runs all = {.common = find_common_run(slicer)};
    uint32_t visits = 0;
    states[0] = slicer->key.state;
    for (const tks_char_node *nodes = trie->nodes, *node = nodes, *end = nodes + trie->node_count;
         node < end; visits++) {
        uint32_t length = node->depth + 1U;
        const uint32_t *row = tks_dfa_row(dfa, states[node->depth]);
        if (tks_is_code_point(node->label)) {
            uint32_t state = states[length] = row[tks_dfa_class(dfa, node->label)];
            if (tks_note_if_fits(slicer, state, length) &&
                !(node->summary && take_whole(slicer, trie, node, state, &all))) {
                tks_bit_set(slicer->mask, node++->value);
                continue;
            }
        } else if (node->label == TKS_READ_QUOTE) {
            may_end[node->value] = tks_dfa_accepts(dfa, states[node->depth]);
        } else if (tks_is_cut_short(node->label)) {
            add_cut_short(slicer, wide, node, &nodes[node->after], row);
        } else if (tks_slice_pending(slicer, row, node->label, length)) {
            tks_bit_set(slicer->mask, node->value);
        }
        node = &nodes[node->after];
    }
    slicer->work += NODE_WORK * (uint64_t)visits;
    return may_end;
}
