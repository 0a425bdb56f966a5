/* Number shapes: ranges with divisors. */
#include "base/order.h"
#include "compile/schema/sets/model.h"

static const tks_decimal one = {"1", 1, 0, false};

/* Whether a number lies on the allowed side of a bound. `side` is 1 for a low bound, else -1. */
static bool is_within(tks_decimal value, tks_bound bound, int side) {
    int order = bound.kind == TKS_BOUND_NONE ? 1 : side * tks_decimal_compare(value, bound.value);
    return order > 0 || (order == 0 && bound.kind == TKS_BOUND_CLOSED);
}

static tks_bound tighter(tks_bound a, tks_bound b, int side) {
    return a.kind != TKS_BOUND_NONE && is_within(a.value, b, side) ? a
           : b.kind != TKS_BOUND_NONE                              ? b
                                                                   : a;
}

static tks_bound opposite(tks_bound bound) {
    return (tks_bound){bound.kind == TKS_BOUND_OPEN ? TKS_BOUND_CLOSED : TKS_BOUND_OPEN,
                       bound.value};
}

static bool is_empty(tks_schema_ctx *c, const tks_number_set *set) {
    bool bounded = set->low.kind != TKS_BOUND_NONE && set->high.kind != TKS_BOUND_NONE;
    if (bounded &&
        !(is_within(set->low.value, set->high, -1) && is_within(set->high.value, set->low, 1)))
        return true;
    return (set->divisor_count || (bounded && set->integer)) &&
           !tks_cached_numbers(c->builder, set, false)->language.dfa->start;
}

void tks_numbers_add(tks_schema_ctx *c, tks_shapes *out, tks_number_set set) {
    if (!is_empty(c, &set))
        tks_shapes_add_new(c, out, &(tks_any_shape){.number = set});
}

tks_bytes tks_literal_of_number(tks_scope *scope, tks_decimal number) {
    int32_t tail[] = {number.exponent, number.negative};
    return tks_join_texts(scope, (tks_bytes){number.digits, number.count},
                          (tks_bytes){(char *)tail, sizeof tail});
}

tks_decimal tks_number_of_literal(tks_bytes literal) {
    int32_t tail[2];
    size_t count = literal.length - sizeof tail;
    memcpy(tail, literal.data + count, sizeof tail);
    return (tks_decimal){literal.data, (uint32_t)count, tail[0], tail[1]};
}

bool tks_numbers_contain(tks_schema_ctx *c, const tks_number_set *set, tks_bytes literal) {
    tks_decimal value = tks_number_of_literal(literal);
    tks_spend(c->scope, 4);
    for (uint32_t i = 0; i < set->divisor_count; i++)
        if (tks_decimal_is_multiple(c->scope, value, set->divisors[i].step) !=
            set->divisors[i].divides)
            return false;
    return is_within(value, set->low, 1) && is_within(value, set->high, -1) &&
           (!set->integer || tks_decimal_is_integer(value));
}

tks_number_set tks_number_intersection(tks_schema_ctx *c, tks_number_set a, tks_number_set b) {
    TKS_VEC(tks_divisor) divisors = {0};
    for (uint32_t i = 0; i < a.divisor_count + b.divisor_count; i++) {
        tks_divisor next = i < a.divisor_count ? a.divisors[i] : b.divisors[i - a.divisor_count];
        bool is_new = true;
        for (uint32_t j = 0; j < divisors.count; j++)
            is_new &= divisors.items[j].divides != next.divides ||
                      tks_decimal_compare(divisors.items[j].step, next.step);
        if (is_new)
            TKS_PUSH(c->scope, divisors, next);
    }
    return (tks_number_set){tighter(a.low, b.low, 1), tighter(a.high, b.high, -1), divisors.items,
                            divisors.count, a.integer || b.integer};
}

static void add_piece(tks_schema_ctx *c, tks_shapes *out, const tks_any_shape *a,
                      tks_number_set piece) {
    tks_numbers_add(c, out, tks_number_intersection(c, a->number, piece));
}

static int compare_numbers(const void *a, const void *b) {
    return tks_decimal_compare(*(const tks_decimal *)a, *(const tks_decimal *)b);
}

/* Adds the gaps between the literals. */
static void subtract_literals(tks_schema_ctx *c, const tks_any_shape *a, tks_bytes_vec literals,
                              tks_shapes *out) {
    TKS_VEC(tks_decimal) inside = {0};
    for (uint32_t i = 0; i < literals.count; i++)
        if (tks_numbers_contain(c, &a->number, literals.items[i]))
            TKS_PUSH(c->scope, inside, tks_number_of_literal(literals.items[i]));
    inside.count = tks_sort_distinct(inside.items, inside.count, sizeof one, compare_numbers);
    tks_bound low = {0};
    for (uint32_t i = 0; i < inside.count; i++) {
        tks_bound high = {TKS_BOUND_OPEN, inside.items[i]};
        add_piece(c, out, a, (tks_number_set){.low = low, .high = high});
        low = high;
    }
    if (inside.count)
        add_piece(c, out, a, (tks_number_set){.low = low});
    else
        tks_shapes_add(c, out, a);
}

void tks_numbers_subtract(tks_schema_ctx *c, const tks_any_shape *a, const tks_any_shape *taken,
                          tks_shapes *out) {
    if (taken->literals.count) {
        subtract_literals(c, a, taken->literals, out);
        return;
    }
    const tks_number_set *b = &taken->number;
    tks_number_set shared = tks_number_intersection(c, a->number, *b);
    if (is_empty(c, &shared)) {
        tks_shapes_add(c, out, a);
        return;
    }
    if (b->low.kind != TKS_BOUND_NONE)
        add_piece(c, out, a, (tks_number_set){.high = opposite(b->low)});
    if (b->high.kind != TKS_BOUND_NONE)
        add_piece(c, out, a, (tks_number_set){.low = opposite(b->high)});
    for (uint32_t i = 0; i < b->divisor_count + (b->integer && !a->number.integer); i++) {
        tks_divisor broken = i < b->divisor_count ? b->divisors[i] : (tks_divisor){one, true};
        broken.divides = !broken.divides;
        /* Draft 4 does not take 1.0 for an integer, so a double negation must not bring it in. */
        bool integer = broken.divides && tks_decimal_compare(broken.step, one) == 0;
        add_piece(c, out, a, (tks_number_set){b->low, b->high, &broken, !integer, integer});
    }
}
