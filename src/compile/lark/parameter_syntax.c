/* The expressions of llguidance's parametric rules: arguments, and the conditions of `%if`. */
#include "compile/lark/lark.h"

static void expect_spaced(tks_scanner *scanner, const char *text) {
    tks_skip_space(scanner, false);
    tks_expect(scanner, text);
}

static uint64_t read_value(tks_scanner *scanner) {
    tks_skip_space(scanner, false);
    size_t start = scanner->at;
    int base = tks_eat(scanner, "0x") ? 16 : 10;
    size_t first = scanner->at;
    uint64_t value = 0;
    for (int digit; (digit = tks_hex_digit_value(tks_peek(scanner, 0))) >= 0 && digit < base;) {
        if (tks_mul_overflows(value, base, &value) || tks_add_overflows(value, digit, &value))
            TKS_SYNTAX(scanner, start, "a parameter has 64 bits, and this number needs more");
        scanner->at++;
    }
    if (scanner->at == first)
        tks_fail_expected(scanner, "a number");
    return value;
}

static unsigned read_index(tks_scanner *scanner, unsigned least, unsigned most) {
    tks_skip_space(scanner, false);
    size_t start = scanner->at;
    uint64_t index = read_value(scanner);
    if (index < least || index > most)
        TKS_SYNTAX(scanner, start, "this bit's index must be from %u to %u", least, most);
    return (unsigned)index;
}

static uint64_t read_bit(tks_scanner *scanner) {
    return (uint64_t)1 << read_index(scanner, 0, 63);
}

/* `[low:high]` or `_`, as a mask. */
static uint64_t read_field(tks_scanner *scanner) {
    tks_skip_space(scanner, false);
    if (tks_eat(scanner, "_"))
        return UINT64_MAX;
    tks_expect(scanner, "[");
    unsigned low = read_index(scanner, 0, 63);
    expect_spaced(scanner, ":");
    unsigned high = read_index(scanner, low + 1, 64);
    expect_spaced(scanner, "]");
    return UINT64_MAX >> (64 - (high - low)) << low;
}

static tks_bytes read_function(tks_scanner *scanner) {
    size_t start = scanner->at;
    while (tks_is_name_byte(tks_peek(scanner, 0)) && tks_peek(scanner, 0) != '-')
        scanner->at++;
    return tks_read_since(scanner, start);
}

static tks_update read_update(tks_scanner *scanner) {
    size_t start = scanner->at;
    tks_update update = {0};
    if (tks_is_digit(tks_peek(scanner, 0)))
        return (tks_update){.cleared = UINT64_MAX, .set = read_value(scanner)};
    tks_bytes name = read_function(scanner);
    if (tks_bytes_is(name, "_"))
        return update;
    bool is_call = tks_eat(scanner, "(");
    if (is_call && tks_bytes_is(name, "set_bit"))
        update.set = read_bit(scanner);
    else if (is_call && tks_bytes_is(name, "clear_bit"))
        update.cleared = read_bit(scanner);
    else if (is_call && tks_bytes_is(name, "bit_or"))
        update.set = read_value(scanner);
    else if (is_call && tks_bytes_is(name, "bit_and"))
        update.cleared = ~read_value(scanner);
    else if (is_call && tks_bytes_is(name, "incr"))
        update.rising = read_field(scanner);
    else if (is_call && tks_bytes_is(name, "decr"))
        update.falling = read_field(scanner);
    else
        TKS_SYNTAX(scanner, start,
                   "an argument must be a number, _, or a call of set_bit, clear_bit, bit_or, "
                   "bit_and, incr or decr");
    expect_spaced(scanner, ")");
    return update;
}

/* False if the name is no comparison's. */
static bool read_comparison(tks_scanner *scanner, tks_bytes name, tks_test *test) {
    static const struct {
        char name[3];
        bool has_low, has_high, negated;
    } kinds[] = {{"eq", true, true, false}, {"ne", true, true, true},   {"ge", true, false, false},
                 {"lt", true, false, true}, {"le", false, true, false}, {"gt", false, true, true}};
    tks_bytes prefix = TKS_LITERAL("bit_count_");
    if (tks_bytes_start_with(name, prefix)) {
        test->kind = TKS_TEST_BIT_COUNT;
        name = tks_bytes_from(name, prefix.length);
    }
    for (size_t i = 0; i < TKS_COUNT_OF(kinds); i++) {
        if (!tks_bytes_is(name, kinds[i].name))
            continue;
        test->mask = read_field(scanner);
        expect_spaced(scanner, ",");
        uint64_t value = read_value(scanner);
        test->low = kinds[i].has_low ? value : 0;
        test->high = kinds[i].has_high ? value : UINT64_MAX;
        test->negated = kinds[i].negated;
        return true;
    }
    return false;
}

static uint32_t read_condition(tks_lark *lark);

/* Reads what is between the function's parentheses. False if there is no such function. */
static bool read_operands(tks_lark *lark, tks_bytes name, tks_test *test) {
    tks_scanner *scanner = &lark->scanner;
    if (tks_bytes_is(name, "and") || tks_bytes_is(name, "or")) {
        test->kind = tks_bytes_is(name, "and") ? TKS_TEST_BOTH : TKS_TEST_EITHER;
        test->low = read_condition(lark);
        expect_spaced(scanner, ",");
        test->high = read_condition(lark);
    } else if (tks_bytes_is(name, "not")) {
        uint32_t inner = read_condition(lark);
        *test = lark->tests.items[inner];
        test->negated = !test->negated;
    } else if (tks_bytes_is(name, "bit_set") || tks_bytes_is(name, "bit_clear")) {
        *test = (tks_test){.mask = read_bit(scanner), .negated = tks_bytes_is(name, "bit_set")};
    } else if (tks_bytes_is(name, "is_zeros") || tks_bytes_is(name, "is_ones")) {
        test->mask = read_field(scanner);
        test->low = test->high =
            tks_bytes_is(name, "is_ones") ? test->mask >> tks_ctz64(test->mask) : 0;
    } else {
        return tks_bytes_is(name, "true") || read_comparison(scanner, name, test);
    }
    return true;
}

static uint32_t read_condition(tks_lark *lark) {
    tks_scanner *scanner = &lark->scanner;
    tks_test test = {.mask = UINT64_MAX, .high = UINT64_MAX};
    tks_skip_space(scanner, false);
    size_t start = scanner->at;
    tks_bytes name = read_function(scanner);
    if (!name.length)
        tks_fail_expected(scanner, "a condition");
    if (!tks_bytes_is(name, "true") || tks_peek(scanner, 0) == '(') {
        tks_nest(scanner);
        expect_spaced(scanner, "(");
        if (!read_operands(lark, name, &test))
            TKS_SYNTAX(scanner, start, "there is no condition '%.*s'", TKS_SHOW(name));
        expect_spaced(scanner, ")");
        scanner->depth--;
    }
    TKS_PUSH(scanner->scope, lark->tests, test);
    return lark->tests.count - 1;
}

static tks_node *node_for(tks_tree *tree, tks_stand_in stand_in) {
    tks_node *node = tks_node_rule(tree);
    node->stand_in = tks_clone(tree->scope, &stand_in, 1, sizeof stand_in);
    return node;
}

tks_node *tks_lark_read_argument(tks_lark *lark, const tks_definition *callee, size_t offset) {
    tks_scanner *scanner = &lark->scanner;
    tks_stand_in call = {offset, !lark->in_parametric_rule, callee, .update = read_update(scanner)};
    if (call.is_outside && call.update.cleared != UINT64_MAX)
        TKS_SYNTAX(scanner, offset,
                   "the argument of '%.*s' must be a number, as this rule has no parameter",
                   TKS_SHOW(callee->name));
    tks_node *node = node_for(scanner->tree, call);
    node->name = callee->name;
    TKS_PUSH(scanner->scope, lark->parametric_calls, node);
    return node;
}

tks_node *tks_lark_read_if(tks_lark *lark, tks_node *alternative, size_t offset) {
    uint32_t index = read_condition(lark);
    tks_test test = lark->tests.items[index];
    if (test.kind == TKS_TEST_VALUE && !test.negated && !test.low && test.high == UINT64_MAX)
        return alternative;
    if (!lark->in_parametric_rule)
        TKS_SYNTAX(&lark->scanner, offset, "%%if needs a rule with a parameter, as in 'name::_'");
    return node_for(lark->scanner.tree, (tks_stand_in){.test = index, .alternative = alternative});
}
