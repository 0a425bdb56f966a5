/* The read-only buffer of shaders/grammar.wgsl: a vocabulary, and the resident grammars.
 *
 * Recorded work may still read any word that has been written, so none is written twice. When the
 * room runs out, a new buffer takes over the grammars that rows use. They keep their places in the
 * directory, which is all that rows know of them. */
#ifndef TKS_GPU_WEBGPU_TABLES_H
#define TKS_GPU_WEBGPU_TABLES_H

#include "gpu/webgpu/gpu.h"
#include "grammar/grammar.h"

typedef struct tks_table_entry {
    tks_grammar *grammar; /* NULL if the place is free */
    uint32_t rows;        /* that use it */
} tks_table_entry;

typedef struct tks_tables {
    tks_vocab *vocab;
    size_t grammar_bytes; /* the most that one takes */
    tks_table_entry *entries;
    uint32_t entry_count;
    tks_binding binding; /* with no buffer before the first grammar */
    uint64_t used;
    size_t uploaded; /* ever */
} tks_tables;

/* `vocab` may be NULL. False if memory runs out. */
bool tks_tables_init(tks_tables *tables, const tks_vocab *vocab, size_t rows, size_t grammar_bytes);
void tks_tables_release(tks_tables *tables, const tks_webgpu *gpu);

/* Finds or uploads a grammar. NULL if it cannot be resident, which is a fault if `required`
 * names what needs it to be. */
tks_table_entry *tks_tables_load(tks_tables *tables, tks_recorder *r, const tks_grammar *grammar,
                                 const char *required);

/* What a row's `grammar` field holds for an entry. */
uint32_t tks_tables_place(const tks_tables *tables, const tks_table_entry *entry);

#endif
