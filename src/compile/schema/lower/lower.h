/* Lowering: writing plans into the program as records. Start at tks_lower, in lower.c.
 *
 * A value's record is reserved when something first refers to it, and written later from a queue,
 * so recursive schemas need no recursion here. lower.c writes JSON, and styled.c the other styles.
 * They call one another, as each kind of value may hold the other. */
#ifndef TKS_COMPILE_SCHEMA_LOWER_LOWER_H
#define TKS_COMPILE_SCHEMA_LOWER_LOWER_H

#include "compile/schema/plan/plan.h"

/* A value whose record is reserved, and not yet written. */
typedef struct tks_value_draft {
    tks_plan *plan;
    tks_value_role role;
    uint32_t offset;
    tks_bytes opener, closer; /* for a member or an item in a style, the texts around its value */
    uint32_t closing_mark;    /* after a JSON value, or 0 */
    tks_value_record record;
} tks_value_draft;

/* A literal and its text, on the way into a table. */
typedef struct tks_table_entry {
    tks_bytes text; /* first, for tks_compare_texts */
    tks_literal literal;
    uint32_t level; /* see tks_planned_key */
} tks_table_entry;

/* The state of lowering, which every function here takes as `l`. */
typedef struct tks_lowerer {
    tks_schema_ctx *ctx;
    tks_scope *scope;
    tks_builder *builder;
    uint32_t spacing, comma_pad, colon_pad;
    TKS_VEC(tks_value_draft) queue;
    TKS_VEC(tks_table_entry) literals; /* of the table being made */
    const tks_style *style;
    tks_words parts; /* of the value being written: see tks_value_record */
    tks_map marks, members;
} tks_lowerer;

static inline uint32_t *tks_words_at(const tks_lowerer *l, uint32_t offset) {
    return l->builder->words.items + offset;
}

static inline uint32_t tks_append_words(const tks_lowerer *l, tks_words words) {
    return tks_builder_append(l->builder, words.items, words.count * sizeof *words.items);
}

/* ---- lower.c ---- */

/* Adds the records for a root that has a value, and returns the root's. */
uint32_t tks_lower(tks_schema_ctx *c, tks_plan *root);

/* The value's record, which is written later if it is new. 0 if there is no such value. */
uint32_t tks_value_for(tks_lowerer *l, tks_plan *plan, tks_value_role role);

/* Starts the draft's record, and makes room for it. */
void tks_reserve_value(tks_lowerer *l, tks_value_draft *draft);

/* Adds the plan's values of the types in the mask, as JSON spells them. */
void tks_add_json(tks_lowerer *l, tks_value_draft *draft, unsigned types);

/* Writes the gathered literals as a table, sorting them in place, and starts afresh. */
uint32_t tks_write_table(tks_lowerer *l);

uint32_t tks_write_object(tks_lowerer *l, const tks_object_plan *object, tks_container_marks marks);
uint32_t tks_write_array(tks_lowerer *l, const tks_array_plan *array, tks_container_marks marks);

static inline tks_value_role tks_role_of(const tks_plan *plan, tks_value_role otherwise) {
    return plan->compared ? TKS_ROLE_COMPARED : otherwise;
}

/* Only a lexeme keeps its text, so where that is needed literals become lexemes. */
static inline bool tks_keeps_texts(tks_value_role role) {
    return role == TKS_ROLE_DISTINCT || role == TKS_ROLE_COMPARED;
}

static inline uint32_t tks_lexeme_flags(tks_value_role role) {
    return role == TKS_ROLE_DISTINCT   ? TKS_LEXEME_DISTINCT
           : role == TKS_ROLE_COMPARED ? TKS_LEXEME_COMPARED
                                       : 0U;
}

/* diagram.c: for an object whose table has just been written from `entries`. */
uint32_t tks_write_diagram(tks_lowerer *l, const tks_object_plan *plan,
                           const tks_object_record *object, const tks_table_entry *entries);

/* ---- styled.c ---- */

/* As tks_value_for, and if `styled` with the marks around the value. An undeclared key is empty. */
uint32_t tks_member_for(tks_lowerer *l, tks_plan *plan, tks_bytes key, bool styled);
uint32_t tks_item_for(tks_lowerer *l, tks_plan *plan, tks_value_role role, bool styled);

/* Fills in the draft of a value at any level but TKS_LEVEL_JSON. */
void tks_write_styled(tks_lowerer *l, tks_value_draft *draft);

/* raw_string.c: the terminals for the root's strings, in the style "raw". Sets `may_be_empty` if
 * the empty one fits, which no terminal stands for. Fails if none fits. */
tks_words tks_lower_raw_string(tks_schema_ctx *c, const tks_plan *root, bool *may_be_empty);

#endif
