# Each back end is optional. The host code that they share is always in the library.
add_subdirectory(cuda)
add_subdirectory(metal)
add_subdirectory(webgpu)
