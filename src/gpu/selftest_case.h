/* One case of the self-test (selftest.c), in a header that Metal compiles too. */
#ifndef TKS_GPU_SELFTEST_CASE_H
#define TKS_GPU_SELFTEST_CASE_H

#include "sample/recipe.h"

enum { TKS_SELFTEST_CASES = 256, TKS_SELFTEST_RESULTS = 5 };

typedef struct tks_selftest_input {
    uint32_t logit, other;
    tks_scale scale;
    float bias;
    tks_penalties penalties;
} tks_selftest_input;

typedef struct tks_selftest_output {
    uint32_t results[TKS_SELFTEST_RESULTS];
} tks_selftest_output;

/* The device writes the output over the input. */
typedef union tks_selftest_case {
    tks_selftest_input input;
    tks_selftest_output output;
} tks_selftest_case;

TKS_PORTABLE tks_selftest_output tks_selftest_compute(tks_selftest_input input, uint32_t index) {
    uint32_t a = tks_key(input.logit);
    uint32_t b = tks_key(input.other);
    uint32_t distance = tks_distance(a < b ? a : b, a < b ? b : a, input.scale);
    tks_selftest_output output = {{distance, tks_add_bias(input.logit, input.bias),
                                   tks_penalize(input.logit, index % 8, input.penalties),
                                   tks_widen_f16(input.logit & 0xFFFFU),
                                   (uint32_t)tks_weight(distance)}};
    return output;
}

#endif
