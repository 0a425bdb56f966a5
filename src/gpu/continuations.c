/* Running the parser ahead of time. What may follow a terminal depends on its continuation alone,
 * and a grammar whose rules do not nest without bound has finitely many, as a structural tag around
 * schemas does. A table of them all stands in for the parser on a device. */
#include "gpu/image.h"

#include "match/cost_tables/cost_tables.h"
#include "match/parser/earley.h"

/* A state of the rules has more than one only if it is counted, or called from several places. */
enum { CONTINUATIONS_PER_STATE = 2, SPARE_CONTINUATIONS = 4096, MOST_CONTINUATIONS = 1 << 16 };
enum { HEAP_WORDS_PER_CONTINUATION = 32 };

static void free_earley(void *earley) {
    tks_earley_free(earley);
}

static uint64_t terminal_bound(const tks_costs *costs, uint32_t record) {
    uint32_t kind = costs->program[record];
    return kind == TKS_RECORD_VALUE    ? TKS_COSTS(tks_value_costs, costs, record)->bound
           : kind == TKS_RECORD_LEXEME ? TKS_COSTS(tks_lexeme_costs, costs, record)->bound
                                       : 0;
}

uint32_t tks_append_continuations(tks_scope *scope, const tks_grammar *grammar,
                                  const tks_costs *costs, tks_words *program) {
    tks_cfg cfg = tks_cfg_at(grammar->program, grammar->rules);
    uint32_t most = (uint32_t)tks_min64(SPARE_CONTINUATIONS + (uint64_t)CONTINUATIONS_PER_STATE *
                                                                  cfg.tables->state_count,
                                        MOST_CONTINUATIONS);
    uint32_t words = most * HEAP_WORDS_PER_CONTINUATION;
    tks_heap heap = {tks_reserve(scope, words, sizeof(uint32_t)), 1, words, false};
    uint32_t *offsets = TKS_NEW(scope, uint32_t, words); /* of the record for each cell */
    tks_earley *earley =
        tks_or_fail(scope, tks_earley_new(cfg, &heap, TKS_DEFAULT_MAX_EARLEY_ITEMS));
    tks_defer(scope, free_earley, earley);
    tks_earley_cells(earley)->costs = tks_rule_costs_of(costs);
    uint64_t bound = 0;
    uint32_t cell = tks_earley_start(earley);
    tks_words links = {0}; /* the words of the program that hold a cell, until it has a record */
    for (uint32_t linked = 0, count = 0; cell; count++) {
        uint64_t work = 0;
        tks_prediction next = tks_earley_advance(earley, &cell, 1, TKS_START_ANY);
        tks_status status = tks_cells_check(tks_earley_cells(earley), &work, scope->error);
        if (status == TKS_ERROR_MEMORY)
            tks_throw(scope);
        if (status || heap.full || next.count > TKS_POSITION_CURSORS || count == most)
            tks_fail(scope, TKS_ERROR_UNSUPPORTED,
                     "its rules nest or branch too much to run without the parser");
        offsets[cell] = program->count;
        TKS_PUSH(scope, *program, next.complete);
        TKS_PUSH(scope, *program, next.count);
        TKS_PUSH(scope, *program, tks_cell_cost(heap.words + cell));
        for (uint32_t i = 0; i < next.count; i++) {
            uint32_t terminal = next.expected[i].terminal;
            if (costs)
                bound =
                    tks_max64(bound, terminal_bound(costs, cfg.terminals[terminal]) +
                                         tks_cell_cost(heap.words + next.expected[i].continuation));
            TKS_PUSH(scope, *program, cfg.terminals[terminal]);
            TKS_PUSH(scope, links, program->count);
            TKS_PUSH(scope, *program, next.expected[i].continuation);
            TKS_PUSH(scope, *program, (uint32_t)(cfg.terminal_starts[terminal].bits - cfg.program));
        }
        for (cell = 0; !cell && linked < links.count; linked += !cell) {
            uint32_t *link = &program->items[links.items[linked]];
            if (offsets[*link])
                *link = offsets[*link];
            else
                cell = *link;
        }
    }
    return tks_saturate(bound);
}
