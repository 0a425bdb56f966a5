/* For headers that GPU compilers read too. Their functions use no library, no recursion and no
 * allocation. */
#ifndef TKS_BASE_PORTABLE_H
#define TKS_BASE_PORTABLE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define TKS_PORTABLE static inline __host__ __device__
#else
#define TKS_PORTABLE static inline
#endif

#define TKS_UNBOUNDED 0xFFFFFFFFU

#endif
