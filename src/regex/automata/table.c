#include "regex/automata/table.h"

enum { FIRST_STATES = 16, STEPS_PER_STATE = 24 };

tks_table tks_table_new(tks_scope *scope, tks_dfa_alphabet alphabet, uint32_t max_states,
                        const char *too_large) {
    tks_table table = {.scope = scope, .alphabet = alphabet, .too_large = too_large};
    table.max_states = max_states < scope->limits.states ? max_states : scope->limits.states;
    TKS_ROOM(scope, table.next, (size_t)FIRST_STATES * alphabet.class_count);
    TKS_ROOM(scope, table.accepts, (uint32_t)FIRST_STATES);
    tks_table_add_state(&table);
    return table;
}

uint32_t tks_table_add_state(tks_table *table) {
    uint32_t state = tks_table_state_count(table);
    uint32_t width = table->alphabet.class_count;
    if (state > table->max_states)
        tks_fail(table->scope, TKS_ERROR_LIMIT, "%s (%u)", table->too_large,
                 table->scope->limits.states);
    /* These pay for filling the row, and for the passes over it that finish the table. */
    tks_spend(table->scope, 2 * (uint64_t)width);
    tks_table_spend_if_large(table, STEPS_PER_STATE);
    TKS_ROOM(table->scope, table->next, width);
    memset(tks_table_row(table, state), 0, width * sizeof(uint32_t));
    table->next.count += width;
    TKS_PUSH(table->scope, table->accepts, false);
    return state;
}

uint32_t tks_table_state_for(tks_table *table, const void *key, size_t bytes) {
    tks_map_entry *entry = tks_map_add(table->scope, &table->states_by_key, key, bytes);
    if (!entry->number) {
        entry->number = tks_table_add_state(table);
        TKS_PUSH(table->scope, table->keys, entry->key);
    }
    return table->last_found = (uint32_t)entry->number;
}
