/* Cuts the code points wherever one of an expression's sets starts or ends, then groups the spans
 * that lie in the same sets. Every expression counts as having the set of all characters, which
 * leaves the surrogates a class of their own.
 *
 * *Wide* means past ASCII. There, a set such as Unicode's \w makes over a thousand spans, and a
 * grammar's automata share a few such sets. So that part is cut and grouped once, and each of its
 * classes then counts as one span. */
#include "base/utf8.h"
#include "regex/automata/derive.h"

/* `lists` has a count and then the spans of each set. Each set moves its spans out of their groups
 * into new ones, and the groups that are left are the classes. Returns each span's class, and
 * overwrites each list with the set's classes. */
static uint32_t *group_spans(tks_scope *scope, tks_words lists, uint32_t span_count,
                             uint32_t *class_count) {
    const uint32_t *end = lists.items + lists.count;
    uint32_t *groups = TKS_NEW(scope, uint32_t, span_count);
    uint32_t *moved_to = TKS_NEW(scope, uint32_t, lists.count + 1);
    uint32_t group_count = 1;
    tks_spend(scope, lists.count);
    for (const uint32_t *list = lists.items; list < end; list += list[0] + 1) {
        for (uint32_t i = 1, first_new = group_count; i <= list[0]; i++) {
            uint32_t *new_group = &moved_to[groups[list[i]]];
            if (*new_group < first_new)
                *new_group = group_count++;
            groups[list[i]] = *new_group;
        }
    }
    uint32_t *numbers = memset(moved_to, 0, group_count * sizeof *moved_to); /* a class plus one */
    uint32_t numbered = 0;
    for (uint32_t span = 0; span < span_count; span++) {
        if (!numbers[groups[span]])
            numbers[groups[span]] = ++numbered;
        groups[span] = numbers[groups[span]] - 1;
    }
    *class_count = numbered;
    /* A set holds all of a class or none, so it meets its classes in rising order. */
    for (uint32_t *list = lists.items, spans; list < end; list += spans + 1) {
        uint32_t count = 0;
        spans = list[0];
        for (uint32_t i = 1; i <= spans; i++)
            if (!count || groups[list[i]] > list[count])
                list[++count] = groups[list[i]];
        list[0] = count;
    }
    return groups;
}

/* ---- Past ASCII ---- */

/* The set's ranges that reach past ASCII. */
static tks_charset wide_ranges(const tks_exprs *exprs, tks_expr set) {
    tks_charset ranges = tks_expr_ranges(exprs, set);
    for (; ranges.count && ranges.items->last < 0x80; ranges.count--)
        ranges.items++;
    return ranges;
}

/* The first set that was equal to this one past ASCII, or TKS_NOTHING if it has nothing there. */
static tks_expr wide_twin(tks_exprs *exprs, tks_expr set) {
    tks_expr_node *node = tks_expr_at(exprs, set);
    tks_charset ranges = wide_ranges(exprs, set);
    if (node->same_past_ascii || !ranges.count)
        return node->same_past_ascii;
    tks_span *key = tks_clone(exprs->scope, ranges.items, ranges.count, sizeof *key);
    key->first = key->first < 0x80 ? 0x80 : key->first;
    tks_spend(exprs->scope, ranges.count / 2);
    return node->same_past_ascii = tks_map_number(exprs->scope, &exprs->wide_parts, key,
                                                  ranges.count * sizeof *key, set);
}

typedef struct wide_classes {
    tks_words firsts;  /* of the spans */
    uint32_t *classes; /* by span */
    uint32_t class_count;
    tks_words lists;
    uint32_t list_starts[]; /* by set */
} wide_classes;

static tks_words cut_wide(tks_exprs *exprs, tks_words sets) {
    tks_words firsts = {0};
    TKS_PUSH(exprs->scope, firsts, 0x80);
    for (uint32_t i = 0; i < sets.count; i++) {
        tks_charset ranges = wide_ranges(exprs, sets.items[i]);
        TKS_ROOM(exprs->scope, firsts, 2 * ranges.count);
        for (const tks_span *at = ranges.items; at < ranges.items + ranges.count; at++) {
            if (at->first > 0x80)
                firsts.items[firsts.count++] = at->first;
            if (at->last < TKS_LAST_CODE_POINT)
                firsts.items[firsts.count++] = at->last + 1;
        }
    }
    firsts.count = tks_sort_unique(exprs->scope, firsts.items, firsts.count);
    return firsts;
}

static void list_wide_spans(tks_scope *scope, wide_classes *wide, tks_charset ranges) {
    tks_words firsts = wide->firsts;
    TKS_ROOM(scope, wide->lists, firsts.count + 1);
    uint32_t *list = wide->lists.items + wide->lists.count;
    uint32_t count = 0;
    for (uint32_t i = 0, span = 0; i < ranges.count; i++) {
        /* In a large set, a range mostly starts one span after the last. */
        if (++span >= firsts.count || firsts.items[span] != ranges.items[i].first)
            span = tks_last_at_most(firsts.items, firsts.count, ranges.items[i].first);
        for (; span < firsts.count && firsts.items[span] <= ranges.items[i].last; span++)
            list[++count] = span;
    }
    list[0] = count;
    wide->lists.count += count + 1;
}

static const wide_classes *classify_wide(tks_exprs *exprs, tks_words sets) {
    tks_scope *scope = exprs->scope;
    size_t bytes = sets.count * sizeof(uint32_t);
    tks_map_entry *known = tks_map_add(scope, &exprs->wide_classes, sets.items, bytes);
    if (known->pointer)
        return known->pointer;
    wide_classes *wide = tks_alloc(scope, sizeof *wide + bytes, 1);
    wide->firsts = cut_wide(exprs, sets);
    for (uint32_t i = 0; i < sets.count; i++) {
        wide->list_starts[i] = wide->lists.count;
        list_wide_spans(scope, wide, wide_ranges(exprs, sets.items[i]));
    }
    wide->classes = group_spans(scope, wide->lists, wide->firsts.count, &wide->class_count);
    return known->pointer = wide;
}

/* ---- All code points ---- */

/* Gives each code point of ASCII its span, and returns their count. */
static uint32_t cut_ascii(const tks_exprs *exprs, tks_words sets, uint8_t spans[128]) {
    bool cuts[129] = {true};
    for (uint32_t i = 0; i < sets.count; i++) {
        tks_charset ranges = tks_expr_ranges(exprs, sets.items[i]);
        for (uint32_t j = 0; j < ranges.count && ranges.items[j].first < 0x80; j++) {
            cuts[ranges.items[j].first] = true;
            cuts[ranges.items[j].last < 0x80 ? ranges.items[j].last + 1 : 0x80] = true;
        }
    }
    uint32_t count = 0;
    for (uint32_t code_point = 0; code_point < 0x80; code_point++) {
        count += cuts[code_point];
        spans[code_point] = (uint8_t)(count - 1);
    }
    return count;
}

/* Writes a set's list. `wide_list` has its wide classes, which are the spans after ASCII's. */
static void list_spans(uint32_t *list, tks_charset ranges, const uint8_t ascii_spans[128],
                       const uint32_t *wide_list) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < ranges.count && ranges.items[i].first < 0x80; i++) {
        uint32_t last = ascii_spans[ranges.items[i].last < 0x80 ? ranges.items[i].last : 0x7F];
        for (uint32_t span = ascii_spans[ranges.items[i].first]; span <= last; span++)
            list[++count] = span;
    }
    for (uint32_t i = 1; wide_list && i <= wide_list[0]; i++)
        list[++count] = ascii_spans[0x7F] + 1U + wide_list[i];
    list[0] = count;
}

tks_expr_classes tks_expr_classify(tks_exprs *exprs, tks_expr root) {
    tks_scope *scope = exprs->scope;
    tks_words sets = {0};
    tks_words twins = {0};
    /* Derivatives can come to "any text" where the expression never said so. */
    tks_expr_collect(exprs, root, TKS_EXPR_CHARS, true, &sets);
    if (tks_expr_at(exprs, TKS_ANY_CHAR)->visit != exprs->visit)
        TKS_PUSH(scope, sets, TKS_ANY_CHAR);
    for (uint32_t i = 0; i < sets.count; i++)
        if (wide_twin(exprs, sets.items[i]))
            TKS_PUSH(scope, twins, wide_twin(exprs, sets.items[i]));
    twins.count = tks_sort_unique(scope, twins.items, twins.count);
    const wide_classes *wide = classify_wide(exprs, twins);

    uint8_t *ascii = tks_reserve(scope, 0x80, 1);
    uint32_t first_wide = cut_ascii(exprs, sets, ascii);
    uint32_t span_count = first_wide + wide->class_count;
    tks_words lists = {0};
    for (uint32_t i = 0; i < sets.count; i++) {
        tks_expr_node *set = tks_expr_at(exprs, sets.items[i]);
        uint32_t twin = tks_last_at_most(twins.items, twins.count, set->same_past_ascii);
        TKS_ROOM(scope, lists, span_count + 1);
        list_spans(lists.items + lists.count, tks_expr_ranges(exprs, sets.items[i]), ascii,
                   set->same_past_ascii ? wide->lists.items + wide->list_starts[twin] : NULL);
        set->class_list = lists.count;
        lists.count += lists.items[lists.count] + 1;
    }
    uint32_t class_count;
    const uint32_t *classes = group_spans(scope, lists, span_count, &class_count);

    tks_words firsts = wide->firsts;
    uint32_t *range_class = tks_reserve(scope, firsts.count, sizeof *range_class);
    for (uint32_t code_point = 0; code_point < 0x80; code_point++)
        ascii[code_point] = (uint8_t)classes[ascii[code_point]];
    for (uint32_t i = 0; i < firsts.count; i++)
        range_class[i] = classes[first_wide + wide->classes[i]];
    return (tks_expr_classes){
        .alphabet = {ascii, firsts.items, range_class, firsts.count, class_count},
        .surrogates =
            range_class[tks_last_at_most(firsts.items, firsts.count, TKS_FIRST_SURROGATE)],
        .lists = lists.items};
}
