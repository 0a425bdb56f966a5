# nvcc compiles the kernels alone, to a fat binary that the library carries as an array.
option(TKS_CUDA "Build the CUDA back end, which needs the CUDA toolkit" OFF)
set(TKS_CUDA_ARCHITECTURES "80;90" CACHE STRING "Compute capabilities; the last also as PTX")

if(NOT TKS_CUDA)
  target_sources(toksieve_objects PRIVATE absent.c)
  return()
endif()

find_package(CUDAToolkit 12)
if(NOT CUDAToolkit_FOUND)
  message(FATAL_ERROR "TKS_CUDA needs the CUDA toolkit, 12 or later, with nvcc on the PATH.")
endif()

set(nvcc_flags "")
foreach(architecture ${TKS_CUDA_ARCHITECTURES})
  list(APPEND nvcc_flags -gencode arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET TKS_CUDA_ARCHITECTURES -1 latest)
list(APPEND nvcc_flags -gencode arch=compute_${latest},code=compute_${latest})
if(TKS_WERROR)
  list(APPEND nvcc_flags --Werror all-warnings)
endif()

# The compiler's report of registers and spills goes in resources.txt, which `make check-cuda` reads.
add_custom_command(
  OUTPUT kernels.c resources.txt
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin --threads 0 --resource-usage ${nvcc_flags}
    -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include -MD -MF kernels.d -MT ${CMAKE_CURRENT_BINARY_DIR}/kernels.c
    -o kernels.fatbin ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu 2> resources.txt
    || ( cat resources.txt && false )
  COMMAND ${CUDAToolkit_BIN_DIR}/bin2c --const --type longlong --name tks_cuda_kernels
    kernels.fatbin > kernels.c
  DEPENDS kernels.cu
  DEPFILE kernels.d
  COMMENT "Compiling the CUDA kernels")

add_library(toksieve_cuda OBJECT driver.c kernels.c)
target_include_directories(toksieve_cuda PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(toksieve_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
foreach(kind static shared)
  target_sources(toksieve_${kind} PRIVATE $<TARGET_OBJECTS:toksieve_cuda>)
  target_link_libraries(toksieve_${kind} PUBLIC ${CMAKE_DL_LIBS})
endforeach()
