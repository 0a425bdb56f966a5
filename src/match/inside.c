#include "match/tally.h"

#include "match/inside.h"

typedef struct job {
    const tks_vocab *vocab;
    tks_machine *machine;
    tks_cursor cursor;
    uint32_t *mask;
} job;

/* For a token that is known to stay inside, but for the length. */
static void allow_if_short_enough(const job *j, uint32_t token) {
    tks_bytes piece = tks_piece(j->vocab, token);
    tks_cursor c = j->cursor;
    TKS_TALLY(j->machine, 4 * (int64_t)piece.length);
    bool quoted = tks_lexeme_of(j->machine, &c)->flags & TKS_LEXEME_QUOTED;
    for (size_t at = 0; at < piece.length; at++) {
        c.pending = tks_read(c.pending, (uint8_t)piece.data[at], quoted);
        if (tks_is_code_point(c.pending) && !tks_lexeme_take(j->machine, &c, c.pending))
            return;
    }
    if (!c.pending || tks_pending_is_live(j->machine, &c))
        tks_bit_set(j->mask, token);
}

/* Tokens in `sure` fit whatever state they end in, and tokens outside `possible` cannot fit. */
static void allow_by_length(job *j, tks_canvas *canvas, const tks_slice *slice,
                            const uint32_t *sure, const uint32_t *possible) {
    if (slice->dense)
        tks_canvas_add(canvas, slice->inside, sure);
    j->mask = tks_canvas_mask(canvas);
    for (uint32_t i = 0; i < slice->inside_count && (!slice->dense || sure != possible); i++) {
        if (slice->dense) {
            for (uint32_t bits = slice->inside[i] & possible[i] & ~sure[i]; bits; bits &= bits - 1)
                allow_if_short_enough(j, i * 32 + (uint32_t)__builtin_ctz(bits));
        } else if (tks_bit_test(sure, slice->inside[i])) {
            tks_bit_set(j->mask, slice->inside[i]);
        } else if (tks_bit_test(possible, slice->inside[i])) {
            allow_if_short_enough(j, slice->inside[i]);
        }
    }
}

static void allow_within(job *j, tks_canvas *canvas, const tks_slice *slice, uint32_t room) {
    const tks_index *index = j->vocab->index;
    uint32_t sure = room > slice->most_shortest ? room - slice->most_shortest : 0;
    allow_by_length(j, canvas, slice,
                    index->within[sure < TKS_INDEX_LENGTHS ? sure : TKS_INDEX_LENGTHS - 1],
                    room < TKS_INDEX_LENGTHS ? index->within[room] : index->well_formed);
    /* The index counts an escape as all its characters. */
    for (uint32_t i = 0; i < slice->escaped_count; i++) {
        tks_trie_item item = slice->escaped[i];
        if (item.skipped <= sure)
            tks_bit_set(j->mask, item.token);
        else if (item.skipped <= room)
            allow_if_short_enough(j, item.token);
    }
}

bool tks_allow_inside(tks_canvas *canvas, const tks_vocab *vocab, tks_machine *m,
                      const tks_cursor *cursor, const tks_slice *slice) {
    tks_window window = tks_window_of(tks_lexeme_of(m, cursor), cursor->length);
    if (window.least > slice->least_total)
        return false;
    if (window.most < slice->most_total) {
        /* The index knows the lengths of whole tokens only. */
        if (slice->key.trie != vocab->index->whole->serial || slice->key.node || slice->key.pending)
            return false;
        /* With no token sure to fit, the bound prunes a walk sooner than it would sort a list. */
        if (slice->most_shortest && window.most <= slice->most_shortest)
            return false;
        job j = {vocab, m, *cursor, NULL};
        j.cursor.guard = j.cursor.low = j.cursor.high = 0;
        allow_within(&j, canvas, slice, window.most);
    } else if (slice->dense) {
        tks_canvas_add(canvas, slice->inside, slice->inside);
    } else {
        uint32_t *mask = tks_canvas_mask(canvas);
        for (uint32_t i = 0; i < slice->inside_count; i++)
            tks_bit_set(mask, slice->inside[i]);
    }
    return true;
}
