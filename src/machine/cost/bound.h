/* A bound on the cost after any one token. While the budget is above it, no token needs a test.
 *
 * A token closes some containers, goes on in one, and opens no more than it has brackets. So the
 * cost after it is at most the `max_missing` of each open container, plus the `bound` of one. */
#ifndef TKS_MACHINE_COST_BOUND_H
#define TKS_MACHINE_COST_BOUND_H

#include "machine/container.h"

/* Up to the end of the terminal, for a cursor that is in no container. */
TKS_PORTABLE uint64_t tks_root_bound(const DEVICE tks_costs *costs,
                                     const THREAD tks_cursor *cursor) {
    uint64_t deepest = (uint64_t)cursor->stack_depth + costs->rise;
    switch (cursor->mode) {
    case TKS_MODE_VALUE:
        return TKS_COSTS(tks_value_costs, costs, cursor->record)->bound;
    case TKS_MODE_LEXEME:
        return TKS_COSTS(tks_lexeme_costs, costs, cursor->record)->bound;
    case TKS_MODE_LITERAL:
        return costs->of[cursor->record];
    case TKS_MODE_BEFORE_MARK:
    case TKS_MODE_MARK:
        return TKS_INFINITE_COST;
    case TKS_MODE_STACK:
        if (!costs->depths || deepest < costs->depths)
            return costs->max_at_depth;
        return costs->drop ? costs->max_at_depth + deepest / costs->drop + 1 : TKS_INFINITE_COST;
    default:
        return 0;
    }
}

/* The bound for each cursor that one token can make of this one, up to the end of its terminal.
 * It is infinite where a better one would take long to find. No text that must be distinct, here or
 * earlier, had more code points than `longest_prefix` between two tokens. */
TKS_PORTABLE uint64_t tks_cursor_bound(THREAD tks_machine *m, const THREAD tks_cursor *cursor,
                                       uint32_t longest_prefix) {
    enum { MOST_FRAMES = 128, MOST_FORKS = 16 };
    uint32_t forks[MOST_FORKS], missing_at_fork[MOST_FORKS]; /* those that are still to be taken */
    uint64_t missing = 0, most_missing = 0;
    uint64_t inner = tks_frame_is_root(m, cursor->frame) ? tks_root_bound(m->costs, cursor) : 0;
    bool avoids_texts = cursor->prefix;
    for (uint32_t cell = cursor->frame, frames = 0, waiting = 0; cell; frames++) {
        const DEVICE tks_frame *frame = tks_frame_at(m, cell);
        if (frames > MOST_FRAMES || waiting == MOST_FORKS)
            return TKS_INFINITE_COST;
        if (frame->record == TKS_FRAME_ROOT) {
            most_missing = tks_max64(most_missing, missing + tks_continuation_cost(m, cell));
            missing = waiting ? missing_at_fork[waiting - 1] : 0;
            cell = waiting ? forks[--waiting] : 0;
            continue;
        }
        if (frame->record == TKS_FRAME_FORK) {
            missing_at_fork[waiting] = tks_saturate(missing);
            forks[waiting++] = frame->fork_rest;
        } else {
            missing += tks_container_costs_of(m, frame)->max_missing;
            inner = tks_max64(inner, tks_container_costs_of(m, frame)->bound);
            avoids_texts |= frame->seen != 0;
        }
        cell = frame->parent;
    }
    /* A seen text has grown by at most one token since a cursor was last in it. */
    uint64_t avoided = (uint64_t)TKS_LONGEST_SPELLING * longest_prefix + m->costs->longest_token;
    return most_missing + inner + (avoids_texts ? avoided : 0);
}

#endif
