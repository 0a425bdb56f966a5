/* Running the parser ahead of time. What may follow a terminal depends on its ticket alone, and a
 * grammar whose rules do not nest without bound has finitely many, as a structural tag around
 * schemas does. A table of them all stands in for the parser on a device. */
#include "gpu/image.h"

#include "cfg/cfg.h"

enum { MOST_TICKETS = 1024, MOST_EXPECTED = 48, HEAP_WORDS = 1 << 17 };

typedef struct explorer {
    tks_scope *scope;
    tks_earley *earley;
    tks_heap heap;
    uint32_t named;       /* the cells below this have their twins */
    uint32_t *twins;      /* by cell, the first with the same content */
    uint32_t *indexes;    /* by cell, its ticket, or 0 */
    tks_words cells, key; /* by ticket; scratch */
    tks_map contents;
} explorer;

static void free_earley(void *earley) {
    tks_earley_free(earley);
}

static _Noreturn void give_up(tks_scope *scope) {
    tks_fail(scope, TKS_ERROR_UNSUPPORTED,
             "its rules nest or branch too much to run without the parser");
}

/* Links lead to older cells, whose twins are known. */
static void find_twins(explorer *e) {
    const uint32_t *words = e->heap.words;
    for (uint32_t cell = e->named; cell < e->heap.used; cell += tks_cell_size(words[cell])) {
        e->twins[cell] = TKS_UNBOUNDED;
        e->key.count = 0;
        for (uint32_t i = 0; i < tks_cell_size(words[cell]); i++) {
            bool is_link = i && i <= tks_cell_links(words[cell]);
            TKS_PUSH(e->scope, e->key, is_link ? e->twins[words[cell + i]] : words[cell + i]);
        }
        tks_map_entry *entry =
            tks_map_add(e->scope, &e->contents, e->key.items, e->key.count * sizeof(uint32_t));
        entry->number = entry->number ? entry->number : cell;
        e->twins[cell] = (uint32_t)entry->number;
    }
    e->named = e->heap.used;
}

static uint32_t ticket_for(explorer *e, uint32_t cell) {
    uint32_t twin = e->twins[cell];
    if (!e->indexes[twin]) {
        e->indexes[twin] = e->cells.count;
        TKS_PUSH(e->scope, e->cells, twin);
    }
    return e->indexes[twin];
}

tks_ticket_table tks_ticket_table_of(tks_scope *scope, const tks_grammar *grammar) {
    explorer e = {.scope = scope,
                  .heap = {tks_reserve(scope, HEAP_WORDS, sizeof(uint32_t)), 1, HEAP_WORDS, false},
                  .named = 1,
                  .twins = TKS_NEW(scope, uint32_t, HEAP_WORDS),
                  .indexes = TKS_NEW(scope, uint32_t, HEAP_WORDS),
                  .earley = tks_earley_new(grammar->program, grammar->rules)};
    if (!e.earley)
        tks_fail_no_memory(scope);
    tks_defer(scope, free_earley, e.earley);
    tks_ticket_table table = {0};
    TKS_PUSH(scope, e.cells, 0);
    for (uint32_t index = 0; index < e.cells.count; index++) {
        tks_prediction next;
        tks_status status = tks_earley_advance(e.earley, &e.heap, &e.cells.items[index], index > 0,
                                               &next, scope->error);
        if (status == TKS_ERROR_MEMORY)
            tks_throw(scope);
        if (status || e.heap.full || next.count > MOST_EXPECTED || e.cells.count > MOST_TICKETS)
            give_up(scope);
        find_twins(&e);
        uint32_t first = table.pairs.count;
        for (uint32_t i = 0; i < next.count; i++) {
            TKS_PUSH(scope, table.pairs, next.expected[i].terminal);
            TKS_PUSH(scope, table.pairs, ticket_for(&e, next.expected[i].ticket));
        }
        TKS_PUSH(scope, table.tickets,
                 (tks_device_ticket){first, table.pairs.count, next.complete});
    }
    return table;
}
