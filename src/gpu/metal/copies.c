/* Copies between the host and the device, through mapped buffers and the `copy` kernel. */
#include "gpu/metal/gpu.h"

#include <string.h>

static void copy(tks_queue *queue, void *to, const void *from, size_t bytes) {
    uint32_t blocks = (uint32_t)((bytes + TKS_COPY_BLOCK - 1) / TKS_COPY_BLOCK);
    tks_copy_call call = {to, from, bytes};
    tks_queue_launch(queue, (tks_launch){(tks_kernel)TKS_KERNEL_copy, blocks, 1, &call, false});
}

void tks_metal_clear(tks_queue *queue, void *memory, size_t bytes) {
    copy(queue, memory, NULL, bytes);
}

void tks_metal_upload(tks_queue *queue, void *to, const void *from, size_t bytes) {
    void *staged = bytes ? tks_metal_allocate_mapped(queue, bytes) : NULL;
    if (staged)
        copy(queue, to, tks_metal_address_of(queue->device, memcpy(staged, from, bytes)), bytes);
    tks_metal_release_mapped(queue, staged);
}

/* Only the caller can commit its command buffer, so the copy follows on the library's queue. */
void tks_metal_download(tks_queue *queue, void *to, const void *from, size_t bytes) {
    if (queue->stream && SEND_FOR_NUMBER(queue->stream, "status") < MTL_STATUS_COMMITTED)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "commit the command buffer before reading back");
    tks_queue own = {queue->device, NULL, queue->status, queue->error};
    if (!own.status)
        tks_metal_wait_for_all(&own);
    void *staged = bytes ? tks_metal_allocate_mapped(&own, bytes) : NULL;
    if (staged) {
        copy(&own, tks_metal_address_of(own.device, staged), from, bytes);
        tks_metal_wait_for_all(&own);
    }
    if (staged && !own.status)
        memcpy(to, staged, bytes);
    tks_metal_release_mapped(&own, staged);
    queue->status = own.status;
}
