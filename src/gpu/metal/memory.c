/* The buffers behind the addresses that kernels follow. The library's own are in a residency set,
 * which costs a dispatch nothing however many grammars are loaded. The caller's are named to each
 * encoder, so that Metal tracks their hazards. A fence orders the library's encoders. */
#include "gpu/metal/gpu.h"

#include "base/memory.h"
#include <string.h>
#include <toksieve/metal.h>

tks_object tks_metal_new_buffer(tks_queue *queue, size_t bytes, uintptr_t storage) {
    tks_object device = tks_metal_of(queue)->device;
    tks_object buffer = NULL;
    if (!queue->status && bytes <= SEND_FOR_NUMBER(device, "maxBufferLength"))
        buffer = SEND(device, "newBufferWithLength:options:", bytes ? bytes : 1, storage);
    if (!buffer)
        tks_queue_fail(queue, TKS_ERROR_MEMORY, "Metal: no buffer of %zu bytes is available",
                       bytes);
    return buffer;
}

/* Puts a buffer first in a list, which takes over the reference, and returns its address. */
static void *add(tks_queue *queue, tks_metal_buffer **list, tks_object object) {
    tks_metal_buffer *buffer = tks_queue_calloc(queue, 1, sizeof *buffer);
    if (!buffer) {
        SEND(object, "release");
        return NULL;
    }
    *buffer = (tks_metal_buffer){.next = *list,
                                 .object = object,
                                 .address = SEND(object, "gpuAddress"),
                                 .bytes = SEND_FOR_NUMBER(object, "length"),
                                 .is_owned = list == &tks_metal_of(queue)->owned};
    *list = buffer;
    return buffer->address;
}

static tks_mapped allocate(tks_queue *queue, size_t bytes, uintptr_t storage) {
    tks_metal *gpu = tks_metal_of(queue);
    void *pool = tks_metal_enter(gpu);
    tks_object object = tks_metal_new_buffer(queue, bytes, storage);
    tks_mapped made = {NULL, add(queue, &gpu->owned, object)};
    if (made.address) {
        made.host = storage == MTL_STORAGE_SHARED ? SEND(object, "contents") : NULL;
        SEND(gpu->residency, "addAllocation:", object);
        gpu->residency_changed = true;
    }
    tks_metal_leave(gpu, pool);
    return made;
}

void *tks_metal_allocate(tks_queue *queue, size_t bytes) {
    return allocate(queue, bytes, MTL_STORAGE_PRIVATE).address;
}

tks_mapped tks_metal_allocate_mapped(tks_queue *queue, size_t bytes) {
    return allocate(queue, bytes, MTL_STORAGE_SHARED);
}

/* Releases the list's buffer with that address, or for the caller's, that object, if it has one. */
static bool release(tks_metal *gpu, tks_metal_buffer **link, const void *key) {
    tks_mutex_lock(&gpu->lock);
    while (*link && ((*link)->is_owned ? (*link)->address : (*link)->object) != key)
        link = &(*link)->next;
    tks_metal_buffer *buffer = *link;
    if (buffer) {
        *link = buffer->next;
        buffer->next = gpu->released;
        buffer->serial = gpu->last_serial;
        gpu->released = buffer;
    }
    tks_mutex_unlock(&gpu->lock);
    return buffer != NULL;
}

void tks_metal_release(tks_queue *queue, void *address) {
    release(tks_metal_of(queue), &tks_metal_of(queue)->owned, address);
}

static bool holds(const tks_metal_buffer *buffer, uintptr_t first, size_t bytes) {
    for (; buffer; buffer = buffer->next)
        if (bytes <= buffer->bytes && first - (uintptr_t)buffer->address <= buffer->bytes - bytes)
            return true;
    return false;
}

bool tks_metal_reaches(const tks_device *device, uintptr_t first, size_t bytes) {
    tks_metal *gpu = (tks_metal *)device;
    tks_mutex_lock(&gpu->lock);
    bool found = holds(gpu->attached, first, bytes) || holds(gpu->owned, first, bytes);
    tks_mutex_unlock(&gpu->lock);
    return found;
}

void tks_metal_drop_released(tks_metal *gpu, uint64_t oldest_serial) {
    for (tks_metal_buffer **link = &gpu->released, *buffer; (buffer = *link);) {
        if (buffer->serial >= oldest_serial) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        if (buffer->is_owned)
            SEND(gpu->residency, "removeAllocation:", buffer->object);
        gpu->residency_changed |= buffer->is_owned;
        SEND(buffer->object, "release");
        tks_free(buffer);
    }
    if (gpu->residency_changed)
        SEND(gpu->residency, "commit");
    gpu->residency_changed = false;
}

/* ---- Copies, through mapped buffers and the `copy` kernel ---- */

static void copy(tks_queue *queue, void *to, const void *from, size_t bytes) {
    uint32_t blocks = tks_blocks_for(bytes, TKS_COPY_BLOCK);
    tks_copy_call call = {to, from, bytes};
    tks_queue_launch(queue, (tks_launch){(tks_kernel)TKS_KERNEL_copy, blocks, 1, &call, false});
}

void tks_metal_clear(tks_queue *queue, void *memory, size_t bytes) {
    copy(queue, memory, NULL, bytes);
}

void tks_metal_upload(tks_queue *queue, void *to, const void *from, size_t bytes) {
    tks_mapped staged = tks_metal_allocate_mapped(queue, bytes);
    if (staged.host && bytes)
        memcpy(staged.host, from, bytes);
    copy(queue, to, staged.address, bytes);
    tks_metal_release(queue, staged.address);
}

/* Only the caller can commit its command buffer, so the copy follows on the library's queue. */
void tks_metal_download(tks_queue *queue, void *to, const void *from, size_t bytes) {
    if (queue->stream && SEND_FOR_NUMBER(queue->stream, "status") < MTL_STATUS_COMMITTED)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "commit the command buffer before reading back");
    tks_queue own = {queue->device, NULL, queue->status, queue->error};
    if (own.status)
        return;
    tks_metal_wait_for_all(&own);
    tks_mapped staged = tks_metal_allocate_mapped(&own, bytes);
    copy(&own, staged.address, from, bytes);
    tks_metal_wait_for_all(&own);
    if (staged.host && bytes && !own.status)
        memcpy(to, staged.host, bytes);
    tks_metal_release(&own, staged.address);
    queue->status = own.status;
}

/* ---- The caller's buffers ---- */

tks_queue tks_metal_queue(const tks_device *device, tks_error *error) {
    tks_queue queue = {device, NULL, TKS_OK, error};
    if (!device || device->driver->launch != tks_metal_launch)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "device is not a Metal device");
    return queue;
}

tks_status tks_metal_attach(tks_device *device, void *mtl_buffer, void **address,
                            tks_error *error) {
    tks_queue queue = tks_metal_queue(device, error);
    if (!mtl_buffer || !address)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "mtl_buffer and address must not be NULL");
    if (queue.status)
        return queue.status;
    tks_metal *gpu = tks_metal_of(&queue);
    void *pool = tks_metal_enter(gpu);
    if (SEND(mtl_buffer, "device") != gpu->device)
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "the buffer belongs to another MTLDevice");
    void *added = add(&queue, &gpu->attached, SEND(mtl_buffer, "retain"));
    if (!queue.status)
        *address = added;
    tks_metal_leave(gpu, pool);
    return queue.status;
}

tks_status tks_metal_detach(tks_device *device, void *mtl_buffer, tks_error *error) {
    tks_queue queue = tks_metal_queue(device, error);
    tks_metal *gpu = tks_metal_of(&queue);
    if (!queue.status && !release(gpu, &gpu->attached, mtl_buffer))
        tks_queue_fail(&queue, TKS_ERROR_ARGUMENT, "the buffer is not attached");
    return queue.status;
}
