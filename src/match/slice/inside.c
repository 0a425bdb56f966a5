#include "match/slice/inside.h"

/* With more tokens to read one by one, a slice for the window is quicker. */
enum { MOST_UNDECIDED = 160, SCAN_WORDS = 16 };

typedef struct length_filter {
    const tks_vocab *vocab;
    tks_machine *machine;
    tks_cursor cursor;
    uint32_t *mask;
    /* Tokens in `sure` fit whatever state they end in. Those outside `possible` cannot fit, unless
     * they have an escape, which the index counts as all its characters. */
    const uint32_t *sure, *possible;
    uint32_t undecided[MOST_UNDECIDED];
    uint32_t undecided_count;
} length_filter;

/* For a token that is known to stay inside, but for the length. */
static void allow_if_short_enough(const length_filter *filter, uint32_t token) {
    tks_bytes piece = tks_piece(filter->vocab, token);
    if (tks_fits_length(filter->machine, filter->cursor, (const uint8_t *)piece.data,
                        (uint32_t)piece.length))
        tks_bit_set(filter->mask, token);
}

static bool add_undecided(length_filter *filter, uint32_t token) {
    if (filter->undecided_count == MOST_UNDECIDED)
        return false;
    filter->undecided[filter->undecided_count++] = token;
    return true;
}

static bool list_undecided_in_mask(length_filter *filter, const uint32_t *inside, uint32_t words) {
    for (uint32_t first = 0; first < words && filter->sure != filter->possible;
         first += SCAN_WORDS) {
        uint32_t any = first + SCAN_WORDS > words;
        for (size_t word = first; first + SCAN_WORDS <= words && word < first + SCAN_WORDS; word++)
            any |= inside[word] & filter->possible[word] & ~filter->sure[word];
        for (uint32_t word = first; any && word < first + SCAN_WORDS && word < words; word++)
            for (uint32_t bits = inside[word] & filter->possible[word] & ~filter->sure[word]; bits;
                 bits &= bits - 1)
                if (!add_undecided(filter, word * 32 + tks_ctz32(bits)))
                    return false;
    }
    return true;
}

static bool allow_mask_within(length_filter *filter, tks_mask_builder *builder,
                              const tks_slice *slice, uint32_t room) {
    const tks_char_trie *others = &filter->vocab->index->slice_index->others[slice->key.quoted];
    if (!list_undecided_in_mask(filter, slice->inside, slice->inside_count))
        return false;
    tks_mask_add(builder, slice->inside, filter->sure);
    filter->mask = tks_mask_bits(builder);
    for (uint32_t i = 0; i < others->escaped_count && others->escaped[i].length <= room; i++) {
        const tks_escaped_token *at = &others->escaped[i];
        if (!tks_bit_test(slice->inside, at->token))
            continue;
        if (at->length + slice->lengths.most_shortest <= room)
            tks_bit_set(filter->mask, at->token);
        else
            allow_if_short_enough(filter, at->token);
    }
    return true;
}

static bool allow_list_within(length_filter *filter, tks_mask_builder *builder,
                              const tks_slice *slice) {
    filter->mask = tks_mask_bits(builder);
    for (uint32_t i = 0; i < slice->inside_count; i++) {
        uint32_t token = slice->inside[i];
        if (tks_bit_test(filter->sure, token))
            tks_bit_set(filter->mask, token);
        else if ((tks_bit_test(filter->possible, token) ||
                  tks_bit_test(filter->vocab->index->with_backslash, token)) &&
                 !add_undecided(filter, token))
            return false;
    }
    return true;
}

static bool allow_within(tks_mask_builder *builder, const tks_vocab *vocab, tks_machine *m,
                         const tks_cursor *cursor, const tks_slice *slice, uint32_t room,
                         uint32_t sure) {
    const tks_index *index = vocab->index;
    length_filter filter;
    filter.vocab = vocab;
    filter.machine = m;
    filter.cursor = *cursor;
    filter.sure = index->within[sure < TKS_INDEX_LENGTHS ? sure : TKS_INDEX_LENGTHS - 1];
    filter.possible = room < TKS_INDEX_LENGTHS ? index->within[room] : index->well_formed;
    filter.undecided_count = 0;
    if (!(slice->dense ? allow_mask_within(&filter, builder, slice, room)
                       : allow_list_within(&filter, builder, slice)))
        return false;
    for (uint32_t i = 0; i < filter.undecided_count; i++)
        allow_if_short_enough(&filter, filter.undecided[i]);
    return true;
}

void tks_allow_all_inside(tks_mask_builder *builder, const tks_slice *slice) {
    if (slice->dense) {
        tks_mask_add(builder, slice->inside, slice->inside);
        return;
    }
    uint32_t *mask = tks_mask_bits(builder);
    for (uint32_t i = 0; i < slice->inside_count; i++)
        tks_bit_set(mask, slice->inside[i]);
}

bool tks_allow_inside(tks_mask_builder *builder, const tks_vocab *vocab, tks_machine *m,
                      const tks_cursor *cursor, const tks_slice *slice) {
    tks_window window = tks_window_of(tks_lexeme_of(m, cursor), cursor->length);
    uint32_t sure = tks_sure_length(slice->lengths, window);
    if (sure == TKS_UNBOUNDED) {
        tks_allow_all_inside(builder, slice);
        return true;
    }
    /* The index knows the lengths of whole tokens only. */
    return slice->key.trie == vocab->index->whole->serial && !slice->key.node &&
           !slice->key.pending && window.least <= slice->lengths.least_total &&
           window.most >= slice->lengths.most_shortest &&
           allow_within(builder, vocab, m, cursor, slice, window.most, sure);
}
