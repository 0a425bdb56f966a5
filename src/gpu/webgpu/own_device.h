/* A device for a program that has none of its own, from a wgpu-native that is loaded at run time.
 */
#ifndef TKS_GPU_WEBGPU_OWN_DEVICE_H
#define TKS_GPU_WEBGPU_OWN_DEVICE_H

#include <toksieve/webgpu.h>

/* `library` is a path, or NULL for the one that the build found, or else the system's. */
tks_status tks_webgpu_open_own(const char *library, tks_webgpu **gpu, tks_error *error);

#endif
