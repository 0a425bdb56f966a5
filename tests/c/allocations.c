#include "allocations.h"

#include <stddef.h>

atomic_size_t allocations, failing;

#ifndef __APPLE__
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define WATCH(name, parameters, arguments)                                                         \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        return ++allocations == failing ? NULL : __real_##name arguments;                          \
    }

WATCH(malloc, (size_t size), (size))
WATCH(calloc, (size_t count, size_t size), (count, size))
WATCH(realloc, (void *old, size_t size), (old, size))
WATCH(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#endif
