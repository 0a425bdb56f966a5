/* The shim's coroutines and its driver. A coroutine starts through makecontext and then switches by
 * a long jump, which makes no system call. */
#undef _FORTIFY_SOURCE /* its longjmp refuses to change stacks */
#define _XOPEN_SOURCE 600
#include "shim.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) ((void)(saved))
#define __sanitizer_finish_switch_fiber(saved, bottom, size) ((void)(saved))
#endif

#ifdef _MSC_VER
/* Clang's own jump crashes on Windows. With its first word 0, this one unwinds nothing. */
#define SET_JUMP(place) setjmp(place)
#define LONG_JUMP(place) (*(void **)(place) = NULL, longjmp(place, 1))
#elif defined(__x86_64__) || !defined(__clang__)
/* At each of the C library's jumps, ASan makes a system call and forgets the stack's red zones. */
#define SET_JUMP(place) __builtin_setjmp((void **)(place))
#define LONG_JUMP(place) __builtin_longjmp((void **)(place), 1)
#else
#define SET_JUMP(place) _setjmp(place)
#define LONG_JUMP(place) _longjmp(place, 1)
#endif

/* Other threads run inside these functions, so their callers must assume nothing of them. */
#ifdef __clang__
#define UNCHECKED __attribute__((noinline, optnone, no_sanitize("address")))
#else
#define UNCHECKED __attribute__((noipa, no_sanitize("address")))
#endif

enum { MOST_THREADS = 512, MOST_LANES = 64, STACK_BYTES = 128 << 10, GARBAGE = 0xCD };
enum { MOST_CORES = 4, SWITCHES_A_TURN = 8 };

typedef struct fiber {
    jmp_buf place;
    const void *stack;
    size_t stack_bytes;
} fiber;

/* Threads that wait for each other. Values alternate, as a fast lane may reach the next exchange
 * before a slow one has read this. */
typedef struct meeting {
    uint32_t arrived, turn;
    const char *site;
    tks_shim_work work;
    uint32_t values[2][MOST_LANES];
} meeting;

/* Runs one block at a time. */
typedef struct shim_core {
    fiber threads[MOST_THREADS];
    uint32_t made, current, live;
    uint32_t ready[MOST_THREADS], ready_count;
    meeting barrier, warps[MOST_THREADS / 8];
    tks_shim_work work[MOST_THREADS];
    uint32_t block[2];
    void *shared;
} shim_core;

static shim_core cores[MOST_CORES], *core = cores;
static uint32_t core_count = 1;

/* One kernel runs at a time, whatever the device. */
static struct {
    fiber host;
    uint64_t random;
    tks_shim_work kernel_work[TKS_KERNEL_COUNT];

    uint32_t lanes, block_threads;
    void (*entry)(const void *arguments, void *shared);
    const void *arguments;
} gpu;

static _Noreturn void fault(const char *what) {
    fprintf(stderr, "shim: %s, in block %u, %u\n", what, core->block[0], core->block[1]);
    abort();
}

static uint32_t random_below(uint32_t count) {
    gpu.random = gpu.random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((gpu.random >> 32) * count >> 32);
}

/* ---- Counting work ---- */

/* The compiler calls this at each basic block of shim_32.c. */
void __sanitizer_cov_trace_pc(void) { /* NOLINT */
    core->work[core->current].steps++;
}

void tks_shim_count_read(void) {
    core->work[core->current].reads++;
}

static void raise_work(tks_shim_work *work, tks_shim_work to) {
    work->steps = to.steps > work->steps ? to.steps : work->steps;
    work->barriers = to.barriers > work->barriers ? to.barriers : work->barriers;
    work->reads = to.reads > work->reads ? to.reads : work->reads;
}

tks_shim_work tks_shim_take_work(tks_kernel kernel) {
    tks_shim_work work = gpu.kernel_work[kernel];
    gpu.kernel_work[kernel] = (tks_shim_work){0};
    return work;
}

/* Counts the running thread in. The last to arrive releases threads `first` to `first + count`. */
static void arrive(meeting *m, uint32_t first, uint32_t count) {
    raise_work(&m->work, core->work[core->current]);
    if (++m->arrived < count)
        return;
    for (uint32_t thread = first; thread < first + count; thread++) {
        core->ready[core->ready_count++] = thread;
        core->work[thread] = m->work;
    }
    m->work = (tks_shim_work){0};
    m->arrived = 0;
    m->turn++;
}

/* ---- Threads ---- */

UNCHECKED static void jump_to(fiber *to) {
    LONG_JUMP(to->place);
}

UNCHECKED static void switch_to(fiber *from, fiber *to) {
    void *saved = NULL;
    if (!SET_JUMP(from->place)) {
        __sanitizer_start_switch_fiber(&saved, to->stack, to->stack_bytes);
        jump_to(to);
    }
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

/* Runs any thread that is ready, or goes back to the host if none is, or to end a turn. */
static void give_way(fiber *from) {
    fiber *to = &gpu.host;
    if (core->ready_count && (core_count == 1 || random_below(SWITCHES_A_TURN))) {
        uint32_t at = random_below(core->ready_count);
        core->current = core->ready[at];
        core->ready[at] = core->ready[--core->ready_count];
        to = &core->threads[core->current];
    }
    if (to != from)
        switch_to(from, to);
}

static void thread_main(void) {
    fiber *self = &core->threads[core->made];
    __sanitizer_finish_switch_fiber(NULL, &gpu.host.stack, &gpu.host.stack_bytes);
    switch_to(self, &gpu.host);
    for (;;) {
        gpu.entry(gpu.arguments, core->shared);
        core->live--;
        give_way(self);
    }
}

UNCHECKED static void make_thread(void) {
    fiber *made = &core->threads[core->made];
    ucontext_t context;
    void *saved = NULL;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    made->stack = context.uc_stack.ss_sp;
    made->stack_bytes = STACK_BYTES;
    makecontext(&context, thread_main, 0);
    if (!SET_JUMP(gpu.host.place)) {
        __sanitizer_start_switch_fiber(&saved, made->stack, STACK_BYTES);
        setcontext(&context);
    }
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
    core->made++;
}

uint32_t tks_shim_thread(void) {
    return core->current;
}

uint32_t tks_shim_block(uint32_t axis) {
    return core->block[axis];
}

/* Every thread of the block must come, so one that has left is a deadlock. */
bool tks_shim_barrier(bool vote) {
    meeting *m = &core->barrier;
    uint32_t *result = &m->values[m->turn & 1][0];
    *result = (m->arrived && *result) || vote;
    core->work[core->current].barriers++;
    arrive(m, 0, gpu.block_threads);
    give_way(&core->threads[core->current]);
    return *result;
}

const uint32_t *tks_shim_exchange(uint32_t value, const char *site) {
    uint32_t lane = core->current % gpu.lanes;
    meeting *m = &core->warps[core->current / gpu.lanes];
    uint32_t *values = m->values[m->turn & 1];
    if (m->arrived && m->site != site)
        fault("a warp's lanes are in different exchanges");
    m->site = site;
    values[lane] = value;
    arrive(m, core->current - lane, gpu.lanes);
    give_way(&core->threads[core->current]);
    return values;
}

void tks_shim_overlap_blocks(uint32_t count) {
    core_count = count;
}

static void start_block(const tks_shim_grid *grid, uint32_t index) {
    while (core->made < gpu.block_threads)
        make_thread();
    core->block[0] = index % grid->blocks_x;
    core->block[1] = index / grid->blocks_x;
    core->shared = memset(malloc(grid->shape.shared_bytes), GARBAGE, grid->shape.shared_bytes);
    memset(core->work, 0, gpu.block_threads * sizeof *core->work);
    for (uint32_t i = 0; i < gpu.block_threads; i++)
        core->ready[i] = i;
    core->live = core->ready_count = gpu.block_threads;
}

/* Gives the core's block a turn, and says whether it is over. */
static bool run_block(tks_shim_work *most) {
    give_way(&gpu.host);
    if (core->live && !core->ready_count)
        fault("threads wait for others that never come");
    if (core->live)
        return false;
    for (uint32_t i = 0; i < gpu.block_threads; i++)
        raise_work(most, core->work[i]);
    free(core->shared);
    return true;
}

tks_shim_work tks_shim_run(const tks_shim_grid *grid,
                           void (*entry)(const void *arguments, void *shared),
                           const void *arguments) {
    tks_shim_work most = {0};
    uint32_t count = grid->blocks_x * grid->blocks_y;
    uint32_t *order = calloc(count, sizeof *order);
    gpu.lanes = grid->lanes;
    gpu.block_threads = grid->shape.threads;
    gpu.entry = entry;
    gpu.arguments = arguments;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = random_below(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (uint32_t started = 0, over = 0; over < count;) {
        core = &cores[random_below(core_count)];
        if (!core->live && started < count)
            start_block(grid, order[started++]);
        over += core->live && run_block(&most);
    }
    free(order);
    return most;
}

/* ---- The driver ---- */

typedef struct shim_device {
    tks_device base;
    const tks_shim_kernels *kernels;
} shim_device;

static void *allocate(tks_queue *queue, size_t bytes) {
    void *memory = queue->status ? NULL : malloc(bytes);
    if (!memory)
        tks_queue_fail(queue, TKS_ERROR_MEMORY, "out of memory");
    return memory ? memset(memory, GARBAGE, bytes) : NULL;
}

static tks_mapped allocate_mapped(tks_queue *queue, size_t bytes) {
    void *memory = allocate(queue, bytes);
    return (tks_mapped){memory, memory};
}

static void release(tks_queue *queue, void *memory) {
    (void)queue;
    free(memory);
}

static void clear(tks_queue *queue, void *memory, size_t bytes) {
    if (!queue->status)
        memset(memory, 0, bytes);
}

static void copy(tks_queue *queue, void *to, const void *from, size_t bytes) {
    if (!queue->status && bytes)
        memcpy(to, from, bytes);
}

static void launch(tks_queue *queue, const tks_launch *launch) {
    const tks_shim_kernels *kernels = ((const shim_device *)queue->device)->kernels;
    tks_shim_grid grid = {kernels->lanes, kernels->shapes[launch->kernel], launch->blocks_x,
                          launch->blocks_y};
    if (!queue->status)
        raise_work(&gpu.kernel_work[launch->kernel],
                   tks_shim_run(&grid, kernels->entries[launch->kernel], launch->arguments));
}

static void call_host(tks_queue *queue, void (*function)(void *), void *argument) {
    if (!queue->status)
        function(argument);
}

static void wait_for_all(tks_queue *queue) {
    (void)queue;
}

static void destroy(tks_device *device) {
    free(device);
}

tks_device *tks_shim_open(const tks_shim_kernels *kernels) {
    static const tks_driver driver = {.operations = &tks_kernel_operations,
                                      .has_logprobs = true,
                                      .has_fences = true,
                                      .allocate = allocate,
                                      .release = release,
                                      .allocate_mapped = allocate_mapped,
                                      .release_mapped = release,
                                      .clear = clear,
                                      .upload = copy,
                                      .download = copy,
                                      .launch = launch,
                                      .call_host = call_host,
                                      .wait = wait_for_all,
                                      .destroy = destroy};
    shim_device *device = malloc(sizeof *device);
    *device = (shim_device){{&driver, 1, 1}, kernels};
    return &device->base;
}
