/* What the host and the kernels share: the records in device memory, and a launch's arguments. */
#ifndef TKS_GPU_LAYOUT_H
#define TKS_GPU_LAYOUT_H

#include "decode/beam_score.h"
#include "grammar/costs.h"
#include "grammar/program.h"
#include "vocab/index/trie.h"
#include <toksieve/device.h>

/* ---- Vocabularies ---- */

typedef struct tks_device_trie {
    const DEVICE tks_trie_node *nodes;
    const DEVICE tks_trie_item *items;
    const DEVICE uint8_t *labels;
    uint32_t most_skipped;
    uint32_t slot; /* its own place among the vocabulary's, and that of its openings in a pack */
    /* The first child of the node after a leading ' ', and after a '"', where an unquoted and a
     * quoted lexeme have their openings (see TKS_SLICE_SLOT). 0 for none. */
    uint32_t openings[2];
} tks_device_trie;

enum { TKS_TRIE_WHOLE, TKS_TRIE_STRIPPED, TKS_TRIE_COUNT };

/* Places in tks_device_vocab.mask_offsets. Below TKS_MASK_WELL_FORMED, n is for the well-formed
 * tokens of at most n code points. */
enum {
    TKS_MASK_NONE,
    TKS_MASK_WELL_FORMED = 256,
    TKS_MASK_TEXT,
    TKS_MASK_BACKSLASH,
    TKS_MASK_LEADING_SPACE,
    TKS_MASK_CUT_SHORT,
    TKS_MASK_WITH, /* and up: the tokens with a kind of byte, after any leading space */
    TKS_MASK_COUNT = TKS_MASK_WITH + 98
};

/* The controls are one kind, and so are the bytes past ASCII. */
TKS_PORTABLE uint32_t tks_byte_kind(uint32_t byte) {
    return byte < ' ' ? 0 : (byte < 0x80 ? byte : 0x80) - (' ' - 1);
}

/* A token in one load, which is all that most tokens need. */
#define TKS_HEAD_BYTES 8U
typedef struct tks_token_head {
    uint64_t bytes; /* the first few, from the low end */
    uint32_t start; /* in tks_device_vocab.bytes */
    uint16_t length;
    uint8_t is_text, is_eos;
} tks_token_head;

typedef struct tks_device_vocab {
    tks_device_trie tries[TKS_TRIE_COUNT];
    const DEVICE tks_token_head *heads; /* for every id below the width */
    const DEVICE uint8_t *bytes;
    const DEVICE uint32_t *mask_offsets; /* in words from itself */
    const DEVICE int32_t *eos_ids;
    uint32_t eos_count;
    uint32_t drops_leading_space;
    uint32_t most_brackets; /* in one token */
    uint32_t space,
        quote; /* the nodes after a leading ' ' in the whole trie, and '"' in the other */
} tks_device_vocab;

/* ---- Grammars ---- */

/* A *pack* is a tks_dfa, then a table of offsets to slices, then those. Offsets are in words from
 * the pack's start, and 0 means that the trie must be walked. The table starts with the start
 * state's *opening* in each trie: its slice after a string's quote, or for an unquoted lexeme,
 * after a leading space. Then each state has one at the whole trie's root, and one for after a
 * backslash. */
#define TKS_SLICE_SLOT(state, after_backslash) (TKS_TRIE_COUNT + 2 * (state) + (after_backslash))

/* As tks_slice, with the inside tokens always as a mask. */
typedef struct tks_device_slice {
    uint32_t inside;
    tks_slice_lengths lengths;
    uint32_t nodes, items, labels; /* of the tails, or 0 */
    uint32_t has_unusual_escapes;
} tks_device_slice;

/* An image has a signature for each value, lexeme, object and array, which are all longer than
 * this. That of an object is 0 if a token can tell its keys from outside them. */
#define TKS_WORDS_PER_SIGNATURE 8U

/* What a machine needs to know of a program. It lies just before it. */
typedef struct tks_program_head {
    uint32_t offset; /* of the program in its image */
    uint32_t start;  /* the one terminal, or with rules, the first continuation */
    uint32_t has_rules, names_tokens, styled;
    uint32_t markers, marker_count; /* see tks_machine */
    uint32_t signatures;            /* the offset of its table of those (see signatures.c), or 0 */
} tks_program_head;

/* A grammar's cost tables in its image. The words of `of` and `lists` follow. */
typedef struct tks_image_costs {
    tks_costs costs; /* each block sets its pointers for itself */
    uint32_t lists;  /* their offset in those words */
    /* What tks_cursor_bound leaves out: the most that a token can leave to pay once it has passed
     * into another terminal. */
    uint32_t rules_bound;
} tks_image_costs;

enum { TKS_NO_GRAMMAR, TKS_RESIDENT_GRAMMAR, TKS_HOSTED_GRAMMAR };

/* An *image* is the address of each automaton's pack, a tks_program_head, and the program,
 * with its continuation records and signatures. For rows with max_tokens, tks_image_costs come
 * last. */
typedef struct tks_device_grammar {
    const DEVICE uint32_t *image;
    uint32_t kind;
    uint32_t serial;  /* stands for the grammar in the mask cache, or in WebGPU's directory */
    uint32_t words;   /* before any costs */
    uint32_t program; /* its offset in the image */
    uint32_t cost_words, unused;
} tks_device_grammar;

/* A *position* is a machine's whole state in one run of words: this head, the heap's live cells,
 * then the cursors. Equal positions have equal words. */
typedef struct tks_position_head {
    uint32_t words;
    uint32_t cursors; /* their offset */
    uint32_t count;
    uint32_t flags;
} tks_position_head;

enum { TKS_POSITION_COMPLETE = 1, TKS_POSITION_TERMINATED = 2, TKS_POSITION_FIRST = 4 };

#define TKS_POSITION_WORDS 4096U
#define TKS_POSITION_CURSORS 192U /* with the terminals that may follow them */

/* The mask cache's entries: this head, then a mask. */
#define TKS_CACHE_KEY_WORDS 252U
typedef struct tks_cache_head {
    uint64_t stamp; /* the key's hash, then a count that is odd during a write */
    uint32_t serial;
    uint32_t enough; /* a token budget with this allowance is sure not to narrow the mask */
    uint32_t key[TKS_CACHE_KEY_WORDS];
} tks_cache_head;

#define TKS_ANY_GRAMMAR TKS_UNBOUNDED /* the serial of a signature key */

/* A mask walk's tasks that do not fit in shared memory. */
#define TKS_TASK_WORDS 16U
#define TKS_SPILLED_TASKS 1792U

#define TKS_SCRATCH_MASKS 3U /* one without the budget, to compare with, and two for tks_walker */

/* ---- Rows ---- */

#define TKS_ROW_MAX_EOS 16U

/* What a row takes from its sampler and its tks_device_row. */
typedef struct tks_row_settings {
    tks_rules rules;
    uint32_t prompt_length, max_length;
    uint32_t min_tokens, max_tokens;
    uint64_t first_step;
    uint32_t penalizes, penalty_window, count_prompt;
    uint32_t bias_count, eos_count;
    int32_t eos_ids[TKS_ROW_MAX_EOS];
    uint32_t logprobs, top_logprobs; /* a tks_logprobs_mode, and a count */
    tks_scale logprob_scale;
} tks_row_settings;

#define TKS_NOT_BEGUN TKS_UNBOUNDED

typedef struct tks_row_record {
    tks_row_settings settings;
    tks_device_grammar grammar;
    uint32_t length;       /* the prompt and the output, without padding */
    uint32_t undoable;     /* of the output */
    uint32_t accepted;     /* the output that the grammar has read, or TKS_NOT_BEGUN */
    uint32_t took_walk;    /* its latest mask was neither kept nor cached */
    uint32_t was_stopped;  /* at its last step */
    uint32_t forced_since; /* the output up to its first token from a narrowed mask, or 0 */
} tks_row_record;

/* A row has a *slot* for each token that one step can choose: the next, then one after each draft.
 * A slot's *fault* is the tks_status of its mask, or this after EOS or a draft that is refused. */
#define TKS_SLOT_OPEN (-1)

/* What `scan` leaves of TKS_GROUP logits. See sample/recipe.h for keys and weights. */
typedef struct tks_group_summary {
    uint32_t top; /* a key */
    uint32_t sum; /* of local weights; for a greedy row, the id of the top */
} tks_group_summary;

#define TKS_MOST_LANES 64U

/* Room for a tks_candidate_list, in which several blocks put theirs together. */
#define TKS_JOINT_LIST_WORDS (18U << 10)

/* Host memory through which a row whose grammar is not resident asks for its masks. A mask for
 * each slot follows, then a token for each, then a fault. */
typedef struct tks_mask_request {
    uint32_t wanted; /* the row's output length, or TKS_NOT_BEGUN if it asks for nothing */
    uint32_t slots;  /* that the asking call uses, and 0 once the host has answered */
    int32_t status;  /* TKS_ROW_RUNNING, or how the text has ended */
    uint32_t unused;
} tks_mask_request;

/* ---- Launches ---- */

/* All of a batch's device memory. */
typedef struct tks_device_memory {
    tks_device_buffers buffers;
    tks_device_vocab vocab;
    DEVICE tks_row_record *rows;
    DEVICE tks_logit_bias *biases; /* [rows][max_edits], by rising token */
    DEVICE uint32_t *positions;    /* [rows][ring][TKS_POSITION_WORDS] */
    /* For each slot: */
    DEVICE uint32_t *masks; /* NULL without a vocabulary */
    DEVICE int32_t *faults;
    DEVICE int32_t *choices; /* a token, or minus a tks_status */
    DEVICE tks_group_summary *summaries;
    DEVICE tks_group_summary *raw_summaries; /* NULL without log-probabilities */
    DEVICE uint16_t *lane_tops; /* [groups][lanes]: the upper half of each lane's largest key */
    DEVICE uint32_t *edits, *edited; /* a word for each token, and a mask: see kernels/edits.h */
    DEVICE uint32_t *counted; /* the row's tokens that those hold, or 0 to make them afresh */
    DEVICE uint32_t *tasks;
    DEVICE uint32_t *scratch_masks; /* [TKS_SCRATCH_MASKS] */
    DEVICE uint32_t *narrowed;      /* max_tokens took a token out of the mask; see forced_since */

    DEVICE uint32_t *joint_lists; /* [TKS_JOINT_LIST_WORDS] for each slot that has several blocks */
    DEVICE uint32_t *cache;
    DEVICE uint32_t *exchanges;
    uint32_t cache_entries;
    uint32_t width, groups;
    uint32_t slots, ring, max_rollback, max_edits;
    int32_t pad_id;
    /* From tks_device_batch_options: */
    DEVICE float *logprobs, *top_logprobs;
    DEVICE int32_t *top_ids;
    uint32_t top_count;
} tks_device_memory;

/* The calls of device.h that share a tks_call. FILL and VERIFY have drafts if slots is above 1. */
typedef enum tks_call_kind {
    TKS_CALL_STEP,
    TKS_CALL_SAMPLE,
    TKS_CALL_ADVANCE,
    TKS_CALL_FILL,
    TKS_CALL_ACCEPT,
    TKS_CALL_VERIFY,
    TKS_CALL_ROLLBACK,
    TKS_CALL_BEAMS_STEP
} tks_call_kind;

/* The arguments of most kernels. Each reads the fields that it needs. */
typedef struct tks_call {
    tks_device_memory memory;
    tks_logit_rows logits;
    tks_mask_rows masks;
    const DEVICE int32_t *values;  /* drafts, tokens or counts */
    const DEVICE int32_t *parents; /* for beams: the row whose position each row goes on from */
    DEVICE uint32_t *out;          /* masks to fill */
    uint32_t out_words;
    uint32_t first_row, row_count;
    uint32_t slots; /* in use: 1, or all */
    tks_call_kind kind;
    uint32_t pick_blocks; /* for each slot */
} tks_call;

typedef struct tks_reset_call {
    tks_call call;
    tks_row_record record;
    int32_t position, status;
} tks_reset_call;

/* ---- Beams, each in a row ---- */

/* A search's record starts with this. The live beams follow, then the finished ones, then the links
 * of every step. */
typedef struct tks_search_head {
    int32_t status;
    uint32_t length, live_count, finished_count;
} tks_search_head;

/* A token that a beam offers, and the cost of the beam with it. */
typedef struct tks_beam_candidate {
    uint64_t cost;
    int32_t token;
    uint32_t ends;
} tks_beam_candidate;

typedef struct tks_beam_call {
    tks_call call;
    tks_device_beam_buffers buffers;
    DEVICE tks_search_head *head;
    DEVICE tks_group_summary *softmax; /* the summaries that probabilities come from */
    DEVICE tks_beam_candidate *offers; /* [beams][offer_size], best first */
    DEVICE int32_t *offer_counts;      /* or minus a status */
    uint32_t offer_size;
    uint32_t softmax_ignores_masks; /* so that it takes a scan of its own */
    tks_beam_rules rules;
} tks_beam_call;

typedef struct tks_beam_lists {
    DEVICE tks_hypothesis *live, *finished;
    DEVICE tks_beam_link *links;
} tks_beam_lists;

TKS_PORTABLE tks_beam_lists tks_beam_lists_at(DEVICE tks_search_head *head, uint32_t beams,
                                              uint32_t n_best) {
    DEVICE tks_hypothesis *live = (DEVICE tks_hypothesis *)(head + 1);
    tks_beam_lists search = {live, live + beams, (DEVICE tks_beam_link *)(live + beams + n_best)};
    return search;
}

typedef struct tks_mask_call {
    tks_logit_rows logits;
    tks_mask_rows masks;
    uint32_t forbidden; /* in the logits' type */
    uint32_t additive;
} tks_mask_call;

TKS_PORTABLE uint32_t tks_mask_stride(const DEVICE tks_device_memory *memory) {
    return memory->groups * TKS_GROUP_WORDS;
}

TKS_PORTABLE size_t tks_mask_exchange_words(const DEVICE tks_device_memory *memory) {
    return sizeof(tks_mask_request) / 4 + (size_t)memory->slots * (4 + tks_mask_stride(memory));
}

typedef struct tks_mask_exchange {
    DEVICE tks_mask_request *request;
    DEVICE int32_t *tokens, *faults;
    DEVICE uint32_t *masks;
} tks_mask_exchange;

TKS_PORTABLE tks_mask_exchange tks_mask_exchange_of(const DEVICE tks_device_memory *memory,
                                                    DEVICE uint32_t *exchanges, uint32_t row) {
    tks_mask_exchange exchange;
    exchange.request =
        (DEVICE tks_mask_request *)(exchanges + row * tks_mask_exchange_words(memory));
    exchange.masks = (DEVICE uint32_t *)(exchange.request + 1);
    exchange.tokens =
        (DEVICE int32_t *)(exchange.masks + (size_t)memory->slots * tks_mask_stride(memory));
    exchange.faults = exchange.tokens + memory->slots;
    return exchange;
}

#endif
