/* The mock's queues, command buffers, encoders and events. */
#include "mock_objects.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_COMMITTED = 16 };

/* ---- Events ---- */

typedef struct event {
    mock_object base;
    uintptr_t value, awaited;
    tks_event_block *block;
} event;

METHOD(signaled_value, event) {
    return WORD(self->value);
}

METHOD(signal_event, event) {
    tks_event_block *block = self->block;
    REQUIRE((uintptr_t)a > self->value);
    self->value = (uintptr_t)a;
    if (block && self->value >= self->awaited) {
        self->block = NULL;
        block->invoke(block, self, self->value);
        free(block);
    }
    return NULL;
}

METHOD(notify, event) {
    const tks_event_block *block = c;
    REQUIRE(a && (uintptr_t)b > self->value && !self->block && block->isa == _NSConcreteStackBlock);
    self->awaited = (uintptr_t)b;
    self->block = memcpy(malloc(block->descriptor->size), block, block->descriptor->size);
    return NULL;
}

METHOD(await_event, event) {
    REQUIRE(self->value >= (uintptr_t)a);
    return WORD(true);
}

const mock_class mock_event_class = {
    "MTLSharedEvent", sizeof(event),
    (const mock_entry[]){{"signaledValue", signaled_value},
                         {"setSignaledValue:", signal_event},
                         {"notifyListener:atValue:block:", notify},
                         {"waitUntilSignaledValue:timeoutMS:", await_event},
                         {0}},
    NULL};

/* ---- What a command buffer holds: encoders, and an event's signal or wait ---- */

typedef struct queue {
    mock_object base;
    mock_list committed;
    size_t unfinished;      /* encoders */
    const void *last_fence; /* that one updated */
} queue;

typedef struct commands {
    mock_object base;
    queue *queue;
    mock_residency *residency;
    mock_list steps;
    uintptr_t status;
    bool is_encoding;
} commands;

typedef struct step {
    mock_object base;
    commands *commands;
    mock_dispatch dispatch;
    const void *awaited_fence, *updated_fence;
    mock_method *act; /* on the event, if this is no encoder */
    void *event, *value;
} step;

METHOD(set_pipeline, step) {
    self->dispatch.pipeline = mock_as(&mock_pipeline_class, a);
    return NULL;
}

METHOD(set_bytes, step) {
    REQUIRE((size_t)b <= 4096 && (size_t)c < 2);
    self->dispatch.bytes[(size_t)c] = memcpy(malloc((size_t)b), a, (size_t)b);
    self->dispatch.call_bytes = c ? self->dispatch.call_bytes : (size_t)b;
    return NULL;
}

METHOD(set_buffer, step) {
    REQUIRE(!b && (size_t)c == 2);
    self->dispatch.scratch = mock_as(&mock_buffer_class, a);
    return NULL;
}

METHOD(set_threadgroup_memory, step) {
    REQUIRE((size_t)a % 16 == 0 && (size_t)a <= 32768 && !b);
    self->dispatch.threadgroup_bytes = (uint32_t)(size_t)a;
    return NULL;
}

METHOD(use_resource, step) {
    REQUIRE(b == WORD(MTL_USAGE_READ_WRITE) && !self->dispatch.threads);
    mock_add(&self->dispatch.used, mock_as(&mock_buffer_class, a));
    return NULL;
}

METHOD(await_fence, step) {
    REQUIRE(!self->dispatch.threads);
    self->awaited_fence = a;
    return NULL;
}

METHOD(update_fence, step) {
    REQUIRE(self->dispatch.threads);
    self->updated_fence = a;
    return NULL;
}

/* Residency sets track no hazards, so without the fence, encoders could overlap. */
METHOD(end_encoding, step) {
    queue *q = self->commands->queue;
    REQUIRE(!q->unfinished || (self->awaited_fence && self->awaited_fence == q->last_fence));
    q->unfinished++;
    q->last_fence = self->updated_fence;
    self->commands->is_encoding = false;
    return NULL;
}

static void finish_step(void *object) {
    step *self = object;
    free(self->dispatch.bytes[0]);
    free(self->dispatch.bytes[1]);
    free((void *)self->dispatch.used.items);
}

static const mock_class step_class = {
    "MTLComputeCommandEncoder", sizeof(step),
    (const mock_entry[]){{"setBytes:length:atIndex:", set_bytes},
                         {"setComputePipelineState:", set_pipeline},
                         {"setBuffer:offset:atIndex:", set_buffer},
                         {"setThreadgroupMemoryLength:atIndex:", set_threadgroup_memory},
                         {"useResource:usage:", use_resource},
                         {"waitForFence:", await_fence},
                         {"updateFence:", update_fence},
                         {"endEncoding", end_encoding},
                         {0}},
    finish_step};

void mock_dispatch_threadgroups(tks_object encoder, const void *selector, tks_mtl_size threadgroups,
                                tks_mtl_size threads) {
    mock_dispatch *dispatch = &((step *)mock_as(&step_class, encoder))->dispatch;
    (void)selector;
    REQUIRE(threadgroups.height * threadgroups.depth * threads.height * threads.depth == 1);
    REQUIRE(threadgroups.width && threads.width <= dispatch->pipeline->kernel->most_threads);
    dispatch->threadgroups = (uint32_t)threadgroups.width;
    dispatch->threads = (uint32_t)threads.width;
}

/* ---- Command buffers ---- */

static step *add_step(commands *self) {
    REQUIRE(!self->is_encoding && self->status < MTL_STATUS_COMMITTED);
    step *made = mock_new(&step_class, self->base.device);
    made->commands = self;
    mock_add(&self->steps, made);
    return made;
}

METHOD(new_encoder, commands) {
    step *made = add_step(self);
    self->is_encoding = true;
    return mock_autorelease(mock_retain(made));
}

static void *add_event_step(commands *self, mock_method *act, void *object, void *value) {
    step *made = add_step(self);
    made->act = act;
    made->event = mock_as(&mock_event_class, object);
    made->value = value;
    return NULL;
}

METHOD(encode_signal, commands) {
    return add_event_step(self, signal_event, a, b);
}

METHOD(encode_wait, commands) {
    return add_event_step(self, await_event, a, b);
}

METHOD(use_residency, commands) {
    REQUIRE(!self->residency);
    self->residency = mock_as(&mock_residency_class, a);
    return NULL;
}

static void run_oldest(queue *q) {
    commands *self = q->committed.items[0];
    for (uint32_t i = 0; i < self->steps.count; i++) {
        step *s = self->steps.items[i];
        q->unfinished -= !s->act;
        if (s->act && !mock.loses_commands)
            s->act(s->event, s->value, NULL, NULL);
        else if (!mock.loses_commands)
            mock_run(&s->dispatch, self->residency);
    }
    self->status = mock.loses_commands ? MTL_STATUS_ERROR : MTL_STATUS_COMPLETED;
    mock_remove(&q->committed, self);
    mock_release(self);
}

METHOD(commit, commands) {
    REQUIRE(!self->is_encoding && self->status < MTL_STATUS_COMMITTED);
    self->status = MTL_STATUS_COMMITTED;
    mock_add(&self->queue->committed, mock_retain(self));
    if (self->queue->committed.count > MOST_COMMITTED)
        run_oldest(self->queue);
    return NULL;
}

METHOD(await_commands, commands) {
    REQUIRE(self->status >= MTL_STATUS_COMMITTED);
    while (self->status < MTL_STATUS_COMPLETED)
        run_oldest(self->queue);
    return NULL;
}

METHOD(status, commands) {
    return WORD(self->status);
}

METHOD(queue_of, commands) {
    return self->queue;
}

METHOD(error_of, commands) {
    return self->status == MTL_STATUS_ERROR ? mock_error("the GPU was lost") : NULL;
}

static void finish_commands(void *object) {
    commands *self = object;
    for (uint32_t i = 0; i < self->steps.count; i++)
        mock_release(self->steps.items[i]);
    free((void *)self->steps.items);
    mock_release(self->queue);
}

static const mock_class commands_class = {
    "MTLCommandBuffer", sizeof(commands),
    (const mock_entry[]){{"status", status},
                         {"computeCommandEncoder", new_encoder},
                         {"encodeSignalEvent:value:", encode_signal},
                         {"encodeWaitForEvent:value:", encode_wait},
                         {"useResidencySet:", use_residency},
                         {"commit", commit},
                         {"waitUntilCompleted", await_commands},
                         {"commandQueue", queue_of},
                         {"error", error_of},
                         {0}},
    finish_commands};

METHOD(new_commands, queue) {
    commands *made = mock_new(&commands_class, self->base.device);
    made->queue = mock_retain(self);
    return mock_autorelease(made);
}

static void finish_queue(void *self) {
    free((void *)((queue *)self)->committed.items);
}

const mock_class mock_queue_class = {"MTLCommandQueue", sizeof(queue),
                                     (const mock_entry[]){{"commandBuffer", new_commands}, {0}},
                                     finish_queue};
