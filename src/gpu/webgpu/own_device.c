/* A device for a program that has none, from a wgpu-native that is loaded at run time. */
#include "gpu/webgpu/native.h"

#include "base/dl.h"
#include <string.h>

/* Earlier releases lay webgpu.h's structs out differently. */
enum { OLDEST_RELEASE = 29 };

#define ADVICE "; install wgpu-native 29 or later: pip install wgpu"

#define OPENING_FUNCTIONS(X)                                                                       \
    X(CreateInstance)                                                                              \
    X(InstanceRequestAdapter)                                                                      \
    X(AdapterRequestDevice)                                                                        \
    X(AdapterRelease)

typedef struct loaded_library {
    void *handle;
    const char *missing;
    tks_webgpu_functions api;
    OPENING_FUNCTIONS(TKS_WEBGPU_MEMBER)
    uint32_t (*GetVersion)(void);
} loaded_library;

static void look_up(loaded_library *loaded, const char *name, void *function) {
    void *address = tks_dl_symbol(loaded->handle, name);
    memcpy(function, &address, sizeof address);
    loaded->missing = address ? loaded->missing : name;
}

#define LOOK_UP(name) look_up(loaded, "wgpu" #name, &loaded->name);
#define LOOK_UP_IN_API(name) look_up(loaded, "wgpu" #name, &loaded->api.name);

static tks_status load(loaded_library *loaded, const char *path, tks_error *error) {
    loaded->handle = tks_dl_open(path ? path : TKS_WGPU_LIBRARY);
    if (!loaded->handle && !path)
        loaded->handle = tks_dl_open(TKS_DL_FILE("wgpu_native"));
    if (!loaded->handle)
        return tks_report(error, TKS_ERROR_BACKEND, "backend \"webgpu\": %.400s" ADVICE,
                          tks_dl_error());
    LOOK_UP(GetVersion)
    OPENING_FUNCTIONS(LOOK_UP)
    TKS_WEBGPU_FUNCTIONS(LOOK_UP_IN_API)
    if (loaded->missing)
        return tks_report(error, TKS_ERROR_BACKEND,
                          "backend \"webgpu\": the library lacks %s" ADVICE, loaded->missing);
    /* One that was built from a checkout has version 0. */
    uint32_t release = loaded->GetVersion() >> 24;
    if (release > 0 && release < OLDEST_RELEASE)
        return tks_report(error, TKS_ERROR_BACKEND,
                          "backend \"webgpu\": the library is wgpu-native %u" ADVICE, release);
    return TKS_OK;
}

typedef struct request {
    WGPUAdapter adapter;
    WGPUDevice device;
    bool done;
} request;

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message,
                       void *pending, void *error) {
    *(request *)pending = (request){.adapter = adapter, .done = true};
    if (status != WGPURequestAdapterStatus_Success)
        tks_report(error, TKS_ERROR_BACKEND,
                   "backend \"webgpu\" finds no adapter; install a Vulkan driver, such as Debian's "
                   "mesa-vulkan-drivers (%.*s)",
                   tks_wgpu_message_length(message), message.data);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                      void *pending, void *error) {
    *(request *)pending = (request){.device = device, .done = true};
    if (status != WGPURequestDeviceStatus_Success)
        tks_report(error, TKS_ERROR_BACKEND, "backend \"webgpu\" gets no device: %.*s",
                   tks_wgpu_message_length(message), message.data);
}

/* Without these two, wgpu-native would end the process. The call that failed reports the fault. */
static void on_lost(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message,
                    void *first, void *second) {
    (void)device, (void)reason, (void)message, (void)first, (void)second;
}

static void on_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                     void *first, void *second) {
    (void)device, (void)type, (void)message, (void)first, (void)second;
}

/* With the default limits and no feature. NULL after a fault. */
static WGPUDevice request_device(const loaded_library *loaded, WGPUInstance instance,
                                 tks_error *error) {
    const WGPUCallbackMode mode = WGPUCallbackMode_AllowProcessEvents;
    request pending = {0};
    loaded->InstanceRequestAdapter(
        instance,
        &(WGPURequestAdapterOptions){.powerPreference = WGPUPowerPreference_HighPerformance},
        (WGPURequestAdapterCallbackInfo){NULL, mode, on_adapter, &pending, error});
    tks_wgpu_await(&loaded->api, instance, &pending.done);
    WGPUAdapter adapter = pending.adapter;
    if (!adapter)
        return NULL;
    WGPUDeviceDescriptor descriptor = {
        .deviceLostCallbackInfo = {.mode = mode, .callback = on_lost},
        .uncapturedErrorCallbackInfo.callback = on_error};
    pending.done = false;
    loaded->AdapterRequestDevice(
        adapter, &descriptor,
        (WGPURequestDeviceCallbackInfo){NULL, mode, on_device, &pending, error});
    tks_wgpu_await(&loaded->api, instance, &pending.done);
    loaded->AdapterRelease(adapter);
    return pending.device;
}

tks_status tks_webgpu_open_own(const char *library, tks_webgpu **gpu, tks_error *error) {
    loaded_library loaded = {.api.size = sizeof loaded.api};
    tks_status status = load(&loaded, library, error);
    if (status)
        return status;
    WGPUInstance instance = loaded.CreateInstance(NULL);
    if (!instance)
        return tks_report(error, TKS_ERROR_BACKEND, "backend \"webgpu\" gets no instance");
    WGPUDevice device = request_device(&loaded, instance, error);
    status =
        device ? tks_webgpu_open(&loaded.api, instance, device, gpu, error) : TKS_ERROR_BACKEND;
    if (device)
        loaded.api.DeviceRelease(device);
    loaded.api.InstanceRelease(instance);
    return status;
}
