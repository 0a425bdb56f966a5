/* Filling a mask. fill_position is the outline: each cursor of the position walks a trie of the
 * text tokens, and then the tokens that are read by their ids are added, and EOS. */
#include "match/parser/parsing.h"
#include "match/unique/search.h"
#include "match/walk.h"

/* Whether the cursor reads bytes, and its mask comes from slices and not from a lazy DFA. */
static bool needs_walk(const tks_mask_walk *walk, const tks_cursor *cursor) {
    return tks_takes_bytes(cursor) &&
           !(walk->reader->parsing && tks_is_plain_cursor(walk->machine, cursor));
}

/* For a cursor that takes whitespace. The tokens of whitespace alone are at the trie's root. */
static void fill_between(tks_mask_walk *walk, const tks_cursor *cursor) {
    const tks_index *index = walk->vocab->index;
    tks_cursor unspaced = *cursor;
    uint32_t room = tks_skip_spaces(&unspaced);
    tks_trie_view view = {.trie = room ? index->stripped : index->whole,
                          .filter.skipped.most = room};
    bool adds_spaces = room > walk->spaces_done && tks_walk_affords(walk, cursor);
    walk->spaces_done = adds_spaces ? room : walk->spaces_done;
    tks_walk_cursor(walk, &view, 0, &unspaced, adds_spaces);
}

/* Whether the budget must sort the tokens of a key that begins here, which is quick only in the
 * whole trie. */
static bool narrows_bare_key(tks_mask_walk *walk, const tks_cursor *cursor) {
    tks_machine *m = walk->machine;
    if (!walk->costs || !tks_is_before_bare_key(m, cursor))
        return false;
    uint32_t base = m->count;
    bool narrows = false;
    tks_finish_mark(m, cursor->frame, cursor->record);
    for (const tks_cursor *key = m->cursors + base; key < m->cursors + m->count; key++)
        narrows |= key->mode == TKS_MODE_LEXEME && !tks_affords_all_inside(walk, key);
    m->count = base;
    return narrows;
}

static void fill_text(tks_mask_walk *walk, const tks_cursor *cursor) {
    tks_trie_view view = {.trie = walk->vocab->index->whole, .filter.skipped = TKS_ANY_LENGTH};
    if (tks_takes_whitespace(cursor) && !narrows_bare_key(walk, cursor)) {
        fill_between(walk, cursor);
        return;
    }
    /* A number or a literal may stop here, and then the cursor after it has a walk too. A literal
     * that is whole comes first in its table. */
    tks_cursor longer = *cursor;
    tks_cursor after;
    bool stops_literal =
        cursor->mode == TKS_MODE_LITERAL && tks_stop_inside(walk->machine, cursor, &after);
    longer.low += stops_literal;
    if (!stops_literal || longer.low < longer.high)
        tks_walk_cursor(walk, &view, 0, &longer, false);
    if (stops_literal ||
        (cursor->mode == TKS_MODE_LEXEME && tks_stop_inside(walk->machine, cursor, &after) &&
         tks_avoids_repeats(walk->reader, &after)))
        fill_text(walk, &after);
}

/* The first token's leading space is not text: such tokens start one level down the trie. */
static void refill_after_space(tks_mask_walk *walk, const tks_cursor *cursors, uint32_t count) {
    tks_trie_view view = {.trie = walk->vocab->index->whole, .filter.skipped = TKS_ANY_LENGTH};
    uint32_t node = tks_trie_child(view.trie, 0, ' ');
    if (!node)
        return;
    uint32_t *mask = tks_mask_bits(&walk->mask);
    walk->mask.last_added = NULL;
    for (uint32_t word = 0; word < walk->mask.words; word++)
        mask[word] &= ~walk->vocab->index->space_first[word];
    for (uint32_t i = 0; i < count; i++)
        if (needs_walk(walk, &cursors[i]))
            tks_walk_cursor(walk, &view, node, &cursors[i], false);
    tks_read_items(walk, view.trie, view.trie->nodes[node].first_item,
                   view.trie->nodes[node + 1].first_item, NULL);
}

static void fill_token_set(tks_mask_walk *walk, const tks_cursor *cursor) {
    const tks_machine *m = walk->machine;
    const tks_tokens_record *set = TKS_RECORD(tks_tokens_record, m->program, cursor->record);
    uint32_t *mask = tks_mask_bits(&walk->mask);
    uint32_t words = set->outside ? walk->mask.words : 0;
    tks_cursor after = tks_cursor_at(TKS_MODE_END, 0, cursor->frame, 0);
    if (!tks_reader_spend(walk->reader, (set->count + words) / 8) ||
        !tks_walk_affords(walk, &after))
        return;
    for (uint32_t word = 0, next = 0; word < words; word++)
        mask[word] |= tks_ids_in_word(m, cursor, walk->vocab->index->text, word, &next);
    for (uint32_t i = 0; !set->outside && i < set->count; i++)
        tks_bit_set(mask, TKS_AFTER(uint32_t, set)[i]);
}

static void fill_stack_machine(tks_mask_walk *walk, const tks_cursor *cursor) {
    uint32_t *mask = tks_mask_bits(&walk->mask);
    for (uint32_t word = 0, next = 0; word < walk->mask.words; word++) {
        mask[word] = tks_ids_in_word(walk->machine, cursor, walk->vocab->index->text, word, &next);
        for (uint32_t bits = walk->costs ? mask[word] : 0; bits; bits &= bits - 1)
            if (!tks_token_fits(walk, 32 * word + tks_ctz32(bits)))
                mask[word] ^= bits & -bits;
    }
}

static void fill_markers(tks_mask_walk *walk, const tks_cursor *cursors, uint32_t count) {
    tks_machine *m = walk->machine;
    for (uint32_t i = 0, base = m->count; i < m->marker_count; i++, m->count = base) {
        uint32_t token = tks_reader_read_marker(walk->reader, cursors, count, i);
        for (uint32_t after = base; after < m->count; after++)
            if (tks_walk_affords(walk, &m->cursors[after]))
                tks_bit_set(tks_mask_bits(&walk->mask), token);
    }
}

/* It comes last, since a stop token that the grammar names must also complete the text. */
static void fill_endings(tks_mask_walk *walk, bool complete) {
    uint32_t *mask = tks_mask_bits(&walk->mask);
    for (uint32_t i = 0; complete && i < walk->vocab->eos_count; i++)
        tks_bit_set(mask, (uint32_t)walk->vocab->eos_ids[i]);
    for (size_t i = 0; i < walk->matcher->options.stop_count; i++) {
        uint32_t stop = walk->matcher->stops[i];
        if (complete)
            tks_bit_set(mask, stop);
        else if (tks_bit_test(mask, stop) && !tks_token_fits(walk, stop))
            tks_bit_clear(mask, stop);
    }
}

static void fill_position(tks_mask_walk *walk, tks_position now) {
    tks_matcher *matcher = walk->matcher;
    const tks_cursor *cursors = matcher->cursors + now.first;
    const tks_earley *parsing = walk->reader->parsing;
    /* The lazy DFA begins only plain lexemes, so the other terminals that may follow begin here. */
    if (parsing && !walk->reader->cells->cfg.tables->all_plain) {
        tks_emit_all(walk->machine, cursors, now.count);
        tks_predict(walk->machine, 0, TKS_START_NOT_PLAIN, TKS_NO_BYTE);
        cursors = walk->machine->cursors;
        now.count = walk->machine->count;
        if (walk->costs && tks_budget_covers_terminals(matcher, cursors, now.count))
            walk->costs = NULL;
    }
    for (uint32_t i = 0; i < now.count; i++)
        if (needs_walk(walk, &cursors[i]))
            fill_text(walk, &cursors[i]);
    if (walk->vocab->drops_leading_space && !now.tokens)
        refill_after_space(walk, cursors, now.count);
    walk->costs = matcher->costs;
    if (parsing)
        tks_fill_from_lazy_dfa(walk, cursors, now.count);
    for (uint32_t i = 0; i < now.count; i++) {
        if (cursors[i].mode == TKS_MODE_TOKENS)
            fill_token_set(walk, &cursors[i]);
        else if (cursors[i].mode == TKS_MODE_STACK)
            fill_stack_machine(walk, &cursors[i]);
    }
    fill_markers(walk, cursors, now.count);
    fill_endings(walk, now.complete);
}

/* The outcome is in the reader's status. */
static void fill(tks_matcher *matcher, uint32_t *mask, bool checks_budget) {
    tks_reader *reader = &matcher->reader;
    const tks_vocab *vocab = matcher->grammar->vocab;
    const struct tks_costs *costs = matcher->costs;
    matcher->costs = checks_budget ? costs : NULL;
    matcher->over_budget = false;
    tks_reader_begin(reader, reader->error);
    do {
        tks_rejected_tokens rejected;
        rejected.cleared = false; /* most masks never need the table */
        tks_mask_walk walk = {.matcher = matcher,
                              .rejected = &rejected,
                              .reader = reader,
                              .machine = &reader->machine,
                              .vocab = vocab,
                              .costs = matcher->costs,
                              .mask = {.mask = mask, .words = vocab->words}};
        fill_position(&walk, tks_matcher_now(matcher));
    } while (tks_reader_retry(reader));
    tks_reader_discard(reader);
    matcher->costs = costs;
}

/* ---- Whether a token budget narrows the mask ---- */

/* Fills a mask that the caller did not ask for, so that passing a limit is no error. Returns the
 * mask, or NULL. */
static const uint32_t *fill_aside(tks_matcher *matcher, tks_scratch_mask which,
                                  bool checks_budget) {
    tks_reader *reader = &matcher->reader;
    tks_error *error = reader->error;
    uint32_t *mask = tks_budget_scratch(matcher, which);
    if (!mask)
        return NULL;
    reader->error = NULL;
    fill(matcher, mask, checks_budget);
    tks_status status = reader->status;
    tks_reader_begin(reader, error);
    if (status && status != TKS_ERROR_LIMIT)
        reader->status = tks_report_no_memory(error);
    return status ? NULL : mask;
}

/* Notes whether the mask just filled under the budget lacks a token. A refusal does not prove it,
 * since another cursor may take the token. A mask that passes a limit counts as narrowed. */
static void note_narrowing(tks_matcher *matcher, const uint32_t *mask) {
    tks_position *now = &matcher->positions[matcher->position_count - 1];
    if (now->budget != TKS_BUDGET_NEAR)
        return;
    bool in_doubt = mask && matcher->over_budget;
    const uint32_t *plain = in_doubt ? fill_aside(matcher, TKS_SCRATCH_PLAIN, false) : mask;
    size_t bytes = matcher->grammar->vocab->words * sizeof *mask;
    if (!matcher->reader.status)
        now->budget = plain && (plain == mask || memcmp(plain, mask, bytes) == 0)
                          ? TKS_BUDGET_ENOUGH
                          : TKS_BUDGET_NARROWS;
}

bool tks_mask_is_narrowed(tks_matcher *matcher) {
    if (tks_matcher_now(matcher).budget == TKS_BUDGET_NEAR)
        note_narrowing(matcher, fill_aside(matcher, TKS_SCRATCH_NARROWED, true));
    return tks_matcher_now(matcher).budget == TKS_BUDGET_NARROWS;
}

/* ---- The public call ---- */

static bool allows_nothing(const uint32_t *mask, size_t words) {
    return !mask[0] && memcmp(mask, mask + 1, (words - 1) * sizeof *mask) == 0;
}

tks_status tks_matcher_fill(tks_matcher *matcher, uint32_t *mask, size_t words, bool *constrains,
                            tks_error *error) {
    if (!matcher || !mask)
        return tks_report(error, TKS_ERROR_ARGUMENT, "matcher and mask must not be NULL");
    const tks_vocab *vocab = matcher->grammar->vocab;
    tks_position now = tks_matcher_now(matcher);
    if (words < vocab->words)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "the mask has %zu words, but %u tokens need %u", words, vocab->width,
                          vocab->words);
    if (constrains)
        *constrains = !now.terminated;
    if (now.terminated) {
        memset(mask, 0xFF, words * sizeof *mask);
        return TKS_OK;
    }
    tks_reader *reader = &matcher->reader;
    bool checked = matcher->costs && !tks_budget_is_ample(matcher);
    reader->error = error;
    fill(matcher, mask, checked);
    if (checked && !now.forced && !reader->status)
        note_narrowing(matcher, mask);
    /* A mask that was cut short by an error allows nothing. */
    size_t valid = reader->status ? 0 : vocab->words;
    memset(mask + valid, 0, (words - valid) * sizeof *mask);
    if (!reader->status && allows_nothing(mask, vocab->words))
        return tks_report(error, TKS_ERROR_DEAD_END,
                          "dead end: no token of this vocabulary continues the text");
    return reader->status;
}
