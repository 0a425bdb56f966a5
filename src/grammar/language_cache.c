#include "grammar/language_cache.h"

#include "base/memory.h"
#include "regex/automata/derive.h"
#include "vocab/vocab.h"

static void retain(void *entry) {
    atomic_fetch_add(&((tks_cached_language *)entry)->references, 1);
}

static void release(void *entry) {
    if (atomic_fetch_sub(&((tks_cached_language *)entry)->references, 1) == 1)
        tks_free(entry);
}

static void add_to_key(tks_builder *builder, tks_text *key, tks_bytes bytes) {
    uint32_t length = (uint32_t)bytes.length;
    tks_text_append(builder->scope, key, &length, sizeof length);
    tks_text_append(builder->scope, key, bytes.data, bytes.length);
}

static const tks_cached_language *hold(tks_builder *builder, tks_cached_language *entry) {
    tks_bytes key = builder->language_key;
    tks_defer(builder->scope, release, entry);
    tks_map_add(builder->scope, &builder->recipes, key.data, key.length)->pointer = entry;
    return entry;
}

/* The builder's own table keeps one key to one entry, even if the cache evicts it meanwhile. A
 * cached language costs what making it would, and one that costs more than is left is made
 * again, to fail as it would without the cache. */
static const tks_cached_language *look_up(tks_builder *builder, char letter, uint64_t first,
                                          uint64_t second, tks_bytes rest) {
    tks_scope *scope = builder->scope;
    /* The key has the limits, as they decide whether the language can be made at all. */
    uint64_t head[] = {(uint64_t)letter,
                       (uint64_t)scope->limits.nesting << 32 | scope->limits.states, first, second};
    tks_bytes key = builder->language_key =
        tks_join_texts(scope, (tks_bytes){(const char *)head, sizeof head}, rest);
    const tks_map_entry *held = tks_map_find(&builder->recipes, key.data, key.length);
    if (held)
        return held->pointer;
    tks_cached_language *entry = tks_cache_find(builder->vocab->cache, key);
    if (entry && entry->work <= scope->work_left && entry->memory <= scope->memory_left) {
        scope->work_left -= entry->work;
        scope->memory_left -= entry->memory;
        return hold(builder, entry);
    }
    if (entry)
        release(entry);
    builder->work_before_language = scope->work_left;
    builder->memory_before_language = scope->memory_left;
    return NULL;
}

/* Keeps what was last looked up: the model's automaton, or its pattern if it has none. */
static const tks_cached_language *remember_like(tks_builder *builder,
                                                const tks_cached_language *model) {
    static const tks_cache_kind kind = {retain, release};
    const tks_dfa *dfa = model->language.dfa;
    size_t bytes = sizeof(tks_cached_language) + (dfa ? dfa->size : model->pattern.length);
    tks_spend_memory(builder->scope, bytes);
    tks_cached_language *entry = tks_or_fail(builder->scope, tks_malloc(bytes));
    *entry = (tks_cached_language){.language = model->language, .flags = model->flags};
    if (dfa)
        entry->language.dfa = memcpy(entry + 1, dfa, dfa->size);
    else
        entry->pattern = (tks_bytes){memcpy(entry + 1, model->pattern.data, model->pattern.length),
                                     model->pattern.length};
    entry->serial = tks_index_serial(builder->vocab->index);
    entry->work = builder->work_before_language - builder->scope->work_left;
    entry->memory = builder->memory_before_language - builder->scope->memory_left;
    atomic_init(&entry->references, 1);
    tks_cache_add(builder->vocab->cache, builder->language_key, entry, &kind, bytes);
    return hold(builder, entry);
}

static const tks_cached_language *remember(tks_builder *builder, const tks_dfa *dfa) {
    return remember_like(builder, &(tks_cached_language){.language = {dfa, 0, TKS_UNBOUNDED}});
}

const tks_cached_language *tks_cached_any(tks_builder *builder) {
    const tks_cached_language *known = look_up(builder, 'a', 0, 0, (tks_bytes){0});
    return known ? known : remember(builder, tks_dfa_any(builder->scope));
}

const tks_cached_language *tks_cached_regex(tks_builder *builder, tks_bytes pattern,
                                            unsigned flags) {
    const tks_cached_language *known = look_up(builder, 'r', flags, 0, pattern);
    if (known)
        return known;
    tks_exprs *exprs = tks_exprs_new(builder->scope);
    tks_cached_language model = {
        .language.max_length = TKS_UNBOUNDED, .pattern = pattern, .flags = flags};
    tks_expr_whole_language(exprs, tks_expr_parse(exprs, pattern, flags), &model.language);
    return remember_like(builder, &model);
}

const tks_cached_language *tks_cached_whole(tks_builder *builder,
                                            const tks_cached_language *entry) {
    const tks_cached_language *known =
        entry->language.dfa ? entry : look_up(builder, 'w', entry->serial, 0, (tks_bytes){0});
    if (known)
        return known;
    tks_exprs *exprs = tks_exprs_new(builder->scope);
    tks_expr expr = tks_expr_parse(exprs, entry->pattern, entry->flags);
    return remember(builder, tks_expr_dfa(exprs, expr, TKS_ANY_STATES));
}

const tks_cached_language *tks_cached_format(tks_builder *builder, tks_bytes name, bool superset) {
    const tks_cached_language *known = look_up(builder, 'f', superset, 0, name);
    if (known)
        return known;
    tks_cached_language model = {.language = tks_format_language(builder->scope, name, superset)};
    return remember_like(builder, &model);
}

const tks_cached_language *tks_cached_texts(tks_builder *builder, const tks_bytes *texts,
                                            size_t count) {
    tks_text key = {0};
    for (size_t i = 0; i < count; i++)
        add_to_key(builder, &key, texts[i]);
    const tks_cached_language *known = look_up(builder, 't', 0, 0, tks_text_bytes(key));
    return known ? known : remember(builder, tks_dfa_of_texts(builder->scope, texts, count));
}

static void add_number_to_key(tks_builder *builder, tks_text *key, int role, tks_decimal value) {
    int32_t head[] = {role, value.negative, value.exponent};
    tks_text_append(builder->scope, key, head, sizeof head);
    add_to_key(builder, key, (tks_bytes){value.digits, value.count});
}

const tks_cached_language *tks_cached_numbers(tks_builder *builder, const tks_number_set *set,
                                              bool canonical) {
    tks_text key = {0};
    add_number_to_key(builder, &key, (int)set->low.kind, set->low.value);
    add_number_to_key(builder, &key, (int)set->high.kind, set->high.value);
    for (uint32_t i = 0; i < set->divisor_count; i++)
        add_number_to_key(builder, &key, set->divisors[i].divides, set->divisors[i].step);
    const tks_cached_language *known =
        look_up(builder, 'n', set->integer, canonical, tks_text_bytes(key));
    return known ? known : remember(builder, tks_number_dfa(builder->scope, set, canonical));
}

const tks_cached_language *tks_cached_intersect(tks_builder *builder, const tks_cached_language *a,
                                                const tks_cached_language *b) {
    uint64_t older = a->serial < b->serial ? a->serial : b->serial;
    uint64_t newer = a->serial < b->serial ? b->serial : a->serial;
    const tks_cached_language *known = look_up(builder, 'i', older, newer, (tks_bytes){0});
    if (known)
        return known;
    return remember(builder, tks_dfa_intersect(builder->scope, a->language.dfa, b->language.dfa));
}

const tks_cached_language *tks_cached_complement(tks_builder *builder,
                                                 const tks_cached_language *entry) {
    const tks_cached_language *known = look_up(builder, 'c', entry->serial, 0, (tks_bytes){0});
    return known ? known
                 : remember(builder, tks_dfa_complement(builder->scope, entry->language.dfa));
}

const tks_cached_language *
tks_cached_at_least(tks_builder *builder, const tks_cached_language *entry, uint32_t min_length) {
    const tks_cached_language *known =
        look_up(builder, 'l', entry->serial, min_length, (tks_bytes){0});
    if (known)
        return known;
    return remember(
        builder, tks_dfa_at_least(builder->scope, entry->language.dfa, min_length, TKS_ANY_STATES));
}
