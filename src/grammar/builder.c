#include "grammar/builder.h"

#include "base/memory.h"
#include "base/order.h"
#include "grammar/grammar.h"

/* Offsets in bytes must fit a word. */
#define MAX_PROGRAM_WORDS (1U << 29)

uint32_t tks_builder_reserve(tks_builder *builder, size_t count) {
    tks_words *words = &builder->words;
    uint32_t offset = words->count ? words->count : TKS_PROGRAM_FIRST_RECORD;
    if (count > MAX_PROGRAM_WORDS - offset)
        tks_fail(builder->scope, TKS_ERROR_LIMIT, "the program passes the limit of 2 GiB");
    size_t added = offset + count - words->count;
    TKS_ROOM(builder->scope, *words, words->count ? added : added + 512);
    memset(words->items + words->count, 0, added * sizeof *words->items);
    words->count += (uint32_t)added;
    return offset;
}

uint32_t tks_builder_add_record(tks_builder *builder, const void *record, size_t size,
                                const uint32_t *items, size_t count) {
    uint32_t offset = tks_builder_reserve(builder, size / 4 + count);
    memcpy(builder->words.items + offset, record, size);
    if (items)
        memcpy(builder->words.items + offset + size / 4, items, count * sizeof *items);
    return offset;
}

uint32_t tks_builder_append(tks_builder *builder, const void *bytes, size_t length) {
    uint32_t offset = tks_builder_reserve(builder, length / 4 + 1);
    if (length)
        memcpy(builder->words.items + offset, bytes, length);
    return offset;
}

static uint32_t automaton_index(tks_builder *builder, const tks_dfa *dfa) {
    uintptr_t address = (uintptr_t)dfa;
    tks_map_entry *entry =
        tks_map_add(builder->scope, &builder->automaton_indexes, &address, sizeof address);
    if (!entry->number) {
        TKS_PUSH(builder->scope, builder->automata,
                 tks_automaton_for(builder->scope, builder->vocab, dfa));
        entry->number = builder->automata.count;
    }
    return (uint32_t)entry->number - 1;
}

uint32_t tks_builder_add_lexeme(tks_builder *builder, tks_language language,
                                tks_lexeme_record record) {
    const tks_dfa *dfa = language.dfa;
    builder->features |= TKS_FEATURE_LEXEMES;
    record.kind = TKS_RECORD_LEXEME;
    record.automaton = automaton_index(builder, dfa);
    /* Bounds that the automaton keeps anyway would only cost time. */
    record.min_length =
        language.min_length > tks_dfa_shortest(dfa, dfa->start) ? language.min_length : 0;
    record.max_length = language.max_length < tks_dfa_longest(dfa, dfa->start) ? language.max_length
                                                                               : TKS_UNBOUNDED;
    return tks_builder_append(builder, &record, sizeof record);
}

uint32_t tks_builder_add_text(tks_builder *builder, tks_language language, bool any_follows) {
    if (!tks_language_is_empty(language) && !tks_language_is_exact(language)) {
        language.dfa =
            tks_dfa_at_least(builder->scope, language.dfa, language.min_length, TKS_ANY_STATES);
        language.min_length = 0;
    }
    if (tks_language_is_empty(language))
        return 0;
    tks_lexeme_record record = {0};
    memset(record.follow, any_follows ? 0xFF : 0, sizeof record.follow);
    return tks_builder_add_lexeme(builder, language, record);
}

uint32_t tks_builder_add_counted_text(tks_builder *builder, tks_language language,
                                      uint32_t max_tokens, bool waits) {
    uint32_t offset = tks_builder_add_text(builder, language, true);
    if (!offset)
        return 0;
    bool always_whole = language.min_length <= 1;
    for (uint32_t state = 1; state < language.dfa->state_count; state++)
        always_whole &= tks_dfa_accepts(language.dfa, state);
    builder->features |= always_whole ? TKS_FEATURE_TOKEN_LIMIT : TKS_FEATURE_TOKEN_CUTS;
    ((tks_lexeme_record *)(builder->words.items + offset))->max_tokens =
        max_tokens | (waits && !always_whole ? TKS_TOKENS_WAIT : 0);
    return offset;
}

uint32_t tks_builder_add_tokens(tks_builder *builder, const uint32_t *tokens, size_t count,
                                bool outside) {
    const tks_vocab *vocab = builder->vocab;
    uint32_t *sorted = tks_clone(builder->scope, tokens, count, sizeof *tokens);
    count = tks_sort_distinct(sorted, (uint32_t)count, sizeof *sorted, tks_compare_u32);
    tks_tokens_record record = {TKS_RECORD_TOKENS, outside, 0};
    uint32_t text_count = 0;
    for (; record.count < count && sorted[record.count] < vocab->usable; record.count++)
        text_count += vocab->roles[sorted[record.count]] & TKS_TOKEN_TEXT;
    if (outside ? text_count == vocab->index->whole->item_count : !record.count)
        return 0;
    builder->features |= TKS_FEATURE_TOKEN_SETS;
    return tks_builder_add_record(builder, &record, sizeof record, sorted, record.count);
}

tks_grammar *tks_builder_finish(tks_builder *builder, uint32_t root, uint32_t rules,
                                const tks_grammar_options *options) {
    uint32_t values = tks_builder_append(builder, builder->values.items,
                                         builder->values.count * sizeof(uint32_t));
    uint32_t markers = builder->marker_tokens.count;
    uint32_t marker_tokens = markers ? tks_builder_append(builder, builder->marker_tokens.items,
                                                          markers * sizeof(uint32_t))
                                     : 0;
    uint32_t automata = builder->automata.count;
    tks_bytes_vec messages = builder->drops;
    TKS_PUSH_ALL(builder->scope, messages, builder->warnings);
    size_t program_bytes = builder->words.count * sizeof(uint32_t);
    size_t bytes = sizeof(tks_grammar) + (2 * (size_t)automata + messages.count) * sizeof(void *) +
                   program_bytes;
    for (uint32_t i = 0; i < messages.count; i++)
        bytes += messages.items[i].length + 1;
    /* No call lasts that long, and the matcher can count without overflow. */
    uint64_t step_work =
        options->max_step_work < INT64_MAX / 16 ? options->max_step_work : INT64_MAX / 16;
    tks_spend_memory(builder->scope, bytes);
    tks_grammar *grammar = tks_or_fail(builder->scope, tks_malloc(bytes));
    *grammar = (tks_grammar){.vocab = tks_vocab_retain(builder->vocab),
                             .automata = (tks_automaton **)(grammar + 1),
                             .automaton_count = automata,
                             .drop_count = builder->drops.count,
                             .warning_count = builder->warnings.count,
                             .program_words = builder->words.count,
                             .root = root,
                             .rules = rules,
                             .values = values,
                             .marker_tokens = marker_tokens,
                             .marker_token_count = markers,
                             .features = builder->features | (rules ? TKS_FEATURE_RULES : 0U),
                             .limits = {(int64_t)step_work, options->max_matcher_memory,
                                        options->max_memory, options->max_stacks,
                                        options->max_earley_items},
                             .bytes = bytes};
    atomic_init(&grammar->references, 1);
    grammar->dfas = (const tks_dfa **)(grammar->automata + automata);
    grammar->drops = (const char **)(grammar->dfas + automata);
    grammar->warnings = grammar->drops + grammar->drop_count;
    tks_region rest = {(char *)(grammar->drops + messages.count), 0};
    grammar->program = tks_place(&rest, builder->words.items, program_bytes);
    for (uint32_t i = 0; i < automata; i++) {
        tks_automaton_retain(grammar->automata[i] = builder->automata.items[i]);
        grammar->dfas[i] = grammar->automata[i]->dfa;
    }
    for (uint32_t i = 0; i < messages.count; i++) {
        grammar->drops[i] = tks_place(&rest, messages.items[i].data, messages.items[i].length);
        tks_place(&rest, "", 1);
    }
    return grammar;
}
