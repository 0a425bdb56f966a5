/* The self-test of a device's float arithmetic, for shading languages that leave some of it open.
 * The device computes 256 cases, and the host compares them with sample/recipe.h. */
#include "gpu/driver.h"

#include "sample/sample.h"

/* A number whose size is near 2^exponent, with a random sign and digits. */
static uint32_t random_float(uint32_t bits, int exponent) {
    return (bits & 0x81FFFFFFU) + ((uint32_t)(exponent + 127 - 3) << 23);
}

/* Most are of everyday size, and show the rounding. The rest are near the largest and smallest
 * floats, and show operations that were regrouped or fused. */
static tks_selftest_input input_at(uint32_t index) {
    static const int exponents[] = {3, 3, 3, 3, -6, 20, 127, -100};
    int exponent = exponents[index / 8 % 8];
    tks_random a = tks_random_at(0, 0, index, 0);
    tks_random b = tks_random_at(0, 0, index, 1);
    float temperature = tks_float_of(random_float(a.z >> 1, exponent > -100 ? exponent : -80));
    float repetition = tks_float_of(random_float(b.x >> 1, 1));
    return (tks_selftest_input){random_float(a.x, exponent),
                                random_float(a.y, exponent),
                                tks_scale_of(temperature),
                                tks_float_of(random_float(a.w, exponent - 2)),
                                {repetition, 1 / repetition,
                                 tks_float_of(random_float(b.y >> 1, 0)),
                                 tks_float_of(random_float(b.z >> 1, 0))}};
}

void tks_selftest_write(tks_selftest_case cases[TKS_SELFTEST_CASES]) {
    for (uint32_t i = 0; i < TKS_SELFTEST_CASES; i++)
        cases[i].input = input_at(i);
}

tks_status tks_selftest_check(const tks_selftest_case cases[TKS_SELFTEST_CASES],
                              const char *backend, tks_error *error) {
    static const char *const names[TKS_SELFTEST_RESULTS] = {"a distance", "a bias", "a penalty",
                                                            "an f16 logit", "a weight"};
    for (uint32_t index = 0; index < TKS_SELFTEST_CASES; index++) {
        tks_selftest_output wanted = tks_selftest_compute(input_at(index), index);
        for (size_t i = 0; i < TKS_SELFTEST_RESULTS; i++)
            if (cases[index].output.results[i] != wanted.results[i])
                return tks_report(error, TKS_ERROR_BACKEND,
                                  "this %s device would not give the CPU's tokens: it computes %s "
                                  "as 0x%08x, not 0x%08x",
                                  backend, names[i], cases[index].output.results[i],
                                  wanted.results[i]);
    }
    return TKS_OK;
}
