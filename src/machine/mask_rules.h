/* What the mask walks of the CPU (match/walk.h) and of a device (gpu/kernels/walk.h) decide alike.
 * One goes depth first, the other a level at a time. cost/inside.h adds what a budget needs. */
#ifndef TKS_MACHINE_MASK_RULES_H
#define TKS_MACHINE_MASK_RULES_H

#include "machine/hint.h"
#include "vocab/index/trie.h"

/* Leading whitespace only adds to a count, so tokens that differ in nothing else share one walk, of
 * the trie that leaves it out. Makes the cursor for that walk, and returns how much may lead. */
TKS_PORTABLE uint32_t tks_skip_spaces(THREAD tks_cursor *cursor) {
    uint32_t room = tks_takes_whitespace(cursor) ? cursor->spacing - cursor->spaces : 0;
    cursor->spaces += room;
    return room;
}

/* Whether a slice can be had for the cursor: it is between characters, or after a backslash. */
TKS_PORTABLE bool tks_may_have_slice(const THREAD tks_cursor *cursor) {
    return cursor->mode == TKS_MODE_LEXEME &&
           (!cursor->pending || cursor->pending == TKS_PENDING_BACKSLASH);
}

/* ---- A slice's inside tokens ---- */

/* The tokens of up to this many code points surely keep to the window. TKS_UNBOUNDED if all do. */
TKS_PORTABLE uint32_t tks_sure_length(tks_slice_lengths lengths, tks_window window) {
    if (window.least > lengths.least_total || window.most < lengths.most_shortest)
        return 0;
    return window.most >= lengths.most_total ? TKS_UNBOUNDED : window.most - lengths.most_shortest;
}

/* The cursor after bytes that stay inside its automaton, with no regard for its other bounds. */
TKS_PORTABLE tks_cursor tks_after_inside(const THREAD tks_machine *m, tks_cursor cursor,
                                         const DEVICE uint8_t *bytes, uint32_t length) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, &cursor);
    const DEVICE tks_dfa *dfa = m->dfas[lexeme->automaton];
    for (uint32_t at = 0; at < length; at++) {
        uint32_t read = bytes[at];
        /* As they stay inside, no other ASCII has a meaning of its own. */
        if (cursor.pending || read >= 0x80 || read == '\\') {
            read = tks_read(cursor.pending, (uint8_t)read, lexeme->flags & TKS_LEXEME_QUOTED);
            cursor.pending = tks_is_code_point(read) ? 0 : read;
            if (cursor.pending)
                continue;
        }
        cursor.state = tks_dfa_next(dfa, cursor.state, read);
        cursor.length++;
    }
    cursor.prefix = 0;
    return cursor;
}

/* Whether such a token also keeps to the lexeme's length bounds. */
TKS_PORTABLE bool tks_fits_length(const THREAD tks_machine *m, tks_cursor cursor,
                                  const DEVICE uint8_t *bytes, uint32_t length) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, &cursor);
    tks_charge(m, 4 * (int64_t)length);
    cursor = tks_after_inside(m, cursor, bytes, length);
    return cursor.pending ? tks_pending_is_live(m, &cursor)
                          : tks_lexeme_is_live(lexeme, m->dfas[lexeme->automaton], cursor.state,
                                               cursor.length);
}

/* ---- A slice's tails ----
 *
 * They are walked as if the lexeme's text were new, and without that text. (A device leaves out any
 * text that is sure to be new.) Two kinds of token must then be read in full from the position. One
 * is *doubtful*: the text may instead be a declared key or a seen one. The other gets to a later
 * key or item that must differ from the text, or to a mark that repeats it. That step, or a
 * budget's test, finds no way on and sets the machine's `lacked_text`. */

/* The lexeme's cursor, with its text taken to be new. */
TKS_PORTABLE tks_cursor tks_as_new_text(tks_cursor cursor) {
    cursor.prefix = cursor.low = cursor.high = 0;
    return cursor;
}

/* Which items of a trie a walk allows, and which of those are doubtful. */
typedef struct tks_item_filter {
    tks_window skipped; /* bounds on an item's `skipped` */
    bool has_doubts;
    uint32_t leads[TKS_BYTE_SET_WORDS]; /* the first bytes of doubtful tokens */
} tks_item_filter;

TKS_PORTABLE bool tks_is_within(tks_window skipped, tks_trie_item item) {
    return (item.skipped >= skipped.least) & (item.skipped <= skipped.most);
}

TKS_PORTABLE bool tks_is_doubtful(const DEVICE tks_item_filter *filter, tks_trie_item item) {
    return filter->has_doubts && tks_bit_test(filter->leads, item.lead);
}

/* Notes the doubts in a filter that has none yet. */
TKS_PORTABLE void tks_find_doubts(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                  bool has_unusual_escapes, DEVICE tks_item_filter *tails) {
    tails->has_doubts = tks_is_prefix_of_forbidden(m, cursor);
    if (tails->has_doubts && cursor->pending)
        tks_hint_any(tails->leads);
    if (!tails->has_doubts || cursor->pending)
        return;
    if (cursor->low < cursor->high) {
        tks_hint_table(m, cursor, tks_declared_keys(m, cursor), tails->leads);
        if (has_unusual_escapes)
            tks_bit_set(tails->leads, '\\');
    }
    /* A text that is declared or seen as it stands cannot end at once. */
    if (tks_bit_test(tails->leads, '"') || tks_was_seen(m, cursor->prefix))
        tails->skipped.least += !tails->skipped.least;
    tks_hint_seen_texts(m, cursor, tails->leads);
    if (tks_lexeme_of(m, cursor)->flags & TKS_LEXEME_QUOTED)
        tks_bit_clear(tails->leads, '"');
}

/* ---- Tokens that are read by their ids ---- */

/* One word of the mask of a stack machine, or of a set of tokens that is `outside` its list. `text`
 * is the mask of text tokens. *next starts at 0, and later calls must be for later words. */
TKS_PORTABLE uint32_t tks_ids_in_word(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                      const DEVICE uint32_t *text, uint32_t word,
                                      THREAD uint32_t *next) {
    uint32_t bits = 0;
    if (cursor->mode == TKS_MODE_STACK) {
        const DEVICE tks_stack_record *table =
            TKS_RECORD(tks_stack_record, m->program, cursor->record);
        for (uint32_t id = 32 * word; id < 32 * word + 32 && id < table->count; id++)
            bits |= (uint32_t)(cursor->stack_depth >= TKS_AFTER(uint32_t, table)[id]) << id % 32;
        return bits;
    }
    const DEVICE tks_tokens_record *set = TKS_RECORD(tks_tokens_record, m->program, cursor->record);
    const DEVICE uint32_t *listed = TKS_AFTER(uint32_t, set);
    for (; *next < set->count && listed[*next] / 32 <= word; ++*next)
        bits |= (uint32_t)(listed[*next] / 32 == word) << listed[*next] % 32;
    return text[word] & ~bits;
}

#endif
