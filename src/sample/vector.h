/* The layer of vector operations that vector_kernels.h is written over.
 *
 * An instruction set's file defines LANES and TARGET, includes this header, defines the operations
 * that it declares, and includes vector_kernels.h. Plain arithmetic needs no operation: GCC and
 * Clang apply C's operators to each lane, and a comparison gives all ones where it holds. */
#ifndef TKS_SAMPLE_VECTOR_H
#define TKS_SAMPLE_VECTOR_H

#include "sample/kernels.h"

#define KERNEL static TARGET
#define INLINE static inline TARGET TKS_ALWAYS_INLINE

/* The vectors that one word of a mask covers. */
#define PARTS (32 / LANES)

typedef float floats TKS_VECTOR(4 * LANES);
typedef int32_t ints TKS_VECTOR(4 * LANES);
typedef uint32_t uints TKS_VECTOR(4 * LANES);
typedef uint16_t shorts TKS_VECTOR(4 * LANES); /* twice as many lanes */
typedef int16_t signed_shorts TKS_VECTOR(4 * LANES);
typedef uint64_t longs TKS_VECTOR(4 * LANES); /* half as many */

/* ---- What each instruction set defines ---- */

INLINE floats load_f16(const uint16_t *codes);
INLINE floats load_bf16(const uint16_t *codes);

/* For vector number `part` of the elements of `size` bytes that a mask word covers: takes each
 * element from `allowed` if its bit is set, and else from `forbidden`. */
INLINE uints choose(size_t size, const uint32_t *word, int part, uints allowed, uints forbidden);

/* A bit for each of a group's mask words that equals `value`. */
INLINE uint32_t words_equal(const uint32_t *mask, uint32_t value);

/* A bit for each lane where a <= b. */
INLINE uint32_t bits_at_most(uints a, uints b);

/* A bit for each of 32 logits that is at least `floor`. */
INLINE uint32_t bits_reaching(const floats logits[PARTS], floats floor);

/* Writes the lanes whose bits are set, and returns how many. It may write a whole vector. */
INLINE uint32_t store_chosen(uint32_t *to, uints values, uint32_t bits);

/* Moves lane i to lane i ^ distance, for a power of two below LANES. */
INLINE uints swap_lanes(int distance, uints values);

/* The first or the second half of the lanes. */
INLINE longs widen(int half, uints values);

/* The maximum, but `best` where `next` is NaN. */
INLINE floats larger(floats next, floats best);

/* Signed maxima, and an unsigned minimum. */
INLINE ints larger_ints(ints a, ints b);
INLINE shorts larger_shorts(shorts a, shorts b);
INLINE shorts smaller_shorts(shorts a, shorts b);

/* a * b + c, fused or not. */
INLINE floats multiply_add(floats a, floats b, floats c);

/* Rounds toward 0. NaN, and whatever does not fit 31 bits, gives nearly or just 2^31. */
INLINE uints to_integers(floats values);

/* Within 128, for negative values. What is too low gives -2^31, and NaN that or 0. An instruction
 * set may add 2^31 to every result, which flips the sign of a sum of estimates and no more. */
INLINE uints to_negative_integers(floats values);

/* Adds each lane's product to some lane of `sums`. */
INLINE longs add_products(longs sums, uints a, uints b);

/* For counts from 8 to 2^16. It gives 0 from 32 on. */
INLINE uints shift_right(uints values, uints counts);

/* mantissas * 2^7 >> octaves, of which only the low 15 bits need be right. */
INLINE uints low_weight_bits(uints mantissas, uints octaves);

/* tks_mantissa of two vectors, which may share the work. */
INLINE void mantissas_of(const uints distances[2], uints mantissas[2]);

/* ---- What is the same for all ---- */

INLINE uints splat(uint32_t value) {
    return (uints){0} + value;
}

INLINE floats splat_float(float value) {
    return (floats)splat(tks_bits_of(value));
}

INLINE uints load(const void *from) {
    uints values;
    memcpy(&values, from, sizeof values);
    return values;
}

INLINE void store(void *to, uints values) {
    memcpy(to, &values, sizeof values);
}

INLINE uints lane_numbers(void) {
    static const uint32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

INLINE uints blend(ints flags, uints if_set, uints if_clear) {
    return (if_set & (uints)flags) | (if_clear & ~(uints)flags);
}

#endif
