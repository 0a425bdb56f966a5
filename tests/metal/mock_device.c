/* The mock's devices, and the buffers and pipelines that they make. */
#include "mock_objects.h"

#include <stdlib.h>
#include <string.h>

extern const unsigned char tks_metal_source[];

enum { GARBAGE = 0xCD };

/* ---- Buffers ---- */

METHOD(gpu_address, mock_buffer) {
    return self->memory;
}

METHOD(contents, mock_buffer) {
    REQUIRE(self->contents);
    return self->contents;
}

METHOD(length, mock_buffer) {
    return WORD(self->bytes);
}

static void finish_buffer(void *object) {
    mock_buffer *self = object;
    mock_remove(&((mock_device *)self->base.device)->buffers, self);
    if (!self->is_borrowed)
        free(self->memory);
    free(self->contents);
}

const mock_class mock_buffer_class = {
    "MTLBuffer", sizeof(mock_buffer),
    (const mock_entry[]){
        {"gpuAddress", gpu_address}, {"contents", contents}, {"length", length}, {0}},
    finish_buffer};

/* mock_run takes any word of a call for a pointer, and the padding after a small number may hold
 * the upper half of an address. So no buffer has an address whose lower half is small. */
static void *allocate_unmistakable(size_t bytes) {
    void *memory = malloc(bytes);
    if ((uint32_t)((uintptr_t)memory + bytes) >= bytes + 4096)
        return memory;
    void *other = allocate_unmistakable(bytes);
    free(memory);
    return other;
}

METHOD(new_buffer, mock_device) {
    REQUIRE(a && (b == WORD(MTL_STORAGE_SHARED) || b == WORD(MTL_STORAGE_PRIVATE)));
    mock_buffer *made = mock_new(&mock_buffer_class, self);
    made->bytes = (size_t)a;
    made->memory = memset(allocate_unmistakable(made->bytes), GARBAGE, made->bytes);
    if (b == WORD(MTL_STORAGE_SHARED))
        made->contents = memset(allocate_unmistakable(made->bytes), 0, made->bytes);
    mock_add(&self->buffers, made);
    return made;
}

METHOD(add_allocation, mock_residency) {
    mock_add(&self->staged, mock_retain(mock_as(&mock_buffer_class, a)));
    return NULL;
}

METHOD(remove_allocation, mock_residency) {
    mock_remove(&self->staged, a);
    mock_release(a);
    return NULL;
}

static void release_all(mock_list *list) {
    while (list->count)
        mock_release(list->items[--list->count]);
}

METHOD(commit_set, mock_residency) {
    release_all(&self->committed);
    for (uint32_t i = 0; i < self->staged.count; i++)
        mock_add(&self->committed, mock_retain(self->staged.items[i]));
    return NULL;
}

static void finish_set(void *object) {
    mock_residency *self = object;
    release_all(&self->staged);
    release_all(&self->committed);
    free((void *)self->staged.items);
    free((void *)self->committed.items);
}

const mock_class mock_residency_class = {
    "MTLResidencySet", sizeof(mock_residency),
    (const mock_entry[]){{"addAllocation:", add_allocation},
                         {"removeAllocation:", remove_allocation},
                         {"commit", commit_set},
                         {0}},
    finish_set};

/* ---- Compiling. A library, a function and a pipeline all are a mock_pipeline ---- */

typedef struct options {
    mock_object base;
    bool is_safe, has_version;
} options;

METHOD(set_math_mode, options) {
    self->is_safe = a == WORD(MTL_MATH_MODE_SAFE);
    return NULL;
}

METHOD(set_version, options) {
    self->has_version = a == WORD(MTL_LANGUAGE_VERSION_3_1);
    return NULL;
}

const mock_class mock_options_class = {"MTLCompileOptions", sizeof(options),
                                       (const mock_entry[]){{"setMathMode:", set_math_mode},
                                                            {"setLanguageVersion:", set_version},
                                                            {0}},
                                       NULL};

static const mock_class function_class = {"MTLFunction", sizeof(mock_pipeline), NULL, NULL};

static void *derive(const mock_class *class, const mock_pipeline *from, const mock_kernel *kernel) {
    mock_pipeline *made = mock_new(class, from->base.device);
    made->kernel = kernel;
    made->lanes = from->lanes;
    return made;
}

METHOD(new_function, mock_pipeline) {
    for (const mock_kernel *kernel = self->kernel; kernel->name; kernel++)
        if (!strcmp(kernel->name, mock_text(a)))
            return derive(&function_class, self, kernel);
    return NULL;
}

static const mock_class library_class = {
    "MTLLibrary", sizeof(mock_pipeline),
    (const mock_entry[]){{"newFunctionWithName:", new_function}, {0}}, NULL};

/* The source must be what the kernels were compiled from. */
METHOD(new_library, mock_device) {
    static const char heading[] = "#define TKS_LANES ";
    const options *given = mock_as(&mock_options_class, b);
    REQUIRE(given->is_safe && given->has_version &&
            !strncmp(mock_text(a), heading, strlen(heading)));
    char *rest;
    uint32_t lanes = (uint32_t)strtoul(mock_text(a) + strlen(heading), &rest, 10);
    REQUIRE(!strncmp(rest, "U\n", 2) && !strcmp(rest + 2, (const char *)tks_metal_source));
    if (lanes != 8 && lanes != 32) {
        *(void **)c = mock_error("the mock has no kernels of that width");
        return NULL;
    }
    mock_pipeline *made = mock_new(&library_class, self);
    made->kernel = lanes == 8 ? mock_kernels_8 : mock_kernels_32;
    made->lanes = lanes;
    return made;
}

METHOD(execution_width, mock_pipeline) {
    return WORD(((mock_device *)self->base.device)->lanes);
}

METHOD(most_threads, mock_pipeline) {
    return WORD(mock.most_threads ? mock.most_threads : self->kernel->most_threads);
}

const mock_class mock_pipeline_class = {
    "MTLComputePipelineState", sizeof(mock_pipeline),
    (const mock_entry[]){{"threadExecutionWidth", execution_width},
                         {"maxTotalThreadsPerThreadgroup", most_threads},
                         {0}},
    NULL};

METHOD(new_pipeline, mock_device) {
    const mock_pipeline *function = mock_as(&function_class, a);
    return derive(&mock_pipeline_class, function, function->kernel);
}

/* ---- Devices ---- */

METHOD(supports_family, mock_device) {
    return WORD(a == WORD(MTL_GPU_FAMILY_METAL3));
}

METHOD(most_bytes, mock_device) {
    return WORD(1U << 31);
}

METHOD(new_set, mock_device) {
    REQUIRE(a);
    return mock_new(&mock_residency_class, self);
}

METHOD(new_queue, mock_device) {
    return mock_new(&mock_queue_class, self);
}

METHOD(new_event, mock_device) {
    return mock_new(&mock_event_class, self);
}

METHOD(new_fence, mock_device) {
    static const mock_class fence_class = {"MTLFence", sizeof(mock_object), NULL, NULL};
    return mock_new(&fence_class, self);
}

static void finish_device(void *self) {
    free((void *)((mock_device *)self)->buffers.items);
}

static const mock_class device_class = {
    "MTLDevice", sizeof(mock_device),
    (const mock_entry[]){{"newBufferWithLength:options:", new_buffer},
                         {"maxBufferLength", most_bytes},
                         {"newLibraryWithSource:options:error:", new_library},
                         {"newComputePipelineStateWithFunction:error:", new_pipeline},
                         {"supportsFamily:", supports_family},
                         {"newResidencySetWithDescriptor:error:", new_set},
                         {"newCommandQueue", new_queue},
                         {"newSharedEvent", new_event},
                         {"newFence", new_fence},
                         {0}},
    finish_device};

tks_object mock_device_new(uint32_t lanes) {
    mock_device *made = mock_new(&device_class, NULL);
    made->lanes = lanes;
    return made;
}

static mock_device *default_device;

tks_object MTLCreateSystemDefaultDevice(void) {
    if (mock.failing && !strcmp(mock.failing, __func__))
        return NULL;
    return default_device = mock_device_new(32);
}

tks_object mock_buffer_around(void *memory, size_t bytes) {
    mock_buffer *made = mock_new(&mock_buffer_class, default_device);
    made->base.references = 0;
    made->memory = memory;
    made->bytes = bytes;
    made->is_borrowed = true;
    mock_add(&default_device->buffers, made);
    return made;
}
