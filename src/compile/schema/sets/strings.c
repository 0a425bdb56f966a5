/* String shapes, and the languages that they and keys are made of. */
#include "compile/schema/sets/model.h"
#include "regex/regex.h"

tks_text_set tks_texts_matching(tks_schema_ctx *c, tks_bytes pattern) {
    const tks_cached_language *cached = tks_cached_regex(c->builder, pattern, TKS_REGEX_SEARCH);
    if (!cached->language.dfa)
        tks_map_add(c->scope, &c->pattern_sites, &cached->serial, sizeof cached->serial)->pointer =
            tks_clone(c->scope, &c->site, 1, sizeof c->site);
    return tks_texts_of(cached);
}

tks_error_site tks_pattern_site(const tks_schema_ctx *c, const tks_cached_language *cached) {
    const tks_map_entry *entry =
        tks_map_find(&c->pattern_sites, &cached->serial, sizeof cached->serial);
    return *(const tks_error_site *)entry->pointer;
}

static const tks_cached_language *with_automaton(tks_schema_ctx *c,
                                                 const tks_cached_language *cached) {
    if (cached->language.dfa)
        return cached;
    tks_error_site site = c->site;
    c->site = tks_pattern_site(c, cached);
    cached = tks_cached_whole(c->builder, cached);
    c->site = site;
    return cached;
}

tks_language tks_texts_language(tks_schema_ctx *c, tks_text_set texts) {
    if (!texts.cached && !c->any_text)
        c->any_text = tks_cached_any(c->builder);
    const tks_cached_language *cached =
        texts.cached ? with_automaton(c, texts.cached) : c->any_text;
    return (tks_language){cached->language.dfa, texts.min, texts.max};
}

tks_language tks_exact_language(tks_schema_ctx *c, tks_text_set texts) {
    tks_language language = tks_texts_language(c, texts);
    if (!texts.cached || tks_language_is_empty(language) || tks_language_is_exact(language))
        return language;
    texts.cached = tks_cached_at_least(c->builder, with_automaton(c, texts.cached), texts.min);
    return (tks_language){texts.cached->language.dfa, 0, texts.max};
}

tks_text_set tks_texts_of(const tks_cached_language *cached) {
    return (tks_text_set){cached, cached->language.min_length, cached->language.max_length};
}

tks_text_set tks_texts_except(tks_schema_ctx *c, const tks_bytes *literals, size_t count) {
    return tks_texts_of(
        tks_cached_complement(c->builder, tks_cached_texts(c->builder, literals, count)));
}

bool tks_texts_are_empty(tks_schema_ctx *c, tks_text_set texts) {
    return texts.min > texts.max || (texts.cached && texts.cached->language.dfa &&
                                     tks_language_is_empty(tks_texts_language(c, texts)));
}

bool tks_texts_contain(tks_schema_ctx *c, tks_text_set texts, tks_bytes text) {
    if (tks_texts_equal(texts, TKS_ALL_TEXTS))
        return true;
    tks_spend(c->scope, text.length);
    return tks_language_contains(tks_texts_language(c, texts), text);
}

tks_text_set tks_texts_intersect(tks_schema_ctx *c, tks_text_set a, tks_text_set b) {
    tks_text_set both = {a.cached ? a.cached : b.cached, tks_max(a.min, b.min),
                         tks_min(a.max, b.max)};
    if (both.min > both.max)
        return TKS_NO_TEXTS;
    if (a.cached && b.cached && a.cached != b.cached)
        both.cached = tks_cached_intersect(c->builder, with_automaton(c, a.cached),
                                           with_automaton(c, b.cached));
    return both;
}

void tks_texts_complement(tks_schema_ctx *c, tks_text_set texts, tks_text_set parts[3]) {
    parts[0] = parts[1] = parts[2] = TKS_NO_TEXTS;
    if (texts.min > texts.max) {
        parts[0] = TKS_ALL_TEXTS;
        return;
    }
    if (texts.cached)
        parts[0] =
            (tks_text_set){tks_cached_complement(c->builder, with_automaton(c, texts.cached)),
                           texts.min, texts.max};
    if (texts.min)
        parts[1] = (tks_text_set){NULL, 0, texts.min - 1};
    if (texts.max != TKS_UNBOUNDED)
        parts[2] = (tks_text_set){NULL, texts.max + 1, TKS_UNBOUNDED};
}

void tks_strings_add(tks_schema_ctx *c, tks_shapes *out, tks_string_shape shape) {
    bool full = tks_texts_equal(shape.subset, TKS_ALL_TEXTS);
    if (!tks_texts_are_empty(c, shape.superset))
        tks_shapes_add_new(c, out, &(tks_any_shape){.full = full, .string = shape});
}

tks_string_shape tks_string_intersection(tks_schema_ctx *c, tks_string_shape a,
                                         tks_string_shape b) {
    a.min_site = b.subset.min > a.subset.min ? b.min_site : a.min_site;
    a.subset = tks_texts_intersect(c, a.subset, b.subset);
    a.superset = tks_texts_intersect(c, a.superset, b.superset);
    return a;
}

static void add_piece(tks_schema_ctx *c, tks_shapes *out, const tks_any_shape *a,
                      tks_text_set subset, tks_text_set superset) {
    tks_string_shape piece = {subset, superset, c->site};
    tks_strings_add(c, out, tks_string_intersection(c, a->string, piece));
}

static void subtract_literals(tks_schema_ctx *c, const tks_any_shape *a, const tks_any_shape *b,
                              tks_shapes *out) {
    tks_bytes_vec inside = {0};
    for (uint32_t i = 0; i < b->literals.count; i++)
        if (tks_texts_contain(c, a->string.superset, b->literals.items[i]))
            TKS_PUSH(c->scope, inside, b->literals.items[i]);
    if (!inside.count) {
        tks_shapes_add(c, out, a);
        return;
    }
    tks_text_set others = tks_texts_except(c, inside.items, inside.count);
    add_piece(c, out, a, others, b->uncertain ? TKS_ALL_TEXTS : others);
}

void tks_strings_subtract(tks_schema_ctx *c, const tks_any_shape *a, const tks_any_shape *b,
                          tks_shapes *out) {
    if (b->literals.count) {
        subtract_literals(c, a, b, out);
    } else if (tks_texts_are_empty(
                   c, tks_texts_intersect(c, a->string.superset, b->string.superset))) {
        tks_shapes_add(c, out, a);
    } else {
        tks_text_set subset[3];
        tks_text_set superset[3];
        tks_texts_complement(c, b->string.superset, subset);
        tks_texts_complement(c, b->string.subset, superset);
        /* Parts pair up only if the lengths agree; else subsets and supersets go separately. */
        bool paired = b->string.subset.min == b->string.superset.min &&
                      b->string.subset.max == b->string.superset.max;
        for (int part = 0; part < 3; part++) {
            add_piece(c, out, a, subset[part], (paired ? superset : subset)[part]);
            if (!paired)
                add_piece(c, out, a, TKS_NO_TEXTS, superset[part]);
        }
    }
}
