#include "gpu/image.h"

#include "gpu/signatures.h"
#include "grammar/features.h"
#include "match/cost_tables/cost_tables.h"

uint32_t tks_image_append(tks_scope *scope, tks_words *words, const void *bytes, size_t length) {
    size_t count = (length + 15) / 16 * 4;
    uint32_t offset = words->count;
    TKS_ROOM(scope, *words, count + 1);
    memset(words->items + offset, 0, count * sizeof *words->items);
    if (bytes)
        memcpy(words->items + offset, bytes, length);
    words->count += (uint32_t)count;
    return offset;
}

/* ---- Vocabularies ---- */

static const tks_trie *trie_at(const tks_vocab *vocab, uint32_t which) {
    return which == TKS_TRIE_WHOLE ? vocab->index->whole : vocab->index->stripped;
}

static tks_token_head head_of(const tks_vocab *vocab, uint32_t token) {
    if (token >= vocab->count)
        return (tks_token_head){0};
    tks_bytes piece = tks_piece(vocab, token);
    tks_token_head head = {0, vocab->starts[token], (uint16_t)piece.length,
                           (vocab->roles[token] & TKS_TOKEN_TEXT) != 0,
                           (vocab->roles[token] & TKS_TOKEN_EOS) != 0};
    for (size_t at = 0; at < piece.length && at < TKS_HEAD_BYTES; at++)
        head.bytes |= (uint64_t)(uint8_t)piece.data[at] << 8 * at;
    return head;
}

static uint32_t append_masks(tks_scope *scope, tks_words *words, const tks_vocab *vocab,
                             uint32_t mask_words) {
    const uint32_t *masks[TKS_MASK_COUNT];
    _Static_assert(TKS_MASK_WELL_FORMED == TKS_INDEX_LENGTHS, "a mask for each length");
    for (uint32_t length = 0; length < TKS_INDEX_LENGTHS; length++)
        masks[length] = vocab->index->within[length];
    masks[TKS_MASK_WELL_FORMED] = vocab->index->well_formed;
    masks[TKS_MASK_TEXT] = vocab->index->text;
    masks[TKS_MASK_BACKSLASH] = vocab->index->with_backslash;
    masks[TKS_MASK_LEADING_SPACE] = vocab->index->space_first;
    masks[TKS_MASK_PAST_COMMA] = vocab->index->past_comma;
    masks[TKS_MASK_CUT_SHORT] = vocab->index->cut_short;
    uint32_t *with[TKS_MASK_COUNT - TKS_MASK_WITH];
    for (uint32_t kind = 0; kind < TKS_MASK_COUNT - TKS_MASK_WITH; kind++)
        masks[TKS_MASK_WITH + kind] = with[kind] = TKS_NEW(scope, uint32_t, vocab->words);
    for (uint32_t token = 0; token < vocab->count && token < vocab->width; token++) {
        tks_bytes piece = tks_piece(vocab, token);
        for (size_t at = piece.length && piece.data[0] == ' '; at < piece.length; at++)
            tks_bit_set(with[tks_byte_kind((uint8_t)piece.data[at])], token);
    }

    uint32_t table = tks_image_append(scope, words, NULL, TKS_MASK_COUNT * sizeof(uint32_t));
    uint32_t offset = 0;
    for (uint32_t i = 0; i < TKS_MASK_COUNT; i++) {
        if (!i || masks[i] != masks[i - 1]) {
            offset = tks_image_append(scope, words, NULL, mask_words * sizeof(uint32_t));
            memcpy(words->items + offset, masks[i], vocab->words * sizeof(uint32_t));
        }
        words->items[table + i] = offset - table;
    }
    return table;
}

tks_vocab_image tks_vocab_image_of(tks_scope *scope, const tks_vocab *vocab, uint32_t mask_words) {
    tks_vocab_image image = {0};
    tks_words *words = &image.words;
    image.heads = tks_image_append(scope, words, NULL, vocab->width * sizeof(tks_token_head));
    for (uint32_t token = 0; token < vocab->width; token++) {
        tks_token_head head = head_of(vocab, token);
        memcpy(words->items + image.heads + token * (sizeof head / 4), &head, sizeof head);
    }
    for (uint32_t which = 0; which < TKS_TRIE_COUNT; which++) {
        const tks_trie *trie = trie_at(vocab, which);
        image.nodes[which] = tks_image_append(scope, words, trie->nodes,
                                              (trie->node_count + 1) * sizeof *trie->nodes);
        image.items[which] =
            tks_image_append(scope, words, trie->items, trie->item_count * sizeof *trie->items);
        image.labels[which] = tks_image_append(scope, words, trie->labels, trie->node_count);
    }
    image.bytes = tks_image_append(scope, words, vocab->bytes, vocab->starts[vocab->count]);
    image.eos_ids =
        tks_image_append(scope, words, vocab->eos_ids, vocab->eos_count * sizeof(int32_t));
    image.mask_offsets = append_masks(scope, words, vocab, mask_words);
    return image;
}

static uint32_t first_child_after(const tks_trie *trie, uint8_t byte) {
    const tks_trie_node *node = trie->nodes + tks_trie_child(trie, 0, byte);
    return node > trie->nodes && node[0].first_child < node[1].first_child ? node->first_child : 0;
}

tks_device_vocab tks_vocab_image_at(const tks_vocab_image *image, const tks_vocab *vocab,
                                    const uint32_t *base) {
    tks_device_vocab placed = {.heads = (const tks_token_head *)(base + image->heads),
                               .bytes = (const uint8_t *)(base + image->bytes),
                               .mask_offsets = base + image->mask_offsets,
                               .eos_ids = (const int32_t *)(base + image->eos_ids),
                               .eos_count = vocab->eos_count,
                               .drops_leading_space = vocab->drops_leading_space,
                               .space = tks_trie_child(vocab->index->whole, 0, ' '),
                               .quote = tks_trie_child(vocab->index->stripped, 0, '"')};
    for (uint32_t which = 0; which < TKS_TRIE_COUNT; which++) {
        const tks_trie *trie = trie_at(vocab, which);
        placed.tries[which] =
            (tks_device_trie){(const tks_trie_node *)(base + image->nodes[which]),
                              (const tks_trie_item *)(base + image->items[which]),
                              (const uint8_t *)(base + image->labels[which]),
                              trie->most_skipped,
                              which,
                              {first_child_after(trie, ' '), first_child_after(trie, '"')}};
    }
    return placed;
}

/* ---- Grammars ---- */

/* A copy of the program, whose lexemes come to name packs in place of automata. */
typedef struct program_copy {
    tks_scope *scope;
    const tks_grammar *grammar;
    tks_grammar_image *image;
    tks_words words;
    tks_map packs;
    bool has_costs;
} program_copy;

/* For each record of a list that is a lexeme, or an object with lexemes for undeclared keys. */
static void name_packs(program_copy *copy, const uint32_t *records, uint32_t count) {
    for (const uint32_t *record = records; record < records + count; record++) {
        const tks_object_record *object =
            TKS_RECORD(tks_object_record, copy->grammar->program, *record);
        if (object->kind == TKS_RECORD_OBJECT)
            name_packs(copy, TKS_AFTER(uint32_t, object), object->lexeme_count);
        if (object->kind != TKS_RECORD_LEXEME)
            continue;
        const tks_lexeme_record *lexeme = (const tks_lexeme_record *)object;
        tks_pack_key key = {tks_slice_key_of(lexeme, copy->has_costs),
                            copy->grammar->automata[lexeme->automaton]};
        tks_map_entry *entry = tks_map_add(copy->scope, &copy->packs, &key, sizeof key);
        if (!entry->number) {
            TKS_PUSH(copy->scope, copy->image->packs, key);
            entry->number = copy->image->packs.count;
        }
        ((tks_lexeme_record *)(copy->words.items + *record))->automaton =
            (uint32_t)entry->number - 1;
    }
}

static void append_costs(tks_scope *scope, tks_grammar_image *image, const tks_costs *costs,
                         uint32_t bound) {
    tks_image_costs head = {*costs, (uint32_t)(costs->lists - costs->of), bound};
    size_t bytes = costs->words * sizeof *costs->of;
    uint32_t offset = tks_image_append(scope, &image->words, NULL, sizeof head + bytes);
    memcpy(image->words.items + offset, &head, sizeof head);
    memcpy(image->words.items + offset + sizeof head / 4, costs->of, bytes);
    image->cost_words = image->words.count - offset;
}

tks_grammar_image tks_grammar_image_of(tks_scope *scope, const tks_grammar *grammar,
                                       bool has_costs) {
    const tks_costs *costs = NULL;
    if (has_costs && tks_costs_of(grammar, &costs, scope->error))
        tks_throw(scope);
    const uint32_t *program = grammar->program;
    tks_grammar_image image = {0};
    program_copy copy = {scope, grammar, &image, {0}, {0}, has_costs};
    tks_program_head head = {.start = grammar->root,
                             .has_rules = grammar->rules != 0,
                             .names_tokens = grammar->features &
                                             (TKS_FEATURE_TOKEN_SETS | TKS_FEATURE_STACK_MACHINE),
                             .styled = grammar->features & TKS_FEATURE_STYLES,
                             .markers = grammar->marker_tokens,
                             .marker_count = grammar->marker_token_count};
    tks_image_append(scope, &copy.words, program, grammar->program_words * sizeof *program);
    if (grammar->rules)
        head.start = copy.words.count;
    uint32_t bound =
        grammar->rules ? tks_append_continuations(scope, grammar, costs, &copy.words) : 0;
    tks_check_position_size(scope, grammar, copy.words.items, head.start);
    if (grammar->rules) {
        tks_cfg cfg = tks_cfg_at(program, grammar->rules);
        name_packs(&copy, cfg.terminals, cfg.tables->terminal_count);
    } else {
        name_packs(&copy, &grammar->root, 1);
    }
    for (const uint32_t *at = program + grammar->values; *at; at++) {
        const uint32_t *parts = program + TKS_RECORD(tks_value_record, program, *at)->parts;
        name_packs(&copy, parts + 1, *parts);
    }
    if (!head.styled && program[grammar->values])
        head.signatures =
            tks_image_append(scope, &copy.words, NULL,
                             grammar->program_words / TKS_WORDS_PER_SIGNATURE * sizeof *program);
    /* A guess at a key's later bytes (read_in_place.h) may read this far past the program. */
    tks_image_append(scope, &copy.words, NULL, 64);
    tks_image_append(scope, &image.words, NULL, image.packs.count * sizeof(void *));
    head.offset = image.words.count + sizeof head / 4;
    tks_image_append(scope, &image.words, &head, sizeof head);
    image.program =
        tks_image_append(scope, &image.words, copy.words.items, copy.words.count * sizeof *program);
    image.signatures = head.signatures ? image.program + head.signatures : 0;
    if (costs)
        append_costs(scope, &image, costs, bound);
    return image;
}
