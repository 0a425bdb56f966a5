/* What stands for the Metal back end in a build without it. */
#include "base/error.h"
#include <toksieve/metal.h>

static tks_status report_absence(tks_error *error) {
    return tks_report(error, TKS_ERROR_BACKEND,
                      "this build has no Metal back end: on macOS 15 or later, install Apple's "
                      "command line tools (xcode-select --install) and build with -DTKS_METAL=ON, "
                      "which pip does by itself");
}

tks_status tks_metal_open(void *mtl_device, tks_device **device, tks_error *error) {
    (void)mtl_device, (void)device;
    return report_absence(error);
}

tks_status tks_metal_attach(tks_device *device, void *mtl_buffer, void **address,
                            tks_error *error) {
    (void)device, (void)mtl_buffer, (void)address;
    return report_absence(error);
}

tks_status tks_metal_detach(tks_device *device, void *mtl_buffer, tks_error *error) {
    (void)device, (void)mtl_buffer;
    return report_absence(error);
}

tks_status tks_metal_wait(const tks_device *device, tks_error *error) {
    (void)device;
    return report_absence(error);
}
