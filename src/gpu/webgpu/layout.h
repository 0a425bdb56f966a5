/* What the host and the shaders share. source.c writes it out as WGSL, so the shaders hold no copy
 * of an offset or a size. They read everything as 32-bit words. */
#ifndef TKS_GPU_WEBGPU_LAYOUT_H
#define TKS_GPU_WEBGPU_LAYOUT_H

#include "gpu/layout.h"

/* The shaders' entry points. */
#define TKS_SHADERS(X)                                                                             \
    X(selftest)                                                                                    \
    X(write_mask)                                                                                  \
    X(start)                                                                                       \
    X(receive_masks)                                                                               \
    X(follow_draft)                                                                                \
    X(fill)                                                                                        \
    X(export_masks)                                                                                \
    X(edit)                                                                                        \
    X(scan)                                                                                        \
    X(choose)                                                                                      \
    X(accept)                                                                                      \
    X(commit)                                                                                      \
    X(rollback)                                                                                    \
    X(scan_unmasked)                                                                               \
    X(normalize_beam)                                                                              \
    X(merge)                                                                                       \
    X(inherit)

#define TKS_SHADER_ID(name) TKS_SHADER_##name,
typedef enum tks_shader { TKS_SHADERS(TKS_SHADER_ID) TKS_SHADER_COUNT } tks_shader;

enum {
    /* The invocations in a workgroup, and the tokens that one covers. */
    TKS_WGSL_LANES = 256,
    TKS_WGSL_FEW_LANES = 64,
    TKS_WGSL_EDIT_TOKENS = 512,
    TKS_WGSL_SCAN_TOKENS = 1024
};

/* The storage bindings, from binding 1. shaders/layout.wgsl says what each holds. */
#define TKS_BINDINGS(X)                                                                            \
    X(input)                                                                                       \
    X(masks)                                                                                       \
    X(tokens)                                                                                      \
    X(positions)                                                                                   \
    X(statuses)                                                                                    \
    X(next_tokens)                                                                                 \
    X(state)                                                                                       \
    X(tables)

#define TKS_BINDING_ID(name) TKS_BIND_##name,
typedef enum tks_binding_slot { TKS_BINDINGS(TKS_BINDING_ID) TKS_BIND_COUNT } tks_binding_slot;

/* The uniform at binding 0 has a `<binding>_at` for each binding, then these. */
#define TKS_WGSL_ARGUMENTS(X)                                                                      \
    X(first_row)                                                                                   \
    X(rows)                                                                                        \
    X(slots)                                                                                       \
    X(width)                                                                                       \
    X(dtype)                                                                                       \
    X(stride)                                                                                      \
    X(has_input)                                                                                   \
    X(has_masks)                                                                                   \
    X(mask_words)                                                                                  \
    X(mask_stride)                                                                                 \
    X(forbidden)                                                                                   \
    X(additive)                                                                                    \
    X(capacity)                                                                                    \
    X(pad_id)                                                                                      \
    X(has_next_tokens)                                                                             \
    X(max_rollback)                                                                                \
    X(row_slots)                                                                                   \
    X(slot_words)                                                                                  \
    X(undo_part)                                                                                   \
    X(refusal_part)                                                                                \
    X(mask_part)                                                                                   \
    X(group_part)                                                                                  \
    X(key_part)                                                                                    \
    X(beams)                                                                                       \
    X(n_best)                                                                                      \
    X(max_tokens)                                                                                  \
    X(length_exponent)                                                                             \
    X(early_stopping)

#define TKS_WGSL_MEMBER(name) uint32_t name;
typedef struct tks_wgsl_arguments {
    uint32_t starts[TKS_BIND_COUNT]; /* of the data in each binding, in its elements */
    TKS_WGSL_ARGUMENTS(TKS_WGSL_MEMBER)
} tks_wgsl_arguments;

/* ---- The binding `state` ---- */

#define TKS_WGSL_CURSOR_WORDS 4

/* A row has `row_slots` slots (../layout.h), of which a call uses `slots`. The first is the row as
 * it stands, and each other is the row as it would be after one more draft. A slot is these fields,
 * pairs of a token and its bias by rising token, and then:
 * - from undo_part, a ring of the cursors before the latest tokens;
 * - from refusal_part, for each workgroup of `fill`, whether max_tokens made it refuse a token;
 * - from mask_part, its grammar's mask;
 * - from group_part, each group's largest key and the sum of its local weights;
 * - from key_part, the keys of an edited row, or a beam's offers. */
typedef struct tks_wgsl_row {
    tks_row_record record; /* `accepted` is the output that an uploaded mask follows */
    uint32_t cursor[TKS_WGSL_CURSOR_WORDS];
    uint32_t choice, outcome;            /* a token, and a status */
    uint32_t held_keys[TKS_ROW_MAX_EOS]; /* of the EOS ids, while min_tokens applies */
    uint32_t narrowed;                   /* max_tokens took a token out of the mask */
    uint32_t drafts_followed;            /* in the first slot */
    /* In the others, the draft before the slot, and TKS_SLOT_OPEN if it is not reached: */
    uint32_t draft, status;
    uint32_t uploaded_draft, uploaded_fault;         /* which an uploaded mask is for */
    uint32_t softmax_top, top_surprise, offer_count; /* of a beam */
} tks_wgsl_row;

/* The input of the shader `start`. The row's biases follow, and then its prompt. */
typedef struct tks_wgsl_start {
    int32_t position, status;
    uint32_t prompt_words;
    tks_wgsl_row row;
} tks_wgsl_start;

/* ---- The binding `tables`. Offsets are in words ---- */

/* The directory follows: the offset of each resident grammar's record. A lexeme's record is
 * followed by its automaton, at the next multiple of 16 bytes. */
typedef struct tks_wgsl_tables {
    uint32_t token_count, drops_leading_space;
    uint32_t roles, starts, pieces; /* as in tks_vocab */
} tks_wgsl_tables;

/* For rows with max_tokens, these come just before a grammar's record. They are parts of its
 * tks_costs. */
typedef struct tks_wgsl_costs {
    uint32_t list; /* words back from the record: the costs of its automaton's states, or depths */
    uint32_t depths, drop;
    uint32_t endings[2]; /* which bytes from 0x80 to 0xBF are tokens */
    uint32_t unused[3];
} tks_wgsl_costs;

/* The shaders as one module, after those definitions. For tks_free; NULL if memory runs out. */
char *tks_wgsl_module(void);

#endif
