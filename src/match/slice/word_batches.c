/* Reading undecided words in batches. Those of one length go through the automaton side by side, so
 * that no step waits for the one before it, and no branch depends on a word. */
#include "match/slice/slicer.h"

enum { BATCH = 32, FIRST_LETTERS = 2, WORD_WORK = 3 };

typedef struct batch {
    uint32_t count;
    uint32_t tokens[BATCH], starts[BATCH], states[BATCH];
} batch;

/* The class of each letter. */
static const uint32_t *classify_letters(tks_slicer *slicer) {
    uint32_t *classes = tks_reserve(slicer->scope, slicer->index->letter_count, sizeof *classes);
    for (uint32_t i = 0; i < 0x80 + slicer->dfa->range_count; i++, slicer->work += 3) {
        tks_segment segment = tks_segment_of(slicer->index, slicer->dfa, i);
        while (segment.first < segment.end)
            classes[segment.first++] = segment.class_id;
    }
    slicer->work += slicer->index->letter_count / 4;
    return classes;
}

static void finish_batch(tks_slicer *restrict slicer, const uint32_t *classes, batch *restrict b,
                         uint32_t length) {
    const uint32_t *rows = tks_dfa_row(slicer->dfa, 0);
    size_t width = slicer->dfa->class_count;
    uint32_t count = b->count;
    for (uint32_t at = FIRST_LETTERS; at < length; at++) {
        const uint16_t *letters = slicer->index->letters + at;
        for (uint32_t i = 0; i < count; i++)
            b->states[i] = rows[b->states[i] * width + classes[letters[b->starts[i]]]];
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        b->tokens[kept] = b->tokens[i];
        b->states[kept] = b->states[i];
        kept += b->states[i] != 0;
    }
    for (uint32_t i = 0; i < kept; i++)
        if (tks_note_if_fits(slicer, b->states[i], length))
            tks_bit_set(slicer->mask, b->tokens[i]);
    slicer->work += (uint64_t)count * length;
    b->count = 0;
}

void tks_slice_read_words(tks_slicer *slicer, const uint32_t *undecided) {
    const tks_slice_index *index = slicer->index;
    const uint32_t *classes = classify_letters(slicer);
    const uint32_t *rows = tks_dfa_row(slicer->dfa, 0);
    const uint32_t *first_row = tks_dfa_row(slicer->dfa, slicer->key.state);
    size_t width = slicer->dfa->class_count;
    batch batches[TKS_LONGEST_WORD + 1];
    uint64_t read = 0;
    for (uint32_t length = 0; length <= TKS_LONGEST_WORD; length++)
        batches[length].count = 0;
    for (uint32_t word = 0; word < slicer->vocab->words; word++) {
        for (uint32_t bits = undecided[word] & ~slicer->mask[word]; bits;
             bits &= bits - 1, read++) {
            uint32_t token = word * 32 + tks_ctz32(bits);
            uint32_t start = index->starts[token];
            uint32_t length = index->starts[token + 1] - start;
            const uint16_t *letters = index->letters + start;
            /* Many words end here, and are overwritten by the next. */
            uint32_t state = rows[first_row[classes[letters[0]]] * width + classes[letters[1]]];
            batch *b = &batches[length];
            b->tokens[b->count] = token;
            b->starts[b->count] = start;
            b->states[b->count] = state;
            if ((b->count += state != 0) == BATCH)
                finish_batch(slicer, classes, b, length);
        }
    }
    for (uint32_t length = FIRST_LETTERS; length <= TKS_LONGEST_WORD; length++)
        finish_batch(slicer, classes, &batches[length], length);
    slicer->work += WORD_WORK * read + slicer->vocab->words;
}
