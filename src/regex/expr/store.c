/* The expression store: hash-consing, and constructors that simplify as they go. */
#include "regex/expr/store.h"

#include "base/utf8.h"

enum { FIRST_NODES = 64, FIRST_SLOTS = 256, FIRST_WORDS = 64, STEPS_PER_LOOKUP = 4 };

/* Longer searches are charged, as a pattern can be made for its hashes to collide. */
enum { FREE_PROBES = 8 };

static uint32_t capped_shortest(uint64_t length) {
    return length < TKS_UNBOUNDED ? (uint32_t)length : TKS_UNBOUNDED - 1;
}

static uint8_t with_nullable(unsigned flags, bool nullable) {
    return (uint8_t)((flags & ~(unsigned)TKS_EXPR_NULLABLE) | (nullable ? TKS_EXPR_NULLABLE : 0));
}

static void describe_list(const tks_exprs *exprs, tks_expr_node *node) {
    bool any = node->kind == TKS_EXPR_OR;
    unsigned in_some = 0;
    unsigned in_all = ~0U;
    for (uint32_t i = 0; i < node->item_count; i++) {
        const tks_expr_node *item = tks_expr_at(exprs, exprs->pool.items[node->first_item + i]);
        in_some |= item->flags;
        in_all &= item->flags;
        if (!i || (item->shortest < node->shortest) == any)
            node->shortest = item->shortest;
        if (!i || (item->longest > node->longest) == any)
            node->longest = item->longest;
    }
    node->flags = with_nullable(in_some, (any ? in_some : in_all) & TKS_EXPR_NULLABLE);
}

static uint32_t shape_of_pair(const tks_expr_node *a, const tks_expr_node *b) {
    if (!a->shape && !b->shape)
        return 0;
    return (uint32_t)tks_hash_mix(a->shape ? a->shape : a->hash,
                                  (uint64_t)(b->shape ? b->shape : b->hash) << 32) |
           1;
}

/* Works out the flags, lengths and shape of a node that is no list. */
static void describe(const tks_exprs *exprs, tks_expr_node *node) {
    const tks_expr_node *inner = tks_expr_at(exprs, node->a);
    switch (node->kind) {
    case TKS_EXPR_CONCAT: {
        const tks_expr_node *right = tks_expr_at(exprs, node->right);
        node->flags = with_nullable(inner->flags | right->flags,
                                    inner->flags & right->flags & TKS_EXPR_NULLABLE);
        node->shortest = capped_shortest((uint64_t)inner->shortest + right->shortest);
        node->longest = tks_saturate((uint64_t)inner->longest + right->longest);
        node->shape = shape_of_pair(inner, right);
        break;
    }
    case TKS_EXPR_REPEAT:
        node->flags = inner->flags | (node->min ? 0 : TKS_EXPR_NULLABLE);
        if ((node->max == TKS_UNBOUNDED ? node->min : node->max) >= TKS_LONG_COUNT)
            node->flags |= TKS_EXPR_HAS_COUNT;
        node->shortest = capped_shortest((uint64_t)inner->shortest * node->min);
        node->longest = tks_saturate((uint64_t)inner->longest * node->max);
        node->shape = inner->hash | 1;
        break;
    case TKS_EXPR_NOT:
        node->flags = inner->flags ^ TKS_EXPR_NULLABLE;
        node->longest = TKS_UNBOUNDED;
        break;
    case TKS_EXPR_AHEAD:
        node->flags = inner->flags | TKS_EXPR_LOOKS_AHEAD;
        break;
    case TKS_EXPR_BEHIND:
        node->flags = inner->flags | TKS_EXPR_LOOKS_BEHIND;
        break;
    case TKS_EXPR_ISOLATED:
        node->flags = (uint8_t)((inner->flags & ~TKS_EXPR_LOOKS) | TKS_EXPR_HAS_ISOLATED);
        node->shortest = inner->shortest;
        node->longest = inner->longest;
        break;
    case TKS_EXPR_GUARDED:
        node->flags = inner->flags | tks_expr_at(exprs, node->term)->flags | TKS_EXPR_LOOKS_AHEAD;
        node->shape = shape_of_pair(inner, tks_expr_at(exprs, node->term));
        break;
    default:
        break;
    }
}

static void grow_slots(tks_exprs *exprs) {
    exprs->slot_mask = exprs->slot_mask * 4 + 3;
    exprs->slots = TKS_NEW(exprs->scope, uint32_t, (size_t)exprs->slot_mask + 1);
    for (tks_expr expr = TKS_ANY_CHAR; expr < exprs->nodes.count; expr++) {
        uint32_t at = tks_expr_at(exprs, expr)->hash;
        while (exprs->slots[at & exprs->slot_mask])
            at++;
        exprs->slots[at & exprs->slot_mask] = expr;
    }
}

/* A new node for a free slot. It is the store's last. */
static tks_expr_node *add_node(tks_exprs *exprs, uint32_t *slot, tks_expr_kind kind,
                               uint32_t hash) {
    TKS_ROOM(exprs->scope, exprs->nodes, 1U);
    *slot = exprs->nodes.count++;
    tks_expr_node *node = tks_expr_at(exprs, *slot);
    *node = (tks_expr_node){.kind = (uint8_t)kind, .hash = hash};
    if (exprs->nodes.count > exprs->slot_mask / 2)
        grow_slots(exprs);
    return node;
}

tks_expr tks_expr_make(tks_exprs *exprs, tks_expr_kind kind, uint32_t a, uint32_t b, uint32_t c) {
    tks_spend(exprs->scope, STEPS_PER_LOOKUP);
    uint32_t hash =
        (uint32_t)tks_hash_mix(tks_hash_mix(a, (uint64_t)b << 32), (uint64_t)c << 8 | kind);
    uint32_t *slot = &exprs->slots[hash & exprs->slot_mask];
    for (uint32_t at = hash; *slot; slot = &exprs->slots[++at & exprs->slot_mask]) {
        const tks_expr_node *node = tks_expr_at(exprs, *slot);
        if (node->a == a && node->b == b && node->c == c && node->kind == kind)
            return *slot;
        tks_spend(exprs->scope, at - hash > FREE_PROBES);
    }
    tks_expr_node *node = add_node(exprs, slot, kind, hash);
    node->a = a;
    node->b = b;
    node->c = c;
    describe(exprs, node);
    return exprs->nodes.count - 1;
}

/* The list node of the stack's words from `base` up, which it pops. */
static tks_expr make_list(tks_exprs *exprs, tks_expr_kind kind, uint32_t base) {
    const uint32_t *words = exprs->stack.items + base;
    uint32_t count = exprs->stack.count - base;
    exprs->stack.count = base;
    tks_spend(exprs->scope, STEPS_PER_LOOKUP + count);
    uint64_t mixed = kind;
    for (uint32_t i = 0; i < count; i++)
        mixed = tks_hash_mix(mixed, (uint64_t)words[i] << 16);
    uint32_t hash = (uint32_t)mixed;
    uint32_t *slot = &exprs->slots[hash & exprs->slot_mask];
    for (uint32_t at = hash; *slot; slot = &exprs->slots[++at & exprs->slot_mask]) {
        const tks_expr_node *node = tks_expr_at(exprs, *slot);
        if (node->hash == hash && node->kind == kind && node->item_count == count &&
            memcmp(exprs->pool.items + node->first_item, words, count * sizeof *words) == 0)
            return *slot;
        tks_spend(exprs->scope, at - hash > FREE_PROBES);
    }
    TKS_ROOM(exprs->scope, exprs->pool, count);
    tks_expr_node *node = add_node(exprs, slot, kind, hash);
    node->first_item = exprs->pool.count;
    node->item_count = count;
    memcpy(exprs->pool.items + node->first_item, words, count * sizeof *words);
    exprs->pool.count += count;
    if (kind == TKS_EXPR_CHARS)
        node->shortest = node->longest = 1;
    else
        describe_list(exprs, node);
    return exprs->nodes.count - 1;
}

tks_exprs *tks_exprs_new(tks_scope *scope) {
    tks_exprs *exprs = TKS_NEW(scope, tks_exprs, 1);
    exprs->scope = scope;
    exprs->slots = TKS_NEW(scope, uint32_t, FIRST_SLOTS);
    exprs->slot_mask = FIRST_SLOTS - 1;
    TKS_ROOM(scope, exprs->nodes, (uint32_t)FIRST_NODES);
    TKS_ROOM(scope, exprs->pool, (uint32_t)FIRST_WORDS);
    TKS_ROOM(scope, exprs->stack, (uint32_t)FIRST_WORDS);
    TKS_PUSH(scope, exprs->nodes, (tks_expr_node){0});
    TKS_PUSH(scope, exprs->nodes, (tks_expr_node){.flags = TKS_EXPR_NULLABLE});
    /* Being made first gives these two their numbers. */
    tks_expr_make(exprs, TKS_EXPR_REPEAT, tks_expr_chars(exprs, NULL, 0, true), 0, TKS_UNBOUNDED);
    return exprs;
}

static void push_range(tks_exprs *exprs, uint32_t first, uint32_t last) {
    if (first <= last) {
        tks_exprs_push(exprs, first);
        tks_exprs_push(exprs, last);
    }
}

static void push_scalar_values(tks_exprs *exprs, uint32_t first, uint32_t last) {
    push_range(exprs, first, last < TKS_FIRST_SURROGATE ? last : TKS_FIRST_SURROGATE - 1);
    push_range(exprs, first > TKS_LAST_SURROGATE ? first : TKS_LAST_SURROGATE + 1, last);
}

/* The node of the scratch ranges. */
static tks_expr make_chars(tks_exprs *exprs, bool outside) {
    tks_charset_tidy(exprs->scope, &exprs->ranges);
    uint32_t base = exprs->stack.count;
    uint32_t next = 0;
    for (uint32_t i = 0; i < exprs->ranges.count; i++) {
        tks_span range = exprs->ranges.items[i];
        if (!outside)
            push_scalar_values(exprs, range.first, range.last);
        else if (range.first > next)
            push_scalar_values(exprs, next, range.first - 1);
        next = range.last + 1;
    }
    if (outside)
        push_scalar_values(exprs, next, TKS_LAST_CODE_POINT);
    return exprs->stack.count > base ? make_list(exprs, TKS_EXPR_CHARS, base) : TKS_NOTHING;
}

tks_expr tks_expr_chars(tks_exprs *exprs, const tks_span *ranges, size_t count, bool outside) {
    exprs->ranges.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t last = ranges[i].last < TKS_LAST_CODE_POINT ? ranges[i].last : TKS_LAST_CODE_POINT;
        if (ranges[i].first <= last)
            tks_charset_add(exprs->scope, &exprs->ranges, ranges[i].first, last);
    }
    return make_chars(exprs, outside);
}

tks_expr tks_expr_char(tks_exprs *exprs, uint32_t code_point, unsigned flags) {
    bool plain = code_point < 0x80 && !(flags & TKS_REGEX_IGNORE_CASE);
    if (plain && exprs->ascii[code_point])
        return exprs->ascii[code_point];
    exprs->ranges.count = 0;
    tks_charset_add(exprs->scope, &exprs->ranges, code_point, code_point);
    if (flags & TKS_REGEX_IGNORE_CASE)
        tks_unicode_add_cases(exprs->scope, &exprs->ranges);
    tks_expr expr = make_chars(exprs, false);
    if (plain)
        exprs->ascii[code_point] = expr;
    return expr;
}

tks_expr tks_expr_text(tks_exprs *exprs, tks_bytes text, unsigned flags) {
    uint32_t base = exprs->stack.count;
    for (size_t at = 0; at < text.length;) {
        uint32_t code_point;
        size_t length = tks_utf8_decode(text, at, &code_point);
        if (!length)
            tks_fail(exprs->scope, TKS_ERROR_SYNTAX, "a text is not valid UTF-8");
        at += length;
        tks_exprs_push(exprs, tks_expr_char(exprs, code_point, flags));
    }
    return tks_expr_pop_sequence(exprs, base, TKS_EMPTY_TEXT);
}

/* Whether it matches the empty text in any context. */
static bool is_optional(const tks_expr_node *node) {
    unsigned relevant = TKS_EXPR_NULLABLE | TKS_EXPR_LOOKS | TKS_EXPR_HAS_ISOLATED;
    return (node->flags & relevant) == TKS_EXPR_NULLABLE;
}

tks_expr tks_expr_concat(tks_exprs *exprs, tks_expr first, tks_expr second) {
    if (first == TKS_NOTHING || second == TKS_EMPTY_TEXT)
        return first;
    if (second == TKS_NOTHING || first == TKS_EMPTY_TEXT)
        return second;
    if (second == TKS_ANY_TEXT) {
        const tks_expr_node *node = tks_expr_at(exprs, first);
        if (is_optional(node))
            return second;
        /* Any text may follow, so the maximum is idle. Without it, a state needs only one count. */
        if (node->kind == TKS_EXPR_REPEAT)
            first = tks_expr_make(exprs, TKS_EXPR_REPEAT, node->body, node->min, TKS_UNBOUNDED);
    }
    return tks_expr_make(exprs, TKS_EXPR_CONCAT, first, second, 0);
}

tks_expr tks_expr_pop_sequence(tks_exprs *exprs, uint32_t base, tks_expr tail) {
    while (exprs->stack.count > base)
        tail = tks_expr_concat(exprs, tks_exprs_pop(exprs), tail);
    return tail;
}

void tks_expr_push_factors(tks_exprs *exprs, tks_expr expr) {
    /* The right halves that are still to come wait above the pool's end. */
    uint32_t base = exprs->pool.count;
    for (;;) {
        const tks_expr_node *node = tks_expr_at(exprs, expr);
        tks_spend(exprs->scope, 1);
        if (node->kind == TKS_EXPR_CONCAT) {
            TKS_PUSH(exprs->scope, exprs->pool, node->right);
            expr = node->left;
            continue;
        }
        tks_exprs_push(exprs, expr);
        if (exprs->pool.count == base)
            return;
        expr = exprs->pool.items[--exprs->pool.count];
    }
}

static void push_items(tks_exprs *exprs, tks_expr list) {
    for (uint32_t i = 0; i < tks_expr_at(exprs, list)->item_count; i++)
        tks_exprs_push(exprs, tks_list_item(exprs, list, i));
}

tks_words tks_expr_parts(tks_exprs *exprs, tks_expr expr) {
    const tks_expr_node *node = tks_expr_at(exprs, expr);
    uint32_t base = exprs->stack.count;
    if (node->kind == TKS_EXPR_CONCAT)
        tks_expr_push_factors(exprs, expr);
    else if (node->kind == TKS_EXPR_OR || node->kind == TKS_EXPR_AND)
        push_items(exprs, expr);
    else
        tks_exprs_push(exprs, node->body);
    uint32_t count = exprs->stack.count - base;
    exprs->stack.count = base;
    return (tks_words){tks_clone(exprs->scope, exprs->stack.items + base, count, sizeof expr),
                       count, count};
}

tks_expr tks_expr_chain(tks_exprs *exprs, tks_expr expr, tks_expr tail) {
    if (tks_expr_at(exprs, expr)->kind != TKS_EXPR_CONCAT)
        return tks_expr_concat(exprs, expr, tail);
    uint32_t base = exprs->stack.count;
    tks_expr_push_factors(exprs, expr);
    return tks_expr_pop_sequence(exprs, base, tail);
}

/* Replaces each list of this kind on the stack with its items, and drops `neutral`. */
static void flatten(tks_exprs *exprs, tks_expr_kind kind, uint32_t base, tks_expr neutral) {
    for (uint32_t at = exprs->stack.count; at-- > base;) {
        tks_expr item = exprs->stack.items[at];
        if (tks_expr_at(exprs, item)->kind == kind)
            push_items(exprs, item);
        else if (item != neutral)
            continue;
        exprs->stack.items[at] = tks_exprs_pop(exprs);
    }
}

tks_expr tks_expr_pop_list(tks_exprs *exprs, tks_expr_kind kind, uint32_t base) {
    tks_expr neutral = kind == TKS_EXPR_OR ? TKS_NOTHING : TKS_ANY_TEXT;
    tks_expr absorbing = kind == TKS_EXPR_OR ? TKS_ANY_TEXT : TKS_NOTHING;
    flatten(exprs, kind, base, neutral);
    uint32_t *items = exprs->stack.items + base;
    uint32_t count = tks_sort_unique(exprs->scope, items, exprs->stack.count - base);
    exprs->stack.count = base;
    if (count < 2)
        return count ? items[0] : neutral;
    for (uint32_t i = 0; i < count && items[i] <= absorbing; i++)
        if (items[i] == absorbing)
            return absorbing;
    exprs->stack.count += count;
    return make_list(exprs, kind, base);
}

tks_expr tks_expr_pop_choices(tks_exprs *exprs, uint32_t base) {
    if (exprs->stack.count == base + 1)
        return tks_exprs_pop(exprs);
    flatten(exprs, TKS_EXPR_OR, base, TKS_NOTHING);
    bool optional = false;
    exprs->ranges.count = 0;
    for (uint32_t at = exprs->stack.count; at-- > base;) {
        tks_expr item = exprs->stack.items[at];
        if (tks_expr_at(exprs, item)->kind != TKS_EXPR_CHARS && item != TKS_EMPTY_TEXT)
            continue;
        optional |= item == TKS_EMPTY_TEXT;
        TKS_PUSH_ALL(exprs->scope, exprs->ranges, tks_expr_ranges(exprs, item));
        exprs->stack.items[at] = tks_exprs_pop(exprs);
    }
    tks_exprs_push(exprs, make_chars(exprs, false));
    return tks_expr_repeat(exprs, tks_expr_pop_list(exprs, TKS_EXPR_OR, base), !optional, 1);
}

tks_expr tks_expr_or(tks_exprs *exprs, const tks_expr *choices, size_t count) {
    uint32_t base = exprs->stack.count;
    for (size_t i = 0; i < count; i++)
        tks_exprs_push(exprs, choices[i]);
    return tks_expr_pop_choices(exprs, base);
}

tks_expr tks_expr_either(tks_exprs *exprs, tks_expr a, tks_expr b) {
    if (a == b || a == TKS_NOTHING || b == TKS_NOTHING)
        return a == TKS_NOTHING ? b : a;
    tks_exprs_push(exprs, a);
    tks_exprs_push(exprs, b);
    return tks_expr_pop_list(exprs, TKS_EXPR_OR, exprs->stack.count - 2);
}

tks_expr tks_expr_and(tks_exprs *exprs, tks_expr a, tks_expr b) {
    tks_exprs_push(exprs, a);
    tks_exprs_push(exprs, b);
    return tks_expr_pop_list(exprs, TKS_EXPR_AND, exprs->stack.count - 2);
}

tks_expr tks_expr_not(tks_exprs *exprs, tks_expr expr) {
    if (expr == TKS_NOTHING || expr == TKS_ANY_TEXT)
        return expr == TKS_NOTHING ? TKS_ANY_TEXT : TKS_NOTHING;
    if (tks_expr_at(exprs, expr)->kind == TKS_EXPR_NOT)
        return tks_expr_at(exprs, expr)->body;
    return tks_expr_make(exprs, TKS_EXPR_NOT, expr, 0, 0);
}

/* Whether repeating the repeat `inner` reaches every count between its least and its most. */
static bool repeats_merge(const tks_expr_node *inner, uint64_t min, uint64_t max) {
    bool endless = inner->max == TKS_UNBOUNDED || max == TKS_UNBOUNDED;
    if (min * inner->min >= TKS_UNBOUNDED || (!endless && max * inner->max >= TKS_UNBOUNDED))
        return false;
    return min == max || (min + 1) * inner->min <= min * inner->max + 1;
}

tks_expr tks_expr_repeat(tks_exprs *exprs, tks_expr expr, uint32_t min, uint32_t max) {
    if (min > max || (expr == TKS_NOTHING && min))
        return TKS_NOTHING;
    if (!max || expr <= TKS_EMPTY_TEXT)
        return TKS_EMPTY_TEXT;
    const tks_expr_node *node = tks_expr_at(exprs, expr);
    if (!node->longest) { /* repeating an assertion adds nothing */
        min = min > 0;
        max = 1;
    }
    if (max == 1 && (min == 1 || is_optional(node)))
        return expr;
    if (is_optional(node))
        min = 0;
    if (node->kind == TKS_EXPR_REPEAT && repeats_merge(node, min, max))
        return tks_expr_make(exprs, TKS_EXPR_REPEAT, node->body, min * node->min,
                             tks_saturate((uint64_t)max * node->max));
    return tks_expr_make(exprs, TKS_EXPR_REPEAT, expr, min, max);
}

bool tks_expr_matches_empty(const tks_exprs *exprs, tks_expr expr) {
    return tks_expr_at(exprs, expr)->flags & TKS_EXPR_NULLABLE;
}

void tks_expr_collect(tks_exprs *exprs, tks_expr root, tks_expr_kind kind, bool enters_isolated,
                      tks_words *found) {
    uint32_t visit = ++exprs->visit;
    uint32_t base = exprs->stack.count;
    for (tks_exprs_push(exprs, root); exprs->stack.count > base;) {
        tks_expr expr = tks_exprs_pop(exprs);
        tks_expr_node *node = tks_expr_at(exprs, expr);
        tks_spend(exprs->scope, 1);
        if (node->visit == visit)
            continue;
        node->visit = visit;
        if (node->kind == kind)
            TKS_PUSH(exprs->scope, *found, expr);
        if (node->kind == TKS_EXPR_OR || node->kind == TKS_EXPR_AND) {
            push_items(exprs, expr);
        } else if (node->kind >= TKS_EXPR_CONCAT &&
                   (enters_isolated || node->kind != TKS_EXPR_ISOLATED)) {
            if (node->kind == TKS_EXPR_HISTORY)
                tks_exprs_push(exprs, node->next_cell);
            if (node->kind == TKS_EXPR_CONCAT || node->kind >= TKS_EXPR_ISOLATED)
                tks_exprs_push(exprs, node->b);
            tks_exprs_push(exprs, node->a);
        }
    }
}
