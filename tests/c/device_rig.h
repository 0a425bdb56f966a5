/* What the tests of devices share: the back ends, and a batch with its buffers. */
#ifndef TKS_TESTS_DEVICE_RIG_H
#define TKS_TESTS_DEVICE_RIG_H

#include "gpu/driver.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The back end under test, and its share of each test's cases, in hundredths. */
typedef struct rig_backend {
    const char *name;
    tks_device *device;
    uint32_t effort;
    bool is_shim;
    bool is_webgpu; /* which has no half steps, and few resident grammars */
} rig_backend;

extern rig_backend backend;

/* Runs the tests on each back end that opens, or on those that $TKS_DEVICES names, which must. */
int rig_run(const struct CMUnitTest *tests, size_t count);

/* This back end's share of `cases`, at least 1. */
size_t rig_share(size_t cases);

#define rig_ok(call)                                                                               \
    do {                                                                                           \
        tks_error error;                                                                           \
        if (call)                                                                                  \
            fail_msg("%s", error.message);                                                         \
    } while (0)

#define assert_refused(call, status, words)                                                        \
    do {                                                                                           \
        tks_error error;                                                                           \
        assert_int_equal(call, status);                                                            \
        if (!strstr(error.message, words))                                                         \
            fail_msg("\"%s\" lacks \"%s\"", error.message, words);                                 \
    } while (0)

void rig_seed(uint64_t seed);
uint32_t rig_below(size_t count);
float rig_normal(void);

/* Device memory. `from` may be NULL. */
void *rig_new(const void *from, size_t bytes);
void rig_write(void *to, const void *from, size_t bytes);
void rig_read(void *to, const void *from, size_t bytes);
int32_t rig_int(const int32_t *at);
void rig_free(void *memory);

typedef struct rig {
    tks_device_batch *batch;
    tks_device_batch_options options;
    tks_device_buffers buffers;
} rig;

enum { RIG_PAD = -7 };

tks_device_batch_options rig_options(size_t rows, size_t width);
rig rig_open(const tks_vocab *vocab, tks_device_batch_options options, size_t capacity);
void rig_close(rig *r);

tks_device_row rig_row(const tks_grammar *grammar, const tks_sampler *sampler);

/* Every byte, then pieces of JSON, tags and words, up to `count` tokens. Token 0 is EOS, and token
 * 1 the control token <call>. */
tks_vocab *rig_vocab(size_t count, tks_leading_space leading_space);

/* With random tables, and a final depth of 1. */
tks_grammar *rig_stack_machine(const tks_vocab *vocab);

#endif
