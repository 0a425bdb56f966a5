#include "match/reader.h"

#include "base/memory.h"
#include "match/parser/parsing.h"
#include "match/unique/search.h"

enum {
    FIRST_HEAP_WORDS = 512,
    FIRST_STACK = 32,
    MANY_CURSORS = 24 /* with fewer, it is quicker to compare each with all before it */
};

/* ---- Merging ---- */

_Static_assert(sizeof(tks_walk_entry) >= 2 * sizeof(uint32_t), "entries are scratch for a merge");

void tks_reader_merge(tks_reader *reader, uint32_t first) {
    tks_machine *m = &reader->machine;
    if (reader->parsing)
        first = tks_parsing_merge(reader, first);
    if (m->count - first >= MANY_CURSORS)
        tks_merge_by_hash(m, first, (uint32_t *)(reader->entries + first));
    else
        tks_merge_cursors(m, first);
    m->count = tks_reader_spend(reader, 0) ? m->count : first;
}

static void merge_within_limit(tks_machine *m, uint32_t first) {
    tks_reader *reader = (tks_reader *)m;
    tks_reader_merge(reader, first);
    if (m->count - first > reader->grammar->limits.stacks && !tks_reader_failed(reader))
        reader->status =
            tks_report(reader->error, TKS_ERROR_LIMIT,
                       "the text can be read in more ways than the limit max_stacks (%u)",
                       reader->grammar->limits.stacks);
    m->count = reader->status ? first : m->count;
}

/* ---- Reading ---- */

bool tks_reader_init(tks_reader *reader, const tks_grammar *grammar) {
    uint32_t features = grammar->features;
    *reader = (tks_reader){
        .machine = {.program = grammar->program,
                    .dfas = grammar->dfas,
                    .heap.used = 1,
                    .styled = features & TKS_FEATURE_STYLES,
                    .compares = features & TKS_FEATURE_COMPARED_ITEMS,
                    .has_rules = grammar->rules,
                    .names_tokens = features & (TKS_FEATURE_TOKEN_SETS | TKS_FEATURE_STACK_MACHINE),
                    .markers = grammar->marker_tokens,
                    .marker_count = grammar->marker_token_count,
                    .predict = tks_parsing_predict,
                    .merge = merge_within_limit,
                    .drop_repeats = tks_drop_repeats,
                    .work_left = &reader->work_left},
        .grammar = grammar};
    if (grammar->rules) {
        reader->parsing = tks_earley_new(tks_cfg_at(grammar->program, grammar->rules),
                                         &reader->machine.heap, grammar->limits.earley_items);
        if (!reader->parsing)
            return false;
        reader->cells = tks_earley_cells(reader->parsing);
    }
    size_t scale = grammar->rules ? 4 : 1;
    return tks_reader_grow_stack(reader, FIRST_STACK * scale) &&
           tks_reader_grow_heap(reader, FIRST_HEAP_WORDS * scale);
}

void tks_reader_release(tks_reader *reader) {
    tks_earley_free(reader->parsing);
    tks_free(reader->words);
    tks_free(reader->configs);
    tks_free(reader->machine.heap.words);
    tks_free(reader->machine.cursors);
    tks_free(reader->entries);
    tks_free(reader->exhausted);
}

/* Makes the cursors from position.first up the position's. */
static inline tks_position finish(tks_reader *reader, tks_position position) {
    position.count = reader->machine.count - position.first;
    position.complete = tks_is_complete(&reader->machine, position.first);
    tks_reader_spend(reader, 0); /* reports what the machine has charged */
    return position;
}

tks_position tks_reader_start(tks_reader *reader) {
    tks_position position = {.first = reader->machine.count};
    if (reader->parsing)
        tks_parsing_start(reader);
    else
        tks_begin_terminal(&reader->machine, reader->grammar->root, 0);
    return finish(reader, position);
}

tks_position tks_reader_load(tks_reader *reader, const tks_cursor *cursors, tks_position position) {
    uint32_t first = reader->machine.count;
    tks_emit_all(&reader->machine, cursors + position.first, position.count);
    position.first = first;
    position.count = reader->machine.count - first;
    return position;
}

size_t tks_reader_read(tks_reader *reader, tks_position *position, tks_bytes text) {
    size_t fitted = tks_read_bytes(&reader->machine, position->first, (const uint8_t *)text.data,
                                   text.length, false);
    *position = finish(reader, *position);
    return fitted;
}

static inline tks_token token_of(const tks_vocab *vocab, uint32_t id, bool is_text, bool is_first) {
    tks_bytes piece = tks_piece(vocab, id);
    return (tks_token){(const uint8_t *)piece.data, (uint32_t)piece.length, id, is_text,
                       is_first && vocab->drops_leading_space};
}

uint32_t tks_reader_read_marker(tks_reader *reader, const tks_cursor *cursors, uint32_t count,
                                uint32_t index) {
    tks_machine *m = &reader->machine;
    uint32_t id = m->program[m->markers + index];
    for (uint32_t i = 0; i < count && tks_reader_spend(reader, 1); i++)
        tks_step_marker(m, cursors[i], token_of(reader->grammar->vocab, id, false, false));
    return id;
}

TKS_FLATTEN tks_position tks_reader_read_token(tks_reader *reader, const tks_cursor *cursors,
                                               tks_position from, uint32_t token, bool is_text) {
    tks_position next = {.first = reader->machine.count, .tokens = from.tokens + 1};
    tks_reader_unshare(reader);
    tks_token read = token_of(reader->grammar->vocab, token, is_text, !from.tokens);
    tks_read_by_bytes(&reader->machine, cursors + from.first, from.count, read);
    tks_read_by_id(&reader->machine, next.first, cursors + from.first, from.count, read);
    return finish(reader, next);
}
