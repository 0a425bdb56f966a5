/* What a back end does for the host side of device.h.
 *
 * The host side (batch.c, steps.c, beams.c) checks the calls and owns the rows, grammars and
 * matchers, alike for every GPU. It hands the rest to one of two sets of tks_operations: those that
 * launch the C kernels through the driver of CUDA or Metal (kernel_batch.c), or those that record
 * the WGSL shaders (webgpu/operations.c). All work is queued on the call's stream, in order. */
#ifndef TKS_GPU_DRIVER_H
#define TKS_GPU_DRIVER_H

#include "base/scope.h"
#include "gpu/kernel_list.h"
#include "gpu/selftest_case.h"
#include "grammar/program.h"
#include <stdatomic.h>

/* A stream of a device, and the first fault of the calls made on it. After a fault, further calls
 * do nothing, so a sequence of them needs one check. */
typedef struct tks_queue {
    const tks_device *device;
    void *stream;
    tks_status status;
    tks_error *error;
} tks_queue;

/* ---- Operations ---- */

static inline bool tks_call_samples(tks_call_kind kind) {
    return kind == TKS_CALL_STEP || kind == TKS_CALL_SAMPLE || kind == TKS_CALL_VERIFY;
}

/* The bytes that a call touches of an array. With a negative stride, some lie before its start. */
typedef struct tks_array_span {
    size_t alignment, before, bytes;
} tks_array_span;

/* A grammar on its way to the device. One that cannot be resident leaves through the scope. */
typedef struct tks_upload {
    tks_scope *scope;
    tks_device_batch *batch;
    tks_queue *queue;
    struct tks_cached_grammar *cached;
    size_t bytes; /* that it needs on the device so far, shared parts included */
} tks_upload;

struct tks_packed_row;

typedef struct tks_operations {
    size_t batch_bytes; /* of their own struct, which starts with a tks_device_batch */
    uint32_t features;  /* a grammar with any other gets its masks from the CPU */
    uint32_t max_width, max_capacity, max_edits, max_beams, max_n_best;

    /* Only they know what a device pointer is, so the host side never adds to one. */
    void (*check_memory)(tks_queue *queue, const char *name, const void *memory,
                         tks_array_span span);
    void (*write_masks)(tks_queue *queue, const tks_mask_call *call);

    /* Allocates the batch's device memory. `close_batch` follows, even after a fault. */
    void (*open_batch)(tks_device_batch *batch, tks_queue *queue);
    void (*close_batch)(tks_device_batch *batch, tks_queue *queue);

    /* `release_grammar`, which may be NULL, follows even an upload that fails. */
    void (*upload_grammar)(tks_upload *upload);
    void (*release_grammar)(tks_device_batch *batch, tks_queue *queue,
                            struct tks_cached_grammar *cached);

    /* Puts one sequence in each of the call's rows, and for beams, starts the search. If there is a
     * grammar, TKS_CALL_ADVANCE follows. */
    void (*start_rows)(tks_device_batch *batch, tks_queue *queue, const tks_call *call,
                       const struct tks_packed_row *row);
    void (*run)(tks_device_batch *batch, tks_queue *queue, tks_call call);
} tks_operations;

extern const tks_operations tks_kernel_operations;

/* ---- Drivers ---- */

enum { TKS_MOST_BLOCKS_Y = 65535 }; /* in a launch or a dispatch, on every GPU */

typedef struct tks_launch {
    tks_kernel kernel;
    uint32_t blocks_x, blocks_y;
    const void *arguments;
    bool early; /* may start before the kernel ahead of it ends, and so waits for that itself */
} tks_launch;

/* Host memory that the device reaches too. Both are NULL after a fault. */
typedef struct tks_mapped {
    void *host, *address;
} tks_mapped;

/* A function marked "optional" may be NULL. */
typedef struct tks_driver {
    const tks_operations *operations;
    bool has_logprobs;
    bool has_fences; /* by which blocks of one launch see each other's writes */
    void (*destroy)(tks_device *device);
    void (*call_host)(tks_queue *queue, void (*function)(void *), void *argument);
    void (*wait)(tks_queue *queue); /* for every stream, even after a fault; optional */
    bool (*is_capturing)(const tks_queue *queue); /* optional */

    /* For a device on which `wait` would spoil a graph's capture, so that freeing must do without.
     * Both are optional. `track` follows each call on a batch, whose tracker starts as NULL.
     * `retire` releases the batch and its device once the tracked work is over, now or later. */
    void (*track)(tks_queue *queue, void **tracker);
    void (*retire)(tks_device_batch *batch);

    /* The rest serve only tks_kernel_operations. */

    /* Device memory that is aligned for any load, or NULL. */
    void *(*allocate)(tks_queue *queue, size_t bytes);
    void (*release)(tks_queue *queue, void *memory); /* even after a fault */
    tks_mapped (*allocate_mapped)(tks_queue *queue, size_t bytes);
    void (*release_mapped)(tks_queue *queue, void *address);
    /* Whether the device reaches these bytes, as far as the driver can tell. Optional. */
    bool (*reaches)(const tks_device *device, uintptr_t first, size_t bytes);

    void (*clear)(tks_queue *queue, void *memory, size_t bytes);
    /* `from` may be freed once the call returns. */
    void (*upload)(tks_queue *queue, void *to, const void *from, size_t bytes);
    void (*download)(tks_queue *queue, void *to, const void *from, size_t bytes); /* and waits */
    void (*launch)(tks_queue *queue, const tks_launch *launch);
} tks_driver;

/* The start of a back end's own struct. */
struct tks_device {
    const tks_driver *driver;
    atomic_size_t references;
    uint32_t cores; /* that run blocks side by side */
};

/* ---- device.c ---- */

static inline const tks_operations *tks_operations_of(const tks_queue *queue) {
    return queue->device->driver->operations;
}

/* Notes a fault unless there is one already. */
TKS_PRINTF(3) void tks_queue_fail(tks_queue *queue, tks_status status, const char *format, ...);

/* Zeroed host memory, or NULL after a fault. */
void *tks_queue_calloc(tks_queue *queue, size_t count, size_t size);

void tks_queue_launch(tks_queue *queue, tks_launch launch);
void tks_queue_wait(tks_queue *queue);
void tks_queue_track(tks_queue *queue, void **tracker);

void tks_queue_check_range(tks_queue *queue, const char *name, size_t value, size_t least,
                           size_t most);

/* These fail unless the caller's memory is aligned and within the device's reach. */
void tks_queue_check_words(tks_queue *queue, const char *name, const void *memory, uint64_t count);
void tks_queue_check_logits(tks_queue *queue, const tks_logit_rows *logits);
void tks_queue_check_masks(tks_queue *queue, const tks_mask_rows *masks, size_t rows);

/* Fails if the stream is being captured, for a call that cannot be. */
void tks_queue_forbid_capture(tks_queue *queue, const char *call);

static inline uint32_t tks_blocks_for(size_t items, size_t items_per_block) {
    return (uint32_t)((items + items_per_block - 1) / items_per_block);
}

/* ---- selftest.c ---- */

void tks_selftest_write(tks_selftest_case cases[TKS_SELFTEST_CASES]);

/* Fails at the first wrong result. `backend` is for the message. */
tks_status tks_selftest_check(const tks_selftest_case cases[TKS_SELFTEST_CASES],
                              const char *backend, tks_error *error);

#endif
