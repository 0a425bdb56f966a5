/* Fuzzes the JSON reader, JSON Schema and choices. */
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_front_ends((tks_bytes){(const char *)data, size}, "SC");
}
