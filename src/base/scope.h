/* The setting of one load or compilation: an arena, a work budget and a way out.
 *
 * Code that takes a scope never returns an error. A fault jumps back to tks_scope_run, which
 * frees the arena and runs the deferred calls, so nothing else may own a resource meanwhile. */
#ifndef TKS_BASE_SCOPE_H
#define TKS_BASE_SCOPE_H

#include "base/error.h"
#include <setjmp.h>

typedef struct tks_scope {
    char *free_space;
    size_t free_bytes;
    size_t next_chunk_bytes;
    struct tks_chunk *chunks;
    struct tks_deferred *deferred;
    uint64_t work_left;
    jmp_buf *escape;
    tks_error *error; /* never NULL */
} tks_scope;

typedef void tks_scope_body(tks_scope *scope, void *argument);

tks_status tks_scope_run(uint64_t max_work, tks_scope_body *body, void *argument, tks_error *error);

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

/* Charges for work, at roughly a few nanoseconds a step. Memory is charged too, a step a word. */
static inline void tks_spend(tks_scope *scope, uint64_t steps) {
    if (steps > scope->work_left)
        tks_fail_no_work(scope);
    scope->work_left -= steps;
}

/* Calls release(object) when the scope ends, or at once if it cannot be noted. */
void tks_defer(tks_scope *scope, void (*release)(void *), void *object);

/* Arena memory, aligned to 8 bytes: uninitialized, zeroed, or copied. */
void *tks_reserve(tks_scope *scope, size_t count, size_t size);
void *tks_alloc(tks_scope *scope, size_t count, size_t size);
void *tks_clone(tks_scope *scope, const void *items, size_t count, size_t size);
#define TKS_NEW(scope, type, count) ((type *)tks_alloc(scope, count, sizeof(type)))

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
        __typeof__(*(vec).items) pushed_ = (__VA_ARGS__);                                          \
        TKS_ROOM(scope, vec, 1U);                                                                  \
        (vec).items[(vec).count++] = pushed_;                                                      \
    } while (0)

void tks_text_append(tks_scope *scope, tks_text *text, const void *bytes, size_t length);

#endif
