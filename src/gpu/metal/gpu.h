/* A Metal device. Each command buffer that gets work of ours has a rising *serial* number, and the
 * device follows it to its end, so that nothing is freed or reused while the GPU may need it. */
#ifndef TKS_GPU_METAL_GPU_H
#define TKS_GPU_METAL_GPU_H

#include "base/os.h"
#include "gpu/driver.h"
#include "gpu/metal/calls.h"
#include "gpu/metal/objc.h"

typedef struct tks_metal_buffer {
    struct tks_metal_buffer *next;
    tks_object object;
    char *address;
    size_t bytes;
    bool is_owned;
    uint64_t serial; /* the latest command buffer's, when it was released */
} tks_metal_buffer;

/* The scratch memory that one command queue's dispatches share, and the fence that orders them. */
typedef struct tks_metal_queue_state {
    tks_object scratch, fence;
    tks_object queue; /* that it serves while `users` is above 0 */
    uint32_t users;   /* command buffers */
    bool is_fenced;
} tks_metal_queue_state;

/* A command buffer that has work of ours and was not yet seen to be over. */
typedef struct tks_metal_pending {
    tks_object commands;
    uint64_t serial;
    uint32_t queue_state;
} tks_metal_pending;

/* A shared event, which the GPU raises to `done` - 1 for the host to run a function. */
typedef struct tks_metal_signal {
    tks_object event;
    uint64_t done, serial;
} tks_metal_signal;

typedef struct tks_metal {
    tks_device base;
    tks_object device, own_queue, listener;
    tks_object pipelines[TKS_METAL_KERNEL_COUNT];
    tks_metal_shape shapes[TKS_METAL_KERNEL_COUNT];

    tks_mutex lock;       /* for all below */
    tks_object residency; /* the set of `owned` */
    bool residency_changed;
    /* A released buffer stays until the command buffers that may use it are over. */
    tks_metal_buffer *owned, *attached, *released;
    TKS_VEC(tks_metal_queue_state) queue_states;
    TKS_VEC(tks_metal_pending) pending; /* by rising serial */
    TKS_VEC(tks_metal_signal) signals;  /* in the order of their latest use */
    uint64_t last_serial;
    uint32_t last_dispatch;
    char failure[256]; /* of the first command buffer that failed */
} tks_metal;

static inline tks_metal *tks_metal_of(const tks_queue *queue) {
    return (tks_metal *)queue->device;
}

/* Takes the lock, and opens the autorelease pool that `leave` is to drain. */
static inline void *tks_metal_enter(tks_metal *gpu) {
    tks_mutex_lock(&gpu->lock);
    return objc_autoreleasePoolPush();
}

static inline void tks_metal_leave(tks_metal *gpu, void *pool) {
    objc_autoreleasePoolPop(pool);
    tks_mutex_unlock(&gpu->lock);
}

/* An NSError's text, which lasts as long as the pool. */
static inline const char *tks_metal_reason(tks_object error) {
    return error ? SEND(SEND(error, "localizedDescription"), "UTF8String") : "no reason was given";
}

/* ---- memory.c ---- */

/* These need the lock. */
tks_object tks_metal_new_buffer(tks_queue *queue, size_t bytes, uintptr_t storage);
/* Drops the buffers that no work from that serial on can use, and commits the residency set. */
void tks_metal_drop_released(tks_metal *gpu, uint64_t oldest_serial);

void *tks_metal_allocate(tks_queue *queue, size_t bytes);
tks_mapped tks_metal_allocate_mapped(tks_queue *queue, size_t bytes);
void tks_metal_release(tks_queue *queue, void *address);
bool tks_metal_reaches(const tks_device *device, uintptr_t first, size_t bytes);
void tks_metal_clear(tks_queue *queue, void *memory, size_t bytes);
void tks_metal_upload(tks_queue *queue, void *to, const void *from, size_t bytes);
void tks_metal_download(tks_queue *queue, void *to, const void *from, size_t bytes);

/* Fails unless `device` is a Metal one. */
tks_queue tks_metal_queue(const tks_device *device, tks_error *error);

/* ---- commands.c ---- */

/* Each queue's. It bounds the threadgroups of a dispatch. */
#define TKS_SCRATCH_BUFFER_BYTES (16U << 20)

void tks_metal_launch(tks_queue *queue, const tks_launch *launch);
void tks_metal_call_host(tks_queue *queue, void (*function)(void *), void *argument);
void tks_metal_wait_for_all(tks_queue *queue);

#endif
