/* Bringing a resident grammar up to its row's tokens, and making the mask there. A row keeps its
 * latest positions in a ring, so going back is only a matter of reading an older one. */
#ifndef TKS_GPU_KERNELS_ADVANCE_H
#define TKS_GPU_KERNELS_ADVANCE_H

#include "gpu/kernels/cache.h"
#include "gpu/kernels/fill.h"
#include "gpu/kernels/read_in_place.h"

#define TKS_SHARED_IMAGE_WORDS 6144U

/* While tokens are read, the walk's memory is free. The position before lies where the tasks will,
 * and the cursors at the end of the heap. The next position is written below those, so the one
 * before has a little less room than the tasks take. */
#define TKS_READING_WORDS (TKS_SHARED_TASKS * TKS_TASK_WORDS - 256)
#define TKS_READING_CURSORS (TKS_WALK_HEAP_WORDS - TKS_WORKING_CURSORS * TKS_CURSOR_WORDS)

enum { TKS_READ_MOVED, TKS_READ_UNMOVED, TKS_READ_REFUSED, TKS_READ_TOO_LARGE };

typedef struct tks_grammar_memory {
    uint32_t image[TKS_SHARED_IMAGE_WORDS];
    tks_walk_memory walk;
    uint32_t signature_key[TKS_SIGNATURE_KEY_WORDS];
    uint64_t stamp;
    uint32_t outcome;
} tks_grammar_memory;

TKS_DEVICE DEVICE uint32_t *tks_reading_heap(DEVICE tks_grammar_memory *shared) {
    return (DEVICE uint32_t *)shared->walk.tasks;
}

TKS_DEVICE DEVICE uint32_t *tks_ring_position(const DEVICE tks_device_memory *memory, uint32_t row,
                                              uint32_t accepted) {
    return memory->positions +
           ((size_t)row * memory->ring + accepted % memory->ring) * TKS_POSITION_WORDS;
}

/* Most images fit in shared memory. The block must pass a barrier before it reads one. */
TKS_DEVICE const DEVICE uint32_t *tks_load_program(const THREAD tks_device_grammar *grammar,
                                                   DEVICE tks_grammar_memory *shared) {
    if (grammar->words > TKS_SHARED_IMAGE_WORDS)
        return grammar->image + grammar->program;
    tks_copy_words(shared->image, grammar->image, grammar->words);
    return shared->image + grammar->program;
}

TKS_DEVICE void tks_load_position(DEVICE uint32_t *to, const DEVICE uint32_t *position) {
    tks_barrier();
    tks_copy_words(to, position, tks_head_of(position)->words);
    tks_barrier();
}

TKS_DEVICE DEVICE tks_cursor *tks_reading_cursors(DEVICE tks_grammar_memory *shared) {
    return (DEVICE tks_cursor *)(shared->walk.heap + TKS_READING_CURSORS);
}

/* For one thread. Reads a token from the position in the reading heap, or if `begins`, makes the
 * first position. The result starts the walk's heap, unless it is the same. */
TKS_DEVICE uint32_t tks_read_next(const DEVICE tks_device_memory *memory,
                                  const DEVICE uint32_t *program, bool begins, tks_token token,
                                  bool in_place, DEVICE tks_grammar_memory *shared) {
    tks_machine m = tks_machine_for(program, tks_reading_heap(shared));
    const DEVICE tks_position_head *before = tks_head_of(m.heap.words);
    m.costs = shared->walk.budget.is_set ? &shared->walk.budget.costs : NULL;
    m.heap.used = begins ? TKS_HEAD_WORDS : before->words;
    m.heap.capacity = TKS_READING_WORDS;
    m.scratch = shared->walk.heap;
    m.cursors = tks_reading_cursors(shared);
    m.capacity = TKS_WORKING_CURSORS;
    if (in_place)
        tks_keep_moved_cursors(&m);
    if (begins)
        m = tks_at_start(m);
    else if (!in_place || m.names_tokens || m.marker_count)
        m = tks_after_token(m, token, in_place);
    if (m.costs)
        tks_spend_token(&m, &shared->walk.budget, !begins && memory->vocab.heads[token.id].is_eos);
    tks_end_spent_texts(&m, 0);
    uint32_t flags =
        (begins ? TKS_POSITION_FIRST : 0) | (tks_is_complete(&m, 0) ? TKS_POSITION_COMPLETE : 0);
    if (tks_machine_failed(&m))
        return TKS_READ_TOO_LARGE;
    if (!m.count) {
        /* An EOS that the grammar names here advances it. Any other ends a complete text. */
        if (!(before->flags & TKS_POSITION_COMPLETE) || !memory->vocab.heads[token.id].is_eos)
            return TKS_READ_REFUSED;
        flags = TKS_POSITION_COMPLETE | TKS_POSITION_TERMINATED;
    }
    if (!begins && tks_is_unmoved(&m, flags))
        return TKS_READ_UNMOVED;
    return tks_write_position(&m, flags, shared->walk.heap) ? TKS_READ_MOVED : TKS_READ_TOO_LARGE;
}

TKS_DEVICE bool tks_masks_differ(const DEVICE uint32_t *a, const DEVICE uint32_t *b,
                                 uint32_t words) {
    bool differ = false;
    TKS_PARALLEL_FOR(word, words, TKS_THREADS)
        differ |= a[word] != b[word];
    return tks_barrier_any(differ);
}

/* Makes a slot's mask from the position in the walk's heap, and returns the slot's fault. A refusal
 * does not prove that a `tight` budget narrows the mask, since another cursor may take the token.
 * So if `compares`, a second turn makes the ordinary mask. If that fails, the mask counts as
 * narrowed. */
TKS_DEVICE int32_t tks_make_mask(const DEVICE tks_device_memory *memory,
                                 const DEVICE uint32_t *program, uint32_t serial, size_t slot,
                                 bool tight, bool compares, DEVICE tks_grammar_memory *shared) {
    const DEVICE tks_block_budget *budget = &shared->walk.budget;
    DEVICE uint32_t *own = tks_slot_mask(memory, slot);
    uint32_t words = tks_mask_stride(memory);
    int32_t fault = TKS_OK;
    if (tks_head_of(shared->walk.heap)->flags & TKS_POSITION_TERMINATED)
        return TKS_SLOT_OPEN;
    if (tks_thread() == 0)
        tks_write_signature_key(program, shared->walk.heap, TKS_WALK_HEAP_WORDS,
                                memory->vocab.most_brackets, shared->signature_key);
    tks_barrier();
    for (DEVICE uint32_t *mask = own;; mask = tks_slot_scratch(memory, slot), tight = false) {
        /* A cost depends on the whole position. */
        bool by_signature = shared->signature_key[0] && !tight;
        tks_cache_key key =
            tks_cache_key_of(memory, by_signature ? TKS_ANY_GRAMMAR : serial,
                             by_signature ? shared->signature_key : shared->walk.heap);
        key.entry = tight && budget->allowance < 0 ? NULL : key.entry;
        key.enough = tight ? (uint32_t)budget->allowance : key.enough;
        bool refused = false;
        if (tks_cache_read(&key, mask, words, &shared->stamp)) {
            fault = TKS_OK;
        } else if (tks_fill_mask(memory, program, slot, tight, mask, &shared->walk)) {
            refused = tight && budget->refused;
            key.entry = refused ? NULL : key.entry;
            key.enough = tight ? budget->enough : key.enough;
            fault = tks_cache_write(&key, mask, words, shared->stamp) ? TKS_ERROR_DEAD_END : TKS_OK;
        } else {
            fault = TKS_ERROR_LIMIT;
        }
        if (mask != own) {
            if ((fault || tks_masks_differ(own, mask, words)) && tks_thread() == 0)
                memory->narrowed[slot] = true;
            return TKS_OK;
        }
        if (fault || !refused || !compares)
            return fault;
    }
}

/* The tokens that a block has to read, from the position in the reading heap. */
typedef struct tks_advance_job {
    const DEVICE int32_t *tokens;
    uint32_t count;
    uint32_t accepted; /* by the position before them, or TKS_NOT_BEGUN */
    bool keeps;        /* the positions go in the ring */
    bool has_mask;     /* the slot's mask is that of the position before */
} tks_advance_job;

/* Leaves the last position in the walk's heap, unless the slot's mask still serves. */
TKS_DEVICE uint32_t tks_read_tokens(const DEVICE tks_device_memory *memory,
                                    const DEVICE uint32_t *program, uint32_t row,
                                    tks_advance_job job, DEVICE tks_grammar_memory *shared) {
    DEVICE uint32_t *before = tks_reading_heap(shared);
    DEVICE uint32_t *latest = before;
    for (uint32_t i = 0; i < job.count; i++) {
        if (latest != before)
            tks_load_position(before, latest);
        bool begins = job.accepted == TKS_NOT_BEGUN;
        uint32_t id = begins ? 0 : (uint32_t)job.tokens[i];
        if (!begins &&
            (id >= memory->width || tks_head_of(before)->flags & TKS_POSITION_TERMINATED))
            return TKS_READ_REFUSED;
        tks_token token = tks_token_at(&memory->vocab, before, id);
        bool in_place =
            !begins && tks_read_in_place(program, before, token, tks_reading_cursors(shared));
        if (tks_thread() == 0)
            shared->outcome = tks_read_next(memory, program, begins, token, in_place, shared);
        tks_barrier();
        uint32_t outcome = shared->outcome;
        if (outcome >= TKS_READ_REFUSED)
            return outcome;
        latest = outcome == TKS_READ_MOVED ? shared->walk.heap : before;
        job.has_mask &= outcome == TKS_READ_UNMOVED;
        if (job.keeps)
            tks_copy_words(tks_ring_position(memory, row, ++job.accepted), latest,
                           tks_head_of(latest)->words);
        tks_barrier();
    }
    if (job.has_mask)
        return TKS_READ_UNMOVED;
    if (latest == before)
        tks_load_position(shared->walk.heap, before);
    return TKS_READ_MOVED;
}

/* A block to a row, or with drafts, to each slot after a row's first. */
TKS_DEVICE void tks_advance_kernel(const DEVICE tks_call *call, DEVICE tks_grammar_memory *shared) {
    const DEVICE tks_device_memory *memory = &call->memory;
    tks_slot_ref slot = tks_slot_at(call, tks_block_x());
    DEVICE tks_row_record *row = &memory->rows[slot.row];
    /* A kernel that lets this one start early changes none of these. */
    tks_device_grammar image = row->grammar;
    uint32_t accepted = row->accepted;
    uint32_t prompt_length = row->settings.prompt_length;
    bool works = image.kind == TKS_RESIDENT_GRAMMAR && (call->slots == 1 || slot.draft > 0);
    const DEVICE uint32_t *program = works ? tks_load_program(&image, shared) : NULL;
    uint32_t parent = call->parents ? (uint32_t)call->parents[slot.row] : slot.row;
    if (works && accepted != TKS_NOT_BEGUN)
        tks_load_position(tks_reading_heap(shared), tks_ring_position(memory, parent, accepted));
    if (tks_thread() == 0)
        shared->walk.origin_count = 0; /* until a walk finds some */
    tks_await_previous();
    tks_admit_next();

    DEVICE int32_t *status = &memory->buffers.statuses[slot.row];
    uint32_t output = row->length - prompt_length;
    /* A row's first slot has work if its grammar is not at its output, and a draft's if it is. */
    if (tks_barrier_any(!works || *status > 0 || (slot.draft == 0) == (output == accepted)))
        return;
    tks_advance_job job = {tks_row_tokens(memory, slot.row) + prompt_length, output - accepted,
                           accepted, slot.draft == 0, false};
    if (slot.draft > 0) {
        job.tokens = tks_row_drafts(call, slot.row);
        job.count = slot.draft;
    } else if (accepted < output) {
        job.tokens += accepted;
        job.has_mask = !call->parents;
    } else if (accepted != TKS_NOT_BEGUN) {
        job.count = 0;
        tks_load_position(tks_reading_heap(shared), tks_ring_position(memory, slot.row, output));
    }
    if (tks_thread() == 0)
        tks_begin_budget(&shared->walk.budget, memory, slot, program,
                         (int64_t)output + slot.draft - job.count);
    uint32_t outcome = tks_read_tokens(memory, program, slot.row, job, shared);
    bool tight =
        image.cost_words && outcome < TKS_READ_REFUSED &&
        tks_is_tight(&shared->walk.budget,
                     outcome == TKS_READ_MOVED ? shared->walk.heap : tks_reading_heap(shared));
    if (tight && outcome == TKS_READ_UNMOVED) {
        tks_load_position(shared->walk.heap, tks_reading_heap(shared));
        outcome = TKS_READ_MOVED;
    }
    int32_t fault = outcome == TKS_READ_TOO_LARGE ? (int32_t)TKS_ERROR_LIMIT : (int32_t)TKS_OK;
    if (outcome == TKS_READ_REFUSED)
        fault = slot.draft ? TKS_SLOT_OPEN : (int32_t)TKS_ERROR_REFUSED;
    if (outcome == TKS_READ_MOVED)
        fault = tks_make_mask(memory, program, image.serial, slot.index, tight,
                              tight && !row->forced_since && !call->parents, shared);
    if (tks_thread() != 0)
        return;
    memory->faults[slot.index] = fault;
    if (slot.draft > 0)
        return;
    row->accepted = output;
    row->took_walk = shared->walk.origin_count != 0;
    if (outcome >= TKS_READ_REFUSED)
        *status = fault;
    else if (fault == TKS_SLOT_OPEN && *status == TKS_ROW_RUNNING)
        *status = row->forced_since ? TKS_ROW_FORCED_BY_BUDGET : TKS_ROW_FINISHED;
}

#endif
