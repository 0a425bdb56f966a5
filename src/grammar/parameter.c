#include "grammar/parameter.h"

#include "base/builtins.h"
#include "base/bytes.h"

bool tks_test_holds(const tks_test *tests, uint32_t index, uint64_t value) {
    if (index == TKS_NO_TEST)
        return true;
    const tks_test *test = &tests[index];
    bool holds;
    if (test->kind >= TKS_TEST_BOTH) {
        holds = tks_test_holds(tests, (uint32_t)test->low, value);
        if (holds == (test->kind == TKS_TEST_BOTH))
            holds = tks_test_holds(tests, (uint32_t)test->high, value);
    } else {
        uint64_t bits = value & test->mask;
        uint64_t number = test->kind == TKS_TEST_VALUE ? bits >> tks_ctz64(test->mask)
                                                       : (uint64_t)tks_popcount64(bits);
        holds = test->low <= number && number <= test->high;
    }
    return holds != test->negated;
}

uint64_t tks_updated(const tks_update *update, uint64_t value) {
    if ((value & update->rising) != update->rising)
        value += update->rising & -update->rising;
    if (value & update->falling)
        value -= update->falling & -update->falling;
    return (value & ~update->cleared) | update->set;
}

static uint64_t with_item(const tks_way_finder *finder, const tks_loop_step *step, uint64_t cost) {
    if (cost == TKS_NO_WAY_OUT || !finder->state_costs || step->nullable)
        return cost;
    return cost + (step->kind == TKS_EDGE_SCAN ? finder->terminal_costs[step->symbol]
                                               : finder->state_costs[step->start]);
}

/* By the cheapest step that leaves the loop, or else by the first that changes the value. */
static uint64_t way_from_place(tks_way_finder *finder, const tks_loop *loop, uint32_t place,
                               uint64_t value) {
    const tks_loop_step *first = loop->steps + loop->first_steps[place];
    const tks_loop_step *end = loop->steps + loop->first_steps[place + 1];
    uint64_t least = TKS_NO_WAY_OUT;
    const tks_loop_step *step = first;
    for (; step < end && step->next == TKS_LOOP_EXIT; step++)
        if (tks_test_holds(loop->tests, step->test, value) && with_item(finder, step, 0) < least)
            least = with_item(finder, step, 0);
    for (; step < end && least == TKS_NO_WAY_OUT; step++) {
        uint64_t next = tks_updated(&step->update, value);
        if (next != value && tks_test_holds(loop->tests, step->test, value))
            least = with_item(finder, step, tks_way_out(finder, loop, step->next, next));
    }
    finder->work += (uint32_t)(step - first);
    return least;
}

/* Tries the places that can be reached with the same value, nearest first. */
static uint64_t find_way(tks_way_finder *finder, const tks_loop *loop, uint32_t place,
                         uint64_t value) {
    uint8_t places[TKS_MOST_PLACES] = {(uint8_t)place};
    uint32_t costs[TKS_MOST_PLACES] = {0};
    uint64_t seen = (uint64_t)1 << place;
    for (uint32_t at = 0, count = 1; at < count; at++) {
        uint64_t cost = way_from_place(finder, loop, places[at], value);
        if (cost != TKS_NO_WAY_OUT)
            return cost + costs[at];
        const uint32_t *range = &loop->first_steps[places[at]];
        for (const tks_loop_step *step = loop->steps + range[0]; step < loop->steps + range[1];
             step++) {
            if (step->next == TKS_LOOP_EXIT || (seen >> step->next & 1) ||
                tks_updated(&step->update, value) != value ||
                !tks_test_holds(loop->tests, step->test, value))
                continue;
            seen |= (uint64_t)1 << step->next;
            cost = with_item(finder, step, costs[at]);
            costs[count] = tks_saturate(cost);
            places[count++] = (uint8_t)step->next;
        }
    }
    return TKS_NO_WAY_OUT;
}

uint64_t tks_way_out(tks_way_finder *finder, const tks_loop *loop, uint32_t place, uint64_t value) {
    const uint32_t *key = &loop->first_steps[place];
    tks_known_way *known =
        &finder->known[tks_hash_mix(tks_hash_mix(0, value), place) % TKS_KNOWN_WAYS];
    if (known->place == key && known->value == value)
        return known->cost;
    if (++finder->work > TKS_MOST_LOOP_WORK)
        return 0;
    uint64_t cost = find_way(finder, loop, place, value);
    if (finder->work <= TKS_MOST_LOOP_WORK)
        *known = (tks_known_way){key, value, cost};
    return cost;
}
