#include "machine/identity.h"

#include "machine/distinct.h"
#include "machine/keys.h"

/* What a path leads to. */
enum { A_STRING = 1, A_WORD_OR_NUMBER, A_KEY, AN_OBJECT, AN_ARRAY };

/* The frames of a fork agree on all that reading a value depends on. */
static const tks_frame *first_frame(const tks_machine *m, uint32_t cell) {
    return tks_frame_at(m, tks_next_frame(m, &cell));
}

static uint32_t path_to(const tks_identity *id, uint32_t what) {
    return (uint32_t)tks_mix(tks_mix(id->path, what), what == A_KEY ? 0 : id->key);
}

/* The same as the identity's `repeat`, for the frame's next value. */
static uint32_t value_repeat(const tks_machine *m, const tks_frame *frame) {
    const tks_identity *id = tks_identity_of(m, frame);
    if (!id || id->repeat)
        return id ? id->repeat : TKS_REPEAT_NO;
    return (tks_container_of(m, frame)->flags & TKS_ARRAY_COMPARES) && id->own ? TKS_REPEAT_MAYBE
                                                                               : TKS_REPEAT_NO;
}

/* What reading a text or a whole value has changed. */
typedef struct reading {
    uint64_t fingerprint;
    uint32_t texts, texts_checksum;
    bool is_new;
} reading;

static void apply(tks_identity *id, const reading *read) {
    id->texts = read->texts;
    id->texts_checksum = read->texts_checksum;
    if (read->is_new && id->repeat == TKS_REPEAT_MAYBE)
        id->repeat = TKS_REPEAT_NO;
}

/* Files the heap's latest cell, a leaf, among the identity's texts. False if the heap is full. */
static bool read_leaf(tks_machine *m, const tks_identity *id, uint32_t leaf, uint32_t what,
                      reading *read) {
    if (!leaf)
        return false;
    tks_seen_text *text = tks_text_at(m, leaf);
    *read = (reading){tks_mix(what, text->length), id->texts, id->texts_checksum, false};
    tks_charge(m, text->length);
    for (uint32_t i = 0; i < text->length; i++)
        read->fingerprint = tks_mix(read->fingerprint, TKS_AFTER(uint32_t, text)[i]);
    text->lexeme = path_to(id, what);
    text->exhausted_at = TKS_UNBOUNDED - text->length; /* a subtree keeps the least of these */
    uint32_t texts =
        id->repeat == TKS_REPEAT_ASSUMED ? id->texts : tks_seen_add(m, id->texts, leaf);
    if (m->heap.full)
        return false;
    read->is_new = texts != id->texts;
    read->texts = texts;
    if (read->is_new)
        read->texts_checksum += (uint32_t)tks_mix(read->fingerprint, text->lexeme);
    else
        m->heap.used = leaf;
    return true;
}

uint32_t tks_longest_text(const tks_machine *m, uint32_t texts) {
    return TKS_UNBOUNDED - tks_exhausted_at(m, texts);
}

static uint32_t write_identity(tks_machine *m, tks_identity id) {
    uint32_t cell = tks_heap_cell(&m->heap, sizeof id / 4, TKS_IDENTITY_LINKS);
    if (cell) {
        id.header = m->heap.words[cell];
        *(tks_identity *)(m->heap.words + cell) = id;
    }
    return cell;
}

static uint32_t frame_with(tks_machine *m, uint32_t before, tks_identity id) {
    uint32_t seen = write_identity(m, id);
    uint32_t cell = seen ? tks_frame_copy(m, before) : 0;
    if (cell)
        tks_frame_at(m, cell)->seen = seen;
    return cell;
}

/* False if the set had it already, or the heap is full. */
static bool add_item(tks_machine *m, uint32_t *set, uint64_t fingerprint) {
    uint32_t leaf = tks_leaf_new(m, 1, (uint32_t)(fingerprint >> 32));
    if (!leaf)
        return false;
    *(uint32_t *)(tks_text_at(m, leaf) + 1) = (uint32_t)fingerprint;
    uint32_t before = *set;
    *set = tks_seen_add(m, before, leaf);
    return *set && *set != before;
}

bool tks_began_with(const tks_machine *m, const tks_identity *array, uint64_t items) {
    uint32_t subtree = tks_seen_narrow(m, array->own, 0, (uint32_t)(~items >> 32));
    return tks_seen_narrow(m, subtree, 1, (uint32_t)~items);
}

static uint32_t add_to_frame(tks_machine *m, uint32_t cell, const reading *value) {
    const tks_frame *frame = tks_frame_at(m, cell);
    tks_identity id = *tks_identity_of(m, frame);
    /* A sum does not depend on the order of the members. */
    id.sum = tks_frame_is_object(m, frame) ? id.sum + tks_mix(id.key, value->fingerprint)
                                           : tks_mix(id.sum, value->fingerprint);
    if (tks_container_of(m, frame)->flags & TKS_ARRAY_COMPARES) {
        if (!add_item(m, &id.own, value->fingerprint))
            return 0;
        add_item(m, &id.own, ~id.sum);
    }
    id.values++;
    apply(&id, value);
    return frame_with(m, cell, id);
}

/* Keeps only those frames of a fork in which the value repeats no item. */
static uint32_t add_value(tks_machine *m, uint32_t frames, const reading *value) {
    uint32_t result = 0;
    for (uint32_t rest = frames; rest && !m->heap.full;) {
        uint32_t cell = add_to_frame(m, tks_next_frame(m, &rest), value);
        if (cell)
            result = result ? tks_fork_new(m, cell, result) : cell;
    }
    return m->heap.full ? 0 : result;
}

static uint32_t kind_of(const tks_machine *m, uint32_t record) {
    const tks_lexeme_record *lexeme = tks_lexeme_at(m, record);
    if (lexeme->kind != TKS_RECORD_LEXEME)
        return m->program[record] == TKS_RECORD_OBJECT ? AN_OBJECT : AN_ARRAY;
    if (lexeme->flags & TKS_LEXEME_KEY)
        return A_KEY;
    return tks_is_string(lexeme) ? A_STRING : A_WORD_OR_NUMBER;
}

uint32_t tks_identity_open(tks_machine *m, uint32_t parent, uint32_t record) {
    tks_identity id = {0};
    const tks_frame *outer = first_frame(m, parent);
    if (tks_identity_of(m, outer)) {
        uint32_t what = kind_of(m, record);
        reading read;
        if (!read_leaf(m, tks_identity_of(m, outer), tks_leaf_new(m, 0, 0), what, &read))
            return 0;
        id.path = path_to(tks_identity_of(m, outer), what);
        id.repeat = value_repeat(m, outer);
        apply(&id, &read);
    }
    return write_identity(m, id);
}

uint32_t tks_identity_close(tks_machine *m, uint32_t cell) {
    const tks_frame *frame = tks_frame_at(m, cell);
    const tks_identity *id = tks_identity_of(m, frame);
    reading value = {tks_mix(id->sum, kind_of(m, frame->record)), id->texts, id->texts_checksum,
                     id->repeat == TKS_REPEAT_NO};
    return add_value(m, frame->parent, &value);
}

static uint32_t add_key(tks_machine *m, uint32_t cell, const reading *key, uint32_t keys) {
    tks_identity id = *tks_identity_of(m, tks_frame_at(m, cell));
    id.own = keys;
    id.key = key->fingerprint;
    apply(&id, key);
    return frame_with(m, cell, id);
}

/* Returns the number of code points in a declared key, and writes them unless `out` is NULL. */
static uint32_t decode_name(const uint8_t *text, uint32_t length, bool escapes, uint32_t *out) {
    uint32_t count = 0;
    for (uint32_t at = 1, pending = 0; at + 1 < length; at++) {
        pending = tks_read(pending, text[at], escapes);
        if (!tks_is_code_point(pending))
            continue;
        if (out)
            out[count] = pending;
        count++;
        pending = 0;
    }
    return count;
}

uint32_t tks_identity_add_name(tks_machine *m, uint32_t cell, const tks_literal *key) {
    const tks_frame *frame = tks_frame_at(m, cell);
    const tks_identity *id = tks_identity_of(m, frame);
    const uint8_t *text = tks_program_text(m->program, key->text);
    bool escapes = !tks_object_of(m, frame)->marks.first;
    uint32_t leaf = tks_leaf_new(m, decode_name(text, key->length, escapes, 0), 0);
    if (leaf)
        decode_name(text, key->length, escapes, (uint32_t *)(tks_text_at(m, leaf) + 1));
    reading read;
    return read_leaf(m, id, leaf, A_KEY, &read) ? add_key(m, cell, &read, id->own) : 0;
}

/* A number is filed with a point, and without the zeros that end its fraction. Its zeros are the
 * symbol that pads every key of a set (see tks_lexeme_take), so 1.5, 1.50 and 1.500 all follow one
 * path there. */
static uint32_t number_leaf(tks_machine *m, uint32_t prefix) {
    const tks_text_prefix *link = tks_prefix_at(m, prefix);
    if (!tks_point_of(m, prefix)) {
        prefix = tks_prefix_extend(m, prefix, '.');
        return prefix ? tks_text_new(m, prefix, link->length + 1, 0) : 0;
    }
    while (link->code_point == TKS_NO_CODE_POINT)
        link = tks_prefix_at(m, link->previous);
    return tks_text_new(m, prefix, link->length, 0);
}

uint32_t tks_identity_add_lexeme(tks_machine *m, const tks_cursor *cursor, uint32_t keys) {
    const tks_identity *id = tks_identity_of(m, first_frame(m, cursor->frame));
    uint32_t what = kind_of(m, cursor->record);
    reading read = {tks_mix(0, m->heap.used), id->texts, id->texts_checksum, true};
    if (cursor->prefix) {
        uint32_t leaf =
            what == A_WORD_OR_NUMBER
                ? number_leaf(m, cursor->prefix)
                : tks_text_new(m, cursor->prefix, tks_prefix_at(m, cursor->prefix)->length, 0);
        if (!read_leaf(m, id, leaf, what, &read))
            return 0;
    }
    return what == A_KEY ? add_key(m, cursor->frame, &read, keys)
                         : add_value(m, cursor->frame, &read);
}

uint32_t tks_earlier_texts(const tks_machine *m, uint32_t cell, uint32_t lexeme) {
    const tks_frame *frame = first_frame(m, cell);
    const tks_identity *id = tks_identity_of(m, frame);
    return value_repeat(m, frame)
               ? tks_seen_narrow(m, id->texts, 0, path_to(id, kind_of(m, lexeme)))
               : 0;
}

bool tks_identities_can_fork(const tks_machine *m, uint32_t a, uint32_t b) {
    const tks_identity *left = tks_identity_of(m, first_frame(m, a));
    const tks_identity *right = tks_identity_of(m, first_frame(m, b));
    return left->texts_checksum == right->texts_checksum &&
           path_to(left, A_STRING) == path_to(right, A_STRING) &&
           value_repeat(m, first_frame(m, a)) == value_repeat(m, first_frame(m, b));
}

bool tks_may_repeat(const tks_machine *m, const tks_cursor *cursor) {
    if (cursor->mode == TKS_MODE_LEXEME)
        return (tks_lexeme_of(m, cursor)->flags & TKS_LEXEME_COMPARED) &&
               (tks_prefix_at(m, cursor->prefix)->earlier ||
                value_repeat(m, first_frame(m, cursor->frame)) == TKS_REPEAT_ASSUMED);
    bool between = cursor->mode == TKS_MODE_AFTER || cursor->mode == TKS_MODE_CLOSE;
    for (uint32_t rest = cursor->frame; rest;) {
        const tks_frame *frame = tks_frame_at(m, tks_next_frame(m, &rest));
        const tks_identity *id = tks_identity_of(m, frame);
        if (id && (between ? id->repeat : value_repeat(m, frame)))
            return true;
    }
    return false;
}

/* A search adds floating keys in one order, so those before `first_key` count only by number. */
uint64_t tks_hash_schema_state(const tks_machine *m, const tks_frame *frame) {
    const tks_identity *id = tks_identity_of(m, frame);
    uint64_t hash = tks_mix((uint64_t)frame->record << 32 | frame->count,
                            (uint64_t)frame->next_rank << 32 | id->first_key);
    hash = tks_mix(tks_mix(hash, id->repeat), (uint64_t)id->path << 32 | id->values);
    if (!tks_frame_is_object(m, frame))
        return hash;
    const tks_object_record *object = tks_object_of(m, frame);
    uint32_t levels = tks_diagram_of(m->program, object)->level_count;
    tks_charge(m, levels);
    hash = tks_mix(hash, (uint64_t)frame->missing << 32 | frame->unused);
    for (uint32_t i = 0; i < object->extra_key_count; i++)
        hash = tks_mix(hash, tks_key_has_come(frame, object->floating_count + i));
    for (uint32_t i = 0; i < levels; i++)
        hash = tks_mix(hash, tks_classes_of(object, frame)[i]);
    return hash;
}
