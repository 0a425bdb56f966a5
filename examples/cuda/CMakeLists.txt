list(TRANSFORM TKS_CUDA_ARCHITECTURES APPEND -real OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
list(GET TKS_CUDA_ARCHITECTURES -1 latest)
list(APPEND CMAKE_CUDA_ARCHITECTURES ${latest}-virtual)
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
enable_language(CUDA)

add_executable(example_decode_loop decode_loop.cu)
target_link_libraries(example_decode_loop PRIVATE toksieve_static)
set_target_properties(example_decode_loop PROPERTIES OUTPUT_NAME decode_loop)
