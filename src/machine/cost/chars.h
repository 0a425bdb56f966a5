/* What single code points cost in a lexeme: a token for each byte that is still to be spelled. */
#ifndef TKS_MACHINE_COST_CHARS_H
#define TKS_MACHINE_COST_CHARS_H

#include "machine/lexeme.h"

/* Writes a code point's bytes in a lexeme, and returns how many there are. */
TKS_PORTABLE uint32_t tks_spell_in(bool quoted, uint32_t code_point, THREAD uint8_t bytes[6]) {
    bytes[0] = (uint8_t)code_point;
    return code_point < 0x80 && !quoted ? 1 : tks_spell(code_point, bytes);
}

/* The first code point of the span whose UTF-8 can be finished with one-byte tokens after
 * `pending`, which may be 0. TKS_NO_CODE_POINT if there is none. */
TKS_PORTABLE uint32_t tks_first_spellable(const DEVICE tks_costs *costs, uint32_t pending,
                                          tks_span span) {
    while (span.first <= span.last) {
        uint8_t bytes[6];
        uint32_t length = tks_spell_in(false, span.first, bytes);
        uint32_t at = (pending >> 28) - (pending >> 24 & 15);
        while (at < length && tks_bit_test(costs->byte_tokens, bytes[at]))
            at++;
        if (at >= length)
            return span.first;
        span.first = (span.first | ((1U << 6 * (length - 1 - at)) - 1)) + 1; /* past that byte */
    }
    return TKS_NO_CODE_POINT;
}

/* The bytes that turn an unfinished escape into this code point. */
TKS_PORTABLE uint32_t tks_escape_bytes(uint32_t pending, uint32_t code_point) {
    uint32_t left = pending >> 24 & 15;
    uint32_t second_half = code_point > 0xFFFF ? 6 : 0;
    uint8_t spelling[6];
    switch (pending >> 28) {
    case TKS_STAGE_BACKSLASH:
        return code_point == '/' ||
                       (tks_needs_escape(code_point) && tks_spell(code_point, spelling) == 2)
                   ? 1
                   : 5 + second_half;
    case TKS_STAGE_HEX:
        return left + second_half;
    case TKS_STAGE_PAIR_BACKSLASH:
        return 6;
    case TKS_STAGE_PAIR_U:
        return 5;
    default:
        return left;
    }
}

/* Moves span->first to the first code point that the vocabulary can spell after `pending`, which
 * may be 0, and returns the bytes that are left to spell. Infinite if there is none. */
TKS_GPU_OUT_OF_LINE uint32_t tks_spelling_cost(const DEVICE tks_costs *costs, bool quoted,
                                               uint32_t pending, THREAD tks_span *span) {
    uint8_t bytes[6];
    if (pending >> 28 > TKS_STAGE_UTF8_4)
        return tks_escape_bytes(pending, span->first);
    if (quoted && tks_needs_escape(span->first))
        return tks_spell(span->first, bytes);
    uint32_t found = tks_first_spellable(costs, pending, *span);
    if (found > span->last)
        return (uint32_t)TKS_INFINITE_COST;
    span->first = found;
    return tks_spell_in(quoted, found, bytes) - ((pending >> 28) - (pending >> 24 & 15));
}

/* A *run* is a span of code points that all take a cursor's lexeme to one state. */
typedef struct tks_char_run {
    tks_span left[2];           /* what has not been tried */
    uint32_t code_point, state; /* the run's first, and where it leads */
    uint32_t bytes;             /* to spell that */
    uint64_t cost;              /* of those bytes, and the rest of the lexeme's text */
} tks_char_run;

/* Digits and letters come first, as they are mostly cheap. */
TKS_PORTABLE tks_char_run tks_before_runs(const THREAD tks_cursor *cursor) {
    tks_char_run run = {{{'0', TKS_NO_CODE_POINT - 1}, {0, '0' - 1}}, 0, 0, 0, 0};
    if (cursor->pending)
        tks_pending_spans(cursor->pending, run.left);
    return run;
}

/* Moves to the next run, if there is one. With no `costs`, all is free. */
TKS_GPU_OUT_OF_LINE bool tks_next_run(const THREAD tks_machine *m, const DEVICE tks_costs *costs,
                                      const THREAD tks_cursor *cursor, THREAD tks_char_run *run) {
    const DEVICE tks_lexeme_record *lexeme = tks_lexeme_of(m, cursor);
    const DEVICE tks_dfa *dfa = m->dfas[lexeme->automaton];
    tks_span span = run->left[0];
    for (;;) {
        span.first =
            tks_first_live(lexeme, dfa, cursor->state, cursor->length, span.first, span.last);
        if (span.first != TKS_NO_CODE_POINT)
            break;
        span = run->left[0] = run->left[1];
        run->left[1].first = TKS_NO_CODE_POINT;
        if (span.first > span.last)
            return false;
    }
    span.last = tks_min(tks_last_alike(dfa, span.first), span.last);
    run->left[0].first = span.last + 1;
    run->state = tks_dfa_next(dfa, cursor->state, span.first);
    if (costs) {
        run->bytes =
            tks_spelling_cost(costs, lexeme->flags & TKS_LEXEME_QUOTED, cursor->pending, &span);
        run->cost = (uint64_t)run->bytes +
                    tks_lexeme_cost(costs, cursor->record, run->state, cursor->length + 1);
    }
    run->code_point = span.first;
    return true;
}

/* Makes the run's other code points come next, as a run of their own. */
TKS_PORTABLE void tks_split_run(THREAD tks_char_run *run) {
    run->left[0].first = run->code_point + 1;
}

/* Whether the rest of a lexeme's text fits `budget`, if it has no text to avoid. */
TKS_GPU_OUT_OF_LINE bool tks_text_fits(const THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                       uint64_t budget) {
    if (!cursor->pending)
        return tks_lexeme_cost(m->costs, cursor->record, cursor->state, cursor->length) <= budget;
    /* No code point takes fewer bytes than a slash would, so this saves trying them all. */
    if (tks_escape_bytes(cursor->pending, '/') > budget)
        return false;
    for (tks_char_run run = tks_before_runs(cursor); tks_next_run(m, m->costs, cursor, &run);)
        if (run.cost <= budget)
            return true;
    return false;
}

#endif
