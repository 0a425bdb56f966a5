/* A slice's inside tokens under the lexeme's length bounds. */
#include "match/slice/slice.h"

/* With more tokens to read one by one, a slice for the window is quicker. */
enum { MOST_UNDECIDED = 160, SCAN_WORDS = 16 };

typedef struct length_filter {
    /* Tokens in `sure` fit whatever state they end in. Those outside `possible` cannot fit, unless
     * they have an escape, which the index counts as all its characters. */
    const uint32_t *sure, *possible;
    uint32_t *undecided;
    uint32_t undecided_count;
} length_filter;

static bool add_undecided(length_filter *filter, uint32_t token) {
    if (filter->undecided_count == MOST_UNDECIDED)
        return false;
    filter->undecided[filter->undecided_count++] = token;
    return true;
}

static bool filter_mask(length_filter *filter, tks_mask_builder *builder, const uint32_t *inside) {
    uint32_t words = builder->words;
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
    tks_mask_add(builder, inside, filter->sure);
    return true;
}

static bool filter_escaped(length_filter *filter, uint32_t *mask, const tks_index *index,
                           const tks_slice *slice, uint32_t room) {
    const tks_char_trie *others = &index->slice_index->others[slice->key.quoted];
    for (uint32_t i = 0; i < others->escaped_count && others->escaped[i].length <= room; i++) {
        const tks_escaped_token *at = &others->escaped[i];
        if (!tks_bit_test(slice->inside, at->token))
            continue;
        if (at->length + slice->lengths.most_shortest <= room)
            tks_bit_set(mask, at->token);
        else if (!add_undecided(filter, at->token))
            return false;
    }
    return true;
}

static bool filter_list(length_filter *filter, uint32_t *mask, const tks_index *index,
                        const tks_slice *slice) {
    for (uint32_t i = 0; i < slice->inside_count; i++) {
        uint32_t token = slice->inside[i];
        if (tks_bit_test(filter->sure, token))
            tks_bit_set(mask, token);
        else if ((tks_bit_test(filter->possible, token) ||
                  tks_bit_test(index->with_backslash, token)) &&
                 !add_undecided(filter, token))
            return false;
    }
    return true;
}

bool tks_allow_inside(tks_mask_builder *builder, const tks_vocab *vocab, tks_machine *m,
                      const tks_cursor *cursor, const tks_slice *slice) {
    const tks_index *index = vocab->index;
    tks_window window = tks_window_of(tks_lexeme_of(m, cursor), cursor->length);
    uint32_t sure = tks_sure_length(slice->lengths, window);
    if (sure == TKS_UNBOUNDED) {
        tks_mask_add_tokens(builder, slice->inside, slice->inside_count, slice->dense);
        return true;
    }
    /* The index knows the lengths of whole tokens only. */
    if (slice->key.trie != index->whole->serial || slice->key.node || slice->key.pending ||
        window.least > slice->lengths.least_total || window.most < slice->lengths.most_shortest)
        return false;
    uint32_t undecided[MOST_UNDECIDED];
    length_filter filter = {
        .sure = index->within[sure < TKS_INDEX_LENGTHS ? sure : TKS_INDEX_LENGTHS - 1],
        .possible =
            window.most < TKS_INDEX_LENGTHS ? index->within[window.most] : index->well_formed,
        .undecided = undecided};
    bool are_few = slice->dense
                       ? filter_mask(&filter, builder, slice->inside) &&
                             filter_escaped(&filter, builder->mask, index, slice, window.most)
                       : filter_list(&filter, tks_mask_bits(builder), index, slice);
    for (uint32_t i = 0; are_few && i < filter.undecided_count; i++) {
        tks_bytes piece = tks_piece(vocab, undecided[i]);
        if (tks_fits_length(m, *cursor, (const uint8_t *)piece.data, (uint32_t)piece.length))
            tks_bit_set(builder->mask, undecided[i]);
    }
    return are_few;
}
