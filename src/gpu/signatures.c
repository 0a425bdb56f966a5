/* Signatures let positions that differ, even in their grammars, share a cached mask.
 *
 * In most vocabularies, no token reaches from a value into the letters of the next key. So the mask
 * in a value does not depend on its object's keys, only on whether the object may close or go on.
 * A record's *signature* numbers all that one token can tell of it, and is the same throughout a
 * batch. */
#include "gpu/image.h"

#include "machine/container.h"
#include "vocab/vocab.h"

enum { MOST_KNOWN_BYTES = 4 << 20, MOST_SHARED_LITERALS = 8 };

/* signature_of recurses for each bracket that a token can have. Real vocabularies have about 5, and
 * one with more than this gets no signatures. */
enum { MOST_BRACKETS = 32 };

void tks_signatures_init(tks_signatures *signatures, const tks_vocab *vocab) {
    for (uint32_t token = 0; token < vocab->count; token++) {
        tks_bytes piece = tks_piece(vocab, token);
        uint32_t brackets = 0;
        bool before_key = false;
        for (const char *at = piece.data, *end = at + piece.length; at < end; at++) {
            brackets += *at == '{' || *at == '}' || *at == '[' || *at == ']';
            if (before_key && *at == '"' && end - at > 1)
                tks_bit_set(signatures->key_starts, (uint8_t)at[1]);
            if (before_key && *at == '"' && end - at > 2 && at[1] == '\\' &&
                (at[2] == 'u' || at[2] == '/'))
                memset(signatures->key_starts, 0xFF, sizeof signatures->key_starts);
            before_key =
                *at == ',' || *at == '{' || (before_key && tks_is_json_space((uint8_t)*at));
        }
        signatures->most_brackets = tks_max(signatures->most_brackets, brackets);
    }
}

typedef struct finder {
    tks_scope *scope;
    tks_signatures *signatures;
    const uint32_t *program, *packs;
    uint32_t serial;
    tks_map found;          /* by record and depth */
    tks_words descriptions; /* a stack of those that are being written */
} finder;

static void add(finder *f, uint32_t word) {
    TKS_PUSH(f->scope, f->descriptions, word);
}

static void add_text(finder *f, uint32_t text) {
    for (const uint8_t *at = tks_program_text(f->program, text); text && *at; at++)
        add(f, *at);
    add(f, 0);
}

static bool hides_keys(const finder *f, const tks_object_record *object) {
    const tks_literal *keys = tks_table_literals(f->program, object->keys);
    for (uint32_t i = 0; i < f->program[object->keys]; i++)
        if (tks_bit_test(f->signatures->key_starts, tks_program_text(f->program, keys[i].text)[1]))
            return false;
    /* A token may add undeclared keys, so their number must change nothing. */
    return !object->lexeme_count ||
           (!object->min_count && object->max_count == TKS_UNBOUNDED && !object->extra_key_count &&
            !(object->flags & TKS_OBJECT_KEEPS_KEYS));
}

static uint32_t outlook_when_empty(const finder *f, uint32_t record) {
    const tks_object_record *object = TKS_RECORD(tks_object_record, f->program, record);
    if (!hides_keys(f, object))
        return 0;
    tks_frame *empty =
        (tks_frame *)TKS_NEW(f->scope, uint32_t, tks_object_frame_words(f->program, object));
    *empty = (tks_frame){
        .record = record, .missing = object->required_count, .unused = object->floating_count};
    return tks_object_outlook(&(tks_machine){.program = f->program}, empty);
}

static uint32_t signature_of(finder *f, uint32_t record, uint32_t depth);

/* These return false for a record that can only be told by its place. */

static bool describe_value(finder *f, const tks_value_record *value, uint32_t depth) {
    uint32_t literals = value->literals ? f->program[value->literals] : 0;
    if (value->distinct || literals > MOST_SHARED_LITERALS)
        return false;
    add(f, literals);
    for (uint32_t i = 0; i < literals; i++)
        add_text(f, tks_table_literals(f->program, value->literals)[i].text);
    for (uint32_t i = 0; i < value->choice_count; i++) {
        uint32_t choice = TKS_AFTER(uint32_t, value)[i];
        add(f, signature_of(f, choice, depth));
        add(f, f->program[choice] == TKS_RECORD_OBJECT ? outlook_when_empty(f, choice) : 0);
    }
    return true;
}

static bool describe_lexeme(finder *f, const tks_lexeme_record *lexeme, uint32_t depth) {
    add(f, f->packs[lexeme->automaton]);
    add(f, lexeme->flags);
    add(f, lexeme->min_length);
    add(f, lexeme->max_length);
    add(f, signature_of(f, lexeme->value, depth));
    return true;
}

static bool describe_object(finder *f, const tks_object_record *object, uint32_t depth) {
    if (!hides_keys(f, object))
        return false;
    add_text(f, object->comma_pad);
    add_text(f, object->colon_pad);
    for (uint32_t i = 0; i < object->lexeme_count; i++)
        add(f, signature_of(f, TKS_AFTER(uint32_t, object)[i], depth - 1));
    return true;
}

static bool describe_array(finder *f, const tks_array_record *array, uint32_t depth) {
    add_text(f, array->comma_pad);
    add(f, array->min_count);
    add(f, array->max_count);
    add(f, array->min_hits);
    add(f, array->max_hits);
    for (uint32_t i = 0; i <= array->prefix_count; i++) {
        add(f, signature_of(f, TKS_AFTER(tks_slot, array)[i].miss, depth - 1));
        add(f, signature_of(f, TKS_AFTER(tks_slot, array)[i].hit, depth - 1));
    }
    return !array->states;
}

/* For a token that can enter no more than `depth` containers from the record on. */
static uint32_t signature_of(finder *f, uint32_t record, uint32_t depth) {
    uint32_t place[] = {record, depth};
    const tks_map_entry *found = tks_map_find(&f->found, place, sizeof place);
    if (found || !record)
        return found ? (uint32_t)found->number : 0;
    const void *at = f->program + record;
    uint32_t kind = f->program[record];
    uint32_t start = f->descriptions.count;
    add(f, kind);
    bool described = kind == TKS_RECORD_VALUE    ? describe_value(f, at, depth)
                     : kind == TKS_RECORD_LEXEME ? describe_lexeme(f, at, depth)
                     : kind == TKS_RECORD_OBJECT ? !depth || describe_object(f, at, depth)
                                                 : !depth || describe_array(f, at, depth);
    uint32_t by_place[] = {0, f->serial, record};
    const uint32_t *key = described ? f->descriptions.items + start : by_place;
    uint32_t words = described ? f->descriptions.count - start : 3;
    f->descriptions.count = start;
    tks_flat_map *known = &f->signatures->known;
    uint32_t entry = tks_flat_map_find(known, key, words);
    if (!entry && !(entry = tks_flat_map_add(known, key, words, 1)))
        tks_fail_no_memory(f->scope);
    if (!known->words[entry])
        known->words[entry] = ++f->signatures->last;
    tks_map_add(f->scope, &f->found, place, sizeof place)->number = known->words[entry];
    return known->words[entry];
}

void tks_find_signatures(tks_scope *scope, tks_signatures *signatures, const uint32_t *program,
                         uint32_t values, uint32_t serial, const uint32_t *packs, uint32_t *table) {
    if (signatures->most_brackets > MOST_BRACKETS)
        return;
    finder f = {scope, signatures, program, packs, serial, {0}, {0}};
    uint32_t depth = signatures->most_brackets + 1;
    /* No signature is given out twice, so forgetting them only loses some sharing. */
    if (tks_flat_map_bytes(&signatures->known) > MOST_KNOWN_BYTES)
        tks_flat_map_clear(&signatures->known);
    for (const uint32_t *at = program + values; *at; at++) {
        const tks_value_record *value = TKS_RECORD(tks_value_record, program, *at);
        table[*at / TKS_WORDS_PER_SIGNATURE] = signature_of(&f, *at, depth);
        for (uint32_t i = 0; i < value->choice_count; i++) {
            uint32_t choice = TKS_AFTER(uint32_t, value)[i];
            const tks_object_record *object = TKS_RECORD(tks_object_record, program, choice);
            bool is_object = object->kind == TKS_RECORD_OBJECT;
            if (is_object && !hides_keys(&f, object))
                continue;
            table[choice / TKS_WORDS_PER_SIGNATURE] = signature_of(&f, choice, depth);
            for (uint32_t j = 0; is_object && j < object->lexeme_count; j++) {
                uint32_t key = TKS_AFTER(uint32_t, object)[j];
                table[key / TKS_WORDS_PER_SIGNATURE] = signature_of(&f, key, depth);
            }
        }
    }
}
