/* The grammars that a batch has on its device. They share packs, and one that no row uses stays for
 * a while, with its cached masks, for the next request that brings it. */
#ifndef TKS_GPU_STORE_H
#define TKS_GPU_STORE_H

#include "gpu/driver.h"
#include "gpu/image.h"

typedef struct tks_stored_pack {
    struct tks_stored_pack *next;
    tks_pack_key key;
    uint32_t *words; /* on the device */
    size_t bytes, users;
} tks_stored_pack;

typedef struct tks_stored_grammar {
    struct tks_stored_grammar *next;
    tks_grammar *grammar;
    tks_device_grammar device;
    tks_stored_pack **packs;
    uint32_t pack_count;
    uint32_t rows; /* that use it */
} tks_stored_grammar;

typedef struct tks_store {
    const tks_vocab *vocab;
    uint32_t mask_words;
    size_t grammar_bytes;
    bool resident_only;

    tks_stored_grammar *grammars; /* the latest used first */
    tks_stored_pack *packs;
    size_t bytes, uploaded; /* on the device now, and ever */
    uint32_t last_serial;
} tks_store;

/* Finds or uploads a grammar. NULL after a fault. */
tks_stored_grammar *tks_store_load(tks_store *store, tks_queue *queue, const tks_grammar *grammar);

void tks_store_release(tks_store *store, tks_queue *queue);

#endif
