#include "base/scope.h"

#include "base/memory.h"
#include "base/portable.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Chunks stay below the size at which malloc maps fresh pages, which cost a fault each. */
enum { FIRST_CHUNK_BYTES = 16 << 10, LAST_CHUNK_BYTES = 96 << 10 };

enum { STEPS_BETWEEN_CHECKS = 4 << 20 };

struct tks_chunk {
    struct tks_chunk *next;
    uint64_t data[];
};

struct tks_deferred {
    struct tks_deferred *next;
    void (*release)(void *);
    void *object;
};

tks_status tks_try(tks_scope *scope, tks_scope_body *body, void *argument) {
    jmp_buf escape;
    jmp_buf *outer = scope->escape;
    scope->escape = &escape;
    if (TKS_SETJMP(escape)) {
        scope->escape = outer;
        return scope->error->status;
    }
    body(scope, argument);
    scope->escape = outer;
    return TKS_OK;
}

void tks_scope_set_limits(tks_scope *scope, tks_limits limits) {
    scope->limits = limits;
    scope->work_left = limits.work;
    scope->memory_left = limits.memory;
}

void tks_scope_set_interrupt(tks_scope *scope, tks_interrupt interrupt) {
    bool checks = interrupt.check && scope->work_left > STEPS_BETWEEN_CHECKS;
    scope->interrupt = interrupt;
    scope->check_below = checks ? scope->work_left - STEPS_BETWEEN_CHECKS : 0;
}

void tks_check_interrupt(tks_scope *scope) {
    if (!scope->interrupt.check(scope->interrupt.context)) {
        tks_scope_set_interrupt(scope, scope->interrupt);
        return;
    }
    scope->work_left = scope->check_below = 0;
    tks_fail(scope, TKS_ERROR_INTERRUPTED, "compiling was interrupted");
}

struct tks_chunk *tks_scope_detach(tks_scope *scope) {
    struct tks_chunk *arena = scope->chunks;
    scope->chunks = NULL;
    scope->chunk_start = scope->free_space = NULL;
    return arena;
}

void tks_arena_free(struct tks_chunk *arena) {
    for (struct tks_chunk *next; arena; arena = next) {
        next = arena->next;
        tks_free(arena);
    }
}

tks_scope tks_scope_open(uint64_t max_work, tks_error *fault) {
    tks_scope scope = {.next_chunk_bytes = FIRST_CHUNK_BYTES, .error = fault};
    tks_scope_set_limits(&scope, (tks_limits){max_work, SIZE_MAX, TKS_DEFAULT_MAX_NESTING,
                                              TKS_DEFAULT_MAX_STATES, "max_nesting"});
    return scope;
}

void tks_scope_close(const tks_scope *scope) {
    for (struct tks_deferred *call = scope->deferred; call; call = call->next)
        call->release(call->object);
    tks_arena_free(scope->chunks);
}

tks_status tks_scope_run(uint64_t max_work, tks_scope_body *body, void *argument,
                         tks_error *error) {
    tks_error fault;
    tks_scope scope = tks_scope_open(max_work, &fault);
    scope.stack_start = TKS_STACK_POSITION();
    tks_status status = tks_try(&scope, body, argument);
    tks_scope_close(&scope);
    if (status && error)
        *error = fault;
    return status;
}

void tks_throw(tks_scope *scope) {
    TKS_LONGJMP(*scope->escape);
}

void tks_fail(tks_scope *scope, tks_status status, const char *format, ...) {
    va_list list;
    va_start(list, format);
    tks_report_list(scope->error, status, format, list);
    va_end(list);
    tks_throw(scope);
}

void tks_fail_at(tks_scope *scope, tks_status status, tks_bytes source, size_t offset,
                 const char *format, ...) {
    va_list list;
    va_start(list, format);
    tks_report_list(scope->error, status, format, list);
    va_end(list);
    tks_error_locate(scope->error, source, offset);
    tks_throw(scope);
}

void tks_fail_no_memory(tks_scope *scope) {
    tks_report_no_memory(scope->error);
    tks_throw(scope);
}

void tks_fail_no_work(tks_scope *scope) {
    scope->work_left = 0;
    tks_fail(scope, TKS_ERROR_LIMIT,
             "compiling takes more steps than the limit max_work (%" PRIu64 ")",
             scope->limits.work);
}

void tks_spend_memory(tks_scope *scope, size_t bytes) {
    if (bytes > scope->memory_left) {
        scope->work_left = 0;
        tks_fail(scope, TKS_ERROR_LIMIT,
                 "compiling takes more bytes than the limit max_memory (%zu)",
                 scope->limits.memory);
    }
    scope->memory_left -= bytes;
}

void tks_check_stack_position(tks_scope *scope) {
    if (scope->stack_start - TKS_STACK_POSITION() > TKS_MAX_STACK_BYTES) {
        scope->work_left = 0;
        tks_fail(scope, TKS_ERROR_LIMIT,
                 "the grammar is so deep that it passes the limit TKS_MAX_STACK_BYTES (%u)",
                 TKS_MAX_STACK_BYTES);
    }
}

/* NULL when memory runs out. */
static void *bump_allocate(tks_scope *scope, size_t bytes) {
    if (bytes > scope->free_bytes || !scope->free_space) {
        bool has_own_chunk = bytes > scope->next_chunk_bytes / 2;
        size_t capacity = has_own_chunk ? bytes : scope->next_chunk_bytes;
        struct tks_chunk *chunk = tks_malloc(sizeof *chunk + capacity);
        if (!chunk)
            return NULL;
        chunk->next = scope->chunks;
        scope->chunks = chunk;
        if (has_own_chunk)
            return chunk->data;
        scope->chunk_start = scope->free_space = (char *)chunk->data;
        scope->free_bytes = capacity;
        scope->next_chunk_bytes = capacity * 2 < LAST_CHUNK_BYTES ? capacity * 2 : LAST_CHUNK_BYTES;
    }
    void *memory = scope->free_space;
    scope->free_space += bytes;
    scope->free_bytes -= bytes;
    return memory;
}

void tks_defer(tks_scope *scope, void (*release)(void *), void *object) {
    struct tks_deferred *call = bump_allocate(scope, sizeof *call);
    if (!call) {
        release(object);
        tks_fail_no_memory(scope);
    }
    *call = (struct tks_deferred){scope->deferred, release, object};
    scope->deferred = call;
}

void *tks_reserve(tks_scope *scope, size_t count, size_t size) {
    size_t bytes;
    tks_check_memory(scope, !tks_mul_overflows(count, size, &bytes) && bytes <= SIZE_MAX / 2);
    tks_spend(scope, bytes / 8);
    bytes = (bytes + 7) & ~(size_t)7;
    tks_spend_memory(scope, bytes);
    return tks_or_fail(scope, bump_allocate(scope, bytes));
}

void *tks_alloc(tks_scope *scope, size_t count, size_t size) {
    return memset(tks_reserve(scope, count, size), 0, count * size);
}

void *tks_clone(tks_scope *scope, const void *items, size_t count, size_t size) {
    void *memory = tks_reserve(scope, count, size);
    return count ? memcpy(memory, items, count * size) : memory;
}

const void *tks_rewind(tks_scope *scope, tks_arena_mark mark, const void *result, size_t bytes) {
    /* Only the newest chunk is reused. */
    char *start = mark.chunk_start == scope->chunk_start ? mark.free_space : scope->chunk_start;
    size_t spare = (uintptr_t)scope->free_space - (uintptr_t)start;
    if ((uintptr_t)result - (uintptr_t)start < spare) {
        result = memmove(start, result, bytes);
        spare -= (bytes + 7) & ~(size_t)7;
    }
    if (spare) {
        scope->free_space -= spare;
        scope->free_bytes += spare;
    }
    return result;
}

tks_bytes tks_format(tks_scope *scope, const char *format, ...) {
    va_list list;
    va_start(list, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, list);
    va_end(list);
    char *text = tks_reserve(scope, length + 1, 1);
    va_start(list, format);
    (void)vsnprintf(text, length + 1, format, list);
    va_end(list);
    return (tks_bytes){text, length};
}

void *tks_vec_grow(tks_scope *scope, void *items, uint32_t count, uint32_t *capacity, size_t extra,
                   size_t size) {
    uint64_t wanted = tks_max64(4, count + tks_max64(extra, count));
    tks_check_memory(scope, wanted <= UINT32_MAX);
    void *grown = tks_reserve(scope, (size_t)wanted, size);
    *capacity = (uint32_t)wanted;
    return count ? memcpy(grown, items, count * size) : grown;
}

void tks_text_append(tks_scope *scope, tks_text *text, const void *bytes, size_t length) {
    if (!length)
        return;
    TKS_ROOM(scope, *text, length);
    memcpy(text->items + text->count, bytes, length);
    text->count += (uint32_t)length;
}
