/* Automata for sets of numbers. A state records where in the number's text we are, how the digits
 * so far compare with each bound, and which digits would complete a multiple of each divisor. */
#include "regex/number.h"

#include "regex/regex.h"

enum { CLASS_OTHER, CLASS_MINUS, CLASS_POINT, CLASS_ZERO, CLASS_COUNT = CLASS_ZERO + 10 };

/* More zeros than this bring no new factor of 2 or 5 to a 64-bit modulus. */
enum { ENOUGH_ZEROS = 64, STEPS_PER_DIGIT = 5 };

typedef enum phase {
    AT_START,
    AFTER_MINUS,
    AFTER_ZERO, /* a whole part of "0", which no digit may follow */
    IN_WHOLE,
    AFTER_POINT,
    IN_FRACTION,
    IN_PADDING /* a canonical fraction's zeros, which need another digit after them */
} phase;

typedef enum order { BELOW, EQUAL, ABOVE, CLEAR /* of the bound, whatever follows */ } order;
enum { FLOOR, CEILING };

/* The shortest way to a multiple: `count` more digits that spell `value`. Remainders that agree in
 * this have the same future, so a step of a million needs 7 states. A count of -1 is no way. */
typedef struct completion {
    uint64_t value;
    int64_t count;
} completion;

typedef struct number_state {
    uint8_t phase;
    bool negative, minus_zero;
    uint8_t orders[2];
    uint8_t unused;  /* states are compared as bytes, so they have no padding */
    uint16_t digits; /* of the whole part or the fraction, while they matter */
    completion completions[];
} number_state;

/* The number times 10^places is a whole multiple of `modulus`. */
typedef struct divisor {
    uint64_t modulus;
    uint32_t places;
    bool divides;
} divisor;

typedef struct builder {
    const tks_number_set *set;
    bool canonical;
    bool has_sign[2];       /* by `negative` */
    tks_bound limits[2][2]; /* on the magnitude, by `negative` and side */
    divisor *divisors;
    uint32_t places; /* the most of any divisor */
    size_t state_bytes;
    tks_table table;
} builder;

/* As it is spelled, so at least 1. */
static int32_t whole_digits(const tks_bound *bound) {
    int32_t count = tks_decimal_whole_digits(bound->value);
    return count > 1 ? count : 1;
}

/* For numbers of this sign, `near` is the bound on the side of zero and `far` the other. */
static void set_limits(builder *self, bool negative, tks_bound near, tks_bound far) {
    if (near.value.count && near.value.negative != negative)
        near.kind = TKS_BOUND_NONE;
    self->has_sign[negative] = !far.kind || !far.value.count || far.value.negative == negative;
    self->limits[negative][FLOOR] = near;
    self->limits[negative][CEILING] = far;
}

static void begin_sign(const builder *self, number_state *at, bool negative) {
    at->negative = at->minus_zero = negative;
    for (int side = FLOOR; side <= CEILING; side++)
        at->orders[side] = self->limits[negative][side].kind ? EQUAL : CLEAR;
}

/* The completion that is left after one more digit. */
static completion after_digit(completion needed, uint64_t modulus, uint32_t digit) {
    if (needed.count < 0 || modulus == 1)
        return needed;
    uint64_t power = 1;
    for (int64_t i = 1; i < needed.count; i++)
        power *= 10;
    uint64_t given = digit * power;
    completion left = {needed.value - given, needed.count ? needed.count - 1 : 0};
    if (given > needed.value)
        left.value = modulus - 1 - (given - needed.value - 1) % modulus;
    for (; left.value >= power; power *= 10, left.count++)
        left.value = left.value * 10 % modulus;
    return left;
}

/* Gives up on the completions that need more digits than can still come before a divisor's last
 * place: its own places and `room` more, which is negative inside the fraction. Returns false if
 * that rules the number out. */
static bool drop_too_long(const builder *self, number_state *at, int64_t room) {
    for (uint32_t i = 0; i < self->set->divisor_count; i++) {
        completion *needed = &at->completions[i];
        if (needed->count && needed->count > room + self->divisors[i].places)
            *needed = (completion){0, -1};
        if (needed->count < 0 && self->divisors[i].divides)
            return false;
    }
    return true;
}

static uint8_t compare_digit(uint32_t digit, tks_decimal bound, int32_t power) {
    uint32_t other = tks_decimal_digit(bound, power);
    return digit < other ? BELOW : digit > other ? ABOVE : EQUAL;
}

/* For an order that no later digit can change: returns whether the bound holds. */
static bool finish_comparison(number_state *at, int side) {
    if (at->orders[side] == (side == FLOOR ? BELOW : ABOVE))
        return false;
    if (at->orders[side] != EQUAL)
        at->orders[side] = CLEAR;
    return true;
}

/* In the whole part, an order holds only if the number turns out as long as the bound. */
static bool read_whole_digit(const builder *self, number_state *at, uint32_t digit) {
    at->phase = at->phase != IN_WHOLE && !digit ? AFTER_ZERO : IN_WHOLE;
    at->digits++;
    for (int side = FLOOR; side <= CEILING; side++) {
        const tks_bound *bound = &self->limits[at->negative][side];
        if (at->orders[side] == CLEAR)
            continue;
        int32_t power = whole_digits(bound) - at->digits;
        if (power < 0)
            at->orders[side] = ABOVE;
        else if (at->orders[side] == EQUAL)
            at->orders[side] = compare_digit(digit, bound->value, power);
        if (power < 0 && !finish_comparison(at, side))
            return false;
    }
    if (at->orders[FLOOR] == CLEAR && at->orders[CEILING] == CLEAR)
        at->digits = 0;
    for (uint32_t i = 0; i < self->set->divisor_count; i++)
        at->completions[i] = after_digit(at->completions[i], self->divisors[i].modulus, digit);
    return at->orders[CEILING] == CLEAR ||
           drop_too_long(self, at, whole_digits(&self->limits[at->negative][CEILING]) - at->digits);
}

static bool end_whole_part(const builder *self, number_state *at) {
    for (int side = FLOOR; side <= CEILING; side++) {
        if (at->orders[side] != CLEAR &&
            at->digits < whole_digits(&self->limits[at->negative][side]))
            at->orders[side] = BELOW;
        if (!finish_comparison(at, side))
            return false;
    }
    at->phase = AFTER_POINT;
    at->digits = 0;
    return drop_too_long(self, at, 0);
}

static bool read_fraction_digit(const builder *self, number_state *at, uint32_t digit) {
    at->phase = self->canonical && !digit && at->phase != AFTER_POINT ? IN_PADDING : IN_FRACTION;
    int32_t place = at->digits + 1;
    int32_t relevant_places = (int32_t)self->places;
    for (int side = FLOOR; side <= CEILING; side++) {
        tks_decimal bound = self->limits[at->negative][side].value;
        if (at->orders[side] == EQUAL)
            at->orders[side] = compare_digit(digit, bound, -place);
        if (!finish_comparison(at, side))
            return false;
        if (at->orders[side] == EQUAL && -bound.exponent > relevant_places)
            relevant_places = -bound.exponent;
    }
    for (uint32_t i = 0; i < self->set->divisor_count; i++) {
        const divisor *by = &self->divisors[i];
        if (at->digits < by->places)
            at->completions[i] = after_digit(at->completions[i], by->modulus, digit);
        else if (digit)
            at->completions[i] = (completion){0, -1};
    }
    at->digits = (uint16_t)(place < relevant_places ? place : relevant_places);
    return drop_too_long(self, at, -place);
}

/* Returns false if no number of the set goes on this way. */
static bool read_class(const builder *self, number_state *at, uint32_t class_id) {
    if (class_id == CLASS_MINUS) {
        if (at->phase != AT_START)
            return false;
        at->phase = AFTER_MINUS;
        begin_sign(self, at, true);
        return self->has_sign[true];
    }
    if (class_id == CLASS_POINT)
        return !self->set->integer && (at->phase == AFTER_ZERO || at->phase == IN_WHOLE) &&
               end_whole_part(self, at);
    uint32_t digit = class_id - CLASS_ZERO;
    at->minus_zero &= !digit;
    if (at->phase >= AFTER_POINT)
        return read_fraction_digit(self, at, digit);
    return at->phase != AFTER_ZERO && self->has_sign[at->negative] &&
           read_whole_digit(self, at, digit);
}

/* It may change `at`. */
static bool may_end(const builder *self, number_state *at) {
    bool whole = at->phase == AFTER_ZERO || at->phase == IN_WHOLE;
    if (whole ? !end_whole_part(self, at) : at->phase != IN_FRACTION)
        return false;
    for (int side = FLOOR; side <= CEILING; side++) {
        const tks_bound *bound = &self->limits[at->negative][side];
        bool bound_goes_on = -bound->value.exponent > at->digits;
        if (at->orders[side] == EQUAL &&
            (bound_goes_on ? side == FLOOR : bound->kind == TKS_BOUND_OPEN))
            return false;
    }
    for (uint32_t i = 0; i < self->set->divisor_count; i++) {
        const divisor *by = &self->divisors[i];
        completion needed = at->completions[i];
        for (uint32_t zeros = 0; at->digits + zeros < by->places && zeros < ENOUGH_ZEROS; zeros++)
            needed = after_digit(needed, by->modulus, 0);
        if ((needed.count == 0) != by->divides)
            return false;
    }
    return true;
}

static void explore(builder *self, uint32_t state, number_state *scratch) {
    const number_state *from = tks_table_key(&self->table, state);
    tks_spend(self->table.scope,
              (uint64_t)CLASS_COUNT * STEPS_PER_DIGIT * (self->set->divisor_count + 1));
    for (uint32_t class_id = CLASS_MINUS; class_id < CLASS_COUNT; class_id++)
        if (read_class(self, memcpy(scratch, from, self->state_bytes), class_id))
            tks_table_link(&self->table, state, class_id, scratch, self->state_bytes);
    self->table.accepts.items[state] = may_end(self, memcpy(scratch, from, self->state_bytes));
}

/* Minus zero is accepted only beside other negative numbers, and never in the canonical form. */
static void limit_minus_zero(builder *self) {
    tks_table *table = &self->table;
    for (uint32_t state = 1; state < tks_table_state_count(table) && !self->canonical; state++) {
        const number_state *at = tks_table_key(table, state);
        if (table->accepts.items[state] && at->negative && !at->minus_zero)
            return;
    }
    for (uint32_t state = 1; state < tks_table_state_count(table); state++)
        table->accepts.items[state] &=
            !((const number_state *)tks_table_key(table, state))->minus_zero;
}

static void set_divisors(tks_scope *scope, builder *self) {
    self->divisors = TKS_NEW(scope, divisor, self->set->divisor_count);
    for (uint32_t i = 0; i < self->set->divisor_count; i++) {
        tks_decimal step = self->set->divisors[i].step;
        uint32_t zeros = step.exponent > 0 ? (uint32_t)step.exponent : 0;
        uint32_t places = step.exponent < 0 ? (uint32_t)-step.exponent : 0;
        self->divisors[i] = (divisor){tks_decimal_modulus(scope, step, zeros), places,
                                      self->set->divisors[i].divides};
        self->places = places > self->places ? places : self->places;
    }
}

const tks_dfa *tks_number_dfa(tks_scope *scope, const tks_number_set *set, bool canonical) {
    static const uint8_t ascii_class[128] = {
        ['-'] = CLASS_MINUS, ['.'] = CLASS_POINT, ['0'] = CLASS_ZERO, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    static const uint32_t range_first = 0x80, range_class = CLASS_OTHER;
    if (!set->low.kind && !set->high.kind && !set->divisor_count && !set->integer && !canonical)
        return tks_regex_compile(scope, TKS_LITERAL("-?(0|[1-9]\\d*)(\\.\\d+)?([eE][-+]?\\d+)?"),
                                 TKS_REGEX_BUILT_IN)
            .dfa;
    builder self = {.set = set, .canonical = canonical};
    set_limits(&self, false, set->low, set->high);
    set_limits(&self, true, set->high, set->low);
    set_divisors(scope, &self);
    tks_dfa_alphabet alphabet = {ascii_class, &range_first, &range_class, 1, CLASS_COUNT};
    /* A divisor's states take longest to make, so a lower limit refuses a large one quickly. */
    self.table =
        set->divisor_count
            ? tks_table_new(scope, alphabet, scope->limits.states / 5,
                            "multipleOf needs more automaton states than a fifth of the "
                            "limit max_states")
            : tks_table_new(scope, alphabet, TKS_ANY_STATES, "the range" TKS_TOO_MANY_STATES);
    self.state_bytes = sizeof(number_state) + set->divisor_count * sizeof(completion);
    number_state *scratch = tks_alloc(scope, self.state_bytes, 1);
    begin_sign(&self, scratch, false);
    tks_table_state_for(&self.table, scratch, self.state_bytes);
    for (uint32_t state = 1; state < tks_table_state_count(&self.table); state++)
        explore(&self, state, scratch);
    limit_minus_zero(&self);
    return tks_table_finish(&self.table);
}
