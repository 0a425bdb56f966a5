/* What the library takes from GCC and Clang beyond C11. */
#ifndef TKS_BASE_BUILTINS_H
#define TKS_BASE_BUILTINS_H

#include <setjmp.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "toksieve needs a little-endian processor"
#endif

#define TKS_ALWAYS_INLINE __attribute__((always_inline))
#define TKS_NOINLINE __attribute__((noinline))
#define TKS_COLD __attribute__((cold))
#define TKS_VECTOR(bytes) __attribute__((vector_size(bytes)))
#define TKS_TYPEOF __typeof__
#define TKS_STACK_POSITION() ((uintptr_t)__builtin_frame_address(0))

#if defined(__MINGW32__) && !defined(__clang__) /* where `printf` means the format of C89 */
#define TKS_PRINTF(format_at) __attribute__((format(gnu_printf, format_at, (format_at) + 1)))
#else
#define TKS_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#endif

/* Count trailing zeros, and ones. The first two must not be given 0. */
#define tks_ctz32(bits) ((uint32_t)__builtin_ctz(bits))
#define tks_ctz64(bits) ((uint32_t)__builtin_ctzll(bits))
#define tks_popcount64(bits) ((uint32_t)__builtin_popcountll(bits))

/* Each stores its result, and is true if that did not fit. */
#define tks_add_overflows(a, b, sum) __builtin_add_overflow(a, b, sum)
#define tks_mul_overflows(a, b, product) __builtin_mul_overflow(a, b, product)

#if defined(__linux__) || defined(__wasm__) || defined(_WIN32) /* TSan follows only these */
#define TKS_SETJMP(buffer) setjmp(buffer)
#define TKS_LONGJMP(buffer) longjmp(buffer, 1)
#else /* These forms leave the signal mask alone, which saves a system call on macOS. */
#define TKS_SETJMP(buffer) _setjmp(buffer)
#define TKS_LONGJMP(buffer) _longjmp(buffer, 1)
#endif

/* TKS_FLATTEN inlines every call in a function, which a download cannot afford.
 *
 * WebAssembly keeps most of a frame on the engine's own stack, which C cannot measure, and whose
 * end no code survives. TKS_PAD_FRAME makes the frame on C's stack large enough to stand for both.
 */
#ifdef __wasm__
#define TKS_FLATTEN
#define TKS_PAD_FRAME()                                                                            \
    char padding[256];                                                                             \
    __asm__ volatile("" : : "r"(padding))
#else
#define TKS_FLATTEN __attribute__((flatten))
#define TKS_PAD_FRAME() (void)0
#endif

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define TKS_FRAME_SCALE 16U /* ASan's stack frames are far larger */
#else
#define TKS_FRAME_SCALE 1U
#endif

#endif
