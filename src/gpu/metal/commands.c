/* Encoding into command buffers, and following them to their end. Every call first looks at the
 * status of those before it, so the library needs no completion handler. */
#include "gpu/metal/gpu.h"

#include "base/memory.h"
#include <stdio.h>
#include <toksieve/metal.h>

/* ---- Command buffers that are over ---- */

/* A failed command buffer may never raise its events. Its functions run all the same, since they
 * free memory, and must not run later than a wait. */
static void run_unsignaled_functions(tks_metal *gpu, uint64_t serial) {
    for (uint32_t i = 0; i < gpu->signals.count; i++) {
        tks_metal_signal signal = gpu->signals.items[i];
        if (signal.serial != serial)
            continue;
        if (SEND_FOR_NUMBER(signal.event, "signaledValue") < signal.done - 1)
            SEND(signal.event, "setSignaledValue:", signal.done - 1);
        SEND(signal.event, "waitUntilSignaledValue:timeoutMS:", signal.done, 60 * 1000);
    }
}

static void collect_finished(tks_queue *queue) {
    tks_metal *gpu = tks_metal_of(queue);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < gpu->pending.count; i++) {
        tks_metal_pending pending = gpu->pending.items[i];
        uintptr_t status = SEND_FOR_NUMBER(pending.commands, "status");
        if (status < MTL_STATUS_COMPLETED) {
            gpu->pending.items[kept++] = pending;
            continue;
        }
        if (status == MTL_STATUS_ERROR && !gpu->failure[0])
            snprintf(gpu->failure, sizeof gpu->failure, "a command buffer failed: %s",
                     tks_metal_reason(SEND(pending.commands, "error")));
        if (status == MTL_STATUS_ERROR)
            run_unsignaled_functions(gpu, pending.serial);
        gpu->queue_states.items[pending.queue_state].users--;
        SEND(pending.commands, "release");
    }
    gpu->pending.count = kept;
    tks_metal_drop_released(gpu, kept ? gpu->pending.items[0].serial : gpu->last_serial + 1);
    if (gpu->failure[0])
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: %s", gpu->failure);
}

/* Retains the first committed command buffer up to a serial number. */
static tks_object first_committed(const tks_metal *gpu, uint64_t last_serial) {
    for (uint32_t i = 0; i < gpu->pending.count; i++) {
        tks_metal_pending pending = gpu->pending.items[i];
        if (pending.serial <= last_serial &&
            SEND_FOR_NUMBER(pending.commands, "status") >= MTL_STATUS_COMMITTED)
            return SEND(pending.commands, "retain");
    }
    return NULL;
}

void tks_metal_wait_for_all(tks_queue *queue) {
    tks_metal *gpu = tks_metal_of(queue);
    void *pool = tks_metal_enter(gpu);
    uint64_t last_serial = gpu->last_serial;
    collect_finished(queue);
    for (tks_object commands; (commands = first_committed(gpu, last_serial));
         collect_finished(queue)) {
        tks_mutex_unlock(&gpu->lock);
        SEND(commands, "waitUntilCompleted");
        SEND(commands, "release");
        tks_mutex_lock(&gpu->lock);
    }
    tks_metal_leave(gpu, pool);
}

tks_status tks_metal_wait(const tks_device *device, tks_error *error) {
    tks_queue queue = tks_metal_queue(device, error);
    if (!queue.status)
        tks_metal_wait_for_all(&queue);
    return queue.status;
}

/* ---- Encoding ---- */

/* For one more item in a TKS_VEC, unless the queue has a fault. */
#define MAKE_ROOM(queue, list)                                                                     \
    make_room(queue, &(list).items, &(list).capacity, (list).count + 1, sizeof *(list).items)

static bool make_room(tks_queue *queue, void *items, uint32_t *capacity, size_t needed,
                      size_t size) {
    if (!queue->status && !tks_grow_array(items, capacity, needed, size))
        queue->status = tks_report_no_memory(queue->error);
    return !queue->status;
}

/* The index of the state that serves a command queue, or else an idle one, or else a new one. */
static uint32_t queue_state_for(tks_queue *queue, tks_object command_queue) {
    tks_metal *gpu = tks_metal_of(queue);
    uint32_t idle = gpu->queue_states.count;
    for (uint32_t i = gpu->queue_states.count; i-- > 0;) {
        if (gpu->queue_states.items[i].users && gpu->queue_states.items[i].queue == command_queue)
            return i;
        idle = gpu->queue_states.items[i].users ? idle : i;
    }
    if (idle < gpu->queue_states.count || !MAKE_ROOM(queue, gpu->queue_states))
        return idle;
    tks_object scratch = tks_metal_new_buffer(queue, TKS_SCRATCH_BUFFER_BYTES, MTL_STORAGE_PRIVATE);
    tks_object fence = scratch ? SEND(gpu->device, "newFence") : NULL;
    if (fence) {
        gpu->queue_states.items[gpu->queue_states.count++] =
            (tks_metal_queue_state){scratch, .fence = fence};
    } else {
        tks_queue_fail(queue, TKS_ERROR_MEMORY, "Metal: no fence is available");
        SEND(scratch, "release");
    }
    return idle;
}

/* The stream's record, or NULL after a fault. */
static const tks_metal_pending *begin(tks_queue *queue) {
    tks_metal *gpu = tks_metal_of(queue);
    collect_finished(queue);
    if (queue->status)
        return NULL;
    tks_object commands = queue->stream ? queue->stream : SEND(gpu->own_queue, "commandBuffer");
    if (!commands)
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: no command buffer is available");
    else if (SEND(commands, "device") != gpu->device)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT,
                       "the command buffer belongs to another MTLDevice");
    else if (SEND_FOR_NUMBER(commands, "status") >= MTL_STATUS_COMMITTED)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "the command buffer is already committed");
    for (uint32_t i = 0; !queue->status && i < gpu->pending.count; i++)
        if (gpu->pending.items[i].commands == commands)
            return &gpu->pending.items[i];
    if (!MAKE_ROOM(queue, gpu->pending))
        return NULL;
    tks_object command_queue = SEND(commands, "commandQueue");
    uint32_t index = queue_state_for(queue, command_queue);
    if (queue->status)
        return NULL;
    tks_metal_queue_state *state = &gpu->queue_states.items[index];
    state->is_fenced &= state->users++ > 0;
    state->queue = command_queue;
    SEND(commands, "useResidencySet:", gpu->residency);
    gpu->pending.items[gpu->pending.count] =
        (tks_metal_pending){SEND(commands, "retain"), ++gpu->last_serial, index};
    return &gpu->pending.items[gpu->pending.count++];
}

static void end(const tks_queue *queue, const tks_metal_pending *pending) {
    if (!queue->stream)
        SEND(pending->commands, "commit");
}

static void encode(tks_queue *queue, const tks_metal_pending *pending, const tks_launch *launch) {
    tks_metal *gpu = tks_metal_of(queue);
    tks_metal_queue_state *state = &gpu->queue_states.items[pending->queue_state];
    tks_metal_shape shape = gpu->shapes[launch->kernel];
    uint32_t blocks = launch->blocks_x * launch->blocks_y;
    uint32_t most = TKS_SCRATCH_BUFFER_BYTES / shape.scratch_bytes;
    gpu->last_dispatch = gpu->last_dispatch % INT32_MAX + 1;
    tks_grid grid = {launch->blocks_x, blocks, blocks < most ? blocks : most,
                     2 * gpu->last_dispatch};
    tks_object encoder = SEND(pending->commands, "computeCommandEncoder");
    if (!encoder) {
        tks_queue_fail(queue, TKS_ERROR_BACKEND, "Metal: no compute encoder is available");
        return;
    }
    if (state->is_fenced)
        SEND(encoder, "waitForFence:", state->fence);
    for (const tks_metal_buffer *buffer = gpu->attached; buffer; buffer = buffer->next)
        SEND(encoder, "useResource:usage:", buffer->object, MTL_USAGE_READ_WRITE);
    SEND(encoder, "setComputePipelineState:", gpu->pipelines[launch->kernel]);
    SEND(encoder, "setBytes:length:atIndex:", launch->arguments, shape.call_bytes, TKS_METAL_CALL);
    SEND(encoder, "setBytes:length:atIndex:", &grid, sizeof grid, TKS_METAL_GRID);
    SEND(encoder, "setBuffer:offset:atIndex:", state->scratch, 0, TKS_METAL_SCRATCH);
    SEND(encoder, "setThreadgroupMemoryLength:atIndex:", TKS_VOTE_WORDS * sizeof(uint32_t), 0);
    tks_send_dispatch(encoder, grid.threadgroups, shape.threads);
    SEND(encoder, "updateFence:", state->fence);
    SEND(encoder, "endEncoding");
    state->is_fenced = true;
}

void tks_metal_launch(tks_queue *queue, const tks_launch *launch) {
    tks_metal *gpu = tks_metal_of(queue);
    void *pool = tks_metal_enter(gpu);
    const tks_metal_pending *pending = begin(queue);
    if (pending) {
        encode(queue, pending, launch);
        end(queue, pending);
    }
    tks_metal_leave(gpu, pool);
}

/* ---- Calling the host from a command buffer ---- */

typedef struct host_call {
    tks_event_block block;
    void (*function)(void *);
    void *argument;
    uint64_t done;
} host_call;

static void run_host_call(tks_event_block *block, tks_object event, uint64_t value) {
    const host_call *call = (const host_call *)block;
    (void)value;
    if (call->function)
        call->function(call->argument);
    SEND(event, "setSignaledValue:", call->done);
}

/* Moves an event whose function has run, or a new one, to the end of the list. Each call has an
 * event to itself, as queues may reach theirs in any order. */
static tks_metal_signal *take_signal(tks_queue *queue) {
    tks_metal *gpu = tks_metal_of(queue);
    if (!MAKE_ROOM(queue, gpu->signals))
        return NULL;
    tks_metal_signal *signal = gpu->signals.items;
    tks_metal_signal *end = signal + gpu->signals.count;
    while (signal < end && SEND_FOR_NUMBER(signal->event, "signaledValue") < signal->done)
        signal++;
    if (signal < end) {
        tks_metal_signal taken = *signal;
        memmove(signal, signal + 1, (size_t)(--end - signal) * sizeof *signal);
        *end = taken;
        return end;
    }
    *end = (tks_metal_signal){.event = SEND(gpu->device, "newSharedEvent")};
    if (!end->event) {
        tks_queue_fail(queue, TKS_ERROR_MEMORY, "Metal: no shared event is available");
        return NULL;
    }
    gpu->signals.count++;
    return end;
}

/* Events order only the work of their own command buffer. An empty dispatch on each side ties them
 * to the fence, and so to the command buffers before and after. */
void tks_metal_call_host(tks_queue *queue, void (*function)(void *), void *argument) {
    static const tks_block_descriptor descriptor = {0, sizeof(host_call)};
    tks_metal *gpu = tks_metal_of(queue);
    tks_launch empty = {(tks_kernel)TKS_KERNEL_copy, 1, 1, &(tks_copy_call){0}, false};
    void *pool = tks_metal_enter(gpu);
    const tks_metal_pending *pending = begin(queue);
    if (pending)
        encode(queue, pending, &empty);
    tks_metal_signal *signal = take_signal(queue);
    if (signal) {
        uint64_t request = signal->done + 1;
        SEND(pending->commands, "encodeSignalEvent:value:", signal->event, request);
        SEND(pending->commands, "encodeWaitForEvent:value:", signal->event, request + 1);
        encode(queue, pending, &empty);
        /* After a fault the caller frees the argument, so the GPU is only told to go on. */
        host_call call = {{_NSConcreteStackBlock, 0, 0, run_host_call, &descriptor},
                          queue->status ? NULL : function,
                          argument,
                          request + 1};
        *signal = (tks_metal_signal){signal->event, call.done, pending->serial};
        SEND(signal->event, "notifyListener:atValue:block:", gpu->listener, request, &call);
    }
    if (pending)
        end(queue, pending);
    tks_metal_leave(gpu, pool);
}
