/* Each command takes a loaded job, writes its answer and returns the exit code. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "job.h"

int run_check(job *self);
int run_match(job *self);
int run_mask(job *self);
int run_sample(job *self);

#endif
