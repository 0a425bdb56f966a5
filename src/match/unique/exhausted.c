/* A matcher's cache of exhausted places: see search.h. */
#include "base/memory.h"
#include "match/unique/search.h"

/* A bucket has two entries: the one that took the most steps, and the latest. */
enum { BUCKETS = 2048, FEWEST_ITEMS = 16 };

static tks_exhausted_entry look_up(const tks_reader *reader, uint64_t place,
                                   const tks_identity *array) {
    for (size_t way = 0; reader->exhausted && way < 2; way++) {
        const tks_exhausted_entry *entry = &reader->exhausted[place % BUCKETS * 2 + way];
        if (entry->place == place && tks_began_with(&reader->machine, array, entry->items))
            return *entry;
    }
    return (tks_exhausted_entry){place, array->sum, 0};
}

tks_exhausted_entry tks_find_exhausted(const tks_reader *reader, const tks_cursor *c) {
    const tks_machine *m = &reader->machine;
    uint64_t hash = tks_mix(c->mode, c->record);
    if (c->prefix && tks_prefix_at(m, c->prefix)->length > TKS_SHORT_TEXT)
        return (tks_exhausted_entry){0};
    for (const tks_frame *frame = tks_frame_at(m, c->frame); frame->record != TKS_FRAME_FORK;
         frame = tks_frame_at(m, frame->parent)) {
        const tks_identity *id = tks_identity_of(m, frame);
        tks_charge(m, 4);
        if (id->repeat) {
            hash = tks_mix(tks_mix(hash, id->sum), id->key);
            hash = tks_mix(hash, tks_hash_schema_state(m, frame));
            continue;
        }
        if (id->values < FEWEST_ITEMS)
            break;
        for (uint32_t link = c->prefix; link; link = tks_prefix_at(m, link)->previous) {
            tks_charge(m, 1);
            hash = tks_mix(hash, tks_prefix_at(m, link)->code_point);
        }
        return look_up(reader, hash, id);
    }
    return (tks_exhausted_entry){0};
}

void tks_note_exhausted(tks_reader *reader, tks_exhausted_entry entry) {
    if (!reader->exhausted && !(reader->exhausted = tks_calloc(2 * (size_t)BUCKETS, sizeof entry)))
        return;
    tks_exhausted_entry *bucket = &reader->exhausted[entry.place % BUCKETS * 2];
    bucket[entry.steps < bucket->steps && entry.place != bucket->place] = entry;
}

void tks_copy_exhausted_cache(tks_reader *reader, const tks_reader *model) {
    size_t bytes = 2 * (size_t)BUCKETS * sizeof(tks_exhausted_entry);
    if (model->exhausted && !reader->exhausted && (reader->exhausted = tks_malloc(bytes)))
        memcpy(reader->exhausted, model->exhausted, bytes);
}
