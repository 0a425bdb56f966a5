/* The host's side of shaders/layout.wgsl: a call's arguments and bindings, and recording it. */
#ifndef TKS_GPU_WEBGPU_CALL_H
#define TKS_GPU_WEBGPU_CALL_H

#include "base/error.h"
#include "gpu/layout.h"
#include <toksieve/webgpu.h>

/* The shaders' entry points. */
#define TKS_SHADERS(X)                                                                             \
    X(answer)                                                                                      \
    X(apply)                                                                                       \
    X(start)                                                                                       \
    X(receive)                                                                                     \
    X(fill)                                                                                        \
    X(hand_out)                                                                                    \
    X(edit)                                                                                        \
    X(scan)                                                                                        \
    X(release)                                                                                     \
    X(choose)                                                                                      \
    X(accept)                                                                                      \
    X(commit)                                                                                      \
    X(begin_beams)                                                                                 \
    X(scan_unmasked)                                                                               \
    X(normalize_beam)                                                                              \
    X(offer)                                                                                       \
    X(merge)                                                                                       \
    X(inherit)

#define TKS_SHADER_ID(name) TKS_SHADER_##name,
typedef enum tks_shader { TKS_SHADERS(TKS_SHADER_ID) TKS_SHADER_COUNT } tks_shader;

/* The invocations in a workgroup, and the tokens that one covers. */
enum {
    TKS_WGSL_LANES = 256,
    TKS_WGSL_FEW_LANES = 64,
    TKS_WGSL_EDIT_TOKENS = 512,
    TKS_WGSL_SCAN_TOKENS = 1024
};

/* The storage bindings, from binding 1. Those before the state are the caller's. */
typedef enum tks_binding_slot {
    TKS_BIND_INPUT,
    TKS_BIND_MASKS,
    TKS_BIND_TOKENS,
    TKS_BIND_POSITIONS,
    TKS_BIND_STATUSES,
    TKS_BIND_NEXT_TOKENS,
    TKS_BIND_STATE,
    TKS_BIND_TABLES,
    TKS_BIND_COUNT
} tks_binding_slot;

/* The uniform `Call`. */
typedef struct tks_wgsl_arguments {
    uint32_t starts[TKS_BIND_STATE];
    uint32_t first_row, rows, width, dtype, stride;
    uint32_t has_input, has_masks, mask_words, mask_stride;
    uint32_t forbidden, additive;
    uint32_t capacity;
    int32_t pad_id;
    uint32_t has_next_tokens;
    uint32_t row_words, mask_part, group_part, key_part;
    uint32_t beams, n_best, max_tokens;
    int32_t length_exponent;
    uint32_t early_stopping;
    uint32_t unused[3]; /* a uniform is whole quads */
} tks_wgsl_arguments;

enum { TKS_WGSL_NO_GRAMMAR, TKS_WGSL_UPLOADED };

/* A row's fields, which its biases follow. */
typedef struct tks_wgsl_row {
    tks_row_settings settings;
    uint32_t grammar, length;
    uint32_t shaders_own[6 + TKS_ROW_MAX_EOS];
} tks_wgsl_row;

_Static_assert(offsetof(tks_row_settings, first_step) == 18 * 4 &&
                   offsetof(tks_row_settings, eos_ids) == 25 * 4 && sizeof(tks_wgsl_row) == 66 * 4,
               "shaders/layout.wgsl has these offsets");

typedef struct tks_binding {
    WGPUBuffer buffer; /* NULL if the call has no use for it */
    uint64_t offset, size;
} tks_binding;

/* It has no padding, so equal calls have equal bytes. */
typedef struct tks_wgsl_call {
    tks_wgsl_arguments arguments;
    tks_binding bindings[TKS_BIND_COUNT];
} tks_wgsl_call;

/* The bind groups of the latest calls, so that a step which repeats one allocates nothing. */
#define TKS_KEPT_CALLS 8
typedef struct tks_call_cache {
    tks_wgsl_call calls[TKS_KEPT_CALLS];
    WGPUBindGroup groups[TKS_KEPT_CALLS];
    unsigned next;
} tks_call_cache;

/* An encoder, and the first fault of the calls made on it. After a fault, further calls do nothing,
 * so a sequence of them needs one check. */
typedef struct tks_recorder {
    tks_webgpu *gpu;
    WGPUCommandEncoder encoder;
    tks_status status;
    tks_error *error;
} tks_recorder;

typedef struct tks_dispatch {
    tks_shader shader;
    uint32_t x, y; /* workgroups; 0 skips it */
} tks_dispatch;

/* It has a fault already if the device is lost. */
tks_recorder tks_recorder_on(tks_webgpu *gpu, WGPUCommandEncoder encoder, tks_error *error);

TKS_PRINTF(3) void tks_recorder_fail(tks_recorder *r, tks_status status, const char *format, ...);
void tks_recorder_check_range(tks_recorder *r, const char *name, size_t value, size_t least,
                              size_t most);

/* Checks `count` elements of `size` bytes of the caller's, and puts them in the call. */
void tks_bind(tks_recorder *r, tks_wgsl_call *call, tks_binding_slot slot, const char *name,
              tks_webgpu_address address, uint64_t count, uint32_t size);
void tks_bind_logits(tks_recorder *r, tks_wgsl_call *call, const tks_webgpu_logits *logits);
/* For the call's rows. */
void tks_bind_masks(tks_recorder *r, tks_wgsl_call *call, const tks_webgpu_masks *masks);

void tks_retain_bindings(const tks_webgpu *gpu, const tks_wgsl_call *call);
void tks_release_bindings(const tks_webgpu *gpu, const tks_wgsl_call *call);

/* Records the dispatches in one pass. `cache` is NULL for a call that will not come again. */
void tks_record(tks_recorder *r, tks_call_cache *cache, const tks_wgsl_call *call,
                const tks_dispatch *dispatches, size_t count);

/* Records a dispatch whose input is `count` words of the host's. */
void tks_record_with_input(tks_recorder *r, tks_wgsl_call call, tks_dispatch dispatch,
                           const uint32_t *words, size_t count);

void tks_call_cache_release(const tks_webgpu *gpu, tks_call_cache *cache);

static inline uint32_t tks_parts(size_t total, size_t part) {
    return (uint32_t)((total + part - 1) / part);
}

#endif
