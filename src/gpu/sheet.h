/* The host's side of answers.h. */
#ifndef TKS_GPU_SHEET_H
#define TKS_GPU_SHEET_H

#include "base/error.h"
#include "gpu/answers.h"

void tks_sheet_write(tks_sheet_line sheet[TKS_QUESTIONS]);

/* Fails at the first wrong answer. `backend` is for the message. */
tks_status tks_sheet_mark(const tks_sheet_line sheet[TKS_QUESTIONS], const char *backend,
                          tks_error *error);

#endif
