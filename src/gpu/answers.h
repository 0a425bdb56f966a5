/* The check of a device's float arithmetic, for languages that leave some of it open. The device
 * answers a sheet of questions, and the host marks it by the recipe. */
#ifndef TKS_GPU_ANSWERS_H
#define TKS_GPU_ANSWERS_H

#include "sample/recipe.h"

enum { TKS_QUESTIONS = 256, TKS_ANSWERS = 5 };

typedef struct tks_question {
    uint32_t logit, other;
    tks_scale scale;
    float bias;
    tks_penalties penalties;
} tks_question;

typedef struct tks_answers {
    uint32_t of[TKS_ANSWERS];
} tks_answers;

/* A line of the sheet, where the answers take the question's place. */
typedef union tks_sheet_line {
    tks_question question;
    tks_answers answers;
} tks_sheet_line;

TKS_PORTABLE tks_answers tks_answers_to(tks_question q, uint32_t index) {
    uint32_t a = tks_key(q.logit);
    uint32_t b = tks_key(q.other);
    uint32_t distance = tks_distance(a < b ? a : b, a < b ? b : a, q.scale);
    tks_answers answers = {{distance, tks_add_bias(q.logit, q.bias),
                            tks_penalize(q.logit, index % 8, q.penalties),
                            tks_widen_f16(q.logit & 0xFFFFU), (uint32_t)tks_weight(distance)}};
    return answers;
}

#endif
