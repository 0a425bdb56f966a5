/* The kernels that each call launches. Nothing here allocates or waits, so a graph can hold it.
 *
 *   scan     a block for 2,048 logits, or 16,384 in a large batch, where masked logits go unread.
 *            It applies bias and penalties, and leaves the largest logit and the weight of each
 *            256, and with a filter the largest of each 8.
 *   pick     a block for each row, and on CUDA up to one for 8,192 logits while there are cores to
 *            spare. It filters and draws by histograms over the logits that can matter, with no
 *            sort. Where thousands can, a sample of the row places the cut, and the row's blocks
 *            share the first reading.
 *   advance  a block for each row. It reads the token, then copies the next mask from the cache, or
 *            makes it from the vocabulary's tries and slices as the CPU does. */
#include "gpu/kernel_batch.h"

#include "sample/job.h"

/* With this many of the small scan's blocks for each core, bytes matter more than latency. */
enum { BULK_BLOCKS = 8 };

void tks_kernel_write_masks(tks_queue *queue, const tks_mask_call *call) {
    const tks_logit_rows *logits = &call->logits;
    size_t size = tks_dtype_size(logits->dtype);
    uint32_t blocks = tks_blocks_for(logits->width, TKS_MASK_BLOCK);
    for (size_t row = 0; row < logits->rows; row += TKS_MOST_BLOCKS_Y) {
        tks_mask_call part = *call;
        part.logits.data = (char *)logits->data + (ptrdiff_t)(row * size) * logits->stride;
        if (part.masks.words)
            part.masks.data += (ptrdiff_t)row * part.masks.stride;
        uint32_t rows = (uint32_t)tks_min64(logits->rows - row, TKS_MOST_BLOCKS_Y);
        tks_queue_launch(queue, (tks_launch){TKS_KERNEL_write_mask, blocks, rows, &part, false});
    }
}

/* A block for each slot in use. */
static void launch_slots(tks_queue *queue, tks_kernel kernel, const tks_call *call, bool early) {
    tks_queue_launch(queue, (tks_launch){kernel, call->row_count * call->slots, 1, call, early});
}

/* ---- Hosted rows. The stream writes their tokens to mapped memory, calls the host to fill their
 * masks there, and copies those back. The caller's thread never waits. ---- */

static void serve_row(void *context, size_t row, uint32_t thread) {
    (void)thread;
    const tks_kernel_batch *own = context;
    const tks_device_memory *memory = &own->base.memory;
    tks_mask_exchange exchange = tks_mask_exchange_of(memory, own->exchanges, (uint32_t)row);
    if (!exchange.request->slots)
        return;
    if (exchange.request->slots > 1)
        tks_hosted_mask_drafts(&own->base.host_rows[row], memory, exchange);
    else
        tks_hosted_advance(&own->base.host_rows[row], memory, exchange);
    exchange.request->slots = 0;
}

static void serve_rows(void *argument) {
    tks_kernel_batch *batch = argument;
    tks_pool_run(batch->pool, batch->base.rows, serve_row, batch);
}

/* ---- The stages of a step ---- */

static void scan(tks_queue *queue, const tks_call *call) {
    static const tks_kernel bulk[] = {[TKS_DTYPE_F32] = TKS_KERNEL_scan_f32,
                                      [TKS_DTYPE_F16] = TKS_KERNEL_scan_f16,
                                      [TKS_DTYPE_BF16] = TKS_KERNEL_scan_bf16};
    uint32_t groups = call->memory.groups;
    tks_launch launch = {TKS_KERNEL_scan, tks_blocks_for(groups, TKS_SCAN_GROUPS),
                         call->row_count * call->slots, call, true};
    if ((size_t)launch.blocks_x * launch.blocks_y >= (size_t)BULK_BLOCKS * queue->device->cores) {
        launch.kernel = bulk[call->logits.dtype];
        launch.blocks_x = tks_blocks_for(groups, TKS_BULK_GROUPS);
    }
    if (call->memory.logprobs)
        launch.blocks_x *= 2; /* for the raw logits */
    tks_queue_launch(queue, launch);
}

static void choose(tks_queue *queue, tks_call *call) {
    uint32_t slots = call->row_count * call->slots;
    uint32_t wanted = tks_blocks_for(call->memory.groups, TKS_PICK_GROUPS);
    uint32_t spare = call->memory.joint_lists && slots ? queue->device->cores / slots : 0;
    call->pick_blocks = !spare ? 1 : spare < wanted ? spare : wanted;
    scan(queue, call);
    tks_queue_launch(
        queue, (tks_launch){call->memory.logprobs ? TKS_KERNEL_pick_logprobs : TKS_KERNEL_pick,
                            call->pick_blocks, slots, call, true});
}

/* Brings the call's grammars up to their tokens, or with all slots in use, masks their drafts.
 * `early` says that the kernel ahead is this call's `pick` or `commit`. */
static void advance(tks_device_batch *batch, tks_queue *queue, const tks_call *call, bool early) {
    if (batch->vocab)
        launch_slots(queue, TKS_KERNEL_advance, call, early);
    if (!batch->hosted_count || !call->row_count)
        return;
    tks_queue_launch(queue,
                     (tks_launch){TKS_KERNEL_request_masks, call->row_count, 1, call, false});
    queue->device->driver->call_host(queue, serve_rows, batch);
    launch_slots(queue, TKS_KERNEL_receive_masks, call, false);
}

static void step_beams(tks_device_batch *batch, tks_queue *queue, tks_call *call) {
    tks_beam_call search = batch->search;
    search.call = *call;
    scan(queue, call);
    if (search.softmax_ignores_masks) {
        tks_call unmasked = *call;
        unmasked.memory.masks = NULL;
        unmasked.memory.summaries = search.softmax;
        scan(queue, &unmasked);
    }
    tks_queue_launch(queue, (tks_launch){TKS_KERNEL_offer, call->row_count, 1, &search, false});
    tks_queue_launch(queue, (tks_launch){TKS_KERNEL_choose_beams, 1, 1, &search, false});
    call->parents = search.buffers.parents;
    advance(batch, queue, call, false);
}

void tks_kernel_run(tks_device_batch *batch, tks_queue *queue, tks_call call) {
    if (call.slots > 1 || call.kind == TKS_CALL_ADVANCE)
        advance(batch, queue, &call, false);
    if (tks_call_samples(call.kind))
        choose(queue, &call);
    if (call.kind == TKS_CALL_STEP) {
        advance(batch, queue, &call, true);
    } else if (call.kind == TKS_CALL_FILL) {
        launch_slots(queue, TKS_KERNEL_export, &call, false);
    } else if (call.kind == TKS_CALL_BEAMS_STEP) {
        step_beams(batch, queue, &call);
    } else if (call.kind != TKS_CALL_SAMPLE && call.kind != TKS_CALL_ADVANCE) {
        tks_queue_launch(queue, (tks_launch){TKS_KERNEL_commit, call.row_count, 1, &call, true});
        call.slots = 1;
        advance(batch, queue, &call, true);
    }
}
