#include "match/parser/parsing.h"

#include "base/memory.h"
#include "machine/read.h"

/* Passes the parser's faults and work on to the reader. */
static bool check(tks_reader *reader) {
    uint64_t work = 0;
    tks_status status =
        tks_cells_check(reader->cells, &work, reader->status ? NULL : reader->error);
    reader->status = reader->status ? reader->status : status;
    return tks_reader_spend(reader, work);
}

/* Makes scratch space for `count` cursors. */
static bool make_room(tks_reader *reader, uint32_t count) {
    if (!tks_reader_failed(reader) &&
        !(tks_grow_array(&reader->words, &reader->word_capacity, count, sizeof *reader->words) &&
          tks_grow_array(&reader->configs, &reader->config_capacity, count,
                         sizeof *reader->configs)))
        reader->status = tks_report_no_memory(reader->error);
    return !tks_reader_failed(reader);
}

/* `frame` is 0, or one with the config's continuation. */
static void push_config(tks_machine *m, const tks_config *config, uint32_t frame) {
    frame = frame ? frame
                  : tks_frame_new(m, TKS_BARE_FRAME_WORDS, config->continuation, TKS_FRAME_ROOT);
    tks_cursor cursor =
        tks_cursor_at(config->record ? TKS_MODE_LEXEME : TKS_MODE_END, 0, frame, config->record);
    cursor.state = config->state;
    cursor.pending = config->tag;
    cursor.length = config->length;
    cursor.tokens = config->tokens;
    if (frame)
        tks_emit(m, &cursor);
}

void tks_parsing_start(tks_reader *reader) {
    tks_config before = {.continuation = tks_earley_start(reader->parsing)};
    if (check(reader))
        push_config(&reader->machine, &before, 0);
}

bool tks_parsing_predict(tks_machine *m, uint32_t first, uint32_t start, uint32_t byte) {
    tks_reader *reader = (tks_reader *)m;
    uint32_t count = 0;
    if (!make_room(reader, m->count - first))
        return false;
    for (const tks_cursor *cursor = m->cursors + first; cursor < m->cursors + m->count; cursor++)
        if (tks_ends_before(m, cursor, byte))
            reader->words[count++] = tks_frame_at(m, cursor->frame)->continuation;
    if (!count)
        return false;
    tks_prediction next = tks_earley_advance(reader->parsing, reader->words, count, start);
    if (!check(reader))
        return false;
    for (uint32_t i = 0; i < next.count; i++)
        tks_begin_terminal(m, reader->cells->cfg.terminals[next.expected[i].terminal],
                           next.expected[i].continuation);
    return next.complete;
}

/* A frame with the continuation among a few from `at` on, or 0. Configs that only go on then take
 * no new memory, however long the text. */
static uint32_t find_frame(const tks_machine *m, const uint32_t *frames, uint32_t count,
                           uint32_t at, uint32_t continuation) {
    enum { MOST_TRIES = 8 };
    for (uint32_t tries = 0; tries < count && tries < MOST_TRIES; tries++) {
        if (tks_frame_at(m, frames[at])->continuation == continuation)
            return frames[at];
        at = at + 1 < count ? at + 1 : 0;
    }
    return 0;
}

uint32_t tks_parsing_merge(tks_reader *reader, uint32_t first) {
    tks_machine *m = &reader->machine;
    uint32_t end = m->count;
    uint32_t others = end;
    uint32_t count = 0;
    if (!make_room(reader, end - first))
        return m->count = first;
    tks_config *configs = reader->configs;
    uint32_t *frames = reader->words;
    for (uint32_t i = first; i < end; i++) {
        if (tks_is_plain_cursor(m, &m->cursors[i])) {
            configs[count] = tks_config_of(m, &m->cursors[i]);
            frames[count++] = m->cursors[i].frame;
        }
    }
    for (uint32_t i = end; others > first + count;)
        if (!tks_is_plain_cursor(m, &m->cursors[--i]))
            m->cursors[--others] = m->cursors[i];
    uint32_t kept = tks_merge_configs(reader->cells, m->program, configs, count);
    m->count = first;
    if (!check(reader) || !tks_reader_spend(reader, (uint64_t)2 * count))
        return first;
    for (uint32_t i = 0; i < kept; i++)
        push_config(m, &configs[i], find_frame(m, frames, count, i, configs[i].continuation));
    first = m->count;
    for (; others < end; others++)
        m->cursors[m->count++] = m->cursors[others];
    return first;
}
