/* The keywords of toksieve.Sampler, read into a tks_sampler_options. */
#ifndef TKS_PYTHON_SAMPLER_OPTIONS_H
#define TKS_PYTHON_SAMPLER_OPTIONS_H

#include "arguments.h"

extern const tks_py_signature tks_py_sampler_signature;

#endif
