/* Merging configurations, which keeps an ambiguous text from needing more and more. */
#include "match/parser/earley.h"

#include "base/order.h"

static int compare_places(const void *left, const void *right) {
    const tks_config *a = left;
    const tks_config *b = right;
    return a->record != b->record   ? tks_order(a->record, b->record)
           : a->state != b->state   ? tks_order(a->state, b->state)
           : a->tag != b->tag       ? tks_order(a->tag, b->tag)
           : a->length != b->length ? tks_order(a->length, b->length)
                                    : tks_order(a->tokens, b->tokens);
}

/* `shorter` sorts before `longer`. */
static bool stands_for(tks_cells *cells, const uint32_t *program, const tks_config *shorter,
                       const tks_config *longer) {
    return shorter->record == longer->record && shorter->state == longer->state &&
           shorter->tag == longer->tag && shorter->tokens <= longer->tokens &&
           shorter->length >= TKS_RECORD(tks_lexeme_record, program, shorter->record)->min_length &&
           tks_cells_unite(cells, shorter->continuation, longer->continuation) ==
               shorter->continuation;
}

uint32_t tks_merge_configs(tks_cells *cells, const uint32_t *program, tks_config *configs,
                           uint32_t count) {
    uint32_t kept = count > 0;
    _Static_assert(sizeof *configs <= TKS_MAX_SORTED_SIZE, "tks_sort holds one item");
    tks_sort(configs, 1, count, sizeof *configs, compare_places);
    for (uint32_t i = 1; i < count; i++) {
        tks_config *last = &configs[kept - 1];
        if (!compare_places(last, &configs[i]))
            last->continuation =
                tks_cells_unite(cells, last->continuation, configs[i].continuation);
        else if (!stands_for(cells, program, last, &configs[i]))
            configs[kept++] = configs[i];
    }
    return kept;
}
