/* The check of a device's float arithmetic: shaders/answers.wgsl against the recipe on the host. */
#include "gpu/webgpu/gpu.h"

#include "sample/settings.h"
#include <string.h>

enum { QUESTIONS = 256, ANSWERS = 5 };

typedef struct question {
    uint32_t logit, other;
    tks_scale scale;
    float bias;
    tks_penalties penalties;
} question;

/* A number whose size is near 2^exponent, with a random sign and digits. */
static uint32_t random_float(uint32_t bits, int exponent) {
    return (bits & 0x81FFFFFFU) + ((uint32_t)(exponent + 127 - 3) << 23);
}

/* Most are of everyday size, and show the rounding. The rest are near the largest and smallest
 * floats, and show operations that were regrouped or fused. */
static question question_at(uint32_t index) {
    static const int exponents[] = {3, 3, 3, 3, -6, 20, 127, -100};
    int exponent = exponents[index / 8 % 8];
    tks_random a = tks_random_at(0, 0, index, 0);
    tks_random b = tks_random_at(0, 0, index, 1);
    float temperature = tks_float_of(random_float(a.z >> 1, exponent > -100 ? exponent : -80));
    float repetition = tks_float_of(random_float(b.x >> 1, 1));
    return (question){random_float(a.x, exponent),
                      random_float(a.y, exponent),
                      tks_scale_of(temperature),
                      tks_float_of(random_float(a.w, exponent - 2)),
                      {repetition, 1 / repetition, tks_float_of(random_float(b.y >> 1, 0)),
                       tks_float_of(random_float(b.z >> 1, 0))}};
}

static tks_status check_answer(uint32_t index, const question *answered, tks_error *error) {
    static const char *const names[ANSWERS] = {"a distance", "a bias", "a penalty", "an f16 logit",
                                               "a weight"};
    question q = question_at(index);
    uint32_t a = tks_key(q.logit);
    uint32_t b = tks_key(q.other);
    uint32_t distance = tks_distance(a < b ? a : b, a < b ? b : a, q.scale);
    uint32_t wanted[ANSWERS] = {distance, tks_add_bias(q.logit, q.bias),
                                tks_penalize(q.logit, index % 8, q.penalties),
                                tks_widen_f16(q.logit & 0xFFFFU), (uint32_t)tks_weight(distance)};
    uint32_t got[ANSWERS];
    memcpy(got, answered, sizeof got);
    for (size_t i = 0; i < ANSWERS; i++)
        if (got[i] != wanted[i])
            return tks_report(error, TKS_ERROR_BACKEND,
                              "this WebGPU device would not give the CPU's tokens: it computes %s "
                              "as 0x%08x, not 0x%08x",
                              names[i], got[i], wanted[i]);
    return TKS_OK;
}

tks_status tks_check_answers(tks_webgpu *gpu, tks_error *error) {
    question questions[QUESTIONS];
    for (uint32_t i = 0; i < QUESTIONS; i++)
        questions[i] = question_at(i);
    tks_recorder r = tks_recorder_begin(gpu, error);
    WGPUBuffer sheet =
        tks_buffer_new(&r, "the questions", sizeof questions, WGPUBufferUsage_Storage);
    tks_wgsl_call call = {.bindings[TKS_BIND_STATE] = {sheet, 0, sizeof questions}};
    tks_dispatch answer = {TKS_SHADER_answer, QUESTIONS / TKS_WGSL_FEW_LANES, 1};
    tks_buffer_write(&r, sheet, 0, questions, sizeof questions);
    tks_record(&r, NULL, &call, &answer, 1);
    tks_submit_and_read(&r, sheet, questions, sizeof questions);
    tks_buffer_free(gpu, sheet);
    for (uint32_t i = 0; !r.status && i < QUESTIONS; i++)
        r.status = check_answer(i, &questions[i], error);
    return r.status;
}
