/* Counting and failing allocations. The linker sends the library's through allocations.c for the
 * tests that cmake/programs.cmake names, except on Apple's systems, where those tests skip. */
#ifndef TKS_TESTS_ALLOCATIONS_H
#define TKS_TESTS_ALLOCATIONS_H

#include <stdatomic.h>

extern atomic_size_t allocations;
extern atomic_size_t failing; /* the number of the allocation that fails, or 0 */

#ifdef __APPLE__
#define need_to_watch() skip()
#else
#define need_to_watch() ((void)0)
#endif

#endif
