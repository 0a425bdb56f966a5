/* The context of one load or compilation: an arena, its limits, and where a fault jumps to.
 *
 * Code that takes a scope never returns an error. A fault jumps back to tks_scope_run, which
 * frees the arena and runs the deferred calls, so nothing else may own a resource meanwhile. */
#ifndef TKS_BASE_SCOPE_H
#define TKS_BASE_SCOPE_H

#include "base/defaults.h"
#include "base/error.h"

/* What recursion may take of a thread's stack of 256 KB. */
#define TKS_MAX_STACK_BYTES (TKS_FRAME_SCALE * 192U << 10)

typedef struct tks_limits {
    uint64_t work;
    size_t memory;
    uint32_t nesting, states;
    const char *nesting_name; /* for messages */
} tks_limits;

typedef struct tks_scope {
    char *chunk_start, *free_space;
    size_t free_bytes;
    size_t next_chunk_bytes;
    struct tks_chunk *chunks;
    struct tks_deferred *deferred;
    tks_limits limits;
    uint64_t work_left;   /* 0 after a fault that tks_try must not recover from */
    uint64_t check_below; /* the work left at which to ask `interrupt` again */
    tks_interrupt interrupt;
    size_t memory_left;
    uintptr_t stack_start;
    jmp_buf *escape;
    tks_error *error; /* never NULL */
} tks_scope;

typedef void tks_scope_body(tks_scope *scope, void *argument);

/* Memory is bounded only through the work, and the other limits have their defaults. */
tks_status tks_scope_run(uint64_t max_work, tks_scope_body *body, void *argument, tks_error *error);

/* The same in parts, for a scope that outlasts a call. Only tks_try may run code in it. */
tks_scope tks_scope_open(uint64_t max_work, tks_error *fault);
void tks_scope_close(const tks_scope *scope);

/* Hands over all that the arena holds so far, which then outlives the scope. */
struct tks_chunk *tks_scope_detach(tks_scope *scope);
void tks_arena_free(struct tks_chunk *arena);

/* Replaces the limits, and restarts the counts of work and memory. */
void tks_scope_set_limits(tks_scope *scope, tks_limits limits);

/* From now on, asks `interrupt` every few million steps whether to fail. */
void tks_scope_set_interrupt(tks_scope *scope, tks_interrupt interrupt);

/* Runs `body` in the same arena, and returns its fault, which stays in scope->error. */
tks_status tks_try(tks_scope *scope, tks_scope_body *body, void *argument);

/* Leaves with the fault that scope->error already holds. */
_Noreturn void tks_throw(tks_scope *scope);
TKS_PRINTF(3) _Noreturn void tks_fail(tks_scope *scope, tks_status status, const char *format, ...);
TKS_PRINTF(5)
_Noreturn void tks_fail_at(tks_scope *scope, tks_status status, tks_bytes source, size_t offset,
                           const char *format, ...);
_Noreturn void tks_fail_no_memory(tks_scope *scope);
_Noreturn void tks_fail_no_work(tks_scope *scope);
TKS_COLD void tks_check_interrupt(tks_scope *scope);

/* Passes on the fault of a call that reported to scope->error. */
static inline void tks_check(tks_scope *scope, tks_status status) {
    if (status)
        tks_throw(scope);
}

/* Fails unless an allocation outside the arena succeeded. */
static inline void tks_check_memory(tks_scope *scope, bool succeeded) {
    if (!succeeded)
        tks_fail_no_memory(scope);
}

/* The same for an allocation's result, which it passes on. */
static inline void *tks_or_fail(tks_scope *scope, void *memory) {
    tks_check_memory(scope, memory != NULL);
    return memory;
}

/* Charges for work, at roughly a few nanoseconds a step. Memory is charged too, a step a word. */
static inline void tks_spend(tks_scope *scope, uint64_t steps) {
    if (steps > scope->work_left)
        tks_fail_no_work(scope);
    scope->work_left -= steps;
    if (scope->work_left < scope->check_below)
        tks_check_interrupt(scope);
}

/* Charges for memory from outside the arena. */
void tks_spend_memory(tks_scope *scope, size_t bytes);

/* Fails past TKS_MAX_STACK_BYTES. Every recursion whose depth an option limits calls this, so that
 * raising the option cannot overflow the stack. A helper that calls it for a recursion is always
 * inlined, as the padding must be in a frame that stays. */
void tks_check_stack_position(tks_scope *scope);
static inline TKS_ALWAYS_INLINE void tks_check_stack(tks_scope *scope) {
    TKS_PAD_FRAME();
    tks_check_stack_position(scope);
}

/* The same, and whether `depth` is within the limit on nesting. */
static inline TKS_ALWAYS_INLINE bool tks_may_nest(tks_scope *scope, size_t depth) {
    tks_check_stack(scope);
    return depth <= scope->limits.nesting;
}

/* The end of a message's format, and its arguments. */
#define TKS_TOO_DEEP(scope)                                                                        \
    " deeper than the limit %s (%u)", (scope)->limits.nesting_name, (scope)->limits.nesting

/* Calls release(object) when the scope ends, or at once if memory runs out. */
void tks_defer(tks_scope *scope, void (*release)(void *), void *object);

/* Arena memory, aligned to 8 bytes: uninitialized, zeroed, or copied. */
void *tks_reserve(tks_scope *scope, size_t count, size_t size);
void *tks_alloc(tks_scope *scope, size_t count, size_t size);
void *tks_clone(tks_scope *scope, const void *items, size_t count, size_t size);
#define TKS_NEW(scope, type, count) ((type *)tks_alloc(scope, count, sizeof(type)))

/* A point in the arena, for tks_rewind. */
typedef struct tks_arena_mark {
    char *chunk_start, *free_space;
} tks_arena_mark;

static inline tks_arena_mark tks_mark_arena(const tks_scope *scope) {
    return (tks_arena_mark){scope->chunk_start, scope->free_space};
}

/* Lets the arena reuse memory that it gave out since the mark, which saves page faults. Only
 * `result` survives: it must hold no pointer, and may move. The limits get no refund. */
const void *tks_rewind(tks_scope *scope, tks_arena_mark mark, const void *result, size_t bytes);

/* A NUL-terminated text in the arena. */
TKS_PRINTF(2) tks_bytes tks_format(tks_scope *scope, const char *format, ...);

/* A growing array in the arena; all zeros is empty. Growing moves the items. */
#define TKS_VEC(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }
typedef TKS_VEC(uint32_t) tks_words;
typedef TKS_VEC(char) tks_text;

void *tks_vec_grow(tks_scope *scope, void *items, uint32_t count, uint32_t *capacity, size_t extra,
                   size_t size);

/* Makes room for `extra` more items. */
#define TKS_ROOM(scope, vec, extra)                                                                \
    ((vec).capacity - (vec).count < (extra)                                                        \
         ? (void)((vec).items = tks_vec_grow(scope, (vec).items, (vec).count, &(vec).capacity,     \
                                             extra, sizeof *(vec).items))                          \
         : (void)0)

/* The value is evaluated first, so it may itself grow the vector. */
#define TKS_PUSH(scope, vec, ...)                                                                  \
    do {                                                                                           \
        TKS_TYPEOF(*(vec).items) pushed_ = (__VA_ARGS__);                                          \
        TKS_ROOM(scope, vec, 1U);                                                                  \
        (vec).items[(vec).count++] = pushed_;                                                      \
    } while (0)

/* Adds the items of another vector. */
#define TKS_PUSH_ALL(scope, vec, more)                                                             \
    do {                                                                                           \
        TKS_TYPEOF(more) more_ = (more);                                                           \
        TKS_ROOM(scope, vec, more_.count);                                                         \
        for (uint32_t index_ = 0; index_ < more_.count; index_++)                                  \
            (vec).items[(vec).count++] = more_.items[index_];                                      \
    } while (0)

void tks_text_append(tks_scope *scope, tks_text *text, const void *bytes, size_t length);

#endif
