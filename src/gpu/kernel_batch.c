/* A batch's device memory, in the form of layout.h: one block, cut into arrays. */
#include "gpu/kernel_batch.h"

#include "base/memory.h"
#include <string.h>

enum { ARRAY_ALIGNMENT = 256, SPIN_MICROSECONDS = 100 };

static void check_memory(tks_queue *queue, const char *name, const void *memory,
                         tks_array_span span) {
    const tks_device *device = queue->device;
    uintptr_t address = (uintptr_t)memory;
    if (address % span.alignment)
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s is not aligned to %zu bytes", name,
                       span.alignment);
    if (device->driver->reaches &&
        !device->driver->reaches(device, address - span.before, span.bytes))
        tks_queue_fail(queue, TKS_ERROR_ARGUMENT, "%s %s", name,
                       device->driver->reaches(device, address, 1)
                           ? "does not fit in its buffer"
                           : "is not in memory of this device");
}

static void *take(tks_region *from, size_t count, size_t size) {
    size_t bytes = (count * size + ARRAY_ALIGNMENT - 1) / ARRAY_ALIGNMENT * ARRAY_ALIGNMENT;
    return count ? tks_place(from, NULL, bytes) : NULL;
}

static void place_search(tks_device_batch *batch, tks_region *from) {
    tks_device_buffers *buffers = &batch->memory.buffers;
    tks_beam_call *search = &batch->search;
    size_t beams = batch->rows;
    buffers->tokens = take(from, beams * buffers->capacity, sizeof(int32_t));
    buffers->positions = take(from, beams, sizeof(int32_t));
    buffers->statuses = take(from, beams, sizeof(int32_t));
    search->head = take(from, 1, tks_beam_record_bytes(batch->rows, search->rules));
    search->softmax = search->softmax_ignores_masks
                          ? take(from, beams * batch->memory.groups, sizeof *search->softmax)
                          : batch->memory.summaries;
    search->offers = take(from, beams * search->offer_size, sizeof *search->offers);
    search->offer_counts = take(from, beams, sizeof *search->offer_counts);
}

/* Points the batch's arrays into `block`, and returns the bytes that they take. */
static size_t place_arrays(tks_device_batch *batch, void *block) {
    tks_region *from = &(tks_region){block, 0};
    tks_device_memory *memory = &batch->memory;
    size_t rows = batch->rows;
    size_t slots = rows * memory->slots;
    size_t masked = batch->vocab ? slots : 0;
    size_t edited = memory->max_edits ? slots : 0;
    size_t mask_bytes = tks_mask_stride(memory) * sizeof(uint32_t);
    memory->rows = take(from, rows, sizeof *memory->rows);
    memory->faults = take(from, slots, sizeof *memory->faults);
    memory->choices = take(from, slots, sizeof *memory->choices);
    memory->summaries = take(from, slots * memory->groups, sizeof *memory->summaries);
    memory->raw_summaries =
        take(from, memory->logprobs ? slots * memory->groups : 0, sizeof *memory->summaries);
    memory->lane_tops = take(from, slots * memory->groups, TKS_MOST_LANES * sizeof(uint16_t));
    size_t pairs = batch->device->driver->has_fences ? batch->device->cores / 2 : 0;
    memory->joint_lists =
        take(from, slots < pairs ? slots : pairs, TKS_JOINT_LIST_WORDS * sizeof(uint32_t));
    memory->masks = take(from, masked, mask_bytes);
    memory->positions =
        take(from, batch->vocab ? rows * memory->ring : 0, TKS_POSITION_WORDS * sizeof(uint32_t));
    memory->scratch_masks = take(from, TKS_SCRATCH_MASKS * masked, mask_bytes);
    memory->narrowed = take(from, masked, sizeof *memory->narrowed);
    memory->tasks = take(from, masked * TKS_SPILLED_TASKS, TKS_TASK_WORDS * sizeof(uint32_t));
    memory->biases = take(from, rows * memory->max_edits, sizeof *memory->biases);
    memory->edited = take(from, edited, mask_bytes);
    memory->edits = take(from, edited * memory->width, sizeof *memory->edits);
    memory->counted = take(from, slots, sizeof *memory->counted);
    memory->cache = take(from, memory->cache_entries, sizeof(tks_cache_head) + mask_bytes);
    if (batch->search.offer_size)
        place_search(batch, from);
    return from->length;
}

static void open_batch(tks_device_batch *batch, tks_queue *queue) {
    const tks_driver *driver = batch->device->driver;
    size_t entries = batch->options.mask_cache_bytes /
                     (sizeof(tks_cache_head) + tks_mask_stride(&batch->memory) * sizeof(uint32_t));
    if (batch->vocab)
        batch->memory.cache_entries = entries > INT32_MAX ? INT32_MAX : (uint32_t)entries;
    if (batch->search.offer_size)
        tks_queue_check_words(queue, "status", batch->search.buffers.status, 1);
    batch->block = driver->allocate(queue, place_arrays(batch, NULL));
    driver->clear(queue, batch->block, place_arrays(batch, batch->block));
    if (batch->vocab && !queue->status)
        tks_kernel_upload_vocab(batch, queue);
    /* The caller's buffers, which are written next, may have work queued on any stream. */
    driver->wait(queue);
}

static void close_batch(tks_device_batch *batch, tks_queue *queue) {
    const tks_driver *driver = batch->device->driver;
    tks_kernel_batch *own = (tks_kernel_batch *)batch;
    tks_pool_free(own->pool);
    driver->release_mapped(queue, batch->memory.exchanges);
    tks_flat_map_release(&own->signatures.known);
    driver->release(queue, own->vocab_block);
    driver->release(queue, batch->block);
}

static void prepare_for_hosted_rows(tks_device_batch *batch, tks_queue *queue) {
    tks_kernel_batch *own = (tks_kernel_batch *)batch;
    size_t bytes = batch->rows * tks_mask_exchange_words(&batch->memory) * sizeof(uint32_t);
    uint32_t threads = batch->options.threads ? batch->options.threads : 1;
    if (!own->pool && !queue->status)
        queue->status = tks_pool_new(threads, SPIN_MICROSECONDS, &own->pool, queue->error);
    if (own->exchanges)
        return;
    tks_mapped mapped = queue->device->driver->allocate_mapped(queue, bytes);
    own->exchanges = mapped.host ? memset(mapped.host, 0, bytes) : NULL;
    batch->memory.exchanges = mapped.address;
}

static void start_search(const tks_beam_call *search, tks_queue *queue) {
    const tks_driver *driver = queue->device->driver;
    const struct {
        tks_search_head head;
        tks_hypothesis first;
    } start = {.head.live_count = 1};
    driver->upload(queue, search->head, &start, sizeof start);
    driver->upload(queue, search->buffers.status, &start.head.status, sizeof(int32_t));
}

static void start_rows(tks_device_batch *batch, tks_queue *queue, const tks_call *call,
                       const tks_packed_row *row) {
    const tks_device_memory *memory = &batch->memory;
    const tks_driver *driver = batch->device->driver;
    size_t index = call->first_row; /* only a single row has a prompt or biases */
    tks_reset_call reset = {*call, row->record, row->position, row->status};
    if (row->record.grammar.kind == TKS_HOSTED_GRAMMAR)
        prepare_for_hosted_rows(batch, queue);
    if (row->tokens && row->record.length)
        driver->upload(queue, memory->buffers.tokens + index * memory->buffers.capacity,
                       row->tokens, row->record.length * sizeof(int32_t));
    if (row->record.settings.bias_count)
        driver->upload(queue, memory->biases + index * memory->max_edits, row->biases,
                       row->record.settings.bias_count * sizeof *row->biases);
    if (batch->search.offer_size)
        start_search(&batch->search, queue);
    tks_queue_launch(queue, (tks_launch){TKS_KERNEL_reset, call->row_count, 1, &reset, false});
}

const tks_operations tks_kernel_operations = {
    .batch_bytes = sizeof(tks_kernel_batch),
    .features = TKS_FEATURE_RULES | TKS_FEATURE_JSON | TKS_FEATURE_LEXEMES | TKS_FEATURE_DISTINCT |
                TKS_FEATURE_TOKEN_SETS | TKS_FEATURE_TOKEN_LIMIT | TKS_FEATURE_TOKEN_CUTS |
                TKS_FEATURE_STACK_MACHINE | TKS_FEATURE_STYLES,
    .max_width = TKS_MAX_WIDTH,
    .max_capacity = INT32_MAX,
    .max_edits = TKS_MAX_WIDTH,
    .max_beams = TKS_DEVICE_MAX_BEAMS,
    .max_n_best = TKS_MAX_BEAMS,
    .check_memory = check_memory,
    .write_masks = tks_kernel_write_masks,
    .open_batch = open_batch,
    .close_batch = close_batch,
    .upload_grammar = tks_kernel_upload_grammar,
    .release_grammar = tks_kernel_release_grammar,
    .start_rows = start_rows,
    .run = tks_kernel_run};
